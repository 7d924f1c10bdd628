import { writeEmphasis, writeHeading, writeIndented } from "./blocks.ts";
import { writeCode } from "./code.ts";
import { writeField, writeForm } from "./forms.ts";
import { writeEmbedded, writeImage, writeLink } from "./links.ts";
import { formulaOf, isFormulaWrapper, scriptMarks, spacesAround } from "./math.ts";
import { noteOf } from "./notes.ts";
import type { PageFacts, Rule, Walk } from "./rule.ts";
import { isHidden, surroundingKind } from "./style.ts";
import { writeLooseCell, writeTable } from "./tables.ts";
import type { Element, Node } from "./tree.ts";
import { BLOCKS, EMBEDDED, FIELDS, HEADINGS, hasContent, isUnshown, PREFORMATTED, ROWS, TRAITS } from "./tree.ts";
import { DELETED, HIDDEN, STRONG, Writer } from "./writer.ts";

/** One pass over a page's tree, which writes each element by its rule. */
export class PageWalk implements Walk {
	readonly page: PageFacts;
	readonly links: PageFacts["links"];
	readonly isShown: (id: string) => boolean;
	readonly keepsSurroundings: boolean;
	out = new Writer();
	notices = new Set<string>();
	/** The kinds of surroundings that were left out. */
	leftOut = new Set<string>();
	/** The abbreviations that have been spelled out. */
	explained = new Set<string>();
	hasBody = false;
	hasRepeats = false;
	/** The target that each link's text was last given with. */
	#targets = new Map<string, string>();
	#documents = new Set<string>();
	indents = 0;

	constructor(page: PageFacts, nodes: Node[], isShown: (id: string) => boolean, keepsSurroundings: boolean) {
		this.page = page;
		this.links = page.links;
		this.isShown = isShown;
		this.keepsSurroundings = keepsSurroundings;
		this.nodes(nodes);
	}

	nodes(nodes: Node[]) {
		for (let at = 0; at < nodes.length; at++) {
			const node = nodes[at] ?? "";
			if (typeof node === "string") this.out.text(node);
			else this.#element(node, nodes.at(at + 1));
			this.hasBody ||= typeof node === "string" && hasContent(node);
		}
	}

	paragraphs(nodes: Node[]) {
		this.out.endParagraph();
		this.nodes(nodes);
		this.out.endParagraph();
	}

	word(text: string | undefined) {
		if (!text) return;
		this.hasBody = true;
		this.out.gap(" ");
		this.out.inline(text.replace(/[\t\n\f]/g, " "), "verbatim");
		this.out.gap(" ");
	}

	/**
	 * Whether a link adds too little to those before it: it is the same again, or it is a name in code that leads to
	 * that name's entry in a document that is already linked. It is remembered otherwise. In a reference manual the
	 * targets of links cost a third of the tokens, and most are given again and again.
	 */
	isRepeat(text: string, target: string, isCode: boolean): boolean {
		const hash = target.indexOf("#");
		const document = hash < 0 ? target : target.slice(0, hash);
		const isEntry = isCode && hash > 0 && target.slice(hash + 1).endsWith(text.replace(/\(\)$/, ""));
		const isRepeat = text !== "" && ((isEntry && this.#documents.has(document)) || this.#targets.get(text) === target);
		if (isRepeat) this.hasRepeats = true;
		else this.#targets.set(text, target);
		if (!isRepeat) this.#documents.add(document);
		return isRepeat;
	}

	styled(element: Element, rule: Rule, next?: Node) {
		if (!element.traits) return rule(this, element, next);
		const { out } = this;
		const hidden = isHidden(element);
		const isApart = hidden || element.traits & TRAITS.apart;
		if (isApart) out.gap(" ");
		const depth = out.marks.length;
		if (hidden && !out.marks.includes(HIDDEN)) out.marks.push(HIDDEN);
		if (element.traits & TRAITS.struck && !out.marks.includes(DELETED)) out.marks.push(DELETED);
		rule(this, element, next);
		// A row is styled once for each of its cells, so its note would be repeated.
		const note = !ROWS.has(element.name) && noteOf(element, this.explained);
		if (note) {
			this.hasBody = true;
			out.text(` ${note}${hasContent(element) ? "" : " "}`);
		}
		while (out.marks.length > depth) out.marks.pop();
		if (isApart) out.gap(" ");
	}

	#element(element: Element, next: Node | undefined) {
		const rule = RULES.get(element.name) ?? writeChildren;
		if (!element.traits) return rule(this, element, next);
		const formula = formulaOf(element);
		if (formula !== undefined) {
			this.hasBody = true;
			return this.out.text(spacesAround(element, next).join(formula), "verbatim");
		}
		if (isUnshown(element)) return;
		if (isFormulaWrapper(element)) {
			// MathJax 2 leaves the TeX in a script after its drawing.
			if (this.page.hasTexScripts) return;
			this.notices.add("Some formulas are only drawn, so their text may be incomplete or out of order.");
		}
		const kind = this.keepsSurroundings ? undefined : surroundingKind(element);
		if (!kind) return this.styled(element, rule, next);
		if (hasContent(element)) this.leftOut.add(kind);
		this.out.endParagraph();
	}
}

const writeChildren: Rule = (walk, { children }) => walk.nodes(children);

const between =
	(marksOf: (element: Element, next: Node | undefined) => string[]): Rule =>
	(walk, element, next) => {
		const [open = "", close = ""] = marksOf(element, next);
		walk.out.text(open, "verbatim");
		walk.nodes(element.children);
		walk.out.text(close, "verbatim");
	};

/** Later entries replace earlier ones. */
const RULES_BY_TAGS: [Iterable<string>, Rule][] = [
	[[...BLOCKS, "noscript"], (walk, { children }) => walk.paragraphs(children)],
	[HEADINGS, writeHeading],
	[FIELDS, writeField],
	[EMBEDDED, writeEmbedded],
	[["ul", "ol", "menu", "dir", "blockquote"], writeIndented],
	[["table"], writeTable],
	[["td", "th"], writeLooseCell],
	[["form"], writeForm],
	[["a"], writeLink],
	[["img"], writeImage],
	[[...PREFORMATTED, "code", "tt", "kbd", "samp"], writeCode],
	[["b", "strong"], (walk, { children }) => walk.out.marked(STRONG, () => walk.nodes(children))],
	[["i", "em"], writeEmphasis],
	[["sup", "sub"], between(scriptMarks)],
	[["q"], between(() => ['"', '"'])],
	[["rt"], between(() => ["(", ")"])],
	[["label", "option", "text", "title"], between(() => [" ", " "])],
	[["br"], ({ out }) => out.lineBreak()],
	[["hr"], ({ out }) => out.rule()],
];
const RULES = new Map(RULES_BY_TAGS.flatMap(([tags, rule]) => [...tags].map((tag) => [tag, rule])));
