// Makes calls in a process of its own, so that a test can limit it, kill it or measure it. It prints the outcome and
// the memory that it took. The call comes as JSON on standard input, and a list of calls is made all at once.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { Client } from "../../client/client.ts";

const args = JSON.parse(readFileSync(0, "utf8"));
const NOBODY = 65_534;
// Permissions do not bind root.
if (process.argv.includes("--unprivileged") && process.getuid?.() === 0) process.setuid(NOBODY);
// A write past `ulimit -f` then fails, as on a full disk, instead of ending the process.
process.on("SIGXFSZ", () => {});
if (process.argv.includes("--exit-on-sigterm")) process.on("SIGTERM", () => process.exit());

const client = new Client();
const host = {
	cwd: process.cwd(),
	// The log lies beside the settings, and tests count the files of the project.
	settingsPath: join(import.meta.dirname, "without-log.json"),
	outputBudget: Number(process.env.BUDGET ?? 51_200),
	withFileLock: (_path, commit) => commit(),
};

const call = async (given) => JSON.parse((await client.call(given, host)).text);

const idle = process.memoryUsage.rss();
const delays = monitorEventLoopDelay({ resolution: 1 });
delays.enable();
const outcome = Array.isArray(args) ? { all: await Promise.all(args.map(call)) } : await call(args);
// On Linux, maxRSS starts at the size of the parent process.
const peakKiB =
	process.platform === "linux"
		? Number(/VmHWM:\s*(\d+)/.exec(readFileSync("/proc/self/status", "utf8"))[1])
		: process.resourceUsage().maxRSS;
const addedMiB = (peakKiB * 1024 - idle) / 2 ** 20;
console.log(JSON.stringify({ ...outcome, addedMiB, longestStallMs: delays.max / 1e6 }));
