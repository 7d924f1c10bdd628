// The user's log: a line of JSON for each request, from every front end and project.
import { closeSync, fstatSync, mkdirSync, openSync, renameSync, statSync, writeSync } from "node:fs";
import { dirname, join } from "node:path";
import { codeOf, messageOf, orUndefined } from "../support/errors.ts";
import type { Host, Log } from "../support/host-types.ts";
import { lockSync } from "../support/process-lock.ts";

const MAX_BYTES = 10_000_000;

export function logPaths(settingsPath: string): { current: string; older: string } {
	const folder = dirname(settingsPath);
	return { current: join(folder, "pi-http.log.jsonl"), older: join(folder, "pi-http.log.1.jsonl") };
}

export const logFor =
	({ via, cwd: project, settingsPath }: Host): Log =>
	({ id, ...entry }) =>
		append(settingsPath, `${JSON.stringify({ time: new Date().toISOString(), id, via, project, ...entry })}\n`);

/** Says why the log cannot be written, if it cannot. */
export const logFailure = (settingsPath: string) => append(settingsPath, "");

/** Synchronous, so that a write's line is in the file before the write goes. One append is never split by another. */
function append(settingsPath: string, line: string): string | undefined {
	const { current, older } = logPaths(settingsPath);
	try {
		const file = openToAppend(current);
		let size: number;
		try {
			if (writeSync(file, line) < Buffer.byteLength(line)) throw new Error("the disk is full");
			size = fstatSync(file).size;
		} finally {
			closeSync(file);
		}
		// If this fails, the next line tries again.
		if (size > MAX_BYTES) orUndefined(() => rotate(current, older));
		return undefined;
	} catch (error) {
		return messageOf(error);
	}
}

function openToAppend(path: string): number {
	try {
		return openSync(path, "a", 0o600);
	} catch (error) {
		if (codeOf(error) !== "ENOENT") throw error;
		mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
		return openSync(path, "a", 0o600);
	}
}

/** Without the lock, a second process could rename the new file over the full one. */
function rotate(current: string, older: string): void {
	const release = lockSync(`${current}.lock`);
	try {
		if (statSync(current).size > MAX_BYTES) renameSync(current, older);
	} finally {
		release();
	}
}
