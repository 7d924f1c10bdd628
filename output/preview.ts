import { startOfText } from "../support/utf8.ts";

const GAP = "\n…\n";

/** The start and the end of a text, in at most `limit` bytes. An error's cause is often last, under a long traceback. */
export function bothEndsOf(utf8: Buffer, limit: number): string {
	if (utf8.length <= limit) return utf8.toString();
	const half = Math.floor((limit - Buffer.byteLength(GAP)) / 2);
	if (half <= 0) return "";
	// The end may start inside a character.
	const end = utf8.toString("utf8", utf8.length - half).replace(/^\ufffd+/, "");
	return startOfText(utf8, half).toString() + GAP + end;
}
