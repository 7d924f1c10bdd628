// The secrets that an API names in the settings. They are filled apart from the call's, so that no call can name them.
import { fillInput, usesIn } from "../input/fill.ts";
import type { HttpInput } from "../input/schema.ts";
import { stringsIn } from "../input/walk.ts";
import { holdsCredential } from "../support/credentials.ts";
import { Fault, messageOf } from "../support/errors.ts";
import type { Api, OAuth } from "../support/settings-types.ts";
import { parametersIn } from "../support/url.ts";
import { type LoadedSecret, readUsersSecret, type SecretsContext } from "./load.ts";
import { asHidden } from "./needles.ts";

type Context = Pick<SecretsContext, "cwd" | "settings" | "runCommand">;

/** An API, as one call uses it. */
export interface ApiUse {
	api: Api;
	/** Its fields, with their secrets filled in. */
	input: HttpInput;
	/** The paths of those that hold a credential. */
	inFields: string[];
	secrets: LoadedSecret[];
}

/** A credential that is written out in the settings, or that a token endpoint gave. */
export const unnamedSecret = (value: string, api: Api): LoadedSecret => ({
	name: `the credential of ${api.name}`,
	value,
	isCaptured: false,
	isLent: true,
	toHide: [asHidden(value)],
	binding: { name: "this credential", apis: [api] },
	declaration: { name: value },
	origin: api.base.site.origin,
});

/** Throws with the reason if one has no value. */
export async function loadNamed(names: string[], api: Api, context: Context): Promise<LoadedSecret[]> {
	const loaded: LoadedSecret[] = [];
	for (const binding of context.settings.secrets.filter(({ name }) => names.includes(name))) {
		const { name } = binding;
		try {
			const value = await readUsersSecret(binding, context);
			const origin = api.base.site.origin;
			loaded.push({
				name,
				value,
				binding,
				origin,
				isCaptured: false,
				isLent: true,
				toHide: [{ name, value }],
				declaration: { name },
			});
		} catch (error) {
			if (error instanceof Fault) throw error;
			throw new Error(`the API ${api.name} needs the user's secret ${name}: ${messageOf(error)}`);
		}
	}
	return loaded;
}

/** The API's fields that hold a credential itself, and no placeholder. */
export function credentialsWrittenIn(api: Api) {
	const typed = api.input as HttpInput;
	const filled = usesIn(typed, () => true).map(({ path }) => path);
	return stringsIn(typed).filter(
		({ value, field, path, groups: [pair] }) =>
			!filled.includes(path) &&
			(field.fill === "credential" ||
				/passphrase/i.test(path) ||
				(path === "connection.proxy" && value.includes("@")) ||
				(/\.(value|username)$/.test(path) && holdsCredential({ name: String(pair?.name ?? ""), value }))),
	);
}

/** The credentials that a token request sends. They may hold placeholders. */
export const credentialsOf = ({ clientSecret, params, tokenUrl }: OAuth) => [
	clientSecret,
	...[...params, ...parametersIn(tokenUrl.path)].filter(holdsCredential).map(({ value }) => value),
];

export async function loadApi(api: Api, context: Context): Promise<ApiUse> {
	const typed = api.input as HttpInput;
	const named = await loadNamed(api.secretNames, api, context);
	const { input, met } = fillInput(typed, {
		isActive: () => true,
		get: ({ name }) => named.find((each) => each.name === name),
	});
	const filled = met.map(({ path }) => path);
	const written = credentialsWrittenIn(api);
	const secrets = [...named, ...written.filter(({ value }) => value).map(({ value }) => unnamedSecret(value, api))];
	return { api, input, inFields: [...filled, ...written.map(({ path }) => path)], secrets };
}
