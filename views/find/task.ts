import { isAscii } from "node:buffer";
import { asBuffer } from "../../support/bytes.ts";
import { headingsOf } from "../markdown/outline.ts";
import type { Hit } from "./lines.ts";
import { Lines, withPlainLineEnds } from "./lines.ts";
import type { Span } from "./search.ts";
import { search, searchLoosely } from "./search.ts";
import { MAX_SHOWN_BYTES, showHits } from "./show.ts";
import { visibleReadings, withoutAdditions } from "./visible.ts";

/** The formats whose lines may have been wrapped. In data, each line is a record of its own. */
const PROSE = ["text", "html", "markdown"];

/**
 * Searches a body. All matches are counted, however many are shown. `isLoose` says that only a loosened pattern matched.
 */
export async function run(
	input: Uint8Array,
	{
		pattern,
		context,
		format,
		secrets,
		showsAll,
	}: { pattern: string; context: number; format: string; secrets: string[]; showsAll: boolean },
) {
	if (input.length === 0) return { content: "", matches: 0, cut: false, isLoose: false };
	const about = { format, isAscii: isAscii(input) };
	const decoded = asBuffer(input).toString(about.isAscii ? "latin1" : "utf8");
	const text = withPlainLineEnds(decoded, secrets);
	const isMarkdown = format === "markdown";
	const lines = new Lines(text);

	const hits: Hit[] = [];
	let matches = 0;
	const onMatch = (span: Span) => {
		matches++;
		// A file or a pipe gets every line whole, so one match in each is enough. Otherwise, later matches than these cannot fit.
		if (showsAll) lines.addHits(hits, span, 1);
		else if (matches <= MAX_SHOWN_BYTES) lines.addHits(hits, span, Infinity);
	};
	const readings = await visibleReadings(text, about);
	search(text, readings, pattern, onMatch);
	const exactMatches = matches;
	if (matches === 0 && PROSE.includes(format)) searchLoosely(readings, pattern, format !== "text", onMatch);
	if (matches === 0 && isMarkdown) search(text, withoutAdditions(readings), pattern, onMatch);

	const headings = isMarkdown && matches > 0 ? headingsOf(text.split("\n")) : [];
	const { content, cut } = showHits(lines, hits, headings, { context, isMarkdown, secrets, showsAll });
	return { content, matches, cut: cut || (!showsAll && matches > MAX_SHOWN_BYTES), isLoose: matches > exactMatches };
}
