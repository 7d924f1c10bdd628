import dns from "node:dns";
import { describe, expect, test, vi } from "vitest";
import { closedPortUrl, reply, startProxy, startRawServer, startServer } from "../../test-server.ts";
import { allClosed, call, counted, failure, output, refusal } from "../support/harness.ts";

const isUp = { until: "$status == 200", everyMs: 50 };
const isDone = { until: '.state == "done"', everyMs: 50 };
const job = (state) => reply(JSON.stringify({ state, result: 7 }), "application/json");

/** Each request gets the next of these answers, and the last for ever. */
async function answering(...answers) {
	const times = [];
	const server = await startServer((request, response) => {
		times.push(performance.now());
		(answers[server.requests.length - 1] ?? answers.at(-1))(request, response);
	});
	return Object.assign(server, { gaps: () => times.slice(1).map((time, index) => time - times[index]) });
}

test("ends with the response that meets until, filtered", async () => {
	const server = await answering(job("queued"), reply("<html>", {}, 502), reply("", {}, 404), job("done"));
	expect(await counted({ url: server.url, poll: isDone, response: { jq: ".result" } })).toEqual([
		{ status: 200, attempts: 4, body: { json: 7 } },
		4,
	]);
	await allClosed(server);
});

test("waits for a server that starts late", async () => {
	const server = await startServer();
	server.server.close();
	setTimeout(() => server.server.listen(server.port, "127.0.0.1"), 300);
	const [{ status, attempts }, requests] = await counted({ url: server.url, method: "HEAD", poll: isUp });
	expect([status, attempts > 1, requests]).toEqual([200, true, 1]);
});

test("waits for a name that does not resolve yet", async () => {
	const [server, { lookup }] = [await startServer(), dns];
	const missing = Object.assign(new Error("ENOTFOUND"), { code: "ENOTFOUND" });
	vi.spyOn(dns, "lookup")
		.mockImplementationOnce((_host, _options, done) => setImmediate(done, missing))
		.mockImplementation((_host, options, done) => lookup("127.0.0.1", options, done));
	expect((await call({ url: `http://late.test:${server.port}`, poll: isUp })).attempts).toBe(2);
});

test.each([
	["resets", ({ socket }) => socket.resetAndDestroy()],
	["closes", ({ socket }) => socket.end()],
	[
		"cuts its body",
		({ socket }, response) => response.writeHead(200, { "content-length": 9 }).write("x", () => socket.end()),
	],
	["is silent", () => {}],
])("tries again when the server %s", async (_title, misbehave) => {
	const server = await answering(misbehave, reply("ok"));
	expect(await call({ url: server.url, poll: isUp, connection: { connectTimeoutMs: 500 } })).toMatchObject({
		attempts: 2,
	});
});

test("tries again when a TLS handshake is dropped, and not when it fails", async () => {
	const dropping = (await startRawServer("")).url.replace("http", "https");
	expect((await failure({ url: dropping, poll: isUp, timeoutMs: 600 })).attempts).toBeGreaterThan(1);
	expect(await failure({ url: (await startServer(undefined, { tls: true })).url, poll: isUp })).toMatchObject({
		code: "HTTP_TLS_FAILED",
		attempts: 1,
	});
});

test("does not try a proxy again", async () => {
	for (const proxy of [await closedPortUrl(), (await startProxy({ authorization: "other" })).url])
		expect(await failure({ url: "http://api.test:1", poll: isUp, connection: { proxy } })).toMatchObject({
			code: "HTTP_PROXY_FAILED",
			attempts: 1,
		});
});

test.each([400, 401, 403, 405])("ends at a %i, and says that until was not met", async (status) => {
	const { url } = await startServer(reply("no", {}, status));
	expect(await call({ url, poll: isUp })).toMatchObject({
		status,
		attempts: 1,
		notice: expect.stringContaining("not met"),
	});
	expect(await call({ url, poll: { until: "$status < 500" } })).not.toHaveProperty("notice");
});

test.each([
	["seconds", () => "1"],
	["a date", () => new Date(Date.now() + 2000).toUTCString()],
])("waits as long as Retry-After says in %s", async (_title, value) => {
	const server = await answering(reply("", { "retry-after": value() }, 503), reply("ok"));
	await call({ url: server.url, poll: isUp });
	expect(server.gaps()[0]).toBeGreaterThan(800);
});

test("pauses longer each time", async () => {
	const server = await answering(...Array(4).fill(job("queued")), job("done"));
	await call({ url: server.url, poll: { until: isDone.until } });
	expect(server.gaps().map((gap, index) => gap >= 99 * 1.5 ** index)).toEqual(Array(4).fill(true));
});

test("waits for all of the values that until gives", async () => {
	const server = await answering(reply("[]"), reply("[false,true]"), reply("[true,true]"));
	expect((await call({ url: server.url, poll: { until: ".[]", everyMs: 50 } })).attempts).toBe(3);
});

describe("that is never met", () => {
	test("times out with the last response, and the filter's error", async () => {
		const { url } = await startServer(reply('{"state":"hidden"}'));
		const error = await failure({ url, poll: { until: ".state[]", everyMs: 50 }, timeoutMs: 600 });
		expect(error).toMatchObject({
			code: "HTTP_TIMEOUT",
			response: { status: 200, body: { content: '{"state":"hidden"}' } },
		});
		expect(error.message).toMatch(/not met; poll.until: .*Cannot iterate over string$/);
	});

	test("times out with the last cause", async () => {
		const error = await failure({ url: await closedPortUrl(), poll: isUp, timeoutMs: 400 });
		expect(error).toMatchObject({
			code: "HTTP_TIMEOUT",
			causeCode: "ECONNREFUSED",
			requestState: { outcome: "not_sent" },
		});
	});

	test.each([
		["in a pause", reply("", { "retry-after": "20" }, 503)],
		["in a request", () => {}],
	])("is aborted %s", async (_title, answer) => {
		const server = await answering(job("queued"), answer);
		const controller = new AbortController();
		const ending = failure({ url: server.url, poll: isDone }, { signal: controller.signal });
		await vi.waitUntil(() => server.requests.length === 2);
		controller.abort();
		expect([(await ending).code, server.requests.length]).toEqual(["HTTP_ABORTED", 2]);
		await allClosed(server);
	});
});

test("reads a secret before it is redacted, and keeps its session's cookies", async () => {
	vi.stubEnv("PI_HTTP_KEY", "a-long-secret-value");
	const server = await answering(reply("", { "set-cookie": "a=1" }), reply('"a-long-secret-value"'));
	const secrets = [{ name: "k", env: "PI_HTTP_KEY" }];
	const { body } = await call({
		url: `${server.url}/{{k}}`,
		secrets,
		session: "s",
		poll: { until: 'startswith("a-long")', everyMs: 50 },
	});
	await call({ url: "/", session: "s" });
	expect([body.content, server.requests.map(({ headers }) => headers.cookie)]).toEqual([
		'"{{k}}"',
		[undefined, "a=1", "a=1"],
	]);
});

test("shows its attempt while it runs", async () => {
	const server = await answering(...Array(8).fill(job("queued")), job("done"));
	const updates = [];
	await output({ url: server.url, poll: isDone }, { onUpdate: ({ details }) => updates.push(details.progress) });
	expect([updates.at(-1).stage, updates.at(-1).done > 2]).toEqual(["poll", true]);
});

test.each([
	[{ method: "POST" }, "poll", /only GET and HEAD/],
	[{ query: [{ name: "_method", value: "DELETE" }] }, "poll", /DELETE/],
	[{ body: { type: "text", text: "x" } }, "poll", /POST/],
	[{ pages: { max: 2 } }, "pages", /poll/],
	[{ poll: { until: '.state = "a=b"' } }, "poll.until", /==/],
	[{ poll: { until: ".[" } }, "poll.until", /syntax/],
	[{ poll: { until: ".", everyMs: 49 } }, "poll.everyMs", /at least 50/],
	[{ poll: { everyMs: 100 } }, "poll.until", /required/],
])("with %j is refused", async (args, path, message) => {
	const { issues } = await refusal({ url: "http://127.0.0.1:1", poll: isUp, ...args });
	expect(issues).toMatchObject([{ path, message: expect.stringMatching(message) }]);
});

test("with download is refused as a fault of the download", async () => {
	const { code, issues } = await refusal({ url: (await startServer()).url, poll: isUp, download: { path: "f" } });
	expect([code, issues.length]).toEqual(["HTTP_INVALID_DOWNLOAD", 1]);
});

describe("a server that is busy", () => {
	const hasEnded = { until: '.state != "running"', everyMs: 50 };
	const busy = (status, headers) =>
		reply('{"message":"slow down"}', { "content-type": "application/json", ...headers }, status);

	test.each([429, 403, 503])("is waited out at a %i with Retry-After, whose body would meet until", async (status) => {
		const server = await answering(busy(status, { "retry-after": "1" }), job("done"));
		expect(await call({ url: server.url, poll: hasEnded })).toMatchObject({ status: 200, attempts: 2 });
		expect(server.gaps()[0]).toBeGreaterThan(900);
	});

	test.each([hasEnded.until, "$status < 500"])("never has %s tried on its 429", async (until) => {
		const { url } = await answering(busy(429), job("done"));
		expect(await call({ url, poll: { until, everyMs: 50 } })).toMatchObject({ status: 200, attempts: 2 });
	});

	test.each([
		[429, "3600"],
		[403, "3600"],
		[503, "9999999999"],
	])("ends the poll with its %i if the time does not allow %s s", async (status, seconds) => {
		const { url } = await answering(busy(status, { "retry-after": seconds }), job("done"));
		expect(await call({ url, poll: isDone, timeoutMs: 3000 })).toMatchObject({
			status,
			attempts: 1,
			notice: expect.stringMatching(/Retry-After/i),
			body: { json: { message: "slow down" } },
		});
	});

	test.each([
		["from a clock that is behind", "UTC", "Sun, 06 Nov 1994 08:49:37 GMT", "Sun, 06 Nov 1994 08:49:38 GMT"],
		["from a clock that is ahead", "UTC", "Fri, 06 Nov 2099 08:49:37 GMT", "Fri, 06 Nov 2099 08:49:38 GMT"],
		["with no zone, read in the east", "Asia/Tokyo", "Sun, 06 Nov 1994 08:49:37 GMT", "Sun Nov  6 08:49:38 1994"],
		["with no zone, read in the west", "America/Denver", "Sun, 06 Nov 1994 08:49:37 GMT", "Sun Nov  6 08:49:38 1994"],
	])("is waited out until a date %s", async (_title, zone, date, until) => {
		vi.stubEnv("TZ", zone);
		const server = await answering(busy(503, { date, "retry-after": until }), job("done"));
		expect(await call({ url: server.url, poll: isDone, timeoutMs: 5000 })).toMatchObject({ status: 200, attempts: 2 });
		expect(server.gaps()[0]).toBeGreaterThan(900);
	});
});

describe.each([
	["text/event-stream", (data) => `: ping\n\ndata: ${data}\n\n`],
	["application/x-ndjson", (data) => `${data}\n`],
	["application/jsonl; charset=utf-8", (data) => `${data}\r\n`],
])("on a stream of %s", (type, frame) => {
	const waiting = { poll: isDone, timeoutMs: 3000 };
	const framed = (...states) => states.map((state, n) => frame(JSON.stringify({ state, n }))).join("");
	const open =
		(...pieces) =>
		(_request, response) => {
			response.writeHead(200, { "content-type": type });
			for (const piece of pieces) response.write(piece);
		};

	test("gives the first event that meets until, and hangs up", async () => {
		const server = await answering(open(framed("queued", "done", "done", "gone")));
		const { attempts, body } = await call({ url: server.url, ...waiting });
		expect([attempts, body.json]).toEqual([1, { state: "done", n: 1 }]);
		await allClosed(server);
	});

	test("filters that event alone, though it came a byte at a time", async () => {
		const bytes = [...Buffer.from(framed("queuéd", "done"))].map((byte) => Buffer.from([byte]));
		const { url } = await answering(open(...bytes));
		expect((await call({ url, ...waiting, response: { jq: ".n" } })).body.json).toBe(1);
	});

	test("goes on past an event on which until fails", async () => {
		const { url } = await answering(open(frame("[1]"), framed("done")));
		expect((await call({ url, ...waiting })).body.json).toEqual({ state: "done", n: 0 });
	});

	test("asks again when the stream ends first", async () => {
		const { url } = await answering(reply(framed("queued"), type), open(framed("done")));
		expect(await call({ url, ...waiting })).toMatchObject({ attempts: 2, body: { json: { state: "done" } } });
	});

	test("times out if no event meets until", async () => {
		const server = await answering(open(framed("queued")));
		expect((await failure({ url: server.url, poll: isDone, timeoutMs: 600 })).code).toBe("HTTP_TIMEOUT");
		await allClosed(server);
	});
});

test("gives an event that is not JSON as text", async () => {
	const { url } = await startServer((_request, response) =>
		response.writeHead(200, { "content-type": "text/event-stream" }).write("data: starting\n\ndata: all ready\n\n"),
	);
	expect((await call({ url, poll: { until: 'test("ready")' }, timeoutMs: 3000 })).body.content).toBe("all ready");
});
