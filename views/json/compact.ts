import { NotJson, scanJson } from "./scan.ts";

/** Each JSON value without its white space, and otherwise byte for byte. Gives nothing for what is not JSON. */
export function compactValues(bytes: Buffer) {
	const values: string[] = [];
	const kept = Buffer.allocUnsafe(bytes.length);
	try {
		scanJson(bytes, undefined, (start, end) => {
			let length = 0;
			let isInString = false;
			for (let at = start; at < end; at++) {
				const byte = bytes[at] ?? 0;
				if (byte === 0x22) isInString = !isInString;
				if (isInString || byte > 0x20) kept[length++] = byte;
				if (byte === 0x5c) kept[length++] = bytes[++at] ?? 0;
			}
			values.push(kept.toString("utf8", 0, length));
		});
	} catch (error) {
		if (error instanceof NotJson) return undefined;
		throw error;
	}
	return values;
}
