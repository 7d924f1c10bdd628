import type { Heading } from "../markdown/outline.ts";
import type { Hit, Lines } from "./lines.ts";
import type { Span } from "./search.ts";

export const MAX_SHOWN_BYTES = 8000;
/** A longer line is cut: around each match, or, for context, at its end. */
const LINE_LENGTH = 320;
/** In Markdown a line is a paragraph, which is wanted whole. So is a match, as of `word.*`. */
const PARAGRAPH_LENGTH = 900;
const AROUND_MATCH = 140;
const LONGEST_WORD = 40;

/**
 * The matching lines as `grep -n` gives them, each under its heading. `cut` says whether any was left out for lack of room.
 * @param options A file has no limit.
 */
export function showHits(
	lines: Lines,
	hits: Hit[],
	headings: Heading[],
	{
		context,
		isMarkdown,
		secrets,
		showsAll,
	}: { context: number; isMarkdown: boolean; secrets: string[]; showsAll: boolean },
) {
	let shown = "";
	let room = showsAll ? Infinity : MAX_SHOWN_BYTES;
	let next = 0;
	/** Says whether there was room. */
	const show = (index: number, mark: string, text: string): boolean => {
		const gap = shown !== "" && index > next && context > 0 ? "--\n" : "";
		const line = `${gap}${index + 1}${mark}${text.toWellFormed()}\n`;
		room -= Buffer.byteLength(line);
		if (room >= 0) shown += line;
		next = index + 1;
		return room >= 0;
	};
	const showContext = (from: number, to: number, length: number): boolean => {
		for (let index = Math.max(from, next); index < to && lines.has(index); index++)
			if (!show(index, "-", startOf(lines.at(index), length, secrets))) return false;
		return true;
	};

	const longest = showsAll ? Infinity : isMarkdown ? PARAGRAPH_LENGTH : LINE_LENGTH;
	let cut = false;
	let headingsAbove = 0;
	for (const [position, { index, spans }] of hits.entries()) {
		const { text, isWhole } = aroundMatches(lines.at(index), spans, longest, secrets);
		// The match comes first, and the lines before it get at most half of what room is left.
		let from = index;
		for (let spare = (room - Buffer.byteLength(text)) / 2; from > Math.max(next, index - context); from--) {
			spare -= Buffer.byteLength(`${from}-${startOf(lines.at(from - 1), LINE_LENGTH, secrets)}\n`);
			if (spare < 0) break;
		}
		cut ||= from > Math.max(next, index - context);
		while ((headings[headingsAbove]?.index ?? Infinity) <= index) headingsAbove++;
		const heading = headings[headingsAbove - 1];
		if (heading && heading.index >= next && heading.index < from) show(heading.index, "-", heading.text);
		const end = Math.min(index + 1 + context, hits[position + 1]?.index ?? Infinity);
		const fits =
			showContext(from, index, showsAll ? longest : LINE_LENGTH) &&
			show(index, ":", text) &&
			showContext(index + 1, end, longest);
		if (fits && isWhole) continue;
		cut = true;
		break;
	}
	return { content: shown.slice(0, -1), cut };
}

function startOf(line: string, length: number, secrets: string[]): string {
	const end = line.length > length ? cutNear(line, length, 1, secrets) : line.length;
	return end < line.length ? `${line.slice(0, end)}…` : line;
}

/** Moves a cut out of a word, and out of any secret, since half of one could not be hidden later. */
function cutNear(line: string, at: number, step: 1 | -1, secrets: string[]): number {
	let cut = Math.max(0, Math.min(at, line.length));
	for (let moved = 0; moved < LONGEST_WORD && /^[^\s",<>]{2}$/.test(line.slice(cut - 1, cut + 1)); moved++) cut += step;
	const isSplit = (secret: string) =>
		line.slice(Math.max(0, cut - secret.length + 1), cut + secret.length - 1).includes(secret);
	while (secrets.some(isSplit)) cut += step;
	return cut;
}

/** `isWhole` says whether every match is shown. */
function aroundMatches(line: string, spans: Span[], longest: number, secrets: string[]) {
	if (line.length <= longest) return { text: line, isWhole: true };
	let text = "";
	let done = 0;
	let isWhole = true;
	for (const span of spans) {
		const shownEnd = Math.min(span.end, span.start + PARAGRAPH_LENGTH);
		if (done > 0 && shownEnd <= done) continue;
		// At three bytes to a character, this much still fits.
		isWhole = text.length < MAX_SHOWN_BYTES / 6;
		if (!isWhole) break;
		const start = Math.max(done, cutNear(line, span.start - AROUND_MATCH, -1, secrets));
		const end = cutNear(line, shownEnd + AROUND_MATCH, 1, secrets);
		text += (start > done ? "…" : "") + line.slice(start, end);
		done = end;
	}
	return { text: done < line.length ? `${text}…` : text, isWhole };
}
