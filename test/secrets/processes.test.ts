// What several processes of one project share: a jar, a session and the captures.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import fs, { mkdirSync, rmSync, utimesSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Store } from "../../secrets/store.ts";
import { startServer } from "../../test-server.ts";
import { alone } from "../support/alone.ts";
import { capturing, post, session, usingToken } from "../support/fields.ts";
import { call, cwd, files, RESULTS, read, textOf, write } from "../support/harness.ts";
import { ROOT } from "../support/pi.ts";

const urlOf = (path) => JSON.stringify(pathToFileURL(join(ROOT, path)));
const nodeArgs = (script) => ["--no-warnings", "--input-type=module", "-e", script];
const runScript = async (script) => (await promisify(execFile)(process.execPath, nodeArgs(script), { cwd })).stdout;

describe("two processes that write at the same moments", { timeout: 120_000 }, () => {
	/** Each reply sets a cookie of its own, and waits for the other process's request so that their writes collide. */
	async function sendFromBoth(fields) {
		const waiting = [];
		const { url } = await startServer((request, response) => {
			waiting.push(response.setHeader("set-cookie", `${request.url.slice(1)}=1; Max-Age=600`));
			if (waiting.length === 2) for (const each of waiting.splice(0)) each.end();
		});
		const each = Array.from({ length: 60 }, (_, index) => String(index));
		await Promise.all(["a", "b"].map((name) => alone({ url: `${url}/${name}{{item}}`, each, ...post, ...fields })));
	}

	test("keep every cookie of one jar, and leave no lock", async () => {
		await sendFromBoth({ cookies: { file: "jar", jarPath: "jar" } });
		expect(read("jar").match(/^127\.0\.0\.1/gm)).toHaveLength(120);
		expect(files().filter((name) => name !== RESULTS)).toEqual(["jar"]);
	});

	test("keep every cookie of one session", async () => {
		await sendFromBoth({ session });
		expect(new Store(cwd).session(session).read().cookies).toHaveLength(120);
	});
});

describe("while another process holds the project's lock", { timeout: 60_000 }, () => {
	/** It runs `body` with the lock once it has held it for a while. */
	async function startHolder(body) {
		const script = `
			import { withProjectLock } from ${urlOf("support/results-folder.ts")};
			import { blockFor } from ${urlOf("support/time.ts")};
			import { writeFileSync, writeSync } from "node:fs";
			withProjectLock(".", () => { writeSync(1, "held"); blockFor(500); ${body} });`;
		const child = spawn(process.execPath, nodeArgs(script), { cwd });
		onTestFinished(() => void child.kill("SIGKILL"));
		await once(child.stdout, "data");
		return child;
	}
	const owner = { origin: "http://127.0.0.1" };

	test("a capture waits, and keeps that process's value among its earlier ones", async () => {
		const store = new Store(cwd);
		store.saveCapture("token", owner, "first");
		const theirs = JSON.stringify({ version: 1, ...owner, value: "second", earlier: ["first"] });
		await startHolder(`writeFileSync(${JSON.stringify(store.captures[0].path)}, ${JSON.stringify(theirs)});`);
		store.saveCapture("token", owner, "third");
		expect(store.captures).toMatchObject([{ value: "third", earlier: ["second", "first"] }]);
	});

	test("and is killed, the lock is taken over", async () => {
		const holder = await startHolder("blockFor(60_000);");
		await (holder.kill("SIGKILL") && once(holder, "close"));
		expect(files(RESULTS)).toContain(".lock");
		new Store(cwd).saveCapture("token", owner, "value");
		expect(files(RESULTS)).toEqual([".gitignore", expect.stringContaining("http-secret-token")]);
	});
});

test("an update that changes nothing does not write the session", () => {
	const slot = new Store(cwd).session(session);
	const state = slot.update(() => ({ origin: "http://127.0.0.1", input: {}, cookies: [], logins: [] }));
	utimesSync(slot.path, 0, 0);
	expect(slot.update((current) => current)).toEqual(state);
	expect(fs.statSync(slot.path).mtimeMs).toBe(0);
});

test("a lock leaves the process's signals and functions as they were", async () => {
	const printed = await runScript(`
		import fs from "node:fs";
		import { lockSync } from ${urlOf("support/process-lock.ts")};
		const look = () => [process.eventNames().join(), process.emit, process.cwd, fs.close];
		const before = look();
		lockSync("lock")();
		console.log(look().map((each, index) => each === before[index]).join());`);
	expect(printed.trim()).toBe("true,true,true,true");
});

describe("a results folder with very many files", { timeout: 60_000 }, () => {
	const TOKEN = "tok3nOfTheOtherProcess91";
	const startApi = () =>
		startServer(({ url }, response) => response.end(url === "/large" ? "x".repeat(60_000) : `{"token":"${TOKEN}"}`));

	/** Gives the server, after the first call has found the folder so. */
	async function crowd() {
		mkdirSync(join(cwd, RESULTS), { recursive: true });
		for (let id = 0; id < 1100; id++) write(`${RESULTS}/http-body-${id}.json`, "1");
		const api = await startApi();
		await call({ url: api.url });
		return api;
	}

	function countListings(folder) {
		const spies = [vi.spyOn(fs, "readdirSync"), vi.spyOn(fs.promises, "readdir")];
		syncBuiltinESMExports();
		onTestFinished(syncBuiltinESMExports);
		return () => spies.flatMap(({ mock }) => mock.calls).filter(([path]) => path === join(cwd, folder)).length;
	}

	test("is not listed for a login, nor for a POST whose body is saved", async () => {
		const { url } = await crowd();
		const listings = countListings(RESULTS);
		await call({ url, session, secrets: capturing() });
		const { body } = await call({ url: "/large", session, ...post, ...usingToken() });
		expect([body.path, listings()]).toEqual([expect.stringContaining("http-body-"), 0]);
	});

	test("is listed only once for several downloads, as is any other folder", async () => {
		const { url } = await startApi();
		for (let id = 0; id < 1100; id++) write(`many/${id}`, "1");
		const listings = countListings("many");
		for (const name of ["a", "b", "c"]) await call({ url, download: { path: `many/${name}` } });
		expect(listings()).toBe(1);
	});

	test("still hides what another process has just captured", async () => {
		const { url } = await crowd();
		await alone({ url, secrets: capturing() });
		expect(await textOf({ url })).not.toContain(TOKEN);
	});

	test("still hides what was captured before it grew", async () => {
		await alone({ url: (await startApi()).url, secrets: capturing() });
		const { url } = await crowd();
		expect(await textOf({ url })).not.toContain(TOKEN);
	});

	test("is listed again after a while, for the captures of an older release", async () => {
		const { url } = await crowd();
		write(`${RESULTS}/http-secret-token`, TOKEN);
		utimesSync(join(cwd, RESULTS, ".captures/listed"), 0, 0);
		expect(await textOf({ url })).not.toContain(TOKEN);
	});

	test("loses its index once it has been emptied", async () => {
		const { url } = await crowd();
		for (const name of files(RESULTS)) if (name.startsWith("http-")) rmSync(join(cwd, RESULTS, name));
		utimesSync(join(cwd, RESULTS, ".captures/listed"), 0, 0);
		await call({ url });
		expect(files(RESULTS)).not.toContain(".captures");
	});
});
