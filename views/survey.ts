import type { BodyNotes } from "../request-types.ts";
import { messageOf, reasonOf } from "../support/errors.ts";
import { joinNotices } from "../support/text.ts";
import type { Body } from "./body.ts";
import { linearTask, runTask } from "./pool.ts";

const MIB = 1024 * 1024;

export const mayBeJson = ({ format, data }: Body) =>
	format === "json" || format === "values" || (format === "text" && /^\s*[[{]/.test(data.toString("latin1", 0, 1024)));

/** Servers often send XML as plain text, and JSON under the label of XML or YAML. */
export function dataFormatOf({ format, data }: Body): "xml" | "yaml" | undefined {
	const start = data.toString("latin1", 0, 1024);
	if (format === "yaml") return format;
	const isXml = format === "xml" ? !/^\s*([[{]|$)/.test(start) : format === "text" && /^\s*<\?xml\s/.test(start);
	return isXml ? "xml" : undefined;
}

const DATA_SHAPE = { name: "the shape", module: new URL("./data/task.ts", import.meta.url) };

const findErrors = linearTask(
	{ name: "the search for errors", module: new URL("./json/errors.ts", import.meta.url) },
	2.5 * MIB,
	() => import("./json/errors.ts"),
);

/**
 * Finds `errors` or `error` in a 2xx, where GraphQL and JSON-RPC report a failure. It is skipped if the filter names
 * that member, since the caller is then handling it.
 */
export async function errorsIn(
	body: Body,
	filter: string | undefined,
	signal: AbortSignal,
): Promise<string | undefined> {
	const { data } = body;
	if (!mayBeJson(body) || !/^\s*\{/.test(data.toString("latin1", 0, 100)) || !data.includes('"error')) return undefined;
	const found = await findErrors(data, signal).catch((error: unknown) => void reasonOf(error));
	return Object.entries(found ?? {}).find(([name]) => !new RegExp(`\\b${name}\\b`).test(filter ?? ""))?.[1];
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
