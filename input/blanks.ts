// Recognises filler: empty values, such as "" or null, that a model writes for fields that it does not mean to use.

import type { Field } from "./fields.ts";

export const isRecord = (value: unknown): value is Record<string, unknown> =>
	typeof value === "object" && value !== null && !Array.isArray(value);

export const propertyOf = ({ properties = {} }: Field, key: string) =>
	Object.hasOwn(properties, key) ? properties[key] : undefined;

export function fromJsonString(value: unknown): unknown {
	if (typeof value !== "string" || !/^\s*[[{]/.test(value)) return value;
	try {
		return JSON.parse(value);
	} catch {
		return value;
	}
}

/**
 * Whether a value is empty: null, "", or a list or group of empty values. With `loosely`, `false`, `0` and an enum's
 * word count as empty too, since a model writes those where it cannot leave a field out.
 */
export function isEmpty(raw: unknown, schema: Field, loosely = false): boolean {
	const value = schema.properties || schema.items ? fromJsonString(raw) : raw;
	if (value === undefined || value === null || value === "") return true;
	if (Array.isArray(value))
		return value.every((item) => isRecord(item) && isEmpty(item, schema.items ?? schema, loosely));
	if (!isRecord(value))
		return loosely && (value === false || value === 0 || schema.enum?.includes(String(value)) === true);
	const isBlank = (key: string) =>
		value[key] === null || value[key] === "" || (value[key] === 0 && propertyOf(schema, key)?.type === "integer");
	const lacksRequired = schema.required?.some(isBlank) === true;
	return Object.entries(value).every(([key, child]) => {
		const property = propertyOf(schema, key);
		return property !== undefined && isEmpty(child, property, loosely || lacksRequired);
	});
}
