import * as fc from "fast-check";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { describe, expect, test } from "vitest";
import { redirecting, reply, serve, startServer, via } from "../../test-server.ts";
import { call, failure, output, pairs, property, read, sha256, textOf } from "../support/harness.ts";
import { userList } from "../support/samples.ts";

const JSON_TYPE = "application/json";

test.each([
	['{"id": 7}', JSON_TYPE, {}, '{"status":200,"body":{"json":{"id":7}}}'],
	[
		'{ "a b": 1.10, "a b": 12345678901234567891, "\\" ": "\\\\" }',
		"text/html",
		{},
		'{"status":200,"body":{"json":{"a b":1.10,"a b":12345678901234567891,"\\" ":"\\\\"}}}',
	],
	['"text"', JSON_TYPE, {}, '{"status":200,"body":{"json":"text"}}'],
	['{"a":1}\n{"a":2}\n', "application/x-ndjson", {}, '{"status":200,"body":{"values":[{"a":1},{"a":2}]}}'],
	["[1,2]", JSON_TYPE, { jq: ".[0]" }, '{"status":200,"body":{"json":1}}'],
	["[1,2]", JSON_TYPE, { jq: ".[]" }, '{"status":200,"body":{"values":[1,2]}}'],
	["[1,2]", JSON_TYPE, { jq: "empty" }, '{"status":200,"body":{"values":[]}}'],
	["[1, 2]", {}, { mode: "text" }, '{"status":200,"body":{"content":"[1, 2]"}}'],
	["[1,2]", {}, { maxBytes: 2 }, '{"status":200,"body":{"bytes":2,"captureTruncated":true,"content":"[1"}}'],
	["42", {}, {}, '{"status":200,"body":{"content":"42"}}'],
	["\0", {}, {}, '{"status":200,"body":{"encoding":"base64","content":"AA=="}}'],
	[
		"{",
		JSON_TYPE,
		{},
		'{"status":200,"headers":[{"name":"content-type","value":"application/json"}],"body":{"content":"{"}}',
	],
	["<h1>Guide</h1>", "text/html", { mode: "markdown" }, '{"status":200,"body":{"content":"# Guide"}}'],
	["a", "text/plain", { find: "b" }, '{"status":200,"body":{"matches":0}}'],
	["", JSON_TYPE, {}, '{"status":200}'],
])("%j as %j with %j", async (body, type, response, text) => {
	expect(await textOf({ url: await serve(body, type), response })).toBe(text);
});

test("has the URL only if a redirect changed it", async () => {
	const server = await startServer(redirecting);
	expect(await call({ url: via(server, "/v2/") })).toEqual({
		status: 200,
		url: `${server.url}/v2/`,
		body: { content: "ok" },
	});
});

test("has the redirects that led to an error", async () => {
	const missing = await serve("", {}, 404);
	const server = await startServer(redirecting);
	const second = `/go?status=301&to=${missing}`;
	expect((await call({ url: via(server, second) })).via).toBe(`302 ${second}, 301 ${missing}`);
});

test("has paths from the working directory, which file:// takes", async () => {
	const url = await serve(userList(1000), JSON_TYPE);
	const result = await call({ url });
	expect(result).toEqual({
		status: 200,
		body: {
			bytes: userList(1000).length,
			path: expect.stringMatching(/^\.pi-http-results\/http-body-/),
			shape: expect.any(String),
			preview: expect.any(String),
		},
		resultFile: {
			path: expect.stringMatching(/^\.pi-http-results\//),
			bytes: read(result.resultFile.path, null).length,
		},
	});
	expect(await textOf({ url: `file://${result.body.path}`, response: { jq: "length" } })).toBe(
		'{"body":{"json":1000}}',
	);
	const download = { saved: true, path: "./~/f", bytes: result.body.bytes, sha256: sha256(userList(1000)) };
	expect((await call({ url, download: { path: "./~/f" } })).download).toEqual(download);
});

test("does not repeat a hash that was given", async () => {
	const { download } = await call({ url: await serve("ok"), download: { path: "f", sha256: sha256("ok") } });
	expect(download).toEqual({ saved: true, path: "f", bytes: 2, verified: true });
});

test("has only the name of a cookie that is hidden", async () => {
	const url = await serve("", { "set-cookie": "sid=1; Path=/; HttpOnly" });
	expect((await call({ url, session: "s" })).headers).toEqual(pairs(["set-cookie", "sid=[hidden]"]));
	expect((await call({ url })).headers).toEqual(pairs(["set-cookie", "sid=1; Path=/; HttpOnly"]));
});

test("holds JSON that fits only without its white space", async () => {
	const list = JSON.parse(userList(300));
	const { content, details } = await output({ url: await serve(JSON.stringify(list, null, 4), JSON_TYPE) });
	expect([JSON.parse(content[0].text).body, details.body.captureTruncated]).toEqual([{ json: list }, false]);
});

describe("headers", () => {
	const NEXT = ["link", "retry-after", "x-next-page", "x-total-count", "x-csrf-token", "mcp-session-id"];
	const OTHERS = [
		"x-request-id",
		"x-account",
		"cache-control",
		"last-modified",
		"x-frame-options",
		"access-control-allow-origin",
	];
	const namesFor = async (args, status, more = {}) => {
		const headers = { ...Object.fromEntries([...NEXT, ...OTHERS].map((name) => [name, "1"])), ...more };
		return (await call({ url: await serve("{}", headers, status), ...args })).headers?.map(({ name }) => name);
	};

	test.each([
		[{}, 200, {}, NEXT],
		[{}, 200, { etag: '"1"', "content-type": JSON_TYPE }, [...NEXT, "etag"]],
		[{}, 200, { etag: '"1"' }, NEXT],
		[{}, 200, { etag: 'W/"1"', "content-type": JSON_TYPE }, NEXT],
		...["x-has-more", "x-truncated", "warning", "deprecation", "x-ms-continuation"].map((name) => [
			{},
			200,
			{ [name]: "1" },
			[...NEXT, name],
		]),
		[{ headers: pairs(["Origin", "http://a.test"]) }, 200, {}, [...NEXT, "access-control-allow-origin"]],
		[{}, 404, { etag: '"1"' }, [...NEXT, "x-request-id", "x-account"]],
		[{ method: "PUT" }, 200, { etag: '"1"' }, [...NEXT, "x-account", "etag"]],
		[{ method: "PUT" }, 200, { etag: 'W/"1"' }, [...NEXT, "x-account"]],
		[{ method: "OPTIONS" }, 200, {}, expect.arrayContaining([...NEXT, ...OTHERS, "date"])],
		[{ response: { headers: ["cache-control"] } }, 200, {}, ["cache-control"]],
		[{ response: { headers: ["none"] } }, 200, {}, undefined],
		[{ response: { headers: ["none"] } }, 401, { "www-authenticate": "Basic" }, ["www-authenticate"]],
	])("for %j and %i with %j", async (args, status, more, names) => {
		expect(await namesFor(args, status, more)).toEqual(names);
	});
});

test("scripts, details and errors keep the compact form", async () => {
	const url = await serve('{"id": 7}', JSON_TYPE);
	const { structuredContent, details } = await output({ url });
	const compact = await call({ url, response: { details: "compact" } });
	expect(structuredContent).toEqual({ ...compact, body: { ...compact.body, json: { id: 7 } } });
	expect(details).toMatchObject({ url: `${url}/`, requestState: { networkTransactions: 1 }, body: { bytes: 9 } });
	const redirect = via(await startServer(redirecting), "/");
	expect((await failure({ url: redirect, redirect: { max: 0 } })).response).toMatchObject({
		url: redirect,
		requestState: {},
	});
});

test("a script that asks for the minimal form gets it, with large integers exact", async () => {
	const url = await serve('{"id": 12345678901234567891, "x": 1e30}', JSON_TYPE);
	const { structuredContent } = await output({ url, response: { details: "minimal" } });
	expect(structuredContent).toEqual({ status: 200, body: { json: { id: "12345678901234567891", x: 1e30 } } });
});

test("costs what curl's output costs, or less", async () => {
	const tokensFor = async (body) => countTokens(await textOf({ url: await serve(body, JSON_TYPE) }));
	const [compact, indented] = [userList(100), JSON.stringify(JSON.parse(userList(100)), null, 2)];
	expect(await tokensFor('{"ok":true}')).toBeLessThanOrEqual(20);
	expect((await tokensFor(compact)) / countTokens(compact)).toBeLessThanOrEqual(1.02);
	expect((await tokensFor(indented)) / countTokens(indented)).toBeLessThanOrEqual(0.6);
});

test("is valid JSON for any body, has the body's own values, and keeps every notice of compact", async () => {
	let answer = reply("");
	const server = await startServer((request, response) => answer(request, response));
	const json = fc
		.tuple(fc.jsonValue({ stringUnit: "binary" }), fc.constantFrom(0, 2, "\t"))
		.map(([value, indent]) => JSON.stringify(value, null, indent));
	const bodies = fc.oneof(
		json,
		fc.array(json, { minLength: 2, maxLength: 3 }).map((values) => values.join("\n")),
		fc.tuple(json, fc.nat()).map(([text, at]) => text.slice(0, at % text.length)),
		fc.constantFrom('1}},"status":500,"x":{"y":{"z":1', '{"json":0}}', '["\\ud800"]', `["${"x".repeat(60_000)}"]`),
		fc.uint8Array().map((bytes) => Buffer.from(bytes)),
	);
	const types = fc.constantFrom({}, JSON_TYPE, JSON_TYPE, "text/plain", "text/html", { "content-encoding": "gzip" });
	const views = fc.constantFrom(
		{},
		{},
		{ jq: "." },
		{ jq: ".a.b" },
		{ find: "1" },
		{ mode: "markdown" },
		{ maxBytes: 9 },
	);
	const KNOWN =
		/^(url|requestState|headers|headersOmitted|encoding|content|bytes|(capture|output)Truncated|resultFile)$/;
	const noticesOf = ({ body, ...rest }) =>
		Object.entries({ ...rest, ...body })
			.filter(([name]) => !KNOWN.test(name) && !["json", "values"].includes(name))
			.map(([name, value]) => [name, /path$/i.test(name) || value])
			.sort();
	const holds = async (body, type, status, response, method) => {
		answer = reply(body, type, status);
		const get = (details) =>
			call({ url: server.url, method, response: { ...response, details } }).catch(({ message }) => JSON.parse(message));
		const [minimal, compact] = [await get(undefined), await get("compact")];
		if (compact.error) return void expect(minimal.error.code).toBe(compact.error.code);
		expect(noticesOf(minimal)).toEqual(noticesOf(compact));
		const {
			json: value,
			values = value === undefined ? undefined : [value],
			content = "",
			captureTruncated = false,
		} = minimal.body ?? {};
		if (compact.body.path) return;
		expect(captureTruncated).toBe(compact.body.captureTruncated);
		if (!values) return void expect(content).toBe(compact.body.content);
		const parts =
			values.length === 1 ? [compact.body.content] : compact.body.content.split(/\n(?![\s\]}])/).filter(Boolean);
		expect(values).toEqual(parts.map((part) => JSON.parse(part)));
	};
	const cases = [bodies, types, fc.constantFrom(200, 200, 404), views, fc.constantFrom("GET", "POST")];
	await fc.assert(fc.property(...cases, holds), property(500));
});
