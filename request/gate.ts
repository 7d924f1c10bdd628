import type { HttpResult, Report } from "../request-types.ts";
import type { Redactor } from "../secrets/redactor.ts";
import { isCredentialName, REDACTED } from "../support/credentials.ts";
import { clipNotices } from "../support/errors.ts";

/** Fields that hold our own words and paths. */
const OWN_FIELDS = new Set(["outcome", "code", "phase", "sha256", "path", "sourcePath"]);

export interface Secrecy {
	redactor: Redactor | undefined;
	/** Whether the response may hold a value that is not known, and so cannot be redacted. */
	awaitsCapture: boolean;
}

/** A refusal holds no token, and its body says what went wrong. A redirect may hold one. */
export const isSealed = (status: number | undefined, { awaitsCapture }: Secrecy) =>
	awaitsCapture && (status ?? 0) < 400;

/**
 * The one place that decides what a result or an error may not say. Progress needs no gate, since it is all numbers.
 * Text is cut only after it is redacted, so that no secret is split.
 */
export function gate(report: Report, secrecy: Secrecy): Report {
	const { redactor } = secrecy;
	const hide = <T>(value: T): T => (redactor ? mapText(value, (text) => redactor.redactText(text)) : value);
	const { error, result, body, display } = report;
	const withheld = result && isSealed(result.status, secrecy);
	return {
		...report,
		...(error && { error: hide(error) }),
		...(result && { result: clipNotices(hide(hideCredentials(withheld ? withhold(result, report) : result))) }),
		...(body && { body: { ...body, notes: clipNotices(hide(body.notes)) } }),
		display: hide(withheld ? { elapsedMs: display.elapsedMs } : display),
	};
}

function withhold({ redirects, ...result }: HttpResult, { display }: Report): HttpResult {
	const url = display.redirects?.[0]?.url ?? result.url;
	return { ...result, url, ...(result.headers && { headers: [], headersOmitted: result.headers.length }) };
}

function hideCredentials(result: HttpResult): HttpResult {
	const { request } = result;
	if (!request) return result;
	const headers = request.headers.map(({ name, value }) => ({
		name,
		value: isCredentialName(name) ? REDACTED : value,
	}));
	return { ...result, request: { ...request, headers } };
}

function mapText<T>(value: T, change: (text: string) => string): T {
	if (typeof value === "string") return change(value) as T;
	if (Array.isArray(value)) return value.map((item) => mapText(item, change)) as T;
	if (typeof value !== "object" || value === null) return value;
	const entries = Object.entries(value).map(([key, item]) => [key, OWN_FIELDS.has(key) ? item : mapText(item, change)]);
	return Object.fromEntries(entries);
}
