// What a job shows of its replies, and of all that it left undone.
import { beforeEach, describe, expect, test } from "vitest";
import { reply, replyJson, serveJson } from "../../test-server.ts";
import { startApi } from "../support/gates.ts";
import { call, files, outcomes, output, pairs, read, write } from "../support/harness.ts";

const numbers = (count) => Array.from({ length: count }, (_, index) => `n${index}`);
const padding = (bytes) => ({ query: pairs(["pad", `${bytes}`]) });
const withNextLink = (value) => replyJson(value, { link: '</more>; rel="next"' });
const NEXT_PAGE = expect.stringContaining("next page");

let api: Awaited<ReturnType<typeof startApi>>;

beforeEach(async () => {
	api = await startApi();
});

const over = (each, more) => ({ url: `${api.url}/{{item}}`, each, ...more });

describe("rows whose filter gives nothing", () => {
	const onlyFirst = { response: { jq: 'select(.path == "/n0") | .path' } };
	const itemsIn = ({ results }) => results.map(({ item }) => item);

	test("are listed if there are at most ten", async () => {
		expect(itemsIn(await call(over(numbers(11), onlyFirst)))).toEqual(numbers(11));
	});

	test("are counted past that", async () => {
		expect(await call(over(numbers(12), onlyFirst))).toEqual({
			results: [expect.objectContaining({ item: "n0", body: { json: "/n0" } })],
			notice: "rows whose jq gave nothing are not listed: 11 with status 200",
		});
	});

	test("are all in resultFile if they are writes", async () => {
		const { resultFile } = await call(over(numbers(12), { method: "POST", ...onlyFirst }));
		expect(itemsIn(JSON.parse(read(resultFile.path)))).toEqual(numbers(12));
	});

	test("are all given to a script", async () => {
		expect(itemsIn((await output(over(numbers(12), onlyFirst))).structuredContent)).toEqual(numbers(12));
	});

	test("are listed if they have failed", async () => {
		const url = `${await serveJson({}, {}, 404)}/{{item}}`;
		const result = await call({ url, each: numbers(12), response: { jq: "select($status == 200)" } });
		expect(itemsIn(result)).toEqual(numbers(12));
	});

	test("are listed if they show a header", async () => {
		const result = await call(over(numbers(12), { response: { jq: "empty", headers: ["date"] } }));
		expect(itemsIn(result)).toEqual(numbers(12));
	});

	test("are listed with more details", async () => {
		const result = await call(over(numbers(12), { response: { jq: "empty", details: "compact" } }));
		expect(itemsIn(result)).toEqual(numbers(12));
	});
});

describe("the replies to writes with no filter", () => {
	const post = (bytes, more) => ({ method: "POST", ...padding(bytes), ...more });

	test("are shown if all the rows together have at most 300 bytes", async () => {
		const { results, resultFile } = await call(over(["a", "b"], post(128)));
		expect([results.map(({ body }) => body.json.path), resultFile, files()]).toEqual([["/a", "/b"], undefined, []]);
	});

	test("are given by size past that, and saved", async () => {
		const { results, resultFile } = await call(over(["a", "b"], post(129)));
		expect(results.map(({ body }) => body)).toEqual([{ bytes: 151 }, { bytes: 151 }]);
		expect(JSON.parse(read(resultFile.path)).results.map(({ body }) => body.json.path)).toEqual(["/a", "/b"]);
	});

	test("are given by size in a chain, but for its last call", async () => {
		const { results } = await call({ url: `${api.url}/a`, ...post(400), chain: [{ url: "/b", ...post(400) }] });
		expect(results.map(({ body }) => body)).toEqual([
			{ bytes: 422 },
			{ json: expect.objectContaining({ path: "/b" }) },
		]);
	});

	test("are given by size in a last call that is an each", async () => {
		const { results } = await call({ url: api.url, chain: [over(["a"], post(400))] });
		expect(results[1].results[0].body).toEqual({ bytes: 422 });
	});

	test("are shown whole if they failed", async () => {
		const { results } = await call(over(["a", "422"], post(400)));
		expect(results.map(({ body }) => body.json?.path)).toEqual([undefined, "/422"]);
	});

	test.each([
		["a filter's outputs", post(400, { response: { jq: "." } })],
		["the replies to reads", padding(400)],
	])("are unlike %s, which are shown", async (_title, more) => {
		expect((await call(over(["a", "b"], more))).results.map(({ body }) => body.json.path)).toEqual(["/a", "/b"]);
	});
});

describe("an item that is an object", () => {
	const itemShown = async (id, more) =>
		(await call(over([{ id, name: "Ada" }], { url: `${api.url}/{{item.id}}`, ...more }))).results[0].item;

	test("shows only its first field in a row that succeeded", async () => {
		expect(await itemShown("a")).toEqual({ id: "a" });
	});

	test.each([{}, { expect: "true" }])("shows all of itself in a row with an error status, with %j", async (more) => {
		expect(await itemShown("409", more)).toEqual({ id: "409", name: "Ada" });
	});
});

describe("a next link", () => {
	test.each([2, 100])("is told by an earlier call that gave %i items", async (count) => {
		api.routes["/list"] = withNextLink(numbers(count));
		const { results } = await call({ url: `${api.url}/list`, chain: [over("{{1}}")] });
		expect(results[0].notice).toEqual(NEXT_PAGE);
	});

	test("is told once by an each, with a count", async () => {
		for (const path of ["/a", "/c"]) api.routes[path] = withNextLink([1, 2]);
		const { results, notice } = await call(over(["a", "b", "c"], { response: { jq: "length" } }));
		expect([notice, results.filter((row) => row.notice)]).toEqual([expect.stringMatching(/^2 .*next page/), []]);
	});

	test("is not told by a list that pages has read to its end", async () => {
		api.routes["/list"] = withNextLink([1]);
		const { results } = await call({ url: `${api.url}/list`, pages: { max: 5 }, chain: [{ url: "/a" }] });
		expect(results[0]).toEqual({ status: 200, pages: 2, body: { json: [[1], { path: "/more" }] } });
	});
});

describe("a summary", () => {
	const rows = (each) => over(each, padding(1000));

	test.each([{}, { response: { headers: ["link"] } }])(
		"tells that the list of its items had a next page, with %j",
		async (more) => {
			api.routes["/list"] = withNextLink(numbers(60));
			const summary = await call({ url: `${api.url}/list`, ...more, chain: [rows("{{1}}")] });
			expect(summary).toMatchObject({ statuses: { 200: 61 }, notice: NEXT_PAGE });
		},
	);

	test("tells that its folder had files which were left out", async () => {
		for (const name of [...numbers(60), ".htaccess"]) write(`site/${name}`, "x");
		const summary = await call({ url: "file://site", chain: [rows("{{1}}")] });
		expect(summary).toMatchObject({ statuses: { 200: 60 }, notice: expect.stringContaining("call 1: left out: 1") });
	});

	test("tells that rows had a next page", async () => {
		api.routes["/n7"] = withNextLink([]);
		expect(await call(rows(numbers(60)))).toMatchObject({ statuses: { 200: 60 }, notice: NEXT_PAGE });
	});
});

describe("a write that a redirect turns into a GET", () => {
	function redirected(status, each) {
		api.routes["/old"] = reply("", { location: "/login" }, status);
		return call({ url: `${api.url}/old`, each, body: { type: "text", text: "{{item}}" } });
	}

	test.each([302, 303])("by a %i shows its new url, and the rows go on", async (status) => {
		const { results } = await redirected(status, ["a", "b"]);
		expect(results.map(({ url }) => url)).toEqual(Array(2).fill(`${api.url}/login`));
	});

	test("is counted by a summary", async () => {
		expect(await redirected(302, numbers(600))).toMatchObject({ statuses: { 200: 600 }, redirectedToGet: 600 });
	});

	test("by a 301 has failed, and stops the rows", async () => {
		const row = { url: `${api.url}/login`, notice: expect.stringContaining("301") };
		expect(await redirected(301, numbers(600))).toMatchObject({ results: [row], notSent: 599 });
	});

	test("is unlike one that a 308 sends on as it is", async () => {
		const { results } = await redirected(308, ["a", "b"]);
		expect([outcomes(results), `${api.sentTo("/login").body}`]).toEqual([[200, 200], "b"]);
	});
});

test("a write's filtered reply that is given by its size, since a later call uses it, is saved", async () => {
	const first = { url: `${api.url}/a`, method: "POST", ...padding(400), response: { jq: "{path, pad}" } };
	const { results, resultFile } = await call({ ...first, chain: [{ url: "{{1.path}}" }] });
	expect(results[0].body).toEqual({ bytes: 422 });
	expect(JSON.parse(read(resultFile.path)).results[0].body.json.pad).toHaveLength(400);
});
