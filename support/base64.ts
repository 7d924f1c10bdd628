/**
 * The three ways in which bytes can stand inside a longer base64 text. `shift` is the number of bytes before them, modulo
 * three, and `digits` are those that depend on no other byte.
 */
export const base64FormsOf = (bytes: Buffer) =>
	[0, 1, 2].map((shift) => {
		const all = Buffer.concat([Buffer.alloc(shift), bytes]).toString("base64");
		const bits = (shift + bytes.length) * 8;
		const first = Math.ceil((shift * 8) / 6);
		return {
			digits: all.slice(first, Math.floor(bits / 6)),
			/** Where a byte starts in `digits`, which may be inside one. */
			digitAt: (byte: number) => ((shift + byte) * 8) / 6 - first,
			sharesFirstDigit: shift > 0,
			sharesLastDigit: bits % 6 > 0,
		};
	});
