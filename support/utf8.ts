/** Drops a last character whose bytes are not all there. */
export function dropSplitCharacter(utf8: Buffer): Buffer {
	for (let back = 1; back <= Math.min(3, utf8.length); back++) {
		const byte = utf8[utf8.length - back] ?? 0;
		if (byte < 0x80) break;
		if (byte >= 0xc0) return back < (byte >= 0xf0 ? 4 : byte >= 0xe0 ? 3 : 2) ? utf8.subarray(0, -back) : utf8;
	}
	return utf8;
}

/** The longest start of `utf8` that has at most `limit` bytes and whole characters. */
export const startOfText = (utf8: Buffer, limit: number) =>
	utf8.length > limit ? dropSplitCharacter(utf8.subarray(0, limit)) : utf8;
