import { BlockList, isIP } from "node:net";
import { Fault } from "../support/errors.ts";
import { applies, parseHostRules } from "../support/host-rules.ts";
import { bareHost, isLocalhostName, portOf } from "../support/url.ts";
import { PROXY_FORM, type ProxyPlan, parseProxy } from "./route.ts";

/** Servers print the unspecified address as their own, and it leads to loopback. */
const THIS_MACHINE = ["127.0.0.0/8", "::1/128", "0.0.0.0/32", "::/128"];

/** The proxy that the user's setting, a URL or "env", gives for a site. */
export function userProxyFor(site: URL, setting: string, env: NodeJS.ProcessEnv): ProxyPlan | undefined {
	const host = bareHost(site.hostname).replace(/\.$/, "");
	if (isLocalhostName(host) || THIS_MACHINE.some((range) => isInRange(host, range))) return undefined;
	if (setting !== "env") return parseOrThrow(setting, '"proxy" in the user\'s pi-http.json');

	// As in curl, lower case comes first.
	const firstSet = (...names: string[]) =>
		names.flatMap((name) => [name, name.toUpperCase()]).find((name) => env[name]?.trim());
	const exemptions = env[firstSet("no_proxy") ?? ""]?.match(/[^\s,;|"']+/g) ?? [];
	const variable = firstSet(`${site.protocol.slice(0, -1)}_proxy`, "all_proxy");
	if (!variable || exemptions.some((entry) => exempts(entry, host, portOf(site)))) return undefined;
	// cmd.exe keeps the quotes around a value, and GNOME writes socks:// for SOCKS5.
	const value = (env[variable] ?? "")
		.trim()
		.replace(/^(["'])(.*)\1$/, "$2")
		.replace(/^socks:\/\//i, "socks5h://");
	return parseOrThrow(value.includes("://") ? value : `http://${value}`, variable);
}

/** Going direct instead would defy the user, and the text is not quoted since it may hold a password. */
function parseOrThrow(text: string, source: string): ProxyPlan {
	const proxy = parseProxy(text);
	if (proxy) return proxy;
	const message = `${source} must be ${PROXY_FORM}, with any / ? or # in a password percent-encoded`;
	throw new Fault("HTTP_PROXY_FAILED", message, { phase: "proxy" });
}

/** NO_PROXY has no standard and serves many programs, so an entry that means nothing here is passed over. */
function exempts(entry: string, host: string, port: number): boolean {
	if (entry === "<local>") return !/[.:]/.test(host);
	if (/^[^/]+\/\d+$/.test(entry)) return isInRange(host, entry);
	if (/^(\d+\.){1,3}\*(\.\*)*$/.test(entry)) return isIP(host) === 4 && host.startsWith(entry.replace(/\*.*/, ""));
	try {
		const rules = parseHostRules(entry.replace(/^\w+:\/\/|\/$/g, "").replace(/^\*(?=\w)|\.(?=(:\d+)?$)/g, ""));
		// A name stands for all below it too, with or without its dot.
		return rules.some(
			(rule) => applies(rule, host, port) || (!isIP(host) && applies({ ...rule, host: `.${rule.host}` }, host, port)),
		);
	} catch {
		return false;
	}
}

function isInRange(host: string, range: string): boolean {
	const [network = "", bits] = range.replace(/[[\]]/g, "").split("/");
	// macOS writes 169.254/16.
	const address = /^\d+(\.\d+){0,2}$/.test(network) ? `${network}.0.0.0`.split(".", 4).join(".") : network;
	if (!isIP(host) || !isIP(address) || Number(bits) > (isIP(address) === 4 ? 32 : 128)) return false;
	const list = new BlockList();
	list.addSubnet(address, Number(bits), familyOf(address));
	return list.check(host, familyOf(host));
}

const familyOf = (address: string) => (isIP(address) === 6 ? "ipv6" : "ipv4");
