import type { Reply } from "../../response/reply.ts";
import { headerValue } from "../../support/headers.ts";
import type { Proposal } from "../../support/hop.ts";
import { MAX_TIMER_MS } from "../../support/issues.ts";
import { joinNotices } from "../../support/text.ts";
import type { Repeater, Requester } from "./repeat.ts";

export const SHORTEST_PAUSE_MS = 50;

/** GitHub and others answer 403 when a quota is used up. */
const LIMIT_STATUSES = new Set([429, 403, 503]);

/** An HTTP date is in GMT, also in the old form that does not say so. */
const timeOf = (date = "") =>
	/\d:\d\d/.test(date)
		? Date.parse(/\d:\d\d \d{4}$/.test(date) || /:\d\d$/.test(date) ? `${date} GMT` : date)
		: Number.NaN;

/** A date is measured against the response's own `Date`, since the two clocks may differ. */
export function retryAfterMs({ record }: Reply): number | undefined {
	const headers = record?.head.headers ?? [];
	const value = headerValue(headers, "retry-after") ?? "";
	const now = timeOf(headerValue(headers, "date")) || Date.now();
	const ms = /^\d+(\.\d+)?$/.test(value) ? Number(value) * 1000 : timeOf(value) - now;
	return Number.isNaN(ms) ? undefined : Math.min(Math.max(ms, SHORTEST_PAUSE_MS), MAX_TIMER_MS);
}

/** How long the server wants us to wait before we ask again, if the reply is such a refusal. */
export const rateLimitMs = (reply: Reply) =>
	reply.failure === undefined && LIMIT_STATUSES.has(reply.record?.head.status ?? 0) ? retryAfterMs(reply) : undefined;

export const withNoTimeToWait = (reply: Reply, ms: number): Reply => ({
	...reply,
	notice: joinNotices(reply.notice, `Retry-After asks for ${Math.ceil(ms / 1000)} s, more than is left of timeoutMs`),
});

/** Makes an attempt, and repeats it after each rate limit that there is time to wait out. */
export async function attemptPatiently(first: Proposal, requester: Requester): Promise<Reply & { attempts: number }> {
	// Fix the end time now: a download has only an idle timeout, which each 429 would restart.
	const giveUpAt = performance.now() + requester.remainingMs();
	for (let attempts = 1; ; attempts++) {
		const reply = await requester.attempt(first);
		const ms = rateLimitMs(reply);
		if (ms === undefined) return { ...reply, attempts };
		if (performance.now() + ms >= giveUpAt) return { ...withNoTimeToWait(reply, ms), attempts };
		requester.rateLimit.extend(ms);
		await requester.rateLimit.wait(requester.signal);
		if (requester.signal.aborted) return { ...reply, failure: requester.signal.reason, attempts };
	}
}

/** For the reads of an `each`. */
export const readPatiently: Repeater = async (hop, requester) => {
	const { attempts, ...reply } = await attemptPatiently({ reason: "first", hop }, requester);
	return attempts > 1 ? { ...reply, repeats: { attempts } } : reply;
};
