import { isIP } from "node:net";
import { domainToASCII } from "node:url";
import type { HostRule } from "./settings-types.ts";
import { bareHost, portOf } from "./url.ts";

export const MAX_PORT = 65_535;

// A rule that could never match a URL's host would be ignored in silence, so these throw with the right form.

export function hostName(typed: string): string {
	const bare = bareHost(typed);
	const host = /[/*?#\\]/.test(bare) ? "" : bareHost(domainToASCII(isIP(bare) === 6 ? `[${bare}]` : bare));
	if (!host) throw new Error("needs a host name or an IP address, with no scheme, path, mask or wildcard");
	return host;
}

export function hostRule({ host, port }: HostRule): HostRule {
	if (port !== undefined && (port < 1 || port > MAX_PORT)) throw new Error(`needs a port from 1 to ${MAX_PORT}`);
	return { host: host === "*" ? host : hostName(host), port };
}

/** Reads `*`, `host` or `.domain`, each with an optional `:port`. Commas or spaces separate several. */
export function parseHostRules(list: string): HostRule[] {
	return (list.match(/[^\s,]+/g) ?? []).map((entry) => {
		const [, host = entry, port] = isIP(entry) ? [] : (/^(.*):(\d+)$/.exec(entry) ?? []);
		return hostRule({ host: host.replace(/^\*\./, "."), port: port ? Number(port) : undefined });
	});
}

export function applies(rule: HostRule, host: string, port: number): boolean {
	if (rule.port !== undefined && rule.port !== port) return false;
	return rule.host === "*" || rule.host === host || (rule.host.startsWith(".") && `.${host}`.endsWith(rule.host));
}

export const coversSite = (rules: HostRule[], site: URL) =>
	rules.some((rule) => applies(rule, bareHost(site.hostname), portOf(site)));
