import { CookieStore } from "../../cookie-store.ts";
import type { HttpInput } from "../../input/schema.ts";
import { buildBody } from "../../request-body.ts";
import type { CallContext, Hop, RequestUrl, ResponsePlan, Step } from "../../request-types.ts";
import { findSavedBody, type SavedBody } from "../../response/saved-bodies.ts";
import type { Secrets } from "../../secrets/secrets.ts";
import type { TimeLimit } from "../../support/deadline.ts";
import { headerValue, isToken } from "../../support/headers.ts";
import { type Issues, MAX_TIMER_MS } from "../../support/issues.ts";
import { hasCredentials, isFileUrl, isHttp, parseUrl, withQuery } from "../../support/url.ts";
import type { ConnectionPlan } from "../../transport/route.ts";
import { cookieStep } from "../steps/cookies.ts";
import { type RedirectPolicy, redirectStep } from "../steps/redirect.ts";
import { planConnection } from "./connection.ts";
import { planHeaders } from "./headers.ts";
import { planResponse } from "./response.ts";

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
	/** In the order in which they see each hop. */
	steps: Step[];
	connection: ConnectionPlan;
	cookies: CookieStore;
}

export interface SavedBodyPlan extends Common {
	savedBody: SavedBody;
}

export type CallPlan = RequestPlan | SavedBodyPlan;

/** Settles every default and checks every value, conflict, file and filter. The plan is good only if no issue was added. */
export async function planCall(
	input: HttpInput,
	context: CallContext,
	secrets: Secrets | undefined,
	issues: Issues,
	signal: AbortSignal,
): Promise<CallPlan | undefined> {
	const { cwd } = context;
	const { delayMs = 0, timeoutMs } = input;
	const method = input.method?.toUpperCase() ?? (input.body ? "POST" : "GET");
	const planCommon = async (movesFile: boolean): Promise<Common> => {
		issues.checkRange("delayMs", delayMs, 0, MAX_TIMER_MS);
		issues.checkRange("timeoutMs", timeoutMs, 1, MAX_TIMER_MS);
		// No total suits a file of unknown size on a link of unknown speed.
		const timeLimit =
			movesFile && !timeoutMs ? { idleMs: DEFAULT_TIMEOUT_MS } : { totalMs: timeoutMs ?? DEFAULT_TIMEOUT_MS };
		const response = planResponse(input, method, cwd, issues);
		await secrets?.checkFilters(issues, signal);
		for (const view of response.views) issues.addIfAny(`response.${view.field}`, await view.prepare(signal));
		return { response, delayMs, timeLimit };
	};

	if (isFileUrl(input.url)) {
		const savedBody = issues.attempt("url", () => findSavedBody(input.url, cwd));
		checkSavedBodyCall(input, method, issues);
		const common = await planCommon(false);
		return savedBody ? { ...common, savedBody } : undefined;
	}

	const url = issues.attempt("url", () => planUrl(input));
	checkRequestLine(input, method, issues);
	const body = input.body && buildBody(input.body, headerValue(input.headers ?? [], "content-type"), { cwd, issues });
	const headers = planHeaders(input, method, body, secrets?.inHeaders, issues);
	const cookies = new CookieStore(input.cookies ?? {}, cwd, issues);
	const redirect = planRedirects(input, secrets?.inBody ?? false, issues);
	const connection = planConnection(input, cwd, issues);
	const common = await planCommon(input.download !== undefined || body?.readsFiles === true);
	if (!url) return undefined;
	const firstHop = { method, url, requestTarget: input.requestTarget, headers, body };
	const steps = [cookieStep(cookies), redirectStep(redirect)];
	return { ...common, firstHop, steps, cookies, connection: { ...connection, firstSite: url.site } };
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
