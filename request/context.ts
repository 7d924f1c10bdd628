import type { Connections } from "../pi-transport.ts";
import type { FileLock, Host } from "../request-types.ts";
import type { SecretsContext } from "../secrets/load.ts";
import type { JobContext } from "./job-context.ts";

/** A call's place in the client's queue. */
export interface Place {
	/** Resolves when the earlier calls that this one must follow have left, or rejects if it must not be sent. */
	turn: Promise<void> | undefined;
	/** `failedLogin` says why the calls behind this one would act as the wrong user. Only the first `leave` counts. */
	leave(failedLogin?: string): void;
}

/** All that the client gives to one call. */
export interface CallContext extends SecretsContext, Pick<Host, "signal" | "onProgress" | "shrinkImage"> {
	place: Place;
	connections: Connections;
	job?: JobContext | undefined;
	withFileLock: FileLock;
	/** Asks whether this host, shown as `label`, may go unverified. It is missing if there is nobody to ask. */
	confirmUnverified?: ((host: string, label: string, signal: AbortSignal) => Promise<boolean>) | undefined;
}
