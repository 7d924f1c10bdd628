// A Worker's side of pool.ts.
import { getHeapStatistics } from "node:v8";
import { parentPort } from "node:worker_threads";
import { messageOf } from "../support/errors.ts";
import { memoized } from "../support/memoized.ts";

/** A task's module. `run` throws with the reason when the input will not do. */
interface TaskModule {
	run(input: Uint8Array, options: unknown): unknown;
}

export interface Job {
	/** The URL of a `TaskModule`. */
	module: string;
	input: Uint8Array;
	options: unknown;
}

export interface Answer {
	outcome?: unknown;
	refusal?: string;
	breakdown?: string;
	heldBytes?: number;
}

/** A Worker says "started" once a job's code is loaded, and then gives its answer. */
export type Message = "started" | Answer;

const post = (message: Message) => parentPort?.postMessage(message);

export function serve(importModule: (url: string) => Promise<TaskModule>): void {
	let lastLoad: Promise<unknown> = Promise.resolve();
	// Tasks share modules, and jiti fails when one is imported twice at once, so each load waits for the one before.
	const load = memoized((url: string) => {
		const loading = lastLoad.then(() => importModule(url));
		lastLoad = loading.catch(() => {});
		return loading;
	});
	parentPort?.on("message", async (job: Job | string) => {
		// A module's URL alone asks only to load it. If that fails, the job that follows says why.
		if (typeof job === "string") return void load(job);
		const answer = await load(job.module).then(
			(task) => answerOf(task, job),
			(error: unknown) => ({ breakdown: messageOf(error) }),
		);
		const { total_heap_size: heap, external_memory: external } = getHeapStatistics();
		post({ ...answer, heldBytes: heap + external });
	});
}

async function answerOf({ run }: TaskModule, { input, options }: Job): Promise<Answer> {
	post("started");
	try {
		return { outcome: await run(input, options) };
	} catch (error) {
		return { refusal: messageOf(error) };
	}
}
