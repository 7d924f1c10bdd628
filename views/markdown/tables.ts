import { isGutter, writeCode } from "./code.ts";
import { bareIconOf, isFilled } from "./notes.ts";
import type { Rule, Walk } from "./rule.ts";
import type { Element, Node } from "./tree.ts";
import { collapse, find, HOLDS, hasContent, PREFORMATTED, ROWS, textOf } from "./tree.ts";

type Grid = (Element | undefined)[][];

/** A label is repeated in every row. */
const MAX_LABEL_LENGTH = 80;
/** As in browsers. */
const MAX_COLSPAN = 1000;

export function writeTable(walk: Walk, table: Element) {
	const rows: Element[][] = [];
	const others = collectRows(table, rows, []);
	if (walk.out.isOneLine || others.some((node) => typeof node !== "string" && node.name === "form"))
		return walk.paragraphs(table.children);
	walk.paragraphs(others);
	if (rows.length > 0 && rows.every(isNumberedLine)) {
		const cells = rows.flatMap((row) => row.slice(1));
		if (cells.length === 1 && table.holds & HOLDS.pre) return walk.paragraphs(cells);
		// An empty line is often a cell with only a line break in it.
		const children = cells.map((cell) => ({ ...cell, name: hasContent(cell) ? "div" : "br" }));
		return writeCode(walk, { ...table, name: "pre", children });
	}
	const grid = gridOf(rows);
	const hasHeader = rows.length > 1 && Boolean(rows[0]?.every(({ name }) => name === "th"));
	if (!grid) {
		walk.notices.add("A table's spans are too wide, so its columns are not aligned.");
		for (const cells of rows) walk.paragraphs(cells);
	} else if (needsBlocks(table, hasHeader)) writeRecords(walk, grid, hasHeader);
	else writeGrid(walk, grid);
}

/** Adds the cells of each row to `rows`, and gives what the table holds outside its cells, such as a caption. */
function collectRows(parent: Element, rows: Element[][], others: Node[]): Node[] {
	const cells: Element[] = [];
	if (parent.name === "tr") rows.push(cells);
	for (const child of parent.children) {
		const isElement = typeof child !== "string";
		if (isElement && parent.name === "tr" && (child.name === "td" || child.name === "th")) cells.push(child);
		else if (isElement && ROWS.has(child.name)) collectRows(child, rows, others);
		else if (hasContent(child) || (isElement && child.name === "form")) others.push(child);
	}
	return others;
}

/** Whether a row is code beside its line numbers: a row for each line, or all in one row. */
function isNumberedLine([gutter, lines, another]: Element[], _at: number, rows: Element[][]): boolean {
	if (!gutter || !lines || another || gutter.name === "th") return false;
	const numbers = rows.length === 1 && lines.holds & HOLDS.pre ? textOf(gutter).trim().split(/\s+/).map(Number) : [];
	const isColumn = numbers.length > 1 || (gutter.holds & HOLDS.pre && numbers[0] === 1);
	return (isColumn && numbers.every((number, at) => number === (numbers[0] ?? 0) + at)) || isGutter(gutter);
}

/** Whether it lays out a page, or has cells that one line of Markdown cannot hold. */
function needsBlocks(table: Element, hasHeader: boolean) {
	const holds = table.children.reduce((bits, child) => bits | (typeof child === "string" ? 0 : child.holds), 0);
	if (table.role === "presentation" || table.role === "none" || holds & HOLDS.table) return true;
	if (holds & (HOLDS.heading | HOLDS.pre) && !hasHeader) return true;
	return Boolean(holds & HOLDS.pre && find(table, (inner) => PREFORMATTED.has(inner.name) && hasLines(inner)));
}

const hasLines = (pre: Element) =>
	textOf(pre).trim().includes("\n") || find(pre, ({ name }) => name === "br" || name === "div");

/** Markdown has no spans, so gaps keep each value in its column. Nothing, if the gaps would dwarf the cells. */
function gridOf(rows: Element[][]): Grid | undefined {
	let allowance = rows.reduce((sum, cells) => sum + 30 * cells.length, 0);
	/** For each column, the last row that a cell from above covers. */
	let coveredUntil: number[] = [];
	const grid: Grid = [];
	for (const [rowAt, cells] of rows.entries()) {
		if (cells[0]?.parent?.parent !== grid.at(-1)?.at(-1)?.parent?.parent && cells[0]) coveredUntil = [];
		const placed: Grid[number] = [];
		let column = 0;
		for (const cell of cells) {
			while ((coveredUntil[column] ?? -1) >= rowAt) column++;
			allowance -= column - placed.length;
			placed[column] = cell;
			const colspan = Math.min(Math.max(Number.parseInt(cell.attributes.colspan ?? "1", 10) || 1, 1), MAX_COLSPAN);
			const rowspan = Number.parseInt(cell.attributes.rowspan ?? "1", 10);
			if (rowspan === 0 || rowspan > 1) {
				for (let at = column; at < column + colspan; at++) coveredUntil[at] = rowAt + (rowspan || rows.length) - 1;
				allowance -= colspan;
			}
			column += colspan;
			if (allowance < -200) return undefined;
		}
		if (placed.length > 0) grid.push([...placed]);
	}
	return grid;
}

function writeCell(walk: Walk, cell: Element) {
	walk.nodes(cell.children);
	walk.word(bareIconOf(cell));
}

/** Writes a cell outside a grid, after a bar. */
export function writeLooseCell(walk: Walk, cell: Element) {
	if (isFilled(cell)) walk.out.gap(" | ");
	writeCell(walk, cell);
}

/** Writes a cell in the style of its row and its group of rows, which may be struck out or hidden. */
function inRow(walk: Walk, cell: Element, rule: Rule) {
	if (!cell.parent || cell.parent.name === "table") walk.styled(cell, rule);
	else inRow(walk, cell.parent, () => walk.styled(cell, rule));
}

/** An empty cell has one space, since two cost a token more. */
const rowOf = (cells: string[]) => cells.reduce((row, cell) => (cell ? `${row} ${cell} |` : `${row} |`), "|");

function writeGrid(walk: Walk, grid: Grid) {
	const lineOf = (cell: Element | undefined) =>
		cell ? walk.out.oneLine("<br>", () => inRow(walk, cell, writeCell)).replace(/\|/g, "\\|") : "";
	const rows = grid.map((cells) => cells.map(lineOf)).filter((cells, at) => at === 0 || cells.some(Boolean));
	const first = rows.shift() ?? [];
	if (rows.length === 0 && !first.some(Boolean)) return;
	// Markdown drops the cells that lie beyond the first row's.
	const width = rows.reduce((widest, { length }) => Math.max(widest, length), first.length);
	const head = `${rowOf(first)}${" |".repeat(width - first.length)}\n|${"-|".repeat(width)}`;
	walk.out.block([head, ...rows.map(rowOf)].join("\n"));
}

/** Writes row after row as blocks. Under a header, each cell is labelled with its column. */
function writeRecords(walk: Walk, grid: Grid, hasHeader: boolean) {
	const header = (hasHeader && grid[0]) || [];
	const labels = header.map((cell) => (cell ? collapse(textOf(cell, 1000)).slice(0, MAX_LABEL_LENGTH) : ""));
	for (const cells of grid) {
		for (const [column, cell] of cells.entries()) {
			if (!cell) continue;
			if (cells !== header && labels.length > 1 && labels[column] && isFilled(cell)) {
				walk.out.endParagraph();
				walk.out.text(`${labels[column]}: `);
				inRow(walk, cell, writeCell);
			} else inRow(walk, cell, writeLooseCell);
		}
		walk.out.endParagraph();
	}
}
