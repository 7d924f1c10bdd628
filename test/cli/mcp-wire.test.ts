// What a client's library would hide: the lines themselves, and how the server ends.
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text as textOf } from "node:stream/consumers";
import { describe, expect, test, vi } from "vitest";
import { reply, startServer } from "../../test-server.ts";
import { spawnCommand } from "../support/command.ts";
import { remote } from "../support/fields.ts";
import { allClosed, cwd, files, read } from "../support/harness.ts";
import { needs } from "../support/system.ts";

const PATIENCE = { timeout: 50_000 };

const line = (id, method, params) => `${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`;
const clientInfo = { name: "test", version: "1" };
const OPENING =
	line(0, "initialize", { protocolVersion: "2025-06-18", capabilities: { elicitation: {} }, clientInfo }) +
	line(undefined, "notifications/initialized");
const calling = (id, args, more) => line(id, "tools/call", { name: "http", arguments: args, ...more });
const inVersion = (version = "2026-07-28") => ({
	_meta: {
		"io.modelcontextprotocol/protocolVersion": version,
		"io.modelcontextprotocol/clientInfo": clientInfo,
		"io.modelcontextprotocol/clientCapabilities": { elicitation: {} },
	},
});

/** `next` waits for the first message that passes a test, and `replyTo` sends a line and waits for the reply to its id. */
function startMcp() {
	const child = spawnCommand(["mcp"], { cwd });
	const [messages, lines] = [[], []];
	createInterface(child.stdout).on("line", (text) => lines.push(text) && messages.push(JSON.parse(text)));
	const ended = Promise.all([textOf(child.stderr), once(child, "close")]).then(([stderr, [exitCode]]) => ({
		stdout: lines.join("\n"),
		stderr,
		exitCode,
	}));
	const next = (holds) => vi.waitUntil(() => messages.find(holds), PATIENCE);
	const replyTo = (id, text) => {
		child.stdin.write(text);
		return next((message) => message.id === id && !message.method);
	};
	return { child, ended, messages, next, replyTo };
}

const urlOf = ({ url }) => ({ url });
const resultOf = ({ result }) => JSON.parse(result.content[0].text);

describe("a line", () => {
	test("that is malformed gets an error, with its id if that can be read, and the server goes on", async () => {
		const { messages, replyTo } = startMcp();
		const withIds = ['{"id":1}\n', line(2, "nothing"), calling(3, "text"), line(4, "tools/call")];
		const withNone = ["{not json\n", "null\n", line(null, "ping"), line(1.5, "ping")];
		await replyTo(5, [OPENING, ...withIds, ...withNone, "\r\n", calling(5, urlOf(await startServer()))].join(""));
		const ids = messages.filter(({ error }) => error).map(({ id }) => id);
		expect(ids.sort()).toEqual([1, 2, 3, 4, ...withNone.map(() => undefined)]);
	});

	test("that is a malformed response gets no answer", async () => {
		const { messages, replyTo } = startMcp();
		await replyTo(1, `${OPENING}{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":""}}\n${line(1, "ping")}`);
		expect(messages.filter(({ error }) => error)).toEqual([]);
	});

	test("that is not UTF-8 is refused", async () => {
		const [{ replyTo }, server] = [startMcp(), await startServer()];
		const text = OPENING + calling(1, { url: server.url, body: { type: "text", text: "Köln" } });
		const { error } = await replyTo(1, Buffer.from(text, "latin1"));
		expect([error?.message, server.connections]).toEqual(["the line is not UTF-8", 0]);
	});

	test("may start with a BOM", async () => {
		const { child, next } = startMcp();
		child.stdin.write(`\ufeff${OPENING}`);
		expect(await next(Boolean)).toHaveProperty("result.serverInfo.name", "pi-http");
	});

	test("needs no line end if it is the last", async () => {
		const { child, ended } = startMcp();
		child.stdin.end(OPENING + line(1, "ping").trim());
		expect((await ended).stdout).toMatch(/"id":1\b/);
	});

	test("of the server's holds none of Unicode's line ends", async () => {
		const [{ child, ended, replyTo }, text] = [startMcp(), "a\u2028b\u2029c\x85d"];
		const answer = await replyTo(1, OPENING + calling(1, urlOf(await startServer(reply(text, "text/plain")))));
		child.stdin.end();
		expect([resultOf(answer).body.content, /[\x85\u2028\u2029]/.test((await ended).stdout)]).toEqual([text, false]);
	});
});

test("an unknown protocol version is refused after the first request too, with those that the server has", async () => {
	const [{ replyTo }, server] = [startMcp(), await startServer()];
	const { result } = await replyTo(1, line(1, "server/discover", inVersion()));
	await replyTo(2, line(2, "tools/list", inVersion()));
	const { error } = await replyTo(3, calling(3, urlOf(server), inVersion("2099-01-01")));
	expect([error?.data, server.connections]).toEqual([
		{ supported: result.supportedVersions, requested: "2099-01-01" },
		0,
	]);
});

describe("a question", () => {
	const YES = { action: "accept", content: { allow: true } };

	async function asked(args) {
		const { replyTo } = startMcp();
		const { result } = await replyTo(1, calling(1, args, inVersion()));
		const [key] = Object.keys(result.inputRequests);
		const retry = (id, response) => {
			const inputResponses = response && { [key]: response };
			return replyTo(id, calling(id, args, { ...inVersion(), requestState: result.requestState, inputResponses }));
		};
		return { first: result, retry };
	}

	test("is asked again if the retry has no answer", async () => {
		const { first, retry } = await asked(remote(await startServer(undefined, { tls: true }), "a.test"));
		expect((await retry(2)).result.inputRequests).toEqual(first.inputRequests);
		expect(resultOf(await retry(3, YES)).status).toBe(200);
	});

	test("is not answered by a repeat of the answer to the one before", async () => {
		const server = await startServer(undefined, { tls: true });
		const { retry } = await asked({ ...remote(server, "a.test"), chain: [remote(server, "b.test")] });
		await retry(2, YES);
		expect([(await retry(3, YES)).error?.message, server.requests.length]).toEqual([
			expect.stringContaining("no longer waiting"),
			1,
		]);
	});

	test.each([
		["an error", { error: { code: -32603, message: "no dialog" } }],
		["a malformed result", { result: "yes" }],
	])("that is answered with %s frees its session at once", async (_name, response) => {
		const [{ child, next, replyTo }, server] = [startMcp(), await startServer(undefined, { tls: true })];
		child.stdin.write(OPENING + calling(1, { ...remote(server, "a.test"), session: "s" }));
		const { id } = await next(({ method }) => method === "elicitation/create");
		await replyTo(1, `${JSON.stringify({ jsonrpc: "2.0", id, ...response })}\n`);
		const later = await replyTo(2, calling(2, { ...urlOf(await startServer()), session: "s", timeoutMs: 10_000 }));
		expect([resultOf(later).status, server.connections]).toEqual([200, 0]);
	});
});

describe("the server's end", () => {
	test.each(["SIGTERM", "SIGINT", "closed input"])("by %s leaves no file", async (cause) => {
		if (cause !== "closed input") needs("signals");
		const { url } = await startServer((_request, response) => response.write("x"));
		const { child, ended } = startMcp();
		child.stdin.write(OPENING + calling(1, { url, download: { path: "out" } }));
		await vi.waitUntil(() => files().length > 0, PATIENCE);
		if (cause === "closed input") child.stdin.end();
		else child.kill(cause);
		expect([await ended, files()]).toEqual([expect.objectContaining({ stderr: "", exitCode: 0 }), []]);
	});

	test.each(["SIGTERM", "closed input"])("by %s logs the end of a write that was under way", async (cause) => {
		if (cause !== "closed input") needs("signals");
		const [{ child, ended }, site] = [startMcp(), await startServer(() => {})];
		child.stdin.write(OPENING + calling(1, { url: site.url, method: "POST" }));
		await vi.waitUntil(() => site.requests.length > 0, PATIENCE);
		if (cause === "closed input") child.stdin.end();
		else child.kill(cause);
		await ended;
		const log = read(join(process.env.PI_CODING_AGENT_DIR, "pi-http.log.jsonl")).trim().split("\n");
		expect(JSON.parse(log.at(-1))).toMatchObject({ via: "mcp", error: "HTTP_ABORTED", sent: true });
	});

	/** Gives a server whose client has not read 30 finished replies, and has closed its input during one more call. */
	async function closedWithUnreadReplies() {
		const site = await startServer(({ url }, response) => url === "/" && response.end("x".repeat(19_000)));
		const child = spawnCommand(["mcp"], { cwd });
		const ids = Array.from({ length: 30 }, (_, index) => index + 1);
		// The calls of a session go in order, so all the others have finished when the last one arrives.
		const inOrder = (id, url) => calling(id, { url, method: "POST", session: "s" });
		child.stdin.write(OPENING + ids.map((id) => inOrder(id, site.url)).join("") + inOrder(31, `${site.url}/last`));
		await vi.waitUntil(() => site.paths().includes("/last"), PATIENCE);
		child.stdin.end();
		await allClosed(site);
		return child;
	}

	test("by closed input waits for a slow reader to get every reply", async () => {
		needs("bufferedOutput");
		const child = await closedWithUnreadReplies();
		expect((await textOf(child.stdout)).match(/x{19000}.*\n/g)).toHaveLength(30);
	});

	test("by SIGTERM does not wait for a client that never reads", async () => {
		needs("signals");
		const child = await closedWithUnreadReplies();
		child.kill("SIGTERM");
		expect(await once(child, "exit")).toEqual([0, null]);
	});
});
