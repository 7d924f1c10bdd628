import { randomUUID } from "node:crypto";
import { fullResult, isShownByPath, scriptResult } from "./output/full.ts";
import { summarize } from "./output/summary.ts";
import type { CallContext, DisplayFacts, HttpResult, Report } from "./request-types.ts";
import { messageOf } from "./support/errors.ts";
import { MAX_CONTENT_BYTES } from "./support/limits.ts";
import { saveResultFile } from "./support/results-folder.ts";
import { errorText } from "./support/tool-error.ts";

export type ToolDetails = HttpResult & { display: DisplayFacts };

export interface ModelOutput {
	content: ({ type: "text"; text: string } | { type: "image"; data: string; mimeType: string })[];
	/** For the terminal. Pi stores it in the transcript, so it has no second copy of the body. */
	details: ToolDetails;
	/** For scripts, which can take more than a model. */
	structuredContent: HttpResult;
}

/** Whether the model will not get the report's body, which must then be saved. */
export function needsFile(report: Report, context: CallContext): boolean {
	const { result } = report;
	return !!result && (isShownByPath(report) || inlineText(report, fullResult(report, result), context) === undefined);
}

/** Gives Pi the result, or throws the error, in either case as complete JSON within the budget. */
export async function toModelOutput(report: Report, context: CallContext): Promise<ModelOutput> {
	const { error, result, body, display } = report;
	if (!result) throw new Error(error && errorText(error));
	const full = fullResult(report, result);
	const inline = inlineText(report, full, context);
	const saved = inline === undefined && (await saveResult(full, context.cwd));
	const shown = saved ? summarize({ ...full, ...saved }) : full;
	const text = inline ?? textOf(report, shown);
	if (error) throw new Error(text);

	const { content: _content, preview: _preview, ...bodyFacts } = shown.body ?? {};
	const image = body?.image;
	return {
		content: [
			{ type: "text", text },
			...(image ? [{ type: "image" as const, data: image.data.toString("base64"), mimeType: image.mimeType }] : []),
		],
		details: { ...shown, ...(shown.body && { body: bodyFacts }), display },
		structuredContent: { ...scriptResult(report, result), ...saved },
	};
}

function textOf({ error }: Report, shown: HttpResult): string {
	return error ? errorText({ ...error, response: shown }) : JSON.stringify(shown);
}

/** The model's text with all of the body in it, if that fits. */
function inlineText(report: Report, full: HttpResult, { outputBudget }: CallContext): string | undefined {
	if (full.body?.content !== undefined && (report.body?.data.length ?? 0) > MAX_CONTENT_BYTES) return undefined;
	const text = textOf(report, full);
	return Buffer.byteLength(text) <= outputBudget ? text : undefined;
}

async function saveResult(full: HttpResult, cwd: string): Promise<Pick<HttpResult, "resultFile" | "saveError">> {
	try {
		const file = Buffer.from(`${JSON.stringify(full, null, 2)}\n`);
		const path = await saveResultFile(cwd, `http-result-${Date.now()}-${randomUUID()}.json`, file);
		return { resultFile: { path, bytes: file.length } };
	} catch (error) {
		return { saveError: messageOf(error) };
	}
}
