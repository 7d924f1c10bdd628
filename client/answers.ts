import type { User } from "../request/context.ts";
import type { Need } from "../settings/permission.ts";
import type { Answer, Ask, Host, Question } from "../support/host-types.ts";

/** Asks the user, one question at a time, and remembers the answers that outlast a call. */
export class Answers {
	readonly #remembered = new Map<string, boolean>();
	/** The last question of each line of questions. A second at once would replace the first on the screen. */
	readonly #lastQuestion = new WeakMap<object, Promise<unknown>>();
	#openQuestions = 0;

	/** The user of one call's front end. */
	userAt({ ask, isUsersOwnCall, conversation = "" }: Host): User {
		const keyOf = ({ rule, scope }: Need) => `${conversation} ${rule} ${scope}`;
		const known = (need: Need) => (need.rule === "insecure" && isUsersOwnCall) || this.#remembered.get(keyOf(need));
		return {
			canDecide: (need) => ask !== undefined || known(need) !== undefined,
			agrees: async (need, question, signal) =>
				known(need) ?? (ask !== undefined && this.#inTurn(ask, keyOf(need), question, signal)),
			isBeingAsked: () => this.#openQuestions > 0,
		};
	}

	forgetRefusals(): void {
		for (const [key, isAgreed] of this.#remembered) if (!isAgreed) this.#remembered.delete(key);
	}

	#inTurn(ask: Ask, key: string, question: Question, signal: AbortSignal): Promise<boolean> {
		// The question before may have settled this one.
		const put = async () => this.#remembered.get(key) ?? (!signal.aborted && this.#put(ask, key, question, signal));
		const line = ask.asksInParallel ? ask : this;
		const answered = (this.#lastQuestion.get(line) ?? Promise.resolve()).then(put, put);
		this.#lastQuestion.set(line, answered);
		return answered;
	}

	async #put(ask: Ask, key: string, question: Question, signal: AbortSignal): Promise<boolean> {
		this.#openQuestions++;
		const answer: Answer = await ask(question, signal).finally(() => this.#openQuestions--);
		const isAgreed = answer === "yes" || answer === "always";
		// A question with no `always` is asked once for its scope. One that was cut short has no answer to remember.
		if (question.always ? answer === "always" : isAgreed || !signal.aborted) this.#remembered.set(key, isAgreed);
		return isAgreed;
	}
}
