import { createPrivateKey } from "node:crypto";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { CALL } from "../../input/schema.ts";
import { ERROR_CODES } from "../../request-types.ts";
import { redirecting, reply, startProxy, startServer, via } from "../../test-server.ts";
import { ca, clientIdentity } from "../support/certificates.ts";
import { call, failure, pairs, property, read, refusal, useSettings, write } from "../support/harness.ts";
import { tool } from "../support/tool.ts";

/** Refused calls never connect; if one did, it would stay on loopback. */
const url = "http://127.0.0.1:1/";
const text = { type: "text", value: "x" };
const part = (fields) => ({ body: { type: "multipart", parts: [{ name: "a", content: text, ...fields }] } });

describe("as models write it", () => {
	test.each([
		[
			{ headers: '[{"name":"a","value":1}]', redirect: '{"max":"3"}' },
			{ headers: pairs(["a", "1"]), redirect: { max: 3 } },
		],
		[
			{
				method: null,
				headers: [],
				query: "",
				tls: {},
				body: { type: "", value: null },
				cookies: { value: "", file: null },
			},
			{},
		],
		[{ headers: "[]", auth: "{}", download: { path: "" }, connection: { noProxy: [], proxy: "" } }, {}],
		[
			{ timeoutMs: "5000", pathAsIs: "true", connection: { httpVersion: 2 } },
			{ timeoutMs: 5000, pathAsIs: true, connection: { httpVersion: "2" } },
		],
		[{ response: { headers: ["All"] } }, { response: { headers: ["all"] } }],
		[{ response: { headers: false } }, { response: { headers: ["none"] } }],
		[{ response: { headers: "ETag" } }, { response: { headers: ["ETag"] } }],
		[{ response: { headers: [], jq: "" } }, { response: { headers: [] } }],
		[{ response: { headers: "all", maxBytes: 0 } }, { response: { headers: ["all"] } }],
		[{ body: { type: "text", value: "", path: "", parts: [], entries: null } }, { body: { type: "text", text: "" } }],
		[{ body: { type: "text", value: "{}" } }, { body: { type: "text", text: "{}" } }],
		[{ body: { type: "JSON", value: null } }, { body: { type: "json", text: "null" } }],
		[{ body: { type: "json", value: [1, "a"] } }, { body: { type: "json", text: '[1,"a"]' } }],
		[{ body: { type: "json", value: "" } }, { body: { type: "json", text: '""' } }],
		[{ body: { type: "json", value: {}, text: "" } }, { body: { type: "json", value: {} } }],
		[{ body: { type: "json", value: {}, text: "[1]" } }, { body: { type: "json", text: "[1]" } }],
		[{ body: { type: "text", value: {}, text: "" } }, { body: { type: "text", text: "" } }],
		[{ body: { type: "text", value: "a", text: "" } }, { body: { type: "text", text: "a" } }],
		[{ body: { type: "text", value: 0, text: "" } }, { body: { type: "text", text: "0" } }],
		[
			{ body: { type: "text", text: "a", lineEnding: "crlf", closeBoundary: false } },
			{ body: { type: "text", text: "a" } },
		],
		[{ download: { path: "", overwrite: false, maxBytes: 0 }, auth: { type: "bearer", token: "" } }, {}],
		[
			{ secrets: [{ name: "", env: "", encoding: "base64" }], headers: pairs(["", ""], ["a", ""]) },
			{ headers: pairs(["a", ""]) },
		],
		[
			{ body: { type: "json", value: { a: null, b: "", c: [], d: "5" } } },
			{ body: { type: "json", value: { a: null, b: "", c: [], d: "5" } } },
		],
		[{ body: { type: "form", entries: [], value: "" } }, { body: { type: "form", entries: [] } }],
		[
			{ auth: { type: "basic", username: "", password: "key", token: "" } },
			{ auth: { type: "basic", username: "", password: "key" } },
		],
		[
			part({ filename: "", rawHeaderLines: [], headers: [], contentType: "" }),
			part({ filename: "", rawHeaderLines: [] }),
		],
	])("%j has a clean form", (written, clean) => {
		const args = { url, ...written };
		const before = structuredClone(args);
		expect(tool.prepareArguments(args)).toEqual({ url, ...clean });
		expect(tool.prepareArguments({ url, ...clean })).toEqual({ url, ...clean });
		expect(args).toEqual(before);
	});
});

describe("is refused", () => {
	test.each([
		[{ url: null }, "INVALID_URL", "url", /required/],
		[{ json: { a: 1 } }, "UNSUPPORTED_CAPABILITY", "json", /unknown field.*body\?/],
		[{ tls: { verify: null } }, "INVALID_CONNECTION", "tls.verify", /insecure\?/],
		[{ connection: { timeout: 5 } }, "INVALID_CONNECTION", "connection.timeout", /unknown field.*connectTimeoutMs/],
		[{ connection: { httpVersion: "3" } }, "INVALID_CONNECTION", "connection.httpVersion", /"1.1"\|"2"/],
		[
			{ connection: { resolve: ["a.test:80:127.0.0.1"] } },
			"INVALID_CONNECTION",
			"connection.resolve[0]",
			/host.*address/,
		],
		[
			{ connection: { connectTo: [{ host: "a", to: "b" }] } },
			"INVALID_CONNECTION",
			"connection.connectTo[0].to",
			/toHost/,
		],
		[{ connection: url }, "INVALID_CONNECTION", "connection", /proxy/],
		[{ redirect: { follow: false } }, "INVALID_URL", "redirect.follow", /unknown field.*mode/],
		[{ redirect: { mode: "none" } }, "INVALID_URL", "redirect.mode", /"manual"/],
		[part({ file: "a" }), "INVALID_BODY", "body.parts[0].file", /unknown field.*filename.*content/],
		[part({ content: "a" }), "INVALID_BODY", "body.parts[0].content", /type: "text"/],
		[part({ content: undefined }), "INVALID_BODY", "body.parts[0].content", /required/],
		[{ headers: { Accept: "x" } }, "INVALID_HEADERS", "headers", /\[\{name: string, value: string, keep\?\}\]/],
		[{ query: [{ name: "a", value: null }] }, "INVALID_URL", "query[0].value", /""/],
		[{ body: { value: "{}" } }, "INVALID_BODY", "body.type", /required/],
		[{ method: "DELETE", headers: pairs(["Content-Length", "0"]) }, "UNSUPPORTED_CAPABILITY", "headers[0]", /DELETE/],
		[
			{ headers: pairs(["TE", "gzip"]), connection: { httpVersion: "2" } },
			"UNSUPPORTED_CAPABILITY",
			"headers[0]",
			/forbids/,
		],
		[
			{ headers: pairs(["Content-Type", "multipart/mixed; boundary=a"]), body: { ...part({}).body, boundary: "b" } },
			"INVALID_BODY",
			"body.boundary",
			/differs/,
		],
		[{ body: "a=1" }, "INVALID_BODY", "body", /type: "text"/],
		[{ body: { ...text, path: "a" } }, "INVALID_BODY", "body.path", /takes only text/],
		[{ body: { type: "text", value: { a: 1 } } }, "INVALID_BODY", "body.value", /"json"/],
		[{ body: { type: "json", value: '{"a":1}' } }, "INVALID_BODY", "body.value", /body.text/],
		[{ body: { type: "json", value: { ids: [2 ** 60] } } }, "INVALID_BODY", "body.value.ids[0]", /rounded.*body.text/],
		[{ query: [{ name: "id", value: -(2 ** 53) }] }, "INVALID_URL", "query[0].value", /rounded/],
		[{ timeoutMs: 3.9 }, "INVALID_CONNECTION", "timeoutMs", /whole number/],
		[{ response: { mode: "json" } }, "INVALID_DOWNLOAD", "response.mode", /"auto"\|"text"/],
		[{ auth: { type: "bearer" } }, "INVALID_AUTH", "auth.token", /required/],
		[{ url: "api.test:8080/x" }, "INVALID_URL", "url", /http:\/\//],
		[{ url: "ftp://127.0.0.1/" }, "INVALID_URL", "url", /http:\/\//],
		[{ url: "http://a:b@127.0.0.1/" }, "INVALID_URL", "url", /auth/],
		[{ url: "http://127.0.0.1\\@localhost/" }, "INVALID_URL", "url", /invalid host/],
		[{ method: "GET /" }, "INVALID_URL", "method", /one word/],
		[{ method: "get", body: text }, "INVALID_BODY", "body", /GET/],
		[{ method: "HEAD", body: text }, "INVALID_BODY", "body", /HEAD/],
		[{ body: { type: "base64", value: "not base64!" } }, "INVALID_BODY", "body.text", /base64/],
		[{ body: { type: "json", text: "{a:1}" } }, "INVALID_BODY", "body.text", /not JSON at position 1/],
		[{ body: { type: "json", text: "1", value: { a: 1 } } }, "INVALID_BODY", "body.text", /with value/],
		[{ download: { path: "", overwrite: true } }, "INVALID_DOWNLOAD", "download.path", /required/],
		[{ url: "/users" }, "INVALID_URL", "url", /session/],
		[{ response: { mode: "markdown", jq: "." } }, "INVALID_DOWNLOAD", "response.jq", /response.find/],
		[{ body: { type: "file", path: "~/missing" } }, "FILE_ERROR", "body.path", /not expanded/],
		[{ body: { type: "file", path: "." } }, "FILE_ERROR", "body.path", /folder/],
		[{ body: { type: "file", path: "/dev/null" } }, "FILE_ERROR", "body.path", /not a regular file/],
		[{ body: { type: "multipart", parts: [], boundary: "a\r\nb" } }, "INVALID_BODY", "body.boundary", /70/],
		[
			{ body: { ...part({ content: { type: "text", value: "a\r\n--b" } }).body, boundary: "b" } },
			"INVALID_BODY",
			"body.parts[0].content",
			/boundary/,
		],
		[
			part({ headers: pairs(["a", "b"]), rawHeaderLines: ["c"] }),
			"INVALID_BODY",
			"body.parts[0].headers",
			/rawHeaderLines/,
		],
		[part({ contentType: "a\r\nb: c" }), "INVALID_BODY", "body.parts[0].contentType", /CR/],
		[part({ name: null }), "INVALID_BODY", "body.parts[0].name", /required/],
		[{ headers: pairs(["a", "b\r\nc: d"]) }, "INVALID_HEADERS", "headers[0].value", /CR/],
		[{ headers: pairs(["a:", "b"]) }, "INVALID_HEADERS", "headers[0].name", /token/],
		[{ headers: pairs(["Content-Length", "2"]), body: text }, "INVALID_HEADERS", "headers[0]", /1 bytes/],
		[
			{ headers: pairs(["authorization", "x"]), auth: { type: "bearer", token: "y" } },
			"INVALID_AUTH",
			"auth",
			/Authorization/,
		],
		[{ auth: { type: "bearer", token: "a\nb" } }, "INVALID_AUTH", "auth.token", /LF/],
		[{ auth: { type: "basic", username: "a:b" } }, "INVALID_AUTH", "auth.username", /colon/],
		[{ cookies: { value: "a=1\r\nb: c" } }, "INVALID_COOKIES", "cookies.value", /CR/],
		[{ cookies: { file: "missing" } }, "INVALID_COOKIES", "cookies.file", /does not exist/],
		[{ timeoutMs: -1 }, "INVALID_CONNECTION", "timeoutMs", /at least 1/],
		[{ delayMs: 2 ** 31 }, "INVALID_CONNECTION", "delayMs", /at most/],
		[{ redirect: { max: 51 } }, "INVALID_URL", "redirect.max", /at most 50/],
		[{ redirect: { preserveMethodOn: [307] } }, "INVALID_URL", "redirect.preserveMethodOn", /301/],
		[{ connection: { proxyHeaders: pairs(["a", "b"]) } }, "INVALID_CONNECTION", "connection.proxyHeaders", /proxy/],
		[{ headers: pairs(["Proxy-Authorization", "x"]) }, "INVALID_CONNECTION", "connection.proxy", /required/],
		[{ connection: { proxy: "socks4://127.0.0.1:1" } }, "INVALID_CONNECTION", "connection.proxy", /http:\/\/host/],
		[
			{ connection: { resolve: [{ host: "a.test", address: "b.test" }] } },
			"INVALID_CONNECTION",
			"connection.resolve[0].address",
			/connectTo/,
		],
		[{ tls: { clientKeyPassphrase: "x" } }, "INVALID_CONNECTION", "tls.clientCert", /required/],
		[{ transfer: { range: "9-1" } }, "INVALID_DOWNLOAD", "transfer.range", /0-99/],
		[{ response: { maxBytes: 51_201 } }, "INVALID_DOWNLOAD", "response.maxBytes", /51200/],
		[{ response: { maxEvents: -1 } }, "INVALID_DOWNLOAD", "response.maxEvents", /at least 1/],
		[{ method: "HEAD", download: { path: "a" } }, "INVALID_DOWNLOAD", "download", /HEAD/],
		[{ response: { mode: "text" }, download: { path: "a" } }, "INVALID_DOWNLOAD", "response.mode", /download/],
		[{ download: { path: "a", sha256: "abc" } }, "INVALID_DOWNLOAD", "download.sha256", /64/],
		[{ requestTarget: "*" }, "UNSUPPORTED_CAPABILITY", "requestTarget", /starts with/],
		[{ requestTarget: "/a b" }, "INVALID_URL", "requestTarget", /percent/],
		[{ method: "CONNECT" }, "UNSUPPORTED_CAPABILITY", "method", /tunnel/],
		...["Expect", "Upgrade", "Transfer-Encoding", "Keep-Alive", "Connection"].map((name) => [
			{ headers: pairs([name, "x"]) },
			"UNSUPPORTED_CAPABILITY",
			"headers[0]",
			new RegExp(name),
		]),
		[{ headers: pairs(["Host", "a"], ["host", "b"]) }, "UNSUPPORTED_CAPABILITY", "headers[1]", /once/],
		[
			{ headers: pairs(["a", "1"], ["A", "2"]), connection: { httpVersion: "2" } },
			"UNSUPPORTED_CAPABILITY",
			"headers[1]",
			/HTTP\/2/,
		],
		[{ connection: { proxy: url, socketPath: "s" } }, "UNSUPPORTED_CAPABILITY", "connection.socketPath", /proxy/],
		[
			{ connection: { proxy: url, connectTo: [{ host: "a", toPort: 1 }] } },
			"UNSUPPORTED_CAPABILITY",
			"connection.connectTo",
			/proxy/,
		],
	])("%j", async (args, name, path, message) => {
		const error = await refusal({ url, ...args });
		expect(error.issues).toEqual([{ code: `HTTP_${name}`, path, message: expect.stringMatching(message) }]);
		expect(error.code).toBe(`HTTP_${name}`);
	});

	test("with all faults of shape at once, and no value echoed", async () => {
		const error = await refusal({
			url,
			timeoutMs: 1.5,
			headers: { a: "hidden" },
			auth: { type: "bearer", token: "hidden", x: 1 },
		});
		expect(error.issues.map(({ path }) => path)).toEqual(["timeoutMs", "headers", "auth.x"]);
		expect(JSON.stringify(error)).not.toContain("hidden");
	});

	test.each([
		["not declared", undefined],
		["not known", [{ name: "base" }]],
		["not set", [{ name: "base", env: "PI_HTTP_UNSET" }]],
	])("with one issue for a base URL whose secret is %s", async (_title, secrets) => {
		expect((await refusal({ url: "{{base}}/users", secrets })).issues).toHaveLength(1);
	});

	test("for faulty settings with their file's name, and no advice to drop a field", async () => {
		useSettings("{ not JSON");
		const { code, message } = await refusal({ url });
		const name = code.replace("HTTP_", "").replace(/^INVALID_.*/, "INVALID_*");
		const advice = tool.promptGuidelines.flatMap((line) => line.split(";")).find((clause) => clause.includes(name));
		expect(message).toContain("pi-http.json");
		expect(advice).not.toContain("drop the field");
	});

	test("with all other faults at once", async () => {
		const error = await refusal({
			url: "nowhere",
			headers: pairs(["a", "\n"]),
			body: { type: "file", path: "missing" },
			tls: { caFile: "missing" },
			download: { path: write("taken", "") },
			auth: { type: "bearer", token: "{{unset}}" },
			secrets: [{ name: "unset", env: "PI_HTTP_UNSET" }],
		});
		const expected = ["body.path", "download.path", "headers[0].value", "secrets[0]", "tls.caFile", "url"];
		expect(error.issues.map(({ path }) => path).sort()).toEqual(expected);
		expect(error.code).toBe(error.issues[0].code);
	});
});

test("any JSON value as arguments gives a coded error", async () => {
	const wild = fc.jsonValue({ maxDepth: 3 });
	const shaped = (schema) => {
		if (schema.properties) {
			const fields = Object.entries(schema.properties).map(([key, child]) => [key, shaped(child)]);
			return fc.oneof(
				{ arbitrary: fc.record(Object.fromEntries(fields), { requiredKeys: schema.required ?? [] }), weight: 30 },
				{ arbitrary: wild, weight: 1 },
			);
		}
		if (schema.type === "array") return fc.array(shaped(schema.items), { maxLength: 2 });
		const fitting = { string: fc.string({ unit: "binary-ascii" }), integer: fc.integer(), boolean: fc.boolean() }[
			schema.type
		];
		return schema.enum ? fc.constantFrom(...schema.enum) : (fitting ?? wild);
	};
	// The full schema reaches inside the open groups. A chain or an each may report a fault in its results instead.
	const { chain: _chain, each: _each, ...properties } = CALL.properties;
	const oneField = fc.oneof(...Object.entries(properties).map(([key, schema]) => fc.record({ [key]: shaped(schema) })));
	// The method is always at fault, so every check runs and nothing is sent, wherever the other fields point.
	const unsendable = fc
		.oneof(oneField, shaped({ properties, required: ["url"] }))
		.map((args) => ({ url, ...args, method: "not a method" }));
	const holds = async (args) => {
		const error = await refusal(args);
		expect(ERROR_CODES).toContain(error.code);
		expect(error.issues.length).toBeGreaterThan(0);
	};
	await fc.assert(fc.property(fc.oneof(wild, unsendable, unsendable), holds), property(600));
});

test("any JSON value as a body arrives unchanged, or is refused", async () => {
	const server = await startServer();
	const holds = async (value) => {
		const args = { url: server.url, body: { type: "json", value } };
		const arrived = await call(args).then(
			() => server.requests.at(-1).body.toString(),
			() => undefined,
		);
		if (arrived === undefined) expect((await failure(args)).message).toMatch(/rounded|inside a string/);
		else expect(arrived).toBe(JSON.stringify(value));
	};
	await fc.assert(fc.property(fc.jsonValue({ stringUnit: "binary" }), holds), property(150));
});

test("JSON text goes out as it is written", async () => {
	const server = await startServer();
	const text = '{ "id": 12345678901234567891, "x": 1.10 }';
	await call({ url: server.url, body: { type: "json", text } });
	expect([`${server.requests[0].body}`, server.requests[0].headers["content-type"]]).toEqual([
		text,
		"application/json",
	]);
});

test.each(["localhost", "api.localhost", "a.b-c.localhost", "127.0.0.1"])(
	"%s with no scheme means http",
	async (host) => {
		const server = await startServer();
		expect((await call({ url: `${host}:${server.port}/x`, response: { details: "compact" } })).url).toBe(
			`http://${host}:${server.port}/x`,
		);
	},
);

test.each(["notlocalhost:1/x", "localhost.test:1/x"])("%s needs its scheme", async (url) => {
	expect((await refusal({ url })).code).toBe("HTTP_INVALID_URL");
});

describe("a call of the original design works", () => {
	async function sent(args) {
		const server = await startServer();
		expect((await call({ url: server.url, ...args })).status).toBe(200);
		return server.requests[0];
	}

	test("with a URL alone", async () => {
		expect(await sent({})).toMatchObject({ method: "GET", url: "/" });
	});

	test("with headers and a repeated query", async () => {
		const request = await sent({ headers: pairs(["X-Trace", "abc"]), query: pairs(["tag", "one"], ["tag", "two"]) });
		expect(request).toMatchObject({ url: "/?tag=one&tag=two", headers: { "x-trace": "abc" } });
	});

	test.each([
		[{ type: "text", value: "literal $HOME\\n" }, "literal $HOME\\n"],
		[{ type: "base64", value: "AAEC/w==" }, "\x00\x01\x02\xff"],
		[{ type: "json", value: { name: "Pi" } }, '{"name":"Pi"}'],
		[{ type: "form", entries: pairs(["role", "a"], ["role", "b"]) }, "role=a&role=b"],
		[{ type: "file", path: "./archive.bin" }, "archive"],
	])("with the body %j", async (body, bytes) => {
		write("archive.bin", "archive");
		const request = await sent({ body });
		expect([request.method, request.body.toString("latin1")]).toEqual(["POST", bytes]);
	});

	test("with an exact multipart body", async () => {
		const file = {
			name: "file",
			filename: "../../report 文本.txt",
			filenameEncoding: "both",
			contentType: "text/plain",
			content: { type: "file", path: write("./report.txt", "report") },
		};
		const parts = [{ name: "note", content: { type: "text", value: "hello" } }, file];
		const { body } = await sent({
			body: { type: "multipart", boundary: "chosen-boundary", lineEnding: "crlf", closeBoundary: true, parts },
		});
		expect(`${body}`.split("\r\n")).toEqual([
			"--chosen-boundary",
			'Content-Disposition: form-data; name="note"',
			"",
			"hello",
			"--chosen-boundary",
			expect.stringMatching(/filename="..\/..\/report 文本.txt"; filename\*=UTF-8''.*%E6%96%87/),
			"Content-Type: text/plain",
			"",
			"report",
			"--chosen-boundary--",
			"",
		]);
	});

	test.each([
		[{ type: "basic", username: "zoë", password: "pw" }, "Basic em/Dqzpwdw=="],
		[{ type: "bearer", token: "value" }, "Bearer value"],
	])("with the auth %j", async (auth, header) => {
		expect((await sent({ auth })).headers.authorization).toBe(header);
	});

	test("with cookies from a value and a file, and a jar", async () => {
		const server = await startServer(reply("", { "set-cookie": "fresh=2" }));
		const file = write("./cookies.txt", "127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\t1\n");
		await call({ url: server.url, cookies: { value: "theme=dark", file, jarPath: "./cookies-after.txt" } });
		expect(server.requests[0].headers.cookie.split("; ").sort()).toEqual(["sid=1", "theme=dark"]);
		expect(read("cookies-after.txt")).toContain("fresh\t2");
	});

	test("with a trusted redirect", async () => {
		const [server, other] = [await startServer(redirecting), await startServer()];
		const redirect = { mode: "follow", max: 20, protocols: ["http"], preserveMethodOn: [302], trusted: true };
		await call({ url: via(server, other.url), method: "POST", auth: { type: "bearer", token: "value" }, redirect });
		expect(other.requests).toMatchObject([{ method: "POST", headers: { authorization: "Bearer value" } }]);
	});

	test("with a proxy, its headers and noProxy", async () => {
		const proxy = await startProxy({ authorization: "Bearer value" });
		const proxyHeaders = pairs(["Proxy-Authorization", "Bearer value"]);
		const noProxy = ["localhost", ".internal.example:8443"];
		const { headers } = await sent({ connection: { proxy: proxy.url, proxyHeaders, noProxy } });
		expect([proxy.requests.length, headers["proxy-authorization"]]).toEqual([1, undefined]);
	});

	test("with a private CA and an encrypted client key", async () => {
		const server = await startServer(undefined, { tls: { ca: ca.cert, requestCert: true } });
		const encryption = { type: "pkcs8", format: "pem", cipher: "aes-256-cbc", passphrase: "secret" };
		const tls = {
			caFile: write("./private-ca.pem", ca.cert),
			clientCert: write("./client-cert.pem", clientIdentity.cert),
			clientKey: write("./client-key.pem", createPrivateKey(clientIdentity.key).export(encryption)),
			clientKeyPassphrase: "secret",
			insecure: false,
		};
		await call({ url: server.url, tls });
		expect(server.requests[0].clientName).toEqual(expect.any(String));
	});

	test("with tls.insecure", async () => {
		const { url } = await startServer(undefined, { tls: true });
		expect((await call({ url, tls: { insecure: true } })).status).toBe(200);
	});

	test("with the fields of time, transfer and response", async () => {
		const { headers, body } = await call({
			url: (await startServer(reply("okay", "text/plain"))).url,
			delayMs: 1,
			timeoutMs: 20_000,
			connection: { connectTimeoutMs: 10_000, ipVersion: "auto" },
			transfer: { decompress: false },
			response: { mode: "base64", maxBytes: 51_200, headers: "none", details: "compact" },
		});
		expect([headers, body.content]).toEqual([[], btoa("okay")]);
	});

	test("with a download", async () => {
		await sent({ download: { path: "./downloads/archive.zip", overwrite: false, maxBytes: 104_857_600 } });
		expect(read("downloads/archive.zip")).toBe("ok");
	});
});

describe("each fault is told once", () => {
	test("for a plain object as body, with the right form", async () => {
		const { issues } = await refusal({ url: (await startServer()).url, body: { name: "Ada", age: 36, tags: [] } });
		expect(issues).toMatchObject([{ path: "body", message: expect.stringContaining('{"type":"json","value"') }]);
	});

	test("for three uses of one faulty placeholder", async () => {
		const body = { type: "json", value: { a: "{{2}}", b: "{{2}}", c: "x {{2}}" } };
		const { issues } = await refusal({ url: (await startServer()).url, chain: [{ url: "/", body }] });
		expect(issues).toMatchObject([{ message: expect.stringContaining("the first is 1") }]);
	});
});
