import { createRequire } from "node:module";

/** The CommonJS build loads faster. @type {typeof import("jq-wasm")} */
const { loadJq } = createRequire(import.meta.url)("jq-wasm");

const MAX_OUTPUT_BYTES = 32 * 1024 * 1024;
const STDOUT = 1;

/**
 * Runs real jq over raw bytes, so that no number passes through a JavaScript double.
 * @param {WebAssembly.Module} wasm
 * @param {string} filter
 * @param {Uint8Array} input
 */
export async function runJq(wasm, filter, input) {
	const sandbox = new Sandbox(input);
	const jq = await loadJq({ instantiateWasm: (imports, done) => done(sandbox.instantiate(wasm, imports), wasm) });
	let exitCode;
	try {
		({ exitCode } = jq.raw("", filter, ["--compact-output", "--"]));
	} catch (error) {
		const isMemory = error instanceof WebAssembly.RuntimeError || error instanceof RangeError;
		throw isMemory ? new Error("jq ran out of memory (it has 256 MiB)") : error;
	}
	const complaint = sandbox.errors.trim();
	// With several inputs, jq exits with the status of the last one alone.
	if (exitCode === 0 && !/^jq: error/m.test(complaint)) return sandbox.output;
	if (complaint.startsWith("jq: parse error")) throw new Error(`the body is not JSON: ${complaint.slice(4)}`);
	throw new Error(complaint.replace(/ \(at [^)]*\)|\s*jq: \d+ compile errors?$/g, "") || `jq exited with ${exitCode}`);
}

/**
 * The system calls that jq gets in place of the library's, which invent an environment, move one byte a call, and
 * keep output without limit. Its file system is the library's own: in memory, and empty.
 */
class Sandbox {
	errors = "";
	#input;
	#output = Buffer.allocUnsafeSlow(64 * 1024);
	#outputLength = 0;
	/** @type {WebAssembly.Memory | undefined} */
	#memory;

	/** @param {Uint8Array} input */
	constructor(input) {
		this.#input = input;
	}

	/** Without the last line's newline. */
	get output() {
		return this.#output.subarray(0, Math.max(0, this.#outputLength - 1));
	}

	/**
	 * @param {WebAssembly.Module} wasm
	 * @param {WebAssembly.Imports} imports
	 */
	instantiate(wasm, imports) {
		/** @type {Record<string, (...args: [number, number, number, number]) => number>} */
		const replacements = {
			_environ_get: () => 0,
			_environ_sizes_get: (count, size) => this.#store(count, 0) + this.#store(size, 0),
			_fd_read: (_fd, list, length, done) => this.#transfer(list, length, done, (bytes) => this.#read(bytes)),
			_fd_write: (fd, list, length, done) => this.#transfer(list, length, done, (bytes) => this.#write(fd, bytes)),
		};
		// The import names are minified; the functions' own names are not, and the library's version is pinned.
		for (const calls of Object.values(imports)) {
			for (const [key, call] of Object.entries(calls)) {
				if (typeof call === "function") calls[key] = replacements[call.name] ?? call;
			}
		}
		const instance = new WebAssembly.Instance(wasm, imports);
		this.#memory = Object.values(instance.exports).find((value) => value instanceof WebAssembly.Memory);
		return instance;
	}

	get #heap() {
		return this.#memory?.buffer ?? new ArrayBuffer(0);
	}

	/**
	 * @param {number} address
	 * @param {number} value
	 */
	#store(address, value) {
		new DataView(this.#heap).setUint32(address, value, true);
		return 0;
	}

	/**
	 * Moves bytes through a list of (address, length) pairs, as readv and writev do.
	 * @param {number} list
	 * @param {number} length
	 * @param {number} totalAddress
	 * @param {(bytes: Uint8Array) => number} move
	 */
	#transfer(list, length, totalAddress, move) {
		const pairs = new Uint32Array(this.#heap, list, length * 2);
		let total = 0;
		for (let at = 0; at < pairs.length; at += 2) total += move(new Uint8Array(this.#heap, pairs[at], pairs[at + 1]));
		return this.#store(totalAddress, total);
	}

	/** @param {Uint8Array} into */
	#read(into) {
		const next = this.#input.subarray(0, into.length);
		into.set(next);
		this.#input = this.#input.subarray(next.length);
		return next.length;
	}

	/**
	 * @param {number} fd
	 * @param {Uint8Array} bytes
	 */
	#write(fd, bytes) {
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
