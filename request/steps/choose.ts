import type { Deadline } from "../../support/deadline.ts";
import type { RequestPlan } from "../plan/call.ts";
import type { Request } from "../transcript.ts";
import { authSteps } from "./auth.ts";
import { policyStep } from "./policy.ts";
import { redirectStep } from "./redirect.ts";
import type { Step } from "./step.ts";

/** The steps of a request, in the order in which they see each hop. */
export async function stepsFor(plan: RequestPlan, request: Request, deadline: Deadline): Promise<Step[]> {
	return [
		policyStep(request, deadline),
		{ before: async ({ hop }) => ({ ...hop, headers: await plan.cookies.headersFor(hop) }) },
		...(await authSteps(request.input, plan.firstHop.url.site, deadline)),
		redirectStep(plan.redirect),
	];
}
