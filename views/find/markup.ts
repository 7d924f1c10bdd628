import { BREAK_TAG, ENTITY, INLINE_TAG } from "./html.ts";
import type { Edit } from "./reading.ts";

interface Range {
	start: number;
	end: number;
}

/** An escape, a run of backticks or of emphasis marks, a link's bracket, an autolink, a pipe, or the end of a block. */
const MARK = /\\[!-/:-@[-`{-~]|`+|\*+|_+|~~+|!?\[|\]|<https?:[^\s<>]*>|\||\n/;
const TOKEN = [MARK, BREAK_TAG, INLINE_TAG, ENTITY].map(({ source }) => source).join("|");
/** What follows a link's text: `(url)`, `(url "title")` or `[reference]`. A URL may hold pairs of parentheses. */
const TARGET = /\((?:<[^<>\n]*>|\\.|[^()\\\n]|\((?:[^()\n]|\([^()\n]*\))*\))*\)|\[[^[\]\n]*\]/y;
const PUNCTUATION = /[\p{P}\p{S}]/u;

/**
 * The edits that take the inline markup out of Markdown. Marks that pair with nothing stay, as in `2 * 3` or `snake_case`,
 * and so does all that is inside code.
 * @param markdown With each block on a line of its own.
 */
export function* inlineMarkup(
	markdown: string,
	{
		isLiteral,
		decode,
	}: {
		/** Keep what may be meant as it stands: alt text, pipes, HTML, and `__init__`. */
		isLiteral: boolean;
		decode: (entity: string) => string;
	},
): Generator<Edit> {
	const token = new RegExp(TOKEN, "gi");
	let block = new Block(markdown, 0);
	for (let match = token.exec(markdown); match; match = token.exec(markdown)) {
		const [mark] = match;
		const [start, end] = [match.index, token.lastIndex];
		if (mark === "\n") {
			yield* block.edits();
			block = new Block(markdown, end);
		} else if (mark[0] === "\\") block.remove(start, start + 1);
		else if (mark[0] === "`") token.lastIndex = block.readCode(start, end);
		else if (mark === "]") token.lastIndex = block.closeLink(start, isLiteral);
		else if (mark === "[" || mark === "![") block.brackets.push({ start, end });
		else if (mark[0] === "*" || mark[0] === "~") block.readEmphasis(start, end);
		else if (mark.startsWith("<http")) block.remove(start, start + 1).remove(end - 1, end);
		else if (mark.startsWith("<br")) block.remove(start, end, " ");
		else if (isLiteral) continue;
		else if (mark[0] === "_") block.readEmphasis(start, end);
		else if (mark[0] === "&") block.remove(start, end, decode(mark));
		else if (mark[0] === "<") block.remove(start, end);
		else if (block.isRow()) block.remove(start, end, " ");
	}
	yield* block.edits();
}

/** A paragraph, a heading or a table's row. Markup that opens in a block can only close in it. */
class Block {
	/** The `[` and `![` that are not closed yet. */
	brackets: Range[] = [];
	/** The emphasis marks that are not closed yet, by their character. */
	#openers: Record<string, Range[]> = {};
	#removals: Edit[] = [];
	#codeEnds: Map<number, number> | undefined;
	#text: string;
	#start: number;

	/** @param text The whole document. */
	constructor(text: string, start: number) {
		this.#text = text;
		this.#start = start;
	}

	isRow() {
		return /^\s*\|/.test(this.#text.slice(this.#start, this.#start + 40));
	}

	/** `text` takes the place of what is removed. */
	remove(start: number, end: number, text = ""): this {
		this.#removals.push({ start, end, text });
		return this;
	}

	/** The removals in order, less those that lie inside another. */
	edits() {
		let done = 0;
		return this.#removals
			.sort((one, other) => one.start - other.start)
			.filter(({ start, end }) => {
				if (start < done) return false;
				done = end;
				return true;
			});
	}

	/** Takes a run of backticks, and gives the index at which markup may start again. */
	readCode(start: number, end: number): number {
		this.#codeEnds ??= nextEqualRuns(this.#text, start);
		const close = this.#codeEnds.get(start);
		if (close === undefined) return end;
		const code = this.#text.slice(end, close);
		const padding = code.startsWith(" ") && code.endsWith(" ") && code.trim() !== "" ? 1 : 0;
		this.remove(start, end + padding).remove(close - padding, close + end - start);
		// A table's row escapes a pipe even in code.
		if (this.isRow()) for (const { index } of code.matchAll(/\\\|/g)) this.remove(end + index, end + index + 1);
		return close + end - start;
	}

	/** Takes a `]`, and gives the index at which markup may start again. */
	closeLink(index: number, isLiteral: boolean): number {
		const opener = this.brackets.pop();
		TARGET.lastIndex = index + 1;
		if (!opener || !TARGET.test(this.#text)) return index + 1;
		// `grid[1][2]` is no link by reference.
		if (this.#text[index + 1] === "[" && /[\w\]]/.test(this.#text[opener.start - 1] ?? "")) return index + 1;
		const end = TARGET.lastIndex;
		if (this.#text[opener.start] === "!" && !isLiteral) this.remove(opener.start, end);
		else this.remove(opener.start, opener.end).remove(index, end);
		return end;
	}

	/** Takes a run of `*`, `_` or `~`. It closes what it can, and the rest of it may open. */
	readEmphasis(start: number, end: number): void {
		const [before = " ", mark = "", after = " "] = [this.#text[start - 1], this.#text[start], this.#text[end]];
		/** An underscore inside a word is a part of it. */
		const isAtEdge = (outside: string): boolean => mark !== "_" || /\s/.test(outside) || PUNCTUATION.test(outside);
		this.#openers[mark] ??= [];
		const openers = this.#openers[mark];
		const canOpen = /\S/.test(after) && isAtEdge(before);
		// In `**a (*b*)**` the star after the parenthesis opens, though no space precedes it.
		const canClose = /\S/.test(before) && isAtEdge(after) && !/[([{]/.test(before);
		let rest = start;
		for (let opener = openers.at(-1); canClose && opener && rest < end; opener = openers.at(-1)) {
			const [opened, length] = [opener.end - opener.start, end - rest];
			// In `**a*b*c**` the first single star does not close half of the double one.
			if (canOpen && opened + length === 3 && !PUNCTUATION.test(after)) break;
			const paired = Math.min(opened, length);
			this.remove(opener.end - paired, opener.end).remove(rest, rest + paired);
			opener.end -= paired;
			rest += paired;
			if (opener.end === opener.start) openers.pop();
		}
		if (canOpen && rest < end) openers.push({ start: rest, end });
	}
}

/** For each run of backticks from `start` to the end of its block, where the next run of the same length is. */
function nextEqualRuns(text: string, start: number): Map<number, number> {
	const runOrEnd = /`+|\n/g;
	runOrEnd.lastIndex = start;
	const next = new Map<number, number>();
	const lastByLength = new Map<number, number>();
	for (let match = runOrEnd.exec(text); match && match[0] !== "\n"; match = runOrEnd.exec(text)) {
		const last = lastByLength.get(match[0].length);
		if (last !== undefined) next.set(last, match.index);
		lastByLength.set(match[0].length, match.index);
	}
	return next;
}
