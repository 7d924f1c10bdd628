import { Issues } from "../support/issues.ts";
import { refusal } from "../support/tool-error.ts";
import { type HttpInput, inputSchema } from "./schema.ts";

interface Schema {
	type: string | string[];
	enum?: string[];
	items?: Schema;
	properties?: Record<string, Schema>;
	required?: string[];
}

/** Where a value stands: `path` for messages, and `field`, the path without indexes, for the tables below. */
interface Place {
	path: string;
	field: string;
	issues: Issues;
}

const MAX_JSON_DEPTH = 200;

const CONTENT_FIELDS = { text: ["value"], base64: ["value"], file: ["path"] };

/** The fields of each `type`. The first is required. */
const FIELDS_BY_TYPE: Record<string, Record<string, string[]>> = {
	body: {
		...CONTENT_FIELDS,
		json: ["value"],
		form: ["entries"],
		multipart: ["parts", "boundary", "lineEnding", "closeBoundary"],
	},
	"body.parts.content": CONTENT_FIELDS,
	auth: { basic: ["username", "password"], bearer: ["token"] },
};

const KEEPS_EMPTY_STRING = new Set(["value", "filename", "username", "password"]);
const KEEPS_EMPTY_LIST = new Set(["body.entries", "body.parts", "body.parts.rawHeaderLines", "response.headers"]);

const TEXT_BODY_INSTEAD = 'or send the exact JSON as {"type":"text","value":"…"} with a Content-Type header';
const ROUNDED = "is an integer above 2^53, so it was rounded before it arrived; write it as a string";

/**
 * Turns arguments as models write them into clean input, or throws every fault of shape at once. Pi's own check would
 * coerce them (null to "null", 3.9 to 3) and echo them, credentials included. Clean input comes back unchanged.
 */
export function readInput(args: unknown): HttpInput {
	const issues = new Issues();
	const parsed = fromJsonString(args);
	const input = readGroup(isRecord(parsed) ? parsed : {}, inputSchema as unknown as Schema, {
		path: "",
		field: "",
		issues,
	});
	const fault = issues.toFault();
	if (fault) throw refusal(fault);
	return input as HttpInput;
}

function read(value: unknown, schema: Schema, place: Place): unknown {
	if (place.field === "response.headers") return readHeaderSelection(value, schema, place);
	switch (schema.type) {
		case "object":
			return readGroup(fromJsonString(value), schema, place);
		case "array":
			return readList(fromJsonString(value), schema, place);
		case "integer":
			return readInteger(value, place);
		case "boolean":
			return readBoolean(value, place);
		default:
			return readString(value, schema, place);
	}
}

function readGroup(value: unknown, schema: Schema, place: Place): unknown {
	const { issues } = place;
	if (!isRecord(value)) return issues.add(place.path, `must be an object: ${formOf(schema)}`);
	const properties = schema.properties ?? {};
	const types = FIELDS_BY_TYPE[place.field];
	const type = typeof value.type === "string" ? value.type.toLowerCase() : "";
	const ownFields = types && Object.hasOwn(types, type) ? types[type] : undefined;
	const group: Record<string, unknown> = {};

	for (const [key, raw] of Object.entries(value)) {
		if (raw === undefined) continue;
		const child = enter(place, key);
		const property = Object.hasOwn(properties, key) ? properties[key] : undefined;
		if (!property) {
			issues.add(child.path, `unknown field; the form is ${formOf(schema)}`);
		} else if (types && key !== "type" && !ownFields?.includes(key)) {
			if (ownFields && !isEmpty(raw, property))
				issues.add(child.path, `type "${type}" takes only ${ownFields.join(", ")}`);
		} else if (child.field === "body.value" && type === "json") {
			group[key] = readJsonBody(raw, child);
		} else if (!isEmpty(raw, property) || keepsEmpty(raw, key, child.field)) {
			group[key] = read(raw, property, child);
		}
	}

	for (const key of [...(schema.required ?? []), ...(ownFields?.slice(0, 1) ?? [])]) {
		if (key in group) continue;
		const hint = key === "value" ? 'write "" for an empty one' : `the form is ${formOf(schema)}`;
		issues.add(enter(place, key).path, place.path ? `is required; ${hint}` : "is required");
	}
	return group;
}

function readList(value: unknown, schema: Schema, place: Place): unknown {
	const itemSchema = schema.items ?? { type: "string" };
	const isLoneItem = itemSchema.type !== "object" && typeof value !== "object";
	const items = isLoneItem ? [value] : value;
	if (!Array.isArray(items)) return place.issues.add(place.path, `must be a list: ${formOf(schema)}`);
	return items.map((item, index) => read(item, itemSchema, { ...place, path: `${place.path}[${index}]` }));
}

function readHeaderSelection(value: unknown, schema: Schema, place: Place): unknown {
	const names = readList(fromJsonString(value), schema, { ...place, field: "" });
	const word = String(names).toLowerCase();
	if (word === "all" || word === "true") return "all";
	return word === "none" || word === "false" ? "none" : names;
}

function readString(value: unknown, schema: Schema, { path, field, issues }: Place): unknown {
	if (typeof value === "number" && !(Math.abs(value) <= Number.MAX_SAFE_INTEGER)) return issues.add(path, ROUNDED);
	if (typeof value !== "string" && typeof value !== "number" && typeof value !== "boolean") {
		return issues.add(path, field === "body.value" ? 'must be a string, unless type is "json"' : "must be a string");
	}
	if (!schema.enum) return String(value);
	const word = String(value).toLowerCase();
	return schema.enum.includes(word) ? word : issues.add(path, `must be ${formOf(schema)}`);
}

function readInteger(value: unknown, { path, issues }: Place): unknown {
	const number = typeof value === "string" && /^\s*-?\d+(\.0*)?\s*$/.test(value) ? Number(value) : value;
	return Number.isSafeInteger(number) ? number : issues.add(path, "must be a whole number below 2^53, such as 5000");
}

function readBoolean(value: unknown, { path, issues }: Place): unknown {
	if (typeof value === "boolean") return value;
	const word = typeof value === "string" ? value.toLowerCase() : undefined;
	return word === "true" || word === "false" ? word === "true" : issues.add(path, "must be true or false");
}

function readJsonBody(value: unknown, { path, issues }: Place): unknown {
	if (typeof value === "string" && fromJsonString(value) !== value) {
		return issues.add(path, `is JSON inside a string; give the object or array itself, ${TEXT_BODY_INSTEAD}`);
	}
	const trail: (string | number)[] = [];
	const check = (item: unknown): boolean => {
		if (typeof item === "number" && isRounded(item)) {
			const steps = trail.map((step) => (typeof step === "number" ? `[${step}]` : `.${step}`));
			issues.add(path + steps.join(""), `${ROUNDED}, ${TEXT_BODY_INSTEAD}`);
		}
		if (typeof item !== "object" || item === null) return true;
		if (trail.length === MAX_JSON_DEPTH) return false;
		for (const [key, child] of Array.isArray(item) ? item.entries() : Object.entries(item)) {
			trail.push(key);
			if (!check(child)) return false;
			trail.pop();
		}
		return true;
	};
	if (!check(value)) issues.add(path, `is nested over ${MAX_JSON_DEPTH} levels deep; flatten it, ${TEXT_BODY_INSTEAD}`);
	return value;
}

/** From 10^21 up a number prints with an exponent, and so reads as the float that it is. */
function isRounded(number: number): boolean {
	const size = Math.abs(number);
	return !Number.isFinite(size) || (size > Number.MAX_SAFE_INTEGER && size < 1e21);
}

/** Whether a model filled in a field only because the schema has it. */
function isEmpty(raw: unknown, schema: Schema): boolean {
	const value = schema.type === "object" || schema.items?.type ? fromJsonString(raw) : raw;
	if (value === undefined || value === null || value === "") return true;
	if (Array.isArray(value)) return value.length === 0;
	const { properties = {} } = schema;
	const isEmptyField = ([key, child]: [string, unknown]) => {
		const property = Object.hasOwn(properties, key) ? properties[key] : undefined;
		return property !== undefined && isEmpty(child, property);
	};
	return isRecord(value) && Object.entries(value).every(isEmptyField);
}

function keepsEmpty(raw: unknown, key: string, field: string): boolean {
	if (raw === "") return KEEPS_EMPTY_STRING.has(key) && field !== "cookies.value";
	const value = fromJsonString(raw);
	// A group stays for the sake of a list in it only if that list needs no `type` beside it.
	if (field === "response" && isRecord(value)) return keepsEmpty(value.headers, "headers", "response.headers");
	return KEEPS_EMPTY_LIST.has(field) && Array.isArray(value);
}

function fromJsonString(value: unknown): unknown {
	if (typeof value !== "string" || !/^\s*[[{]/.test(value)) return value;
	try {
		return JSON.parse(value);
	} catch {
		return value;
	}
}

function enter({ path, field, issues }: Place, key: string): Place {
	return { path: path ? `${path}.${key}` : key, field: field ? `${field}.${key}` : key, issues };
}

function formOf(schema: Schema): string {
	if (schema.enum) return schema.enum.map((word) => `"${word}"`).join("|");
	if (schema.items) return `[${formOf(schema.items)}]`;
	if (!schema.properties) return String(schema.type);
	const fields = Object.entries(schema.properties).map(([key, property]) => {
		if (!schema.required?.includes(key)) return `${key}?`;
		return `${key}: ${property.properties ? "{…}" : formOf(property)}`;
	});
	return `{${fields.join(", ")}}`;
}

function isRecord(value: unknown): value is Record<string, unknown> {
	return typeof value === "object" && value !== null && !Array.isArray(value);
}
