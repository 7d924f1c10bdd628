import { CookieStore, type SessionCookies } from "../../cookie-store.ts";
import { type AuthInput, captureRequestsOf, type HttpInput, methodOf } from "../../input/schema.ts";
import { filtersIn } from "../../input/walk.ts";
import { buildBody } from "../../request-body.ts";
import type { ResponsePlan } from "../../response/plan.ts";
import { findSource, type Source } from "../../response/sources.ts";
import type { ApiUse } from "../../secrets/api-secrets.ts";
import type { LoadedSecret } from "../../secrets/load.ts";
import { permissionFor } from "../../settings/permission.ts";
import { DEFAULT_TIMEOUT_MS, type TimeLimit } from "../../support/deadline.ts";
import { isNamed, isToken } from "../../support/headers.ts";
import type { Hop, RequestUrl } from "../../support/hop.ts";
import { type Issues, MAX_TIMER_MS } from "../../support/issues.ts";
import { lazy } from "../../support/lazy.ts";
import { isUnderBase } from "../../support/paths.ts";
import { hasCredentials, isFileUrl, isHttp, parseUrl, siteOf, withQuery, withScheme } from "../../support/url.ts";
import type { ConnectionPlan } from "../../transport/route.ts";
import { checkFilter } from "../../views/jq/filter.ts";
import type { CallContext } from "../context.ts";
import type { RedirectPolicy } from "../steps/redirect.ts";
import type { Repeater } from "../steps/repeat.ts";
import { type ApiPlan, blameSettingsForTls, planApi } from "./api.ts";
import { planConnection } from "./connection.ts";
import { mayUseFiles } from "./files.ts";
import { planHeaders } from "./headers.ts";
import { planResponse } from "./response.ts";

const loadRepeat = lazy(() => import("./repeat.ts"));

export const DEFAULT_REDIRECTS = 20;
const MAX_REDIRECTS = 50;

interface Common {
	response: ResponsePlan;
	delayMs: number;
}

export interface RequestPlan extends Common {
	firstHop: Hop;
	auth: AuthInput | undefined;
	api: ApiPlan | undefined;
	redirect: RedirectPolicy;
	repeat: Repeater | undefined;
	connection: ConnectionPlan;
	cookies: CookieStore;
}

/** For a file:// URL, which sends no request. */
export interface SourcePlan extends Common {
	source: Source;
}

export type CallPlan = RequestPlan | SourcePlan;

/** What a plan depends on, beside the call itself. */
export interface Planner extends CallContext {
	/** `origin` is the one that the call's session is bound to, if it is yet. */
	session: { origin: string | undefined; cookies?: SessionCookies; api: ApiUse | undefined } | undefined;
	/** `sent` are those that go out, and `inFields` has the paths of the fields that hold them. */
	secrets: { hasSecrets: boolean; sent: LoadedSecret[]; inFields: string[] };
}

/** An upload or a download with no timeoutMs has only an idle timeout, since its size and speed are not known. */
export function timeLimitOf({ timeoutMs, download, body }: HttpInput): TimeLimit {
	const movesFile = download || body?.type === "file" || body?.parts?.some(({ content }) => content.type === "file");
	if (movesFile && !timeoutMs) return { idleMs: DEFAULT_TIMEOUT_MS };
	// A value that is out of range is refused by the plan.
	return { totalMs: timeoutMs && timeoutMs > 0 && timeoutMs <= MAX_TIMER_MS ? timeoutMs : DEFAULT_TIMEOUT_MS };
}

/** Settles every default and checks every value, conflict, file and filter. The plan is good only if no issue was added. */
export async function planCall(own: HttpInput, planner: Planner, issues: Issues): Promise<CallPlan | undefined> {
	if (isFileUrl(own.url)) return planSource(own, planner, issues);
	if (!mayUseFiles(own, undefined, planner, issues)) return undefined;
	const { cwd, settings, session, secrets } = planner;
	const { input = own, plan: api } = session?.api ? planApi(own, session.api, issues) : {};
	const method = methodOf(input);
	// A placeholder that could not be filled has its own issue, and the URL's would only mislead.
	const isUnfilled = issues.list.length > 0 && /^[^?]*?\{\{/.test(input.url) && !siteOf(input.url);
	const url = isUnfilled ? undefined : issues.attempt("url", () => planUrl(input));
	checkRequestLine(input, method, issues);
	const type = input.headers?.find((each, index) => isNamed(each, "content-type") && issues.knows(`headers[${index}]`));
	const body = input.body && buildBody(input.body, type?.value, { cwd, issues });
	const headers = planHeaders(input, method, body, secrets.inFields, issues);
	const cookies = new CookieStore(input.cookies ?? {}, session?.cookies, cwd, issues);
	const redirect = planRedirects(
		input,
		secrets.inFields.some((path) => path.startsWith("body")),
		issues,
	);
	const routing = planConnection(input, planner, issues);
	if (api) blameSettingsForTls(api.api, issues);
	const common = await planCommon(input, planner, issues);
	const repeat =
		(input.poll ?? input.pages) && (await loadRepeat()).planRepeat(input, routing.connectTimeoutMs, issues);
	const kept = session ? -1 : (input.headers ?? []).findIndex(({ keep }) => keep);
	if (kept >= 0) issues.add(`headers[${kept}].keep`, "needs a session to keep the header in");
	if (!url) return undefined;

	const { site } = url;
	const connection = { ...routing, firstSite: site };
	const firstHop = { method, url, requestTarget: input.requestTarget, headers, body };
	if (api && !isUnderBase(api.api, url))
		issues.add("url", `is not under ${api.api.base.href}, the base of the user's API ${api.api.name}`);
	else if (session?.origin && session.origin !== site.origin)
		issues.add("session", `${input.session} is bound to ${session.origin}; use a new name for ${site.origin}`);
	// A write is refused, or asked about, only once the call has no fault of its own.
	const bound = secrets.sent.flatMap(({ binding }) => binding ?? []);
	const intent = { hop: firstHop, input: own, route: api ? undefined : connection, api: api?.api, secrets: bound };
	for (const ruling of permissionFor(settings, intent)) {
		if (ruling.verdict === "deny" && ruling.rule === "allowHosts")
			issues.add(ruling.path, ruling.reason, "HTTP_INVALID_URL");
		if (ruling.rule === "secrets") issues.addOnce(ruling.path, ruling.reason);
	}
	return { ...common, firstHop, auth: input.auth, api, redirect, repeat, cookies, connection };
}

async function planSource(input: HttpInput, planner: Planner, issues: Issues): Promise<SourcePlan | undefined> {
	const source = issues.attempt("url", () => findSource(input.url, planner.cwd));
	if (!mayUseFiles(input, source, planner, issues)) return undefined;
	const common = await planCommon(input, planner, issues);
	checkSourceCall(input, common.response, source, issues);
	return source && { ...common, source };
}

async function planCommon(input: HttpInput, planner: Planner, issues: Issues): Promise<Common> {
	const { delayMs = 0, timeoutMs } = input;
	const { signal, secrets } = planner;
	issues.checkRange("delayMs", delayMs, 0, MAX_TIMER_MS);
	issues.checkRange("timeoutMs", timeoutMs, 1, MAX_TIMER_MS);
	const response = await planResponse(input, methodOf(input), planner, secrets.hasSecrets, issues);
	for (const view of response.views) issues.addIfAny(`response.${view.field}`, await view.prepare?.(signal));
	for (const { path, value } of filtersIn(input)) issues.addIfAny(path, await checkFilter(value, signal));
	// In jq, `.a = 1` assigns and returns an object, which would count as true.
	for (const [path, test = ""] of [
		["poll.until", input.poll?.until],
		["expect", input.expect],
	] as const)
		if (/(?<![=!<>|+*/%-])=(?!=)/.test(test.replace(/"(?:[^"\\]|\\.)*"/g, "")))
			issues.add(path, "assigns with =; to compare, write ==");
	return { response, delayMs };
}

export function planUrl({ url: typed, pathAsIs = false, query = [] }: HttpInput): RequestUrl {
	if (typed.startsWith("/")) throw new Error("is only a path; give a whole URL, or the session that it is in");
	const url = parseUrl(withScheme(typed), pathAsIs);
	if (/^wss?:$/.test(url.site.protocol)) throw new Error("is a WebSocket, which this tool does not speak");
	if (!isHttp(url.site)) throw new Error("must start with http:// or https://");
	if (hasCredentials(url.site))
		throw new Error('must not hold credentials; use auth: {type: "basic", username, password}');
	return withQuery(url, query);
}

export function checkRequestLine(
	{ body, requestTarget, query, method: typed = "GET" }: HttpInput,
	method: string,
	issues: Issues,
): void {
	if (!isToken(typed)) issues.add("method", "must be one word, such as GET or POST");
	if (method === "CONNECT") issues.unsupported("method", "CONNECT opens a tunnel, not a request; see connection.proxy");
	if (body && (method === "GET" || method === "HEAD"))
		issues.add("body", `cannot be sent with ${method}; if the server reads it, try POST`);
	if (requestTarget === undefined) return;
	if (query) issues.add("requestTarget", "replaces the path and the query, so query cannot be given with it");
	if (!issues.knows("requestTarget")) return;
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

function checkSourceCall(
	input: HttpInput,
	{ views, charset, maxEvents }: ResponsePlan,
	saved: Source | undefined,
	issues: Issues,
): void {
	if (maxEvents !== undefined) issues.add("response.maxEvents", "does not apply to file://; use jq's limit");
	if (charset !== undefined && (saved?.about.format ?? "binary") !== "binary")
		issues.add("response.charset", "does not apply to this body, which was saved as UTF-8; request it again");
	if (saved?.isLocal && captureRequestsOf(input).length > 0)
		issues.add("secrets", "cannot capture from a file of the project; declare it with file");
	if (saved?.isLocal && views.length === 0 && input.download)
		issues.add("download", "needs response.jq here; file:// does not copy a file");
	if (saved && !saved.isLocal && views.length === 0 && captureRequestsOf(input).length === 0)
		issues.add("url", 'file:// needs response.jq, find or mode "markdown"; it does not show a whole file');
	const applies = [
		"url",
		"session",
		"response",
		"download",
		"secrets",
		"expect",
		"delayMs",
		"timeoutMs",
		...(methodOf(input) === "GET" ? ["method"] : []),
	];
	for (const [field, value] of Object.entries(input)) {
		if (value !== false && !applies.includes(field))
			issues.add(field, "does not apply to file://, which sends no request");
	}
}
