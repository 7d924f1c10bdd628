// The client credentials grant of RFC 6749, section 4.4. It is one POST, which follows no redirect.
import { type ConnectionPlan, Transport } from "../pi-transport.ts";
import { bodyOfBytes } from "../request-body.ts";
import { credentialsOf, loadNamed } from "../secrets/api-secrets.ts";
import { asHidden, type Secret } from "../secrets/needles.ts";
import type { Grant } from "../secrets/oauth-tokens.ts";
import { Redactor } from "../secrets/redactor.ts";
import type { Deadline } from "../support/deadline.ts";
import { Fault, messageOf, orUndefined } from "../support/errors.ts";
import { basicCredential, isSuccess } from "../support/headers.ts";
import type { Hop, HopResponse } from "../support/hop.ts";
import { isJsonObject } from "../support/json.ts";
import type { Api, OAuth } from "../support/settings-types.ts";
import { clip } from "../support/text.ts";
import { withoutQuery } from "../support/url.ts";
import { VERSION } from "../support/version.ts";
import type { CallContext } from "./context.ts";
import { describeFailure } from "./failure.ts";
import { Journal } from "./journal.ts";
import { sendLogged } from "./logging.ts";

const MAX_REPLY_BYTES = 256 * 1024;
const MOST_QUOTED = 300;

export async function requestToken(
	api: Api,
	route: ConnectionPlan,
	context: CallContext,
	deadline: Deadline,
): Promise<Grant> {
	const oauth = api.oauth as OAuth;
	const named = await loadNamed(oauth.secretNames, api, context).catch((error: unknown) => {
		throw error instanceof Fault ? error : new Fault("HTTP_INVALID_AUTH", messageOf(error));
	});
	const fill = (text: string) =>
		text.replace(/\{\{(\w+)\}\}/g, (all, name) => named.find((each) => each.name === name)?.value ?? all);
	const hop = tokenHop(oauth, fill);
	const unnamed = [
		...credentialsOf(oauth).map(fill),
		...hop.headers.flatMap(({ value }) => /^Basic (.*)/.exec(value)?.[1] ?? []),
	];
	const toHide: Secret[] = [...named.flatMap((each) => each.toHide), ...unnamed.map(asHidden)];
	context.knownTokens.add(toHide);
	const redactor = new Redactor(toHide);

	const journal = new Journal();
	const transport = new Transport(
		context.connections,
		{ ...route, tls: route.tls.besideUsualRoots() },
		deadline,
		false,
	);
	const record = journal.add({ reason: "first", hop }, hop);
	const failed = (what: string) =>
		`the API ${api.name} got no token, so nothing was sent to it: ${withoutQuery(oauth.tokenUrl.href)} ${what}`;
	let [status, text] = [0, ""];
	try {
		const logged = { log: context.log, session: api.name, isWrite: false, redactor: () => redactor, journal };
		const response = await sendLogged(record, () => transport.send(record, true), logged);
		[status, text] = [response.record.head.status, await textOf(response)];
	} catch (cause) {
		const { code, message, phase } = describeFailure(cause, journal);
		throw new Fault(code, failed(`failed: ${message}`), {
			...(cause instanceof Fault ? cause.facts : { cause }),
			phase,
		});
	} finally {
		transport.hangUp();
	}
	const grant = isSuccess(status) ? grantIn(text) : whatFailed(status, text, redactor);
	if (typeof grant === "string") throw new Fault("HTTP_INVALID_AUTH", failed(`answered ${status}${grant}`));
	return grant;
}

function tokenHop(
	{ tokenUrl, clientId, clientSecret, params, clientAuth }: OAuth,
	fill: (text: string) => string,
): Hop {
	const [id, secret] = [fill(clientId), fill(clientSecret)];
	const form = new URLSearchParams([
		["grant_type", "client_credentials"],
		...params.map(({ name, value }) => [name, fill(value)]),
		...(clientAuth === "body"
			? [
					["client_id", id],
					["client_secret", secret],
				]
			: []),
	]);
	// RFC 6749 has both form-encoded before they are joined.
	const encoded = (text: string) => new URLSearchParams({ "": text }).toString().slice(1);
	const body = bodyOfBytes(Buffer.from(form.toString()), "application/x-www-form-urlencoded");
	const headers = {
		"User-Agent": `pi-http/${VERSION}`,
		Accept: "application/json",
		"Accept-Encoding": "identity",
		"Content-Type": body.contentType,
		...(clientAuth === "basic" && { Authorization: basicCredential(encoded(id), encoded(secret)) }),
	};
	const pairs = Object.entries(headers).map(([name, value]) => ({ name, value }));
	return { method: "POST", url: tokenUrl, headers: pairs, body, isOutsideApi: true };
}

async function textOf({ body }: HopResponse): Promise<string> {
	const chunks: Buffer[] = [];
	let bytes = 0;
	for await (const chunk of body) {
		bytes += chunk.length;
		if (bytes > MAX_REPLY_BYTES) throw new Error("its reply is too long to be a token");
		chunks.push(chunk);
	}
	return new TextDecoder().decode(Buffer.concat(chunks));
}

const objectIn = (text: string) => [orUndefined(() => JSON.parse(text))].find(isJsonObject);

/** Gives the grant, or the end of a sentence that says what is wrong. A success may hold tokens, so it is never quoted. */
function grantIn(text: string): Grant | string {
	const { access_token: token, token_type: type = "bearer", expires_in: seconds, error } = objectIn(text) ?? {};
	if (typeof token !== "string" || !/^[\x21-\x7e]+$/.test(token))
		return ` with no access_token${typeof error === "string" && /^[a-z_]{1,40}$/.test(error) ? `: ${error}` : ""}`;
	if (String(type).toLowerCase() !== "bearer") return " with a token_type other than Bearer";
	return { token, lifeMs: Number(seconds) > 0 ? Number(seconds) * 1000 : undefined };
}

/** The end of the same sentence, for a reply that is no success. */
function whatFailed(status: number, text: string, redactor: Redactor): string {
	if (status >= 300 && status < 400) return ", a redirect, which is not followed; tokenUrl must be the endpoint itself";
	const quoted = clip(redactor.redactText(errorIn(text)), MOST_QUOTED);
	return quoted && `: ${quoted}`;
}

function errorIn(text: string): string {
	const { error, error_description: description } = objectIn(text) ?? {};
	return typeof error === "string"
		? [error, description].filter((each) => typeof each === "string").join(", ")
		: text.trim();
}
