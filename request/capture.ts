import { captureRequestsOf } from "../input/schema.ts";
import type { Captured } from "../secrets/capturing.ts";
import { lazy } from "../support/lazy.ts";
import type { ViewScope } from "../views/view.ts";
import type { CallPlan } from "./plan/call.ts";
import { ownerOf, postedTo } from "./provenance.ts";
import type { Transcript } from "./transcript.ts";

const loadCapturing = lazy(() => import("../secrets/capturing.ts"));

/** A call that captures, or that repeats one which did. Its reply may hold credentials that nobody has named. */
export interface Login extends Captured {
	/**
	 * Set if the reply has a new value of a secret that the session's auth uses, and the call did not capture it. This is
	 * that secret's name.
	 */
	uncaptured?: string | undefined;
	notice?: string;
}

/** Runs the call's captures, and gives nothing if the call is no login. */
export async function captureFrom(call: Transcript, plan: CallPlan, scope: ViewScope): Promise<Login | undefined> {
	const { input, reply, visit, context } = call;
	if (!input.secrets && !visit) return undefined;
	const [response, owner] = [{ body: reply.body, scope }, ownerOf(call, plan)];
	const path = postedTo(plan);
	const requests = captureRequestsOf(input);
	if (requests.length > 0) {
		const login = await (await loadCapturing()).captureAll(requests, response, owner, context.store);
		for (const request of requests)
			if (path && login.remarks.captured?.includes(request.name)) visit?.keepLogin(owner.origin, { path, ...request });
		return login;
	}
	const earlier = visit?.before?.logins.filter((login) => login.path === path) ?? [];
	if (earlier.length === 0 || "source" in plan || (scope.status ?? 0) >= 400) return undefined;
	const { findUncaptured, CAPTURE_FROM_FILE } = await loadCapturing();
	const name = await findUncaptured(earlier, response, owner, context.store);
	if (!name) return undefined;
	const notice = `the reply has a new ${name}, so it is withheld; capture it ${CAPTURE_FROM_FILE}`;
	const isInAuth = visit?.authUses(name);
	return { secrets: [], remarks: {}, uncaptured: isInAuth ? name : undefined, notice };
}
