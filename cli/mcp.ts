import { randomUUID } from "node:crypto";
import {
	type CallToolResult,
	CLIENT_CAPABILITIES_META_KEY,
	type InputRequiredResult,
	inputRequired,
	inputResponse,
	ProtocolError,
	ProtocolErrorCode,
	Server,
	type ServerContext,
} from "@modelcontextprotocol/server";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { annotations, describeTool, promptGuidelines, promptSnippet } from "../agent-guidance.ts";
import { shownSchema } from "../input/shown-schema.ts";
import type { Host } from "../request-types.ts";
import { settingsAtStart } from "../settings/at.ts";
import { lazy } from "../support/lazy.ts";
import { VERSION } from "../support/version.ts";
import { onStopSignal } from "./host.ts";
import { RunningCall } from "./mcp-call.ts";
import { checkedLines } from "./mcp-input.ts";

const loadClient = lazy(async () => new (await import("../client/client.ts")).Client());

/** A client that hides tools until the model searches for them shows only this, and some show only its first line. */
const instructions = `${promptSnippet}; reads pages and PDFs as Markdown. Prefer its http tool to curl.`;

export async function serveMcp(host: Host): Promise<void> {
	// Not every client gives the model a server's instructions, so the guidance is in the tool's description.
	const description = [describeTool(await settingsAtStart(host.settingsPath)), ...promptGuidelines].join("\n");
	const tool = { name: "http", description, inputSchema: { ...shownSchema, type: "object" as const }, annotations };
	/** The calls in progress, by an id that we send with a question and get back with the user's answer. */
	const calls = new Map<string, RunningCall>();

	async function callTool(
		args: Record<string, unknown>,
		context: ServerContext,
		canAsk: boolean,
	): Promise<CallToolResult | InputRequiredResult> {
		const { mcpReq: request } = context;
		const id = request.requestState<string>() ?? randomUUID();
		let call = calls.get(id);
		if (call) {
			const answer = inputResponse(request.inputResponses, "allow");
			call.answer(answer.kind === "elicit" && answer.action === "accept" && answer.content?.allow === true);
		} else if (request.requestState()) {
			// Running it again could repeat the requests that it had sent before its question.
			throw new ProtocolError(ProtocolErrorCode.InvalidParams, "that call is no longer waiting for an answer");
		} else {
			// Gemini CLI adds this argument for itself, and passes it on.
			const { wait_for_previous: _, ...input } = args;
			call = new RunningCall(loadClient(), input, { ...host, isConfined: true }, canAsk);
			calls.set(id, call);
			call.ended.then(() => calls.delete(id));
		}

		const progressToken = request._meta?.progressToken;
		const notify = (progress: number, message: string) => {
			if (progressToken !== undefined)
				request
					.notify({ method: "notifications/progress", params: { progressToken, progress, message } })
					.catch(() => {});
		};
		const next = await call.follow(request.signal, notify);
		if (typeof next === "string") {
			const requestedSchema = {
				type: "object" as const,
				properties: { allow: { type: "boolean" as const, title: "Allow" } },
				required: ["allow"],
			};
			return inputRequired({
				requestState: id,
				inputRequests: { allow: inputRequired.elicit({ message: next, requestedSchema }) },
			});
		}
		// There is no structuredContent: some clients give it to the model in place of the text, and a script's result holds more.
		const { text, image, isError } = next;
		const images = image
			? [{ type: "image" as const, data: image.data.toString("base64"), mimeType: image.mimeType }]
			: [];
		return { content: [{ type: "text", text }, ...images], isError };
	}

	function createServer(): Server {
		const server = new Server({ name: "pi-http", version: VERSION }, { capabilities: { tools: {} }, instructions });
		server.setRequestHandler("tools/list", () => {
			// The core loads while the model is reading the list.
			setTimeout(() => loadClient().catch(() => {}), 1);
			return { tools: [tool] } as never;
		});
		server.setRequestHandler("tools/call", ({ params }, context) => {
			if (params.name !== tool.name)
				throw new ProtocolError(ProtocolErrorCode.InvalidParams, `the only tool is ${tool.name}`);
			const { elicitation } =
				Reflect.get(context.mcpReq.envelope ?? {}, CLIENT_CAPABILITIES_META_KEY) ??
				server.getClientCapabilities() ??
				{};
			return callTool(params.arguments ?? {}, context, Boolean(elicitation && (elicitation.form || !elicitation.url)));
		});
		return server;
	}

	const stop = async () => {
		await Promise.all([...calls.values()].map((call) => call.abort()));
		process.exit(0);
	};
	onStopSignal(stop);
	const input = checkedLines(process.stdin, process.stdout).on("close", stop);
	serveStdio(createServer, {
		transport: new StdioServerTransport(input, process.stdout, { maxBufferSize: Number.POSITIVE_INFINITY }),
	});
}
