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

/** A wait that several requests share, as the rows of an `each` share a server's Retry-After. */
export class Hold {
	#until = 0;

	extend(ms: number): void {
		this.#until = Math.max(this.#until, performance.now() + ms);
	}

	/** Also ends when the signal fires. */
	async wait(signal: AbortSignal): Promise<void> {
		for (let waitedUntil = performance.now(); this.#until > waitedUntil && !signal.aborted; ) {
			waitedUntil = this.#until;
			await pause(Math.ceil(waitedUntil - performance.now()), signal).catch(() => {});
		}
	}
}
