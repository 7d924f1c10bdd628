// A call in one of the user's APIs. The API's fields are the user's, so the call can add to them and cannot change them.
import type { HttpInput } from "../../input/schema.ts";
import type { Pair } from "../../request-types.ts";
import type { ApiUse } from "../../secrets/api-secrets.ts";
import { isNamed } from "../../support/headers.ts";
import type { Issues } from "../../support/issues.ts";
import type { Api } from "../../support/settings-types.ts";
import { possibleParametersIn } from "../../support/writes.ts";

/** What the API adds to each hop that is under its base. */
export interface ApiPlan {
	api: Api;
	/** The lower-case names of the headers that stay behind outside the base. */
	headerNames: string[];
	query: (Pair & { isCredential: boolean })[];
	usesOAuth: boolean;
}

/** These do not change where a request goes. */
const MAY_BE_GIVEN = ["connectTimeoutMs", "httpVersion", "ipVersion"];
/** These say what is sent and wanted, so they follow a request anywhere unless they hold a secret. */
const OF_THE_CONTENT = /^(accept(-.*)?|content-.*|user-agent)$/i;

const isSameName = (one: Pair) => (other: Pair) => isNamed(one, other.name.toLowerCase());

/** Gives the call with the API's fields. Its own headers come first, so that each keeps its path. */
export function planApi(own: HttpInput, use: ApiUse, issues: Issues): { input: HttpInput; plan: ApiPlan } {
	const { api, input: fields, inFields } = use;
	const marked = (list: "headers" | "query") =>
		(fields[list] ?? []).map(({ name, value }, index) => ({
			name,
			value,
			isCredential: inFields.includes(`${list}[${index}].value`),
		}));
	const [allHeaders, allQuery] = [marked("headers"), marked("query")];
	refuseChanges(
		own,
		api,
		allHeaders.filter(({ isCredential }) => isCredential),
		allQuery.filter(({ isCredential }) => isCredential),
		issues,
	);

	const isAnonymous = own.auth?.type === "none";
	const isWanted = ({ isCredential }: { isCredential: boolean }) => !(isAnonymous && isCredential);
	const headers = allHeaders.filter((header) => isWanted(header) && !own.headers?.some(isSameName(header)));
	const staying = headers.filter(({ name, isCredential }) => isCredential || !OF_THE_CONTENT.test(name));
	return {
		input: {
			...own,
			auth: isAnonymous ? undefined : fields.auth,
			headers: [...(own.headers ?? []), ...headers],
			tls: fields.tls,
			connection: { ...fields.connection, ...own.connection },
		},
		plan: {
			api,
			headerNames: ["authorization", ...staying.map(({ name }) => name.toLowerCase())],
			query: allQuery.filter(isWanted),
			usesOAuth: api.oauth !== undefined && !isAnonymous,
		},
	};
}

function refuseChanges(
	own: HttpInput,
	{ name }: Api,
	secretHeaders: Pair[],
	secretQuery: Pair[],
	issues: Issues,
): void {
	const refuse = (path: string, what = "") =>
		issues.add(path, `${what}cannot be given in ${name}, an API that the user has set up; leave it out`);
	const { auth, tls = {}, connection = {}, headers = [], query = [], url } = own;
	if (auth && auth.type !== "none") refuse("auth");
	if (Object.values(tls).some(Boolean)) refuse("tls");
	for (const field of Object.keys(connection)) if (!MAY_BE_GIVEN.includes(field)) refuse(`connection.${field}`);
	for (const field of ["pathAsIs", "requestTarget"] as const) if (own[field]) refuse(field);
	headers.forEach((header, index) => {
		if (/^(host|(proxy-)?authorization)$/i.test(header.name) || secretHeaders.some(isSameName(header)))
			refuse(`headers[${index}]`, `${header.name} `);
		if (header.keep) refuse(`headers[${index}].keep`);
	});
	if (secretHeaders.some((header) => isNamed(header, "cookie")))
		for (const field of ["value", "file"] as const) if (own.cookies?.[field]) refuse(`cookies.${field}`);
	for (const [path, pairs] of [
		["url", possibleParametersIn(url)],
		["query", query],
	] as const)
		for (const pair of pairs) if (secretQuery.some(isSameName(pair))) refuse(path, `the parameter ${pair.name} `);
}

/** A call in an API has no `tls` of its own, so the model cannot mend a fault in one of its files. */
export function blameSettingsForTls({ name }: Api, issues: Issues): void {
	for (const issue of issues.list.filter(({ path }) => path.startsWith("tls.")))
		issue.message += `; this is apis.${name}.${issue.path} in the settings, so ask the user`;
}
