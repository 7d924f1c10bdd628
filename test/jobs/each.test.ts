import { beforeEach, describe, expect, test, vi } from "vitest";
import { reply, replyJson, startServer } from "../../test-server.ts";
import { session } from "../support/fields.ts";
import { chanceToOvertake, pathsWhileHeld, startApi } from "../support/gates.ts";
import {
	abortedAt,
	allClosed,
	BUDGET,
	call,
	outcomes,
	output,
	pairs,
	read,
	refusal,
	stateOf,
	textOf,
	together,
	write,
} from "../support/harness.ts";

const ms = expect.any(Number);
const numbers = (count) => Array.from({ length: count }, (_, index) => `n${index}`);

let api: Awaited<ReturnType<typeof startApi>>;

beforeEach(async () => {
	api = await startApi();
});

const over = (each, more = {}) => ({ url: `${api.url}/{{item}}`, each, ...more });

/** A chain whose first call gives this value to the `each` of the second. */
function fedBy(value, second = {}, first = {}) {
	api.routes["/list"] = replyJson(value);
	return { url: `${api.url}/list`, ...first, chain: [over("{{1}}", second)] };
}

const arrivalsWhile = (gate, ...calls) => pathsWhileHeld(gate, together(...calls), api);

describe("each", () => {
	test("gives a row for each item, and nothing else", async () => {
		expect(await call(over(["a", "201"], { response: { jq: ".path" } }))).toEqual({
			results: [
				{ item: "a", status: 200, ms, body: { json: "/a" } },
				{ item: "201", status: 201, ms, body: { json: "/201" } },
			],
		});
		await allClosed(api);
	});

	test("sends one write at a time, in order, repeats too", async () => {
		expect(await arrivalsWhile(api.hold("/a"), over(["c", "a", "b", "c"], { method: "PUT" }))).toEqual(["/c", "/a"]);
		expect(api.paths()).toEqual(["/c", "/a", "/b", "/c"]);
	});

	test("times each request by itself", async () => {
		api.routes["/slow"] = (_request, response) => setTimeout(() => response.end("ok"), 800);
		const [slow, next] = (await call(over(["slow", "b"]))).results;
		expect([slow.ms >= 790, next.ms < slow.ms]).toEqual([true, true]);
	});

	test("gives each request the whole of timeoutMs", async () => {
		// Any answer alone is in time, and the three together cannot be.
		api.routes["/slow"] = (_request, response) => setTimeout(() => response.end("ok"), 600);
		expect(outcomes((await call(over(Array(3).fill("slow"), { timeoutMs: 1700 }))).results)).toEqual([200, 200, 200]);
	});

	test("without {{item}} repeats the call", async () => {
		const { results } = await call({ url: api.url, method: "POST", each: ["1", "2", "3"] });
		expect([results.map(({ item }) => item).join(), api.paths().join()]).toEqual(["1,2,3", "/,/,/"]);
	});

	test("takes a typed number or boolean as text", async () => {
		const { results } = await call(over([7, true], { body: { type: "json", value: { a: "{{item}}" } } }));
		expect(results.map(({ item }) => item)).toEqual(["7", "true"]);
		expect(api.requests.map(({ body }) => `${body}`)).toEqual(['{"a":"7"}', '{"a":"true"}']);
	});

	test("may be written as a JSON string", async () => {
		await call(over('["a","b"]'));
		expect(api.paths()).toEqual(["/a", "/b"]);
	});

	test("takes 1,000 items", async () => {
		await call(over(numbers(1000)));
		expect(api.paths().sort()).toEqual(
			numbers(1000)
				.map((name) => `/${name}`)
				.sort(),
		);
	});

	test("with an empty list sends nothing if {{item}} is used", async () => {
		expect([await call(over([], { method: "DELETE" })), api.connections]).toEqual([{ results: [] }, 0]);
	});

	test.each([[[]], [null], [""]])("of %j without {{item}} is a plain call", async (each) => {
		expect(await call({ url: api.url, each })).toEqual({ status: 200, body: { json: { path: "/" } } });
	});

	test("uploads and downloads a file for each item", async () => {
		for (const name of ["a", "b"]) write(`in/${name}`, `file ${name}`);
		await call(over(["a", "b"], { body: { type: "file", path: "in/{{item}}" }, download: { path: "out/{{item}}" } }));
		expect(api.requests.map(({ body }) => `${body}`)).toEqual(["file a", "file b"]);
		expect([read("out/a"), read("out/b")]).toEqual(['{"path":"/a"}', '{"path":"/b"}']);
	});

	test("sends a declared secret with every row, to the origins that were typed as items", async () => {
		vi.stubEnv("PI_HTTP_KEY", "the-value-of-the-key");
		const other = await startApi();
		const auth = { type: "bearer", token: "{{PI_HTTP_KEY}}" };
		await call({ url: "{{item}}/a", each: [api.url, other.url], auth, secrets: [{ name: "PI_HTTP_KEY" }] });
		expect([...api.requests, ...other.requests].map(({ headers }) => headers.authorization)).toEqual(
			Array(2).fill("Bearer the-value-of-the-key"),
		);
	});

	test("sends a session's cookie from one row with the next", async () => {
		api.routes["/a"] = replyJson({}, { "set-cookie": "sid=1" });
		await call(over(["a", "b"], { session }));
		expect(api.requests[1].headers.cookie).toBe("sid=1");
	});

	test.each([
		["1,001 items", numbers(1001), {}, /^each/],
		["a list as an item", ["a", [1]], {}, /^each\[1\]/],
		["a capture", ["a"], { secrets: [{ name: "token", capture: ".token" }] }, /^(each|secrets)/],
		["a secret named item", ["a"], { secrets: [{ name: "item", file: "key" }] }, /^secrets/],
		["a filter that does not compile", ["a"], { response: { jq: "((" } }, /^response\.jq/],
		["a bad header name", ["a"], { headers: pairs(["a b", "{{item}}"]) }, /^headers/],
	])("with %s is refused", async (_title, each, more, path) => {
		write("key", "the-value-of-the-key");
		const { issues } = await refusal(over(each, more));
		expect([issues[0].path, api.connections]).toEqual([expect.stringMatching(path), 0]);
		expect(issues[0].message).not.toMatch(/unknown field|not a field/i);
	});
});

describe("a row that fails", () => {
	test.each(["GET", "HEAD", "OPTIONS"])("does not stop a %s", async (method) => {
		const result = await call(over(["404", "lost", "c"], { method }));
		expect([outcomes(result.results), result.notSent]).toEqual([[404, "HTTP_REQUEST_FAILED", 200], undefined]);
	});

	test.each(["POST", "PUT", "delete", "PURGE"])("stops a %s, and the rest is counted", async (method) => {
		const result = await call(over(["a", "409", "c", "d"], { method }));
		expect([outcomes(result.results), result.notSent, api.paths()]).toEqual([[200, 409], 2, ["/a", "/409"]]);
	});

	test("by its filter stops a POST that only its body implies, and has its sourcePath", async () => {
		const result = await call(over(["a", "b"], { body: { type: "text", text: "x" }, response: { jq: ".path[]" } }));
		const body = { jqError: expect.any(String), sourcePath: expect.any(String) };
		expect([result, api.paths()]).toMatchObject([{ results: [{ body }], notSent: 1 }, ["/a"]]);
	});

	test("as the last leaves nothing to count", async () => {
		expect(Object.keys(await call(over(["a", "500"], { method: "PUT" })))).toEqual(["results"]);
	});

	test("by a timeout says that its request went out", async () => {
		api.hold("/a");
		const error = expect.objectContaining({ code: "HTTP_TIMEOUT" });
		const result = await call(over(["a", "b"], { method: "POST", timeoutMs: 500 }));
		expect(result).toEqual({ results: [{ item: "a", ms, error }], notSent: 1 });
		expect([result.results[0].error, api.paths()]).toMatchObject([stateOf("sent_no_response"), ["/a"]]);
	});

	test("by a missing file says that its request did not go out", async () => {
		write("a", "x");
		expect(await call(over(["a", "b", "a"], { body: { type: "file", path: "{{item}}" } }))).toMatchObject({
			results: [{ status: 200 }, { item: "b", error: { code: "HTTP_FILE_ERROR", ...stateOf("not_sent") } }],
			notSent: 1,
		});
	});

	test.each([
		["GET", { results: [{ status: 404 }, { status: 200 }] }, ["/a", "/404", "/b"]],
		["PUT", { results: [{ status: 404 }], notSent: 1 }, ["/a", "/404"]],
	])("in a %s stops the chain, which counts calls and not items", async (method, entry, paths) => {
		const chain = [over(["404", "b"], { method }), over(["c", "d", "e"]), { url: "/f" }];
		expect(await call({ url: `${api.url}/a`, chain })).toMatchObject({ results: [{}, entry], notSent: 2 });
		expect(api.paths()).toEqual(paths);
	});
});

describe("an abort", () => {
	const cut = { item: "b", error: { code: "HTTP_ABORTED", ...stateOf("sent_no_response") } };
	const rows = { results: [{ item: "a", status: 200 }, cut], notSent: 2 };

	test.each([
		["reads that go one at a time", { delayMs: 1 }],
		["writes", { method: "POST" }],
	])("stops %s, with the rows so far and a count of the rest", async (_title, more) => {
		const error = await abortedAt(api.hold("/b").arrived, over(["a", "b", "c", "d"], more));
		expect([error, api.paths()]).toMatchObject([{ code: "HTTP_ABORTED", ...rows }, ["/a", "/b"]]);
	});

	test("in a chain counts both the items and the calls that were not sent", async () => {
		const args = { url: api.url, chain: [over(["a", "b", "c", "d"], { method: "PUT" }), { url: "/z" }] };
		expect(await abortedAt(api.hold("/b").arrived, args)).toMatchObject({ results: [{}, rows], notSent: 1 });
	});

	test("ends the wait for a Retry-After, and does not say that the request was not sent", async () => {
		const asked = Promise.withResolvers();
		api.routes["/a"] = (_request, response) => response.writeHead(429, { "retry-after": "20" }).end(asked.resolve);
		const error = await abortedAt(asked.promise.then(chanceToOvertake), over(["a", "b"]));
		expect([error, api.paths()]).toMatchObject([{ results: [{ item: "a" }], notSent: 1 }, ["/a"]]);
		expect(error.results[0].error.requestState.outcome).not.toBe("not_sent");
	});

	test("past the budget fits it, and still tells what was sent", async () => {
		const args = over([...numbers(60), "b", "c"], {
			method: "POST",
			query: pairs(["pad", "1000"]),
			response: { jq: "." },
		});
		const error = await abortedAt(api.hold("/b").arrived, args);
		expect(Buffer.byteLength(JSON.stringify({ error }))).toBeLessThanOrEqual(BUDGET);
		expect(error).toMatchObject({ code: "HTTP_ABORTED", statuses: { 200: 60, HTTP_ABORTED: 1 }, notSent: 1 });
		expect(JSON.parse(read(error.resultFile.path)).results).toHaveLength(61);
	});
});

describe("the items of an earlier call", () => {
	const items = async (args) => (await call(args)).results[1].results.map(({ item }) => item);

	test("make the second entry of a whole job", async () => {
		api.routes["/releases"] = replyJson({ id: 7 }, {}, 201);
		for (const [name, size] of Object.entries({ "a.zip": 120, "b.zip": 96 })) {
			write(`dist/${name}`, Buffer.alloc(size));
			api.routes[`/releases/7/assets/${name}`] = (request, response) =>
				replyJson({ size: request.body.length }, {}, 201)(request, response);
		}
		const body = { type: "file", path: "dist/{{item}}" };
		const text = await textOf({
			url: `${api.url}/releases`,
			session,
			body: { type: "json", value: { tag: "v1" } },
			response: { jq: ".id" },
			chain: [{ url: "/releases/{{1}}/assets/{{item}}", each: ["a.zip", "b.zip"], body, response: { jq: ".size" } }],
		});
		expect(text.replace(/"ms":\d+/g, '"ms":9')).toBe(
			'{"results":[{"status":201,"body":{"json":7}},{"results":[{"item":"a.zip","status":201,"ms":9,"body":{"json":120}},{"item":"b.zip","status":201,"ms":9,"body":{"json":96}}]}]}',
		);
	});

	test.each([
		["a list", ".", ["a", "b"]],
		["several outputs", ".[]", ["a", "b"]],
		["one string", ".[0]", ["a"]],
		["one number", "length", [2]],
		["no output", "empty", []],
		["an empty list", "[]", []],
	])("are given by %s", async (_title, jq, expected) => {
		expect(await items(fedBy(["a", "b"], {}, { response: { jq } }))).toEqual(expected);
		expect(api.paths().slice(1)).toEqual(expected.map((item) => `/${item}`));
	});

	test("take their place among typed ones", async () => {
		expect(await items(fedBy(["b", "c"], { each: ["a", "{{1}}", "d"] }))).toEqual(["a", "b", "c", "d"]);
	});

	test("may be a field of its value", async () => {
		expect(await items(fedBy({ ids: ["a", "b"] }, { each: "{{1.ids}}" }))).toEqual(["a", "b"]);
	});

	test("are one if the value is an object", async () => {
		await call(fedBy({ id: "a", b: 2 }, { url: "/{{item.id}}" }));
		expect(api.paths()).toEqual(["/list", "/a"]);
	});

	test("keep their types and their exact numbers", async () => {
		const args = fedBy([], { url: "/b", body: { type: "json", value: { a: "{{item}}" } } });
		api.routes["/list"] = reply('[9007199254740993,{"b":[true]},[1,2]]', "application/json");
		expect(await textOf(args)).toContain('"item":9007199254740993');
		expect(api.requests.slice(1).map(({ body }) => `${body}`)).toEqual([
			'{"a":9007199254740993}',
			'{"a":{"b":[true]}}',
			'{"a":[1,2]}',
		]);
	});

	test("are not searched for further lists", async () => {
		await call(fedBy(["{{1}}"], { url: "/b", body: { type: "text", text: "{{item}}" } }));
		expect(api.requests.slice(1).map(({ body }) => `${body}`)).toEqual(["{{1}}"]);
	});

	test("may be none, and the chain goes on", async () => {
		const args = fedBy([], { method: "DELETE" });
		const { results } = await call({ ...args, chain: [...args.chain, { url: "/z" }] });
		expect([results[1], api.paths()]).toEqual([{ results: [] }, ["/list", "/z"]]);
	});

	test("may not be over 1,000, and then none is sent", async () => {
		const { results } = await call(fedBy(numbers(1001)));
		expect([results[1], api.paths()]).toMatchObject([{ error: stateOf("not_sent") }, ["/list"]]);
	});

	test("may not be a field that is missing", async () => {
		const { results } = await call(fedBy({}, { each: "{{1.ids}}" }));
		expect([results[1], api.paths()]).toMatchObject([{ error: stateOf("not_sent") }, ["/list"]]);
	});

	test.each([[null], [""], [".."]])("fail the row of %j, which stops a DELETE", async (bad) => {
		const { results } = await call(fedBy(["a", bad, "c"], { method: "DELETE" }));
		expect(results[1]).toMatchObject({ results: [{ status: 200 }, { error: stateOf("not_sent") }], notSent: 1 });
		expect(api.paths()).toEqual(["/list", "/a"]);
	});

	test("are given by their size if they are many", async () => {
		const { results } = await call(fedBy(numbers(80)));
		expect(results[0].body).toEqual({ bytes: JSON.stringify(numbers(80)).length });
	});
});

describe("Retry-After", () => {
	/** `/a` is busy the first time. Gives the times at which it was asked. */
	function busyOnce(status, wait) {
		const times = [];
		api.routes["/a"] = (request, response) => {
			const isFirst = times.push(performance.now()) === 1;
			(isFirst ? replyJson({}, wait && { "retry-after": wait }, status) : replyJson({}))(request, response);
		};
		return times;
	}

	test.each([
		[429, "GET"],
		[403, "GET"],
		[503, "HEAD"],
	])("of a %i to a %s is waited out, and attempts counts it", async (status, method) => {
		const times = busyOnce(status, "1");
		const { results } = await call(over(["a", "b"], { method }));
		expect(results).toMatchObject([{ status: 200, attempts: 2 }, { status: 200 }]);
		expect([api.paths(), times[1] - times[0] > 900]).toEqual([["/a", "/a", "/b"], true]);
	});

	test.each([
		["of a 500", 500, "1"],
		["that is missing", 429, undefined],
		["that is longer than timeoutMs", 429, "3600"],
	])("%s leaves the row as it came", async (_title, status, wait) => {
		busyOnce(status, wait);
		expect([outcomes((await call(over(["a", "b"]))).results), api.paths().join()]).toEqual([[status, 200], "/a,/b"]);
	});

	test.each(["POST", "PUT", "DELETE"])("does not send a %s again", async (method) => {
		busyOnce(429, "1");
		expect(await call(over(["a", "b"], { method }))).toMatchObject({ results: [{ status: 429 }], notSent: 1 });
		expect(api.paths()).toEqual(["/a"]);
	});

	test("of 0 for ever ends within the row's time, and without a flood", async () => {
		api.routes["/a"] = replyJson({}, { "retry-after": "0" }, 429);
		const result = await call(over(["a", "b"], { timeoutMs: 1000 }));
		expect(outcomes(result.results)).toEqual([expect.toBeOneOf([429, "HTTP_TIMEOUT"]), 200]);
		expect(api.requests.length).toBeLessThan(30);
	});
});

describe("the place of an each", () => {
	beforeEach(async () => {
		await call({ url: api.url, session });
		api.requests.length = 0;
	});

	test.each([
		["reads", "GET", "PUT"],
		["writes", "PUT", "GET"],
	])("of %s is held through its last request", async (_title, method, later) => {
		const calls = [over(["a", "b", "c"], { session, method }), { url: "/z", session, method: later }];
		expect(await arrivalsWhile(api.hold("/c"), ...calls)).toEqual(["/a", "/b", "/c"]);
	});

	test("of writes waits for an earlier read", async () => {
		const calls = [{ url: "/z", session }, over(["a"], { session, method: "PUT" })];
		expect(await arrivalsWhile(api.hold("/z"), ...calls)).toEqual(["/z"]);
	});

	test("of reads is shared with other reads", async () => {
		const gate = api.hold("/a");
		const running = call(over(["a", "b"], { session }));
		const { status } = await call({ url: "/z", session, timeoutMs: 5000 });
		gate.release();
		expect([status, outcomes((await running).results)]).toEqual([200, [200, 200]]);
	});
});

describe("what rows show", () => {
	const padded = (each, more) => over(each, { query: pairs(["pad", "1000"]), ...more });

	test("has no sourcePath, and of the headers only location", async () => {
		api.routes["/a"] = replyJson({ id: 1 }, { location: "/new", "x-total-count": "5" }, 201);
		const row = { item: "a", status: 201, ms, headers: pairs(["location", "/new"]), body: { json: 1 } };
		expect((await call(over(["a", "a"], { method: "POST", response: { jq: ".id" } }))).results).toEqual([row, row]);
	});

	test("has the headers that were named", async () => {
		api.routes["/a"] = replyJson({}, { "x-mine": "1", "x-total-count": "5" });
		const { results } = await call(over(["a"], { method: "HEAD", response: { headers: ["x-mine"] } }));
		expect(results[0].headers).toEqual(pairs(["x-mine", "1"]));
	});

	test("is, past the budget, a count of each outcome, the failed rows and the last", async () => {
		const text = await textOf(padded(["404", ...numbers(60), "lost", "z"]));
		expect(Buffer.byteLength(text)).toBeLessThanOrEqual(BUDGET);
		expect(JSON.parse(text)).toEqual({
			statuses: { 200: 61, 404: 1, HTTP_REQUEST_FAILED: 1 },
			failed: [expect.objectContaining({ item: "404", status: 404 }), { item: "lost", ms, error: expect.anything() }],
			last: expect.objectContaining({ item: "z", status: 200 }),
			resultFile: { path: expect.any(String), bytes: expect.any(Number) },
		});
	});

	test("is saved whole past the budget, for a filter to read", async () => {
		const { resultFile } = await call(padded(numbers(60)));
		const jq = "[.results[] | [.item, (.body.json.pad | length)]]";
		const { body } = await call({ url: `file://${resultFile.path}`, response: { jq } });
		expect(body.json).toEqual(numbers(60).map((item) => [item, 1000]));
	});

	test("counts the failed rows that do not fit", async () => {
		const text = await textOf(padded(Array(100).fill("500")));
		const { statuses, failed, failedOmitted } = JSON.parse(text);
		expect(Buffer.byteLength(text)).toBeLessThanOrEqual(BUDGET);
		expect([statuses, failed.length > 0, failed.length + failedOmitted]).toEqual([{ 500: 100 }, true, 100]);
	});

	test("still counts, past the budget, the items that were not sent", async () => {
		const summary = await call(padded([...numbers(60), "409", "y", "z"], { method: "PUT", response: { jq: "." } }));
		expect(summary).toMatchObject({ statuses: { 200: 60, 409: 1 }, failed: [{ item: "409" }], notSent: 2 });
	});

	test("is counted row by row in a chain that is past the budget", async () => {
		const summary = await call({ url: `${api.url}/201`, chain: [padded([...numbers(60), "404"]), { url: "/z" }] });
		expect(summary).toMatchObject({ statuses: { 200: 60, 201: 1, 404: 1 }, failed: [{ item: "404" }], notSent: 1 });
	});

	test("holds no secret, as an item or in the saved file", async () => {
		const secret = "the-value-of-the-key";
		vi.stubEnv("PI_HTTP_KEY", secret);
		const first = { auth: { type: "bearer", token: "{{PI_HTTP_KEY}}" }, secrets: [{ name: "PI_HTTP_KEY" }] };
		const text = await textOf(fedBy([...numbers(60), secret], { query: pairs(["pad", "1000"]) }, first));
		const saved = read(JSON.parse(text).resultFile.path);
		expect([saved.includes("{{PI_HTTP_KEY}}"), (text + saved).includes(secret)]).toEqual([true, false]);
	});

	test("is, for a script, every row, also past the budget", async () => {
		const { structuredContent } = await output(padded(numbers(60)));
		const row = (item) => ({ item, status: 200, ms, body: { json: { path: `/${item}`, pad: "x".repeat(1000) } } });
		expect(structuredContent).toEqual({ results: numbers(60).map(row) });
	});
});

test("errors in a row's 200 stop a POST", async () => {
	api.routes["/a"] = replyJson({ errors: ["denied"] });
	const result = await call(over(["a", "b"], { method: "POST" }));
	expect([result.notSent, api.paths()]).toEqual([1, ["/a"]]);
});

test("a typed item that is empty does not send a DELETE to the collection", async () => {
	await textOf(over(["a", ""], { url: `${api.url}/users/{{item}}`, method: "DELETE" })).catch(() => {});
	expect(api.paths()).toEqual(["/users/a"]);
});

test("every row gets the value of the call before as $prev", async () => {
	const { results } = await call(fedBy(["a", "b"], { response: { jq: '$prev | join("")' } }));
	expect(results[1].results.map(({ body }) => body.json)).toEqual(["ab", "ab"]);
});

test("rows whose large values a later call uses are given by their size", async () => {
	const using = { url: "/z", body: { type: "json", value: "{{1}}" } };
	const { results } = await call(over(["a", "b"], { query: pairs(["pad", "1000"]), chain: [using] }));
	expect(results[0].results.map(({ body }) => body)).toEqual(Array(2).fill({ bytes: 1022 }));
});

test("a row that downloads gives up on a rate limit that never ends", async () => {
	// The clock is the only thing faked: each reply takes ten seconds.
	let now = performance.now();
	const server = await startServer((_request, response) => {
		now += 10_000;
		response.writeHead(503, { "retry-after": "0" }).end();
	});
	vi.spyOn(performance, "now").mockImplementation(() => now);
	const { results } = await call({ url: server.url, each: ["a"], download: { path: "{{item}}" } });
	expect(results[0]).toMatchObject({ status: 503, attempts: 3 });
});

describe("an each of null", () => {
	test.each([
		["the URL", () => ({ url: `${api.url}/{{item}}` })],
		["a field", () => ({ url: api.url, body: { type: "json", value: { name: "{{item.name}}" } } })],
	])("is refused if {{item}} is in %s", async (_, fieldsOf) => {
		expect((await refusal({ ...fieldsOf(), each: null })).message).toContain("each: is null");
	});

	test("is filler beside a template", async () => {
		await call({ url: api.url, body: { type: "text", text: "Hi {{item.name}}" }, each: null });
		expect(`${api.requests[0].body}`).toBe("Hi {{item.name}}");
	});
});
