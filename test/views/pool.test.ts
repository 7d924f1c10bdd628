import { afterEach, beforeEach, expect, test, vi } from "vitest";

const source = `import { threadId } from "node:worker_threads";
export function run(_input, bytes) { globalThis.held = new ArrayBuffer(bytes); return threadId; }`;
const TASK = { name: "task", module: new URL(`data:text/javascript,${encodeURIComponent(source)}`) };

let pool = await import("../../views/pool.ts");
/** Gives the id of the Worker that ran the task. */
const holding = (bytes) => pool.runTask(TASK, Buffer.alloc(0), bytes, new AbortController().signal);

beforeEach(async () => {
	vi.resetModules();
	pool = await import("../../views/pool.ts");
	vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
});

afterEach(() => {
	vi.runAllTimers();
	vi.useRealTimers();
});

test("a task waits for the Worker that is warming up, and starts no other", async () => {
	const onWorker = vi.fn();
	process.on("worker", onWorker);
	pool.warmUp(TASK);
	await holding(0);
	process.off("worker", onWorker);
	expect(onWorker).toHaveBeenCalledTimes(1);
});

test.each([
	["little is used again after 10 s", 0, 10_000, true],
	["much is used again at once", 200 << 20, 0, true],
	["much has ended after 10 s", 200 << 20, 10_000, false],
])("a Worker that holds %s", async (_title, bytes, idleMs, isUsedAgain) => {
	const first = await holding(bytes);
	vi.advanceTimersByTime(idleMs);
	expect((await holding(0)) === first).toBe(isUsedAgain);
});
