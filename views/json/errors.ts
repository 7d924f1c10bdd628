import { asBuffer } from "../../support/bytes.ts";
import { compactValues } from "./compact.ts";

const QUOTE = 0x22;
/** Far more than is shown, since the text may be shortened only after it is redacted. */
const MAX_BYTES = 128 * 1024;
const IS_NOTHING = /^(null|false|0|""|\[\s*\]|\{\s*\})$/;
/** `"errors": 2` counts the records that failed in a batch, while `"error": 404` is a code. */
const isCount = (key: string, json: string) => key === "errors" && /^"?\d+"?$/.test(json);

/** The JSON of a top-level `errors` or `error` that is not empty, false, 0 or a count. It builds no value of a large body. */
export function run(input: Uint8Array): { errors?: string; error?: string } {
	const bytes = asBuffer(input);
	const found: Record<string, string> = {};
	let [depth, key, valueStart] = [0, "", 0];
	for (let at = 0; at < bytes.length; at++) {
		const byte = bytes[at];
		if (byte === QUOTE) {
			const start = at + 1;
			for (at++; at < bytes.length && bytes[at] !== QUOTE; at++) if (bytes[at] === 0x5c) at++;
			if (depth === 1 && valueStart === 0) key = at - start <= 6 ? bytes.toString("latin1", start, at) : "";
		} else if (byte === 0x7b || byte === 0x5b) {
			depth++;
		} else if (depth === 1 && byte === 0x3a) {
			valueStart = at + 1;
		} else if (depth === 1 && (byte === 0x2c || byte === 0x7d)) {
			const value = /^errors?$/.test(key) && bytes.subarray(valueStart, Math.min(at, valueStart + MAX_BYTES));
			const text = value && (compactValues(value)?.[0] ?? value.toString().trim());
			if (text && !IS_NOTHING.test(text) && !isCount(key, text)) found[key] = text;
			// A second value makes the body NDJSON, whose lines are records and not one reply.
			if (byte === 0x7d) return bytes.toString("latin1", at + 1, at + 100).trim() === "" ? found : {};
			valueStart = 0;
		} else if (byte === 0x7d || byte === 0x5d) {
			depth--;
		}
	}
	return {};
}
