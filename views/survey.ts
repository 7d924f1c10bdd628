import type { BodyNotes } from "../request-types.ts";
import { messageOf, reasonOf } from "../support/errors.ts";
import { joinNotices } from "../support/text.ts";
import type { Body, DataFormat } from "./body.ts";
import { linearTask, runTask } from "./pool.ts";

const MIB = 1024 * 1024;

export const mayBeJson = ({ format, data }: Body) =>
	format === "json" || format === "values" || (format === "text" && /^\s*[[{]/.test(data.toString("latin1", 0, 1024)));

/** Servers often send XML as plain text, and JSON under the label of XML or YAML. */
export function dataFormatOf({ format, data }: Body): DataFormat | undefined {
	const start = data.toString("latin1", 0, 1024);
	if (format === "yaml" || format === "csv" || format === "tsv") return format;
	const isXml = format === "xml" ? !/^\s*([[{]|$)/.test(start) : format === "text" && /^\s*<\?xml\s/.test(start);
	return isXml ? "xml" : undefined;
}

const DATA_SHAPE = { name: "the shape", module: new URL("./data/task.ts", import.meta.url) };

const findErrors = linearTask(
	{ name: "the search for errors", module: new URL("./json/errors.ts", import.meta.url) },
	2.5 * MIB,
	() => import("./json/errors.ts"),
);

const SOAP_FAULT = { name: "the search for errors", module: new URL("./data/soap.ts", import.meta.url) };

/**
 * Finds a failure that a 2xx reports: `errors` or `error`, as in GraphQL and JSON-RPC, or SOAP's `Fault`. It is skipped if
 * the filter names that member, since the caller is then handling it.
 */
export async function errorsIn(
	body: Body,
	filter: string | undefined,
	signal: AbortSignal,
): Promise<string | undefined> {
	const found = await errorMembersOf(body, signal).catch((error: unknown) => void reasonOf(error));
	return Object.entries(found ?? {}).find(([name]) => !new RegExp(`\\b${name}\\b`).test(filter ?? ""))?.[1];
}

/** Most bodies are ruled out by a search for the words, and are never parsed. */
async function errorMembersOf(body: Body, signal: AbortSignal): Promise<Record<string, string>> {
	const { data } = body;
	if (dataFormatOf(body) === "xml")
		return data.includes("Fault") && data.includes("Envelope") ? runTask(SOAP_FAULT, data, undefined, signal) : {};
	const isObject = mayBeJson(body) && /^\s*\{/.test(data.toString("latin1", 0, 100));
	return isObject && data.includes('"error') ? findErrors(data, signal) : {};
}

export const surveyJson = linearTask(
	{ name: "the shape", module: new URL("./json/task.ts", import.meta.url) },
	2.5 * MIB,
	() => import("./json/task.ts"),
);

const outlineMarkdown = linearTask(
	{ name: "the outline", module: new URL("./markdown/outline.ts", import.meta.url) },
	MIB,
	() => import("./markdown/outline.ts"),
);

/** The shape or the outline of a body that is not shown, from which the model can write a filter or a search. */
export async function survey(body: Body, signal: AbortSignal, shapeBytes?: number): Promise<BodyNotes> {
	const format = body.cut ? undefined : dataFormatOf(body);
	const field = body.format === "markdown" && !body.isWithheld ? "outline" : (format || mayBeJson(body)) && "shape";
	if (!field || shapeBytes === 0) return {};
	try {
		const text = format
			? await runTask<string>(DATA_SHAPE, body.data, { format, maxBytes: shapeBytes }, signal)
			: field === "shape"
				? (await surveyJson(body.data, signal, shapeBytes)).shape
				: await outlineMarkdown(body.data, signal);
		return text ? { [field]: text } : {};
	} catch (error) {
		return { notice: joinNotices(body.notes.notice, `no ${field}: ${messageOf(error)}`) };
	}
}
