// One request of a call, with a shell variable in place of each secret and of each earlier call's value.
import { fillInput } from "../input/fill.ts";
import type { Filling, Met, Use } from "../input/placeholders.ts";
import type { HttpInput } from "../input/schema.ts";
import { mapLeaves } from "../input/walk.ts";
import type { TypedCall } from "../jobs/outline.ts";
import { type Item, isValueName, Values } from "../jobs/values.ts";
import { planApi } from "../request/plan/api.ts";
import { credentialsWrittenIn } from "../secrets/api-secrets.ts";
import { bindingOf } from "../secrets/bindings.ts";
import { isForSecret } from "../secrets/declarations.ts";
import type { Issues } from "../support/issues.ts";
import type { Api, Settings, UserSecret } from "../support/settings-types.ts";
import { parametersIn } from "../support/url.ts";
import type { Checks, Variables } from "./curl-variables.ts";

interface Context {
	cwd: string;
	settings: Settings;
	calls: TypedCall[];
	variables: Variables;
	checks: Checks;
	issues: Issues;
}

export interface FilledRequest {
	/** The call's own fields, and its session's. */
	own: HttpInput;
	/** Those, and its API's. */
	input: HttpInput;
	fieldsWithSecrets: string[];
	/** The secrets of the settings that it declares. */
	usersSecrets: UserSecret[];
	needsEarlierValue: boolean;
}

export function fillRequest(call: TypedCall, item: Item | undefined, context: Context): FilledRequest {
	const { variables, checks, issues } = context;
	const { position, session } = call;
	const { input: typed, hidden } = withHiddenNamed(call, variables);
	const usersSecrets: UserSecret[] = [];
	let needsEarlierValue = false;

	function get(use: Use): Filling | undefined {
		if (use.name === "item" && item) return new Values([], false, item).fillingFor(use);
		if (use.spot === "filter") return undefined;
		if (hidden.includes(use.name)) return { value: checks.placed(use.name, use, typed) };
		if (isValueName(use.name, position)) {
			needsEarlierValue = true;
			const name = variables.nameFor(`${use.name === "item" ? "ITEM" : `CALL_${use.name}`}${use.member}`);
			return { value: checks.placed(name, use, typed), isValue: true };
		}
		if (!isForSecret(use) || !call.declared.find(use.name)) return undefined;
		const { variable, users } = secretOf(use.name, call, context);
		if (users) usersSecrets.push(users);
		return { value: checks.placed(variable, use, typed) };
	}

	const isActive = (use: Use) => isValueName(use.name, position) || call.declared.isActive(use);
	const { input: filled, met } = fillInput(typed, { get, isActive });
	for (const { path, fault } of met) issues.addOnce(path, fault);
	const own = session?.state?.cookies.length ? withSessionCookies(filled, context) : filled;
	const input = session?.api ? withApi(own, session.api, context) : own;
	return {
		own,
		input,
		fieldsWithSecrets: met.filter(isSecret).map(({ path }) => path),
		usersSecrets,
		needsEarlierValue,
	};
}

const isSecret = ({ filling }: Met) => filling !== undefined && !filling.isValue;

/** A session keeps the credentials that came from a reply as they are. Here each becomes a placeholder again. */
function withHiddenNamed({ input, session }: TypedCall, variables: Variables): { input: HttpInput; hidden: string[] } {
	const values = session?.state?.hidden?.toSorted((one, other) => other.length - one.length) ?? [];
	const about = `to a credential that session ${input.session} keeps`;
	const hidden: string[] = [];
	const named = (text: string, value: string) => {
		if (!text.includes(value)) return text;
		hidden.push(variables.nameFor("CREDENTIAL", about, value));
		return text.replaceAll(value, `{{${hidden.at(-1)}}}`);
	};
	const withNames = mapLeaves(input, ({ value, field }) =>
		typeof value === "string" && field.fill !== "literal" ? values.reduce(named, value) : value,
	);
	return { input: withNames, hidden };
}

function secretOf(name: string, { position }: TypedCall, { calls, settings, cwd, variables }: Context) {
	const declarations = calls
		.slice(0, position.index + 1)
		.flatMap(({ declared, input }) => [...declared.lent, ...declared.own].map((each) => ({ ...each, input })));
	const { env, file, from, encoding, input } = declarations.findLast((secret) => secret.name === name) ?? {};
	const users =
		env || file ? bindingOf({ env, file }, settings.secrets, cwd) : settings.secrets.find((each) => each.name === name);
	const wanted = env ?? users?.env ?? name;
	// A name alone may be a capture, and each session has its own.
	const owner = from ?? (env || file || users ? undefined : input?.session);
	const about = [encoding && "in base64", owner && /^[\w-]+$/.test(owner) && `for session ${owner}`];
	const variable = variables.nameFor(encoding ? `${wanted}_BASE64` : wanted, about.filter(Boolean).join(", "), file);
	return { variable, users };
}

function withSessionCookies(input: HttpInput, { variables, checks }: Context): HttpInput {
	const variable = variables.nameFor("COOKIES", `to the cookies of session ${input.session}`);
	const value = [checks.plain(variable), input.cookies?.value].filter(Boolean).join("; ");
	return { ...input, cookies: { ...input.cookies, value } };
}

function withApi(own: HttpInput, api: Api, { settings, variables, checks, issues }: Context): HttpInput {
	const stem = api.name.toUpperCase();
	const written = credentialsWrittenIn(api).map(({ path }) => path);
	const named = mapLeaves(api.input as HttpInput, ({ value, path }) => {
		const hasPassword = path === "connection.proxy" && /^[^{]*@/.test(String(value));
		if (!written.includes(path) && !hasPassword) return value;
		return `{{${variables.nameFor(`${stem}_CREDENTIAL`, `to apis.${api.name}.${path} of your settings`)}}}`;
	});
	const variableOf = (name: string) =>
		api.secretNames.includes(name)
			? variables.nameFor(settings.secrets.find((each) => each.name === name)?.env ?? name)
			: name;
	const get = (use: Use) => ({ value: checks.placed(variableOf(use.name), use, named) });
	const { input: fields, met } = fillInput(named, { get, isActive: () => true });
	const inFields = met.map(({ path }) => path);

	const { input, plan } = planApi(own, { api, input: fields, inFields, secrets: [] }, issues);
	const present = [...parametersIn(own.url), ...(own.query ?? [])].map(({ name }) => name);
	const query = [...(own.query ?? []), ...plan.query.filter(({ name }) => !present.includes(name))];
	if (!plan.usesOAuth) return { ...input, query };
	const token = checks.plain(variables.nameFor(`${stem}_TOKEN`, `to an OAuth access token for ${api.name}`));
	return { ...input, query, auth: { type: "bearer", token } };
}
