// What a call must hide. The gate then hides it.
import { unescape as percentDecode } from "node:querystring";
import { captureRequestsOf } from "../input/schema.ts";
import { asHidden, type Secret } from "../secrets/needles.ts";
import { Redactor } from "../secrets/redactor.ts";
import { basicCredential, fromWire } from "../support/headers.ts";
import type { Login } from "./capture.ts";
import { PROXY_VARIABLES } from "./failure.ts";
import type { CallPlan } from "./plan/call.ts";
import type { Request, Transcript } from "./transcript.ts";

export interface Secrecy {
	/** The values that `redactor` hides, beside its job's, the project's captures and the tokens that the client knows. */
	toHide: Secret[];
	redactor: Redactor;
	/**
	 * Whether the call captures, repeats one that did, or gives a later call a credential. Its reply may hold credentials
	 * that nobody has named.
	 */
	isLogin: boolean;
	/** A login's body and headers are not shown. A 4xx or 5xx is, since it holds no token and says what went wrong. */
	withholdsReply: boolean;
	/** Whether the call has secrets, a jar or a session, so that a cookie is likely to be a credential. */
	hidesCookies: boolean;
}

export function secrecyOf(call: Transcript, login: Login | undefined): Secrecy {
	const { input, reply, visit, role } = call;
	const toHide = [...toHideIn(call), ...(login?.secrets.flatMap((captured) => captured.toHide) ?? [])];
	const isLogin = login !== undefined || captureRequestsOf(input).length > 0 || role.givesCredential;
	return {
		toHide,
		redactor: redactorOf(call, toHide),
		isLogin,
		withholdsReply: isLogin && (reply.record?.head.status ?? 0) < 400,
		hidesCookies: Boolean(input.secrets?.length || visit || input.cookies?.file || input.cookies?.jarPath),
	};
}

/** The captures are read now and not at the start, since a parallel call may have captured what this reply echoes. */
export const redactorOf = (request: Request, toHide = toHideIn(request)) =>
	new Redactor(toHide, request.context.store.captures, request.context.knownTokens.list).including(request.role.toHide);

/** The secrets of the request, and the other credentials that it sent or got. */
function toHideIn({ context, visit, plan, toHide }: Request): Secret[] {
	const cookies = [...(visit?.before?.cookies ?? []), ...(visit?.newCookies ?? [])];
	const unnamed = [...basicCredentialsIn(plan), ...proxyCredentials(context.settings.proxy)];
	return [
		...toHide,
		...context.oauthTokens.secrets.flatMap((token) => token.toHide),
		...(visit?.keptSecrets ?? []),
		...unnamed.map(asHidden),
		...cookies.map(({ name, value }) => ({
			name: "",
			value: fromWire(value).replace(/^"(.*)"$/, "$1"),
			label: `[cookie:${name.replace(/[^\w.-]/g, "").slice(0, 40)}]`,
			onlyIfToken: true,
		})),
	];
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
