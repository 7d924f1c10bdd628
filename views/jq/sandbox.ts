const MAX_OUTPUT_BYTES = 32 * 1024 * 1024;
const STDOUT = 1;

/**
 * The system calls that jq gets in place of the library's, which invent an environment, move one byte a call, and
 * keep output without limit. Its file system is the library's own: in memory, and empty.
 */
export class Sandbox {
	errors = "";
	input: Uint8Array = new Uint8Array(0);
	#output = Buffer.allocUnsafeSlow(64 * 1024);
	#outputLength = 0;
	#memory: WebAssembly.Memory | undefined;

	/** Without the last line's newline. */
	get output() {
		return this.#output.subarray(0, Math.max(0, this.#outputLength - 1));
	}

	instantiate(wasm: WebAssembly.Module, imports: WebAssembly.Imports) {
		const replacements: Record<string, (...args: [number, number, number, number]) => number> = {
			_environ_get: () => 0,
			_environ_sizes_get: (count, size) => this.#store(count, 0) + this.#store(size, 0),
			_fd_read: (_fd, list, length, done) => this.#transfer(list, length, done, (bytes) => this.#read(bytes)),
			_fd_write: (fd, list, length, done) => this.#transfer(list, length, done, (bytes) => this.#write(fd, bytes)),
		};
		// The import names are minified; the functions' own names are not, and the library's version is pinned.
		const missing = new Set(Object.keys(replacements));
		for (const calls of Object.values(imports)) {
			for (const [key, call] of Object.entries(calls)) {
				if (typeof call !== "function" || !Object.hasOwn(replacements, call.name)) continue;
				calls[key] = replacements[call.name] ?? call;
				missing.delete(call.name);
			}
		}
		// jq would then run with no input or no output, and every filter would give a plausible nothing.
		if (missing.size > 0) throw new Error(`this version of jq-wasm has no ${[...missing].join(", ")}`);
		const instance = new WebAssembly.Instance(wasm, imports);
		this.#memory = Object.values(instance.exports).find((value) => value instanceof WebAssembly.Memory);
		return instance;
	}

	get #heap() {
		return this.#memory?.buffer ?? new ArrayBuffer(0);
	}

	#store(address: number, value: number) {
		new DataView(this.#heap).setUint32(address, value, true);
		return 0;
	}

	/** Moves bytes through a list of (address, length) pairs, as readv and writev do. */
	#transfer(list: number, length: number, totalAddress: number, move: (bytes: Uint8Array) => number) {
		const pairs = new Uint32Array(this.#heap, list, length * 2);
		let total = 0;
		for (let at = 0; at < pairs.length; at += 2) total += move(new Uint8Array(this.#heap, pairs[at], pairs[at + 1]));
		return this.#store(totalAddress, total);
	}

	#read(into: Uint8Array) {
		const next = this.input.subarray(0, into.length);
		into.set(next);
		this.input = this.input.subarray(next.length);
		return next.length;
	}

	#write(fd: number, bytes: Uint8Array) {
		if (fd !== STDOUT) {
			// Kept whole or not at all: a cut here could split a secret before it is redacted.
			if (this.errors.length < 4096) this.errors += Buffer.from(bytes).toString();
			return bytes.length;
		}
		const needed = this.#outputLength + bytes.length;
		if (needed > MAX_OUTPUT_BYTES) throw new Error("jq's output is over the limit of 32 MiB");
		if (needed > this.#output.length)
			this.#output = Buffer.concat([this.#output], Math.min(needed * 2, MAX_OUTPUT_BYTES));
		this.#output.set(bytes, this.#outputLength);
		this.#outputLength = needed;
		return bytes.length;
	}
}
