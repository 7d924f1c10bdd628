import { fileURLToPath } from "node:url";
import {
	DEFAULT_MAX_BYTES,
	type ExtensionAPI,
	type ToolDefinition,
	withFileMutationQueue,
} from "@mariozechner/pi-coding-agent";
import { type RenderedDetails, renderCall, renderResult } from "./adapter/render.ts";
import { describeTool, promptGuidelines, promptSnippet } from "./agent-guidance.ts";
import { readInput } from "./input/read.ts";
import { type HttpInput, inputSchema, outputSchema } from "./input/schema.ts";
import type { CallContext } from "./request-types.ts";
import { Fault } from "./support/errors.ts";
import { lazy } from "./support/lazy.ts";
import { refusal } from "./support/tool-error.ts";

const OLDEST_NODE = "22.19.0";

const loadCore = lazy(async () => {
	// Pi 0.73 starts on Node 20, where undici throws on import.
	if (process.versions.node.localeCompare(OLDEST_NODE, "en", { numeric: true }) < 0) {
		const message = `pi-http needs Node ${OLDEST_NODE} or later, and Pi is running on Node ${process.versions.node}`;
		throw refusal(new Fault("HTTP_UNSUPPORTED_CAPABILITY", message));
	}
	const { executeRequest } = await import("./request.ts");
	const { needsFile, toModelOutput } = await import("./model-output.ts");
	return async (input: HttpInput, context: CallContext) =>
		toModelOutput(await executeRequest(input, context, (report) => needsFile(report, context)), context);
});

/** Pi 1.x reads these, and Pi 0.73 ignores them. */
const forScripts = {
	outputSchema,
	annotations: { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: true },
};

const tool: ToolDefinition<typeof inputSchema, RenderedDetails> = {
	name: "http",
	label: "http",
	description: describeTool(fileURLToPath(new URL("./docs/reference.md", import.meta.url))),
	promptSnippet,
	promptGuidelines,
	parameters: inputSchema,
	...forScripts,
	prepareArguments: readInput,

	async execute(_toolCallId, params, signal, onUpdate, { cwd }) {
		// A tool_call hook may have changed the arguments since they were prepared.
		const input = readInput(params);
		const run = await loadCore();
		const context: CallContext = {
			cwd,
			signal,
			outputBudget: DEFAULT_MAX_BYTES,
			onProgress: onUpdate && ((progress) => onUpdate({ content: [], details: { progress } })),
			withFileLock: withFileMutationQueue,
		};
		return run(input, context);
	},

	renderCall(args, theme, context) {
		// The core loads while the model is still writing its first call.
		if (!context.executionStarted) loadCore().catch(() => {});
		return renderCall(args, theme);
	},
	renderResult,
};

export default function registerHttpTool(pi: ExtensionAPI): void {
	pi.registerTool(tool);
}
