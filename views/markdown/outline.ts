import { clip } from "../../support/text.ts";

const HEADING = /^(#{1,6})[ \t]+\S/;
/** A fence may open on the line of a list's marker. */
const OPENING_FENCE = /^[ \t]*(?:(?:[-*+]|-?\w{1,15}[.)])[ \t]+){0,30}(`{3,}(?=[^`]*$)|~{3,})/;
const LINK = /!?\[((?:[^[\]\\]|\\.)*)\]\((?:[^()]|\([^()]*\))*\)/g;
const MAX_HEADING_LENGTH = 120;
const OUTLINE_BYTES = 2500;

/** `index` counts lines from 0. */
export interface Heading {
	rank: number;
	index: number;
	text: string;
	entry: string;
}

export const run = (input: Uint8Array) => outlineOf(new TextDecoder().decode(input), OUTLINE_BYTES);

/** The headings with their line numbers, such as `12:## Install`, in at most `maxBytes`. */
export function outlineOf(markdown: string, maxBytes: number) {
	const all = headingsOf(markdown.split("\n"));
	const written = (shown: Heading[]) => {
		const leftOut = all.length - shown.length;
		const note = leftOut > 0 ? [`(${leftOut} more heading${leftOut > 1 ? "s" : ""} left out)`] : [];
		return [...shown.map(({ entry }) => entry), ...note].join("\n");
	};
	const fits = (shown: Heading[]) => shown.length <= maxBytes && Buffer.byteLength(written(shown)) <= maxBytes;

	let shown = all;
	for (let rank = 6; !fits(shown); rank--) {
		const higher = shown.filter((heading) => heading.rank < rank);
		// A title alone is no outline, so the rank below it is cut short instead.
		if (higher.length <= 1 && higher.length < shown.length) break;
		shown = higher;
	}
	// No entry is under six bytes.
	shown = shown.slice(0, maxBytes / 6);
	while (shown.length > 0 && !fits(shown)) shown.pop();
	return fits(shown) ? written(shown) : "";
}

export function headingsOf(lines: string[]) {
	const headings: Heading[] = [];
	let fence: string | undefined;
	for (const [at, line] of lines.entries()) {
		if (fence) {
			const trimmed = line.trim();
			if (trimmed.startsWith(fence) && /^(?:`+|~+)$/.test(trimmed)) fence = undefined;
			continue;
		}
		if (line.includes("```") || line.includes("~~~")) fence = OPENING_FENCE.exec(line.slice(0, 1000))?.[1];
		const rank = line[0] === "#" && HEADING.exec(line)?.[1]?.length;
		if (!rank) continue;
		const text = line.slice(0, 1000).replace(LINK, "$1").trimEnd();
		const short = clip(text, MAX_HEADING_LENGTH);
		headings.push({ rank, index: at, text: short, entry: `${at + 1}:${short}` });
	}
	return headings;
}
