import { chownSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { afterAll, afterEach, beforeEach, expect, test, vi } from "vitest";
import { cacheFolder } from "../../support/typescript.js";
import { removeScratchFolders, scratchFolder } from "../support/scratch.ts";
import { modeOf } from "../support/system.ts";

let folder: string;

beforeEach(() => {
	folder = scratchFolder();
	vi.stubEnv("XDG_CACHE_HOME", folder);
});
afterEach(() => vi.unstubAllEnvs());
afterAll(removeScratchFolders);

function taskOf(name, source, limitMs?) {
	writeFileSync(join(folder, `${name}.ts`), source);
	return { name, module: pathToFileURL(join(folder, `${name}.ts`)), limitMs };
}

/** Runs a task in a Worker that has run nothing yet. */
async function runAfresh(task, warmedUp?) {
	vi.resetModules();
	const { runTask, warmUp } = await import("../../views/pool.ts");
	if (warmedUp) warmUp(warmedUp);
	return runTask(task, Buffer.alloc(0), undefined, new AbortController().signal);
}

const pause = (ms) => `await new Promise((done) => setTimeout(done, ${ms}));`;

test("loading a task's code does not count towards its limit", async () => {
	expect(await runAfresh(taskOf("slow", `${pause(1100)} export const run = (): number => 7;`, 1000))).toBe(7);
});

test("a module that two tasks share is run once, though the second is asked for while the first loads", async () => {
	taskOf("shared", `globalThis.runs = (globalThis.runs ?? 0) + 1; ${pause(200)}`);
	const source = 'import "./shared.ts"; export const run = () => globalThis.runs;';
	expect(await runAfresh(taskOf("second", source), taskOf("first", source))).toBe(1);
});

test("a task runs though no file of the cache can be written", async () => {
	const task = taskOf("seven", "export const run = (): number => 7;");
	await runAfresh(task);
	const cache = join(folder, "pi-http/jiti");
	expect(readdirSync(cache).join()).toContain("seven");
	for (const name of readdirSync(cache)) {
		rmSync(join(cache, name));
		mkdirSync(join(cache, name));
	}
	expect(await runAfresh(task)).toBe(7);
});

test.skipIf(process.platform === "win32")("the cache is private", () => {
	expect(modeOf(cacheFolder())).toBe(0o700);
});

// Only root can give a folder away.
test.runIf(process.getuid?.() === 0)("a cache that is another user's is not used", () => {
	chownSync(cacheFolder(), 1, 1);
	expect(cacheFolder()).toBeUndefined();
});

test("no cache is kept at a relative path", () => {
	vi.stubEnv("XDG_CACHE_HOME", ".cache");
	expect(cacheFolder()).toBeUndefined();
});
