import type { ConnectionPlan } from "../pi-transport.ts";
import type { Hop } from "../support/hop.ts";
import { applies } from "../support/host-rules.ts";
import type { HostRule } from "../support/settings-types.ts";
import { bareHost, portOf } from "../support/url.ts";

type Named = [path: string, host: string, port: number];

const named = (path: string, site: URL): Named => [path, bareHost(site.hostname), portOf(site)];

/** Each place that a hop goes to, or that its call names as a route, which `allowHosts` lacks. */
export function hostsNotAllowed(allowed: HostRule[] | undefined, hop: Hop, route: ConnectionPlan | undefined) {
	if (!allowed) return [];
	return [named("url", hop.url.site), ...(route ? placesIn(route, hop) : [])]
		.filter(([, host, port]) => !allowed.some((rule) => applies(rule, host, port)))
		.map(([path, host, port]) => ({
			path,
			reason: `${port ? `${host}:${port}` : host} is not among allowHosts in the user's settings`,
		}));
}

function placesIn(
	{ firstSite, proxy, resolve, connectTo, socketPath }: ConnectionPlan,
	{ requestTarget }: Hop,
): Named[] {
	const firstPort = portOf(firstSite);
	// A forwarding proxy goes where the target says.
	const target = proxy && URL.parse(requestTarget ?? "");
	return [
		...(proxy ? [named("connection.proxy", proxy.site)] : []),
		...resolve.map(({ address, port }): Named => ["connection.resolve", address, port ?? firstPort]),
		...connectTo.map(
			({ host, port, toHost, toPort }): Named => ["connection.connectTo", toHost ?? host, toPort ?? port ?? firstPort],
		),
		...(target ? [named("requestTarget", target)] : []),
		...(socketPath ? [["connection.socketPath", socketPath, 0] satisfies Named] : []),
	];
}
