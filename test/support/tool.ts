import { join } from "node:path";
import { validateToolArguments } from "@mariozechner/pi-ai";
import { discoverAndLoadExtensions } from "@mariozechner/pi-coding-agent";
import { ROOT } from "./pi.ts";
import { scratchFolder } from "./scratch.ts";

const empty = scratchFolder();
// The settings of whoever runs the tests must not count.
process.env.PI_CODING_AGENT_DIR = empty;
const { extensions, errors } = await discoverAndLoadExtensions(
	[join(ROOT, "test/support/restartable-extension.ts")],
	empty,
	empty,
);
if (errors.length > 0) throw new Error(JSON.stringify(errors));

export const [extension] = extensions;

/** The tool, as Pi's own loader loads it. */
export let tool = extension.tools.get("http").definition;
let handlers = new Map();

/** Gives `tool` a new client, as a restart of Pi would. A client remembers the user's answers and the tokens that it has sent. */
export async function restartTool() {
	({ definition: tool, handlers } = await extension.commands.get("restart").handler());
}

/** Tells the restarted tool of one of Pi's events. */
export const emit = (type) => handlers.get(type)?.({ type });

/** Calls a tool in the three steps that Pi takes. */
export async function execute(args, { cwd, signal, onUpdate, ui, definition = tool }) {
	const prepared = definition.prepareArguments?.(args) ?? args;
	const checked = validateToolArguments(definition, { name: definition.name, arguments: prepared });
	return definition.execute("call", checked, signal, onUpdate, { cwd, hasUI: ui !== undefined, ui });
}
