import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import { gunzipSync } from "node:zlib";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { pdfToMarkdown } from "../views/pdf/convert.ts";
import { table, times } from "./rig.ts";

/** A manual from each of these Debian packages. They are typeset by Texinfo, LaTeX, Sphinx, DocBook and groff. */
const MANUALS = {
	"asymptote-doc": "/usr/share/doc/asymptote/asymptote.pdf",
	"bash-doc": "/usr/share/doc/bash/bash.pdf",
	"debian-faq": "/usr/share/doc/debian/FAQ/debian-faq.en.pdf.gz",
	"debian-policy": "/usr/share/doc/debian-policy/policy.pdf.gz",
	"debian-reference-en": "/usr/share/debian-reference/debian-reference.en.pdf",
	"developers-reference": "/usr/share/developers-reference/developers-reference.pdf",
	"gnuplot-doc": "/usr/share/doc/gnuplot/gnuplot.pdf",
	"maint-guide": "/usr/share/doc/maint-guide/maint-guide.en.pdf",
	"r-doc-pdf": "/usr/share/R/doc/manual/R-intro.pdf",
};

const wordsOf = (text) => text.normalize("NFKC").match(/[\p{L}\p{N}]+/gu) ?? [];
const tokensOf = (text) => countTokens(text, { disallowedSpecial: new Set() });

/** pdftotext joins a word that a hyphen splits at a line's end. We keep the lines, so such a word counts as lost. */
async function measure(path) {
	const bytes = path.endsWith(".gz") ? gunzipSync(readFileSync(path)) : readFileSync(path);
	const reference = execFileSync("pdftotext", ["-q", "-", "-"], { input: bytes, encoding: "utf8", maxBuffer: 2 ** 28 });
	const { markdown } = await pdfToMarkdown(bytes);
	// The words of a link's target must not stand in for lost ones.
	const unused = Map.groupBy(wordsOf(markdown.replace(/\]\([a-z]+:[^\s)]*\)|^<[a-z]+:\S*>$/gm, " ")), String);
	const words = wordsOf(reference);
	const kept = words.filter((word) => unused.get(word)?.pop());
	return [words.length, kept.length, tokensOf(reference), tokensOf(markdown)];
}

export async function pdfs() {
	const needed = { ...MANUALS, "poppler-utils": "/usr/bin/pdftotext" };
	const missing = Object.keys(needed).filter((name) => !existsSync(needed[name]));
	if (missing.length > 0) return console.log(`\nSkipped the text of real PDFs: install ${missing.join(" ")}.`);
	const row = table(
		"Text of real PDFs, against pdftotext",
		"PDF",
		"Words kept",
		"pdftotext tokens",
		"Tool tokens",
		"Ratio",
	);
	const print = (title, [words, kept, theirs, ours]) =>
		row(title, `${((100 * kept) / words).toFixed(1)}%`, theirs, ours, times(ours / theirs));
	let totals = [0, 0, 0, 0];
	for (const path of Object.values(MANUALS)) {
		const counts = await measure(path);
		print(basename(path, ".gz"), counts);
		totals = totals.map((total, at) => total + counts[at]);
	}
	print("All", totals);
}
