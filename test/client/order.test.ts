import { beforeEach, describe, expect, test, vi } from "vitest";
import { closedPortUrl, startServer } from "../../test-server.ts";
import { bearer, capturing, KEY, keySecret, session, usingToken } from "../support/fields.ts";
import { chanceToOvertake, newGate, pathsWhileHeld } from "../support/gates.ts";
import { call, failure, outcomes, pairs, refusal, resultOrError, trustCa, write } from "../support/harness.ts";

const [OLD, NEW] = ["earlier-t0ken-1234", "replacing-value-5678"];
const secrets = capturing();
const { auth } = usingToken();
const NOT_SENT = { code: "HTTP_INVALID_AUTH", requestState: { outcome: "not_sent", networkTransactions: 0 } };

/**
 * Answers with the query's `status`, `cookie`, `to`, `next` and `token`. `hold` keeps the answers at a path back until
 * they are released: all of each, or only the end of its body.
 */
async function startQueryApi() {
	const gates = new Map();
	const server = await startServer(async (request, response) => {
		const { pathname, searchParams } = new URL(request.url, server.url);
		const { status = 200, cookie, to, next, token } = Object.fromEntries(searchParams);
		const gate = gates.get(pathname);
		request.path = pathname;
		if (gate?.part === "head") await gate.pass();
		response.writeHead(to ? 303 : Number(status), {
			"content-type": "application/json",
			...(cookie && { "set-cookie": `sid=${cookie}; Path=/` }),
			...(to && { location: to }),
			...(next && { link: `<${next}>; rel="next"` }),
		});
		response.write(" ");
		await gate?.pass();
		response.end(JSON.stringify({ token }));
	});
	function hold(path, part = "head") {
		gates.set(path, { part, ...newGate() });
		return gates.get(path);
	}
	const paths = () => server.requests.map(({ path }) => path);
	const sentTo = (path) => server.requests.findLast((request) => request.path === path)?.headers;
	return Object.assign(server, { hold, paths, sentTo });
}

let api: Awaited<ReturnType<typeof startQueryApi>>;

beforeEach(async () => {
	vi.stubEnv("PI_HTTP_KEY", KEY);
	api = await startQueryApi();
});

/** Makes the session, and forgets the requests that it took. */
async function makeSession(...calls) {
	for (const args of [{ url: api.url }, ...calls]) await call({ session, ...args });
	api.requests.length = 0;
}

const logIn = () => makeSession({ url: `/login?token=${OLD}`, secrets }, { url: "/", auth });

/** Starts calls together, as Pi does those of one turn. Each gives its result, or `{ error }`. */
const start = (...calls) =>
	calls.map(({ signal, ...args }) => resultOrError({ session, timeoutMs: 5000, ...args }, { signal }));
const batch = (...calls) => Promise.all(start(...calls));

/** The paths that arrive while one is held. All of the calls must succeed in the end. */
async function arrivalsWhile(gate, ...calls) {
	const all = batch(...calls);
	const paths = await pathsWhileHeld(gate, all, api);
	expect(outcomes(await all)).toEqual(calls.map(() => 200));
	return paths;
}

/** The result of the last call, which has to end while the earlier ones are held. */
async function lastWhile(gate, ...calls) {
	const running = start(...calls);
	const result = await running.at(-1);
	gate.release();
	await Promise.all(running);
	return result;
}

const WRITES = [
	["a POST", { method: "POST" }],
	["a POST that only its body implies", { body: { type: "text", text: "x" } }],
	["a DELETE in lower case", { method: "delete" }],
	["a method of its own", { method: "PURGE" }],
	["a capture", { secrets, query: pairs(["token", NEW]) }],
	["a GET with auth", { auth: bearer("abcd") }],
	["a GET with an Authorization header", { headers: pairs(["authorization", "Token abcd"]) }],
	["a GET that declares a secret", { secrets: keySecret }],
	["a GET with a header to keep", { headers: [{ name: "X-Tenant", value: "acme", keep: true }] }],
	["a GET with connection", { connection: { ipVersion: "4" } }],
];

describe("a write", () => {
	beforeEach(() => makeSession());

	test.each(WRITES)("such as %s waits for an earlier read", async (_title, args) => {
		expect(await arrivalsWhile(api.hold("/a"), { url: "/a" }, { url: "/b", ...args })).toEqual(["/a"]);
	});

	test.each(WRITES)("such as %s holds back a later read", async (_title, args) => {
		expect(await arrivalsWhile(api.hold("/a"), { url: "/a", ...args }, { url: "/b" })).toEqual(["/a"]);
	});

	test("waits for every earlier read, not only the last", async () => {
		const paths = await arrivalsWhile(api.hold("/a"), { url: "/a" }, { url: "/b" }, { url: "/c", method: "PUT" });
		expect(paths.sort()).toEqual(["/a", "/b"]);
	});

	test("that is still waiting holds back a later read", async () => {
		const paths = await arrivalsWhile(api.hold("/a"), { url: "/a" }, { url: "/b", method: "PUT" }, { url: "/c" });
		expect([paths, api.paths()]).toEqual([["/a"], ["/a", "/b", "/c"]]);
	});

	test.each([
		["a filter to compile", { response: { jq: ".token" } }],
		["a delay", { delayMs: 100 }],
	])("with %s is not overtaken by the next", async (_title, slow) => {
		await batch({ url: "/o", method: "DELETE", ...slow }, { url: "/o", method: "PUT" });
		expect(api.requests.map(({ method }) => method)).toEqual(["DELETE", "PUT"]);
	});

	test("holds back a call that is given later, while it runs", async () => {
		const gate = api.hold("/a");
		const first = batch({ url: "/a", method: "PUT" });
		await gate.arrived;
		expect(await arrivalsWhile(gate, { url: "/b" })).toEqual(["/a"]);
		await first;
	});

	test.each([["other"], ["APP"], [undefined]])("does not hold back a write of the session %s", async (name) => {
		const other = { url: `${api.url}/b`, method: "PUT", session: name };
		expect((await lastWhile(api.hold("/a"), { url: "/a", method: "PUT" }, other)).status).toBe(200);
	});
});

describe("a read", () => {
	test.each([
		["a GET", {}],
		["a HEAD", { method: "HEAD" }],
		["an OPTIONS", { method: "OPTIONS" }],
		["a GET with a header of its own", { headers: pairs(["X-Once", "1"]) }],
		["a GET with the session's secret in its query", { query: pairs(["t", "{{token}}"]) }],
	])("such as %s runs together with others", async (_title, args) => {
		await logIn();
		expect((await lastWhile(api.hold("/a"), { url: "/a", ...args }, { url: "/b", ...args })).status).toBe(200);
	});

	test("runs together with others that waited for the same write", async () => {
		const calls = [{ url: api.url, method: "POST" }, { url: "/a" }, { url: "/b" }];
		expect((await lastWhile(api.hold("/a"), ...calls)).status).toBe(200);
	});
});

describe("the call that makes a session", () => {
	test("holds back later reads, which get its cookie", async () => {
		const calls = [{ url: `${api.url}/a?cookie=1` }, { url: "/b" }, { url: `${api.url}/c` }];
		expect(await arrivalsWhile(api.hold("/a"), ...calls)).toEqual(["/a"]);
		expect(api.requests.map(({ headers }) => headers.cookie)).toEqual([undefined, "sid=1", "sid=1"]);
	});

	test("comes too late for a path that was given before it", async () => {
		const results = await batch({ url: "/a" }, { url: `${api.url}/b` }, { url: "/c" });
		expect(results).toMatchObject([{ error: { phase: "prepare" } }, { status: 200 }, { status: 200 }]);
		expect(api.paths()).toEqual(["/b", "/c"]);
	});

	test("is the next one, if the first gets no response", async () => {
		const results = await batch({ url: await closedPortUrl() }, { url: `${api.url}/a` }, { url: "/b" });
		expect(outcomes(results)).toEqual(["HTTP_CONNECT_FAILED", 200, 200]);
	});

	test("binds it before a later call to another origin can", async () => {
		const other = await startQueryApi();
		const results = await batch({ url: api.url, delayMs: 100 }, { url: other.url });
		expect([outcomes(results), other.paths()]).toEqual([[200, "HTTP_INVALID_AUTH"], []]);
	});
});

describe("a batch", () => {
	test("that logs in and then gives auth sends it with the calls after", async () => {
		await batch(
			{ url: `${api.url}/login?token=${NEW}`, method: "POST", secrets },
			{ url: "/me", auth },
			{ url: "/repos" },
		);
		expect(api.sentTo("/repos").authorization).toBe(`Bearer ${NEW}`);
	});

	test("that logs in by cookie as another user writes as that user", async () => {
		await makeSession({ url: "/login?cookie=alice" });
		await batch({ url: "/login?cookie=bob", method: "POST" }, { url: "/o", method: "DELETE" });
		expect(api.sentTo("/o").cookie).toBe("sid=bob");
	});

	test("sends the old token before a refresh, and the new one after it", async () => {
		await logIn();
		await batch({ url: "/a", delayMs: 200 }, { url: `/login?token=${NEW}`, secrets }, { url: "/b" });
		expect(["/a", "/b"].map((path) => api.sentTo(path).authorization)).toEqual([`Bearer ${OLD}`, `Bearer ${NEW}`]);
	});
});

describe("a call's place", () => {
	beforeEach(() => makeSession());

	test.each([
		["a write", { method: "POST" }],
		["a download", { download: { path: "file" } }],
	])("is given up by %s whose body is still coming, with its cookie stored", async (_title, args) => {
		const result = await lastWhile(
			api.hold("/a", "body"),
			{ url: "/a?cookie=1", ...args },
			{ url: "/b", method: "PUT" },
		);
		expect([result.status, api.sentTo("/b").cookie]).toEqual([200, "sid=1"]);
	});

	test("is not taken again by a download that ends after a new login", async () => {
		const gate = api.hold("/file", "body");
		const [download] = start({ url: "/file?cookie=rolled", download: { path: "file" } });
		await gate.arrived;
		await lastWhile(gate, { url: "/login?cookie=new", method: "POST" });
		expect((await download).download.saved).toBe(true);
		await call({ url: "/me", session });
		expect(api.sentTo("/me").cookie).toBe("sid=new");
	});

	test("is held through a redirect", async () => {
		expect(await arrivalsWhile(api.hold("/b"), { url: "/a?to=/b", method: "POST" }, { url: "/c" })).toEqual([
			"/a",
			"/b",
		]);
	});

	test("is held to the last page of a list", async () => {
		const calls = [
			{ url: "/a?next=/b", pages: { max: 5 } },
			{ url: "/c", method: "DELETE" },
		];
		expect(await arrivalsWhile(api.hold("/b"), ...calls)).toEqual(["/a", "/b"]);
	});

	test("is held until its capture is stored", async () => {
		const calls = [
			{ url: `/login?token=${NEW}`, secrets },
			{ url: "/me", auth },
		];
		expect(await arrivalsWhile(api.hold("/login", "body"), ...calls)).toEqual(["/login"]);
		expect(api.sentTo("/me").authorization).toBe(`Bearer ${NEW}`);
	});

	test.each([
		["is refused", { response: { jq: "((" } }, "HTTP_INVALID_DOWNLOAD"],
		["times out", { timeoutMs: 100 }, "HTTP_TIMEOUT"],
		["is aborted", { signal: AbortSignal.abort() }, "HTTP_ABORTED"],
	])("is given up by a write that %s", async (_title, args, code) => {
		api.hold("/a");
		const results = await batch({ url: "/a", method: "PUT", ...args }, { url: "/b", method: "PUT" });
		expect(outcomes(results)).toEqual([code, 200]);
	});

	test.each([
		["is refused", { response: { jq: "((" } }],
		["times out", { timeoutMs: 20 }],
		["is aborted", { signal: AbortSignal.abort() }],
	])("is not passed on by a waiting call that %s", async (_title, args) => {
		const gate = api.hold("/a");
		const running = start({ url: "/a", method: "PUT" }, { url: "/b", method: "PUT", ...args }, { url: "/c" });
		await gate.arrived;
		await chanceToOvertake();
		const paths = api.paths();
		gate.release();
		await Promise.all(running);
		expect([paths, api.paths()]).toEqual([["/a"], ["/a", "/c"]]);
	});
});

describe("a poll", () => {
	const poll = { until: "$status == 200", everyMs: 50 };

	/** A job that is done once a POST has started it. Until then, `pending` answers. */
	function startJob(pending = (response) => response.writeHead(404).end()) {
		let isStarted = false;
		return startServer(({ method, url }, response) => {
			isStarted ||= method === "POST";
			return isStarted || url === "/" ? response.end("{}") : pending(response);
		});
	}

	test.each([
		["makes the session", false],
		["is in a session", true],
	])("that %s lets the POST that it waits for through", async (_title, exists) => {
		const job = await startJob();
		if (exists) await call({ url: job.url, session });
		const results = await batch({ url: `${job.url}/job`, poll }, { url: "/job", method: "POST" });
		expect([outcomes(results), results[0].attempts > 1]).toEqual([[200, 200], true]);
	});

	test("gives up its place at its first failure", async () => {
		const job = await startJob((response) => response.socket.destroy());
		const results = await batch({ url: `${job.url}/job`, poll }, { url: `${job.url}/job`, method: "POST" });
		expect([outcomes(results), results[0].attempts > 1]).toEqual([[200, 200], true]);
	});

	test("holds its place until its first head", async () => {
		await makeSession();
		expect(await arrivalsWhile(api.hold("/a"), { url: "/a", poll }, { url: "/b", method: "POST" })).toEqual(["/a"]);
	});

	test("that captures holds its place until it has captured", async () => {
		const job = await startServer((_request, response) =>
			response.writeHead(job.requests.length < 4 ? 202 : 200).end(JSON.stringify({ token: NEW })),
		);
		await batch({ url: `${job.url}/device`, poll, secrets }, { url: "/me", auth });
		expect(job.requests.map(({ url }) => url)).toEqual([...Array(4).fill("/device"), "/me"]);
		expect(job.requests[4].headers.authorization).toBe(`Bearer ${NEW}`);
	});

	test.each([
		["replace", "sid=rolled"],
		["delete", "sid=; Max-Age=0"],
	])("that has given up its place does not %s the cookie of a later login", async (_verb, late) => {
		const second = Promise.withResolvers();
		const job = await startServer(({ url }, response) => {
			if (url === "/login") return response.writeHead(200, { "set-cookie": "sid=new" }).end();
			if (job.requests.length === 2) return second.resolve(response);
			response.writeHead(404, { "set-cookie": "sid=old" }).end();
		});
		const polling = batch({ url: `${job.url}/job`, poll });
		const held = await second.promise;
		const login = await batch({ url: "/login", method: "POST" });
		held.writeHead(200, { "set-cookie": late }).end();
		expect(outcomes([...login, ...(await polling)])).toEqual([200, 200]);
		await call({ url: "/me", session });
		expect(job.requests.at(-1).headers.cookie).toBe("sid=new");
	});
});

describe.each([
	["a login that gets a 401", () => ({ url: "/login?status=401", secrets })],
	["a login whose filter finds nothing", () => ({ url: "/login", secrets })],
	["a login that times out", () => ({ url: "/held", secrets, timeoutMs: 300 })],
	["a login with a fault in its form", () => ({ url: "/login", secrets, timeoutMs: -1 })],
	[
		"a login whose password is missing",
		() => ({ url: "/{{pw}}", secrets: [...secrets, { name: "pw", file: "none" }] }),
	],
	[
		"a login that is aborted",
		(held) => {
			const controller = new AbortController();
			held.arrived.then(() => controller.abort());
			return { url: "/held", secrets, signal: controller.signal };
		},
	],
	["new auth that gets a 401", () => ({ url: "/me?status=401", auth: bearer("wrong") })],
	[
		"a new Authorization header that gets a 403",
		() => ({ url: "/me?status=403", headers: pairs(["Authorization", "x"]) }),
	],
])("behind %s", (_title, failing) => {
	let first: object;

	beforeEach(async () => {
		await logIn();
		first = failing(api.hold("/held"));
	});

	test("no write is sent", async () => {
		const [, a, , b] = await batch(first, { url: "/a", method: "DELETE" }, { url: "/" }, { url: "/b", method: "PUT" });
		expect([a, b]).toMatchObject([{ error: NOT_SENT }, { error: NOT_SENT }]);
		expect([api.sentTo("/a"), api.sentTo("/b")]).toEqual([undefined, undefined]);
	});

	test("a read is sent, with the earlier token", async () => {
		const [, { status }] = await batch(first, { url: "/a" });
		expect([status, api.sentTo("/a").authorization]).toEqual([200, `Bearer ${OLD}`]);
	});

	test("a write that did not have to wait is sent", async () => {
		await batch(first, { url: "/a", method: "DELETE" });
		expect((await call({ url: "/b", method: "DELETE", session })).status).toBe(200);
	});
});

describe("a write that waits", () => {
	const failing = { url: "/login?status=401", secrets };
	const removal = { url: "/o", method: "DELETE" };

	test("is not sent behind a failed login, even if it is a login itself", async () => {
		await logIn();
		const [, second] = await batch(failing, { url: `/again?token=${NEW}`, secrets });
		expect([second.error, api.paths()]).toMatchObject([NOT_SENT, ["/login"]]);
	});

	test("is not sent behind a login of which one capture failed", async () => {
		await logIn();
		const login = { url: `/login?token=${NEW}`, secrets: [...secrets, { name: "csrf", capture: ".csrf" }] };
		expect((await batch(login, removal))[1]).toMatchObject({ error: NOT_SENT });
	});

	test("is not sent behind a failed login that makes the session", async () => {
		const [, second] = await batch({ ...failing, url: api.url + failing.url }, removal);
		expect([second.error, api.paths()]).toMatchObject([NOT_SENT, ["/login"]]);
	});

	test("is not sent behind a session's first auth, if that is rejected", async () => {
		await makeSession();
		expect((await batch({ url: "/me?status=401", auth: bearer("wrong") }, removal))[1]).toMatchObject({
			error: NOT_SENT,
		});
	});

	test.each([
		["a 403 to the auth that the session has", { url: "/a?status=403", method: "PUT" }],
		["a 403 to the same auth, given again", { url: "/a?status=403", auth }],
		["a 404 to new auth", { url: "/a?status=404", auth: bearer("other") }],
		["a write that gets a 500", { url: "/a?status=500", method: "PUT" }],
	])("is sent behind %s", async (_title, first) => {
		await logIn();
		expect((await batch(first, removal))[1].status).toBe(200);
	});

	test("is sent if the login that fails comes after it", async () => {
		await logIn();
		expect(outcomes(await batch({ url: "/a", delayMs: 100 }, removal, failing))).toEqual([200, 200, 401]);
	});

	test("is sent if the login that fails is another session's", async () => {
		await logIn();
		const other = { url: api.url + failing.url, secrets, session: "other" };
		expect(outcomes(await batch(other, { url: "/a", delayMs: 200 }, removal))).toEqual([401, 200, 200]);
	});
});

describe("with no session", () => {
	const alone = (path, args = {}, { url } = api) => ({ url: url + path, session: undefined, ...args });
	const login = (token, args = {}) => alone(`/login?token=${token}`, { secrets, ...args });

	test("writes run together", async () => {
		const calls = [alone("/a", { method: "PUT" }), alone("/b", { method: "PUT" })];
		expect((await lastWhile(api.hold("/a"), ...calls)).status).toBe(200);
	});

	test("a call waits for the capture of a name that it uses", async () => {
		await batch(login(OLD));
		await batch(login(NEW, { delayMs: 100 }), alone("/me", usingToken()));
		expect(api.sentTo("/me").authorization).toBe(`Bearer ${NEW}`);
	});

	test.each([
		["no name", { method: "POST" }],
		["another name", { auth: bearer("{{key}}"), secrets: keySecret }],
		["and captures another name", { secrets: [{ name: "other", capture: '"abcd-1234"' }] }],
	])("a call that uses %s does not wait for a capture", async (_title, args) => {
		expect((await lastWhile(api.hold("/login"), login(NEW), alone("/a", args))).status).toBe(200);
	});

	test("a call does not wait for a capture that is given after it", async () => {
		expect(outcomes(await batch(alone("/me", usingToken()), login(NEW)))).toEqual(["HTTP_INVALID_AUTH", 200]);
	});

	test("calls that use one name run together", async () => {
		await batch(login(OLD));
		const calls = ["/a", "/b"].map((path) => alone(path, { ...usingToken(), method: "PUT" }));
		expect((await lastWhile(api.hold("/a"), ...calls)).status).toBe(200);
	});

	test("a capture waits for an earlier call that uses its name", async () => {
		await batch(login(OLD));
		api.requests.length = 0;
		expect(await arrivalsWhile(api.hold("/me"), alone("/me", usingToken()), login(NEW))).toEqual(["/me"]);
		expect(api.sentTo("/me").authorization).toBe(`Bearer ${OLD}`);
	});

	test("of two captures of one name, the one given last stays", async () => {
		await batch(login(OLD, { delayMs: 300 }), login(NEW));
		await batch(alone("/me", usingToken()));
		expect(api.sentTo("/me").authorization).toBe(`Bearer ${NEW}`);
	});

	test("a capture does not wait for one at another origin", async () => {
		const elsewhere = alone(`/login?token=${NEW}`, { secrets }, await startQueryApi());
		expect((await lastWhile(api.hold("/login"), login(OLD), elsewhere)).captured).toEqual(["token"]);
	});

	test("a write is not sent behind a failed capture of its token, and a read is", async () => {
		await batch(login(OLD));
		const failing = alone("/login?status=401", { secrets });
		const results = await batch(failing, alone("/a", { ...usingToken(), method: "DELETE" }), alone("/b", usingToken()));
		expect(results).toMatchObject([{ status: 401 }, { error: NOT_SENT }, { status: 200 }]);
		expect(api.sentTo("/a")).toBeUndefined();
	});
});

describe("a call that takes a capture from elsewhere", () => {
	const taking = (from, args) => ({ url: `${api.url}/me`, auth, secrets: [{ name: "token", from }], ...args });

	test.each([["other"], [undefined]])("in the session %s waits for the login of that session", async (name) => {
		await logIn();
		await batch({ url: `/login?token=${NEW}`, secrets, delayMs: 100 }, taking(session, { session: name }));
		expect(api.sentTo("/me").authorization).toBe(`Bearer ${NEW}`);
	});

	test("waits for the login at that origin", async () => {
		const issuer = await startQueryApi();
		const login = { url: `${issuer.url}/login?token=${NEW}`, secrets, delayMs: 100, session: undefined };
		await batch(login, taking(issuer.url, { session: undefined }));
		expect(api.sentTo("/me")?.authorization).toBe(`Bearer ${NEW}`);
	});

	test("waits for any earlier write of that session", async () => {
		await logIn();
		const calls = [{ url: "/a", method: "PUT" }, taking(session, { session: undefined })];
		expect(await arrivalsWhile(api.hold("/a"), ...calls)).toEqual(["/a"]);
	});

	test("does not wait for a read of that session", async () => {
		await logIn();
		expect((await lastWhile(api.hold("/a"), { url: "/a" }, taking(session, { session: undefined }))).status).toBe(200);
	});

	test("is not sent as a write if that login fails", async () => {
		await logIn();
		const removal = taking(session, { session: undefined, method: "DELETE" });
		const [, second] = await batch({ url: "/login?status=401", secrets }, removal);
		expect([second.error, api.paths()]).toMatchObject([NOT_SENT, ["/login"]]);
	});

	test("does not lock up with a session that takes from its own", async () => {
		const login = (name) => ({
			url: `${api.url}/login?token=token-of-${name}`,
			session: name,
			secrets: [{ name: `of_${name}`, capture: ".token" }],
		});
		const crossing = (name, from) => ({
			url: `/{{of_${from}}}`,
			session: name,
			secrets: [{ name: `of_${from}`, from }],
		});
		const results = await batch(login("a"), login("b"), crossing("a", "b"), crossing("b", "a"));
		expect(outcomes(results)).toEqual([200, 200, 200, 200]);
	});
});

describe("waiting", () => {
	test.each([
		["a session's write", { method: "PUT" }, {}],
		["a capture", { secrets, session: undefined }, { ...usingToken(), session: undefined }],
	])("for %s ends at timeoutMs, with nothing sent", async (_title, first, second) => {
		const calls = [
			{ url: `${api.url}/a?token=${NEW}`, ...first },
			{ url: `${api.url}/b`, timeoutMs: 100, ...second },
		];
		const { error } = await lastWhile(api.hold("/a"), ...calls);
		expect([error, api.paths()]).toMatchObject([
			{ code: "HTTP_TIMEOUT", requestState: { outcome: "not_sent" } },
			["/a"],
		]);
	});

	test.each([
		["a session's write", { method: "PUT", session }, { session }],
		["a capture", { secrets }, usingToken()],
	])("for %s leaves the request only the rest of timeoutMs", async (_title, first, second) => {
		// Either answer alone is in time, and the two together cannot be.
		const { url } = await startServer((_request, response) =>
			setTimeout(() => response.end(`{"token":"${NEW}"}`), 700),
		);
		const [, error] = await Promise.all([call({ url, ...first }), failure({ url, timeoutMs: 1300, ...second })]);
		expect(error.code).toBe("HTTP_TIMEOUT");
	});

	test("ends at an abort, with nothing sent", async () => {
		await makeSession();
		const [gate, controller] = [api.hold("/a"), new AbortController()];
		gate.arrived.then(chanceToOvertake).then(() => controller.abort());
		const { error } = await lastWhile(gate, { url: "/a", method: "PUT" }, { url: "/b", signal: controller.signal });
		expect([error, api.paths()]).toMatchObject([
			{ code: "HTTP_ABORTED", requestState: { outcome: "not_sent" } },
			["/a"],
		]);
	});

	test("for a session that is never made ends in a refusal", async () => {
		const [, error] = await Promise.all([
			failure({ url: await closedPortUrl(), session }),
			refusal({ url: "/", session }),
		]);
		expect(error.message).toContain("does not exist yet");
	});
});

describe.each([
	["tls", () => ({ tls: trustCa() })],
	["cookies that hold a secret", () => ({ cookies: { value: "sid={{token}}" } })],
	["a cookie file", () => ({ cookies: { file: write("jar", "127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\t1\n") } })],
	["a header that holds the session's secret", () => ({ headers: pairs(["X-Token", "{{token}}"]) })],
])("a GET that gives its session %s", (_title, kept) => {
	beforeEach(() => logIn());

	test("waits for an earlier read", async () => {
		expect(await arrivalsWhile(api.hold("/a"), { url: "/a" }, { url: "/b", ...kept() })).toEqual(["/a"]);
	});

	test("holds back a later read", async () => {
		expect(await arrivalsWhile(api.hold("/a"), { url: "/a", ...kept() }, { url: "/b" })).toEqual(["/a"]);
	});
});

test("the cookie of a redirect is stored though the next request is lost", async () => {
	const server = await startServer(({ url, socket }, response) => {
		if (url === "/lost") return socket.destroy();
		response.writeHead(
			url === "/login" ? 303 : 200,
			url === "/login" ? { location: "/lost", "set-cookie": "sid=1" } : {},
		);
		response.end();
	});
	await call({ url: server.url, session });
	await failure({ url: "/login", session });
	await call({ url: "/me", session });
	expect(server.requests.at(-1).headers.cookie).toBe("sid=1");
});

describe.each([
	["a chain", { url: "/b", chain: [{ url: "/c", method: "DELETE" }] }],
	["an each", { url: "/{{item}}", each: ["b"], method: "DELETE" }],
])("%s that waits to write", (_title, job) => {
	beforeEach(() => logIn());

	test("is not sent behind a failed login", async () => {
		const [, { error }] = await batch({ url: "/login?status=401", secrets }, job);
		expect([error, api.paths()]).toMatchObject([NOT_SENT, ["/login"]]);
	});

	test("ends at timeoutMs, with nothing sent", async () => {
		const { error } = await lastWhile(api.hold("/a"), { url: "/a", method: "PUT" }, { ...job, timeoutMs: 100 });
		expect([error, api.paths()]).toMatchObject([
			{ code: "HTTP_TIMEOUT", requestState: { outcome: "not_sent" } },
			["/a"],
		]);
	});

	test("leaves its first request only the rest of timeoutMs", async () => {
		// Either answer alone is in time, and the two together cannot be.
		const { url } = await startServer((_request, response) => setTimeout(() => response.end(), 700));
		const [, { results }] = await batch(
			{ url, method: "PUT", session: "slow" },
			{ ...job, session: "slow", timeoutMs: 1300 },
		);
		expect(outcomes(results)).toEqual(["HTTP_TIMEOUT"]);
	});
});
