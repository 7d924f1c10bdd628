// What a request is given: by the client, and by its job.
import type { Connections } from "../pi-transport.ts";
import type { Host, Settings } from "../request-types.ts";
import type { Secret } from "../secrets/needles.ts";
import type { SentTokens } from "../secrets/sent-tokens.ts";
import type { Store } from "../secrets/store.ts";
import type { Hold } from "../support/time.ts";

export interface CallContext extends Pick<Host, "cwd" | "onProgress" | "shrinkImage" | "withFileLock"> {
	settings: Settings;
	store: Store;
	sentTokens: SentTokens;
	connections: Connections;
	/** Fires on the host's abort, with the fault to report. */
	signal: AbortSignal;
	/** Throws with the reason if a call may not use this file. */
	checkFile(path: string, access: "read" | "write"): void;
	/** Asks whether this host, shown as `label`, may go unverified. It is missing if there is nobody to ask. */
	confirmUnverified?: ((host: string, label: string, signal: AbortSignal) => Promise<boolean>) | undefined;
}

/** An item as JSON: all of it, and as much as a row that succeeded shows. */
export interface ItemLabels {
	whole: string;
	brief: string;
}

/** A request's part in its job. */
export interface Role {
	/** True for a row of an `each`, and for every call of a chain but the last. Their results show less. */
	isBrief: boolean;
	row?: { item: ItemLabels; rateLimit: Hold } | undefined;
	/** Whether a later call sends something of its reply as a credential. */
	givesCredential: boolean;
	/** How long the job waited in the queue, which counts towards its first request's time. */
	waitedMs: number;
	/** What the job hides so far. A value such as `{{1}}` can carry any of it into this request. */
	toHide: Secret[];
	/** The stand-ins for secrets that `$prev` and `$item` may hold. */
	standIns: string[];
	notice?: string | undefined;
	variablesFor(filter: string): Record<string, unknown>;
	/** Says that the request has stored all that later calls need. `failedLogin` is why they would act as the wrong user. */
	leave(failedLogin?: string): void;
}
