import { holdsToken, type Secret } from "./needles.ts";

/**
 * The tokens that a client has sent, or has found in the user's settings. A server may show one in any later reply, so they
 * stay hidden while the client runs.
 */
export class KnownTokens {
	/** A new array after each change, so that the redactor can tell when its tables still hold. */
	list: Secret[] = [];
	readonly #values = new Set<string>();

	add(secrets: Secret[]): void {
		const fresh: Secret[] = [];
		for (const secret of secrets) {
			if (this.#values.has(secret.value) || !holdsToken(secret.value)) continue;
			this.#values.add(secret.value);
			fresh.push({ isCaptured: false, ...secret });
		}
		if (fresh.length > 0) this.list = [...this.list, ...fresh];
	}
}
