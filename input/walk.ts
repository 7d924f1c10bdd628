// Finds the fields of a call by their marks in the schema.
import { isRecord } from "./blanks.ts";
import type { Field, FileUse } from "./fields.ts";
import { CALL, type HttpInput } from "./schema.ts";

/** A value of a call, and where it stands. */
export interface Found {
	value: unknown;
	field: Field;
	/** As an issue gives it, such as `headers[0].value`. */
	path: string;
	/** The objects that it is inside, the nearest first. */
	groups: Record<string, unknown>[];
}

/** A copy of the call, with each value changed that has no fields of its own. */
export function mapLeaves(input: HttpInput, change: (leaf: Found) => unknown): HttpInput {
	function map(found: Found): unknown {
		const { value, field, path, groups } = found;
		const { items, properties } = field;
		if (items && Array.isArray(value))
			return value.map((item, index) => map({ value: item, field: items, path: `${path}[${index}]`, groups }));
		if (!properties || !isRecord(value)) return change(found);
		const given = Object.entries(properties).filter(([key]) => value[key] !== undefined);
		const inside = [value, ...groups];
		return Object.fromEntries(
			given.map(([key, child]) => [
				key,
				map({ value: value[key], field: child, path: path ? `${path}.${key}` : key, groups: inside }),
			]),
		);
	}
	return map({ value: input, field: CALL, path: "", groups: [] }) as HttpInput;
}

export function stringsIn(input: HttpInput): (Found & { value: string })[] {
	const found: (Found & { value: string })[] = [];
	mapLeaves(input, ({ value, ...place }) => typeof value === "string" && found.push({ value, ...place }));
	return found;
}

/** Every file that a call names, but for those of its secrets. */
export const filesIn = (input: HttpInput): { path: string; file: string; use: FileUse }[] =>
	stringsIn(input).flatMap(({ path, value, field }) => (field.file ? { path, file: value, use: field.file } : []));

export const filtersIn = (input: HttpInput) => stringsIn(input).filter(({ field }) => field.isJq);

/** The first filter of the call that names this jq variable. */
export const filterNaming = (variable: "prev" | "item", input: HttpInput) =>
	filtersIn(input).find(({ value }) => new RegExp(`\\$${variable}\\b`).test(value));
