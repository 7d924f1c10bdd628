/** A piece of text, from PDF.js. */
export interface Item {
	str: string;
	transform: number[];
	width: number;
	fontName: string;
}

/**
 * A place on the page. It is measured along and across the direction of its text, so that a turned
 * page reads like any other.
 */
export interface Box {
	angle: number;
	left: number;
	right: number;
	baseline: number;
	/** The size of the font. */
	size: number;
}

/**
 * Text in one font, with no wide gap in it.
 * `pitch` is the width of a character if the font is monospaced, and otherwise 0.
 */
export type Run = Box & { text: string; followsSpace: boolean; pitch: number };

/** Each accent that can stand alone, and the combining mark that it is when it is drawn over a letter. */
const MARKS = new Map(
	Object.entries({
		"`": "\u0300",
		"´": "\u0301",
		ˆ: "\u0302",
		"^": "\u0302",
		"˜": "\u0303",
		"~": "\u0303",
		"¯": "\u0304",
		"˘": "\u0306",
		"˙": "\u0307",
		"¨": "\u0308",
		"˚": "\u030a",
		"˝": "\u030b",
		ˇ: "\u030c",
		"¸": "\u0327",
		"˛": "\u0328",
	}),
);

/** A point of the page, measured along and across a direction. */
export function turned(x: number, y: number, angle: number): { along: number; across: number } {
	const [cos, sin] = [Math.cos(angle), Math.sin(angle)];
	return { along: x * cos + y * sin, across: y * cos - x * sin };
}

/** The runs of a page, in the order of drawing. */
export function runsOf(items: Item[], monospacedFonts: Set<string>) {
	const runs: Run[] = [];
	let followsSpace = false;
	for (const { str, width, fontName, transform } of items) {
		followsSpace ||= /^\s/.test(str);
		const text = str.trim();
		if (!text) continue;
		const [a = 1, b = 0, c = 0, d = 1, x = 0, y = 0] = transform;
		const angle = Math.atan2(b, a);
		const { along: left, across: baseline } = turned(x, y, angle);
		const size = Math.abs(turned(c, d, angle).across);
		const pitch = monospacedFonts.has(fontName) ? width / str.length : 0;
		const run = { text, angle, left, right: left + width, baseline, size, followsSpace, pitch };
		const previous = runs.at(-1);
		if (previous) composeAccent(previous, run);
		if (previous?.text === "") {
			run.followsSpace = previous.followsSpace;
			runs.pop();
		}
		if (run.text) runs.push(run);
		followsSpace = /\s$/.test(str);
	}
	return runs;
}

/**
 * TeX draws `ö` as `¨`, a step back, and `o`, so `Möller` arrives as the overlapping runs `M¨` and `oller`. Other programs
 * draw the letter first. Either way, this moves the accent on to its letter.
 */
function composeAccent(first: Run, second: Run): void {
	const overlap = (first.right - second.left) / second.size;
	if (overlap < 0.15 || overlap > 1.1 || Math.abs(first.baseline - second.baseline) > 0.6 * second.size) return;
	const [last, next] = [first.text.slice(-1), second.text.slice(0, 1)];
	const [onNext, onLast] = [accented(next, last), accented(last, next)];
	if (!onNext && !onLast) return;
	first.text = first.text.slice(0, -1) + (onLast ?? "");
	second.text = (onNext ?? "") + second.text.slice(1);
	second.followsSpace = false;
}

function accented(letter: string, accent: string): string | undefined {
	const mark = MARKS.get(accent);
	if (!mark || MARKS.has(letter)) return undefined;
	// An accent over an i is drawn over one with no dot.
	const composed = (letter.replace("ı", "i") + mark).normalize("NFC");
	return composed.length === 1 ? composed : undefined;
}
