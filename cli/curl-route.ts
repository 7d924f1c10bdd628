// Where a curl command goes: by which proxy, and after which redirects.
import type { HttpInput } from "../input/schema.ts";
import { DEFAULT_REDIRECTS } from "../request/plan/call.ts";
import { MAY_CROSS_ORIGINS } from "../request/steps/redirect.ts";
import { isNamed } from "../support/headers.ts";
import type { Hop } from "../support/hop.ts";
import { coversSite, hostRule } from "../support/host-rules.ts";
import type { Settings } from "../support/settings-types.ts";
import { hasCredentials } from "../support/url.ts";
import { isExempt, parseNoProxy } from "../transport/no-proxy.ts";
import { userProxyFor } from "../transport/user-proxy.ts";
import type { Option, Writer } from "./curl-writer.ts";

/** curl reads the proxy variables by rules of its own, so each command names its proxy, or says that it has none. */
export function proxyOptions({ connection = {} }: HttpInput, site: URL, writer: Writer): Option[] {
	const { proxy, noProxy = [], socketPath, resolve = [], connectTo = [] } = connection;
	const isDirect = isExempt(parseNoProxy(noProxy.join()), site);
	if (proxy)
		return [
			["--proxy", proxy],
			["--noproxy", [...(isDirect ? [site.hostname] : []), ...noProxy].join()],
		];
	const { settings, variables, checks } = writer;
	const hasOwnRoute = socketPath !== undefined || coversSite([...resolve, ...connectTo].map(hostRule), site);
	const users = settings.proxy && !isDirect && !hasOwnRoute && userProxyFor(site, settings.proxy, process.env)?.site;
	if (!users) return [["--noproxy", "*"]];
	const url = hasCredentials(users)
		? checks.plain(variables.nameFor("PROXY", "to your proxy's URL, with its password"))
		: `${users.protocol}//${users.host}`;
	return [
		["--proxy", url],
		["--noproxy", ""],
	];
}

export function redirectOptions(input: HttpInput, hop: Hop, writer: Writer): Option[] {
	const { mode = "follow", max = DEFAULT_REDIRECTS, trusted, protocols } = input.redirect ?? {};
	if (mode === "manual") return [];
	if (mode === "follow" && followsAlike(input, hop, writer))
		return [
			[trusted ? "--location-trusted" : "--location", true],
			["--max-redirs", max],
			["--proto-redir", `=${(protocols ?? ["http", "https"]).join()}`],
			// This makes curl keep the cookies that a redirect sets.
			["--cookie", !writer.jar && ""],
		];
	if (mode === "follow")
		writer.notes.add("A redirect is an error here, since curl would not follow it as the tool does.");
	return [
		["--location", true],
		["--max-redirs", 0],
	];
}

/** The tool decides these anew for each hop, while curl would carry them along to anywhere. */
const isBoundToFirstHop = ({ tls = {}, connection = {}, requestTarget }: HttpInput, { allowHosts, proxy }: Settings) =>
	[tls.clientCert, tls.insecure, connection.socketPath, requestTarget, allowHosts, proxy].some(Boolean);

/**
 * After a write, curl picks another method, body or headers than the tool. To another origin it takes every header but
 * Authorization, Cookie and Host, and it sends a typed Cookie in a second line beside the new ones.
 */
function followsAlike(input: HttpInput, { method, headers }: Hop, { settings, hasBoundSecrets }: Writer): boolean {
	if ((method !== "GET" && method !== "HEAD") || isBoundToFirstHop(input, settings)) return false;
	// At another port, curl would leave such a rule behind, and reach the host's usual address.
	if (input.connection?.resolve?.some(({ port }) => !port)) return false;
	if (hasBoundSecrets || headers.some((header) => isNamed(header, "cookie"))) return false;
	const isTreatedAlike = ({ name, holdsSecret }: Hop["headers"][number]) =>
		/^(authorization|host)$/i.test(name) || (MAY_CROSS_ORIGINS.test(name) && !holdsSecret);
	return input.redirect?.trusted === true || (input.auth?.type !== "aws" && headers.every(isTreatedAlike));
}
