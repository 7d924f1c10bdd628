// The TypeBox builders of the schema. Beside its type, a field carries marks that tell the rest of the tool how to treat
// it, so that no other list of fields is needed. A model never sees the marks.
import { type TProperties, type TSchema, Type } from "typebox";

/** How the placeholders in a string are filled. `input/fill.ts` has the rule for each. */
export type FillRule =
	| "literal"
	| "text"
	| "credential"
	| "url"
	| "target"
	| "query"
	| "header"
	| "cookie"
	| "json"
	| "bodyText"
	| "bodyPiece"
	| "formValue"
	| "partContent"
	| "file"
	| "base64File"
	| "checksum"
	| "filter";

/** What a call does with a file that it names. An `upload` is sent, while a file to `read` only shapes the request. */
export type FileUse = "upload" | "read" | "write" | "socket";

export interface Marks {
	description?: string;
	fill?: FillRule;
	file?: FileUse;
	/** Whether it is a jq filter. */
	isJq?: boolean;
	/** Whether `""` or `[]` is a real value here. Elsewhere it is filler, and means that the field is not given. */
	keepsEmpty?: boolean;
	zeroIsFiller?: boolean;
	/** For a group with a `type`: the fields of each type. The first is required. */
	fieldsByType?: Record<string, string[]>;
	/** Whether a model is shown this group as one line of text, which is cheaper for one that is seldom used. */
	isOpen?: boolean;
	/** Whether it is of use only for a write, a download or a jar. A read-only tool does not show it. */
	needsWriting?: boolean;
	/**
	 * The flag that gives curl this value, or `true` if `cli/curl-line.ts` translates it, with all that is inside it. Any
	 * other field gets a comment that curl cannot do it.
	 */
	curl?: string | true;
}

/** Any part of the schema, for code that walks it. */
export interface Field extends Marks {
	type: string;
	enum?: readonly string[];
	items?: Field;
	properties?: Record<string, Field>;
	required?: string[];
}

/** A string must say how it is filled, so that a new field cannot send `{{name}}` as text by oversight. */
export const string = (fill: FillRule, marks?: Marks) => Type.String({ fill, ...marks });

export const oneOf = <const Words extends readonly string[]>(words: Words, marks?: Marks) =>
	Type.Unsafe<Words[number]>(Type.String({ enum: words, ...marks }));

export const anyObject = (marks?: Marks) => Type.Unsafe<object>({ type: "object", ...marks });

/** An object whose `type` decides which of its other fields it takes. */
export function typed<const Kind extends string, Fields extends TProperties>(
	fieldsByType: Record<Kind, NoInfer<keyof Fields & string>[]>,
	fields: Fields,
	marks?: Marks,
) {
	return Type.Object({ type: oneOf(Object.keys(fieldsByType) as Kind[]), ...fields }, { fieldsByType, ...marks });
}

// Most fields are optional, so those have short names.
export const text = (fill: FillRule, marks?: Marks) => Type.Optional(string(fill, marks));
export const file = (use: FileUse, marks?: Marks) => text("file", { file: use, ...marks });
export const integer = (marks?: Marks) => Type.Optional(Type.Integer({ ...marks }));
export const limit = (marks?: Marks) => integer({ zeroIsFiller: true, ...marks });
export const flag = (marks?: Marks) => Type.Optional(Type.Boolean({ ...marks }));
export const list = <Item extends TSchema>(items: Item, marks?: Marks) =>
	Type.Optional(Type.Array(items, { ...marks }));
export const group = <Fields extends TProperties>(fields: Fields, marks?: Marks) =>
	Type.Optional(Type.Object(fields, { ...marks }));
export const choice = <const Words extends readonly string[]>(words: Words, marks?: Marks) =>
	Type.Optional(oneOf(words, marks));
