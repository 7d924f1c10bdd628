import type { ErrorDetails } from "../../request-types.ts";
import type { Reply } from "../../response/reply.ts";
import { Fault, isAbort, messageOf } from "../../support/errors.ts";
import { joinNotices } from "../../support/text.ts";
import { pause } from "../../support/time.ts";
import { runFilter } from "../../views/jq/filter.ts";
import { withoutData } from "../../views/jq/messages.ts";
import { holds, namesStatus } from "../expect.ts";
import type { Repeater, Watcher } from "./repeat.ts";
import { rateLimitMs, retryAfterMs, withNoTimeToWait } from "./retry-after.ts";

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;
const PAUSE_GROWTH = 1.5;

/** Statuses that waiting will not change, so they end the poll. */
const HOPELESS_STATUSES = new Set([400, 401, 403, 405]);

const NOT_UP_YET = new Set(["HTTP_CONNECT_FAILED", "HTTP_DNS_FAILED", "HTTP_REQUEST_FAILED", "HTTP_TIMEOUT"]);
/** A port forwarder accepts a connection, and drops it when nothing is behind it yet, even in a TLS handshake. */
const DROPPED = new Set(["ECONNRESET", "EPIPE", "UND_ERR_SOCKET", "UND_ERR_RES_CONTENT_LENGTH_MISMATCH"]);

const isWorthRetrying = ({ code, phase, causeCode = "" }: ErrorDetails) =>
	phase !== "proxy" && (NOT_UP_YET.has(code) || DROPPED.has(causeCode));

export function pollUntil(until: string, everyMs: number | undefined, silenceMs: number): Repeater {
	return async (hop, { attempt, rateLimit, scopeOf, describe, remainingMs, signal }) => {
		// One run of jq tries all the events that have arrived, and gives a line for each.
		const watch: Watcher = (record) => async (events) => {
			const { output } = await runFilter(
				`try ([${until}\n] | length > 0 and all) catch false`,
				events,
				scopeOf(record),
			);
			return output.toString().split("\n").indexOf("true");
		};
		let last: Reply = {};
		let untilError: string | undefined;
		let attempts = 0;
		for (let pauseMs = FIRST_PAUSE_MS; !signal.aborted; pauseMs = Math.min(pauseMs * PAUSE_GROWTH, LONGEST_PAUSE_MS)) {
			const reply = {
				...(await attempt({ reason: "poll", hop }, silenceMs, watch)),
				repeats: { attempts: ++attempts },
			};
			// If the timeout cut this attempt short, report the previous one, which says more.
			if (!signal.aborted || attempts === 1) last = reply;
			if (signal.aborted) break;
			const { record, body, failure } = reply;
			if (failure !== undefined && !isWorthRetrying(describe(failure))) return reply;
			if (failure === undefined && record) {
				const limitMs = rateLimitMs(reply);
				// A rate limit says nothing of what is being waited for, and its body could pass a test such as .state != "running".
				const isLimited = record.head.status === 429 || (limitMs !== undefined && !namesStatus(until));
				try {
					if (!isLimited && (await holds(until, body, scopeOf(record)))) return reply;
					untilError = undefined;
				} catch (error) {
					// jq's messages quote the data and shorten it, and the gate could not recognise half of a secret.
					if (!signal.aborted) untilError = withoutData(messageOf(error));
				}
				const { status } = record.head;
				if (limitMs !== undefined && limitMs >= remainingMs()) return withNoTimeToWait(reply, limitMs);
				if (HOPELESS_STATUSES.has(status) && limitMs === undefined)
					return {
						...reply,
						notice: joinNotices(reply.notice, `poll.until was not met, and a ${status} ends the poll`),
					};
			}
			rateLimit.extend(rateLimitMs(reply) ?? 0);
			await pause(Math.max(everyMs ?? pauseMs, retryAfterMs(reply) ?? 0), signal).catch(() => {});
			await rateLimit.wait(signal);
		}

		const repeats = { attempts };
		if (isAbort(signal.reason)) return { repeats, failure: signal.reason };
		const lastFailure =
			last.failure === undefined || last.failure === signal.reason ? undefined : describe(last.failure);
		const message = joinNotices(
			`${messageOf(signal.reason)}, and poll.until was not met`,
			lastFailure && `the last attempt: ${lastFailure.message}`,
			untilError && `poll.until: ${untilError}`,
		);
		const cause = last.failure instanceof Fault ? last.failure.facts.cause : last.failure;
		return { ...last, repeats, failure: new Fault("HTTP_TIMEOUT", message, { ...signal.reason.facts, cause }) };
	};
}
