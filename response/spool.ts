import { closeSync, openSync, read, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { tempPathBeside } from "../support/atomic-file.ts";
import { MAX_BODY_BYTES } from "../support/limits.ts";

export const LARGE_BODY_BYTES = 1024 * 1024;
const MAX_SHARED_BYTES = 2 * MAX_BODY_BYTES;

/** The memory of all the large bodies that are arriving, over all calls. */
let sharedBytes = 0;

/**
 * Holds a body while it arrives: in memory while there is room, and then in a file with no name. Making it wait for room
 * instead would let a slow stream hold up other calls. Always end with `release`.
 */
export class Spool {
	length = 0;
	readonly #expected: number;
	/** One buffer, since a list of chunks would cost a hundred bytes for each byte that a server sends by itself. */
	#store: Buffer = Buffer.alloc(0);
	#file: number | undefined;

	constructor(expectedLength: number) {
		this.#expected = expectedLength;
	}

	append(chunk: Buffer): void {
		const needed = this.length + chunk.length;
		if (this.#file === undefined && needed > this.#store.length) this.#grow(needed);
		if (this.#file === undefined) chunk.copy(this.#store, this.length);
		else writeFileSync(this.#file, chunk);
		this.length = needed;
	}

	async read(): Promise<Buffer> {
		if (this.#file === undefined) return this.#store.subarray(0, this.length);
		const bytes = Buffer.allocUnsafe(this.length);
		const { bytesRead } = await promisify(read)(this.#file, bytes, 0, this.length, 0);
		if (bytesRead < this.length) throw new Error("its temporary file could not be read back");
		return bytes;
	}

	release(): void {
		this.#replaceStore(Buffer.alloc(0));
		if (this.#file !== undefined) closeSync(this.#file);
		this.#file = undefined;
	}

	#grow(needed: number): void {
		const size = Math.min(
			this.#expected >= needed ? this.#expected : Math.max(needed, this.length * 4),
			MAX_BODY_BYTES,
		);
		if (size > LARGE_BODY_BYTES && sharedBytes + size > MAX_SHARED_BYTES && this.#spill()) return;
		const larger = Buffer.allocUnsafe(size);
		this.#store.copy(larger, 0, 0, this.length);
		this.#replaceStore(larger);
	}

	/** With no usable temporary folder the body stays in memory, which is better than losing it. */
	#spill(): boolean {
		let file: number | undefined;
		try {
			const path = tempPathBeside(join(tmpdir(), "body"));
			file = openSync(path, "wx+", 0o600);
			rmSync(path);
			writeFileSync(file, this.#store.subarray(0, this.length));
		} catch {
			if (file !== undefined) closeSync(file);
			return false;
		}
		this.#file = file;
		this.#replaceStore(Buffer.alloc(0));
		return true;
	}

	#replaceStore(store: Buffer): void {
		const shareOf = ({ length }: Buffer) => (length > LARGE_BODY_BYTES ? length : 0);
		sharedBytes += shareOf(store) - shareOf(this.#store);
		this.#store = store;
	}
}
