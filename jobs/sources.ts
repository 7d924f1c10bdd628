// Finds all that the placeholders of one request can stand for.
import { fillUrl, usesIn } from "../input/fill.ts";
import { namesIn, originPartOf, Placeholders } from "../input/placeholders.ts";
import type { HttpInput, SecretInput } from "../input/schema.ts";
import { holdsText } from "../response/saved-bodies.ts";
import { findSource } from "../response/sources.ts";
import { loadSecrets, secretsToLoad } from "../secrets/call-secrets.ts";
import { Declarations } from "../secrets/declarations.ts";
import type { LoadedSecret } from "../secrets/load.ts";
import { lentSecrets } from "../secrets/session/kept-input.ts";
import type { Session } from "../secrets/session/session.ts";
import { orUndefined } from "../support/errors.ts";
import type { RequestUrl } from "../support/hop.ts";
import type { Issues } from "../support/issues.ts";
import { isFileUrl, siteOf, urlOf } from "../support/url.ts";
import { type JobContext, secretsContextOf } from "./context.ts";
import { fillingsFrom, type Sources } from "./fillings.ts";
import { checkPlaceholders, secretNamesIn } from "./placeholder-rules.ts";
import type { Values } from "./values.ts";

/** A call in its session, with its placeholders still in it. */
export interface Unfilled {
	/** As the model typed it. */
	given: HttpInput;
	/** With all that its session adds. */
	input: HttpInput;
	session: Session | undefined;
}

/** An origin that no capture belongs to. */
const NO_ORIGIN = "unknown";

export const filledUrl = (url: string, sources: Sources) =>
	fillUrl(url, "url", new Placeholders(fillingsFrom(sources)));

/** Checks the call's placeholders, and loads the secrets that it declares or uses. */
export async function loadSources(
	{ given, input, session }: Unfilled,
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

export function savedBodyIn({ url }: HttpInput, cwd: string) {
	const source = isFileUrl(url) ? orUndefined(() => findSource(url, cwd)) : undefined;
	return source?.isLocal ? undefined : source;
}
