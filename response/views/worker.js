import { parentPort } from "node:worker_threads";
import { runTask } from "./task.js";

parentPort?.on("message", (/** @type {import("./task.js").Task} */ task) => {
	runTask(task).then(
		(output) => parentPort?.postMessage(output),
		(/** @type {Error} */ error) => parentPort?.postMessage(error.message),
	);
});
