/**
 * @typedef {object} Element
 * @property {string} name
 * @property {Record<string, string>} attributes
 * @property {Node[]} children
 * @property {Element | undefined} parent
 * @property {number} holds What it is or contains, as `HOLDS` bits: a search at each level would be quadratic.
 * @property {number} traits What its tag, classes and style say of it alone, as `TRAITS` bits.
 * @property {string | undefined} role The first of its ARIA roles; the others are fallbacks.
 * @property {boolean} isClosed Whether the page has its end tag.
 *
 * @typedef {Element | string} Node
 */

export const HOLDS = { text: 1, object: 2, heading: 4, main: 8, pre: 16, table: 32, math: 64 };
/** An element is `unusual` if its tag or an attribute may say more than its rule writes. */
export const TRAITS = { unusual: 1, struck: 2, apart: 4, spread: 8, formula: 16, tex: 32, gutter: 64, hidden: 128 };

/** @param {string} names */
export const setOf = (names) => new Set(names.split(/\s+/));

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

/**
 * Whether no browser shows it. What is only styled as hidden, such as a closed tab, is content.
 * @param {Element} element
 */
export function isUnshown({ name, attributes, parent }) {
	if (!UNSHOWN.has(name)) return false;
	if (name === "title") return parent?.name !== "svg";
	return name !== "template" || attributes.shadowrootmode === undefined;
}

/** @param {Node} node */
export const hasContent = (node) =>
	typeof node === "string" ? /\S/.test(node) : (node.holds & (HOLDS.text | HOLDS.object)) !== 0;

/** @param {Element} element */
export const isAllCode = ({ children }) =>
	children.length === 1 && typeof children[0] === "object" && children[0].name === "code";

/** @param {string} text */
export const collapse = (text) => text.replace(/\s+/g, " ").trim();

/**
 * The text that is shown. It stops soon after `limit` characters.
 * @param {Node} node
 * @returns {string}
 */
export function textOf(node, limit = Number.POSITIVE_INFINITY) {
	if (typeof node === "string") return node;
	let text = "";
	for (const child of node.children) {
		if (text.length > limit) break;
		if (typeof child === "string" || !isUnshown(child)) text += textOf(child, limit - text.length);
	}
	return text;
}

/**
 * The first element inside `root` that passes.
 * @param {Element} root
 * @param {(element: Element) => unknown} test
 * @returns {Element | undefined}
 */
export function find(root, test) {
	for (const child of root.children) {
		const found = typeof child === "string" ? undefined : test(child) ? child : find(child, test);
		if (found) return found;
	}
}

/**
 * The element or its nearest ancestor that passes.
 * @param {Element | undefined} element
 * @param {(element: Element) => unknown} test
 */
export function closest(element, test) {
	while (element && !test(element)) element = element.parent;
	return element;
}

/** @type {[Set<string>, number][]} */
export const OWN_BITS = [
	[HEADINGS, HOLDS.heading],
	[PREFORMATTED, HOLDS.pre],
	[new Set([...FIELDS, ...EMBEDDED, "img", "math", "progress", "meter"]), HOLDS.object],
	[setOf("h1 main article"), HOLDS.main],
	[setOf("table"), HOLDS.table],
	[setOf("math"), HOLDS.math],
];
