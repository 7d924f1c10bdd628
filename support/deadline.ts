import { setTimeout as sleep } from "node:timers/promises";
import { aborted, Fault } from "./errors.ts";
import type { Trace } from "./trace.ts";

/** A limit on the whole call, or on the time between two bytes. */
export type TimeLimit = { totalMs: number } | { idleMs: number };

/** Turns the host's abort and the call's time limit into one signal, whose reason is the fault to report. */
export class Deadline {
	readonly #controller = new AbortController();
	readonly #trace: Trace;
	readonly #hostSignal: AbortSignal | undefined;
	#timer: NodeJS.Timeout | undefined;
	#endsAt = Number.POSITIVE_INFINITY;

	constructor(trace: Trace, hostSignal: AbortSignal | undefined) {
		this.#trace = trace;
		this.#hostSignal = hostSignal;
		if (hostSignal?.aborted) this.#onHostAbort();
		hostSignal?.addEventListener("abort", this.#onHostAbort);
	}

	get signal(): AbortSignal {
		return this.#controller.signal;
	}

	get remainingMs(): number {
		return Math.max(0, this.#endsAt - performance.now());
	}

	async delay(delayMs: number): Promise<void> {
		this.#trace.delaying(delayMs);
		await sleep(delayMs, undefined, { signal: this.signal }).catch(() => this.signal.throwIfAborted());
	}

	start(limit: TimeLimit): void {
		this.#trace.networkStartedAt = performance.now();
		const expire = (message: string) => () =>
			this.#controller.abort(new Fault("HTTP_TIMEOUT", message, { phase: this.#trace.phase }));
		if ("totalMs" in limit) {
			this.#endsAt = performance.now() + limit.totalMs;
			this.#timer = setTimeout(expire(`timeoutMs ran out after ${limit.totalMs} ms`), limit.totalMs);
		} else {
			this.#timer = setTimeout(expire(`no byte moved for ${limit.idleMs} ms`), limit.idleMs);
			this.#trace.onMovement = () => this.#timer?.refresh();
		}
	}

	dispose(): void {
		clearTimeout(this.#timer);
		this.#timer = undefined;
		this.#hostSignal?.removeEventListener("abort", this.#onHostAbort);
	}

	readonly #onHostAbort = () => this.#controller.abort(aborted({ phase: this.#trace.phase }));
}
