import { type TProperties, type TSchema, Type } from "typebox";
import type { BodyResult, HttpResult } from "../request-types.ts";
import { VIEW_NAMES } from "./schema.ts";

const [text, integer, flag] = [Type.String(), Type.Integer(), Type.Boolean()];
const anyObject = Type.Unsafe({ type: "object" });
const allOptional = (fields: TProperties) => Type.Partial(Type.Object(fields));

const bodyFields = {
	json: Type.Unknown({ description: "Parsed JSON, or jq's one output" }),
	values: Type.Array(Type.Unknown(), { description: "If there are several, or none" }),
	content: Type.String({ description: "Text, whole up to 1 MiB" }),
	encoding: Type.String({ enum: ["utf8", "base64"] }),
	bytes: integer,
	captureTruncated: flag,
	path: text,
	sourcePath: text,
	shape: text,
	matches: integer,
	notice: text,
	errors: text,
	...Object.fromEntries(VIEW_NAMES.map((name) => [`${name}Error`, text])),
} satisfies Partial<Record<keyof BodyResult, TSchema>>;

const resultFields = {
	status: integer,
	url: text,
	headers: Type.Array(Type.Object({ name: text, value: text })),
	notice: text,
	expectFailed: flag,
	captured: Type.Array(text),
	captureError: text,
	attempts: integer,
	pages: integer,
	nextUrl: text,
	nextBody: text,
	nextPage: integer,
	pagesPath: text,
	body: allOptional(bodyFields),
	download: Type.Object({
		saved: flag,
		...allOptional({ path: text, bytes: integer, lines: integer, sha256: text }).properties,
	}),
} satisfies Partial<Record<keyof HttpResult, TSchema>>;

const entry = allOptional({
	...resultFields,
	item: Type.Unknown(),
	ms: integer,
	error: anyObject,
	results: Type.Array(anyObject),
	notSent: integer,
});

/** What a script gets. It names the fields that scripts act on; docs/results.md has them all. */
export const outputSchema = allOptional({
	...resultFields,
	results: Type.Array(entry, { description: "Of chain or each" }),
	notSent: integer,
});
