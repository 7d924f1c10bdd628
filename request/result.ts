import type { Diagnostics, DisplayFacts, Hop, HopResponse, HttpResult, Reading } from "../request-types.ts";
import { selectHeaders } from "../response-body.ts";
import { isCredentialName, REDACTED } from "../support/credentials.ts";
import { fromWire, headerValue } from "../support/headers.ts";
import { msSince, type Trace } from "../support/trace.ts";
import type { RequestPlan } from "./plan.ts";

/** The latest response of a call, and all that is known of it so far. */
export interface Answer {
	/** Which hop it answers, from 1. */
	number: number;
	hop: Hop;
	response: HopResponse;
	/** The first hop as it was sent, with the jar's cookies. */
	firstSent: Hop;
	reading?: Reading;
}

export function buildResult(
	{ hop, response, firstSent, reading = {} }: Answer,
	plan: RequestPlan,
	trace: Trace,
	diagnostics: Diagnostics | undefined,
): HttpResult {
	const { captureError, body, download } = reading;
	const result: HttpResult = {
		status: response.status,
		url: hop.url.href,
		requestState: trace.requestState,
		...selectHeaders(response.headers, hop, plan.response.headers),
		...(trace.droppedHeaders.size > 0 && { droppedHeaders: [...trace.droppedHeaders] }),
		...(trace.uploadIncomplete && { uploadIncomplete: true }),
		...(captureError && { captureError }),
		...(body && { body }),
		...(download && { download }),
	};
	if (plan.response.details === "compact") return result;

	const { uploadedBytes, receivedBytes, decodedBytes, firstByteMs } = trace;
	result.statusText = response.statusText;
	result.redirectCount = trace.redirects.length;
	result.timing = { delayMs: plan.delayMs, firstByteMs, totalMs: msSince(trace.startedAt), ...diagnostics?.timing };
	result.transfer = { uploadedBytes, receivedBytes, decodedBytes, ...diagnostics?.wire };
	if (!diagnostics) return result;

	const headers = firstSent.headers.map(({ name, value }) => ({
		name,
		value: isCredentialName(name) ? REDACTED : fromWire(value),
	}));
	if (firstSent.body?.length) headers.push({ name: "Content-Length", value: String(firstSent.body.length) });
	result.request = { method: firstSent.method, url: firstSent.url.href, headers };
	result.redirects = trace.redirects;
	result.connection = diagnostics.connection;
	result.tls = diagnostics.tls;
	return result;
}

export function displayFacts(trace: Trace, response?: HopResponse): DisplayFacts {
	const contentType = response && headerValue(response.headers, "content-type");
	return {
		elapsedMs: msSince(trace.startedAt),
		...(response?.statusText && { statusText: response.statusText }),
		...(contentType && { contentType }),
		...(response && trace.redirects.length > 0 && { redirects: trace.redirects }),
	};
}
