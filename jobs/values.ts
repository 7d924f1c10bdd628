// What `{{1}}` and `{{item}}` stand for in one request, and where such a value may stand.
import { win32 } from "node:path";
import { unescape as percentDecode } from "node:querystring";
import { type Filling, textOf, type Use } from "../input/placeholders.ts";
import { messageOf, orUndefined } from "../support/errors.ts";
import { isJsonObject } from "../support/json.ts";
import { hiddenTextRefusal, standInsIn } from "../support/stand-ins.ts";
import { checkEscapes, ESCAPE } from "./escape-check.ts";
import { membersOf, type Traits, type Value } from "./value.ts";

export interface Item extends Traits {
	value: unknown;
	isFromResponse: boolean;
}

/** Where a call stands in its job, which decides the names that are values in it. */
export interface Position {
	/** Counted from 0. */
	index: number;
	isChain: boolean;
	hasItem: boolean;
}

/** In a single call, `{{1}}` and `{{item}}` are plain text. */
export const isValueName = (name: string, { isChain, hasItem }: Position) =>
	name === "item" ? isChain || hasItem : isChain && /^\d+$/.test(name);

/** What is wrong with the way in which a value is named, if anything. */
export function mistakeInName({ name, member, isSpaced }: Use, { index, hasItem }: Position): string | undefined {
	const asText = `or write \\{{${name}${member}}} for the text`;
	if (isSpaced) return "is not filled in; write it with no spaces";
	if (/["\\]/.test(member)) return `is not like {{${name}.id}}; write a field's name with no quotes, ${asText}`;
	if (name === "item") return hasItem ? undefined : `needs each; add it, ${asText}`;
	return Number(name) >= 1 && Number(name) <= index ? undefined : `names no earlier call; the first is 1, ${asText}`;
}

/** `.rows[0].id` and `[rows].1.id` both give `.rows.id`, since what holds for one member of a list holds for all. */
export const withoutIndexes = (member: string) =>
	member.replace(/\.?\[([^\]]+)\]/g, ".$1").replace(/\.\d+(?=\.|$)/g, "");

export class Values {
	readonly position: Position;
	readonly item: Item | undefined;
	readonly #earlier: Value[];

	constructor(earlier: Value[], isChain: boolean, item?: Item) {
		this.position = { index: earlier.length, isChain, hasItem: item !== undefined };
		this.item = item;
		this.#earlier = earlier;
	}

	has(name: string): boolean {
		return isValueName(name, this.position);
	}

	/** `member` is the `.id` of `{{1.id}}`. */
	traitsOf(name: string, member = ""): Traits {
		const source = name === "item" ? this.item : this.#valueOf(name);
		const { isWithheld, standIns, escapes, escapedFields, mayPassOnEscapes, origin, isPlainText } = source ?? {};
		const traits = { isWithheld, standIns, escapes, mayPassOnEscapes, origin, isPlainText };
		const field = withoutIndexes(member);
		if (escapedFields?.includes(field)) return { ...traits, escapes: "escaped" };
		const inside = escapedFields?.filter((each) => each.startsWith(`${field}.`));
		return { ...traits, escapedFields: inside?.map((each) => each.slice(field.length)) };
	}

	/** Whether the value has an escape that is more than text, which a filter that reads it could pass on. */
	holdsEscapes(name: string): boolean {
		if (!this.traitsOf(name).escapes) return false;
		const data = name === "item" ? this.item?.value : orUndefined(() => this.#valueOf(name)?.outputs());
		return ESCAPE.test(textOf(data ?? ""));
	}

	isFromResponse(name: string): boolean {
		return name === "item" ? this.item?.isFromResponse === true : this.has(name);
	}

	/** What a filter gets as `$item` and `$prev`. The second is parsed only if the filter names it. */
	variablesFor(filter: string): Record<string, unknown> {
		try {
			const prev = /\$prev\b/.test(filter) ? this.#earlier.at(-1)?.data() : null;
			return { item: this.item?.value ?? null, prev: prev ?? null };
		} catch (cause) {
			throw new Error(`$prev ${messageOf(cause)}`);
		}
	}

	/** The items that a placeholder stands for when it is alone in `each`. */
	itemsOf({ name, member }: Use): unknown[] {
		const value = this.#valueOf(name);
		return member ? membersOf(fieldOf(value?.data(), member) ?? null) : (value?.items() ?? []);
	}

	/** Throws with the reason if the value cannot stand where it is used. */
	fillingFor(use: Use): Filling {
		const value = this.#lookUp(use);
		const traits = this.traitsOf(use.name, use.member);
		const { standIns, escapes } = traits;
		if (value === undefined) throw new Error("is missing: that call gave no output");
		if (value === null && !(use.isTyped && use.member)) throw new Error("is null");
		// In a filter it only selects, and the saved body has the same stand-in.
		const [standIn] = standIns && use.spot !== "filter" ? standInsIn(textOf(value), standIns) : [];
		if (standIn) throw new Error(hiddenTextRefusal(standIn));
		checkPlace(value, use);
		if (use.spot === "path" || use.spot === "query") checkEscapes(textOf(value), use.spot, traits);
		if (this.isFromResponse(use.name)) checkDestination(textOf(value), use, escapes);
		return { value, isValue: true, escapes: escapes === "partly" ? undefined : escapes };
	}

	#valueOf(name: string): Value | undefined {
		return this.#earlier[Number(name) - 1];
	}

	#lookUp({ name, member, spot, isText }: Use): unknown {
		const source = this.#valueOf(name);
		if (member) return fieldOf(name === "item" ? this.item?.value : source?.data(), member);
		const value = name === "item" ? this.item?.value : isText && source?.text ? source.text() : source?.whole();
		// A plain-text reply often ends in a line end, which only a body can hold.
		const isInBody = spot === "body" || spot === "formValue" || spot === "filter";
		const isLine = typeof value === "string" && this.traitsOf(name).isPlainText && !isInBody;
		return isLine ? value.replace(/\r?\n$/, "") : value;
	}
}

/** Follows a path such as `.tags[0]`. A column's name may itself hold a dot or a bracket, so all of it is tried first. */
function fieldOf(value: unknown, member: string): unknown {
	if (!/[^.[\]]/.test(member)) return value;
	if (isJsonObject(value) && Object.hasOwn(value, member.slice(1))) return value[member.slice(1)];
	if (value === undefined) return value;
	const [, key = "", rest = ""] = /^[.[\]]*([^.[\]]+)\]?(.*)$/.exec(member) ?? [];
	if (typeof value === "string")
		throw new Error(`is missing: the value is text, which has no ${key}; give that call a jq filter`);
	const hasKey = Array.isArray(value) ? /^\d+$/.test(key) : isJsonObject(value) && Object.hasOwn(value, key);
	const field = hasKey ? Reflect.get(value as object, key) : undefined;
	if (field === undefined) throw new Error(`is missing: the value has no ${key}`);
	return fieldOf(field, rest);
}

function checkPlace(value: unknown, { spot, path, before, after }: Use): void {
	// Where a cookie begins, the value may be a whole line of them.
	if (spot === "cookie" && !/(^|;) *$/.test(before) && textOf(value).includes(";"))
		throw new Error("has a ;, which would begin another cookie; escape it with @uri");
	if (spot !== "host" && spot !== "path" && spot !== "query" && spot !== "file") return;
	if (value === "") throw new Error("is empty, and cannot stand in a URL or a path");
	if (Array.isArray(value) || isJsonObject(value))
		throw new Error("is a list or an object; take a field of it, join it with jq, or give it to each");
	// A server would ignore "?state%3Dopen", and answer with the whole list.
	const isWholeParameter = !path.startsWith("query") && /[?&]$/.test(before) && /^(&|$)/.test(after);
	if (spot === "query" && isWholeParameter && /=[^=]/.test(textOf(value)))
		throw new Error(
			"is a name=value pair, whose = would be escaped; write ?name={{item}} and give only the value, or make the whole url one value",
		);
}

const DOT_SEGMENT = /(^|[/\\])(\.|%2e){1,2}([/\\?#]|$)/i;

/** A server must not be able to steer a request, or a file, to another place. */
function checkDestination(value: string, { spot, path, before, after }: Use, escapes: Traits["escapes"]): void {
	if (spot !== "host" && spot !== "path" && spot !== "file") return;
	// Many servers decode a slash before they resolve the dots.
	let text = escapes ? value.replace(/%2f|%5c/gi, "/") : value;
	// A file:// URL may be read as a standard one, which drops tabs and line ends, and decodes its escapes.
	if (spot === "file" && path === "url") text = percentDecode(value.replace(/[\t\r\n]/g, ""));
	// A dot that was typed next to the value counts too, as in "..{{1}}".
	const segments = before.replace(/.*[/\\]|.*\}\}/s, "") + text + after.replace(/([/\\]|\{\{).*/s, "");
	if (DOT_SEGMENT.test(spot === "host" ? segments.replace(/[?#].*/s, "") : segments))
		throw new Error("has a . or .. segment, which could lead to another place");
	if (spot !== "file") return;
	// The characters on either side count, as in "in/{{1}}" or "{{1}}.env". A dot before the value was not its doing.
	const withEdges = (before.at(-1) ?? "").replace(".", "_") + text + after.charAt(0);
	if (/(^|[/\\])\./.test(withEdges)) throw new Error("names a hidden file or folder, which only a typed path may do");
	// This test covers the absolute paths of POSIX too.
	if (before === "" && (win32.isAbsolute(text) || /^[a-z]:/i.test(text)))
		throw new Error("would make the path absolute");
}
