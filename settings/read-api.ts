// One entry of `apis` in the settings. No message quotes a value, which may be a credential.
import { usesIn } from "../input/fill.ts";
import { namesIn } from "../input/placeholders.ts";
import { checkInput } from "../input/read.ts";
import type { HttpInput } from "../input/schema.ts";
import { mapLeaves, stringsIn } from "../input/walk.ts";
import { isForSecret } from "../secrets/declarations.ts";
import { holdsCredential, isSecretName, isSessionName } from "../support/credentials.ts";
import { messageOf } from "../support/errors.ts";
import { headerValue, isToken } from "../support/headers.ts";
import type { RequestUrl } from "../support/hop.ts";
import { coversSite } from "../support/host-rules.ts";
import { hasDotSegment } from "../support/paths.ts";
import { type Api, type OAuth, type UserSecret, WRITE_POLICIES, type WriteRule } from "../support/settings-types.ts";
import { bareHost, hasCredentials, isHttp, isLoopback, parseUrl, withScheme } from "../support/url.ts";
import { isReadMethod } from "../support/writes.ts";
import { objectAt, pathAt, textAt, wordAt } from "./values.ts";

const CALL_FIELDS = ["auth", "headers", "query", "tls", "connection"];

export function apiOf(name: string, entry: unknown, folder: string, secrets: UserSecret[]): Api {
	const key = `apis.${name}`;
	if (!isSessionName(name)) throw new Error(`${key} needs a name of 1 to 64 letters, digits, _ and -`);
	const {
		url,
		oauth,
		writes,
		allow = [],
		...fields
	} = objectAt(key, entry, ["url", ...CALL_FIELDS, "oauth", "writes", "allow"]);
	const base = urlAt(`${key}.url`, url);
	if (/[?#*]/.test(String(url)) || hasDotSegment(base.path))
		throw new Error(`${key}.url must be a base, with no query, fragment, * or dot segment`);
	if (!Array.isArray(allow)) throw new Error(`${key}.allow must be a list, such as ["POST /search"]`);
	const input = callFieldsOf(key, fields, folder);
	const api: Api = {
		name,
		base,
		input,
		oauth: oauth === undefined ? undefined : oauthAt(`${key}.oauth`, oauth),
		writes: wordAt(`${key}.writes`, writes, WRITE_POLICIES) ?? "ask",
		allow: allow.map((rule, index) => ruleAt(`${key}.allow[${index}]`, rule, base.path)),
		secretNames: secretNamesIn(key, input),
	};
	checkCredentials(key, api, input, secrets);
	return api;
}

function urlAt(key: string, value: unknown): RequestUrl {
	const text = textAt(key, value);
	if (text.includes("{{")) throw new Error(`${key} takes no placeholder`);
	let url: RequestUrl;
	try {
		url = parseUrl(withScheme(text), true);
	} catch (error) {
		throw new Error(`${key} ${messageOf(error)}`);
	}
	if (!isHttp(url.site) || hasCredentials(url.site) || /^\.|\*/.test(url.site.hostname))
		throw new Error(`${key} must be an http:// or https:// URL of one host, with no credentials`);
	return url;
}

function callFieldsOf(key: string, fields: Record<string, unknown>, folder: string): HttpInput {
	const { input, issues } = checkInput({ ...fields, url: "/" });
	for (const { path, message } of issues.list) throw new Error(`${key}.${path}: ${message}`);
	// A call may leave a field empty to mean nothing. Here that is more likely a credential that was never filled in.
	if (fields.auth !== undefined && !input.auth) throw new Error(`${key}.auth is empty`);
	// A field is hidden either whole or by its placeholders, so a password beside one would show.
	if (/^(?=.*\{\{).*:[^{}/@]+@/.test(input.connection?.proxy ?? ""))
		throw new Error(`${key}.connection.proxy has a placeholder, so its password must be one too`);
	const badName = input.headers?.findIndex(({ name }) => !isToken(name)) ?? -1;
	if (badName >= 0) throw new Error(`${key}.headers[${badName}].name must be one word, such as X-Api-Key`);
	return mapLeaves(input, ({ value, field, path }) =>
		field.file ? pathAt(`${key}.${path}`, String(value), folder) : value,
	);
}

/** A broken `{{NAME}}`, or the way that other programs write a variable. Either would be sent in place of the credential. */
const MISTYPED = /\{\{|\$\{[^}]+\}|(^| )(\$[A-Z][A-Z\d_]+|\$env:\w+|\$\(.+\)|%[A-Z][A-Z\d_]+%|\{[A-Z][A-Z\d_]+\})$/;
const hasMistypedPlaceholder = (text: string) => MISTYPED.test(text.replace(/\\\{\{|\{\{\w+\}\}/g, "x"));

function secretNamesIn(key: string, input: HttpInput): string[] {
	const uses = usesIn(input, () => true);
	const wrong = uses.find((use) => !isForSecret(use) || !isSecretName(use.name));
	const unfilled = stringsIn(input).find(({ value, field }) => field.fill === "literal" && value.includes("{{"));
	const misplaced = wrong?.spot === "file" ? wrong : unfilled;
	if (misplaced) throw new Error(`${key}.${misplaced.path} takes no placeholder`);
	const mistyped = wrong ?? stringsIn(input).find(({ value }) => hasMistypedPlaceholder(value));
	if (mistyped) throw new Error(`${key}.${mistyped.path} has a placeholder that is not like {{NAME}}`);
	return [...new Set(uses.map(({ name }) => name))];
}

function oauthAt(key: string, value: unknown): OAuth {
	const entry = objectAt(key, value, ["tokenUrl", "clientId", "clientSecret", "scope", "params", "clientAuth"]);
	const { params = [] } = entry;
	if (!Array.isArray(params))
		throw new Error(`${key}.params must be a list, such as [{"name":"audience","value":"…"}]`);
	const pairs = params.map((pair, index) => {
		const at = `${key}.params[${index}]`;
		const { name, value: text } = objectAt(at, pair, ["name", "value"]);
		return { name: textAt(`${at}.name`, name), value: textAt(`${at}.value`, text) };
	});
	const tokenUrl = urlAt(`${key}.tokenUrl`, entry.tokenUrl);
	if (!isSafe(tokenUrl.site)) throw new Error(`${key}.tokenUrl must be https://, or on loopback`);
	const [clientId, clientSecret] = [
		textAt(`${key}.clientId`, entry.clientId),
		textAt(`${key}.clientSecret`, entry.clientSecret),
	];
	const scope = entry.scope === undefined ? [] : [{ name: "scope", value: textAt(`${key}.scope`, entry.scope) }];
	const texts = [clientId, clientSecret, ...[...scope, ...pairs].map((pair) => pair.value)];
	if (texts.some(hasMistypedPlaceholder)) throw new Error(`${key} has a placeholder that is not like {{NAME}}`);
	return {
		tokenUrl,
		clientId,
		clientSecret,
		params: [...scope, ...pairs],
		clientAuth: wordAt(`${key}.clientAuth`, entry.clientAuth, ["basic", "body"] as const) ?? "basic",
		secretNames: [...new Set(texts.flatMap((text) => namesIn(text)))],
	};
}

function ruleAt(key: string, value: unknown, basePath: string): WriteRule {
	const [, method = "", path = ""] =
		/^\s*([A-Za-z-]+)\s+(\/\S*)\s*$/.exec(typeof value === "string" ? value : "") ?? [];
	if (!path || /[?#{}]|\/\/|\/:/.test(path) || hasDotSegment(path))
		throw new Error(`${key} must be a method and a path with no query, such as "POST /repos/*/issues"`);
	if (isReadMethod(method.toUpperCase()))
		throw new Error(`${key} is a read, and reads are always sent; list only writes`);
	// An escaped * would be decoded, and so match any segment.
	if (/\*|%2a/i.test(path.replace(/\/\*(?=\/|$)|\/\*\*$/g, "")))
		throw new Error(`${key} may have * for one whole segment, and ** only as its last`);
	const base = basePath.replace(/\/$/, "");
	if (base && `${path}/`.startsWith(`${base}/`))
		throw new Error(`${key} must leave out ${base}, since it starts at the base`);
	return { method: method.toUpperCase(), path };
}

const isSafe = (site: URL, insecure = false) =>
	(site.protocol === "https:" && !insecure) || isLoopback(bareHost(site.hostname));

function checkCredentials(key: string, api: Api, input: HttpInput, secrets: UserSecret[]): void {
	const { auth, headers = [], query = [], tls } = input;
	const { base, oauth, secretNames } = api;
	const ways = [auth, headerValue(headers, "authorization"), oauth].filter((way) => way !== undefined);
	if (ways.length > 1) throw new Error(`${key} takes only one of auth, oauth and an Authorization header`);
	const hasAny = ways.length > 0 || secretNames.length > 0 || [...headers, ...query].some(holdsCredential);
	if (hasAny && !isSafe(base.site, tls?.insecure))
		throw new Error(
			`${key} has credentials, which go only over verified TLS or to loopback; use https://, with tls.caFile for a private CA`,
		);
	for (const [names, { site }] of [
		[secretNames, base],
		...(oauth ? [[oauth.secretNames, oauth.tokenUrl] as const] : []),
	] as const) {
		const barred = secrets.find(({ name, hosts }) => hosts && names.includes(name) && !coversSite(hosts, site));
		if (barred) throw new Error(`${key} names ${barred.name}, whose hosts do not have ${site.host}`);
	}
}
