// From the replies of a call to the value that later calls get.
import type { HttpInput } from "../input/schema.ts";
import type { Course } from "../request/report.ts";
import { messageOf } from "../support/errors.ts";
import { parseLosslessly } from "../support/json.ts";
import { once } from "../support/lazy.ts";
import { MAX_BODY_BYTES } from "../support/limits.ts";
import { isFileUrl, siteOf } from "../support/url.ts";
import type { Body } from "../views/body.ts";
import { runFilter } from "../views/jq/filter.ts";
import { withoutData } from "../views/jq/messages.ts";
import { asText, listValue, NO_OUTPUT, noValue, type Traits, type Value, valueIn } from "./value.ts";

export async function valueOfReply(
	output: Body | undefined,
	input: HttpInput,
	{ isAcceptedFailure, isJsonLines }: Course,
	givesCredential: boolean,
	signal: AbortSignal,
): Promise<Value> {
	if (isAcceptedFailure) return { ...noValue("is missing: that call's reply was an error"), outputs: () => [] };
	const { url, download, response = {} } = input;
	// A body that was not kept must not pass for an empty text or list.
	if (download ? !output : response.mode === "discard")
		return { ...noValue("is missing: that call kept no body; read a download with a file:// call"), outputs: () => [] };
	if (!output) return NO_OUTPUT;
	// The model sees base64, and would not know that the decoded text went out in its place.
	if (response.mode === "base64")
		return noValue('is only shown as base64; to send a file so, declare a secret with file and encoding "base64"');
	const isTable = /^(csv|tsv)$/.test(output.format) && response.mode !== "text";
	const rows = isTable ? await rowsOf(output, signal) : undefined;
	const value = valueIn(output, { filter: response.jq, isFile: isFileUrl(url), isJsonLines, rows });
	return {
		...(response.mode === "text" ? asText(value) : value),
		isWithheld: output.isWithheld || givesCredential,
		standIns: output.standIns,
		origin: siteOf(url)?.origin,
	};
}

/** A failure is kept until the rows are used, since a table that cannot be read can still be sent on as text. */
async function rowsOf(table: Body, signal: AbortSignal): Promise<() => unknown[]> {
	try {
		const { output } = await runFilter(".", table, { url: "", status: undefined, variables: async () => ({}), signal });
		return once(() => parseLosslessly(output.toString()) as unknown[]);
	} catch (error) {
		return () => {
			throw new Error(`gives no rows: ${withoutData(messageOf(error))}`);
		};
	}
}

/** Gathers the value of an `each`: the list of all its rows' outputs. */
export class RowValues {
	#values: Value[] = [];
	#bytes = 0;

	/** Past the limit all are dropped, since a thousand large replies would use up the host's memory. */
	add(index: number, value: Value, bytes: number): void {
		this.#bytes += bytes;
		if (this.#bytes > MAX_BODY_BYTES) this.#values = [];
		else this.#values[index] = value;
	}

	get value(): Value {
		if (this.#bytes > MAX_BODY_BYTES) return noValue("is over the limit of 32 MiB; give that call a jq filter");
		const values = this.#values;
		const origins = new Set(values.map(({ origin }) => origin));
		return {
			...listValue(once(() => values.flatMap((value) => value.outputs()))),
			isWithheld: values.some(({ isWithheld }) => isWithheld),
			standIns: [...new Set(values.flatMap(({ standIns }) => standIns ?? []))],
			isPlainText: values.every(({ isPlainText }) => isPlainText),
			...commonEscapes(values),
			mayPassOnEscapes: values.some(({ mayPassOnEscapes }) => mayPassOnEscapes),
			origin: origins.size === 1 ? values[0]?.origin : undefined,
		};
	}
}

/** A placeholder makes each row's filter a different one, so only what is escaped in all of them counts. */
function commonEscapes(values: Value[]): Traits {
	const [first, ...others] = values.filter(({ escapes }) => escapes);
	return {
		escapes: others.some(({ escapes }) => escapes !== first?.escapes) ? "partly" : first?.escapes,
		escapedFields: first?.escapedFields?.filter((field) => others.every((row) => row.escapedFields?.includes(field))),
	};
}
