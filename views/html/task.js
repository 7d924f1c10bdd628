import { htmlToMarkdown } from "mdream";
import { tidyHtml } from "./tidy-html.js";

const MAX_OUTPUT_LENGTH = 32 * 1024 * 1024;
/** Pi's `read` returns nothing for a line over 51,200 bytes. */
const MAX_LINE_LENGTH = 10_000;

/**
 * @param {Uint8Array} input
 * @param {{ url: string }} options
 */
export const run = (input, { url }) => Buffer.from(toMarkdown(new TextDecoder().decode(input), url));

/**
 * @param {string} page
 * @param {string} url
 */
function toMarkdown(page, url) {
	const { html, baseHref } = tidyHtml(page);
	const markdown = htmlToMarkdown(html, { clean: true, origin: (baseHref && URL.parse(baseHref, url)?.href) || url });
	if (markdown.length > MAX_OUTPUT_LENGTH) throw new Error("the Markdown is over the limit of 32 MiB");
	const start = new RegExp(`.{1,${MAX_LINE_LENGTH}}(?: |$)|.{${MAX_LINE_LENGTH}}`, "gsu");
	const lines = markdown.split("\n");
	return lines.map((line) => (line.length > MAX_LINE_LENGTH ? line.match(start)?.join("\n") : line)).join("\n");
}
