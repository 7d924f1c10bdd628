import { statSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { Redactor } from "../secrets/redactor.ts";
import { closedPortUrl, redirecting, reply, startProxy, startServer, via } from "../test-server.ts";
import { ca, clientIdentity } from "./support/certificates.ts";
import {
	call,
	cwd,
	failure,
	files,
	output,
	pairs,
	property,
	read,
	refusal,
	trustCa,
	utf16,
	write,
} from "./support/harness.ts";
import { readTree } from "./support/pi.ts";
import { scratchFolder } from "./support/scratch.ts";

const VALUE = "s3cr3t-value";
const bearer = { auth: { type: "bearer", token: "{{s}}" } };

function declare(value = VALUE) {
	vi.stubEnv("PI_HTTP_SECRET", value);
	return [{ name: "s", env: "PI_HTTP_SECRET" }];
}

async function received(source, options) {
	const server = await startServer();
	await call({ url: server.url, body: { type: "text", value: "{{s}}" }, secrets: [{ name: "s", ...source }] }, options);
	return server.requests[0].body.toString();
}

describe("sources", () => {
	test.each([`${VALUE}\n`, `\ufeff${VALUE}\r\n`, VALUE, utf16(`${VALUE}\r\n`)])("a file of %j", async (content) => {
		expect(await received({ file: write("token", content) })).toBe(VALUE);
	});

	test.each([
		[`KEY=${VALUE}`, VALUE],
		[`\ufeffKEY=${VALUE}\r\nOTHER=1\r\n`, VALUE],
		[utf16(`KEY=${VALUE}\r\n`), VALUE],
		[`# note\n\nexport KEY="${VALUE}" # note\n`, VALUE],
		[`KEY=old\n  KEY = ${VALUE}  # note`, VALUE],
		["KEY='a#b \"c\" $d'", 'a#b "c" $d'],
		['KEY="one\r\ntwo#"\r\n', "one\ntwo#"],
		["KEY=YWJj==", "YWJj=="],
		[`EMPTY= \nexport\tKEY=${VALUE}`, VALUE],
	])("a dotenv file of %j", async (content, value) => {
		expect(await received({ env: "KEY", file: write(".env", content) })).toBe(value);
	});

	test.each([
		[{ env: "PI_HTTP_UNSET" }, "", /not set/],
		[{ env: "KEY", file: ".env" }, "OTHER=hidden", /no line KEY/],
		[{ env: "KEY", file: ".env" }, "KEY=abc", /under 4/],
		[{ env: "KEY", file: ".env" }, "KEY=hidden#part", /could end it early/],
		[{ env: "KEY", file: ".env" }, 'KEY="hidden\\"part"', /could end it early/],
		[{ env: "KEY", file: ".env" }, Buffer.from("KEY=hidden\xe9", "latin1"), /UTF-8/],
		[{ env: "KEY", file: ".env" }, "KEY= \nOTHER=hidden", /under 4/],
		[{ env: "KEY", file: ".env" }, "KEY='hidden'part'", /could end it early/],
		[{ file: "missing" }, "", /does not exist/],
		[{}, "", /no earlier call/],
		[{ name: "../x" }, "", /letters/],
		[{ name: "other", file: ".env" }, "hidden", /not used/],
		[{ capture: ".a" }, "", /first captures/],
	])("%j with %j is refused", async (source, dotenv, reason) => {
		write(".env", dotenv);
		const error = await refusal({ url: "http://127.0.0.1:1", ...bearer, secrets: [{ name: "s", ...source }] });
		expect(error).toMatchObject({ code: "HTTP_INVALID_AUTH", message: expect.stringMatching(reason) });
		expect(JSON.stringify(error)).not.toContain("hidden");
	});
});

describe("a secret", () => {
	test("is substituted once, and an undeclared name stays literal", async () => {
		const server = await startServer();
		const body = { type: "text", value: "{{s}} {{other}}" };
		await call({ url: server.url, body, secrets: declare("$& {{s}}") });
		await call({ url: server.url, body });
		expect(server.requests.map((request) => `${request.body}`)).toEqual(["$& {{s}} {{other}}", body.value]);
	});

	test("cannot add a header", async () => {
		for (const place of [bearer, { headers: pairs(["a", "{{s}}"]) }, { cookies: { value: "a={{s}}" } }]) {
			const error = await refusal({ url: "http://127.0.0.1:1", ...place, secrets: declare("hidden\r\nX-Added: 1") });
			expect(JSON.stringify(error)).not.toContain("hidden");
		}
	});

	test("does not follow a redirect to another origin, in any header or in a body", async () => {
		const [first, second] = [await startServer(redirecting), await startServer()];
		const { droppedHeaders } = await call({
			url: via(first, second.url),
			headers: pairs(["User-Agent", "{{s}}"]),
			secrets: declare(),
		});
		expect([droppedHeaders, JSON.stringify(second.requests[0].headers).includes(VALUE)]).toEqual([
			["user-agent"],
			false,
		]);
		const posting = { body: { type: "json", value: ["{{s}}"] }, secrets: declare() };
		expect((await failure({ url: via(first, second.url, 307), ...posting })).code).toBe("HTTP_REDIRECT_DISALLOWED");
		expect(second.requests).toHaveLength(1);
		expect((await call({ url: via(first, "/same", 307), ...posting })).status).toBe(200);
	});

	test.each([
		[`Bearer ${VALUE}`, `bad token ${VALUE}`],
		["abcd%2Befgh%3D", "bad token abcd+efgh="],
		["p@ssword12", `bad token ${btoa("p%40ssword12")}`],
		["it's-a_secret", "bad token it\\'s-a\\_secret"],
		["a&b<c>-secret", "bad token a\\u0026amp;b\\u0026lt;c\\u0026gt;-secret"],
		["key+a/b=", "bad token key a/b="],
		["a?>~b?>~c", `bad token ${Buffer.from("a?>~b?>~c").toString("base64url")}`],
	])("of %j is hidden in the echo %j", async (value, echo) => {
		const server = await startServer(reply(echo));
		expect((await call({ url: server.url, ...bearer, secrets: declare(value) })).body.content).toBe("bad token {{s}}");
	});

	test("is taken apart into cookies only where it is sent as cookies, and is found with other line ends", async () => {
		const echoed = async (value, place, echo) =>
			(await call({ url: (await startServer(reply(echo))).url, ...place, secrets: declare(value) })).body.content;
		expect(await echoed(`theme=dark; id=${VALUE}`, { cookies: { value: "{{s}}" } }, `dark ${VALUE}`)).toBe(
			"dark {{s}}",
		);
		expect(await echoed("Database=customers;Password=x", bearer, "customers")).toBe("customers");
		expect(await echoed("one\ntwo", { body: { type: "text", value: "{{s}}" } }, "one\r\ntwo")).toBe("{{s}}");
	});

	test("is in no progress update", async () => {
		const server = await startServer((_request, response) =>
			response.write(VALUE, () => setTimeout(() => response.end(), 600)),
		);
		const updates = [];
		await call({ url: `${server.url}/{{s}}`, secrets: declare() }, { onUpdate: (update) => updates.push(update) });
		expect([updates.length > 0, JSON.stringify(updates).includes(VALUE)]).toEqual([true, false]);
	});

	test("opens a client key", async () => {
		const server = await startServer(undefined, { tls: { ca: ca.cert, requestCert: true } });
		const key = clientIdentity.privateKey.export({
			type: "pkcs8",
			format: "pem",
			cipher: "aes-256-cbc",
			passphrase: VALUE,
		});
		const both = write("both.pem", clientIdentity.cert + key);
		await call({
			url: server.url,
			tls: { ...trustCa(), clientCert: both, clientKey: both, clientKeyPassphrase: "{{s}}" },
			secrets: declare(),
		});
		expect(server.requests[0].clientName).toBe("test client");
	});

	test("in a host name is hidden in an error", async () => {
		const url = (await closedPortUrl()).replace("127.0.0.1", "{{s}}.localhost");
		const server = await startServer(redirecting);
		const { response } = await failure({
			url: `${url.replace(/\d+$/, server.port)}/?to=${url.replace("{{s}}", "tenant")}`,
			secrets: declare("TenAnt"),
		});
		expect(JSON.stringify(response)).not.toMatch(/tenant/i);
	});

	test("is kept in downloads and jars, and hidden in saved results", async () => {
		const server = await startServer(reply(`${"x".repeat(51_195)}${VALUE}`, { "set-cookie": `a=${VALUE}` }));
		const args = { url: server.url, ...bearer, secrets: declare() };
		await call({ ...args, download: { path: "file" }, cookies: { jarPath: "jar" } });
		expect([read("file").endsWith(VALUE), read("jar").includes(VALUE)]).toEqual([true, true]);
		expect(read((await call(args)).body.path)).toMatch(/x\{\{s\}\}$/);
		expect(readTree(join(cwd, ".pi-http-results"), /http-/)).not.toContain(VALUE.slice(0, 3));
	});

	test("cannot be read through a filter, or out of entities", async () => {
		const escaped = [...VALUE].map((character) => `\\u00${Buffer.from(character).toString("hex")}`).join("");
		const args = async (...answer) => ({
			url: (await startServer(reply(...answer))).url,
			...bearer,
			secrets: declare(),
		});
		expect((await call({ ...(await args(`"${escaped}"`)), response: { jq: ".[0:6]" } })).body.content).toBe('"{{s}}"');
		const html = await args(`<p>${VALUE.replace("s", "&#115;")}</p>`, "text/html");
		expect((await call({ ...html, response: { mode: "markdown" } })).body.content).toBe("{{s}}");
	});
});

describe("capture", () => {
	const capturing = (capture = ".token") => [{ name: "s", capture }];
	const login = async (token = VALUE) =>
		(await startServer(reply(JSON.stringify({ token, n: 1 }), { "x-token": token }))).url;

	test("hides the value at once, and stores it privately for later calls", async () => {
		const result = await call({ url: await login(), secrets: capturing() });
		expect(result).toMatchObject({
			headers: pairs(["x-token", "{{s}}"]),
			body: { content: '{"token":"{{s}}","n":1}' },
		});
		expect([await received({}), statSync(join(cwd, ".pi-http-results/http-secret-s")).mode & 0o777]).toEqual([
			VALUE,
			0o600,
		]);
	});

	test("can use the earlier value to get the next", async () => {
		await call({ url: await login(), secrets: capturing(), response: { mode: "discard" } });
		await call({ url: await login("the-next"), ...bearer, secrets: capturing(), response: { jq: ".n" } });
		expect(await received({})).toBe("the-next");
	});

	test.each([".wrong", ".n", ".token | tonumber", ".token | halt_error", ".token, .token"])(
		"by %s keeps the earlier value, shows no body, and can be mended without a request",
		async (filter) => {
			await call({ url: await login("earlier"), secrets: capturing() });
			const failed = await output({ url: await login(), secrets: capturing(filter) });
			const { captureError, body } = JSON.parse(failed.content[0].text);
			expect([typeof captureError, body]).toEqual([
				"string",
				{ path: expect.any(String), shape: "{token:string,n:number}" },
			]);
			expect([JSON.stringify(failed).includes(VALUE.slice(0, 6)), await received({})]).toEqual([false, "earlier"]);
			await call({ url: `file://${body.path}`, secrets: capturing() });
			expect([await received({}), read(body.path)]).toEqual([VALUE, '{"token":"{{s}}","n":1}']);
		},
	);

	test("shows nothing of a body that stalls, and all of a refusal", async () => {
		const stalling = await startServer((_request, response) => response.write(`{"token":"${VALUE}",`));
		expect(JSON.stringify(await failure({ url: stalling.url, secrets: capturing(), timeoutMs: 300 }))).not.toContain(
			VALUE,
		);
		const refusing = await startServer(reply("bad password", {}, 401));
		expect(await call({ url: refusing.url, secrets: capturing() })).toMatchObject({
			captureError: expect.stringContaining("401"),
			body: { content: "bad password" },
		});
	});

	test.each(["follow", "manual"])("that fails shows no token from a redirect (%s)", async (mode) => {
		const server = await startServer(({ url }, response) =>
			response.writeHead(url === "/" ? 302 : 200, { location: `/?t=${VALUE}` }).end(VALUE),
		);
		const shown = await output({
			url: server.url,
			secrets: capturing(),
			redirect: { mode },
			response: { details: "diagnostic" },
		});
		expect(JSON.stringify(shown)).toMatch(/captureError/);
		expect(JSON.stringify(shown)).not.toContain(VALUE);
	});

	test("in the shared fallback folder stays with its project", async () => {
		vi.stubEnv("TMPDIR", scratchFolder());
		write(".pi-http-results", "in the way");
		await call({ url: await login(), secrets: capturing() });
		expect([await received({}), files()]).toEqual([VALUE, [".pi-http-results"]]);
		await expect(received({}, { cwd: scratchFolder() })).rejects.toThrow("no earlier call");
	});
});

/** Each starts and ends with a marker that no encoding changes, so that any leaked part is easy to find. */
const awkward = fc
	.string({ unit: fc.constantFrom(..." \"'\\/%&=+?#:;@<>{}$é文😀a0"), maxLength: 12 })
	.map((middle) => `QZX${middle}XZQ`);
const LEAK = /QZ|ZQ/;

test("awkward secrets arrive exactly from every place, and never come back", async () => {
	const server = await startServer(({ url, headers, body }, response) => {
		if (url.startsWith("/first")) return response.writeHead(307, { location: url.replace("/first", "/second") }).end();
		response.writeHead(200, { "content-type": "application/json", "x-echo": headers["x-key"] });
		const echo = Buffer.from(JSON.stringify({ url, next: encodeURIComponent(url), headers, body: `${body}` }));
		for (let at = 0; at < echo.length; at += 7) response.write(echo.subarray(at, at + 7));
		response.end();
	});
	const proxy = await startProxy();
	const BODIES = {
		text: [{ value: "{{s}}" }, (text) => text],
		json: [{ value: { a: ["{{s}}"] } }, (text) => JSON.parse(text).a[0]],
		form: [{ entries: pairs(["a", "{{s}}"]) }, (text) => new URLSearchParams(text).get("a")],
		multipart: [{ parts: [{ name: "a", content: { type: "text", value: "{{s}}" } }] }, (text) => text.split("\r\n")[3]],
	};
	const view = fc.oneof(
		fc.constantFrom({}, { jq: ".headers" }, { jq: ".body | error" }),
		fc.record({ mode: fc.constantFrom("auto", "base64"), maxBytes: fc.nat(900) }),
	);
	const holds = async (value, type, basic, response) => {
		const [fields, extract] = BODIES[type];
		const args = {
			url: `${server.url}/first/{{s}}?a={{s}}`,
			query: pairs(["b", "{{s}}"]),
			headers: pairs(["X-Key", "{{s}}"]),
			auth: basic ? { type: "basic", username: "me", password: "{{s}}" } : bearer.auth,
			cookies: { value: "c={{s}}" },
			body: { type, ...fields },
			connection: { proxy: proxy.url.replace("//", "//me:{{s}}@"), proxyHeaders: pairs(["X-Proxy", "{{s}}"]) },
			response: { ...response, details: "diagnostic" },
			secrets: declare(value),
		};
		const shown = await output(args);

		const { url, headers, body } = server.requests.at(-1);
		const { pathname, searchParams } = new URL(url, server.url);
		const utf8 = (header) => Buffer.from(header, "latin1").toString();
		const fromBasic = (header) => utf8(atob(header.slice(6))).slice(3);
		const atProxy = proxy.requests.at(-1).headers;
		expect([
			...[decodeURIComponent(pathname.slice(8)), searchParams.get("a"), searchParams.get("b"), extract(`${body}`)],
			...[
				utf8(headers["x-key"]),
				utf8(headers.cookie).slice(2),
				utf8(atProxy["x-proxy"]),
				fromBasic(atProxy["proxy-authorization"]),
			],
			basic ? fromBasic(headers.authorization) : utf8(headers.authorization).slice(7),
		]).toEqual(Array(9).fill(value));

		const { content, encoding, sourcePath } = shown.structuredContent.body;
		const decoded = Buffer.from(content, encoding).toString();
		const visible =
			JSON.stringify(shown).replaceAll(content || "\0", "") + decoded + (sourcePath ? read(sourcePath) : "");
		expect(visible).not.toMatch(LEAK);
		expect(visible).not.toContain(Buffer.from(`me:${value}`).toString("base64").slice(4, 10));
	};
	await fc.assert(
		fc.property(awkward, fc.constantFrom(...Object.keys(BODIES)), fc.boolean(), view, holds),
		property(80),
	);
});

test("redaction finds any spelling at any offset, cut anywhere, and changes nothing else", async () => {
	const asciiJson = (text) =>
		JSON.stringify(text)
			.slice(1, -1)
			.replace(/[^ -~]|[<>&]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
			.replaceAll("/", "\\/");
	const spellings = fc.constantFrom(
		(text) => text,
		encodeURIComponent,
		encodeURI,
		(text) => `${new URLSearchParams({ "": text })}`.slice(1),
		(text) => encodeURIComponent(encodeURIComponent(text)),
		asciiJson,
		(text) => JSON.stringify(asciiJson(text)).slice(1, -1),
		(text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll("'", "&#39;"),
		(text) => Buffer.from(text, "utf16le"),
	);
	// The redactor works in windows of 16 KiB.
	const offsets = fc.oneof(fc.nat(600), fc.integer({ min: 16_340, max: 16_390 }));
	const holds = async (value, spell, offset, cut) => {
		const redactor = new Redactor();
		redactor.add("s", value);
		const [before, spelled, after] = [".".repeat(offset), Buffer.from(spell(value)), ".".repeat(700)];
		const whole = Buffer.concat([Buffer.from(before), spelled, Buffer.from(after)]);
		const redacted = async (data, cut) => `${(await redactor.redactBody({ data, cut, notes: {} }, true)).data}`;
		expect((await redacted(whole, false)) === `${before}{{s}}${after}`).toBe(true);
		const start = whole.subarray(0, offset + (cut % spelled.length));
		expect((await redacted(start, true)) === before).toBe(true);
	};
	await fc.assert(fc.property(awkward, spellings, offsets, fc.nat(), holds), property(300));
});

describe("sixty secrets that start alike", () => {
	const names = Array.from({ length: 60 }, (_, n) => `s${n}`);
	const args = async (body) => {
		for (const name of names) vi.stubEnv(`PI_HTTP_${name}`, `sk-live-0000-${name}-end`);
		return {
			url: (await startServer(body)).url,
			body: { type: "text", value: names.map((name) => `{{${name}}}`).join() },
			secrets: names.map((name) => ({ name, env: `PI_HTTP_${name}` })),
		};
	};

	test("are found among a body of near misses", async () => {
		const misses = "sk-live-0000-s ".repeat(50_000);
		const { body } = await call(await args(reply(`${misses}sk-live-0000-s59-end`)));
		expect(read(body.path)).toBe(`${misses}{{s59}}`);
	});

	test("do not keep an abort from acting", async () => {
		const controller = new AbortController();
		const answer = (_request, response) =>
			response.end("sk-live-0000-s ".repeat(2_000_000), () => setTimeout(() => controller.abort(), 100));
		expect((await failure(await args(answer), { signal: controller.signal })).code).toBe("HTTP_ABORTED");
	});
});
