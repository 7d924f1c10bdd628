import { mkdirSync, renameSync } from "node:fs";
import net from "node:net";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Connections, Transport } from "../../pi-transport.ts";
import { Journal } from "../../request/journal.ts";
import { planConnection } from "../../request/plan/connection.ts";
import { Deadline } from "../../support/deadline.ts";
import { Issues } from "../../support/issues.ts";
import { parseUrl } from "../../support/url.ts";
import { listen, redirecting, startProxy, startServer, via } from "../../test-server.ts";
import { ca, clientIdentity } from "../support/certificates.ts";
import { allClosed, call, counted, cwd, failure, pairs, trustCa, write } from "../support/harness.ts";

const OK = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";
const OK_AND_KEPT = OK.replace("\r\n", "\r\nConnection: keep-alive\r\n");
const numbers = (count) => Array.from({ length: count }, (_, index) => String(index + 1));
const statusesOf = ({ results }) => results.map(({ status }) => status);

/** Calls `answer` for each request, with how many its connection has had before. */
async function startTcpServer(answer) {
	const requests = [];
	const serve = (socket) => {
		let earlier = 0;
		socket.on("data", (data) => {
			requests.push(String(data).split(" ", 2).join(" "));
			answer(socket, earlier++);
		});
	};
	return Object.assign(await listen(net.createServer(serve)), { requests });
}

const startOneAtATimeServer = () => {
	let turn = Promise.resolve();
	return listen(
		net.createServer((socket) => {
			const closed = new Promise((resolve) => socket.on("close", resolve));
			turn = turn.then(() => socket.on("data", () => socket.write(OK))).then(() => closed);
		}),
	);
};

/** One tool call's connections, on which a test sends rows itself, so as to choose when each goes. */
function openRows() {
	const connections = new Connections();
	onTestFinished(() => connections.close());
	function send(target, signal) {
		const url = parseUrl(target, false);
		const plan = { ...planConnection({ url: target }, { cwd, settings: {} }, new Issues()), firstSite: url.site };
		const hop = { method: "GET", url, headers: [] };
		const transport = new Transport(connections, plan, new Deadline(() => "headers", signal), false);
		return transport.send(new Journal().add({ reason: "first", hop }, hop)).then(async ({ body }) => {
			return Buffer.concat(await Array.fromAsync(body)).toString();
		});
	}
	return { connections, send };
}

describe("one connection serves", () => {
	test.each(["1.1", "2"])("a chain of reads and writes over HTTP/%s, and ends with the call", async (httpVersion) => {
		const server = await startServer(undefined, { tls: true, h2: true });
		const step = (method) => ({ url: server.url, method, tls: trustCa(), connection: { httpVersion } });
		const result = await call({ ...step("GET"), chain: ["POST", "DELETE", "GET"].map(step) });
		expect([statusesOf(result), server.connections]).toEqual([[200, 200, 200, 200], 1]);
		await allClosed(server);
	});

	test("30 writes to a server that says keep-alive", async () => {
		const server = await startServer(undefined, { tls: true });
		await call({ url: `${server.url}/{{item}}`, method: "POST", each: numbers(30), tls: trustCa() });
		expect([server.requests.length, server.connections]).toEqual([30, 1]);
	});

	test("pages from a server that does not say keep-alive", async () => {
		const server = await startTcpServer((socket, earlier) => {
			const link = earlier < 4 ? `Link: </${earlier}>; rel=next\r\n` : "";
			socket.write(`HTTP/1.1 200 OK\r\n${link}Content-Type: application/json\r\nContent-Length: 3\r\n\r\n ${earlier} `);
		});
		const { body } = await call({ url: server.url, pages: { max: 10 } });
		expect([body.json, server.connections]).toEqual([[0, 1, 2, 3, 4], 1]);
	});

	test("a poll", async () => {
		const server = await startServer((_request, response) => response.end(String(server.requests.length)));
		await call({ url: server.url, poll: { until: ". == 3", everyMs: 100 } });
		expect([server.requests.length, server.connections]).toEqual([3, 1]);
	});

	test("HEAD requests", async () => {
		const server = await startServer((_request, response) => response.writeHead(200, { "content-length": 9 }).end());
		await call({ url: server.url, method: "HEAD", chain: [{ url: server.url, method: "HEAD" }] });
		expect([server.requests.length, server.connections]).toEqual([2, 1]);
	});

	test("requests with different Host headers", async () => {
		const server = await startServer(undefined, { tls: true });
		const to = (host) => ({ url: server.url, tls: trustCa(), headers: pairs(["Host", host]) });
		await call({ ...to("a.test"), chain: [to("b.test")] });
		expect([server.requests.length, server.connections]).toEqual([2, 1]);
	});
});

describe("a new connection is made", () => {
	test.each([
		["after Connection: close", OK.replace("\r\n", "\r\nConnection: close\r\n")],
		["after HTTP/1.0", OK.replace("1.1", "1.0")],
		["after a head that was mended", OK.replaceAll("\r\n", "\n")],
		["after bytes beyond the body", `${OK}ay`],
	])("%s", async (_title, answer) => {
		const server = await startTcpServer((socket) => socket.write(answer));
		const result = await call({ url: server.url, chain: [{ url: server.url }] });
		expect([statusesOf(result), server.connections]).toEqual([[200, 200], 2]);
	});

	test.each([
		["a POST, if the server did not say keep-alive", OK, { method: "POST" }],
		["a GET that names DELETE, likewise", OK, { headers: pairs(["X-HTTP-Method-Override", "DELETE"]) }],
		["a POST, if it said so over a second ago", OK_AND_KEPT, { method: "POST", delayMs: 1100 }],
	])("for %s", async (_title, answer, second) => {
		const server = await startTcpServer((socket) => socket.write(answer));
		const result = await call({ url: server.url, chain: [{ url: server.url, ...second }] });
		expect([statusesOf(result), server.connections]).toEqual([[200, 200], 2]);
	});

	const identity = () => ({ clientCert: write("me.pem", clientIdentity.cert + clientIdentity.key) });
	test.each([
		["CA", () => ({ tls: { caFile: write("two.pem", ca.cert + clientIdentity.cert) } })],
		["client certificate", () => ({ tls: { ...trustCa(), ...identity() } })],
		["insecure", () => ({ tls: { ...trustCa(), insecure: true } })],
		["HTTP version", () => ({ connection: { httpVersion: "2" } })],
		["IP version", () => ({ connection: { ipVersion: "4" } })],
		["address", () => ({ connection: { resolve: [{ host: "localhost", address: "127.0.0.1" }] } })],
		["connectTo", () => ({ connection: { connectTo: [{ host: "localhost", toHost: "127.0.0.1" }] } })],
		["proxy", async () => ({ connection: { proxy: (await startProxy()).url } })],
	])("for another %s", async (_title, change) => {
		const server = await startServer(undefined, { tls: true });
		const first = { url: `https://localhost:${server.port}`, tls: trustCa() };
		const result = await call({ ...first, chain: [{ ...first, ...(await change()) }] });
		expect([statusesOf(result), server.connections]).toEqual([[200, 200], 2]);
		expect(server.requests[1].socket.isSessionReused?.()).toBeFalsy();
	});

	test("for other credentials of the same proxy", async () => {
		const [server, proxy] = [await startServer(undefined, { tls: true }), await startProxy()];
		const as = (user) => ({
			url: server.url,
			tls: trustCa(),
			connection: { proxy: proxy.url.replace("//", `//${user}:password@`) },
		});
		await call({ ...as("ann"), chain: [as("ann"), as("bob")] });
		expect([server.requests.length, proxy.connections]).toEqual([3, 2]);
	});

	test("when the client certificate was shown, and a redirect may not show it", async () => {
		const server = await startServer(undefined, { tls: { requestCert: true, rejectUnauthorized: false } });
		const [other, tls] = [await startServer(redirecting), { ...trustCa(), ...identity() }];
		const url = `https://localhost:${server.port}`;
		await call({ url, tls, chain: [{ url: via(other, url), tls }] });
		expect(server.requests.map(({ clientName }) => clientName)).toEqual(["test client", undefined]);
	});
});

describe("when a reused connection turns out closed", () => {
	const startDropper = (drop) =>
		startTcpServer((socket, earlier) => (earlier === 0 ? socket.write(OK_AND_KEPT) : drop(socket)));

	test.each([
		["a close", (socket) => socket.end()],
		["a reset", (socket) => socket.resetAndDestroy()],
	])("by %s, a read is sent again, and counted", async (_title, drop) => {
		const server = await startTcpServer((socket, earlier) => {
			if (server.requests.length === 1) socket.write("HTTP/1.1 302 Found\r\nLocation: /b\r\nContent-Length: 0\r\n\r\n");
			else if (earlier === 0) socket.write(OK);
			else drop(socket);
		});
		expect(await counted({ url: `${server.url}/a` })).toMatchObject([{ status: 200 }, 3]);
		expect(server.requests).toEqual(["GET /a", "GET /b", "GET /b"]);
	});

	test("by GOAWAY, a read is sent again", async () => {
		const answer = ({ stream }, response) =>
			stream.id === 1 ? response.end("ok") : stream.on("error", () => {}).session.goaway(0, 1);
		const server = await startServer(answer, { tls: true, h2: true, early: true });
		const step = { url: server.url, tls: trustCa(), connection: { httpVersion: "2" } };
		expect([statusesOf(await call({ ...step, chain: [step] })), server.connections]).toEqual([[200, 200], 2]);
	});

	test("a read is sent again only once", async () => {
		const server = await startTcpServer((socket) => (server.requests.length === 1 ? socket.write(OK) : socket.end()));
		const { results } = await call({ url: server.url, chain: [{ url: server.url }] });
		expect([results[1].error.code, server.requests.length]).toEqual(["HTTP_REQUEST_FAILED", 3]);
	});

	test.each([
		["a write", "POST", ""],
		["a read that got a part of a head", "GET", "HTTP/1.1 2"],
		["a read that got an interim response", "GET", "HTTP/1.1 103 Early Hints\r\n\r\n"],
	])("%s is not sent again", async (_title, method, lastWords) => {
		const server = await startDropper((socket) => socket.end(lastWords));
		const { results } = await call({ url: server.url, chain: [{ url: server.url, method }] });
		expect([results[1].error.requestState.outcome, server.requests.length]).toEqual(["sent_no_response", 2]);
	});

	test("while idle, a write goes on a new one", async () => {
		const server = await startTcpServer((socket) => socket.end(OK_AND_KEPT));
		const result = await call({ url: server.url, chain: [{ url: server.url, method: "POST", delayMs: 200 }] });
		expect([statusesOf(result), server.requests]).toEqual([
			[200, 200],
			["GET /", "POST /"],
		]);
	});
});

describe("a redirect's body", () => {
	/** Its connections take a while to open, as over a real network. */
	async function startFarServer(finishRedirect) {
		const answer = ({ url }, response) => {
			if (url === "/end") return response.end("ok");
			response.writeHead(302, { location: "/end", "content-length": 5 }).flushHeaders();
			finishRedirect(response);
		};
		const server = await startServer(answer, { tls: { SNICallback: (_name, done) => setTimeout(done, 500) } });
		return Object.assign(server, { url: `https://localhost:${server.port}` });
	}

	test("that comes just after its head does not cost the connection", async () => {
		const server = await startFarServer((response) => setTimeout(() => response.end("moved"), 20));
		expect([(await call({ url: server.url, tls: trustCa() })).status, server.connections]).toEqual([200, 1]);
	});

	test("that never comes is given up", async () => {
		const server = await startFarServer(() => {});
		expect([(await call({ url: server.url, tls: trustCa() })).status, server.connections]).toEqual([200, 2]);
	});
});

describe("rows in flight together", () => {
	test("each get their own reply, on no more connections than there are rows at a time", async () => {
		const server = await startServer(({ url }, response) => setTimeout(() => response.end(url), url.length));
		const { send } = openRows();
		const paths = numbers(6).map((row) => `/${row.repeat(row)}`);
		for (const _round of numbers(3))
			expect(await Promise.all(paths.map((path) => send(server.url + path)))).toEqual(paths);
		expect(server.connections).toBe(6);
	});

	test("are not disturbed by the abort of another, even of one that used their connection before", async () => {
		const waiting = new Map();
		const server = await startServer(({ url }, response) =>
			url === "/" ? response.end() : waiting.set(url, response),
		);
		const [{ send }, abort] = [openRows(), new AbortController()];
		await send(server.url, abort.signal);
		const kept = send(`${server.url}/kept`);
		const aborted = send(`${server.url}/aborted`, abort.signal);
		await vi.waitFor(() => expect(waiting.size).toBe(2));
		abort.abort();
		await expect(aborted).rejects.toMatchObject({ code: "HTTP_ABORTED" });
		await vi.waitFor(() => expect(server.sockets.size).toBe(1));
		waiting.get("/kept").end("whole");
		expect([await kept, server.connections]).toEqual(["whole", 2]);
	});

	test("end when the connections are closed, also in a handshake", async () => {
		const server = await startTcpServer(() => {});
		const { connections, send } = openRows();
		const rows = Promise.allSettled([send(server.url), send(server.url.replace("http", "https"))]);
		await vi.waitFor(() => expect(server.requests).toHaveLength(2));
		connections.close();
		expect((await rows).map(({ status }) => status)).toEqual(["rejected", "rejected"]);
		await allClosed(server);
	});
});

describe("idle connections", () => {
	test("stay few, however many hosts a job has", async () => {
		const server = await startServer();
		const { send } = openRows();
		for (const host of numbers(40)) await send(`http://host${host}.localhost:${server.port}`);
		await vi.waitFor(() => expect(server.sockets.size).toBe(12));
	});

	test("do not keep a write from a server that serves one connection at a time", async () => {
		const { url } = await startOneAtATimeServer();
		expect(statusesOf(await call({ url, chain: [{ url, method: "POST", delayMs: 400, timeoutMs: 4000 }] }))).toEqual([
			200, 200,
		]);
	});

	test("nor the rows that wait behind them", async () => {
		const [{ url }, { send }] = [await startOneAtATimeServer(), openRows()];
		expect(await Promise.all([send(url), send(url), send(url)])).toEqual(["ok", "ok", "ok"]);
	});
});

test("the diagnostics of a reused connection have its facts, this request's bytes, and no handshake times", async () => {
	const server = await startServer(undefined, { tls: true });
	const step = { url: server.url, tls: trustCa(), response: { details: "diagnostic" } };
	const [first, second, third] = (await call({ ...step, chain: [step, step] })).results;
	expect([first.timing.tlsMs, second.tls, second.connection]).toEqual([
		expect.any(Number),
		first.tls,
		first.connection,
	]);
	expect(second.timing).toMatchObject({ dnsMs: null, connectMs: null, tlsMs: null });
	expect(second.transfer.wireBytesReceived).toBeLessThan(first.transfer.wireBytesReceived);
	expect(third.transfer).toEqual(second.transfer);
});

describe.skipIf(process.platform === "win32")("a unix socket in a project with a long path", () => {
	const longFolder = () => {
		const folder = join(cwd, "p".repeat(113));
		mkdirSync(folder);
		return folder;
	};
	const args = { url: "http://docker/", connection: { socketPath: "a.sock" } };

	test("is reached", async () => {
		const folder = longFolder();
		await startServer(undefined, { socketPath: join(cwd, "a.sock") });
		renameSync(join(cwd, "a.sock"), join(folder, "a.sock"));
		expect((await call(args, { cwd: folder })).status).toBe(200);
	});

	test("is named by its own path when it is missing", async () => {
		const folder = longFolder();
		expect((await failure(args, { cwd: folder })).message).toContain(`ENOENT ${join(folder, "a.sock")}`);
	});
});
