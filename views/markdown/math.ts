import type { Element, Node } from "./tree.ts";
import { BLOCKS, collapse, find, HOLDS, hasContent, setOf, TRAITS, textOf } from "./tree.ts";

/** A number, a name, one character, or one pair of brackets. */
const ONE_TERM = /^(?:\d+(?:\.\d+)?|\p{L}+|.|\([^()]*\)|\[[^[\]]*\])$/u;
const LAYOUTS = setOf(`msub munder msup mover msubsup munderover mmultiscripts mroot mfrac mfenced
	mtable mtr mlabeledtr`);
const SPACED_OPERATOR = /^[=<>≤≥≠≈≡→⇒⇔∈]$/;
const TEX_START = /^\s*(?:\\[([]|\\begin|\$)/;

export const isTexScript = ({ name, attributes }: Element) =>
	name === "script" && /^math\/tex/i.test(attributes.type ?? "");

export const isFormulaWrapper = ({ name, traits }: Element) => name === "mjx-container" || traits & TRAITS.formula;

/** The formula that an element is, if it is one: TeX if the page has it, and otherwise plain notation. */
export function formulaOf(element: Element): string | undefined {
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
	const math = holds & HOLDS.math && isFormulaWrapper(element) && find(element, (inner) => inner.name === "math");
	if (math) return formulaOf(math);
	const only = element.traits & TRAITS.tex && children.length === 1 && children[0];
	if (typeof only === "string" && TEX_START.test(only)) return oneLine(only);
}

/** The spaces that a formula's element holds at its two ends, which keep it apart from the words beside it. */
export function spacesAround(element: Element, next: Node | undefined): string[] {
	const isBlock = BLOCKS.has(element.name) || /block|true/.test(element.attributes.display ?? "");
	/** The indentation inside MathML is no space. */
	const hasSpace = (node: Node | undefined = "", end: 0 | -1): boolean =>
		typeof node === "string"
			? /\s/.test(node.at(end) ?? "")
			: node.name !== "math" && hasSpace(node.children.at(end), end);
	const runsOn = next !== undefined && /^[\p{L}\p{N}]/u.test(textOf(next, 1)) && /\s/.test(textOf(element).slice(-1));
	return [hasSpace(element, 0), runsOn || hasSpace(element, -1)].map((isSpaced) => (isBlock || isSpaced ? " " : ""));
}

/** On one line, a comment would hide the rest of the formula. */
const oneLine = (tex: string) => collapse(tex.replace(/(?<!\\)%[^\n]*(\n|$)/g, (comment, end) => (end ? "" : comment)));

function delimited(tex: string, isDisplayed: boolean) {
	const dollars = isDisplayed ? "$$" : "$";
	return dollars + oneLine(tex).replace(/^\{\\(?:display|text)style (.*)\}$/, "$1") + dollars;
}

/** What goes around a `<sup>` or `<sub>`, so that 10<sup>6</sup> is not read as 106. */
export function scriptMarks(element: Element, next: Node | undefined): [string, string] {
	if (!(element.holds & HOLDS.text)) return ["", ""];
	const sign = element.name === "sup" ? "^" : "_";
	const runsOn = next !== undefined && /^[\p{L}\p{N}]/u.test(textOf(next, 1));
	return ONE_TERM.test(textOf(element, 40).trim()) && !runsOn ? [sign, ""] : [`${sign}(`, ")"];
}

const grouped = (text: string) => (ONE_TERM.test(text) ? text : `(${text})`);

/** MathML in plain notation, such as `(x+1)/2`. */
function notationOf(node: Node): string {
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
	if (name === "msqrt") return `sqrt(${rowOf(node).trim()})`;
	if (name === "menclose") return `${attributes.notation ?? "longdiv"}(${rowOf(node)})`;
	if (!LAYOUTS.has(name)) return rowOf(node);
	const nodes = node.children.filter((child) => typeof child !== "string" || hasContent(child));
	const parts = nodes.map((part) => notationOf(part).trim());
	const [base = "", second = "", third] = parts;
	const { open = "(", close = ")", separators = ",", linethickness = "" } = attributes;
	if (name === "mfenced") return open + parts.join(`${separators.trim().charAt(0)} `) + close;
	if (name === "mtable" || name.endsWith("tr")) return `[${parts.join(", ")}]`;
	if (name === "mmultiscripts") {
		const divider = nodes.findIndex((part) => typeof part !== "string" && part.name === "mprescripts");
		const [before, after] = divider < 0 ? [[], parts.slice(1)] : [parts.slice(divider + 1), parts.slice(1, divider)];
		return `${scripts(before)} ${base}${scripts(after)}`;
	}
	const hasBoth = name === "msubsup" || name === "munderover";
	const bar = Number.parseFloat(linethickness) === 0 ? " choose " : "/";
	let text = (base && grouped(base)) + scripts(/^m(sup|over)$/.test(name) ? ["", second] : [second, hasBoth && third]);
	if (name === "mroot") text = `${grouped(base)}^(1/${grouped(second)})`;
	if (name === "mfrac") text = grouped(base) + bar + grouped(second);
	// Faulty markup has more parts than its layout has places for.
	return [text, ...parts.slice(hasBoth ? 3 : 2)].join(" ");
}

/** Subscripts and superscripts, in turn. */
const scripts = (parts: (string | false | undefined)[]) =>
	parts.map((part, at) => (part ? (at % 2 ? "^" : "_") + grouped(part) : "")).join("");

/** Keeps neighbours apart where they would read as one: 2 and 1/2, or x^2 and 3. */
function rowOf(row: Element) {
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
