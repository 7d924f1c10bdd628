// A jq filter as a tree of its words and brackets. jq has accepted the filter already, so nothing is checked here.

/** A string, or a pair of brackets with what is between them. A string's terms are its `\( )` parts. */
export interface Group {
	text: string;
	terms: Term[];
}

export type Term = string | Group;

export const isGroup = (term: Term | undefined, openers: string): term is Group =>
	typeof term === "object" && openers.includes(term.text.charAt(0));

export function termsOf(filter: string): Term[] {
	/** A comment, a word, an operator that ends in `=`, or one other character. */
	const token = /#[^\n]*|\.\.|[.$@]?\w+|[|+*/%!<>=-]=|\S/g;
	const escapeOrQuote = /\\.|"/gs;
	let position = 0;

	function next(pattern: RegExp): string | undefined {
		pattern.lastIndex = position;
		const found = pattern.exec(filter)?.[0];
		position = found ? pattern.lastIndex : filter.length;
		return found;
	}

	/** Its opening character has just been read. */
	function group(read: () => Term[]): Group {
		const start = position - 1;
		const terms = read();
		return { text: filter.slice(start, position), terms };
	}

	function toClosingQuote(): Term[] {
		const parts: Term[] = [];
		for (let found = next(escapeOrQuote); found && found !== '"'; found = next(escapeOrQuote))
			if (found === "\\(") parts.push(group(toClosingBracket));
		return parts;
	}

	function toClosingBracket(): Term[] {
		const terms: Term[] = [];
		for (let found = next(token); found && !")]}".includes(found); found = next(token)) {
			if (found === '"') terms.push(group(toClosingQuote));
			else if ("([{".includes(found)) terms.push(group(toClosingBracket));
			else if (!found.startsWith("#")) terms.push(found);
		}
		return terms;
	}
	return toClosingBracket();
}

/** The stretches between these operators. One inside brackets or a string does not count. */
export function splitAt(terms: Term[], ...operators: string[]): Term[][] {
	const stretches: Term[][] = [[]];
	for (const term of terms) {
		if (typeof term === "string" && operators.includes(term)) stretches.push([]);
		else stretches.at(-1)?.push(term);
	}
	return stretches;
}
