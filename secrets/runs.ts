import { toWire } from "../support/headers.ts";
import { percentEncode } from "../support/url.ts";
import type { Match } from "./dictionary.ts";
import type { Needle } from "./needles.ts";

const RUN = 12;
const BASE = 0x01000193;
const BASE_TO_THE_RUN = Array<number>(RUN).fill(BASE).reduce(Math.imul);
const PAUSE_BYTES = 256 * 1024;

/** Makes the two cases of a letter equal, and base64 equal to base64url. */
const FOLD = Uint8Array.from({ length: 256 }, (_, byte) =>
	byte < 128 ? String.fromCharCode(byte).toLowerCase().replace("-", "+").replace("_", "/").charCodeAt(0) : byte,
);

/** A whole token is found in any spelling, and a part of one in these. */
const COMMON_SPELLINGS = [
	percentEncode,
	(text: string) => toWire(text).replaceAll("_", "\\_"),
	...["/", "\\/", "&#47;", "&#x2f;"].map((slash) => (text: string) => toWire(text).replaceAll("/", slash)),
];

/** Each random part with so much of the text around it that every run in the whole overlaps the part. */
const stretchesOf = ({ text, random = [] }: Needle) =>
	random.flatMap(([start, end]) =>
		COMMON_SPELLINGS.map((spell) => {
			const [before, after] = [text.slice(Math.max(0, start - RUN), start), text.slice(end, end + RUN)];
			return spell(before).slice(1 - RUN) + spell(text.slice(start, end)) + spell(after).slice(0, RUN - 1);
		}),
	);

/** Finds every run of 12 characters of a token that overlaps a random part, by a rolling hash over a table of all such runs. */
export class RunFinder {
	/** All the tokens, one after another, folded. */
	readonly #tokens: Uint8Array;
	/** For each run, where it ends in `#tokens` and whose it is. 0 is an empty slot. */
	readonly #ends: Int32Array;
	readonly #owners: Int32Array;
	readonly #labels: string[];
	/** Marks the bytes that some token has. Any other, such as a space, ends a run. */
	readonly #alphabet = new Uint8Array(256);

	constructor(needles: Needle[]) {
		const tokens = needles.filter(({ random }) => random?.length);
		const texts = tokens.map((token) => [...new Set(stretchesOf(token))]);
		this.#labels = tokens.map(({ label }) => label);
		this.#tokens = Buffer.from(texts.flat().join(""), "latin1").map((byte) => FOLD[byte] ?? 0);
		for (const byte of this.#tokens) this.#alphabet[byte] = 1;
		this.#ends = new Int32Array(2 ** Math.ceil(Math.log2(Math.max(this.#tokens.length * 2, 16_384))));
		this.#owners = new Int32Array(this.#ends.length);
		let start = 0;
		for (const [owner, spellings] of texts.entries()) {
			for (const { length } of spellings) {
				this.#scan(this.#tokens, start, start + length, true, (slot, end) => {
					this.#owners[slot] ||= owner + 1;
					this.#ends[slot] ||= end;
				});
				start += length;
			}
		}
	}

	/** Yields `undefined` now and then, so that the caller can pause. */
	*find(bytes: Buffer): Generator<Match | undefined> {
		for (let start = 0; start < bytes.length && this.#labels.length > 0; start += PAUSE_BYTES) {
			const matches: Match[] = [];
			this.#scan(bytes, start, Math.min(start + PAUSE_BYTES + RUN, bytes.length), false, (slot, end) => {
				const last = matches.at(-1);
				if (last && end - RUN < last.end) last.end = end;
				else matches.push({ start: end - RUN, end, label: this.#labels[(this.#owners[slot] ?? 0) - 1] ?? "" });
			});
			yield* [...matches, undefined];
		}
	}

	/** Visits each run of `bytes` that the table has, with its slot. With `all`, the others too, with an empty slot. */
	#scan(bytes: Uint8Array, from: number, to: number, all: boolean, visit: (slot: number, end: number) => void): void {
		const [ends, tokens, alphabet, mask] = [this.#ends, this.#tokens, this.#alphabet, this.#ends.length - 1];
		for (let end = from + 1, hash = 0, length = 0; end <= to; end++) {
			const entering = FOLD[bytes[end - 1] ?? 0] ?? 0;
			length = alphabet[entering] ? length + 1 : 0;
			const leaving = length > RUN ? (FOLD[bytes[end - RUN - 1] ?? 0] ?? 0) : 0;
			hash = length && (Math.imul(hash, BASE) + entering - Math.imul(leaving, BASE_TO_THE_RUN)) | 0;
			if (length < RUN) continue;
			let slot = (hash ^ (hash >>> 15)) & mask;
			for (let known = ends[slot] ?? 0; known > 0; slot = (slot + 1) & mask, known = ends[slot] ?? 0) {
				let back = 1;
				while (back <= RUN && tokens[known - back] === FOLD[bytes[end - back] ?? 0]) back++;
				if (back > RUN) break;
			}
			if (all || ends[slot]) visit(slot, end);
		}
	}
}
