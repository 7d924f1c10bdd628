import { FLATTENED } from "./blocks.js";
import { withinLimits } from "./limits.js";
import { linksOf } from "./links.js";
import { isTexScript } from "./math.js";
import { parse } from "./parse.js";
import { sectionOf } from "./section.js";
import { NO_SUCH_SECTION, selectSection } from "./select.js";
import { applySheets } from "./style.js";
import { collapse, find, HEADINGS, hasContent, isUnshown, textOf } from "./tree.js";
import { Walk } from "./walk.js";
import { Writer } from "./writer.js";

/** @import { Node } from "./tree.js" */
/** @typedef {ReturnType<typeof readPage>} Page */

/** A page with more text than this says something without its scripts. */
const MAX_SHELL_LENGTH = 300;
const REFRESH = /^\s*([\d.]+)[\s;,]+(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(\S.*))/is;

/** @param {Uint8Array} input @param {{ url: string, fragment: string, isMarkdown: boolean }} options */
export function run(input, { url, fragment, isMarkdown }) {
	const text = new TextDecoder().decode(input);
	return isMarkdown ? selectSection({ markdown: text, notices: [] }, fragment) : toMarkdown(text, url, fragment);
}

/**
 * @param {string} html
 * @param {string} url The page's final URL, or empty to leave its links as written.
 * @param {string} [fragment] As typed, without the `#`.
 * @returns {{ markdown: string, notices: string[] }}
 */
export function toMarkdown(html, url, fragment = "") {
	const page = readPage(html, url);
	// What follows `:~:` is text for a browser to highlight.
	const [id = ""] = fragment.split(":~:", 1);
	const section = id ? sectionOf(page.root, id) : undefined;
	const places = new Set();
	// The test passes nothing, so it sees every element.
	if (section)
		find({ ...page.root, children: section }, ({ attributes }) => !places.add(attributes.id).add(attributes.name));
	const part = section && convert(page, section, (place) => places.has(place));
	if (part?.markdown) return withinLimits(part.markdown, part.notices);

	const { markdown, notices } = convert(page, page.root.children, () => url !== "");
	if (section) notices.unshift("The #fragment names an empty element, so this is the whole page.");
	else if (id && id !== "top") notices.unshift(NO_SUCH_SECTION);
	const [, seconds, ...spellings] = REFRESH.exec(page.refresh?.content ?? "") ?? [];
	const target = spellings.find(Boolean);
	const redirect =
		target && `Redirects${Number(seconds) > 0 ? ` after ${seconds} s` : ""} to ${page.links.resolve(target)}`;
	if (!redirect && isFilledByScripts(page, markdown))
		notices.push("Scripts seem to fill this page, and none were run.");
	else if (!markdown && !redirect && !page.title) throw new Error("the page has no text");
	const preamble = new Writer();
	preamble.text(page.isTitleRepeated ? "" : page.title);
	preamble.endParagraph();
	preamble.text(redirect ?? "", "verbatim");
	return withinLimits([preamble.finish(), markdown].filter(Boolean).join("\n\n"), notices);
}

/** @type {(page: Page, nodes: Node[], isShown: (id: string) => boolean) => { markdown: string, notices: string[] }} */
function convert(page, nodes, isShown) {
	let walk = new Walk(page, nodes, isShown, false);
	if (!walk.hasBody && walk.leftOut.size > 0) walk = new Walk(page, nodes, isShown, true);
	if (page.isFlattened) walk.notices.add(FLATTENED);
	if (walk.hasRepeats) walk.leftOut.add("repeated links");
	if (walk.leftOut.size > 0) walk.notices.add(`Left out: ${[...walk.leftOut].join(", ")}.`);
	return { markdown: walk.out.finish(), notices: [...walk.notices] };
}

/**
 * A page's tree, and what its head and scripts say about it.
 * @param {string} html
 * @param {string} url
 */
function readPage(html, url) {
	const { root, index, isFlattened } = parse(html);
	/** @param {string} tag */
	const all = (tag) => index.filter(({ name }) => name === tag);
	const scripts = all("script");
	applySheets(root, all("style"));
	const title = collapse(textOf(all("title").find(isUnshown) ?? ""));
	const heading = title && find(root, ({ name }) => HEADINGS.has(name));
	return {
		root,
		isFlattened,
		links: linksOf(url, all("base").find(({ attributes }) => attributes.href)?.attributes.href),
		title,
		isTitleRepeated: Boolean(heading && collapse(textOf(heading)).includes(title)),
		refresh: all("meta").find(({ attributes }) => /^refresh$/i.test(attributes["http-equiv"] ?? ""))?.attributes,
		namedForms: new Set(index.map(({ attributes }) => attributes.form)),
		noscripts: all("noscript"),
		hasTexScripts: scripts.some(isTexScript),
		hasScripts: scripts.some(({ attributes }) => /^$|module|script/i.test(attributes.type ?? "")),
	};
}

/**
 * Whether the page is a shell: scripts, next to no text, and a sign that more is meant to come.
 * @param {Page} page
 * @param {string} markdown What it gives, without its title.
 */
function isFilledByScripts({ root, hasScripts, noscripts }, markdown) {
	if (!hasScripts) return false;
	const noscriptLength = noscripts.reduce((sum, noscript) => sum + collapse(textOf(noscript, 2000)).length, 0);
	if (markdown.length - noscriptLength > MAX_SHELL_LENGTH) return false;
	if (markdown === "" || noscriptLength > 0 || /\bloading\b/i.test(markdown)) return true;
	// A short page with a form to post is whole as it is: a login, mostly.
	if (markdown.includes("[form POST ")) return false;
	const mount = find(
		root,
		(box) => !hasContent(box) && (box.name === "div" ? box.attributes.id : /^main$|-/.test(box.name)),
	);
	return mount !== undefined;
}
