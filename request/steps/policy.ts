import { Redactor } from "../../secrets/redactor.ts";
import { ASK_THE_USER, type Denial, type Intent, type Need, permissionFor } from "../../settings/permission.ts";
import type { Deadline } from "../../support/deadline.ts";
import { Fault } from "../../support/errors.ts";
import type { Hop, HopRecord } from "../../support/hop.ts";
import type { Question } from "../../support/host-types.ts";
import { unlessAborted } from "../../support/time.ts";
import { methodsOf } from "../../support/writes.ts";
import { insecureQuestion, writeQuestion } from "../gate/question.ts";
import { logRefusal } from "../logging.ts";
import type { RequestPlan } from "../plan/call.ts";
import { redactorOf } from "../secrecy.ts";
import type { Request } from "../transcript.ts";
import type { Step } from "./step.ts";

/** Holds every hop to what the user allows, and asks them where the settings say so. */
export function policyStep(plan: RequestPlan, request: Request, deadline: Deadline): Step {
	const { input, context, role } = request;
	let isFirst = true;

	function refuse({ rule }: Denial | Need, hop: Hop, reason: string): never {
		if (rule === "insecure") throw new Fault("HTTP_TLS_FAILED", reason, { phase: "tls" });
		const code = isFirst ? "HTTP_UNSUPPORTED_CAPABILITY" : "HTTP_REDIRECT_DISALLOWED";
		const logged = { log: context.log, session: input.session, redactor: () => redactorOf(request) };
		if (rule === "writes") logRefusal(hop, code, logged);
		throw new Fault(code, reason, isFirst ? { phase: "prepare" } : {});
	}

	const ask = (need: Need, question: Question) => context.user.agrees(need, question, deadline.signal);
	const waitFor = (answer: Promise<boolean>) => deadline.excluding(unlessAborted(answer, deadline.signal));

	async function obtain(need: Need, hop: Hop, hops: HopRecord[]): Promise<void> {
		if (!context.user.canDecide(need)) refuse(need, hop, need.reason);
		if (need.rule === "insecure") {
			if (await waitFor(ask(need, insecureQuestion(need, redactorOf(request))))) return;
			refuse(need, hop, `the user did not allow tls.insecure for ${need.label}`);
		}
		const covered = `${need.scope} ${methodsOf(hop)}`;
		const answer =
			role.consents.get(covered) ?? ask(need, writeQuestion(need, hop, hops.at(-1), request, redactorOf(request)));
		role.consents.set(covered, answer);
		if (!(await waitFor(answer)))
			refuse(
				need,
				hop,
				`the user did not agree to this ${hop.method}, or their client could not ask (${need.setting}). ${ASK_THE_USER}`,
			);
	}

	return {
		async before({ hop }, hops) {
			const rulings = permissionFor(context.settings, intentOf(hop, plan, request));
			for (const denial of rulings) if (denial.verdict === "deny") refuse(denial, hop, denial.reason);
			for (const need of rulings) if (need.verdict === "ask") await obtain(need, hop, hops);
			isFirst = false;
			return hop;
		},
	};
}

function intentOf(
	hop: Hop,
	{ firstHop, connection, api }: RequestPlan,
	{ input, sent, apiSecrets, context }: Request,
): Intent {
	const keepsAll = input.redirect?.trusted || hop.url.site.origin === firstHop.url.site.origin;
	const bound = [...sent, ...apiSecrets, ...(api ? context.oauthTokens.secrets : [])].filter(({ binding }) => binding);
	// A server can put what it was sent into its Location.
	const carried = bound.filter((secret) =>
		sent.includes(secret)
			? keepsAll || new Redactor(secret.toHide).finds(hop.url.href)
			: hop.isOutsideApi && new Redactor(secret.toHide).finds(hop.url.href, true),
	);
	return {
		hop,
		input,
		route: api ? undefined : connection,
		api: api?.api,
		secrets: carried.flatMap(({ binding }) => binding ?? []),
	};
}
