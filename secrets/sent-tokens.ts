import { holdsToken, type Secret } from "./needles.ts";

/** The tokens that a client has sent. A server may show one in any later reply, so they stay hidden while the client runs. */
export class SentTokens {
	/** A new array after each change, so that the redactor can tell when its tables still hold. */
	list: Secret[] = [];
	readonly #values = new Set<string>();

	add(sent: Secret[]): void {
		const fresh: Secret[] = [];
		for (const secret of sent) {
			if (this.#values.has(secret.value) || !holdsToken(secret.value)) continue;
			this.#values.add(secret.value);
			fresh.push({ isCaptured: false, ...secret });
		}
		if (fresh.length > 0) this.list = [...this.list, ...fresh];
	}
}
