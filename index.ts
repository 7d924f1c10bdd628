import type { ExtensionAPI, ToolDefinition } from "@mariozechner/pi-coding-agent";
import { TurnArguments } from "./adapter/arguments.ts";
import { hostOf, settingsPath } from "./adapter/host.ts";
import { type RenderedDetails, rememberForError, renderCall, renderResult } from "./adapter/render.ts";
import { annotations, describeTool, promptGuidelines, promptSnippet } from "./agent-guidance.ts";
import type { Client } from "./client/client.ts";
import { outputSchema } from "./input/output-schema.ts";
import type { HttpInput } from "./input/schema.ts";
import { shownSchema } from "./input/shown-schema.ts";
import type { Progress } from "./request-types.ts";
import { settingsAtStart } from "./settings/at.ts";
import { Fault } from "./support/errors.ts";
import { lazy } from "./support/lazy.ts";
import type { Settings } from "./support/settings-types.ts";
import { refusalText } from "./support/tool-error.ts";

const OLDEST_NODE = "22.19.0";

const loadCommand = lazy(() => import("./adapter/command.ts"));

async function startClient(): Promise<Client> {
	// Pi 0.73 starts on Node 20, where undici throws on import.
	if (process.versions.node.localeCompare(OLDEST_NODE, "en", { numeric: true }) < 0) {
		const message = `pi-http needs Node ${OLDEST_NODE} or later, and Pi is running on Node ${process.versions.node}`;
		throw new Fault("HTTP_UNSUPPORTED_CAPABILITY", message);
	}
	const { Client } = await import("./client/client.ts");
	return new Client();
}

/** Pi 1.x reads these, and Pi 0.73 ignores them. */
const forScripts = { outputSchema, annotations };

function defineTool(
	settings: Settings,
	loadClient: () => Promise<Client>,
	turn: TurnArguments,
): ToolDefinition<typeof shownSchema, RenderedDetails> {
	return {
		name: "http",
		label: "http",
		description: describeTool(settings),
		promptSnippet,
		promptGuidelines,
		parameters: shownSchema,
		...forScripts,
		prepareArguments: turn.prepare,

		async execute(toolCallId, params, signal, onUpdate, context) {
			const { args, refusedBefore } = turn.take(params as HttpInput);
			// Every call awaits this one promise, so the calls reach the client's queue in the model's order.
			const client = await loadClient();
			const onProgress = onUpdate && ((progress: Progress) => onUpdate({ content: [], details: { progress } }));
			const {
				text,
				isError,
				image,
				details = {},
				forScript,
			} = await client.call(args, { ...hostOf(context), signal, onProgress }, refusedBefore);
			// Only a thrown error is marked as one on every Pi.
			if (isError) {
				rememberForError(toolCallId, details);
				throw new Error(text);
			}
			const images = image
				? [{ type: "image" as const, data: image.data.toString("base64"), mimeType: image.mimeType }]
				: [];
			return {
				content: [{ type: "text" as const, text }, ...images],
				details,
				// Only a script reads this, so it is not made for the model's own calls.
				get structuredContent() {
					return forScript?.();
				},
			};
		},

		renderCall,
		renderResult,
	};
}

export default async function registerHttpTool(pi: ExtensionAPI): Promise<void> {
	const settings = await settingsAtStart(settingsPath);
	let client: Client | undefined;
	const loadClient = lazy(async () => {
		try {
			client = await startClient();
			return client;
		} catch (cause) {
			throw new Error(refusalText(cause));
		}
	});
	const turn = new TurnArguments();
	pi.on("turn_start", () => turn.beginTurn());
	pi.on("turn_end", () => turn.endTurn());
	const tool = defineTool(settings, loadClient, turn);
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
		if (block && block.type === "toolCall" && block.name === tool.name) loadClient().catch(() => {});
	});
	// A no to tls.insecure stands until the user's next prompt.
	pi.on("agent_start", () => client?.answers.forgetRefusals());
	pi.registerCommand("http", {
		description:
			"List the http tool's APIs, sessions and saved files; log shows its latest requests; clean [session]; curl shows the last call",
		handler: async (args, context) => (await loadCommand()).runHttpCommand(args, context, settingsPath),
	});
}
