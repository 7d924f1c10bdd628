import type { HttpInput } from "../../input/schema.ts";
import type { ConnectionPlan } from "../../pi-transport.ts";
import type { HostRule } from "../../request-types.ts";
import { Fault } from "../../support/errors.ts";
import { applies, coversSite } from "../../support/host-rules.ts";
import type { Issues } from "../../support/issues.ts";
import { unlessAborted } from "../../support/time.ts";
import { bareHost, isLoopback, portOf } from "../../support/url.ts";
import type { Preparation } from "../prepare.ts";
import { redactorFor, toHideIn } from "../secrecy.ts";
import type { Step } from "./step.ts";

const notAllowed = (host: string) => `${host} is not among allowHosts in the user's settings`;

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

/** Holds every hop to what the user allows. */
export function policyStep(input: HttpInput, call: Preparation): Step {
	const { filler, deadline } = call;
	const { settings, confirmUnverified } = call.context;
	const { connection = {}, tls } = input;
	const isRerouted = [connection.proxy, connection.resolve, connection.connectTo].some(Boolean);
	return {
		async before({ reason, hop }) {
			const { site } = hop.url;
			if (reason === "redirect" || reason === "page") {
				const isAllowed = !settings.allowHosts || coversSite(settings.allowHosts, site);
				const refusal = isAllowed ? filler?.secrets.refusalOf(hop, false, input) : notAllowed(site.host);
				if (refusal) throw new Fault("HTTP_REDIRECT_DISALLOWED", refusal);
			}
			const isLocal = isLoopback(bareHost(site.hostname)) && !isRerouted;
			if (!tls?.insecure || site.protocol !== "https:" || isLocal) return hop;
			// With a route of the call's own, the peer need not be the host that the user has named.
			if (!isRerouted && coversSite(settings.insecureHosts ?? [], site)) return hop;
			if (!confirmUnverified) {
				const message = `there is nobody to ask about tls.insecure for ${site.host}; the user can add it to insecureHosts in pi-http.json, or give tls.caFile`;
				throw new Fault("HTTP_TLS_FAILED", message, { phase: "tls" });
			}
			const { signal } = deadline;
			const label = (await redactorFor(call, toHideIn(call))).redactText(site.host);
			if (await deadline.excluding(unlessAborted(confirmUnverified(site.host, label, signal), signal))) return hop;
			throw new Fault("HTTP_TLS_FAILED", `the user did not allow tls.insecure for ${site.host}`, { phase: "tls" });
		},
	};
}
