// A rule about a file or a variable holds under each name that the system has for it.
import { execSync } from "node:child_process";
import { closeSync, constants, linkSync, openSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { serve, startServer } from "../../test-server.ts";
import { BUDGET, call, cwd, failure, files, read, refusal, useSettings, write } from "../support/harness.ts";
import { connectMcpForTest } from "../support/mcp.ts";
import { scratchFolder } from "../support/scratch.ts";
import { needs, symlink } from "../support/system.ts";

const VALUE = "k7Qm2xV9pL4wZ8rT";
const bearer = { type: "bearer", token: "{{t}}" };
const sendVariable = async (env) => refusal({ url: await serve("ok"), auth: bearer, secrets: [{ name: "t", env }] });

describe.each([
	[
		"bound to other hosts",
		{ secrets: { BOUND: { env: "BOUND_TOKEN", hosts: ["api.test"] } } },
		/only to its own hosts/,
	],
	[
		"that an API names",
		{ apis: { shop: { url: "https://api.test", auth: { type: "bearer", token: "{{BOUND_TOKEN}}" } } } },
		/only for the user's API shop/,
	],
])("a variable %s", (_title, settings, reason) => {
	test("is refused in another case", async () => {
		needs("windows");
		vi.stubEnv("BOUND_TOKEN", VALUE);
		useSettings(settings);
		expect((await sendVariable("bound_token")).message).toMatch(reason);
	});

	test("is not found by a name that goes on after a NUL", async () => {
		vi.stubEnv("BOUND_TOKEN", VALUE);
		useSettings(settings);
		expect((await sendVariable("BOUND_TOKEN\0x")).message).toMatch(/is not set/);
	});
});

describe("the settings and the log", () => {
	const refusalToWrite = async (path) =>
		(await refusal({ url: await serve("{}"), download: { path, overwrite: true } })).message;

	test.each(["PI-HTTP.JSON", "Pi-Http.Log.jsonl", "PI-HTTP.LOG.1.JSONL"])("are not written as %s", async (name) => {
		needs("otherCases");
		expect(await refusalToWrite(join(useSettings({}), name))).toMatch(/is never written/);
	});

	test.each(["pi-http.json.", "pi-http.json ", "pi-http.json::$DATA"])("are not written as %j", async (name) => {
		needs("windows");
		expect(await refusalToWrite(join(useSettings({}), name))).toMatch(/is never written|Windows/);
	});

	test.each(["pi-http.json", "pi-http.log.jsonl"])("get no folder in the place of %s", async (name) => {
		const path = join(useSettings({}), name);
		rmSync(path, { force: true });
		expect(await refusalToWrite(join(path, "x"))).toMatch(/is never written/);
	});

	test("are not uploaded by a hard link", async () => {
		linkSync(join(useSettings({}), "pi-http.json"), join(cwd, "twin"));
		const { message } = await refusal({ url: await serve("ok"), body: { type: "file", path: "twin" } });
		expect(message).toMatch(/is never read/);
	});
});

test("a secret's file is not uploaded by a hard link", async () => {
	useSettings({ secrets: { KEY: { file: join(cwd, write("key", VALUE)), hosts: ["api.test"] } } });
	linkSync(join(cwd, "key"), join(cwd, "twin"));
	expect((await refusal({ url: await serve("ok"), body: { type: "file", path: "twin" } })).message).toMatch(
		/holds KEY/,
	);
});

test("a download may not have the jar's name in another case", async () => {
	needs("otherCases");
	const args = { url: await serve("ok"), cookies: { jarPath: "same.txt" }, download: { path: "SAME.txt" } };
	expect((await refusal(args)).message).toMatch(/is also cookies.jarPath/);
});

describe("a write is not sent if its file would be", () => {
	async function expectRefused(path) {
		const { url, requests } = await startServer();
		for (const args of [{ download: { path } }, { cookies: { jarPath: path } }])
			await refusal({ url, method: "POST", ...args });
		expect([requests.length, files()]).toEqual([0, []]);
	}

	test.each(["%TEMP%\\x", "x".repeat(300)])("%.20s", expectRefused);

	test.each(["q?.txt", "NUL", "a.", "x:y", ".git::$INDEX_ALLOCATION\\x", "/c/x", "/tmp/x"])(
		"%s, on Windows",
		(path) => {
			needs("windows");
			return expectRefused(path);
		},
	);
});

test("a file that another program holds is kept, and the error says why", async () => {
	needs("windows");
	const UV_FS_O_EXLOCK = 0x10000000;
	const held = openSync(join(cwd, write("report.csv", "old")), constants.O_RDONLY | UV_FS_O_EXLOCK);
	onTestFinished(() => closeSync(held));
	const { message } = await failure({ url: await serve("new"), download: { path: "report.csv", overwrite: true } });
	expect([message, readFileSync(held, "utf8")]).toEqual([expect.stringMatching(/another program has/), "old"]);
});

describe("file:// reads", () => {
	const idIn = async (url, options) => (await call({ url, response: { jq: ".id" } }, options)).body.json;
	const saveBody = async (options) =>
		(await call({ url: await serve(JSON.stringify({ id: 7, text: "x".repeat(BUDGET) })) }, options)).body.path;

	test("a standard URL with an escaped space", async () => {
		expect(await idIn(pathToFileURL(join(cwd, write("My Proj/a.json", '{"id":7}'))).href)).toBe(7);
	});

	test("a saved body by its path in another case", async () => {
		needs("otherCases");
		const path = join(cwd, await saveBody());
		for (const spelling of [path.toLowerCase(), path.toUpperCase()]) expect(await idIn(`file://${spelling}`)).toBe(7);
	});

	test("a saved body by its real path, in a project that is reached through a link", async () => {
		const link = join(scratchFolder(), "project");
		symlink(cwd, link);
		expect(await idIn(`file://${join(cwd, await saveBody({ cwd: link }))}`, { cwd: link })).toBe(7);
	});
});

test("a result gives a file of the project with forward slashes", async () => {
	const { download } = await call({ url: await serve("ok"), download: { path: join(cwd, "out", "a.txt") } });
	expect([download.path, read(download.path)]).toEqual(["out/a.txt", "ok"]);
});

describe("a short name of Windows", () => {
	function shortNameOf(folder, name, { skip }) {
		needs("windows");
		const line = `${execSync("dir /x /a", { cwd: folder })}`
			.split("\r\n")
			.find((each) => each.trimEnd().endsWith(` ${name}`));
		return /\S*~\S*/.exec(line)?.[0] ?? skip("this disk has no short names");
	}

	test("does not write the settings", async (context) => {
		const folder = useSettings({});
		const download = { path: join(folder, shortNameOf(folder, "pi-http.json", context)), overwrite: true };
		expect((await refusal({ url: await serve("{}"), download })).message).toMatch(/is never written/);
	});

	test("does not show a hidden file", async (context) => {
		const url = `file://${shortNameOf(cwd, write(".env", `KEY=${VALUE}`), context)}`;
		expect((await refusal({ url, response: { find: "KEY" } })).message).toMatch(/not hidden/);
	});

	test("does not lead into .git", async (context) => {
		write(".git/config", "");
		const download = { path: `${shortNameOf(cwd, ".git", context)}/hook` };
		const { ask } = await connectMcpForTest({ project: cwd });
		expect((await ask({ url: await serve("ok"), download })).error.message).toMatch(/under \.git/);
	});
});
