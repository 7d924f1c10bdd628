import type { Body } from "../../request-types.ts";
import { Fault, messageOf } from "../../support/errors.ts";
import { wholeText } from "../conditions.ts";
import { asBuffer, runTask } from "../pool.ts";
import type { run } from "./task.js";

const JQ = { name: "jq", module: new URL("./task.js", import.meta.url) };

type Outcome = Awaited<ReturnType<typeof run>>;

/** Gives why a filter does not compile, if it does not. */
export async function checkFilter(filter: string, signal: AbortSignal): Promise<string | undefined> {
	try {
		// With no input, jq compiles the filter and does not run it.
		await runTask(JQ, Buffer.alloc(0), { filter }, signal);
		return undefined;
	} catch (error) {
		if (error instanceof Fault) throw error;
		return messageOf(error);
	}
}

/** Gives the filter's values as compact JSON, one to a line. */
export async function runFilter(filter: string, body: Body, signal: AbortSignal): Promise<Buffer> {
	return asBuffer((await runTask<Outcome>(JQ, wholeText(body), { filter }, signal)).output);
}
