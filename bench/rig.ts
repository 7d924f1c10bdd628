import { fork } from "node:child_process";
import { once } from "node:events";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { createBashTool } from "@mariozechner/pi-coding-agent";
import { removeScratchFolders, scratchFolder } from "../test/support/scratch.ts";
import { execute } from "../test/support/tool.ts";

const server = fork(new URL("./server.ts", import.meta.url));
export const [{ http, https, farHttps, ca }] = await once(server, "message");
export const cwd = scratchFolder();
writeFileSync(join(cwd, "ca.pem"), ca);

export function closeRig() {
	server.disconnect();
	removeScratchFolders();
}

// Pi gives every call a signal and a progress callback.
const asPiCalls = () => ({ cwd, signal: new AbortController().signal, onUpdate() {} });
const bashTool = createBashTool(cwd);

export const tool = (args, options) => execute(args, { ...asPiCalls(), ...options });
export const bash = (command) => execute({ command }, { ...asPiCalls(), definition: bashTool });

export const median = (numbers) => numbers.toSorted((one, other) => one - other)[numbers.length >> 1];

/** The median time of each contender. They take turns, in an order that rotates, after a few untimed rounds. */
export async function race(contenders, rounds, beforeEach = () => {}) {
	const times = contenders.map(() => []);
	for (let round = -Math.ceil(rounds / 5); round < rounds; round++) {
		for (let turn = 0; turn < contenders.length; turn++) {
			const index = (((round + turn) % contenders.length) + contenders.length) % contenders.length;
			await beforeEach();
			const started = performance.now();
			await contenders[index]();
			if (round >= 0) times[index].push(performance.now() - started);
		}
	}
	return times.map(median);
}

export const ms = (value) => (value < 10 ? value.toFixed(2) : value < 100 ? value.toFixed(1) : value.toFixed(0));
export const times = (value) => `${value.toFixed(value < 10 ? 2 : 1)}x`;

/** Gives a function that races the tool against a command, and prints their row. */
export function comparison(title) {
	const row = table(title, "Job", "Tool, ms", "curl, ms", "Speed against curl");
	const clear = () => rmSync(join(cwd, "out"), { force: true });
	return async (job, ours, theirs, rounds) => {
		// The pause lets each contender's clean-up, and the server's, finish before the next is timed.
		const [toolMs, curlMs] = await race([ours, theirs], rounds, () => sleep(2, clear()));
		row(job, ms(toolMs), ms(curlMs), times(curlMs / toolMs));
	};
}

/** Prints the head of a Markdown table, and gives a function that prints a row. */
export function table(title, ...columns) {
	const row = (...cells) => console.log(`| ${cells.join(" | ")} |`);
	console.log(`\n### ${title}\n`);
	row(...columns);
	row(...columns.map(() => "---"));
	return row;
}
