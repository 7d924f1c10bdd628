import { existsSync, rmSync, statSync } from "node:fs";
import { join, resolve } from "node:path";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { closedPortUrl, reply, replyJson, startServer } from "../../test-server.ts";
import { bearer, capturing, KEY, keySecret, session } from "../support/fields.ts";
import { chanceToOvertake, pathsWhileHeld, startApi } from "../support/gates.ts";
import {
	abortedAt,
	allClosed,
	BUDGET,
	call,
	cwd,
	failure,
	files,
	outcomes,
	output,
	pairs,
	read,
	refusal,
	stateOf,
	textOf,
	together,
	useSettings,
	write,
} from "../support/harness.ts";

const TOKEN = "access-t0ken-1234";
const routes = {
	"/login": replyJson({ token: TOKEN, refresh: "refresh-t0ken-5678" }, { "set-cookie": "sid=1; Path=/" }),
};

let api: Awaited<ReturnType<typeof startApi>>;
let other: typeof api;

beforeEach(async () => {
	vi.stubEnv("PI_HTTP_KEY", KEY);
	[api, other] = [await startApi(routes), await startApi(routes)];
});

/** The input for these calls in a row. A string is a URL, and the first call's path is on `api`. */
function chainOf(...calls) {
	const [first, ...chain] = calls.map((each) => (typeof each === "string" ? { url: each } : each));
	return { ...first, url: first.url.replace(/^\//, `${api.url}/`), chain };
}

const run = (...calls) => call(chainOf(...calls));

describe("a chain", () => {
	test("gives each call's result, and nothing else", async () => {
		expect(await run("/a", "/201", { url: "/c", response: { jq: ".path" } })).toEqual({
			results: [
				{ status: 200, body: { json: { path: "/a" } } },
				{ status: 201, body: { json: { path: "/201" } } },
				{ status: 200, body: { json: "/c" } },
			],
		});
		await allClosed(api);
	});

	test("sends a call only when the one before has ended", async () => {
		const gate = api.hold("/b");
		const running = run("/a", "/b", "/c");
		await Promise.race([gate.arrived, running]);
		await chanceToOvertake();
		const early = api.paths();
		gate.release();
		await running;
		expect([early.join(), api.paths().join()]).toEqual(["/a,/b", "/a,/b,/c"]);
	});

	test("takes 20 further calls", async () => {
		expect(outcomes((await run("/a", ...Array(20).fill("/b"))).results)).toEqual(Array(21).fill(200));
	});

	test.each([[[]], [null], [""], [[{ url: "" }]]])("of %j is a plain call", async (chain) => {
		expect(await call({ url: api.url, chain })).toEqual({ status: 200, body: { json: { path: "/" } } });
	});

	test.each([[[{}]], [[{}, {}]]])("of %j is a plain call, with a notice that its calls were empty", async (chain) => {
		const result = await call({ url: api.url, chain });
		expect([result, api.paths()]).toMatchObject([{ status: 200, notice: expect.stringContaining("empty") }, ["/"]]);
	});

	test("may be written as a JSON string, and its calls take the same loose forms as any", async () => {
		const chain = JSON.stringify([{ url: "/b", method: "put", timeoutMs: "5000", headers: null, auth: {} }]);
		expect(outcomes((await call({ url: api.url, chain })).results)).toEqual([200, 200]);
		expect(api.sentTo("/b").method).toBe("PUT");
	});

	test("does not pass a call's method, query, headers, body or filter on to the next", async () => {
		const own = { query: pairs(["q", "1"]), headers: pairs(["X-Once", "1"]), response: { jq: "7" } };
		const { results } = await run({ url: "/a", method: "PUT", body: { type: "text", text: "x" }, ...own }, "/b");
		const { method, headers, body } = api.sentTo("/b");
		expect([method, headers["x-once"], body.length]).toEqual(["GET", undefined, 0]);
		expect(results[1].body.json).toEqual({ path: "/b" });
	});

	test("can poll, walk pages and download", async () => {
		api.routes["/job"] = (request, response) => replyJson({ done: api.requests.length > 2 })(request, response);
		api.routes["/list"] = replyJson([1], { link: '</rest>; rel="next"' });
		const { results } = await run(
			"/a",
			{ url: "/job", poll: { until: ".done", everyMs: 50 } },
			{ url: "/list", pages: { max: 5 } },
			{ url: "/file", download: { path: "file" } },
		);
		expect(results).toMatchObject([{}, { attempts: 2 }, { pages: 2 }, { download: { saved: true } }]);
		expect(read("file")).toBe('{"path":"/file"}');
	});

	test("can upload a file that an earlier call downloads", async () => {
		await run({ url: "/a", download: { path: "file" } }, { url: "/b", body: { type: "file", path: "file" } });
		expect(`${api.sentTo("/b").body}`).toBe('{"path":"/a"}');
	});

	test("gives each request the whole of timeoutMs", async () => {
		// Any answer alone is in time, and the three together cannot be.
		api.routes["/slow"] = (_request, response) => setTimeout(() => response.end("ok"), 600);
		const slow = { url: "/slow", timeoutMs: 1700 };
		expect(outcomes((await run(slow, slow, slow)).results)).toEqual([200, 200, 200]);
	});
});

describe("a fault in a chain's form", () => {
	test.each([
		["no URL", { url: undefined, method: "PUT" }, "url"],
		["another scheme", { url: "ftp://127.0.0.1/a" }, "url"],
		["a bad method", { method: "G T" }, "method"],
		["a bad header name", { headers: pairs(["a b", "1"]) }, "headers[0]"],
		["a bad header name beside a value", { url: "/{{1.path}}", headers: pairs(["a b", "{{1.path}}"]) }, "headers[0]"],
		["a line break beside a value", { headers: pairs(["a", "{{1.path}}\r\nb: 1"]) }, "headers[0]"],
		["an unknown field", { retries: 3 }, "retries"],
		["an unknown field in a group", { redirect: { follows: true } }, "redirect"],
		["a field of the wrong type", { timeoutMs: "soon" }, "timeoutMs"],
		["a number out of range", { redirect: { max: 51 } }, "redirect.max"],
		["a GET with a body", { url: "/{{1.path}}", method: "GET", body: { type: "text", text: "x" } }, ""],
		["JSON that is not JSON", { body: { type: "json", text: "{" } }, "body.text"],
		["auth twice", { auth: bearer("abcd"), headers: pairs(["Authorization", "x"]) }, ""],
		["a bad session name", { session: "a/b" }, "session"],
		["a bad range", { transfer: { range: "some" } }, "transfer.range"],
		["a download of a HEAD", { method: "HEAD", download: { path: "{{1.path}}" } }, ""],
		["a filter that does not compile", { response: { jq: "((" } }, "response.jq"],
		["a filter with an unknown variable", { url: "/{{1.path}}", response: { jq: "$nope" } }, "response.jq"],
		["a pattern that does not compile", { response: { find: "(" } }, "response.find"],
		["an until that does not compile", { poll: { until: "((" } }, "poll.until"],
		["a next that does not compile", { pages: { max: 2, next: "((" } }, "pages.next"],
		["a capture that does not compile", { secrets: [{ name: "token", capture: "((" }] }, "secrets"],
		["a bad filter in an each", { url: "/{{item}}", each: ["{{1}}"], response: { jq: "((" } }, "response.jq"],
		["a capture in an each", { each: ["a"], secrets: capturing() }, ""],
		["1,001 items", { each: Array(1001).fill("a") }, "each"],
		["a chain of its own", { chain: [{ url: "/d" }] }, "chain"],
		["its own value", { url: "/{{3}}" }, ""],
		["a later call's value", { body: { type: "json", value: { a: ["{{4.id}}"] } } }, ""],
		["the value of a call that is not there", { headers: pairs(["a", "{{9}}"]) }, ""],
		["a later call's value as its items", { url: "/{{item}}", each: "{{4}}" }, ""],
		["an item with no each", { url: "/{{item}}" }, ""],
		["a secret named like a value", { url: "/{{1}}", secrets: [{ name: "1", env: "PI_HTTP_KEY" }] }, ""],
	])("such as %s is refused with its path, and nothing is sent", async (_title, fault, field) => {
		const { issues } = await refusal(chainOf({ url: "/a", method: "POST" }, "/b", { url: "/c", ...fault }, "/d"));
		expect(issues[0].path).toContain(field ? `chain[1].${field}` : "chain[1]");
		expect(api.connections).toBe(0);
	});

	test("has the code and the path that the field has alone, behind the call's place", async () => {
		const error = await refusal(chainOf("/a", "ftp://127.0.0.1/a"));
		expect(error).toMatchObject({ code: "HTTP_INVALID_URL", issues: [{ path: "chain[0].url" }] });
		expect(error).not.toHaveProperty("results");
	});

	test.each([
		["a filter", { response: { jq: "((" } }, "response.jq"],
		["a file that is missing", { body: { type: "file", path: "missing" } }, "body.path"],
	])("in the first call, such as %s, is an error of the whole", async (_title, fault, path) => {
		expect((await refusal(chainOf({ url: "/a", ...fault }, "/b"))).issues[0].path).toBe(path);
		expect(api.connections).toBe(0);
	});

	test("comes together with those of the other calls", async () => {
		const { issues } = await refusal(chainOf("/a", { url: "/b", timeoutMs: "soon" }, { url: "/c", delayMs: "late" }));
		expect(issues.map(({ path }) => path)).toEqual(["chain[0].timeoutMs", "chain[1].delayMs"]);
	});

	test("such as 21 further calls is refused with the limit", async () => {
		const { issues } = await refusal(chainOf("/a", ...Array(21).fill("/b")));
		expect([issues[0], api.connections]).toMatchObject([{ path: "chain", message: expect.stringContaining("20") }, 0]);
	});

	test.each([[7], [["/b"]]])("such as %j for a call is refused", async (entry) => {
		expect((await refusal({ url: api.url, chain: [entry] })).issues[0].path).toContain("chain[0]");
	});
});

describe("a call of a chain has failed", () => {
	beforeEach(() => {
		api.routes["/list"] = replyJson([1], { link: '</rest>; rel="next"' });
		api.routes["/graph"] = replyJson({ data: null, errors: [{ message: "denied" }] });
		api.routes["/text"] = reply("{", "application/json");
	});

	const some = expect.anything();
	test.each([
		["with a 400", { url: "/400" }, { status: 400, body: { json: { path: "/400" } } }],
		["with a 503", { url: "/503" }, { status: 503 }],
		["with an error", { url: "/lost", method: "POST" }, { error: { code: "HTTP_REQUEST_FAILED" } }],
		["with a failed capture", { url: "/b", secrets: capturing() }, { status: 200, captureError: some }],
		["with a failed filter", { url: "/b", response: { jq: ".path[]" } }, { body: { jqError: some } }],
		["with broken JSON to filter", { url: "/text", response: { jq: "." } }, { body: { jqError: some } }],
		["with a list that is not complete", { url: "/list", pages: { max: 1 } }, { pages: 1, nextUrl: some }],
		["with a download that was not saved", { url: "/202", download: { path: "f" } }, { download: { saved: false } }],
		["with errors in a 200", { url: "/graph", response: { jq: ".data" } }, { body: { errors: some } }],
	])("%s, so the rest is counted and not sent", async (_title, failing, entry) => {
		expect(await run("/a", failing, "/c", "/d")).toMatchObject({ results: [{ status: 200 }, entry], notSent: 2 });
		expect(api.paths()).toEqual(["/a", failing.url]);
	});

	test("even if it is the first, whose error is then an entry", async () => {
		expect(await run(await closedPortUrl(), api.url)).toMatchObject({
			results: [{ error: { code: "HTTP_CONNECT_FAILED", ...stateOf("not_sent") } }],
			notSent: 1,
		});
		expect(api.paths()).toEqual([]);
	});

	test("and if it is the last, nothing is counted", async () => {
		expect(await run("/a", "/404")).toEqual({ results: [some, expect.objectContaining({ status: 404 })] });
	});

	test("with a timeout, and says that its request went out", async () => {
		api.hold("/b");
		expect(await run("/a", { url: "/b", method: "POST", timeoutMs: 500 }, "/c")).toMatchObject({
			results: [{ status: 200 }, { error: { code: "HTTP_TIMEOUT", ...stateOf("sent_no_response") } }],
			notSent: 1,
		});
		expect(api.paths()).toEqual(["/a", "/b"]);
	});

	test("with a file that is missing when its turn comes, and says that it was not sent", async () => {
		const path = write("upload", "text");
		api.routes["/a"] = (_request, response) => response.end(rmSync(join(cwd, path)));
		expect(await run("/a", { url: "/b", body: { type: "file", path } }, "/c")).toMatchObject({
			results: [{ status: 200 }, { error: { code: "HTTP_FILE_ERROR", ...stateOf("not_sent") } }],
			notSent: 1,
		});
	});

	test("with a 429, whose Retry-After is not waited out", async () => {
		api.routes["/b"] = replyJson({}, { "retry-after": "0" }, 429);
		expect(outcomes((await run("/a", "/b", "/c")).results)).toEqual([200, 429]);
		expect(api.paths()).toEqual(["/a", "/b"]);
	});

	test.each([
		["a redirect that it did not follow", { url: "/302", redirect: { mode: "manual" } }],
		["a 204", { url: "/204" }],
		["a search with no match", { url: "/b", response: { find: "absent" } }],
		["a filter that gives false", { url: "/b", response: { jq: "false" } }],
		["a filter with no output", { url: "/b", response: { jq: "empty" } }],
		["errors that its filter names", { url: "/graph", response: { jq: ".errors" } }],
	])("but not with %s", async (_title, passing) => {
		expect(await run(passing, "/c")).toEqual({ results: [some, { status: 200, body: { json: { path: "/c" } } }] });
	});
});

describe("an abort", () => {
	const chainAbortedAt = (moment, ...calls) => abortedAt(moment, chainOf(...calls));

	test("carries the results so far, the request that was cut, and a count of the rest", async () => {
		expect(
			await chainAbortedAt(api.hold("/b").arrived, "/201", { url: "/b", method: "POST" }, "/c", "/d"),
		).toMatchObject({
			code: "HTTP_ABORTED",
			results: [{ status: 201 }, { error: { code: "HTTP_ABORTED", ...stateOf("sent_no_response") } }],
			notSent: 2,
		});
		await allClosed(api);
		expect(api.paths()).toEqual(["/201", "/b"]);
	});

	test("between two requests does not say of the whole that nothing was sent", async () => {
		const ended = vi
			.waitFor(() => expect([api.paths(), api.sockets.size]).toEqual([["/a"], 0]), { timeout: 5000 })
			.then(chanceToOvertake, () => {});
		const error = await chainAbortedAt(ended, { url: "/a", method: "POST" }, { url: "/b", delayMs: 30_000 }, "/c");
		expect(error).toMatchObject({ results: [{ status: 200 }, { error: stateOf("not_sent") }], notSent: 1 });
		expect(error.requestState?.outcome).not.toBe("not_sent");
	});

	test("before the first call sends nothing", async () => {
		const error = await failure(chainOf("/a", "/b"), { signal: AbortSignal.abort() });
		expect([error, api.connections]).toMatchObject([{ code: "HTTP_ABORTED", ...stateOf("not_sent") }, 0]);
	});

	test("shows no secret in the results that it carries", async () => {
		api.routes["/echo"] = replyJson({ key: KEY });
		const first = { url: "/echo", auth: bearer("{{key}}"), secrets: keySecret };
		const error = await chainAbortedAt(api.hold("/b").arrived, first, "/b");
		expect(error.results[0].body.json).toEqual({ key: "{{key}}" });
	});
});

describe("the session of a chain's call", () => {
	const credentials = (server, path) => [server.sentTo(path).headers.authorization, server.sentTo(path).headers.cookie];
	const NONE = [undefined, undefined];

	test.each([[session], [undefined]])("is that of the first, %s, by a path or by a URL at its origin", async (name) => {
		await run({ url: "/login", session: name, auth: bearer("abcd") }, "/b", `${api.url}/c`);
		expect([credentials(api, "/b"), credentials(api, "/c")]).toEqual(Array(2).fill(["Bearer abcd", "sid=1"]));
	});

	test.each([[session], [undefined]])("is none at another origin, after %s", async (name) => {
		await run({ url: "/login", session: name, auth: bearer("abcd") }, `${other.url}/login`, `${other.url}/b`);
		expect([credentials(other, "/login"), credentials(other, "/b")]).toEqual([NONE, NONE]);
	});

	test("is, for a path, not moved by a call that has none", async () => {
		await run("/login", `${other.url}/b`, "/c");
		expect([api.sentTo("/c").headers.cookie, other.paths()]).toEqual(["sid=1", ["/b"]]);
	});

	test("is the latest of all for a path, and the latest at its origin for a URL", async () => {
		await run(
			{ url: "/a", session: "alice", auth: bearer("alice") },
			{ url: `${api.url}/b`, session: "bob", auth: bearer("bob") },
			{ url: `${other.url}/c`, session: "eve", auth: bearer("eve") },
			"/d",
			`${api.url}/e`,
		);
		expect([credentials(other, "/d")[0], credentials(api, "/e")[0]]).toEqual(["Bearer eve", "Bearer bob"]);
	});

	test("is the one that it names, with nothing of the one before", async () => {
		await call({ url: api.url, session });
		await run({ url: "/login", session: "alice", auth: bearer("alice") }, { url: "/b", session });
		expect(credentials(api, "/b")).toEqual(NONE);
	});

	test("outlives the chain if it has a name", async () => {
		await run({ url: "/login", session, secrets: capturing() }, { url: "/b", auth: bearer("{{token}}") });
		await call({ url: "/c", session });
		expect(credentials(api, "/c")).toEqual([`Bearer ${TOKEN}`, "sid=1"]);
	});

	test("ends with the chain if it has none", async () => {
		await run({ url: "/login", auth: bearer("abcd") }, "/b");
		await run("/c", "/d");
		expect([credentials(api, "/c"), credentials(api, "/d")]).toEqual([NONE, NONE]);
		const saved = existsSync(join(cwd, ".pi-http-results")) ? files(".pi-http-results") : [];
		expect(saved.filter((name) => name.includes("session"))).toEqual([]);
	});

	test("is not shared by two chains that name none", async () => {
		const gate = api.hold("/b");
		const first = run("/login", "/b");
		await Promise.race([gate.arrived, first]);
		await run("/c", "/d");
		gate.release();
		await first;
		expect(credentials(api, "/d")).toEqual(NONE);
	});

	test("leaves its captures to that origin alone, if it has no name", async () => {
		await run({ url: "/login", secrets: capturing() }, "/b");
		const using = { auth: bearer("{{token}}"), secrets: [{ name: "token" }] };
		await call({ url: `${api.url}/c`, ...using });
		expect(credentials(api, "/c")).toEqual([`Bearer ${TOKEN}`, undefined]);
		expect((await refusal({ url: other.url, ...using })).code).toBe("HTTP_INVALID_AUTH");
	});
});

describe("a later call", () => {
	const login = { url: "/login", method: "POST", secrets: capturing() };

	test.each([[session], [undefined]])("may send a capture of %s to any origin that was typed", async (name) => {
		const auth = bearer("{{token}}");
		await run({ ...login, session: name }, { url: "/b", auth }, { url: `${other.url}/c`, auth });
		expect([api.sentTo("/b"), other.sentTo("/c")].map(({ headers }) => headers.authorization)).toEqual(
			Array(2).fill(`Bearer ${TOKEN}`),
		);
	});

	test("may send a capture that was made at another origin", async () => {
		await run("/a", { ...login, url: `${other.url}/login` }, { url: "/c", auth: bearer("{{token}}") });
		expect(api.sentTo("/c").headers.authorization).toBe(`Bearer ${TOKEN}`);
	});

	test("may use a secret that an earlier one only declared, in a body too", async () => {
		await run({ url: "/a", secrets: keySecret }, { url: `${other.url}/b`, body: { type: "text", text: "k={{key}}" } });
		expect(`${other.sentTo("/b").body}`).toBe(`k=${KEY}`);
	});

	test.each([[session], [undefined]])("may use a base64 file that was declared in %s", async (name) => {
		const secrets = [{ name: "f", file: write("f.bin", "some bytes"), encoding: "base64" }];
		await run({ url: "/a", session: name, secrets }, { url: "/b", body: { type: "json", value: { f: "{{f}}" } } });
		expect(JSON.parse(api.sentTo("/b").body)).toEqual({ f: btoa("some bytes") });
	});

	test.each([
		["at its origin", () => api],
		["at another", () => other],
	])("does not put a capture into a body unasked, %s", async (_title, server) => {
		const template = { url: `${server().url}/b`, body: { type: "text", text: "Dear {{token}}" } };
		const told = await textOf(chainOf(login, template)).catch(({ message }) => message);
		expect([told, server().sentTo("/b")]).toEqual([expect.stringMatching(/not_sent/), undefined]);
		expect(told).toContain("{{token}}");
	});

	test.each([
		["declares it", { body: { type: "text", text: "t={{token}}" }, secrets: [{ name: "token" }] }],
		["has it as a whole value of a form", { body: { type: "form", entries: pairs(["t", "{{token}}"]) } }],
	])("puts a capture into a body if it %s", async (_title, args) => {
		await run(login, { url: "/b", ...args });
		expect(`${api.sentTo("/b").body}`).toBe(`t=${TOKEN}`);
	});

	test("does not send a secret of the settings beyond its hosts", async () => {
		useSettings({ secrets: { BOUND: { hosts: [`127.0.0.1:${api.port}`], env: "PI_HTTP_KEY" } } });
		const auth = bearer("{{BOUND}}");
		const args = chainOf({ url: "/a", auth, secrets: [{ name: "BOUND" }] }, { url: other.url, auth });
		const told = await textOf(args).catch(({ message }) => message);
		expect([told, other.connections]).toEqual([expect.stringContaining("HTTP_INVALID_AUTH"), 0]);
	});

	test("hides an earlier one's secret, though it does not use it", async () => {
		other.routes["/b"] = replyJson({ key: KEY });
		const { results } = await run({ url: "/a", auth: bearer("{{key}}"), secrets: keySecret }, `${other.url}/b`);
		expect(results[1].body.json).toEqual({ key: "{{key}}" });
	});

	test("that captures a value has it hidden in the results before it too", async () => {
		api.routes["/a"] = replyJson({ seen: TOKEN });
		expect(await textOf(chainOf("/a", login))).not.toContain(TOKEN);
	});
});

describe("a chain's place", () => {
	beforeEach(async () => {
		await call({ url: api.url, session });
		await call({ url: other.url, session: "second" });
		api.requests.length = other.requests.length = 0;
	});

	const arrivalsWhile = (gate, ...calls) => pathsWhileHeld(gate, together(...calls), api, other);
	const put = (url, name = session) => ({ url, method: "PUT", session: name });

	test("is held through its last request", async () => {
		const chain = chainOf({ url: "/a", session }, "/b", "/c");
		expect(await arrivalsWhile(api.hold("/c"), chain, put("/z"))).toEqual(["/a", "/b", "/c"]);
		expect(api.paths().at(-1)).toBe("/z");
	});

	test("is taken at once in a session that only a later call names", async () => {
		const chain = chainOf("/a", put("/b", "second"));
		expect(await arrivalsWhile(api.hold("/a"), chain, { url: "/z", session: "second" })).toEqual(["/a"]);
		expect(other.paths()).toEqual(["/b", "/z"]);
	});

	test("is held in a session that it has done with", async () => {
		const chain = chainOf(put("/a"), put("/b", "second"));
		expect(await arrivalsWhile(other.hold("/b"), chain, put("/z"))).toEqual(["/a", "/b"]);
	});

	test("is held past the first head of a poll", async () => {
		const chain = chainOf({ url: "/a", session, poll: { until: "true" } }, "/b");
		expect(await arrivalsWhile(api.hold("/b"), chain, put("/z"))).toEqual(["/a", "/b"]);
	});

	test.each([
		["has another method", { method: "DELETE" }],
		["gives auth", { auth: bearer("abcd") }],
	])("is a write's from the start if a later call %s", async (_title, args) => {
		const chain = chainOf({ url: "/a", session }, { url: "/b", ...args });
		expect(await arrivalsWhile(api.hold("/z"), { url: "/z", session }, chain)).toEqual(["/z"]);
	});

	test("is a read's if all of its calls are", async () => {
		const gate = api.hold("/a");
		const running = run({ url: "/a", session }, "/b");
		const { status } = await call({ url: "/z", session, timeoutMs: 5000 });
		gate.release();
		expect([status, outcomes((await running).results)]).toEqual([200, [200, 200]]);
	});

	test("does not lock up with a chain that names the same sessions the other way round", async () => {
		await Promise.all([
			call({ ...put("/a"), chain: [put("/b", "second")] }),
			call({ ...put("/c", "second"), chain: [put("/d")] }),
		]);
		expect([api.paths().join(), other.paths().join()]).toEqual(["/a,/d", "/b,/c"]);
	});

	test("is given up in every session when it fails", async () => {
		const later = { ...put("/z", "second"), timeoutMs: 5000 };
		const [{ notSent }, { status }] = await Promise.all([run(put("/500"), put("/b", "second")), call(later)]);
		expect([notSent, status]).toEqual([1, 200]);
	});

	test("keeps a waiting write from being sent if its login fails", async () => {
		const [, error] = await Promise.all([
			run({ url: "/a", session }, { url: "/401", secrets: capturing() }),
			failure(put("/z")),
		]);
		expect([error, api.paths()]).toMatchObject([stateOf("not_sent"), ["/a", "/401"]]);
	});

	test("holds back a call with no session that uses what it captures", async () => {
		await Promise.all([
			run("/a", { url: "/login", secrets: capturing() }),
			call({ url: `${api.url}/z`, auth: bearer("{{token}}"), secrets: [{ name: "token" }] }),
		]);
		expect(api.sentTo("/z").headers.authorization).toBe(`Bearer ${TOKEN}`);
	});
});

describe("what a chain shows", () => {
	const filtered = (jq) => ({ url: "/a", method: "POST", response: { jq } });
	const sized = (bytes) => ({ a: "x".repeat(bytes - '{"a":""}'.length) });
	const using = { url: "/b", body: { type: "json", value: "{{1}}" } };

	test("has a sourcePath only for a filter that may have been wrong", async () => {
		const { results } = await run(filtered(".path"), filtered(".wrong"));
		expect(results.map(({ body }) => body)).toEqual([
			{ json: "/a" },
			expect.objectContaining({ json: null, sourcePath: expect.any(String) }),
		]);
	});

	test("lets a failed filter be tried again with no second POST", async () => {
		const { results } = await run(filtered(".path[]"), "/b");
		const again = await call({ url: `file://${results[0].body.sourcePath}`, response: { jq: ".path" } });
		expect(again.body.json).toBe("/a");
	});

	test("has a capture's path, but its shape only for the last call", async () => {
		const login = { url: "/login", secrets: capturing() };
		const { results } = await run(login, login);
		expect(results[0]).toMatchObject({ captured: ["token"], body: { path: expect.any(String) } });
		expect(results.map(({ body }) => "shape" in body)).toEqual([false, true]);
		expect(JSON.stringify(results)).not.toContain("t0ken");
	});

	test("has the shape of a reply whose capture failed", async () => {
		const { results } = await run({ url: "/login", secrets: [{ name: "token", capture: ".nope" }] }, "/b");
		expect(results[0].body.shape).toContain("token:string");
	});

	test("has, before its last call, only location and the headers that were named", async () => {
		api.routes["/a"] = replyJson({}, { location: "/new", "x-total-count": "5" }, 201);
		const { results } = await run("/a", { url: "/a", response: { headers: ["x-total-count"] } }, "/a");
		const [location, total] = pairs(["location", "/new"], ["x-total-count", "5"]);
		expect(results.map(({ headers }) => headers)).toEqual([
			[location],
			expect.arrayContaining([total]),
			[location, total],
		]);
	});

	test.each([
		[300, { json: sized(300) }],
		[301, { bytes: 301 }],
	])("of a used value of %i bytes, which is sent whole", async (bytes, body) => {
		api.routes["/a"] = replyJson(sized(bytes));
		const result = await run("/a", using);
		expect([result.results[0].body, result.resultFile]).toEqual([body, undefined]);
		expect(JSON.parse(api.sentTo("/b").body)).toEqual(sized(bytes));
	});

	test("has all of a large value that no call uses", async () => {
		api.routes["/a"] = replyJson(sized(2000));
		expect((await run("/a", "/b")).results[0].body).toEqual({ json: sized(2000) });
	});

	test("names a file with the large value if it then fails", async () => {
		api.routes["/a"] = replyJson(sized(2000));
		const { results, resultFile } = await run("/a", { ...using, url: "/500" });
		expect([results[0].body, outcomes(results)]).toEqual([{ bytes: 2000 }, [200, 500]]);
		const saved = await call({ url: `file://${resultFile.path}`, response: { jq: ".results[0].body.json" } });
		expect(saved.body.json).toEqual(sized(2000));
	});

	test("is a summary if its results fit the budget only one by one", async () => {
		api.routes["/big"] = replyJson(sized(20_000));
		const text = await textOf(chainOf("/big", "/big", "/big", "/404", "/c"));
		const summary = JSON.parse(text);
		expect(Buffer.byteLength(text)).toBeLessThanOrEqual(BUDGET);
		expect(summary).toMatchObject({ statuses: { 200: 3, 404: 1 }, failed: [{ status: 404 }], notSent: 1 });
		expect(summary).not.toHaveProperty("results");
		expect(statSync(resolve(cwd, summary.resultFile.path)).size).toBe(summary.resultFile.bytes);
	});

	test("is, for a script, every entry whole", async () => {
		api.routes["/big"] = replyJson(sized(20_000));
		const { structuredContent } = await output(chainOf("/big", using, "/big", "/big", "/big", "/404", "/c"));
		const big = { status: 200, body: { json: sized(20_000) } };
		expect(structuredContent).toEqual({
			results: [
				big,
				{ status: 200, body: { json: { path: "/b" } } },
				big,
				big,
				big,
				{ status: 404, body: { json: { path: "/404" } } },
			],
			notSent: 1,
		});
	});
});

test("an item from a login's withheld reply stays hidden", async () => {
	const { url } = await startApi(routes);
	const chain = [{ url: "/keys/{{item}}", each: ["{{1.refresh}}"] }];
	const text = await textOf({ url: `${url}/login`, secrets: capturing(), chain });
	expect([text.includes("/keys/"), text.includes("refresh-t0ken")]).toEqual([true, false]);
});

test.each(["{{1,2},{3,4}}", "{{ item | upper }}"])("%s in a chain's body is text", async (text) => {
	const server = await startServer();
	await call({ url: server.url, chain: [{ url: "/", body: { type: "text", text } }] });
	expect(`${server.requests[1].body}`).toBe(text);
});

describe("an item that comes from a withheld reply", () => {
	const LATER = "second-t0ken-9012";
	const login = { url: "/login", secrets: capturing() };

	/** All that the model and the screen get of a login, and of this call after it. */
	async function shownBy(second) {
		api.routes["/login"] = replyJson({ token: TOKEN, keys: [{ id: LATER, other: "third-t0ken-3456" }], ids: [LATER] });
		api.routes["/echo"] = (request, response) =>
			replyJson({ got: `${request.url} ${request.body}` })(request, response);
		const { content, details } = await output(chainOf(login, second));
		return JSON.stringify([content, details]);
	}

	test("stays hidden for the rest of the chain, however many strings the reply has", async () => {
		const scopes = Array.from({ length: 50 }, (_, n) => `a-scope-with-the-number-${n}`);
		api.routes["/login"] = replyJson({ token: TOKEN, refresh: LATER, scopes });
		api.routes["/stored"] = replyJson({ stored: LATER });
		const passing = { url: "/b", body: { type: "json", value: "{{1}}" } };
		expect((await call(chainOf(login, passing, { url: "/stored" }))).results[2].body.json).toEqual({ stored: "{{1}}" });
	});

	test("is sent as it came", async () => {
		await shownBy({ url: "/{{item}}", each: "{{1.ids}}" });
		expect(api.paths()).toEqual(["/login", `/${LATER}`]);
	});

	test.each([
		["the request does not use it", { url: "/b", each: "{{1.ids}}" }],
		["the request uses only one of its fields", { url: "/echo?id={{item.id}}", each: "{{1.keys}}" }],
		["it is a part of a typed item", { url: "/echo?id={{item}}", each: ["key-{{1.ids.0}}"] }],
		["it is echoed from a body", { url: "/echo", each: "{{1.ids}}", body: { type: "text", text: "{{item}}" } }],
		["it names a file that is missing", { url: "/b", each: "{{1.ids}}", body: { type: "file", path: "{{item}}" } }],
		["it names a download", { url: "/b", each: "{{1.ids}}", download: { path: "{{item}}" } }],
	])("is not shown when %s", async (_title, second) => {
		expect(await shownBy(second)).not.toContain("t0ken");
	});

	test("is not shown when it is an object, and one of its fields is echoed", async () => {
		api.routes["/b"] = (request, response) => replyJson({ made: JSON.parse(request.body).id })(request, response);
		const second = { url: "/b", each: "{{1.keys}}", body: { type: "json", value: "{{item}}" } };
		expect(await shownBy(second)).not.toContain("t0ken");
	});
});

test.each([
	["a failed search", reply(Buffer.from([0, 1])), { response: { find: "a" } }],
	["a failed conversion", reply("<html><body></body></html>", "text/html"), { response: { mode: "markdown" } }],
	["an error in a 200 that has no filter", replyJson({ ok: false, error: "denied" }), {}],
	["a list that repeats a page", replyJson([1]), { pages: { max: 5, next: "{page: ($page + 1)}" } }],
])("a chain stops at %s", async (_title, answer, args) => {
	api.routes["/a"] = answer;
	expect(await run({ url: "/a", ...args }, "/b")).toMatchObject({ results: [{ status: 200 }], notSent: 1 });
	expect(api.paths()).not.toContain("/b");
});

test("a large value that a later filter reads as $prev is given by its size", async () => {
	api.routes["/a"] = replyJson("x".repeat(1998));
	const { results } = await run("/a", { url: "/b", response: { jq: "$prev | length" } });
	expect(results.map(({ body }) => body)).toEqual([{ bytes: 2000 }, { json: 1998 }]);
});

test("a chain past the budget still shows its last result", async () => {
	api.routes["/big"] = replyJson("x".repeat(20_000));
	expect(await run("/big", "/big", "/big", "/201")).toMatchObject({
		statuses: { 200: 3, 201: 1 },
		last: { status: 201, body: { json: { path: "/201" } } },
	});
});
