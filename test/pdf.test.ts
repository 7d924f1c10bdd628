import { describe, expect, test, vi } from "vitest";
import { outlineOf } from "../views/markdown/outline.js";
import { pdfToMarkdown } from "../views/pdf/convert.js";
import { pdfFrom, pdfOf, textAt } from "./support/pdf.ts";

const drawn = async (...operators) =>
	(await pdfToMarkdown(pdfFrom([{ content: operators.join("") }]))).markdown.replace("# Page 1\n", "");
const goodPage = { content: textAt(72, 700, "good") };
const brokenPage = { content: "/Missing Do " };
const japanesePage = {
	content: textAt(72, 700, "\x82\xa0", 12, "F2"),
	fonts: `/F2 << /Type /Font /Subtype /Type0 /BaseFont /Ryumin-Light /Encoding /90ms-RKSJ-H /DescendantFonts [<< /Type /Font
		/Subtype /CIDFontType0 /BaseFont /Ryumin-Light /CIDSystemInfo << /Registry (Adobe) /Ordering (Japan1) /Supplement 2 >> >>] >>`,
};

describe("a PDF's text", () => {
	test("has its lines, its paragraphs and a heading for each page", async () => {
		expect(await pdfToMarkdown(pdfOf(["Café (one)\ntwo\n\nthree", "four"]))).toEqual({
			markdown: "# Page 1\nCafé (one)\ntwo\n\nthree\n\n# Page 2\nfour",
			notices: [],
		});
	});

	test("is whole for a long page", async () => {
		const text = Array.from({ length: 1200 }, (_, n) => `line ${n}`).join("\n");
		expect((await pdfToMarkdown(pdfOf([text]))).markdown).toBe(`# Page 1\n${text}`);
	});

	test("reads from the top, whatever was drawn first", async () => {
		expect(await drawn(textAt(72, 672, "c"), textAt(72, 700, "a"), textAt(72, 686, "b"))).toBe("a\nb\nc");
	});

	test("reads one column after the other, and then a footer that was drawn first", async () => {
		const column = (x, name) => textAt(x, 700, `${name} 1`) + textAt(x, 686, `${name} 2`) + textAt(x, 672, `${name} 3`);
		expect(await drawn(textAt(320, 40, "footer"), column(72, "left"), column(320, "right"))).toBe(
			"left 1\nleft 2\nleft 3\n\nright 1\nright 2\nright 3\n\nfooter",
		);
	});

	test("keeps a table's row on one line", async () => {
		expect(await drawn(textAt(72, 700, "unit price"), textAt(300, 700, "12"))).toBe("unit price  12");
	});

	test("reads a turned page", async () => {
		expect(await drawn("0 1 -1 0 600 0 cm ", textAt(72, 486, "two"), textAt(72, 500, "one"))).toBe("one\ntwo");
	});

	test.each([
		[705, "10^6"],
		[697, "10_6"],
	])("marks small text at height %i as %s", async (y, expected) => {
		expect(await drawn(textAt(72, 700, "10"), textAt(85.4, y, "6", 8))).toBe(expected);
	});

	test("cannot add to the outline or hide a page from it", async () => {
		const { markdown } = await pdfToMarkdown(pdfOf(["# comment\n```", "b"]));
		expect(outlineOf(markdown, 100)).toBe("1:# Page 1\n5:# Page 2");
	});

	test("has the values of form fields", async () => {
		const entries = "/Annots [<< /Type /Annot /Subtype /Widget /FT /Tx /T (city) /V (Oslo) /Rect [0 0 9 9] >>]";
		expect((await pdfToMarkdown(pdfFrom([{ ...goodPage, entries }]))).markdown).toBe(
			'# Page 1\ngood\n[field city="Oslo"]',
		);
	});
});

describe("a PDF that is read in part", () => {
	test("names the pages with no text", async () => {
		expect(await pdfToMarkdown(pdfOf(["", "a", "", "", ""]))).toEqual({
			markdown: "# Page 2\na",
			notices: ["No text (blank, scanned or unreadable) on pages 1, 3-5."],
		});
	});

	test("names only the first of many such pages", async () => {
		const { notices } = await pdfToMarkdown(pdfOf(Array.from({ length: 40 }, (_, n) => (n % 2 ? "" : "a"))));
		expect(notices).toEqual([
			"No text (blank, scanned or unreadable) on pages 2, 4, 6, 8, 10, 12, 14, 16… (20 in all).",
		]);
	});

	test("names a damaged page, and reads past the damage", async () => {
		expect(await pdfToMarkdown(pdfFrom([goodPage, { content: brokenPage.content + goodPage.content }]))).toEqual({
			markdown: "# Page 1\ngood\n\n# Page 2\ngood",
			notices: ["Damaged, so text may be missing or wrong: page 2."],
		});
	});

	test("says that its end is missing", async () => {
		expect((await pdfToMarkdown(pdfOf(["a"]).subarray(0, -8))).notices).toEqual([
			"The PDF is cut short, so text may be missing.",
		]);
	});

	test("says that a font cannot be read", async () => {
		expect((await pdfToMarkdown(pdfFrom([goodPage, japanesePage]))).notices).toContain(
			"Text in a font encoding that cannot be read here is missing.",
		);
	});
});

describe("a PDF with no result", () => {
	const key = `<${"ab".repeat(32)}>`;
	const trailer = `/ID [<01> <01>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O ${key} /U ${key} >>`;

	test.each([
		["a scan", pdfOf(["", ""]), /no text; it may be a scan/],
		["encrypted", pdfFrom([goodPage], { trailer }), /encrypted/],
		["cut in half", pdfOf(["a"]).subarray(0, 200), /damaged/],
		["empty", Buffer.alloc(0), /damaged/],
		["damaged on every page", pdfFrom([brokenPage]), /damaged/],
		["all in a font that cannot be read", pdfFrom([japanesePage]), /font encoding/],
	])("says that it is %s", async (_title, bytes, reason) => {
		await expect(pdfToMarkdown(bytes)).rejects.toThrow(reason);
	});
});

describe("reading a PDF", () => {
	test("leaves the caller its bytes", async () => {
		const bytes = new Uint8Array(pdfOf(["a"]));
		await pdfToMarkdown(bytes);
		expect(Buffer.from(bytes)).toEqual(pdfOf(["a"]));
	});

	test("prints nothing, runs no script and fetches nothing", async () => {
		const spies = ["log", "info", "warn", "error"].map((method) => vi.spyOn(console, method));
		spies.push(vi.spyOn(globalThis, "fetch").mockRejectedValue(new Error("fetched")));
		const catalog = "/OpenAction << /S /JavaScript /JS (console.log\\(1\\)) >>";
		await pdfToMarkdown(pdfFrom([goodPage, brokenPage, japanesePage], { catalog }).subarray(0, -20));
		const calls = spies.flatMap((spy) => spy.mock.calls);
		vi.restoreAllMocks();
		expect(calls).toEqual([]);
	});
});

test("the dots of a table of contents become one mark", async () => {
	expect((await pdfToMarkdown(pdfOf([`Index${" .".repeat(30)} 149`]))).markdown).toBe("# Page 1\nIndex … 149");
});
