import type { Body } from "../../request-types.ts";
import { lazy } from "../../support/lazy.ts";
import { runTask } from "../pool.ts";
import type { run } from "./task.js";

const SHAPE = { name: "the shape", module: new URL("./task.js", import.meta.url) };

/** A scan takes time in step with the size, so up to here it cannot stall Pi, and is done before a Worker has started. */
const INLINE_BYTES = 2.5 * 1024 * 1024;

const loadTask = lazy(() => import("./task.js"));

export const mayBeJson = ({ format, data }: Body) =>
	format === "json" || format === "values" || (format === "text" && /^\s*[[{]/.test(data.toString("latin1", 0, 1024)));

export async function surveyJson(data: Buffer, signal: AbortSignal): Promise<ReturnType<typeof run>> {
	return data.length <= INLINE_BYTES ? (await loadTask()).run(data) : runTask(SHAPE, data, undefined, signal);
}
