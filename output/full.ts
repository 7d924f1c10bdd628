import type { Report } from "../request/report.ts";
import type { BodyResult, HttpResult } from "../request-types.ts";
import type { FinishedBody } from "../response/reply.ts";
import { parseExactly } from "../support/json.ts";
import { MAX_CONTENT_BYTES } from "../support/limits.ts";
import { startOfText } from "../support/utf8.ts";
import { selectHeaders } from "./headers.ts";
import { embeddedJson } from "./minimal.ts";
import { bothEndsOf } from "./preview.ts";

const MAX_INLINE_BINARY = 4096;
/** When a view fails, the model needs a hint for its next filter, and not the whole body. */
const MAX_INLINE_UNWANTED = 2048;
const PREVIEW_BYTES = 600;
const ERROR_PREVIEW_BYTES = 1000;
const SCRIPT_BODY_BYTES = 1024 * 1024;

/** Whether the model gets a path in place of the body, whatever the budget. */
export function isShownByPath({ body, asked }: Report): boolean {
	const isLargeBinary = body?.format === "binary" && asked.mode !== "base64" && body.data.length > MAX_INLINE_BINARY;
	const isLargeAndUnwanted = body?.isUnwanted === true && body.data.length > MAX_INLINE_UNWANTED;
	return (isLargeBinary || isLargeAndUnwanted) && !body.notes.saveError;
}

/** The result in the specification's form, with as much of the body as a result holds. */
export function fullResult(report: Report, result: HttpResult): HttpResult {
	const full = withBody(report, result, isShownByPath(report) ? undefined : MAX_CONTENT_BYTES);
	const preview = previewOf(report, result);
	return preview === undefined ? full : { ...full, body: { ...full.body, preview } };
}

function previewOf(report: Report, { status = 0 }: HttpResult): string | undefined {
	const { body } = report;
	if (!body || body.format === "binary") return undefined;
	// A shape does not say what went wrong, so a saved error has a preview too.
	if (status >= 400 && body.notes.path && !body.notes.outline) return bothEndsOf(body.data, ERROR_PREVIEW_BYTES);
	return isShownByPath(report) && !body.notes.shape ? startOfText(body.data, PREVIEW_BYTES).toString() : undefined;
}

/** A script can take more than a model, and gets JSON parsed too. The start of a larger body would only mislead it. */
export function scriptResult(report: Report, result: HttpResult, forModel: HttpResult): HttpResult {
	const body = report.scriptBody ?? report.body;
	if (!body) return forModel;
	if (body.data.length > SCRIPT_BODY_BYTES) {
		if (report.scriptBody || isShownByPath(report)) return forModel;
		const full = withBody(report, result, undefined);
		return { ...full, body: { ...full.body, captureTruncated: true } };
	}
	const full = withBody({ ...report, body }, result, SCRIPT_BODY_BYTES);
	// A script that reads `json` must not take the unfiltered body for its filter's output.
	const json = body.isUnwanted ? undefined : embeddedJson({ ...report, body }, SCRIPT_BODY_BYTES);
	return json ? { ...full, body: { ...full.body, ...(parseExactly(`{${json}}`) as object) } } : full;
}

function withBody({ body, asked }: Report, result: HttpResult, limit: number | undefined): HttpResult {
	const { status, url, requestState, headers: _all, headersOmitted: _withheld, ...rest } = result;
	return {
		...(status !== undefined && { status }),
		url,
		...(requestState && { requestState }),
		...selectHeaders(result, asked),
		...rest,
		...(body && { body: describeBody(body, asked.mode === "base64", limit) }),
	};
}

function describeBody(body: FinishedBody, asBytes: boolean, limit: number | undefined): BodyResult {
	const { bytes, cut, sha256, notes } = body;
	const hash = sha256 !== undefined && { sha256, hashScope: cut ? ("captured" as const) : ("full" as const) };
	if (limit === undefined) return { bytes, captureTruncated: cut, ...hash, ...notes };
	const encoding = asBytes || body.format === "binary" ? "base64" : "utf8";
	const data = encoding === "utf8" ? body.data : (body.asSent ?? body.data);
	const start = encoding === "utf8" ? startOfText(data, limit) : data.subarray(0, limit);
	const captureTruncated = cut || start.length < data.length;
	return {
		encoding,
		content: start.toString(encoding),
		bytes,
		captureTruncated,
		outputTruncated: false,
		...hash,
		...notes,
	};
}
