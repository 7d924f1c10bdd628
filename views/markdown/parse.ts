import { Tokenizer } from "htmlparser2";
import { memoized } from "../../support/memoized.ts";
import { applyStyle, classTraits, STRUCK_TAG } from "./style.ts";
import type { Element, Node } from "./tree.ts";
import { BLOCKS, HEADINGS, HOLDS, isUnshown, OWN_BITS, setOf, TRAITS } from "./tree.ts";

type Tag = ReturnType<typeof describeTag>;

/** Bounds the recursion of all that reads the tree. */
const MAX_DEPTH = 160;
/** An element's class, style and role may be read again for each of its descendants. */
const MAX_SHARED_LENGTH = 1000;

/** Shared by the elements that have no child yet. */
const NO_CHILDREN: Node[] = [];
/** Most elements have these tags and attributes, and the walk asks nothing more about them. */
const USUAL_TAGS = setOf("a b code dd div dl dt em h1 h2 h3 h4 i li p pre section span strong td th tr tbody thead ul");
const USUAL_ATTRIBUTES = setOf("class id href");
const NO_ATTRIBUTES: Record<string, string> = {};
const VOID = setOf("area base basefont br col embed frame hr img input keygen link meta param source track wbr");
const TABLE_PARTS = setOf("table caption colgroup thead tbody tfoot tr td th");
/** What a page says about itself, wherever the tags stand. */
const INDEXED = setOf("base meta title script noscript style");

/** For some start tags: the open elements that they end, and those past which they do not look. Later rows win. */
const IMPLIED_ENDS = [
	[[...BLOCKS].join(" "), "p", "table button"],
	[[...HEADINGS].join(" "), `p ${[...HEADINGS].join(" ")}`, "table button"],
	["li", "li p", "table ul ol menu dir"],
	["dt dd", "dt dd p", "table dl"],
	["td th", "td th caption colgroup", "table"],
	["tr", "tr td th caption colgroup", "table"],
	["thead tbody tfoot", "thead tbody tfoot tr td th caption colgroup", "table"],
	["a", "a", "table"],
	["option", "option", "select"],
	["optgroup", "option optgroup", "select"],
	["input select textarea", "select", "table"],
	["button", "button select", "table"],
	["rt rp", "rt rp", "ruby"],
].map((row) => row.map(setOf));

/** V8 compares the key of an object by its address, and other strings letter by letter. */
const interned = (name: string) => Object.keys({ [name]: 0 })[0] ?? name;

/** All that the tables above say of a tag, looked up once for a page, and how many such elements are open. */
function describeTag(name: string) {
	const [, ends, within] = IMPLIED_ENDS.findLast(([starts]) => starts?.has(name)) ?? [];
	const holds = OWN_BITS.reduce((bits, [tags, bit]) => (tags.has(name) ? bits | bit : bits), 0);
	const traits = (USUAL_TAGS.has(name) ? 0 : TRAITS.unusual) | (STRUCK_TAG.test(name) ? TRAITS.struck : 0);
	return { name: interned(name), ends: ends && [...ends], within, holds, traits, open: 0 };
}

/**
 * Builds the tree from htmlparser2's tokens. Its own `Parser` takes time quadratic in the depth, and leaves a cell or
 * an item open when a `<p>` in it is. `index` has the `INDEXED` elements, and the fields that name their form.
 */
export function parse(source: string): { root: Element; index: Element[]; isFlattened: boolean } {
	const html = source.replace(/\r\n?/g, "\n").replaceAll("\0", "");
	const tagNamed: (written: string) => Tag = memoized((name) =>
		/[A-Z]/.test(name) ? tagNamed(name.toLowerCase()) : describeTag(name),
	);
	const attributeNamed = memoized((name: string) => interned(name.toLowerCase()));
	// Most elements have no attribute, or only a class. Sharing their objects halves the tree.
	const withClass: (value: string) => { attributes: Record<string, string>; traits: number } = memoized((value) => ({
		attributes: { class: value },
		traits: classTraits(value),
	}));
	const [svg, foreignObject, math] = [tagNamed("svg"), tagNamed("foreignobject"), tagNamed("math")];
	const [pre, code] = [tagNamed("pre"), tagNamed("code")];
	const mayStrike = html.includes("line-through");
	const root = elementOf(tagNamed(""), NO_ATTRIBUTES, 0);
	const index: Element[] = [];
	/** The tags of the open elements. */
	const stack: Tag[] = [];
	/** Each open element, and then its children. A `push` on its own array would reserve room for 17. */
	const pending: Node[] = [];
	let [current, isFlattened] = [root, false];

	const isForeign = () => (svg.open > 0 && foreignObject.open === 0) || math.open > 0;

	function addText(text: string) {
		if (typeof pending.at(-1) === "string") pending[pending.length - 1] += text;
		else pending.push(text);
	}

	function open(
		name: string,
		attributes: Record<string, string> = NO_ATTRIBUTES,
		traits = 0,
		isSelfClosing = false,
	): void {
		const tag = tagNamed(name);
		// HTML in an unclosed <svg> or <math> ends it.
		while (isForeign() && BLOCKS.has(tag.name)) close();
		if (tag.ends?.some((end) => tagNamed(end).open > 0))
			for (let at = stack.length - 1, outer = stack[at]; outer && !tag.within?.has(outer.name); outer = stack[--at])
				if (tag.ends.includes(outer.name)) closeTo(at);
		if ((tag.name === "td" || tag.name === "th") && /^t(able|head|body|foot)$/.test(current.name)) open("tr");
		if (stack.length >= MAX_DEPTH) {
			// Going back halfway leaves room for the structure of what follows.
			closeTo(MAX_DEPTH / 2);
			isFlattened = true;
		}
		current = elementOf(tag, attributes, traits, current);
		if (INDEXED.has(tag.name) || (traits && attributes.form)) index.push(current);
		pending.push(current);
		stack.push(tag);
		tag.open++;
		if (VOID.has(tag.name) || (isSelfClosing && isForeign())) close();
	}

	function end({ name, holds, open: count }: Tag) {
		if (name === "br") return open(name);
		if (!(holds & HOLDS.heading) && count === 0) return name === "p" ? addText("\n") : undefined;
		for (let at = stack.length - 1, tag = stack[at]; tag; tag = stack[--at]) {
			if (tag.name === name || holds & tag.holds & HOLDS.heading) {
				closeTo(at + 1);
				current.isClosed = true;
				return close();
			}
			if (tag.name === "table" || (TABLE_PARTS.has(tag.name) && !TABLE_PARTS.has(name))) return;
		}
	}

	function closeTo(depth: number) {
		while (stack.length > depth) close();
	}

	function close() {
		const element = current;
		const isCode = pre.open > 0 || code.open > 0;
		let start = pending.length;
		while (pending[start - 1] !== element) start--;
		const tag = stack.pop();
		if (tag) tag.open--;
		current = element.parent ?? root;
		const only = start === pending.length - 1 && pending[start];
		// Half of a manual's elements only colour a word of code, unless a style sheet strikes them out.
		const isColour = isCode && element.name === "span" && !element.traits && !mayStrike && !element.attributes.id;
		if (isColour && typeof only === "string") {
			pending.pop();
			pending.pop();
			return addText(only);
		}
		if (start < pending.length) element.children = only ? [pending.pop() ?? only] : pending.splice(start);
		for (const child of element.children)
			element.holds |= typeof child !== "string" ? child.holds : child !== "\n" && /\S/.test(child) ? HOLDS.text : 0;
		if (element.traits && isUnshown(element)) element.holds = 0;
		if (element.traits & TRAITS.spread && !isCode)
			element.children = element.children.flatMap((child, at) => (at > 0 ? [" ", child] : child));
	}

	let [name, attribute, value] = ["", "", ""];
	let [attributes, traits, isShared] = [NO_ATTRIBUTES, 0, true];
	const ignore = () => {};
	const tokenizer = new Tokenizer(
		{},
		{
			ontext: (start, end) => addText(html.slice(start, end)),
			ontextentity: (point) => addText(String.fromCodePoint(point)),
			oncdata: (start, end, offset) => isForeign() && addText(html.slice(start, end - offset)),
			onopentagname(start, end) {
				name = html.slice(start, end);
				attributes = NO_ATTRIBUTES;
				traits = 0;
				isShared = true;
			},
			onattribname(start, end) {
				attribute = attributeNamed(html.slice(start, end));
				value = "";
			},
			onattribdata(start, end) {
				value += html.slice(start, end);
			},
			onattribentity(point) {
				value += String.fromCodePoint(point);
			},
			onattribend() {
				if (value.length > MAX_SHARED_LENGTH && /^(?:class|style|role)$/.test(attribute))
					value = value.slice(0, MAX_SHARED_LENGTH);
				const shared = attribute === "class" && attributes.class === undefined ? withClass(value) : undefined;
				traits |= shared ? shared.traits : USUAL_ATTRIBUTES.has(attribute) ? 0 : TRAITS.unusual;
				if (isShared) attributes = shared?.attributes ?? (attributes.class ? { class: attributes.class } : {});
				isShared &&= shared !== undefined;
				if (!isShared) attributes[attribute] ??= value;
			},
			onopentagend: () => open(name, attributes, traits, false),
			onselfclosingtag: () => open(name, attributes, traits, true),
			onclosetag: (start, stop) => end(tagNamed(html.slice(start, stop))),
			onend: () => closeTo(0),
			isInForeignContext: isForeign,
			oncomment: ignore,
			ondeclaration: ignore,
			onprocessinginstruction: ignore,
		},
	);
	tokenizer.write(html);
	tokenizer.end();
	root.children = pending;
	return { root, index, isFlattened };
}

function elementOf(
	{ name, holds, traits }: Tag,
	attributes: Record<string, string>,
	own: number,
	parent?: Element,
): Element {
	const role = own ? attributes.role?.trim().toLowerCase().split(/\s/, 1)[0] : undefined;
	const element = { name, attributes, children: NO_CHILDREN, parent, holds, traits, role, isClosed: false };
	element.traits |= own;
	if (role === "main") element.holds |= HOLDS.main;
	if (own && attributes.style) applyStyle(element, attributes.style);
	return element;
}
