import type { HopResponse } from "../request-types.ts";
import { Fault, messageOf } from "../support/errors.ts";
import { lazy } from "../support/lazy.ts";
import { decompress, isCorrupt, refuseBomb } from "./decompress.ts";
import { hasCaptures, MAX_BODY_BYTES, needsWholeBody, type Reader } from "./reader.ts";

const loadEvents = lazy(() => import("./events.ts"));

/** How long a body that has just filled `maxBytes` may take to show whether it ends there. */
const END_GRACE_MS = 100;

export interface Collected {
	bytes: Buffer;
	complete: boolean;
	/** Why a body that was wanted whole is not. */
	truncationCause?: string;
	/** Set when so little had arrived that the call fails. */
	failure?: unknown;
}

/** Reads the body into memory until it ends, a limit is reached, or reading fails. */
export async function collect(response: HopResponse, reader: Reader): Promise<Collected> {
	const { plan, trace, deadline, context } = reader;
	const askedLimit = needsWholeBody(reader) ? undefined : plan.maxBytes;
	const keeps = plan.mode !== "discard" || hasCaptures(reader);
	const limit = askedLimit ?? (keeps ? MAX_BODY_BYTES : Number.POSITIVE_INFINITY);
	const endOfEvents = plan.maxEvents === undefined ? undefined : (await loadEvents()).eventLimit(plan.maxEvents);
	const kept = new GrowingBuffer();
	let grace: NodeJS.Timeout | undefined;
	const waitBrieflyIfFull = () => {
		if (trace.decodedBytes === askedLimit) grace ??= setTimeout(response.cancel, END_GRACE_MS);
	};

	try {
		waitBrieflyIfFull();
		for await (const chunk of plan.decompress ? decompress(response) : response.body) {
			const eventsEnd = endOfEvents?.(chunk);
			const taken = chunk.subarray(0, Math.min(eventsEnd ?? chunk.length, limit - trace.decodedBytes));
			trace.decodedBytes += taken.length;
			if (keeps) kept.append(taken);
			else refuseBomb(trace);
			if (eventsEnd === taken.length) return { bytes: kept.bytes, complete: false };
			if (taken.length < chunk.length) {
				const cause = askedLimit === undefined && { truncationCause: "the body is over the limit of 32 MiB" };
				return { bytes: kept.bytes, complete: false, ...cause };
			}
			deadline.signal.throwIfAborted();
			waitBrieflyIfFull();
		}
		return { bytes: kept.bytes, complete: true };
	} catch (failure) {
		const partial = { bytes: kept.bytes, complete: false };
		const isAbort = failure instanceof Fault && failure.code === "HTTP_ABORTED";
		// The start of a cut body is good, while nothing vouches for the start of a corrupt one.
		if (isAbort || isCorrupt(failure)) return { ...partial, failure };
		if (trace.decodedBytes === askedLimit) return partial;
		const captureIsFull = partial.bytes.length >= context.outputBudget;
		return captureIsFull ? { ...partial, truncationCause: messageOf(failure) } : { ...partial, failure };
	} finally {
		clearTimeout(grace);
		response.cancel();
	}
}

/** A list of chunks would cost a hundred bytes for each byte that a server sends by itself. */
class GrowingBuffer {
	#store: Buffer = Buffer.alloc(0);
	#length = 0;

	get bytes(): Buffer {
		return this.#store.subarray(0, this.#length);
	}

	append(chunk: Buffer): void {
		const needed = this.#length + chunk.length;
		if (needed > this.#store.length) {
			const larger = Buffer.allocUnsafe(Math.min(Math.max(needed, this.#length * 4), MAX_BODY_BYTES));
			this.bytes.copy(larger);
			this.#store = larger;
		}
		this.#length += chunk.copy(this.#store, this.#length);
	}
}
