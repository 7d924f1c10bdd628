import type { Walk } from "./rule.ts";
import type { Element, Node } from "./tree.ts";
import { closest, HOLDS, hasContent, isAllCode } from "./tree.ts";
import { EMPHASIS } from "./writer.ts";

/** Each level of a list or quotation indents every line in it. */
const MAX_INDENTS = 24;
const ROMAN = { m: 1000, cm: 900, d: 500, cd: 400, c: 100, xc: 90, l: 50, xl: 40, x: 10, ix: 9, v: 5, iv: 4, i: 1 };

export const FLATTENED = "Very deep nesting is flattened.";

export function writeHeading(walk: Walk, { name, children, holds }: Element) {
	if (walk.out.isOneLine || holds & (HOLDS.pre | HOLDS.table)) return walk.paragraphs(children);
	const hadBody = walk.hasBody;
	const text = walk.out.oneLine(" ", () => walk.nodes(children));
	// Markdown drops the number signs that end a heading.
	if (text) walk.out.block(`${"#".repeat(Number(name[1]))} ${text.replace(/ (#+)$/, " \\$1")}`);
	walk.hasBody = hadBody;
}

/** Writes a list or a quotation. */
export function writeIndented(walk: Walk, element: Element) {
	if (walk.indents >= MAX_INDENTS) {
		walk.notices.add(FLATTENED);
		return walk.paragraphs(element.children);
	}
	walk.indents++;
	if (element.name !== "blockquote") writeList(walk, element);
	else walk.out.contained("> ", false, () => walk.nodes(element.children));
	walk.indents--;
}

/** Each item of a list, with whatever stands between it and the next, such as a sublist outside any item. */
function itemsOf(nodes: Node[], items: { nodes: Node[]; value?: string }[] = []) {
	for (const node of nodes) {
		const last = items.at(-1);
		if (typeof node !== "string" && node.name === "li") items.push({ nodes: [node], value: node.attributes.value });
		else if (typeof node !== "string" && wrapsItems(node)) itemsOf(node.children, items);
		else if (last) last.nodes.push(node);
		else if (hasContent(node)) items.push({ nodes: [node] });
	}
	return items;
}

const wrapsItems = ({ name, children }: Element) =>
	(name === "div" || name === "span" || name.includes("-")) &&
	children.some((child) => typeof child !== "string" && child.name === "li");

function writeList(walk: Walk, { name, attributes, children }: Element) {
	const items = itemsOf(children);
	const step = "reversed" in attributes ? -1 : 1;
	const [, letterCase, system] =
		/list-style[\w-]*\s*:\s*(lower|upper)-(alpha|latin|roman)/.exec(attributes.style ?? "") ?? [];
	const letter = system === "roman" ? "i" : "a";
	const type = system ? (letterCase === "upper" ? letter.toUpperCase() : letter) : attributes.type;
	let next = integerOr(attributes.start, step < 0 ? items.length : 1);
	let isTight = walk.indents > 1;
	for (const { nodes, value } of items) {
		const number = integerOr(value, next);
		const marker = name === "ol" ? `${numeral(number, type)}. ` : "- ";
		// An empty line shows where the numbers jump.
		if (walk.out.contained(marker, isTight && number === next, () => walk.nodes(nodes))) isTight = true;
		next = number + step;
	}
}

const integerOr = (text: string | undefined, otherwise: number): number =>
	text && /^-?\d{1,9}$/.test(text.trim()) ? Number(text) : otherwise;

/** An item's number as the page shows it, since the text may refer to "(b)". */
function numeral(number: number, type = "1"): string {
	if (!/^[ai]$/i.test(type) || number < 1 || number > 3999) return String(number);
	let [text, rest] = ["", number];
	if (/a/i.test(type))
		for (; rest > 0; rest = Math.floor((rest - 1) / 26)) text = (10 + ((rest - 1) % 26)).toString(36) + text;
	else for (const [digits, value] of Object.entries(ROMAN)) for (; rest >= value; rest -= value) text += digits;
	return /[AI]/.test(type) ? text.toUpperCase() : text;
}

export function writeEmphasis(walk: Walk, element: Element) {
	// In a signature, the stars of emphasis cannot be told from those of *args.
	const isPlain = isAllCode(element) || closest(element, ({ name }) => name === "dt");
	walk.out.marked(isPlain ? undefined : EMPHASIS, () => walk.nodes(element.children));
}
