import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { DomUtils, parseDocument } from "htmlparser2";
import { toMarkdown } from "../views/markdown/convert.ts";
import { table, times } from "./rig.ts";

const SEED = 31;
const PAGES_PER_MANUAL = 10;

const hasClass = (element, pattern) => pattern.test(element.attribs?.class ?? "");

/** Each manual's main text is where its generator puts it. The converter is told nothing of that. */
export const MANUALS = [
	{
		debianPackage: "python3.11-doc",
		folder: "/usr/share/doc/python3.11/html",
		site: "https://docs.python.org/3.11/",
		mainOf: (document) => DomUtils.findOne((element) => element.attribs.role === "main", document),
		isNoise: (element) => hasClass(element, /^headerlink$/),
	},
	{
		debianPackage: "postgresql-doc-15",
		folder: "/usr/share/doc/postgresql-doc-15/html",
		site: "https://www.postgresql.org/docs/15/",
		mainOf: (document) => DomUtils.findOne((element) => element.name === "body", document),
		isNoise: (element) => hasClass(element, /^nav(header|footer)$/),
	},
];

const BREAKS = /^(p|div|section|h\d|li|dt|dd|tr|td|th|br|pre|table|blockquote|sup|sub)$/;
const collapse = (text) => text.replace(/\s+/g, " ").trim();
const wordsOf = (text) => text.match(/[\p{L}\p{N}]+/gu) ?? [];

/** The main text as a browser would copy it, and each block and span of code in it. */
function referenceOf(html, { mainOf, isNoise }) {
	const [blocks, spans] = [[], []];
	const textOf = (node, isCode) => {
		if (node.type === "text") return node.data.replace(/\s+/g, " ");
		if (node.type !== "tag" || isNoise(node)) return "";
		if (node.name === "pre") {
			blocks.push(DomUtils.textContent(node));
			return `\n${blocks.at(-1)}\n`;
		}
		const text = node.children.map((child) => textOf(child, isCode || node.name === "code")).join("");
		if (node.name === "code" && !isCode) spans.push(text);
		return BREAKS.test(node.name) ? `\n${text.trim()}\n` : text;
	};
	return { text: textOf(mainOf(parseDocument(html)), false).replace(/ *\n\s*\n/g, "\n"), blocks, spans };
}

/** Whether the lines of a block follow one another, all behind the same indent of a list or quotation. */
function hasBlock(lines, block) {
	const wanted = block
		.replaceAll("\xa0", " ")
		.replace(/^\s*\n/, "")
		.trimEnd()
		.split("\n")
		.map((line) => line.trimEnd());
	return lines.some((line, start) => {
		const indent = line.length - wanted[0].length;
		return line.endsWith(wanted[0]) && wanted.every((text, at) => lines[start + at]?.slice(indent) === text);
	});
}

export function measure(manual, path) {
	const html = readFileSync(join(manual.folder, path), "utf8");
	const { text, blocks, spans } = referenceOf(html, manual);
	const { markdown, notices } = toMarkdown(html, manual.site + path);
	// The words of a link's target must not stand in for lost ones.
	const visible = markdown.replace(/\]\((?:\/|https?:)[^\s)]*\)/g, "").replace(/<br>/g, " ");
	// A star or backtick in a word may be Markdown's, as in `list`s, or the text's own, as in 2*k.
	const [split, joined] = [visible, visible.replace(/(?<=\w)[`*]+(?=\w)/g, "")].map((form) =>
		Map.groupBy(wordsOf(form), String),
	);
	const isKept = (word) => [split, joined].map((unused) => unused.get(word)?.pop()).some(Boolean);
	const words = wordsOf(text);
	const lostWords = words.filter((word) => !isKept(word));
	const lines = markdown.split("\n").map((line) => line.trimEnd());
	const flat = collapse(markdown);
	const hasSpan = (span) => [span, span.replaceAll("|", "\\|")].some((form) => flat.includes(collapse(form)));
	const lostCode = [
		...blocks.filter((block) => !hasBlock(lines, block) && (block.trim().includes("\n") || !hasSpan(block))),
		...spans.filter((span) => !hasSpan(span)),
	];
	const tokens = (string) => countTokens(string, { disallowedSpecial: new Set() });
	return {
		lostWords,
		lostCode,
		counts: [
			words.length,
			lostWords.length,
			blocks.length + spans.length,
			lostCode.length,
			tokens(text),
			tokens([markdown, ...notices].join("\n")),
		],
	};
}

function sampleOf({ folder }, count, seed) {
	const paths = readdirSync(folder, { recursive: true })
		.filter((path) => path.endsWith(".html"))
		.sort();
	let state = seed;
	return Array.from({ length: count }, () => {
		state = (state * 48_271) % 2_147_483_647;
		return paths.splice(state % paths.length, 1)[0];
	});
}

export async function pages() {
	const missing = MANUALS.filter(({ folder }) => !existsSync(folder)).map(({ debianPackage }) => debianPackage);
	if (missing.length > 0) return console.log(`\nSkipped Markdown of real pages: install ${missing.join(" and ")}.`);
	const row = table(
		"Markdown of real pages, against their main text",
		"Page",
		"Words kept",
		"Code kept",
		"Text tokens",
		"Markdown tokens",
		"Ratio",
	);
	const print = (title, [words, lostWords, code, lostCode, textTokens, tokens]) =>
		row(
			title,
			`${(100 - (100 * lostWords) / words).toFixed(1)}%`,
			`${code - lostCode}/${code}`,
			textTokens,
			tokens,
			times(tokens / textTokens),
		);
	const measured = MANUALS.flatMap((manual) =>
		sampleOf(manual, PAGES_PER_MANUAL, SEED).map((path) => ({
			title: `${manual.debianPackage} ${path}`,
			...measure(manual, path),
		})),
	);
	const sum = (some) => some.reduce((totals, { counts }) => counts.map((count, at) => count + (totals[at] ?? 0)), []);
	for (const { title, counts } of measured) print(title, counts);
	print("All", sum(measured));
	// An index is nothing but links, whose targets its text does not count.
	print("All but alphabetical indexes", sum(measured.filter(({ title }) => !/genindex|bookindex/.test(title))));
}
