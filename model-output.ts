import { randomUUID } from "node:crypto";
import type { BodyResult, CallContext, DisplayFacts, HttpResult, Outcome, Pair, WholeBody } from "./request-types.ts";
import { clip, messageOf, toolError } from "./support/errors.ts";
import { saveResultFile } from "./support/results-folder.ts";
import { startOfText } from "./support/utf8.ts";

const SUMMARY_BUDGET = 4000;
const SCRIPT_BODY_BYTES = 1024 * 1024;
const NOTICE_LENGTH = 400;

/** The headers that a model acts on get the summary's room first. */
const VITAL_HEADERS = new Set(["content-type", "location", "link", "content-range", "retry-after"]);

export type ToolDetails = HttpResult & { display: DisplayFacts };

export interface ModelOutput {
	content: ({ type: "text"; text: string } | { type: "image"; data: string; mimeType: string })[];
	/** For the terminal. Pi stores it in the transcript, so it has no second copy of the body. */
	details: ToolDetails;
	/** For scripts, which can take more than a model. */
	structuredContent: HttpResult;
}

const sizeOf = (value: unknown) => Buffer.byteLength(JSON.stringify(value));

/** Gives Pi the result, or throws the error, in either case as complete JSON within the budget. */
export async function toModelOutput(outcome: Outcome, context: CallContext): Promise<ModelOutput> {
	const { whole } = outcome;
	if ("error" in outcome) {
		const { error } = outcome;
		if (!error.response) throw toolError(error);
		const response = clipNotices(error.response);
		const inline = toolError({ ...error, response });
		if (Buffer.byteLength(inline.message) <= context.outputBudget) throw inline;
		throw toolError({ ...error, response: await saveAndSummarize(response, whole, context.cwd) });
	}

	const { display, image } = outcome;
	const result = clipNotices(outcome.result);
	let shown = result;
	let text = JSON.stringify(result);
	if (Buffer.byteLength(text) > context.outputBudget) {
		shown = await saveAndSummarize(result, whole, context.cwd);
		text = JSON.stringify(shown);
	}
	const { content: _content, preview: _preview, ...bodyFacts } = shown.body ?? {};
	return {
		content: [
			{ type: "text", text },
			...(image ? [{ type: "image" as const, data: image.data.toString("base64"), mimeType: image.mimeType }] : []),
		],
		details: { ...shown, ...(shown.body && { body: bodyFacts }), display },
		structuredContent: forScripts(result, shown, whole),
	};
}

/** jq's messages can quote data at any length. They are cut here, after redaction, so that no secret is split. */
function clipNotices(result: HttpResult): HttpResult {
	const { body, captureError } = result;
	return {
		...result,
		...(captureError && { captureError: clip(captureError, NOTICE_LENGTH) }),
		...(body?.jqError && { body: { ...body, jqError: clip(body.jqError, NOTICE_LENGTH) } }),
	};
}

function forScripts(result: HttpResult, shown: HttpResult, whole: WholeBody | undefined): HttpResult {
	if (!whole || (shown === result && result.body?.content !== undefined)) return result;
	const { data, encoding, cut } = whole;
	const { content: _start, ...facts } = { ...result.body, ...shown.body };
	// The start of a larger body would only make JSON.parse fail further on.
	const content = data.length <= SCRIPT_BODY_BYTES && {
		encoding,
		content: data.toString(encoding),
		captureTruncated: cut,
	};
	return { ...result, ...(shown.resultFile && { resultFile: shown.resultFile }), body: { ...facts, ...content } };
}

async function saveAndSummarize(result: HttpResult, whole: WholeBody | undefined, cwd: string): Promise<HttpResult> {
	let full = result;
	try {
		if (whole) full = { ...result, body: { ...result.body, ...(await whole.save()) } };
		const file = Buffer.from(`${JSON.stringify(full, null, 2)}\n`);
		const path = await saveResultFile(cwd, () => `http-result-${Date.now()}-${randomUUID()}.json`, file);
		return summarize(full, { resultFile: { path, bytes: file.length } });
	} catch (error) {
		return summarize(full, { saveError: clip(messageOf(error), NOTICE_LENGTH) });
	}
}

/** Shrinks whatever a server or a caller can make long until the summary fits. Flags and paths always stay. */
function summarize(full: HttpResult, saved: Pick<HttpResult, "resultFile" | "saveError">): HttpResult {
	const { status, url, requestState, headers, headersOmitted = 0, droppedHeaders, captureError, body, download } = full;
	for (let room = 1000; ; room = Math.floor(room / 2)) {
		const kept = headers && fitHeaders(headers, room);
		const omitted = headersOmitted + (headers?.length ?? 0) - (kept?.length ?? 0);
		const summary: HttpResult = {
			...(status !== undefined && { status }),
			url: clip(url, room),
			...(requestState && { requestState }),
			...(kept && { headers: kept }),
			...(omitted > 0 && { headersOmitted: omitted }),
			...(droppedHeaders && {
				droppedHeaders: sizeOf(droppedHeaders) <= room ? droppedHeaders : [clip(droppedHeaders.join(), room)],
			}),
			...(full.uploadIncomplete && { uploadIncomplete: true }),
			...(captureError && { captureError: clip(captureError, room) }),
			...(body && { body: summarizeBody(body, room) }),
			...(download && { download }),
			...saved,
		};
		if (room === 0 || sizeOf(summary) <= SUMMARY_BUDGET) return summary;
	}
}

function summarizeBody({ content, encoding, outputTruncated: _never, ...facts }: BodyResult, room: number): BodyResult {
	const { shape, jqError } = facts;
	// A shape says more than a long preview does, and base64 says nothing.
	const previewBytes = Math.min(room, encoding === "base64" ? 64 : shape ? 200 : room);
	return {
		...facts,
		...(encoding === "base64" && { encoding }),
		...(content !== undefined && {
			preview: startOfText(Buffer.from(content.slice(0, room)), previewBytes).toString(),
		}),
		...(shape && { shape: clip(shape, room * 4) }),
		...(jqError && { jqError: clip(jqError, room) }),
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
