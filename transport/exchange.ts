import { subscribe, unsubscribe } from "node:diagnostics_channel";
import type { ClientHttp2Stream } from "node:http2";
import type { Socket } from "node:net";
import { finished } from "node:stream";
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
const SMALL_ANSWER_BYTES = 16 * 1024;
const UPLOAD_STALL_MS = 10_000;
const HOLD_CHECK_MS = 20;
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
	#isSent = false;
	#http2Headers: string[] | undefined;
	/** A response that waits for the upload to finish. */
	#held: { response: HopResponse; check: NodeJS.Timeout; movedAt: number } | undefined;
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
		this.#release();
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
		if (this.#held) this.#held.movedAt = performance.now();
		if (this.#trace.unsentBytes > 0 || this.#http2Stream) return;
		// A server can answer and close before undici reports the end of the request, so the last write is watched.
		const socket = this.#connection()?.socket;
		if (socket?.writableLength) socket.write("", this.#onFlushed);
		else this.#onFlushed();
	}

	onRequestSent(): void {
		this.#trace.hopSent();
		if (this.#http2Stream && this.#held) finished(this.#http2Stream, { readable: false }, this.#onFlushed);
		else if (this.#http2Stream || this.#bodyLength === 0) this.#onFlushed();
	}

	/** The last bytes have left Node's buffer, which closing would drop. */
	readonly #onFlushed = (error?: Error | null) => {
		this.#isSent = true;
		if (!error) this.#trace.uploadPending = false;
		this.#release();
	};

	onResponseStart(controller: Controller, status: number, _parsed: unknown, statusText = ""): void {
		if (this.#end) return;
		if (status < 200) {
			if (++this.#interimResponses <= MAX_INTERIM_RESPONSES) return;
			this.fail(new Fault("HTTP_RESPONSE_FAILED", `the server sent over ${MAX_INTERIM_RESPONSES} interim responses`));
			return;
		}
		const headers = toPairs(this.#http2Headers ?? controller.rawHeaders);
		const length = headerValue(headers, "content-length");
		if (length) this.#bytesLeft = Number(length);
		this.#endsWithClose = !length && !/chunked/i.test(headerValue(headers, "transfer-encoding") ?? "");
		this.#staysOpen = this.httpVersion === "2" || /keep-alive/i.test(headerValue(headers, "connection") ?? "");
		this.#trace.headersArrived(length ? Number(length) : undefined);
		const response = { status, statusText, headers, body: this.#read(), cancel: () => this.fail(CANCELLED) };
		if (!this.#isSent && status < 300) this.#hold(response, controller);
		else this.#head.resolve(response);
	}

	onResponseData(controller: Controller, chunk: Buffer): void {
		if (this.#end || chunk.length === 0) return;
		this.#trace.received(chunk.length);
		this.#bytesLeft -= chunk.length;
		this.#queue.push(chunk);
		this.#queuedBytes += chunk.length;
		// After a pause on the last chunk, undici takes the server's close for a failure.
		const isFull = this.#queuedBytes > MAX_QUEUED_BYTES || this.#queue.length > MAX_QUEUED_CHUNKS;
		if (this.#bytesLeft > 0 ? isFull : this.#held) controller.pause();
		this.#wake?.();
	}

	onResponseEnd(): void {
		// Without a length, undici takes a reset or a cancelled stream for the end of the body.
		const cut = this.#http2Stream?.rstCode
			? new Error(`the HTTP/2 stream was reset with code ${this.#http2Stream.rstCode}`)
			: this.#connection()?.error;
		if (cut && this.#endsWithClose) this.fail(cut);
		this.#end ??= {};
		this.#release();
		this.#wake?.();
	}

	onResponseError(_controller: Controller, error: Error): void {
		if (this.#bytesLeft === 0) {
			this.onResponseEnd();
			return;
		}
		// A TLS alert says more than the closed socket that follows it.
		const socketError = this.#connection()?.error;
		this.fail(codeOf(socketError)?.startsWith("ERR_SSL_") ? socketError : error);
	}

	/**
	 * undici drops an upload once the response has ended, and a server that accepts at once and reads on must get it all.
	 * So the answer's end is left unread until the upload is over, or the server turns out to be streaming its answer.
	 */
	#hold(response: HopResponse, controller: Controller): void {
		this.#trace.uploadPending = true;
		// A short body is taken up to its last byte, so that a reset cannot lose it.
		if (this.#bytesLeft === 0 || this.#bytesLeft > SMALL_ANSWER_BYTES) controller.pause();
		const check = setInterval(() => {
			const connection = this.#connection();
			const isStreaming = ((this.#http2Stream ?? connection?.socket)?.readableLength ?? 0) >= SMALL_ANSWER_BYTES;
			const hasStalled = performance.now() - (this.#held?.movedAt ?? 0) > UPLOAD_STALL_MS;
			if (isStreaming || hasStalled || connection?.refusesWrites) this.#release();
		}, HOLD_CHECK_MS);
		this.#held = { response, check, movedAt: performance.now() };
	}

	#release(): void {
		if (!this.#held) return;
		clearInterval(this.#held.check);
		this.#head.resolve(this.#held.response);
		this.#held = undefined;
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
			// The headers that undici passes on have their repeats joined.
			this.#http2Stream ??= (message as { stream: ClientHttp2Stream }).stream.once("response", (...args: unknown[]) => {
				this.#http2Headers = args[2] as string[];
			});
		};
		subscribe(HTTP2_STREAM_CREATED, onCreated);
		queueMicrotask(() => unsubscribe(HTTP2_STREAM_CREATED, onCreated));
	}
}

/** From a flat list of names and values. */
function toPairs(raw: Controller["rawHeaders"]): WireHeader[] {
	const list = Array.isArray(raw) ? raw : [];
	const headers: WireHeader[] = [];
	for (let index = 0; index < list.length; index += 2) {
		const [name = "", value = ""] = [list[index]?.toString("latin1"), list[index + 1]?.toString("latin1")];
		if (name !== ":status") headers.push({ name: name.toLowerCase(), value: value.replace(/(?<![ \t])[ \t]+$/, "") });
	}
	return headers;
}
