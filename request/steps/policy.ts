import { bindingRefusal } from "../../secrets/bindings.ts";
import { Redactor } from "../../secrets/redactor.ts";
import type { Deadline } from "../../support/deadline.ts";
import { Fault } from "../../support/errors.ts";
import type { Hop } from "../../support/hop.ts";
import { coversSite } from "../../support/host-rules.ts";
import { unlessAborted } from "../../support/time.ts";
import { bareHost, isLoopback } from "../../support/url.ts";
import { notAllowed } from "../plan/allowed-hosts.ts";
import { redactorOf } from "../secrecy.ts";
import type { Request } from "../transcript.ts";
import type { Step } from "./step.ts";

function boundSecretRefusal({ sent, input }: Request, { url }: Hop): string | undefined {
	// A server can put what it was sent into its Location.
	const along = sent.filter(
		({ binding, toHide }) => binding && (input.redirect?.trusted || new Redactor(toHide).finds(url.href)),
	);
	return along.map(({ binding }) => binding && bindingRefusal(binding, url.site, input)).find(Boolean);
}

/** Holds every hop to what the user allows. */
export function policyStep(request: Request, deadline: Deadline): Step {
	const { settings, confirmUnverified } = request.context;
	const { connection = {}, tls } = request.input;
	const isRerouted = [connection.proxy, connection.resolve, connection.connectTo].some(Boolean);
	return {
		async before({ reason, hop }) {
			const { site } = hop.url;
			if (reason === "redirect" || reason === "page") {
				const isAllowed = !settings.allowHosts || coversSite(settings.allowHosts, site);
				const refusal = isAllowed ? boundSecretRefusal(request, hop) : notAllowed(site.host);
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
			const label = redactorOf(request).redactText(site.host);
			if (await deadline.excluding(unlessAborted(confirmUnverified(site.host, label, signal), signal))) return hop;
			throw new Fault("HTTP_TLS_FAILED", `the user did not allow tls.insecure for ${site.host}`, { phase: "tls" });
		},
	};
}
