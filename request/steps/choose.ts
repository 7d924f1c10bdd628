import type { Deadline } from "../../support/deadline.ts";
import type { RequestPlan } from "../plan/call.ts";
import type { Request } from "../transcript.ts";
import { apiStep, oauthStep } from "./api.ts";
import { authSteps } from "./auth.ts";
import { policyStep } from "./policy.ts";
import { redirectStep } from "./redirect.ts";
import type { Step } from "./step.ts";

/** The steps of a request, in the order in which they see each hop. */
export async function stepsFor(plan: RequestPlan, request: Request, deadline: Deadline): Promise<Step[]> {
	const { api } = plan;
	return [
		...(api ? [apiStep(api)] : []),
		policyStep(plan, request, deadline),
		...(api?.usesOAuth ? [oauthStep(api, plan, request, deadline)] : []),
		{ before: async ({ hop }) => ({ ...hop, headers: await plan.cookies.headersFor(hop) }) },
		...(await authSteps(plan.auth, plan.firstHop.url.site, deadline)),
		redirectStep(plan.redirect),
	];
}
