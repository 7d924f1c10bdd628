import type { Cell } from "./cells.ts";
import { gapBetween } from "./cells.ts";
import type { Line } from "./lines.ts";

/** It has at most one cell of each row. */
export interface Column {
	left: number;
	right: number;
	cells: Map<Line, Cell>;
}

/** Finding a cell's column takes time that grows with their number. Text in more columns is a chart. */
const MAX_COLUMNS = 40;

/**
 * The columns of a table, from left to right, or nothing if its cells do not line up. Cells are in one column if they stand
 * over one another, whether they are aligned left, right or in the centre.
 */
export function columnsOf(rows: Line[]) {
	const columns: Column[] = [];
	// The fullest rows come first, so that a cell that spans several columns finds them already there.
	for (const row of rows.toSorted((one, other) => other.cells.length - one.cells.length)) {
		let previous = -1;
		for (const cell of row.cells) {
			const under = columns.filter(
				(column, at) => at > previous && cell.left < column.right && column.left < cell.right,
			);
			const column = under[0] ?? { left: cell.left, right: cell.right, cells: new Map() };
			if (under.length === 0) {
				const before = columns.findLastIndex(({ left }) => left <= cell.left);
				columns.splice(Math.max(before, previous) + 1, 0, column);
			} else if (under.length === 1 && row.cells.length > 1) {
				column.left = Math.min(column.left, cell.left);
				column.right = Math.max(column.right, cell.right);
			}
			column.cells.set(row, cell);
			previous = columns.indexOf(column);
			if (columns.length > MAX_COLUMNS) return undefined;
		}
	}
	const joined = withTitlesOverNumbers(columns);
	return isGrid(joined, rows) ? joined : undefined;
}

/** Loosely justified text and formulas have wide gaps too, but in other places on each line. */
function isGrid(columns: Column[], lines: Line[]): boolean {
	const rows = lines.filter(({ cells }) => cells.length > 1);
	const spansColumns = (row: Line) =>
		columns.some(({ cells }, at) => (cells.get(row)?.right ?? -Infinity) > (columns[at + 1]?.left ?? Infinity));
	const shared = columns.filter(({ cells }) => cells.size > 1);
	return 3 * rows.filter(spansColumns).length <= rows.length && 2 * shared.length >= columns.length;
}

/**
 * A title at the left of a wide column does not stand over the numbers at its right, so they were taken for two columns.
 */
function withTitlesOverNumbers(columns: Column[]) {
	const hasDigit = ({ text }: Cell) => /\d/.test(text);
	return columns.filter((column, at) => {
		const next = columns[at + 1];
		const [title, ...others] = column.cells;
		if (!next || !title || others.length > 0) return true;
		const [row, cell] = title;
		if (hasDigit(cell) || next.cells.has(row) || ![...next.cells.values()].every(hasDigit)) return true;
		next.cells.set(row, cell);
		next.left = column.left;
		return false;
	});
}

/** Whether a line has a gap that is too wide for a space in justified text. */
export const hasColumnGap = ({ cells, size }: Line) => cells.some((cell, at) => isColumnGap(cells[at - 1], cell, size));

export const isColumnGap = (previous: Cell | undefined, cell: Cell, size: number): boolean =>
	previous !== undefined && gapBetween(previous, cell) > 1.5 * size;
