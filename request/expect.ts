// What counts as success: `expect`, or without it a status below 400 and a body with no errors.
import type { ResponsePlan } from "../response/plan.ts";
import { reasonOf } from "../support/errors.ts";
import type { Body } from "../views/body.ts";
import { runFilter } from "../views/jq/filter.ts";
import { withoutData } from "../views/jq/messages.ts";
import type { ViewScope } from "../views/view.ts";

/** The input of a call that keeps no body. */
const NULL: Body = { data: Buffer.from("null"), format: "values", cut: false, notes: {} };

export interface Verdict {
	holds: boolean;
	/** Why it could not be judged. */
	notice?: string;
}

export const namesStatus = (filter = "") => /\$status\b/.test(filter);

/** A filter that gives a value for each of several things must hold for all of them. Throws if the filter fails. */
export async function holds(filter: string, body: Body | undefined, scope: ViewScope): Promise<boolean> {
	const { output } = await runFilter(filter, body, scope);
	return output.length > 0 && !/^(false|null)$/m.test(output.toString());
}

/** `isFailure` says that the reply has an error status, or errors in its body. */
export async function judge(
	{ filter, readsBody }: NonNullable<ResponsePlan["expect"]>,
	body: Body | undefined,
	scope: ViewScope,
	isFailure: boolean,
): Promise<Verdict> {
	if (filter.trim() === "true") return { holds: true };
	// Otherwise `.state != "failed"` would hold for a 500.
	if (isFailure && !namesStatus(filter)) return { holds: false };
	try {
		return { holds: await holds(filter, readsBody ? body : NULL, scope) };
	} catch (error) {
		// jq's messages quote the data and shorten it, and the gate could not recognise half of a secret.
		return { holds: false, notice: `expect: ${withoutData(reasonOf(error))}` };
	}
}
