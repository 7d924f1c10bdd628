import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { type ExtensionAPI, getAgentDir, type ToolDefinition } from "@mariozechner/pi-coding-agent";
import type { Answers } from "./adapter/call.ts";
import { type RenderedDetails, renderCall, renderResult } from "./adapter/render.ts";
import { describeTool, promptGuidelines, promptSnippet } from "./agent-guidance.ts";
import { readInput } from "./input/read.ts";
import { inputSchema, outputSchema } from "./input/schema.ts";
import type { Progress, Settings } from "./request-types.ts";
import { Fault } from "./support/errors.ts";
import { lazy } from "./support/lazy.ts";
import { refusal } from "./support/tool-error.ts";

const OLDEST_NODE = "22.19.0";
const NO_SETTINGS: Settings = { secrets: [] };

const loadCore = lazy(async () => {
	// Pi 0.73 starts on Node 20, where undici throws on import.
	if (process.versions.node.localeCompare(OLDEST_NODE, "en", { numeric: true }) < 0) {
		const message = `pi-http needs Node ${OLDEST_NODE} or later, and Pi is running on Node ${process.versions.node}`;
		throw new Fault("HTTP_UNSUPPORTED_CAPABILITY", message);
	}
	return import("./adapter/call.ts");
});
const loadSettings = lazy(() => import("./adapter/settings.ts"));
const loadCommand = lazy(() => import("./adapter/command.ts"));

/** From the user's folder alone: a project that could set them could run commands. */
async function currentSettings(): Promise<Settings> {
	const path = join(getAgentDir(), "pi-http.json");
	return existsSync(path) ? (await loadSettings()).readSettings(path) : NO_SETTINGS;
}

/** Pi 1.x reads these, and Pi 0.73 ignores them. */
const forScripts = {
	outputSchema,
	annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: true },
};

function defineTool({ secrets }: Settings, answers: Answers): ToolDefinition<typeof inputSchema, RenderedDetails> {
	return {
		name: "http",
		label: "http",
		description: describeTool(fileURLToPath(new URL("./docs/reference.md", import.meta.url)), secrets),
		promptSnippet,
		promptGuidelines,
		parameters: inputSchema,
		...forScripts,
		prepareArguments: readInput,

		async execute(_toolCallId, params, signal, onUpdate, context) {
			// A tool_call hook may have changed the arguments since they were prepared.
			const input = readInput(params);
			const refuse = (cause: unknown) => Promise.reject(refusal(cause));
			const { makeCall } = await loadCore().catch(refuse);
			const settings = await currentSettings().catch(refuse);
			const onProgress = onUpdate && ((progress: Progress) => onUpdate({ content: [], details: { progress } }));
			return makeCall(input, { signal, onProgress, settings }, context, answers);
		},

		renderCall,
		renderResult,
	};
}

export default async function registerHttpTool(pi: ExtensionAPI): Promise<void> {
	// A faulty file is reported by each call.
	const settings = await currentSettings().catch(() => NO_SETTINGS);
	const answers: Answers = new Map();
	const tool = defineTool(settings, answers);
	pi.registerTool({ ...tool, ...(settings.deferred && { exposure: "deferred" }) });
	if (settings.deferred) {
		pi.on("session_start", () => {
			// Without tool_search, nothing would ever find a deferred tool.
			if (!pi.getActiveTools().includes("tool_search")) pi.registerTool(tool);
		});
	}
	// The core loads while the model is still writing its first call.
	pi.on("message_update", ({ assistantMessageEvent: event }) => {
		const block = event.type === "toolcall_start" && event.partial.content[event.contentIndex];
		if (block && block.type === "toolCall" && block.name === tool.name) loadCore().catch(() => {});
	});
	// A no stands until the user speaks again.
	pi.on("agent_start", () => {
		for (const [host, answer] of answers) if (answer === false) answers.delete(host);
	});
	pi.registerCommand("http", {
		description: "List the http tool's sessions, captures and saved files; clean removes them",
		handler: async (args, context) => (await loadCommand()).runHttpCommand(args, context),
	});
}
