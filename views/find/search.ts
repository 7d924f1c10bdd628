import { forVisibleText, loosened, mayMatchLineEnd } from "./pattern.ts";
import type { Reading } from "./reading.ts";

/** A match, by its place in the body. */
export interface Span {
	start: number;
	end: number;
}

/** Gives the next match each time that it is called. */
type Cursor = () => Span | undefined;

/**
 * Calls `onMatch` for each match in the body as it is written or in any of its readings, in order. A match that several
 * of them have is given once.
 */
export function search(text: string, readings: Reading[], pattern: string, onMatch: (span: Span) => void) {
	const byLine = mayMatchLineEnd(pattern);
	const visible = forVisibleText(pattern);
	// An unchanged reading can only match more if the pattern's own typography was made plain.
	const others = distinct(readings).filter((reading) => reading.text !== text || /[^\0-\x7f]/.test(pattern));
	const cursors = others.map((reading) => inReading(reading, visible, byLine));
	merge([withOneEmptyMatchALine(text, matchesIn(text, pattern, byLine)), ...cursors], onMatch);
}

/** Like `search`, with the pattern loosened. */
export function searchLoosely(
	readings: Reading[],
	pattern: string,
	isDocument: boolean,
	onMatch: (span: Span) => void,
) {
	const loose = loosened(pattern, isDocument);
	if (loose === pattern) return;
	// Over a whole text, a pattern such as `[^a]*b` would take quadratic time.
	const byLine = mayMatchLineEnd(pattern);
	merge(
		distinct(readings).map((reading) => inReading(reading, loose, byLine)),
		onMatch,
	);
}

const distinct = (readings: Reading[]) => [...new Set(readings)];

/**
 * One search of a whole text is several times quicker than one for each line, and gives the same matches unless the
 * pattern can match a line end.
 */
function matchesIn(text: string, pattern: string, byLine: boolean): Cursor {
	const expression = new RegExp(pattern, "gim");
	let offset = 0;
	const partAtOffset = () => {
		const end = byLine ? text.indexOf("\n", offset) : -1;
		return text.slice(offset, end < 0 ? text.length : end);
	};
	let part = partAtOffset();
	return () => {
		while (offset <= text.length) {
			const match = expression.exec(part);
			if (match) {
				const span = { start: offset + match.index, end: offset + expression.lastIndex };
				if (span.start === span.end) expression.lastIndex++;
				return span;
			}
			offset += part.length + 1;
			part = partAtOffset();
		}
		return undefined;
	};
}

/**
 * A match of nothing, as of `^` or `x*`, counts only as a line's sole match. Otherwise `.*` would count each line twice.
 */
function withOneEmptyMatchALine(text: string, next: Cursor): Cursor {
	let ahead = next();
	let lineEnd = -1;
	return () => {
		while (ahead) {
			let span = ahead;
			ahead = next();
			const isFirstOnLine = span.start > lineEnd;
			if (isFirstOnLine) lineEnd = text.indexOf("\n", span.start);
			if (lineEnd < 0) lineEnd = text.length;
			if (span.start < span.end) return span;
			if (!isFirstOnLine) continue;
			for (; ahead && ahead.start <= lineEnd && span.start === span.end; ahead = next())
				if (ahead.start < ahead.end) span = ahead;
			return span;
		}
		return undefined;
	};
}

/**
 * The matches in a reading, by their place in the body. A reading's white space is not the body's, so a match of white
 * space alone, as of `\s+$`, is skipped.
 */
function inReading({ text, startOf, endOf }: Reading, pattern: string, byLine: boolean): Cursor {
	const next = matchesIn(text, pattern, byLine);
	return () => {
		for (let span = next(); span; span = next())
			if (text.slice(span.start, span.end).trim() !== "")
				return { start: startOf(span.start), end: endOf(span.end - 1) };
		return undefined;
	};
}

/** Takes the earliest match of any cursor, and drops those that overlap it. The first cursor wins a tie. */
function merge(cursors: Cursor[], onMatch: (span: Span) => void): void {
	const heads = cursors.map((next) => ({ next, span: next() }));
	for (;;) {
		let first: Span | undefined;
		for (const { span } of heads) if (span && (!first || span.start < first.start)) first = span;
		if (!first) return;
		onMatch(first);
		for (const head of heads)
			while (head.span && (head.span === first || head.span.start < first.end)) head.span = head.next();
	}
}
