// What the text of a jq filter says of its outputs, whatever the data.
import { JSON_STRING } from "../input/encoders.ts";

/** A string, a comment, a word, an operator that ends in `=`, or one other character. */
const TOKEN = new RegExp(`${JSON_STRING}|#[^\\n]*|\\.\\.|[.$@]?\\w+|[|+*/%!<>=-]=|\\S`, "gs");
const ASSIGNMENT = /^[|+*/%-]?=$/;
/** After these, a `[` begins a list. After any other word or a closing bracket, it indexes. */
const BEFORE_A_LIST = /^(if|then|elif|else|and|or|try|catch|as|reduce|foreach|)$|[^\w.)\]}"?]$/;
/** The functions that have several outputs of their own. */
const GENERATOR = /^(\.\.|range|recurse|repeat|while|(leaf_)?paths|tostream|inputs|combinations|splits|scan|match)$/;
/** The functions that have one output, however many their arguments have. */
const GATHERER =
	/^(map|map_values|with_entries|walk|first|last|nth|add|any|all|isempty|del|pick|IN|INDEX|(sort|group|unique|min|max)_by)$/;

const tokensOf = (filter: string) => (filter.match(TOKEN) ?? []).filter((token) => !token.startsWith("#"));

/**
 * Whether a filter gives an output for each record, as `.rows[]` does, and not one for all, as `.rows` and `[.rows[]]`
 * do. With a single record, the outputs alone could not tell the two apart. In doubt it says yes, since one request
 * with a whole list does less harm than a request for each field of a record.
 */
export function iterates(filter: string): boolean {
	const tokens = tokensOf(filter);
	let next = 0;

	/** Reads on to the closing bracket. In an object, commas and bare words are only its syntax. */
	function groupIterates(isObject: boolean): boolean {
		/** Whether one of the finished stages of the pipeline iterates, and whether the current stage does. */
		let [earlier, current, isReducing] = [false, false, false];
		while (next < tokens.length) {
			const [previous = "", token = ""] = [tokens[next - 1], tokens[next++]];
			if (/^[)\]}]$/.test(token)) break;
			if (/^[([{]$/.test(token)) {
				const isList = token === "[" && BEFORE_A_LIST.test(previous);
				const isIterator = token === "[" && tokens[next] === "]";
				const isSeveral = groupIterates(token === "{") || isIterator;
				if (isSeveral && !isList && !isReducing && !GATHERER.test(previous)) current = true;
				// `reduce … as $x (…)` ends with the brackets after its pattern.
				if (token === "(" && /^[$\]}]/.test(previous)) isReducing = false;
			} else if (token === "reduce") isReducing = true;
			// In `.rows[] |= f` the iterator only says what to change.
			else if (ASSIGNMENT.test(token)) current = false;
			else if (token === "|" || token === ",")
				[earlier, current] = [earlier || current || (token === "," && !isObject), false];
			else if (GENERATOR.test(token) && !isReducing && !(isObject && /^[{,]$/.test(previous))) current = true;
		}
		return earlier || current;
	}
	return groupIterates(false);
}

/** Whether a filter's text is percent-encoded already, as that of `.name | @uri` and `map(@uri)` is. */
export const endsInUri = (filter: string) => tokensOf(filter).findLast((token) => !/^[")\]]/.test(token)) === "@uri";
