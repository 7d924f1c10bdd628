// Makes one request ready, in stages that each take a value and give one: session, secrets, fill, plan.
import { fillInput, fillUrl, usesIn } from "../input/fill.ts";
import { namesIn, originPartOf, Placeholders, type Use } from "../input/placeholders.ts";
import { captureRequestsOf, type HttpInput, type SecretInput } from "../input/schema.ts";
import { planCall } from "../request/plan/call.ts";
import type { Prepared } from "../request/transcript.ts";
import { holdsText } from "../response/saved-bodies.ts";
import { findSource } from "../response/sources.ts";
import { loadSecrets, secretsToLoad } from "../secrets/call-secrets.ts";
import { Declarations } from "../secrets/declarations.ts";
import type { LoadedSecret } from "../secrets/load.ts";
import { hasCookies, lentSecrets } from "../secrets/session/kept-input.ts";
import type { Session } from "../secrets/session/session.ts";
import { Visit } from "../secrets/session/visit.ts";
import { orUndefined } from "../support/errors.ts";
import { headerValue, headerValues } from "../support/headers.ts";
import type { RequestUrl } from "../support/hop.ts";
import { Issues } from "../support/issues.ts";
import { isFileUrl, isPathUrl, siteOf, urlOf } from "../support/url.ts";
import { loadApiOf } from "./api.ts";
import { type JobContext, secretsContextOf } from "./context.ts";
import { fillingsFrom, formsToHide, type Sources, secretsSentBy } from "./fillings.ts";
import { visitOf } from "./kept-input.ts";
import { checkPlaceholders, secretNamesIn } from "./placeholder-rules.ts";
import type { Values } from "./values.ts";

/** A request, and the secrets that it loaded, which its job passes on. */
export type Request = Prepared & { loaded: LoadedSecret[] };

/** Never rejects: a request that cannot be sent has its `refusal`, and still says what that must not show. */
export async function prepare(given: HttpInput, values: Values, context: JobContext): Promise<Request> {
	const issues = new Issues();
	let request = refused(given);
	try {
		const belongsIn = await sessionTestFor(given, values, context);
		const session = issues.attempt("session", () => context.sessions.choose(given, belongsIn));
		request = { ...request, visit: session && new Visit(session, given) };
		const input = session ? issues.attempt("session", () => session.applyTo(given)) : given;
		if (!input || issues.list.length > 0) return { ...request, refusal: issues.toFault() };

		const sources = await loadSources(given, input, session, values, context, issues);
		const filled = fill(given, input, session, sources, context, issues);
		request = { ...request, ...filled.request, visit: session && visitOf(session, given, sources, issues) };
		noteIntendedCaptures(request.input, session, context);
		const api = await loadApiOf(input, session?.api, context, issues);
		const apiSecrets = api?.secrets ?? [];
		const apiHidden = apiSecrets.flatMap(({ toHide }) => toHide);
		request = {
			...request,
			apiSecrets,
			loaded: [...request.loaded, ...apiSecrets],
			toHide: [...request.toHide, ...apiHidden],
		};
		const planner = {
			...context,
			session: session && { ...plannedSession(given, request.input, session), api },
			secrets: { ...filled.planned, hasSecrets: request.toHide.length > 0 || session?.api?.oauth !== undefined },
		};
		const plan = await planCall(request.input, planner, issues);
		context.signal.throwIfAborted();
		return issues.list.length > 0 ? { ...request, refusal: issues.toFault() } : { ...request, plan };
	} catch (refusal) {
		return { ...request, refusal };
	}
}

export const refused = (given: HttpInput, refusal?: unknown): Request => ({
	input: given,
	loaded: [],
	sent: [],
	apiSecrets: [],
	toHide: [],
	refusal,
});

/** A call that names no session gets one by its origin, which placeholders may decide. */
async function sessionTestFor(given: HttpInput, values: Values, context: JobContext) {
	if (!context.sessions.needsOriginOf(given)) return undefined;
	const call = { url: given.url, secrets: given.secrets?.filter(({ name }) => namesIn(given.url).includes(name)) };
	// A fault here is met again, and reported, once the session is chosen.
	const url = filledUrl(given.url, await loadSources(call, call, undefined, values, context, new Issues()));
	// A placeholder that is still there can only be one that a session lends.
	if (isPathUrl(url) || url.startsWith("{{")) return undefined;
	return (session: Session) => session.covers(url);
}

const filledUrl = (url: string, sources: Sources) => fillUrl(url, "url", new Placeholders(fillingsFrom(sources)));

/** Checks the call's placeholders, and loads the secrets that it declares or uses. */
async function loadSources(
	given: HttpInput,
	input: HttpInput,
	session: Session | undefined,
	values: Values,
	context: JobContext,
	issues: Issues,
): Promise<Sources> {
	const secretsContext = secretsContextOf(context);
	const { passedOn } = context.jobSecrets;
	const earlier = [...context.jobSecrets.loaded, ...context.oauthTokens.secrets];
	// A chain's own session lends nothing, since the chain passes on all of its secrets anyway.
	const lent = session?.name ? lentSecrets(given, session.state) : [];
	const declared = new Declarations({ own: input.secrets, lent, passedOn }, secretsContext);
	const savedBody = savedBodyIn(input, context.cwd);
	const isHiddenInBody = (name: string) => savedBody !== undefined && holdsText(savedBody, `{{${name}}}`);
	const sourcesWith = (loaded: LoadedSecret[]): Sources => ({ values, declared, loaded, earlier, isHiddenInBody });
	const valuesOnly = fillingsFrom(sourcesWith([]));
	const uses = usesIn(input, valuesOnly.isActive);
	checkPlaceholders({ ...given, session: input.session }, { uses, declared, position: values.position }, issues);

	const needs = { declared, used: secretNamesIn(uses, values.position), passedOn };
	const known = session?.state?.origin ?? savedBody?.about.origin;
	const fillPath = (file: string) => {
		const placeholders = new Placeholders(valuesOnly);
		const filled = placeholders.fill(file, { spot: "file", path: "secrets" });
		for (const { fault } of placeholders.met) if (fault) throw new Error(fault);
		return filled;
	};
	const load = (wanted: SecretInput[], origin: string | undefined, url?: RequestUrl) => {
		const caller = { input, session: input.session, origin: known ?? origin, url, fillPath };
		return loadSecrets(wanted, needs, caller, secretsContext, issues);
	};
	// Which capture a name means depends on the call's origin, so the secrets in the origin are loaded first. If one is
	// the whole origin, as in {{next}}/x, a capture from any origin may serve. If it is only a part, as in
	// https://{{sub}}.example.com, no origin's capture does.
	const originPart = originPartOf(input.url);
	const { inOrigin = [], others = [] } = Object.groupBy(secretsToLoad(needs), ({ name }) =>
		namesIn(originPart).includes(name) ? "inOrigin" : "others",
	);
	const first = await load(inOrigin, /^\{\{\w+\}\}$/.test(originPart) ? undefined : NO_ORIGIN);
	const url = urlOf(filledUrl(input.url, sourcesWith(first)));
	const site = url?.site;
	const sources = sourcesWith([...first, ...(await load(others, site?.origin ?? NO_ORIGIN, url))]);
	if (siteOf(filledUrl(input.url, sources))?.origin !== site?.origin)
		issues.add("url", "must have its scheme and host at its start");
	return sources;
}

const NO_ORIGIN = "unknown";

function savedBodyIn({ url }: HttpInput, cwd: string) {
	const source = isFileUrl(url) ? orUndefined(() => findSource(url, cwd)) : undefined;
	return source?.isLocal ? undefined : source;
}

function fill(
	given: HttpInput,
	input: HttpInput,
	session: Session | undefined,
	sources: Sources,
	context: JobContext,
	issues: Issues,
) {
	const { values, loaded } = sources;
	const { input: filled, met } = fillInput(
		input,
		fillingsFrom(sources),
		headerValue(session?.api?.input.headers ?? [], "content-type"),
	);
	for (const { path, fault } of met) issues.addOnce(path, fault);
	if (isFileUrl(filled.url) && !isFileUrl(given.url)) issues.add("url", "cannot become a file:// URL by a placeholder");
	const sessionOrigin = session?.state?.origin;
	const url = session?.urlOf(filled.url) ?? filled.url;

	const carriers = met.map((use) => ({ path: use.path, secrets: secretsSentBy(use, sources) }));
	const sent = [...new Set(carriers.flatMap(({ secrets }) => secrets))];
	const toHide = [
		...[...loaded, ...sent].flatMap((secret) => secret.toHide),
		...met.flatMap((use) => formsToHide(use, sources)),
	];
	const isSupplied = ({ name, spot }: Use) =>
		spot === "host" && (values.isFromResponse(name) || loaded.some((each) => each.name === name && each.isCaptured));
	const destination = { typedUrl: given.url, url, supplied: met.filter(isSupplied), sessionOrigin };
	const { isChain, hasItem } = values.position;
	if (isChain || hasItem) issues.addIfAny("secrets", context.origins.refusalOf(destination, sent));

	const inFields = carriers.filter(({ secrets }) => secrets.length > 0).map(({ path }) => path);
	return {
		request: { input: { ...filled, url }, loaded, sent, toHide },
		planned: { sent, inFields },
	};
}

/**
 * Records that a session means to capture these names, even if this call is refused. Otherwise a later call could fall
 * back on another login's capture of the same name, and act as the wrong user.
 */
function noteIntendedCaptures(input: HttpInput, session: Session | undefined, context: JobContext): void {
	if (!session?.name) return;
	const origin = session.state?.origin ?? savedBodyIn(input, context.cwd)?.about.origin ?? siteOf(input.url)?.origin;
	const owner = { origin: origin ?? "", session: session.name };
	for (const { name } of captureRequestsOf(input)) {
		context.store.saveCapture(name, owner);
		context.jobSecrets.noteCapture(name, owner);
	}
}

function plannedSession({ cookies, headers }: HttpInput, filled: HttpInput, { state }: Session) {
	const ownLines = [
		...(cookies?.value === undefined ? [] : [filled.cookies?.value ?? ""]),
		...(hasCookies({ headers }) ? headerValues(filled.headers ?? [], "cookie") : []),
	];
	return { origin: state?.origin, cookies: { jar: state?.cookies ?? [], ownLines } };
}
