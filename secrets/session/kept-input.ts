// Which fields of a call a session keeps, and how a later call's own fields combine with them.
import { namesIn } from "../../input/placeholders.ts";
import type { HttpInput, SecretInput } from "../../input/schema.ts";
import type { Pair } from "../../request-types.ts";
import { isNamed } from "../../support/headers.ts";
import { isFileUrl } from "../../support/url.ts";
import type { KeptInput, SessionState } from "../session-file.ts";

const isAuthorization = (header: Pair) => isNamed(header, "authorization");
const unlessEmpty = <Item>(items: Item[]) => (items.length > 0 ? items : undefined);

export const hasCookies = ({ cookies, headers = [] }: KeptInput) =>
	cookies?.value !== undefined || headers.some((header) => isNamed(header, "cookie"));

/** `{ name }` alone does not change where one of the session's secrets comes from. */
const withSources = (given: SecretInput[] = [], kept: SecretInput[] = []) =>
	given.map((each) => (Object.keys(each).length === 1 && kept.find(({ name }) => name === each.name)) || each);

/** Secrets and headers merge by name, and the rest replaces. `auth` and an Authorization header replace each other. */
export function overlay(kept: KeptInput, given: KeptInput): KeptInput {
	const { headers = [], secrets = [] } = given;
	const { insecure: _isForOneCall, ...tls } = given.tls ?? {};
	// A connectTimeoutMs by itself merges, because asking for more time must not drop a proxy.
	const isNewRoute = Object.keys(given.connection ?? {}).some((key) => key !== "connectTimeoutMs");
	const isReplaced = (old: Pair) =>
		(given.auth && isAuthorization(old)) || headers.some((header) => isNamed(header, old.name.toLowerCase()));
	const otherSecrets = kept.secrets?.filter((old) => !secrets.some(({ name }) => name === old.name));
	return {
		auth: given.auth ?? (headers.some(isAuthorization) ? undefined : kept.auth),
		secrets: unlessEmpty([...(otherSecrets ?? []), ...secrets]),
		headers: unlessEmpty([...(kept.headers?.filter((old) => !isReplaced(old)) ?? []), ...headers]),
		tls: Object.keys(tls).length > 0 ? tls : kept.tls,
		connection: isNewRoute || !kept.connection ? given.connection : { ...kept.connection, ...given.connection },
		cookies: given.cookies?.value ? { value: given.cookies.value } : kept.cookies,
	};
}

const holdsSecret = (text: string | undefined, secrets: SecretInput[] = []) =>
	namesIn(text).some((name) => secrets.some((each) => each.name === name));

export function toKeep(given: HttpInput, kept: KeptInput): KeptInput {
	const secrets = withSources(given.secrets, kept.secrets)
		.filter(({ encoding }) => !encoding)
		.map((each) => (each.capture ? { name: each.name } : each));
	const all = [...secrets, ...(kept.secrets ?? [])];
	return {
		...given,
		auth: given.auth?.type === "none" ? undefined : given.auth,
		secrets,
		headers: given.headers?.filter(
			(header) => header.keep || isAuthorization(header) || holdsSecret(header.value, all),
		),
		cookies: holdsSecret(given.cookies?.value, all) ? given.cookies : undefined,
	};
}

/** What is left for a call with auth of type `none`. Cookies stay. */
const withoutAuth = ({ auth: _, headers, ...rest }: KeptInput): KeptInput => ({
	...rest,
	headers: headers?.filter(
		(header) => isNamed(header, "cookie") || !(isAuthorization(header) || holdsSecret(header.value, rest.secrets)),
	),
});

/** All that says who the user is, as text that can be compared. */
export function credentialsIn({ auth, headers = [], cookies, tls, secrets = [] }: KeptInput): string {
	const sorted = (items: object[]) => items.map((item) => JSON.stringify(Object.entries(item).sort())).sort();
	const fields = sorted([auth ?? {}, cookies ?? {}, { clientCert: tls?.clientCert }, ...headers]).join();
	return fields + sorted(secrets.filter(({ name }) => fields.includes(`{{${name}}}`))).join();
}

/** The call with all that its session adds. Its `secrets` stay its own: see `lentSecrets`. */
export function withKeptInput(given: HttpInput, state: SessionState | undefined): HttpInput {
	const { url, auth, tls, cookies, secrets } = given;
	if (!state || isFileUrl(url)) return given;
	const { input } = state;
	const merged = overlay(auth?.type === "none" ? withoutAuth(input) : input, given);
	return {
		...given,
		...merged,
		tls: { ...merged.tls, ...tls },
		cookies: { ...merged.cookies, ...cookies },
		secrets: withSources(secrets, input.secrets),
	};
}

/** The session's secrets that the call does not declare itself. */
export const lentSecrets = ({ secrets = [] }: HttpInput, state: SessionState | undefined): SecretInput[] =>
	state?.input.secrets?.filter((lent) => !secrets.some(({ name }) => name === lent.name)) ?? [];
