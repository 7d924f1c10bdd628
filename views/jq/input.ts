import { createParser } from "eventsource-parser";
import type { BodyNotes } from "../../request-types.ts";
import { asBuffer } from "../../support/bytes.ts";
import type { BodyFormat } from "../body.ts";
import { toJson } from "../data/task.ts";
import { NotJson, scanJson, withoutGuard } from "../json/scan.ts";

const NOT_FINITE = "the body has NaN or Infinity, which are not JSON; jq prints them as null and ±1.797e308";
const LAST_EVENT_CUT = "the stream ends inside an event, which is left out";

/** A JSON escape. A surrogate pair counts as one, and the group is set for a first half with no second. */
const ESCAPE = /\\(?:ud[89ab]..\\ud[c-f]..|(ud[89ab][\da-f]{2})|.)/gi;

/** `string` is one string, even if it reads as JSON. */
export type InputFormat = BodyFormat | "string";

interface JqInput {
	input: Uint8Array;
	/** What the body was, if it was not JSON. */
	jqInput?: BodyNotes["jqInput"];
	notice?: string | undefined;
}

/**
 * What jq reads of a body, and how it is to read it.
 * @param isCut Whether the body is known to be incomplete.
 */
export async function inputOf(bytes: Uint8Array, format: InputFormat, isCut: boolean): Promise<JqInput> {
	if (format === "string") return { input: bytes, jqInput: "text" };
	if (format === "xml" || format === "yaml") return { ...(await toJson(bytes, format)), jqInput: format };
	if (format === "csv" || format === "tsv") return { ...(await toJson(bytes, format)), jqInput: "csv" };
	if (format === "events") return eventsIn(bytes, isCut);
	const json = withoutGuard(bytes);
	if (format === "values" ? bytes.length > 0 : countValues(json) > 0) return { input: json };
	// What is labelled JSON and is broken must not pass for text. jq refuses most of it, but accepts NaN and Infinity.
	if (format === "json" && bytes.length > 0)
		return { input: json, notice: hasNonFinite(json) ? NOT_FINITE : undefined };
	return { input: bytes, jqInput: "text" };
}

/**
 * jq refuses half a surrogate pair, which a server leaves when it cuts a string inside an emoji. This makes it U+FFFD.
 */
export function withoutLoneSurrogates(json: Uint8Array) {
	const bytes = asBuffer(json);
	if (!bytes.includes("\\ud") && !bytes.includes("\\uD")) return bytes;
	const mended = bytes.toString("latin1").replace(ESCAPE, (whole, lone) => (lone ? "\\ufffd" : whole));
	return Buffer.from(mended, "latin1");
}

function hasNonFinite(json: Uint8Array) {
	const outsideStrings = asBuffer(json)
		.toString("latin1")
		.replace(ESCAPE, "")
		.replace(/"[^"]*"/g, "");
	return /nan|inf/i.test(outsideStrings);
}

function countValues(bytes: Uint8Array) {
	try {
		return scanJson(bytes);
	} catch (error) {
		if (error instanceof NotJson) return 0;
		throw error;
	}
}

const isOneValue = (text: string) => countValues(Buffer.from(text)) === 1;

/** Each whole event's data, as JSON. */
function eventsIn(bytes: Uint8Array, isCut: boolean): JqInput {
	const events: string[] = [];
	const parser = createParser({ onEvent: ({ data }) => data !== "[DONE]" && events.push(data) });
	// After a final CR the parser would wait to see whether an LF follows.
	parser.feed(new TextDecoder().decode(bytes).replace(/\r$/, "\r\n"));
	const ended = events.length;
	// Many servers leave out the blank line after the last event, so an event without one may still be whole.
	parser.feed("\n\n");
	const unended = events[ended];
	const dropsLast = unended !== undefined && !seemsWhole(unended, events[ended - 1], isCut);
	if (dropsLast) events.pop();
	const values = events.map((data) => (isOneValue(data) ? data : JSON.stringify(data)));
	return { input: Buffer.from(values.join("\n")), jqInput: "events", notice: dropsLast ? LAST_EVENT_CUT : undefined };
}

/**
 * Judges a last event that has no blank line after it.
 * @param previous The data of the event before it.
 */
function seemsWhole(data: string, previous: string | undefined, isCut: boolean) {
	// JSON shows where it ends, unless it is a number: 12 may be the start of 123.
	if (isOneValue(data)) return !(isCut && /\d$/.test(data));
	const shouldBeJson = previous === undefined ? /^[[{]/.test(data) : isOneValue(previous);
	return !isCut && !shouldBeJson;
}
