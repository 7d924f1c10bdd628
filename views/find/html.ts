/** A tag that a reader does not see in the middle of a sentence, or the empty comment that React puts between words. */
export const INLINE_TAG =
	/<\/?(?:a|abbr|b|cite|code|del|em|font|i|ins|kbd|mark|q|s|samp|small|span|strong|sub|sup|time|tt|u|var|wbr)(?:\s[^<>]*)?\/?>|<!-- ?-->/gi;
export const BREAK_TAG = /<br ?\/?>/gi;
export const ENTITY = /&(?:#\d{1,7}|#x[\da-f]{1,6}|[a-z][a-z\d]{1,31});/gi;

/** Gives a function that decodes the entities of a text. The parser is loaded only if the text has any. */
export async function entityDecoderFor(text: string): Promise<(entity: string) => string> {
	if (text.search(ENTITY) < 0) return (entity) => entity;
	const { DomUtils, parseDocument } = await import("htmlparser2");
	const known = new Map<string, string>();
	return (entity) => {
		const character = known.get(entity) ?? DomUtils.textContent(parseDocument(entity)).replace(/[\r\n]/, " ");
		known.set(entity, character);
		return character;
	};
}
