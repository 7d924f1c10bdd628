import { randomUUID } from "node:crypto";
import type { Client } from "../client/client.ts";
import type { Outcome } from "../output/outcome.ts";
import { progressText } from "../output/screen-text.ts";
import type { Progress } from "../request-types.ts";
import type { Answer, Ask, Host, Question } from "../support/host-types.ts";
import { refusalText } from "../support/tool-error.ts";
import { ANSWER_LIMIT_MS } from "./mcp-question.ts";

/** Some clients give up on a call that is silent for 60 s. */
const HEARTBEAT_MS = 1000;

export interface OpenQuestion {
	/** It is sent with the question and comes back with the answer, so that no answer can count for another question. */
	id: string;
	question: Question;
	answer(answer: Answer): void;
}

/**
 * A call that may outlive an MCP request. Since 2026, a server asks the user by ending the request with its question, and
 * the client sends the answer in a new one. The call waits in between, so nothing is sent twice.
 */
export class RunningCall {
	readonly ended: Promise<Outcome>;
	readonly questions = new Set<OpenQuestion>();
	/** Resolves when it is known that the client will not get the outcome: it has cancelled, or left a question open. */
	readonly lost: Promise<void>;
	readonly #loss = Promise.withResolvers<void>();
	#isFollowed = false;
	readonly #aborter = new AbortController();
	#onQuestion: ((question: OpenQuestion) => void) | undefined;
	#progress: Progress | undefined;
	#beats = 0;

	/** With "in reply", `follow` gives the questions. */
	constructor(loading: Promise<Client>, args: unknown, host: Host, asks: Ask | "in reply" | undefined) {
		const onProgress = (progress: Progress) => {
			this.#progress = progress;
		};
		const ask = asks === "in reply" ? this.#askInReply : asks;
		const own = {
			...host,
			signal: this.#aborter.signal,
			onProgress,
			ask: ask && Object.assign(ask, { asksInParallel: true }),
		};
		this.ended = loading.then(
			// MCP does not say when the user speaks again, so a no stands only for its own call.
			(client) => client.call(args, own).finally(() => client.answers.forgetRefusals()),
			(cause: unknown) => ({ text: refusalText(cause), isError: true, hasFailed: true }),
		);
		this.lost = this.#loss.promise;
		this.ended.then(() => this.#isFollowed || this.#loss.resolve());
	}

	/** Waits for the outcome, or for a question to the user. A cancellation aborts the call, during its question too. */
	async follow(
		cancelled: AbortSignal,
		notify: (count: number, message: string) => void,
	): Promise<Outcome | OpenQuestion> {
		const beat = () => notify(++this.#beats, this.#progress ? progressText(this.#progress) : "waiting");
		const heartbeat = setInterval(beat, HEARTBEAT_MS);
		const asked = new Promise<OpenQuestion>((resolve) => {
			this.#onQuestion = resolve;
			for (const open of this.questions) resolve(open);
		});
		const cancel = () => {
			this.#loss.resolve();
			this.abort();
		};
		cancelled.addEventListener("abort", cancel);
		if (cancelled.aborted) cancel();
		this.#isFollowed = true;
		try {
			return await Promise.race([this.ended, asked]);
		} finally {
			this.#isFollowed = false;
			clearInterval(heartbeat);
		}
	}

	abort(): Promise<Outcome> {
		this.#aborter.abort();
		return this.ended;
	}

	readonly #askInReply: Ask = (question, signal) =>
		new Promise((resolve) => {
			if (signal.aborted) return resolve("no");
			const answer = (word: Answer) => {
				this.questions.delete(open);
				clearTimeout(limit);
				signal.removeEventListener("abort", withdraw);
				resolve(word);
			};
			const withdraw = () => answer("no");
			const open = { id: randomUUID(), question, answer };
			const limit = setTimeout(withdraw, ANSWER_LIMIT_MS);
			signal.addEventListener("abort", withdraw);
			this.questions.add(open);
			this.#onQuestion?.(open);
		});
}
