import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { describe, expect, test, vi } from "vitest";
import { closedPortUrl, echoingAuth, redirecting, reply, serve, startServer } from "../../test-server.ts";
import { logged, logPath } from "../support/apis.ts";
import { COMMAND, commandEnvironment, spawnCommand, startCommand } from "../support/command.ts";
import { call, cwd, files, pairs, RESULTS, read, sha256, useSettings, utf16, write } from "../support/harness.ts";
import { ROOT, runCommand } from "../support/pi.ts";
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

	test("may be only a URL", async () => {
		const server = await startServer();
		await run(`${server.url}/a?b=1`);
		await run(`127.0.0.1:${server.port}/c`);
		expect(server.requests.map(({ method, url }) => `${method} ${url}`)).toEqual(["GET /a?b=1", "GET /c"]);
	});

	test.each([
		["UTF-8", (text) => text],
		["UTF-8 with a BOM", (text) => `\ufeff${text}`],
		["UTF-16", utf16],
		["big-endian UTF-16", (text) => utf16(text).swap16()],
	])("is read from a file of %s, with comments", async (_name, encode) => {
		const server = await startServer();
		const text = `// Why\r\n{"url": "${server.url}", /* how */ "body": {"type": "json", "value": {"a": "thé // x"}},}`;
		await run(write("call.json", encode(text)));
		expect(`${server.requests[0].body}`).toBe('{"a":"thé // x"}');
	});

	test.each([
		["Windows-1252", (url) => Buffer.from(`{"url":"${url}/Köln"}`, "latin1"), "not valid UTF-8"],
		["an integer above 2^53", (url) => `{"url":"${url}","each":[9007199254740993]}`, "would be rounded"],
		["one of 25 digits", (url) => `{"url":"${url}","body":{"type":"json","value":{"a":${"1".repeat(25)}}}}`, "rounded"],
		["a fault on its second line", () => '{\n  url: ""}', "line 2, column 3"],
		["a list", () => "[]", "not a JSON object"],
	])("with %s is refused", async (_name, make, words) => {
		const server = await startServer();
		const { stdout, exitCode } = await run("-", { input: make(server.url) });
		expect([stdout, exitCode, server.connections]).toEqual([expect.stringContaining(words), 2, 0]);
	});

	test("is refused if its argument was not UTF-8", async () => {
		expect(await run(`${await closedPortUrl()}/K\ufffdln`)).toMatchObject({
			stdout: expect.stringContaining("not valid UTF-8"),
			exitCode: 2,
		});
	});

	test.each([[["'{url:http://a.test}'"]], [["{url:http://a.test}"]], [["'{url:", "a}'"]], [["missing.json"]]])(
		"given as %j gets the advice to use a file",
		async (args) => {
			const { stdout, stderr, exitCode } = await run(args);
			expect([stdout + stderr, exitCode]).toEqual([expect.stringContaining("pi-http FILE"), 2]);
		},
	);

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

describe("--raw", () => {
	const raw = (args, options) => run(["--raw", args], options);
	const users = '[{"name":"Ada \\"L\\"","id":9007199254740993},{"name":"Bo","id":2}]';

	test("prints a body above the budget whole, saves no copy, and gives the rest on standard error", async () => {
		const body = userList(5000);
		const { stdout, stderr, exitCode } = await raw(await serve(body));
		expect([stdout === body, exitCode, files()]).toEqual([true, 0, []]);
		expect(JSON.parse(stderr)).toMatchObject({ status: 200, body: { bytes: body.length } });
	});

	test.each(["auto", "base64"])("prints a binary body's bytes in mode %s", async (mode) => {
		const bytes = randomBytes(100_000);
		const args = { url: await serve(bytes, "application/octet-stream"), response: { mode } };
		expect(sha256(await buffer(spawnCommand(asArguments(["--raw", args]), { cwd }).stdout))).toBe(sha256(bytes));
	});

	test("prints jq's strings raw, and its other values as JSON", async () => {
		const { stdout } = await raw({ url: await serve(users), response: { jq: ".[0] | .name, [.id]" } });
		expect(stdout).toBe('Ada "L"\n[9007199254740993]\n');
	});

	test("prints every line that find matches", async () => {
		const url = await serve("a line\n".repeat(15_000));
		const { stdout } = await raw({ url, response: { find: "line", context: 0 } });
		expect(stdout.trim().split("\n")).toHaveLength(15_000);
	});

	test("says when maxBytes has cut an output", async () => {
		const { stdout, stderr } = await raw({ url: await serve(users), response: { jq: ".[].name", maxBytes: 4 } });
		expect([stdout, JSON.parse(stderr).body.captureTruncated]).toEqual(['"Ada', true]);
	});

	test("exits with 1 if a long body broke off", async () => {
		const { url } = await startServer((_request, response) => {
			response.writeHead(200, { "content-length": 200_000, connection: "close" }).write("a".repeat(100_000));
			response.socket.end();
		});
		expect(await raw(url)).toMatchObject({ stdout: "", stderr: expect.stringContaining("fileTruncated"), exitCode: 1 });
	});

	test("prints the body of a 404, and exits with 1", async () => {
		expect(await raw(await serve("gone", {}, 404))).toMatchObject({ stdout: "gone", exitCode: 1 });
	});

	test.each([
		["a filter that fails", 1, "jqError", async () => ({ url: await serve(users), response: { jq: ".a" } })],
		["a closed port", 1, "HTTP_CONNECT_FAILED", closedPortUrl],
		["a refusal", 2, "HTTP_INVALID_URL", () => "{"],
		["a chain that stops", 1, "gone", async () => ({ url: await serve("gone", {}, 404), chain: [{ url: "/" }] })],
	])("prints nothing for %s, and exits with %i", async (_name, exitCode, words, make) => {
		expect(await raw(await make())).toEqual({ stdout: "", stderr: expect.stringContaining(words), exitCode });
	});

	test("exits with 1 if the file on standard output has no room for it all", async () => {
		needs("sh");
		const command = [process.execPath, COMMAND, "--raw", await serve("a".repeat(20_000_000))];
		const script = 'ulimit -f 10000 && exec "$@" > out.txt';
		const ended = await runCommand("sh", ["-c", script, "sh", ...command], { cwd, env: commandEnvironment() });
		expect(ended).toMatchObject({ stderr: expect.stringContaining("cannot write the output"), exitCode: 1 });
	});

	test("prints only the last call of a chain", async () => {
		const { stdout, stderr } = await raw({ url: await serve("first"), chain: [{ url: await serve("second") }] });
		expect([stdout, stderr.includes("first"), stderr.includes("second")]).toEqual(["second", true, false]);
	});

	test("prints the rows of an each in order, a line each", async () => {
		const held = [];
		const { url } = await startServer((request, response) => {
			held.unshift(() => response.end(request.url));
			if (request.url === "/1" || held.length === 2) for (const answer of held.splice(0)) answer();
		});
		expect((await raw({ url: `${url}/{{item}}`, each: ["1", "2", "3"] })).stdout).toBe("/1\n/2\n/3\n");
	});

	test("hides secrets", async () => {
		const { url } = await startServer(echoingAuth);
		const args = { url, auth: { type: "bearer", token: "{{KEY}}" }, secrets: [{ name: "KEY" }] };
		expect((await raw(args, { env: { KEY: "c0nceal-key" } })).stdout).toBe("Bearer {{KEY}}");
	});

	test("hides in a row a secret that only a later row makes known", async () => {
		write("keys.json", '["c0nceal-key-1","c0nceal-key-2"]');
		const rows = { url: await serve("c0nceal-key-2"), each: ["{{1}}"], auth: { type: "bearer", token: "{{item}}" } };
		expect((await raw({ url: "file://keys.json", chain: [rows] })).stdout).toBe("{{item}}\n{{item}}\n");
	});

	test("withholds a login's reply", async () => {
		const url = await serve('{"token":"c0nceal-1","refresh":"c0nceal-2"}');
		const { stdout, stderr } = await raw({ url, method: "POST", secrets: [{ name: "token", capture: ".token" }] });
		expect([stdout, stderr.includes("c0nceal")]).toEqual(["", false]);
	});

	test.each([
		["leaves controls as they are in a pipe", false, "a\x1b[2J\u202eb"],
		["makes controls harmless on a terminal", true, "a\ufffdb\n"],
	])("%s", async (_name, isTTY, shown) => {
		const url = await serve("a\x1b[2J\u202eb", "text/plain");
		expect((await raw(url, pretending(`process.stdout.isTTY = ${isTTY}`))).stdout).toBe(shown);
	});
});

describe("the project's commands", () => {
	test("status shows the sessions and the APIs", async () => {
		useSettings({ apis: { shop: { url: "https://shop.test/v1" } } });
		await call({ url: await serve("ok"), session: "app" });
		expect(await run("status")).toMatchObject({ stdout: expect.stringMatching(/app.*shop.test/s), exitCode: 0 });
	});

	test("status names a variable that is not set", async () => {
		useSettings({ apis: { shop: { url: "https://shop.test", auth: { type: "bearer", token: "{{SHOP_TOKEN}}" } } } });
		expect((await run("status")).stdout).toContain("SHOP_TOKEN is not set");
	});

	test("status says where the settings would be", async () => {
		const { stdout } = await run("status", { env: { PI_CODING_AGENT_DIR: cwd } });
		expect(stdout).toContain(`${join(cwd, "pi-http.json")} does not exist`);
	});

	test("status exits with 2 if the settings are faulty", async () => {
		useSettings({ writes: "never" });
		expect(await run("status")).toMatchObject({ stdout: expect.stringContaining("writes must"), exitCode: 2 });
	});

	test("log shows the latest requests", async () => {
		const url = await serve("ok");
		await run({ url, method: "DELETE" });
		expect((await run("log")).stdout).toContain(`command  -  DELETE ${url}/  200`);
	});

	test("clean removes one session, with no question where there is no terminal", async () => {
		for (const session of ["one", "other"]) await call({ url: await serve("ok"), session });
		expect(await run(["clean", "one"])).toMatchObject({ stdout: expect.stringContaining("Removed"), exitCode: 0 });
		expect((await run("status")).stdout).toMatch(/Sessions: other \S+\n/);
	});
});

test("a write that needs consent is refused where there is no terminal", async () => {
	const server = await startServer();
	useSettings({ writes: "ask" });
	const { stdout, exitCode } = await run({ url: server.url, method: "POST" });
	expect([stdout, exitCode, server.connections]).toEqual([expect.stringContaining("nobody to ask"), 2, 0]);
});

describe("the options", () => {
	test.each([{ method: "DELETE" }, { download: { path: "out" } }, { cookies: { jarPath: "jar" } }])(
		"--read-only refuses %j",
		async (fields) => {
			const server = await startServer();
			const { stdout, exitCode } = await run(["--read-only", { url: server.url, ...fields }]);
			expect([stdout, exitCode, server.connections]).toEqual([expect.stringContaining("--read-only"), 2, 0]);
		},
	);

	test.each([{ method: "DELETE" }, { download: { path: "out" } }])(
		"--read-only makes a comment of the curl line for %j",
		async (fields) => {
			const { stdout } = await run(["--read-only", "--curl", { url: "https://shop.test", ...fields }]);
			expect(stdout).toMatch(/^(#.*\n)*# Call 1 is denied by --read-only.*\n(#.*\n)+$/);
		},
	);

	test.each([
		["pi-http.json", (path) => ({ download: { path, overwrite: true } })],
		["pi-http.json", (path) => ({ body: { type: "file", path } })],
		["pi-http.log.jsonl", (path) => ({ download: { path, overwrite: true } })],
	])("--settings does not open Pi's %s to a call", async (name, fieldsFor) => {
		const args = { url: await serve("{}"), ...fieldsFor(join(useSettings({}), name)) };
		const { stdout } = await run(["--settings", write("own.json", "{}"), args]);
		expect(stdout).toContain("is never");
	});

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
		needs("secretCommands");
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
		[["status", "all"], "too many"],
		[["--raw", "log"], "takes a call"],
		[["--raw", "--curl", "{}"], "only one"],
		[["--read-only", "clean"], "removes files"],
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

describe("under --read-only", () => {
	const readOnly = (args) => run(["--read-only", args]);

	test.each([
		[{ writes: "allow" }, { method: "POST" }],
		[{ allow: ["POST /items"] }, { method: "POST" }],
		[{ writes: "allow" }, { url: "/items?_method=DELETE" }],
	])("an API with %j does not get %j", async (api, fields) => {
		const server = await startServer();
		useSettings({ apis: { shop: { url: server.url, ...api } } });
		const { stdout } = await readOnly({ url: "/items", session: "shop", ...fields });
		expect([stdout, server.connections]).toEqual([expect.stringContaining("--read-only"), 0]);
	});

	test("a large body is still saved", async () => {
		const { stdout } = await readOnly(await serve(userList(2000)));
		expect(read(JSON.parse(stdout).body.path)).toBe(userList(2000));
	});

	test("a read and a refused write are still logged", async () => {
		const url = await serve("ok");
		for (const method of ["GET", "DELETE"]) await readOnly({ url, method });
		expect(logged()).toMatchObject([
			{ via: "command", status: 200 },
			{ method: "DELETE", sent: false },
		]);
	});
});

test.each(["pi-http.json", "pi-http.log.jsonl"])(
	"the command, which may write anywhere else, does not write %s",
	async (name) => {
		const download = { path: logPath(name), overwrite: true };
		expect(await run({ url: await serve("{}"), download })).toMatchObject({
			stdout: expect.stringContaining("is never written"),
			exitCode: 2,
		});
	},
);

test.each([
	["an expect that does not hold", reply("1"), { expect: ". == 2" }, 1],
	["a 404 that was expected", reply("", {}, 404), { expect: "$status == 404" }, 0],
	["a POST that a 301 made a GET", redirecting, { method: "POST", query: pairs(["status", "301"], ["to", "/new"]) }, 1],
])("the exit code tells of %s", async (_name, handler, fields, exitCode) => {
	expect(await run({ url: (await startServer(handler)).url, ...fields })).toMatchObject({ exitCode });
});

test("--raw prints a page's Markdown whole", async () => {
	const url = await serve("<p>word</p>".repeat(15_000), "text/html");
	expect((await run(["--raw", { url, response: { mode: "markdown" } }])).stdout.match(/^word$/gm).length).toBe(15_000);
});

test("clean with no name removes every session", async () => {
	for (const session of ["one", "other"]) await call({ url: await serve("ok"), session });
	await run("clean");
	expect(files(RESULTS).filter((name) => name.startsWith("http-"))).toEqual([]);
});
