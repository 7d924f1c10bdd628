import { isIP } from "node:net";
import { resolve as resolvePath } from "node:path";
import type { HttpInput } from "../../input/schema.ts";
import { messageOf } from "../../support/errors.ts";
import { headerValue, isNamed, toWire } from "../../support/headers.ts";
import { hostName, hostRule, MAX_PORT } from "../../support/host-rules.ts";
import { type Issues, MAX_TIMER_MS } from "../../support/issues.ts";
import { hasCredentials } from "../../support/url.ts";
import { parseNoProxy } from "../../transport/no-proxy.ts";
import { type ConnectionPlan, isSocks, PROXY_FORM, type ProxyPlan, parseProxy } from "../../transport/route.ts";
import { planTls } from "../../transport/tls-context.ts";
import type { CallContext } from "../context.ts";
import { checkSendable } from "./headers.ts";

const DEFAULT_CONNECT_TIMEOUT_MS = 10_000;

export function planConnection(
	input: HttpInput,
	{ cwd, settings }: CallContext,
	issues: Issues,
): Omit<ConnectionPlan, "firstSite"> {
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
		userProxy: settings.proxy,
		noProxy: (connection.noProxy ?? []).flatMap((list, index) =>
			parseNoProxy(list, (error) => issues.add(`connection.noProxy[${index}]`, messageOf(error))),
		),
		connectTimeoutMs,
		offerHttp2: connection.httpVersion === "2",
		family: ipVersion === "4" ? 4 : ipVersion === "6" ? 6 : 0,
		resolve: (connection.resolve ?? []).map((rule, index) => {
			const path = `connection.resolve[${index}]`;
			// The case is kept, since a zone names an interface.
			const address = rule.address.replace(/^\[(.*)\]$/, "$1");
			if (!isIP(address)) issues.add(`${path}.address`, "must be an IP address; to reach another name use connectTo");
			return { ...rule, ...issues.attempt(path, () => hostRule(rule)), address };
		}),
		connectTo: (connection.connectTo ?? []).map(({ toHost, toPort, ...rule }, index) => {
			const path = `connection.connectTo[${index}]`;
			if (toHost === undefined && toPort === undefined) issues.add(path, "needs toHost, toPort or both");
			issues.checkRange(`${path}.toPort`, toPort, 1, MAX_PORT);
			const target = { toHost: toHost && issues.attempt(`${path}.toHost`, () => hostName(toHost)), toPort };
			return { ...rule, ...issues.attempt(path, () => hostRule(rule)), ...target };
		}),
		// A Windows named pipe is absolute already.
		socketPath: socketPath && resolvePath(cwd, socketPath),
		tls: planTls(tls, cwd, issues),
	};
}

function planProxy({ connection = {}, headers = [] }: HttpInput, issues: Issues): ProxyPlan | undefined {
	const { proxy, proxyHeaders = [] } = connection;
	const topLevel = headers.filter((header) => isNamed(header, "proxy-authorization"));
	if (proxy === undefined) {
		if (proxyHeaders.length > 0) issues.add("connection.proxyHeaders", "needs connection.proxy");
		if (topLevel.length > 0) issues.add("connection.proxy", "is required with a Proxy-Authorization header");
		return undefined;
	}
	checkSendable(proxyHeaders, "connection.proxyHeaders", issues);
	proxyHeaders.forEach(({ name }, index) => {
		if (/^(host|content-length)$/i.test(name)) {
			issues.unsupported(`connection.proxyHeaders[${index}]`, `the transport writes a tunnel's ${name} itself`);
		}
	});
	if (!issues.knows("connection.proxy")) return undefined;
	const parsed = parseProxy(proxy);
	if (!parsed) return issues.add("connection.proxy", `must be ${PROXY_FORM}`);
	const given = [...proxyHeaders, ...topLevel];
	if (isSocks(parsed.site) && given.length > 0) {
		issues.add("connection.proxy", "is SOCKS, which takes no headers; put a user and password in its URL");
	} else if (hasCredentials(parsed.site) && headerValue(given, "proxy-authorization") !== undefined) {
		issues.add("connection.proxy", "cannot hold credentials beside a Proxy-Authorization header");
	}
	const sent = [...given, ...parsed.headers].map(({ name, value }) => ({ name, value: toWire(value) }));
	return { site: parsed.site, headers: sent };
}
