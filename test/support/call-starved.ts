// Loads the tool as Pi does, and makes a call while all but a few descriptors are taken, and then again when they are
// free. Arguments: the call as JSON, how many to spare, and any call to make first. It prints both outcomes.
import { closeSync, openSync } from "node:fs";
import { devNull } from "node:os";
import { removeScratchFolders } from "./scratch.ts";
import { execute } from "./tool.ts";

const [args, spare, warmUp] = process.argv.slice(2).map((text) => JSON.parse(text));
const call = (given) =>
	execute(given, { cwd: process.cwd() }).then(
		({ content }) => JSON.parse(content[0].text),
		({ message }) => JSON.parse(message),
	);

if (warmUp) await call(warmUp);
const taken = [];
try {
	for (;;) taken.push(openSync(devNull, "r"));
} catch {
	for (const descriptor of taken.splice(0, spare)) closeSync(descriptor);
}
const starved = await call(args);
for (const descriptor of taken) closeSync(descriptor);
console.log(JSON.stringify([starved, await call(args)]));
removeScratchFolders();
