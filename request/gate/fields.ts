// The gate hides a call's secrets. All before it sees the true response, and all after it knows of no secret. This file
// gates a report's fields, and body.ts its bodies. A secret that a job learns of late is hidden by `jobs/late-secrets.ts`.
import type { HttpResult, Pair, RedirectRecord } from "../../request-types.ts";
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
	const { asked, course, hasFailed, item, ...rest } = given;
	const fields = { ...rest, result: rest.result && gateHeaders(rest.result, given, secrecy) };
	const { result, display, ...redacted } = secrecy.redactor.redactFields(fields);
	// Text is shortened only now, since a secret that was cut in two could not be found.
	const sent = given.display.sent && display.sent && gateRequest(given.display.sent, display.sent);
	const report = {
		...redacted,
		asked,
		course,
		hasFailed,
		item: item && gateItem(item, given, secrecy),
		result: result && clipNotices(result),
		display: { ...display, sent },
	};
	return secrecy.isLogin ? withoutQueries(report) : report;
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
function gateHeaders(
	result: HttpResult,
	{ error, asked }: Report,
	{ withholdsReply, hidesCookies, redactor }: Secrecy,
): HttpResult {
	const { headers, request } = result;
	if (!headers) return result;
	const isAskedFor = ({ name }: Pair) => Array.isArray(asked.headers) && asked.headers.includes(name);
	const showsAttributes = asked.details !== "minimal" || asked.headers || error;
	const gateReceived = (header: Pair): Pair => {
		if (!hidesCookies || header.name !== "set-cookie" || isAskedFor(header)) return header;
		const [, name = "", value, attributes] = /^([^=;]*=)?([^;]*)(.*)/s.exec(header.value) ?? [];
		return value ? { ...header, value: `${name}${redactor.use(HIDDEN)}${showsAttributes ? attributes : ""}` } : header;
	};
	const gateSent = (header: Pair) =>
		isCredentialName(header.name) ? { ...header, value: redactor.use(REDACTED) } : header;
	const shown = withholdsReply ? headers.filter(isAskedFor) : headers;
	return {
		...result,
		headers: shown.map(gateReceived),
		...(withholdsReply && { headersOmitted: headers.length - shown.length }),
		...(request && { request: { ...request, headers: request.headers.map(gateSent) } }),
	};
}

/** During a login, the server may have put a token in any URL that it sent us to. */
function withoutQueries(report: Report): Report {
	const { result, error, display, asked } = report;
	const bare = (hops: RedirectRecord[] | undefined) =>
		hops?.map((hop) => ({ ...hop, url: withoutQuery(hop.url), location: withoutQuery(hop.location) }));
	return {
		...report,
		result: result && {
			...result,
			url: asked.isRedirected ? withoutQuery(result.url) : result.url,
			redirects: bare(result.redirects),
		},
		error:
			error && !error.issues
				? { ...error, message: error.message.replace(/(https?:\/\/|\{\{)\S+/g, withoutQuery) }
				: error,
		display: { ...display, redirects: bare(display.redirects) },
	};
}
