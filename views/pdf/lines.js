/**
 * @typedef {{ str: string, transform: number[], width: number }} Item A run of text, as PDF.js gives it.
 * @typedef {{ text: string, angle: number, left: number, right: number, baseline: number, size: number }} Line
 *   Its position is measured along and across its own direction, so a turned page reads like any other.
 */

/** Putting lines in order takes quadratic time. A page with more is a map or a chart. */
const MAX_ORDERED_LINES = 1000;
// Distances, in units of the font's size.
const WORD_GAP = 0.15;
const COLUMN_GAP = 1.5;
const SCRIPT_SHIFT = 0.1;
const LINE_SHIFT = 0.6;
/** A large bracket in a formula is raised further, and is still on its line. */
const BRACKET_SHIFT = 0.9;
const PARAGRAPH_SHIFT = 1.7;

/**
 * A page's text, with a line for each of its lines and an empty one between paragraphs.
 * @param {Item[]} items
 */
export function textOfPage(items) {
	return inReadingOrder(linesOf(items))
		.map((line, at, lines) => {
			const previous = lines[at - 1];
			const isApart = previous && Math.abs(previous.baseline - line.baseline) > PARAGRAPH_SHIFT * line.size;
			return isApart ? `\n${line.text}` : line.text;
		})
		.join("\n");
}

/**
 * @param {Item} item
 * @returns {Line}
 */
function placed({ str, width, transform: [a = 1, b = 0, c = 0, d = 1, x = 0, y = 0] }) {
	const angle = Math.atan2(b, a);
	const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
	const left = x * cos + y * sin;
	const size = Math.abs(d * cos - c * sin);
	return { text: str.trim(), angle, left, right: left + width, baseline: y * cos - x * sin, size };
}

/** @type {(one: Line, other: Line) => boolean} */
const isParallel = (one, other) => Math.abs(one.angle - other.angle) < 0.1;

/** @param {Item[]} items */
function linesOf(items) {
	/** @type {Line[]} */
	const lines = [];
	let hasSpace = false;
	let lastSign = "";
	for (const item of items) {
		const run = placed(item);
		hasSpace ||= /^\s/.test(item.str);
		if (!run.text) continue;
		const line = lines.at(-1);
		const size = Math.max(run.size, line?.size ?? 0);
		const shift = line && Math.abs(run.left - line.right) < size ? BRACKET_SHIFT : LINE_SHIFT;
		if (line && isParallel(line, run) && Math.abs(run.baseline - line.baseline) < shift * size) {
			const gap = Math.max(run.left - line.right, line.left - run.right) / size;
			const space = gap > COLUMN_GAP ? "  " : hasSpace || gap > WORD_GAP ? " " : "";
			const sign = gap > COLUMN_GAP ? "" : scriptSign(line, run);
			// A digit right after a script would read as part of it.
			const ending = lastSign && !sign && /^\d/.test(run.text) ? " " : "";
			line.text += (space || ending) + (sign === lastSign ? "" : sign) + run.text;
			line.left = Math.min(line.left, run.left);
			line.right = Math.max(line.right, run.right);
			if (!sign) Object.assign(line, { baseline: run.baseline, size: run.size });
			lastSign = sign;
		} else {
			lines.push(run);
			lastSign = "";
		}
		hasSpace = /\s$/.test(item.str);
	}
	return lines;
}

/**
 * Marks small text that is raised or lowered, so that a million is 10^6 and not 106.
 * @param {Line} line
 * @param {Line} run
 */
function scriptSign(line, run) {
	const shift = (run.baseline - line.baseline) / line.size;
	if (run.size > 0.85 * line.size || Math.abs(shift) < SCRIPT_SHIFT) return "";
	return shift > 0 ? "^" : "_";
}

/** @type {(upper: Line, lower: Line) => boolean} */
const isOver = (upper, lower) =>
	upper.baseline - lower.baseline > BRACKET_SHIFT * lower.size &&
	upper.left < lower.right &&
	lower.left < upper.right &&
	isParallel(upper, lower);

/**
 * Keeps the order of drawing, which follows columns, but no line comes before one that stands over it.
 * @param {Line[]} lines
 */
function inReadingOrder(lines) {
	if (lines.length > MAX_ORDERED_LINES) return lines;
	const waiting = lines.map((line) => ({ line, linesOver: lines.filter((upper) => isOver(upper, line)).length }));
	return lines.flatMap(() => {
		const ready = waiting.findIndex(({ linesOver }) => linesOver === 0);
		const taken = waiting.splice(Math.max(ready, 0), 1).map(({ line }) => line);
		for (const rest of waiting) if (taken.some((line) => isOver(line, rest.line))) rest.linesOver--;
		return taken;
	});
}
