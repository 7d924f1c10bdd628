import { pairs } from "./schema.ts";
import {
	anyObject,
	anything,
	array,
	boolean,
	choice,
	flag,
	group,
	integer,
	list,
	object,
	optional,
	string,
	text,
} from "./schema-builder.ts";

const resultFields = {
	status: integer(),
	url: text(),
	headers: pairs,
	notice: text(),
	captured: list(string()),
	captureError: text(),
	attempts: integer(),
	pages: integer(),
	nextUrl: text(),
	nextBody: text(),
	nextPage: integer(),
	pagesPath: text(),
	body: group({
		json: optional(anything("Parsed JSON, or jq's one output")),
		values: optional(array(anything(), "If there are several, or none")),
		content: text("Text, whole up to 1 MiB"),
		encoding: choice("utf8", "base64"),
		bytes: integer(),
		captureTruncated: flag(),
		path: text(),
		sourcePath: text(),
		shape: text(),
		matches: integer(),
		notice: text(),
		errors: text(),
		jqError: text(),
		findError: text(),
		markdownError: text(),
	}),
	download: group({ saved: boolean(), path: text(), bytes: integer(), lines: integer(), sha256: text() }),
};

/** What a script gets. It names the fields that scripts act on; docs/results.md has them all. */
export const outputSchema = object({
	...resultFields,
	results: optional(
		array(
			object({
				...resultFields,
				item: optional(anything()),
				ms: integer(),
				error: optional(anyObject()),
				results: list(anyObject()),
				notSent: integer(),
			}),
			"Of chain or each",
		),
	),
	notSent: integer(),
});
