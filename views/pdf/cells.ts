import { hasRightToLeft, inSpokenOrder } from "./direction.ts";
import type { Run } from "./runs.ts";

/** A stretch of a line between wide gaps. */
export interface Cell {
	text: string;
	left: number;
	right: number;
}

// Distances, in units of the font's size.
const WORD_GAP = 0.15;
const CELL_GAP = 0.9;
/** A long description can come close to the amount in the next column. */
const GAP_BEFORE_AMOUNT = 0.55;
const SCRIPT_SHIFT = 0.1;
/** Such as `1,200.00` or `(4,50 €)`. */
export const AMOUNT = /^[-−+($€£ ]{0,4}\d[\d,.' ]{0,20}[.,]\d\d[-)$€£ ]{0,4}$/;
/** The dots that lead to a page number in a table of contents cost a token each. */
const DOT_LEADER = /(?:(?:^| )\.){8,} ?/g;

export const gapBetween = (one: Cell, other: Cell): number => Math.max(other.left - one.right, one.left - other.right);

/**
 * The cells of a line, from left to right. A line of prose is one cell.
 * @param runs In the order of drawing.
 */
export function cellsOf(runs: Run[]): Cell[] {
	const isMixed = runs.some(({ text }) => hasRightToLeft(text));
	const cells: (Cell & { runs: Run[] })[] = [];
	for (const run of isMixed ? runs.toSorted((one, other) => one.left - other.left) : runs) {
		const cell = cells.at(-1);
		const widest = AMOUNT.test(run.text) ? GAP_BEFORE_AMOUNT : CELL_GAP;
		if (cell && gapBetween(cell, run) <= widest * Math.max(run.size, cell.runs.at(-1)?.size ?? 0)) {
			cell.runs.push(run);
			cell.left = Math.min(cell.left, run.left);
			cell.right = Math.max(cell.right, run.right);
		} else cells.push({ text: "", left: run.left, right: run.right, runs: [run] });
	}
	for (const cell of cells) {
		const ordered = isMixed ? inSpokenOrder(cell.runs).map(spacedByPosition) : cell.runs;
		cell.text = textOf(ordered).replace(DOT_LEADER, " … ").trim();
	}
	return cells.sort((one, other) => one.left - other.left);
}

/** Where runs have changed places, only their positions tell where the spaces are. */
const spacedByPosition = (run: Run, at: number, runs: Run[]): Run => ({
	...run,
	followsSpace: gapBetween(runs[at - 1] ?? run, run) > WORD_GAP * run.size,
});

function textOf([first, ...rest]: Run[]) {
	if (!first) return "";
	const written = { ...first };
	/** The last run that was not raised or lowered. */
	let base = first;
	let lastSign = "";
	for (const run of rest) {
		const sign = scriptSign(base, run);
		const isApart = run.followsSpace || gapBetween(written, run) > WORD_GAP * Math.max(run.size, base.size);
		// A digit right after a script would read as part of it.
		const endsScript = lastSign && !sign && /^\d/.test(run.text);
		written.text += (isApart || endsScript ? " " : "") + (sign === lastSign ? "" : sign) + run.text;
		written.left = Math.min(written.left, run.left);
		written.right = Math.max(written.right, run.right);
		if (!sign) base = run;
		lastSign = sign;
	}
	return written.text;
}

/** Marks small text that is raised or lowered, so that a million is 10^6 and not 106. */
export function scriptSign(base: { baseline: number; size: number }, run: Run) {
	const shift = (run.baseline - base.baseline) / base.size;
	if (run.size > 0.85 * base.size || Math.abs(shift) < SCRIPT_SHIFT) return "";
	return shift > 0 ? "^" : "_";
}
