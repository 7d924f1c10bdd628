import type { Span } from "./search.ts";

/** A line, counted from 0, and the matches in it, by their place in it. */
export interface Hit {
	index: number;
	spans: Span[];
}

/**
 * A text with LF for every line end, and none after the last line. A CR inside a secret stays, since the two halves of a
 * secret could not be hidden later.
 */
export function withPlainLineEnds(text: string, secrets: string[]): string {
	const withCr = secrets.filter((secret) => /\r(?!\n)/.test(secret));
	const unlessInSecret = (end: string, at: number): string =>
		withCr.some((secret) => text.slice(Math.max(0, at - secret.length + 1), at + secret.length).includes(secret))
			? end
			: "\n";
	const plain = text.includes("\r") ? text.replace(/\r\n?/g, unlessInSecret) : text;
	return plain.endsWith("\n") ? plain.slice(0, -1) : plain;
}

/** The lines of a text. It is split only as far as it is read, which for an early match is not far. */
export class Lines {
	#starts = [0];
	#text: string;

	constructor(text: string) {
		this.#text = text;
	}

	/** The text's length plus 1 for the line after the last, and Infinity beyond that. */
	#startOf(index: number): number {
		const starts = this.#starts;
		for (let last = starts.at(-1) ?? 0; starts.length <= index && last <= this.#text.length; starts.push(last))
			last = this.#text.indexOf("\n", last) + 1 || this.#text.length + 1;
		return starts[index] ?? Infinity;
	}

	has = (index: number) => this.#startOf(index) <= this.#text.length;

	at = (index: number) => this.#text.slice(this.#startOf(index), this.#startOf(index + 1) - 1);

	/**
	 * Adds a match to the hits, which hold only earlier ones. A match over several lines makes a hit of each that has text.
	 */
	addHits(hits: Hit[], { start, end }: Span, maxSpans: number): void {
		let index = hits.at(-1)?.index ?? 0;
		while (this.#startOf(index + 1) <= start) index++;
		do {
			const offset = this.#startOf(index);
			const span = { start: Math.max(start - offset, 0), end: Math.min(end, this.#startOf(index + 1) - 1) - offset };
			const last = hits.at(-1);
			if (last?.index !== index) {
				if (span.start < span.end || start === end) hits.push({ index, spans: [span] });
			} else if (last.spans.length < maxSpans) last.spans.push(span);
		} while (this.#startOf(++index) < end);
	}
}
