import { setImmediate as nextTurn } from "node:timers/promises";
import {
	type CallToolResult,
	CLIENT_CAPABILITIES_META_KEY,
	type InputRequiredResult,
	inputRequired,
	ProtocolError,
	ProtocolErrorCode,
	Server,
	type ServerContext,
} from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import type { Ask, Host } from "../support/host-types.ts";
import { lazy } from "../support/lazy.ts";
import { VERSION } from "../support/version.ts";
import { onStopSignal } from "./host.ts";
import { RunningCall } from "./mcp-call.ts";
import { LostWrites } from "./mcp-lost-writes.ts";
import { answerIn, askByRequest, formOf } from "./mcp-question.ts";
import { instructionsFor, toolFor } from "./mcp-tool.ts";
import { LineTransport } from "./mcp-transport.ts";

type McpRequest = ServerContext["mcpReq"];

const loadClient = lazy(async () => new (await import("../client/client.ts")).Client());

export async function serveMcp(host: Host): Promise<never> {
	const tool = await toolFor(host);
	const calls = new Calls(host);

	function createServer({ era }: { era: "legacy" | "modern" }): Server {
		const options = { capabilities: { tools: {} }, instructions: instructionsFor(host) };
		const server = new Server({ name: "pi-http", version: VERSION }, options);
		server.setRequestHandler("tools/list", () => {
			// The core loads while the model is reading the list.
			setTimeout(() => loadClient().catch(() => {}), 1);
			return { tools: [tool] } as never;
		});
		server.setRequestHandler("tools/call", ({ params }, { mcpReq: request }) => {
			if (params.name !== tool.name)
				throw new ProtocolError(ProtocolErrorCode.InvalidParams, `the only tool is ${tool.name}`);
			if (request.requestState()) return calls.resume(request);
			const { elicitation } =
				Reflect.get(request.envelope ?? {}, CLIENT_CAPABILITIES_META_KEY) ?? server.getClientCapabilities() ?? {};
			const canAsk = elicitation && (elicitation.form || !elicitation.url);
			const asks = era === "modern" ? "in reply" : askByRequest(request);
			return calls.start(params.arguments ?? {}, request, canAsk ? asks : undefined);
		});
		return server;
	}

	const transport = new LineTransport(process.stdin, process.stdout);
	serveStdio(createServer, { transport });
	// A signal does not wait for the client to read, since it may never do so.
	onStopSignal(() => calls.abortAll().then(() => process.exit(0)));
	await transport.ended;
	await calls.abortAll();
	await transport.flushed;
	process.exit(0);
}

/** The calls that are in progress. */
class Calls {
	readonly #host: Host;
	readonly #running = new Set<RunningCall>();
	readonly #lostWrites = new LostWrites();

	constructor(host: Host) {
		this.#host = host;
	}

	start(args: Record<string, unknown>, request: McpRequest, asks: Ask | "in reply" | undefined) {
		// Gemini CLI adds this argument for itself, and passes it on.
		const { wait_for_previous: _, ...input } = args;
		const outputBudget = this.#lostWrites.shareOf(this.#host.outputBudget);
		// Codex shares one server among its sessions, and keeps it for a while after the user quits.
		const conversation = JSON.stringify(request._meta?.sessionId);
		const host = { ...this.#host, outputBudget, conversation, isConfined: true };
		const call = new RunningCall(loadClient(), input, host, asks);
		this.#running.add(call);
		call.ended.then(() => this.#running.delete(call));
		call.lost.then(() => this.#lostWrites.add(call.ended));
		return this.#replyTo(request, call);
	}

	/** A request that lacks the answer gets the question again, as the protocol advises. */
	resume(request: McpRequest) {
		for (const call of this.#running)
			for (const { id, question, answer } of call.questions) {
				if (id !== request.requestState()) continue;
				const word = answerIn(request.inputResponses, question);
				if (word) answer(word);
				return this.#replyTo(request, call);
			}
		// Running it again could repeat the requests that it had sent before its question.
		throw new ProtocolError(ProtocolErrorCode.InvalidParams, "that call is no longer waiting for an answer");
	}

	/** The turns let the SDK hand over the last requests, and then send the last replies. */
	async abortAll(): Promise<void> {
		await nextTurn();
		await Promise.all([...this.#running].map((call) => call.abort()));
		await this.#lostWrites.saved();
		await nextTurn();
	}

	async #replyTo(request: McpRequest, call: RunningCall): Promise<CallToolResult | InputRequiredResult> {
		const progressToken = request._meta?.progressToken;
		const notify = (progress: number, message: string) => {
			if (progressToken !== undefined)
				request
					.notify({ method: "notifications/progress", params: { progressToken, progress, message } })
					.catch(() => {});
		};
		const next = await call.follow(request.signal, notify);
		if ("question" in next) {
			const question = inputRequired.elicit(formOf(next.question));
			return inputRequired({ requestState: next.id, inputRequests: { question } });
		}
		await this.#lostWrites.saved();
		const { image, isError } = next;
		const text = request.signal.aborted ? next.text : this.#lostWrites.tellIn(next.text, this.#host.outputBudget);
		const images = image
			? [{ type: "image" as const, data: image.data.toString("base64"), mimeType: image.mimeType }]
			: [];
		// There is no structuredContent: some clients give it to the model in place of the text, and a script's result holds more.
		return { content: [{ type: "text", text }, ...images], isError };
	}
}
