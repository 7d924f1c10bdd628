import type { Progress, RequestLine } from "../request-types.ts";
import type { Host } from "../support/host-types.ts";
import { msSince } from "../support/time.ts";

const EVERY_MS = 100;
const LINES = 8;

/** Tells the host how far a chain or an `each` has got. */
export class JobProgress {
	readonly #startedAt: number;
	readonly #onProgress: Host["onProgress"];
	readonly #lines: RequestLine[] = [];
	/** How far the request in flight has got. */
	#current: Progress | undefined;

	constructor(startedAt: number, onProgress: Host["onProgress"]) {
		this.#startedAt = startedAt;
		this.#onProgress = onProgress;
	}

	/** What a request reports to. There is none if the host does not listen. */
	get listener(): Host["onProgress"] {
		const listen = (progress: Progress) => {
			this.#current = progress;
		};
		return this.#onProgress && listen;
	}

	add(ended: RequestLine): void {
		this.#lines.push(ended);
		this.#current = undefined;
	}

	during<T>(run: () => Promise<T>): Promise<T> {
		const timer = this.#onProgress && setInterval(() => this.#show(), EVERY_MS);
		return run().finally(() => clearInterval(timer));
	}

	#show(): void {
		const whole: Progress = {
			stage: "job",
			done: this.#lines.length,
			total: undefined,
			elapsedMs: msSince(this.#startedAt),
		};
		this.#onProgress?.({ ...(this.#current ?? whole), requests: this.#lines.slice(-LINES) });
	}
}
