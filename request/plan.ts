import { CookieStore } from "../cookie-store.ts";
import type { ConnectionPlan } from "../pi-transport.ts";
import { buildBody } from "../request-body.ts";
import type { CallContext, Hop, RequestUrl, ResponsePlan } from "../request-types.ts";
import { findSavedBody } from "../response-body.ts";
import type { TimeLimit } from "../support/deadline.ts";
import { type Issues, MAX_TIMER_MS } from "../support/errors.ts";
import { headerValue, isToken } from "../support/headers.ts";
import { hasCredentials, isFileUrl, isHttp, parseUrl, withQuery } from "../support/url.ts";
import type { HttpInput } from "../tool-schema.ts";
import { planConnection } from "./plan-connection.ts";
import { planHeaders } from "./plan-headers.ts";
import { planResponse } from "./plan-response.ts";
import type { RedirectPolicy } from "./redirect.ts";
import type { Secrets } from "./secrets.ts";

const DEFAULT_TIMEOUT_MS = 30_000;
const DEFAULT_REDIRECTS = 20;
const MAX_REDIRECTS = 50;

interface Common {
	response: ResponsePlan;
	delayMs: number;
	timeLimit: TimeLimit;
}

export interface RequestPlan extends Common {
	firstHop: Hop;
	redirect: RedirectPolicy;
	connection: ConnectionPlan;
	cookies: CookieStore;
}

export interface SavedBodyPlan extends Common {
	savedBody: string;
}

/** Settles every default and checks every value, conflict and file. The plan is good only if no issue was added. */
export function planCall(
	input: HttpInput,
	context: CallContext,
	secrets: Secrets | undefined,
	issues: Issues,
): RequestPlan | SavedBodyPlan | undefined {
	const { cwd } = context;
	const { delayMs = 0, timeoutMs } = input;
	const method = input.method?.toUpperCase() ?? (input.body ? "POST" : "GET");
	const planCommon = (movesFile: boolean): Common => {
		issues.checkRange("delayMs", delayMs, 0, MAX_TIMER_MS);
		issues.checkRange("timeoutMs", timeoutMs, 1, MAX_TIMER_MS);
		// No total suits a file of unknown size on a link of unknown speed.
		const timeLimit =
			movesFile && !timeoutMs ? { idleMs: DEFAULT_TIMEOUT_MS } : { totalMs: timeoutMs ?? DEFAULT_TIMEOUT_MS };
		return { response: planResponse(input, method, context, issues), delayMs, timeLimit };
	};

	if (isFileUrl(input.url)) {
		const savedBody = issues.attempt("url", () => findSavedBody(input.url, cwd));
		checkSavedBodyCall(input, method, issues);
		const common = planCommon(false);
		return savedBody ? { ...common, savedBody } : undefined;
	}

	const url = issues.attempt("url", () => planUrl(input));
	checkRequestLine(input, method, issues);
	const body = input.body && buildBody(input.body, headerValue(input.headers ?? [], "content-type"), { cwd, issues });
	const headers = planHeaders(input, method, body, secrets?.inHeaders, issues);
	const cookies = new CookieStore(input.cookies ?? {}, cwd, issues);
	const redirect = planRedirects(input, secrets?.inBody ?? false, issues);
	const connection = planConnection(input, cwd, issues);
	const common = planCommon(input.download !== undefined || body?.readsFiles === true);
	if (!url) return undefined;
	const firstHop = { method, url, requestTarget: input.requestTarget, headers, body };
	return { ...common, firstHop, redirect, cookies, connection: { ...connection, firstSite: url.site } };
}

function planUrl({ url: typed, pathAsIs = false, query = [] }: HttpInput): RequestUrl {
	const url = parseUrl(typed, pathAsIs);
	if (!isHttp(url.site)) throw new Error("must start with http:// or https://");
	if (hasCredentials(url.site))
		throw new Error('must not hold credentials; use auth: {type: "basic", username, password}');
	return withQuery(url, query);
}

function checkRequestLine(
	{ body, requestTarget, query, method: typed = "GET" }: HttpInput,
	method: string,
	issues: Issues,
): void {
	if (!isToken(typed)) issues.add("method", "must be one word, such as GET or POST");
	if (method === "CONNECT") issues.unsupported("method", "CONNECT opens a tunnel, not a request; see connection.proxy");
	if (body && (method === "GET" || method === "HEAD")) issues.add("body", `cannot be sent with ${method}`);
	if (requestTarget === undefined) return;
	if (query) issues.add("requestTarget", "replaces the path and the query, so query cannot be given with it");
	if (/[^\x21-\x7e]/.test(requestTarget)) {
		issues.add("requestTarget", "is sent as it is, so spaces, controls and non-ASCII must be percent-encoded");
	} else if (!/^(\/|https?:\/\/)/.test(requestTarget)) {
		issues.unsupported("requestTarget", "the transport sends only a target that starts with /, http:// or https://");
	}
}

function planRedirects(
	{ redirect = {}, pathAsIs = false }: HttpInput,
	bodyHoldsSecret: boolean,
	issues: Issues,
): RedirectPolicy {
	const { mode = "follow", max = DEFAULT_REDIRECTS, protocols = ["http", "https"], preserveMethodOn = [] } = redirect;
	issues.checkRange("redirect.max", max, 0, MAX_REDIRECTS);
	if (preserveMethodOn.some((status) => status < 301 || status > 303)) {
		issues.add("redirect.preserveMethodOn", "takes 301, 302 and 303; 307 and 308 always keep the method");
	}
	return { mode, max, protocols, preserveMethodOn, trusted: redirect.trusted ?? false, pathAsIs, bodyHoldsSecret };
}

function checkSavedBodyCall(input: HttpInput, method: string, issues: Issues): void {
	const captures = input.secrets?.some(({ capture }) => capture !== undefined);
	if (input.response?.jq === undefined && !captures)
		issues.add("url", "file:// needs response.jq; to see a file, use read");
	const applies = ["url", "response", "secrets", "delayMs", "timeoutMs", ...(method === "GET" ? ["method"] : [])];
	for (const [field, value] of Object.entries(input)) {
		if (value !== false && !applies.includes(field))
			issues.add(field, "does not apply to file://, which sends no request");
	}
}
