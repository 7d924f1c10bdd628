import { JOINER, VERBATIM_TAG } from "./engine.js";

/** @typedef {{ open: string, close: string, isLink?: boolean, isWritten?: boolean, isSpent?: boolean }} Mark */

/** @type {(tag: string) => Mark} */
const markOf = (tag) => ({ open: `<${tag}>`, close: `</${tag}>` });
export const [STRONG, EMPHASIS, DELETED] = [markOf("b"), markOf("i"), markOf("del")];
export const [CODE, VERBATIM] = [markOf("code"), markOf(VERBATIM_TAG)];

/** A bar in a target would end a table's cell. @type {(target: string) => Mark} */
export const linkTo = (target) => ({
	open: `<a href="${escapeHtml(target.replaceAll("|", "%7C"))}">`,
	close: "</a>",
	isLink: true,
});

/** @param {string} text */
export const escapeHtml = (text) =>
	/[&<"]/.test(text) ? text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll('"', "&quot;") : text;

const SPACES = /[ \t\n\f\xa0]{2,}|[\t\n\f\xa0]/g;
const BREAK = "<br>";

/**
 * Writes the only HTML that mdream reads without fault: all text in paragraphs, no block in an inline element, and no
 * element that is empty, padded with spaces, or next to its like.
 */
export class Writer {
	#html = "";
	/** @type {Mark[]} */
	#opened = [];
	#hasText = false;
	/** What comes before the next text, if any follows in this paragraph. */
	#gap = "";
	#hasRule = false;
	#marks;
	#lineGap;

	/**
	 * @param {Mark[]} marks What encloses the text that comes next. The caller pushes and pops.
	 * @param {string} [lineGap] For a heading or a cell, which is one line: what stands between its blocks.
	 */
	constructor(marks, lineGap) {
		this.#marks = marks;
		this.#lineGap = lineGap;
	}

	get isOneLine() {
		return this.#lineGap !== undefined;
	}

	/**
	 * @param {string} text
	 * @param {Mark} [literal] `CODE` or `VERBATIM`
	 */
	text(text, literal) {
		const spaced = text.replace(SPACES, " ");
		const [start, end] = [spaced.startsWith(" "), spaced.endsWith(" ")];
		if (start) this.gap(" ");
		let html = escapeHtml(spaced.slice(start ? 1 : 0, end ? -1 : undefined));
		if (!html) return;
		// Emphasis is written with stars, and a backslash before an underscore would hide `__init__` from a search.
		if (!literal && html.includes("_")) html = html.replace(/_+/g, `${VERBATIM.open}$&${VERBATIM.close}`);
		this.inline(html, literal);
		if (end) this.gap(" ");
	}

	/**
	 * @param {string} html
	 * @param {Mark} [literal]
	 */
	inline(html, literal) {
		if (this.#gap && this.#opened.at(-1) === CODE) this.#closeFrom(this.#opened.length - 1);
		const wanted = this.#marks.filter((mark) => !mark.isSpent);
		if (literal) wanted.push(literal);
		let kept = 0;
		while (kept < wanted.length && wanted[kept] === this.#opened[kept]) kept++;
		this.#closeFrom(kept);
		this.#html += this.#hasText ? this.#gap : this.isOneLine ? "" : `${this.#takeRule()}<p>`;
		let isTouching = this.#hasText && !this.#gap;
		for (const mark of wanted.slice(kept)) {
			this.#html += isTouching ? JOINER + mark.open : mark.open;
			if (mark.isLink) mark.isWritten = true;
			isTouching = true;
		}
		this.#html += html;
		this.#opened = wanted;
		this.#hasText = true;
		this.#gap = "";
	}

	/** @param {string} gap */
	gap(gap) {
		if (this.#gap === "" || this.#gap === " ") this.#gap = gap;
		// Words that stand apart are not one span of code or emphasis.
		if (this.#opened.length > this.#marks.length) this.#closeFrom(this.#marks.length);
	}

	lineBreak() {
		if (this.isOneLine || this.#gap === BREAK) this.endParagraph();
		else this.#gap = BREAK;
	}

	endParagraph() {
		// A link around several blocks is given once.
		for (const mark of this.#opened) if (mark.isLink && this.#lineGap !== " ") mark.isSpent = true;
		this.#closeFrom(0);
		this.#gap = this.#lineGap ?? "";
		if (this.isOneLine || !this.#hasText) return;
		this.#html += "</p>";
		this.#hasText = false;
	}

	/** @param {string} html */
	block(html) {
		this.endParagraph();
		if (html) this.#html += this.#takeRule() + html;
	}

	/** A rule is written only where it separates something. */
	rule() {
		this.endParagraph();
		this.#hasRule = this.#html !== "";
	}

	finish() {
		for (const mark of this.#opened) if (mark.isLink) mark.isSpent = true;
		this.endParagraph();
		return this.#html;
	}

	#takeRule() {
		const rule = this.#hasRule ? "<hr>" : "";
		this.#hasRule = false;
		return rule;
	}

	/** @param {number} depth */
	#closeFrom(depth) {
		while (this.#opened.length > depth) this.#html += this.#opened.pop()?.close;
	}
}
