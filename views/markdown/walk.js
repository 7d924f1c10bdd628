import { surroundingKind } from "./landmarks.js";
import { formulaOf, isFormulaWrapper } from "./math.js";
import { Repeats } from "./repeats.js";
import { RULES } from "./rules.js";
import { hasContent, isUnshown } from "./tree.js";
import { VERBATIM, Writer } from "./writer.js";

/**
 * @import { Page } from "./page.js"
 * @import { Element, Node } from "./tree.js"
 * @import { Mark } from "./writer.js"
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
