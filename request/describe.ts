import { isUtf8 } from "node:buffer";
import type { HttpResult, Pair, RedirectRecord, SentRequest } from "../request-types.ts";
import type { ResponsePlan } from "../response/plan.ts";
import { fromWire, headerValue } from "../support/headers.ts";
import type { AnsweredHop, Hop, HopRecord } from "../support/hop.ts";
import { joinNotices } from "../support/text.ts";
import { msSince } from "../support/time.ts";
import { startOfText } from "../support/utf8.ts";
import type { Login } from "./capture.ts";
import { courseOf, turnToGetIn } from "./course.ts";
import { describeFailure } from "./failure.ts";
import type { Report } from "./report.ts";
import type { Reading, Transcript } from "./transcript.ts";

const LOST_WRITE = "the write got a 301 and was followed as a GET, so it probably had no effect; send it to url";
export const MORE_PAGES = "there is a next page; use pages";

/** Makes a report of all but the body. It has not yet passed the gate. */
export function describe(call: Transcript, login: Login | undefined, reading: Reading): Report {
	const { journal, plan, reply, role } = call;
	const { record, failure, download } = reply;
	const { viewed, verdict, isFailure } = reading;
	const { records } = journal;
	const { mode = "auto", details = "compact", isDetailsGiven = false } = plan?.response ?? {};
	const headers = plan && headersToShow(plan.response, role.isBrief);
	const hops = record ? journal.attemptUpTo(record) : [];
	const redirects = redirectsIn(hops);
	const course = courseOf(call, hops, reading);
	const source = plan && "source" in plan && failure === undefined ? plan.source : undefined;
	const connection = plan && "connection" in plan ? plan.connection : undefined;
	const logFailure = !role.row && records.find((each) => each.logFailure)?.logFailure;
	const unlogged = logFailure && `the user's log could not be written: ${logFailure}`;
	const failed =
		failure === undefined ? undefined : { ...describeFailure(failure, journal, connection), ...reply.repeats };
	const error = failed && { ...failed, message: joinNotices(failed.message, !record && unlogged) };

	// A 301 means that the resource has moved, and not that the write was done.
	const isWriteLost = turnToGetIn(hops) === 301;
	const showsLink = headers === undefined || headers === "all" || headers.includes("link");
	const saysMore = course.hasNextLink && !showsLink && !role.row;
	const notice = joinNotices(
		record?.notice,
		reply.notice,
		login?.notice,
		verdict?.notice,
		isWriteLost && LOST_WRITE,
		saysMore && MORE_PAGES,
		records.some(({ sent }) => sent.isOutsideApi) &&
			`a hop left the base of ${call.input.session}, and went without its credentials`,
		unlogged,
		role.notice,
	);
	const remarks = {
		expectFailed: verdict?.holds === false || undefined,
		notice: notice || undefined,
		download,
		...login?.remarks,
	};
	const result = record
		? describeAnswer(record, redirects, call, remarks)
		: source && { url: `file://${source.path}`, ...remarks };
	const fault = error ?? login?.remarks.captureError ?? login?.uncaptured ?? viewed?.failure;
	const isUnfinished = reply.isIncomplete || download?.saved === false || isWriteLost;
	const hasFailed = Boolean(fault || isUnfinished || (verdict ? !verdict.holds : isFailure));
	const [first] = records;
	const authorized = records.findLast(({ reason, hop }) => reason === "challenge" && hop === first?.hop);
	return {
		error,
		result,
		hasFailed,
		course,
		item: hasFailed || isFailure ? role.row?.item.whole : role.row?.item.brief,
		request: {
			method: first?.sent.method ?? "",
			url: first?.sent.url.href ?? "",
			status: error?.code ?? String(record?.head.status ?? "saved"),
			ms: first ? Math.round(msSince(first.startedAt)) : 0,
			isRow: role.row !== undefined,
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
			isRedirected: course.becameGet || (redirects.length > 0 && redirects[0]?.url !== result?.url),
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

const headersToShow = ({ headers }: ResponsePlan, isBrief: boolean) =>
	isBrief && typeof headers !== "string" ? [...(headers ?? []), "location"] : headers;

const asText = (headers: Pair[]) => headers.map(({ name, value }) => ({ name, value: fromWire(value) }));

/** Far more than is shown, since the gate may shorten it only after it has hidden the secrets. */
const REQUEST_BODY_BYTES = 72 * 1024;

export function describeRequest({ method, url, requestTarget, headers, body }: Hop): SentRequest {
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

function describeAnswer(
	record: AnsweredHop,
	redirects: RedirectRecord[],
	call: Transcript,
	remarks: Partial<HttpResult>,
): HttpResult {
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
		...remarks,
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
