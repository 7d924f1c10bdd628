import { BREAK_TAG, ENTITY, entityDecoderFor, INLINE_TAG } from "./html.ts";
import { inlineMarkup } from "./markup.ts";
import type { Reading } from "./reading.ts";
import { asWritten, edited, replaced, WRAP } from "./reading.ts";
import { asTyped, TYPOGRAPHY } from "./typography.ts";

/** Markdown made from HTML has an empty line after a heading. */
const FROM_PDF = /^# Page \d+\n[^\n]/;
/** The only markup in a PDF's text: the two ends of a link, and a backslash before what would be a heading or a fence. */
const PDF_MARKUP = /\[(?=[^[\]\n]*\]\([a-z]+:[^\s()]*\))|\]\([a-z]+:[^\s()]*\)|\\(?=#|```|~~~)/g;
/** In a PDF any line may continue the one before it, even after a gap, except at a page's heading. */
const PDF_LINE_END = /\n+(?!\n|# Page \d) */g;
/** A line end that no empty line, heading, row or list item follows, with the next line's indent and quotation marks. */
const WRAPPED_LINE_END = /(?:(?<!\\)\\|(?<!\n))\n(?![ \t>]*(?:\n|\||#+ |[-*+] |\d+[.)] ))[ \t>]*/g;
const HTML_LINE_END = /\n[ \t]*(?![ \t\n])/g;
const SPLITTING_HYPHEN = /(?<=\p{L})-\r(?=\p{L})/gu;
/** A line can break with no space after a hyphen, inside a URL, and anywhere in Chinese or Japanese. */
const BREAK_WITHOUT_SPACE = /(?<=\S[-/_]|[\u3001-\u30ff\u4e00-\u9fff\uff01-\uff1f])\r/g;
const CELL_BORDER = / \|(?: +\|)*(?= )/g;
const SPACES = /[ \t\r]{2,}|\t/g;

const SCRIPT_MARK = /[\^_](?:\(([^()\n]{1,100})\))?/g;
const NOTE = / ?\([^()\n]{1,200}\)/g;

const JSON_ESCAPE = /\\(?:u[\da-fA-F]{4}|[\\/])/g;
// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's colour starts with ESC
const COLOUR = /\x1b\[[\d;]*[mK]/g;

/**
 * The ways in which a reader may see a body. There can be several, since `re-⏎sign` is either `resign` or `re-sign`.
 */
export async function visibleReadings(
	text: string,
	{ format, isAscii }: { format: string; isAscii: boolean },
): Promise<Reading[]> {
	const body = asWritten(text);
	if (format === "markdown") return FROM_PDF.test(text) ? pdfReadings(body) : markdownReadings(body);
	if (format === "html") return [await htmlReading(body)];
	let reading = format === "xml" ? await withoutEntities(body) : body;
	// Looking for one character is far quicker than a regular expression, and most logs have neither of these.
	if (text.includes("\x1b")) reading = replaced(reading, COLOUR, "");
	if (text.includes("\\")) reading = replaced(reading, JSON_ESCAPE, unescapeJson);
	return [isAscii && reading === body ? body : withoutTypography(reading)];
}

function pdfReadings(body: Reading) {
	const plain = replaced(replaced(body, PDF_MARKUP, ""), CELL_BORDER, "");
	// A soft hyphen is visible where it ends a line.
	const joined = tidied(replaced(replaced(plain, /\u00ad(?=\n)/g, "-"), PDF_LINE_END, WRAP));
	return [joined, replaced(joined, SPLITTING_HYPHEN, ""), replaced(joined, BREAK_WITHOUT_SPACE, "")];
}

async function markdownReadings(body: Reading) {
	const decode = await entityDecoderFor(body.text);
	// Lines are joined first, while an escape or a backtick still tells a `>` in the text from that of a quotation.
	const joined = replaced(body, WRAPPED_LINE_END, WRAP);
	const read = (isLiteral: boolean) => tidied(edited(joined, inlineMarkup(joined.text, { isLiteral, decode })));
	const literal = read(true);
	const rendered = /!\[|\b_|<[a-z!]|&#?\w+;|\|/i.test(body.text) ? read(false) : literal;
	return [literal, rendered, replaced(rendered, BREAK_WITHOUT_SPACE, "")];
}

/**
 * Markdown's readings without what a page shows in another way, or not at all: `CO_2` as `CO2`, and `TTL (Time to live)`
 * as `TTL`. The same signs may be the author's own, so these readings serve only a loose search.
 */
export function withoutAdditions([literal]: Reading[]) {
	const flat = literal && replaced(literal, SCRIPT_MARK, ([, inBrackets = ""]) => inBrackets);
	return flat ? [flat, replaced(flat, NOTE, "")] : [];
}

async function htmlReading(body: Reading) {
	const withoutTags = replaced(replaced(body, INLINE_TAG, ""), BREAK_TAG, " ");
	return tidied(replaced(await withoutEntities(withoutTags), HTML_LINE_END, WRAP));
}

/** With plain typography, and one space for each run of them. */
const tidied = (reading: Reading): Reading =>
	replaced(withoutTypography(reading), SPACES, ([run]) => (run.includes(WRAP) ? WRAP : " "));

const withoutTypography = (reading: Reading) => replaced(reading, TYPOGRAPHY, ([written]) => asTyped(written));

async function withoutEntities(reading: Reading) {
	const decode = await entityDecoderFor(reading.text);
	return replaced(reading, ENTITY, ([entity]) => decode(entity));
}

/** An escaped backslash is matched only so that the `u0041` in `\\u0041` is left alone. */
const unescapeJson = ([written]: RegExpExecArray) =>
	written === "\\\\" ? written : JSON.parse(`"${written}"`).replace(/[\r\n]/, " ");
