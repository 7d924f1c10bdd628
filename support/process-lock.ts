// A lock among processes, for the moment between reading a file and writing it back. The lock is a folder at `path`.
import * as fs from "node:fs";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "./errors.ts";
import { once } from "./lazy.ts";
import { blockFor, msSince } from "./time.ts";

type Library = typeof import("proper-lockfile");
type Release = () => void;

/** A lock this old was left by a process that was killed, and is taken over. */
const STALE_MS = 3000;
const GIVE_UP_MS = 10_000;
const RETRY_MS = 2;

/**
 * proper-lockfile, without the two dependencies that change the whole process as they load: signal-exit takes over a
 * dozen signals, and graceful-fs patches `fs` and `process.cwd`. The process is the host's.
 */
const library = once((): Library => {
	const entry = createRequire(import.meta.url).resolve("proper-lockfile");
	const load = createRequire(entry);
	const standIns = Object.entries({ "signal-exit": () => {}, "graceful-fs": fs }).map(([name, exports]) => {
		const id = load.resolve(name);
		const original = load.cache[id];
		load.cache[id] = { id, exports, loaded: true } as NodeJS.Module;
		return { id, original };
	});
	try {
		return load(entry);
	} finally {
		for (const { id, original } of standIns) {
			if (original) load.cache[id] = original;
			else delete load.cache[id];
		}
	}
});

export class LockTimeout extends Error {}

/** Gives nothing if the lock is taken, and there is still time to wait for it. */
function tryLock(path: string, startedAt: number): Release | undefined {
	try {
		// The library's own answer to a lock that was taken over is an uncaught error.
		const unlock = library().lockSync(path, {
			lockfilePath: path,
			realpath: false,
			stale: STALE_MS,
			onCompromised() {},
		});
		return () => {
			try {
				unlock();
			} catch {
				// The work is done, and a lock that stays behind goes stale.
			}
		};
	} catch (error) {
		if (codeOf(error) !== "ELOCKED") throw error;
		if (msSince(startedAt) > GIVE_UP_MS) throw new LockTimeout(`another process has held ${path} for too long`);
		return undefined;
	}
}

export async function lock(path: string): Promise<Release> {
	for (const startedAt = performance.now(); ; await sleep(RETRY_MS)) {
		const release = tryLock(path, startedAt);
		if (release) return release;
	}
}

/** Blocks the event loop while it waits, so every holder of this path must be synchronous too. */
export function lockSync(path: string): Release {
	for (const startedAt = performance.now(); ; blockFor(RETRY_MS)) {
		const release = tryLock(path, startedAt);
		if (release) return release;
	}
}
