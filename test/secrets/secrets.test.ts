import { randomBytes } from "node:crypto";
import { truncateSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { Redactor } from "../../secrets/redactor.ts";
import { closedPortUrl, redirecting, reply, startProxy, startServer, via } from "../../test-server.ts";
import { ca, clientIdentity } from "../support/certificates.ts";
import { bearer, remote } from "../support/fields.ts";
import {
	call,
	cwd,
	failure,
	output,
	pairs,
	property,
	read,
	refusal,
	trustCa,
	utf16,
	write,
} from "../support/harness.ts";
import { readTree } from "../support/pi.ts";

const VALUE = "s3cr3t-value";
const asBearer = { auth: bearer("{{s}}") };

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
	test.each([`${VALUE}\n`, `\n${VALUE} \n\n`, `\ufeff${VALUE}\r\n`, VALUE, utf16(`${VALUE}\r\n`)])(
		"a file of %j",
		async (content) => {
			expect(await received({ file: write("token", content) })).toBe(VALUE);
		},
	);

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
		['KEY="one\\r\\ntwo\\nthree"', "one\r\ntwo\nthree"],
		["KEY='one\\r\\ntwo\\\\'", "one\\r\\ntwo\\\\"],
		["KEY=one\\ntwo", "one\\ntwo"],
		['KEY="one\n# two\nOTHER=three" # note\nLAST=1', "one\n# two\nOTHER=three"],
		['KEY=\'{\n  "a": "b \\"c\\""\n}\'\nLAST=1', '{\n  "a": "b \\"c\\""\n}'],
		[`KEY=${VALUE}\nOTHER="one\nKEY=inside\nthree"`, VALUE],
		[`OTHER="a\\"b"\nKEY=${VALUE}`, VALUE],
	])("a dotenv file of %j", async (content, value) => {
		expect(await received({ env: "KEY", file: write(".env", content) })).toBe(value);
	});

	test.each([
		[{ env: "PI_HTTP_UNSET" }, "", /not set/],
		[{ env: "KEY", file: ".env" }, "OTHER=hidden", /no line KEY/],
		[{ env: "KEY", file: ".env" }, "KEY=abc", /under 4/],
		[{ env: "KEY", file: ".env" }, "KEY=hidden#part", /could end it early/],
		[{ env: "KEY", file: ".env" }, Buffer.from("KEY=hidden\xe9", "latin1"), /UTF-8/],
		[{ env: "KEY", file: ".env" }, "KEY= \nOTHER=hidden", /under 4/],
		[{ env: "KEY", file: ".env" }, "KEY='hidden'part'", /could end it early/],
		[{ file: "missing" }, "", /does not exist/],
		[{}, "", /captur/],
		[{ name: "../x" }, "", /letters/],
		[{ name: "other", file: ".env" }, "hidden", /not used/],
		[{ capture: ".a" }, "", /first captures/],
	])("%j with %j is refused", async (source, dotenv, reason) => {
		write(".env", dotenv);
		const error = await refusal({ url: await closedPortUrl(), ...asBearer, secrets: [{ name: "s", ...source }] });
		expect(error.issues.at(-1)).toMatchObject({ code: "HTTP_INVALID_AUTH", message: expect.stringMatching(reason) });
		expect(JSON.stringify(error)).not.toContain("hidden");
	});

	test.each([
		'KEY="hunter\\"part"',
		'KEY="hunter\\\\part"',
		'KEY="hunter\ntwo \\"quoted\\"\nthree"\n',
		'KEY="{\r\n  \\"hunter\\": 1\r\n}"\r\n',
		"KEY='hunter\ntwo'part\nthree'",
	])("the dotenv value %j, on which readers disagree, is refused", async (dotenv) => {
		const secrets = [{ name: "s", env: "KEY", file: write(".env", dotenv) }];
		const error = await refusal({ url: await closedPortUrl(), body: { type: "text", text: "{{s}}" }, secrets });
		expect(error).toMatchObject({ code: "HTTP_INVALID_AUTH", message: expect.stringContaining("KEY") });
		expect(JSON.stringify(error)).not.toContain("hunter");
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
		for (const place of [asBearer, { headers: pairs(["a", "{{s}}"]) }, { cookies: { value: "a={{s}}" } }]) {
			const error = await refusal({ url: await closedPortUrl(), ...place, secrets: declare("hidden\r\nX-Added: 1") });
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
		expect((await call({ url: server.url, ...asBearer, secrets: declare(value) })).body.content).toBe(
			"bad token {{s}}",
		);
	});

	test("is taken apart into cookies only where it is sent as cookies, and is found with other line ends", async () => {
		const echoed = async (value, place, echo) =>
			(await call({ url: (await startServer(reply(echo))).url, ...place, secrets: declare(value) })).body.content;
		expect(await echoed(`theme=dark; id=${VALUE}`, { cookies: { value: "{{s}}" } }, `dark ${VALUE}`)).toBe(
			"dark {{s}}",
		);
		expect(await echoed("Database=customers;Password=x", asBearer, "customers")).toBe("customers");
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
		const args = { url: server.url, ...asBearer, secrets: declare() };
		await call({ ...args, download: { path: "file" }, cookies: { jarPath: "jar" } });
		expect([read("file").endsWith(VALUE), read("jar").includes(VALUE)]).toEqual([true, true]);
		expect(read((await call(args)).body.path)).toMatch(/x\{\{s\}\}$/);
		expect(readTree(join(cwd, ".pi-http-results"), /http-/)).not.toContain(VALUE.slice(0, 3));
	});

	test("is hidden after a filter or Markdown has undone its escapes", async () => {
		const escaped = [...VALUE].map((character) => `\\u00${Buffer.from(character).toString("hex")}`).join("");
		const args = async (...answer) => ({
			url: (await startServer(reply(...answer))).url,
			...asBearer,
			secrets: declare(),
		});
		expect((await call({ ...(await args(`"${escaped}"`)), response: { jq: "." } })).body.json).toBe("{{s}}");
		const html = await args(`<p>${VALUE.replace("s", "&#115;")}</p>`, "text/html");
		expect((await call({ ...html, response: { mode: "markdown" } })).body.content).toBe("{{s}}");
	});
});

/**
 * Each starts and ends with a marker that no encoding changes, so that any leaked part is easy to find. The digit keeps
 * it from being a plain word, which a saved body would keep.
 */
const awkward = fc
	.string({ unit: fc.constantFrom(..." \"'\\/%&=+?#:;@<>{}$é文😀a0"), maxLength: 12 })
	.map((middle) => `QZX7${middle}XZQ`);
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
			auth: basic ? { type: "basic", username: "me", password: "{{s}}" } : asBearer.auth,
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

describe("any spelling of a secret", () => {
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
	);

	test("is found at any offset, and nothing else changes", async () => {
		// The redactor pauses after each 256 KiB.
		const offsets = fc.oneof(fc.nat(600), fc.integer({ min: 262_100, max: 262_150 }));
		const holds = (value, spell, offset) => {
			const [before, after] = [".".repeat(offset), ".".repeat(700)];
			const redacted = new Redactor([{ name: "s", value }]).redactText(before + spell(value) + after);
			expect(redacted === `${before}{{s}}${after}`).toBe(true);
		};
		await fc.assert(fc.property(awkward, spellings, offsets, holds), property(300));
	});

	test("leaves no start behind in a body that is cut inside it", async () => {
		const { url } = await startServer(({ headers }, response) => response.end(Buffer.from(headers["x-say"], "hex")));
		const holds = async (value, spell, cut) => {
			const spelled = Buffer.from(spell(value));
			const { body } = await call({
				url,
				...asBearer,
				headers: pairs(["X-Say", Buffer.from(`....${spelled}${".".repeat(700)}`).toString("hex")]),
				secrets: declare(value),
				response: { maxBytes: 4 + (cut % spelled.length) },
			});
			expect("....{{s}}".padEnd(700, ".").startsWith(body.content), body.content).toBe(true);
		};
		await fc.assert(fc.property(awkward, spellings, fc.nat(), holds), property(150));
	});
});

test.each([
	["little", (bytes) => bytes],
	["big", (bytes) => bytes.swap16()],
])("a secret in %s-endian UTF-16 is hidden in a binary body", async (_order, reorder) => {
	const edge = Buffer.from([0xff, 0xff, 0xff]);
	const { url } = await startServer(reply(Buffer.concat([edge, reorder(Buffer.from(VALUE, "utf16le")), edge])));
	const { body } = await call({ url, ...asBearer, secrets: declare(), response: { mode: "base64" } });
	expect(atob(body.content)).toBe("\xff\xff\xff{{s}}\xff\xff\xff");
});

describe("sixty secrets that start alike", () => {
	const names = Array.from({ length: 60 }, (_, n) => `s${n}`);
	const args = async (body) => {
		for (const name of names) vi.stubEnv(`PI_HTTP_${name}`, `sk-live-0-${name}-of-sixty`);
		return {
			url: (await startServer(body)).url,
			body: { type: "text", value: names.map((name) => `{{${name}}}`).join() },
			secrets: names.map((name) => ({ name, env: `PI_HTTP_${name}` })),
		};
	};

	test("are found among a body of near misses", async () => {
		const misses = "sk-live-0-s ".repeat(50_000);
		const { body } = await call(await args(reply(`${misses}sk-live-0-s59-of-sixty`)));
		expect(read(body.path)).toBe(`${misses}{{s59}}`);
	});

	test("do not keep an abort from acting", async () => {
		const controller = new AbortController();
		const answer = (_request, response) =>
			response.end("sk-live-0-s ".repeat(2_000_000), () => setTimeout(() => controller.abort(), 100));
		expect((await failure(await args(answer), { signal: controller.signal })).code).toBe("HTTP_ABORTED");
	});
});

describe("a short value", () => {
	const bodyWith = async (answer, value, response) =>
		(await call({ url: (await startServer(reply(answer))).url, ...asBearer, secrets: declare(value), response })).body;

	test("does not change what a filter sees", async () => {
		const users = JSON.stringify(["admin", "ada", "admin"].map((role) => ({ role, is_admin: role === "admin" })));
		for (const jq of ["map(select(.is_admin)) | length", 'map(select(.role == "admin")) | length'])
			expect((await bodyWith(users, "admin", { jq })).json).toBe(2);
	});

	test("is hidden in what the filter gives, and not quoted by its error", async () => {
		expect(await bodyWith('{"a":"admin"}', "admin", { jq: ".a" })).toMatchObject({ json: "{{s}}", redactions: 1 });
		const { jqError } = await bodyWith(`{"a":"${"x ".repeat(10)}hunter2-pw"}`, "hunter2-pw", { jq: ".a[]" });
		expect(jqError).toContain("Cannot iterate over string");
		expect(jqError).not.toContain("hun");
	});

	test.each([
		['{"id":91234567,"x":0.1234,"a1234":"1234_"}', undefined],
		['{"pin":1234,"n":[-1234]}', '{"pin":"{{s}}","n":["{{s}}"]}'],
		['"a\\n1234 pin%3D1234"', '"a\\n{{s}} pin%3D{{s}}"'],
		["[INFO] pin=1234.", "[INFO] pin={{s}}."],
	])("1234 in %s is hidden only as a whole word", async (answer, expected) => {
		expect((await bodyWith(answer, "1234", { mode: "text" })).content).toBe(expected ?? answer);
	});
});

test("redaction leaves any JSON valid", async () => {
	let text = "";
	const { url } = await startServer((_request, response) =>
		response.writeHead(200, { "content-type": "application/json" }).end(text),
	);
	const holds = async (value, from, length) => {
		text = JSON.stringify([value]);
		const secret = [...text]
			.slice(from % text.length)
			.slice(0, length)
			.join("");
		fc.pre(secret.length >= 4);
		const { body } = await call({ url, body: { type: "text", text: "{{s}}" }, secrets: declare(secret) });
		expect(body).toHaveProperty("json");
	};
	const values = fc.jsonValue({ stringUnit: fc.constantFrom(...'ab"\\\n\u0001é,:'), depthSize: "medium" });
	await fc.assert(fc.property(values, fc.nat(), fc.integer({ min: 4, max: 30 }), holds), property(300));
});

describe("a placeholder", () => {
	test.each(["", "/"])("that starts the URL is a URL, which may end with %j", async (end) => {
		const server = await startServer();
		const secrets = declare(`${server.url}/api${end}`);
		const { url } = await call({ url: "{{s}}/users?a=1", secrets, response: { details: "compact" } });
		expect([server.requests[0].url, url]).toEqual(["/api/users?a=1", "{{s}}/users?a=1"]);
	});

	test("that is a URL is seen by a filter, and hidden in what it gives", async () => {
		const server = await startServer((_request, response) => response.end(`{"self":"${server.url}/7"}`));
		const response = { jq: '.self | [startswith("http"), .]' };
		expect((await call({ url: "{{s}}", secrets: declare(server.url), response })).body.json).toEqual([true, "{{s}}/7"]);
	});

	test("that is a webhook is hidden when its path alone comes back", async () => {
		const server = await startServer(({ url }, response) => response.end(`Cannot GET ${url}`));
		const { body } = await call({ url: "{{s}}", secrets: declare(`${server.url}/hooks/${VALUE}`) });
		expect(body.content).toBe("Cannot GET {{s}}");
	});

	test("that is all of the proxy is its URL", async () => {
		const [server, proxy] = [await startServer(), await startProxy({ authorization: `Basic ${btoa(`me:${VALUE}`)}` })];
		const secrets = declare(proxy.url.replace("//", `//me:${VALUE}@`));
		expect((await call({ url: server.url, connection: { proxy: "{{s}}" }, secrets })).status).toBe(200);
	});

	test("in JSON text is escaped for a string", async () => {
		const server = await startServer();
		await call({ url: server.url, body: { type: "json", text: '["{{s}}"]' }, secrets: declare('a"b\\c\n') });
		expect(JSON.parse(server.requests[0].body)).toEqual(['a"b\\c\n']);
	});

	test("in a credential is refused when it is not declared", async () => {
		for (const place of [asBearer, { headers: pairs(["Authorization", "Bearer {{s}}"]) }])
			expect((await refusal({ url: await closedPortUrl(), ...place })).message).toContain('add {"name":"s"');
	});
});

describe("a file as base64", () => {
	const sending = (file) => ({ secrets: [{ name: "f", file, encoding: "base64" }] });

	test("goes into a JSON field or a form field", async () => {
		const [server, data] = [await startServer(), randomBytes(3_000_000)];
		const args = { url: server.url, ...sending(write("data", data)) };
		await call({ ...args, body: { type: "json", value: { f: "{{f}}" } } });
		await call({ ...args, body: { type: "form", entries: pairs(["f", "{{f}}"]) } });
		const [json, form] = server.requests.map(({ body }) => `${body}`);
		const arrived = [JSON.parse(json).f, new URLSearchParams(form).get("f")];
		expect(arrived.map((text) => text === data.toString("base64"))).toEqual([true, true]);
	});

	test("is refused past 32 MiB", async () => {
		truncateSync(join(cwd, write("data", "")), (32 << 20) + 1);
		expect((await refusal({ url: `${await closedPortUrl()}/{{f}}`, ...sending("data") })).message).toContain("32 MiB");
	});
});

test.each([
	["secrets", () => ({ ...asBearer, secrets: declare() }), "sid=[hidden]"],
	["a jar", () => ({ cookies: { jarPath: "jar" } }), "sid=[hidden]"],
	["a session", () => ({ session: "s", response: { headers: ["all"] } }), "sid=[hidden]; Path=/"],
	[
		"a session and the header's name",
		() => ({ session: "s", response: { headers: ["set-cookie"] } }),
		"sid=login; Path=/",
	],
	["none of these", () => ({}), "sid=login; Path=/"],
])("a cookie that is set in a call with %s is hidden unless it is asked for", async (_title, args, value) => {
	const { url } = await startServer(reply("", { "set-cookie": "sid=login; Path=/" }));
	expect((await call({ url, ...args() })).headers).toContainEqual({ name: "set-cookie", value });
});

test.each([
	[
		`http://a.test/reset?token=${VALUE}&v=2027-01-02-preview`,
		`${VALUE} 2027-01-02-preview`,
		"{{s}} 2027-01-02-preview",
	],
	[
		`{\n "client_secret": "${VALUE}",\n "type": "service_account"\n}`,
		`${VALUE} service_account`,
		"{{s}} service_account",
	],
])("the credential inside %j is hidden by itself", async (value, echo, shown) => {
	const { url } = await startServer(reply(echo));
	expect((await call({ url, body: { type: "text", text: "{{s}}" }, secrets: declare(value) })).body.content).toBe(
		shown,
	);
});

test.each([
	[{ body: { type: "text", text: "{{s}} {{ s }}" } }, "no spaces"],
	[{ ...asBearer, pages: { max: 2, next: '{key: "{{s}}"}' } }, "no placeholder"],
])("a placeholder that would not be filled in %j is refused", async (args, reason) => {
	expect((await refusal({ url: await closedPortUrl(), ...args, secrets: declare() })).message).toContain(reason);
});

describe.each([
	["connectTo", async () => ({ connectTo: [{ host: "localhost", toHost: "127.0.0.1" }] })],
	["resolve", async () => ({ resolve: [{ host: "localhost", address: "127.0.0.1" }] })],
	["a proxy", async () => ({ proxy: (await startProxy()).url })],
])("insecure on a loopback URL that is rerouted by %s, and so could lead anywhere,", (_route, routing) => {
	async function asking(answer) {
		const server = await startServer(undefined, { tls: true });
		const args = { url: `https://localhost:${server.port}`, tls: { insecure: true }, connection: await routing() };
		return { server, args, ui: { confirm: vi.fn(async () => answer) } };
	}

	test("sends nothing when the user says no", async () => {
		const { server, args, ui } = await asking(false);
		expect((await failure(args, { ui })).code).toBe("HTTP_TLS_FAILED");
		expect([ui.confirm.mock.calls.length, server.connections]).toEqual([1, 0]);
	});

	test("goes ahead when the user says yes", async () => {
		const { args, ui } = await asking(true);
		expect([(await call(args, { ui })).status, ui.confirm.mock.calls.length]).toEqual([200, 1]);
	});
});

test("the question about insecure hides a secret in the host's name", async () => {
	const server = await startServer(undefined, { tls: true });
	const ui = { confirm: vi.fn(async () => false) };
	const args = { ...remote(server, `${VALUE}.test`), url: `https://{{s}}.test:${server.port}`, secrets: declare() };
	await failure(args, { ui });
	expect(ui.confirm.mock.calls[0][1]).toContain(`reach {{s}}.test:${server.port} without`);
});

describe("a value that is too short to hide", () => {
	const login = (url, name) => ({
		url,
		body: { type: "json", value: { username: `{{${name}}}` } },
		secrets: [{ name, env: "SHORT", file: ".env" }],
	});

	test.each(["HELPDESK_USER", "PGUSER", "userId"])("is sent and shown under the name %s", async (name) => {
		const { url } = await startServer(({ body }, response) => response.end(body));
		write(".env", "SHORT=ada");
		expect((await call(login(url, name))).body.json).toEqual({ username: "ada" });
	});

	test("is refused under any other name, with the remedy", async () => {
		write(".env", "SHORT=ada");
		expect((await refusal(login(await closedPortUrl(), "CVV"))).message).toMatch(/under 4.*ends in user/);
	});

	test("is refused under any name if it is empty", async () => {
		write(".env", "SHORT=");
		expect((await refusal(login(await closedPortUrl(), "user"))).message).toContain("under 4");
	});
});
