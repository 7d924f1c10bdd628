// What a call must hide. The gate then hides it.
import { unescape as percentDecode } from "node:querystring";
import { captureRequestsOf } from "../input/schema.ts";
import type { Secret } from "../secrets/needles.ts";
import type { Redactor } from "../secrets/redactor.ts";
import { basicCredential, fromWire } from "../support/headers.ts";
import { lazy } from "../support/lazy.ts";
import type { Login } from "./capture.ts";
import { PROXY_VARIABLES } from "./failure.ts";
import type { CallPlan } from "./plan/call.ts";
import type { Preparation } from "./prepare.ts";
import type { Transcript } from "./transcript.ts";

const loadRedactor = lazy(() => import("../secrets/redactor.ts"));

/** For a call that has no secret, in a project with no capture. It never loads the redactor's code. */
const NOTHING_TO_HIDE: Omit<Redactor, "finds"> = {
	hasSecrets: false,
	redactText: (text) => text,
	redactFields: (fields) => fields,
	redactBody: async (body) => ({ shown: body, saved: body }),
	spellingsIn: async () => [],
};

export interface Secrecy {
	/** The values that `redactor` hides, beside the project's captures. */
	toHide: Secret[];
	redactor: typeof NOTHING_TO_HIDE;
	/** Whether the call captures, or repeats one that did. Its reply may hold credentials that nobody has named. */
	isLogin: boolean;
	/** A login's body and headers are not shown. A 4xx or 5xx is, since it holds no token and says what went wrong. */
	withholdsReply: boolean;
	/** Whether the call has secrets, a jar or a session, so that a cookie is likely to be a credential. */
	hidesCookies: boolean;
}

export async function secrecyOf(call: Transcript, login: Login | undefined): Promise<Secrecy> {
	const { input, plan, reply, session } = call;
	const toHide = toHideIn(call, plan, login?.secrets);
	const isLogin = login !== undefined || captureRequestsOf(input).length > 0;
	return {
		toHide,
		redactor: await redactorFor(call, toHide),
		isLogin,
		withholdsReply: isLogin && (reply.record?.head.status ?? 0) < 400,
		hidesCookies: Boolean(input.secrets ?? session ?? input.cookies?.file ?? input.cookies?.jarPath),
	};
}

/** The call's secrets, and the other credentials that it sent or got. */
export function toHideIn(call: Preparation, plan?: CallPlan, captured: Secret[] = []): Secret[] {
	const { context, session, filler } = call;
	const cookies = session ? [...(session.state?.cookies ?? []), ...session.newCookies] : [];
	const unnamed = [...basicCredentialsIn(plan), ...proxyCredentials(context.settings.proxy)];
	return [
		...(filler?.toHide ?? []),
		...captured,
		...(context.job?.toHide ?? []),
		...unnamed.map((value) => ({ name: "", value, label: "[hidden]" })),
		...cookies.map(({ name, value }) => ({
			name: "",
			value: fromWire(value).replace(/^"(.*)"$/, "$1"),
			label: `[cookie:${name.replace(/[^\w.-]/g, "").slice(0, 40)}]`,
			onlyIfToken: true,
		})),
	];
}

export async function redactorFor({ context }: Preparation, values: Secret[]): Promise<Secrecy["redactor"]> {
	// Read now and not at the start, since a parallel call may have captured what this reply echoes.
	const captures = context.store.captures;
	return values.length + captures.length > 0 ? new (await loadRedactor()).Redactor(values, captures) : NOTHING_TO_HIDE;
}

function basicCredentialsIn(plan: CallPlan | undefined): string[] {
	if (!plan || !("firstHop" in plan)) return [];
	return [...plan.firstHop.headers, ...(plan.connection.proxy?.headers ?? [])].flatMap(({ name, value }) =>
		/authorization$/i.test(name) ? (/^basic +(\S+)/i.exec(value)?.[1] ?? []) : [],
	);
}

function proxyCredentials(setting: string | undefined): string[] {
	if (!setting) return [];
	const urls = setting === "env" ? PROXY_VARIABLES.map((name) => process.env[name]) : [setting];
	return urls.flatMap((text = "") => {
		const url = URL.parse(text.includes("://") ? text : `http://${text}`);
		if (!url?.password) return [];
		const password = percentDecode(url.password);
		return [password, basicCredential(percentDecode(url.username), password).slice("Basic ".length)];
	});
}
