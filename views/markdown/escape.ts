/** Page text in a line; `isLabel` if it is in a link. */
export interface Span {
	start: number;
	end: number;
	isLabel: boolean;
}

/** Underscores are not here: we write emphasis with stars, and a backslash would hide `__init__` from a search. */
export const MAY_BE_MARKUP = /[*~`\\[\]<&]|!$/;
const CANDIDATES = /\*+|~+|`+|[\\[\]<&]|!$/g;
/** An escape, an image, an entity, or a tag that formats text. `List<String>` and `C:\dir` are none of these. */
const MARKUP = /^(?:\\[!-/:-@[-`{-~]|!\[|&#?\w+;|<!--|<\/?(?:[abisu]|br|em|strong|del|ins|su[bp]|code|img)[ />])/;
/** What would start a heading, a quotation, an item, a fence or a rule, or make a heading or table of the line above. */
const BLOCK_START = /^(?=#{1,6}(?: |$)|>|[-+*](?: |$)|~~~|[|: ]*[-=][-=|: ]*$|\*[* ]{2,}$|_[_ ]{2,}$)/gm;
/** A number that starts a paragraph reads the same as an item. After a line break, an item would end the paragraph. */
const NUMBER_AFTER_BREAK = /\n\d+(?=[.)](?:\s|$))/g;
const RUNS = { "*": /\*+/g, "~": /~~+/g, "`": /`+/g };

export const escapeBlockStarts = (paragraph: string) =>
	paragraph.replace(BLOCK_START, "\\").replace(NUMBER_AFTER_BREAK, "$&\\");

/**
 * Escapes only the page text that would be read as markup, which depends on the rest of the line: the star of `*args`
 * needs no backslash unless a later star could close it.
 */
export function escapeSpans(line: string, spans: Span[]) {
	const firstBracket = line.indexOf("[");
	const pairings: Record<string, ReturnType<typeof pairingOf>> = {};
	const isMisread = (sign: string, start: number, end: number, isLabel: boolean): boolean => {
		if (sign === "[") return isLabel;
		if (sign === "]") return isLabel || (line[end] === "(" && firstBracket >= 0 && firstBracket < start);
		if (sign !== "*" && sign !== "~" && sign !== "`") return MARKUP.test(line.slice(start, start + 34));
		if (line[start - 1] === sign || line[end] === sign || (sign === "`" && end - start > 2)) return true;
		pairings[sign] ??= pairingOf(line, RUNS[sign]);
		return (sign !== "~" || end - start > 1) && pairings[sign](start, end);
	};
	let [escaped, done] = ["", 0];
	for (const { start, end, isLabel } of spans) {
		const text = line.slice(start, end).replace(CANDIDATES, (run, at) => {
			const sign = run.charAt(0);
			return isMisread(sign, start + at, start + at + run.length, isLabel) ? `\\${sign}`.repeat(run.length) : run;
		});
		escaped += line.slice(done, start) + text;
		done = end;
	}
	return escaped + line.slice(done);
}

/** Gives a test of whether a run of stars, tildes or backticks could pair with another run in the line. */
function pairingOf(line: string, runs: RegExp): (start: number, end: number) => boolean {
	/** CommonMark's "flanking": a run opens or closes on the side where a word is. */
	const faces = (inside = " ", outside = " "): boolean =>
		/[\p{L}\p{N}]/u.test(inside) || (/\S/.test(inside) && !/[\p{L}\p{N}]/u.test(outside));
	const opens = (start: number, end: number): boolean => line[start] === "`" || faces(line[end], line[start - 1]);
	const closes = (start: number, end: number): boolean => line[start] === "`" || faces(line[start - 1], line[end]);
	let [firstOpening, lastClosing] = [line.length, -1];
	for (const { 0: run, index } of line.matchAll(runs)) {
		if (index < firstOpening && opens(index, index + run.length)) firstOpening = index;
		if (closes(index, index + run.length)) lastClosing = index;
	}
	return (start, end) => (lastClosing > start && opens(start, end)) || (firstOpening < start && closes(start, end));
}

/** More backticks than any run of them in the code, and at least `least`. */
export const backticksFor = (code: string, least: number): string =>
	"`".repeat(code.match(RUNS["`"])?.reduce((most, run) => Math.max(most, run.length + 1), least) ?? least);

/** Encodes what would end a link's target or a table's cell. Parentheses in pairs may stay. */
export const escapeTarget = (target: string) =>
	target.replace(/\([^\s()|\\]*\)|[ \t\n()|\\]/g, (found) =>
		found.length > 1 ? found : `%${Buffer.from(found).toString("hex").toUpperCase()}`,
	);
