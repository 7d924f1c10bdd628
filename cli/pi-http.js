#!/usr/bin/env node
// The package ships TypeScript, which Node does not run under node_modules, so this loads it as Pi does: through jiti.
// This file must itself run on an old Node, to say that it is too old.
import module from "node:module";
import { homedir } from "node:os";
import { join } from "node:path";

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
	// Cached code is run, so it is not kept in the temporary folder, where another user could replace it.
	const cache = join(process.env.XDG_CACHE_HOME || process.env.LOCALAPPDATA || join(homedir(), ".cache"), "pi-http");
	module.enableCompileCache(join(cache, "v8"));
	// Required and not imported, which is quicker for CommonJS code.
	const { createJiti } = /** @type {typeof import("jiti")} */ (module.createRequire(import.meta.url)("jiti"));
	// With interopDefault, every import would be read through a Proxy, which is slow.
	const jiti = createJiti(import.meta.url, { fsCache: join(cache, "jiti"), interopDefault: false, tryNative: false });
	const { main } = /** @type {typeof import("./main.ts")} */ (await jiti.import("./main.ts"));
	await main(process.argv.slice(2));
}
