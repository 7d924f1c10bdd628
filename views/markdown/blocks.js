import { codeOf, languageOf } from "./code.js";
import { HARD_SPACE } from "./engine.js";
import { HOLDS, hasContent } from "./tree.js";
import { CODE, escapeHtml, linkTo } from "./writer.js";

/**
 * @import { Element, Node } from "./tree.js"
 * @import { Walk } from "./walk.js"
 */

/** Each level of a list or quotation indents every line in it. */
const MAX_INDENTS = 24;

export const FLATTENED = "Very deep nesting is flattened.";

/**
 * @param {Walk} walk
 * @param {Element} heading
 */
export function writeHeading(walk, { name, children, holds }) {
	if (walk.out.isOneLine || holds & (HOLDS.pre | HOLDS.table)) return walk.paragraphs(children);
	const hadBody = walk.hasBody;
	walk.out.block(enclosed(name, walk.apart(children, " ")));
	walk.hasBody = hadBody;
}

/** @type {(tag: string, html: string) => string} */
const enclosed = (tag, html) => html && `<${tag}>${html}</${tag}>`;

/**
 * @param {Walk} walk
 * @param {Element} element A list or a quotation.
 */
export function writeIndented(walk, element) {
	if (walk.indents >= MAX_INDENTS) {
		walk.notices.add(FLATTENED);
		return walk.paragraphs(element.children);
	}
	walk.out.endParagraph();
	walk.indents++;
	if (element.name !== "blockquote") writeList(walk, element);
	else if (walk.out.isOneLine) walk.paragraphs(element.children);
	else walk.out.block(enclosed("blockquote", walk.apart(element.children)));
	walk.indents--;
}

/**
 * Each item of a list, with whatever stands between it and the next, such as a sublist outside any item.
 * @param {Node[]} nodes
 * @param {{ nodes: Node[], value?: string }[]} items
 */
function itemsOf(nodes, items = []) {
	for (const node of nodes) {
		const last = items.at(-1);
		if (typeof node !== "string" && node.name === "li") items.push({ nodes: [node], value: node.attributes.value });
		else if (typeof node !== "string" && wrapsItems(node)) itemsOf(node.children, items);
		else if (last) last.nodes.push(node);
		else if (hasContent(node)) items.push({ nodes: [node] });
	}
	return items;
}

/** @param {Element} element */
const wrapsItems = ({ name, children }) =>
	(name === "div" || name === "span" || name.includes("-")) &&
	children.some((child) => typeof child !== "string" && child.name === "li");

/**
 * @param {Walk} walk
 * @param {Element} list
 */
function writeList(walk, { name, attributes, children }) {
	const items = itemsOf(children);
	const step = "reversed" in attributes ? -1 : 1;
	let next = integerOr(attributes.start, step < 0 ? items.length : 1);
	let html = "";
	let expected;
	for (const { nodes, value } of items) {
		const number = integerOr(value, next);
		next = number + step;
		if (walk.out.isOneLine) {
			walk.out.endParagraph();
			const item = walk.apart(nodes, "<br>");
			if (item) walk.out.inline(`${name === "ol" ? `${number}.` : "-"} ${item}`);
			continue;
		}
		const item = enclosed("li", walk.apart(nodes));
		if (!item) continue;
		// mdream counts up from a list's start, so any other number needs a new list.
		if (name === "ol" && number !== expected) html += `${html && "</ol>"}<ol start="${number}">`;
		html += item;
		expected = number + 1;
	}
	walk.out.block(name === "ol" ? html && `${html}</ol>` : enclosed("ul", html));
}

/** @type {(text: string | undefined, otherwise: number) => number} */
const integerOr = (text, otherwise) => (/^\s*\d{1,9}\s*$/.test(text ?? "") ? Number(text) : otherwise);

/**
 * Code cannot hold a link, so one link goes around it, and several come after it.
 * @param {Walk} walk
 * @param {Element} element
 * @param {boolean} isPreformatted
 */
export function writeCode(walk, element, isPreformatted) {
	const { text, linked } = codeOf(element, walk.links, isPreformatted);
	for (const [target, label] of linked) if (walk.repeats.has(label, target, true)) linked.delete(target);
	const isBlock = !walk.out.isOneLine && (isPreformatted || text.trim().includes("\n"));
	walk.hasBody ||= hasContent(text);
	if (isBlock) {
		const lines = isPreformatted ? text : text.replace(/^ | $/gm, "");
		writeFence(walk, lines, languageOf(element));
	} else {
		const [target, another] = linked.keys();
		const around = another === undefined ? target : undefined;
		if (isPreformatted) walk.out.endParagraph();
		walk.marked(around === undefined ? undefined : linkTo(around), () => writeSpans(walk, text, isPreformatted));
		if (around !== undefined) linked.clear();
	}
	let before = isBlock ? "Links: " : " (";
	for (const [target, label] of linked) {
		walk.out.text(before);
		walk.marked(linkTo(target), () => walk.out.text(label));
		before = ", ";
	}
	if (isBlock || isPreformatted) walk.out.endParagraph();
	else if (linked.size > 0) walk.out.text(")");
}

/**
 * @param {Walk} walk
 * @param {string} code
 * @param {boolean} keepsSpaces
 */
function writeSpans({ out }, code, keepsSpaces) {
	for (const [at, line] of code.split("\n").entries()) {
		if (at > 0) out.lineBreak();
		out.text(keepsSpaces ? line.trim().replace(/\s/g, HARD_SPACE) : line.replaceAll("\xa0", HARD_SPACE), CODE);
	}
}

/**
 * @param {Walk} walk
 * @param {string} code
 * @param {string} [language]
 */
function writeFence({ out }, code, language) {
	const firstLine = code.lastIndexOf("\n", code.search(/\S/)) + 1;
	const lines = escapeHtml(code.slice(firstLine).trimEnd().replaceAll("\xa0", " "));
	out.block(lines && `<pre><code${language ? ` class="language-${language}"` : ""}>${lines}</code></pre>`);
}
