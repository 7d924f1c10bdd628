import { unescape as percentDecode } from "node:querystring";
import { setImmediate as breathe } from "node:timers/promises";
import { toWire } from "../support/headers.ts";
import { percentEncode, percentEncodeBytes } from "../support/url.ts";

// All matching is on byte strings, one character for each byte, so that text and binary bodies take the same path.

/** One way in which a secret can be written. */
interface Needle {
	placeholder: string;
	/** For each character, every spelling of it. Encoders disagree on which characters they escape. */
	steps: string[][];
	/** In base64, the digits on either side may hold some of the secret's bits. */
	sharesFirstDigit?: boolean;
	sharesLastDigit?: boolean;
}

const SCREENED_STEPS = 4;
const WINDOW = 16 * 1024;
const LONGEST_STALL_MS = 10;
const LONGEST_SPELLING = 128;
const RUNS_OFF_THE_END = -2;
const NO_MATCH = -1;

/** Fields that hold our own words and paths, or a body that was redacted as bytes. */
const OWN_FIELDS = new Set([
	"content",
	"encoding",
	"outcome",
	"code",
	"phase",
	"hashScope",
	"sha256",
	"path",
	"sourcePath",
]);

/** The one place where secrets leave what the model, the screen and the transcript see. */
export class Redactor {
	readonly #needles: Needle[] = [];
	/** Finds where a needle may start, far faster than trying each at every byte. */
	#screen: RegExp | undefined;

	add(name: string, value: string): void {
		const parts = new Set([
			value,
			// Servers trim and decode values, change their line ends, and echo only the token of "Bearer …".
			value.trim(),
			percentDecode(value),
			value.replace(/\r?\n/g, "\n"),
			value.replace(/\r?\n/g, "\r\n"),
			value.replace(/^(bearer|basic|token|bot|apikey) +/i, ""),
			// These are how it stands in a body, which a server may echo in base64.
			jsonEscape(value),
			new URLSearchParams({ "": value }).toString().slice(1),
		]);
		for (const part of parts) if (part.length >= SCREENED_STEPS) this.#addPart(`{{${name}}}`, part);
		this.#screen = undefined;
	}

	#addPart(placeholder: string, value: string): void {
		const bytes = Buffer.from(value);
		const utf16 = Buffer.from(value, "utf16le");
		const literal = (text: string) => ({ steps: [...text].map((character) => [character]) });
		const ways = [
			// A placeholder stands for itself, so redacting twice changes nothing, and Markdown's escapes in one are undone.
			{ steps: [...placeholder].map((character) => (character === "_" ? ["_", "\\_"] : [character])) },
			{ steps: spell(value) },
			literal(utf16.toString("latin1")),
			literal(Buffer.from(utf16).swap16().toString("latin1")),
			// What precedes the value decides which of three forms its base64 takes.
			...[0, 1, 2].map((shift) => {
				const digits = Buffer.concat([Buffer.alloc(shift), bytes]).toString("base64");
				const bits = (shift + bytes.length) * 8;
				const steps = spell(digits.slice(Math.ceil((shift * 8) / 6), Math.floor(bits / 6)));
				return { steps, sharesFirstDigit: shift > 0, sharesLastDigit: bits % 6 > 0 };
			}),
		];
		this.#needles.push(...ways.map((way) => ({ placeholder, ...way })));
	}

	redactText(text: string): string {
		const wire = toWire(text);
		const redacted = [...this.#pieces(wire, true)].join("");
		return redacted === wire ? text : Buffer.from(redacted, "latin1").toString();
	}

	/** Redacts every string of a result or an error. */
	redactValue<T>(value: T): T {
		if (typeof value === "string") return this.redactText(value) as T;
		if (Array.isArray(value)) return value.map((item) => this.redactValue(item)) as T;
		if (typeof value !== "object" || value === null) return value;
		const entries = Object.entries(value).map(([key, item]) => [
			key,
			OWN_FIELDS.has(key) ? item : this.redactValue(item),
		]);
		return Object.fromEntries(entries);
	}

	/** An incomplete body also loses an end that could be the start of a secret. */
	async redactBytes(bytes: Buffer, complete: boolean): Promise<Buffer> {
		let breathedAt = performance.now();
		const text = bytes.toString("latin1");
		const changed: Buffer[] = [];
		let unchanged = 0;
		for (const piece of this.#pieces(text, complete)) {
			if (changed.length === 0 && piece === text.slice(unchanged, unchanged + piece.length)) unchanged += piece.length;
			else changed.push(Buffer.from(piece, "latin1"));
			if (performance.now() - breathedAt < LONGEST_STALL_MS) continue;
			await breathe();
			breathedAt = performance.now();
		}
		return unchanged === bytes.length ? bytes : Buffer.concat([bytes.subarray(0, unchanged), ...changed]);
	}

	/** Yields the redacted text a window at a time. */
	*#pieces(text: string, complete: boolean): Generator<string> {
		this.#screen ??= screenFor(this.#needles);
		const screen = this.#screen;
		let done = 0;
		let piece = "";
		const replaceAt = (start: number) => {
			const [end, needle] = this.#longestMatch(text, start, complete);
			if (end === RUNS_OFF_THE_END) {
				piece += text.slice(done, start);
				done = text.length;
			} else if (needle) {
				const isDigit = (at: number) => /[A-Za-z\d+]/.test(text.charAt(at));
				const from = needle.sharesFirstDigit && start > done && isDigit(start - 1) ? start - 1 : start;
				piece += text.slice(done, from) + needle.placeholder;
				done = needle.sharesLastDigit && isDigit(end) ? end + 1 : end;
			}
		};
		const screenedLength = SCREENED_STEPS * LONGEST_SPELLING;
		// The screen cannot see a secret of which only a character or two arrived.
		const screenedEnd = complete ? text.length : Math.max(0, text.length - screenedLength);
		for (let base = 0; base < screenedEnd; base += WINDOW) {
			const windowEnd = Math.min(base + WINDOW, screenedEnd);
			const window = text.slice(base, windowEnd + screenedLength);
			for (let from = Math.max(base, done); from < windowEnd; ) {
				screen.lastIndex = from - base;
				const start = base + (screen.exec(window)?.index ?? window.length);
				if (start < windowEnd) replaceAt(start);
				from = Math.max(start + 1, done);
			}
			if (windowEnd === screenedEnd) break;
			// The last byte waits, since it may be the digit before a base64 match.
			yield piece + text.slice(done, windowEnd - 1);
			piece = "";
			done = Math.max(done, windowEnd - 1);
		}
		for (let start = Math.max(screenedEnd, done); start < text.length; start = Math.max(start + 1, done))
			replaceAt(start);
		yield piece + text.slice(done);
	}

	#longestMatch(text: string, start: number, complete: boolean): [end: number, needle?: Needle] {
		let best: [number, Needle?] = [NO_MATCH];
		for (const needle of this.#needles) {
			const end = matchEnd(needle, text, start, complete);
			if (end === RUNS_OFF_THE_END) return [end];
			if (end > best[0]) best = [end, needle];
		}
		return best;
	}
}

function screenFor(needles: Needle[]): RegExp {
	const patternOf = (spellings: string[]) =>
		`(?:${spellings.map((text) => text.replace(/[!-/:-@[-^`{-~]/g, "\\$&")).join("|")})`;
	const starts = new Set(needles.map(({ steps }) => steps.slice(0, SCREENED_STEPS).map(patternOf).join("")));
	return new RegExp([...starts].join("|") || "(?!)", "g");
}

/** Follows every reading at once, because one spelling can be the start of another: "%" and "%25", "\" and "\\". */
function matchEnd({ steps }: Needle, text: string, start: number, complete: boolean): number {
	let positions = [start];
	for (const spellings of steps) {
		const next: number[] = [];
		for (const at of positions) {
			for (const spelling of spellings) {
				const end = at + spelling.length;
				if (text.startsWith(spelling, at)) {
					if (!next.includes(end)) next.push(end);
				} else if (!complete && end > text.length && spelling.startsWith(text.slice(at))) {
					return RUNS_OFF_THE_END;
				}
			}
		}
		if (next.length === 0) return NO_MATCH;
		positions = next;
	}
	return Math.max(...positions);
}

const HTML_NAMES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&apos;" };

const htmlEscape = (text: string) => text.replace(/[&<>"']/g, (character) => HTML_NAMES[character] ?? character);
const jsonEscape = (text: string) => JSON.stringify(text).slice(1, -1);

function escapesOf(text: string): string[] {
	const percent = percentEncodeBytes(Buffer.from(text));
	const unicode = text.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
	const upperUnicode = unicode.replace(/[a-f]/g, (digit) => digit.toUpperCase());
	return [text, percent, percent.toLowerCase(), unicode, upperUnicode, jsonEscape(text)];
}

/** What a character becomes when it is read as a form, or written in base64url or in SQL. */
const STAND_INS: Record<string, string[]> = { " ": ["+"], "+": [" ", "-"], "/": ["_"], "'": ["''"] };

function spellingsOf(character: string): string[] {
	if (/[A-Za-z\d]/.test(character)) return [...new Set(escapesOf(character))];
	const code = character.codePointAt(0) ?? 0;
	const hex = code.toString(16);
	const once = [
		...escapesOf(character),
		// A server that reads a UTF-8 header as Latin-1 echoes these.
		...escapesOf(toWire(character)),
		...[`&#${code};`, `&#0${code};`, `&#x${hex};`, `&#x${hex.toUpperCase()};`, htmlEscape(character)],
		`\\${character}`,
		...(STAND_INS[character] ?? []),
	];
	// One encoding inside another: a URL in a URL, JSON in JSON or in HTML, HTML in JSON.
	const twice = once.flatMap((text) => [
		text,
		percentEncode(text),
		htmlEscape(text),
		jsonEscape(text),
		jsonEscape(text).replace("/", "\\/").replace("&", "\\u0026"),
	]);
	return [...new Set([...twice.map(toWire), ...(code < 256 ? [character] : [])])];
}

function spell(text: string): string[][] {
	const known = new Map([...new Set(text)].map((character) => [character, spellingsOf(character)]));
	return [...text].map((character) => known.get(character) ?? []);
}
