const MAX_QUEUED_BYTES = 1024 * 1024;
const MAX_QUEUED_CHUNKS = 1024;

/** The chunks of a response between undici, which pushes them, and the reader, which pulls. */
export class BodyQueue {
	isBeingRead = false;
	readonly #chunks: Buffer[] = [];
	#bytes = 0;
	#end: { error?: unknown } | undefined;
	#wake: (() => void) | undefined;

	/** How the body ended, once it has. */
	get ending(): { error?: unknown } | undefined {
		return this.#end;
	}

	get isFull(): boolean {
		return this.#bytes > MAX_QUEUED_BYTES || this.#chunks.length > MAX_QUEUED_CHUNKS;
	}

	push(chunk: Buffer): void {
		this.#chunks.push(chunk);
		this.#bytes += chunk.length;
		this.#wake?.();
	}

	/** Only the first ending counts. The chunks that came before it are still read. */
	end(ending: { error?: unknown }): void {
		this.#end ??= ending;
		this.#wake?.();
	}

	/** `resume` restarts a paused sender, and says whether it was paused. */
	async *read(resume: () => boolean): AsyncGenerator<Buffer> {
		this.isBeingRead = true;
		for (;;) {
			const chunk = this.#chunks.shift();
			if (chunk) {
				this.#bytes -= chunk.length;
				yield chunk;
			} else if (this.#end) {
				if (this.#end.error) throw this.#end.error;
				return;
			} else if (!resume()) {
				await new Promise<void>((resolve) => {
					this.#wake = resolve;
				});
			}
		}
	}
}
