/** What a person types for each of these characters. */
const AS_TYPED = new Map(
	Object.entries({
		// The soft hyphen, characters of no width, and marks of direction.
		"": "\u00ad\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060\u2066\u2067\u2068\u2069\ufeff",
		" ": "\u00a0\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000",
		"'": "‘’‚‛′ʼ",
		'"': "“”„‟″«»",
		"-": "\u2010\u2011\u2012\u2013\u2014\u2015\u2212",
		"...": "…",
	}).flatMap(([typed, characters]) => [...characters].map((character) => [character, typed])),
);

const LIGATURES = "\\u0132\\u0133\\ufb00-\\ufb06";
/** Accents, Japanese voicing marks and Korean letters, which can be written apart from the character that they change. */
const COMBINING = "\\u0300-\\u036f\\u3099\\u309a\\u1161-\\u11c2";

/** Matches what may look like plain text and yet not equal it. */
export const TYPOGRAPHY = new RegExp(
	`[^\\s\\\\][${COMBINING}]{1,8}|[${LIGATURES}${[...AS_TYPED.keys()].join("")}]`,
	"g",
);

/** The plain form of a match of `TYPOGRAPHY`. */
export const asTyped = (text: string) => AS_TYPED.get(text) ?? text.normalize(text.length === 1 ? "NFKC" : "NFC");
