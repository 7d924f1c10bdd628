import { FLATTENED } from "./blocks.ts";
import { withinLimits } from "./limits.ts";
import { isTexScript } from "./math.ts";
import { parse } from "./parse.ts";
import { sectionOf } from "./section.ts";
import { NO_SUCH_SECTION, selectSection } from "./select.ts";
import { applySheets } from "./style.ts";
import type { Node } from "./tree.ts";
import { collapse, find, HEADINGS, hasContent, isUnshown, textOf } from "./tree.ts";
import { linksOf } from "./urls.ts";
import { PageWalk } from "./walk.ts";
import { Writer } from "./writer.ts";

type Page = ReturnType<typeof readPage>;

/** A page with more text than this says something without its scripts. */
const MAX_SHELL_LENGTH = 300;
const REFRESH = /^\s*([\d.]+)[\s;,]+(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(\S.*))/is;

export function run(
	input: Uint8Array,
	{ url, fragment, isMarkdown }: { url: string; fragment: string; isMarkdown: boolean },
) {
	const text = new TextDecoder().decode(input);
	return isMarkdown ? selectSection({ markdown: text, notices: [] }, fragment) : toMarkdown(text, url, fragment);
}

/**
 * @param url The page's final URL, or empty to leave its links as written.
 * @param fragment As typed, without the `#`.
 */
export function toMarkdown(html: string, url: string, fragment = ""): { markdown: string; notices: string[] } {
	const page = readPage(html, url);
	// What follows `:~:` is text for a browser to highlight.
	const [id = ""] = fragment.split(":~:", 1);
	const section = id ? sectionOf(page.root, id) : undefined;
	const places = new Set<string | undefined>();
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

function convert(page: Page, nodes: Node[], isShown: (id: string) => boolean): { markdown: string; notices: string[] } {
	let walk = new PageWalk(page, nodes, isShown, false);
	if (!walk.hasBody && walk.leftOut.size > 0) walk = new PageWalk(page, nodes, isShown, true);
	if (page.isFlattened) walk.notices.add(FLATTENED);
	if (walk.hasRepeats) walk.leftOut.add("repeated links");
	if (walk.leftOut.size > 0) walk.notices.add(`Left out: ${[...walk.leftOut].join(", ")}.`);
	return { markdown: walk.out.finish(), notices: [...walk.notices] };
}

/** A page's tree, and what its head and scripts say about it. */
function readPage(html: string, url: string) {
	const { root, index, isFlattened } = parse(html);
	const all = (tag: string) => index.filter(({ name }) => name === tag);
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
 * @param markdown What it gives, without its title.
 */
function isFilledByScripts({ root, hasScripts, noscripts }: Page, markdown: string) {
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
