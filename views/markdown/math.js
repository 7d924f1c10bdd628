import { childElements, collapse, find, HOLDS, textOf } from "./tree.js";

/** @import { Element, Node } from "./tree.js" */

/** What KaTeX, MediaWiki and MathJax put around a formula's MathML and its drawing. */
const WRAPPER_CLASS = /(?:^|\s)(?:katex|mwe-math-element|MathJax\w*)(?:\s|$)/;
const TEX_CLASS = /(?:^|\s)(?:math|arithmatex)(?:\s|$)/;
const TEX_START = /^\s*(?:\\[([]|\\begin|\$)/;
/** A number, a name, one character, or one pair of brackets. */
const ONE_TERM = /^(?:\d+(?:\.\d+)?|\p{L}+|.|\([^()]*\)|\[[^[\]]*\])$/u;
const SPACED_OPERATOR = /^[=<>≤≥≠≈≡→⇒⇔∈]$/;

/** @param {Element} element */
export const isTexScript = ({ name, attributes }) => name === "script" && /^math\/tex/i.test(attributes.type ?? "");

/** @param {Element} element */
export const isFormulaWrapper = ({ name, attributes }) =>
	name === "mjx-container" || WRAPPER_CLASS.test(attributes.class ?? "");

/**
 * The formula that an element is, if it is one: TeX if the page has it, and otherwise plain notation.
 * @param {Element} element
 * @returns {string | undefined}
 */
export function formulaOf(element) {
	const { name, attributes, children, holds } = element;
	if (name === "math") {
		const source = find(
			element,
			(inner) => inner.name === "annotation" && /tex$/i.test(inner.attributes.encoding ?? ""),
		);
		// Some pages put a spoken form, or the word "equation", in alttext.
		const alttext = /[\\^_{]/.test(attributes.alttext ?? "") || !(holds & HOLDS.text) ? attributes.alttext : "";
		const tex = (source && textOf(source).trim()) || alttext;
		return tex ? delimited(tex, attributes.display === "block") : collapse(notationOf(element));
	}
	if (isTexScript(element)) return delimited(textOf(element), /display/.test(attributes.type ?? ""));
	if (holds & HOLDS.math && isFormulaWrapper(element)) {
		const math = find(element, (inner) => inner.name === "math");
		return math && formulaOf(math);
	}
	const [only] = children;
	if (
		children.length === 1 &&
		typeof only === "string" &&
		TEX_START.test(only) &&
		TEX_CLASS.test(attributes.class ?? "")
	)
		return oneLine(only);
}

/**
 * On one line, a comment would hide the rest of the formula.
 * @param {string} tex
 */
const oneLine = (tex) => collapse(tex.replace(/(?<!\\)%[^\n]*(\n|$)/g, (comment, end) => (end ? "" : comment)));

/**
 * @param {string} tex
 * @param {boolean} isDisplayed
 */
function delimited(tex, isDisplayed) {
	const dollars = isDisplayed ? "$$" : "$";
	return dollars + oneLine(tex).replace(/^\{\\(?:display|text)style (.*)\}$/, "$1") + dollars;
}

/** @param {string} text */
const grouped = (text) => (ONE_TERM.test(text) ? text : `(${text})`);

/**
 * What goes around a `<sup>` or `<sub>`, so that 10<sup>6</sup> is not read as 106.
 * @param {Element} element
 * @param {Node | undefined} next
 * @returns {[string, string]}
 */
export function scriptMarks(element, next) {
	if (!(element.holds & HOLDS.text)) return ["", ""];
	const sign = element.name === "sup" ? "^" : "_";
	const runsOn = next !== undefined && /^[\p{L}\p{N}]/u.test(textOf(next, 1));
	return ONE_TERM.test(textOf(element, 40).trim()) && !runsOn ? [sign, ""] : [`${sign}(`, ")"];
}

/**
 * @param {Node} node
 * @returns {string}
 */
function notationOf(node) {
	if (typeof node === "string") return node.trim();
	const { name, attributes } = node;
	if (/^(annotation|annotation-xml|mphantom|none|mprescripts)$/.test(name)) return "";
	if (name === "mspace") return " ";
	if (name === "mtext" || name === "ms") return ` ${textOf(node)} `;
	if (name === "mo") {
		// The invisible operators: apply, times, separator and plus.
		const operator = textOf(node)
			.trim()
			.replace(/[\u2061-\u2064]/g, (sign) => "  ,+"[sign.charCodeAt(0) - 0x2061] ?? "");
		return SPACED_OPERATOR.test(operator) ? ` ${operator} ` : operator;
	}
	const layout = LAYOUTS.get(name);
	if (layout) {
		const parts = childElements(node).map((part) => notationOf(part).trim());
		return layout(parts, node);
	}
	return name === "menclose"
		? `${attributes.notation ?? "longdiv"}(${rowOf(node)})`
		: name === "msqrt"
			? `sqrt(${rowOf(node).trim()})`
			: rowOf(node);
}

/**
 * Keeps neighbours apart where they would read as one: 2 and 1/2, or x^2 and 3.
 * @param {Element} row
 */
function rowOf(row) {
	let text = "";
	let previous = "";
	for (const child of row.children) {
		const piece = notationOf(child);
		if (!piece) continue;
		const name = typeof child === "string" ? "mtext" : child.name;
		const isTight = [name, previous].includes("mo") || !previous || (previous === "mn" && name === "mi");
		text += isTight ? piece : ` ${piece}`;
		previous = name;
	}
	return text;
}

/** @type {(below?: string, above?: string) => string} */
const scripts = (below, above) => (below ? `_${grouped(below)}` : "") + (above ? `^${grouped(above)}` : "");

/** @type {(parts: string[]) => string} */
const withBoth = ([base = "", below, above]) => (base && grouped(base)) + scripts(below, above);
/** @type {(parts: string[]) => string} */
const withAbove = ([base = "", above = ""]) => withBoth([base, "", above]);
/** @type {(parts: string[]) => string} */
const listed = (parts) => `[${parts.join(", ")}]`;

/** @type {Map<string, (parts: string[], element: Element) => string>} */
const LAYOUTS = new Map(
	Object.entries({
		msub: withBoth,
		munder: withBoth,
		msubsup: withBoth,
		munderover: withBoth,
		msup: withAbove,
		mover: withAbove,
		mtable: listed,
		mtr: listed,
		mlabeledtr: listed,
		/** @type {(parts: string[]) => string} */
		mroot: ([base = "", degree = ""]) => `${grouped(base)}^(1/${grouped(degree)})`,
		/** @type {(parts: string[], element: Element) => string} */
		mfrac: ([above = "", below = ""], { attributes }) =>
			`${grouped(above)}${Number.parseFloat(attributes.linethickness ?? "") === 0 ? " choose " : "/"}${grouped(below)}`,
		/** @type {(parts: string[], element: Element) => string} */
		mfenced: (parts, { attributes: { open = "(", close = ")", separators = "," } }) =>
			open + parts.join(`${separators.trim().charAt(0)} `) + close,
		/** @type {(parts: string[], element: Element) => string} */
		mmultiscripts(parts, element) {
			const divider = childElements(element).findIndex(({ name }) => name === "mprescripts");
			/** @type {(pairs: string[]) => string} */
			const paired = (pairs) => pairs.map((part, at) => (at % 2 ? scripts("", part) : scripts(part))).join("");
			const [before, after] = divider < 0 ? [[], parts.slice(1)] : [parts.slice(divider + 1), parts.slice(1, divider)];
			return `${paired(before)} ${parts[0] ?? ""}${paired(after)}`;
		},
	}),
);
