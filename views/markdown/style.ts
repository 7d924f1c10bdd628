import { ICON_CLASS } from "./notes.ts";
import type { Element } from "./tree.ts";
import { closest, find, HOLDS, setOf, TRAITS, textOf } from "./tree.ts";

/** Of a selector, as `> p.old`. */
interface Step {
	parts: string[];
	isChild: boolean;
	next?: Step;
	strikes: boolean;
}

export const STRUCK_TAG = /^(?:del|s|strike)$/;
const STRUCK_STYLE = /text-decoration(?:-line)?\s*:[^;:]{0,60}line-through/i;
const CLASSES: [RegExp, number][] = [
	// The classes of Tailwind and Bootstrap, whose style sheets are in other files.
	[/(?:^|\s)(?:text-decoration-)?line-through(?:\s|$)/, TRAITS.struck],
	[/^(?!.*(?:\bd-\w+-|:!?(?:inline|block|flex|grid|table|con|list)))(?:.*\s)?(?:d-none|hidden)(?!\S)/s, TRAITS.hidden],
	// A removed line of a diff, whose minus sign is drawn by a style sheet.
	[/(?:^|\s)(?:blob-code-deletion|diff remove)(?:\s|$)/, TRAITS.struck],
	[ICON_CLASS, TRAITS.unusual],
	[/(?:^|\s)(?:d-)?(?:inline-)?(?:flex|grid)(?:\s|$)/, TRAITS.spread],
	// What KaTeX, MediaWiki and MathJax put around a formula's MathML and its drawing.
	[/(?:^|\s)(?:katex|mwe-math-element|MathJax\w*)(?:\s|$)/, TRAITS.formula],
	[/(?:^|\s)(?:math|arithmatex)(?:\s|$)/, TRAITS.tex],
	[/(?:^|[\s_-])(?:line-?(?:nos?|num(?:ber)?s?)|lnt?|gutter|blob-num)(?:[\s_-]|$)/i, TRAITS.gutter],
];
const APART_STYLE =
	/display\s*:\s*(?:block|flex|grid|table|list-item)|float\s*:\s*[lr]|(?:margin|padding)-(?:left|right)\s*:\s*(?:0?\.)?[1-9]/i;
/** Tags, classes and ids, and the descendant combinator. What depends on a state, such as `:checked`, is passed over. */
const PLAIN_SELECTOR = /^[\w.#][\w.#\s>-]{0,100}$/;
/** Each element is tried against each selector. */
const MAX_SELECTORS = 30;

export const classTraits = (classes: string) =>
	CLASSES.reduce((bits, [names, bit]) => (names.test(classes) ? bits | bit : bits), 0);

/** A span that is raised or lowered becomes a `sup` or `sub`. */
export function applyStyle(element: Element, style: string): void {
	if (STRUCK_STYLE.test(style)) element.traits |= TRAITS.struck;
	else if (/text-decoration/i.test(style) && !STRUCK_TAG.test(element.name)) element.traits &= ~TRAITS.struck;
	if (APART_STYLE.test(style)) element.traits |= TRAITS.apart;
	if (/display\s*:\s*(?:inline-)?(?:flex|grid)/i.test(style)) element.traits |= TRAITS.spread;
	if (element.name === "span") element.name = /vertical-align\s*:\s*(sup|sub)/.exec(style)?.[1] ?? "span";
}

/**
 * Strikes out what the page's own style sheets do, unless a narrower rule undoes it, as `.old.now` may after `.old`.
 */
export function applySheets(root: Element, sheets: Element[]): void {
	const texts = sheets.filter(({ attributes }) => attributes.media !== "print").map((sheet) => textOf(sheet));
	if (!texts.some((css) => /line-through/i.test(css))) return;
	const [striking, undoing] = [new Set<string>(), new Set<string>()];
	for (const css of texts) {
		let [depth, before] = [0, ""];
		for (const [, text = "", brace] of css.replace(/\/\*.*?(?:\*\/|$)/gs, "").matchAll(/([^{}]*)([{}]|$)/g)) {
			depth = Math.max(depth + (brace === "{" ? 1 : -1), 0);
			// A rule that is nested, as in @media, may not apply.
			if (depth === 0 && /text-decoration(?:-line)?\s*:/i.test(text))
				for (const selector of before.slice(before.lastIndexOf(";") + 1).split(","))
					if (PLAIN_SELECTOR.test(selector.trim())) (STRUCK_STYLE.test(text) ? striking : undoing).add(selector.trim());
			before = text;
		}
	}
	const struck = [...striking].slice(0, MAX_SELECTORS);
	const narrower = [...undoing].filter((text) => struck.some((wider) => isNarrower(text, wider)));
	const firstStep = (selector: string) => stepOf(selector.match(/(>\s*)?[^\s>]+/g) ?? [], striking.has(selector)) ?? [];
	if (struck.length > 0) strike(root, [...struck, ...narrower.slice(0, MAX_SELECTORS)].flatMap(firstStep));
}

const isNarrower = (selector: string, wider: string): boolean =>
	selector !== wider && /\0(?![\w-])/.test(selector.replaceAll(wider, "\0"));

function stepOf([step, ...later]: string[], strikes: boolean): Step | undefined {
	const parts = step?.match(/[.#]?[^\s>.#]+/g);
	return parts ? { parts, isChild: step?.[0] === ">", next: stepOf(later, strikes), strikes } : undefined;
}

/** Marks what the selectors select, from the steps that ancestors have left. */
function strike(element: Element, steps: Step[]): void {
	const { id, class: classes = "", style = "" } = element.attributes;
	const own = new Set([element.name, `#${id}`, ...classes.split(/\s+/).map((name) => `.${name}`)]);
	const matched = steps.filter(({ parts }) => parts.every((part) => own.has(part)));
	const says = matched.filter(({ next }) => !next).map(({ strikes }) => strikes);
	if (says.includes(true) && !says.includes(false) && !/text-decoration/i.test(style)) element.traits |= TRAITS.struck;
	const rest = [...new Set([...steps.filter(({ isChild }) => !isChild), ...matched.flatMap(({ next }) => next ?? [])])];
	for (const child of element.children) if (typeof child !== "string") strike(child, rest);
}

/**
 * Whether the page hides it for now, as it does an error message that does not apply. Tabs and details are only folded,
 * and a page that hides its main text shows it once its scripts have run.
 */
export function isHidden(element: Element) {
	const { name, attributes, holds, traits } = element;
	const { hidden, style = "", open } = attributes;
	// A class often hides a checkbox only so that its label can draw a prettier one.
	const byClass = traits & TRAITS.hidden && name !== "input";
	const isMarked = byClass || hidden !== undefined || (name === "dialog" && open === undefined);
	const isOff = /display\s*:\s*none|visibility\s*:\s*hidden/i.test(style) || (isMarked && !/display\s*:/i.test(style));
	if (!isOff || hidden === "until-found" || holds & HOLDS.main) return false;
	// React streams the parts of a page in hidden elements with such ids.
	if (name === "html" || name === "body" || attributes.id?.startsWith("S:")) return false;
	return !closest(element, (outer) => outer.name === "details" || outer.role === "tabpanel");
}

const KINDS = [
	{ kind: "navigation", tag: "nav", roles: ["navigation", "menubar"] },
	{ kind: "search", tag: "search", roles: ["search"] },
	{ kind: "banner", tag: "header", roles: ["banner"] },
	{ kind: "footer", tag: "footer", roles: ["contentinfo"] },
];
/** A header or footer in one of these tags or roles is its own, not the page's. */
const OWNERS = setOf(`article aside main section blockquote figure details dialog fieldset form li dd td
	complementary region`);

/** What the page marks this element as, if that is something around its content. */
export function surroundingKind(element: Element) {
	const { name, attributes, role } = element;
	// DocBook is older than ARIA, and labels its navigation this way.
	const own = name === "table" && /^Navigation (header|footer)$/.test(attributes.summary ?? "") ? "nav" : name;
	const kind = KINDS.find(({ tag, roles }) => (role ? roles.includes(role) : tag === own))?.kind;
	// With no end tag it may have swallowed the content.
	if (!kind || !element.isClosed || element.holds & HOLDS.main) return undefined;
	const isEdge = !role && (name === "header" || name === "footer");
	if (isEdge && closest(element, (outer) => OWNERS.has(outer.name) || OWNERS.has(outer.role ?? ""))) return undefined;
	const isInMain = closest(element, (outer) => /^(main|article)$/.test(outer.name) || outer.role === "main");
	if (kind !== "navigation" || !isInMain) return kind;
	// Navigation in the main text, with links only to places in it, is its own table of contents.
	return find(element, ({ attributes: { href } }) => href !== undefined && !href.startsWith("#")) && kind;
}
