// The schema that a model is shown. It is paid for on every turn, so it has no marks, and the groups that are seldom used
// are described in a line each. The full schema still checks every call.
import { type TObject, type TSchema, Type } from "typebox";
import type { Field } from "./fields.ts";
import { CALL } from "./schema.ts";

function lineOf({ properties, items, enum: words, description }: Field): string {
	if (items) return `[${lineOf(items)}]`;
	if (!properties) return words?.join("|") ?? description ?? "";
	const fields = Object.entries(properties).map(([name, property]) =>
		[name, lineOf(property)].filter(Boolean).join(":"),
	);
	return `{${fields.join()}}`;
}

function shown(field: Field): TSchema {
	const { type, enum: words, items, properties, required = [], description } = field;
	const about = description ? { description } : {};
	if (field.isOpen) return Type.Unsafe({ type, description: lineOf(field).slice(1, -1) });
	// Codex drops the description of a list's items, so the list itself has it.
	if (items?.isOpen) return Type.Array(Type.Unsafe({ type: items.type }), { description: lineOf(field) });
	if (items) return Type.Array(shown(items), about);
	if (!properties) return Type.Unsafe({ type, ...(words && { enum: words }), ...about });
	const entries = Object.entries(properties).map(([name, property]) => [
		name,
		required.includes(name) ? shown(property) : Type.Optional(shown(property)),
	]);
	return Type.Object(Object.fromEntries(entries), about);
}

function forReading(field: Field): Field {
	if (!field.properties) return field;
	const kept = Object.entries(field.properties).filter(([, property]) => !property.needsWriting);
	return { ...field, properties: Object.fromEntries(kept.map(([name, property]) => [name, forReading(property)])) };
}

export const shownSchema = shown(CALL) as TObject;

export const readOnlySchema = () => shown(forReading(CALL)) as TObject;
