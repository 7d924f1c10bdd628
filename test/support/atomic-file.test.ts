import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test, vi } from "vitest";
import { writePrivateFile, writeSmallPrivateFile } from "../../support/atomic-file.ts";
import { cwd, files, read } from "./harness.ts";
import { needs } from "./system.ts";

// Only Windows refuses to rename a file that is open, so its refusal is played here.
const scanner = vi.hoisted(() => {
	const state = { refusals: 0, code: "", guard };
	function guard(rename) {
		return (...paths) => {
			if (state.refusals-- > 0) throw Object.assign(new Error(state.code), { code: state.code });
			return rename(...paths);
		};
	}
	return state;
});
vi.mock("node:fs", async (original) => {
	const fs = await original();
	return { ...fs, renameSync: scanner.guard(fs.renameSync) };
});
vi.mock("node:fs/promises", async (original) => {
	const fs = await original();
	return { ...fs, rename: scanner.guard(fs.rename) };
});

// Later test files run in this process too.
afterAll(() => {
	vi.doUnmock("node:fs");
	vi.doUnmock("node:fs/promises");
});

describe.each([
	["a file", () => writePrivateFile(join(cwd, "file"), Buffer.from("new"))],
	["a small file", async () => writeSmallPrivateFile(join(cwd, "file"), "new")],
])("the rename of %s", (_title, save) => {
	test.each(["EPERM", "EBUSY", "EACCES"])("is tried again after %s", async (code) => {
		Object.assign(scanner, { refusals: 2, code });
		await save();
		expect(read("file")).toBe("new");
	});

	test.each([
		["EPERM", Number.POSITIVE_INFINITY],
		["ENOSPC", 1],
	])("fails with %s after %d refusals, and leaves nothing", async (code, refusals) => {
		Object.assign(scanner, { refusals, code });
		await expect(save()).rejects.toThrow(code);
		expect(files()).toEqual([]);
	});
});

test("a private file is private while it is written", async () => {
	needs("modes");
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
