import type { Cell } from "./cells.ts";
import { AMOUNT, cellsOf, scriptSign } from "./cells.ts";
import type { Box, Run } from "./runs.ts";

export type Line = Box & { runs: Run[]; cells: Cell[] };

/** Putting lines in order takes quadratic time. A page with more is a map or a chart. */
const MAX_ORDERED_LINES = 1000;
// Distances, in units of the font's size.
const LINE_SHIFT = 0.6;
/** A large bracket in a formula is raised further, and is still on its line. */
const BRACKET_SHIFT = 0.9;
/** How many lines of a wrapped cell may be drawn before the rest of its row. */
const MAX_WRAPPED_LINES = 6;

/** The lines of a page, in the order in which they are read. */
export function linesOf(runs: Run[]) {
	const lines = asDrawn(runs);
	return lines.length > MAX_ORDERED_LINES ? lines : inReadingOrder(withWholeRows(lines));
}

export const isParallel = (one: Box, other: Box): boolean => Math.abs(one.angle - other.angle) < 0.1;

function asDrawn(runs: Run[]) {
	const lines: Line[] = [];
	for (const run of runs) {
		const line = lines.at(-1);
		const size = Math.max(run.size, line?.size ?? 0);
		const isNear = line && Math.abs(run.left - line.right) < size;
		const shift = isNear ? BRACKET_SHIFT : LINE_SHIFT;
		if (line && isParallel(line, run) && Math.abs(run.baseline - line.baseline) < shift * size) {
			line.runs.push(run);
			widen(line, run);
			if (!isNear || !scriptSign(line, run)) Object.assign(line, { baseline: run.baseline, size: run.size });
		} else {
			const { angle, left, right, baseline } = run;
			lines.push({ angle, left, right, baseline, size: run.size, runs: [run], cells: [] });
		}
	}
	for (const line of lines) line.cells = cellsOf(line.runs);
	return lines;
}

function widen(line: Line, box: Box): void {
	line.left = Math.min(line.left, box.left);
	line.right = Math.max(line.right, box.right);
}

/**
 * Joins the pieces of a table's row that were not drawn one after another: because a cell before them has several lines,
 * or because the table was drawn column by column. Two columns of prose also stand side by side, and are left apart.
 */
function withWholeRows(lines: Line[]) {
	const order = new Map(lines.map((line, at) => [line, at]));
	const levels = [...Map.groupBy(lines, (line) => `${line.angle.toFixed(1)} ${Math.round(line.baseline)}`).values()];
	const hasAmount = (pieces: Line[]) => pieces.some(({ cells }) => cells.every(({ text }) => AMOUNT.test(text)));
	const rowsWithAmounts = levels.filter((pieces) => pieces.length > 1 && hasAmount(pieces)).flat();
	const absorbed = new Set<Line>();
	for (const pieces of levels) {
		const [row, ...rest] = pieces;
		if (!row || rest.length === 0) continue;
		const isHeader = rest.length > 1 && rowsWithAmounts.some((below) => isJustOver(row, below));
		const isTableRow = isHeader || hasAmount(pieces);
		for (const piece of rest) {
			const isDrawnSoon = (order.get(piece) ?? 0) - (order.get(row) ?? 0) <= MAX_WRAPPED_LINES;
			const continuesRow = isDrawnSoon && row.cells.length > 1 && piece.left > row.right;
			if (!isTableRow && !continuesRow) continue;
			row.runs = row.runs.concat(piece.runs);
			row.cells = row.cells.concat(piece.cells).sort((one, other) => one.left - other.left);
			widen(row, piece);
			absorbed.add(piece);
		}
	}
	return lines.filter((line) => !absorbed.has(line));
}

const isJustOver = (upper: Box, lower: Box): boolean =>
	isOver(upper, lower) && upper.baseline - lower.baseline < 3 * lower.size;

const isOver = (upper: Box, lower: Box): boolean =>
	upper.baseline - lower.baseline > BRACKET_SHIFT * lower.size &&
	upper.left < lower.right &&
	lower.left < upper.right &&
	isParallel(upper, lower);

/** Keeps the order of drawing, which follows columns, but no line comes before one that stands over it. */
function inReadingOrder(lines: Line[]) {
	const waiting = lines.map((line) => ({ line, linesOver: lines.filter((upper) => isOver(upper, line)).length }));
	return lines.flatMap(() => {
		const ready = waiting.findIndex(({ linesOver }) => linesOver === 0);
		const taken = waiting.splice(Math.max(ready, 0), 1).map(({ line }) => line);
		for (const rest of waiting) if (taken.some((line) => isOver(line, rest.line))) rest.linesOver--;
		return taken;
	});
}
