// What the text of a jq filter says of the number of its outputs, whatever the data.
import { type Term, termsOf } from "./filter-terms.ts";

const ASSIGNMENT = /^[|+*/%-]?=$/;
/** After these, a `[` begins a list. After any other word or a closing bracket, it indexes. */
const BEFORE_A_LIST = /^(if|then|elif|else|and|or|try|catch|as|reduce|foreach|)$|[^\w.)\]}"?]$/;
/** The functions that have several outputs of their own. */
const GENERATOR = /^(\.\.|range|recurse|repeat|while|(leaf_)?paths|tostream|inputs|combinations|splits|scan|match)$/;
/** The functions that have one output, however many their arguments have. */
const GATHERER =
	/^(map|map_values|with_entries|walk|first|last|nth|add|any|all|isempty|del|pick|IN|INDEX|(sort|group|unique|min|max)_by)$/;

/**
 * Whether a filter gives an output for each record, as `.rows[]` does, and not one for all, as `.rows` and `[.rows[]]`
 * do. With a single record, the outputs alone could not tell the two apart. In doubt it says yes, since one request
 * with a whole list does less harm than a request for each field of a record.
 */
export const iterates = (filter: string) => termsIterate(termsOf(filter), false);

/** In an object, commas and bare words are only its syntax. */
function termsIterate(terms: Term[], isObject: boolean): boolean {
	/** Whether one of the finished stages of the pipeline iterates, and whether the current stage does. */
	let [earlier, current, isReducing] = [false, false, false];
	/** The word before this term, or the character that closed the group before it. */
	let previous = "";
	for (const term of terms) {
		if (typeof term === "object") {
			const opener = term.text.charAt(0);
			const isList = opener === "[" && BEFORE_A_LIST.test(previous);
			const isIterator = opener === "[" && term.terms.length === 0;
			const isSeveral = isIterator || termsIterate(term.terms, opener === "{");
			if (isSeveral && !isList && !isReducing && !GATHERER.test(previous)) current = true;
			// `reduce … as $x (…)` ends with the brackets after its pattern.
			if (opener === "(" && /^[$\]}]/.test(previous)) isReducing = false;
		} else if (term === "reduce") isReducing = true;
		// In `.rows[] |= f` the iterator only says what to change.
		else if (ASSIGNMENT.test(term)) current = false;
		else if (term === "|" || term === ",")
			[earlier, current] = [earlier || current || (term === "," && !isObject), false];
		else if (GENERATOR.test(term) && !isReducing && !(isObject && /^,?$/.test(previous))) current = true;
		previous = typeof term === "object" ? term.text.slice(-1) : term;
	}
	return earlier || current;
}
