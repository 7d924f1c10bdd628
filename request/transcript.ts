import type { HttpInput } from "../input/schema.ts";
import type { Diagnostics } from "../request-types.ts";
import type { Viewed } from "../response/present.ts";
import type { Reply } from "../response/reply.ts";
import type { LoadedSecret } from "../secrets/load.ts";
import type { Secret } from "../secrets/needles.ts";
import type { Visit } from "../secrets/session/visit.ts";
import type { CallContext, Role } from "./context.ts";
import type { Verdict } from "./expect.ts";
import type { Journal } from "./journal.ts";
import type { CallPlan } from "./plan/call.ts";

/** A request that is ready to be sent, and so has a `plan`, or else has been refused. */
export interface Prepared {
	/** With its session's fields, and its placeholders filled. */
	input: HttpInput;
	plan?: CallPlan | undefined;
	refusal?: unknown;
	visit?: Visit | undefined;
	/** The secrets that go out with it. */
	sent: LoadedSecret[];
	/** Those that its API adds. */
	apiSecrets: LoadedSecret[];
	toHide: Secret[];
}

/** A request, with all that it was given. */
export interface Request extends Prepared {
	context: CallContext;
	role: Role;
}

/** All that a call knows at its end, with nothing hidden yet. */
export interface Transcript extends Request {
	journal: Journal;
	reply: Reply;
	diagnostics: Diagnostics | undefined;
	/** Fires when the call is aborted or its time runs out. */
	signal: AbortSignal;
}

/** What was made of a reply. */
export interface Reading {
	viewed?: Viewed | undefined;
	/** What `expect` said, if the call has one. */
	verdict?: Verdict | undefined;
	/** Whether it has an error status, or errors in its body. */
	isFailure?: boolean;
}
