export function clip(text: string, length: number): string {
	return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
}

export const joinNotices = (...notices: (string | false | undefined)[]) => notices.filter(Boolean).join("; ");

/** Cuts `notice` and each field that gives a reason, such as `jqError`. They can quote a server's text at any length. */
export function clipNotices<Fields extends object>(fields: Fields, length = 400): Fields {
	const clipped = { ...fields } as Record<string, string | undefined>;
	for (const name in clipped) {
		const text = (name.endsWith("Error") || name === "notice" || name === "errors") && clipped[name];
		if (text) clipped[name] = clip(text, name === "notice" ? length * 3 : length);
	}
	return clipped as Fields;
}

export const jsonEscape = (text: string) => JSON.stringify(text).slice(1, -1);

export const unicodeEscape = (text: string) =>
	text.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
