import { orUndefined } from "../support/errors.ts";
import type { Api, Settings } from "../support/settings-types.ts";
import { credentialsOf, credentialsWrittenIn } from "./api-secrets.ts";
import { asHidden, type Secret } from "./needles.ts";
import { readSecret } from "./sources.ts";

/**
 * The secrets of the settings, so that a reply or a file cannot show one before its first use. A command is not run for
 * this, since it may ask the user for a fingerprint.
 */
export function secretsAtHand({ secrets, apis }: Settings, cwd: string): Secret[] {
	const named = secrets.flatMap((secret) => {
		const value = secret.command ? undefined : orUndefined(() => readSecret(secret, cwd));
		return value ? { name: secret.name, value } : [];
	});
	return [...named, ...apis.flatMap(writtenOutIn).map(asHidden)];
}

const writtenOutIn = (api: Api) => [
	...credentialsWrittenIn(api).map(({ value }) => value),
	...(api.oauth ? credentialsOf(api.oauth).filter((text) => !text.includes("{{")) : []),
];
