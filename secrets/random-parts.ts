// Pieces of a token are hidden only where it is random. Its words, dates and counters also stand in innocent text.

/**
 * These only look random: a JWT's header and claims, which are much the same in every token of its issuer, a
 * percent escape, and the time of day in a timestamp.
 */
const NOT_RANDOM = /eyJ[\w-]+\.[\w-]*\.|%[\dA-Fa-f]{2}|(?<=\d{4}-?\d\d-?\d\d)T\d\d(?:[\d:.]|%3A)*Z?/g;

const isRandom = (part: string) => (/\p{L}/u.test(part) && /\d/.test(part)) || /\p{Ll}\p{Lu}/u.test(part);

export type Range = [start: number, end: number];

/** Where the random parts of a text are, once it is split at its punctuation. */
export function randomPartsOf(text: string): Range[] {
	const parts = text.replace(NOT_RANDOM, ({ length }) => " ".repeat(length)).matchAll(/[\p{L}\d]+/gu);
	return [...parts].filter(([part]) => isRandom(part)).map(({ 0: part, index }) => [index, index + part.length]);
}
