import { isIP } from "node:net";
import { resolve as resolvePath } from "node:path";
import { unescape as percentDecode } from "node:querystring";
import { domainToASCII } from "node:url";
import type { HttpInput } from "../../input/schema.ts";
import { basicCredential, headerValue, isNamed, toWire } from "../../support/headers.ts";
import { type Issues, MAX_TIMER_MS } from "../../support/issues.ts";
import { bareHost, hasCredentials, isHttp } from "../../support/url.ts";
import type { ConnectionPlan, HostRule, ProxyPlan } from "../../transport/route.ts";
import { planTls } from "../../transport/tls-context.ts";
import { checkSendable } from "./headers.ts";

const DEFAULT_CONNECT_TIMEOUT_MS = 10_000;
const MAX_PORT = 65_535;

export function planConnection(input: HttpInput, cwd: string, issues: Issues): Omit<ConnectionPlan, "firstSite"> {
	const { connection = {}, tls = {} } = input;
	const { connectTimeoutMs = DEFAULT_CONNECT_TIMEOUT_MS, socketPath, ipVersion } = connection;
	issues.checkRange("connection.connectTimeoutMs", connectTimeoutMs, 1, MAX_TIMER_MS);
	for (const field of ["socketPath", "resolve", "connectTo"] as const) {
		if (connection.proxy && connection[field]) {
			issues.unsupported(`connection.${field}`, "cannot be used with a proxy, which makes the connection itself");
		}
	}
	return {
		trustAllHosts: input.redirect?.trusted ?? false,
		proxy: planProxy(input, issues),
		connectTimeoutMs,
		offerHttp2: connection.httpVersion === "2",
		family: ipVersion === "4" ? 4 : ipVersion === "6" ? 6 : 0,
		resolve: (connection.resolve ?? []).map((rule, index) => {
			const path = `connection.resolve[${index}]`;
			const address = bareHost(rule.address);
			if (!isIP(address)) issues.add(`${path}.address`, "must be an IP address; to reach another name use connectTo");
			return { ...hostRule(rule, path, issues), address };
		}),
		connectTo: (connection.connectTo ?? []).map(({ toHost, toPort, ...rule }, index) => {
			const path = `connection.connectTo[${index}]`;
			if (toHost === undefined && toPort === undefined) issues.add(path, "needs toHost, toPort or both");
			issues.checkRange(`${path}.toPort`, toPort, 1, MAX_PORT);
			return { ...hostRule(rule, path, issues), toHost: toHost && hostName(toHost, `${path}.toHost`, issues), toPort };
		}),
		// A Windows named pipe is absolute already.
		socketPath: socketPath && resolvePath(cwd, socketPath),
		tls: planTls(tls, cwd, issues),
	};
}

function hostRule({ host, port }: HostRule, path: string, issues: Issues): HostRule {
	if (port !== undefined && (port < 1 || port > MAX_PORT)) issues.add(path, `needs a port from 1 to ${MAX_PORT}`);
	return { host: host === "*" ? host : hostName(host, path, issues), port };
}

/** A rule that could never match a URL's host would be ignored in silence. */
function hostName(typed: string, path: string, issues: Issues): string {
	const bare = bareHost(typed);
	const host = /[/*?#\\]/.test(bare) ? "" : bareHost(domainToASCII(isIP(bare) === 6 ? `[${bare}]` : bare));
	if (!host) issues.add(path, "needs a host name or an IP address, with no scheme, path, mask or wildcard");
	return host;
}

function planProxy({ connection = {}, headers = [] }: HttpInput, issues: Issues): ProxyPlan | undefined {
	const { proxy, proxyHeaders = [], noProxy = [] } = connection;
	const topLevel = headers.filter((header) => isNamed(header, "proxy-authorization"));
	if (proxy === undefined) {
		if (proxyHeaders.length > 0) issues.add("connection.proxyHeaders", "needs connection.proxy");
		if (noProxy.length > 0) issues.add("connection.noProxy", "needs connection.proxy");
		if (topLevel.length > 0) issues.add("connection.proxy", "is required with a Proxy-Authorization header");
		return undefined;
	}
	checkSendable(proxyHeaders, "connection.proxyHeaders", issues);
	proxyHeaders.forEach(({ name }, index) => {
		if (/^(host|content-length)$/i.test(name)) {
			issues.unsupported(`connection.proxyHeaders[${index}]`, `the transport writes a tunnel's ${name} itself`);
		}
	});
	const bypass = noProxy.flatMap((entry, index) =>
		// A pasted NO_PROXY value has commas.
		(entry.match(/[^\s,]+/g) ?? []).map((item) => bypassRule(item, `connection.noProxy[${index}]`, issues)),
	);
	const site = URL.parse(proxy);
	if (!site || !isHttp(site) || site.pathname !== "/" || site.search || site.hash) {
		return issues.add("connection.proxy", "must be like http://host:port or https://user:password@host:port");
	}
	const all = [...proxyHeaders, ...topLevel];
	if (hasCredentials(site)) {
		if (headerValue(all, "proxy-authorization") !== undefined) {
			issues.add("connection.proxy", "cannot hold credentials beside a Proxy-Authorization header");
		}
		all.push({
			name: "Proxy-Authorization",
			value: basicCredential(percentDecode(site.username), percentDecode(site.password)),
		});
	}
	return { site, headers: all.map(({ name, value }) => ({ name, value: toWire(value) })), bypass };
}

function bypassRule(entry: string, path: string, issues: Issues): HostRule {
	const [, host = entry, port] = isIP(entry) ? [] : (/^(.*):(\d+)$/.exec(entry) ?? []);
	return hostRule({ host: host.replace(/^\*\./, "."), port: port ? Number(port) : undefined }, path, issues);
}
