import { filterNaming } from "../input/walk.ts";
import type { TypedCall } from "./outline.ts";
import { isValueName } from "./values.ts";

/** The names of the values that a call's filters read, and so may pass on: by a placeholder, `$prev` or `$item`. */
export const valuesReadByFilters = ({ given, uses, position }: TypedCall): string[] => [
	...uses.filter(({ spot, name }) => spot === "filter" && isValueName(name, position)).map(({ name }) => name),
	...(filterNaming("prev", given) ? [String(position.index)] : []),
	...(filterNaming("item", given) ? ["item"] : []),
];
