// Bodies as the command's --raw prints them.
import type { Report } from "../request/report.ts";
import { outputBytes } from "../response/download.ts";
import type { Body } from "../views/body.ts";

/**
 * The body to print, if there is one. A script must not take the start of a body that broke off for all of it, nor an
 * unfiltered body for its filter's output, so those stay in the result.
 */
export function rawBodyOf({ body, error, asked }: Report): Body | undefined {
	if (!body || error || body.notes.fileTruncated || body.isUnwanted) return undefined;
	// The last value of an output that was cut is no longer JSON.
	if (body.format === "values" && body.cut) return { ...body, format: "text" };
	return asked.mode === "base64" ? { ...body, format: "binary", data: body.asSent ?? body.data } : body;
}

/** Each row of text ends its line, so that rows of JSON make JSON Lines. */
export function rawOutputOf(body: Body | undefined, isRow: boolean): Buffer[] {
	if (!body) return [];
	const bytes = outputBytes(body);
	const lacksLineEnd = isRow && body.format !== "binary" && bytes.length > 0 && bytes.at(-1) !== 0x0a;
	return lacksLineEnd ? [bytes, Buffer.from("\n")] : [bytes];
}
