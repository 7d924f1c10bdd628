import type { Pair, RequestUrl } from "../request-types.ts";
import { orUndefined } from "./errors.ts";

/** RFC 3986, appendix B. The fragment is left out: it is never sent. */
const URL_PARTS = /^(?:([a-z][a-z\d+.-]*):)?(?:\/\/([^/?#]*))?([^?#]*)(\?[^#]*)?/i;

export const percentEncodeBytes = (bytes: Buffer) => bytes.toString("hex").toUpperCase().replace(/../g, "%$&");

/** Escapes all but RFC 3986's unreserved characters. */
export const percentEncode = (text: string) =>
	text.replace(/[^\w.~-]+/g, (run) => percentEncodeBytes(Buffer.from(run)));

/** Escapes only what a request line cannot carry, as curl does, so that signed URLs survive. */
const escapeUnsendable = (text: string) => text.replace(/[^\x21-\x7e]+/g, percentEncode);

/** Parses a URL of any scheme, or a reference to `base`. Throws with the reason when it cannot. */
export function parseUrl(text: string, pathAsIs: boolean, base?: RequestUrl): RequestUrl {
	const [, scheme, authority, typedPath = "", typedQuery] = URL_PARTS.exec(text.trim()) ?? [];
	let path = escapeUnsendable(typedPath);
	let query = typedQuery && escapeUnsendable(typedQuery);
	let site: URL | null;
	if (base && scheme === undefined && authority === undefined) {
		const [, , , basePath = "", baseQuery] = URL_PARTS.exec(base.href) ?? [];
		site = base.site;
		if (path === "") query ??= baseQuery;
		if (!path.startsWith("/")) path = path ? basePath.replace(/[^/]*$/, "") + path : basePath;
	} else {
		const protocol = scheme ? `${scheme}:` : base?.site.protocol;
		if (!protocol || !authority) throw new Error("must start with http:// or https:// and a host");
		// URL would drop tabs and line breaks, and end the host at a backslash: the host must be the one that is read.
		site = /[\s\\]/.test(authority) ? null : URL.parse(`${protocol}//${authority}`);
		if (!site) throw new Error(whyNotAuthority(authority));
	}
	const target = ((pathAsIs ? path : removeDotSegments(path)) || "/") + (query ?? "");
	return { site, path: target, href: `${site.protocol}//${site.host}${target}` };
}

function whyNotAuthority(authority: string): string {
	const [, address, zone] = /^\[([\da-f:.]+)%(?:25)?([\w.~-]+)\](:\d+)?$/i.exec(authority) ?? [];
	if (!zone) return "has an invalid host or port";
	const rule = `{host: "${address}", address: "${address}%${zone}"}`;
	return `has the IPv6 zone ${zone}; leave it out of the URL, and give it in connection.resolve: [${rule}]`;
}

export function withQuery(url: RequestUrl, query: Pair[]): RequestUrl {
	if (query.length === 0) return url;
	const separator = !url.path.includes("?") ? "?" : /[?&]$/.test(url.path) ? "" : "&";
	const added = separator + query.map(({ name, value }) => `${percentEncode(name)}=${percentEncode(value)}`).join("&");
	return { site: url.site, path: url.path + added, href: url.href + added };
}

export const parametersIn = (target: string): Pair[] =>
	[...new URLSearchParams(/\?([^#]*)/.exec(target)?.[1])].map(([name, value]) => ({ name, value }));

/** Servlets put their session id after a semicolon, so that goes too. */
export const withoutQuery = (url: string) => url.replace(/([?#]|;\w+=).*/s, "");

function removeDotSegments(path: string): string {
	if (!path.includes("/.")) return path;
	const kept: string[] = [];
	for (const segment of path.split("/").slice(1)) {
		if (segment === "..") kept.pop();
		else if (segment !== ".") kept.push(segment);
	}
	if (/\/\.\.?$/.test(path)) kept.push("");
	return `/${kept.join("/")}`;
}

export const isFileUrl = (text: string) => /^\s*file:\//i.test(text);

/** `/path`, which starts from a session's origin. */
export const isPathUrl = (text: string) => /^\/(?!\/)/.test(text);

/** A URL as it was typed, if it is a whole one. */
export const urlOf = (typed: string) => orUndefined(() => parseUrl(withScheme(typed), false));

export const siteOf = (typed: string): URL | undefined => urlOf(typed)?.site;

export const isHttp = (site: URL) => site.protocol === "http:" || site.protocol === "https:";

export const hasCredentials = (site: URL) => site.username !== "" || site.password !== "";

/** A host name or address as sockets take it: lower case, with no brackets. */
export const bareHost = (host: string) => host.replace(/^\[(.*)\]$/, "$1").toLowerCase();

export const portOf = (site: URL) => Number(site.port || (site.protocol === "https:" ? 443 : 80));

/** RFC 6761 reserves these names for loopback. */
export const isLocalhostName = (host: string) => /(^|\.)localhost\.?$/.test(host);

export const isLoopback = (host: string) => isLocalhostName(host) || /^(127(\.\d+){3}|::1)$/.test(host);

/** `localhost:3000/x` and `api.localhost/x` mean http. Any other host could as well mean https, so it needs its scheme. */
export const withScheme = (url: string) =>
	url.replace(/^\s*(?=(([\w-]+\.)*localhost\.?|127(\.\d+){3}|\[::1\])(:\d+)?([/?#]|\s*$))/i, "http://");

/** Gives nothing unless the text is a proxy's scheme and host, with a port and credentials if need be. */
export function parseProxyUrl(text: string): URL | undefined {
	const site = URL.parse(text);
	const isBare = site?.hostname && site.pathname.length <= 1 && !site.search && !site.hash;
	return isBare && /^(https?|socks5h?):$/.test(site.protocol) ? site : undefined;
}
