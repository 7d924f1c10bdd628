import { filterNaming } from "../input/walk.ts";
import type { TypedCall } from "./outline.ts";
import { isValueName } from "./values.ts";

/** The names of the values that a call's filters read, and so may pass on: by a placeholder, `$prev` or `$item`. */
export const valuesReadByFilters = ({ given, uses, position }: TypedCall): string[] => [
	...uses.filter(({ spot, name }) => spot === "filter" && isValueName(name, position)).map(({ name }) => name),
	...(filterNaming("prev", given) ? [String(position.index)] : []),
	...(filterNaming("item", given) ? ["item"] : []),
];

/** Those whose escapes may end up in the call's own value. Only `response.jq` makes that, and `@urid` undoes them. */
export function valuesPassedOn(call: TypedCall): string[] {
	const { url, response: { jq } = {} } = call.given;
	if (!jq) return [];
	const undecoded = jq.replace(/\$(item|prev)[\w.]*\s*\|\s*@urid/g, "");
	const uses = call.uses.filter(({ path }) => path === "response.jq");
	return valuesReadByFilters({ ...call, given: { url, response: { jq: undecoded } }, uses });
}
