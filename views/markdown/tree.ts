export interface Element {
	name: string;
	attributes: Record<string, string>;
	children: Node[];
	parent: Element | undefined;
	/** What it is or contains, as `HOLDS` bits: a search at each level would be quadratic. */
	holds: number;
	/** What its tag, classes and style say of it alone, as `TRAITS` bits. */
	traits: number;
	/** The first of its ARIA roles; the others are fallbacks. */
	role: string | undefined;
	/** Whether the page has its end tag. */
	isClosed: boolean;
}

export type Node = Element | string;

export const HOLDS = { text: 1, object: 2, heading: 4, main: 8, pre: 16, table: 32, math: 64 };
/** An element is `unusual` if its tag or an attribute may say more than its rule writes. */
export const TRAITS = { unusual: 1, struck: 2, apart: 4, spread: 8, formula: 16, tex: 32, gutter: 64, hidden: 128 };

export const setOf = (names: string) => new Set(names.split(/\s+/));

export const HEADINGS = setOf("h1 h2 h3 h4 h5 h6");
export const PREFORMATTED = setOf("pre xmp listing plaintext");
export const FIELDS = setOf("input select textarea button");
export const EMBEDDED = setOf("iframe frame embed object video audio");
export const ROWS = setOf("tr thead tbody tfoot");
export const BLOCKS = new Set([
	...HEADINGS,
	...PREFORMATTED,
	...setOf(`address article aside blockquote caption center dd details dialog dir div dl dt fieldset figcaption figure
		footer form header hgroup hr legend li main menu nav ol p search section summary table tr ul`),
]);

const UNSHOWN = setOf("script style template title datalist rp desc defs symbol metadata");

/** Whether no browser shows it. What is only styled as hidden, such as a closed tab, is content. */
export function isUnshown({ name, attributes, parent }: Element) {
	if (!UNSHOWN.has(name)) return false;
	if (name === "title") return parent?.name !== "svg";
	return name !== "template" || attributes.shadowrootmode === undefined;
}

export const hasContent = (node: Node) =>
	typeof node === "string" ? /\S/.test(node) : (node.holds & (HOLDS.text | HOLDS.object)) !== 0;

export const isAllCode = ({ children }: Element) =>
	children.length === 1 && typeof children[0] === "object" && children[0].name === "code";

export const collapse = (text: string) => text.replace(/\s+/g, " ").trim();

/** The text that is shown. It stops soon after `limit` characters. */
export function textOf(node: Node, limit = Number.POSITIVE_INFINITY): string {
	if (typeof node === "string") return node;
	let text = "";
	for (const child of node.children) {
		if (text.length > limit) break;
		if (typeof child === "string" || !isUnshown(child)) text += textOf(child, limit - text.length);
	}
	return text;
}

/** The first element inside `root` that passes. */
export function find(root: Element, test: (element: Element) => unknown): Element | undefined {
	for (const child of root.children) {
		const found = typeof child === "string" ? undefined : test(child) ? child : find(child, test);
		if (found) return found;
	}
}

/** The element or its nearest ancestor that passes. */
export function closest(element: Element | undefined, test: (element: Element) => unknown) {
	while (element && !test(element)) element = element.parent;
	return element;
}

export const OWN_BITS: [Set<string>, number][] = [
	[HEADINGS, HOLDS.heading],
	[PREFORMATTED, HOLDS.pre],
	[new Set([...FIELDS, ...EMBEDDED, "img", "math", "progress", "meter"]), HOLDS.object],
	[setOf("h1 main article"), HOLDS.main],
	[setOf("table"), HOLDS.table],
	[setOf("math"), HOLDS.math],
];
