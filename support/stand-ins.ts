// A saved body has a stand-in, such as {{token}}, in place of each secret. Sent on as data, that would store a false value.
import { base64FormsOf } from "./base64.ts";
import { percentEncode } from "./url.ts";

/** The stand-in for a credential that has no name. */
export const HIDDEN = "[hidden]";

const ANY_STAND_IN = /\{\{\w[^{}"\n]*\}\}|\[hidden\]|\[cookie:[\w.-]*\]/g;

/** For a file that says that secrets were hidden in it, and not by which stand-ins. */
export const likelyStandIns = (text: string) => [...new Set(text.match(ANY_STAND_IN))];

/** Those of these stand-ins that the text holds, also as Markdown or a filter such as `@uri` or `@base64` writes them. */
export function standInsIn(text: string, standIns: string[] = []): string[] {
	const plain = standIns.length > 0 ? text.replaceAll("\\", "").toLowerCase() : "";
	return standIns.filter(
		(standIn) =>
			[standIn, percentEncode(standIn)].some((form) => plain.includes(form.toLowerCase())) ||
			base64FormsOf(Buffer.from(standIn)).some(({ digits }) => text.includes(digits)),
	);
}

export const hiddenTextRefusal = (standIn: string) =>
	`holds ${standIn}, which stands for a secret that was hidden when the body was saved; fetch the original in the same chain`;
