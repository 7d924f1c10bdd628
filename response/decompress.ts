import { pipeline, type Transform } from "node:stream";
import { createBrotliDecompress, createGunzip, createInflate, createInflateRaw, createZstdDecompress } from "node:zlib";
import type { HopResponse } from "../request-types.ts";
import { codeOf, Fault, messageOf } from "../support/errors.ts";
import { headerValues } from "../support/headers.ts";
import type { Trace } from "../support/trace.ts";
import { wholeZstdFrames } from "./zstd-frames.ts";

const MAX_CODINGS = 5;
const BOMB_BYTES = 256 * 1024 * 1024;
const BOMB_RATIO = 200;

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
export function codingsOf({ headers }: HopResponse): Coding[] {
	const named = headerValues(headers, "content-encoding").flatMap((value) => value.toLowerCase().split(","));
	return named
		.map((coding) => coding.trim())
		.filter((coding): coding is Coding => Object.hasOwn(DECODERS, coding))
		.reverse();
}

export function decompress(response: HopResponse): AsyncIterable<Buffer> {
	const codings = codingsOf(response);
	if (codings.length > MAX_CODINGS) {
		throw new Fault("HTTP_RESPONSE_FAILED", `the body has over ${MAX_CODINGS} stacked content codings`);
	}
	return codings.reduce(decode, response.body);
}

/** For readers with no limit of their own. Call it after each chunk. */
export function refuseBomb({ decodedBytes, receivedBytes }: Trace): void {
	if (decodedBytes <= BOMB_BYTES || decodedBytes <= receivedBytes * BOMB_RATIO) return;
	const message = `the body decodes to over 256 MiB and ${BOMB_RATIO} times its size; only download.maxBytes allows that`;
	throw new Fault("HTTP_RESPONSE_TOO_LARGE", message);
}

export const isCorrupt = (failure: unknown) =>
	failure instanceof Fault && failure.code === "HTTP_RESPONSE_FAILED" && codeOf(failure.facts.cause) !== "Z_BUF_ERROR";

async function* decode(source: AsyncIterable<Buffer>, coding: Coding): AsyncGenerator<Buffer> {
	let sourceFailure: unknown;
	// A failed source only ends the input, so that what had arrived is still decoded.
	async function* untilFailure(): AsyncGenerator<Buffer> {
		try {
			yield* source;
		} catch (error) {
			sourceFailure = error;
		}
	}
	const input = coding === "zstd" ? wholeZstdFrames(untilFailure()) : untilFailure();
	try {
		const first = await input.next();
		if (!first.done) {
			// Each chunk of output costs a trip through the thread pool, and each buffer costs its pages.
			const chunkSize = first.value.length < 2048 ? 32 * 1024 : 512 * 1024;
			// With room for a few chunks, the next is decoded while this one is hashed and written.
			const options: DecoderOptions = { chunkSize, readableHighWaterMark: chunkSize * 4 };
			const decoder = DECODERS[coding](options, first.value);
			decoder.write(first.value);
			yield* pipeline(input, decoder, () => {});
		}
	} catch (cause) {
		const message = `cannot decode the ${coding} body, which is cut or corrupt: ${messageOf(cause)}`;
		throw sourceFailure ?? new Fault("HTTP_RESPONSE_FAILED", message, { cause });
	}
	if (sourceFailure) throw sourceFailure;
}
