// Where a reply came from, which is stored with its captures and its saved bodies.
import { hash } from "node:crypto";
import type { Provenance } from "../response/saved-bodies.ts";
import type { Redactor } from "../secrets/redactor.ts";
import type { Owner } from "../secrets/store.ts";
import { withoutQuery } from "../support/url.ts";
import type { CallPlan } from "./plan/call.ts";
import type { Transcript } from "./transcript.ts";

/** Who a capture from this reply belongs to. After a redirect, a call with no session was answered by the last origin. */
export function ownerOf(call: Transcript, plan: CallPlan): Owner {
	const [{ session }, { record }] = [call.input, call.reply];
	if ("source" in plan) return { origin: call.visit?.before?.origin ?? plan.source.about.origin ?? "", session };
	return { origin: (session || !record ? plan.firstHop : record.sent).url.site.origin, session };
}

/** A hash of the path of a POST, since a path can hold a secret and this is stored. */
export function postedTo(plan: CallPlan): string | undefined {
	if ("source" in plan) return plan.source.about.postedTo;
	return plan.firstHop.method === "POST" ? hash("sha256", plan.firstHop.url.path.replace(/\?.*/, "")) : undefined;
}

export function provenanceOf(call: Transcript, plan: CallPlan, redactor: Redactor, isLogin: boolean): Provenance {
	const url = ("source" in plan ? plan.source.about.url : call.reply.record?.hop.url.href) ?? "";
	return {
		...ownerOf(call, plan),
		url: withoutQuery(redactor.redactText(url, true)),
		postedTo: isLogin ? postedTo(plan) : undefined,
	};
}
