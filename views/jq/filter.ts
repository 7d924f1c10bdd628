import { asBuffer } from "../../support/bytes.ts";
import { Fault, messageOf } from "../../support/errors.ts";
import type { Body } from "../body.ts";
import { requireWhole } from "../conditions.ts";
import { runTask } from "../pool.ts";
import { dataFormatOf } from "../survey.ts";
import type { ViewScope } from "../view.ts";
import type { InputFormat } from "./input.ts";
import type { run } from "./task.ts";

const JQ = { name: "jq", module: new URL("./task.ts", import.meta.url) };

const NOTHING = Buffer.alloc(0);
/** The variables of every filter, as they are for a saved body. */
const UNKNOWN = { status: null, headers: {}, cookies: {}, page: 1, item: null, prev: null };

const REMEMBERED_FILTERS = 100;

/** A job checks each filter before its first request, and an `each` would check it again for every row. */
const compiled = new Set<string>();

const asJson = (variables: object) => Object.entries(variables).map(([name, value]) => [name, JSON.stringify(value)]);

type FilterResult = Awaited<ReturnType<typeof run>>;

/** Gives why a filter does not compile, if it does not. */
export async function checkFilter(filter: string, signal: AbortSignal): Promise<string | undefined> {
	if (compiled.has(filter)) return undefined;
	try {
		await runTask(JQ, NOTHING, { filter, variables: asJson(UNKNOWN) }, signal);
		if (compiled.size >= REMEMBERED_FILTERS) compiled.clear();
		compiled.add(filter);
		return undefined;
	} catch (error) {
		if (error instanceof Fault) throw error;
		return messageOf(error);
	}
}

/** Gives the filter's values as compact JSON, one to a line. With no text to read, its input is the empty string. */
export async function runFilter(
	filter: string,
	body: Body | undefined,
	scope: ViewScope,
): Promise<Omit<FilterResult, "output"> & { output: Buffer }> {
	// The events of a stream stand alone, so those that arrived whole can be filtered.
	if (body && !body.isWholeEvents && body.format !== "events") requireWhole(body);
	const isText = body && body.format !== "binary";
	const [data, format] = isText ? [body.data, inputFormatOf(body, scope)] : [NOTHING, "string"];
	const variables = asJson({ ...UNKNOWN, ...(filter.includes("$") && (await scope.variables(filter))) });
	const outcome = await runTask<FilterResult>(JQ, data, { filter, variables, format, isCut: body?.cut }, scope.signal);
	return { ...outcome, output: asBuffer(outcome.output) };
}

function inputFormatOf(body: Body, { isAsText }: ViewScope): InputFormat {
	const format = dataFormatOf(body);
	if (format) return isAsText ? "string" : format;
	// What is labelled XML and is none may be JSON.
	return body.format === "xml" ? "text" : body.format;
}
