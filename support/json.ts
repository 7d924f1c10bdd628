/** JSON.parse, but an integer that a number cannot hold comes as the string of its digits. */
export const parseExactly = (text: string): object =>
	JSON.parse(text, (_key, value: unknown, context?: { source?: string }) =>
		typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source ?? "")
			? context?.source
			: value,
	);
