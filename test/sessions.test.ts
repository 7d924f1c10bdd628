import { statSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test, vi } from "vitest";
import { closedPortUrl, redirecting, startProxy, startServer, via } from "../test-server.ts";
import { call, cwd, failure, pairs, read, refusal, trustCa, write } from "./support/harness.ts";

const FILE = ".pi-http-results/http-session-app.json";
const KEY = "the-value-of-the-key";
const session = "app";
const secrets = [{ name: "key", env: "PI_HTTP_KEY" }];
const auth = { type: "bearer", token: "{{key}}" };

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
	expect([statSync(join(cwd, FILE)).mode & 0o777, JSON.parse(read(FILE)).version, read(FILE).includes(KEY)]).toEqual([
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

test.each(["first", "last"])("is waited for while the %s call of a batch makes it", async (place) => {
	const server = await startServer((request, response) => setTimeout(redirecting, 100, request, response));
	const calls = [{ url: `${server.url}/?cookie=sid%3D1` }, { url: "/a" }, { url: "/b" }];
	await Promise.all((place === "first" ? calls : calls.reverse()).map((args) => call({ ...args, session })));
	expect(server.requests.map(({ headers }) => headers.cookie)).toEqual([undefined, "sid=1", "sid=1"]);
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
	const { url } = await call({ url: "/?cookie=sid%3D%3BMax-Age%3D0", session });
	expect([url.includes("sid"), JSON.parse(read(FILE)).cookies]).toEqual([true, []]);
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

test("is waited for no longer than timeoutMs", async () => {
	const server = await startServer(() => {});
	const making = failure({ url: server.url, session, timeoutMs: 2000 });
	expect(await failure({ url: "/", session, timeoutMs: 100 })).toMatchObject({
		code: "HTTP_TIMEOUT",
		phase: "prepare",
	});
	await making;
});
