import { describe, expect, test, vi } from "vitest";
import { reply, serve, startServer } from "../../test-server.ts";
import { Sandbox } from "../../views/jq/sandbox.ts";
import { post } from "../support/fields.ts";
import { call, cwd, failure, filtered, read, refusal, textOf, utf16, write } from "../support/harness.ts";
import { userList } from "../support/samples.ts";
import { tokensOf } from "../support/tokens.ts";

describe("jq", () => {
	const jq = ".[7] | {id, name, email}";
	const answer = { id: 7, name: "user 7", email: "u7@example.test" };

	test("takes three fields of 2 MB in one call and under 300 tokens", async () => {
		const args = { url: await serve(userList(14_000), "application/json"), response: { jq } };
		const result = await call(args);
		expect(result.body.json).toEqual(answer);
		expect(tokensOf(args, result)).toBeLessThan(300);
	});

	test("with the shape unknown takes two calls, one request and under 1,000 tokens", async () => {
		const server = await startServer(reply(userList(14_000), "application/json"));
		const firstArgs = { url: server.url, ...post };
		const first = await call(firstArgs);
		expect(first.body.shape).toBe(
			"[14000×{id:number,name:string,email:string,tags:[2×string],address:{city:string,zip:string},active:boolean,score:number}]",
		);
		const secondArgs = { url: `file://${first.body.path}`, response: { jq } };
		const second = await call(secondArgs);
		expect(second).toEqual({ body: { json: answer } });
		expect([server.requests.length, tokensOf(firstArgs, first, secondArgs, second) < 1000]).toEqual([1, true]);
	});

	test.each([
		["clean", '{"a":"é","id":12345678901234567891}', "application/json"],
		["with a BOM", '\ufeff{"a":"é","id":12345678901234567891}', "application/json"],
		["as UTF-16", utf16('{"a":"é","id":12345678901234567891}'), "application/json"],
		[
			"in Latin-1",
			Buffer.from('{"a":"é","id":12345678901234567891}', "latin1"),
			"application/json; charset=iso-8859-1",
		],
		["as NDJSON", '{}\r\n{"a":"é","id":12345678901234567891}\r\n', "application/x-ndjson"],
		["in UTF-8 labelled Latin-1", '{"a":"é","id":12345678901234567891}', "application/json; charset=iso-8859-1"],
		["labelled HTML", '{"a":"é","id":12345678901234567891}', "text/html"],
		["labelled binary", '{"a":"é","id":12345678901234567891}', "application/zip"],
	])("gives exact values for JSON %s", async (_title, bytes, type) => {
		expect(await textOf({ url: await serve(bytes, type), response: { jq: "select(.a) | .a, {id}" } })).toBe(
			'{"status":200,"body":{"values":["é",{"id":12345678901234567891}]}}',
		);
	});

	test("that does not compile sends nothing", async () => {
		const server = await startServer();
		const { issues } = await refusal({ url: server.url, response: { jq: ".[" } });
		expect(issues).toEqual([
			{ code: "HTTP_INVALID_DOWNLOAD", path: "response.jq", message: expect.stringContaining("syntax error") },
		]);
		expect(server.connections).toBe(0);
	});

	test("sees no environment, no files and no flags", async () => {
		vi.stubEnv("PI_HTTP_VISIBLE", "no");
		expect((await filtered("[env, $ENV]", "1")).json).toEqual([{}, {}]);
		write("data.json", "1");
		for (const filter of [`import "data" as $d {search: "${cwd}"}; $d`, "--version"])
			await refusal({ url: await serve("1"), response: { jq: filter } });
	});

	test.each([
		[".a.b", '{"a":1}', 200, /Cannot index number/, { json: { a: 1 } }],
		[".a", '1\n{"a":1}', 200, /Cannot index number/],
		[".a", "<html>", 200, /not JSON/],
		[".a", "", 200, /empty/, {}],
		[".a", '{"error":"no"}', 404, /status is 404/, { json: { error: "no" } }],
		['[range(1e9) | "x" * 10000]', "1", 200, /out of memory/],
		['"x" * 100000 | repeat(.)', "1", 200, /32 MiB/],
		["until(false; .)", "1", 200, /stopped after 5000 ms/],
	])(
		"%s on %j (%i) gives the unfiltered result and the reason",
		async (filter, content, status, reason, shown = { content }) => {
			expect(await filtered(filter, content, {}, status)).toEqual({
				...shown,
				jqError: expect.stringMatching(reason),
			});
		},
	);

	test("that never ends is off the main thread, and an abort ends it", async () => {
		const controller = new AbortController();
		const server = await startServer((_request, response) =>
			response.end("1", () => setTimeout(() => controller.abort(), 300)),
		);
		const error = await failure(
			{ url: server.url, response: { jq: "until(false; .)" } },
			{ signal: controller.signal },
		);
		expect(error).toMatchObject({ code: "HTTP_ABORTED", requestState: { outcome: "response_received" } });
	});

	test("reads the whole body, and maxBytes then applies to its output", async () => {
		const { body } = await call({ url: await serve(userList(1000)), response: { jq: ".[-1].name", maxBytes: 7 } });
		expect(body).toMatchObject({ content: '"user 9', captureTruncated: true });
	});

	test("keeps the source of a POST, and not of a GET", async () => {
		const url = await serve('{"a":1}');
		expect((await call({ url, response: { jq: ".a" } })).body).not.toHaveProperty("sourcePath");
		for (const filter of [".wrong", ".a.b"])
			expect(read((await call({ url, ...post, response: { jq: filter } })).body.sourcePath)).toBe('{"a":1}');
	});

	test("takes 20 MB, and says why not past 32 MiB", async () => {
		expect((await filtered("length", userList(140_000))).json).toBe(140_000);
		expect(await filtered("length", `"${"x".repeat(32 << 20)}"`)).toMatchObject({
			bytes: 32 << 20,
			fileTruncated: true,
			jqError: expect.stringContaining("32 MiB"),
		});
	});
});

describe("jq's input", () => {
	test.each([
		[')]}\'\n{"a":1}', "application/json", ".a", '{"json":1}'],
		['while(1);{"a":1}', "text/javascript", ".a", '{"json":1}'],
		['{"a":1}', "text/plain", ".a", '{"json":1}'],
		["a,b\n1,2\n", "text/plain", 'split("\\n")[1]', '{"jqInput":"text","json":"1,2"}'],
		["0123", "text/plain", ".", '{"jqInput":"text","json":"0123"}'],
		[
			'data: {"a":1}\n\n: ping\n\ndata: one\ndata: two\n\ndata: [DONE]\n\n',
			"text/event-stream",
			".",
			'{"jqInput":"events","values":[{"a":1},"one\\ntwo"]}',
		],
		["data: 12345678901234567891", "text/event-stream", ".", '{"jqInput":"events","json":12345678901234567891}'],
	])("of %j as %s", async (text, type, jq, body) => {
		expect(await textOf({ url: await serve(text, type), response: { jq } })).toBe(`{"status":200,"body":${body}}`);
	});

	test.each([
		['{"a":', "application/json"],
		["<p>Log in", "text/html"],
		[" \n", "text/plain"],
	])("is not %j as %s", async (text, type) => {
		expect(await filtered("length", text, type)).toMatchObject({ content: text, jqError: expect.any(String) });
	});

	test("is HTML as one string, if the filter begins as the refusal says", async () => {
		const [page, filter] = ['<a href="a.log">a</a>', '[scan("href=\\"(.*?)\\"")[]]'];
		const [, start] = /"(.+)"/.exec((await filtered(filter, page, "text/html")).jqError);
		expect((await filtered(start + filter, page, "text/html")).json).toEqual(["a.log"]);
	});

	test.each(['{"a":NaN}', '{"s":"\\"","a":-Infinity}', '{"a":1}\n{"a":nan}'])("of %s has a notice", async (text) => {
		expect((await filtered(".a", text, "application/json")).notice).toContain("NaN or Infinity");
	});

	test.each(['{"a":"NaN"}', '{"a":"\\" Infinity","info":01}'])("of %s has no notice", async (text) => {
		expect(await filtered(".a | type", text, "application/json")).toEqual({ json: "string" });
	});

	test.each([
		["\\ud83d", "\ufffd"],
		["\\uD83Dx\\ude00", "\ufffdx\ufffd"],
		["é\\ud83d\\ud83d\\ude00", "é\ufffd😀"],
		["\\\\ud83d", "\\ud83d"],
	])("reads the string %s as %s", async (escaped, json) => {
		expect(await filtered(".a", `{"a":"${escaped}"}`, "application/json")).toEqual({ json });
	});

	test("has U+FFFD for a lone surrogate in an event", async () => {
		expect((await filtered(".a", 'data: {"a":"\\ud83d"}\n\n', "text/event-stream")).json).toBe("\ufffd");
	});

	test("keeps an escaped surrogate in plain text", async () => {
		expect((await filtered(".", "see \\ud83d", "text/plain")).json).toBe("see \\ud83d");
	});

	test.each(['data: {"a', "data: ", 'data: {\ndata: "a":2\n', "data: [DO"])(
		"leaves out a last event that ends at %j, and says so",
		async (last) => {
			expect(await filtered(".a", `data: {"a":1}\n\n${last}`, "text/event-stream")).toMatchObject({
				json: 1,
				notice: expect.stringContaining("inside an event"),
			});
		},
	);

	test.each(["data: one\n\ndata: two", "data: 1\r\rdata: two\r\r"])("keeps the last event of %j", async (text) => {
		expect((await filtered(".", text, "text/event-stream")).values.at(-1)).toBe("two");
	});

	test("is the whole events of a long stream whose connection is cut", async () => {
		const { url } = await startServer((_request, response) => {
			response.writeHead(200, { "content-type": "text/event-stream" });
			response.write(`: ${"x".repeat(2_000_000)}\n\ndata: 100\n\ndata: 20`, () => response.socket.end());
		});
		expect((await call({ url, response: { jq: ". + 1" } })).body).toMatchObject({ json: 101, fileTruncated: true });
	});

	test("is not a body that a 204 lacks", async () => {
		expect((await filtered(".id", undefined, {}, 204)).jqError).toContain("empty");
	});

	test("comes with the status, the headers and the cookies", async () => {
		const headers = { "X-A": ["1", "2"], "set-cookie": "sid=é; Path=/other" };
		const { json } = await filtered('[$status, $headers["x-a"], $cookies, $page]', "1", headers, 201);
		expect(json).toEqual([201, "1, 2", { sid: "é" }, 1]);
	});

	test("is the events up to maxEvents", async () => {
		const server = await startServer((_request, response) => response.write("data: 1\n\ndata: 2\n\ndata: 3\n\n"));
		expect((await call({ url: server.url, response: { maxEvents: 2, jq: ". * 2" } })).body.values).toEqual([2, 4]);
	});
});

describe("a filter that names $status", () => {
	test.each([404, 429, 500])("runs on a %i", async (status) => {
		expect(await filtered("[$status, .message]", '{"message":"no"}', {}, status)).toEqual({ json: [status, "no"] });
	});

	test("runs on a redirect that is not followed", async () => {
		const url = await serve("{}", { location: "/next" }, 302);
		const response = { jq: "[$status, $headers.location]" };
		expect((await call({ url, redirect: { mode: "manual" }, response })).body.json).toEqual([302, "/next"]);
	});
});

test("a filter's error on text says that the input is one string", async () => {
	expect((await filtered(".name", "id,name\n1,Ada\n", "text/plain")).jqError).toMatch(/\b(one|a|single) string/);
});

test("jq's input has a notice for Infinity with no sign", async () => {
	expect((await filtered(".b", '{"b":Infinity}', "application/json")).notice).toContain("NaN or Infinity");
});

test.each([
	["an error's page", 502, "<html><h1>Bad gateway</h1>", "text/html"],
	["an error with no body", 404, "", {}],
	["a 204", 204, undefined, {}],
])("the filter $status runs on %s", async (_title, status, text, type) => {
	expect(await filtered("$status", text, type, status)).toMatchObject({ json: status });
});

test("jq fails loudly when its library renames a call that is replaced", () => {
	const calls = { _environ_get() {}, _environ_sizes_get() {}, _fd_read() {}, renamed_write() {} };
	expect(() => new Sandbox().instantiate(undefined, { a: calls })).toThrow("has no _fd_write");
});
