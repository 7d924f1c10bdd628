// What the user's settings let one hop do. This changes nothing, and decides alike for a job's check and for the live request.
import type { HttpInput } from "../input/schema.ts";
import type { ConnectionPlan } from "../pi-transport.ts";
import { bindingRefusal } from "../secrets/bindings.ts";
import { fromWire, headerValue } from "../support/headers.ts";
import type { Hop } from "../support/hop.ts";
import { applies, coversSite } from "../support/host-rules.ts";
import type { Api, Settings, UserSecret } from "../support/settings-types.ts";
import { bareHost, isLoopback, portOf } from "../support/url.ts";
import { isReadMethod, methodsOf } from "../support/writes.ts";
import { hostsNotAllowed } from "./allowed-hosts.ts";
import { apisAt, type Decision, type Destination, decide } from "./writes.ts";

export interface Intent {
	hop: Hop;
	/** The call's own fields, without those of its API, which are the user's. */
	input: HttpInput;
	/** The routing that the call gives itself. A call in an API has none. */
	route: ConnectionPlan | undefined;
	api: Api | undefined;
	/** The user's secrets that would go with the hop. */
	secrets: UserSecret[];
}

export interface Denial {
	verdict: "deny";
	rule: "allowHosts" | "secrets" | "writes";
	/** The field of the call that is at fault. */
	path: string;
	reason: string;
}

export interface Need {
	verdict: "ask";
	rule: "insecure" | "writes";
	/** What an answer covers, and how to call that in the question. */
	scope: string;
	label: string;
	/** The setting that asks for it. */
	setting: string;
	/** Why the hop is refused where nobody can be asked. */
	reason: string;
}

export const ASK_THE_USER = "Ask the user, and do not find another way to send it";

const skipsVerification = (api: Api | undefined) => (api?.input as HttpInput | undefined)?.tls?.insecure;

/** All that stands in the hop's way. With nothing, it is allowed. */
export function permissionFor(settings: Settings, intent: Intent): (Denial | Need)[] {
	const { hop, input, route, api, secrets } = intent;
	// The user chose an API's route, but not to hand another secret to whoever answers there.
	const asSent = skipsVerification(api) ? { ...input, tls: { insecure: true } } : input;
	const denials = [
		...hostsNotAllowed(settings.allowHosts, hop, route).map((each) => ({ rule: "allowHosts" as const, ...each })),
		...secrets
			.flatMap((secret) => bindingRefusal(secret, hop.url, asSent) ?? [])
			.map((reason) => ({ rule: "secrets" as const, path: "secrets", reason })),
	].map((denial): Denial => ({ verdict: "deny", ...denial }));
	return [...denials, ...onWriting(settings, intent), ...onSkippingVerification(settings, intent)];
}

function onWriting(settings: Settings, intent: Intent): (Denial | Need)[] {
	const methods = methodsOf(intent.hop).filter((method) => !isReadMethod(method));
	if (methods.length === 0) return [];
	const subject = methods.join(" as ");
	const deny = (why: string): Denial => ({
		verdict: "deny",
		rule: "writes",
		path: "method",
		reason: `${subject} is denied: ${why}. ${ASK_THE_USER}`,
	});
	if (settings.isReadOnly) return [deny("the tool was started with --read-only")];

	const [named, ...others] = destinationsOf(intent);
	// Another name for the place matters only if it leads to an API.
	const destinations = [named, ...others.filter((each) => apisAt(settings.apis, each).length > 0)];
	const decisions = destinations.flatMap((to) => decide(settings, to, methods, intent.api));
	const denial = decisions.find(({ policy }) => policy === "deny");
	if (denial) return [deny(settingOf(denial))];
	const { origin } = intent.hop.url.site;
	const needs = decisions.flatMap((decision): Need[] => {
		const api = decision.isUnderBase ? decision.api : undefined;
		const reason = `${subject} needs the user's consent (${settingOf(decision)}), and there is nobody to ask here. ${ASK_THE_USER}`;
		const [scope, label] = api ? [`${api.name} ${api.base.href}`, api.name] : [origin, origin];
		return decision.policy === "ask"
			? [{ verdict: "ask", rule: "writes", scope, label, setting: settingOf(decision), reason }]
			: [];
	});
	return [...new Map(needs.map((need) => [need.scope, need])).values()];
}

const settingOf = ({ api, policy }: Decision) =>
	`${api ? `apis.${api.name}.` : ""}writes is "${policy}" in the user's settings`;

/** Where the hop's URL says that it goes, and then where its target, its Host header or the call's routing take it. */
function destinationsOf({ hop, route }: Intent): [Destination, ...Destination[]] {
	const { url, requestTarget = url.path, headers } = hop;
	const [, authority, path = requestTarget] = /^(https?:\/\/[^/?#]*)(.*)/i.exec(requestTarget) ?? [];
	const at = (site: URL): Destination => ({ host: bareHost(site.hostname), port: portOf(site), path });
	const named = at(url.site);
	if (!route) return [named];
	const host = headerValue(headers, "host");
	const sites = [URL.parse(authority ?? ""), host && URL.parse(`${url.site.protocol}//${fromWire(host).trim()}`)];
	// A server that is given as a proxy may take the request as its own.
	const proxy = url.site.protocol === "http:" && route.proxy ? [at(route.proxy.site)] : [];
	const detour = route.connectTo.find((rule) => applies(rule, named.host, named.port));
	const reached = {
		host: detour?.toHost ?? named.host,
		port: detour?.toPort ?? named.port,
		path,
		socketPath: route.socketPath,
	};
	const addresses = route.resolve.filter((rule) => applies(rule, reached.host, reached.port));
	return [
		named,
		reached,
		...proxy,
		...addresses.map(({ address }) => ({ ...reached, host: address })),
		// A Host header often leaves out the port that the request goes to.
		...sites.flatMap((site) => (site ? [at(site), { ...at(site), port: reached.port }] : [])),
	];
}

function onSkippingVerification({ insecureHosts = [] }: Settings, { hop, input, api }: Intent): Need[] {
	const { site } = hop.url;
	const { connection = {}, tls } = input;
	// An API's tls.insecure is the user's word on its own origin, and not on where it may redirect to.
	const isInsecure = tls?.insecure || (skipsVerification(api) && site.origin !== api?.base.site.origin);
	if (!isInsecure || site.protocol !== "https:") return [];
	// With a route of the call's own, the peer need not be the host that the URL names.
	const isRerouted = [connection.proxy, connection.resolve, connection.connectTo].some(Boolean);
	if (!isRerouted && (isLoopback(bareHost(site.hostname)) || coversSite(insecureHosts, site))) return [];
	const reason = `there is nobody to ask about tls.insecure for ${site.host}; the user can add it to insecureHosts in pi-http.json, or give tls.caFile`;
	return [{ verdict: "ask", rule: "insecure", scope: site.host, label: site.host, setting: "insecureHosts", reason }];
}
