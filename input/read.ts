import { isSessionName } from "../support/credentials.ts";
import { Issues } from "../support/issues.ts";
import { fromJsonString, isEmpty, isRecord, propertyOf } from "./blanks.ts";
import { checkJsonText, checkJsonValue, ROUNDED, settleBodyValue } from "./body-value.ts";
import type { Field } from "./fields.ts";
import { CALL, type HttpInput } from "./schema.ts";

/** Where a value stands: `path` for messages, and `field`, the path without indexes, to tell which field it is. */
interface Position {
	path: string;
	field: string;
	issues: Issues;
}

const MAX_CHAIN = 20;

/**
 * Normalises a model's arguments: drops filler, and reads "5" as 5. The input is usable only if there are no issues.
 * Checking it a second time changes nothing.
 */
export function checkInput(args: unknown): { input: HttpInput; issues: Issues } {
	const issues = new Issues();
	const input = readCall(args, issues);
	if ((input.chain?.length ?? 0) > MAX_CHAIN)
		issues.add("chain", `has over ${MAX_CHAIN} calls; for one call with many values, use each`);
	if (hasOnlyEmptyCalls(input)) return { input, issues };
	input.chain &&= input.chain.map((given, index) => {
		const own = new Issues();
		const call = readCall(given, own);
		if (call.chain) own.add("chain", "cannot be nested; list all the calls in the first chain");
		for (const { path, message, code } of own.list) issues.add(`chain[${index}].${path}`, message, code);
		return call;
	});
	return { input, issues };
}

const isEmptyObject = (value: unknown) => isRecord(value) && Object.keys(value).length === 0;

/** Some models can write an open object only as `{}`. The call is then made alone, with a notice. */
export const hasOnlyEmptyCalls = ({ chain }: HttpInput) => chain?.every(isEmptyObject) === true;

function readCall(args: unknown, issues: Issues): HttpInput {
	const parsed = fromJsonString(args);
	const root = { path: "", field: "", issues };
	const input = readGroup(isRecord(parsed) ? withoutBlankBody(parsed) : {}, CALL, root) as HttpInput;
	if (input.session !== undefined && !isSessionName(input.session))
		issues.add("session", "must be 1 to 64 letters, digits, _ and -");
	if (input.body?.type === "json" && input.body.text !== undefined) checkJsonText(input.body.text, issues);
	if (/^\s*\d+\s*$/.test(input.expect ?? ""))
		issues.add("expect", `is a jq filter, and a number always holds; write $status==${input.expect}`);
	// An empty list means no requests, unless the call has no use for an item.
	if (input.each?.length === 0 && !/\{\{item\b|\$item\b/.test(JSON.stringify({ ...input, chain: [] })))
		delete input.each;
	if (isRecord(parsed) && parsed.each === null && needsItem(input))
		issues.add("each", "is null, but the call has {{item}}; give a list");
	return input;
}

/** Inside a longer text, `{{item}}` may belong to a template that is being sent. In a URL or as a whole field it does not. */
const needsItem = (call: HttpInput) =>
	/\{\{item\b/.test(call.url) || /"\{\{item\b[^{}]*\}\}"/.test(JSON.stringify({ ...call, chain: [] }));

function read(value: unknown, schema: Field, at: Position): unknown {
	if (at.field === "response.headers") return readHeaderSelection(value, schema, at);
	// Each call of a chain is read by itself, once the list is known.
	if (at.field === "chain" && schema.type === "object")
		return isRecord(fromJsonString(value))
			? value
			: (at.issues.add(at.path, "must be an object: a call, such as {url: string}") ?? { url: "/" });
	if (at.field === "each" && schema.type === "string" && isRecord(value)) {
		checkJsonValue(value, at.path, at.issues);
		return value;
	}
	switch (schema.type) {
		case "object":
			return readGroup(fromJsonString(value), schema, at);
		case "array":
			return readList(fromJsonString(value), schema, at);
		case "integer":
			return readInteger(value, at);
		case "boolean":
			return readBoolean(value, at);
		default:
			return readString(value, schema, at);
	}
}

function readGroup(given: unknown, schema: Field, at: Position): unknown {
	const { issues } = at;
	if (!isRecord(given)) return issues.add(at.path, `must be an object: ${formOf(schema)}`);
	const { type, ownFields } = typeOf(given, schema);
	const value = at.field === "body" ? settleBodyValue(given, type, issues) : given;
	const group: Record<string, unknown> = {};
	const unknown = Object.keys(value).filter((key) => value[key] !== undefined && !propertyOf(schema, key));
	if (at.field === "body" && unknown.length > 0 && !ownFields)
		return issues.add(at.path, 'needs a type; for JSON write {"type":"json","value":{…}}');
	// The form is long, so it is given once.
	for (const [index, key] of unknown.entries())
		issues.add(enter(at, key).path, index === 0 ? `unknown field; the form is ${formOf(schema)}` : "unknown field");

	for (const [key, raw] of Object.entries(value)) {
		const property = propertyOf(schema, key);
		if (raw === undefined || !property) continue;
		const child = enter(at, key);
		if (schema.fieldsByType && key !== "type" && !ownFields?.includes(key)) {
			if (ownFields && !isEmpty(raw, property, true))
				issues.add(
					child.path,
					`type "${type}" takes ${ownFields.length > 0 ? `only ${ownFields.join(", ")}` : "no other field"}`,
				);
		} else if (child.field === "body.value") {
			group[key] = raw;
		} else if (!isFiller(raw, property, child, value) || keepsEmpty(raw, property)) {
			group[key] = read(raw, property, child);
		}
	}

	for (const key of [...(schema.required ?? []), ...(ownFields?.slice(0, 1) ?? [])]) {
		if (key in group || (key === "value" && "text" in group)) continue;
		const mayBeEmpty = (key === "value" || key === "text") && type !== "json";
		const hint = mayBeEmpty ? 'write "" for an empty one' : `the form is ${formOf(schema)}`;
		issues.add(enter(at, key).path, at.path && unknown.length === 0 ? `is required; ${hint}` : "is required");
	}
	return group;
}

function typeOf(group: Record<string, unknown>, { fieldsByType: types }: Field) {
	const type = typeof group.type === "string" ? group.type.toLowerCase() : "";
	return { type, ownFields: types && Object.hasOwn(types, type) ? types[type] : undefined };
}

/** Drops an empty body if the method is given as GET, HEAD or blank. Otherwise an empty body is meant, and is sent. */
function withoutBlankBody(call: Record<string, unknown>): Record<string, unknown> {
	const { body, ...rest } = call;
	const takesNoBody = "method" in call && /^(get|head|null|)$/i.test(String(call.method));
	// The JSON 0, false or [null] is a value, and no model's idea of an empty object.
	const hasValue =
		isRecord(body) &&
		body.type === "json" &&
		!isRecord(body.value) &&
		![undefined, null, ""].includes(body.value as string);
	return takesNoBody && !hasValue && isEmpty(body, propertyOf(CALL, "body") ?? CALL, true) ? rest : call;
}

function isFiller(raw: unknown, schema: Field, { field }: Position, siblings: Record<string, unknown>): boolean {
	if (raw === 0 && field === "redirect.max") return Object.values(siblings).some((each) => String(each) === "");
	if (field === "chain" && Array.isArray(raw))
		return !raw.some(isEmptyObject) && isEmpty(raw, { type: "array", items: CALL });
	if (raw === 0) return schema.zeroIsFiller === true;
	if (raw === false && field === "headers.keep") return true;
	if (!isRecord(raw)) return isEmpty(raw, schema);
	// A group with a `type` is filler too when the field which that type requires is there, and empty.
	const { type, ownFields: [key = ""] = [] } = typeOf(raw, schema);
	const hasEveryField = Object.keys(raw).length === Object.keys(schema.properties ?? {}).length;
	const isBlankAuth = field === "auth" && (type === "none" ? hasEveryField : key in raw);
	return isEmpty(raw, schema, isBlankAuth || (raw[key] === "" && !propertyOf(schema, key)?.keepsEmpty));
}

function keepsEmpty(raw: unknown, schema: Field): boolean {
	const value = schema.type === "string" ? raw : fromJsonString(raw);
	// Keep `response: {headers: []}`, which asks for no headers, although the group looks empty.
	const headers = propertyOf(schema, "headers");
	if (headers && isRecord(value)) return keepsEmpty(value.headers, headers);
	return schema.keepsEmpty === true && (schema.items ? Array.isArray(value) : value === "");
}

function readList(value: unknown, schema: Field, at: Position): unknown {
	const itemSchema = schema.items ?? { type: "string" };
	const isLoneItem = itemSchema.type !== "object" && typeof value !== "object";
	const items = isLoneItem ? [value] : value;
	if (!Array.isArray(items)) return at.issues.add(at.path, `must be a list: ${formOf(schema)}`);
	// An item, a call of a chain or a part is never filler, since leaving it out would change what is sent.
	const mayBeFiller = itemSchema.properties && !itemSchema.isOpen;
	return items.flatMap((item, index) =>
		mayBeFiller && isRecord(item) && isEmpty(item, itemSchema)
			? []
			: [read(item, itemSchema, { ...at, path: `${at.path}[${index}]` })],
	);
}

function readHeaderSelection(value: unknown, schema: Field, at: Position): unknown {
	const names = readList(fromJsonString(value), schema, { ...at, field: "" });
	const word = String(names).toLowerCase();
	if (word === "all" || word === "true") return ["all"];
	return word === "none" || word === "false" ? ["none"] : names;
}

function readString(value: unknown, schema: Field, { path, issues }: Position): unknown {
	if (typeof value === "number" && !(Math.abs(value) <= Number.MAX_SAFE_INTEGER)) return issues.add(path, ROUNDED);
	if (typeof value !== "string" && typeof value !== "number" && typeof value !== "boolean") {
		return issues.add(path, "must be a string");
	}
	if (!schema.enum) return String(value);
	const word = String(value).toLowerCase();
	return schema.enum.includes(word) ? word : issues.add(path, `must be ${formOf(schema)}`);
}

function readInteger(value: unknown, { path, issues }: Position): unknown {
	const number = typeof value === "string" && /^\s*-?\d+(\.0*)?\s*$/.test(value) ? Number(value) : value;
	return Number.isSafeInteger(number) ? number : issues.add(path, "must be a whole number below 2^53, such as 5000");
}

function readBoolean(value: unknown, { path, issues }: Position): unknown {
	if (typeof value === "boolean") return value;
	const word = typeof value === "string" ? value.toLowerCase() : undefined;
	return word === "true" || word === "false" ? word === "true" : issues.add(path, "must be true or false");
}

function enter({ path, field, issues }: Position, key: string): Position {
	return { path: path ? `${path}.${key}` : key, field: field ? `${field}.${key}` : key, issues };
}

function formOf(schema: Field): string {
	if (schema.enum) return schema.enum.map((word) => `"${word}"`).join("|");
	if (schema.items) return `[${formOf(schema.items)}]`;
	if (!schema.properties) return String(schema.type);
	const fields = Object.entries(schema.properties).map(([key, property]) => {
		if (!schema.required?.includes(key)) return `${key}?`;
		return `${key}: ${property.properties ? "{…}" : formOf(property)}`;
	});
	return `{${fields.join(", ")}}`;
}
