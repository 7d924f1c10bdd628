import { saveOutput } from "../response/download.ts";
import { applyViews } from "../response/present.ts";
import type { Body } from "../views/body.ts";
import { runLogin } from "./capture.ts";
import { gateBodies } from "./gate/body.ts";
import { gateFields } from "./gate/fields.ts";
import type { Handover } from "./job-context.ts";
import type { Keeper } from "./keeper.ts";
import { scopeOfReply } from "./scope.ts";
import { secrecyOf } from "./secrecy.ts";
import { describe, type Transcript } from "./transcript.ts";

/** The end of a call, in order: capture, give up the place in the queue, run the views, pass the gate. */
export async function finish(call: Transcript, keeper: Keeper) {
	const { plan, reply, context, filler } = call;
	const { signal } = call.deadline;
	// A call can fail with a whole body in hand, as when its jar cannot be written.
	const isWhole = reply.failure === undefined || (reply.body?.cut === false && !signal.aborted);
	const scope = plan && isWhole ? scopeOfReply(reply, plan, signal, context.job?.values) : undefined;
	const login = plan && scope && (await runLogin(call, plan, scope));
	keeper.leave(login);

	const secrecy = await secrecyOf(call, login);
	if (scope) scope.secretsIn = (body: Body) => secrecy.redactor.spellingsIn(body, context.signal);
	if (reply.body && secrecy.withholdsReply) reply.body = { ...reply.body, isWithheld: true };
	const viewed = plan && (await applyViews(reply.body, plan.response, reply.isUnfiltered ? undefined : scope));
	const download = plan?.response.download;
	if (download?.savesOutput && reply.failure === undefined)
		Object.assign(reply, await saveOutput(reply, viewed, download, keeper.withFileLock, signal));

	const report = gateFields(describe(call, login, viewed), secrecy);
	const secrets = [...(filler?.secrets.loaded.values() ?? []), ...(login?.secrets ?? [])];
	const handover: Handover = { output: viewed?.output, secrets, toHide: secrecy.toHide };
	return { report: plan ? await gateBodies(report, viewed, call, plan, secrecy) : report, handover };
}
