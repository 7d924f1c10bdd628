import type { Readable } from "node:stream";

export const SMALL_ANSWER_BYTES = 16 * 1024;
const UPLOAD_STALL_MS = 10_000;
const CHECK_MS = 20;

/**
 * undici drops an upload once the response has ended, and a server that accepts at once and reads on must get it all.
 * So such an answer is held back until the upload is over, or cannot go on.
 */
export class EarlyAnswer {
	readonly #check: NodeJS.Timeout;
	readonly #deliver: () => void;
	#movedAt = performance.now();

	constructor(deliver: () => void, incoming: Readable | undefined, refusesWrites: () => boolean, giveUp: () => void) {
		this.#deliver = deliver;
		this.#check = setInterval(() => {
			// A server that streams its answer as it reads would wait for us, as we wait for it.
			const isStreaming = (incoming?.readableLength ?? 0) >= SMALL_ANSWER_BYTES;
			if (isStreaming || performance.now() - this.#movedAt > UPLOAD_STALL_MS || refusesWrites()) giveUp();
		}, CHECK_MS);
	}

	uploadMoved(): void {
		this.#movedAt = performance.now();
	}

	release(): void {
		clearInterval(this.#check);
		this.#deliver();
	}
}
