declare global {
	// Node 22 has these, and TypeScript's types do not yet.
	interface JSON {
		rawJSON(text: string): object;
		isRawJSON(value: unknown): boolean;
	}
}

function parseNumbers(text: string, mayChange: RegExp, keep: (source: string, number: number) => unknown): unknown {
	// A reviver makes parsing five times as slow.
	if (!mayChange.test(text)) return JSON.parse(text);
	return JSON.parse(text, (_key, value: unknown, context?: { source?: string }) =>
		typeof value === "number" && context?.source ? keep(context.source, value) : value,
	);
}

/** For scripts: an integer that a number cannot hold comes as the string of its digits. */
export const parseExactly = (text: string) =>
	parseNumbers(text, /\d{16}/, (source, number) =>
		!Number.isSafeInteger(number) && /^-?\d+$/.test(source) ? source : number,
	);

/** For JSON that is to be sent on: JSON.stringify writes each number again exactly as it came. */
export const parseLosslessly = (text: string) =>
	parseNumbers(text, /\d{16}|\d[.eE]|-0/, (source, number) =>
		String(number) === source ? number : JSON.rawJSON(source),
	);

export const isJsonObject = (value: unknown): value is Record<string, unknown> =>
	typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);

export function isJson(text: string): boolean {
	try {
		JSON.parse(text);
		return true;
	} catch {
		return false;
	}
}
