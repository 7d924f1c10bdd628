import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { reply, startServer } from "../../test-server.ts";
import { csvToJson } from "../../views/data/csv.ts";
import { call, property, read, utf16 } from "../support/harness.ts";

const [CSV, TSV] = ["text/csv", "text/tab-separated-values"];
const get = async (text, args, type = CSV, path = "") =>
	call({ url: (await startServer(reply(text, type))).url + path, ...args });
const filtered = async (text, type?, path?) => (await get(text, { response: { jq: "." } }, type, path)).body;

const CLEAN = "id,name\n007,Zoë\n2,Bo\n";
const ROWS = [
	{ id: "007", name: "Zoë" },
	{ id: "2", name: "Bo" },
];

describe("a table", () => {
	test.each([
		[CSV, ""],
		["application/csv; header=present", ""],
		["text/plain", "/a.csv"],
		["application/octet-stream", "/A.CSV?v=1"],
		["application/vnd.ms-excel", "/a.csv"],
		[TSV, ""],
		["text/plain", "/a.tsv"],
	])("is read as %s at %j", async (type, path) => {
		const text = /tab|tsv/.test(type + path) ? CLEAN.replaceAll(",", "\t") : CLEAN;
		expect(await filtered(text, type, path)).toEqual({ jqInput: "csv", json: ROWS });
	});

	test.each(["/a.csv/notes", "/notes?file=a.csv"])("is not guessed at %s", async (path) => {
		expect(await filtered(CLEAN, "text/plain", path)).toEqual({ jqInput: "text", json: CLEAN });
	});

	test.each(["application/json", "text/plain", CSV])("is not the JSON that %s brings from a.csv", async (type) => {
		expect((await filtered('{"state":"pending"}', type, "/a.csv")).json).toEqual({ state: "pending" });
	});

	test.each([
		["a BOM", `\ufeff${CLEAN}`],
		["UTF-16", utf16(CLEAN)],
		["semicolons", CLEAN.replaceAll(",", ";")],
		["tabs", CLEAN.replaceAll(",", "\t")],
		["bars", CLEAN.replaceAll(",", "|")],
		["a space after each comma", 'id, name\n007,"Zoë"\n2, Bo\n'],
		["spaces around its names", " id ,name \n007,Zoë\n2,Bo\n"],
		["CRLF", CLEAN.replaceAll("\n", "\r\n")],
		["mixed line ends", "id,name\r\n007,Zoë\r2,Bo\n"],
		["no last line end", CLEAN.trim()],
		["blank rows", "\n \n;\nid;name\n\n007;Zoë\n;\n \n2;Bo\n\n"],
		["Excel's sep= line", "sep=:\r\nid:name\r\n007:Zoë\r\n2:Bo\r\n"],
		["empty columns with no name", ",id,name,,\n,007,Zoë,,\n,2,Bo,,\n"],
	])("with %s reads as a clean one", async (_title, text) => {
		expect((await filtered(text)).json).toEqual(ROWS);
	});

	test.each([
		["nothing", "", []],
		["a header alone", "id,name\n", []],
		["one column of numbers", "id\n1\n2.50\n", [{ id: "1" }, { id: "2.50" }]],
		["one column with commas in quotes", 'n\n"a, b"\n"c,d"\n', [{ n: "a, b" }, { n: "c,d" }]],
		["one column whose name has a comma", '"a,b"\n1\n', [{ "a,b": "1" }]],
		["one column with a semicolon", "n\na;b;c;d;e\nf\n", [{ n: "a;b;c;d;e" }, { n: "f" }]],
		["one column with a blank row", "n\n\na\nb\n", [{ n: "a" }, { n: "b" }]],
		["decimal commas", "item;price, EUR\ntea;1,5\n", [{ item: "tea", "price, EUR": "1,5" }]],
		["more semicolons than commas", "id,tags\n1,a;b;c;d\n", [{ id: "1", tags: "a;b;c;d" }]],
		["quotes and lines in a value", 'a,b\n"x ""y""\r\nz",5" \n', [{ a: 'x "y"\nz', b: '5" ' }]],
		["row labels in a first column with no name", ",a\n0,x\n", [{ "": "0", a: "x" }]],
	])("of %s is read", async (_title, text, json) => {
		expect(await filtered(text)).toEqual({ jqInput: "csv", json });
	});

	test("of one column in TSV keeps its commas", async () => {
		expect((await filtered("n\na, b\nc, d\n", TSV)).json).toEqual([{ n: "a, b" }, { n: "c, d" }]);
	});

	test("keeps a column named __proto__", async () => {
		const { body } = await get("__proto__,2,1\na,b,c\n", { response: { jq: ".[0] | [keys_unsorted, [.[]]] | add" } });
		expect(body.json).toEqual(["__proto__", "2", "1", "a", "b", "c"]);
	});

	test.each([
		["a long row", 'a,b\n"x\ny",1\n\nhush,2,\n', /line 5 has 3 fields.*line 1.* has 2/],
		["a short row", "sep=;\na;b\nhush\n", /line 3 has 1 field,.*line 2.* has 2/],
		["a repeated name", "\nhush,b,hush\n1,2,3\n", /line 2.*columns 1 and 3.*same name/],
		["a value under no name", "a,,c\n1,hush,3\n", /line 2.*column 2.*no name/],
		["a title", "hush\n\na,b\n1,2\n", /line 3.*title/],
		["a title over semicolons", "hush\nof today\na;b\n1;2\n", /line 3.*title/],
		["a title that a spreadsheet padded", "hush,\na,b\n1,2\n", /line 2.*title/],
		["a quote that is not closed", 'a,b\n1,2\n3,"hush\n', /line 3.*quote/],
		["text after a closing quote", 'a,b\n1,"hush"x\n2,"y"\n', /line 2.*quote/],
		["a title over one column", 'hush\n""\nid\n1\n2\n', /line 1.*title/],
		["a space before a quote", 'a, b\n1, "hush"\n', /line 2.*space before.*quote/],
		["no header", "101\n102\n", /line 1.*only numbers/],
	])("with %s is an error that names the line and quotes no cell", async (_title, text, reason) => {
		const { jqError, json } = await filtered(text);
		expect([jqError, json]).toEqual([expect.stringMatching(reason), undefined]);
		expect(jqError).not.toContain("hush");
	});

	test("that would swell by its long names is an error", async () => {
		expect((await filtered(`${"n".repeat(100_000)}\n${"1\n".repeat(100_000)}`)).jqError).toMatch(/64 MiB/);
	});

	test("is read back as it was written, whatever its values and its separator", async () => {
		const value = fc.string({ unit: fc.constantFrom(...'a1é ,;\t|"\n') });
		const table = fc.array(fc.tuple(value, value), { maxLength: 15 });
		const readsBack = fc.property(table, fc.constantFrom(...",;\t|"), (rows, separator) => {
			const quoted = (text) =>
				/["\n]/.test(text) || text.includes(separator) ? `"${text.replaceAll('"', '""')}"` : text;
			const lines = [["n", "a", "b"], ...rows.map((row) => ["x", ...row])].map((row) =>
				row.map(quoted).join(separator),
			);
			const { json } = csvToJson(lines.join("\n"), ",");
			expect(JSON.parse(json)).toEqual(rows.map(([a, b]) => ({ n: "x", a, b })));
		});
		await fc.assert(readsBack, property(300));
	});
});

describe.each([
	["csv", CSV, ","],
	["tsv", TSV, "\t"],
])("a %s body", (extension, type, separator) => {
	const tableOf = (ids) => `id${separator}name\n${ids.map((id) => `${id}${separator}somebody\n`).join("")}`;
	const small = tableOf(["first-long-value", "b"]);
	const large = tableOf(Array.from({ length: 5000 }, (_, id) => id));

	test("comes as it was sent when there is no filter", async () => {
		expect((await get(small, {}, type)).body).toEqual({ content: small });
	});

	test("is one string in mode text, even if its lines are JSON", async () => {
		const { body } = await get('"id"\n1\n', { response: { mode: "text", jq: "." } }, type);
		expect(body).toEqual({ jqInput: "text", json: '"id"\n1\n' });
	});

	test("has a shape when it is large, and is saved as it was sent", async () => {
		const { shape, path } = (await get(large, {}, type)).body;
		expect([shape, path.slice(-4), read(path) === large]).toEqual([
			"[5000×{id:string,name:string}]",
			`.${extension}`,
			true,
		]);
	});

	test("is read from its saved body", async () => {
		const url = `file://${(await get(large, {}, type)).body.path}`;
		expect((await call({ url, response: { jq: ".[-1].id" } })).body.json).toBe("4999");
	});

	test("is read by until", async () => {
		expect((await get(small, { poll: { until: '.[1].id == "b"' }, timeoutMs: 20_000 }, type)).attempts).toBe(1);
	});

	test("is read by a capture", async () => {
		const result = await get(small, { secrets: [{ name: "id", capture: ".[0].id" }] }, type);
		expect([result.captured, result.captureError]).toEqual([["id"], undefined]);
	});

	test("is read by pages", async () => {
		const server = await startServer((request, response) =>
			reply(tableOf(request.url === "/" ? [1, 2] : []), type)(request, response),
		);
		const pages = { max: 5, next: "{after: .[-1].id}" };
		const result = await call({ url: server.url, pages, response: { jq: "[.[][].id]" } });
		expect([result.pages, result.body.json]).toEqual([2, ["1", "2"]]);
	});
});
