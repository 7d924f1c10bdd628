import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { messageOf } from "../support/errors.ts";
import type { Host } from "../support/host-types.ts";
import { MAX_CONTENT_BYTES } from "../support/limits.ts";
import { VERSION } from "../support/version.ts";
import { HELP, MCP_BUDGET, USE_A_FILE } from "./help.ts";
import { defaultSettingsPath, hostOutsidePi } from "./host.ts";

const SMALLEST_BUDGET = 2000;

const OPTIONS = {
	project: { type: "string", default: "." },
	settings: { type: "string" },
	"max-bytes": { type: "string" },
	"read-only": { type: "boolean" },
	raw: { type: "boolean" },
	curl: { type: "boolean" },
	help: { type: "boolean", short: "h" },
	version: { type: "boolean" },
} as const;

const parse = (args: string[]) => parseArgs({ args, allowPositionals: true, options: OPTIONS });

type Options = ReturnType<typeof parse>["values"];

export async function main(args: string[]): Promise<void> {
	// A reader such as head may close the pipe early.
	process.stdout.on("error", () => {});
	try {
		process.exitCode = await run(parse(args));
	} catch (error) {
		console.error(`pi-http: ${messageOf(error)}\nSee pi-http --help.`);
		process.exitCode = 2;
	}
}

/** Gives the exit status, or throws with what is wrong. */
async function run({ values: options, positionals }: ReturnType<typeof parse>): Promise<number> {
	if (options.help || options.version) {
		console.log(options.help ? HELP : VERSION);
		return 0;
	}
	const [first, ...rest] = positionals;
	if (first === undefined) throw new Error("give a call: a URL, a file that holds its JSON, or the JSON itself");
	const isCall = !["mcp", "status", "log", "clean"].includes(first);
	if (rest.length > (first === "clean" ? 1 : 0))
		throw new Error(isCall ? `give one call, as one argument; ${USE_A_FILE}` : `${first} has too many arguments`);
	for (const name of ["raw", "curl"] as const)
		if (options[name] && !isCall) throw new Error(`--${name} takes a call, and not ${first}`);
	if (options.raw && options.curl) throw new Error("give only one of --raw and --curl");
	if (options["read-only"] && first === "clean") throw new Error("clean removes files, so it cannot be --read-only");

	const host = hostFor(options, first === "mcp" ? "mcp" : "command");
	if (first === "mcp") return (await import("./mcp.ts")).serveMcp(host);
	if (first === "status" || first === "log" || first === "clean")
		return (await import("./project.ts"))[first](host, rest[0]);
	const { printCurl, runCall } = await import("./command.ts");
	return options.curl ? printCurl(first, host) : runCall(first, host);
}

function hostFor(options: Options, via: Host["via"]): Host {
	const cwd = resolve(options.project);
	if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) throw new Error(`--project: ${cwd} is not a folder`);
	// With a mistyped path, the limits that the user has set would be lifted in silence.
	if (options.settings !== undefined && !existsSync(options.settings))
		throw new Error(`--settings: ${options.settings} does not exist`);
	const outputBudget = Number(options["max-bytes"] ?? (via === "mcp" ? MCP_BUDGET : MAX_CONTENT_BYTES));
	if (!Number.isSafeInteger(outputBudget) || outputBudget < SMALLEST_BUDGET || outputBudget > MAX_CONTENT_BYTES)
		throw new Error(`--max-bytes must be a whole number from ${SMALLEST_BUDGET} to ${MAX_CONTENT_BYTES}`);
	const usualSettingsPath = resolve(defaultSettingsPath());
	const settingsPath = resolve(options.settings ?? usualSettingsPath);
	const host = hostOutsidePi({ via, cwd, settingsPath, outputBudget });
	return { ...host, usualSettingsPath, isReadOnly: options["read-only"], isRaw: options.raw };
}
