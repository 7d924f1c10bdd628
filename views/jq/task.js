import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { Sandbox } from "./sandbox.js";

const require = createRequire(import.meta.url);
/** The CommonJS build loads faster. @type {typeof import("jq-wasm")} */
const { loadJq } = require("jq-wasm");
const wasm = new WebAssembly.Module(readFileSync(require.resolve("jq-wasm/jq.wasm")));

async function freshInstance() {
	const sandbox = new Sandbox();
	const jq = await loadJq({ instantiateWasm: (imports, done) => done(sandbox.instantiate(wasm, imports), wasm) });
	return { jq, sandbox };
}

/** No instance runs twice. The next is made while the Worker is idle. @type {ReturnType<typeof freshInstance> | undefined} */
let unused = freshInstance();
await unused;

/**
 * Runs real jq over raw bytes, so that no number passes through a JavaScript double.
 * @param {Uint8Array} input
 * @param {{ filter: string }} options
 */
export async function run(input, { filter }) {
	const { jq, sandbox } = await (unused ?? freshInstance());
	unused = undefined;
	setImmediate(() => {
		unused ??= freshInstance();
	});
	sandbox.input = input;
	let exitCode;
	try {
		({ exitCode } = jq.raw("", filter, ["--compact-output", "--"]));
	} catch (error) {
		const isMemory = error instanceof WebAssembly.RuntimeError || error instanceof RangeError;
		throw isMemory ? new Error("jq ran out of memory (it has 256 MiB)") : error;
	}
	const complaint = sandbox.errors.trim();
	// With several inputs, jq exits with the status of the last one alone.
	if (exitCode === 0 && !/^jq: error/m.test(complaint)) return { output: new Uint8Array(sandbox.output) };
	if (complaint.startsWith("jq: parse error")) throw new Error(`the body is not JSON: ${complaint.slice(4)}`);
	throw new Error(complaint.replace(/ \(at [^)]*\)|\s*jq: \d+ compile errors?$/g, "") || `jq exited with ${exitCode}`);
}
