import { unescape as percentDecode } from "node:querystring";
import type { Walk } from "./rule.ts";
import type { Element } from "./tree.ts";
import { closest, collapse, find, HOLDS, isAllCode, textOf } from "./tree.ts";
import { linkTo } from "./writer.ts";

/** Whether a target is a place in this page, and not the route of a script. */
export const isAnchor = (target: string) => /^#(?![/!])/.test(target);

const PERMALINK_TEXT = /^(?:[\s\u200b¶§#🔗⚓↩]|\p{Variation_Selector})*$/u;

export function writeLink(walk: Walk, link: Element) {
	const { attributes, children, holds } = link;
	const target = walk.links.targetOf(attributes.href);
	if (!target) return walk.nodes(children);
	const text = textOf(link, target.length + 300).trim();
	if (isAnchor(target)) {
		if (!(holds & HOLDS.object) && PERMALINK_TEXT.test(text)) return walk.out.text(textOf(link, 9).replace(/\S/g, ""));
		if (target === "#" || walk.isShown(percentDecode(target.slice(1)))) return walk.nodes(children);
	}
	if (children.length === 1 && !(holds & HOLDS.object) && walk.links.isSpelledBy(text, target) && text.length < 300) {
		walk.hasBody = true;
		return walk.out.text(textOf(link), "verbatim");
	}
	if (walk.isRepeat(text, target, isAllCode(link))) return walk.nodes(children);
	const mark = linkTo(target);
	walk.out.marked(mark, () => {
		walk.nodes(children);
		if (!mark.isWritten) walk.out.text(attributes["aria-label"]?.trim() || attributes.title?.trim() || "link");
	});
}

export function writeImage(walk: Walk, image: Element) {
	const { attributes } = image;
	const { alt, src = "", "data-src": lazySrc } = attributes;
	const label = collapse(alt || attributes["aria-label"] || attributes.title || "");
	// An empty alt marks a decoration, unless the image is all that a link or a cell holds.
	const box = closest(image, ({ name, attributes: { href } }) => (name === "a" && href) || name === "td");
	const isAll = box && !(box.holds & HOLDS.text) && (box.name === "a" || !isInvisible(attributes));
	if (!label && (alt !== undefined || isInvisible(attributes)) && !isAll) return;
	const source = walk.links.resolve(lazySrc && /^(data:|$)/.test(src) ? lazySrc : src);
	walk.hasBody = true;
	if (!src && !lazySrc) walk.out.text(label);
	else walk.out.marked(linkTo(source, "!["), () => walk.out.text(label || "image"));
}

const isInvisible = ({ width, height }: Record<string, string>) =>
	[width, height].some((size) => size === "0" || size === "1");

/** Writes a frame, a video and the like as a link. */
export function writeEmbedded(walk: Walk, element: Element) {
	const { name, attributes, children } = element;
	const inner = name === "video" || name === "audio" ? find(element, (child) => child.attributes.src) : undefined;
	const source = attributes.src ?? attributes.data ?? inner?.attributes.src;
	const target = source && source !== "about:blank" && !isInvisible(attributes) && walk.links.targetOf(source);
	if (target) {
		walk.hasBody = true;
		walk.out.gap(" ");
		walk.out.marked(linkTo(target), () => walk.out.text(attributes.title ? `${name}: ${attributes.title}` : name));
		walk.out.gap(" ");
	}
	// The tokenizer gives an iframe's fallback as unparsed text.
	if (name !== "iframe") walk.nodes(children);
}
