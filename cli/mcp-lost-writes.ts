import type { Outcome } from "../output/outcome.ts";
import { clip } from "../support/text.ts";

/** The bytes that a result leaves free for each notice. */
const ROOM_FOR_ONE = 400;

/**
 * A client gets no reply to a call that it has cancelled, and its model might then send the same writes again. So the
 * results are saved, and the server's next result tells of them.
 */
export class LostWrites {
	readonly #notices: string[] = [];
	readonly #saving = new Set<Promise<void>>();

	/** Takes a call whose outcome nobody will get. It may still be coming to its end. */
	add(ended: Promise<Outcome>): void {
		const saving = ended.then(async ({ writes }) => {
			if (writes) this.#notices.push(await noticeOf(writes));
			this.#saving.delete(saving);
		});
		this.#saving.add(saving);
	}

	/** Resolves when all of their results are saved. */
	saved(): Promise<unknown> {
		return Promise.all(this.#saving);
	}

	/** What is left of the budget for a call that starts now. */
	shareOf(budget: number): number {
		return budget - Math.min((this.#notices.length + this.#saving.size) * ROOM_FOR_ONE, Math.floor(budget / 2));
	}

	/** Adds the notices that fit to a result. The others wait for the next one. */
	tellIn(result: string, budget: number): string {
		const withFirst = (count: number) =>
			`{"cancelled":${JSON.stringify(this.#notices.slice(0, count))}${result === "{}" ? "" : ","}${result.slice(1)}`;
		let count = 0;
		while (count < this.#notices.length && Buffer.byteLength(withFirst(count + 1)) <= budget) count++;
		const text = count > 0 ? withFirst(count) : result;
		this.#notices.splice(0, count);
		return text;
	}
}

async function noticeOf({ sent, saveResults }: NonNullable<Outcome["writes"]>): Promise<string> {
	const { resultFile, saveError = "" } = await saveResults();
	const where = resultFile ? `are in ${resultFile.path}` : `could not be saved: ${clip(saveError, 80)}`;
	return `an earlier call had sent ${sent} write${sent === 1 ? "" : "s"} when it was cancelled; its results ${where}`;
}
