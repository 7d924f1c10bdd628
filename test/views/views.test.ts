import { randomBytes } from "node:crypto";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { constants, createGzip } from "node:zlib";
import { createReadTool } from "@mariozechner/pi-coding-agent";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { describe, expect, test, vi } from "vitest";
import { redirecting, reply, startServer, via } from "../../test-server.ts";
import { allClosed, call, cwd, failure, output, read, refusal, textOf, utf16, write } from "../support/harness.ts";
import { pdfOf } from "../support/pdf.ts";
import { docsPage, IMAGES, png, userList } from "../support/samples.ts";

const serve = async (...answer) => (await startServer(reply(...answer))).url;
const filtered = async (jq, ...answer) => (await call({ url: await serve(...answer), response: { jq } })).body;
const post = { body: { type: "text", value: "x" } };
const tokensOf = (...values) => values.reduce((sum, value) => sum + countTokens(JSON.stringify(value)), 0);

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
		["a,b\n1,2\n", "text/csv", 'split("\\n")[1]', '{"jqInput":"text","json":"1,2"}'],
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

describe("file://", () => {
	test.each([{ maxEvents: 1 }, { charset: "gbk" }])("refuses %j, which it could not honour", async (field) => {
		const { path } = (await call({ url: await serve(userList(1000)) })).body;
		expect((await refusal({ url: `file://${path}`, response: { jq: ".", ...field } })).message).toContain(
			"does not apply",
		);
	});

	test("takes a path as it was given, absolute, or escaped as a URL", async () => {
		const options = { cwd: join(cwd, write("a #1 ~é/keep", ""), "..") };
		const { path } = (await call({ url: await serve(userList(1000)) }, options)).body;
		const absolute = join(options.cwd, path);
		for (const url of [`file://${path}`, `file://${absolute}`, pathToFileURL(absolute).href])
			expect((await call({ url, response: { jq: "length" } }, options)).body.json).toBe(1000);
	});

	test("takes only a regular saved body, with jq and no request fields", async () => {
		const { body, resultFile } = await call({ url: await serve(userList(1000)) });
		const link = join(cwd, ".pi-http-results/http-body-link.json");
		symlinkSync(join(cwd, write("http-body-outside.json", "1")), link);
		for (const path of [
			resultFile.path,
			join(cwd, resultFile.path),
			link,
			join(cwd, "http-body-outside.json"),
			join(cwd, ".pi-http-results/../http-body-outside.json"),
		]) {
			expect((await refusal({ url: `file://${path}`, response: { jq: "." } })).code).toBe("HTTP_INVALID_URL");
		}
		expect((await refusal({ url: `file://${body.path}` })).message).toContain("needs response.jq, find");
		expect((await refusal({ url: `file://${body.path}`, response: { jq: "." }, ...post })).code).toBe(
			"HTTP_INVALID_BODY",
		);
		const redirect = via(await startServer(redirecting), `file://${body.path}`);
		expect((await failure({ url: redirect, response: { jq: "." } })).code).toBe("HTTP_REDIRECT_PROTOCOL");
	});
});

describe("shape", () => {
	const padding = "x".repeat(60_000);
	const shapeOf = async (text) => (await call({ url: await serve(text) })).body.shape;
	const manyKeys = (count, value) => Object.fromEntries(Array.from({ length: count }, (_, n) => [`key${n}`, value]));

	test.each([
		[JSON.stringify({ "a-b": [{ x: 1 }, { x: null, y: [] }, padding] }), '{"a-b":[3×{x:number|null,y?:[]}|string]}'],
		[`{"a":"${padding}"}\n{"a":[1]}\n`, "2 lines of {a:[1×number]|string}"],
		[
			JSON.stringify({ ...manyKeys(9000, { size: 1 }), total: 1 }),
			"{<9001 keys like key50>:{size:number},total:number}",
		],
		[`[${padding}`, undefined],
	])("of sample %# is %j", async (text, shape) => {
		expect(await shapeOf(text)).toBe(shape);
	});

	test.each([
		["wide", JSON.stringify(manyKeys(40, manyKeys(40, manyKeys(40, 1)))), "key39"],
		["deep", `${'{"a":['.repeat(50_000)}${"]}".repeat(50_000)}`, "{a:[1×{a:"],
	])("stays small for a %s document", async (_title, text, expected) => {
		const shape = await shapeOf(text);
		expect([Buffer.byteLength(shape) < 1100, shape.includes(expected)]).toEqual([true, true]);
	});
});

describe("markdown", () => {
	const markdown = async (bytes, type, path = "/docs/en/page") => {
		const url = await serve(bytes, type);
		const { body } = await call({ url: url + path, response: { mode: "markdown" } });
		return { ...body, content: body.content?.replaceAll(url, "SITE") };
	};

	test("keeps headings, tables, code and links", async () => {
		const { content } = await markdown(docsPage(1), "text/html");
		for (const kept of [
			"# Café",
			"## Part 0",
			"[`item0()`](/docs/api/item0.html)",
			"```\ntotal = item0(2)\n```",
			"| limit | 0 |",
		])
			expect(content).toContain(kept);
		expect(content).not.toMatch(/color|track/);
	});

	test.each([
		["with a BOM", `\ufeff${docsPage(1)}`, "text/html"],
		["as UTF-16", utf16(docsPage(1)), "text/html"],
		["in Latin-1", Buffer.from(docsPage(1), "latin1"), "text/html; charset=latin1"],
		[
			"with a meta charset and a wrong type",
			Buffer.from(docsPage(1).replace("<head>", "<head><meta charset=latin1>"), "latin1"),
			"text/plain",
		],
		["labelled binary", docsPage(1), "application/octet-stream"],
	])("reads HTML %s the same", async (_title, bytes, type) => {
		expect((await markdown(bytes, type)).content).toBe((await markdown(docsPage(1), "text/html")).content);
	});

	test.each(["application/json", "text/html"])("leaves JSON labelled %s alone", async (type) => {
		expect((await markdown('{"a_b":"*"}', type)).json).toEqual({ a_b: "*" });
	});

	test("asks for Markdown first, and takes a section of the server's own", async () => {
		const server = await startServer(reply("# Guide\n\n## Set-up & use\n\nRun it.\n\n## Next\n", "text/markdown"));
		const { body } = await call({ url: `${server.url}/#set-up--use`, response: { mode: "markdown" } });
		expect([server.requests[0].headers.accept.split(",")[0], body.content]).toEqual([
			"text/markdown",
			"## Set-up & use\n\nRun it.",
		]);
	});

	test("takes the section that the fragment names, or says that it names none", async () => {
		expect((await markdown(docsPage(3), "text/html", "/#s1")).content).toMatch(/^## Part 1\n[^#]*\| limit \| 1 \|$/);
		expect((await markdown(docsPage(3), "text/html", "/#s9")).notice).toContain("names nothing");
	});

	test("gives an outline of a page that is saved, whose line numbers are the file's", async () => {
		const { outline, preview, path } = await markdown(docsPage(400), "text/html");
		const [, line, heading] = /^(\d+):(## Part 7)$/m.exec(outline);
		expect([preview, read(path).split("\n")[line - 1]]).toEqual([undefined, heading]);
	});

	test("is made of a saved page too, with its links", async () => {
		const { body } = await call({ url: `${await serve(docsPage(400), "text/html")}/docs/en/page` });
		const { content } = (await call({ url: `file://${body.path}#s7`, response: { mode: "markdown" } })).body;
		expect(content).toMatch(/^## Part 7\n.*\(\/docs\/api\/item7.html\)/s);
	});

	test("reads a PDF, or one page of it", async () => {
		const pdf = pdfOf(["First page", "Second page"]);
		expect((await markdown(pdf, "application/pdf")).content).toMatch(/First page.*Second page/s);
		expect((await markdown(pdf, "text/plain", "/#page=2")).content).toBe("# Page 2\nSecond page");
	});

	test("reads a PDF behind the BOM of the script that served it", async () => {
		const pdf = Buffer.concat([Buffer.from("\ufeff"), pdfOf(["First page"])]);
		expect((await markdown(pdf, "application/pdf")).content).toBe("# Page 1\nFirst page");
	});

	test("says that a PDF has no text", async () => {
		expect((await markdown(pdfOf([""]), "application/pdf")).markdownError).toMatch(/scan/i);
	});

	test("says why a page past 32 MiB is not converted", async () => {
		expect((await markdown(`<html>${"x".repeat(32 << 20)}`, "text/html")).markdownError).toContain("32 MiB");
	});

	test("saves a page of 10 MB so that read can page through it", async () => {
		const { path } = await markdown(docsPage(17_000), "text/html");
		const { content } = await createReadTool(cwd).execute("read", { path, offset: read(path).split("\n").length - 20 });
		expect(content[0].text).toContain("## Part 16999");
	});
});

describe("a view that fails or is not run", () => {
	const list = userList(260);

	test.each([
		["a wrong filter", 200, /Cannot index array/],
		["a filter on an error's body", 500, /status is 500/],
	])("gives, for %s on 37 KB of JSON, the reason, a shape and a path", async (_title, status, reason) => {
		const result = await call({ url: await serve(list, "application/json", status), response: { jq: ".users" } });
		expect(result.body).toMatchObject({
			jqError: expect.stringMatching(reason),
			shape: expect.stringContaining("[260×{id:number"),
		});
		expect([result.body.json, result.body.content, result.resultFile]).toEqual([undefined, undefined, undefined]);
		expect([read(result.body.path), tokensOf(result) < 700]).toEqual([list, true]);
	});

	test("is put right on the saved body, with no second request", async () => {
		const server = await startServer(reply(list, "application/json"));
		const { path } = (await call({ url: server.url, response: { jq: ".users" } })).body;
		const { body } = await call({ url: `file://${path}`, response: { jq: "length" } });
		expect([body.json, server.requests.length]).toEqual([260, 1]);
	});

	test("on a saved body gives its shape, and not its content", async () => {
		const { sourcePath } = (await call({ url: await serve(list), ...post, response: { jq: "length" } })).body;
		const { body } = await call({ url: `file://${sourcePath}`, response: { jq: ".users" } });
		expect([body.jqError, body.shape, body.json]).toEqual([expect.any(String), expect.any(String), undefined]);
	});

	test("gives a preview of a page that is not JSON", async () => {
		const page = docsPage(20);
		const { body, resultFile } = await call({ url: await serve(page, "text/html"), response: { jq: ".id" } });
		expect(body).toMatchObject({ jqError: expect.any(String), preview: expect.stringMatching(/^<!doctype html>/) });
		expect([body.content, resultFile, read(body.path)]).toEqual([undefined, undefined, page]);
	});

	test.each([
		[1900, false],
		[2100, true],
	])("saves a body of about %i bytes: %s", async (length, isSaved) => {
		const body = await filtered(".a", JSON.stringify(["x".repeat(length)]));
		expect(["path" in body, "json" in body]).toEqual([isSaved, !isSaved]);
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
	expect((await filtered(".name", "id,name\n1,Ada\n", "text/csv")).jqError).toMatch(/\b(one|a|single) string/);
});

describe("errors in a 2xx", () => {
	const errors = [{ message: "No access" }];
	const partial = JSON.stringify({ data: { users: null, errorCount: 1 }, errors });

	test.each([".data.users|length", ".data.errorCount - 1"])("are shown beside the output of %s", async (jq) => {
		expect(await filtered(jq, partial, "application/json")).toEqual({ json: 0, errors: JSON.stringify(errors) });
	});

	test.each([{}, { find: "users" }, { jq: ".data[][]" }, { details: "compact" }])(
		"are shown with %j",
		async (response) => {
			const { body } = await call({ url: await serve(partial, "application/json"), response });
			expect(body.errors).toBe(JSON.stringify(errors));
		},
	);

	test.each([["invalid_auth"], [{ code: 7 }], [true], [7]])("are a member error of %j", async (error) => {
		expect((await filtered(".id", JSON.stringify({ error }), {}, 201)).errors).toBe(JSON.stringify(error));
	});

	test("are found behind an empty member of the other name", async () => {
		expect((await filtered(".id", '{"errors":[],"error":"no"}')).errors).toBe('"no"');
	});

	test.each([
		...["[]", "{}", '""', "null", "false", "0"].map((empty) => `{"errors":${empty},"error":${empty}}`),
		'{"data":{"errors":["nested"]}}',
		'[{"error":"of a row"}]',
		'{"note":"\\"errors\\":[1]"}',
	])("are not in %s", async (text) => {
		expect(await filtered("1", text, "application/json")).toEqual({ json: 1 });
	});

	test.each([".errors[0].message", "{data, errors}", '.["errors"]'])("are left to %s, which names them", async (jq) => {
		expect(Object.keys(await filtered(jq, partial))).toEqual(["json"]);
	});

	test("are not repeated for a status that tells of them", async () => {
		expect((await call({ url: await serve(partial, {}, 400) })).body).toEqual({ json: JSON.parse(partial) });
	});

	test.each([{ jq: ".data" }, {}])("are shown by their start if they are many, with %j", async (response) => {
		const many = Array(5000).fill(errors[0]);
		const { body } = await call({ url: await serve(JSON.stringify({ data: 1, errors: many })), response });
		expect(body.errors).toMatch(/^\[\{"message":"No access"\}.{0,1000}$/);
	});

	test("show no secret, even one that their end cuts", async () => {
		const key = "Zq7-long-secret-value-Xk29";
		vi.stubEnv("PI_HTTP_KEY", key);
		const url = `${await serve(JSON.stringify({ error: Array(200).fill(key).join(" ") }))}/{{k}}`;
		const { body } = await call({ url, secrets: [{ name: "k", env: "PI_HTTP_KEY" }], response: { jq: ".id" } });
		expect(body.errors).toMatch(/^"\{\{k\}\} [{k} …".]*$/);
	});

	test("show no value of a login's reply", async () => {
		const url = await serve('{"token":"a-long-token-value","error":{"retry_with":"another-credential"}}');
		const text = await textOf({ url, ...post, secrets: [{ name: "token", capture: ".token" }] });
		expect([typeof JSON.parse(text).body.errors, text.includes("another-credential")]).toEqual(["string", false]);
	});
});

describe("maxEvents", () => {
	const stream = (pieces, headers) =>
		startServer((_request, response) => {
			response.writeHead(200, { "content-type": "text/event-stream", ...headers });
			const sink = headers ? createGzip({ flush: constants.Z_SYNC_FLUSH }) : response;
			if (headers) sink.pipe(response);
			for (const piece of pieces) sink.write(piece);
		});
	const events = ": ping\n\nevent: a\ndata: é\ndata: 2\n\ndata: 3\n\n";

	test.each([
		["in one chunk", [`${events}data: 4\n\n`], events],
		["a byte at a time", [...Buffer.from(events)].map((byte) => Buffer.from([byte])), events],
		["with CRLF", [events.replaceAll("\n", "\r\n")], events.replaceAll("\n", "\r\n")],
		["with CR", [events.replaceAll("\n", "\r")], events.replaceAll("\n", "\r")],
		["compressed", [events, "data: 4\n\n"], events, { "content-encoding": "gzip" }],
	])("stops after two events sent %s", async (_title, pieces, content, headers = undefined) => {
		const server = await stream(pieces, headers);
		expect((await call({ url: server.url, response: { maxEvents: 2 } })).body).toMatchObject({
			content,
			captureTruncated: true,
		});
		await allClosed(server);
	});

	test.each([
		["in one chunk", ['{"n":1}\n{"n":2}\n{"n":3}\n']],
		["in pieces, with CRLF and an empty line", ['{"n":1}\r', '\n\r\n{"n"', ':2}\r\n{"n']],
	])("stops after two lines of NDJSON sent %s", async (_title, pieces) => {
		const server = await startServer((_request, response) => {
			response.writeHead(200, { "content-type": "application/x-ndjson" });
			for (const piece of pieces) response.write(piece);
		});
		const { body } = await call({ url: server.url, response: { maxEvents: 2, jq: ".n" }, timeoutMs: 3000 });
		expect(body.values).toEqual([1, 2]);
		await allClosed(server);
	});

	test("that is not reached gives what had arrived", async () => {
		const server = await stream([events], { "content-encoding": "gzip" });
		expect(await failure({ url: server.url, response: { maxEvents: 3 }, timeoutMs: 400 })).toMatchObject({
			code: "HTTP_TIMEOUT",
			response: { body: { content: events } },
		});
	});
});

describe("an image", () => {
	const sample = (name) => Buffer.from(IMAGES[name], "base64");
	const fetched = async (bytes, type, mode) => {
		const { content } = await output({ url: await serve(bytes, type), response: { mode } });
		return { body: JSON.parse(content[0].text).body, blocks: content.slice(1) };
	};
	const noise = (side) =>
		png(side, side, Buffer.from(randomBytes((side + 1) * side).map((byte, at) => (at % (side + 1) ? byte : 0))));

	test.each([
		["png", noise(100)],
		["jpeg", sample("jpeg")],
		["gif", sample("gif")],
		["webp", sample("webp")],
		["webp", sample("losslessWebp")],
	])("that is a real %s is shown as what it is, and not when cut", async (kind, bytes) => {
		expect((await fetched(bytes, "image/bmp")).blocks).toEqual([
			{ type: "image", mimeType: `image/${kind}`, data: bytes.toString("base64") },
		]);
		expect(await fetched(bytes.subarray(0, -3), "image/png")).toMatchObject({
			blocks: [],
			body: { imageOmitted: expect.stringContaining("cut") },
		});
		expect((await fetched(bytes, "image/png", "base64")).blocks).toEqual([]);
	});

	test.each([
		["too wide", png(2001, 1), /2001x1/],
		["too heavy", noise(1950), /bytes/],
		["empty", png(0, 0), /damaged/],
		["short of pixels", png(9, 9, Buffer.alloc(5)), /damaged/],
		["damaged", png(9, 9).fill(1, 45, 46), /damaged/],
		["only a JPEG header", Buffer.from("ffd8ffc00008080010001000ffda0002ffd9", "hex"), /damaged/],
		["animated", sample("animatedGif"), /animated/],
	])("that is %s is not shown, with the reason", async (_title, bytes, reason) => {
		expect(await fetched(bytes, "image/png")).toMatchObject({
			blocks: [],
			body: { imageOmitted: expect.stringMatching(reason) },
		});
	});

	test("that is only labelled as one is not shown", async () => {
		expect((await fetched("<html>", "image/png")).blocks).toEqual([]);
	});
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

test("a page over 2 KB that gives no Markdown is saved, with a preview", async () => {
	const page = `<html><head><style>${"p { color: red }\n".repeat(200)}</style></head><body></body></html>`;
	const { body } = await call({ url: await serve(page, "text/html"), response: { mode: "markdown" } });
	expect(body).toMatchObject({ markdownError: expect.any(String), preview: expect.stringMatching(/^<html>/) });
	expect([body.content, read(body.path)]).toEqual([undefined, page]);
});

test.each([
	[".error", '{"errors":["no"]}', '["no"]'],
	[".errors", '{"error":"no"}', '"no"'],
])("%s does not name the other member, in %s", async (jq, text, errors) => {
	expect((await filtered(jq, text, "application/json")).errors).toBe(errors);
});
