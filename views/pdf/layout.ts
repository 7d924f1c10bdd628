import { blocksOf, isNewParagraph, pitchOf } from "./blocks.ts";
import type { Column } from "./columns.ts";
import { columnsOf, isColumnGap } from "./columns.ts";
import { isRightToLeft } from "./direction.ts";
import type { Line } from "./lines.ts";

/** The width of an average character, in units of the font's size. */
const AVERAGE_WIDTH = 0.5;
/** Tiny text on a wide page must not turn into thousands of spaces. */
const MAX_POSITION = 160;
/** A line that starts further in than this is centred, or is a piece of a formula. */
const MAX_INDENT = 32;

/**
 * A page's text, with a line for each of its lines and an empty one between paragraphs.
 * @param lines In reading order.
 */
export function layOut(lines: Line[]) {
	const texts = blocksOf(lines).flatMap((block) => {
		const margin = block.lines.reduce((least, { left }) => Math.min(least, left), Infinity);
		const columns = block.isTable && columnsOf(block.lines);
		if (columns) return writeTable(block.lines, columns, margin);
		return block.lines.map((line) => writeLine(line, margin, block.isTable));
	});
	return lines
		.map((line, at) => {
			const previous = lines[at - 1];
			return previous && isNewParagraph(previous, line) ? `\n${texts[at]}` : texts[at];
		})
		.join("\n");
}

/** How many characters fit in a distance. */
const charactersIn = (distance: number, width: number): number =>
	Math.min(Math.round(distance / width) || 0, MAX_POSITION);

/**
 * A line with its indent. In a monospaced font, each of its cells keeps its exact place too. In a table whose columns
 * could not be told apart, they keep their places roughly.
 */
function writeLine(line: Line, margin: number, isInTable: boolean): string {
	const { cells, size } = line;
	if (isRightToLeft(cells.map(({ text }) => text).join("")))
		return cells
			.map(({ text }) => text)
			.reverse()
			.join("  ");
	const pitch = pitchOf(line);
	let written = "";
	for (const [at, cell] of cells.entries()) {
		const isApart = isColumnGap(cells[at - 1], cell, size);
		if (at > 0) written += isApart ? "  " : " ";
		const position = charactersIn(cell.left - margin, pitch || AVERAGE_WIDTH * size);
		const keepsPlace = pitch > 0 || (isInTable && (isApart || at === 0)) || (at === 0 && position <= MAX_INDENT);
		if (keepsPlace) written = written.padEnd(position);
		written += cell.text;
	}
	return written;
}

/**
 * The rows of a table, with the cells of each column starting at one place. If a row skips a column, as a credit skips
 * the column of debits, every row also gets a `|` between its columns, which is easier to count than spaces.
 */
function writeTable(rows: Line[], columns: Column[], margin: number): string[] {
	const hasBorders = rows.some((row) => /x-+x/.test(columns.map(({ cells }) => (cells.has(row) ? "x" : "-")).join("")));
	const width = AVERAGE_WIDTH * (rows[0]?.size ?? 0);
	const written = rows.map((row) => ({ row, text: "" }));
	for (const [at, { cells, left }] of columns.entries()) {
		// A row stops at its last cell, so that a long line of one cell does not push later columns to the right.
		const continued = written.filter(({ row }) => columns.slice(at).some((column) => column.cells.has(row)));
		const longest = continued.reduce((most, { text }) => Math.max(most, text.length), 0);
		const start = Math.max(Math.min(longest, MAX_POSITION), charactersIn(left - margin, width) - 2);
		for (const each of continued) {
			const cell = cells.get(each.row);
			if (at > 0) each.text = each.text.padEnd(start) + (hasBorders ? " | " : "  ") + (cell?.text ?? "");
			else if (cell) each.text = " ".repeat(charactersIn(cell.left - margin, width)) + cell.text;
		}
	}
	return written.map(({ text }) => text.trimEnd());
}
