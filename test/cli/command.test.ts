import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { closedPortUrl, reply, startServer } from "../../test-server.ts";
import { startCommand } from "../support/command.ts";
import { call, cwd, files, read, useSettings, utf16, write } from "../support/harness.ts";
import { ROOT } from "../support/pi.ts";
import { userList } from "../support/samples.ts";
import { scratchFolder } from "../support/scratch.ts";
import { needs } from "../support/system.ts";

const asArguments = (args) => [args].flat().map((arg) => (typeof arg === "string" ? arg : JSON.stringify(arg)));
const start = (args, options) => startCommand(asArguments(args), { cwd, ...options });

function run(args, { input, ...options } = {}) {
	const { child, ended } = start(args, options);
	child.stdin.end(input);
	return ended;
}

const pretending = (code) => ({ nodeArgs: ["--import", `data:text/javascript,${encodeURIComponent(code)}`] });

describe("a call", () => {
	test("prints what a model would get, and nothing else", async () => {
		const args = { url: (await startServer(reply(userList(3)))).url, response: { jq: "map(.id)" } };
		const { stdout, ...rest } = await run(args);
		expect([JSON.parse(stdout).body.json, rest]).toEqual([(await call(args)).body.json, { stderr: "", exitCode: 0 }]);
	});

	test("is read from standard input, even as UTF-16", async () => {
		const server = await startServer();
		await run("-", { input: utf16(JSON.stringify({ url: server.url, body: { type: "text", text: "thé" } })) });
		expect(`${server.requests[0].body}`).toBe("thé");
	});

	test.each([
		["a 404", 1, async () => ({ url: (await startServer(reply("", {}, 404))).url })],
		["a closed port", 1, async () => ({ url: await closedPortUrl() })],
		["a filter that fails", 1, async () => ({ url: (await startServer(reply("1"))).url, response: { jq: ".a" } })],
		["a faulty field", 2, async () => ({ url: await closedPortUrl(), timeoutMs: -1 })],
		["a faulty later call", 2, async () => ({ url: await closedPortUrl(), chain: [{ url: "ftp://127.0.0.1" }] })],
	])("with %s exits with %i", async (_name, exitCode, make) => {
		expect(await run(await make())).toEqual({ stdout: expect.stringMatching(/^\{.*\}\n$/), stderr: "", exitCode });
	});

	test("that is not JSON is refused, and not quoted", async () => {
		const { stdout, exitCode } = await run('{"token": hidden}');
		expect([exitCode, stdout.includes("not a JSON object"), stdout.includes("hidden")]).toEqual([2, true, false]);
	});

	test("prints no character that a terminal obeys", async () => {
		const text = "a\u009b2J\u202eb";
		const { stdout } = await run({ url: (await startServer(reply(text))).url, response: { mode: "text" } });
		expect([/^[ -~]+\n$/.test(stdout), JSON.parse(stdout).body.content]).toEqual([true, text]);
	});

	test("needs no question for insecure, and may write outside the project", async () => {
		const [{ port }, path] = [await startServer(undefined, { tls: true }), join(scratchFolder(), "out")];
		const connection = { resolve: [{ host: "remote.test", address: "127.0.0.1" }] };
		await run({ url: `https://remote.test:${port}`, tls: { insecure: true }, connection, download: { path } });
		expect(read(path)).toBe("ok");
	});

	test.each(["SIGINT", "SIGTERM"])("is aborted by %s, and leaves no file", async (signal) => {
		needs("signals");
		const { url } = await startServer((_request, response) => response.write("x"));
		const { child, ended } = start({ url, download: { path: "out" } });
		await vi.waitUntil(() => files().length > 0, { timeout: 50_000 });
		child.kill(signal);
		const { stdout, exitCode } = await ended;
		expect([JSON.parse(stdout).error.code, exitCode, files()]).toEqual(["HTTP_ABORTED", 1, []]);
	});

	test("ends in silence if its reader has gone", async () => {
		const { child, ended } = start({ url: (await startServer()).url });
		ended.catch(() => {});
		child.stdout.destroy();
		expect(await once(child, "exit")).toEqual([0, null]);
	});

	test.each([
		["shows progress on a terminal's standard error, and clears it", true, /waiting.*\r.\[K$/],
		["shows no progress in a pipe", false, /^$/],
	])("%s", async (_name, isTTY, shown) => {
		const args = { url: (await startServer()).url, delayMs: 700 };
		const { stdout, stderr } = await run(args, pretending(`process.stderr.isTTY = ${isTTY}`));
		expect([JSON.parse(stdout).status, stderr]).toEqual([200, expect.stringMatching(shown)]);
	});
});

describe("the options", () => {
	test("--project gives the files and the sessions, which Pi shares", async () => {
		const server = await startServer();
		await call({ url: server.url, session: "app", auth: { type: "bearer", token: "from-pi" } });
		const args = { url: "/", session: "app", body: { type: "file", path: write("data", "here") } };
		await run(["--project", cwd, args], { cwd: scratchFolder() });
		expect([server.requests[1].headers.authorization, `${server.requests[1].body}`]).toEqual([
			"Bearer from-pi",
			"here",
		]);
	});

	test("--settings replaces Pi's settings", async () => {
		const server = await startServer();
		useSettings({ allowHosts: ["other.test"] });
		const secrets = { GH: { hosts: ["127.0.0.1"], command: "echo from-a-command" } };
		const args = { url: server.url, auth: { type: "bearer", token: "{{GH}}" }, secrets: [{ name: "GH" }] };
		await run(["--settings", write("own.json", JSON.stringify({ secrets })), args]);
		expect(server.requests[0].headers.authorization).toBe("Bearer from-a-command");
	});

	test("the settings are in the home folder by default", async () => {
		write(".pi/agent/pi-http.json", '{"allowHosts":["other.test"]}');
		const { stdout } = await run(
			{ url: await closedPortUrl() },
			{ env: { HOME: cwd, PI_CODING_AGENT_DIR: undefined } },
		);
		expect(stdout).toContain("allowHosts");
	});

	test("--max-bytes bounds the result, and the rest is saved", async () => {
		const { stdout } = await run(["--max-bytes=2000", { url: (await startServer(reply(userList(100)))).url }]);
		expect(Buffer.byteLength(stdout.trim())).toBeLessThanOrEqual(2000);
		expect(read(JSON.parse(stdout).body.path)).toBe(userList(100));
	});

	test("--help names a reference that exists", async () => {
		const { stdout, exitCode } = await run("--help");
		expect([exitCode, read(/Every field: (.*)/.exec(stdout)[1])]).toEqual([0, expect.stringContaining("timeoutMs")]);
	});

	test("--version is the package's", async () => {
		const { version } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
		expect(await run("--version")).toEqual({ stdout: `${version}\n`, stderr: "", exitCode: 0 });
	});

	test.each([
		[[], "give a call"],
		[["{", "}"], "one call"],
		[["--bogus", "{}"], "--bogus"],
		[["--project", "missing", "{}"], "not a folder"],
		[["--settings", "missing", "{}"], "does not exist"],
		[["--max-bytes", "20k", "{}"], "whole number"],
		[["--max-bytes", "400000", "{}"], "to 51200"],
	])("%j is refused on standard error", async (args, words) => {
		expect(await run(args)).toEqual({ stdout: "", stderr: expect.stringContaining(words), exitCode: 2 });
	});

	test("--curl prints a command, and sends nothing", async () => {
		const server = await startServer();
		const outcome = await run(["--curl", { url: server.url }]);
		expect([outcome, server.connections]).toEqual([
			{ stdout: expect.stringMatching(/^curl /), stderr: "", exitCode: 0 },
			0,
		]);
	});

	test("--curl keeps a refusal off standard output, which a shell may be reading", async () => {
		expect(await run(["--curl", { url: "http://a.test", "$(touch ran)": 1 }])).toEqual({
			stdout: "",
			stderr: expect.stringContaining("HTTP_"),
			exitCode: 2,
		});
	});
});

test("on a Node that is too old, the command says so", async () => {
	const old = pretending('Object.defineProperty(process.versions, "node", { value: "22.9.0" })');
	expect(await run("--version", old)).toEqual({
		stdout: "",
		stderr: expect.stringMatching(/needs Node 22.19.*22.9.0/),
		exitCode: 2,
	});
});

test("the command works where it cannot keep a cache", async () => {
	const env = { XDG_CACHE_HOME: join(cwd, write("a-file", "")) };
	expect(await run("--version", { env })).toMatchObject({ stderr: "", exitCode: 0 });
});
