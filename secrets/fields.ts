/** The fields of a result that hold our own words, and no text from a server. */
const OWN_FIELDS = /^(outcome|code|phase|sha256|captured|jqInput)$/;

/** Every string in a value. */
export function stringsIn(value: unknown, strings = new Set<string>()): Set<string> {
	if (typeof value === "string") strings.add(value);
	else if (typeof value === "object" && value !== null)
		for (const item of Object.values(value)) stringsIn(item, strings);
	return strings;
}

/** A copy of a value, with each string changed but for our own. `change` also gets the name of the string's field. */
export function mapText(value: unknown, change: (text: string, field: string) => string, field = ""): unknown {
	if (typeof value === "string") return OWN_FIELDS.test(field) ? value : change(value, field);
	if (Array.isArray(value)) return value.map((item) => mapText(item, change, field));
	if (typeof value !== "object" || value === null) return value;
	return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapText(item, change, key)]));
}
