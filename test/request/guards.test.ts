// Guards that no ordinary call shows to be there.
import { once } from "node:events";
import { chownSync, mkdirSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { getDefaultHighWaterMark, setDefaultHighWaterMark } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { Transport } from "../../pi-transport.ts";
import { Journal } from "../../request/journal.ts";
import { planCall } from "../../request/plan/call.ts";
import { saveDownload } from "../../response/download.ts";
import { writePrivateFile } from "../../support/atomic-file.ts";
import { Deadline } from "../../support/deadline.ts";
import { Issues } from "../../support/issues.ts";
import { lazy } from "../../support/lazy.ts";
import { reply, startRawServer, startServer } from "../../test-server.ts";
import { Sandbox } from "../../views/jq/sandbox.ts";
import { call, cwd, failure, files, read, sha256, trustCa, write } from "../support/harness.ts";
import { userList } from "../support/samples.ts";
import { scratchFolder } from "../support/scratch.ts";

/** The transport by itself, with a function that sends the call's hop once more. */
async function transportTo(url) {
	const deadline = new Deadline(() => "connect");
	const { connection, firstHop: hop } = await planCall(
		{ url },
		{ context: { cwd, settings: {} }, deadline },
		new Issues(),
	);
	const transport = new Transport(connection, deadline, false);
	onTestFinished(() => transport.hangUp());
	return () => transport.send(new Journal().add({ reason: "first", hop }, hop));
}

test("a Secure cookie stays off plain http", async () => {
	const server = await startServer();
	const jar = write("jar", "api.test\tFALSE\t/\tTRUE\t0\tsecure\t1\napi.test\tFALSE\t/\tFALSE\t0\tplain\t2\n");
	const connection = { resolve: [{ host: "api.test", address: "127.0.0.1" }] };
	await call({ url: `http://api.test:${server.port}`, cookies: { file: jar }, connection });
	expect(server.requests[0].headers.cookie).toBe("plain=2");
});

test("no second connection is opened for a request that HTTP/2 turned away", async () => {
	const server = await startServer(() => {}, { tls: true, h2: true });
	server.server.removeAllListeners("secureConnection");
	// SETTINGS, and then a GOAWAY which says that no stream was processed.
	const turnAway = Buffer.from(`000000040000000000${"000008070000000000"}${"00".repeat(8)}`, "hex");
	server.server.on("secureConnection", (socket) =>
		socket.on("error", () => {}).once("data", () => setTimeout(() => socket.write(turnAway), 50)),
	);
	const error = await failure({ url: server.url, tls: trustCa(), connection: { httpVersion: "2" } });
	await sleep(100);
	expect([error.code, server.connections]).toEqual(["HTTP_REQUEST_FAILED", 1]);
});

test("a body that is not being read is not received without limit", async () => {
	const server = await startServer(reply(Buffer.alloc(64 << 20)));
	const { record } = await (await transportTo(server.url))();
	await sleep(500);
	expect(record.receivedBytes).toBeLessThan(4 << 20);
});

test.runIf(process.getuid() === 0)("another user's results folder is not used", async () => {
	vi.stubEnv("TMPDIR", scratchFolder());
	mkdirSync(join(cwd, ".pi-http-results"));
	chownSync(join(cwd, ".pi-http-results"), 1234, 1234);
	const { body } = await call({ url: (await startServer(reply(userList(1000)))).url });
	expect([files(".pi-http-results"), read(body.path)]).toEqual([[], userList(1000)]);
});

test("a private file is private while it is written", async () => {
	const modes = new Set();
	let isWriting = true;
	const writing = writePrivateFile(join(cwd, "file"), Buffer.alloc(32 << 20)).finally(() => {
		isWriting = false;
	});
	for (; isWriting; await new Promise(setImmediate)) {
		for (const name of readdirSync(cwd).filter((each) => each.endsWith(".tmp")))
			modes.add((statSync(join(cwd, name), { throwIfNoEntry: false })?.mode ?? 0o600) & 0o777);
	}
	await writing;
	expect([...modes]).toEqual([0o600]);
});

test("a download over a private file is private on its way", async () => {
	const server = await startServer((_request, response) => response.write("part"));
	const controller = new AbortController();
	const download = { path: write("file", "old", { mode: 0o600 }), overwrite: true };
	const ending = failure({ url: server.url, download }, { signal: controller.signal });
	await vi.waitUntil(() => files().length === 2);
	expect(statSync(join(cwd, files()[0])).mode & 0o777).toBe(0o600);
	controller.abort();
	await ending;
});

test("an abort just before the commit leaves the old file", async () => {
	const response = await (await transportTo((await startServer()).url))();
	const controller = new AbortController();
	const abortAndCommit = (_path, commit) => controller.abort() ?? commit();
	const plan = { path: join(cwd, write("file", "old")), overwrite: true };
	await expect(saveDownload(response, plan, abortAndCommit, controller.signal)).rejects.toThrow("aborted");
	expect([read("file"), files()]).toEqual(["old", ["file"]]);
});

test("an earlier hop's response stays out of an error about a later one", async () => {
	const silent = await startRawServer("");
	const error = await failure({ url: (await startServer(reply("", { location: silent.url }, 302))).url });
	expect([error.requestState.outcome, error.response]).toEqual(["sent_no_response", undefined]);
});

test("a view obeys the call's deadline", async () => {
	const { url } = await startServer(reply("1"));
	const { body } = await call({ url, timeoutMs: 500, response: { jq: "until(false; .)" } });
	expect(body.jqError).toBe("timeoutMs ran out after 500 ms");
});

test("no shape is made once time has run out, and a notice says so", async () => {
	const server = await startServer((_request, response) => response.write('{"a":1}\n'.repeat(1_000_000)));
	const { body } = await call({ url: server.url, timeoutMs: 700 });
	expect(body).toMatchObject({ fileTruncated: true, notice: "no shape: timeoutMs ran out after 700 ms" });
	expect(body).not.toHaveProperty("shape");
});

test("a filter that never ends holds up no other", async () => {
	const server = await startServer(reply("1"));
	const controller = new AbortController();
	const endless = { url: server.url, response: { jq: "until(false; .)" } };
	const stuck = [1, 2, 3].map(() => failure(endless, { signal: controller.signal }));
	await vi.waitUntil(() => server.requests.length === 3, { timeout: 10_000 });
	expect((await call({ url: server.url, response: { jq: ". + 1" } })).body.json).toBe(2);
	controller.abort();
	expect((await Promise.all(stuck)).map(({ code }) => code)).toEqual(Array(3).fill("HTTP_ABORTED"));
});

test("a saved body that was cut still says so when it is filtered", async () => {
	const lines = '{"note":"a line of some length"}\n'.repeat(2000);
	const server = await startRawServer(`HTTP/1.1 200 OK\r\nContent-Length: ${lines.length * 5}\r\n\r\n${lines}`);
	const { path } = (await call({ url: server.url })).body;
	const { body } = await call({ url: `file://${path}`, response: { jq: "[., inputs] | length" } });
	expect(body).toMatchObject({ json: 2000, fileTruncated: true, truncationCause: expect.any(String) });
});

test.each(["1.1", "2"])("an upload over HTTP/%s is right whatever Node's high water mark", async (httpVersion) => {
	const usual = getDefaultHighWaterMark(false);
	onTestFinished(() => setDefaultHighWaterMark(false, usual));
	setDefaultHighWaterMark(false, 4 << 20);
	const data = Buffer.from(new Uint32Array(6 << 20).map((_, index) => index).buffer);
	const secure = httpVersion === "2" && { tls: true, h2: true };
	const server = await startServer(
		async (request, response) => {
			await sleep(300);
			const chunks = [];
			await once(
				request.on("data", (chunk) => chunks.push(chunk)),
				"end",
			);
			response.end(sha256(Buffer.concat(chunks)));
		},
		{ early: true, ...secure },
	);
	const body = { type: "file", path: write("data", data) };
	expect((await call({ url: server.url, body, tls: trustCa(), connection: { httpVersion } })).body.content).toBe(
		sha256(data),
	);
});

test("jq fails loudly when its library renames a call that is replaced", () => {
	const calls = { _environ_get() {}, _environ_sizes_get() {}, _fd_read() {}, renamed_write() {} };
	expect(() => new Sandbox().instantiate(undefined, { a: calls })).toThrow("has no _fd_write");
});

test("a load that failed is tried again", async () => {
	const outcomes = [Promise.reject(new Error("EMFILE")), Promise.resolve("loaded")];
	const load = lazy(() => outcomes.shift());
	await expect(load()).rejects.toThrow("EMFILE");
	expect([await load(), await load()]).toEqual(["loaded", "loaded"]);
});

test("a large body does not wait for its turn past its deadline", async () => {
	const server = await startServer(reply(userList(10_000)));
	const controller = new AbortController();
	const stuck = [1, 2].map(() =>
		failure({ url: server.url, response: { jq: "until(false; .)" } }, { signal: controller.signal }),
	);
	await vi.waitUntil(() => server.requests.length === 2, { timeout: 10_000 });
	await sleep(200);
	const { body } = await call({ url: server.url, timeoutMs: 400 });
	controller.abort();
	expect([read(body.path).length, (await Promise.all(stuck)).map(({ code }) => code)]).toEqual([
		body.bytes,
		["HTTP_ABORTED", "HTTP_ABORTED"],
	]);
});
