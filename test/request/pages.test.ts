import { describe, expect, test, vi } from "vitest";
import { nextLink } from "../../request/steps/next-page.ts";
import { reply, startProxy, startServer } from "../../test-server.ts";
import { allClosed, call, counted, failure, files, pairs, read, refusal, textOf } from "../support/harness.ts";

const pages = { max: 10 };
const items = { jq: "[.[].items[]]" };
const ALL = [1, 1, 2, 2, 3, 3];
const BY_NUMBER = "if .items == [] then null else {page: ($page + 1)} end";
const NOT_COMPLETE = expect.stringContaining("not complete");
const noticesOf = ({ notice, body }) => [notice, body?.notice].filter(Boolean).join("; ");

/** Each request gets the next of these pages, whatever it asks for. A function answers for itself. */
async function startPages(...answers) {
	const server = await startServer((request, response) => {
		const answer = answers[server.requests.length - 1] ?? reply("past the end", {}, 500);
		(typeof answer === "function" ? answer : reply(JSON.stringify(answer), "application/json"))(request, response);
	});
	return Object.assign(server, {
		bodies: () => server.requests.map(({ body }) => JSON.parse(body)),
	});
}

/** Three pages, chosen by `page`. `change` may answer one of them otherwise. */
async function startList(change = () => false, linkOf = (next) => `</list?page=${next}>; rel="next"`) {
	const server = await startServer((request, response) => {
		const page = Number(new URL(request.url, server.url).searchParams.get("page") ?? 1);
		if (change(page, response, request)) return;
		const next = page < 3 ? page + 1 : null;
		response.writeHead(200, { "content-type": "application/json", ...(next && { link: linkOf(next) }) });
		response.end(
			JSON.stringify({
				items: page > 3 ? [] : [page, page],
				cursor: next,
				url: next && `${server.url}/list?page=${next}`,
			}),
		);
	});
	return server;
}

test.each([
	["the Link header", undefined, ["/list?page=2", "/list?page=3"]],
	["a next URL", ".url", ["/list?page=2", "/list?page=3"]],
	["a cursor", "{page: .cursor}", ["/list?q=a+%2f&page=2", "/list?q=a+%2f&page=3"]],
	["a page number", BY_NUMBER, [2, 3, 4].map((n) => `/list?q=a+%2f&page=${n}`)],
])("follows %s, and filters the list once", async (_title, next, later) => {
	const server = await startList();
	const [result, requests] = await counted({
		url: `${server.url}/list?page=1&q=a+%2f`,
		pages: { ...pages, next },
		response: items,
	});
	const count = later.length + 1;
	expect([result.pages, requests, result.body.json]).toEqual([count, count, ALL]);
	expect([server.paths().slice(1), result.nextUrl, result.notice, result.body.notice]).toEqual([
		later,
		undefined,
		undefined,
		undefined,
	]);
	await allClosed(server);
});

test("gives the pages as they came, and sends a large cursor exactly", async () => {
	const server = await startServer(({ url }, response) =>
		response.end(url === "/" ? ')]}\'\n{"id":12345678901234567891}' : "{}"),
	);
	const text = await textOf({ url: server.url, pages: { ...pages, next: "{after: .id}" } });
	expect([text, server.requests[1].url]).toEqual([
		'{"status":200,"pages":2,"body":{"json":[{"id":12345678901234567891},{}]}}',
		"/?after=12345678901234567891",
	]);
});

test("stops at max, and says where to go on", async () => {
	const server = await startList();
	expect(await call({ url: server.url, pages: { max: 2 }, response: items })).toMatchObject({
		pages: 2,
		nextUrl: `${server.url}/list?page=3`,
		body: { json: [1, 1, 2, 2], notice: expect.stringContaining("not complete") },
	});
	expect(await call({ url: server.url, pages: { max: 3 } })).not.toHaveProperty("nextUrl");
});

test("stops before the list would pass 32 MiB, and a saved list still says so", async () => {
	const large = "x".repeat(12 << 20);
	const server = await startList((page, response) =>
		response.writeHead(200, { link: `<?page=${page + 1}>; rel=next` }).end(`["${large}",${page}]`),
	);
	const { pages: count, nextUrl, body } = await call({ url: server.url, pages });
	expect([count, nextUrl]).toEqual([2, `${server.url}/?page=3`]);
	expect((await call({ url: `file://${body.path}`, response: { jq: "length" } })).body).toMatchObject({
		json: 2,
		notice: expect.stringContaining("32 MiB"),
	});
});

test.each([
	["fails", reply("slow down", {}, 429), 429, "slow down"],
	["is not JSON", reply("<html>Log in", "text/html"), 200, "<html>Log in"],
	["is broken JSON", reply('{"items":[', "application/json"), 200, '{"items":['],
])("a page that %s is the result, with the earlier ones saved", async (_title, answer, status, content) => {
	const server = await startList((page, response, request) => page === 3 && (answer(request, response) ?? true));
	const result = await call({ url: server.url, pages, response: items });
	expect(result).toMatchObject({
		status,
		pages: 2,
		nextUrl: `${server.url}/list?page=3`,
		notice: expect.stringContaining("not complete"),
		body: { content },
	});
	expect((await call({ url: `file://${result.pagesPath}`, response: items })).body.json).toEqual([1, 1, 2, 2]);
});

test.each([
	["HTTP_REQUEST_FAILED", (_controller, { socket }) => socket.destroy(), {}, 4],
	["HTTP_TIMEOUT", () => {}, { timeoutMs: 700 }, 3],
	["HTTP_ABORTED", (controller) => controller.abort(), {}, 3],
])("%s on a page is an error, with the earlier ones saved", async (code, misbehave, args, sent) => {
	const controller = new AbortController();
	const server = await startList((page, _response, request) => page === 3 && (misbehave(controller, request) ?? true));
	const error = await failure({ url: server.url, pages, ...args }, { signal: controller.signal });
	expect(error).toMatchObject({ code, pages: 2, nextUrl: `${server.url}/list?page=3` });
	expect([JSON.parse(read(error.pagesPath)).length, server.requests.length, error.response]).toEqual([
		2,
		sent,
		undefined,
	]);
});

test("stops at a link back to an earlier URL, and says so", async () => {
	const server = await startList(undefined, (next) => `</list?page=${next === 2 ? 2 : 1}>; rel=next`);
	expect(await counted({ url: `${server.url}/list?page=1`, pages, response: items })).toMatchObject([
		{ pages: 2, body: { json: [1, 1, 2, 2], notice: expect.stringContaining("read already") } },
		2,
	]);
});

test.each([
	[".cursor", "no URL or object"],
	['"abc/def=="', "no URL or object"],
	[".items[]", "several values"],
	[".url[]", "Cannot iterate over string"],
])("says so when next is %s", async (next, reason) => {
	const { pages: count, body } = await call({ url: (await startList()).url, pages: { ...pages, next } });
	expect([count, body.notice.includes("not complete"), body.notice.includes(reason)]).toEqual([1, true, true]);
});

test("says so when there is no Link header and no next", async () => {
	expect((await call({ url: (await startServer(reply('{"next":2}'))).url, pages })).notice).toContain("pages.next");
});

test("takes only the path and query of another origin's URL", async () => {
	const other = await startServer();
	const server = await startList(undefined, (next) => `<${other.url}/list?page=${next}>; rel=next`);
	const { notice, body } = await call({
		url: server.url,
		pages,
		response: items,
		auth: { type: "bearer", token: "t" },
	});
	expect([notice.includes(other.url), body.json, other.connections]).toEqual([true, ALL, 0]);
});

test("goes on at the origin that a redirect led to, without the credentials", async () => {
	const list = await startList();
	const server = await startServer(reply("", { location: list.url }, 302));
	const { body } = await call({ url: server.url, pages, response: items, auth: { type: "bearer", token: "t" } });
	expect([body.json, list.requests.some(({ headers }) => headers.authorization)]).toEqual([ALL, false]);
});

test("works in a session, through a proxy, with a secret in its links", async () => {
	vi.stubEnv("PI_HTTP_KEY", "a-long-secret-value");
	const [server, proxy] = [
		await startList(undefined, (next) => `<?key=a-long-secret-value&page=${next}>; rel=next`),
		await startProxy(),
	];
	const secrets = [{ name: "k", env: "PI_HTTP_KEY" }];
	await call({
		url: server.url,
		session: "s",
		secrets,
		headers: pairs(["X-Key", "{{k}}"]),
		connection: { proxy: proxy.url },
	});
	const { nextUrl } = await call({ url: "/", session: "s", pages: { max: 2 } });
	expect([nextUrl, proxy.requests.length]).toEqual([`${server.url}/?key={{k}}&page=3`, 3]);
	expect(server.requests[2]).toMatchObject({
		url: "/?key=a-long-secret-value&page=2",
		headers: { "x-key": "a-long-secret-value" },
	});
});

test.each([
	[['</1>; rel="prev", </3>; rel="next"'], "/3"],
	[["</1>; rel=prev", "</3>;REL=Next"], "/3"],
	[['</a,b;c>; title="x, <y>; rel=next"; rel="last next"'], "/a,b;c"],
	[['</1>; title="rel=next"; rel=prev; rel=next, </2>; rel=next-archive'], undefined],
	[['</1>; rel=next; anchor="/other"'], undefined],
	[["<".repeat(200_000), `<>${"; ".repeat(100_000)}`], undefined],
])("the next link of sample %# is found", (values, target) => {
	expect(nextLink(values)).toBe(target);
});

test.each([
	[{ method: "HEAD" }, "pages", /GET/],
	[{ method: "PUT", body: { type: "json", value: {} }, pages: { max: 2, next: "." } }, "pages", /POST/],
	[{ body: { type: "form", entries: pairs(["a", "1"]) }, pages: { max: 2, next: "." } }, "pages", /JSON/i],
	[{ secrets: [{ name: "t", capture: "." }] }, "pages", /capture/],
	[{ pages: { next: "." } }, "pages.max", /required/],
	[{ pages: { max: 1001 } }, "pages.max", /at most 1000/],
	[{ pages: { max: 2, next: ".[" } }, "pages.next", /syntax/],
])("with %j is refused", async (args, path, message) => {
	const { issues } = await refusal({ url: "http://127.0.0.1:1", pages, ...args });
	expect(issues).toMatchObject([{ path, message: expect.stringMatching(message) }]);
});

test.each([".nxt", "{page: false}", '{page: ""}'])("says so when %s gives no second page", async (next) => {
	expect(await call({ url: (await startList()).url, pages: { ...pages, next } })).toMatchObject({
		pages: 1,
		notice: "pages.next gave no second page",
	});
});

describe("an empty leaf of next's object", () => {
	const walk = async (next, ...answers) => {
		const server = await startPages(...answers);
		return [await call({ url: server.url, pages: { ...pages, next }, response: items }), server.paths()];
	};

	test.each([null, false, ""])("is the end as %j, with no notice", async (after) => {
		const [result] = await walk("{after}", { items: [1], after: "a" }, { items: [2], after });
		expect([result.pages, result.body.json, noticesOf(result)]).toEqual([2, [1, 2], ""]);
	});

	test("is the end, with no notice, beside a leaf that the filter spells out", async () => {
		const [result] = await walk("{after, size: 2}", { items: [1], after: "a" }, { items: [2], after: null });
		expect([result.pages, result.body.json, noticesOf(result)]).toEqual([2, [1, 2], ""]);
	});

	test("is left out in mid-list, while another leaf changes", async () => {
		const nexts = [
			{ after: 1, due: "a" },
			{ after: 2, due: null },
			{ after: 3, due: null },
			{ after: 4, due: "b" },
			null,
		];
		const [result, targets] = await walk(".next", ...nexts.map((next, index) => ({ items: [index + 1], next })));
		expect([result.body.json, result.nextUrl]).toEqual([[1, 2, 3, 4, 5], undefined]);
		expect(targets).toEqual(["/", "/?after=1&due=a", "/?after=2", "/?after=3", "/?after=4&due=b"]);
	});

	test.each([
		["another leaf stays the same", "{after, size: (.items | length)}", ["a", null]],
		["next uses $page", "{after, page: ($page + 1)}", ["a", null]],
		["it is on page 1", "{after, id: .items[0]}", [null]],
	])("is the end, with a notice, when %s", async (_title, next, cursors) => {
		const [result, targets] = await walk(next, ...cursors.map((after, index) => ({ items: [index + 1], after })));
		expect([result.pages, targets.length, result.nextUrl]).toEqual([cursors.length, cursors.length, undefined]);
		expect(noticesOf(result)).not.toBe("");
	});
});

describe("a POST's next body", () => {
	const posting = (url, value, next) => ({ url, body: { type: "json", value }, pages: { ...pages, next } });

	test("keeps a false that the filter spells out, and the whole list is saved", async () => {
		const server = await startPages({ items: [1], end: "a" }, { items: [2], end: null });
		const args = posting(server.url, { variables: { first: 1 } }, "{variables:{after:.end,archived:false}}");
		await call({ ...args, response: items, download: { path: "list" } });
		expect([read("list"), server.bodies()[1]]).toEqual([
			"[1,2]\n",
			{ variables: { first: 1, after: "a", archived: false } },
		]);
	});

	test("is not guessed from a first page that gives both a cursor and a false, and nothing is saved", async () => {
		const server = await startPages({ items: [1], end: "a", archived: false });
		const args = posting(server.url, {}, "{variables:{after:.end,archived}}");
		const { download, body } = await call({ ...args, response: items, download: { path: "list" } });
		expect([download.saved, body.notice, files().includes("list")]).toEqual([false, NOT_COMPLETE, false]);
	});

	test("is the first with one page's changes, and none of the page before", async () => {
		const server = await startPages({ cursor: { a: 1, b: 2 } }, { cursor: { a: 3 } }, { cursor: null });
		await call(posting(server.url, { size: 5 }, "{cursor}"));
		expect(server.bodies()).toEqual([{ size: 5 }, { size: 5, cursor: { a: 1, b: 2 } }, { size: 5, cursor: { a: 3 } }]);
	});
});

describe("the end", () => {
	test("is a 204 after the last page", async () => {
		const server = await startPages({ items: [1] }, { items: [2] }, reply(undefined, {}, 204));
		const result = await call({ url: server.url, pages: { ...pages, next: BY_NUMBER }, response: items });
		expect([result.pages, result.body.json, noticesOf(result)]).toEqual([2, [1, 2], ""]);
		expect([result.nextUrl, result.nextPage, result.pagesPath]).toEqual([undefined, undefined, undefined]);
	});

	test.each([
		[undefined, []],
		["length", 0],
	])("is a 204 at once, which with the filter %s gives %j", async (jq, json) => {
		const result = await call({ url: (await startPages(reply(undefined, {}, 204))).url, pages, response: { jq } });
		expect([result.body.json, result.nextUrl]).toEqual([json, undefined]);
		expect(noticesOf(result)).not.toContain("not complete");
	});

	test('is a next link with results="false"', async () => {
		const server = await startList(undefined, (next) => `</list?page=${next}>; rel="next"; results="${next < 3}"`);
		const [result, requests] = await counted({ url: server.url, pages, response: items });
		expect([result.body.json, requests, result.nextUrl, noticesOf(result)]).toEqual([[1, 1, 2, 2], 2, undefined, ""]);
	});

	test("is not a next link with an empty anchor", async () => {
		const server = await startList(undefined, (next) => `</list?page=${next}>; rel="next"; anchor=""`);
		expect((await call({ url: server.url, pages, response: items })).body.json).toEqual(ALL);
	});
});

describe("a page that equals an earlier one", () => {
	test("is dropped when the server ignores a misnamed parameter", async () => {
		const args = { url: (await startList()).url, pages: { max: 5, next: "{p: ($page + 1)}" }, response: items };
		expect(await counted(args)).toMatchObject([{ pages: 1, body: { json: [1, 1], notice: NOT_COMPLETE } }, 2]);
	});

	test("is dropped when the server starts over", async () => {
		const { url } = await startPages({ items: [1] }, { items: [2] }, { items: [1] }, { items: [2] });
		expect(await call({ url, pages: { ...pages, next: BY_NUMBER }, response: items })).toMatchObject({
			pages: 2,
			nextPage: 3,
			body: { json: [1, 2], notice: NOT_COMPLETE },
		});
	});

	test("is dropped when a page links to itself", async () => {
		const server = await startList(undefined, () => "</list?page=2>; rel=next");
		expect(await counted({ url: server.url, pages, response: items })).toMatchObject([
			{ pages: 2, body: { json: [1, 1, 2, 2], notice: NOT_COMPLETE } },
			3,
		]);
	});
});

test("goes on with one cursor while its pages are new", async () => {
	const server = await startPages(...[[1], [2], [3], []].map((rows) => ({ items: rows, scroll: "s" })));
	const next = "if .items == [] then null else {scroll} end";
	const result = await call({ url: server.url, pages: { ...pages, next }, response: items });
	expect([result.body.json, noticesOf(result)]).toEqual([[1, 2, 3], ""]);
	expect(server.paths()).toEqual(["/", ...Array(3).fill("/?scroll=s")]);
});

test("a page with errors leaves the list not complete, and they are shown", async () => {
	const { url } = await startPages({ items: [1], after: "a" }, { items: [], errors: [{ message: "Too costly" }] });
	const result = await call({ url, pages: { ...pages, next: "{after}" }, response: items });
	expect([noticesOf(result), JSON.stringify(result)]).toEqual([NOT_COMPLETE, expect.stringContaining("Too costly")]);
});

test("a page with an empty list of errors is an ordinary one", async () => {
	const { url } = await startPages({ items: [1], after: "a", errors: [] }, { items: [2], errors: [] });
	const result = await call({ url, pages: { ...pages, next: "{after}" }, response: items });
	expect([result.body.json, result.body.errors, noticesOf(result)]).toEqual([[1, 2], undefined, ""]);
});

describe("nextPage", () => {
	test("is the start from which a second call gives the rest, and no page twice", async () => {
		const { url } = await startList();
		const first = await call({ url, pages: { max: 2, next: BY_NUMBER }, response: items });
		expect(first.nextPage).toBe(3);
		const rest = { ...pages, next: BY_NUMBER, start: first.nextPage };
		const second = await call({ url: first.nextUrl, pages: rest, response: items });
		expect([[...first.body.json, ...second.body.json], second.pages, second.nextPage]).toEqual([ALL, 2, undefined]);
	});

	test("counts from start, and max does not", async () => {
		const server = await startPages({ items: [7] }, { items: [8] });
		const result = await call({ url: `${server.url}/?page=7`, pages: { max: 2, next: BY_NUMBER, start: 7 } });
		expect([result.pages, result.nextPage, server.paths()]).toEqual([2, 9, ["/?page=7", "/?page=8"]]);
	});

	test("is the page that failed", async () => {
		const { url } = await startPages({ items: [1] }, { items: [2] }, reply("oops", {}, 500));
		expect(await call({ url, pages: { ...pages, next: BY_NUMBER } })).toMatchObject({ status: 500, nextPage: 3 });
	});

	test("is in the error of a page that got no response", async () => {
		const drop = ({ socket }) => socket.destroy();
		const { url } = await startPages({ items: [1] }, drop, drop);
		expect(await failure({ url, pages: { ...pages, next: BY_NUMBER } })).toMatchObject({ pages: 1, nextPage: 2 });
	});

	test("is absent if next does not use $page", async () => {
		const result = await call({ url: (await startList()).url, pages: { max: 2, next: ".url" } });
		expect([typeof result.nextUrl, result.nextPage]).toEqual(["string", undefined]);
	});
});

test.each([{ jq: ".wrong" }, { jq: ".[].wrong" }, { jq: "empty" }, { find: "wrong" }])(
	"a list read with %j needs no second walk",
	async (response) => {
		const server = await startList();
		const { sourcePath } = (await call({ url: server.url, pages, response })).body;
		expect((await call({ url: `file://${sourcePath}`, response: items })).body.json).toEqual(ALL);
		expect(server.requests).toHaveLength(3);
	},
);

test("a list whose filter worked is not saved", async () => {
	const { body } = await call({ url: (await startList()).url, pages, response: items });
	expect([body, files()]).toEqual([{ json: ALL }, []]);
});

test("the saved source of a list that is not complete says so", async () => {
	const response = { jq: ".[].wrong" };
	const { sourcePath } = (await call({ url: (await startList()).url, pages: { max: 2 }, response })).body;
	const { body } = await call({ url: `file://${sourcePath}`, response: { jq: "length" } });
	expect(body).toMatchObject({ json: 2, notice: NOT_COMPLETE });
});

describe("Retry-After", () => {
	const busy = (status, seconds) => reply('{"message":"slow down"}', { "retry-after": seconds }, status);
	const walking = { pages: { max: 2, next: "{after}" }, response: items };
	const [first, last] = [{ items: [1], after: "a" }, { items: [2] }];

	test.each([429, 403, 503])("on a %i is waited out, and costs no page of max", async (status) => {
		const times = [];
		const server = await startPages(first, busy(status, 1), last);
		server.server.on("request", () => times.push(performance.now()));
		const result = await call({ url: server.url, ...walking });
		expect(result).toMatchObject({ status: 200, pages: 2, attempts: 3, body: { json: [1, 2] } });
		expect([server.paths(), noticesOf(result)]).toEqual([["/", "/?after=a", "/?after=a"], ""]);
		expect(times[2] - times[1]).toBeGreaterThan(900);
	});

	test("on the first page is waited out too", async () => {
		const { url } = await startPages(busy(429, 1), first, last);
		expect((await call({ url, ...walking })).body.json).toEqual([1, 2]);
	});

	test.each([
		["that the time does not allow", busy(429, 3600), 429],
		["on a 500", busy(500, 1), 500],
		["that is missing", reply("", {}, 503), 503],
	])("%s ends the list with that response", async (_title, answer, status) => {
		const server = await startPages(first, answer, last);
		const [result, requests] = await counted({ url: server.url, ...walking });
		expect(result).toMatchObject({ status, pages: 1, nextUrl: `${server.url}/?after=a`, notice: NOT_COMPLETE });
		expect([requests, result.attempts, JSON.parse(read(result.pagesPath))]).toEqual([2, undefined, [first]]);
	});

	test("is not waited out by a call that asks for no repeat", async () => {
		const { url } = await startPages(busy(429, 1), last);
		expect(await counted({ url })).toMatchObject([{ status: 429 }, 1]);
	});
});

describe("of a POST", () => {
	const value = { query: "{ users }", variables: { first: 2, where: { tags: ["a"] } } };
	const posting = { body: { type: "json", value }, pages: { ...pages, next: "{variables: {after}}" }, response: items };
	const withCursor = (after) => ({ ...value, variables: { ...value.variables, after } });
	const three = [{ items: [1], after: "a" }, { items: [2], after: "b" }, { items: [3] }];

	test("merges next's object deeply into the body, and leaves the URL alone", async () => {
		const server = await startPages(...three);
		const result = await call({ url: `${server.url}/graphql?v=1`, ...posting });
		expect([result.pages, result.body.json, result.nextBody, noticesOf(result)]).toEqual([3, [1, 2, 3], undefined, ""]);
		expect(server.bodies()).toEqual([value, withCursor("a"), withCursor("b")]);
		expect(server.requests.map(({ method, url, headers }) => [method, url, headers["content-type"]])).toEqual(
			Array(3).fill(["POST", "/graphql?v=1", "application/json"]),
		);
	});

	test("replaces a list in the body whole", async () => {
		const server = await startPages({ items: [1], after: [5] }, { items: [2] });
		const body = { type: "json", value: { after: [1, "x"] } };
		await call({ url: server.url, body, pages: { ...pages, next: "{after}" } });
		expect(server.bodies()[1]).toEqual({ after: [5] });
	});

	test("keeps the large integers of the body and of the cursor exact", async () => {
		const server = await startPages(reply('{"after":98765432109876543211}'), {});
		const body = { type: "json", text: '{"id": 12345678901234567891}' };
		await call({ url: server.url, body, pages: { ...pages, next: "{after}" } });
		expect(`${server.requests[1].body}`.replaceAll(" ", "")).toBe(
			'{"id":12345678901234567891,"after":98765432109876543211}',
		);
	});

	test("sends the body's secret on each page, and fills in none that a response names", async () => {
		vi.stubEnv("PI_HTTP_KEY", "a-long-secret-value");
		const server = await startPages({ after: "{{k}}" }, {});
		await call({
			url: server.url,
			body: { type: "json", value: { key: "{{k}}" } },
			secrets: [{ name: "k", env: "PI_HTTP_KEY" }],
			pages: { ...pages, next: "{after}" },
		});
		expect(server.bodies()[1]).toEqual({ key: "a-long-secret-value", after: "{{k}}" });
	});

	test("goes on without a nested leaf that is null in mid-list", async () => {
		const server = await startPages({ id: 1, due: "a" }, { id: 2, due: null }, {});
		const body = { type: "json", value: { size: 1 } };
		await call({ url: server.url, body, pages: { ...pages, next: "{after: {id, due}}" } });
		expect(server.bodies()[2]).toEqual({ size: 1, after: { id: 2 } });
	});

	test("that is not complete gives nextBody in place of nextUrl", async () => {
		const result = await call({
			url: (await startPages(...three)).url,
			...posting,
			pages: { ...posting.pages, max: 2 },
		});
		expect([result.body.json, result.body.notice, result.nextUrl]).toEqual([[1, 2], NOT_COMPLETE, undefined]);
		expect(JSON.parse(result.nextBody)).toEqual({ variables: { after: "b" } });
	});

	test("does not send a page again after a lost connection", async () => {
		const server = await startPages(three[0], ({ socket }) => socket.destroy(), three[2]);
		const { code, nextBody } = await failure({ url: server.url, ...posting });
		expect([code, server.requests.length]).toEqual(["HTTP_REQUEST_FAILED", 2]);
		expect(JSON.parse(nextBody)).toEqual({ variables: { after: "a" } });
	});

	test("sends the same body again after a Retry-After", async () => {
		const server = await startPages(three[0], reply("", { "retry-after": "1" }, 429), three[2]);
		expect((await call({ url: server.url, ...posting })).body.json).toEqual([1, 3]);
		expect(server.bodies()).toEqual([value, withCursor("a"), withCursor("a")]);
	});

	test("stops when next gives a URL, and says that it must be an object", async () => {
		const { url } = await startPages(...three);
		const [{ body }, requests] = await counted({ url, ...posting, pages: { ...pages, next: '"/more"' } });
		expect([requests, body.notice, body.notice]).toEqual([1, NOT_COMPLETE, expect.stringContaining("object")]);
	});

	test("is refused without next", async () => {
		expect((await refusal({ url: (await startPages()).url, ...posting, pages })).message).toContain("next");
	});
});

test.each([[[]], [{}]])("a leaf of %j in next's object is the end", async (after) => {
	const { url } = await startPages({ items: [1], after: "a" }, { items: [2], after });
	const result = await call({ url, body: { type: "json", value: {} }, pages: { ...pages, next: "{after}" } });
	expect([result.pages, noticesOf(result)]).toEqual([2, ""]);
});

test("a leaf of 0 in next's object is not the end", async () => {
	const server = await startPages({ items: [1], after: 0 }, { items: [2] });
	await call({ url: server.url, pages: { ...pages, next: "{after}" } });
	expect(server.paths()).toEqual(["/", "/?after=0"]);
});

test.each([false, ""])("a leaf of %j in mid-list is left out, while another changes", async (due) => {
	const server = await startPages({ after: 1, due: "a" }, { after: 2, due }, {});
	await call({ url: server.url, pages: { ...pages, next: "{after, due}" } });
	expect(server.paths()).toEqual(["/", "/?after=1&due=a", "/?after=2"]);
});

test.each([{ errors: ["Too costly"] }, { error: "Too costly" }])(
	"a page with %j is dropped, and is where to go on",
	async (fault) => {
		const { url } = await startPages({ items: [1], after: "a" }, { items: [2], after: "b", ...fault });
		expect(await call({ url, pages: { ...pages, next: "{after}" }, response: items })).toMatchObject({
			pages: 1,
			nextUrl: `${url}/?after=a`,
			body: { json: [1], notice: NOT_COMPLETE },
		});
	},
);

test("$page does not move while a Retry-After is waited out", async () => {
	const busy = reply("{}", { "retry-after": "0" }, 429);
	const server = await startPages({ items: [1] }, busy, { items: [2] }, { items: [] });
	const { body } = await call({ url: server.url, pages: { ...pages, next: BY_NUMBER }, response: items });
	expect([body.json, server.paths().join()]).toEqual([[1, 2], "/,/?page=2,/?page=2,/?page=3"]);
});

test("$page may start at 0", async () => {
	const server = await startPages({ items: [1] }, { items: [] });
	await call({ url: `${server.url}/?page=0`, pages: { ...pages, next: BY_NUMBER, start: 0 } });
	expect(server.paths()).toEqual(["/?page=0", "/?page=1"]);
});

test("a failed page over 2 KB, which is not filtered, is saved and given by a preview", async () => {
	const trace = "at a line of the trace\n".repeat(500);
	const { url } = await startPages({ items: [1] }, reply(trace, "text/plain", 500));
	const { body } = await call({ url, pages: { ...pages, next: BY_NUMBER }, response: items });
	expect([typeof body.content, typeof body.preview]).toEqual(["undefined", "string"]);
	expect(read(body.path)).toBe(trace);
});

test.each([
	["2", false],
	["3", true],
])("one page of two records, with no Link header and a total of %s, has a notice: %s", async (total, hasNotice) => {
	const { url } = await startServer(reply("[1,2]", { "content-type": "application/json", "x-total-count": total }));
	expect("notice" in (await call({ url, pages: { max: 5 } }))).toBe(hasNotice);
});
