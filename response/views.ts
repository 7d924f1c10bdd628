import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { setImmediate as breathe } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { aborted } from "../support/errors.ts";
import { lazy } from "../support/lazy.ts";
import type { Task } from "./views/task.js";

export const VIEW_LIMIT_MS = 5000;

/** Below this size a shape takes less time than a Worker takes to start. The other views can be slow on any input. */
const INLINE_SHAPE_BYTES = 2.5 * 1024 * 1024;

const SLICE_BYTES = 2 * 1024 * 1024;

const loadTasks = lazy(() => import("./views/task.js"));
const loadJqCode = lazy(async () =>
	WebAssembly.compile(await readFile(createRequire(import.meta.url).resolve("jq-wasm/jq.wasm"))),
);

/**
 * Runs a call's views, one at a time, off the main thread when they could stall it. Each rejects with an Error that
 * gives the reason when there is no such view, and with a Fault only when the call was aborted.
 */
export class Views {
	readonly #signal: AbortSignal | undefined;
	#worker: Worker | undefined;

	constructor(signal: AbortSignal | undefined) {
		this.#signal = signal;
	}

	async jq(filter: string, input: Buffer, limitMs = VIEW_LIMIT_MS): Promise<Buffer> {
		// The Worker starts while the code is compiled.
		this.start();
		return this.#run({ view: "jq", filter, input, wasm: await loadJqCode() }, limitMs);
	}

	markdown(input: Buffer, url: string, limitMs: number): Promise<Buffer> {
		return this.#run({ view: "markdown", input, url }, limitMs);
	}

	async shape(input: Buffer): Promise<string> {
		return (await this.#run({ view: "shape", input }, VIEW_LIMIT_MS)).toString();
	}

	close(): void {
		this.#worker?.terminate().catch(() => {});
		this.#worker = undefined;
	}

	/** A Worker takes some 30 ms to start, which a request can hide. */
	start(): Worker {
		this.#worker ??= new Worker(new URL("./views/worker.js", import.meta.url), {
			env: {},
			execArgv: [],
			// Left to itself, a Worker prints on Pi's screen.
			stdout: true,
			stderr: true,
		}).on("error", () => {});
		return this.#worker;
	}

	async #run(task: Task, limitMs: number): Promise<Buffer> {
		const inline = task.view === "shape" && task.input.length <= INLINE_SHAPE_BYTES;
		const output = await (inline ? (await loadTasks()).runTask(task) : this.#runInWorker(task, limitMs));
		return Buffer.from(output.buffer, output.byteOffset, output.byteLength);
	}

	async #runInWorker(task: Task, limitMs: number): Promise<Uint8Array> {
		const worker = this.start();
		const input = await copyInSlices(task.input);
		const { promise, resolve, reject } = Promise.withResolvers<Uint8Array>();
		const stop = (reason: Error) => {
			this.close();
			reject(reason);
		};
		const onAbort = () => stop(aborted());
		const onReply = (reply: Uint8Array | string) =>
			typeof reply === "string" ? reject(new Error(reply)) : resolve(reply);
		const timer = setTimeout(
			() => stop(new Error(`${task.view} was stopped after ${Math.round(limitMs)} ms`)),
			limitMs,
		);
		worker
			.once("message", onReply)
			.once("error", stop)
			.postMessage({ ...task, input }, [input.buffer]);
		this.#signal?.addEventListener("abort", onAbort);
		if (this.#signal?.aborted) onAbort();
		return promise.finally(() => {
			clearTimeout(timer);
			this.#signal?.removeEventListener("abort", onAbort);
			worker.off("message", onReply).off("error", stop);
		});
	}
}

/** Left to itself, postMessage would copy at one go all of the larger buffer that the input may be a part of. */
async function copyInSlices(bytes: Uint8Array): Promise<Uint8Array<ArrayBuffer>> {
	const copy = new Uint8Array(bytes.length);
	for (let start = 0; start < bytes.length; start += SLICE_BYTES) {
		await breathe();
		copy.set(bytes.subarray(start, start + SLICE_BYTES), start);
	}
	return copy;
}
