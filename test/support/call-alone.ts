// Makes one call in a process of its own, so that a test can limit it, kill it or measure it. It prints the outcome and
// the memory that it took. The call comes as JSON on standard input.
import { readFileSync } from "node:fs";
import { toModelOutput } from "../../model-output.ts";
import { executeRequest } from "../../request.ts";
import { readInput } from "../../tool-input.ts";

const args = JSON.parse(readFileSync(0, "utf8"));
const NOBODY = 65_534;
// Permissions do not bind root.
if (process.argv.includes("--unprivileged") && process.getuid() === 0) process.setuid(NOBODY);
// A write past `ulimit -f` then fails, as on a full disk, instead of ending the process.
process.on("SIGXFSZ", () => {});

const context = { cwd: process.cwd(), outputBudget: 51_200, withFileLock: (_path, commit) => commit() };
const idle = process.memoryUsage.rss();
let text = "";
try {
	text = (await toModelOutput(await executeRequest(readInput(args), context), context)).content[0].text;
} catch (error) {
	text = error.message;
}
console.log(
	JSON.stringify({ ...JSON.parse(text), addedMiB: (process.resourceUsage().maxRSS * 1024 - idle) / 2 ** 20 }),
);
