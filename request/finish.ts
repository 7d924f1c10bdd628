import { saveOutput } from "../response/download.ts";
import { applyViews, errorsOf } from "../response/present.ts";
import type { LoadedSecret } from "../secrets/load.ts";
import type { Secret } from "../secrets/needles.ts";
import type { Body } from "../views/body.ts";
import type { ViewScope } from "../views/view.ts";
import { captureFrom } from "./capture.ts";
import { describe } from "./describe.ts";
import { judge, namesStatus } from "./expect.ts";
import { gateBodies } from "./gate/body.ts";
import { gateFields } from "./gate/fields.ts";
import type { Keeper } from "./keeper.ts";
import type { CallPlan } from "./plan/call.ts";
import type { Report } from "./report.ts";
import { scopeOfReply } from "./scope.ts";
import { type Secrecy, secrecyOf } from "./secrecy.ts";
import type { Reading, Transcript } from "./transcript.ts";

/** What a request leaves for the rest of its job. Unlike its report, none of this has passed the gate. */
export interface Handover {
	/** Its body, or what its views made of that. */
	output: Body | undefined;
	captured: LoadedSecret[];
	toHide: Secret[];
	/** What the gate has put into its report in place of secrets. */
	standIns: string[];
}

/** The end of a call, in order: capture, give up the place in the queue, judge and view the reply, pass the gate. */
export async function finish(given: Transcript, keeper: Keeper): Promise<{ report: Report; handover: Handover }> {
	const { plan, reply, signal, role } = given;
	// A call can fail with a whole body in hand, as when its jar cannot be written.
	const isWhole = reply.failure === undefined || (reply.body?.cut === false && !signal.aborted);
	const scope = plan && isWhole ? scopeOfReply(reply, plan, signal, role) : undefined;
	const login = plan && scope && (await captureFrom(given, plan, scope));
	keeper.leave(login);

	const secrecy = secrecyOf(given, login);
	const body = reply.body && secrecy.withholdsReply ? { ...reply.body, isWithheld: true } : reply.body;
	const reading = plan ? await read(body, plan, scope, given, secrecy) : {};
	const download = plan?.response.download;
	const isToSave = download?.savesOutput && reply.failure === undefined;
	const viewed = reading.verdict?.holds === false ? undefined : reading.viewed;
	const saved = isToSave && (await saveOutput(reply, viewed, download, keeper.withFileLock, signal));
	const call = { ...given, reply: { ...reply, body, ...saved } };

	const fields = gateFields(describe(call, login, reading), secrecy);
	const report = plan ? await gateBodies(fields, reading.viewed, call, plan, secrecy) : fields;
	const { toHide, redactor } = secrecy;
	const standIns = [...redactor.standIns];
	return { report, handover: { output: reading.viewed?.output, captured: login?.secrets ?? [], toHide, standIns } };
}

/** With no `scope` the reply failed or is partial, and is neither judged nor viewed. */
async function read(
	body: Body | undefined,
	{ response }: CallPlan,
	scope: ViewScope | undefined,
	{ context, reply }: Transcript,
	{ redactor }: Secrecy,
): Promise<Reading> {
	if (!scope || reply.isUnfiltered) return { viewed: await applyViews(body, response) };
	const errors = body && (await errorsOf(body, response, scope));
	const isErrorStatus = (scope.status ?? 0) >= 400;
	const isFailure = isErrorStatus || errors !== undefined;
	const verdict = response.expect && (await judge(response.expect, body, scope, isFailure));
	// The views were written for a success, so a failure that was foreseen is shown as it came.
	const isForeseen = verdict && (isErrorStatus || (isFailure && verdict.holds)) && !namesStatus(response.filter);
	const secretsIn = (each: Body) => redactor.spellingsIn(each, context.signal);
	const hide = async (each: Body) => (await redactor.redactBody(each, context.signal)).saved;
	const viewed = await applyViews(body, response, isForeseen ? undefined : { ...scope, secretsIn, hide });
	return { viewed: viewed && { ...viewed, errors }, verdict, isFailure };
}
