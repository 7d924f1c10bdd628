// Some models fill in every field of the schema, with an empty value wherever they mean nothing.
import { describe, expect, test } from "vitest";
import { redirecting, reply, startServer, via } from "../../test-server.ts";
import { call, failure, pairs, read, refusal } from "../support/harness.ts";

const AUTH_TYPES = ["basic", "bearer", "digest", "aws", "none"];
const BODY_TYPES = ["text", "base64", "json", "form", "file", "multipart"];

const emptyAuth = (type) => ({ type, username: "", password: "", token: "", region: "", service: "" });
const emptyBody = (type) => ({
	type,
	value: {},
	text: "",
	entries: [],
	path: "",
	parts: [],
	boundary: "",
	lineEnding: "crlf",
	closeBoundary: false,
});

/** What a server gets from each of these calls in turn. */
async function arriving(...calls) {
	const server = await startServer();
	for (const args of calls) await call({ url: server.url, ...args });
	return server.requests.map(({ method, url, headers, body }) => ({ method, url, headers, body: `${body}` }));
}

describe("auth with every field empty", () => {
	test.each(AUTH_TYPES)("of type %s sends nothing", async (type) => {
		const [filled, plain] = await arriving({ auth: emptyAuth(type) }, {});
		expect(filled).toEqual(plain);
	});

	test.each(AUTH_TYPES)("of type %s leaves the session's auth in use", async (type) => {
		const session = "api";
		const auth = { type: "bearer", token: "kept" };
		const requests = await arriving({ session, auth }, { session, auth: emptyAuth(type) }, { session });
		expect(requests.map(({ headers }) => headers.authorization)).toEqual(Array(3).fill("Bearer kept"));
	});

	test("does not conflict with an Authorization header", async () => {
		const [{ headers }] = await arriving({ auth: emptyAuth("basic"), headers: pairs(["Authorization", "Key 1"]) });
		expect(headers.authorization).toBe("Key 1");
	});
});

test.each([
	["key", ""],
	["", "key"],
])("Basic auth with the name %j and the password %j is real", async (username, password) => {
	const [{ headers }] = await arriving({ auth: { ...emptyAuth("basic"), username, password } });
	expect(headers.authorization).toBe(`Basic ${btoa(`${username}:${password}`)}`);
});

describe("a body with every field empty", () => {
	describe.each(["", "GET", "HEAD"])("beside the method %j", (method) => {
		test.each(BODY_TYPES)("is absent, of type %s", async (type) => {
			const [filled, plain] = await arriving({ method, body: emptyBody(type) }, { method: method || "GET" });
			expect(filled).toEqual(plain);
		});
	});

	test.each([
		["POST", emptyBody("text"), "text/plain", ""],
		["PUT", emptyBody("form"), "application/x-www-form-urlencoded", ""],
		["PATCH", { type: "json", value: {} }, "application/json", "{}"],
		[undefined, { type: "text", text: "" }, "text/plain", ""],
	])("is real beside the method %s", async (method, body, type, text) => {
		expect(await arriving({ method, body })).toMatchObject([
			{ method: method ?? "POST", headers: { "content-type": expect.stringContaining(type) }, body: text },
		]);
	});
});

describe("a body with one field that is not empty", () => {
	const body = { ...emptyBody("text"), text: "hello" };

	test("makes an empty method a POST", async () => {
		expect(await arriving({ method: "", body })).toMatchObject([{ method: "POST", body: "hello" }]);
	});

	test("is refused beside GET", async () => {
		expect((await refusal({ url: (await startServer()).url, method: "GET", body })).code).toBe("HTTP_INVALID_BODY");
	});
});

describe("0 is as if absent for", () => {
	const EVENTS = "data: 1\n\ndata: 2\n\n";

	test.each([
		["response.maxBytes", { response: { maxBytes: 0 } }],
		["response.maxEvents", { response: { maxEvents: 0 } }],
		["timeoutMs", { timeoutMs: 0 }],
		["connection.connectTimeoutMs", { connection: { connectTimeoutMs: 0 } }],
	])("%s", async (_field, args) => {
		const { url } = await startServer(reply(EVENTS, "text/event-stream"));
		const result = await call({ url, ...args });
		expect(result.body.content).toBe(EVENTS);
		expect(result).toEqual(await call({ url }));
	});

	test("download.maxBytes", async () => {
		await call({ url: (await startServer()).url, download: { path: "file", maxBytes: 0 } });
		expect(read("file")).toBe("ok");
	});

	test("the limits of a response, beside a download that they could not go with", async () => {
		const response = { maxBytes: 0, maxEvents: 0 };
		await call({ url: (await startServer()).url, download: { path: "file" }, response });
		expect(read("file")).toBe("ok");
	});

	test("poll.everyMs", async () => {
		const server = await startServer((_request, response) => response.end(`${server.requests.length}`));
		expect((await call({ url: server.url, poll: { until: ". == 2", everyMs: 0 } })).attempts).toBe(2);
	});
});

test.each([
	[{ response: { maxBytes: -1 } }, "response.maxBytes"],
	[{ response: { maxEvents: -1 } }, "response.maxEvents"],
	[{ download: { path: "file", maxBytes: -1 } }, "download.maxBytes"],
	[{ timeoutMs: -1 }, "timeoutMs"],
	[{ connection: { connectTimeoutMs: -1 } }, "connection.connectTimeoutMs"],
	[{ poll: { until: ".", everyMs: -1 } }, "poll.everyMs"],
])("%j is no filler, and is refused", async (args, path) => {
	expect((await refusal({ url: (await startServer()).url, ...args })).issues).toMatchObject([{ path }]);
});

describe("0 is real for", () => {
	test("redirect.max", async () => {
		const url = via(await startServer(redirecting), "/next");
		expect((await failure({ url, redirect: { max: 0 } })).code).toBe("HTTP_REDIRECT_LIMIT");
	});

	test("response.context", async () => {
		const { url } = await startServer(reply("one\ntwo\nthree"));
		expect((await call({ url, response: { find: "two", context: 0 } })).body.content).toBe("2:two");
	});
});

test("a call with every field empty is a plain GET", async () => {
	const server = await startServer(reply('{"id":7}', "application/json"));
	const filled = await call({
		url: server.url,
		session: "",
		method: "",
		headers: [],
		query: [],
		body: emptyBody("text"),
		auth: emptyAuth("basic"),
		cookies: { value: "", file: "", jarPath: "" },
		poll: { until: "", everyMs: 0 },
		pages: { max: 0, next: "", start: 0 },
		delayMs: 0,
		timeoutMs: 0,
		redirect: { mode: "follow", max: 0, protocols: [], preserveMethodOn: [], trusted: false },
		connection: {
			proxy: "",
			proxyHeaders: [],
			noProxy: [],
			connectTimeoutMs: 0,
			httpVersion: "auto",
			ipVersion: "auto",
			resolve: [],
			connectTo: [],
			socketPath: "",
		},
		tls: { caFile: "", clientCert: "", clientKey: "", clientKeyPassphrase: "", insecure: false },
		transfer: { decompress: true, range: "" },
		response: {
			mode: "auto",
			maxBytes: 0,
			details: "minimal",
			jq: "",
			find: "",
			context: 0,
			charset: "",
			maxEvents: 0,
		},
		download: { path: "", overwrite: false, maxBytes: 0, sha256: "" },
		requestTarget: "",
		pathAsIs: false,
		each: [],
		chain: [],
		secrets: [],
	});
	expect(filled).toEqual({ status: 200, body: { json: { id: 7 } } });
	await call({ url: server.url });
	const [first, second] = server.requests.map(({ method, lines }) => [method, lines]);
	expect(first).toEqual(second);
});
