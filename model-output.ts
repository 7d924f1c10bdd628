import { randomUUID } from "node:crypto";
import { fullResult, isShownByPath, scriptResult } from "./output/full.ts";
import { embeddedJson, minimalText, withNearPaths } from "./output/minimal.ts";
import type { Audience, Outcome, SavedResult } from "./output/outcome.ts";
import { rawBodyOf, rawOutputOf } from "./output/raw.ts";
import { summarize } from "./output/summary.ts";
import type { Report } from "./request/report.ts";
import type { BodyResult, HttpResult } from "./request-types.ts";
import { Fault, isAbort, messageOf } from "./support/errors.ts";
import { parseExactly } from "./support/json.ts";
import { MAX_CONTENT_BYTES } from "./support/limits.ts";
import { saveResultFile } from "./support/results-folder.ts";
import { errorText, refusalText } from "./support/tool-error.ts";

export const refusedOutcome = (
	cause: unknown,
	{ outputBudget }: Audience,
	facts?: Parameters<typeof refusalText>[2],
): Outcome => ({
	text: refusalText(cause, outputBudget, facts),
	isError: true,
	hasFailed: true,
	isRefusal: cause instanceof Fault && !isAbort(cause),
});

/**
 * Turns a report into an outcome. With `isForJob` the outcome keeps the body only as part of its text, so that a
 * thousand rows take little memory.
 */
export async function toOutcome(report: Report, audience: Audience, isForJob = false): Promise<Outcome> {
	const outcome = await present(report, audience, isForJob);
	const isWriteSent = report.course.isWrite && (outcome.requestState?.outcome ?? "not_sent") !== "not_sent";
	if (isForJob || !isWriteSent) return { ...outcome, isWriteSent };
	const saveResults = async () => {
		const { resultFile, saveError } = await saveResult(outcome.text, audience.cwd);
		return resultFile ? { resultFile: withNearPaths(resultFile, audience.cwd) } : { saveError };
	};
	return { ...outcome, writes: { sent: 1, saveResults } };
}

async function present(given: Report, audience: Audience, isForJob: boolean): Promise<Outcome> {
	const { error, result, asked, display, request, hasFailed, saveBody } = given;
	const requestState = (error ?? result)?.requestState;
	const isRefusal = error?.phase === "prepare" && error.code !== "HTTP_ABORTED";
	const facts = {
		isError: error !== undefined,
		hasFailed,
		isRefusal,
		requestState,
		error,
		request: { ...request, sent: display.sent },
		details: { url: "", display },
	};
	if (!result) return { ...facts, text: error ? errorText(error, audience.outputBudget) : "{}" };

	let [report, full] = [given, fullResult(given, result)];
	const rawBody = audience.isRaw ? rawBodyOf(given) : undefined;
	const besideRaw = rawBody && textOf(given, { ...full, body: factsOf(given) }, undefined, audience);
	if (besideRaw && !isForJob) return { ...facts, text: besideRaw, rawOutput: rawOutputOf(rawBody, false) };
	let inline = isShownByPath(report) ? undefined : inlineText(report, full, audience);
	if (inline === undefined && given.body && saveBody) {
		report = { ...given, body: { ...given.body, notes: { ...given.body.notes, ...(await saveBody()) } } };
		full = fullResult(report, result);
		if (isShownByPath(given)) inline = inlineText(report, full, audience);
	}
	const saved = inline === undefined && (await saveResult(JSON.stringify(full, null, 2), audience.cwd));
	const shown = saved ? summarize({ ...full, ...saved }, audience.outputBudget / (error ? 2 : 1)) : full;
	const text = inline ?? textOf(report, shown, undefined, audience);
	if (error) return { ...facts, text };

	const { body } = report;
	const { content, preview: _preview, ...bodyFacts } = shown.body ?? {};
	// The raw JSON may be over the limit while its compact form is shown whole, so report only a real cut.
	if (body && content !== undefined) bodyFacts.captureTruncated = body.cut;
	const details = { ...shown, ...(shown.body && { body: bodyFacts }), display };
	if (isForJob) {
		const { notice, path } = bodyFacts;
		const bySize = body && { ...shown, resultFile: undefined, body: { bytes: body.bytes, notice, path } };
		return {
			...facts,
			text,
			image: request.isRow ? undefined : body?.image,
			textBySize: besideRaw ?? (bySize && textOf(report, bySize, undefined, audience)),
			rawBody,
		};
	}
	const forScript = () =>
		isMinimal(report) && asked.isDetailsGiven
			? parseExactly(text)
			: { ...scriptResult(report, result, full), ...saved };
	return { ...facts, text, details, image: body?.image, forScript };
}

/** All that is known of a body, without its content. */
const factsOf = ({ body }: Report): BodyResult => ({
	bytes: body?.bytes,
	captureTruncated: body?.cut,
	sha256: body?.sha256,
	...body?.notes,
});

/** An error keeps its form at every level of detail. */
const isMinimal = ({ asked, error }: Report) => asked.details === "minimal" && !error;

function textOf(report: Report, shown: HttpResult, json: string | undefined, audience: Audience): string {
	if (report.error) return errorText({ ...report.error, response: shown }, audience.outputBudget);
	return isMinimal(report) ? minimalText(report, shown, json, audience.cwd) : JSON.stringify(shown);
}

/** The model's text with all that it is to see of the body, if that fits. */
function inlineText(report: Report, full: HttpResult, audience: Audience): string | undefined {
	const isByPath = isShownByPath(report);
	const json = isMinimal(report) && !isByPath ? embeddedJson(report) : undefined;
	if (!json && !isByPath && (report.body?.data.length ?? 0) > MAX_CONTENT_BYTES) return undefined;
	const text = textOf(report, full, json, audience);
	return Buffer.byteLength(text) <= audience.outputBudget ? text : undefined;
}

async function saveResult(json: string, cwd: string): Promise<SavedResult> {
	try {
		const file = Buffer.from(`${json}\n`);
		const path = await saveResultFile(cwd, `http-result-${Date.now()}-${randomUUID()}.json`, file);
		return { resultFile: { path, bytes: file.length } };
	} catch (error) {
		return { saveError: messageOf(error) };
	}
}
