import { Fault, messageOf } from "../../support/errors.ts";
import { headerValue, headerValues, isNamed } from "../../support/headers.ts";
import type { Hop, HopRecord, Proposal, RequestUrl, WireHeader } from "../../support/hop.ts";
import { hasCredentials, parseUrl, percentEncodeBytes } from "../../support/url.ts";
import { OVERRIDE_HEADER } from "../../support/writes.ts";
import type { Step } from "./step.ts";

export interface RedirectPolicy {
	mode: "follow" | "manual" | "error";
	max: number;
	protocols: string[];
	preserveMethodOn: number[];
	trusted: boolean;
	pathAsIs: boolean;
	bodyHoldsSecret: boolean;
}

const REDIRECT_STATUSES = new Set([301, 302, 303, 307, 308]);

/** The headers that may follow a redirect to another origin. Any other could be a credential, like X-Api-Key. */
export const MAY_CROSS_ORIGINS = /^(accept(-.*)?|user-agent|range|if-.*|cache-control|content-.*)$/i;

/** RFC 9110 §15.4: these speak of the body, and of what the first method was to change. */
const OF_THE_BODY = /^(content-.*|(repr-)?digest|last-modified)$/i;
const CONDITIONAL = /^if(-.*)?$/i;

/** It must come after the step that adds cookies, since a URL that is visited with new ones is no loop. */
export const redirectStep = (policy: RedirectPolicy): Step => ({
	before({ reason, hop }, hops) {
		if (reason === "redirect") refuseLoop(hop, hops);
		return hop;
	},
	after({ hop, head: { status, headers } }, hops) {
		const followed = hops.filter(({ reason }) => reason === "redirect").length;
		return decideRedirect(hop, { status, location: headerValue(headers, "location") }, followed, policy);
	},
});

const visitOf = ({ method, url, requestTarget, headers }: Hop) =>
	[method, url.href, requestTarget, ...headerValues(headers, "cookie")].join("\n");

function refuseLoop(hop: Hop, hops: HopRecord[]): void {
	const earlier = hops.filter(
		({ reason, sent }) => sent.url.href === hop.url.href && reason !== "challenge" && visitOf(sent) === visitOf(hop),
	);
	// A server may redirect to itself while it works, and asking again is harmless only for these methods.
	if (earlier.length >= (hop.method === "GET" || hop.method === "HEAD" ? 2 : 1))
		throw new Fault("HTTP_REDIRECT_LOOP", `the redirects lead back to ${hop.url.href}`);
}

/** Gives the next hop, or nothing when the response is the result, or throws when the redirect is refused. No I/O. */
export function decideRedirect(
	hop: Hop,
	{ status, location }: { status: number; location: string | undefined },
	followed: number,
	policy: RedirectPolicy,
): Proposal | undefined {
	if (!REDIRECT_STATUSES.has(status) || !location || policy.mode === "manual") return undefined;
	if (policy.mode === "error") throw disallowed(`the server redirected with ${status}, and redirect.mode is "error"`);
	if (followed >= policy.max)
		throw new Fault("HTTP_REDIRECT_LIMIT", `more redirects than redirect.max (${policy.max})`);

	const url = targetOf(location, hop.url, policy);
	const isCrossOrigin = url.site.origin !== hop.url.site.origin;
	const becomesGet =
		!policy.preserveMethodOn.includes(status) &&
		(status === 303 ? hop.method !== "HEAD" : status < 303 && hop.method === "POST");
	const body = becomesGet ? undefined : hop.body;
	if (body && body.length > 0 && isCrossOrigin && !policy.trusted) {
		if (hop.url.site.protocol === "https:" && url.site.protocol === "http:") {
			throw disallowed(`the body would be sent again in the clear, to ${url.site.origin}`);
		}
		if (policy.bodyHoldsSecret) throw disallowed(`the body holds a secret, and would be sent to ${url.site.origin}`);
	}

	const staysBehind = (header: WireHeader) =>
		isCrossOrigin &&
		(isNamed(header, "host") || (!policy.trusted && (header.holdsSecret || !MAY_CROSS_ORIGINS.test(header.name))));
	const goesWithBody = ({ name }: WireHeader) =>
		OF_THE_BODY.test(name) || OVERRIDE_HEADER.test(name) || (hop.method !== "GET" && CONDITIONAL.test(name));
	const headers = becomesGet ? hop.headers.filter((header) => !goesWithBody(header)) : hop.headers;
	return {
		reason: "redirect",
		hop: {
			method: becomesGet ? "GET" : hop.method,
			url,
			headers: headers.filter((header) => !staysBehind(header)),
			body,
		},
		dropped: headers.filter(staysBehind).map(({ name }) => name.toLowerCase()),
	};
}

function targetOf(location: string, base: RequestUrl, policy: RedirectPolicy): RequestUrl {
	// The header's bytes go back as they came, whatever their charset.
	const escaped = location.replace(/[\x80-\xff]+/g, (run) => percentEncodeBytes(Buffer.from(run, "latin1")));
	const scheme = /^([a-z][a-z\d+.-]*):/i.exec(escaped)?.[1]?.toLowerCase() ?? base.site.protocol.slice(0, -1);
	if (!policy.protocols.includes(scheme)) {
		throw new Fault(
			"HTTP_REDIRECT_PROTOCOL",
			`a redirect to ${scheme}: is not allowed, only to ${policy.protocols.join(" or ")}`,
		);
	}
	let url: RequestUrl;
	try {
		url = parseUrl(escaped, policy.pathAsIs, base);
	} catch (error) {
		throw new Fault("HTTP_REDIRECT_PROTOCOL", `the redirect's Location ${messageOf(error)}`);
	}
	if (hasCredentials(url.site)) throw disallowed("the redirect's Location holds credentials");
	// RFC 9110 §10.2.2: a Location with no fragment inherits the one before it.
	const fragment = /#(.*)/.exec(escaped)?.[1] ?? base.fragment;
	return fragment === undefined ? url : { ...url, fragment };
}

const disallowed = (message: string) => new Fault("HTTP_REDIRECT_DISALLOWED", message);
