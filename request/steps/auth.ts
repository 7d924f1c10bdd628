import type { AuthInput, HttpInput } from "../../input/schema.ts";
import type { Deadline } from "../../support/deadline.ts";
import { basicCredential, checkHeaderText, headerValue, isNamed } from "../../support/headers.ts";
import type { Hop } from "../../support/hop.ts";
import type { Issues } from "../../support/issues.ts";
import { lazy } from "../../support/lazy.ts";
import type { Step } from "./step.ts";

/** A kind of auth is either one header for the whole call, or a step that signs each hop. */
type Scheme = { header(auth: AuthInput): string } | { signer(auth: AuthInput, deadline: Deadline): Promise<Step> };

const loadDigest = lazy(() => import("./digest.ts"));
const loadAws = lazy(() => import("./aws.ts"));

const SCHEMES: Record<Exclude<AuthInput["type"], "none">, Scheme> = {
	basic: { header: ({ username = "", password = "" }) => basicCredential(username, password) },
	bearer: { header: ({ token }) => `Bearer ${token}` },
	digest: { signer: async (auth) => (await loadDigest()).digestStep(auth) },
	aws: { signer: async (auth, deadline) => (await loadAws()).awsStep(auth, deadline) },
};

/**
 * The Authorization header's value. For Digest and AWS it is "", a marker that the signing step replaces on each hop. A
 * redirect to another origin drops the marker as it would any credential.
 */
export function authorizationOf({ auth, headers = [] }: HttpInput, issues: Issues): string | undefined {
	if (!auth || auth.type === "none") return undefined;
	if (headerValue(headers, "authorization") !== undefined)
		issues.add("auth", "cannot be given with an Authorization header");
	const { type, username = "", token = "" } = auth;
	if (type === "basic" && username.includes(":") && issues.knows("auth.username"))
		issues.add("auth.username", "cannot hold a colon, which ends the name in Basic");
	if (type !== "basic") checkHeaderText(username, "auth.username", issues);
	checkHeaderText(token, "auth.token", issues);
	for (const field of type === "aws" ? (["username", "password", "region", "service"] as const) : []) {
		if (!auth[field])
			issues.add(
				`auth.${field}`,
				"is required: aws takes the key id as username, the secret key as password, a region and a service",
			);
		else if (field !== "password" && /[\s/,]/.test(auth[field]) && issues.knows(`auth.${field}`))
			issues.add(`auth.${field}`, "cannot hold a space, a slash or a comma");
	}
	const scheme = SCHEMES[type];
	return "header" in scheme ? scheme.header(auth) : "";
}

/** A signer sees only the hops to the first origin, even with `redirect.trusted`. */
export async function authSteps(auth: AuthInput | undefined, firstSite: URL, deadline: Deadline): Promise<Step[]> {
	const scheme = auth && auth.type !== "none" && SCHEMES[auth.type];
	if (!auth || !scheme || !("signer" in scheme)) return [];
	const signer = await scheme.signer(auth, deadline);
	const isToSign = ({ url, headers }: Hop) =>
		url.site.origin === firstSite.origin && headerValue(headers, "authorization") === "";
	return [
		{
			before(proposal, hops) {
				const hop = {
					...proposal.hop,
					headers: proposal.hop.headers.filter((header) => !isNamed(header, "authorization")),
				};
				return (isToSign(proposal.hop) && signer.before?.({ ...proposal, hop }, hops)) || hop;
			},
			after: (record, hops) => (isToSign(record.hop) ? signer.after?.(record, hops) : undefined),
		},
	];
}
