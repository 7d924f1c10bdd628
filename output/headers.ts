import type { HttpResult, Report } from "../request-types.ts";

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
	{ headers, headersOmitted = 0 }: HttpResult,
	asked: Report["asked"],
): Pick<HttpResult, "headers" | "headersOmitted"> {
	if (!headers) return {};
	const shown = headers.filter(({ name }) => isShown(name, asked));
	const omitted = headersOmitted + (asked.headers === undefined ? headers.length - shown.length : 0);
	return omitted > 0 ? { headers: shown, headersOmitted: omitted } : { headers: shown };
}

function isShown(name: string, { headers: selection, method, sentOrigin }: Report["asked"]): boolean {
	if (selection !== undefined) return Array.isArray(selection) ? selection.includes(name) : selection === "all";
	if (method === "HEAD" || method === "OPTIONS") return true;
	// A caller who sends Origin is looking at CORS.
	return name.startsWith("access-control-") ? sentOrigin : !NOISE.test(name);
}
