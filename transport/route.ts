import { isIP } from "node:net";
import type { HostRule, WireHeader } from "../request-types.ts";
import { isNamed } from "../support/headers.ts";
import { applies, coversSite } from "../support/host-rules.ts";
import { bareHost, portOf } from "../support/url.ts";
import type { TlsPlan } from "./tls-context.ts";

export interface ProxyPlan {
	site: URL;
	headers: WireHeader[];
	bypass: HostRule[];
}

export interface ConnectionPlan {
	firstSite: URL;
	/** Whether hosts other than the first may see the client certificate. */
	trustAllHosts: boolean;
	proxy: ProxyPlan | undefined;
	connectTimeoutMs: number;
	offerHttp2: boolean;
	family: 0 | 4 | 6;
	resolve: (HostRule & { address: string })[];
	connectTo: (HostRule & { toHost?: string | undefined; toPort?: number | undefined })[];
	socketPath: string | undefined;
	tls: TlsPlan;
}

export type Endpoint = { socketPath: string } | { host: string; port: number; addresses: string[] };

export interface Route {
	site: URL;
	/** Where the first socket goes. */
	endpoint: Endpoint;
	proxy?: ProxyPlan;
	/** Whether the proxy reads the request, rather than carrying it in a tunnel. */
	forwarded?: boolean;
}

export function chooseRoute(site: URL, plan: ConnectionPlan): Route {
	if (plan.socketPath && site.origin === plan.firstSite.origin)
		return { site, endpoint: { socketPath: plan.socketPath } };
	const { proxy } = plan;
	if (!proxy || coversSite(proxy.bypass, site)) {
		return { site, endpoint: endpointOf(site, plan) };
	}
	// A forwarding proxy passes on any header that it does not know, so the others need a tunnel to stay private.
	const forwarded =
		site.protocol === "http:" && proxy.headers.every((header) => isNamed(header, "proxy-authorization"));
	return { site, endpoint: endpointOf(proxy.site, plan), proxy, forwarded };
}

/** As in curl, connectTo acts first, and resolve then acts on its outcome. */
function endpointOf(site: URL, plan: ConnectionPlan): Endpoint {
	const named = { host: bareHost(site.hostname), port: portOf(site) };
	const detour = plan.connectTo.find((rule) => applies(rule, named.host, named.port));
	const host = detour?.toHost ?? named.host;
	const port = detour?.toPort ?? named.port;
	const addresses = plan.resolve.filter((rule) => applies(rule, host, port)).map((rule) => rule.address);
	return { host, port, addresses: addresses.length === 0 && isIP(host) ? [host] : addresses };
}
