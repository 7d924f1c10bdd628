import { stripVTControlCharacters } from "node:util";
import { initTheme } from "@mariozechner/pi-coding-agent";
import { visibleWidth } from "@mariozechner/pi-tui";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { redirecting, reply, startRawServer, startServer, via } from "../../test-server.ts";
import { cwd, output, property, trustCa, write } from "../support/harness.ts";
import { userList } from "../support/samples.ts";
import { tool } from "../support/tool.ts";

initTheme("dark");
const theme = {
	fg: (colour, text) => (/success|error/.test(colour) ? `<${colour}>${text}` : text),
	bold: (text) => text,
};
const plain = (lines) => lines.map(stripVTControlCharacters).join("\n");
const drawCall = (args, width = 120) => tool.renderCall(args, theme, { executionStarted: true }).render(width);
const drawResult = (result, expanded = false, width = 200) =>
	tool.renderResult(result, { expanded }, theme, { toolCallId: result.toolCallId }).render(width);
const resultOf = (args) =>
	output(args).catch(({ message }) => ({
		content: [{ type: "text", text: message }],
		details: {},
		toolCallId: "call",
	}));
const shown = async (args, expanded) => plain(drawResult(await resultOf(args), expanded));

describe("the call", () => {
	test.each([
		[{}, "http GET …"],
		[
			{ url: "http://a.test/x", body: { type: "json" }, response: { jq: ".a" } },
			"http POST http://a.test/x json · jq .a",
		],
		[{ url: "http://a.test", method: "put", body: { type: "file", path: "a.bin" } }, "http PUT http://a.test ← a.bin"],
		[{ url: "http://a.test", download: { path: "out" }, auth: { token: "hidden" } }, "http GET http://a.test → out"],
		[
			{ url: "http://me:hidden@a.test:80/?api_key=hidden&page=2&token={{t}}" },
			"http GET http://[redacted]@a.test:80/?api_key=[redacted]&page=2&token={{t}}",
		],
		[{ url: "http://me:hidd" }, "http GET http://[redacted]"],
		[{ url: "http://a.test:80" }, "http GET http://a.test:80"],
	])("%j is %j", (args, line) => {
		expect(plain(drawCall(args))).toBe(line);
	});

	test("is one line that fits, whatever has streamed in so far", async () => {
		const any = fc.jsonValue({ stringUnit: "binary", maxDepth: 2 });
		const group = fc.oneof(any, fc.record({ type: any, path: any, jq: any }));
		const args = fc.oneof(
			any,
			fc.record({ url: any, method: any, query: any, body: group, download: group, response: group }),
		);
		const holds = (value, width) =>
			drawCall(value, width).length === 1 && visibleWidth(drawCall(value, width)[0]) <= width;
		await fc.assert(fc.property(args, fc.integer({ min: 10, max: 130 }), holds), property(500));
	});
});

describe("the result", () => {
	test.each(["minimal", "compact"])(
		"%s, collapsed, has the status, time, size, type and a few exact lines",
		async (details) => {
			const server = await startServer(
				reply(`{"id":12345678901234567891,"empty":{},"text":"a,{b}","list":${userList(1)}}`, "application/json"),
			);
			expect(await shown({ url: server.url, response: { details } })).toMatch(
				/^<success>200 OK [\d.]+ ms · \d+ B · application\/json\n\{\n {2}"id": 12345678901234567891,\n {2}"empty": \{\},\n {2}"text": "a,\{b\}",\n.*\n.*\n\.\.\. \(\d+ more lines,.*expand\)$/,
			);
		},
	);

	test("expanded has redirects, headers and timings, with cookies hidden", async () => {
		const server = await startServer(redirecting);
		const text = await shown(
			{ url: via(server, "/end?cookie=id%3Dab%2563d"), response: { details: "diagnostic" } },
			true,
		);
		for (const part of [
			"1 redirect",
			"302 GET http://",
			"set-cookie: id=[redacted]",
			"timing firstByte",
			"HTTP/1.1 · 127.0.0.1",
			"\nok",
		])
			expect(text).toContain(part);
	});

	test("that 0.2 left in a transcript still shows", () => {
		const facts = { status: 200, url: "http://a.test/", requestState: { outcome: "response_received" }, headers: [] };
		const body = { encoding: "utf8", bytes: 8, captureTruncated: false, outputTruncated: false };
		const content = [{ type: "text", text: JSON.stringify({ ...facts, body: { ...body, content: '{"id":7}' } }) }];
		const details = { ...facts, body, display: { elapsedMs: 12, statusText: "OK", contentType: "application/json" } };
		expect(plain(drawResult({ content, details }))).toBe(
			'<success>200 OK 12 ms · 8 B · application/json\n{\n  "id": 7\n}',
		);
	});

	test("over unverified TLS says so, and over verified TLS does not", async () => {
		const { url } = await startServer(undefined, { tls: true });
		expect(await shown({ url, tls: { insecure: true } })).toMatch(/^200 OK.*\nunverified TLS/);
		expect(await shown({ url, tls: trustCa() })).not.toContain("unverified");
	});

	test("whose expect did not hold says so, and is not drawn as a success", async () => {
		const { url } = await startServer(reply('{"ok":false}', "application/json"));
		expect(await shown({ url, expect: ".ok" })).toMatch(/^<error>200 OK.*\nexpect did not hold\n/);
		expect(await shown({ url, expect: ".ok == false" })).toMatch(/^<success>200 OK.*\n\{/);
	});

	test("shows where a download or a large body went", async () => {
		const { url } = await startServer(reply(userList(1000)));
		expect(await shown({ url, download: { path: "out" } })).toContain(`saved ${cwd}/out`);
		expect(await shown({ url })).toContain(`saved ${cwd}/.pi-http-results/http-body-`);
	});

	test("of an error has its code, each issue or the cause, and whether it was sent", async () => {
		expect(await shown({ url: "x", timeoutMs: -1 })).toMatch(
			/^<error>HTTP_INVALID_URL not sent.*\nurl must start.*\ntimeoutMs must be at least 1$/,
		);
		expect(await shown({ url: (await startRawServer("")).url })).toMatch(
			/HTTP_REQUEST_FAILED sent, no response.*\n.*closed \(UND_ERR_SOCKET\)/,
		);
		expect(await shown({ url: `${via(await startServer(redirecting), "#self")}&token=hidden` })).toMatch(
			/LOOP.*token=\[redacted\]/s,
		);
		expect(plain(drawResult({ content: [{ type: "text", text: "blocked by a hook" }] }))).toBe("blocked by a hook");
	});

	test("lets no text from a server drive the terminal, or overflow it", async () => {
		const hostile = "\x1b]0;title\x07\x1b[2J\x1b[31m\x9b1A\x1bPq\x1b\\\r\b\u202e\x1b]52;c;aGk=\x1b\\文文\t".repeat(9);
		const header = Buffer.from("\u009b2J\u202e").toString("latin1");
		for (const body of [hostile, JSON.stringify({ [hostile]: hostile })]) {
			const server = await startRawServer(
				`HTTP/1.1 200 ${header}\r\nContent-Type: text/${header}\r\nX: ${header}\r\n\r\n${Buffer.from(body).toString("latin1")}`,
			);
			for (const response of [{ mode: "text" }, { mode: "text", jq: "keys[0] | error" }]) {
				const result = await resultOf({ url: server.url, response });
				for (const line of [...drawResult(result, false, 60), ...drawResult(result, true, 60)]) {
					// Only the highlighter's own colours may remain.
					const rest = line.replaceAll("\x1b", "␛").replace(/␛\[(38;[\d;]+|39|0)m/g, "");
					expect([/[␛\p{Cc}\u202e]/u.test(rest), visibleWidth(line) <= 60]).toEqual([false, true]);
				}
			}
		}
	});
});

describe("the request as it was sent", () => {
	const withSecret = (url) => ({
		url: `${url}/a?key={{key}}`,
		auth: { type: "bearer", token: "{{key}}" },
		cookies: { value: "sid=c0nceal-cookie" },
		body: { type: "json", value: { key: "{{key}}" } },
		secrets: [{ name: "key", file: write("key", "c0nceal-this-key") }],
	});

	test.each([
		["a result", startServer, /> \{"key":"\{\{key\}\}"\}\n<success>200/],
		["an error", () => startRawServer(""), /> \{"key":"\{\{key\}\}"\}\n<error>HTTP_REQUEST_FAILED/],
	])("is above %s when expanded, with secrets by name", async (_name, start, end) => {
		const { url } = await start();
		const result = await resultOf(withSecret(url));
		const text = plain(drawResult(result, true));
		for (const part of [`> POST ${url}/a?key={{key}}\n`, "> Authorization: Bearer {{key}}\n", end])
			expect(text).toMatch(part);
		expect(text).not.toContain("c0nceal");
		expect(plain(drawResult(result))).not.toContain("Authorization");
	});
});

describe("a chain or an each", () => {
	const failingAt = (path) => startServer(({ url }, response) => response.writeHead(url === path ? 500 : 200).end());

	test("has a line for each request, and counts what was not sent", async () => {
		const { url } = await failingAt("/2");
		expect(await shown({ url: `${url}/1`, chain: [{ url: "/2", method: "PUT" }, { url: "/3" }] })).toMatch(
			/^<success>200 .* GET \S+\/1\n<error>500 .* PUT \S+\/2\n2 requests · 1 not sent/,
		);
	});

	test("that is long still shows its failure", async () => {
		const { url } = await failingAt("/i");
		expect(await shown({ url: `${url}/{{item}}`, each: [..."abcdefghi"] })).toMatch(
			/<error>500 .*\n9 requests.*3 not shown/,
		);
	});

	test("shows each request that has ended while the next is waiting", async () => {
		const seen = Promise.withResolvers();
		const server = await startServer(async ({ url }, response) => response.end(url === "/3" ? await seen.promise : ""));
		const onUpdate = (update) => /GET \S+\/1\n.*GET \S+\/2\n/.test(plain(drawResult(update))) && seen.resolve("seen");
		const { content } = await output(
			{ url: `${server.url}/{{item}}`, each: ["1", "2", "3"], timeoutMs: 10_000 },
			{ onUpdate },
		);
		expect(content[0].text).toContain("seen");
	});
});

describe("progress", () => {
	test("of a stream has its latest event", async () => {
		const seen = Promise.withResolvers();
		const { url } = await startServer(async (_request, response) => {
			response.writeHead(200, { "content-type": "text/event-stream" }).write("data: first\n\ndata: latest\n\n");
			response.end(await seen.promise);
		});
		const onUpdate = (update) => plain(drawResult(update)).endsWith("\nlatest") && seen.resolve("data: seen\n\n");
		expect((await output({ url, timeoutMs: 10_000 }, { onUpdate })).content[0].text).toContain("seen");
	});

	async function updatesOf(args) {
		const updates = [];
		const started = performance.now();
		await output(args, { onUpdate: (update) => updates.push(update) });
		expect(updates.length).toBeLessThanOrEqual((performance.now() - started) / 100);
		return updates;
	}

	test("is reported for a delay, an upload and a stream", async () => {
		const slow = await startServer(
			(request, response) => {
				setTimeout(
					() => request.resume().on("end", () => response.write("x", () => setTimeout(() => response.end(), 400))),
					400,
				);
			},
			{ early: true },
		);
		const updates = await updatesOf({
			url: slow.url,
			delayMs: 600,
			body: { type: "file", path: write("data", Buffer.alloc(40 << 20)) },
		});
		expect([...new Set(updates.map(({ details }) => details.progress.stage))]).toEqual(["delay", "upload", "receive"]);
	});

	test("is not reported for a quick call", async () => {
		const { url } = await startServer();
		await output({ url });
		expect(await updatesOf({ url })).toEqual([]);
	});

	test.each([
		[
			{ stage: "download", done: 2 ** 20, total: 2 ** 22, elapsedMs: 2000 },
			"███░░░░░░░░░ ↓ 1.0 MiB/4.0 MiB · 512.0 KiB/s · 6.0 s left",
		],
		[{ stage: "receive", done: 500, elapsedMs: 1000 }, "↓ 500 B · 500 B/s · 1.0 s"],
		[{ stage: "delay", done: 500, total: 1000, elapsedMs: 500 }, "██████░░░░░░ waiting · 500 ms left"],
	])("%j is %j", (progress, line) => {
		expect(plain(drawResult({ content: [], details: { progress } }))).toBe(line);
	});
});
