import { isUtf8 } from "node:buffer";
import { addAbortSignal, pipeline, Readable, type Transform } from "node:stream";
import {
	brotliDecompressSync,
	createBrotliDecompress,
	createGunzip,
	createInflate,
	createInflateRaw,
	createZstdDecompress,
	unzipSync,
} from "node:zlib";
import { codeOf, Fault, messageOf } from "../support/errors.ts";
import { headerValue, headerValues } from "../support/headers.ts";
import type { HopRecord, HopResponse, ResponseHead } from "../support/hop.ts";
import { dropSplitCharacter } from "../support/utf8.ts";
import { wholeZstdFrames } from "./zstd-frames.ts";

const MAX_CODINGS = 5;
const BOMB_BYTES = 256 * 1024 * 1024;
const BOMB_RATIO = 200;
const SNIFFED_BYTES = 32;
const SMALL_BYTES = 16 * 1024;
const JOINED_BYTES = 512 * 1024;

/** "deflate" should be zlib, and is often raw. A zlib stream names its method, 8, in its first four bits. */
const isZlib = (start: Buffer) => ((start[0] ?? 0) & 0x0f) === 8;

type DecoderOptions = { chunkSize: number; readableHighWaterMark: number };

const DECODERS = {
	gzip: createGunzip,
	"x-gzip": createGunzip,
	deflate: (options, start) => (isZlib(start) ? createInflate(options) : createInflateRaw(options)),
	br: createBrotliDecompress,
	zstd: createZstdDecompress,
} satisfies Record<string, (options: DecoderOptions, start: Buffer) => Transform>;

type Coding = keyof typeof DECODERS;

/** The known codings, in the order in which to undo them. Servers also put "identity", "none" or a charset here. */
export function codingsOf({ headers }: ResponseHead, header: "content-encoding" | "transfer-encoding"): Coding[] {
	const named = headerValues(headers, header).join().toLowerCase().split(",");
	return named
		.map((coding) => coding.trim())
		.filter((coding): coding is Coding => Object.hasOwn(DECODERS, coding))
		.reverse();
}

/**
 * A transfer coding is no part of the content, so it is always undone. With `onPlainText`, a body that is labelled as
 * compressed and is plainly text is passed on as it is.
 */
export function decompress(
	{ record, body }: HopResponse,
	undoContentCoding: boolean,
	signal: AbortSignal,
	onPlainText?: (coding: string) => void,
): AsyncIterable<Buffer> {
	const { head } = record;
	const codings = [
		...codingsOf(head, "transfer-encoding"),
		...(undoContentCoding ? codingsOf(head, "content-encoding") : []),
	];
	if (codings.length > MAX_CODINGS) {
		throw new Fault("HTTP_RESPONSE_FAILED", `the body has over ${MAX_CODINGS} stacked content codings`);
	}
	const knownLength = codings.length === 1 ? Number(headerValue(head.headers, "content-length")) : Number.NaN;
	return codings.reduce((source, coding) => decode(source, coding, knownLength, signal, onPlainText), body);
}

/** Stops a decompression bomb where no size limit applies, as in a download. Call it after each chunk. */
export function refuseBomb({ decodedBytes, receivedBytes }: HopRecord): void {
	if (decodedBytes <= BOMB_BYTES || decodedBytes <= receivedBytes * BOMB_RATIO) return;
	const message = `the body decodes to over 256 MiB and ${BOMB_RATIO} times its size; only download.maxBytes allows that`;
	throw new Fault("HTTP_RESPONSE_TOO_LARGE", message);
}

export const isCorrupt = (failure: unknown) =>
	failure instanceof Fault && failure.code === "HTTP_RESPONSE_FAILED" && codeOf(failure.facts.cause) !== "Z_BUF_ERROR";

/** Every one of the codings puts a control code or a byte that is not UTF-8 among its first few. */
function isPlainText(bytes: Buffer): boolean {
	const start = dropSplitCharacter(bytes.subarray(0, SNIFFED_BYTES));
	return isUtf8(start) && !/[^\t\n\r\x20-\xff]/.test(start.toString("latin1"));
}

/**
 * Decodes a small body synchronously, which is faster than a stream. On a failure it gives nothing, and the stream
 * decoder then reports the error.
 */
function decodeAtOnce(bytes: Buffer, coding: Coding): Buffer | undefined {
	const decoder = coding === "br" ? brotliDecompressSync : coding === "zstd" ? undefined : unzipSync;
	try {
		return bytes.length <= SMALL_BYTES ? decoder?.(bytes, { maxOutputLength: SMALL_BYTES * 32 }) : undefined;
	} catch {
		return undefined;
	}
}

/**
 * Joins the chunks that arrive while the decoder is busy, and never waits for more. The decoder stands idle between two
 * inputs, until this thread has hashed its output, so a few large inputs are faster than many small ones.
 */
const joinWaiting = (chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> =>
	Readable.from(chunks, { objectMode: false, highWaterMark: JOINED_BYTES }).iterator();

async function* decode(
	source: AsyncIterable<Buffer>,
	coding: Coding,
	knownLength: number,
	signal: AbortSignal,
	onPlainText: ((coding: string) => void) | undefined,
): AsyncGenerator<Buffer> {
	let sourceFailure: unknown;
	// A failed source only ends the input, so that what had arrived is still decoded.
	async function* untilFailure(): AsyncGenerator<Buffer> {
		try {
			yield* source;
		} catch (error) {
			sourceFailure = error;
		}
	}
	const chunks = untilFailure();
	let start: Buffer = Buffer.alloc(0);
	while (start.length < SNIFFED_BYTES && isPlainText(start)) {
		const next = await chunks.next();
		if (next.done) break;
		start = Buffer.concat([start, next.value]);
	}
	async function* fromStart(): AsyncGenerator<Buffer> {
		yield start;
		yield* chunks;
	}
	const small = start.length === knownLength && decodeAtOnce(start, coding);
	// An empty br body is a single byte, which may be a printable one.
	const mayBePlain = start.length > (coding === "br" ? 1 : 0);
	try {
		if (mayBePlain && onPlainText && isPlainText(start) && !sourceFailure) {
			onPlainText(coding);
			yield* fromStart();
		} else if (small) {
			yield small;
		} else if (start.length > 0) {
			// Large output chunks need fewer trips through the thread pool, but waste memory on a small body.
			const chunkSize = start.length < 2048 ? 32 * 1024 : 1024 * 1024;
			// With room for two chunks, the next is decoded while this one is hashed and written.
			const decoder = DECODERS[coding]({ chunkSize, readableHighWaterMark: chunkSize * 2 }, start);
			// Bytes that have arrived can take minutes to decode to nothing, so the reader gets no chance to stop them.
			addAbortSignal(signal, decoder);
			const input = joinWaiting(fromStart());
			yield* pipeline(coding === "zstd" ? wholeZstdFrames(input) : input, decoder, () => {});
		}
	} catch (cause) {
		signal.throwIfAborted();
		const message = `cannot decode the ${coding} body, which is cut or corrupt: ${messageOf(cause)}`;
		throw sourceFailure ?? new Fault("HTTP_RESPONSE_FAILED", message, { cause });
	}
	if (sourceFailure) throw sourceFailure;
}
