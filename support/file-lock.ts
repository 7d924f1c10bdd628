import { setTimeout as sleep } from "node:timers/promises";
import type { FileLock } from "../request-types.ts";
import { unlessAborted } from "./time.ts";

/** A lock that is free is granted well within this. */
const GRANT_MS = 50;

/**
 * Pi's lock takes no signal. This one stops waiting when the call ends, but never leaves a commit half done. A commit
 * that was given up on still runs when its turn comes, so it must check the signal if it is no longer wanted then.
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
