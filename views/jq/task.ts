import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { type InputFormat, inputOf, withoutLoneSurrogates } from "./input.ts";
import { ONE_STRING } from "./messages.ts";
import { Sandbox } from "./sandbox.ts";

const require = createRequire(import.meta.url);
/** The CommonJS build loads faster. */
const { loadJq }: typeof import("jq-wasm") = require("jq-wasm");
const wasm = new WebAssembly.Module(readFileSync(require.resolve("jq-wasm/jq.wasm")));

/** Variables are arguments, and those lie on jq's stack of 1 MiB. Nothing stops more from overwriting its other data. */
const MAX_VARIABLE_BYTES = 1_000_000;

async function freshInstance() {
	const sandbox = new Sandbox();
	const jq = await loadJq({ instantiateWasm: (imports, done) => done(sandbox.instantiate(wasm, imports), wasm) });
	return { jq, sandbox };
}

/** No instance runs twice. The next is made while the Worker is idle. */
let unused: ReturnType<typeof freshInstance> | undefined = freshInstance();
await unused;

/**
 * Runs real jq over raw bytes, so that no number passes through a JavaScript double.
 * @param options With no format and no bytes, jq compiles the filter and does not run it.
 */
export async function run(
	bytes: Uint8Array,
	{
		filter,
		variables,
		format,
		isCut = false,
	}: { filter: string; variables: [name: string, json: string][]; format?: InputFormat; isCut?: boolean },
) {
	if (variables.reduce((sum, [, json]) => sum + Buffer.byteLength(json), 0) > MAX_VARIABLE_BYTES)
		throw new Error("$prev and $item are over the limit of 1 MB; filter the earlier call down to what is needed");
	const { input, jqInput, notice } = format ? await inputOf(bytes, format, isCut) : { input: bytes };
	const flags = [
		"--compact-output",
		...(jqInput === "text" ? ["--raw-input", "--slurp"] : []),
		...variables.flatMap(([name, json]) => ["--argjson", name, withoutLoneSurrogates(Buffer.from(json)).toString()]),
	];
	const { jq, sandbox } = await (unused ?? freshInstance());
	unused = undefined;
	setImmediate(() => {
		unused ??= freshInstance();
	});
	sandbox.input = jqInput === "text" ? input : withoutLoneSurrogates(input);
	let exitCode: number;
	try {
		({ exitCode } = jq.raw("", filter, [...flags, "--"]));
	} catch (error) {
		const isMemory = error instanceof WebAssembly.RuntimeError || error instanceof RangeError;
		throw isMemory ? new Error("jq ran out of memory (it has 256 MiB)") : error;
	}
	// With many inputs, jq repeats its complaint for each.
	const complaint = [
		...new Set(
			sandbox.errors
				.trim()
				.replace(/ \(at [^)]*\)/g, "")
				.split("\n"),
		),
	].join("\n");
	// With several inputs, jq exits with the status of the last one alone.
	if (exitCode === 0 && !/^jq: error/m.test(complaint))
		return { output: new Uint8Array(sandbox.output), jqInput, notice };
	if (complaint.startsWith("jq: parse error")) throw new Error(`the body is not JSON: ${complaint.slice(4)}`);
	// All that may quote the data starts with "jq: ".
	const message = complaint.replace(/^jq: |\s*jq: \d+ compile errors?$/g, "");
	const hint = jqInput === "text" ? ONE_STRING : "";
	throw new Error(message ? `jq: ${message}${hint}` : `jq exited with ${exitCode}`);
}
