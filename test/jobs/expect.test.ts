import { beforeEach, describe, expect, test } from "vitest";
import { reply, replyJson } from "../../test-server.ts";
import { capturing, replacing } from "../support/fields.ts";
import { startApi } from "../support/gates.ts";
import { call, outcomes, read, refusal, stateOf, write } from "../support/harness.ts";

let api: Awaited<ReturnType<typeof startApi>>;

beforeEach(async () => {
	api = await startApi({
		"/app": replyJson({ version: "4.2", checks: [true, false] }, { "x-ready": "yes" }),
		"/errors": replyJson({ errors: ["denied"], state: "open" }),
		"/list": replyJson([1], { link: '</more>; rel="next"' }),
	});
});

/** A call's result, and whether the chain went on after it. */
async function judged(path, filter, more) {
	const { results } = await call({ url: api.url + path, expect: filter, ...more, chain: [{ url: "/after" }] });
	return { ...results[0], wentOn: api.paths().includes("/after") };
}

describe("expect", () => {
	test.each(['.version == "4.2"', '$headers["x-ready"] == "yes"', "$status == 200", ".version", true])(
		"%s holds, and adds nothing to the result",
		async (filter) => {
			expect(await judged("/app", filter, { response: { jq: ".version" } })).toEqual({
				status: 200,
				body: { json: "4.2" },
				wentOn: true,
			});
		},
	);

	test.each(['.version == "4.3"', "$status == 404", ".missing", "empty", ".checks[]"])(
		"%s does not hold, which fails the call",
		async (filter) => {
			expect(await judged("/app", filter)).toMatchObject({ status: 200, expectFailed: true, wentOn: false });
		},
	);

	test("that fails as a filter does not hold, and says why", async () => {
		const notice = expect.stringContaining("expect: ");
		expect(await judged("/app", ".version[]")).toMatchObject({ expectFailed: true, notice, wentOn: false });
	});

	test("fails a call that stands alone", async () => {
		expect(await call({ url: `${api.url}/app`, expect: "$status == 201" })).toMatchObject({ expectFailed: true });
	});

	test("gets $item and $prev", async () => {
		const rows = { url: "/app", each: ["4.2", "4.3"], expect: '.version == $item and $prev.path == "/a"' };
		const { results } = await call({ url: `${api.url}/a`, chain: [rows] });
		expect(results[1].results.map(({ expectFailed }) => expectFailed)).toEqual([undefined, true]);
	});

	test("judges a local file", async () => {
		const url = `file://${write("a.json", "[]")}`;
		const result = await call({ url, expect: "length > 0", chain: [{ url: api.url }] });
		expect(result).toMatchObject({ results: [{ expectFailed: true }], notSent: 1 });
	});

	test("that does not compile is refused before the chain's first call", async () => {
		const { issues } = await refusal({ url: api.url, chain: [{ url: "/", expect: "((" }] });
		expect([issues[0].path, api.connections]).toEqual(["chain[0].expect", 0]);
	});

	test.each([201, "404"])("of %j, which as jq would hold for any status, is refused", async (status) => {
		expect((await refusal({ url: api.url, expect: status })).message).toContain(`$status==${status}`);
	});
});

describe.each([
	["an error status", "/500"],
	["errors in a 200", "/errors"],
])("a reply with %s", (_title, path) => {
	test.each(["true", "$status < 600"])("is accepted by %s, and shows its body with no jqError", async (filter) => {
		const { body, expectFailed, wentOn } = await judged(path, filter, { response: { jq: ".items[]" } });
		expect([typeof body.json, body.jqError, expectFailed, wentOn]).toEqual(["object", undefined, undefined, true]);
	});

	test("is not accepted by a filter that only reads the body", async () => {
		expect(await judged(path, '.state != "failed"')).toMatchObject({ expectFailed: true, wentOn: false });
	});

	test("gives later calls no value", async () => {
		const using = { url: "/use", body: { type: "text", text: "{{1}}" } };
		const { results } = await call({ url: api.url + path, expect: "true", chain: [using] });
		expect([results[1].error, api.paths()]).toMatchObject([stateOf("not_sent"), [path]]);
	});

	test("adds nothing to the value of its each", async () => {
		const rows = { url: `${api.url}/{{item}}`, each: ["a", path.slice(1), "b"], response: { jq: ".path" } };
		await call({ ...rows, expect: "true", chain: [{ url: "/use", body: { type: "json", value: "{{1}}" } }] });
		expect(`${api.sentTo("/use").body}`).toBe('["/a","/b"]');
	});
});

describe("whatever it expects, a call fails by", () => {
	test.each([
		["an error", "/lost", {}],
		["a capture that fails", "/app", { secrets: capturing() }],
		["a filter that fails", "/app", { response: { jq: ".version[]" } }],
		["a list that is not complete", "/list", { pages: { max: 1 } }],
		["a download that is not saved", "/404", { download: { path: "file" } }],
	])("%s", async (_title, path, more) => {
		const { wentOn } = await judged(path, "true", more);
		expect([wentOn, api.paths()]).toEqual([false, [path]]);
	});
});

describe("the input of expect", () => {
	test.each([{ download: { path: "file" } }, { response: { mode: "discard" } }])("is null with %j", async (more) => {
		expect(await judged("/app", ". == null", more)).toMatchObject({ wentOn: true });
	});

	test("is the whole body, whatever is shown of it", async () => {
		api.routes["/long"] = reply(JSON.stringify({ pad: "x".repeat(500), ok: true }), "application/json");
		expect(await judged("/long", ".ok", { response: { maxBytes: 20 } })).toMatchObject({ wentOn: true });
	});
});

describe.each([
	["a body", {}],
	["a filter's output", { response: { jq: ".version" } }],
])("the download of %s", (_title, more) => {
	const download = (filter) => judged("/app", filter, { download: replacing, ...more });
	beforeEach(() => void write("file", "old"));

	test("is saved if expect holds", async () => {
		await download('$headers["x-ready"] == "yes"');
		expect(read("file")).toContain("4.2");
	});

	test("leaves the old file if it does not", async () => {
		const result = await download('$headers["x-ready"] == "no"');
		expect([result, read("file")]).toMatchObject([{ expectFailed: true, download: { saved: false } }, "old"]);
	});
});

describe("an each of writes", () => {
	const writes = (more) => call({ url: `${api.url}/{{item}}`, method: "PUT", each: ["a", "409", "b"], ...more });

	test("that a status stops mentions expect", async () => {
		expect(await writes()).toMatchObject({ notSent: 1, notice: expect.stringContaining("expect") });
	});

	test("sends every row if it expects true", async () => {
		expect(outcomes((await writes({ expect: "true" })).results)).toEqual([200, 409, 200]);
	});

	test("stops at a 200 that it does not expect", async () => {
		expect(await writes({ expect: "$status == 201" })).toMatchObject({ results: [{ expectFailed: true }], notSent: 2 });
	});
});
