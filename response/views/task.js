// This folder is JavaScript, type-checked through JSDoc, because it runs in a Worker: Pi's loader does not reach
// there, and Node strips no types under node_modules.

/**
 * @typedef {{ view: "jq", input: Uint8Array, filter: string, wasm: WebAssembly.Module }
 *   | { view: "markdown", input: Uint8Array, url: string }
 *   | { view: "shape", input: Uint8Array }} Task
 */

/**
 * Throws with the reason when the input has no such view.
 * @param {Task} task
 * @returns {Promise<Uint8Array>}
 */
export async function runTask(task) {
	if (task.view === "jq") return (await import("./jq.js")).runJq(task.wasm, task.filter, task.input);
	const text = new TextDecoder().decode(task.input);
	if (task.view === "shape") return Buffer.from((await import("./shape.js")).shapeOf(text));
	return Buffer.from((await import("./markdown.js")).toMarkdown(text, task.url));
}
