import type { BodySecrets, CallContext, ResponsePlan } from "../request-types.ts";
import type { Deadline } from "../support/deadline.ts";
import type { Trace } from "../support/trace.ts";
import type { Views } from "./views.ts";

/** All that reading a response needs from its call. */
export interface Reader {
	plan: ResponsePlan;
	context: CallContext;
	trace: Trace;
	deadline: Deadline;
	views: Views;
	secrets: BodySecrets | undefined;
}

export const MAX_BODY_BYTES = 32 * 1024 * 1024;

export const isSuccess = (status: number) => status >= 200 && status < 300;

/** A refusal holds no token, and its body says what went wrong. A redirect may hold one. */
export const mayHoldCapture = (status: number) => status < 400;

export const hasCaptures = ({ secrets }: Reader) => (secrets?.captures.length ?? 0) > 0;

export const needsWholeBody = (reader: Reader) =>
	reader.plan.jq !== undefined || reader.plan.mode === "markdown" || hasCaptures(reader);
