import { createParser } from "eventsource-parser";
import { asBuffer } from "../../support/bytes.js";
import { toJson } from "../data/task.js";
import { NotJson, scanJson, withoutGuard } from "../json/scan.js";

const NOT_FINITE = "the body has NaN or Infinity, which are not JSON; jq prints them as null and ±1.797e308";
const LAST_EVENT_CUT = "the stream ends inside an event, which is left out";

/** A JSON escape. A surrogate pair counts as one, and the group is set for a first half with no second. */
const ESCAPE = /\\(?:ud[89ab]..\\ud[c-f]..|(ud[89ab][\da-f]{2})|.)/gi;

/**
 * @typedef {object} JqInput
 * @property {Uint8Array} input
 * @property {import("../../request-types.ts").BodyNotes["jqInput"]} [jqInput] What the body was, if it was not JSON.
 * @property {string | undefined} [notice]
 */

/**
 * What jq reads of a body, and how it is to read it.
 * @param {Uint8Array} bytes
 * @param {import("../body.ts").BodyFormat} format
 * @param {boolean} isCut Whether the body is known to be incomplete.
 * @returns {Promise<JqInput>}
 */
export async function inputOf(bytes, format, isCut) {
	if (format === "xml" || format === "yaml") return { input: await toJson(bytes, format), jqInput: format };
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
 * @param {Uint8Array} json
 */
export function withoutLoneSurrogates(json) {
	const bytes = asBuffer(json);
	if (!bytes.includes("\\ud") && !bytes.includes("\\uD")) return bytes;
	const mended = bytes.toString("latin1").replace(ESCAPE, (whole, lone) => (lone ? "\\ufffd" : whole));
	return Buffer.from(mended, "latin1");
}

/** @param {Uint8Array} json */
function hasNonFinite(json) {
	const outsideStrings = asBuffer(json)
		.toString("latin1")
		.replace(ESCAPE, "")
		.replace(/"[^"]*"/g, "");
	return /nan|inf/i.test(outsideStrings);
}

/** @param {Uint8Array} bytes */
function countValues(bytes) {
	try {
		return scanJson(bytes);
	} catch (error) {
		if (error instanceof NotJson) return 0;
		throw error;
	}
}

/** @param {string} text */
const isOneValue = (text) => countValues(Buffer.from(text)) === 1;

/**
 * Each whole event's data, as JSON.
 * @param {Uint8Array} bytes
 * @param {boolean} isCut
 * @returns {JqInput}
 */
function eventsIn(bytes, isCut) {
	/** @type {string[]} */
	const events = [];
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
 * @param {string} data
 * @param {string | undefined} previous The data of the event before it.
 * @param {boolean} isCut
 */
function seemsWhole(data, previous, isCut) {
	// JSON shows where it ends, unless it is a number: 12 may be the start of 123.
	if (isOneValue(data)) return !(isCut && /\d$/.test(data));
	const shouldBeJson = previous === undefined ? /^[[{]/.test(data) : isOneValue(previous);
	return !isCut && !shouldBeJson;
}
