// MCP's messages as lines on two streams. The SDK's own transport leaves the sender of a malformed line waiting, and
// writes nothing more once its input has closed.
import { isUtf8 } from "node:buffer";
import type { Readable, Writable } from "node:stream";
import {
	isJSONRPCRequest,
	type JSONRPCMessage,
	PROTOCOL_VERSION_META_KEY,
	ProtocolErrorCode,
	parseJSONRPCMessage,
	SUPPORTED_PROTOCOL_VERSIONS,
	type Transport,
	UnsupportedProtocolVersionError,
} from "@modelcontextprotocol/server";
import { orUndefined } from "../support/errors.ts";
import { isJsonObject } from "../support/json.ts";
import { unicodeEscape } from "../support/text.ts";

/** The versions in which each request names its own. The SDK checks only the first request's. */
const PER_REQUEST_VERSIONS = ["2026-07-28"];

export class LineTransport implements Transport {
	onmessage?: Transport["onmessage"];
	onclose?: Transport["onclose"];
	readonly #input: Readable;
	readonly #output: Writable;
	readonly #end = Promise.withResolvers<void>();
	/** Resolves when the client has closed either stream. */
	readonly ended = this.#end.promise;
	/** Resolves when all that was sent so far has left this process. */
	flushed = Promise.resolve();

	constructor(input: Readable, output: Writable) {
		this.#input = input;
		this.#output = output;
	}

	async start(): Promise<void> {
		let unfinished = "";
		// Latin-1 keeps the bytes as they are until a line is whole. Node 24's readline would also end a line at U+2028.
		this.#input.setEncoding("latin1").on("data", (text: string) => {
			const lines = text.split("\n");
			lines[0] = unfinished + lines[0];
			unfinished = lines.pop() ?? "";
			for (const line of lines) this.#receive(Buffer.from(line, "latin1"));
		});
		this.#input.on("end", () => {
			this.#receive(Buffer.from(unfinished, "latin1"));
			this.#end.resolve();
		});
		for (const stream of [this.#input, this.#output]) stream.on("error", () => this.#end.resolve());
	}

	send(message: object): Promise<void> {
		// JSON may hold these as they are, but some clients take them for the end of a line.
		const line = JSON.stringify(message).replace(/[\x85\u2028\u2029]/g, unicodeEscape);
		this.flushed = new Promise((resolve) => this.#output.write(`${line}\n`, () => resolve()));
		return this.flushed;
	}

	async close(): Promise<void> {
		this.#end.resolve();
		this.onclose?.();
	}

	#receive(bytes: Buffer): void {
		// This also takes off a BOM.
		const line = bytes.toString().trim();
		if (line === "") return;
		const parsed: unknown = orUndefined(() => JSON.parse(line));
		if (parsed === undefined) this.#refuse({}, ProtocolErrorCode.ParseError, "the line is not JSON");
		else if (!isUtf8(bytes)) this.#refuse(parsed, ProtocolErrorCode.ParseError, "the line is not UTF-8");
		else {
			const message = orUndefined(() => parseJSONRPCMessage(parsed));
			if (message) this.#deliver(message);
			else this.#refuse(parsed, ProtocolErrorCode.InvalidRequest, "the line is not a JSON-RPC 2.0 message");
		}
	}

	#deliver(message: JSONRPCMessage): void {
		const requested = isJSONRPCRequest(message) && message.params?._meta?.[PROTOCOL_VERSION_META_KEY];
		if (
			typeof requested === "string" &&
			![...PER_REQUEST_VERSIONS, ...SUPPORTED_PROTOCOL_VERSIONS].includes(requested)
		) {
			const error = new UnsupportedProtocolVersionError({ supported: PER_REQUEST_VERSIONS, requested });
			this.#refuse(message, error.code, error.message, error.data);
		} else this.onmessage?.(message);
	}

	#refuse(parsed: unknown, code: number, message: string, data?: unknown): void {
		const fields = isJsonObject(parsed) ? parsed : {};
		// Unlike JSON-RPC, MCP has no null id. One that cannot be read is left out.
		const id =
			typeof fields.id === "string" || Number.isInteger(fields.id) ? (fields.id as string | number) : undefined;
		const refusal = { jsonrpc: "2.0" as const, id, error: { code, message, data } };
		// A response is never answered. The request of ours that was waiting for it fails.
		const isResponse = !("method" in fields) && ("result" in fields || "error" in fields);
		if (!isResponse) this.send(refusal);
		else if (id !== undefined) this.onmessage?.(refusal);
	}
}
