import { unescape as percentDecode } from "node:querystring";
import type { Element, Node } from "./tree.ts";
import { BLOCKS, closest, find, HEADINGS, HOLDS, hasContent, PREFORMATTED, setOf } from "./tree.ts";

const SECTIONS = setOf("section article main aside nav");
const TEXT_BLOCKS = setOf("p li dd td th caption figcaption");

const isHeading = (element: Element) => HEADINGS.has(element.name);
const isTitle = (element: Element) => isHeading(element) || element.name === "dt";

/** What a URL's fragment selects, if it names anything. */
export function sectionOf(root: Element, fragment: string): Node[] | undefined {
	const decoded = percentDecode(fragment);
	// Code hosts put a prefix on the ids in a README, and follow links to them by script.
	let target: Element | undefined;
	for (const id of new Set([fragment, decoded, `user-content-${decoded}`])) {
		target ??= find(root, ({ attributes }) => attributes.id === id);
		target ??= find(root, ({ name, attributes }) => name === "a" && attributes.name === id);
	}
	if (!target) return undefined;
	const whole = closest(target, ({ name }) => PREFORMATTED.has(name) || name === "summary");
	if (whole) return [(whole.name === "summary" && whole.parent) || whole];
	const title = closest(target, isTitle) ?? titleAt(target);
	if (title) return isHeading(title) ? upToHeading(title, title.name) : definitionOf(title);
	if (hasContent(target)) return [target];
	// An empty anchor marks a place: in a paragraph, or before some.
	const block = closest(target.parent, ({ name }) => BLOCKS.has(name) || TEXT_BLOCKS.has(name));
	return block && TEXT_BLOCKS.has(block.name) && hasContent(block) ? [block] : upToHeading(target, "h6");
}

/**
 * The heading that is all of an element, or the heading or term with which the content after an empty anchor starts.
 */
function titleAt(target: Element) {
	const isEmpty = !hasContent(target);
	let node = isEmpty ? following(target).find(hasContent) : target;
	while (typeof node === "object") {
		if (isEmpty ? isTitle(node) : isHeading(node)) return node;
		const [first, another] = node.children.filter(hasContent);
		node = isEmpty || !(another || SECTIONS.has(node.name)) ? first : undefined;
	}
}

/** All that comes after an element, to the end of `scope`. */
function following(element: Element, scope?: Element): Node[] {
	const { parent } = element;
	if (!parent || element === scope) return [];
	return parent.children.slice(parent.children.indexOf(element) + 1).concat(following(parent, scope));
}

/** @param lowestRank The heading of this rank or a higher one ends it. */
function upToHeading(start: Element, lowestRank: string) {
	const scope = closest(start.parent, ({ name }) => SECTIONS.has(name));
	let hasEnded = false;
	const cut = (nodes: Node[]): Node[] =>
		nodes.flatMap((node) => {
			hasEnded ||= typeof node !== "string" && isHeading(node) && node.name <= lowestRank;
			if (hasEnded) return [];
			return typeof node !== "string" && node.holds & HOLDS.heading ? { ...node, children: cut(node.children) } : node;
		});
	return [start, ...cut(following(start, scope))];
}

/** A term, with the terms after it that share its definition, and that definition. */
function definitionOf(term: Element) {
	const rest = following(term, term.parent);
	const names = rest.map((node) => typeof node !== "string" && node.name);
	const end = names.includes("dd") ? names.indexOf("dt", names.indexOf("dd")) : -1;
	return [term, ...(end < 0 ? rest : rest.slice(0, end))];
}
