// If we cannot tell whether `%20` is a space or those three characters, a guess could name another file or record.
import type { Traits } from "./value.ts";

export const ESCAPE = /%[\da-f]{2}/i;
const DOUBLE_ESCAPE = /%25[\da-f]{2}/i;
const ESCAPED_LINK = /^(\w+%3A)?%2F/;
/** `@uri` would have escaped these characters, so a filter that uses it may have written them as a URL's syntax. */
const SYNTAX_IN = { path: /[?#]/, query: /^\/|:\/\/|[?#&+]/ };

/** Throws with the reason if the value has no one right spelling in this part of a URL. */
export function checkEscapes(text: string, spot: "path" | "query", { escapes, mayPassOnEscapes }: Traits): void {
	const isInDoubt = escapes === "partly" && ESCAPE.test(text);
	if ((escapes === "escaped" || isInDoubt) && SYNTAX_IN[spot].test(text))
		throw new Error(
			'may hold syntax of a URL, which would be escaped. Write that syntax in url itself, or make the value the whole url, from its first /. For a link in a parameter, add | @uri after it, as in {link: ("/a/\\(.b | @uri)" | @uri)}. For plain text, leave @uri out',
		);
	// Only a link in a parameter is meant to be escaped twice.
	const isEscapedTwice = DOUBLE_ESCAPE.test(text) && !(spot === "query" && ESCAPED_LINK.test(text));
	if (mayPassOnEscapes && (isInDoubt || isEscapedTwice))
		throw new Error(
			"may be escaped already, since its filter reads an earlier value with escapes. In the earlier filter, use @uri on every field that this one reads. In this one, decode each, as in ($item.a | @urid). To escape its / too, write ($item.a | @urid | @uri)",
		);
	if (isInDoubt)
		throw new Error(
			'may be escaped already. Leave @uri out, since every character except / is escaped for you. To escape a / too, end the filter like {a: (.a | @uri), b: (.b | @uri)} or "\\(.a | @uri)/\\(.b | @uri)"',
		);
}
