import { subscribe, unsubscribe } from "node:diagnostics_channel";
import type { ClientHttp2Stream } from "node:http2";
import type { Socket } from "node:net";
import type { Dispatcher } from "undici";
import type { HopResponse, WireHeader } from "../request-types.ts";
import { codeOf, Fault } from "../support/errors.ts";
import { headerValue } from "../support/headers.ts";
import type { Trace } from "../support/trace.ts";
import type { Connection } from "./connector.ts";

type Controller = Dispatcher.DispatchController;

const MAX_QUEUED_BYTES = 1024 * 1024;
const MAX_QUEUED_CHUNKS = 1024;
const MAX_INTERIM_RESPONSES = 100;
const HTTP2_STREAM_CREATED = "http2.client.stream.created";
const CANCELLED = new Error("reading was stopped");

export const notSentAgain = () =>
	new Fault("HTTP_REQUEST_FAILED", "the server refused the request or dropped the connection without answering");

/**
 * One request and its response, as undici's dispatch handler. Nothing here throws into undici or aborts inside its
 * parser, where either can hit an uncaught assertion.
 */
export class Exchange implements Dispatcher.DispatchHandler {
	httpVersion: string | null = null;
	readonly #head = Promise.withResolvers<HopResponse>();
	readonly #trace: Trace;
	readonly #connection: () => Connection | undefined;
	readonly #bodyLength: number;
	readonly #queue: Buffer[] = [];
	#queuedBytes = 0;
	#wake: (() => void) | undefined;
	#controller: Controller | undefined;
	#http2Stream: ClientHttp2Stream | undefined;
	#interimResponses = 0;
	#bytesLeft = Number.POSITIVE_INFINITY;
	#endsWithClose = false;
	#staysOpen = false;
	#end: { error?: unknown } | undefined;

	constructor(trace: Trace, bodyLength: number, connection: () => Connection | undefined) {
		this.#trace = trace;
		this.#bodyLength = bodyLength;
		this.#connection = connection;
	}

	get response(): Promise<HopResponse> {
		return this.#head.promise;
	}

	get started(): boolean {
		return this.#controller !== undefined;
	}

	/**
	 * Whether another request can follow on this connection. Many small servers close without saying so, and a request
	 * that meets such a close cannot be sent again, so the server must have said that it stays open.
	 */
	get leavesConnectionOpen(): boolean {
		return this.#end !== undefined && !this.#end.error && this.#staysOpen;
	}

	fail(error: unknown): void {
		if (this.#end) return;
		this.#end = { error };
		this.#head.reject(error);
		this.#wake?.();
		queueMicrotask(() => this.#controller?.abort(CANCELLED));
	}

	onRequestStart(controller: Controller): void {
		// On HTTP/2 undici sends a refused request again, even a POST.
		if (this.started) this.fail(notSentAgain());
		if (this.#end) {
			controller.abort(CANCELLED);
			return;
		}
		this.#controller = controller;
		this.#trace.hopWritten(this.#bodyLength);
		const socket = this.#connection()?.socket;
		if (socket && "alpnProtocol" in socket && socket.alpnProtocol === "h2") this.#watchHttp2();
		else if (socket) this.#watchHttp1(socket);
	}

	onBodySent(chunk: Buffer): void {
		this.#trace.sent(chunk.length);
	}

	onRequestSent(): void {
		this.#trace.hopSent();
	}

	onResponseStart(controller: Controller, status: number, _parsed: unknown, statusText = ""): void {
		if (this.#end) return;
		if (status < 200) {
			if (++this.#interimResponses <= MAX_INTERIM_RESPONSES) return;
			this.fail(new Fault("HTTP_RESPONSE_FAILED", `the server sent over ${MAX_INTERIM_RESPONSES} interim responses`));
			return;
		}
		const headers = toPairs(controller.rawHeaders);
		const length = headerValue(headers, "content-length");
		if (length) this.#bytesLeft = Number(length);
		this.#endsWithClose = !length && !/chunked/i.test(headerValue(headers, "transfer-encoding") ?? "");
		this.#staysOpen = this.httpVersion === "2" || /keep-alive/i.test(headerValue(headers, "connection") ?? "");
		this.#trace.headersArrived(length ? Number(length) : undefined);
		this.#head.resolve({ status, statusText, headers, body: this.#read(), cancel: () => this.fail(CANCELLED) });
	}

	onResponseData(controller: Controller, chunk: Buffer): void {
		if (this.#end || chunk.length === 0) return;
		this.#trace.received(chunk.length);
		this.#bytesLeft -= chunk.length;
		this.#queue.push(chunk);
		this.#queuedBytes += chunk.length;
		// After a pause on the last chunk, undici takes the server's close for a failure.
		const isFull = this.#queuedBytes > MAX_QUEUED_BYTES || this.#queue.length > MAX_QUEUED_CHUNKS;
		if (isFull && this.#bytesLeft > 0) controller.pause();
		this.#wake?.();
	}

	onResponseEnd(): void {
		// Without a length, undici takes a reset or a cancelled stream for the end of the body.
		const cut = this.#http2Stream?.rstCode
			? new Error(`the HTTP/2 stream was reset with code ${this.#http2Stream.rstCode}`)
			: this.#connection()?.error;
		if (cut && this.#endsWithClose) this.fail(cut);
		this.#end ??= {};
		this.#wake?.();
	}

	onResponseError(_controller: Controller, error: Error): void {
		// A TLS alert says more than the closed socket that follows it.
		const socketError = this.#connection()?.error;
		this.fail(codeOf(socketError)?.startsWith("ERR_SSL_") ? socketError : error);
	}

	async *#read(): AsyncGenerator<Buffer> {
		for (;;) {
			const chunk = this.#queue.shift();
			if (chunk) {
				this.#queuedBytes -= chunk.length;
				yield chunk;
			} else if (this.#end) {
				if (this.#end.error) throw this.#end.error;
				return;
			} else if (this.#controller?.paused) {
				this.#controller.resume();
			} else {
				await new Promise<void>((resolve) => {
					this.#wake = resolve;
				});
			}
		}
	}

	/** undici keeps the version of the status line to itself. */
	#watchHttp1(socket: Socket): void {
		socket.once("data", (chunk: Buffer) => {
			this.httpVersion = /^HTTP\/(\d\.\d)/.exec(chunk.toString("latin1", 0, 8))?.[1] ?? null;
		});
	}

	/** undici opens the stream right after `onRequestStart`, in the same tick. */
	#watchHttp2(): void {
		this.httpVersion = "2";
		const onCreated = (message: unknown) => {
			this.#http2Stream ??= (message as { stream: ClientHttp2Stream }).stream;
		};
		subscribe(HTTP2_STREAM_CREATED, onCreated);
		queueMicrotask(() => unsubscribe(HTTP2_STREAM_CREATED, onCreated));
	}
}

/** HTTP/1.1 gives a flat list of bytes, and HTTP/2 an object. */
function toPairs(raw: Controller["rawHeaders"]): WireHeader[] {
	if (!Array.isArray(raw)) {
		return Object.entries(raw ?? {}).flatMap(([name, values = []]) =>
			[values].flat().map((value) => ({ name, value })),
		);
	}
	const headers: WireHeader[] = [];
	for (let index = 0; index < raw.length; index += 2) {
		const [name = "", value = ""] = [raw[index]?.toString("latin1"), raw[index + 1]?.toString("latin1")];
		headers.push({ name: name.toLowerCase(), value: value.replace(/(?<![ \t])[ \t]+$/, "") });
	}
	return headers;
}
