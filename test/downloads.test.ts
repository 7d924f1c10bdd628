import { randomBytes } from "node:crypto";
import { chmodSync, lstatSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { withFileMutationQueue } from "@mariozechner/pi-coding-agent";
import { expect, test, vi } from "vitest";
import { reply, startRawServer, startServer } from "../test-server.ts";
import { call, cwd, failure, files, read, refusal, sha256, trustCa, write } from "./support/harness.ts";

const replacing = { path: "file", overwrite: true };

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
		path: join(cwd, "a/b/file"),
		bytes: data.length,
		sha256: sha256(data),
	});
	expect([result.body, sha256(read("a/b/file", null)), files("a/b")]).toEqual([undefined, sha256(data), ["file"]]);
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
	[204, undefined, {}, false],
	[205, undefined, {}, false],
	[304, undefined, {}, false],
	[404, "not found", {}, false],
	[500, "oops", {}, false],
])("status %i with %j and %j is saved: %s", async (status, body, extra, saved) => {
	write("file", "old");
	const result = await call({ url: (await startServer(reply(body, {}, status))).url, download: replacing, ...extra });
	expect([result.download.saved, read("file"), result.body?.content]).toEqual(
		saved ? [true, body, undefined] : [false, "old", body],
	);
});

test.each([
	["exists", () => ({ path: write("file", "old") })],
	["is a folder", () => ({ path: ".", overwrite: true })],
	["is a device", () => ({ path: "/dev/null", overwrite: true })],
	["is below a file", () => ({ path: `${write("file", "old")}/x` })],
])("a target that %s is refused before sending", async (_title, download) => {
	expect((await refusal({ url: (await startServer()).url, download: download() })).code).toBe("HTTP_DOWNLOAD_FAILED");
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
	symlinkSync("real", join(cwd, "file"));
	await call({ url: (await startServer()).url, download: replacing });
	expect([
		read("real"),
		statSync(join(cwd, "real")).mode & 0o777,
		lstatSync(join(cwd, "file")).isSymbolicLink(),
	]).toEqual(["ok", 0o771, true]);
});

test("a link to a file that is not there yet stays a link", async () => {
	symlinkSync("later/real", join(cwd, "file"));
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
