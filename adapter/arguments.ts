// Pi checks a call's arguments against the schema before the tool runs. That would coerce faulty ones (null to "null", 3.9
// to 3), or echo them with their credentials, so they are checked here first.
import { checkInput } from "../input/read.ts";
import type { HttpInput } from "../input/schema.ts";
import { refusalText } from "../support/tool-error.ts";

/**
 * A call as it passes Pi's check. The schema can show only one type of item, so an item that is an object goes as its
 * JSON, and `objectItems` has its index.
 */
type Prepared = HttpInput & { objectItems?: number[] };

/** Pi prepares all the calls of a turn, in the model's order, before it runs the first. */
export class TurnArguments {
	#isInTurn = false;
	/** The calls that were refused here, and so never reach the client. A login among them has failed all the same. */
	#refused: HttpInput[] = [];
	/** The JSON of each call that came before the first of those. */
	#ahead: string[] = [];

	beginTurn(): void {
		this.#forget();
		this.#isInTurn = true;
	}

	endTurn(): void {
		this.#forget();
		this.#isInTurn = false;
	}

	/** What this throws reaches the model as it is. */
	readonly prepare = (args: unknown): Prepared => {
		const { input, issues } = checkInput(args);
		// A program that calls the tool itself has no turns, and its calls go together if it starts them at once.
		if (!this.#isInTurn) queueMicrotask(() => this.#forget());
		if (issues.list.length > 0) {
			this.#refused.push(input);
			throw new Error(refusalText(issues.toFault()));
		}
		const prepared = withItemsAsText(input);
		if (this.#refused.length === 0) this.#ahead.push(JSON.stringify(prepared));
		return prepared;
	};

	/** Gives the call that is to run now, and the refused calls that came before it. */
	take(prepared: Prepared): { args: HttpInput; refusedBefore: HttpInput[] } {
		const place = this.#ahead.indexOf(JSON.stringify(prepared));
		if (place >= 0) this.#ahead.splice(place, 1);
		return { args: withObjectItems(prepared), refusedBefore: place >= 0 ? [] : [...this.#refused] };
	}

	#forget(): void {
		[this.#refused, this.#ahead] = [[], []];
	}
}

function withItemsAsText(input: HttpInput): Prepared {
	const objectItems = input.each?.flatMap((item, index) => (typeof item === "string" ? [] : index)) ?? [];
	if (objectItems.length === 0) return input;
	return {
		...input,
		objectItems,
		each: input.each?.map((item) => (typeof item === "string" ? item : JSON.stringify(item))),
	};
}

function withObjectItems({ objectItems, ...input }: Prepared): HttpInput {
	if (!objectItems) return input;
	return {
		...input,
		each: input.each?.map((item, index) => (objectItems.includes(index) ? JSON.parse(String(item)) : item)),
	};
}
