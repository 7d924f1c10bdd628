import type { Phase } from "../request-types.ts";
import { aborted, Fault } from "./errors.ts";
import { unlessAborted } from "./time.ts";

/** A limit on the whole call, or on the time between two bytes. */
export type TimeLimit = { totalMs: number } | { idleMs: number };

export const DEFAULT_TIMEOUT_MS = 30_000;

/** A call's own clock has not started while it waits for another, so the wait gets as long again. */
export async function waitForOtherCall(
	ended: Promise<unknown>,
	what: string,
	timeoutMs: number | undefined,
	signal: AbortSignal,
): Promise<void> {
	const ms = timeoutMs ?? DEFAULT_TIMEOUT_MS;
	const { promise, reject } = Promise.withResolvers<never>();
	const timer = setTimeout(
		() => reject(new Fault("HTTP_TIMEOUT", `timeoutMs ran out after ${ms} ms, in the wait for ${what}`)),
		ms,
	);
	await unlessAborted(Promise.race([ended, promise]), signal).finally(() => clearTimeout(timer));
}

/** Turns the host's abort and the call's time limit into signals, whose reason is the fault to report. */
export class Deadline {
	readonly #ended = new AbortController();
	readonly #phase: () => Phase;
	readonly #hostSignal: AbortSignal | undefined;
	#cancelled: AbortController | undefined;
	#limit: TimeLimit | undefined;
	#startedAt = 0;
	#timer: NodeJS.Timeout | undefined;

	constructor(phase: () => Phase, hostSignal: AbortSignal | undefined) {
		this.#phase = phase;
		this.#hostSignal = hostSignal;
		if (hostSignal?.aborted) this.#onHostAbort();
		hostSignal?.addEventListener("abort", this.#onHostAbort);
	}

	/** Fires on an abort, or when time runs out. */
	get signal(): AbortSignal {
		return this.#ended.signal;
	}

	/** Fires on an abort alone. What has arrived when time runs out is still redacted and saved. */
	get abortSignal(): AbortSignal {
		this.#cancelled ??= new AbortController();
		return this.#cancelled.signal;
	}

	start(limit: TimeLimit, usedMs = 0): void {
		this.#limit = limit;
		this.#startedAt = performance.now() - usedMs;
		const [ms, message] =
			"totalMs" in limit
				? [limit.totalMs - usedMs, `timeoutMs ran out after ${limit.totalMs} ms`]
				: [limit.idleMs, `no byte moved for ${limit.idleMs} ms`];
		this.#timer = setTimeout(() => this.#ended.abort(new Fault("HTTP_TIMEOUT", message, { phase: this.#phase() })), ms);
	}

	/** Stops the clock, as while the user is being asked. */
	async excluding<T>(waiting: Promise<T>): Promise<T> {
		const usedMs = performance.now() - this.#startedAt;
		clearTimeout(this.#timer);
		return waiting.finally(() => this.#limit && this.start(this.#limit, usedMs));
	}

	/** To be called whenever bytes move. */
	readonly touch = (): void => {
		if (this.#limit && "idleMs" in this.#limit) this.#timer?.refresh();
	};

	dispose(): void {
		clearTimeout(this.#timer);
		this.#timer = undefined;
		this.#hostSignal?.removeEventListener("abort", this.#onHostAbort);
	}

	readonly #onHostAbort = () => {
		const fault = aborted({ phase: this.#phase() });
		this.#cancelled ??= new AbortController();
		this.#cancelled.abort(fault);
		this.#ended.abort(fault);
	};
}
