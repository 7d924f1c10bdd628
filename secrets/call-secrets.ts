// Loads the secrets of one call: those that it declares, that its session lends, and that its chain passes on.
import type { SecretInput } from "../input/schema.ts";
import { Fault, messageOf } from "../support/errors.ts";
import type { Issues } from "../support/issues.ts";
import type { Declarations } from "./declarations.ts";
import { type Caller, checkDeclaration, type LoadedSecret, loadSecret, type SecretsContext } from "./load.ts";

export interface Needs {
	declared: Declarations;
	/** The names that the request uses. */
	used: Set<string>;
	/** What the chain's earlier calls declared or captured, oldest first. */
	passedOn: LoadedSecret[];
}

/** All that the call needs a value for. One that it does not use is loaded only so that it can be hidden. */
export function secretsToLoad({ declared, used }: Needs): SecretInput[] {
	const others = [...new Set([...declared.lent.map(({ name }) => name), ...used])];
	return [...new Set([...declared.own, ...others.flatMap((name) => declared.find(name) ?? [])])];
}

export async function loadSecrets(
	wanted: SecretInput[],
	{ declared, used, passedOn }: Needs,
	caller: Caller,
	context: SecretsContext,
	issues: Issues,
): Promise<LoadedSecret[]> {
	const loaded: LoadedSecret[] = [];
	for (const declaration of wanted) {
		const { name, env, file } = declaration;
		const [index, isLent] = [declared.own.indexOf(declaration), declared.lent.includes(declaration)];
		const report = (error: unknown) => {
			if (index >= 0 || used.has(name)) issues.add(index >= 0 ? `secrets[${index}]` : "session", messageOf(error));
		};
		try {
			checkDeclaration(declaration, context);
		} catch (error) {
			report(error);
			continue;
		}
		try {
			const earlier = fromChain(declaration, isLent, passedOn, caller, context);
			loaded.push(earlier ?? { ...(await loadSecret(declaration, caller, used.has(name), context)), isLent });
		} catch (error) {
			if (error instanceof Fault) throw error;
			// A secret that is not used may be missing, as before its first capture, unless the call says where it is.
			if (used.has(name) || env || file) report(error);
		}
	}
	return loaded;
}

/**
 * Finds a secret that an earlier call of the chain loaded. For `{name}` with no source, the session's own capture comes
 * first, then the chain's secret from this origin, and then its latest of that name.
 */
function fromChain(
	{ name, env, file, from }: SecretInput,
	isLent: boolean,
	passedOn: LoadedSecret[],
	{ session, origin }: Caller,
	{ captures }: SecretsContext,
): LoadedSecret | undefined {
	const named = env || file ? [] : passedOn.filter((each) => each.name === name);
	const owner = from ?? session;
	const captured = named.findLast(({ declaration }) => owner && declaration.from === owner);
	if (captured || from || isLent || named.length === 0) return captured;
	if (session && captures.some((each) => each.name === name && each.session === session)) return undefined;
	return named.findLast((each) => each.origin === origin) ?? named.at(-1);
}
