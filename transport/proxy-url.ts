import { unescape as percentDecode } from "node:querystring";
import type { HostRule, WireHeader } from "../request-types.ts";
import { basicCredential } from "../support/headers.ts";
import { hasCredentials, isHttp } from "../support/url.ts";

const SOCKS_PORT = "1080";

export const PROXY_FORM = "like http://host:port, https://user:password@host:port or socks5h://host:port";

export interface ProxyPlan {
	site: URL;
	headers: WireHeader[];
	bypass: HostRule[];
}

export const isSocks = (proxy: URL) => proxy.protocol === "socks5:" || proxy.protocol === "socks5h:";

export const credentialsOf = (proxy: URL) => [percentDecode(proxy.username), percentDecode(proxy.password)] as const;

/** Gives nothing unless the text is as `PROXY_FORM` says. */
export function parseProxy(text: string): ProxyPlan | undefined {
	const site = URL.parse(text);
	if (!site?.hostname || site.pathname.length > 1 || site.search || site.hash) return undefined;
	if (isSocks(site)) site.port ||= SOCKS_PORT;
	else if (!isHttp(site)) return undefined;
	const login = { name: "Proxy-Authorization", value: basicCredential(...credentialsOf(site)) };
	return { site, headers: isHttp(site) && hasCredentials(site) ? [login] : [], bypass: [] };
}
