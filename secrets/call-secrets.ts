import type { HttpInput, SecretInput } from "../input/schema.ts";
import type { Hop } from "../support/hop.ts";
import { bindingRefusal } from "./bindings.ts";
import { checkDeclaration, type LoadedSecret, loadSecret, type SecretsContext } from "./load.ts";
import { Redactor } from "./redactor.ts";
import type { Owner } from "./store.ts";

/** The secrets of one call: those that it declares, that its session lends, and that its chain passes on. */
export class CallSecrets {
	readonly loaded = new Map<string, LoadedSecret>();
	/** Those that the request holds. */
	readonly sent = new Set<LoadedSecret>();
	readonly own: SecretInput[];
	readonly lent: SecretInput[];
	/** Those of the chain's earlier calls, oldest first. */
	readonly earlier: LoadedSecret[];
	readonly #context: SecretsContext;

	constructor(context: SecretsContext, own: SecretInput[], lent: SecretInput[], earlier: LoadedSecret[]) {
		this.#context = context;
		this.own = own;
		this.lent = lent;
		this.earlier = earlier;
	}

	/** A chain passes on what a call declared or captured, and not what a session only lent to it. */
	passedOn(name: string): LoadedSecret[] {
		return this.earlier.filter((each) => each.name === name && !each.isLent);
	}

	declarationOf(name: string): SecretInput | undefined {
		const declared = [...this.own, ...this.lent].find((each) => each.name === name);
		return declared ?? (this.passedOn(name).length > 0 ? { name } : undefined);
	}

	/**
	 * Loads a secret into `loaded`. `use` is undefined if the request does not send it. It is then loaded only to be
	 * redacted, and a failure is ignored unless the call itself gave its env or file.
	 */
	async load(
		declared: SecretInput,
		caller: Partial<Owner>,
		signal: AbortSignal,
		use?: { site?: URL; input: HttpInput },
	) {
		checkDeclaration(declared, this.#context);
		const isLent = this.lent.includes(declared);
		try {
			const earlier = this.#fromChain(declared, caller, isLent);
			this.loaded.set(
				declared.name,
				earlier ?? { ...(await loadSecret(declared, caller, use, this.#context, signal)), isLent },
			);
		} catch (error) {
			if (use || (!isLent && (declared.env || declared.file)) || signal.aborted) throw error;
		}
	}

	/** Why a hop may not be sent, if a secret of the user's settings would go with it to where it may not. */
	refusalOf(hop: Hop, isFirst: boolean, filled: HttpInput): string | undefined {
		for (const secret of this.sent) {
			if (!secret.binding) continue;
			// A server can put what it was sent into its Location.
			const goesAlong = isFirst || filled.redirect?.trusted || new Redactor([secret]).finds(hop.url.href);
			const reason = goesAlong && bindingRefusal(secret.binding, hop.url.site, filled);
			if (reason) return reason;
		}
		return undefined;
	}

	/**
	 * Finds a secret that an earlier call of the chain loaded. For `{name}` with no source, the session's own capture
	 * comes first, then the chain's secret from this origin, and then its latest of that name.
	 */
	#fromChain({ name, env, file, from }: SecretInput, { session, origin }: Partial<Owner>, isLent: boolean) {
		const named = env || file ? [] : this.passedOn(name);
		const owner = from ?? session;
		const captured = named.findLast(({ declaration }) => owner && declaration.from === owner);
		if (captured || from || isLent || named.length === 0) return captured;
		if (session && this.#context.store.captures.some((each) => each.name === name && each.session === session))
			return undefined;
		return named.findLast((each) => each.origin === origin) ?? named.at(-1);
	}
}
