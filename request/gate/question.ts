// The questions that the user is asked, with their secrets hidden.
import type { Question } from "../../request-types.ts";
import type { Redactor } from "../../secrets/redactor.ts";
import type { Need } from "../../settings/permission.ts";
import type { Hop, HopRecord } from "../../support/hop.ts";
import { clip } from "../../support/text.ts";
import { methodsOf } from "../../support/writes.ts";
import { describeRequest } from "../describe.ts";
import type { Request } from "../transcript.ts";

const MOST_OF_A_URL = 300;
const MOST_OF_A_BODY = 240;
const MOST_OF_AN_ITEM = 70;
const ROWS_SHOWN = 3;

export const insecureQuestion = ({ label }: Need, redactor: Redactor): Question => ({
	title: "Skip TLS verification?",
	lines: [
		`The model wants to reach ${redactor.redactText(label)} without checking its certificate. Anyone on the way could read or change the request, and its credentials.`,
	],
});

/** `previous` is the hop that redirected to this one. */
export function writeQuestion(
	need: Need,
	hop: Hop,
	previous: HopRecord | undefined,
	{ input, role }: Request,
	redactor: Redactor,
): Question {
	// Text is shortened only once it is redacted, and a run of spaces must not push the rest out of sight.
	const shown = (text: string, most: number) => clip(redactor.redactText(text).replace(/\s+/g, " "), most);
	const label = shown(need.label, MOST_OF_A_URL);
	const method = methodsOf(hop)
		.map((each) => shown(each, 20))
		.join(" as ");
	const body = describeRequest(hop).body;
	const start = body && shown(body, MOST_OF_A_BODY);
	const items = role.row?.remaining() ?? [];
	const rows = items.slice(0, ROWS_SHOWN).map(({ whole }) => shown(whole, MOST_OF_AN_ITEM));
	const count =
		items.length > 1
			? `${items.length} ${method} requests`
			: input.pages
				? `up to ${input.pages.max} ${method} requests`
				: `this ${method}`;
	const lines = [
		`${method} ${shown(hop.requestTarget?.startsWith("/") ? hop.url.site.origin + hop.requestTarget : (hop.requestTarget ?? hop.url.href), MOST_OF_A_URL)}`,
		start && `Body: ${start}${start.endsWith("…") ? ` (${hop.body?.length} bytes)` : ""}`,
		previous && `After a ${previous.head?.status} from ${shown(previous.sent.url.href, MOST_OF_A_URL)}`,
		items.length > 1 &&
			`${items.length} rows: ${rows.join(", ")}${items.length > ROWS_SHOWN ? `, and ${items.length - ROWS_SHOWN} more` : ""}`,
	];
	return {
		title: `Send ${count} to ${label}?`,
		lines: lines.flatMap((line) => line || []),
		always: `every write to ${label}, until the program ends`,
	};
}
