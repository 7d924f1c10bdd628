import dns from "node:dns";
import { once } from "node:events";
import net from "node:net";
import { Worker } from "node:worker_threads";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { allClosed, call, failure, output, pairs, refusal, sha256, trustCa, write } from "./test/support/harness.ts";
import { closedPortUrl, listen, reply, startRawServer, startServer } from "./test-server.ts";

describe("a request", () => {
	test("gives a compact result, and closes its connection", async () => {
		const server = await startServer(reply("hello", "text/plain"));
		expect(await call({ url: `${server.url}/a?b=1#fragment`, response: { details: "compact" } })).toEqual({
			status: 200,
			url: `${server.url}/a?b=1`,
			requestState: {
				outcome: "response_received",
				networkTransactions: 1,
				initialRequestStarted: true,
				uploadedBytes: 0,
				responseHeadersReceived: true,
			},
			headers: pairs(["content-type", "text/plain"]),
			headersOmitted: 4,
			body: { encoding: "utf8", content: "hello", bytes: 5, captureTruncated: false, outputTruncated: false },
		});
		expect(server.requests[0].headers).toEqual({
			host: `127.0.0.1:${server.port}`,
			connection: "keep-alive",
			"user-agent": "pi-http/0.5.0",
			accept: "*/*",
			"accept-encoding": "gzip, deflate, br",
		});
		await allClosed(server);
	});

	test.each([400, 404, 407, 421, 429, 500, 503])("with status %i is a result, and is sent once", async (status) => {
		const server = await startServer(reply("no", {}, status));
		const result = await call({ url: server.url, body: { type: "text", value: "x" } });
		expect(result).toMatchObject({ status, body: { content: "no" } });
		expect(server.requests).toHaveLength(1);
	});

	test("shares no connection or cookie with the next call", async () => {
		const server = await startServer(reply("", { "set-cookie": "a=1" }));
		await call({ url: server.url });
		await call({ url: server.url });
		expect(server.connections).toBe(2);
		expect(server.requests[1].headers.cookie).toBeUndefined();
	});

	test("sends the caller's Connection header, whatever the method", async () => {
		const server = await startServer();
		await call({ url: server.url, headers: pairs(["Connection", "close"]) });
		await call({ url: server.url, method: "HEAD", headers: pairs(["Connection", "keep-alive"]) });
		expect(server.requests.map(({ headers }) => headers.connection)).toEqual(["close", "keep-alive"]);
	});

	test("upper-cases any method, and posts a body by default", async () => {
		const server = await startServer();
		await call({ url: server.url, method: "propfind" });
		await call({ url: server.url, body: { type: "text", value: "" } });
		expect(server.requests.map(({ method }) => method)).toEqual(["PROPFIND", "POST"]);
	});

	test.each([
		["/s?sig=a%2Fb+c&x='y'&z=[1]&&e=", {}, "/s?sig=a%2Fb+c&x='y'&z=[1]&&e="],
		[
			"/é b?q=é b\t",
			{ query: pairs(["t", "a&b c"], ["t", "é'"], ["e", ""]) },
			"/%C3%A9%20b?q=%C3%A9%20b&t=a%26b%20c&t=%C3%A9%27&e=",
		],
		["/a\r\nX: y", {}, "/a%0D%0AX:%20y"],
		["/a/./b/../c/..", {}, "/a/"],
		["/a/../../b//c", { pathAsIs: true }, "/a/../../b//c"],
		["/$HOME/~/{{x}}", {}, "/$HOME/~/{{x}}"],
		["?a=1", {}, "/?a=1"],
		["/ignored", { requestTarget: "http://api.test/x?y" }, "http://api.test/x?y"],
	])("for %j sends the right target", async (path, extra, target) => {
		const server = await startServer();
		await call({ url: server.url + path, ...extra });
		expect(server.requests[0].url).toBe(target);
	});

	test("keeps the case, order, repeats and UTF-8 of headers, which replace defaults", async () => {
		const server = await startServer();
		const given = [
			["X-a", "1"],
			["accept", "text/csv"],
			["X-A", ""],
			["X-Name", "café 文"],
		];
		await call({ url: server.url, headers: pairs(...given) });
		const { lines, headers } = server.requests[0];
		expect(lines.slice(-4).map(([name, value]) => [name, Buffer.from(value, "latin1").toString()])).toEqual(given);
		expect(headers.accept).toBe("text/csv");
	});

	test.each([
		[{ type: "basic", username: "zoë", password: "a:b" }, `Basic ${Buffer.from("zoë:a:b").toString("base64")}`],
		[{ type: "basic", username: "key", password: "" }, "Basic a2V5Og=="],
		[{ type: "bearer", token: "abc" }, "Bearer abc"],
	])("sends auth %j", async (auth, header) => {
		const server = await startServer();
		await call({ url: server.url, auth });
		expect(server.requests[0].headers.authorization).toBe(header);
	});
});

describe("detail levels", () => {
	test("standard adds timing, transfer and the hash", async () => {
		const server = await startServer(reply("hello"));
		const result = await call({
			url: server.url,
			delayMs: 20,
			body: { type: "text", value: "abc" },
			response: { details: "standard" },
		});
		expect(result).toMatchObject({
			statusText: "OK",
			redirectCount: 0,
			body: { sha256: sha256("hello"), hashScope: "full" },
		});
		expect(result.transfer).toEqual({ uploadedBytes: 3, receivedBytes: 5, decodedBytes: 5 });
		expect(result.timing).toEqual({ delayMs: 20, firstByteMs: expect.any(Number), totalMs: expect.any(Number) });
		expect(result.timing.totalMs).toBeGreaterThan(result.timing.firstByteMs);
		expect(result).not.toHaveProperty("request");
	});

	test("diagnostic shows the request without its credentials", async () => {
		const server = await startServer();
		const result = await call({
			url: server.url,
			auth: { type: "bearer", token: "hidden-1" },
			cookies: { value: "a=hidden-2" },
			headers: pairs(["X-Api-Key", "hidden-3"], ["X-Trace", "é"]),
			response: { details: "diagnostic" },
		});
		expect(JSON.stringify(result)).not.toContain("hidden");
		expect(result.request.headers).toEqual(
			expect.arrayContaining(pairs(["Authorization", "[redacted]"], ["X-Trace", "é"])),
		);
		expect(result).toMatchObject({ redirects: [], tls: null });
	});

	test("details repeat the result without its body", async () => {
		const server = await startServer(reply("only once"));
		const { details } = await output({ url: server.url });
		expect(details).toMatchObject({ status: 200, body: { bytes: 9 } });
		expect(JSON.stringify(details)).not.toContain("only once");
	});
});

describe("time", () => {
	const silentListener = () => listen(net.createServer((socket) => socket.resume()));

	/** Each stalls a call in one phase, and calls `reached` once it is there. */
	const STALLS = {
		async resolve(reached) {
			vi.spyOn(dns, "lookup").mockImplementation(reached);
			return { args: { url: "http://stalled.test" }, outcome: "not_sent" };
		},
		async connect(reached) {
			// A listener whose thread is blocked, and whose queue is full, completes no more connections.
			const listener = new Worker(
				`const server = require("net").createServer().listen({ host: "127.0.0.1", port: 0, backlog: 1 }, () => {
					require("worker_threads").parentPort.postMessage(server.address().port);
					Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
				});`,
				{ eval: true },
			);
			const [port] = await once(listener, "message");
			const queued = Array.from({ length: 4 }, () => net.connect(port, "127.0.0.1").on("error", () => {}));
			await once(queued[0], "connect");
			onTestFinished(() => Promise.all([...queued.map((socket) => socket.destroy()), listener.terminate()]));
			setTimeout(reached, 200);
			return { args: { url: `http://127.0.0.1:${port}` }, outcome: "not_sent" };
		},
		async proxy(reached) {
			const server = await startRawServer(reached);
			return { server, args: { url: "https://api.test", connection: { proxy: server.url } }, outcome: "not_sent" };
		},
		async tls(reached) {
			const server = await startRawServer(reached);
			return { server, args: { url: server.url.replace("http", "https") }, outcome: "not_sent" };
		},
		async upload(reached) {
			const server = await startRawServer((socket) => reached(socket.pause()));
			const body = { type: "file", path: write("large", Buffer.alloc(48 << 20)) };
			return { args: { url: server.url, body }, outcome: "sent_no_response" };
		},
		async headers(reached) {
			const server = await startServer(reached);
			return { server, args: { url: server.url }, outcome: "sent_no_response" };
		},
		async body(reached) {
			const server = await startServer((_request, response) => response.write("so far", () => setTimeout(reached, 50)));
			return { server, args: { url: server.url }, outcome: "response_received" };
		},
		async download(reached) {
			const stall = await STALLS.body(reached);
			return { ...stall, args: { ...stall.args, download: { path: "file" } } };
		},
	};

	test.each(Object.keys(STALLS))("a timeout in phase %s tells what was sent, and closes the socket", async (phase) => {
		const { server, args, outcome } = await STALLS[phase](() => {});
		expect(await failure({ ...args, timeoutMs: 400 })).toMatchObject({
			code: "HTTP_TIMEOUT",
			phase,
			requestState: { outcome },
		});
		if (server) await allClosed(server);
	});

	test.each(Object.keys(STALLS))("an abort in phase %s tells what was sent, and closes the socket", async (phase) => {
		const controller = new AbortController();
		const { server, args, outcome } = await STALLS[phase](() => setImmediate(() => controller.abort()));
		expect(await failure(args, { signal: controller.signal })).toMatchObject({
			code: "HTTP_ABORTED",
			phase,
			requestState: { outcome },
		});
		if (server) await allClosed(server);
	});

	test.each(["resolve", "connect", "proxy", "tls"])("connectTimeoutMs covers phase %s", async (phase) => {
		const { args } = await STALLS[phase](() => {});
		const error = await failure({ ...args, connection: { ...args.connection, connectTimeoutMs: 200 } });
		expect(error).toMatchObject({ code: "HTTP_TIMEOUT", phase, message: expect.stringContaining("connectTimeoutMs") });
	});

	test("connectTimeoutMs does not cover the answer", async () => {
		const server = await startServer((_request, response) => setTimeout(() => response.end(), 700), { tls: true });
		expect(await call({ url: server.url, tls: trustCa(), connection: { connectTimeoutMs: 500 } })).toMatchObject({
			status: 200,
		});
	});

	test("the delay does not count towards the timeout", async () => {
		const server = await startServer();
		const { timing } = await call({ url: server.url, delayMs: 700, timeoutMs: 600, response: { details: "standard" } });
		expect(timing.totalMs).toBeGreaterThanOrEqual(699);
	});

	test("an abort before or in the delay sends nothing", async () => {
		const server = await silentListener();
		expect(await refusal({ url: server.url }, { signal: AbortSignal.abort() })).toMatchObject({ code: "HTTP_ABORTED" });
		const error = await failure({ url: server.url, delayMs: 600_000 }, { signal: AbortSignal.timeout(200) });
		expect(error).toMatchObject({ code: "HTTP_ABORTED", phase: "delay", requestState: { outcome: "not_sent" } });
		expect(server.connections).toBe(0);
	});

	test("a timeout on a stream gives what had arrived", async () => {
		const { args } = await STALLS.body(() => {});
		const { response } = await failure({ ...args, timeoutMs: 400 });
		expect(response).toMatchObject({ status: 200, body: { content: "so far", captureTruncated: true } });
	});

	test.each([
		["a call has 30 s in all", {}, "timeoutMs ran out after 30000 ms"],
		["a download has 30 s between bytes", { download: { path: "file" } }, "no byte moved for 30000 ms"],
	])("by default %s", async (_title, extra, message) => {
		const realTimeout = setTimeout;
		vi.spyOn(globalThis, "setTimeout").mockImplementation((run, ms, ...rest) =>
			realTimeout(run, ms === 30_000 ? 600 : ms, ...rest),
		);
		const server = await startServer((_request, response) => {
			for (let drip = 0; drip < 12; drip++) realTimeout(() => response.write("x"), drip * 100);
		});
		const error = await failure({ url: server.url, response: { details: "standard" }, ...extra });
		expect(error.message).toBe(message);
		expect(error.response.transfer.receivedBytes === 12).toBe("download" in extra);
	});
});

describe("failures", () => {
	test("a name that does not resolve", async () => {
		vi.spyOn(dns, "lookup").mockImplementation((host, _options, done) =>
			setImmediate(done, Object.assign(new Error(`getaddrinfo ENOTFOUND ${host}`), { code: "ENOTFOUND" })),
		);
		const error = await failure({ url: "http://missing.test" });
		expect(error).toMatchObject({ code: "HTTP_DNS_FAILED", phase: "resolve", causeCode: "ENOTFOUND" });
		expect(error.message).toContain("missing.test");
	});

	test("a refused connection says that a proxy variable was not used, and not its value", async () => {
		vi.stubEnv("HTTPS_PROXY", "http://user:hidden@127.0.0.1:1");
		const error = await failure({ url: await closedPortUrl() });
		expect(error).toMatchObject({
			code: "HTTP_CONNECT_FAILED",
			causeCode: "ECONNREFUSED",
			requestState: { outcome: "not_sent" },
		});
		expect(error.message).toContain("HTTPS_PROXY is set but was not used");
		expect(error.message).toContain(`"proxy": "env" in the user's pi-http.json`);
		expect(error.message).not.toContain("hidden");
	});

	test("a close with no answer is not retried", async () => {
		const server = await startRawServer("");
		const error = await failure({ url: server.url });
		expect(error).toMatchObject({ code: "HTTP_REQUEST_FAILED", requestState: { outcome: "sent_no_response" } });
		expect(server.connections).toBe(1);
	});

	test.each([
		["two lengths", "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nxy", /different Content-Length/],
		["a cut head", "HTTP/1.1 200 OK\r\nContent-Le", /before the end of its headers/],
		["a bare 101", "HTTP/1.1 101 OK\r\n\r\n", /switched protocols/],
		["another protocol", "SSH-2.0-OpenSSH\r\n", /not valid HTTP/],
		["an upgrade", "HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: x\r\n\r\n", /switched protocols/],
		["a cut body", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nabc", /cut short/],
		["a cut chunked body", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n", /cut short/],
		[
			"a cut chunked body that closes",
			"HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n3\r\nabc\r\n",
			/./,
		],
	])("%s is a failed response", async (_title, bytes, message) => {
		const server = await startRawServer(bytes);
		expect(await failure({ url: server.url })).toMatchObject({
			code: "HTTP_RESPONSE_FAILED",
			message: expect.stringMatching(message),
		});
	});

	test("a body with no length is whole after a close, and cut after a reset", async () => {
		const head = "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.0 200 OK\r\n\r\nabc";
		const closing = await startRawServer(head);
		const result = await call({ url: closing.url, response: { details: "diagnostic" } });
		expect(result).toMatchObject({ status: 200, body: { content: "abc" } });
		const resetting = await startRawServer((socket) =>
			socket.write(head, () => setTimeout(() => socket.resetAndDestroy(), 100)),
		);
		const error = await failure({ url: resetting.url });
		expect(error).toMatchObject({
			code: "HTTP_RESPONSE_FAILED",
			causeCode: "ECONNRESET",
			response: { body: { content: "abc" } },
		});
	});
});
