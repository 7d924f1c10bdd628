const MAX_OUTPUT_BYTES = 32 * 1024 * 1024;
/** Pi's `read` returns nothing for a line over 51,200 bytes. */
const MAX_LINE_LENGTH = 10_000;
const LONG_LINE = new RegExp(`(?<![^\n])[^\n]{${MAX_LINE_LENGTH + 1}}[^\n]*`, "g");
const LINE_PIECE = new RegExp(`.{1,${MAX_LINE_LENGTH}}(?: |$)|.{${MAX_LINE_LENGTH}}`, "gsu");

export function checkSize(bytes: number) {
	if (bytes > MAX_OUTPUT_BYTES) throw new Error("the Markdown is over the limit of 32 MiB");
}

/** A view's result, in a size and with lines that can be read. */
export function withinLimits(markdown: string, notices: string[]) {
	checkSize(Buffer.byteLength(markdown));
	const wrapped = markdown.replace(LONG_LINE, (line) => line.match(LINE_PIECE)?.join("\n") ?? line);
	if (wrapped === markdown) return { markdown, notices };
	return { markdown: wrapped, notices: [...notices, "Lines over 10,000 characters are wrapped."] };
}
