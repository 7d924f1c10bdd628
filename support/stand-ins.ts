// A saved body has a stand-in, such as {{token}}, in place of each secret. Sent on as data, that would store a false value.

const ANY_STAND_IN = /\{\{\w[^{}"\n]*\}\}|\[hidden\]|\[cookie:[\w.-]*\]/g;

/** For a file that says that secrets were hidden in it, and not by which stand-ins. */
export const likelyStandIns = (text: string) => [...new Set(text.match(ANY_STAND_IN))];

/** Those of these stand-ins that the text holds, also as Markdown or a filter may have written them. */
export function standInsIn(text: string, standIns: string[] = []): string[] {
	const plain = standIns.length > 0 ? text.replaceAll("\\", "").toLowerCase() : "";
	return standIns.filter((standIn) => plain.includes(standIn.toLowerCase()));
}

export const hiddenTextRefusal = (standIn: string) =>
	`holds ${standIn}, which stands for a secret that was hidden when the body was saved; fetch the original in the same chain`;
