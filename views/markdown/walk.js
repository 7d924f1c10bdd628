import { writeCode, writeHeading, writeIndented } from "./blocks.js";
import { describeField, FORM_END, formStart } from "./forms.js";
import { writeControl, writeEmbedded, writeImage, writeLink } from "./inlines.js";
import { surroundingKind } from "./landmarks.js";
import { formulaOf, isFormulaWrapper, scriptMarks } from "./math.js";
import { Repeats } from "./repeats.js";
import {
	BLOCKS,
	closest,
	EMBEDDED,
	FIELDS,
	HEADINGS,
	HOLDS,
	hasContent,
	isAllCode,
	isUnshown,
	PREFORMATTED,
	setOf,
} from "./tree.js";
import { writeTable } from "./write-table.js";
import { DELETED, EMPHASIS, STRONG, VERBATIM, Writer } from "./writer.js";

/**
 * @import { Page } from "./page.js"
 * @import { Element, Node } from "./tree.js"
 * @import { Mark } from "./writer.js"
 * @typedef {(walk: Walk, element: Element, next: Node | undefined) => void} Rule
 */

/** One pass over a page's tree, which writes it again as the plain HTML that the engine is given. */
export class Walk {
	/** @type {Mark[]} */
	#marks = [];
	out = new Writer(this.#marks);
	/** @type {Set<string>} */
	notices = new Set();
	/** The kinds of surroundings that were left out. @type {Set<string>} */
	leftOut = new Set();
	/** Whether anything but headings was written. */
	hasBody = false;
	repeats = new Repeats();
	indents = 0;
	#keepsSurroundings;

	/**
	 * @param {Page} page
	 * @param {(id: string) => boolean} isShown Whether a link to this place in the page needs no target.
	 * @param {boolean} keepsSurroundings
	 */
	constructor(page, isShown, keepsSurroundings) {
		this.page = page;
		this.links = page.links;
		this.isShown = isShown;
		this.#keepsSurroundings = keepsSurroundings;
	}

	/** @param {Node[]} nodes */
	nodes(nodes) {
		for (let at = 0; at < nodes.length; at++) {
			const node = nodes[at] ?? "";
			if (typeof node !== "string") this.#element(node, nodes[at + 1]);
			else {
				this.hasBody ||= hasContent(node);
				this.out.text(node);
			}
		}
	}

	/** @param {Node[]} nodes */
	paragraphs(nodes) {
		this.out.endParagraph();
		this.nodes(nodes);
		this.out.endParagraph();
	}

	/**
	 * The HTML of some nodes, for the caller to enclose.
	 * @param {Node[]} nodes
	 * @param {string} [lineGap] As for `Writer`.
	 */
	apart(nodes, lineGap) {
		const outer = this.out;
		outer.endParagraph();
		this.out = new Writer(this.#marks, lineGap);
		this.nodes(nodes);
		const html = this.out.finish();
		this.out = outer;
		return html;
	}

	/**
	 * @param {Mark | undefined} mark
	 * @param {() => void} write
	 */
	marked(mark, write) {
		if (!mark || this.#marks.includes(mark)) return write();
		// Markdown has no link in a link, and the inner one is the more exact.
		if (mark.isLink) for (const outer of this.#marks) if (outer.isLink) outer.isSpent = true;
		this.#marks.push(mark);
		write();
		this.#marks.pop();
	}

	/** @param {string} text */
	literal(text) {
		this.hasBody = true;
		this.out.text(text, VERBATIM);
	}

	/**
	 * @param {Element} element
	 * @param {Node | undefined} next
	 */
	#element(element, next) {
		const formula = formulaOf(element);
		if (formula !== undefined) return this.literal(formula);
		if (isUnshown(element)) return;
		if (isFormulaWrapper(element)) {
			// MathJax 2 leaves the TeX in a script after its drawing.
			if (this.page.hasTexScripts) return;
			this.notices.add("Some formulas are only drawn, so their text may be incomplete or out of order.");
		}
		const kind = this.#keepsSurroundings ? undefined : surroundingKind(element);
		const rule = RULES.get(element.name);
		if (kind) {
			if (hasContent(element)) this.leftOut.add(kind);
			this.out.endParagraph();
		} else if (rule) rule(this, element, next);
		else this.nodes(element.children);
	}
}

/** @type {(mark: Mark) => Rule} */
const markedAs =
	(mark) =>
	(walk, { children }) =>
		walk.marked(mark, () => walk.nodes(children));

/** @type {(marksOf: (element: Element, next: Node | undefined) => string[]) => Rule} */
const between = (marksOf) => (walk, element, next) => {
	const [open = "", close = ""] = marksOf(element, next);
	walk.out.text(open, VERBATIM);
	walk.nodes(element.children);
	walk.out.text(close, VERBATIM);
};

/** @type {Rule} */
const spaced = between(() => [" ", " "]);

/** @type {Rule} */
function writeEmphasis(walk, element) {
	// In a signature, the stars of emphasis cannot be told from those of *args.
	const isPlain = isAllCode(element) || closest(element, ({ name }) => name === "dt");
	walk.marked(isPlain ? undefined : EMPHASIS, () => walk.nodes(element.children));
}

/** @type {Rule} */
function writeForm(walk, form) {
	walk.out.endParagraph();
	writeControl(walk, formStart(form, walk.links, walk.page.namedForms));
	walk.nodes(form.children);
	// A form that its parent's end tag closed still owns the fields that follow.
	if (form.isClosed) writeControl(walk, FORM_END);
	walk.out.endParagraph();
}

/** @type {Rule} */
function writeField(walk, field, next) {
	const description = describeField(field, walk.links);
	if (description) writeControl(walk, description);
	else spaced(walk, field, next);
}

/** @type {Rule} */
function writeLooseCell(walk, cell) {
	if (hasContent(cell)) walk.out.gap(" | ");
	walk.nodes(cell.children);
}

/** @type {Rule} */
function writeInlineCode(walk, code) {
	if (code.holds & (HOLDS.pre | HOLDS.table | HOLDS.heading)) walk.nodes(code.children);
	else writeCode(walk, code, false);
}

/** Later entries replace earlier ones. @type {[Set<string>, Rule][]} */
const RULES_BY_TAGS = [
	[new Set([...BLOCKS, "noscript"]), (walk, { children }) => walk.paragraphs(children)],
	[HEADINGS, writeHeading],
	[PREFORMATTED, (walk, pre) => writeCode(walk, pre, true)],
	[FIELDS, writeField],
	[EMBEDDED, writeEmbedded],
	[setOf("ul ol menu dir blockquote"), writeIndented],
	[setOf("table"), writeTable],
	[setOf("td th"), writeLooseCell],
	[setOf("form"), writeForm],
	[setOf("a"), writeLink],
	[setOf("img"), writeImage],
	[setOf("code tt kbd samp"), writeInlineCode],
	[setOf("b strong"), markedAs(STRONG)],
	[setOf("i em"), writeEmphasis],
	[setOf("del s strike"), markedAs(DELETED)],
	[setOf("sup sub"), between(scriptMarks)],
	[setOf("q"), between(() => ['"', '"'])],
	[setOf("rt"), between(() => ["(", ")"])],
	[setOf("label option text title"), spaced],
	[setOf("br"), ({ out }) => out.lineBreak()],
	[setOf("hr"), ({ out }) => out.rule()],
];
const RULES = new Map(RULES_BY_TAGS.flatMap(([tags, rule]) => [...tags].map((tag) => [tag, rule])));
