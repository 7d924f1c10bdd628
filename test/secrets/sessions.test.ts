import { join } from "node:path";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { closedPortUrl, redirecting, reply, startProxy, startServer, via } from "../../test-server.ts";
import { bearer, KEY, keySecret, session } from "../support/fields.ts";
import { call, cwd, failure, files, output, pairs, read, refusal, trustCa, write } from "../support/harness.ts";
import { modeOf } from "../support/system.ts";

const FILE = ".pi-http-results/http-session-app.json";
const secrets = keySecret;
const auth = bearer("{{key}}");

beforeEach(() => {
	vi.stubEnv("PI_HTTP_KEY", KEY);
});

/** The headers of a second call, in a session that the first made. */
async function later(first, second = {}) {
	const server = await startServer(redirecting);
	await call({ url: `${server.url}/deep/path?cookie=sid%3D1%3BPath%3D/`, session, ...first });
	await call({ url: "/next?a=1", session, ...second });
	expect(server.requests[1].url).toBe("/next?a=1");
	return server.requests[1].headers;
}

test("keeps auth, cookies, and the headers that hold a secret", async () => {
	const headers = await later({ auth, secrets, headers: pairs(["X-Key", "{{key}}"], ["X-Once", "1"]) });
	expect(headers).toMatchObject({ authorization: `Bearer ${KEY}`, "x-key": KEY, cookie: "sid=1" });
	expect(headers).not.toHaveProperty("x-once");
});

test("is a private file with a version, and holds no secret's value", async () => {
	await later({ auth, secrets });
	expect([modeOf(join(cwd, FILE)), JSON.parse(read(FILE)).version, read(FILE).includes(KEY)]).toEqual([
		0o600,
		1,
		false,
	]);
});

test.each([[undefined], [[{ name: "key" }]]])("lends its secrets to a call that declares %j", async (declared) => {
	expect((await later({ secrets }, { headers: pairs(["A", "{{key}}"]), secrets: declared })).a).toBe(KEY);
	await call({ url: "/", session, auth });
});

test("does not need a secret that the call does not use", async () => {
	await later({ query: pairs(["k", "{{key}}"]), secrets });
	vi.stubEnv("PI_HTTP_KEY", undefined);
	expect((await call({ url: "/", session })).status).toBe(200);
	expect((await refusal({ url: "/{{key}}", session })).message).toContain("PI_HTTP_KEY is not set");
});

test("merges headers by name", async () => {
	const first = { secrets, headers: pairs(["A", "{{key}}"], ["B", "{{key}}"]) };
	expect(await later(first, { headers: pairs(["b", "new {{key}}"]) })).toMatchObject({ a: KEY, b: `new ${KEY}` });
});

test("lets an Authorization header and auth replace each other", async () => {
	const server = await startServer();
	for (const args of [{ auth, secrets }, { headers: pairs(["Authorization", "Token t"]) }, {}, { auth }, {}])
		await call({ url: server.url, session, ...args });
	const [first, own] = [`Bearer ${KEY}`, "Token t"];
	expect(server.requests.map(({ headers }) => headers.authorization)).toEqual([first, own, own, first, first]);
});

test("keeps tls and connection", async () => {
	const [server, proxy] = [await startServer(undefined, { tls: true }), await startProxy()];
	await call({ url: server.url, session, tls: trustCa(), connection: { proxy: proxy.url } });
	expect([(await call({ url: "/", session })).status, proxy.requests.length]).toEqual([200, 2]);
});

test("does not keep insecure", async () => {
	await call({ url: (await startServer(undefined, { tls: true })).url, session, tls: { insecure: true } });
	expect((await failure({ url: "/", session })).code).toBe("HTTP_TLS_FAILED");
});

test("does not keep a file as base64", async () => {
	await later({ query: pairs(["f", "{{f}}"]), secrets: [{ name: "f", file: write("f", "x"), encoding: "base64" }] });
	expect(JSON.parse(read(FILE)).input).toEqual({});
});

test("keeps a capture by its name, and does not capture again", async () => {
	const server = await startServer((_request, response) => response.end(`"token-${server.requests.length}"`));
	await call({ url: server.url, session, secrets: [{ name: "key", capture: "." }] });
	await call({ url: "/", session, auth });
	const { body } = await call({ url: "/", session });
	expect([server.requests[2].headers.authorization, body.content]).toEqual(["Bearer token-1", '"token-3"']);
});

test("refuses another origin, and sends nothing there on a redirect", async () => {
	const [server, other] = [await startServer(redirecting), await startServer()];
	await call({ url: via(server, other.url), session, auth, secrets });
	expect(other.requests[0].headers.authorization).toBeUndefined();
	expect((await refusal({ url: other.url, session })).message).toContain("use a new name");
	await refusal({ url: other.url.replace("http:", ""), session });
	expect(other.requests).toHaveLength(1);
});

test("is not made by a call that gets no response", async () => {
	await failure({ url: await closedPortUrl(), session });
	expect((await refusal({ url: "/", session })).message).toContain("does not exist yet");
});

test.each(["../x", "a b", "x".repeat(65)])("is not called %s", async (name) => {
	expect((await refusal({ url: "http://127.0.0.1:1", session: name })).message).toContain("letters");
});

test("loses nothing to parallel calls", async () => {
	const server = await startServer(redirecting);
	await call({ url: server.url, session, secrets });
	const numbers = Array.from({ length: 20 }, (_, n) => n);
	await Promise.all(
		numbers.map((n) => call({ url: `/?cookie=c${n}%3D1`, session, headers: pairs([`h${n}`, "{{key}}"]) })),
	);
	await call({ url: "/", session });
	const { headers } = server.requests.at(-1);
	expect(numbers.filter((n) => !headers.cookie.includes(`c${n}=1`) || headers[`h${n}`] !== KEY)).toEqual([]);
});

test("forgets a cookie that the server deletes", async () => {
	await later({});
	await call({ url: "/?cookie=sid%3D%3BMax-Age%3D0", session });
	expect(JSON.parse(read(FILE)).cookies).toEqual([]);
});

test.each([
	["", "damaged"],
	['{"version":1,"origin":"http://127.0.0.1:1","input":{"auth":"hidden"},"cookies":[]}', "damaged"],
	['{"version":1,"origin":"http://127.0.0.1:1","input":{},"cookies":[{"name":"hidden"}]}', "damaged"],
	['{"version":1,"hidden', "damaged"],
	['{"version":2}', "later version"],
])("whose file holds %j gives an error that names it, and is left as it is", async (text, reason) => {
	write(FILE, text);
	const { message } = await refusal({ url: (await startServer()).url, session });
	expect([message.includes(join(cwd, FILE)), message.includes(reason), message.includes("hidden"), read(FILE)]).toEqual(
		[true, true, false, text],
	);
});

test("lets the server's cookie replace one that it was given", async () => {
	vi.stubEnv("PI_HTTP_KEY", "sid=the-old-value; theme=dark");
	expect((await later({ cookies: { value: "{{key}}" }, secrets })).cookie).toBe("sid=1; theme=dark");
});

test("lets a cookie that it is given replace the server's", async () => {
	const server = await startServer(redirecting);
	await call({ url: `${server.url}/?cookie=sid%3Danon`, session });
	await call({ url: "/", session, cookies: { value: "sid={{key}}" }, secrets });
	await call({ url: "/", session });
	expect(server.requests.map(({ headers }) => headers.cookie)).toEqual([undefined, `sid=${KEY}`, `sid=${KEY}`]);
});

test("keeps the server's cookie when a call gives another that is not kept", async () => {
	const server = await startServer(redirecting);
	await call({ url: `${server.url}/?cookie=sid%3Danon`, session });
	await call({ url: "/", session, cookies: { value: "sid=once" } });
	await call({ url: "/", session });
	expect(server.requests.map(({ headers }) => headers.cookie)).toEqual([undefined, "sid=once", "sid=anon"]);
});

test("keeps a cookie that the server rotated when a call gives an unrelated one", async () => {
	const first = { cookies: { value: "sid={{key}}" }, secrets };
	expect((await later(first, { headers: pairs(["Cookie", "theme=dark"]) })).cookie).toBe("sid=1; theme=dark");
});

test("keeps a cookie that a parallel call received, after a slower one that gave its own", async () => {
	const server = await startServer((request, response) =>
		setTimeout(redirecting, request.url === "/slow" ? 300 : 0, request, response),
	);
	await call({ url: `${server.url}/?cookie=sid%3Danon`, session });
	const given = { session, cookies: { value: "sid={{key}}" }, secrets };
	await Promise.all([call({ url: "/slow", ...given }), call({ url: "/?cookie=sid%3Drotated", ...given })]);
	await call({ url: "/", session });
	expect(server.requests.at(-1).headers.cookie).toBe("sid=rotated");
});

test("refuses a lent name with spaces outside the body", async () => {
	await later({ auth, secrets });
	expect((await refusal({ url: "/", session, auth: { ...auth, token: "{{ key }}" } })).message).toContain("no spaces");
});

test("sends a template that has the name of a secret that it lends", async () => {
	const server = await startServer();
	await call({ url: server.url, session, auth, secrets });
	await call({ url: "/", session, body: { type: "text", text: "Hi {{ key }}" } });
	expect(`${server.requests[1].body}`).toBe("Hi {{ key }}");
});

test("keeps its proxy when a call only asks for more time", async () => {
	const proxy = await startProxy();
	await later({ connection: { proxy: proxy.url } }, { connection: { connectTimeoutMs: 2000 } });
	await call({ url: "/", session });
	expect(proxy.requests).toHaveLength(3);
});

test("refuses to show a compressed body that may hold its secrets", async () => {
	await later({ auth, secrets });
	expect((await refusal({ url: "/", session, transfer: { decompress: false } })).message).toContain(
		"cannot be redacted",
	);
});

/** Makes the calls one by one in a session, and gives the headers of each. A path is the status that it gets. */
async function headersOf(...calls) {
	const server = await startServer(({ url }, response) =>
		response.writeHead(Number(url.slice(1)) || 200, { "set-cookie": "sid=1" }).end(),
	);
	for (const { status = 200, ...args } of calls) await call({ url: `${server.url}/${status}`, session, ...args });
	return server.requests.map(({ headers }) => headers);
}

const authorizations = async (...calls) => (await headersOf(...calls)).map(({ authorization }) => authorization);

describe("auth of type none", () => {
	const none = { auth: { type: "none" } };
	const EMPTY = { username: "", password: "", token: "", region: "", service: "" };

	test.each([
		["auth", { auth, secrets }, `Bearer ${KEY}`],
		["an Authorization header", { headers: pairs(["Authorization", "Token t"]) }, "Token t"],
	])("leaves out %s for one call", async (_title, first, sent) => {
		expect(await authorizations(first, none, {})).toEqual([sent, undefined, sent]);
	});

	test("leaves out the headers that hold a secret for one call, even one that is kept", async () => {
		const headers = [...pairs(["A", "{{key}}"]), { name: "B", value: "{{key}}", keep: true }];
		const sent = await headersOf({ secrets, headers }, none, {});
		expect(sent.map(({ a, b }) => [a, b])).toEqual([
			[KEY, KEY],
			[undefined, undefined],
			[KEY, KEY],
		]);
	});

	test("still sends cookies, and kept headers that hold no secret", async () => {
		const first = { secrets, cookies: { value: "given={{key}}" }, headers: [{ name: "A", value: "1", keep: true }] };
		const [, { cookie, a }] = await headersOf(first, none);
		expect([cookie.split("; ").sort(), a]).toEqual([[`given=${KEY}`, "sid=1"], "1"]);
	});

	test("still sends the call's own header that holds a secret", async () => {
		expect((await headersOf({ auth, secrets }, { ...none, headers: pairs(["A", "{{key}}"]) }))[1].a).toBe(KEY);
	});

	test("sends no auth where there is no session", async () => {
		expect(await authorizations({ ...none, session: undefined })).toEqual([undefined]);
	});

	test.each(["none", "basic", "bearer", "digest", "aws"])(
		"is filler beside every field empty, as any type is: %s",
		async (type) => {
			const sent = await authorizations({ auth, secrets }, { auth: { type, ...EMPTY } }, {});
			expect(sent).toEqual(Array(3).fill(`Bearer ${KEY}`));
		},
	);

	test("refreshes a token at an endpoint that refuses a Bearer header", async () => {
		const server = await startServer(({ url, headers, body }, response) => {
			if (url === "/token" && headers.authorization) return response.writeHead(400).end();
			const answer = `${body}` === "refresh_token=the-refresh-value" ? "second-access" : "first-access";
			response.end(url === "/token" ? JSON.stringify({ key: answer, refresh: "the-refresh-value" }) : "");
		});
		const capturing = (...names) => names.map((name) => ({ name, capture: `.${name}` }));
		await call({ url: `${server.url}/token`, session, method: "POST", secrets: capturing("key", "refresh") });
		await call({ url: "/me", session, auth });
		const body = { type: "form", entries: pairs(["refresh_token", "{{refresh}}"]) };
		await call({ url: "/token", session, ...none, body, secrets: capturing("key") });
		await call({ url: "/me", session });
		expect(server.requests.at(-1).headers.authorization).toBe("Bearer second-access");
	});
});

describe("new auth", () => {
	const good = { auth, secrets };
	const other = { auth: { type: "bearer", token: "the-other-value" } };

	test.each([
		["a token", 401, other],
		["a token", 403, other],
		["a header", 403, { headers: pairs(["Authorization", "Bearer the-other-value"]) }],
		["another source for the secret", 401, { auth, secrets: [{ name: "key", env: "PI_HTTP_OTHER" }] }],
	])("as %s is not kept after a %i", async (_title, status, args) => {
		vi.stubEnv("PI_HTTP_OTHER", "the-other-value");
		const sent = await authorizations(good, { ...args, status }, {});
		expect(sent).toEqual([`Bearer ${KEY}`, "Bearer the-other-value", `Bearer ${KEY}`]);
	});

	test.each([200, 404, 500])("is kept after a %i", async (status) => {
		expect((await authorizations(good, { ...other, status }, {}))[2]).toBe("Bearer the-other-value");
	});

	test("is kept after a 403 if the session had none", async () => {
		expect((await authorizations({}, { ...good, status: 403 }, {}))[2]).toBe(`Bearer ${KEY}`);
	});

	test.each([401, 403])("that gets a %i has a notice", async (status) => {
		await headersOf(good);
		expect(await call({ url: `/${status}`, session, ...other })).toMatchObject({ status, notice: expect.any(String) });
	});

	test.each([[{}], [good]])("is not what %j gives, so its 403 has no notice", async (args) => {
		await headersOf(good);
		expect(await call({ url: "/403", session, ...args })).not.toHaveProperty("notice");
	});
});

describe("a header with keep", () => {
	const header = (value, keep, name = "X-Tenant") => ({ headers: [{ name, value, keep }] });
	const tenants = async (...calls) => (await headersOf(...calls)).map((headers) => headers["x-tenant"]);

	test("stays in the session", async () => {
		expect(await tenants(header("a", true), {}, {})).toEqual(["a", "a", "a"]);
	});

	test("is replaced by a later one of its name, in any case", async () => {
		expect(await tenants(header("a", true), header("b", true, "x-tenant"), {})).toEqual(["a", "b", "b"]);
	});

	test("gives way for one call to a header that is not kept", async () => {
		expect(await tenants(header("a", true), header("b"), {})).toEqual(["a", "b", "a"]);
	});

	test.each([[session], [undefined]])("false is sent once, in the session %s", async (name) => {
		expect(await tenants({ ...header("a", false), session: name }, {})).toEqual(["a", undefined]);
	});

	test("does not follow a redirect to another origin", async () => {
		const [server, other] = [await startServer(redirecting), await startServer()];
		await call({ url: server.url, session, ...header("a", true) });
		await call({ url: via(server, other.url), session });
		expect([server.requests[1], other.requests[0]].map(({ headers }) => headers["x-tenant"])).toEqual(["a", undefined]);
	});

	test("is refused where there is no session", async () => {
		const { message } = await refusal({ url: (await startServer()).url, ...header("a", true) });
		expect(message).toContain("session");
	});
});

describe.each([
	["secret", secrets],
	["capture", [{ name: "key", capture: "." }]],
])("a session's %s", (_kind, declared) => {
	const text = (value) => ({ type: "text", text: value });
	const form = (value) => ({ type: "form", entries: pairs(["a", value]) });
	const BODIES = [
		["text", text],
		["a JSON value", (value) => ({ type: "json", value: { a: [value] } })],
		["a JSON key", (value) => ({ type: "json", value: { [value]: 1 } })],
		["a part of a form's value", (value) => form(`Hi ${value}`)],
		[
			"a multipart part",
			(value) => ({ type: "multipart", parts: [{ name: "a", content: { type: "text", value: `Hi ${value}` } }] }),
		],
	];
	let server: Awaited<ReturnType<typeof startServer>>;

	beforeEach(async () => {
		server = await startServer(reply(JSON.stringify(KEY)));
		await call({ url: server.url, session, secrets: declared });
	});

	async function sent(args) {
		await call({ url: "/", session, ...args });
		return server.requests.at(-1);
	}

	test.each([...BODIES, ["JSON text", (value) => ({ type: "json", text: `"${value}"` })]])(
		"is refused in %s, with both remedies",
		async (_title, body) => {
			const { message } = await refusal({ url: "/", session, method: "PUT", body: body("{{key}}") });
			expect(message).toContain('"name":"key"');
			expect(message).toContain("\\{{key}}");
		},
	);

	test.each(BODIES)("goes into %s if the call declares it", async (_title, body) => {
		expect(`${(await sent({ body: body("{{key}}"), secrets: [{ name: "key" }] })).body}`).toContain(KEY);
	});

	test("is refused in a body though an earlier call declared it for one", async () => {
		await sent({ body: text("{{key}}"), secrets: [{ name: "key" }] });
		expect((await refusal({ url: "/", session, body: text("{{key}}") })).message).toContain("\\{{key}}");
	});

	test("goes into a form as a whole value", async () => {
		expect(`${(await sent({ body: form("{{key}}") })).body}`).toBe(`a=${KEY}`);
	});

	test.each(BODIES)("is not meant in %s after a backslash", async (_title, body) => {
		const received = decodeURIComponent((await sent({ body: body("\\{{key}}") })).body);
		expect([received.includes("{{key}}"), received.includes("\\"), received.includes(KEY)]).toEqual([
			true,
			false,
			false,
		]);
	});

	test("is not meant in a path, a query or a header after a backslash", async () => {
		const escaped = pairs(["a", "\\{{key}}"]);
		const { url, headers } = await sent({ url: "/\\{{key}}", query: escaped, headers: escaped });
		expect([decodeURIComponent(url), headers.a]).toEqual(["/{{key}}?a={{key}}", "{{key}}"]);
	});

	test.each([
		["\\{{key}} {{key}}", `{{key}} ${KEY}`],
		["\\\\{{key}}", `\\${KEY}`],
		["\\{{other}} \\\\{{other}} \\n {{key}}", `\\{{other}} \\\\{{other}} \\n ${KEY}`],
	])("that is declared turns %s into %s", async (given, received) => {
		expect(`${(await sent({ body: text(given), secrets: [{ name: "key" }] })).body}`).toBe(received);
	});
});

test("keeps a header's escaped placeholder as text", async () => {
	const sent = await headersOf({ secrets, headers: pairs(["A", "\\{{key}} {{key}}"]) }, {});
	expect(sent.map(({ a }) => a)).toEqual([`{{key}} ${KEY}`, `{{key}} ${KEY}`]);
});

test("hides its cookie where a page echoes it", async () => {
	const { url } = await startServer(({ headers }, response) =>
		response.writeHead(200, { "set-cookie": "sid=Zx81kPq0aLm3Vb7Nc2Rt" }).end(`you sent ${headers.cookie}`),
	);
	await call({ url, session });
	const { content } = (await call({ url, session })).body;
	expect([content.startsWith("you sent sid="), content.includes("Zx81kPq0")]).toEqual([true, false]);
});

test("is apart from one whose name differs in case, on a disk that ignores case too", async () => {
	const server = await startServer(({ url }, response) =>
		response.writeHead(200, { "set-cookie": `sid=${url}` }).end(`"token${url}"`),
	);
	const names = ["API", "api", "Api"];
	for (const name of names)
		await call({ url: `${server.url}/${name}`, session: name, secrets: [{ name: "key", capture: "." }] });
	for (const name of names) await call({ url: "/", session: name, auth });
	expect(server.requests.slice(3).map(({ headers }) => [headers.cookie, headers.authorization])).toEqual(
		names.map((name) => [`sid=/${name}`, `Bearer token/${name}`]),
	);
	const folded = files(".pi-http-results").map((name) => name.toLowerCase());
	expect(folded).toEqual([...new Set(folded)]);
});

describe.each([
	["makes it", false],
	["uses it", true],
])("that another process binds elsewhere while a call %s", (_title, exists) => {
	/** Gives the file's new text, and the server that it names. */
	async function rebindDuring(args) {
		const elsewhere = await startServer();
		const rebound = JSON.stringify({ version: 1, origin: elsewhere.url, input: {}, cookies: [] });
		const server = await startServer(({ url }, response) => {
			if (url === "/during") write(FILE, rebound);
			response.writeHead(200, { "set-cookie": `sid=${server.requests.length}` }).end('"the-captured-value"');
		});
		if (exists) await call({ url: server.url, session });
		await Promise.allSettled([output({ url: `${server.url}/during`, session, ...args })]);
		return { elsewhere, rebound };
	}

	test("is not overwritten", async () => {
		const { rebound } = await rebindDuring({ auth, secrets });
		expect(read(FILE)).toBe(rebound);
	});

	test("does not take that call's capture to its new origin", async () => {
		const { elsewhere } = await rebindDuring({ secrets: [{ name: "key", capture: "." }] });
		await refusal({ url: "/", session, auth, secrets: [{ name: "key" }] });
		expect(elsewhere.requests).toEqual([]);
	});
});

test("sends its Cookie header that holds a secret with auth of type none", async () => {
	const first = { auth, secrets, headers: pairs(["Cookie", "given={{key}}"]) };
	const [, { authorization, cookie }] = await headersOf(first, { auth: { type: "none" } });
	expect([authorization, cookie]).toEqual([undefined, expect.stringContaining(`given=${KEY}`)]);
});

test("keeps a header that holds a secret when another in its place gets a 401", async () => {
	vi.stubEnv("PI_HTTP_OTHER", "the-other-value");
	const other = { headers: pairs(["X-Key", "{{other}}"]), secrets: [{ name: "other", env: "PI_HTTP_OTHER" }] };
	const sent = await headersOf({ secrets, headers: pairs(["X-Key", "{{key}}"]) }, { ...other, status: 401 }, {});
	expect(sent.map((headers) => headers["x-key"])).toEqual([KEY, "the-other-value", KEY]);
});

describe("a secret that the session lends", () => {
	const part = (fields) => ({
		type: "multipart",
		parts: [{ name: "a", content: { type: "text", value: "1" }, ...fields }],
	});

	async function sent(args) {
		const server = await startServer();
		await call({ url: server.url, session, secrets });
		await call({ url: "/", session, ...args });
		return server.requests[1];
	}

	test.each([
		["the name of a form's field", { type: "form", entries: pairs(["{{key}}", "1"]) }],
		["the name of a part", part({ name: "{{key}}" })],
		["the filename of a part", part({ filename: "{{key}}" })],
		["a header of a part", part({ headers: pairs(["X-A", "{{key}}"]) })],
	])("is refused as %s", async (_title, body) => {
		await later({ secrets });
		expect((await refusal({ url: "/", session, body })).message).toContain("would put a secret in the body");
	});

	test("goes into a multipart form as a whole value", async () => {
		const { body } = await sent({ body: part({ content: { type: "text", value: "{{key}}" } }) });
		expect(`${body}`.split("\r\n")[3]).toBe(KEY);
	});

	test("is not meant in JSON text after a backslash", async () => {
		const { body } = await sent({ body: { type: "json", text: JSON.stringify(["\\{{key}}"]) } });
		expect(`${body}`).toBe('["{{key}}"]');
	});

	test("is not meant in a form's whole value after a backslash", async () => {
		const { body } = await sent({ body: { type: "form", entries: pairs(["a", "\\{{key}}"]) } });
		expect(decodeURIComponent(body)).toBe("a={{key}}");
	});

	test("is not meant in auth or cookies after a backslash", async () => {
		const { headers } = await sent({ auth: { ...auth, token: "\\{{key}}" }, cookies: { value: "a=\\{{key}}" } });
		expect([headers.authorization, headers.cookie]).toEqual(["Bearer {{key}}", "a={{key}}"]);
	});

	test("is not meant in a filter after a backslash", async () => {
		await later({ secrets });
		expect((await call({ url: "/", session, response: { jq: '"\\{{key}}" | length' } })).body.json).toBe(7);
	});
});

test("sends a token that names no secret as text after a backslash", async () => {
	expect(await authorizations({ auth: { ...auth, token: "\\{{key}}" } })).toEqual(["Bearer {{key}}"]);
});
