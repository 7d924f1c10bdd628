import type { BodyNotes } from "../request-types.ts";
import { isAbort, messageOf } from "../support/errors.ts";
import { headerValue } from "../support/headers.ts";
import type { HopResponse } from "../support/hop.ts";
import { lazy } from "../support/lazy.ts";
import { MAX_BODY_BYTES, MAX_CONTENT_BYTES } from "../support/limits.ts";
import { decompress, isCorrupt, refuseBomb } from "./decompress.ts";
import type { ResponsePlan } from "./plan.ts";
import type { Spool } from "./spool.ts";
import { keepTail, STREAM_TYPE } from "./stream-tail.ts";

export const loadEvents = lazy(() => import("./events.ts"));

/** How long a body that has just filled `maxBytes` may take to show whether it ends there. */
const END_GRACE_MS = 100;

/** A discarded body of up to this size is read all the same, since a 2xx may report errors in it. */
const MOST_CHECKED_FOR_ERRORS = 1024 * 1024;

interface Collected {
	cut: boolean;
	isWholeEvents?: boolean;
	notes: BodyNotes;
	/** Set when so little had arrived that the call fails. */
	failure?: unknown;
}

/** Reads the body into the spool until it ends, a limit is reached, or reading fails. */
export async function collect(
	response: HopResponse,
	plan: ResponsePlan,
	spool: Spool,
	signal: AbortSignal,
): Promise<Collected> {
	const { record } = response;
	const askedLimit = plan.needsWholeBody ? undefined : plan.maxBytes;
	const keeps = plan.mode !== "discard" || plan.needsWholeBody;
	const limit = askedLimit ?? (keeps ? MAX_BODY_BYTES : Number.POSITIVE_INFINITY);
	const endOfEvents =
		plan.maxEvents === undefined
			? undefined
			: (await loadEvents()).eventLimit(plan.maxEvents, headerValue(record.head.headers, "content-type"));
	const isStream = STREAM_TYPE.test(headerValue(record.head.headers, "content-type") ?? "");
	const notes: BodyNotes = {};
	const truncated = (cause: string): Collected => ({
		cut: true,
		notes: { ...notes, fileTruncated: true, truncationCause: cause },
	});
	const onPlainText = (coding: string) => {
		notes.notice = `the body is labelled ${coding}, and is not compressed`;
	};
	let grace: NodeJS.Timeout | undefined;
	const waitBrieflyIfFull = () => {
		if (record.decodedBytes === askedLimit) grace ??= setTimeout(response.cancel, END_GRACE_MS);
	};

	try {
		waitBrieflyIfFull();
		for await (const chunk of decompress(response, plan.decompress, signal, onPlainText)) {
			if (isStream) keepTail(record, chunk);
			const eventsEnd = endOfEvents?.(chunk);
			const taken = chunk.subarray(0, Math.min(eventsEnd ?? chunk.length, limit - record.decodedBytes));
			record.decodedBytes += taken.length;
			if (keeps || record.decodedBytes <= MOST_CHECKED_FOR_ERRORS) spool.append(taken);
			else refuseBomb(record);
			if (eventsEnd === taken.length) return { cut: true, isWholeEvents: true, notes };
			if (taken.length < chunk.length)
				return askedLimit === undefined ? truncated("the body is over the limit of 32 MiB") : { cut: true, notes };
			signal.throwIfAborted();
			waitBrieflyIfFull();
		}
		return { cut: false, notes };
	} catch (failure) {
		// What arrived of a body that was cut short is usable. What was decoded of a corrupt one may be wrong.
		if (isAbort(failure) || isCorrupt(failure)) return { cut: true, notes, failure };
		if (record.decodedBytes === askedLimit) return { cut: true, notes };
		return keeps && spool.length >= MAX_CONTENT_BYTES ? truncated(messageOf(failure)) : { cut: true, notes, failure };
	} finally {
		clearTimeout(grace);
		response.cancel();
	}
}
