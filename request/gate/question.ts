// The questions that the user is asked, with their secrets hidden.
import type { Redactor } from "../../secrets/redactor.ts";
import type { Need } from "../../settings/permission.ts";
import type { Hop, HopRecord } from "../../support/hop.ts";
import type { Question } from "../../support/host-types.ts";
import { clip, jsonEscape, unicodeEscape } from "../../support/text.ts";
import { methodsOf } from "../../support/writes.ts";
import { describeRequest } from "../describe.ts";
import type { Request } from "../transcript.ts";

const MOST_OF_A_URL = 300;
const MOST_OF_A_BODY = 240;
const MOST_OF_AN_ITEM = 64;
const ROWS_SHOWN = 3;

export const insecureQuestion = ({ label }: Need, redactor: Redactor): Question => ({
	title: "Skip TLS verification?",
	lines: [
		`The model wants to reach ${redactor.redactText(label)} without checking its certificate. Anyone on the way could read or change the request, and its credentials.`,
	],
});

/** The characters that a screen would obey, or would not show. */
const UNSEEN = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;
const escaped = (character: string) => (character < " " ? jsonEscape(character) : unicodeEscape(character));

/** `previous` is the hop that redirected to this one. A server's text is only ever at the end of a line, and never in the title. */
export function writeQuestion(
	need: Need,
	hop: Hop,
	previous: HopRecord | undefined,
	{ input, role }: Request,
	redactor: Redactor,
): Question {
	// Text is shortened only once it is redacted, and a run of spaces must not push the rest out of sight.
	const shown = (text: string, most: number) =>
		clip(redactor.redactText(text).replace(UNSEEN, escaped).replace(/\s+/g, " "), most);
	const label = shown(need.label, MOST_OF_A_URL);
	const overrides = methodsOf(hop).slice(1);
	const items = role.row?.remaining() ?? [];
	const rows = items.length > 1 ? items.slice(0, ROWS_SHOWN) : [];
	const { requestTarget: target = hop.url.path } = hop;
	const url = target.startsWith("/") ? hop.url.site.origin + target : target;
	const body = shown(describeRequest(hop).body ?? "", MOST_OF_A_BODY);
	const lines = [
		`${rows.length > 0 ? "First: " : ""}${hop.method} ${shown(url, MOST_OF_A_URL)}`,
		overrides.length > 0 && `Acts as: ${shown(overrides.join(", "), MOST_OF_AN_ITEM)}`,
		body && `Body${body.length > MOST_OF_A_BODY ? ` (${hop.body?.length} bytes)` : ""}: ${body}`,
		previous && `After a ${previous.head?.status} from ${shown(previous.sent.url.href, MOST_OF_AN_ITEM)}`,
	];
	return {
		title: `Send ${howMany(overrides.length > 0 ? "write" : hop.method, items.length, input.pages?.max)} to ${label}?`,
		lines: lines.flatMap((line) => line || []),
		rows: [
			...rows.map(({ whole }, index) => `Row ${index + 1}: ${shown(whole, MOST_OF_AN_ITEM)}`),
			...(items.length > ROWS_SHOWN ? [`and ${items.length - ROWS_SHOWN} more`] : []),
		],
		always: `every write to ${label}, until the program ends`,
	};
}

function howMany(kind: string, rows: number, pages: number | undefined): string {
	if (pages) return `up to ${pages * Math.max(1, rows)} ${kind} requests`;
	return rows > 1 ? `${rows} ${kind} requests` : `this ${kind}`;
}
