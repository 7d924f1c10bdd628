// From the list in `each` to the items of its rows.
import { fillJson } from "../input/fill.ts";
import { asWritten, isLonePlaceholder, type Met, Placeholders, textOf, type Use } from "../input/placeholders.ts";
import type { ItemLabels } from "../request/context.ts";
import type { Declarations } from "../secrets/declarations.ts";
import { orUndefined } from "../support/errors.ts";
import { isJsonObject, parseLosslessly } from "../support/json.ts";
import { ESCAPE } from "./escape-check.ts";
import type { TypedCall } from "./outline.ts";
import type { Traits } from "./value.ts";
import { type Item, Values, withoutIndexes } from "./values.ts";

export const MAX_ITEMS = 1000;

const IN_EACH = { spot: "other", path: "each" } as const;

type TypedItem = string | object;

/** Only the value of an earlier call can stand in an item. */
const isCallValue = ({ name }: Use, isChain: boolean) => isChain && /^\d+$/.test(name);

export function usesInItems(typed: TypedItem[], isChain: boolean): Use[] {
	const survey = new Placeholders({ get: () => undefined, isActive: (use) => isCallValue(use, isChain) });
	fillJson(typed, IN_EACH, survey);
	return survey.met.filter((use) => isCallValue(use, isChain));
}

/** In an item, the same placeholders look like secrets as in a body. */
const looksSecret = (use: Use, declared: Declarations) => declared.isActive({ ...use, spot: "body" });

/** The placeholders in an item that seem meant as secrets. None is filled, so each would go out as text. */
export function secretsInItem(typed: TypedItem, declared: Declarations): Use[] {
	const isActive = (use: Use) => looksSecret(use, declared);
	const survey = new Placeholders({ get: () => undefined, isActive });
	fillJson(orUndefined(() => asObject(typed)) ?? typed, IN_EACH, survey);
	return survey.met.filter(isActive);
}

export const standsForList = (typed: TypedItem, isChain: boolean) =>
	typeof typed === "string" && isLonePlaceholder(typed) && usesInItems([typed], isChain).length > 0;

/** The schema can show only one type of item, so a model may write an object as a string. Throws if it holds none. */
export function asObject(typed: TypedItem): object {
	const value = typeof typed === "string" ? orUndefined(() => parseLosslessly(typed)) : typed;
	if (!isJsonObject(value))
		throw new Error('must be an object, such as {"id":1}, since the call takes a field of {{item}}');
	return value;
}

/** Whether the call has a placeholder such as `{{item.id}}`. */
export const takesItemFields = ({ uses }: TypedCall) => uses.some(({ name, member }) => name === "item" && member);

/** The items of a call whose `each` needs no earlier value, and so are known before the job starts. */
export function typedItemsOf(call: TypedCall): Item[] | undefined {
	const { each } = call.given;
	if (!each || usesInItems(each, call.position.isChain).length > 0) return undefined;
	return itemsOf(call, new Values([], false));
}

/** Throws with the reason if a value will not do. */
export function itemsOf(call: TypedCall, values: Values): Item[] {
	const { given, declared } = call;
	const { isChain } = values.position;
	const takesFields = takesItemFields(call);
	const items = (given.each ?? []).flatMap((entry): Item[] => {
		const isList = standsForList(entry, isChain);
		const placeholders = new Placeholders({
			isActive: (use) => isCallValue(use, isChain) || looksSecret(use, declared),
			get: (use) =>
				!isCallValue(use, isChain) ? undefined : isList ? { value: values.itemsOf(use) } : values.fillingFor(use),
		});
		const typed = takesFields && !isList ? asObject(entry) : entry;
		const filled = fillJson(typed, IN_EACH, placeholders);
		for (const { fault } of placeholders.met) if (fault) throw new Error(fault);
		const uses = placeholders.met.filter(({ filling }) => filling);
		const sources = uses.map(({ name, member }) => values.traitsOf(name, member));
		if (isList) return (filled as unknown[]).map((value) => ({ ...sources[0], value, isFromResponse: true }));
		const item: Item = {
			value: filled,
			isFromResponse: sources.length > 0,
			isWithheld: sources.some((source) => source.isWithheld),
			...escapesOfItem(typed, uses, sources),
			mayPassOnEscapes: sources.some((source) => source.mayPassOnEscapes),
		};
		return [item];
	});
	if (items.length > MAX_ITEMS) throw new Error(`has ${items.length} items, over the limit of ${MAX_ITEMS}`);
	return items;
}

/** An item keeps its escapes, unless a % that is only text comes with a value, or stands just before one. */
function escapesOfItem(typed: TypedItem, uses: Met[], sources: Traits[]): Traits {
	// We do not look inside a value that is a list or an object, so it counts as plain.
	const isEscaped = ({ filling }: Met) => filling?.escapes !== undefined && typeof filling.value === "string";
	const hasPlainPercent = (use: Met) =>
		/%[\da-f]?$/i.test(use.before) || (!isEscaped(use) && textOf(use.filling?.value).includes("%"));
	if (uses.some(hasPlainPercent))
		return ESCAPE.test(textOf(typed)) || sources.some(({ escapes }) => escapes) ? { escapes: "partly" } : {};
	const escaped = uses.filter(isEscaped).map(asWritten);
	const fieldsIn = (part: unknown, field: string): string[] => {
		if (typeof part === "string") return escaped.some((use) => part.includes(use)) ? [withoutIndexes(field)] : [];
		return Object.entries(part ?? {}).flatMap(([key, inner]) => fieldsIn(inner, `${field}.${key}`));
	};
	return { escapes: "typed", escapedFields: fieldsIn(typed, "") };
}

const WITHHELD = "{{item}}";

/** What the labels of an item may hold in place of secrets. */
export const standInsOf = ({ isWithheld, standIns = [] }: Item) => (isWithheld ? [WITHHELD] : standIns);

export function labelsOf({ value, isWithheld }: Item): ItemLabels {
	if (isWithheld) return { whole: `"${WITHHELD}"`, brief: `"${WITHHELD}"` };
	const brief = isJsonObject(value) ? Object.fromEntries(Object.entries(value).slice(0, 1)) : value;
	return { whole: JSON.stringify(value), brief: JSON.stringify(brief) };
}
