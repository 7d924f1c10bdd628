// A session outlives its job, so what it keeps of a call must stand alone.
import { fillInput } from "../input/fill.ts";
import { asWritten, textOf, type Use } from "../input/placeholders.ts";
import type { HttpInput, SecretInput } from "../input/schema.ts";
import { toKeep } from "../secrets/session/kept-input.ts";
import type { Session } from "../secrets/session/session.ts";
import { Visit } from "../secrets/session/visit.ts";
import type { Issues } from "../support/issues.ts";
import { isCredential } from "./credentials.ts";
import type { Sources } from "./fillings.ts";

/** Values such as `{{1}}` are filled in, and each secret from an earlier call of the job gets a declaration. */
export function visitOf(session: Session, given: HttpInput, sources: Sources, issues: Issues): Visit {
	const { values } = sources;
	const secrets = declarationsOf(session.name, sources);
	const { auth, headers, cookies, connection, tls } = toKeep({ ...given, secrets }, session.state?.input ?? {});
	const get = (use: Use) => (values.has(use.name) ? values.fillingFor(use) : undefined);
	const { input, met } = fillInput(
		{ url: "", auth, headers, cookies, connection, tls },
		{ get, isActive: () => false },
	);

	const hidden: string[] = [];
	for (const use of met.filter(({ filling }) => filling)) {
		const value = textOf(use.filling?.value);
		if (mayChangePlaceholders(value, use))
			issues.add(
				use.path,
				`${asWritten(use)} would read as part of a placeholder, which a session cannot keep; capture it instead`,
			);
		if (values.traitsOf(use.name).isWithheld || (isCredential(use) && values.isFromResponse(use.name)))
			hidden.push(value);
	}
	return new Visit(session, { ...input, secrets }, hidden);
}

/** A later call fills what the session has kept, so a server must not be able to name a secret in it, or to escape one. */
const mayChangePlaceholders = (value: string, { before, after }: Use) =>
	value.includes("{{") || (/[{}\\]/.test(value) && (/[{}]$/.test(before) || after.startsWith("{")));

function declarationsOf(session: string | undefined, { declared: { own }, earlier, loaded }: Sources): SecretInput[] {
	const isCaptured = (name: string) => own.some((each) => each.name === name && each.capture);
	const passedOn = loaded
		.filter((secret) => earlier.includes(secret) && !isCaptured(secret.name))
		.map(({ declaration }) => (session && declaration.from === session ? { name: declaration.name } : declaration));
	return [...own.filter(({ name }) => !passedOn.some((each) => each.name === name)), ...passedOn];
}
