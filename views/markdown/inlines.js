import { HARD_SPACE } from "./engine.js";
import { isAnchor, percentDecoded } from "./links.js";
import { closest, collapse, find, HOLDS, isAllCode, textOf } from "./tree.js";
import { escapeHtml, linkTo, VERBATIM } from "./writer.js";

/**
 * @import { Element } from "./tree.js"
 * @import { Walk } from "./walk.js"
 */

const PERMALINK_TEXT = /^(?:[\s\u200b¶§#🔗⚓↩]|\p{Variation_Selector})*$/u;

/**
 * @param {Walk} walk
 * @param {Element} link
 */
export function writeLink(walk, link) {
	const { attributes, children, holds } = link;
	const target = walk.links.targetOf(attributes.href);
	if (!target) return walk.nodes(children);
	const text = textOf(link, target.length + 300).trim();
	if (isAnchor(target)) {
		if (!(holds & HOLDS.object) && PERMALINK_TEXT.test(text)) return;
		if (target === "#" || walk.isShown(percentDecoded(target.slice(1)))) return walk.nodes(children);
	}
	if (children.length === 1 && !(holds & HOLDS.object) && walk.links.isSpelledBy(text, target) && text.length < 300)
		return walk.literal(textOf(link));
	if (walk.repeats.has(text, target, isAllCode(link))) return walk.nodes(children);
	const mark = linkTo(target);
	walk.marked(mark, () => {
		walk.nodes(children);
		if (!mark.isWritten) walk.out.text(attributes["aria-label"]?.trim() || attributes.title?.trim() || "link");
	});
}

/**
 * @param {Walk} walk
 * @param {Element} image
 */
export function writeImage(walk, image) {
	const { attributes } = image;
	const link = closest(image, (outer) => outer.name === "a" && outer.attributes.href);
	const { alt, src = "", "data-src": lazySrc } = attributes;
	const label = collapse(alt ?? "");
	// An empty alt marks a decoration, but one in a link would take the link with it.
	if (!label && (alt !== undefined || isInvisible(attributes)) && (!link || link.holds & HOLDS.text)) return;
	const source = walk.links.resolve(lazySrc && /^(data:|$)/.test(src) ? lazySrc : src);
	walk.hasBody = true;
	if (!src && !lazySrc) walk.out.text(label);
	else walk.out.inline(`<img alt="${escapeHtml(label || "image")}" src="${escapeHtml(source)}">`);
}

/** @param {Record<string, string>} attributes */
const isInvisible = ({ width, height }) => [width, height].some((size) => size === "0" || size === "1");

/**
 * A frame, a video and the like, as a link.
 * @param {Walk} walk
 * @param {Element} element
 */
export function writeEmbedded(walk, element) {
	const { name, attributes, children } = element;
	const inner = name === "video" || name === "audio" ? find(element, (child) => child.attributes.src) : undefined;
	const source = attributes.src ?? attributes.data ?? inner?.attributes.src;
	const target = source && source !== "about:blank" && !isInvisible(attributes) && walk.links.targetOf(source);
	if (target) {
		walk.hasBody = true;
		walk.out.gap(" ");
		walk.marked(linkTo(target), () => walk.out.text(attributes.title ? `${name}: ${attributes.title}` : name));
		walk.out.gap(" ");
	}
	// The tokenizer gives an iframe's fallback as unparsed text.
	if (name !== "iframe") walk.nodes(children);
}

/**
 * A field or a form's tag, with every space of its values.
 * @param {Walk} walk
 * @param {string} description
 */
export function writeControl(walk, description) {
	walk.hasBody = true;
	walk.out.gap(" ");
	walk.out.inline(escapeHtml(description.replace(/[ \t\n\f]/g, HARD_SPACE)), VERBATIM);
	walk.out.gap(" ");
}
