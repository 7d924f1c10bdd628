import { randomBytes } from "node:crypto";
import { chmodSync, chownSync, lstatSync, statSync } from "node:fs";
import { devNull } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { withFileMutationQueue } from "@mariozechner/pi-coding-agent";
import { expect, test, vi } from "vitest";
import { reply, startRawServer, startServer } from "../../test-server.ts";
import { replacing } from "../support/fields.ts";
import { call, cwd, failure, files, read, refusal, sha256, trustCa, write } from "../support/harness.ts";
import { modeOf, needs, symlink } from "../support/system.ts";

test.each([
	["with a length", (data) => startServer(reply(data, { "content-length": data.length, connection: "close" }))],
	["in chunks", (data) => startServer(reply(data))],
	["over TLS", (data) => startServer(reply(data), { tls: true })],
	["over HTTP/2", (data) => startServer(reply(data), { tls: true, h2: true })],
	["in gzip", (data) => startServer(reply(gzipSync(data, { level: 1 }), { "content-encoding": "gzip" }))],
	["ended by a close", (data) => startRawServer(Buffer.concat([Buffer.from("HTTP/1.1 200 OK\r\n\r\n"), data]))],
])("a body %s is saved, with its parents and its hash", async (_title, serve) => {
	const data = randomBytes(20_000_003);
	const result = await call({
		url: (await serve(data)).url,
		tls: trustCa(),
		connection: { httpVersion: "2" },
		transfer: { decompress: true },
		download: { path: "a/b/file", sha256: sha256(data).toUpperCase() },
	});
	expect(result.download).toEqual({
		saved: true,
		path: "a/b/file",
		bytes: data.length,
		verified: true,
	});
	expect([result.body, sha256(read("a/b/file", null)), files("a/b")]).toEqual([undefined, sha256(data), ["file"]]);
});

test("a compact result has the whole path, and the hash that was given", async () => {
	const download = { path: "a/file", sha256: sha256("ok").toUpperCase() };
	const result = await call({ url: (await startServer()).url, download, response: { details: "compact" } });
	expect(result.download).toEqual({ saved: true, path: join(cwd, "a/file"), bytes: 2, sha256: sha256("ok") });
});

test("bytes are kept as sent, unless decompress is given", async () => {
	const server = await startServer(reply(gzipSync("inner"), { "content-encoding": "gzip" }));
	await call({ url: server.url, download: { path: "kept" } });
	await call({ url: server.url, download: { path: "decoded" }, transfer: { decompress: true } });
	expect([read("kept", null), read("decoded")]).toEqual([gzipSync("inner"), "inner"]);
	expect(server.requests[0].headers["accept-encoding"]).toBe("identity");
});

test.each([
	[200, "", {}, true],
	[201, "new", {}, true],
	[206, "new", { transfer: { range: "0-2" } }, true],
	[206, "new", {}, false],
	[202, '{"status":"pending"}', {}, false, { json: { status: "pending" } }],
	[204, undefined, {}, false],
	[205, undefined, {}, false],
	[304, undefined, {}, false],
	[404, "not found", {}, false],
	[500, "oops", {}, false],
])("status %i with %j and %j is saved: %s", async (status, body, extra, saved, shown = body && { content: body }) => {
	write("file", "old");
	const result = await call({ url: (await startServer(reply(body, {}, status))).url, download: replacing, ...extra });
	expect([result.download.saved, read("file"), result.body]).toEqual(
		saved ? [true, body, undefined] : [false, "old", shown],
	);
});

test.each([
	["exists", () => ({ path: write("file", "old") })],
	["is a folder", () => ({ path: ".", overwrite: true })],
	["is below a file", () => ({ path: `${write("file", "old")}/x` })],
])("a target that %s is refused before sending", async (_title, download) => {
	expect((await refusal({ url: (await startServer()).url, download: download() })).code).toBe("HTTP_DOWNLOAD_FAILED");
});

test("a target that is a device is refused before sending", async () => {
	const download = { path: devNull, overwrite: true };
	expect((await refusal({ url: (await startServer()).url, download })).message).toMatch(/not a regular file|device/);
});

test("a target that appears meanwhile is not replaced", async () => {
	const server = await startServer((_request, response) => response.end(write("file", "theirs")));
	expect(await failure({ url: server.url, download: { path: "file" } })).toMatchObject({
		code: "HTTP_DOWNLOAD_FAILED",
		causeCode: "EEXIST",
	});
	expect([read("file"), files()]).toEqual(["theirs", ["file"]]);
});

test.each([
	["HTTP_RESPONSE_TOO_LARGE", reply("12345", { "content-length": 5 }), { download: { maxBytes: 4 } }],
	["HTTP_RESPONSE_TOO_LARGE", (_request, response) => response.write("12345"), { download: { maxBytes: 4 } }],
	["HTTP_DOWNLOAD_FAILED", reply("new"), { download: { sha256: sha256("other") } }],
	["HTTP_TIMEOUT", (_request, response) => response.write("part"), { timeoutMs: 300 }],
	["HTTP_RESPONSE_FAILED", ({ socket }, response) => response.write("part", () => socket.end()), {}],
])("%s leaves the old file and no other", async (code, handler, extra) => {
	write("file", "old");
	const error = await failure({
		url: (await startServer(handler)).url,
		...extra,
		download: { ...replacing, ...extra.download },
	});
	expect(error).toMatchObject({ code, phase: "download", response: { status: 200 } });
	expect([read("file"), files()]).toEqual(["old", ["file"]]);
});

test("a replaced file keeps its mode, and a link to it stays a link", async () => {
	chmodSync(join(cwd, write("real", "old")), 0o771);
	symlink("real", join(cwd, "file"));
	await call({ url: (await startServer()).url, download: replacing });
	expect([read("real"), modeOf(join(cwd, "real")), lstatSync(join(cwd, "file")).isSymbolicLink()]).toEqual([
		"ok",
		0o771,
		true,
	]);
});

test("a link to a file that is not there yet stays a link", async () => {
	symlink("later/real", join(cwd, "file"));
	await call({ url: (await startServer()).url, download: replacing });
	expect(read("later/real")).toBe("ok");
});

test("a commit waits its turn with Pi's own writes", async () => {
	const server = await startServer();
	let download = Promise.resolve();
	await withFileMutationQueue(join(cwd, write("file", "old")), async () => {
		download = call({ url: server.url, download: replacing });
		await vi.waitFor(() => expect(read(files()[0])).toBe("ok"));
		await new Promise((resolve) => setTimeout(resolve, 100));
		expect(read("file")).toBe("old");
	});
	await download;
	expect([read("file"), files()]).toEqual(["ok", ["file"]]);
});

test("of parallel downloads to one new path, exactly one wins", async () => {
	const server = await startServer(({ url }, response) => response.end(url));
	const outcomes = await Promise.allSettled(
		[1, 2, 3, 4].map((n) => call({ url: `${server.url}/${n}`, download: { path: "file" } })),
	);
	const winners = outcomes.filter(({ status }) => status === "fulfilled");
	expect(winners.map(({ value }) => value.download.sha256)).toEqual([sha256(read("file"))]);
});

const downloadRange = async (range, contentRange, body) => ({
	url: (await startServer(reply(body, contentRange ? { "content-range": `bytes ${contentRange}` } : {}, 206))).url,
	download: replacing,
	transfer: { range },
});

test.each([
	["6-", "6-9/10", "6789"],
	["6-", "6-9/*", "6789"],
	["-4", "6-9/10", "6789"],
	["-40", "0-3/4", "0123"],
	["6-99", "6-9/10", "6789"],
])("range %s, answered with %s, is saved", async (range, contentRange, body) => {
	await call(await downloadRange(range, contentRange, body));
	expect(read("file")).toBe(body);
});

test.each([
	["6-", "0-3/10", "0123"],
	["6-", "6-7/10", "67"],
	["-4", "0-3/10", "0123"],
	["0-3", "0-3/10", "01"],
	["6-", undefined, "6789"],
])("range %s, answered with %s and %j, fails and leaves the file", async (range, contentRange, body) => {
	write("file", "old");
	const { code, message } = await failure(await downloadRange(range, contentRange, body));
	expect([code, message.includes(`not bytes=${range}`), read("file")]).toEqual(["HTTP_DOWNLOAD_FAILED", true, "old"]);
});

test("a range that the server ignores is said to be", async () => {
	const { notice } = await call({ url: (await startServer()).url, download: replacing, transfer: { range: "1-" } });
	expect(notice).toContain("ignored the range");
});

test.each(["~/Downloads/f", "$HOME/f"])("a path to write of %s is refused, with the way to mean it", async (path) => {
	const { url } = await startServer();
	for (const args of [{ download: { path } }, { cookies: { jarPath: path } }])
		expect((await refusal({ url, ...args })).message).toContain(`./${path[0]}`);
	await call({ url, download: { path: `./${path}` } });
	expect(read(path)).toBe("ok");
});

test.each(["x".repeat(300), `new/${"x".repeat(300)}`, `${"é".repeat(200)}/f`])(
	"a name that is too long is refused before sending (%#)",
	async (path) => {
		if (path.includes("é")) needs("namesInBytes");
		expect((await refusal({ url: (await startServer()).url, download: { path } })).message).toContain("name too long");
	},
);

test.runIf(process.getuid?.() === 0)("a replaced file and a replaced jar keep their owner", async () => {
	for (const name of ["file", "jar"]) chownSync(join(cwd, write(name, "")), 1234, 5678);
	await call({ url: (await startServer()).url, download: replacing, cookies: { jarPath: "jar" } });
	for (const name of ["file", "jar"]) expect(statSync(join(cwd, name))).toMatchObject({ uid: 1234, gid: 5678 });
});

test.each([{ download: replacing }, { cookies: { jarPath: "file" } }])(
	"an abort does not wait for another tool's lock on the file of %j",
	async (args) => {
		const controller = new AbortController();
		const server = await startServer((_request, response) =>
			response.end("ok", () => setTimeout(() => controller.abort(), 200)),
		);
		const error = await withFileMutationQueue(join(cwd, write("file", "")), () =>
			failure({ url: server.url, ...args }, { signal: controller.signal }),
		);
		await withFileMutationQueue(join(cwd, "file"), async () => {});
		expect([error.code, read("file") === "ok", files()]).toEqual(["HTTP_ABORTED", false, ["file"]]);
	},
);

test("a file that holds a member error is saved as any other", async () => {
	const text = '{"error":"An error occurred","ok":"Done"}';
	await call({ url: (await startServer(reply(text, "application/json"))).url, download: { path: "en.json" } });
	expect(read("en.json")).toBe(text);
});

test("a download over a private file is private on its way", async () => {
	const server = await startServer((_request, response) => response.write("part"));
	const controller = new AbortController();
	const download = { path: write("file", "old", { mode: 0o600 }), overwrite: true };
	const ending = failure({ url: server.url, download }, { signal: controller.signal });
	await vi.waitUntil(() => files().length === 2);
	expect(modeOf(join(cwd, files()[0]))).toBe(0o600);
	controller.abort();
	await ending;
});

test("an abort just before the commit leaves the old file", async () => {
	const { url } = await startServer();
	const controller = new AbortController();
	const { ending } = await withFileMutationQueue(join(cwd, write("file", "old")), async () => {
		const ending = failure({ url, download: replacing }, { signal: controller.signal });
		await vi.waitFor(() => expect(read(files()[0])).toBe("ok"), { timeout: 10_000 });
		// The whole body is on disk, and the commit gets the time to join the queue.
		await sleep(100);
		controller.abort();
		return { ending };
	});
	expect((await ending).code).toBe("HTTP_ABORTED");
	await vi.waitFor(() => expect([read("file"), files()]).toEqual(["old", ["file"]]));
});
