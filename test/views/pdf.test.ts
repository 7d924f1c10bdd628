import { describe, expect, test, vi } from "vitest";
import { outlineOf } from "../../views/markdown/outline.ts";
import { pdfToMarkdown } from "../../views/pdf/convert.ts";
import { font, linkOver, pdfFrom, pdfOf, textAt } from "../support/pdf.ts";

const drawn = async (...operators) =>
	(await pdfToMarkdown(pdfFrom([{ content: operators.join("") }]))).markdown.replace("# Page 1\n", "");
const shown = async (page) => (await pdfToMarkdown(pdfFrom([page]))).markdown.replace("# Page 1\n", "");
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

describe("a PDF's table", () => {
	const ROWS = [
		["Date", "Item", "Debit", "Credit"],
		["1 May", "Rent for the flat", "900.00", ""],
		["2 May", "Pay", "", "2,500.00"],
		["3 May", "Tea", "4.50", ""],
	];
	const LEFTS = [72, 140, 300, 420];
	const cellsAt = (place) =>
		ROWS.map((row, line) => row.map((text, at) => text && textAt(place(at, text, line), 700 - 14 * line, text)));
	const leftAligned = cellsAt((at) => LEFTS[at]);
	const cellsIn = (text) => text.split("\n").map((line) => line.split("|").map((cell) => cell.trim()));
	const expected = ROWS.map((row) => row.slice(0, row.findLastIndex(Boolean) + 1));

	test.each([
		["aligned left", leftAligned],
		["aligned right", cellsAt((at, text) => LEFTS[at] + (at > 1 ? 60 - 6 * text.length : 0))],
		[
			"aligned right under titles at the left",
			cellsAt((at, text, line) => LEFTS[at] + (at > 1 && line ? 95 - 6 * text.length : 0)),
		],
		["drawn column by column", LEFTS.map((_, at) => leftAligned.map((row) => row[at]))],
		["drawn from right to left", leftAligned.map((row) => row.toReversed())],
	])("keeps debits and credits apart when they are %s", async (_title, cells) => {
		expect(cellsIn(await drawn(...cells.flat()))).toEqual(expected);
	});

	test("puts a cell under its title", async () => {
		const [titles, , credit] = (await drawn(...leftAligned.flat())).split("\n");
		expect(credit.indexOf("2,500.00")).toBe(titles.indexOf("Credit"));
	});

	test("keeps a row whole when a cell in it has two lines", async () => {
		const wrapped = [
			textAt(72, 644, "4 May"),
			textAt(140, 644, "Refund of"),
			textAt(140, 630, "a fee"),
			textAt(420, 644, "7"),
		];
		expect(cellsIn(await drawn(...leftAligned.flat(), ...wrapped)).slice(4)).toEqual([
			["4 May", "Refund of", "", "7"],
			["", "a fee"],
		]);
	});

	test("keeps an amount apart from a description that comes close to it", async () => {
		const crowded = [textAt(72, 644, "4 May"), textAt(140, 644, "n".repeat(23)), textAt(302, 644, "7.00")];
		expect(cellsIn(await drawn(...leftAligned.flat(), ...crowded)).at(-1)).toEqual(["4 May", "n".repeat(23), "7.00"]);
	});

	test("has no borders if no row skips a column", async () => {
		expect(await drawn(...leftAligned.slice(0, 2).flatMap((row) => row.slice(0, 3)))).toMatch(
			/^Date +Item +Debit\n1 May +Rent for the flat +900\.00$/,
		);
	});

	test("is not made of loosely justified text", async () => {
		const line = (y, words) => Object.entries(words).map(([text, x]) => textAt(x, y, text));
		const loose = [
			line(700, { "Six routines make it": 72, up: 200, and: 240 }),
			line(686, { so: 72, do: 110, "these others here": 150 }),
		];
		expect(await drawn(...loose.flat())).not.toContain("|");
	});
});

describe("a PDF's code", () => {
	const CODE = ["def f(x):", "    if x:", "        y  = 1    # one", "", "    return y"];
	const fonts = font("F2", "Courier");

	test.each([
		["spaces", (line, y) => textAt(72, y, line, 10, "F2")],
		["position", (line, y) => textAt(72 + 6 * line.search(/\S/), y, line.trim(), 10, "F2")],
	])("keeps an indent that is drawn by %s", async (_title, draw) => {
		const content = CODE.map((line, at) => line && draw(line, 700 - 12 * at)).join("");
		expect(await shown({ content, fonts })).toBe(CODE.join("\n"));
	});

	test("keeps its indent in a proportional font", async () => {
		expect(await drawn(textAt(72, 700, "if x:"), textAt(96, 686, "go()"))).toBe("if x:\n    go()");
	});

	test("cannot hide a page behind an indented fence", async () => {
		const { markdown } = await pdfToMarkdown(pdfOf(["a\n    ```", "b"]));
		expect(outlineOf(markdown, 100)).toBe("1:# Page 1\n5:# Page 2");
	});
});

describe("a PDF's link", () => {
	const url = "https://example.test/guide";
	const linked = (text, ...links) => shown({ content: textAt(72, 700, text), entries: `/Annots [${links.join(" ")}]` });

	test("has its text and its URL", async () => {
		expect(await linked("See the user guide, please.", linkOver(115, 700, 57, url))).toBe(
			`See the [user guide](${url}), please.`,
		);
	});

	test("is not added if the page spells it out", async () => {
		expect(await linked("example.test/guide", linkOver(72, 700, 100, url))).toBe("example.test/guide");
	});

	test("is given once on a page", async () => {
		expect(await linked("one two", linkOver(72, 700, 20, url), linkOver(95, 700, 20, url))).toBe(`[one](${url}) two`);
	});

	test("follows the text if it is over none", async () => {
		expect(await linked("logo", linkOver(72, 300, 50, `${url}(1)`))).toBe(`logo\n<${url}%281%29>`);
	});
});

describe("a PDF's letters", () => {
	test.each([
		["Möller", "(M\xa8) 444 (oller)"],
		["café", "(cafe) 444 (\xb4)"],
		["an école", "(an \xb4) 444 (ecole)"],
		["naïve", "(na\xa8) 305 (\x80ve)"],
		["a `b ^c", "(a `b ^c)"],
	])("read %s from %j", async (expected, pieces) => {
		const content = `BT /F2 12 Tf 72 700 Td [${pieces}] TJ ET`;
		expect(await shown({ content, fonts: font("F2", "Helvetica", "/dotlessi") })).toBe(expected);
	});

	const ALEF = 0x5d0;
	const glyphs = Array.from({ length: 27 }, (_, at) => `/uni0${(ALEF + at).toString(16).toUpperCase()}`).join(" ");
	const widths = `/FirstChar 32 /LastChar 154 /Widths [${"500 ".repeat(123)}] /Encoding <<`;
	const fonts = (font("F2", "Plain", glyphs) + font("F3", "Bold", glyphs)).replaceAll("/Encoding <<", widths);
	const inGlyphs = (text) =>
		/[א-ת]/.test(text)
			? String.fromCharCode(
					...[...text]
						.reverse()
						.map((letter) => (letter >= "א" ? letter.charCodeAt(0) - ALEF + 128 : letter.charCodeAt(0))),
				)
			: text;
	/** Draws pieces that are given from left to right, in two fonts by turns. */
	const operatorsOf = (pieces) =>
		pieces.map((text, at) =>
			textAt(78 + 6 * ["", ...pieces.slice(0, at)].join(" ").length, 700, inGlyphs(text), 12, at % 2 ? "F3" : "F2"),
		);

	test.each([
		["שלום לכם עולם יפה מאוד", ["יפה מאוד", "עולם", "שלום לכם"]],
		["שלום לכם New York יפה מאוד", ["יפה מאוד", "New", "York", "שלום לכם"]],
		["they say שלום עולם to everyone", ["they say", "עולם", "שלום", "to everyone"]],
	])("keep the order of %s across fonts, whichever end is drawn first", async (expected, pieces) => {
		for (const operators of [operatorsOf(pieces), operatorsOf(pieces).reverse()])
			expect(await shown({ content: operators.join(""), fonts })).toBe(expected);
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
