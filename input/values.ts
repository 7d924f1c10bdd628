import { win32 } from "node:path";
import { isJsonObject } from "../support/json.ts";
import { textOf, type Use } from "./placeholders.ts";

/** A call's value. It throws with the reason if the call has none that can be used, and gives `undefined` for no output. */
export type Value = (() => unknown) & {
	isWithheld?: boolean | undefined;
	format?: string | undefined;
	isFile?: boolean;
};

export interface Item {
	value: unknown;
	isFromResponse: boolean;
	isWithheld?: boolean;
}

const DOT_SEGMENT = /(^|[/\\])(\.|%2e){1,2}([/\\?#]|$)/i;

/** What `{{1}}` and `{{item}}` stand for in one request of a chain or an `each`. */
export class Values {
	/** The values of the calls before this one. Undefined outside a chain, where `{{1}}` is plain text. */
	readonly #earlier: Value[] | undefined;
	readonly item: Item | undefined;
	/** Before anything is sent no value is known, so each gets a stand-in and only its name is checked. */
	readonly #isRehearsal: boolean;

	constructor(earlier: Value[] | undefined, item: Item | undefined, isRehearsal = false) {
		this.#earlier = earlier;
		this.item = item;
		this.#isRehearsal = isRehearsal;
	}

	get isInChain(): boolean {
		return this.#earlier !== undefined;
	}

	owns(name: string): boolean {
		return name === "item" || (this.isInChain && /^\d+$/.test(name));
	}

	/** Whether the value of this name comes from a login's reply, which the model has not seen. */
	isWithheld(name: string): boolean {
		return (name === "item" ? this.item : this.#earlier?.[Number(name) - 1])?.isWithheld === true;
	}

	isFromResponse(name: string): boolean {
		return name === "item" ? this.item?.isFromResponse === true : this.owns(name);
	}

	/** What a filter gets as `$item` and `$prev`. The second is parsed only if a filter names it. */
	variablesFor(filter: string): Record<string, unknown> {
		return {
			item: this.item?.value ?? null,
			prev: (filter.includes("$prev") ? this.#earlier?.at(-1)?.() : null) ?? null,
		};
	}

	/**
	 * The value of `{{1}}`, `{{1.id}}` or `{{item}}`. A missing member throws. A call with no output gives `undefined`.
	 */
	lookUp({ name, member, isSpaced }: Use): unknown {
		const asText = `or write \\{{${name}${member}}} for the text`;
		const source = name === "item" ? this.item && (() => this.item?.value) : this.#earlier?.[Number(name) - 1];
		if (isSpaced) throw new Error("is not filled in; write it with no spaces");
		if (!source)
			throw new Error(
				name === "item" ? `needs each; add it, ${asText}` : `names no earlier call; the first is 1, ${asText}`,
			);
		if (member && name === "item" && !this.item?.isFromResponse)
			throw new Error("takes a field, but typed items are text");
		if (this.#isRehearsal) return "1";
		let value = source();
		for (const key of member.match(/[^.[\]]+/g) ?? []) {
			if (typeof value === "string")
				throw new Error(`is missing: the value is text, which has no ${key}; give that call a jq filter`);
			const hasKey = Array.isArray(value) ? /^\d+$/.test(key) : isJsonObject(value) && Object.hasOwn(value, key);
			value = hasKey ? Reflect.get(value as object, key) : undefined;
			if (value === undefined) throw new Error(`is missing: the value has no ${key}`);
		}
		return value;
	}

	/** For `each`: a list's members, a text file's lines, or else the one value. */
	membersOf(use: Use): unknown[] {
		const value = this.lookUp(use);
		const { format, isFile } = this.#earlier?.[Number(use.name) - 1] ?? {};
		if (typeof value === "string" && (format === "yaml" || format === "xml"))
			throw new Error(`is ${format.toUpperCase()} text, and no list; give that call a jq filter, such as "."`);
		if (typeof value !== "string" || format !== "text" || !isFile) return [value ?? []].flat();
		// Spaces around a line are dropped. Tabs stay, since they may mark empty columns.
		return (value.match(/[^ \r\n]([^\r\n]*[^ \r\n])?/g) ?? []).filter((line) => line.trim() !== "");
	}

	/** Throws with the reason if the value cannot stand where it is used. */
	resolve(use: Use): unknown {
		const found = this.lookUp(use);
		// A plain-text reply often ends in a line end, which only a body can hold.
		const isInBody = use.spot === "body" || use.spot === "formValue" || use.spot === "filter";
		const value =
			typeof found === "string" && !use.member && this.#earlier?.[Number(use.name) - 1]?.format === "text" && !isInBody
				? found.replace(/\r?\n$/, "")
				: found;
		const { name, spot, before, after } = use;
		if (value === undefined || value === null)
			throw new Error(value === null ? "is null" : "is missing: that call gave no output");
		const isPath = spot === "host" || spot === "path" || spot === "file";
		if (value === "" && (isPath || spot === "query")) throw new Error("is empty, and cannot stand in a URL or a path");
		if (!isPath) return value;
		if (Array.isArray(value) || isJsonObject(value))
			throw new Error("is a list or an object; take a field of it, or give it to each");
		if (!this.isFromResponse(name)) return value;
		const text = textOf(value);
		// A dot that was typed next to the value counts too, as in "..{{1}}".
		const segments = before.replace(/.*[/\\]|.*\}\}/s, "") + text + after.replace(/([/\\]|\{\{).*/s, "");
		if (DOT_SEGMENT.test(spot === "host" ? segments.replace(/[?#].*/s, "") : segments))
			throw new Error("has a . or .. segment, which could lead to another place");
		// The characters on either side count, as in "in/{{1}}" or "{{1}}.env". A dot before the value was not its doing.
		const withEdges = (before.at(-1) ?? "").replace(".", "_") + text + after.charAt(0);
		if (spot === "file" && /(^|[/\\])\./.test(withEdges))
			throw new Error("names a hidden file or folder, which only a typed path may do");
		// This test covers the absolute paths of POSIX too.
		if (spot === "file" && before === "" && (win32.isAbsolute(text) || /^[a-z]:/i.test(text)))
			throw new Error("would make the path absolute");
		return value;
	}
}
