import type { ErrorDetails } from "../../request-types.ts";
import type { EventTest } from "../../response/events.ts";
import type { Reply } from "../../response/reply.ts";
import type { AnsweredHop, Hop, Proposal } from "../../support/hop.ts";
import type { Hold } from "../../support/time.ts";
import type { ViewScope } from "../../views/view.ts";

/** Gives the test for the events of a response, if that is a stream. */
export type Watcher = (record: AnsweredHop) => EventTest;

/** What a call lends to a step that wraps the whole attempt. */
export interface Requester {
	/** Makes one attempt, redirects and all. It never rejects. With `silenceMs`, each hop must be answered in that time. */
	attempt(first: Proposal, silenceMs?: number, watch?: Watcher): Promise<Reply>;
	remainingMs(): number;
	/** Shared by the rows of an `each`. */
	rateLimit: Hold;
	scopeOf(record: AnsweredHop, page?: number): ViewScope;
	describe(failure: unknown): ErrorDetails;
	signal: AbortSignal;
}

/** Makes all of a call's attempts, and gives the one reply that stands for them. */
export type Repeater = (first: Hop, requester: Requester) => Promise<Reply>;
