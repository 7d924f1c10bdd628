// What one call gives to the calls after it. A value's type follows from the call, and never from how many records came.
import type { Filling } from "../input/placeholders.ts";
import { asBuffer } from "../support/bytes.ts";
import { parseLosslessly } from "../support/json.ts";
import { once } from "../support/lazy.ts";
import type { Body } from "../views/body.ts";
import { compactValues } from "../views/json/compact.ts";
import { withoutGuard } from "../views/json/scan.ts";
import { type Escapes, escapesOf } from "./filter-escapes.ts";
import { iterates } from "./filter-outputs.ts";

/** What goes with a value into every item and field that is taken from it. */
export interface Traits {
	/** Whether it comes from a reply that the model has not seen, such as a login's. */
	isWithheld?: boolean | undefined;
	/** The stand-ins for secrets that it may hold, if it comes from a saved body. */
	standIns?: string[] | undefined;
	escapes?: Filling["escapes"] | Escapes["escapes"];
	escapedFields?: Escapes["escapedFields"] | undefined;
	/** Whether its filter read a value with escapes, such as an `$item` that `@uri` made. */
	mayPassOnEscapes?: boolean | undefined;
	origin?: string | undefined;
	/** Whether it is a reply's text as it came, whose final newline is no part of an id or a name. */
	isPlainText?: boolean | undefined;
}

/** Each function throws with the reason if the call has nothing that can be used in that way. */
export interface Value extends Traits {
	/** What an `each` that made this call adds to its own value. */
	outputs(): unknown[];
	/** For `$prev` and `{{1.id}}`. It gives `undefined` for no output. */
	data(): unknown;
	/** For `{{1}}`. */
	whole(): unknown;
	/** For `each`. */
	items(): unknown[];
	/** For a text body, if the reply is better sent on as it came. */
	text?(): string;
}

/** Where a body came from, and how it was read. */
export interface Source {
	filter: string | undefined;
	isFile: boolean;
	isJsonLines: boolean;
	/** The rows, if it is a CSV or TSV table. */
	rows?: (() => unknown[]) | undefined;
}

export function noValue(reason: string): Value {
	const fail = () => {
		throw new Error(reason);
	};
	return { outputs: fail, data: fail, whole: fail, items: fail };
}

export const NO_OUTPUT: Value = { outputs: () => [], data: () => undefined, whole: () => undefined, items: () => [] };

export const listValue = (list: () => unknown[]): Value => ({ outputs: list, data: list, whole: list, items: list });

export function valueIn(body: Body, source: Source): Value {
	const { data, format, cut, isWholeEvents, notes } = body;
	if (format === "binary") return noValue("is binary; download it, and give the file's path");
	if (body.isLossy) return noValue("has characters that could not be read; give that call response.charset");
	if (cut && !isWholeEvents) return noValue("is not whole, since its body was cut");
	const text = once(() => data.toString());
	// A model often gives "." only to say "all of it", and then expects a text file's lines as its items.
	if (format === "values" && source.isFile && notes.jqInput === "text" && source.filter?.trim() === ".")
		return textValue(() => JSON.parse(text()), "text", true);
	if (format === "values")
		return filtered(data, source.filter ?? ".", source.isJsonLines || notes.jqInput === "events");
	if (source.rows) return { ...listValue(source.rows), whole: text, outputs: () => [text()] };
	// Servers often send an object or a list under another type. A file's name is trusted.
	const looksLikeJson =
		!source.isFile && format !== "lines" && format !== "markdown" && /^\s*[[{)]/.test(startOf(data));
	const texts = format === "json" || looksLikeJson ? compactValues(asBuffer(withoutGuard(data))) : undefined;
	if (!texts && format === "json" && source.isFile)
		return { ...noValue("is not valid JSON; give that call a jq filter to see where"), text };
	if (!texts) return textValue(text, format, source.isFile);
	const outputs = once(() => texts.map(parseLosslessly));
	if (source.isJsonLines) return { ...listValue(outputs), text };
	return { ...fromOutputs(outputs, false), ...(!texts[0]?.startsWith('"') && { text }) };
}

/** In mode `text` JSON is one string, as is needed to put a JSON file's contents into a field. Its own fields can still be taken. */
export function asText(value: Value): Value {
	const { text } = value;
	return text ? { ...value, whole: text, outputs: () => [text()], isPlainText: true } : value;
}

const startOf = (data: Buffer) => data.toString("latin1", 0, 1024);

/** `runsOnEach` says that the filter ran once for each line or event, so that `[ ]` alone would not gather its outputs. */
function filtered(output: Buffer, filter: string, runsOnEach: boolean): Value {
	const outputs = once(() => (output.length > 0 ? output.toString().split("\n").map(parseLosslessly) : []));
	return {
		...fromOutputs(outputs, runsOnEach || iterates(filter), runsOnEach ? "[., inputs | …]" : "[ ]"),
		...escapesOf(filter),
	};
}

/** `isStream` says that there is an output for each record, so that one alone is one item, even if it is a list. */
function fromOutputs(outputs: () => unknown[], isStream: boolean, gatherer = "[ ]"): Value {
	const data = () => {
		const all = outputs();
		if (all.length > 1)
			throw new Error(`is ${all.length} outputs, and not one value; put that call's filter in ${gatherer}`);
		return all[0];
	};
	const items = () => (isStream || outputs().length !== 1 ? outputs() : membersOf(data()));
	return { outputs, data, whole: data, items };
}

/** A list's members, or else the one value. */
export function membersOf(value: unknown): unknown[] {
	if (value === null) throw new Error("is null");
	return Array.isArray(value) ? value : [value];
}

function textValue(text: () => string, format: Body["format"], isFile: boolean): Value {
	const items = () => {
		if (format === "yaml" || format === "xml")
			throw new Error(`is ${format.toUpperCase()} text, and no list; give that call a jq filter, such as "."`);
		if (format === "html") throw new Error("is a page of HTML, and no list");
		if (format === "events") throw new Error('is an event stream; give that call a jq filter, such as "."');
		if (format === "json" && /^\s*[[{]/.test(text()))
			throw new Error("is not valid JSON; give that call a jq filter to see where");
		if (!isFile) return text() === "" ? [] : [text()];
		// Spaces around a line are dropped. Tabs stay, since they may mark empty columns.
		return (text().match(/[^ \r\n]([^\r\n]*[^ \r\n])?/g) ?? []).filter((line) => line.trim() !== "");
	};
	return { outputs: () => [text()], data: text, whole: text, items, isPlainText: format === "text" };
}
