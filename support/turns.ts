import { unlessAborted } from "./time.ts";

/** Lets only so many holders go on at once, in the order in which they came. */
export class Turns {
	#free: number;
	readonly #waiting = new Set<() => void>();

	constructor(count: number) {
		this.#free = count;
	}

	/** Gives the function that ends the turn, which may be called more than once. */
	async take(signal: AbortSignal): Promise<() => void> {
		let isHeld = true;
		const end = () => {
			if (isHeld) this.#passOn();
			isHeld = false;
		};
		if (this.#free > 0) {
			this.#free--;
			return end;
		}
		const { promise, resolve } = Promise.withResolvers<void>();
		this.#waiting.add(resolve);
		await unlessAborted(promise, signal).catch((error: unknown) => {
			if (!this.#waiting.delete(resolve)) end();
			throw error;
		});
		return end;
	}

	#passOn(): void {
		const [next] = this.#waiting;
		if (next) this.#waiting.delete(next);
		else this.#free++;
		next?.();
	}
}
