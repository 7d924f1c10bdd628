import { WRAP } from "./reading.ts";
import { asTyped, TYPOGRAPHY } from "./typography.ts";

/** One piece of a regular expression: an escape, a class, `.*` or `.+`, or a character with any accents after it. */
const PIECE = /\\.|\[(?:\\.|[^\]\\])*\]|\.[*+]\??|.[\u0300-\u036f\u3099\u309a\u1161-\u11c2]*/gs;

/** Whether a pattern might match a line end, as `\s` and `[^a]` do. It errs towards yes. */
export const mayMatchLineEnd = (pattern: string) => /\\[sWDnrtxuc\d]|\\b-|\[\^|\(\?[a-z]*s|[^ -\uffff]/.test(pattern);

/**
 * The pattern to use on a visible reading. Its typography is made plain, as the reading's is, and a space or a single `.`
 * also matches where a line was wrapped.
 */
export const forVisibleText = (pattern: string) => rewritten(pattern, { " ": `[ ${WRAP}]`, ".": "[^\\n]" });

/**
 * The pattern for a last try, when nothing matches. A space matches any gap, empty lines included. In a document, `.*`
 * may also run on to the next line of its paragraph, and a hyphen may be missing.
 */
export function loosened(pattern: string, isDocument: boolean) {
	// A gap is taken whole. If it could be shared out, a pattern such as `a +b` would take exponential time.
	const gap = { " ": "(?:\\s{1,80}(?!\\s))" };
	if (!isDocument) return rewritten(pattern, gap);
	const nextLine = `(?:${WRAP}.*)??`;
	const inWords = pattern.replace(PIECE, (piece, at) =>
		piece === "-" && /^[a-z]{2}-[a-z]{2}$/i.test(pattern.slice(at - 2, at + 3)) ? "-?" : piece,
	);
	// At the start of a pattern, `.*` has nothing to run on from.
	const trimmed = inWords.replace(/^\.\*(?!\?)/, "");
	return rewritten(trimmed, { ...gap, ".*": `.*${nextLine}`, ".+": `.+${nextLine}` });
}

function rewritten(pattern: string, replacements: Record<string, string>): string {
	// A pattern with no word in it, such as `—|’`, is a search for those very characters.
	const hasWord = /[\p{L}\p{N}]/u.test(pattern.replace(/\\./g, ""));
	return pattern.replace(PIECE, (piece) => {
		const typed = hasWord && !/^[[\\]/.test(piece) ? piece.replace(TYPOGRAPHY, asTyped) : piece;
		if (typed === piece || typed === " ") return replacements[typed] ?? piece;
		// The group keeps a quantifier after it valid, whatever the length of the plain form.
		return `(?:${typed.replaceAll(".", "\\.")})`;
	});
}
