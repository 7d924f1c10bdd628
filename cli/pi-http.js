#!/usr/bin/env node
// This file must run on an old Node, to say that it is too old.
import module from "node:module";
import { join } from "node:path";
import { cacheFolder, typeScriptImporter } from "../support/typescript.js";

const OLDEST_NODE = "22.19.0";

if (process.versions.node.localeCompare(OLDEST_NODE, "en", { numeric: true }) < 0) {
	console.error(`pi-http needs Node ${OLDEST_NODE} or later, and this is Node ${process.versions.node}.`);
	process.exitCode = 2;
} else {
	start().catch((error) => {
		console.error(`pi-http could not start: ${error.message}`);
		process.exit(2);
	});
}

async function start() {
	// An MCP client shows whatever is on standard error as a fault.
	process.removeAllListeners("warning");
	const cache = cacheFolder();
	if (cache) module.enableCompileCache(join(cache, "v8"));
	const load = typeScriptImporter(cache);
	const { main } = /** @type {typeof import("./main.ts")} */ (await load(import.meta.resolve("./main.ts")));
	await main(process.argv.slice(2));
}
