import type { Ask } from "../request-types.ts";

/** What the user has said about hosts whose certificate the model wants to leave unchecked. */
export class Answers {
	readonly #byHost = new Map<string, boolean>();
	#lastQuestion: Promise<unknown> = Promise.resolve();

	/** Asks once for each host. `label` is the host as it may be shown. */
	mayGoUnverified(host: string, label: string, askUser: Ask, signal: AbortSignal): Promise<boolean> {
		const risk = `The model wants to reach ${label} without checking its certificate. Anyone on the way could read or change the request, and its credentials.`;
		const ask = async () => {
			const answer =
				this.#byHost.get(host) ??
				(!signal.aborted && (await askUser({ title: "Skip TLS verification?", lines: [risk] }, signal)) === "yes");
			// A question that was cut short has no answer to remember.
			if (answer || !signal.aborted) this.#byHost.set(host, answer);
			return answer;
		};
		if (this.#byHost.has(host) || askUser.asksInParallel) return ask();
		// One question at a time, since a second would replace the first on the screen.
		const question = this.#lastQuestion.then(ask, ask);
		this.#lastQuestion = question;
		return question;
	}

	forgetRefusals(): void {
		for (const [host, answer] of this.#byHost) if (!answer) this.#byHost.delete(host);
	}
}
