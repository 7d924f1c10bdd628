import { Fault } from "../support/errors.ts";
import type { Api, Settings } from "../support/settings-types.ts";
import { unlessAborted } from "../support/time.ts";
import { unnamedSecret } from "./api-secrets.ts";
import type { KnownTokens } from "./known-tokens.ts";
import type { LoadedSecret } from "./load.ts";

const LONGEST_MARGIN_MS = 60_000;

export interface Grant {
	token: string;
	/** Without this, it serves until a 401. */
	lifeMs: number | undefined;
}

/** Another client, scope or base needs another token. The client also changes when its secrets come from elsewhere. */
function keyOf({ name, base, oauth }: Api, { secrets }: Settings): string {
	const used = secrets.filter((secret) => oauth?.secretNames.includes(secret.name));
	return JSON.stringify([name, base.href, oauth, used.map(({ command, env, file }) => [command, env, file])]);
}

/** The access tokens of the user's APIs. They are kept in memory only, and parallel calls share them. */
export class OAuthTokens {
	readonly #good = new Map<string, { token: string; renewAt: number }>();
	readonly #fetching = new Map<string, Promise<string>>();
	/** The latest of each API, also after it was dropped, since the reply that refused it may quote it. */
	readonly #latest = new Map<string, LoadedSecret[]>();
	readonly #refusals = new WeakMap<object, { api: Api; fault: Fault }>();
	readonly #knownTokens: KnownTokens;

	constructor(knownTokens: KnownTokens) {
		this.#knownTokens = knownTokens;
	}

	get secrets(): LoadedSecret[] {
		return [...this.#latest.values()].flat();
	}

	/** A job that was refused a token does not ask again for each row, which could lock the account. `job` is any object of its own. */
	async getFor(
		job: object,
		api: Api,
		settings: Settings,
		fetch: () => Promise<Grant>,
		signal: AbortSignal,
	): Promise<string> {
		const refusal = this.#refusals.get(job);
		if (refusal?.api === api) throw refusal.fault;
		return this.#get(api, keyOf(api, settings), fetch, signal).catch((fault: unknown) => {
			if (fault instanceof Fault && fault.code === "HTTP_INVALID_AUTH") this.#refusals.set(job, { api, fault });
			throw fault;
		});
	}

	async #get(api: Api, key: string, fetch: () => Promise<Grant>, signal: AbortSignal): Promise<string> {
		const good = this.#good.get(key);
		// The wall clock, since it goes on while the machine sleeps.
		if (good && Date.now() < good.renewAt) return good.token;
		const shared = this.#fetching.get(key);
		if (!shared) return this.#fetch(api, key, fetch);
		return unlessAborted(shared, signal).catch((error: unknown) => {
			// The call that was fetching it may have ended for reasons of its own.
			const isOthersEnd = !signal.aborted && error instanceof Fault && /ABORTED|TIMEOUT/.test(error.code);
			return isOthersEnd ? this.#get(api, key, fetch, signal) : Promise.reject(error);
		});
	}

	/** A parallel call may have renewed it already, and that one stays. */
	drop(token: string): void {
		for (const [key, good] of this.#good) if (good.token === token) this.#good.delete(key);
	}

	#fetch(api: Api, key: string, fetch: () => Promise<Grant>): Promise<string> {
		const askedAt = Date.now();
		const keep = ({ token, lifeMs = Number.POSITIVE_INFINITY }: Grant) => {
			const secret = unnamedSecret(token, api);
			this.#good.set(key, { token, renewAt: askedAt + lifeMs - Math.min(lifeMs / 5, LONGEST_MARGIN_MS) });
			this.#latest.set(key, [...(this.#latest.get(key) ?? []).slice(-1), secret]);
			this.#knownTokens.add(secret.toHide);
			return token;
		};
		const fetching = fetch()
			.then(keep)
			.finally(() => this.#fetching.delete(key));
		this.#fetching.set(key, fetching);
		return fetching;
	}
}
