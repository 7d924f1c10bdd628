import type { Hop, HttpResult, ResponsePlan, WireHeader } from "../request-types.ts";
import { fromWire, headerValue } from "../support/headers.ts";

/** Headers about the transport, caches on the way, and what a browser may do. */
const NOISE = new RegExp(
	`^(${[
		"date|server|connection|keep-alive|transfer-encoding|vary|via|alt-svc|server-timing|timing-allow-origin",
		"content-security-policy.*|strict-transport-security|referrer-policy|permissions-policy|feature-policy",
		"cross-origin-.*|report-to|reporting-endpoints|nel|expect-ct|accept-ch|origin-agent-cluster|p3p",
		"x-(content-type-options|frame-options|xss-protection|dns-prefetch-control|download-options|ua-compatible)",
		"x-(permitted-cross-domain-policies|powered-by|served-by|timer|cache-hits|amz-cf-.*)|cf-ray",
	].join("|")})$`,
);

export function selectHeaders(
	headers: WireHeader[],
	request: Hop,
	selection: ResponsePlan["headers"],
): Pick<HttpResult, "headers" | "headersOmitted"> {
	const shown = headers.filter(({ name }) => isShown(name, request, selection));
	const pairs = shown.map(({ name, value }) => ({ name, value: fromWire(value) }));
	const omitted = selection === undefined ? headers.length - shown.length : 0;
	return omitted > 0 ? { headers: pairs, headersOmitted: omitted } : { headers: pairs };
}

function isShown(name: string, { method, headers }: Hop, selection: ResponsePlan["headers"]): boolean {
	if (selection !== undefined) return Array.isArray(selection) ? selection.includes(name) : selection === "all";
	if (method === "HEAD" || method === "OPTIONS") return true;
	// A caller who sends Origin is looking at CORS.
	return name.startsWith("access-control-") ? headerValue(headers, "origin") !== undefined : !NOISE.test(name);
}
