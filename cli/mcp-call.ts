import type { Client } from "../client/client.ts";
import type { Outcome } from "../output/outcome.ts";
import { inertLine, progressText } from "../output/screen-text.ts";
import type { Ask, Host, Progress } from "../request-types.ts";
import { refusalText } from "../support/tool-error.ts";

/** Some clients give up on a call that is silent for 60 s. */
const HEARTBEAT_MS = 1000;
const ANSWER_LIMIT_MS = 10 * 60_000;

/**
 * A call that may outlive an MCP request. To ask the user, a server must end the request with its question, and the client
 * sends the answer in a new one. The call waits in between, so nothing is sent twice.
 */
export class RunningCall {
	readonly ended: Promise<Outcome>;
	readonly #aborter = new AbortController();
	#question = Promise.withResolvers<string>();
	#answer: ((isAllowed: boolean) => void) | undefined;
	#progress: Progress | undefined;
	#beats = 0;

	constructor(loading: Promise<Client>, args: unknown, host: Host, canAsk: boolean) {
		const onProgress = (progress: Progress) => {
			this.#progress = progress;
		};
		const own = {
			...host,
			signal: this.#aborter.signal,
			onProgress,
			ask: canAsk ? Object.assign(this.#ask, { asksInParallel: true }) : undefined,
		};
		this.ended = loading.then(
			// MCP does not say when the user speaks again, so a no stands only for its own call.
			(client) => client.call(args, own).finally(() => client.answers.forgetRefusals()),
			(cause: unknown) => ({ text: refusalText(cause), isError: true, hasFailed: true }),
		);
	}

	/** Waits for the outcome, or for a question to the user. A cancellation aborts the call, during its question too. */
	async follow(cancelled: AbortSignal, notify: (count: number, message: string) => void): Promise<Outcome | string> {
		const beat = () => notify(++this.#beats, this.#progress ? progressText(this.#progress) : "waiting");
		const heartbeat = setInterval(beat, HEARTBEAT_MS);
		cancelled.addEventListener("abort", this.abort);
		if (cancelled.aborted) this.abort();
		try {
			return await Promise.race([this.ended, this.#question.promise]);
		} finally {
			clearInterval(heartbeat);
		}
	}

	answer(isAllowed: boolean): void {
		this.#question = Promise.withResolvers();
		this.#answer?.(isAllowed);
	}

	readonly abort = (): Promise<Outcome> => {
		this.#aborter.abort();
		this.#answer?.(false);
		return this.ended;
	};

	readonly #ask: Ask = ({ title, lines }) => {
		const { promise, resolve } = Promise.withResolvers<boolean>();
		this.#answer = resolve;
		this.#question.resolve(inertLine(`${title} ${lines.join(" ")}`));
		// A client need not come back, and the call holds a place in the queue.
		const limit = setTimeout(resolve, ANSWER_LIMIT_MS, false);
		return promise.then((isAllowed) => (isAllowed ? "yes" : "no")).finally(() => clearTimeout(limit));
	};
}
