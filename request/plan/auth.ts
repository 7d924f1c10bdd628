import type { AuthInput, HttpInput } from "../../input/schema.ts";
import { stringsIn } from "../../input/walk.ts";
import type { Deadline } from "../../support/deadline.ts";
import { basicCredential, checkHeaderText, headerValue } from "../../support/headers.ts";
import type { Issues } from "../../support/issues.ts";
import { lazy } from "../../support/lazy.ts";
import type { Step } from "../steps/step.ts";

/** A kind of auth is either one header for the whole call, or a step that signs each hop. */
type Scheme = ({ header(auth: AuthInput): string } | { signer(auth: AuthInput, deadline: Deadline): Promise<Step> }) & {
	/** The fields that reach a header only encoded or hashed. Any other must be fit to stand in one. */
	encoded?: (keyof AuthInput)[];
	check?(auth: AuthInput, issues: Issues): void;
};

const loadDigest = lazy(() => import("../steps/digest.ts"));
const loadAws = lazy(() => import("../steps/aws.ts"));

const SCHEMES: Record<Exclude<AuthInput["type"], "none">, Scheme> = {
	basic: {
		header: ({ username = "", password = "" }) => basicCredential(username, password),
		encoded: ["username", "password"],
		check: checkBasic,
	},
	bearer: { header: ({ token }) => `Bearer ${token}` },
	digest: { signer: async (auth) => (await loadDigest()).digestStep(auth), encoded: ["password"] },
	aws: {
		signer: async (auth, deadline) => (await loadAws()).awsStep(auth, deadline),
		encoded: ["password"],
		check: checkAws,
	},
};

export const schemeOf = ({ type }: AuthInput) => (type === "none" ? undefined : SCHEMES[type]);

/**
 * The Authorization header's value. For a scheme that signs it is "", a marker that the signing step replaces on each hop.
 * A redirect to another origin drops the marker as it would any credential.
 */
export function authorizationOf({ auth, headers = [] }: HttpInput, issues: Issues): string | undefined {
	const scheme = auth && schemeOf(auth);
	if (!auth || !scheme) return undefined;
	if (headerValue(headers, "authorization") !== undefined)
		issues.add("auth", "cannot be given with an Authorization header");
	scheme.check?.(auth, issues);
	for (const { value, path } of stringsIn({ url: "", auth }))
		if (!scheme.encoded?.some((field) => path === `auth.${field}`)) checkHeaderText(value, path, issues);
	return "header" in scheme ? scheme.header(auth) : "";
}

function checkBasic({ username = "" }: AuthInput, issues: Issues): void {
	if (username.includes(":") && issues.knows("auth.username"))
		issues.add("auth.username", "cannot hold a colon, which ends the name in Basic");
}

function checkAws(auth: AuthInput, issues: Issues): void {
	for (const field of ["username", "password", "region", "service"] as const) {
		const path = `auth.${field}`;
		if (!auth[field])
			issues.add(
				path,
				"is required: aws takes the key id as username, the secret key as password, a region and a service",
			);
		else if (field !== "password" && /[\s/,]/.test(auth[field]) && issues.knows(path))
			issues.add(path, "cannot hold a space, a slash or a comma");
	}
}
