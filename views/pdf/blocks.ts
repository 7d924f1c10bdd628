import { hasColumnGap } from "./columns.ts";
import type { Line } from "./lines.ts";
import { isParallel } from "./lines.ts";

/** Lines that share a left margin: a paragraph, a listing or a table. */
interface Block {
	lines: Line[];
	isTable: boolean;
}

// Distances between baselines, in units of the font's size.
const PARAGRAPH_SHIFT = 1.7;
const MAX_ROW_SHIFT = 4;
/** How many lines of one cell, such as the rest of a wrapped description, may come between two rows of a table. */
const MAX_LINES_BETWEEN_ROWS = 4;

export const isNewParagraph = (upper: Line, lower: Line): boolean =>
	Math.abs(upper.baseline - lower.baseline) > PARAGRAPH_SHIFT * lower.size;

const isSoonAfter = (upper: Line, lower: Line): boolean =>
	isParallel(upper, lower) &&
	upper.baseline >= lower.baseline &&
	upper.baseline - lower.baseline < MAX_ROW_SHIFT * lower.size;

/** The width of a character if most of a line is in a monospaced font, and otherwise 0. */
export function pitchOf({ runs }: Line) {
	const excess = runs.reduce((sum, { text, pitch }) => sum + (pitch ? text.length : -text.length), 0);
	return excess > 0 ? (runs.find(({ pitch }) => pitch)?.pitch ?? 0) : 0;
}

/** @param lines In reading order. */
export function blocksOf(lines: Line[]) {
	const blocks: Block[] = [];
	for (let at = 0; at < lines.length; ) {
		const table = tableAt(lines, at);
		const [block, line, previous] = [blocks.at(-1), lines[at], lines[at - 1]];
		if (table.length > 0) blocks.push({ lines: table, isTable: true });
		else if (line && previous && block?.isTable === false && continues(previous, line)) block.lines.push(line);
		else blocks.push({ lines: lines.slice(at, at + 1), isTable: false });
		at += table.length || 1;
	}
	return blocks;
}

/** A listing goes on after an empty line, so that what follows keeps its depth. */
const continues = (upper: Line, lower: Line): boolean =>
	isSoonAfter(upper, lower) && (!isNewParagraph(upper, lower) || (pitchOf(upper) > 0 && pitchOf(lower) > 0));

/**
 * The lines of the table that starts at a line, or none. Monospaced text needs no table, since its own spaces align it.
 */
function tableAt(lines: Line[], start: number): Line[] {
	const isRow = (line: Line | undefined) => line !== undefined && line.cells.length > 1;
	const [first, second] = lines.slice(start, start + 2);
	if (!first || !isRow(first) || pitchOf(first) > 0) return [];
	// A header's cells may be close together, but then the row under it shows that this is a table.
	if (!hasColumnGap(first) && !(second && hasColumnGap(second))) return [];
	let end = start + 1;
	for (let at = end; at - end <= MAX_LINES_BETWEEN_ROWS; at++) {
		const [previous, line] = [lines[at - 1], lines[at]];
		if (!previous || !line || !isSoonAfter(previous, line)) break;
		const isLoneCell = at === end && line.left > (first.cells[0]?.right ?? 0) && !isNewParagraph(previous, line);
		if (isRow(line) || isLoneCell) end = at + 1;
	}
	return end - start > 1 ? lines.slice(start, end) : [];
}
