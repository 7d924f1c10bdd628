import { isIP } from "node:net";
import { unescape as percentDecode } from "node:querystring";
import { basicCredential, isNamed } from "../support/headers.ts";
import type { Hop, WireHeader } from "../support/hop.ts";
import { applies, coversSite } from "../support/host-rules.ts";
import type { HostRule } from "../support/settings-types.ts";
import { bareHost, hasCredentials, isHttp, isLocalhostName, parseProxyUrl, portOf } from "../support/url.ts";
import { type Exemption, isExempt } from "./no-proxy.ts";
import type { TlsPlan } from "./tls-context.ts";

const SOCKS_PORT = "1080";

export const PROXY_FORM = "like http://host:port, https://user:password@host:port or socks5h://host:port";

export interface ProxyPlan {
	site: URL;
	headers: WireHeader[];
}

export type Family = 0 | 4 | 6;

export interface ConnectionPlan {
	firstSite: URL;
	/** Whether hosts other than the first may see the client certificate. */
	trustAllHosts: boolean;
	/** The call's own. */
	proxy: ProxyPlan | undefined;
	/** The user's setting: a URL, or "env". */
	userProxy: string | undefined;
	/** The hosts that the call reaches directly, whichever of the two proxies applies. */
	noProxy: Exemption[];
	connectTimeoutMs: number;
	offerHttp2: boolean;
	family: Family;
	resolve: (HostRule & { address: string })[];
	connectTo: (HostRule & { toHost?: string | undefined; toPort?: number | undefined })[];
	socketPath: string | undefined;
	tls: TlsPlan;
}

/** With no addresses, the host is looked up. */
export type Endpoint = { socketPath: string } | { host: string; port: number; addresses: string[] };

type UserProxyFinder = (site: URL, setting: string) => Promise<ProxyPlan | undefined>;

/**
 * All that makes one connection differ from another. A connection is opened from its route alone, and is reused only
 * for a route with the same key, so a new setting cannot be left out of the comparison. Keep it to what JSON can show.
 */
export interface Route extends Path, Pick<ConnectionPlan, "family" | "offerHttp2" | "tls"> {
	site: URL;
	showsCertificate: boolean;
}

export const keyOf = (route: Route) => JSON.stringify(route);

interface Path {
	/** Where the first socket goes. */
	endpoint: Endpoint;
	proxy?: ProxyPlan;
	/** Whether the proxy reads the request, rather than carrying it in a tunnel. */
	forwarded?: boolean;
}

export const isSocks = (proxy: URL) => proxy.protocol === "socks5:" || proxy.protocol === "socks5h:";

export const credentialsOf = (proxy: URL) => [percentDecode(proxy.username), percentDecode(proxy.password)] as const;

/** Gives nothing unless the text is as `PROXY_FORM` says. */
export function parseProxy(text: string): ProxyPlan | undefined {
	const site = parseProxyUrl(text);
	if (!site) return undefined;
	if (isSocks(site)) site.port ||= SOCKS_PORT;
	const login = { name: "Proxy-Authorization", value: basicCredential(...credentialsOf(site)) };
	return { site, headers: isHttp(site) && hasCredentials(site) ? [login] : [] };
}

/** `userProxyFor` is asked only about a site for which the call has no routing of its own. */
export async function chooseRoute(hop: Hop, plan: ConnectionPlan, userProxyFor: UserProxyFinder): Promise<Route> {
	const { site } = hop.url;
	const { family, offerHttp2, tls, trustAllHosts, firstSite } = plan;
	const showsCertificate =
		tls.hashes.identity !== undefined && !hop.isOutsideApi && (trustAllHosts || site.hostname === firstSite.hostname);
	return { site, family, offerHttp2, tls, showsCertificate, ...(await choosePath(hop, plan, userProxyFor)) };
}

async function choosePath(hop: Hop, plan: ConnectionPlan, userProxyFor: UserProxyFinder): Promise<Path> {
	const { site } = hop.url;
	if (plan.socketPath && site.origin === plan.firstSite.origin) return { endpoint: { socketPath: plan.socketPath } };
	const proxy = await proxyFor(site, plan, userProxyFor);
	if (!proxy) return { endpoint: endpointOf(site, plan) };
	// The call's rules must not send the user's proxy, and so its password, elsewhere.
	const endpoint = endpointOf(proxy.site, { resolve: [], connectTo: [] });
	return { endpoint, proxy, forwarded: mayForward(hop, proxy, proxy === plan.proxy) };
}

async function proxyFor(
	site: URL,
	plan: ConnectionPlan,
	userProxyFor: UserProxyFinder,
): Promise<ProxyPlan | undefined> {
	const { proxy, userProxy, noProxy, resolve, connectTo } = plan;
	if (isExempt(noProxy, site)) return undefined;
	if (proxy) return proxy;
	if (!userProxy || coversSite([...resolve, ...connectTo], site)) return undefined;
	return userProxyFor(site, userProxy);
}

function mayForward({ method, url, requestTarget = "/" }: Hop, proxy: ProxyPlan, isCallsOwn: boolean): boolean {
	if (url.site.protocol !== "http:" || isSocks(proxy.site)) return false;
	// A proxy can echo its password in answer to TRACE, and it obeys an absolute target, which allowHosts never saw.
	if (!isCallsOwn && (method === "TRACE" || !requestTarget.startsWith("/"))) return false;
	// A forwarding proxy passes on any header that it does not know, so the others need a tunnel to stay private.
	return proxy.headers.every((header) => isNamed(header, "proxy-authorization"));
}

/** As in curl, connectTo acts first, and resolve then acts on its outcome. */
function endpointOf(site: URL, rules: Pick<ConnectionPlan, "resolve" | "connectTo">): Endpoint {
	const named = { host: bareHost(site.hostname), port: portOf(site) };
	const detour = rules.connectTo.find((rule) => applies(rule, named.host, named.port));
	const host = detour?.toHost ?? named.host;
	const port = detour?.toPort ?? named.port;
	const addresses = rules.resolve.filter((rule) => applies(rule, host, port)).map((rule) => rule.address);
	return { host, port, addresses: addresses.length > 0 ? addresses : evidentAddresses(host) };
}

/** The addresses that need no lookup. A hosts file may give localhost only one of the two. */
export const evidentAddresses = (host: string) =>
	isIP(host) ? [host] : isLocalhostName(host) ? ["127.0.0.1", "::1"] : [];
