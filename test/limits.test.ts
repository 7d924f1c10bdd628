import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, statSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { describe, expect, test, vi } from "vitest";
import { reply, startRawServer, startServer } from "../test-server.ts";
import { cwd, files, read, write } from "./support/harness.ts";
import { ROOT, runCommand } from "./support/pi.ts";
import { scratchFolder } from "./support/scratch.ts";

function startAlone(args, { limit = "", flag = "", env } = {}) {
	const script = `${limit} exec "$0" --no-warnings --max-old-space-size=128 "$1" ${flag}`;
	const child = spawn("sh", ["-c", script, process.execPath, join(ROOT, "test/support/call-alone.ts")], { cwd, env });
	child.stdin.end(typeof args === "string" ? args : JSON.stringify(args));
	return child;
}

const alone = async (args, options) => JSON.parse(await text(startAlone(args, options).stdout));
const replacing = { path: "file", overwrite: true };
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
		const server = await startServer((_request, response) => response.write(Buffer.alloc(9_000_000)));
		const child = startAlone({ url: server.url, download: replacing });
		await vi.waitFor(() => expect(statSync(join(cwd, files()[0])).size).toBeGreaterThan(1000), { timeout: 20_000 });
		child.kill("SIGKILL");
		await once(child, "close");
		expect(read("file")).toBe("old");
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

test("a short soak finds no fault", async () => {
	const soak = await runCommand(process.execPath, ["--no-warnings", "--expose-gc", "test/soak/run.ts", "1000"], {
		cwd: ROOT,
	});
	expect(soak).toMatchObject({ exitCode: 0, stderr: "", stdout: expect.stringContaining("1000 calls, 0 faults") });
});
