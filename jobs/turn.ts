import type { HttpInput } from "../input/schema.ts";
import { timeLimitOf } from "../request/plan/call.ts";
import { Deadline } from "../support/deadline.ts";
import { Fault } from "../support/errors.ts";
import { msSince, unlessAborted } from "../support/time.ts";
import type { ClientContext } from "./context.ts";

/** Waits for the job's turn, within the time of its first call, and gives how long that took. */
export async function awaitTurn([first]: HttpInput[], { place, signal, user }: ClientContext): Promise<number> {
	const startedAt = performance.now();
	const deadline = new Deadline(() => "prepare", signal, first && timeLimitOf(first));
	try {
		deadline.signal.throwIfAborted();
		if (!place.turn) return 0;
		deadline.start();
		await unlessAborted(place.turn, deadline.signal);
		return msSince(startedAt);
	} catch (fault) {
		const isTimeout = fault instanceof Fault && fault.code === "HTTP_TIMEOUT";
		const why = user.isBeingAsked() ? ", while the user is being asked a question" : "";
		throw isTimeout ? new Fault(fault.code, `${fault.message}, in the wait for an earlier call${why}`) : fault;
	} finally {
		deadline.dispose();
	}
}
