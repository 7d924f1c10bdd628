import * as fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { Redactor } from "../../secrets/redactor.ts";
import { echoingAuth, reply, replyJson, serve, serveJson, startServer } from "../../test-server.ts";
import { session } from "../support/fields.ts";
import { call, failure, output, pairs, property, read, refusal, useSettings, write } from "../support/harness.ts";
import { pdfFrom, textAt } from "../support/pdf.ts";
import { jwt } from "../support/samples.ts";

const TOKEN = "Zq7Lw2Xk9Rb4Tn6Vm1Hc8Jd3Fs5Gp0Ya";
const UUID = "3f2b8c1e-7a4d-4e69-b5c0-91d8e6f7a203";
const HEX_ID = "65a1f0c2e4b7d8093c5e7f12";

/** The fields of a call that sends `value` as the secret `s`. */
function sending(value) {
	vi.stubEnv("PI_HTTP_SECRET", value);
	return { query: pairs(["key", "{{s}}"]), secrets: [{ name: "s", env: "PI_HTTP_SECRET" }] };
}

const echoed = async (value, text, response) =>
	(await call({ url: await serve(text), ...sending(value), response })).body;

const echoedThrough = async (value, json, jq) => echoed(value, JSON.stringify(json), { jq });

/** A search that finds nothing in the reply to a POST saves that reply. */
const saving = { method: "POST", response: { find: "no such text" } };
const savedPath = async (value, text) =>
	(await call({ url: await serve(text), ...sending(value), ...saving })).body.sourcePath;

/** Captures `value` as `s`, and gives the URL of the same server, which from then on answers with `later`. */
async function captured(value, later, args) {
	const server = await startServer(({ url }, response) =>
		response.end(url === "/make" ? JSON.stringify({ value }) : later),
	);
	const made = await call({ url: `${server.url}/make`, secrets: [{ name: "s", capture: ".value" }], ...args });
	expect(made.captured).toEqual(["s"]);
	return server.url;
}

/** The runs of 12 characters of a token that are in a text, or in the JSON of anything else. */
function runsIn(shown, token = TOKEN) {
	const text = (typeof shown === "string" ? shown : JSON.stringify(shown)).toLowerCase();
	const runs = Array.from({ length: token.length - 11 }, (_, at) => token.slice(at, at + 12));
	return runs.filter((run) => text.includes(run.toLowerCase()));
}

describe("the true bytes are seen by", () => {
	test("a filter", async () => {
		const body = await echoedThrough(TOKEN, { key: TOKEN }, '.key | [length, startswith("Zq7")]');
		expect(body.json).toEqual([32, true]);
	});

	test("a filter that reads a header", async () => {
		const url = await serve("{}", { "x-echo": TOKEN });
		expect((await call({ url, ...sending(TOKEN), response: { jq: '$headers["x-echo"] | length' } })).body.json).toBe(
			32,
		);
	});

	test("a filter over pages", async () => {
		const args = { url: await serveJson([TOKEN]), ...sending(TOKEN), pages: { max: 2 } };
		expect((await call({ ...args, response: { jq: ".[0][0] | length" } })).body.json).toBe(32);
	});

	test("a filter that does arithmetic on a secret number", async () => {
		expect((await echoedThrough("123456789012", { account: 123456789012 }, ".account % 10")).json).toBe(2);
	});

	describe("a filter that decodes a JWT", () => {
		const claims = { sub: "ada", scope: "read write", exp: 1_900_000_000 };
		const token = jwt(claims, TOKEN);
		const response = { jq: '.value | split(".")[1] | @base64d | fromjson' };

		test("that was captured earlier", async () => {
			const url = await captured(token, JSON.stringify({ value: token }), { session });
			expect((await call({ url, session, response })).body.json).toEqual(claims);
		});

		test("that the same call captures", async () => {
			const args = { url: await serveJson({ value: token }), secrets: [{ name: "s", capture: ".value" }] };
			expect((await call({ ...args, response })).body.json).toEqual(claims);
		});
	});

	test("a search, whose lines are then redacted", async () => {
		const body = await echoed(TOKEN, `one\nkey ${TOKEN}\nthree`, { find: "key Zq7", context: 0 });
		expect(body).toMatchObject({ matches: 1, content: "2:key {{s}}" });
	});

	test("a search of a filter's output", async () => {
		const body = await echoed(TOKEN, JSON.stringify({ key: TOKEN }), { jq: ".key", find: "Zq7" });
		expect([body.matches, runsIn(body)]).toEqual([1, []]);
	});

	test("Markdown, when the secret is also a part of the markup", async () => {
		const url = await serve('<h1>Hi</h1><p><a href="/next">on</a></p>', "text/html");
		const { body } = await call({ url, ...sending('<a href="/next">'), response: { mode: "markdown" } });
		expect(body.content).toBe("# Hi\n\n[on](/next)");
	});
});

describe("what leaves is redacted", () => {
	test.each([".", "ascii_upcase", "ascii_downcase", "@uri", ".[3:20]", ".[-12:]"])(
		"after the filter %s",
		async (jq) => {
			expect(await echoedThrough(TOKEN, TOKEN, jq)).toMatchObject({ json: "{{s}}", redactions: 1 });
		},
	);

	test("after a filter that encodes it", async () => {
		expect((await echoedThrough(TOKEN, TOKEN, "@base64")).json).toMatch(/^\{\{s\}\}=*$/);
	});

	test("after a filter that puts it together", async () => {
		expect((await echoedThrough(TOKEN, TOKEN.match(/.{8}/g), "add")).json).toBe("{{s}}");
	});

	test("in a filter's error", async () => {
		const body = await echoedThrough(TOKEN, { key: TOKEN }, ".key | error");
		expect([body.jqError, runsIn(body)]).toEqual([expect.stringContaining("{{s}}"), []]);
	});

	test.each([
		["tags had split it", TOKEN, TOKEN.replace(/.{8}/g, "<span>$&</span>")],
		["it holds Markdown's own signs", "*a*_b_[c](d)`1", "*a*_b_[c](d)`1"],
	])("after Markdown, when %s", async (_when, value, html) => {
		const url = await serve(`<p>key ${html} end</p>`, "text/html");
		expect((await call({ url, ...sending(value), response: { mode: "markdown" } })).body.content).toBe("key {{s}} end");
	});

	test("in headers, the last URL, and all that a script or the screen gets", async () => {
		const piece = TOKEN.slice(5, 25);
		const server = await startServer(({ url }, response) => {
			if (!url.startsWith("/to")) return response.writeHead(302, { location: `/to/${piece}` }).end();
			response.writeHead(200, `No ${piece}`, { "x-echo": piece }).end(piece);
		});
		const all = await output({ url: server.url, ...sending(TOKEN), response: { details: "diagnostic" } });
		expect([JSON.parse(all.content[0].text).url, runsIn(all)]).toEqual([`${server.url}/to/{{s}}`, []]);
	});

	test("in the response that an error carries", async () => {
		const server = await startServer((_request, response) =>
			response.writeHead(200, { "content-length": 999 }).write(`key ${TOKEN} and`, () => response.destroy()),
		);
		const error = await failure({ url: server.url, ...sending(TOKEN) });
		expect([error.response.body.content, runsIn(error)]).toEqual([expect.stringContaining("key {{s}} "), []]);
	});

	test.each(["admin", TOKEN])("in the preview and the shape of a large body, for %s", async (value) => {
		const body = await echoed(value, JSON.stringify({ [value]: 1, rest: "x ".repeat(30_000) }));
		expect([body.preview, body.shape]).toEqual(Array(2).fill(expect.stringContaining("{{s}}")));
		expect(JSON.stringify(body)).not.toContain(value);
	});

	test("once, when one secret's value is another's name", async () => {
		const secrets = [
			{ name: "token", file: write("token", TOKEN) },
			{ name: "password", file: write("password", "token") },
		];
		const args = { url: await serveJson([TOKEN]), query: pairs(["a", "{{token}} {{password}}"]), secrets };
		expect((await call({ ...args, response: { jq: "." } })).body).toEqual({ json: ["{{token}}"], redactions: 1 });
	});

	test("and nothing is counted that the filter left out", async () => {
		expect(await echoedThrough(TOKEN, { id: 7, key: TOKEN }, ".id")).toEqual({ json: 7 });
	});
});

describe("a placeholder in a filter or a search", () => {
	const select = { jq: '.[] | select(.id == "{{s}}") | .n' };
	const listWith = (id) =>
		JSON.stringify([
			{ id: `${id}0`, n: 1 },
			{ id, n: 2 },
			{ id: "other", n: 3 },
		]);

	describe.each([UUID, HEX_ID, "ada@example.test", "/orders/12", "4711", TOKEN])("for the capture %s", (id) => {
		test("selects by the value", async () => {
			const url = await captured(id, listWith(id));
			expect((await call({ url, secrets: [{ name: "s" }], response: select })).body.json).toBe(2);
		});

		test("selects by the value in a saved body", async () => {
			const url = await captured(id, listWith(id), { session });
			const { sourcePath } = (await call({ url, session, ...saving })).body;
			const args = { url: `file://${sourcePath}`, session, secrets: [{ name: "s" }] };
			expect((await call({ ...args, response: select })).body.json).toBe(2);
		});
	});

	test("may be one that the session declares", async () => {
		const url = await captured(UUID, listWith(UUID), { session });
		expect((await call({ url, session, response: select })).body.json).toBe(2);
	});

	test.each(['a"b\\c', '" or true or "', "\\(1)$&"])("is data, and never jq, for %s", async (value) => {
		expect((await echoed(value, listWith(value), select)).json).toBe(2);
	});

	test("may be a part of a string", async () => {
		expect((await echoedThrough(TOKEN, [`Bearer ${TOKEN}!`], '.[0] == "Bearer {{s}}!"')).json).toBe(true);
	});

	test("is text, and never a pattern, in a search", async () => {
		const body = await echoed("a.c+(1", "abcc(1\nid a.c+(1", { find: "^id {{s}}$", context: 0 });
		expect(body).toMatchObject({ matches: 1, content: "2:id {{s}}" });
	});

	test("is found by a search of a saved body", async () => {
		const url = `file://${await savedPath(TOKEN, `one\nkey ${TOKEN}`)}`;
		const { body } = await call({ url, secrets: sending(TOKEN).secrets, response: { find: "{{s}}", context: 0 } });
		expect(body).toMatchObject({ matches: 1, content: "2:key {{s}}" });
	});

	test("ends a poll", async () => {
		const server = await startServer((_request, response) =>
			response.end(JSON.stringify({ done: server.requests.length < 2 ? "other" : UUID })),
		);
		const poll = { until: '.done == "{{s}}"', everyMs: 50 };
		expect((await call({ url: server.url, ...sending(UUID), poll, timeoutMs: 5000 })).attempts).toBe(2);
	});

	test("is plain text when no secret has its name", async () => {
		expect((await echoedThrough(TOKEN, ["{{title}}"], '.[0] == "{{title}}"')).json).toBe(true);
	});

	test.each([
		{ response: { jq: '"{{OWN}}" | explode' } },
		{ response: { find: "{{OWN}}" } },
		{ poll: { until: '"{{OWN}}" > "M"' } },
	])("is refused for a secret of the settings, in %j", async (args) => {
		useSettings({ secrets: { OWN: { hosts: ["127.0.0.1"], command: `echo ${TOKEN}` } } });
		const using = { auth: { type: "bearer", token: "{{OWN}}" }, secrets: [{ name: "OWN" }] };
		const error = await refusal({ url: await serve("{}"), ...using, ...args });
		expect([error.message, runsIn(error)]).toEqual([expect.stringContaining("a filter cannot use"), []]);
	});
});

describe.each([
	"https://shop.example.test/api",
	"/orders/12",
	"/customers/ada/orders/12",
	"ada.lovelace@example.test",
	"admin",
	"elevenchars",
	"4711",
	"12345678901",
])("the plain value %s", (value) => {
	const text = `at ${value} now`;

	test("is hidden as a whole word", async () => {
		expect(await echoed(value, text)).toEqual({ content: "at {{s}} now", redactions: 1 });
	});

	test("is left alone as the start of a longer word", async () => {
		expect(await echoed(value, `at ${value}0 now`)).toEqual({ content: `at ${value}0 now` });
	});

	test("is hidden in the session that has it", async () => {
		const url = await captured(value, text, { session });
		expect((await call({ url, session })).body.content).toBe("at {{s}} now");
	});

	test("is shown to a call that neither declares it nor has it in its session", async () => {
		const url = await captured(value, text, { session });
		expect([(await call({ url })).body, (await call({ url, session: "other" })).body]).toEqual(
			Array(2).fill({ content: text }),
		);
	});

	test("is kept in a saved body", async () => {
		expect(read(await savedPath(value, text))).toBe(text);
	});
});

describe("a large list that is saved while the password is admin", () => {
	const users = Array.from({ length: 2000 }, (_, id) => ({ id, role: id % 20 ? "member of staff" : "admin" }));
	const save = async () => (await call({ url: await serveJson(users), session, ...sending("admin") })).body.path;

	test("gives the right count, with no notice", async () => {
		const response = { jq: 'map(select(.role == "admin")) | length' };
		expect((await call({ url: `file://${await save()}`, session, response })).body).toEqual({ json: 100 });
	});

	test("still has the password hidden in what the session is shown of it", async () => {
		expect((await call({ url: `file://${await save()}`, session, response: { jq: ".[0].role" } })).body.json).toBe(
			"{{s}}",
		);
	});

	test("is uploaded as it came", async () => {
		const server = await startServer();
		await call({ url: server.url, body: { type: "file", path: await save() } });
		expect(`${server.requests[0].body}` === JSON.stringify(users)).toBe(true);
	});
});

describe.each(["hunter2", "open!sesame", "TwelveLetter", "123456789012", TOKEN])("the value %s", (value) => {
	test("is hidden inside a word", async () => {
		expect((await echoed(value, `x${value}x`)).content).toBe("x{{s}}x");
	});

	test("is hidden in any letter case", async () => {
		expect((await echoed(value, `${value.toUpperCase()}, ${value.toLowerCase()}`)).content).toBe("{{s}}, {{s}}");
	});

	test("is hidden in a saved body", async () => {
		expect(read(await savedPath(value, `x${value}x, ${value.toUpperCase()}`))).toBe("x{{s}}x, {{s}}");
	});
});

describe("a run of a token", () => {
	test("is hidden from 12 characters", async () => {
		const [short, long] = [TOKEN.slice(4, 15), TOKEN.slice(4, 16)];
		expect(await echoed(TOKEN, `${short}… ${long}…`)).toEqual({ content: `${short}… {{s}}…`, redactions: 1 });
	});

	test("is hidden as one, wherever it starts and ends", async () => {
		const redactor = new Redactor([{ name: "s", value: TOKEN }]);
		const cases = fc.constantFrom("slice", "toUpperCase", "toLowerCase");
		const holds = (start, extra, change, offset) => {
			const run = TOKEN.slice(start, start + 12 + extra)[change]();
			const before = ".".repeat(offset);
			expect(redactor.redactText(`${before}${run}.`)).toBe(`${before}{{s}}.`);
		};
		await fc.assert(fc.property(fc.nat(20), fc.nat(20), cases, fc.nat(40), holds), property(300));
	});

	test.each([
		["percent-encoded", encodeURIComponent],
		["escaped for JSON", (text) => text.replaceAll("/", "\\/")],
		["escaped for HTML", (text) => text.replaceAll("/", "&#47;")],
		["in base64", btoa],
	])("is hidden when it is %s", async (_how, encode) => {
		const token = "Zq7L/w2Xk+9Rb4/Tn6V+m1Hc/8Jd3";
		expect((await echoed(token, `at ${encode(token.slice(3, 21))} now`)).content).toBe("at {{s}} now");
	});

	test("is hidden in a saved body and a saved result", async () => {
		const rest = " x".repeat(30_000);
		const { body, resultFile } = await call({ url: await serve(TOKEN.slice(0, 20) + rest), ...sending(TOKEN) });
		expect([read(body.path) === `{{s}}${rest}`, runsIn(read(resultFile.path))]).toEqual([true, []]);
	});

	test("is hidden in a call that does not declare the capture", async () => {
		expect((await call({ url: await captured(TOKEN, `${TOKEN.slice(0, 16)}…`) })).body.content).toBe("{{s}}…");
	});

	test.each([
		["as they came", {}],
		["filtered", { jq: ".delta" }],
		["searched", { find: "delta" }],
	])("is in none of the events over which the token is spread, %s", async (_how, response) => {
		const events = [TOKEN.slice(0, 14), TOKEN.slice(14)].map((delta) => `data: ${JSON.stringify({ delta })}\n\n`);
		const all = await output({ url: await serve(events.join(""), "text/event-stream"), ...sending(TOKEN), response });
		expect([all.content[0].text.match(/\{\{s\}\}/g)?.length, runsIn(all)]).toEqual([2, []]);
	});

	test("does not give its name to another token that starts alike", async () => {
		const tokens = { ada: jwt({ sub: "ada" }, TOKEN), bob: jwt({ sub: "bob" }, HEX_ID) };
		const secrets = Object.entries(tokens).map(([name, value]) => ({ name, file: write(name, value) }));
		const args = { url: await serveJson(tokens), query: pairs(["a", "{{ada}} {{bob}}"]), secrets };
		expect((await call(args)).body.json).toEqual({ ada: "{{ada}}", bob: "{{bob}}" });
	});
});

describe("a token is", () => {
	test("a value of 16 characters, and not one of 15", async () => {
		const run = TOKEN.slice(0, 13);
		const shown = async (length) => (await echoed(TOKEN.slice(0, length), run)).content;
		// The shorter goes first, since a token stays hidden once it has been sent.
		expect([await shown(15), await shown(16)]).toEqual([run, "{{s}}"]);
	});

	test.each([UUID, HEX_ID])("the key %s, when the user gives it", async (key) => {
		expect((await echoed(key, `${key.slice(0, 18)}…`)).content).toBe("{{s}}…");
	});

	test.each([UUID, HEX_ID])("not the captured id %s, so the id after it is shown", async (id) => {
		const next = `${id.slice(0, -1)}f`;
		const url = await captured(id, JSON.stringify([id, next]), { session });
		expect((await call({ url, session })).body.json).toEqual(["{{s}}", next]);
	});

	test("a captured hexadecimal value that is too long for an id", async () => {
		const key = Buffer.from(TOKEN).toString("hex");
		expect((await call({ url: await captured(key, `${key.slice(0, 20)}…`) })).body.content).toBe("{{s}}…");
	});

	test("not a plain value, however long", async () => {
		const other = "https://shop.example.test/help grace.hopper@example.test";
		for (const value of ["https://shop.example.test/api", "ada.lovelace@example.test"])
			expect(await echoed(value, other)).toEqual({ content: other });
	});

	test("not a file's structured text", async () => {
		const account = { type: "service_account", project_id: "made-up-project", client_secret: TOKEN };
		const text = JSON.stringify({ type: account.type, project_id: account.project_id });
		const secrets = [{ name: "s", file: write("account.json", JSON.stringify(account)) }];
		const { body } = await call({ url: await serve(text), body: { type: "text", text: "{{s}}" }, secrets });
		expect(body).toEqual({ json: JSON.parse(text) });
	});
});

describe.each([
	["a URL's query", `https://shop.example.test/reset?token=${TOKEN}&lang=en`],
	["a URL's path", `https://shop.example.test/hooks/${TOKEN}`],
	["a URL's password", `https://ada:${TOKEN}@shop.example.test/`],
	["a URL's user name", `https://${TOKEN}@shop.example.test/`],
	["a URL's parameter of any name", `https://shop.example.test/reset?c=${TOKEN}&lang=en`],
	["a path", `/reset/${TOKEN}`],
	["a path's query", `/reset?token=${TOKEN}&lang=en`],
	["a JSON file", JSON.stringify({ type: "service_account", client_secret: TOKEN })],
	["a cookie line", `theme=dark; sid=${TOKEN}`, { cookies: { value: "{{s}}" } }],
])("the credential inside %s", (_where, value, place) => {
	const bodyOf = async (text, args) =>
		(await call({ url: await serve(text), ...sending(value), ...place, ...args })).body;

	test("is hidden by itself, whole or in part", async () => {
		expect((await bodyOf(`${TOKEN}, ${TOKEN.slice(0, 16)}, dark`)).content).toBe("{{s}}, {{s}}, dark");
	});

	test("is hidden in a saved body that has the whole value", async () => {
		const text = read((await bodyOf(`at ${value} now`, saving)).sourcePath);
		expect([text, runsIn(text)]).toEqual([expect.stringMatching(/^at .*\{\{s\}\}.* now$/), []]);
	});
});

describe("a Basic credential", () => {
	const echoing = async () => (await startServer(echoingAuth)).url;
	const basic = (password) => ({ auth: { type: "basic", username: "ada", password } });

	test("that was typed is hidden", async () => {
		expect((await call({ url: await echoing(), ...basic("admin") })).body.content).toBe("Basic [hidden]");
	});

	test("that a session keeps is hidden", async () => {
		await call({ url: await echoing(), session, ...basic("admin") });
		expect((await call({ url: "/", session })).body.content).toBe("Basic [hidden]");
	});

	test("is hidden in a saved body, though its password is plain", async () => {
		const { body } = await call({ url: await echoing(), ...sending("admin"), ...basic("{{s}}"), ...saving });
		expect(read(body.sourcePath)).toMatch(/^Basic (\[hidden\]|\{\{s\}\})$/);
	});
});

describe.each(["its URL", "env"])("the password of the settings' proxy, given by %s,", (form) => {
	const PASSWORD = "pr0xy/pass";

	/** The proxy answers by itself, so the host is never looked up. */
	async function errorPage(describeLogin, args) {
		const proxy = await startServer(({ headers }, response) =>
			response.writeHead(403).end(`denied: ${describeLogin(headers["proxy-authorization"].slice(6))}`),
		);
		const url = proxy.url.replace("//", `//me:${encodeURIComponent(PASSWORD)}@`);
		useSettings({ proxy: form === "env" ? form : url });
		vi.stubEnv("http_proxy", url);
		for (const name of ["no_proxy", "NO_PROXY"]) vi.stubEnv(name, "");
		return (await call({ url: "http://shop.test/", ...args })).body;
	}

	test("is hidden in the proxy's page", async () => {
		expect((await errorPage(atob)).content).toBe("denied: me:[hidden]");
	});

	test("is hidden as a Basic credential", async () => {
		expect((await errorPage(String)).content).toBe("denied: [hidden]");
	});

	test("is hidden in a saved page", async () => {
		const { path } = await errorPage((login) => atob(login) + " x".repeat(30_000));
		expect(read(path).slice(0, 21)).toBe("denied: me:[hidden] x");
	});
});

describe("a session's cookie", () => {
	async function loggedIn(page) {
		const server = await startServer(({ url, headers }, response) => {
			if (url === "/login") response.setHeader("set-cookie", [`sid=${TOKEN}`, "theme=dark-contrast"]);
			response.end(page(headers.cookie));
		});
		return { server, login: await call({ url: `${server.url}/login`, session }) };
	}

	test("is hidden in a page that echoes it, if it is a token", async () => {
		await loggedIn(String);
		expect((await call({ url: "/debug", session })).body).toEqual({
			content: "sid=[cookie:sid]; theme=dark-contrast",
			redactions: 1,
		});
	});

	test("is hidden in the reply that sets it", async () => {
		expect((await loggedIn(() => `welcome ${TOKEN}`)).login.body.content).toBe("welcome [cookie:sid]");
	});

	test("is hidden in part", async () => {
		await loggedIn(() => `${TOKEN.slice(0, 16)}…`);
		expect((await call({ url: "/debug", session })).body.content).toBe("[cookie:sid]…");
	});

	test("is hidden in a saved body", async () => {
		await loggedIn(String);
		const { body } = await call({ url: "/debug", session, ...saving });
		expect(read(body.sourcePath)).toBe("sid=[cookie:sid]; theme=dark-contrast");
	});

	test("is still sent as it was set", async () => {
		const { server } = await loggedIn(String);
		for (const _ of [1, 2]) await call({ url: "/debug", session });
		expect(server.requests[2].headers.cookie).toBe(`sid=${TOKEN}; theme=dark-contrast`);
	});
});

describe("a password that is the name of a header", () => {
	test.each(["cookie", "set-cookie"])("%s does not uncover a cookie that is set", async (password) => {
		const url = await serve("ok", { "set-cookie": "sid=short-sid; Path=/" });
		const all = await output({ url, ...sending(password) });
		expect(JSON.stringify(all)).not.toContain("short-sid");
		expect(all.details.headers).toContainEqual(expect.objectContaining({ value: "sid=[hidden]" }));
	});

	test("does not uncover a cookie that is sent", async () => {
		await call({ url: await serve("ok", { "set-cookie": "sid=short-sid" }), session });
		const all = await output({ url: "/", session, ...sending("cookie"), response: { details: "diagnostic" } });
		expect(JSON.parse(all.content[0].text).request.headers.map(({ value }) => value)).toContain("[redacted]");
		expect(JSON.stringify(all)).not.toContain("short-sid");
	});
});

describe("a saved body in which something was hidden", () => {
	const save = () => savedPath(TOKEN, JSON.stringify({ id: 7, keys: [TOKEN, TOKEN] }));

	test.each([{ jq: ".id" }, { find: "id" }])("says so under %j", async (response) => {
		const { body } = await call({ url: `file://${await save()}`, response });
		expect(body).toMatchObject({ redactions: 2, notice: expect.stringContaining("hidden") });
	});

	test.each([
		["a file", (path) => ({ body: { type: "file", path } })],
		["a file, by another spelling of its path", (path) => ({ body: { type: "file", path: `./${path}` } })],
		["a part", (path) => ({ body: { type: "multipart", parts: [{ name: "f", content: { type: "file", path } }] } })],
		[
			"base64",
			(file) => ({ body: { type: "json", value: { f: "{{f}}" } }, secrets: [{ name: "f", file, encoding: "base64" }] }),
		],
	])("is refused as %s to upload", async (_form, uploading) => {
		expect((await refusal({ url: await serve("ok"), ...uploading(await save()) })).message).toContain("hidden");
	});

	test("is refused as an upload when it was saved for its size", async () => {
		const { path } = await echoed(TOKEN, `${"x ".repeat(30_000)}${TOKEN}`);
		expect((await refusal({ url: await serve("ok"), body: { type: "file", path } })).message).toContain("hidden");
	});
});

test("a saved body that only holds the text of a placeholder is uploaded", async () => {
	const server = await startServer();
	await call({ url: server.url, body: { type: "file", path: await savedPath(TOKEN, "Dear {{s}}") } });
	expect(`${server.requests[0].body}`).toBe("Dear {{s}}");
});

describe("the true bytes are kept in", () => {
	test("a download, which can be uploaded again", async () => {
		const server = await startServer(reply(`key ${TOKEN}`));
		await call({ url: server.url, ...sending(TOKEN), download: { path: "file" } });
		await call({ url: server.url, body: { type: "file", path: "file" } });
		expect(`${server.requests[1].body}`).toBe(`key ${TOKEN}`);
	});

	test("the download of a filter's output", async () => {
		const args = { url: await serveJson({ key: TOKEN }), ...sending(TOKEN), response: { jq: ".key" } };
		const all = await output({ ...args, download: { path: "file" } });
		expect([read("file").trim(), runsIn(all)]).toEqual([TOKEN, []]);
	});

	test("a jar", async () => {
		const url = await serve("ok", { "set-cookie": `sid=${TOKEN}` });
		await call({ url, session, ...sending(TOKEN), cookies: { jarPath: "jar" } });
		expect(read("jar")).toContain(`\tsid\t${TOKEN}\n`);
	});
});

describe("no secret reaches a saved list", () => {
	async function listing(secondPage) {
		const server = await startServer(({ url }, response) => {
			if (url.startsWith("/2")) return secondPage(response);
			response.writeHead(200, { link: `</2?key=${TOKEN}>; rel="next"` }).end(JSON.stringify([{ key: TOKEN }]));
		});
		return { url: server.url, ...sending(TOKEN), pages: { max: 5 } };
	}

	test.each([
		["has an error status", call, (response) => response.writeHead(500).end()],
		["is not JSON", call, (response) => response.writeHead(200, { "content-type": "text/html" }).end("<p>Log in")],
		["is lost", failure, (response) => response.destroy()],
	])("when a later page %s", async (_how, run, secondPage) => {
		const outcome = await run(await listing(secondPage));
		expect([JSON.parse(read(outcome.pagesPath)), runsIn(outcome)]).toEqual([[[{ key: "{{s}}" }]], []]);
	});

	test("when its filter gives nothing", async () => {
		const { body } = await call({ ...(await listing((response) => response.end("[2]"))), response: { jq: "empty" } });
		expect(JSON.parse(read(body.sourcePath))).toEqual([[{ key: "{{s}}" }], [2]]);
	});
});

describe("a call that captures", () => {
	const login = { access: TOKEN, refresh: "made-up-refresh-Xq7Lw2", user: "ada" };
	const secrets = [{ name: "s", capture: ".access" }];

	test("shows no value that it did not ask for", async () => {
		const url = await serve(JSON.stringify(login), { "x-refresh-token": login.refresh });
		const result = await call({ url, method: "POST", secrets });
		expect(result).toMatchObject({ captured: ["s"], body: { shape: "{access:string,refresh:string,user:string}" } });
		expect([JSON.stringify(result).match(/made-up|"ada"/), runsIn(result)]).toEqual([null, []]);
	});

	test("shows what it asks for, with the new value hidden", async () => {
		const { body } = await call({ url: await serveJson(login), secrets, response: { jq: "[.user, .access]" } });
		expect(body.json).toEqual(["ada", "{{s}}"]);
	});

	test("shows no value when its filter fails", async () => {
		const result = await call({ url: await serveJson(login), secrets, response: { jq: ".refresh[]" } });
		expect(result.body.jqError).toContain("Cannot iterate");
		expect([JSON.stringify(result).match(/made-up|"ada"/), runsIn(result)]).toEqual([null, []]);
	});

	describe("and fails, with a new token that starts as the old one does,", () => {
		const [old, renewed] = [TOKEN, HEX_ID].map((end) => `sk_51Account7Id3Xy${end}`);

		async function withheld() {
			const url = await captured(old, JSON.stringify({ old, renewed }), { session });
			const { body } = await call({ url, method: "POST", session, secrets: [{ name: "s", capture: ".wrong" }] });
			return body.path;
		}

		test("saves the reply with only whole values hidden", async () => {
			expect(JSON.parse(read(await withheld()))).toEqual({ old: "{{s}}", renewed });
		});

		test("leaves the new one to be captured whole from the saved body", async () => {
			await call({ url: `file://${await withheld()}`, session, secrets: [{ name: "s", capture: ".renewed" }] });
			const server = await startServer();
			const auth = { type: "bearer", token: "{{s}}" };
			await call({ url: server.url, auth, secrets: [{ name: "s", from: session }] });
			expect(server.requests[0].headers.authorization).toBe(`Bearer ${renewed}`);
		});

		test("shows no run of the old one when the saved body is filtered", async () => {
			const { body } = await call({ url: `file://${await withheld()}`, session, response: { jq: ".renewed" } });
			expect([body.json, runsIn(body, old)]).toEqual([expect.stringContaining("{{s}}"), []]);
		});
	});
});

describe.each([
	["XML", "application/xml", `<key>${TOKEN}</key>`],
	["YAML", "application/yaml", `key: ${TOKEN}`],
])("a filter over %s", (_format, type, text) => {
	test("sees the true value, which is hidden in what it gives", async () => {
		const response = { jq: ".key | [length, .]" };
		expect((await call({ url: await serve(text, type), ...sending(TOKEN), response })).body.json).toEqual([
			32,
			"{{s}}",
		]);
	});
});

test("a secret in a PDF is hidden in its text", async () => {
	const url = await serve(pdfFrom([{ content: textAt(72, 700, `key ${TOKEN} end`) }]), "application/pdf");
	const { body } = await call({ url, ...sending(TOKEN), response: { mode: "markdown" } });
	expect([body.content, runsIn(body)]).toEqual([expect.stringContaining("key {{s}} end"), []]);
});

test("a cursor that is a secret is sent for the next page as it came", async () => {
	const server = await startServer(({ url }, response) =>
		response.end(JSON.stringify({ after: url.includes("after") ? null : TOKEN })),
	);
	await call({ url: server.url, ...sending(TOKEN), pages: { max: 3, next: "{after}" } });
	expect(server.requests[1].url).toContain(`after=${TOKEN}`);
});

describe("a plain value", () => {
	test.each(["admin", "4711", "ada@example.test"])("%s is left alone as the end of a longer word", async (value) => {
		expect(await echoed(value, `at x${value} now`)).toEqual({ content: `at x${value} now` });
	});

	test("that was captured with no session is hidden only in a call that declares it", async () => {
		const url = await captured("/orders/12", "at /orders/12 now");
		const declaring = { query: pairs(["order", "{{s}}"]), secrets: [{ name: "s" }] };
		expect([(await call({ url, ...declaring })).body.content, (await call({ url })).body.content]).toEqual([
			"at {{s}} now",
			"at /orders/12 now",
		]);
	});
});

test.each(["Pässwörd-12", "пароль-Секрет-12"])(
	"%s, which is not ASCII, is hidden in any letter case",
	async (value) => {
		expect((await echoed(value, `${value.toUpperCase()}, ${value.toLowerCase()}`)).content).toBe("{{s}}, {{s}}");
	},
);

test.each([
	["percent-encoded", encodeURIComponent],
	["escaped for JSON", (text) => text.replaceAll("/", "\\/")],
	["escaped for HTML", (text) => text.replaceAll("&", "&amp;")],
	["in base64", btoa],
])("a password that is %s is hidden in a saved body", async (_how, encode) => {
	expect(read(await savedPath("open/ses&me1", `at ${encode("open/ses&me1")} now`))).toBe("at {{s}} now");
});

test.each([UUID, HEX_ID])("the captured id %s is hidden in a saved body", async (id) => {
	const { body } = await call({ url: await captured(id, `at ${id} now`), ...saving });
	expect(read(body.sourcePath)).toBe("at {{s}} now");
});

test("a Basic credential that was typed as a header is hidden", async () => {
	const credential = `Basic ${btoa("ada:admin")}`;
	const { body } = await call({ url: await serve(credential), headers: pairs(["Authorization", credential]) });
	expect(body.content).toBe("Basic [hidden]");
});

describe("a saved list in which something was hidden", () => {
	async function save() {
		const args = { url: await serveJson([TOKEN]), ...sending(TOKEN), pages: { max: 2 }, response: { jq: "empty" } };
		return (await call(args)).body.sourcePath;
	}

	test("says so when it is filtered", async () => {
		const { body } = await call({ url: `file://${await save()}`, response: { jq: "length" } });
		expect(body).toMatchObject({ redactions: 1, notice: expect.stringContaining("hidden") });
	});

	test("is refused as an upload", async () => {
		const body = { type: "file", path: await save() };
		expect((await refusal({ url: await serve("ok"), body })).message).toContain("hidden");
	});
});

describe("the saved results of an each, in which something was hidden,", () => {
	async function save() {
		const url = await serveJson({ key: TOKEN, rest: "x ".repeat(10_000) });
		return (await call({ url, ...sending(TOKEN), each: ["a", "b", "c"] })).resultFile.path;
	}

	test("say so when they are filtered", async () => {
		const { body } = await call({
			url: `file://${await save()}`,
			response: { jq: ".results[0].body.json.key | length" },
		});
		expect(body.notice).toEqual(expect.stringContaining("hidden"));
	});

	test("are refused as an upload", async () => {
		const body = { type: "file", path: await save() };
		expect((await refusal({ url: await serve("ok"), body })).message).toContain("hidden");
	});
});

test("a typed token stays off the screen when a secret has a header's name in it", async () => {
	const auth = { type: "bearer", token: "typed-abcdef" };
	const url = `${await serve("ok")}?key={{s}}`;
	const { details } = await output({ url, secrets: sending("my-authorization-key-2024").secrets, auth });
	expect(details.display.sent.headers).toContainEqual({ name: "Authorization", value: "Bearer [hidden]" });
});

test.each(["[.] | @csv", "@sh"])("a password with quotes is hidden after %s", async (jq) => {
	vi.stubEnv("PI_HTTP_KEY", `pa"ss'w0rd-Xy12`);
	const { url } = await startServer(replyJson(process.env.PI_HTTP_KEY));
	const args = { url, headers: pairs(["X-Key", "{{PI_HTTP_KEY}}"]), secrets: [{ name: "PI_HTTP_KEY" }] };
	expect(JSON.stringify(await output({ ...args, response: { jq } }))).not.toContain("w0rd");
});

test("a cookie that nearly matches all of a body does not hang the call", async () => {
	const { url } = await startServer(reply("A".repeat(400_000), { "set-cookie": `sid=${"A".repeat(4000)}x1` }));
	expect((await call({ url, session })).body.content).toBe("[cookie:sid]");
});

describe("a credential that is typed", () => {
	const headers = pairs(["X-Api-Key", "typed-key"], ["Cookie", "sid=typed-id; theme=dark"]);

	test("is not among the request's headers in a diagnostic result", async () => {
		const { request } = await call({ url: await serve("ok"), headers, response: { details: "diagnostic" } });
		expect(request.headers).toEqual(
			expect.arrayContaining(pairs(["X-Api-Key", "[redacted]"], ["Cookie", "[redacted]"])),
		);
	});

	test.each([
		["X-Api-Key", "[hidden]"],
		["Cookie", "sid=[hidden]; theme=[hidden]"],
	])("in the header %s is on the screen as %s", async (name, value) => {
		const { details } = await output({ url: await serve("ok"), headers });
		expect(details.display.sent.headers).toContainEqual({ name, value });
	});
});

test("the screen names the secret that a cookie holds", async () => {
	const { details } = await output({ url: await serve("ok"), ...sending(TOKEN), cookies: { value: "sid={{s}}" } });
	expect(details.display.sent.headers).toContainEqual({ name: "Cookie", value: "sid={{s}}" });
});

test("a password is hidden when a server has trimmed it", async () => {
	expect((await echoed(" hunter2! ", "[hunter2!]")).content).toBe("[{{s}}]");
});

test("a password with a quote is hidden in JSON that comes back as base64", async () => {
	const password = 'open"sesame';
	const { content } = await echoed(password, btoa(JSON.stringify({ abcd: password })));
	expect(content).toMatch(new RegExp(`^${btoa('{"abcd":"')}\\{\\{s\\}\\}.{0,4}$`));
});

test("a long string of captured JSON is hidden by itself, whatever its key", async () => {
	const url = await captured(JSON.stringify({ grants: [TOKEN] }), `got ${TOKEN}`);
	expect((await call({ url })).body.content).toBe("got {{s}}");
});

test("a plain value is hidden inside a word that the request made, after a call that had it as a word", async () => {
	const { url, port } = await startServer((request, response) => response.end(request.url));
	const { secrets } = sending("localhost");
	await call({ url: `http://{{s}}:${port}`, secrets });
	expect((await call({ url: `${url}/bot{{s}}`, secrets })).body.content).toBe("/bot{{s}}");
});
