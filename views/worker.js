// What a Worker runs is JavaScript, type-checked through JSDoc: Pi's loader does not reach there, and Node strips no
// types under node_modules.
import { getHeapStatistics } from "node:v8";
import { parentPort } from "node:worker_threads";

/** An idle Worker collects no garbage, so one that has grown past this is not kept. */
const MAX_KEPT_BYTES = 160 * 1024 * 1024;

/**
 * A task is a module that exports `run(input, options)`, which throws with the reason when the input will not do.
 * @typedef {{ module: string, input?: Uint8Array, options?: unknown }} Job With no input, the module is only loaded.
 * @typedef {{ outcome?: unknown, refusal?: string, breakdown?: string, isSpent?: boolean }} Answer
 */

/**
 * @param {Job} job
 * @returns {Promise<Answer>}
 */
async function answer({ module, input, options }) {
	const { run } = await import(module);
	try {
		return { outcome: input && (await run(input, options)) };
	} catch (error) {
		return { refusal: error instanceof Error ? error.message : String(error) };
	}
}

parentPort?.on("message", async (/** @type {Job} */ job) => {
	const reply = await answer(job).catch((/** @type {Error} */ error) => ({ breakdown: error.message }));
	const { total_heap_size: heap, external_memory: external } = getHeapStatistics();
	// Node remembers a failed import, so only a new Worker can try it again.
	parentPort?.postMessage({ ...reply, isSpent: "breakdown" in reply || heap + external > MAX_KEPT_BYTES });
});
