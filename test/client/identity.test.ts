// Ways in which a call could act as the wrong user, or show or change what belongs to one.

import { beforeEach, describe, expect, test, vi } from "vitest";
import { replyJson, startServer } from "../../test-server.ts";
import { capturing, session, usingToken } from "../support/fields.ts";
import { call, cwd, output, refusal, resultOrError } from "../support/harness.ts";
import { readTree } from "../support/pi.ts";

const TOKENS = { alice: "Aq7Zr2Lm9Xw4Kp8Vn3Bt", bob: "Hs5Yd1Gc6Jf0Ue2Wo7Ri" };
const { auth } = usingToken();

let api: Awaited<ReturnType<typeof startServer>>;
beforeEach(async () => {
	api = await startServer((request, response) => {
		const query = new URL(request.url, api.url).searchParams;
		const me = Object.keys(TOKENS).find((user) => request.headers.authorization?.includes(TOKENS[user]));
		const answer = replyJson(query.has("user") ? { token: TOKENS[query.get("user")] } : { me });
		setTimeout(answer, Number(query.get("ms")), request, response);
	});
});

const login = (user, more, ms = 0) => ({
	url: `${api.url}/login?user=${user}&ms=${ms}`,
	method: "POST",
	secrets: capturing(),
	...more,
});
const order = { url: "/order", method: "POST", session };
const batch = (...calls) => Promise.all(calls.map((args) => resultOrError(args)));

describe("a session's write waits for the login of", () => {
	test.each([
		["its origin", undefined],
		["the session that it takes its token from", "other"],
	])("%s", async (_whose, from) => {
		await call(login("alice", { session: from }));
		await call({ url: api.url, session, auth, secrets: [{ name: "token", from }] });
		const [, result] = await batch(login("bob", { session: from }, 200), order);
		expect(result.body.json.me).toBe("bob");
	});
});

describe("a write is not sent behind a login", () => {
	test.each([
		["that is refused for its form", { bogus: 1 }],
		["whose new token was not captured", { secrets: undefined }],
	])("%s", async (_why, fault) => {
		await call(login("alice", { session }));
		await call({ url: "/me", session, auth });
		const [, { error }] = await batch(login("bob", { session, ...fault }, 50), order);
		expect(error).toMatchObject({ code: "HTTP_INVALID_AUTH", requestState: { outcome: "not_sent" } });
	});
});

test("the later of two logins wins, however their origin is typed", async () => {
	vi.stubEnv("PI_HTTP_BASE", api.url);
	const byName = { url: "{{PI_HTTP_BASE}}/login?user=bob", secrets: [{ name: "PI_HTTP_BASE" }, ...capturing()] };
	await batch(login("alice", {}, 200), login("bob", byName));
	expect((await call({ url: api.url, auth, secrets: [{ name: "token" }] })).body.json.me).toBe("bob");
});

test("a session that captures with another's token goes on with its own", async () => {
	await call(login("alice", { session: "admin" }));
	await call(login("bob", { session, auth, secrets: [{ ...capturing()[0], from: "admin" }] }));
	expect((await call(order)).body.json.me).toBe("bob");
});

test("a value that is hidden in a saved body cannot be captured from it", async () => {
	for (const user of ["alice", "bob"]) await call(login(user, { session }));
	const { body } = await call(login("alice", { session, secrets: undefined }));
	const { captureError } = await call({ url: `file://${body.path}`, secrets: capturing() });
	expect(captureError).toContain("must be made again");
});

test("a capture that is a part of a host's name is not that host's", async () => {
	await call(login("alice"));
	const { message } = await refusal({ url: `http://{{token}}.localhost:${api.port}`, secrets: [{ name: "token" }] });
	expect(message).toContain('"from"');
});

test("a secret in the path of a login is not stored", async () => {
	vi.stubEnv("PI_HTTP_KEY", "Zx81Qw72Er63Ty54Ui45");
	const url = `${api.url}/bot{{PI_HTTP_KEY}}/login?user=bob`;
	await call(login("bob", { url, session, secrets: [{ name: "PI_HTTP_KEY" }, ...capturing()] }));
	expect(readTree(cwd, /http-(about|session)/)).not.toContain("Zx81Qw72");
});

describe("redaction leaves", () => {
	const shown = async (value, args, headers) =>
		(await call({ url: (await startServer(replyJson(value, headers))).url, ...args })).body.json;

	test("a label in another letter case", async () => {
		await call(login("alice"));
		expect(await shown(["{{TOKEN}}"])).toEqual(["{{TOKEN}}"]);
	});

	test("a backslash before a label", async () => {
		const basic = { auth: { type: "basic", username: "ada", password: "pw12345" } };
		expect(await shown(["\\[hidden]"], basic)).toEqual(["\\[hidden]"]);
	});

	test.each(["2026-01-15T10:30:00Z", "America/Los_Angeles"])("the cookie %s", async (value) => {
		expect(await shown([value], { session }, { "set-cookie": `a=${value}` })).toEqual([value]);
	});

	test("longer ids that start with a captured one", async () => {
		await call({ url: (await startServer(replyJson("usr_1"))).url, secrets: [{ name: "id", capture: "." }] });
		expect(await shown(["usr_1", "usr_12"])).toEqual(["{{id}}", "usr_12"]);
	});
});

test("a chain stops after a login whose new token was not captured", async () => {
	await call(login("alice", { session }));
	await call({ url: "/me", session, auth });
	expect(await call(login("bob", { session, secrets: undefined, chain: [order] }))).toMatchObject({ notSent: 1 });
});

test("writes to a path from which an id was once captured are all sent", async () => {
	await call(login("alice", { session }));
	const again = login("bob", { session, secrets: undefined }, 20);
	expect((await batch(again, again)).map(({ status }) => status)).toEqual([200, 200]);
});

test("a chain keeps its user while a login for its token waits behind it", async () => {
	await call(login("alice", { session: "other" }));
	await call({ url: api.url, session, auth, secrets: [{ name: "token", from: "other" }] });
	const [{ results }] = await batch({ url: "/me?ms=200", session, chain: [order] }, login("bob", { session: "other" }));
	expect(results[1].body.json.me).toBe("alice");
});

describe("the screen does not get", () => {
	const onScreen = async (args) => JSON.stringify((await output(args)).details);

	test("a plain secret that the request has inside a word", async () => {
		vi.stubEnv("PI_HTTP_PIN", "48151623");
		const args = { url: `${api.url}/bot{{PI_HTTP_PIN}}`, secrets: [{ name: "PI_HTTP_PIN" }] };
		expect(await onScreen(args)).not.toContain("48151623");
	});

	test("a value that a chain takes from a withheld reply", async () => {
		const { url } = await startServer(replyJson({ token: TOKENS.alice, refresh: TOKENS.bob }));
		const next = { url: "/", body: { type: "text", text: "{{1.refresh}}" } };
		expect(await onScreen({ url, secrets: capturing(), chain: [next] })).not.toContain(TOKENS.bob);
	});
});
