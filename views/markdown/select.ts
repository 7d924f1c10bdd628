import { unescape as percentDecode } from "node:querystring";
import { headingsOf } from "./outline.ts";

export const NO_SUCH_SECTION = "The #fragment names nothing, so this is the whole page.";

const lettersOf = (text: string) => text.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

/**
 * The section of text that never was HTML. Sites make a heading's id from its words, and differ only in punctuation.
 */
export function selectSection({ markdown, notices }: { markdown: string; notices: string[] }, fragment: string) {
	if (fragment === "") return { markdown, notices };
	const lines = markdown.split("\n");
	const headings = headingsOf(lines);
	const id = percentDecode(fragment);
	const first = headings.find(({ text }) => text.includes(`{#${id}}`) || lettersOf(text) === lettersOf(id));
	if (!first) return { markdown, notices: [NO_SUCH_SECTION, ...notices] };
	const next = headings.find(({ index, rank }) => index > first.index && rank <= first.rank);
	return { markdown: lines.slice(first.index, next?.index).join("\n").trimEnd(), notices };
}
