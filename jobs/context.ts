import type { CallContext } from "../request/context.ts";
import type { JobSecrets } from "../secrets/job-secrets.ts";
import type { SecretsContext } from "../secrets/load.ts";
import type { Origins } from "./origins.ts";
import type { Sessions } from "./sessions.ts";

/** A job's place in the client's queue. */
export interface Place {
	/** Resolves when the earlier jobs that this one must follow have left, or rejects if it must not be sent. */
	turn: Promise<void> | undefined;
	/** `failedLogin` says why the jobs behind this one would act as the wrong user. Only the first `leave` counts. */
	leave(failedLogin?: string): void;
}

/** All that the client gives to a job. */
export interface ClientContext extends Omit<CallContext, "connections" | "signal" | "runCommand"> {
	place: Place;
	signal: AbortSignal | undefined;
	outputBudget: number;
	/** Runs a command of the user's settings, and gives what it printed. */
	runCommand(command: string, signal: AbortSignal): Promise<string>;
}

/** What all the requests of a job share. */
export interface JobContext extends CallContext {
	sessions: Sessions;
	jobSecrets: JobSecrets;
	origins: Origins;
}

export const secretsContextOf = (context: JobContext): SecretsContext => ({
	...context,
	captures: context.jobSecrets.captures,
});
