// Which of a jq filter's text is percent-encoded already. The output cannot tell: `a%20b` may be what `@uri` made of
// "a b", or the name of a file. So text counts as escaped only if the filter's last step shows that all of it is.
import { isGroup, splitAt, type Term, termsOf } from "./filter-terms.ts";

export interface Escapes {
	/** With `partly`, the filter has `@uri`, but some of its output may not have gone through it. */
	escapes?: "escaped" | "partly";
	/** The fields that are escaped whole, such as `.a` in `{a: (.a | @uri), b}`. A list's indexes are left out. */
	escapedFields?: string[];
}

export function escapesOf(filter: string): Escapes {
	const terms = termsOf(filter);
	if (!hasUri(terms)) return {};
	return isEscaped(terms) ? { escapes: "escaped" } : { escapes: "partly", escapedFields: escapedFieldsOf(terms) };
}

const hasUri = (terms: Term[]): boolean =>
	terms.some((term) => (typeof term === "string" ? term === "@uri" : hasUri(term.terms)));

/** The functions whose outputs are just those of the filter that they are given. */
const RELAY = /^(map|first|last|limit)$/;

/** The filter inside `( )`, `[ ]` or such a function, if the step is only that. */
function innerOf(step: Term[]): Term[] | undefined {
	const [inner, ...rest] = typeof step[0] === "string" && RELAY.test(step[0]) ? step.slice(1) : step;
	return isGroup(inner, "([") && rest.length === 0 ? inner.terms : undefined;
}

/** A string that is typed in the filter counts as escaped, since its author chose each character. */
function isEscaped(terms: Term[]): boolean {
	const steps = splitAt(terms, "|");
	// `join` adds only its separator to what the step before it gave.
	const [name, separator, ...rest] = steps.at(-1) ?? [];
	const joins = name === "join" && isGroup(separator, "(") && rest.length === 0 && isEscaped(separator.terms);
	return splitAt(steps.at(joins ? -2 : -1) ?? [], "+", ",").every(isEscapedPiece);
}

/** A % that begins no escape, or one that a placeholder brought into a string, where all data is written as `\uXXXX`. */
const PLAIN_PERCENT = /%(?![\da-f]{2})|\\u0025/i;

function isEscapedPiece(piece: Term[]): boolean {
	const [first, second] = piece;
	if (piece.some((term) => isGroup(term, '"') && PLAIN_PERCENT.test(term.text))) return false;
	if (first === "@uri") return piece.length === (isGroup(second, '"') ? 2 : 1);
	if (isGroup(first, '"')) return piece.length === 1 && first.terms.every((part) => isEscaped([part]));
	const inner = innerOf(first === "map_values" ? piece.slice(1) : piece);
	return inner !== undefined && isEscaped(inner);
}

function escapedFieldsOf(terms: Term[]): string[] {
	const steps = splitAt(terms, "|");
	const last = steps.at(-1) ?? [];
	const inner = innerOf(last);
	if (inner) return escapedFieldsOf(inner);
	if (last.length === 1 && isGroup(last[0], "{"))
		return splitAt(last[0].terms, ",").flatMap(([key = "", , ...value]) => escapedAt(`.${nameIn(key)}`, value));
	// Each of the last steps may set fields, as in `.a |= @uri | .b = (.c | @uri)`, and leaves the others as they were.
	const assigned = steps.map(fieldsEscapedBy);
	return assigned.slice(assigned.findLastIndex((fields) => fields.length === 0) + 1).flat();
}

/** What is escaped of a field that this filter sets: all of it, some fields in it, or nothing. */
const escapedAt = (field: string, value: Term[]) =>
	isEscaped(value) ? [field] : escapedFieldsOf(value).map((inner) => field + inner);

/** The fields of `.a |= @uri`, `.rows[].a |= @uri` or `(.a, .b) |= @uri`. A step that sets nothing gives none. */
function fieldsEscapedBy(step: Term[]): string[] {
	const [targets = [], value] = splitAt(step, "|=", "=");
	if (!value) return [];
	const fields = splitAt(innerOf(targets) ?? targets, ",").map((target) => target.map(nameIn).join(""));
	return fields.flatMap((field) => escapedAt(field.replace(/\.?\[\]/g, ""), value));
}

const nameIn = (term: Term) => (typeof term === "string" ? term : term.text.replace(/^"|"$/g, ""));
