import { isUtf8 } from "node:buffer";
import { textOf } from "../input/placeholders.ts";
import type { HttpInput } from "../input/schema.ts";
import type { Diagnostics, HttpResult, Pair, RedirectRecord, SentRequest } from "../request-types.ts";
import type { Viewed } from "../response/present.ts";
import type { Reply } from "../response/reply.ts";
import { fromWire, headerValue } from "../support/headers.ts";
import type { AnsweredHop, Hop, HopRecord } from "../support/hop.ts";
import { joinNotices } from "../support/text.ts";
import { msSince } from "../support/time.ts";
import { startOfText } from "../support/utf8.ts";
import type { Login } from "./capture.ts";
import { describeFailure } from "./failure.ts";
import type { Journal } from "./journal.ts";
import type { CallPlan } from "./plan/call.ts";
import type { Preparation } from "./prepare.ts";
import type { Report } from "./report.ts";

/** All that a call knows at its end, with nothing hidden yet. */
export interface Transcript extends Preparation {
	input: HttpInput;
	journal: Journal;
	/** A call that was refused has none. */
	plan: CallPlan | undefined;
	reply: Reply;
	diagnostics: Diagnostics | undefined;
}

/** Makes a report of all but the body. It has not yet passed the gate. */
export function describe(call: Transcript, login?: Login, viewed?: Viewed): Report {
	const { journal, plan, reply } = call;
	const { record, failure, download } = reply;
	const { records } = journal;
	const { mode = "auto", details = "compact", isDetailsGiven = false, headers } = plan?.response ?? {};
	const redirects = record ? redirectsIn(journal.attemptUpTo(record)) : [];
	const savedBody = plan && "savedBody" in plan && failure === undefined ? plan.savedBody : undefined;
	const connection = plan && "connection" in plan ? plan.connection : undefined;
	const error =
		failure === undefined ? undefined : { ...describeFailure(failure, journal, connection), ...reply.repeats };
	const result = record
		? describeAnswer(record, redirects, call, login)
		: savedBody && { url: `file://${savedBody.path}`, ...login?.remarks, download };
	const fault = error ?? login?.remarks.captureError ?? login?.uncaptured ?? viewed?.failure ?? viewed?.errors;
	const hasFailed = Boolean(fault ?? reply.isIncomplete) || (result?.status ?? 0) >= 400 || download?.saved === false;
	const [first] = records;
	const authorized = records.findLast(({ reason, hop }) => reason === "challenge" && hop === first?.hop);
	const item = call.context.job?.values.item;
	return {
		error,
		result,
		hasFailed,
		item: item && textOf(item.value),
		request: {
			method: first?.sent.method ?? "",
			url: first?.sent.url.href ?? "",
			status: error?.code ?? String(record?.head.status ?? "saved"),
			ms: first ? Math.round(msSince(first.startedAt)) : 0,
			isRow: item !== undefined,
			hasFailed,
		},
		asked: {
			mode,
			details,
			isDetailsGiven,
			headers,
			method: record?.sent.method ?? "GET",
			sentOrigin: headerValue(record?.sent.headers ?? [], "origin") !== undefined,
			gaveHash: plan?.response.download?.sha256 !== undefined,
			isRedirected: redirects.length > 0 && redirects[0]?.url !== result?.url,
		},
		display: {
			elapsedMs: msSince(journal.startedAt),
			sent: first && describeRequest((authorized ?? first).sent),
			statusText: record?.head.statusText || undefined,
			contentType: record && headerValue(record.head.headers, "content-type"),
			redirects: redirects.length > 0 ? redirects : undefined,
			unverified: records.some(({ unverified }) => unverified) || undefined,
		},
	};
}

const asText = (headers: Pair[]) => headers.map(({ name, value }) => ({ name, value: fromWire(value) }));

/** Far more than is shown, since the gate may shorten it only after it has hidden the secrets. */
const REQUEST_BODY_BYTES = 72 * 1024;

function describeRequest({ method, url, requestTarget, headers, body }: Hop): SentRequest {
	let room = REQUEST_BODY_BYTES;
	const pieces = body?.segments.map((segment) => {
		if (!Buffer.isBuffer(segment)) return room > 0 ? `<${segment.path}, ${segment.size} bytes>` : "";
		const start = startOfText(segment, room);
		room -= start.length;
		return isUtf8(start) ? start.toString() : `<${segment.length} bytes>`;
	});
	return { line: `${method} ${requestTarget ?? url.href}`, headers: asText(headers), body: pieces?.join("") };
}

function redirectsIn(hops: HopRecord[]): RedirectRecord[] {
	return hops.flatMap(({ sent, head }, index) => {
		if (!head || hops[index + 1]?.reason !== "redirect") return [];
		const location = fromWire(headerValue(head.headers, "location") ?? "");
		return { method: sent.method, url: sent.url.href, status: head.status, location };
	});
}

function describeAnswer(record: AnsweredHop, redirects: RedirectRecord[], call: Transcript, login?: Login): HttpResult {
	const { journal, plan, reply, diagnostics } = call;
	const { head, sent, receivedBytes, decodedBytes } = record;
	const { requestState } = journal;
	const dropped = journal.records.flatMap((each) => each.dropped ?? []);
	const result: HttpResult = {
		status: head.status,
		url: sent.url.href,
		requestState,
		headers: asText(head.headers),
		droppedHeaders: dropped.length > 0 ? [...new Set(dropped)] : undefined,
		uploadIncomplete: record.uploadPending || record.sentBytes < (sent.body?.length ?? 0) || undefined,
		...(reply.failure === undefined && reply.repeats),
		notice: joinNotices(record.notice, reply.notice, login?.notice) || undefined,
		download: reply.download,
		...login?.remarks,
	};
	const details = plan?.response.details;
	if (!plan || (details !== "standard" && details !== "diagnostic")) return result;

	const [first = record] = journal.records;
	const firstByteMs = msSince(first.startedAt, head.arrivedAt);
	result.statusText = head.statusText;
	result.redirectCount = redirects.length;
	result.timing = { delayMs: plan.delayMs, firstByteMs, totalMs: msSince(journal.startedAt), ...diagnostics?.timing };
	result.transfer = { uploadedBytes: requestState.uploadedBytes, receivedBytes, decodedBytes, ...diagnostics?.wire };
	if (!diagnostics) return result;

	const { method, url, body } = first.sent;
	const headers = asText(first.sent.headers);
	if (body?.length) headers.push({ name: "Content-Length", value: String(body.length) });
	const { connection, tls } = diagnostics;
	return { ...result, request: { method, url: url.href, headers }, redirects, connection, tls };
}
