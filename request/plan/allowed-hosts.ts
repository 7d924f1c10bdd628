import type { HttpInput } from "../../input/schema.ts";
import type { ConnectionPlan } from "../../pi-transport.ts";
import type { HostRule } from "../../request-types.ts";
import { applies } from "../../support/host-rules.ts";
import type { Issues } from "../../support/issues.ts";
import { bareHost, portOf } from "../../support/url.ts";

export const notAllowed = (host: string) => `${host} is not among allowHosts in the user's settings`;

/** Checks, before anything is sent, each place that a call names for itself. */
export function checkAllowedHosts(allowed: HostRule[], input: HttpInput, plan: ConnectionPlan, issues: Issues): void {
	const { firstSite, proxy, resolve, connectTo, socketPath } = plan;
	const firstPort = portOf(firstSite);
	const named: [path: string, host: string, port: number][] = [["url", bareHost(firstSite.hostname), firstPort]];
	if (proxy && input.connection?.proxy)
		named.push(["connection.proxy", bareHost(proxy.site.hostname), portOf(proxy.site)]);
	for (const { address, port } of resolve) named.push(["connection.resolve", address, port ?? firstPort]);
	for (const { host, port, toHost, toPort } of connectTo)
		named.push(["connection.connectTo", toHost ?? host, toPort ?? port ?? firstPort]);
	// A forwarding proxy goes where the target says.
	const target = proxy && URL.parse(input.requestTarget ?? "");
	if (target) named.push(["requestTarget", bareHost(target.hostname), portOf(target)]);
	if (socketPath) named.push(["connection.socketPath", socketPath, 0]);
	for (const [path, host, port] of named) {
		if (!allowed.some((rule) => applies(rule, host, port)))
			issues.add(path, notAllowed(port ? `${host}:${port}` : host), "HTTP_INVALID_URL");
	}
}
