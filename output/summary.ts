import type { BodyResult, HttpResult, Pair } from "../request-types.ts";
import { clip, clipNotices } from "../support/text.ts";
import { startOfText } from "../support/utf8.ts";
import { MAX_VIA_LENGTH } from "./minimal.ts";
import { bothEndsOf } from "./preview.ts";

const SUMMARY_BUDGET = 4000;

/** The headers that a model acts on get the summary's room first. */
const VITAL_HEADERS = new Set(["content-type", "location", "link", "content-range", "retry-after"]);

const sizeOf = (value: unknown) => Buffer.byteLength(JSON.stringify(value));

/** Shrinks whatever a server or a caller can make long until the summary fits. Flags and paths always stay. */
export function summarize(full: HttpResult, budget: number): HttpResult {
	const { statusText, redirectCount, timing, transfer, request, redirects, connection, tls, ...compact } = full;
	const { url, headers, headersOmitted = 0, droppedHeaders, body } = compact;
	for (let room = 1000; ; room = Math.floor(room / 2)) {
		const kept = headers && fitHeaders(headers, room);
		const omitted = headersOmitted + (headers?.length ?? 0) - (kept?.length ?? 0);
		const summary: HttpResult = {
			...clipNotices(compact, room),
			url: clip(url, room),
			...(full.nextUrl && { nextUrl: clip(full.nextUrl, room * 4) }),
			...(full.nextBody && { nextBody: clip(full.nextBody, room * 4) }),
			...(kept && { headers: kept }),
			...(omitted > 0 && { headersOmitted: omitted }),
			...(droppedHeaders && sizeOf(droppedHeaders) > room && { droppedHeaders: [clip(droppedHeaders.join(), room)] }),
			...(body && { body: summarizeBody(body, room, (full.status ?? 0) >= 400) }),
		};
		if (room === 0 || sizeOf(summary) <= Math.min(SUMMARY_BUDGET, budget - MAX_VIA_LENGTH)) return summary;
	}
}

function summarizeBody(body: BodyResult, room: number, isError: boolean): BodyResult {
	const { content, encoding, outputTruncated: _never, ...facts } = body;
	const { shape, outline, preview } = facts;
	// A shape says more than a long preview does, and base64 says nothing.
	const previewBytes = Math.min(room, encoding === "base64" ? 64 : shape ? 200 : room);
	return {
		...clipNotices(facts, room),
		...(encoding === "base64" && { encoding }),
		...(content !== undefined &&
			!outline && {
				preview: startOfText(Buffer.from(content.slice(0, room)), previewBytes).toString(),
			}),
		...(isError && preview && { preview: bothEndsOf(Buffer.from(preview), room) }),
		...(shape && { shape: clip(shape, room * 4) }),
		...(outline && { outline: clip(outline, room * 8) }),
	};
}

function fitHeaders(headers: Pair[], budget: number): Pair[] {
	let room = budget;
	const byNeed = headers.toSorted(
		(one, other) => Number(VITAL_HEADERS.has(other.name)) - Number(VITAL_HEADERS.has(one.name)),
	);
	const kept = new Set<Pair>();
	for (const header of byNeed) {
		const size = sizeOf(header);
		if (size > room) continue;
		room -= size;
		kept.add(header);
	}
	return headers.filter((header) => kept.has(header));
}
