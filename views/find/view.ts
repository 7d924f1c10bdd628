import type { HttpInput } from "../../input/schema.ts";
import { messageOf } from "../../support/errors.ts";
import type { Issues } from "../../support/issues.ts";
import { joinNotices } from "../../support/text.ts";
import { requireText } from "../conditions.ts";
import { runTask, warmUp } from "../pool.ts";
import type { View } from "../view.ts";
import type { run } from "./task.ts";

const FIND = { name: "find", module: new URL("./task.ts", import.meta.url) };
const LOOSE = "No exact match; these differ in line ends, spaces, hyphens or marks.";
const ALL_COUNTED = "matches is for the whole body; only the lines shown are cut";

type Found = Awaited<ReturnType<typeof run>>;

export function findView({ response = {} }: HttpInput, issues: Issues, showsAll: boolean): View | undefined {
	const { find, context = 2, maxBytes = Infinity } = response;
	if (find === undefined) return issues.add("response.context", "needs response.find");
	issues.checkRange("response.context", context, 0);
	// Case is ignored anyway, and JavaScript has no such flag.
	const pattern = find.replace(/^\(\?i\)/, "");
	return {
		field: "find",
		name: "find",
		seesSecrets: true,
		takesLossyText: true,
		async prepare() {
			warmUp(FIND);
			return whyNotAPattern(pattern);
		},
		async apply(body, scope) {
			requireText(body);
			const secrets = (await scope.secretsIn?.(body)) ?? [];
			const options = { pattern, context, format: body.format, secrets, showsAll };
			const { content, matches, cut, isLoose } = await runTask<Found>(FIND, body.data, options, scope.signal);
			const data = Buffer.from(content);
			const wasWhole = !body.cut && !body.notes.fileTruncated;
			const notice = joinNotices(
				body.notes.notice,
				matches === 0 && whyNothingMatches(pattern),
				wasWhole && (cut || data.length > maxBytes) && ALL_COUNTED,
				isLoose && LOOSE,
			);
			return {
				data,
				format: "lines",
				cut,
				needsSource: matches === 0,
				notes: { ...body.notes, ...(notice && { notice }), matches },
			};
		},
	};
}

function whyNotAPattern(pattern: string): string | undefined {
	// These would compile, and mean something else.
	if (/\[:[a-z]+:\]|(?<!\\)\\([AZzh]|[pP]\{)/.test(pattern))
		return "is a JavaScript regular expression, which has \\d, \\s, \\w, ^ and $, and no [:class:], \\p{…}, \\A or \\Z";
	try {
		return void new RegExp(pattern, "i");
	} catch (error) {
		return `${messageOf(error)}; to find ( [ { * + ? or . itself, put \\ before it`;
	}
}

/** A pattern can be right as it stands, and still not be what was meant. */
function whyNothingMatches(pattern: string): string | false {
	return (
		/\\[|<>]/.test(pattern) && "\\| \\< and \\> mean those characters here; write | for or, and \\b for a word's edge"
	);
}
