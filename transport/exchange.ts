import { subscribe, unsubscribe } from "node:diagnostics_channel";
import type { ClientHttp2Stream } from "node:http2";
import type { Socket } from "node:net";
import { finished } from "node:stream";
import type { Dispatcher } from "undici";
import { codingsOf } from "../response/decompress.ts";
import { codeOf, Fault } from "../support/errors.ts";
import { headerValue, headerValues } from "../support/headers.ts";
import type { HopRecord, HopResponse, ResponseHead, WireHeader } from "../support/hop.ts";
import { BodyQueue } from "./body-queue.ts";
import type { Connection, WireBytes } from "./connector.ts";
import { EarlyAnswer, SMALL_ANSWER_BYTES } from "./early-answer.ts";
import { type FinalHead, faultOfInterimCount, HeadReader, mendNextHead, TOO_LARGE } from "./head-reader.ts";
import { hasBody, notHttp } from "./mend-head.ts";

type Controller = Dispatcher.DispatchController;

const HTTP2_STREAM_CREATED = "http2.client.stream.created";
const CANCELLED = new Error("reading was stopped");

export const CALL_ENDED = new Error("the call has ended");

/**
 * One request and its response, as undici's dispatch handler, written into the hop's record. Nothing here throws into
 * undici or aborts inside its parser, where either can hit an uncaught assertion.
 */
export class Exchange implements Dispatcher.DispatchHandler {
	httpVersion: string | null = null;
	readonly record: HopRecord;
	connection: Connection | undefined;
	/** Whether an earlier exchange has used its connection. */
	isOnReused = false;
	/** Whether it failed because that connection had closed, before any byte of a reply. */
	foundReusedClosed = false;
	/** When the server said that the connection stays open. */
	keepAlivePromisedAt: number | undefined;
	/** For a response that was cancelled unread: resolves when the rest has arrived, or has been given up. */
	draining: Promise<void> | undefined;
	readonly #head = Promise.withResolvers<HopResponse>();
	readonly #over = Promise.withResolvers<void>();
	readonly #onMovement: () => void;
	readonly #headReader: HeadReader;
	readonly #body = new BodyQueue();
	#controller: Controller | undefined;
	#http2Stream: ClientHttp2Stream | undefined;
	#interimResponses = 0;
	#bytesLeft = Number.POSITIVE_INFINITY;
	#endsWithClose = false;
	#isMended = false;
	#isSent = false;
	#http2Headers: string[] | undefined;
	#held: EarlyAnswer | undefined;
	#bytesAtStart: WireBytes = { sent: 0, received: 0 };
	#bytesAtEnd: WireBytes | undefined;

	constructor(record: HopRecord, onMovement: () => void) {
		this.record = record;
		this.#headReader = new HeadReader(record.sent.method);
		this.#onMovement = onMovement;
	}

	/** `onEnd` is called once the exchange has no more use for the connection, and never inside undici's parser. */
	begin(connection: Connection, isReused: boolean, onEnd: () => void): void {
		this.connection = connection;
		this.isOnReused = isReused;
		this.#bytesAtStart = connection.wireBytes;
		this.#over.promise.then(onEnd);
	}

	get response(): Promise<HopResponse> {
		return this.#head.promise;
	}

	get started(): boolean {
		return this.#controller !== undefined;
	}

	/** Whether both sides agree on where it ended. A server whose head needed mending may be wrong about that too. */
	get endedCleanly(): boolean {
		const { ending } = this.#body;
		return ending !== undefined && !ending.error && this.#isSent && !this.#isMended;
	}

	/** Its own share of the connection's bytes, with the handshakes if it was the first. */
	get wireBytes(): WireBytes {
		const [start, end = start] = [this.#bytesAtStart, this.#bytesAtEnd ?? this.connection?.wireBytes];
		return { sent: end.sent - start.sent, received: end.received - start.received };
	}

	/**
	 * Whether Node has sent all that was written, so that a chunk's buffer can be reused. undici can ask for the next
	 * chunk before then, when the socket's high water mark is above our chunk size.
	 */
	readonly isDrained = (): boolean => this.#stream?.writableLength === 0;

	fail(error: unknown): void {
		if (this.#body.ending) return;
		queueMicrotask(() => this.#controller?.abort(CANCELLED));
		this.#end({ error });
		this.#head.reject(error);
	}

	/** For when undici is about to send the request again by itself. */
	failAsDropped(): void {
		const message = "the server refused the request or dropped the connection without answering";
		this.#noteClosed();
		this.fail(new Fault("HTTP_REQUEST_FAILED", message));
	}

	#noteClosed(): void {
		const hasHeard = this.record.head !== undefined || this.#interimResponses > 0 || this.#headReader.hasSeenBytes;
		if (!this.#body.ending) this.foundReusedClosed = this.isOnReused && !hasHeard;
	}

	#end(ending: { error?: unknown }): void {
		this.#bytesAtEnd ??= this.connection?.wireBytes;
		this.#over.resolve();
		this.#body.end(ending);
		this.#release();
	}

	/** A redirect's body often comes just after its head. That is worth a wait, but no longer than a new connection takes. */
	readonly #cancel = (): void => {
		const isLarge = Number.isFinite(this.#bytesLeft) && this.#bytesLeft > SMALL_ANSWER_BYTES;
		if (this.#body.ending || this.#body.isBeingRead || isLarge || this.#endsWithClose || !this.#isSent) {
			this.fail(CANCELLED);
			return;
		}
		const timer = setTimeout(() => this.fail(CANCELLED), this.connection?.openMs);
		this.draining = this.#over.promise.then(() => clearTimeout(timer));
	};

	onRequestStart(controller: Controller): void {
		// On HTTP/2 undici sends a refused request again, even a POST.
		if (this.started) this.failAsDropped();
		if (this.#body.ending) {
			controller.abort(CANCELLED);
			return;
		}
		this.#controller = controller;
		this.record.writtenAt = performance.now();
		this.record.phase = "upload";
		this.record.unverified = this.connection?.unverified === true;
		this.#onMovement();
		const socket = this.connection?.socket;
		if (socket && "alpnProtocol" in socket && socket.alpnProtocol === "h2") this.#watchHttp2();
		else if (socket) this.#watchHttp1(socket);
	}

	onBodySent(chunk: Buffer): void {
		this.record.sentBytes += chunk.length;
		this.#onMovement();
		this.#held?.uploadMoved();
		if (this.record.sentBytes < this.#bodyLength || this.#isHttp2) return;
		// A server can answer and close before undici reports the end of the request, so the last write is watched.
		const socket = this.connection?.socket;
		if (socket?.writableLength) socket.write("", this.#onFlushed);
		else this.#onFlushed();
	}

	onRequestSent(): void {
		if (!this.record.head) this.record.phase = "headers";
		if (this.#http2Stream && this.#held) finished(this.#http2Stream, { readable: false }, this.#onFlushed);
		else if (this.#isHttp2 || this.#bodyLength === 0) this.#onFlushed();
	}

	/** The last bytes have left Node's buffer, which closing would drop. */
	readonly #onFlushed = (error?: Error | null) => {
		this.#isSent = true;
		if (!error) this.record.uploadPending = false;
		this.#release();
	};

	onResponseStart(controller: Controller, status: number, _parsed: unknown, statusText = ""): void {
		if (this.#body.ending) return;
		if (status < 200) {
			const fault = faultOfInterimCount(++this.#interimResponses);
			if (fault) this.fail(fault);
			return;
		}
		const headers = toPairs(this.#http2Headers ?? controller.rawHeaders);
		const length = headerValue(headers, "content-length");
		if (length) this.#bytesLeft = Number(length);
		this.#endsWithClose = !length && !/chunked/i.test(headerValue(headers, "transfer-encoding") ?? "");
		const head = { status, statusText, headers, arrivedAt: performance.now() };
		// HTTP/2 has no such header: there every connection is kept until the server announces its end.
		if (this.#isHttp2 || headerValues(headers, "connection").some((value) => /keep-alive/i.test(value)))
			this.keepAlivePromisedAt = head.arrivedAt;
		const record = Object.assign(this.record, { head, phase: "headers" });
		this.#onMovement();
		const response = { record, body: this.#body.read(this.#resume), cancel: this.#cancel };
		if (!this.#isSent && status < 300) this.#hold(response, controller);
		else this.#head.resolve(response);
		// Only the body fails, so that the status is reported and a redirect is followed.
		const fault = hasBody(record.sent.method, status) && faultOfTransferCoding(head);
		if (fault) this.fail(fault);
	}

	onResponseData(controller: Controller, chunk: Buffer): void {
		if (this.#body.ending || chunk.length === 0) return;
		this.record.receivedBytes += chunk.length;
		this.#onMovement();
		this.#bytesLeft -= chunk.length;
		this.#body.push(chunk);
		// After a pause on the last chunk, undici takes the server's close for a failure.
		if (this.#bytesLeft > 0 ? this.#body.isFull : this.#held) controller.pause();
	}

	onResponseEnd(): void {
		// Without a length, undici takes a reset or a cancelled stream for the end of the body.
		const cut = this.#http2Stream?.rstCode
			? new Error(`the HTTP/2 stream was reset with code ${this.#http2Stream.rstCode}`)
			: this.connection?.error;
		if (cut && this.#endsWithClose) this.fail(cut);
		this.#end({});
	}

	onResponseError(_controller: Controller, error: Error): void {
		if (this.#bytesLeft === 0) {
			this.onResponseEnd();
			return;
		}
		const socketError = this.connection?.error;
		if (socketError || socketHasClosed(error)) this.#noteClosed();
		// A TLS alert says more than the closed socket that follows it.
		if (codeOf(socketError)?.startsWith("ERR_SSL_")) this.fail(socketError);
		else if (!this.record.head && this.#headReader.hasBegun && socketHasClosed(error))
			this.fail(notHttp("the connection closed before the end of its headers", error));
		else this.fail(asProtocolFault(error) ?? error);
	}

	#hold(response: HopResponse, controller: Controller): void {
		this.record.uploadPending = true;
		// A short body is taken up to its last byte, so that a reset cannot lose it.
		if (this.#bytesLeft === 0 || this.#bytesLeft > SMALL_ANSWER_BYTES) controller.pause();
		const connection = this.connection;
		this.#held = new EarlyAnswer(
			() => this.#head.resolve(response),
			this.#stream,
			() => connection?.refusesWrites === true,
			() => this.#release(),
		);
	}

	#release(): void {
		this.#held?.release();
		this.#held = undefined;
	}

	readonly #resume = (): boolean => {
		const wasPaused = this.#controller?.paused === true;
		if (wasPaused) this.#controller?.resume();
		return wasPaused;
	};

	get #bodyLength(): number {
		return this.record.sent.body?.length ?? 0;
	}

	get #isHttp2(): boolean {
		return this.httpVersion === "2";
	}

	/** What the request is written to. Not every runtime reveals an HTTP/2 stream. */
	get #stream(): ClientHttp2Stream | Socket | undefined {
		return this.#isHttp2 ? this.#http2Stream : this.connection?.socket;
	}

	#watchHttp1(socket: Socket): void {
		const onHead = (head: FinalHead) => {
			this.httpVersion = head.version;
			this.#isMended = head.isMended;
		};
		mendNextHead(socket, this.#headReader, onHead, (fault) => this.fail(fault));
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

const socketHasClosed = (error: Error) => codeOf(error) === "UND_ERR_SOCKET" || codeOf(error) === "ECONNRESET";

function asProtocolFault(cause: Error): Fault | undefined {
	if (codeOf(cause) === "UND_ERR_HEADERS_OVERFLOW") return new Fault("HTTP_RESPONSE_FAILED", TOO_LARGE, { cause });
	// undici gives its parser's errors no code.
	return cause.name === "HTTPParserError" ? notHttp(cause.message, cause) : undefined;
}

function faultOfTransferCoding(head: ResponseHead): Fault | undefined {
	const named = headerValue(head.headers, "transfer-encoding")?.toLowerCase().split(", ") ?? [];
	const known: string[] = ["chunked", ...codingsOf(head, "transfer-encoding")];
	const unknown = named.find((coding) => !known.includes(coding));
	if (unknown === undefined) return undefined;
	const name = /^[\w-]{1,20}$/.test(unknown) ? `, ${unknown},` : "";
	return new Fault("HTTP_RESPONSE_FAILED", `the body has a Transfer-Encoding${name} that cannot be decoded`);
}

/** From a flat list of names and values, or from the object that undici makes of HTTP/2 headers. */
function toPairs(raw: Controller["rawHeaders"]): WireHeader[] {
	const list = Array.isArray(raw)
		? raw
		: Object.entries(raw ?? {}).flatMap(([name, values = []]) => [values].flat().flatMap((value) => [name, value]));
	const headers: WireHeader[] = [];
	for (let index = 0; index < list.length; index += 2) {
		const [name = "", value = ""] = [list[index]?.toString("latin1"), list[index + 1]?.toString("latin1")];
		if (name !== ":status") headers.push({ name: name.toLowerCase(), value: value.replace(/(?<![ \t])[ \t]+$/, "") });
	}
	return headers;
}
