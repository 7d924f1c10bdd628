import { setTimeout as sleep } from "node:timers/promises";
import type { FileLock } from "./host-types.ts";
import { unlessAborted } from "./time.ts";

/** A lock that is free is granted well within this. */
const GRANT_MS = 50;

/**
 * Wraps the host's file lock, which takes no signal, so that the wait ends when the call does. A commit that has begun
 * is always awaited. One that was given up on still runs when it gets the lock, so it must check the signal itself if
 * it should not write by then.
 */
export function impatient(lock: FileLock, signal: AbortSignal): FileLock {
	return async (path, commit) => {
		let isGranted = false;
		const done = lock(path, () => {
			isGranted = true;
			return commit();
		});
		return unlessAborted(done, signal).catch(async (error: unknown) => {
			if (!isGranted) await Promise.race([done, sleep(GRANT_MS)]);
			if (!isGranted) throw error;
			return done;
		});
	};
}
