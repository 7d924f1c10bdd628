/**
 * A reading is a body's text with some of it rewritten, such as `a **b**` read as `a b`. It remembers where each of its
 * characters came from, so that a match in it can be shown in the body's own lines.
 */
export interface Reading {
	text: string;
	/** Where the character at an index starts in the body. */
	startOf: (index: number) => number;
	/** Where it ends in the body. */
	endOf: (index: number) => number;
}

/** Puts `text` in place of a range. */
export interface Edit {
	start: number;
	end: number;
	text: string;
}

/**
 * Stands in a reading for a line end in the middle of a paragraph. To a regular expression it is white space and the end
 * of a line, like LF. The body's own CRs have become LFs by then.
 */
export const WRAP = "\r";

export const asWritten = (text: string): Reading => ({ text, startOf: (index) => index, endOf: (index) => index + 1 });

/**
 * @param edits In order, and not overlapping.
 * @returns `source` itself, if there are no edits.
 */
export function edited(source: Reading, edits: Iterable<Edit>): Reading {
	/** Four numbers for each edit: its start and end in the new text, and in the old. */
	const ranges: number[] = [];
	let text = "";
	let done = 0;
	for (const edit of edits) {
		text += source.text.slice(done, edit.start) + edit.text;
		ranges.push(text.length - edit.text.length, text.length, edit.start, edit.end);
		done = edit.end;
	}
	if (ranges.length === 0) return source;

	/** The index in the old text of a character, or of the first or last of those that it replaced. */
	const oldIndex = (index: number, which: "first" | "last") => {
		// A binary search for the number of edits that start at or before the index.
		let low = 0;
		for (let high = ranges.length / 4; low < high; ) {
			const middle = (low + high) >> 1;
			if ((ranges[4 * middle] ?? 0) <= index) low = middle + 1;
			else high = middle;
		}
		if (low === 0) return index;
		const newEnd = ranges[4 * low - 3] ?? 0;
		const oldEnd = ranges[4 * low - 1] ?? 0;
		if (index >= newEnd) return oldEnd + index - newEnd;
		return which === "first" ? (ranges[4 * low - 2] ?? 0) : oldEnd - 1;
	};
	return {
		text: text + source.text.slice(done),
		startOf: (index) => source.startOf(oldIndex(index, "first")),
		endOf: (index) => source.endOf(oldIndex(index, "last")),
	};
}

/**
 * Like `String.replace`, for a reading.
 * @param expression With the `g` flag.
 */
export function replaced(
	source: Reading,
	expression: RegExp,
	replacement: string | ((match: RegExpExecArray) => string),
) {
	function* edits() {
		for (const match of source.text.matchAll(expression)) {
			const text = typeof replacement === "string" ? replacement : replacement(match);
			if (text !== match[0]) yield { start: match.index, end: match.index + match[0].length, text };
		}
	}
	return edited(source, edits());
}
