import { isRightToLeft } from "./direction.ts";
import type { Run } from "./runs.ts";
import { turned } from "./runs.ts";

/** A PDF's link is a rectangle on the page, and has no text of its own. */
export interface Link {
	url: string;
	rect: number[];
}

/** Each link is compared with every run. On a page with more links than this, the rest are listed without their text. */
const MAX_PLACED_LINKS = 500;

/**
 * Writes each link into the runs under it, as `[text](url)`. A URL is given once on a page, and not at all if the page
 * spells it out.
 * @returns The links that are over no text, as `<url>`.
 */
export function addLinks(runs: Run[], links: Link[]): string[] {
	if (links.length === 0) return [];
	const pageText = runs.map(({ text }) => text).join("");
	const firstOfEach = [...Map.groupBy(links, ({ url }) => url).values()].flatMap((same) => same.slice(0, 1));
	const insertions: { run: Run; at: number; text: string }[] = [];
	const unplaced: string[] = [];
	for (const [count, { url, rect }] of firstOfEach.entries()) {
		const isCompared = count < MAX_PLACED_LINKS;
		if (isCompared && pageText.includes(url.replace(/^(?:https?:\/\/|mailto:)|\/$/g, ""))) continue;
		const target = url.replace(/[()\s<>]/g, (character) =>
			encodeURI(character).replace("(", "%28").replace(")", "%29"),
		);
		const words = isCompared ? runs.flatMap((run) => wordsUnder(run, rect)) : [];
		const [first] = words;
		const last = words.findLast(({ run }) => first && Math.abs(run.baseline - first.run.baseline) < run.size / 2);
		if (!first || !last) {
			unplaced.push(`<${target}>`);
			continue;
		}
		// Right-to-left runs are put in another order later, which would turn brackets in two of them inside out.
		const opening = isRightToLeft(last.run.text) ? words.find(({ run }) => run === last.run) : first;
		insertions.push({ run: (opening ?? first).run, at: (opening ?? first).start, text: "[" });
		insertions.push({ run: last.run, at: last.end, text: `](${target})` });
	}
	// From the end, so that no insertion moves the place of one that is still to come.
	for (const { run, at, text } of insertions.sort((one, other) => other.at - one.at))
		run.text = run.text.slice(0, at) + text + run.text.slice(at);
	return unplaced;
}

/** PDF.js gives only the width of a whole run, so that of each character is a guess. */
const roughWidth = (text: string): number =>
	text.length -
	0.45 * text.replace(/[^ijlftrI.,:;'!()/ -]/g, "").length +
	0.4 * text.replace(/[^mwA-HK-Z]/g, "").length;

/** The words of a run whose middle is inside a rectangle. */
function wordsUnder(run: Run, [x1 = 0, y1 = 0, x2 = 0, y2 = 0]: number[]) {
	const [one, other] = [turned(x1, y1, run.angle), turned(x2, y2, run.angle)];
	const isBetween = (value: number, edge: number, opposite: number): boolean =>
		(value - edge) * (value - opposite) <= 0;
	if (!isBetween(run.baseline + 0.3 * run.size, one.across, other.across)) return [];
	const widthOf = run.pitch ? (text: string) => text.length : roughWidth;
	const scale = (run.right - run.left) / widthOf(run.text);
	const runsLeftwards = isRightToLeft(run.text);
	let [done, offset] = [0, 0];
	// Punctuation around a word is seldom a part of its link.
	return [...run.text.matchAll(/[\p{L}\p{N}](?:\S*[\p{L}\p{N}])?/gu)].flatMap(({ 0: word, index: start }) => {
		const middle = offset + scale * (widthOf(run.text.slice(done, start)) + widthOf(word) / 2);
		[done, offset] = [start + word.length, middle + (scale * widthOf(word)) / 2];
		const place = runsLeftwards ? run.right - middle : run.left + middle;
		return isBetween(place, one.along, other.along) ? { run, start, end: done } : [];
	});
}
