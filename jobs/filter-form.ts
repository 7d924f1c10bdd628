// What the text of a jq filter says of its outputs, whatever the data.

const STRING_OR_COMMENT = /"(?:[^"\\]|\\.)*"|#.*/g;
/** An iterator such as `.rows[]`, a function's name with its bracket, or any other token that matters here. */
const TOKEN =
	/(?<=[\w.)\]"?])\[\s*\]|\w+\(|\.\.|\b(?:reduce|as)\b(?<![.$]\w+)|[|+*/%-]=|(?<![=!<>])=(?!=)|[|,()[\]{}]/g;
/** These give an output for each of their argument's, or several of their own. */
const GENERATORS = /^(limit|range|recurse|splits|scan|paths|while|skip)\($/;

/**
 * Whether a filter gives an output for each record, as `.rows[]` does, and not one for all, as `.rows` and `[.rows[]]`
 * do. With a single record, the outputs alone could not tell the two apart.
 */
export function iterates(filter: string): boolean {
	/** For each bracket that is open, whether it gathers the outputs inside it into one. */
	const open: boolean[] = [];
	let [before, current, isReducing] = [false, false, false];
	for (const [token] of filter.replace(STRING_OR_COMMENT, (text) => (text[0] === "#" ? "" : '""')).matchAll(TOKEN)) {
		const isOutside = !open.includes(true);
		const isIterator = /^(\[\s*\]|\.\.)$/.test(token);
		if (isOutside && !isReducing && (isIterator || GENERATORS.test(token))) current = true;
		if (isIterator) continue;
		if (/[([{]$/.test(token)) open.push(token !== "(" && token !== "{");
		else if (/^[)\]}]$/.test(token)) open.pop();
		else if (token === "reduce" || token === "as") isReducing = token === "reduce";
		// In `.rows[] |= f` the iterator only says what to change.
		else if (isOutside && token.endsWith("=")) current = false;
		else if (isOutside) [before, current] = [before || current, false];
	}
	return before || current;
}

/** Whether a filter's text is percent-encoded already, as that of `.name | @uri` and `map(@uri)` is. */
export const endsInUri = (filter: string) => /@uri\s*("(?:[^"\\]|\\.)*")?[\s)\]]*$/.test(filter);
