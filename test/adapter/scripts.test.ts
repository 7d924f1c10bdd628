import { Value } from "typebox/value";
import { describe, expect, test } from "vitest";
import { serve, startServer } from "../../test-server.ts";
import { output, read } from "../support/harness.ts";
import { userList } from "../support/samples.ts";
import { tool } from "../support/tool.ts";

const forScript = async (args) => (await output(args)).structuredContent;
const bodyOf = async (response, ...answer) => (await forScript({ url: await serve(...answer), response })).body;

describe("a script needs no JSON.parse", () => {
	test.each([
		['{"id": 7}', "application/json", {}, { id: 7 }, undefined],
		['{"id": 7}', "text/plain", { details: "standard" }, { id: 7 }, undefined],
		["null", "application/json", {}, null, undefined],
		['{"a":1}\n{"a":2}\n', "application/x-ndjson", {}, undefined, [{ a: 1 }, { a: 2 }]],
		['["a",false]', "application/json", { jq: ".[0]" }, "a", undefined],
		['["a",false]', "application/json", { jq: ".[1]" }, false, undefined],
		['["a",false]', "application/json", { jq: ".[]" }, undefined, ["a", false]],
		['["a",false]', "application/json", { jq: "empty" }, undefined, []],
		["<r><a>1</a></r>", "application/xml", { jq: ".r" }, { a: "1" }, undefined],
		['{"id":12345678901234567891}', "application/json", {}, { id: "12345678901234567891" }, undefined],
	])("for %j as %s with %j", async (text, type, response, json, values) => {
		const body = await bodyOf(response, text, type);
		expect([body.json, body.values]).toEqual([json, values]);
	});

	test("for an error's body", async () => {
		expect((await bodyOf({}, '{"message":"no"}', "application/json", 404)).json).toEqual({ message: "no" });
	});

	test.each([{}, { jq: "." }])("for a body that is too large for the model, with %j", async (response) => {
		expect((await bodyOf(response, userList(3000), "application/json")).json).toHaveLength(3000);
	});

	test("for a list of pages", async () => {
		const { url } = await startServer((request, response) => response.end(request.url === "/" ? '{"after":1}' : "{}"));
		expect((await forScript({ url, pages: { max: 5, next: "{after}" } })).body.json).toEqual([{ after: 1 }, {}]);
	});

	test("for a saved body", async () => {
		const { path } = await bodyOf({}, userList(1000));
		expect((await forScript({ url: `file://${path}`, response: { jq: "length" } })).body.json).toBe(1000);
	});
});

test("a script still gets the text", async () => {
	expect((await bodyOf({}, '{"id": 7}', "application/json")).content).toBe('{"id": 7}');
});

test.each([
	["text", "plain words", {}],
	["broken JSON", '{"a":', {}],
	["JSON in mode text", '{"a":1}', { mode: "text" }],
	["JSON that is cut where it still parses", "12345", { maxBytes: 2 }],
	["the lines that find gives", '{"a":1}', { find: "a" }],
])("a script gets no value for %s", async (_title, text, response) => {
	const body = await bodyOf(response, text, "application/json");
	expect([typeof body.content, body.json, body.values]).toEqual(["string", undefined, undefined]);
});

test("a script gets a path in place of a value over 1 MiB", async () => {
	const body = await bodyOf({}, userList(10_000), "application/json");
	expect([body.json, JSON.parse(read(body.path)).length]).toEqual([undefined, 10_000]);
});

test("a script's value holds no secret", async () => {
	const url = await serve('{"token":"a-long-token-value","n":1}', "application/json");
	const { body } = await forScript({ url, secrets: [{ name: "token", capture: ".token" }] });
	expect(body.json).toEqual({ token: "{{token}}", n: 1 });
});

describe("the output schema", () => {
	test.each([
		["the response", "status url headers notice captured captureError"],
		["repeats", "attempts pages nextUrl nextPage nextBody pagesPath"],
		["several calls", "results notSent"],
		["the body", "body.json body.values body.content body.path body.sourcePath body.matches"],
		["what went wrong", "body.errors body.notice body.jqError body.findError body.markdownError body.captureTruncated"],
		["a download", "download.saved download.path download.bytes download.sha256"],
	])("names the fields of %s", (_title, paths) => {
		const isNamed = (path) => path.split(".").reduce((schema, name) => schema?.properties?.[name], tool.outputSchema);
		expect(paths.split(" ").filter((path) => !isNamed(path))).toEqual([]);
	});

	test("does not send a script to JSON.parse", () => {
		expect(JSON.stringify(tool.outputSchema)).not.toContain("JSON.parse");
	});

	test.each([
		{},
		{ method: "HEAD" },
		{ response: { details: "minimal" } },
		{ response: { details: "diagnostic" } },
		{ response: { jq: ".token" } },
		{ response: { jq: ".rows" } },
		{ response: { jq: ".rows[]" } },
		{ response: { jq: ".rows.wrong" } },
		{ response: { find: "rows" } },
		{ poll: { until: ".rows" } },
		{ pages: { max: 1, next: "{page: ($page + 1)}" } },
		{ pages: { max: 1, next: "{after: .rows[-1]}" }, body: { type: "json", value: {} } },
		{ download: { path: "out" }, response: { jq: ".rows" } },
		{ secrets: [{ name: "token", capture: ".token" }] },
	])("is true of what a script gets for %j", async (args) => {
		const url = await serve('{"rows":[1,2],"token":"a-long-token-value"}', "application/json");
		expect([...Value.Errors(tool.outputSchema, await forScript({ url, ...args }))]).toEqual([]);
	});
});

test("a script gets the errors of a 2xx beside its filter's value", async () => {
	const body = await bodyOf({ jq: ".data" }, '{"data":0,"errors":["no"]}', "application/json");
	expect([body.json, body.errors]).toEqual([0, '["no"]']);
});

test.each(["item", "ms", "status", "body", "error", "results", "notSent"])(
	"the output schema names %s in an entry of results",
	(name) => {
		expect(Object.keys(tool.outputSchema.properties.results.items.properties)).toContain(name);
	},
);

test.each([
	{ each: ["a", "b"] },
	{ chain: [{ url: "/{{item}}", each: "{{1.rows}}" }, { url: "/{{1.missing}}" }, { url: "/" }] },
])("the output schema is true of the job %j", async (args) => {
	const url = await serve('{"rows":[1,2]}', "application/json");
	expect([...Value.Errors(tool.outputSchema, await forScript({ url, ...args }))]).toEqual([]);
});
