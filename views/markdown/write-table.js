import { writeCode } from "./blocks.js";
import { gridOf, hasHeaderRow, needsBlocks, numberedCode, partsOf } from "./tables.js";
import { collapse, HOLDS, hasContent, textOf } from "./tree.js";

/**
 * @import { Grid } from "./tables.js"
 * @import { Element } from "./tree.js"
 * @import { Walk } from "./walk.js"
 */

/** A label is repeated in every row. */
const MAX_LABEL_LENGTH = 80;

/**
 * @param {Walk} walk
 * @param {Element} table
 */
export function writeTable(walk, table) {
	const { rows, others } = partsOf(table);
	if (walk.out.isOneLine || others.some((node) => typeof node !== "string" && node.name === "form"))
		return walk.paragraphs(table.children);
	walk.paragraphs(others);
	const code = numberedCode(rows);
	if (code) return writeNumbered(walk, table, code);
	const grid = gridOf(rows);
	if (!grid) {
		walk.notices.add("A table's spans are too wide, so its columns are not aligned.");
		for (const { cells } of rows) walk.paragraphs(cells);
	} else if (!needsBlocks(table, rows)) writeGrid(walk, grid);
	else writeRecords(walk, grid, hasHeaderRow(rows));
}

/**
 * @param {Walk} walk
 * @param {Element} table
 * @param {Element[]} cells
 */
function writeNumbered(walk, table, cells) {
	if (cells.length === 1 && table.holds & HOLDS.pre) return walk.paragraphs(cells);
	// An empty line is often a cell with only a line break in it.
	const children = cells.map((cell) => ({ ...cell, name: hasContent(cell) ? "div" : "br" }));
	writeCode(walk, { ...table, children }, true);
}

/**
 * @param {Walk} walk
 * @param {Grid} grid
 */
function writeGrid(walk, grid) {
	const rows = grid
		.map((cells) => cells.map((cell) => (cell ? walk.apart(cell.children, "<br>") : "")))
		.filter((cells, at) => at === 0 || cells.some(Boolean));
	const [first] = rows;
	if (!first || (rows.length === 1 && !first.some(Boolean))) return;
	// mdream merges the cells that lie beyond the first row's.
	for (const { length } of rows) while (first.length < length) first.push("");
	walk.out.block(`<table>${rows.map((cells) => `<tr><td>${cells.join("</td><td>")}</td></tr>`).join("")}</table>`);
}

/**
 * Writes row after row as blocks. Under a header, each cell is labelled with its column.
 * @param {Walk} walk
 * @param {Grid} grid
 * @param {boolean} hasHeader
 */
function writeRecords(walk, grid, hasHeader) {
	const header = (hasHeader && grid[0]) || [];
	const labels = header.map((cell) => (cell ? collapse(textOf(cell, 1000)).slice(0, MAX_LABEL_LENGTH) : ""));
	for (const cells of grid) {
		for (const [column, cell] of cells.entries()) {
			if (!cell) continue;
			if (cells !== header && labels.length > 1 && labels[column] && hasContent(cell)) {
				walk.out.endParagraph();
				walk.out.text(`${labels[column]}: `);
				walk.nodes(cell.children);
			} else walk.nodes([cell]);
		}
		walk.out.endParagraph();
	}
}
