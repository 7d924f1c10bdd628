import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, expect, test } from "vitest";
import { serve, startServer } from "../../test-server.ts";
import { call, cwd, read, textOf, utf16, write } from "../support/harness.ts";

const [XML, YAML] = ["application/xml", "application/yaml"];
const filtered = async (jq, text, type, path = "") =>
	(await call({ url: (await serve(text, type)) + path, response: { jq } })).body;

/** The reader must give its own reason, and not run into a limit of time, memory or stack. */
function expectClearError(body, reason) {
	expect([body.jqError, body.json, body.values]).toEqual([expect.stringMatching(reason), undefined, undefined]);
	expect(body.jqError).not.toMatch(/stopped after|timeoutMs|out of memory|call stack/);
	expect(body.jqError.length).toBeLessThan(500);
}

describe("XML", () => {
	test.each([
		["text", "<Root><Id>007</Id><On>true</On></Root>", { Root: { Id: "007", On: "true" } }],
		["empty elements", "<r><a/><b></b></r>", { r: { a: "", b: "" } }],
		["attributes", '<r id="1"><a href="/x"/></r>', { r: { "@id": "1", a: { "@href": "/x" } } }],
		["text beside an attribute", '<price unit="EUR">5</price>', { price: { "@unit": "EUR", "#text": "5" } }],
		["a repeated element", "<r><a>1</a><b>2</b><a>3</a><a/></r>", { r: { a: ["1", "3", ""], b: "2" } }],
		[
			"namespaces",
			'<s:Envelope xmlns:s="urn:s" xmlns="urn:d"><s:Body s:id="1"><Sum xmlns="urn:e">3</Sum></s:Body></s:Envelope>',
			{ Envelope: { Body: { "@id": "1", Sum: "3" } } },
		],
		[
			"entities",
			'<r a="&quot;&#233;">&lt;a&gt; &amp;amp; &#x1F600;</r>',
			{ r: { "@a": '"é', "#text": "<a> &amp; 😀" } },
		],
		["CDATA", "<r><![CDATA[<b>&amp;</b>]]></r>", { r: "<b>&amp;</b>" }],
		[
			"a prolog, comments and indentation",
			'<?xml version="1.0"?>\n<!-- c -->\n<r>\n  <a>1</a>\n</r>\n',
			{ r: { a: "1" } },
		],
		["a doctype that declares nothing", "<!DOCTYPE plist><plist><key>a</key></plist>", { plist: { key: "a" } }],
		[
			"names that HTML treats apart",
			"<r><link>a</link><title><b>1</b></title></r>",
			{ r: { link: "a", title: { b: "1" } } },
		],
		["UTF-16", utf16("<r>é</r>"), { r: "é" }],
		["a declared charset", Buffer.from('<?xml version="1.0" encoding="ISO-8859-1"?><r>é</r>', "latin1"), { r: "é" }],
	])("with %s is read", async (_title, text, json) => {
		expect(await filtered(".", text, XML)).toEqual({ jqInput: "xml", json });
	});

	test("keeps elements that are named as the members of every object are", async () => {
		const text = "<r><__proto__>1</__proto__><constructor>2</constructor></r>";
		expect((await filtered("[.r.__proto__, .r.constructor]", text, XML)).json).toEqual(["1", "2"]);
	});

	test.each(["text/xml; charset=utf-8", "application/atom+xml", "application/soap+xml"])(
		"is read as %s",
		async (type) => {
			expect(await filtered(".r.a", "<r><a>1</a></r>", type)).toEqual({ jqInput: "xml", json: "1" });
		},
	);

	test.each([
		["cut", "<r><a>1</a><a>2"],
		["cut inside a tag", '<r><a id="1'],
		["closed by the wrong tag", "<r><a>1</b></r>"],
		["missing an inner end tag", "<r><a>1<a>2</a></r>"],
		["no markup at all", "Service unavailable"],
	])("that is %s is an error", async (_title, text) => {
		expectClearError(await filtered("length", text, XML), /XML/);
	});

	test("that swells by its entities is an error", async () => {
		const levels = Array.from({ length: 9 }, (_, n) => `<!ENTITY e${n + 1} "${`&e${n};`.repeat(10)}">`);
		const text = `<!DOCTYPE r [<!ENTITY e0 "ha">${levels.join("")}]><r>&e9;</r>`;
		expectClearError(await filtered(".r | length", text, XML), /entit/i);
	});

	test("has no external entity read or fetched", async () => {
		const [file, other] = [pathToFileURL(join(cwd, write("note", "private words"))), await startServer()];
		const text = `<!DOCTYPE r [<!ENTITY a SYSTEM "${file}"><!ENTITY b SYSTEM "${other.url}">]><r>&a;&b;</r>`;
		const body = await filtered(".r", text, XML);
		expectClearError(body, /entit/i);
		expect([JSON.stringify(body).includes("private words"), other.connections]).toEqual([false, 0]);
	});

	test("that is nested 100,000 deep is an error", async () => {
		expectClearError(await filtered("length", "<a>".repeat(100_000) + "</a>".repeat(100_000), XML), /deep|depth|nest/i);
	});
});

describe("YAML", () => {
	test.each([
		[YAML, ""],
		["application/x-yaml", ""],
		["text/yaml; charset=utf-8", ""],
		["application/openapi+yaml", ""],
		["text/plain", "/openapi.yaml"],
		["application/octet-stream", "/ci.yml?ref=main"],
	])("is read as %s at %j", async (type, path) => {
		expect(await filtered(".", "# note\nname: é\nports:\n  - 80\nopen: true\nnone: ~\n", type, path)).toEqual({
			jqInput: "yaml",
			json: { name: "é", ports: [80], open: true, none: null },
		});
	});

	test.each(["/notes.txt", "/a.yaml/notes", "/notes?file=a.yaml"])("is not guessed at %s", async (path) => {
		expect(await filtered(".", "a: 1", "text/plain", path)).toEqual({ jqInput: "text", json: "a: 1" });
	});

	test("is not a login page at a URL that ends in .yaml", async () => {
		expect((await filtered("length", "<html><p>Log in", "text/html", "/a.yaml")).jqError).toEqual(expect.any(String));
	});

	test("gives a value for each document", async () => {
		expect((await filtered(".kind", "---\nkind: A\n---\nkind: B\n", YAML)).values).toEqual(["A", "B"]);
	});

	test("keeps large integers exact", async () => {
		const url = await serve("id: 12345678901234567891", YAML);
		expect(await textOf({ url, response: { jq: ".id" } })).toContain('"json":12345678901234567891}');
	});

	test("keeps words, dates and keys as they are written", async () => {
		const { json } = await filtered(".", "on: push\ncountry: NO\nday: 2024-01-02\n200: fine\n", YAML);
		expect(json).toEqual({ on: "push", country: "NO", day: "2024-01-02", 200: "fine" });
	});

	test("follows an alias", async () => {
		expect((await filtered(".b", "a: &shared [1, 2]\nb: *shared\n", YAML)).json).toEqual([1, 2]);
	});

	test.each([
		["is cut", "a: [1, 2"],
		["is badly indented", "a:\n  b: 1\n c: 2\n"],
		["names no anchor", "a: *missing"],
		["has a broken second document", 'a: 1\n---\nb: "open'],
		["is one long broken line", `a: [${"1, ".repeat(500)}}`],
	])("that %s is an error", async (_title, text) => {
		expectClearError(await filtered("length", text, YAML), /YAML/);
	});

	test.each([
		[
			"swells by its aliases",
			`a0: &a0 [ha]\n${Array.from({ length: 9 }, (_, n) => `a${n + 1}: &a${n + 1} [${Array(10).fill(`*a${n}`)}]\n`).join("")}`,
		],
		["holds itself", "a: &a [*a]"],
		["is nested 100,000 deep", `a: ${"[".repeat(100_000)}${"]".repeat(100_000)}`],
	])("that %s is an error", async (_title, text) => {
		expectClearError(await filtered("length", text, YAML), /YAML|alias/);
	});
});

describe.each([
	["XML", XML, "", (ids) => `<list>${ids.map((id) => `<user><id>${id}</id></user>`).join("")}</list>`],
	["YAML", YAML, "", (ids) => `list:\n  user:\n${ids.map((id) => `    - id: "${id}"\n`).join("")}`],
	[
		"YAML by its extension",
		"text/plain",
		"/a.yml",
		(ids) => `list:\n  user:\n${ids.map((id) => `    - id: "${id}"\n`).join("")}`,
	],
])("%s", (_title, type, path, listOf) => {
	const small = listOf(["first-long-value", "b"]);
	const large = listOf(Array.from({ length: 5000 }, (_, id) => id));
	const get = async (text, args) => call({ url: (await serve(text, type)) + path, ...args });

	test("comes as it was sent when there is no filter", async () => {
		expect((await get(small)).body).toEqual({ content: small });
	});

	test("is one string in mode text", async () => {
		expect((await get(small, { response: { mode: "text", jq: "." } })).body).toEqual({ jqInput: "text", json: small });
	});

	test("in mode text has an error that says it is one string", async () => {
		const { body } = await get(small, { response: { mode: "text", jq: ".list" } });
		expect(body.jqError).toMatch(/\b(one|a|single) string/);
	});

	test("has a shape when it is large, and is saved as it was sent", async () => {
		const { body } = await get(large);
		expect([body.shape, read(body.path) === large]).toEqual(["{list:{user:[5000×{id:string}]}}", true]);
	});

	test("has a shape when a filter fails on it", async () => {
		const { body } = await get(listOf(Array(200).fill("a")), { response: { jq: ".list[0]" } });
		expect(body).toMatchObject({ jqError: expect.any(String), shape: "{list:{user:[200×{id:string}]}}" });
	});

	test("is read from its saved body", async () => {
		const url = `file://${(await get(large)).body.path}`;
		expect((await call({ url, response: { jq: ".list.user[-1].id" } })).body.json).toBe("4999");
	});

	test("is read by until", async () => {
		expect((await get(small, { poll: { until: '.list.user[1].id == "b"' }, timeoutMs: 3000 })).attempts).toBe(1);
	});

	test("is read by a capture", async () => {
		const result = await get(small, { secrets: [{ name: "id", capture: ".list.user[0].id" }] });
		expect([result.captured, result.captureError]).toEqual([["id"], undefined]);
	});
});
