// The gate hides a call's secrets. All before it sees the true response, and all after it knows of no secret. This file
// gates a report's fields, and body.ts its bodies. A secret that a job learns of late is hidden by `jobs/late-secrets.ts`.
import type { Pair } from "../../request-types.ts";
import { isCredentialName, REDACTED } from "../../support/credentials.ts";
import { HIDDEN } from "../../support/stand-ins.ts";
import { clip, clipNotices } from "../../support/text.ts";
import { withoutQuery } from "../../support/url.ts";
import type { Report } from "../report.ts";
import type { Secrecy } from "../secrecy.ts";
import { gateRequest } from "./screen.ts";

const MOST_OF_AN_ITEM = 300;
const MOST_OF_A_FAILED_ITEM = 2000;

/** Takes a report with nothing hidden and no body, and gives it as it may be shown. */
export function gateFields(given: Report, secrecy: Secrecy): Report {
	const { asked, course, hasFailed, item, ...fields } = given;
	gateHeaders(given, secrecy);
	const report = {
		...secrecy.redactor.redactFields(fields),
		asked,
		course,
		hasFailed,
		item: item && gateItem(item, given, secrecy),
	};
	// Text is shortened only now, since a secret that was cut in two could not be found.
	report.result &&= clipNotices(report.result);
	report.display.sent &&= given.display.sent && gateRequest(given.display.sent, report.display.sent);
	if (secrecy.isLogin) dropQueries(report);
	return report;
}

/** An item can be a whole record, or hold a secret. Then it is shown as the start of its redacted text. */
function gateItem(json: string, { hasFailed, course }: Report, { redactor }: Secrecy): string {
	const text: string = json.startsWith('"') ? JSON.parse(json) : json;
	const shown = clip(
		redactor.redactText(text),
		hasFailed || course.isAcceptedFailure ? MOST_OF_A_FAILED_ITEM : MOST_OF_AN_ITEM,
	);
	return shown === text ? json : JSON.stringify(shown);
}

/** Hides the headers that may hold a credential which has no name. Those that the call asks for by name stay. */
function gateHeaders({ result, error, asked }: Report, { withholdsReply, hidesCookies, redactor }: Secrecy): void {
	const isAskedFor = ({ name }: Pair) => Array.isArray(asked.headers) && asked.headers.includes(name);
	if (result?.headers && withholdsReply) {
		result.headersOmitted = result.headers.filter((header) => !isAskedFor(header)).length;
		result.headers = result.headers.filter(isAskedFor);
	}
	const showsAttributes = asked.details !== "minimal" || asked.headers || error;
	for (const header of result?.headers ?? []) {
		if (!hidesCookies || header.name !== "set-cookie" || isAskedFor(header)) continue;
		const [, name = "", value, attributes] = /^([^=;]*=)?([^;]*)(.*)/s.exec(header.value) ?? [];
		if (value) header.value = `${name}${redactor.use(HIDDEN)}${showsAttributes ? attributes : ""}`;
	}
	for (const header of result?.request?.headers ?? [])
		if (isCredentialName(header.name)) header.value = redactor.use(REDACTED);
}

/** During a login, the server may have put a token in any URL that it sent us to. */
function dropQueries({ result, error, display, asked }: Report): void {
	for (const hop of [...(result?.redirects ?? []), ...(display.redirects ?? [])])
		Object.assign(hop, { url: withoutQuery(hop.url), location: withoutQuery(hop.location) });
	if (result && asked.isRedirected) result.url = withoutQuery(result.url);
	if (error && !error.issues) error.message = error.message.replace(/(https?:\/\/|\{\{)\S+/g, withoutQuery);
}
