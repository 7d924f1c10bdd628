import { setImmediate as breathe } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { Fault, messageOf, orUndefined } from "../support/errors.ts";
import { lazy } from "../support/lazy.ts";
import { unlessAborted } from "../support/time.ts";
import { Turns } from "../support/turns.ts";
import { cacheFolder } from "../support/typescript.js";
import type { Answer, Job, Message } from "./serve.ts";

const TASK_LIMIT_MS = 5000;
const IDLE_MS = 60_000;
/** An idle Worker frees little memory, so one that holds much is kept only for the calls that follow at once. */
const LARGE_WORKER_BYTES = 140 * 1024 * 1024;
const LARGE_IDLE_MS = 10_000;
const SLICE_BYTES = 2 * 1024 * 1024;

// Two Workers serve any number of quick tasks. A slow task gives up its place among them, so that it holds up no other.
const quickTurns = new Turns(2);
const allTurns = new Turns(6);
const QUICK_MS = 500;

/** The Worker that was used last is used first, since its code is the warmest. */
const idle: { worker: Worker; retirement: NodeJS.Timeout }[] = [];

interface Task {
	/** For messages. */
	name: string;
	/** See `TaskModule` in serve.ts. */
	module: URL;
	/** Only for work that is sure to end, and may well take longer than the usual limit. */
	limitMs?: number;
}

/**
 * Runs a task off the main thread. It rejects with a plain Error when the input is at fault, and otherwise with a
 * Fault: the signal's reason, or one that says why no Worker could run it. Time in the queue is not counted against it.
 */
export async function runTask<Outcome>(
	task: Task,
	input: Buffer,
	options: unknown,
	signal: AbortSignal,
): Promise<Outcome> {
	signal.throwIfAborted();
	const endTurn = await allTurns.take(signal);
	try {
		const endQuickTurn = await quickTurns.take(signal);
		const slow = setTimeout(endQuickTurn, QUICK_MS);
		try {
			const job = { module: task.module.href, options, input: await copyInSlices(input) };
			const { outcome, refusal, breakdown } = await ask(task, job, signal);
			if (breakdown !== undefined) throw new Fault("HTTP_REQUEST_FAILED", `${task.name} could not run: ${breakdown}`);
			if (refusal !== undefined) throw new Error(refusal);
			return outcome as Outcome;
		} finally {
			clearTimeout(slow);
			endQuickTurn();
		}
	} finally {
		endTurn();
	}
}

/**
 * For a task that takes linear time. Up to `inlineBytes` it runs on the main thread, which is quicker than starting a
 * Worker and too brief to block the host.
 */
export function linearTask<Outcome>(
	task: Task,
	inlineBytes: number,
	load: () => Promise<{ run(input: Uint8Array, maxBytes?: number): Outcome }>,
): (input: Buffer, signal: AbortSignal, maxBytes?: number) => Promise<Outcome> {
	const loadOnce = lazy(load);
	return async (input, signal, maxBytes) =>
		input.length <= inlineBytes ? (await loadOnce()).run(input, maxBytes) : runTask(task, input, maxBytes, signal);
}

/** Starts a Worker and loads a task's code early, so that this overlaps with the wait for the response. */
export function warmUp(task: Task): void {
	// The Worker counts as idle meanwhile, so that the task waits for it and does not start another.
	if (idle.length === 0) orUndefined(() => keep(takeWorker()));
	idle.at(-1)?.worker.postMessage(task.module.href);
}

async function ask(task: Task, job: Job, signal: AbortSignal): Promise<Answer> {
	const { promise, resolve, reject } = Promise.withResolvers<Answer>();
	const onError = (error: unknown) => resolve({ breakdown: messageOf(error) });
	const { name, limitMs = TASK_LIMIT_MS } = task;
	let limit: NodeJS.Timeout | undefined;
	const onMessage = (message: Message) => {
		// The limit is for the work alone. Before it, a Worker may have to compile the task's code.
		if (message !== "started") resolve(message);
		else limit = setTimeout(() => reject(new Error(`${name} was stopped after ${limitMs} ms`)), limitMs);
	};
	let worker: Worker | undefined;
	let answer: Answer | undefined;
	try {
		worker = takeWorker().on("message", onMessage).once("error", onError);
		worker.ref();
		worker.postMessage(job, [job.input.buffer as ArrayBuffer]);
	} catch (error) {
		onError(error);
	}
	try {
		answer = await unlessAborted(promise, signal);
		return answer;
	} finally {
		clearTimeout(limit);
		worker?.off("message", onMessage).off("error", onError);
		// A Worker remembers a failed import, so after a breakdown only a new Worker can try it again.
		if (worker && answer && answer.breakdown === undefined) keep(worker, answer.heldBytes);
		else worker?.terminate().catch(() => {});
	}
}

function takeWorker(): Worker {
	const kept = idle.pop();
	clearTimeout(kept?.retirement);
	if (kept) return kept.worker;
	// Without `stdout` and `stderr`, a Worker would print on the host's screen, or into the MCP stream.
	const worker = new Worker(new URL("./worker.js", import.meta.url), {
		env: {},
		execArgv: [],
		workerData: { cache: cacheFolder() },
		// A large page is a million small objects, and collecting them in a small nursery takes a third of the time.
		resourceLimits: { maxYoungGenerationSizeMb: 96 },
		stdout: true,
		stderr: true,
	});
	return worker.on("error", () => forget(worker));
}

/** An idle Worker does not keep the process alive. */
function keep(worker: Worker, heldBytes = 0): void {
	const retire = () => {
		forget(worker);
		worker.terminate().catch(() => {});
	};
	worker.unref();
	const idleMs = heldBytes > LARGE_WORKER_BYTES ? LARGE_IDLE_MS : IDLE_MS;
	idle.push({ worker, retirement: setTimeout(retire, idleMs).unref() });
}

function forget(worker: Worker): void {
	const index = idle.findIndex((entry) => entry.worker === worker);
	if (index >= 0) idle.splice(index, 1);
}

/** Left to itself, postMessage would copy at one go all of the larger buffer that the input may be a part of. */
async function copyInSlices(bytes: Uint8Array): Promise<Uint8Array> {
	const copy = new Uint8Array(bytes.length);
	for (let start = 0; start < bytes.length; start += SLICE_BYTES) {
		if (start > 0) await breathe();
		copy.set(bytes.subarray(start, start + SLICE_BYTES), start);
	}
	return copy;
}
