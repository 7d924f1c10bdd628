import { existsSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { messageOf } from "../support/errors.ts";
import { MAX_CONTENT_BYTES } from "../support/limits.ts";
import { VERSION } from "../support/version.ts";
import { defaultSettingsPath, hostOutsidePi } from "./host.ts";

const MCP_BUDGET = 20_000;
const SMALLEST_BUDGET = 2000;

const HELP = `Usage:
  pi-http JSON          make one call, and print its result
  pi-http -             the same, with the JSON on standard input
  pi-http --curl JSON   send nothing, and print the call as a curl command
  pi-http mcp           serve the http tool over MCP, on stdio

Options:
  --project DIR     where relative paths start and sessions are kept (default: .)
  --settings FILE   the user's settings (default: ~/.pi/agent/pi-http.json)
  --max-bytes N     the largest result; more is saved to a file (default: ${MAX_CONTENT_BYTES}, or ${MCP_BUDGET} for mcp)
  --help, --version

Exit status: 0 if it worked; 1 if it failed, as with a 404 or a timeout; 2 if it was refused, and nothing was sent.

Examples:
  pi-http '{"url":"https://example.com/users","response":{"jq":".[0].name"}}'
  pi-http '{"url":"https://example.com/me","auth":{"type":"bearer","token":"{{API_TOKEN}}"},"secrets":[{"name":"API_TOKEN"}]}'
  pi-http '{"url":"localhost:3000/health","poll":{"until":"$status == 200"}}'
  pi-http - < call.json

Every field: ${resolve(import.meta.dirname, "../docs/reference.md")}`;

export async function main(args: string[]): Promise<void> {
	// A reader such as head may close the pipe early.
	process.stdout.on("error", () => {});
	let command: ReturnType<typeof readArguments>;
	try {
		command = readArguments(args);
	} catch (error) {
		console.error(`pi-http: ${messageOf(error)}\nSee pi-http --help.`);
		process.exitCode = 2;
		return;
	}
	if (typeof command === "string") console.log(command);
	else if (command.call === "mcp") await (await import("./mcp.ts")).serveMcp(command.host);
	else process.exitCode = await (await import("./command.ts")).runCall(command.call, command.host, command.isCurl);
}

/** Gives the text to print, or what to run. Throws with what is wrong. */
function readArguments(args: string[]) {
	const { values, positionals } = parseArgs({
		args,
		allowPositionals: true,
		options: {
			project: { type: "string", default: "." },
			settings: { type: "string" },
			"max-bytes": { type: "string" },
			curl: { type: "boolean", default: false },
			help: { type: "boolean", short: "h" },
			version: { type: "boolean" },
		},
	});
	if (values.help) return HELP;
	if (values.version) return VERSION;
	const [call] = positionals;
	if (call === undefined) throw new Error(`give a call as JSON, such as '{"url":"https://example.com"}', or - or mcp`);
	if (positionals.length > 1)
		throw new Error("give one call, in quotes that keep its JSON in one argument, or - to read it from standard input");
	if (call === "mcp" && values.curl) throw new Error("--curl takes a call, and not mcp");

	const cwd = resolve(values.project);
	if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) throw new Error(`--project: ${cwd} is not a folder`);
	// With a mistyped path, the limits that the user has set would be lifted in silence.
	if (values.settings !== undefined && !existsSync(values.settings))
		throw new Error(`--settings: ${values.settings} does not exist`);
	const outputBudget = Number(values["max-bytes"] ?? (call === "mcp" ? MCP_BUDGET : MAX_CONTENT_BYTES));
	if (!Number.isSafeInteger(outputBudget) || outputBudget < SMALLEST_BUDGET || outputBudget > MAX_CONTENT_BYTES)
		throw new Error(`--max-bytes must be a whole number from ${SMALLEST_BUDGET} to ${MAX_CONTENT_BYTES}`);
	const settingsPath = resolve(values.settings ?? defaultSettingsPath());
	return {
		call,
		isCurl: values.curl,
		host: hostOutsidePi({ via: call === "mcp" ? "mcp" : "command", cwd, settingsPath, outputBudget }),
	};
}
