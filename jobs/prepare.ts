// Makes one request ready, in stages that each take a value and give one: session, secrets, fill, plan.
import { fillInput } from "../input/fill.ts";
import { namesIn, type Use } from "../input/placeholders.ts";
import { captureRequestsOf, type HttpInput } from "../input/schema.ts";
import { planCall } from "../request/plan/call.ts";
import type { Prepared } from "../request/transcript.ts";
import type { LoadedSecret } from "../secrets/load.ts";
import { hasCookies } from "../secrets/session/kept-input.ts";
import type { Session } from "../secrets/session/session.ts";
import { Visit } from "../secrets/session/visit.ts";
import { headerValue, headerValues } from "../support/headers.ts";
import { Issues } from "../support/issues.ts";
import { isFileUrl, isPathUrl, siteOf } from "../support/url.ts";
import { loadApiOf } from "./api.ts";
import type { JobContext } from "./context.ts";
import { fillingsFrom, formsToHide, type Sources, secretsSentBy } from "./fillings.ts";
import { filledUrl, loadSources, savedBodyIn, type Unfilled } from "./sources.ts";
import type { Values } from "./values.ts";
import { visitOf } from "./visit.ts";

/** A prepared request, and the secrets that it loaded, which its job passes on. */
export type Ready = Prepared & { loaded: LoadedSecret[] };

/** Never rejects: a request that cannot be sent has its `refusal`, and still says what that must not show. */
export async function prepare(given: HttpInput, values: Values, context: JobContext): Promise<Ready> {
	const issues = new Issues();
	let session: Session | undefined;
	try {
		const belongsIn = await sessionTestFor(given, values, context);
		session = issues.attempt("session", () => context.sessions.choose(given, belongsIn));
		const input = issues.attempt("session", () => session?.applyTo(given) ?? given);
		if (!input || issues.list.length > 0) throw issues.toFault();

		const call = { given, input, session };
		const sources = await loadSources(call, values, context, issues);
		const api = await loadApiOf(input, session?.api, context, issues);
		const filled = fill(call, sources, context, issues);
		noteIntendedCaptures(filled.input, session, context);

		const apiSecrets = api?.secrets ?? [];
		const toHide = [...filled.toHide, ...apiSecrets.flatMap((secret) => secret.toHide)];
		const { sent, inFields } = filled;
		const visit = session && visitOf(session, given, sources, issues);
		const ready = { input: filled.input, visit, sent, apiSecrets, toHide, loaded: [...sources.loaded, ...apiSecrets] };
		const planner = {
			...context,
			session: session && { origin: session.state?.origin, cookies: cookiesOf(call, filled.input), api },
			secrets: { sent, inFields, hasSecrets: toHide.length > 0 || session?.api?.oauth !== undefined },
		};
		const plan = await planCall(filled.input, planner, issues);
		context.signal.throwIfAborted();
		return issues.list.length > 0 ? { ...ready, refusal: issues.toFault() } : { ...ready, plan };
	} catch (refusal) {
		// What is thrown here quotes no filled field, so it has nothing to hide.
		return { ...refused(given, refusal), visit: session && new Visit(session, given) };
	}
}

export const refused = (given: HttpInput, refusal: unknown): Ready => ({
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
	const url = filledUrl(
		given.url,
		await loadSources({ given: call, input: call, session: undefined }, values, context, new Issues()),
	);
	// A placeholder that is still there can only be one that a session lends.
	if (isPathUrl(url) || url.startsWith("{{")) return undefined;
	return (session: Session) => session.covers(url);
}

/** Also gives the secrets that go out, the paths of the fields that hold them, and all that the request must hide. */
function fill({ given, input, session }: Unfilled, sources: Sources, context: JobContext, issues: Issues) {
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
	return { input: { ...filled, url }, sent, inFields, toHide };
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

function cookiesOf({ given: { cookies, headers }, session }: Unfilled, filled: HttpInput) {
	const ownLines = [
		...(cookies?.value === undefined ? [] : [filled.cookies?.value ?? ""]),
		...(hasCookies({ headers }) ? headerValues(filled.headers ?? [], "cookie") : []),
	];
	return { jar: session?.state?.cookies ?? [], ownLines };
}
