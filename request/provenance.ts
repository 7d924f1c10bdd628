// Where a reply came from, which is stored with its captures and its saved bodies.
import { hash } from "node:crypto";
import type { Provenance } from "../response/saved-bodies.ts";
import type { Owner } from "../secrets/store.ts";
import { withoutQuery } from "../support/url.ts";
import type { CallPlan } from "./plan/call.ts";
import type { Secrecy } from "./secrecy.ts";
import type { Transcript } from "./transcript.ts";

/** Who a capture from this reply belongs to. After a redirect, a call with no session was answered by the last origin. */
export function ownerOf(call: Transcript, plan: CallPlan): Owner {
	const [{ session }, { record }] = [call.input, call.reply];
	if ("savedBody" in plan) return { origin: call.session?.state?.origin ?? plan.savedBody.about.origin ?? "", session };
	return { origin: (session || !record ? plan.firstHop : record.sent).url.site.origin, session };
}

/** A hash of the path of a POST, since a path can hold a secret and this is stored. */
export function postedTo(plan: CallPlan): string | undefined {
	if ("savedBody" in plan) return plan.savedBody.about.postedTo;
	return plan.firstHop.method === "POST" ? hash("sha256", plan.firstHop.url.path.replace(/\?.*/, "")) : undefined;
}

export function provenanceOf(call: Transcript, plan: CallPlan, { redactor, isLogin }: Secrecy): Provenance {
	const url = ("savedBody" in plan ? plan.savedBody.about.url : call.reply.record?.hop.url.href) ?? "";
	return {
		...ownerOf(call, plan),
		url: withoutQuery(redactor.redactText(url, true)),
		postedTo: isLogin ? postedTo(plan) : undefined,
	};
}
