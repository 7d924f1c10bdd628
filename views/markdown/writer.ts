import type { Span } from "./escape.ts";
import { backticksFor, escapeBlockStarts, escapeSpans, escapeTarget, MAY_BE_MARKUP } from "./escape.ts";
import { checkSize } from "./limits.ts";

/** Markup around text. A link `isWritten` once it has had text, and `isSpent` when it must not be opened again. */
interface Mark {
	open: string;
	close: string;
	isLink?: boolean;
	isWritten?: boolean;
	isSpent?: boolean;
}

const markOf = (open: string, close: string = open): Mark => ({
	open,
	close,
	isLink: open === "[",
	isWritten: false,
	isSpent: false,
});
export const [STRONG, EMPHASIS, DELETED] = [markOf("**"), markOf("*"), markOf("~~")];
export const HIDDEN = markOf("(hidden: ", ")");
export const linkTo = (target: string, open: "[" | "![" = "["): Mark => markOf(open, `](${escapeTarget(target)})`);

const SPACES = /[ \t\n\f\xa0]{2,}|[\t\n\f\xa0]/g;
const BREAK = "  \n";

/**
 * Writes Markdown. Spaces, marks and list markers wait until text follows them, so that nothing is written for an empty
 * element, and `<b> a </b>` becomes ` **a** `.
 */
export class Writer {
	#blocks: string[] = [];
	#length = 0;
	/** The open items and quotations. */
	#containers: { marker: string; indent: string; isTight: boolean }[] = [];
	/** How many of the containers have had their marker written. */
	#started = 0;
	#hasRule = false;
	/** The paragraph so far. It is escaped when it ends. */
	#line = "";
	#spans: Span[] = [];
	/** Code that ends the paragraph so far. It is held back, since more code may join it. */
	#code = "";
	/** What comes before the next text, if any follows in this paragraph. */
	#gap = "";
	/** In a heading or a cell, which is one line: what stands between its blocks. Empty elsewhere. */
	#lineGap = "";
	/** In such a line: the markers of the items that the next text starts. */
	#lineMarkers = "";
	/** The marks that the next text needs. */
	marks: Mark[] = [];
	/** The marks that are open in the line. */
	#opened: Mark[] = [];

	get isOneLine() {
		return this.#lineGap !== "";
	}

	/** Writes page text, with its spaces collapsed. */
	text(text: string, kind: "plain" | "verbatim" = "plain") {
		if (text === "\n" || text === " ") return this.gap(" ");
		const spaced = text.replace(SPACES, " ");
		const start = spaced[0] === " ";
		const end = spaced[spaced.length - 1] === " ";
		if (start) this.gap(" ");
		this.inline(start || end ? spaced.slice(start ? 1 : 0, end ? -1 : undefined) : spaced, kind);
		if (end) this.gap(" ");
	}

	/** Writes text with its spaces as they are. */
	inline(text: string, kind: "plain" | "verbatim" | "code") {
		if (!text) return;
		const wanted = this.marks.length > 0 ? this.marks.filter((mark) => !mark.isSpent) : this.marks;
		let kept = 0;
		while (kept < wanted.length && wanted[kept] === this.#opened[kept]) kept++;
		if (kind !== "code" || this.#gap || kept < wanted.length || kept < this.#opened.length) this.#closeFrom(kept);
		this.#line += (this.#line && this.#gap) + this.#lineMarkers;
		this.#gap = "";
		this.#lineMarkers = "";
		for (let mark = wanted[kept]; mark; mark = wanted[++kept]) {
			this.#line += mark.open;
			this.#opened.push(mark);
			mark.isWritten = true;
		}
		if (kind === "plain" && MAY_BE_MARKUP.test(text)) {
			const isLabel = wanted.some(({ open }) => open.endsWith("["));
			this.#spans.push({ start: this.#line.length, end: this.#line.length + text.length, isLabel });
		}
		if (kind === "code") this.#code += text;
		else this.#line += text;
	}

	gap(gap: string) {
		if (this.#gap === "" || this.#gap === " ") this.#gap = gap;
		// Words that stand apart are not one span of emphasis.
		if (this.#opened.length > this.marks.length) this.#closeFrom(this.marks.length);
	}

	marked(mark: Mark | undefined, write: () => void) {
		if (!mark || this.marks.includes(mark)) return write();
		// Markdown has no link in a link, and the inner one is the more exact.
		if (mark.isLink) for (const outer of this.marks) outer.isSpent = Boolean(outer.isLink);
		this.marks.push(mark);
		write();
		this.marks.pop();
	}

	lineBreak() {
		if (this.isOneLine || this.#gap === BREAK) this.endParagraph();
		else this.#gap = BREAK;
	}

	endParagraph() {
		// A link around several blocks is given once. In a heading it goes on, since only a space stands between them.
		if (this.#lineGap === " ") return this.gap(" ");
		if (this.isOneLine) this.#closeAll();
		else if (this.#line || this.#code) this.#addBlock(escapeBlockStarts(this.#takeLine()));
		this.#gap = this.#lineGap;
	}

	/** Gives what `write` writes as one line, for a heading or a cell. */
	oneLine(gap: string, write: () => void): string {
		this.endParagraph();
		this.#lineGap = gap;
		write();
		this.#lineGap = "";
		return this.#takeLine();
	}

	/** Writes an item or a quotation, and says whether it had content. No empty line comes before one that `isTight`. */
	contained(marker: string, isTight: boolean, write: () => void): boolean {
		this.endParagraph();
		if (this.isOneLine && marker !== "> ") this.#lineMarkers += marker;
		const indent = (this.#containers.at(-1)?.indent ?? "") + (marker === "> " ? marker : " ".repeat(marker.length));
		const depth = this.#containers.push({ marker, indent, isTight });
		write();
		this.endParagraph();
		this.#containers.pop();
		this.#lineMarkers = "";
		if (this.#started < depth) return false;
		this.#started--;
		return true;
	}

	/** @param markdown A heading, a fence or a table. */
	block(markdown: string) {
		this.endParagraph();
		this.#addBlock(markdown);
	}

	/** A rule is written only where it separates something. */
	rule() {
		this.endParagraph();
		if (!this.isOneLine) this.#hasRule = this.#length > 0;
	}

	finish() {
		this.endParagraph();
		return this.#blocks.join("");
	}

	#addBlock(block: string) {
		const outer = this.#containers[this.#started - 1]?.indent ?? "";
		const emptyLine = outer ? `\n${outer.trimEnd()}\n` : "\n\n";
		let before = this.#length === 0 ? "" : this.#containers[this.#started]?.isTight ? "\n" : emptyLine;
		if (this.#hasRule) before = `${emptyLine}${outer}---${before}`;
		this.#hasRule = false;
		before += outer;
		while (this.#started < this.#containers.length) before += this.#containers[this.#started++]?.marker;
		const indent = this.#containers.at(-1)?.indent;
		const lines = indent && block.includes("\n") ? block.split("\n") : undefined;
		this.#length += before.length + block.length + (lines?.length ?? 0) * (indent?.length ?? 0);
		checkSize(this.#length);
		const indented = lines?.map((line, at) => (at === 0 ? line : line ? indent + line : indent?.trimEnd()));
		// `join` makes one flat string, where `+` would keep every piece of the block alive.
		this.#blocks.push([before, indented?.join("\n") ?? block].join(""));
	}

	#takeLine() {
		this.#closeAll();
		const line = this.#spans.length > 0 ? escapeSpans(this.#line, this.#spans.splice(0)) : this.#line;
		this.#line = "";
		return line;
	}

	#closeAll() {
		for (const mark of this.#opened) mark.isSpent = Boolean(mark.isLink);
		this.#closeFrom(0);
	}

	#closeFrom(depth: number) {
		if (this.#code) {
			const ticks = backticksFor(this.#code, 1);
			const padding = ticks.length > 1 && /^`|`$/.test(this.#code) ? " " : "";
			this.#line += ticks + padding + this.#code + padding + ticks;
			this.#code = "";
		}
		while (this.#opened.length > depth) this.#line += this.#opened.pop()?.close;
	}
}
