// What a Worker runs is JavaScript, type-checked through JSDoc: jiti does not load a Worker's modules, and Node strips
// no types under node_modules.
import { getHeapStatistics } from "node:v8";
import { parentPort } from "node:worker_threads";

/**
 * A task is a module that exports `run(input, options)`, which throws with the reason when the input will not do.
 * @typedef {{ module: string, input: Uint8Array, options: unknown }} Job
 * @typedef {{ outcome?: unknown, refusal?: string, breakdown?: string, heldBytes?: number }} Answer
 */

/**
 * @param {Job} job
 * @returns {Promise<Answer>}
 */
async function answer({ module, input, options }) {
	const { run } = await import(module);
	try {
		return { outcome: await run(input, options) };
	} catch (error) {
		return { refusal: error instanceof Error ? error.message : String(error) };
	}
}

parentPort?.on("message", async (/** @type {Job | string} */ job) => {
	// A module's URL alone asks only to load it. If that fails, the job that follows says why.
	if (typeof job === "string") return import(job).catch(() => {});
	const reply = await answer(job).catch((/** @type {Error} */ error) => ({ breakdown: error.message }));
	const { total_heap_size: heap, external_memory: external } = getHeapStatistics();
	parentPort?.postMessage({ ...reply, heldBytes: heap + external });
});
