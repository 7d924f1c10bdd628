import type { Shape } from "./shape.ts";

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const COMMA = 0x2c;
const COLON = 0x3a;
const OPEN_ARRAY = 0x5b;
const OPEN_OBJECT = 0x7b;
/** Each closing bracket is two after its opening one. */
const TO_CLOSING = 2;

/** Leaves out what some APIs put first, so that their JSON cannot be run as a script. */
export function withoutGuard(bytes: Uint8Array) {
	const start = String.fromCharCode(...bytes.subarray(0, 16));
	return bytes.subarray(/^(\)\]\}',?|while ?\((1|true)\);|for ?\(;;\);|\{\} ?&&)/.exec(start)?.[0].length ?? 0);
}

/** The text is not JSON from `offset` on. */
export class NotJson extends Error {
	readonly offset: number;

	constructor(offset: number) {
		super(`not JSON at byte ${offset}`);
		this.offset = offset;
	}
}

/**
 * Checks that UTF-8 bytes are JSON values, or throws NotJson. It builds no value, so it takes a fifth of the time of
 * JSON.parse and next to no memory, at any depth.
 * @param root Is shown every value.
 * @param onValue Is told where each outermost value is.
 * @returns How many outermost values there are.
 */
export function scanJson(bytes: Uint8Array, root?: Shape, onValue?: (start: number, end: number) => void): number {
	let count = 0;
	for (let at = skipSpace(bytes, 0); at < bytes.length; count++) {
		const end = skipValue(bytes, at, root);
		onValue?.(at, end);
		const next = skipSpace(bytes, end);
		// "12 34" and "1-2" are text, while a line of its own makes a value.
		const isScalar = bytes[at] !== OPEN_ARRAY && bytes[at] !== OPEN_OBJECT;
		if (isScalar && next < bytes.length && bytes[next - 1] !== 0x0a) throw new NotJson(next);
		at = next;
	}
	return count;
}

function skipValue(bytes: Uint8Array, start: number, root: Shape | undefined) {
	// For each open container: its bracket, its shape and its number of items so far.
	const brackets: number[] = [];
	const shapes: (Shape | undefined)[] = [];
	const counts: number[] = [];
	let depth = -1;
	let at = start;
	let shape = root;
	for (;;) {
		const first = bytes[at] ?? 0;
		shape = shape?.enter(first);
		let isOpening = first === OPEN_ARRAY || first === OPEN_OBJECT;
		if (isOpening) {
			brackets[++depth] = first;
			shapes[depth] = shape;
			counts[depth] = 0;
			at++;
		} else {
			at = first === QUOTE ? skipString(bytes, at) : skipScalar(bytes, at);
		}
		for (; depth >= 0; depth--, at++, isOpening = false) {
			at = skipSpace(bytes, at);
			if (bytes[at] !== (brackets[depth] ?? 0) + TO_CLOSING) break;
			shapes[depth]?.leave(brackets[depth] === OPEN_ARRAY, counts[depth] ?? 0);
		}
		if (depth < 0) return at;
		if (!isOpening) at = skipSpace(bytes, expect(bytes, at, COMMA));
		const index = counts[depth] ?? 0;
		counts[depth] = index + 1;
		if (brackets[depth] === OPEN_ARRAY) {
			shape = shapes[depth]?.items;
		} else {
			const keyStart = expect(bytes, at, QUOTE);
			const keyEnd = skipString(bytes, at) - 1;
			at = skipSpace(bytes, expect(bytes, skipSpace(bytes, keyEnd + 1), COLON));
			shape = shapes[depth]?.field(bytes, keyStart, keyEnd, index, bytes[at] ?? 0);
		}
	}
}

function expect(bytes: Uint8Array, at: number, byte: number): number {
	if (bytes[at] !== byte) throw new NotJson(at);
	return at + 1;
}

function skipSpace(bytes: Uint8Array, start: number): number {
	let at = start;
	for (; at < bytes.length; at++) {
		const byte = bytes[at] ?? 0;
		if (byte > 0x20 || !(byte === 0x20 || byte === 0x0a || byte === 0x0d || byte === 0x09)) break;
	}
	return at;
}

function skipString(bytes: Uint8Array, start: number): number {
	for (let at = start + 1; at < bytes.length; at++) {
		const byte = bytes[at] ?? 0;
		if (byte === QUOTE) return at + 1;
		if (byte < 0x20) throw new NotJson(at);
		if (byte !== BACKSLASH) continue;
		const escaped = String.fromCharCode(bytes[++at] ?? 0);
		const isValid =
			escaped === "u"
				? isHex(bytes[at + 1]) && isHex(bytes[at + 2]) && isHex(bytes[at + 3]) && isHex(bytes[at + 4])
				: '"\\/bfnrt'.includes(escaped);
		if (!isValid) throw new NotJson(at);
	}
	throw new NotJson(bytes.length);
}

const isDigit = (byte = 0) => byte >= 0x30 && byte <= 0x39;
const isHex = (byte = 0) => isDigit(byte) || ((byte | 0x20) >= 0x61 && (byte | 0x20) <= 0x66);

function skipScalar(bytes: Uint8Array, start: number): number {
	const first = bytes[start];
	const word = first === 0x74 ? "true" : first === 0x66 ? "false" : first === 0x6e ? "null" : "";
	for (let index = 1; index < word.length; index++) expect(bytes, start + index, word.charCodeAt(index));
	if (word) return start + word.length;

	let at = first === 0x2d ? start + 1 : start;
	at = bytes[at] === 0x30 ? at + 1 : skipDigits(bytes, at);
	if (bytes[at] === 0x2e) at = skipDigits(bytes, at + 1);
	if (bytes[at] !== 0x65 && bytes[at] !== 0x45) return at;
	return skipDigits(bytes, bytes[at + 1] === 0x2b || bytes[at + 1] === 0x2d ? at + 2 : at + 1);
}

function skipDigits(bytes: Uint8Array, start: number): number {
	let at = start;
	while (at < bytes.length && isDigit(bytes[at])) at++;
	if (at === start) throw new NotJson(at);
	return at;
}
