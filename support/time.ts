import { setTimeout as sleep } from "node:timers/promises";

/** Milliseconds since `start`, to a tenth. */
export const msSince = (start: number, now = performance.now()) => Math.round((now - start) * 10) / 10;

// Both reject with the signal's own reason, which is the fault to report.

export const pause = (ms: number, signal: AbortSignal) =>
	sleep(ms, undefined, { signal }).catch(() => signal.throwIfAborted());

/** Stops waiting for something that takes no signal. */
export function unlessAborted<T>(waiting: Promise<T>, signal: AbortSignal): Promise<T> {
	const { promise, resolve, reject } = Promise.withResolvers<T>();
	const onAbort = () => reject(signal.reason);
	if (signal.aborted) onAbort();
	signal.addEventListener("abort", onAbort);
	waiting.then(resolve, reject);
	return promise.finally(() => signal.removeEventListener("abort", onAbort));
}

/** A pause for synchronous code. It blocks the event loop. */
export const blockFor = (ms: number) => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
