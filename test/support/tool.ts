import { validateToolArguments } from "@mariozechner/pi-ai";
import { discoverAndLoadExtensions } from "@mariozechner/pi-coding-agent";
import { ROOT } from "./pi.ts";
import { scratchFolder } from "./scratch.ts";

const empty = scratchFolder();
// The settings of whoever runs the tests must not count.
process.env.PI_CODING_AGENT_DIR = empty;
const { extensions, errors } = await discoverAndLoadExtensions([ROOT], empty, empty);
if (errors.length > 0) throw new Error(JSON.stringify(errors));

export const [extension] = extensions;

/** The tool, as Pi's own loader loads it. */
export const tool = extension.tools.get("http").definition;

/** Calls a tool in the three steps that Pi takes. */
export async function execute(args, { cwd, signal, onUpdate, ui, definition = tool }) {
	const prepared = definition.prepareArguments?.(args) ?? args;
	const checked = validateToolArguments(definition, { name: definition.name, arguments: prepared });
	return definition.execute("call", checked, signal, onUpdate, { cwd, hasUI: ui !== undefined, ui });
}
