import { isToken, type Secret } from "./needles.ts";

/** The tokens that a client has sent. A server may show one in any later reply, so they stay hidden while the client runs. */
export class SentTokens {
	/** A new array after each change, so that the redactor can tell when its tables still hold. */
	list: Secret[] = [];

	add(sent: Secret[]): void {
		const known = new Set(this.list.map(({ value }) => value));
		const fresh = new Map(
			sent.filter(({ value }) => !known.has(value) && isToken(value)).map((each) => [each.value, each]),
		);
		if (fresh.size > 0) this.list = [...this.list, ...fresh.values()];
	}
}
