import { type Needle, SHORTEST_NEEDLE } from "./needles.ts";
import { lowerAscii, spellingsOf } from "./spellings.ts";

/** Bytes to replace. The label is empty for the end of a cut body, if that could be the start of a secret. */
export interface Match {
	start: number;
	end: number;
	label: string;
}

const WINDOW_BYTES = 256 * 1024;
const STEPS_BETWEEN_PAUSES = 20_000;
const NEAR_MISS_BYTES = 32;
const SPREAD = 0x9e3779b1;
/** Setting this bit of each byte makes ASCII letters lower case. */
const LOWER_CASE_BITS = 0x20202020;

const lower = (byte = -1) => (byte >= 0x41 && byte <= 0x5a ? byte | 0x20 : byte);

/** The needles that start with the same `depth` code units. Its branches are made when a search first gets there. */
class Branch {
	readonly ending: Needle[];
	readonly #needles: Needle[];
	readonly #depth: number;
	#edges: Map<number, [spelling: string, next: Branch][]> | undefined;

	constructor(needles: Needle[], depth: number) {
		this.#needles = needles;
		this.#depth = depth;
		this.ending = needles.filter(({ text }) => text.length === depth);
	}

	/** By the first byte of each spelling. All spellings are in lower case. */
	get edges(): Map<number, [spelling: string, next: Branch][]> {
		if (this.#edges) return this.#edges;
		this.#edges = new Map();
		const going = this.#needles.filter(({ text }) => text.length > this.#depth);
		const stepOf = ({ text, form }: Needle) =>
			(form === "bytes" || form === "label" ? "=" : "~") + String.fromCodePoint(text.codePointAt(this.#depth) ?? 0);
		for (const [step, needles] of Map.groupBy(going, stepOf)) {
			const character = step.slice(1);
			const next = new Branch(needles, this.#depth + character.length);
			const exact = character === "_" ? ["_", "\\_"] : [lowerAscii(character)];
			for (const spelling of step.startsWith("=") ? exact : spellingsOf(character)) {
				const first = spelling.charCodeAt(0);
				this.#edges.set(first, [...(this.#edges.get(first) ?? []), [spelling, next]]);
			}
		}
		return this.#edges;
	}
}

/** Finds any number of needles in one pass, in a time that follows the bytes and not the needles. */
export class Dictionary {
	readonly #root: Branch;
	/** A quick first test: it marks the hash of every four bytes with which a needle can start. */
	readonly #screen: Uint8Array;
	readonly #shift: number;
	#steps = 0;
	/** Where the last search from one place gave up. */
	#reached = 0;

	constructor(needles: Needle[]) {
		this.#root = new Branch(needles, 0);
		this.#shift = needles.length < 50 ? 16 : 11;
		this.#screen = new Uint8Array(2 ** (32 - this.#shift));
		this.#markStarts(this.#root, 0, 0);
	}

	/** Yields the longest match at each place, in order, and `undefined` now and then, so that the caller can pause. */
	*find(bytes: Buffer, isComplete: boolean): Generator<Match | undefined> {
		if (this.#root.edges.size === 0) return;
		// The screen needs four bytes. In the last three, only a cut text can hold the start of a secret.
		const screenedEnd = bytes.length - SHORTEST_NEEDLE + 1;
		let [pauseAt, nearMissEnd] = [WINDOW_BYTES, 0];
		for (let at = 0; at < bytes.length; at++) {
			if (at < screenedEnd) at = this.#nextCandidate(bytes, at, Math.min(pauseAt, screenedEnd));
			if (at >= screenedEnd && isComplete) return;
			const match = this.#matchAt(bytes, at, isComplete);
			// On text such as "aaaa…", one long near miss starts inside another, and trying each would take quadratic time.
			const reached = this.#reached - at > NEAR_MISS_BYTES ? this.#reached : at;
			// Two secrets can overlap, so only half is skipped.
			at += ((match?.end ?? (at < nearMissEnd ? reached : at)) - at) >> 1;
			nearMissEnd = Math.max(nearMissEnd, reached);
			if (match) yield match;
			if (at < pauseAt && this.#steps < STEPS_BETWEEN_PAUSES) continue;
			this.#steps = 0;
			pauseAt = at + WINDOW_BYTES;
			yield;
		}
	}

	#markStarts(branch: Branch, start: number, length: number): void {
		for (const edges of branch.edges.values()) {
			for (const [spelling, next] of edges) {
				const taken = Math.min(spelling.length, SHORTEST_NEEDLE - length);
				let longer = start;
				for (let index = 0; index < taken; index++) longer = (longer << 8) | spelling.charCodeAt(index);
				if (length + taken < SHORTEST_NEEDLE) this.#markStarts(next, longer, length + taken);
				else this.#screen[Math.imul(longer | LOWER_CASE_BITS, SPREAD) >>> this.#shift] = 1;
			}
		}
	}

	#nextCandidate(bytes: Buffer, from: number, to: number): number {
		const [screen, shift, ahead] = [this.#screen, this.#shift, SHORTEST_NEEDLE - 1];
		let four = bytes.readUIntBE(from, ahead);
		for (let at = from; at < to; at++) {
			four = (four << 8) | (bytes[at + ahead] ?? 0);
			if (screen[Math.imul(four | LOWER_CASE_BITS, SPREAD) >>> shift]) return at;
		}
		return Math.max(from, to);
	}

	/** Follows every reading at once, because one spelling can be the start of another: "%" and "%25", "\" and "\\". */
	#matchAt(bytes: Buffer, start: number, isComplete: boolean): Match | undefined {
		let best: { end: number; needle: Needle } | undefined;
		let runsOffTheEnd = false;
		for (let readings: [Branch, number][] = [[this.#root, start]]; readings.length > 0; this.#steps++) {
			const next: [Branch, number][] = [];
			for (const [branch, at] of readings) {
				for (const needle of branch.ending) {
					if ((!best || at > best.end) && isRealMatch(needle, bytes, start, at)) best = { end: at, needle };
				}
				this.#reached = at;
				runsOffTheEnd ||= at === bytes.length && branch.edges.size > 0;
				for (const [spelling, further] of branch.edges.get(lower(bytes[at])) ?? []) {
					let end = at + 1;
					while (end - at < spelling.length && lower(bytes[end]) === spelling.charCodeAt(end - at)) end++;
					if (end - at < spelling.length) runsOffTheEnd ||= end === bytes.length;
					else if (!next.some((reading) => reading[0] === further && reading[1] === end)) next.push([further, end]);
				}
			}
			readings = next;
		}
		if (runsOffTheEnd && !isComplete) return { start, end: bytes.length, label: best?.needle.label ?? "" };
		if (!best) return undefined;
		const { label, sharesFirstDigit, sharesLastDigit } = best.needle;
		const isDigit = (at: number) => /[A-Za-z\d+]/.test(String.fromCharCode(bytes[at] ?? 0));
		return {
			start: sharesFirstDigit && isDigit(start - 1) ? start - 1 : start,
			end: sharesLastDigit && isDigit(best.end) ? best.end + 1 : best.end,
			label,
		};
	}
}

/** The search ignores case and word edges, and some needles must respect them. */
function isRealMatch({ text, kind, form, isWholeWord }: Needle, bytes: Buffer, start: number, end: number): boolean {
	if (isWholeWord && form === "characters" && isInsideWord(bytes, start, end)) return false;
	if (kind !== "plain" && form !== "base64" && form !== "label") return true;
	const found = bytes.toString("utf8", start, end);
	return found === text || found.toLowerCase() !== text.toLowerCase();
}

/** A word may start right after an escape, as in "%20admin". A number does not end at its decimal point. */
function isInsideWord(bytes: Buffer, start: number, end: number): boolean {
	const before = bytes.toString("latin1", Math.max(0, start - 12), start + 1);
	const after = bytes.toString("latin1", end - 1, end + 2);
	const followsEscape = /(%(25)?[\dA-F]{2}|\\[nrtbf]|\\u[\dA-F]{4}|\[[\d;]*m).$/is.test(before);
	return (/(\w\w|\d\.\d)$/.test(before) && !followsEscape) || /^(\w\w|\d\.\d)/.test(after);
}
