import { once } from "node:events";
import { chmodSync, statSync, truncateSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test, vi } from "vitest";
import { reply, startRawServer, startServer } from "../../test-server.ts";
import { alone, startAlone } from "../support/alone.ts";
import { replacing } from "../support/fields.ts";
import { call, cwd, failure, files, read, write } from "../support/harness.ts";
import { userList } from "../support/samples.ts";
import { scratchFolder } from "../support/scratch.ts";

const cookieLine = "127.0.0.1\tFALSE\t/\tFALSE\t0\told\t1\n";

describe("the old file stays whole", () => {
	const fullDisk = { limit: "ulimit -f 64;" };

	test("when the disk fills during a download", async () => {
		write("file", "old");
		for (const size of [100_000, 9_000_000]) {
			const { error } = await alone(
				{ url: (await startServer(reply(Buffer.alloc(size)))).url, download: replacing },
				fullDisk,
			);
			expect(error).toMatchObject({ code: "HTTP_DOWNLOAD_FAILED", causeCode: "EFBIG" });
			expect([read("file"), files()]).toEqual(["old", ["file"]]);
		}
	});

	test("when the disk fills under a jar or a large result", async () => {
		const cookies = Array.from({ length: 30 }, (_, n) => `c${n}=${"x".repeat(4000)}`);
		const server = await startServer(reply("y".repeat(200_000), { "set-cookie": cookies }));
		const { error } = await alone(
			{ url: server.url, cookies: { jarPath: write("jar", cookieLine) } },
			{ ...fullDisk, env: { TMPDIR: scratchFolder() } },
		);
		expect(error).toMatchObject({
			code: "HTTP_INVALID_COOKIES",
			response: {
				status: 200,
				saveError: expect.stringContaining("EFBIG"),
				body: { preview: expect.stringMatching(/^y+$/) },
			},
		});
		expect([read("jar"), files(".pi-http-results")]).toEqual([cookieLine, [".gitignore"]]);
	});

	test("in a read-only folder, where a large result goes to the temp folder", async () => {
		const server = await startServer(reply("y".repeat(200_000)));
		const temp = scratchFolder();
		write("file", "old");
		chmodSync(temp, 0o777);
		chmodSync(cwd, 0o555);
		const options = { flag: "--unprivileged", env: { TMPDIR: temp } };
		const [refused, saved] = [
			await alone({ url: server.url, download: replacing }, options),
			await alone({ url: server.url }, options),
		];
		chmodSync(cwd, 0o700);
		expect(refused.error).toMatchObject({ code: "HTTP_DOWNLOAD_FAILED", requestState: { outcome: "not_sent" } });
		expect([read("file"), saved.body.path.startsWith(join(temp, "pi-http-results/"))]).toEqual(["old", true]);
	});

	test("when the process is killed in mid-download", async () => {
		write("file", "old");
		await end(await startEndlessDownload(), "SIGKILL");
		expect(read("file")).toBe("old");
	});
});

async function startEndlessDownload(options) {
	const server = await startServer((_request, response) => response.write(Buffer.alloc(9_000_000)));
	const child = startAlone({ url: server.url, download: replacing }, options);
	await vi.waitFor(() => expect(statSync(join(cwd, files()[0])).size).toBeGreaterThan(1000), { timeout: 20_000 });
	return child;
}

const end = (child, signal) => child.kill(signal) && once(child, "close");

describe("a download's temporary file", () => {
	const downloadAnother = async () => call({ url: (await startServer()).url, download: { path: "other" } });

	test("is removed when the process exits", async () => {
		await end(await startEndlessDownload({ flag: "--exit-on-sigterm" }), "SIGTERM");
		expect(files()).toEqual([]);
	});

	test("is removed by the next download there, after a SIGINT", async () => {
		await end(await startEndlessDownload(), "SIGINT");
		await downloadAnother();
		expect(files()).toEqual(["other"]);
	});

	test("is left alone while its process lives", async () => {
		const child = await startEndlessDownload();
		await downloadAnother();
		expect(files()).toEqual([expect.stringMatching(/\.tmp$/), "other"]);
		await end(child, "SIGKILL");
	});

	test("of an unknown process is removed once it is a day old", async () => {
		const [old, recent] = ["0", "1"].map((digit) => write(`.pi-http-${digit.repeat(16)}.tmp`, ""));
		utimesSync(join(cwd, old), 0, 0);
		await downloadAnother();
		expect(files()).toEqual([recent, "other"]);
	});
});

describe("many calls at once", () => {
	test("with filters all succeed, in bounded memory", async () => {
		const { url } = await startServer(reply(userList(100), "application/json"));
		const response = (n) => ({ jq: `length + ${n}` });
		const { all, addedMiB } = await alone(Array.from({ length: 200 }, (_, n) => ({ url, response: response(n) })));
		expect(all.map(({ body }) => body?.json)).toEqual(all.map((_, n) => 100 + n));
		expect(addedMiB).toBeLessThan(300);
	});

	test("with large bodies all get their shape, in bounded memory", async () => {
		const list = Buffer.from(userList(210_000));
		const { url } = await startServer(reply(list, "application/json"));
		const { all, addedMiB } = await alone(Array(25).fill({ url, timeoutMs: 55_000 }));
		expect(all.map(({ body }) => [body.bytes, body.shape.slice(0, 8)])).toEqual(
			all.map(() => [list.length, "[210000×"]),
		);
		expect(all.every(({ body }) => read(body.path, null).equals(list))).toBe(true);
		expect(addedMiB).toBeLessThan(700);
	});
});

describe("a stated limit is met in bounded memory by", () => {
	/** 64 GiB of zeros. */
	const bomb = () =>
		startServer(
			reply(gzipSync(Buffer.concat(Array(4096).fill(gzipSync(Buffer.alloc(16 << 20))))), {
				"content-encoding": "gzip, gzip",
			}),
		);
	const endless = (head, unit) =>
		startRawServer((socket) => {
			const more = (error) => error || socket.write(unit.repeat(1000), more);
			socket.write(head, more);
		});
	const tooLarge = { error: { code: "HTTP_RESPONSE_TOO_LARGE" } };
	const failed = (code, message) => ({ error: { code, message: expect.stringContaining(message) } });

	test.each([
		[
			"a bomb that is read",
			async () => ({ url: (await bomb()).url }),
			{ body: { bytes: 32 << 20, fileTruncated: true } },
		],
		["a bomb that is discarded", async () => ({ url: (await bomb()).url, response: { mode: "discard" } }), tooLarge],
		[
			"a bomb that is downloaded",
			async () => ({ url: (await bomb()).url, download: replacing, transfer: { decompress: true } }),
			tooLarge,
		],
		[
			"stacked codings",
			async () => ({ url: (await startServer(reply("x", { "content-encoding": "br,".repeat(999) }))).url }),
			failed("HTTP_RESPONSE_FAILED", "5 stacked"),
		],
		[
			"endless headers",
			async () => ({ url: (await endless("HTTP/1.1 200 OK\r\n", "a: b\r\n")).url }),
			failed("HTTP_RESPONSE_FAILED", "256 KiB"),
		],
		[
			"endless interim responses",
			async () => ({ url: (await endless("", "HTTP/1.1 103 Hints\r\n\r\n")).url }),
			failed("HTTP_RESPONSE_FAILED", "100 interim"),
		],
		[
			"deeply nested arguments",
			() => `{"url":"http://127.0.0.1:1","body":{"type":"json","value":${"[".repeat(200_000)}${"]".repeat(200_000)}}}`,
			failed("HTTP_INVALID_BODY", "200 levels"),
		],
		[
			"a huge cookie file",
			() => {
				truncateSync(join(cwd, write("jar", cookieLine)), 2 ** 30);
				return { url: "http://127.0.0.1:1", cookies: { file: "jar" } };
			},
			failed("HTTP_INVALID_COOKIES", "over the limit"),
		],
	])("%s", async (_title, args, outcome) => {
		const result = await alone(await args());
		expect(result).toMatchObject(outcome);
		expect(result.addedMiB).toBeLessThan(200);
	});
});

test.each([
	["a body", {}],
	["a download", { download: { path: "file" }, transfer: { decompress: true } }],
	["events", { poll: { until: ".done" }, response: { maxEvents: 5 } }],
])("a timeout ends the decoding of what has already arrived of %s", async (_what, fields) => {
	// All of it arrives at once, and it takes many minutes to decode to nothing.
	const halfAMillionEmptyMembers = gzipSync(Buffer.alloc(500_000 * gzipSync("").length, gzipSync("")));
	const body = gzipSync(Buffer.concat(Array(2000).fill(halfAMillionEmptyMembers)));
	const { url } = await startServer(reply(body, { "content-encoding": "gzip, gzip, gzip" }));
	expect((await failure({ url, timeoutMs: 300, ...fields })).code).toBe("HTTP_TIMEOUT");
});

test("a body that is not being read is not received without limit", async () => {
	// A gzip member of nothing, a hundred times over: quick to send and slow to decode, so the reading lags behind.
	const slowToDecode = gzipSync(Buffer.concat(Array(100).fill(gzipSync(""))));
	const chunk = Buffer.concat(Array(5000).fill(slowToDecode));
	let sentBytes = 0;
	const { url } = await startRawServer((socket) => {
		function sendMore(error) {
			sentBytes = socket.bytesWritten;
			if (!error) socket.write(chunk, sendMore);
		}
		socket.write("HTTP/1.1 200 OK\r\nContent-Encoding: gzip, gzip\r\n\r\n", sendMore);
	});
	const error = await failure({ url, timeoutMs: 1000 });
	// The kernel's buffers take a few MiB.
	expect([error.code, sentBytes < 32 << 20]).toEqual(["HTTP_TIMEOUT", true]);
});
