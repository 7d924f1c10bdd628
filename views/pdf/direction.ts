import type { Run } from "./runs.ts";

/** Hebrew, Arabic and their neighbours, and their presentation forms. */
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;

export const hasRightToLeft = (text: string) => RIGHT_TO_LEFT.test(text);

/** Whether most of the letters are of a script that is read from right to left. A link's URL does not count. */
export function isRightToLeft(text: string) {
	if (!hasRightToLeft(text)) return false;
	const letters = text.replace(/\]\([^()]*\)/g, "").match(/\p{L}/gu) ?? [];
	return 2 * letters.filter(hasRightToLeft).length >= letters.length;
}

/**
 * Puts the runs of a line with Hebrew or Arabic in the order in which they are read. PDF.js does that inside a run, but a
 * change of font, as for one bold word, starts a new run.
 * @param runs From left to right.
 */
export function inSpokenOrder(runs: Run[]) {
	const isMainlyRightToLeft = isRightToLeft(runs.map(({ text }) => text).join(""));
	const isAgainst = ({ text }: Run): boolean =>
		isMainlyRightToLeft ? !hasRightToLeft(text) && /\w/.test(text) : hasRightToLeft(text);
	// A stretch that runs against the line, such as an English name in a Hebrew sentence, is read from its other end.
	const stretches: Run[][] = [];
	for (const run of isMainlyRightToLeft ? runs.toReversed() : runs) {
		const stretch = stretches.at(-1);
		if (stretch?.[0] && isAgainst(stretch[0]) && isAgainst(run)) stretch.push(run);
		else stretches.push([run]);
	}
	return stretches.flatMap((stretch) => stretch.reverse());
}
