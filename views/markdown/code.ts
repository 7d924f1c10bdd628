import { unescape as percentDecode } from "node:querystring";
import { backticksFor } from "./escape.ts";
import { describeField } from "./forms.ts";
import { isAnchor } from "./links.ts";
import { formulaOf, scriptMarks } from "./math.ts";
import type { Walk } from "./rule.ts";
import type { Element, Node } from "./tree.ts";
import { BLOCKS, collapse, FIELDS, HOLDS, hasContent, isUnshown, PREFORMATTED, TRAITS, textOf } from "./tree.ts";
import type { Links } from "./urls.ts";
import { DELETED, HIDDEN, linkTo } from "./writer.ts";

/** Stands at each end of struck-out code. The parser removes the page's own NULs. */
const DELETION_EDGE = "\0";

const LANGUAGE_CLASS = /(?:^|\s)(?:language|lang|highlight-source|highlight)-([\w+#]+)/;
const NO_LANGUAGE = /^(?:default|none|text|plain|plaintext)$/;

/** Whether a highlighter marks this as holding line numbers, and it holds nothing else. */
export function isGutter(element: Element) {
	const { attributes, traits } = element;
	if (!(traits & TRAITS.gutter || "data-line-number" in attributes || "data-nosnippet" in attributes)) return false;
	// The same classes go on the wrappers of code, which may be a number too.
	return element.name !== "code" && element.name !== "pre" && /^[\d\s]*$/.test(textOf(element, 1000));
}

function languageOf(pre: Element) {
	const code = pre.children.find((child) => typeof child !== "string");
	for (const element of [code, pre, pre.parent, pre.parent?.parent]) {
		const language = LANGUAGE_CLASS.exec(element?.attributes.class ?? "")?.[1];
		if (language) return NO_LANGUAGE.test(language) ? undefined : language;
	}
}

/**
 * The text of code without its markup, and the links that were in it, each with its text.
 * @param keepsSpaces Whether it is preformatted.
 */
function codeOf(root: Element, links: Links, keepsSpaces: boolean) {
	let text = "";
	let isDeleting = false;
	/** What the last line holds so far. */
	let line: "nothing" | "spaces" | "text" = "nothing";
	const linked = new Map<string, string>();

	function add(piece: string) {
		if (!piece) return;
		text += piece;
		const lastLine = piece.includes("\n") ? piece.slice(piece.lastIndexOf("\n") + 1) : piece;
		if (!lastLine) line = "nothing";
		else if (line !== "text" || lastLine !== piece) line = /\S/.test(lastLine) ? "text" : "spaces";
	}

	function addNode(node: Node, at: number, siblings: Node[]) {
		if (typeof node === "string") return add(keepsSpaces ? node : node.replace(/[ \t\n\f]{2,}|[\t\n\f]/g, " "));
		const { name, attributes } = node;
		const next = siblings.at(at + 1);
		if (isUnshown(node) || (line !== "text" && isGutter(node))) return;
		if (name === "br") return add("\n");
		if (name === "img") return add(attributes.alt ?? "");
		if (name === "math") return add(formulaOf(node) ?? "");
		const field = FIELDS.has(name) && describeField(node, links);
		if (field) return add(field);
		const target = name === "a" && links.targetOf(attributes.href);
		const label = target ? collapse(textOf(node)) : "";
		if (target && !isAnchor(target) && !links.isSpelledBy(label, target)) {
			// An entry of a directory listing keeps its link. A long name there is cut short with `..>`.
			const path = keepsSpaces && line !== "text" && label ? `/${percentDecode(target)}` : "";
			const namesFile = label.endsWith("..>") ? path.includes(label.slice(0, -3)) : path.endsWith(`/${label}`);
			if (path && namesFile) return add(`[${label}](${target})`);
			if (!linked.has(target)) linked.set(target, label || "link");
		}
		const edge = !isDeleting && node.traits & TRAITS.struck ? DELETION_EDGE : "";
		const marks = name === "sup" || name === "sub" ? scriptMarks(node, next) : undefined;
		const isBlock = BLOCKS.has(name);
		if (isBlock && line !== "nothing") add("\n");
		if (edge) isDeleting = true;
		text += edge;
		if (marks) add(marks[0]);
		node.children.forEach(addNode);
		if (marks) add(marks[1]);
		text += edge;
		if (edge) isDeleting = false;
		if (isBlock && line !== "nothing" && !(typeof next === "string" && next.startsWith("\n"))) add("\n");
	}

	root.children.forEach(addNode);
	return { text, linked };
}

/** Code cannot hold a link, so one link goes around it, and several come after it. */
export function writeCode(walk: Walk, element: Element) {
	const { out } = walk;
	const isPreformatted = PREFORMATTED.has(element.name);
	if (!isPreformatted && element.holds & (HOLDS.pre | HOLDS.table | HOLDS.heading)) return walk.nodes(element.children);
	const word = !isPreformatted && element.children.length === 1 && element.children[0];
	if (typeof word === "string" && !/\s/.test(word)) {
		walk.hasBody = true;
		return out.inline(word, "code");
	}
	const { text, linked } = codeOf(element, walk.links, isPreformatted);
	for (const [target, label] of linked) if (walk.isRepeat(label, target, true)) linked.delete(target);
	const isBlock = !out.isOneLine && (isPreformatted || text.trim().includes("\n"));
	walk.hasBody ||= hasContent(text);
	if (isPreformatted) out.endParagraph();
	if (isBlock) writeFence(walk, isPreformatted ? text : text.replace(/^ | $/gm, ""), languageOf(element));
	else {
		const around = linked.size === 1 ? linked.keys().next().value : undefined;
		out.marked(around === undefined ? undefined : linkTo(around), () => {
			for (const [at, part] of text.split(DELETION_EDGE).entries())
				out.marked(at % 2 ? DELETED : undefined, () => writeSpans(walk, part, isPreformatted));
		});
		if (around !== undefined) linked.clear();
	}
	for (const [at, [target, label]] of [...linked].entries()) {
		out.text(at > 0 ? ", " : isBlock ? "Links: " : " (");
		out.marked(linkTo(target), () => out.text(label));
	}
	if (!isBlock && linked.size > 0) out.text(")");
	if (isBlock || isPreformatted) out.endParagraph();
}

function writeSpans({ out }: Walk, code: string, keepsSpaces: boolean) {
	for (const [at, line] of code.split("\n").entries()) {
		if (at > 0) out.lineBreak();
		if (line[0] === " ") out.gap(" ");
		const trimmed = keepsSpaces ? line.trim() : line.replace(/ {2,}/g, " ").replace(/^ | $/g, "");
		out.inline(trimmed.replace(/[^\S ]/g, " "), "code");
		if (line.at(-1) === " ") out.gap(" ");
	}
}

function writeFence({ out }: Walk, code: string, language = "") {
	const firstLine = code.lastIndexOf("\n", code.search(/\S/)) + 1;
	const lines = code.slice(firstLine).trimEnd().replaceAll("\xa0", " ").replace(/\0\0/g, "").replace(/\0/g, "~~");
	if (!lines) return out.endParagraph();
	// A fence cannot be marked as struck out or hidden, so a line before it is.
	if (out.marks.includes(DELETED) || out.marks.includes(HIDDEN)) out.text(" the code below");
	const fence = backticksFor(lines, 3);
	out.block(`${fence}${language}\n${lines}\n${fence}`);
}
