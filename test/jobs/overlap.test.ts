// Which rows of an `each` are under way together, and what stops them.
import { beforeEach, describe, expect, test, vi } from "vitest";
import { replyJson } from "../../test-server.ts";
import { chanceToOvertake, pathsWhileHeld, startApi } from "../support/gates.ts";
import { abortedAt, call, outcomes, pairs } from "../support/harness.ts";

const ITEMS = [..."abcdefghij"];
const pathsOf = (items) => [...items].map((item) => `/${item}`);
const wrongPassword = { auth: { type: "basic", username: "ada", password: "wrong-password" } };

let api: Awaited<ReturnType<typeof startApi>>;

beforeEach(async () => {
	api = await startApi();
});

const over = (more) => ({ url: `${api.url}/{{item}}`, each: ITEMS, ...more });
const arrived = () => api.paths().map((path) => path.replace(/\?.*/, ""));

/** Holds the six rows that follow the first, and resolves when they have all arrived. */
function holdSix() {
	const gates = pathsOf("bcdefg").map(api.hold);
	const release = () => gates.toReversed().map((gate) => gate.release());
	return { gates, arrived: Promise.all(gates.map((gate) => gate.arrived)), release };
}

/** Makes `/b` give this answer once the other five are under way, and the first time only. */
function answerAmongSix(answer) {
	const six = holdSix();
	const answered = Promise.all(six.gates.slice(1).map((gate) => gate.arrived));
	api.routes["/b"] = async (request, response) => {
		delete api.routes["/b"];
		await answered;
		answer(request, response);
	};
	return { answered: answered.then(chanceToOvertake), release: six.release };
}

describe("the reads of an each", () => {
	test("begin with one alone", async () => {
		expect(await pathsWhileHeld(api.hold("/a"), call(over()), api)).toEqual(["/a"]);
	});

	test.each([
		["GET", {}],
		["HEAD", {}],
		["OPTIONS", {}],
		["GET", { headers: pairs(["X-HTTP-Method-Override", "HEAD"]) }],
	])("then go six at a time, as %s with %j", async (method, more) => {
		const paths = await pathsWhileHeld(holdSix(), call(over({ method, ...more })), api);
		expect([paths.sort(), api.requests.length]).toEqual([pathsOf("abcdefg"), ITEMS.length]);
	});

	test("go on past a slow row", async () => {
		const [slow, last] = [api.hold("/b"), api.hold("/j")];
		const running = call(over());
		await last.arrived;
		for (const gate of [last, slow]) gate.release();
		expect(outcomes((await running).results)).toEqual(ITEMS.map(() => 200));
	});

	test("keep their order, in the result and in the value, when the replies come in another", async () => {
		const chain = [{ url: "/use", body: { type: "json", value: "{{1}}" } }];
		const running = call(over({ response: { jq: ".path" }, chain }));
		const [slow, last] = [api.hold("/b"), api.hold("/j")];
		last.release();
		await last.arrived.then(chanceToOvertake).then(slow.release);
		const rows = (await running).results[0].results;
		expect(rows.map(({ item, body }) => [item, body.json])).toEqual(ITEMS.map((item) => [item, `/${item}`]));
		expect(JSON.parse(api.sentTo("/use").body)).toEqual(pathsOf(ITEMS));
	});

	test("are all held by one Retry-After", async () => {
		const { answered, release } = answerAmongSix(replyJson({}, { "retry-after": "20" }, 429));
		const error = await abortedAt(answered.then(release).then(chanceToOvertake), over());
		expect([arrived().sort(), outcomes(error.results).slice(2, 7)]).toEqual([pathsOf("abcdefg"), Array(5).fill(200)]);
	});

	test("go on when the Retry-After has passed", async () => {
		const { answered, release } = answerAmongSix(replyJson({}, { "retry-after": "0" }, 429));
		const [{ results }] = await Promise.all([call(over()), answered.then(release)]);
		expect([outcomes(results), results[1].attempts]).toEqual([ITEMS.map(() => 200), 2]);
	});

	test("that are under way when it stops are finished and shown", async () => {
		const { answered, release } = answerAmongSix(replyJson({}, {}, 401));
		const [{ results, notSent }] = await Promise.all([call(over(wrongPassword)), answered.then(release)]);
		expect([outcomes(results), notSent, api.requests.length]).toEqual([[200, 401, 200, 200, 200, 200, 200], 3, 7]);
	});

	test("that are under way at an abort are each shown as sent", async () => {
		const { results, notSent } = await abortedAt(holdSix().arrived, over());
		const states = results.slice(1).map(({ error }) => error.requestState.outcome);
		expect([states, notSent]).toEqual([Array(6).fill("sent_no_response"), 3]);
	});
});

describe("rows go one at a time", () => {
	const whileSecondIsHeld = async (args) => (await pathsWhileHeld(api.hold("/b"), call(args), api)).length;

	test("with delayMs", async () => {
		expect(await whileSecondIsHeld(over({ delayMs: 1 }))).toBe(2);
	});

	test("if the first reply set a cookie", async () => {
		api.routes["/a"] = replyJson({}, { "set-cookie": "sid=1" });
		expect(await whileSecondIsHeld(over())).toBe(2);
	});

	test("if the call does not use its item", async () => {
		const gate = api.hold("/a");
		const held = api.routes["/a"];
		api.routes["/a"] = (request, response) => (api.requests.length > 1 ? held : replyJson({}))(request, response);
		expect(await pathsWhileHeld(gate, call(over({ url: `${api.url}/a` })), api)).toEqual(["/a", "/a"]);
	});

	describe.each([
		{ headers: pairs(["X-HTTP-Method-Override", "DELETE"]) },
		{ headers: pairs(["x-method-override", "{{item}}"]) },
		{ query: pairs(["_method", "delete"]) },
	])("as writes, if a GET has %j", (override) => {
		test("and wait for each other", async () => {
			expect(await whileSecondIsHeld(over(override))).toBe(2);
		});

		test("and stop at a failure, which is not sent again", async () => {
			api.routes["/b"] = replyJson({}, { "retry-after": "0" }, 429);
			expect([(await call(over(override))).notSent, arrived()]).toEqual([8, ["/a", "/b"]]);
		});
	});
});

describe("a 401", () => {
	const denied = (more) => call({ url: `${api.url}/401?n={{item}}`, each: ITEMS, ...more });

	test.each([
		wrongPassword,
		{ headers: pairs(["X-Api-Key", "a-wrong-key"]) },
		{ query: pairs(["key", "{{PI_HTTP_KEY}}"]), secrets: [{ name: "PI_HTTP_KEY" }] },
		{ ...wrongPassword, expect: "true" },
		{ ...wrongPassword, expect: "$status == 200" },
	])("stops the reads that have %j at the first", async (more) => {
		vi.stubEnv("PI_HTTP_KEY", "a-wrong-key");
		const { notSent, notice } = await denied(more);
		expect([api.requests.length, notSent, notice]).toEqual([1, 9, expect.stringContaining("401")]);
	});

	test.each([{}, { ...wrongPassword, expect: "$status == 401" }])("does not stop those that have %j", async (more) => {
		expect(outcomes((await denied(more)).results)).toEqual(ITEMS.map(() => 401));
	});

	test("that stops rows which expect true stops the chain too", async () => {
		const { notSent } = await denied({ ...wrongPassword, expect: "true", chain: [{ url: "/after" }] });
		expect([notSent, api.requests.length]).toEqual([1, 1]);
	});
});

test.each([
	["auth", wrongPassword],
	["cookie", {}],
])("a session's stale %s stops the reads of an each at the first 401", async (kind, fields) => {
	if (kind === "cookie") api.routes["/login"] = replyJson({}, { "set-cookie": "sid=1" });
	await call({ url: `${api.url}/login`, session: "app", ...fields });
	expect((await call({ url: "/401?n={{item}}", session: "app", each: ITEMS })).notSent).toBe(9);
});
