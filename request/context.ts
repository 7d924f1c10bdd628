// What a request is given: by the client, and by its job.
import type { Connections } from "../pi-transport.ts";
import type { KnownTokens } from "../secrets/known-tokens.ts";
import type { Secret } from "../secrets/needles.ts";
import type { OAuthTokens } from "../secrets/oauth-tokens.ts";
import type { Store } from "../secrets/store.ts";
import type { Need } from "../settings/permission.ts";
import type { Host, Log, Question } from "../support/host-types.ts";
import type { Settings } from "../support/settings-types.ts";
import type { Hold } from "../support/time.ts";

export interface CallContext extends Pick<Host, "cwd" | "isRaw" | "onProgress" | "shrinkImage" | "withFileLock"> {
	settings: Settings;
	store: Store;
	knownTokens: KnownTokens;
	connections: Connections;
	/** Fires on the host's abort, with the fault to report. */
	signal: AbortSignal;
	/** Throws with the reason if a call may not use this file. */
	checkFile(path: string, access: "read" | "write"): void;
	/** Runs a command of the user's settings, and gives what it printed. */
	runCommand(command: string): Promise<string>;
	oauthTokens: OAuthTokens;
	user: User;
	/** There is none if the user has turned it off. */
	log: Log | undefined;
}

export interface User {
	/** Whether there is somebody to ask, or an earlier answer settles it. */
	canDecide(need: Need): boolean;
	agrees(need: Need, question: Question, signal: AbortSignal): Promise<boolean>;
	isBeingAsked(): boolean;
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
	/** `remaining` gives this row's item and those after it. */
	row?: { item: ItemLabels; rateLimit: Hold; remaining(): ItemLabels[] } | undefined;
	/** The user's answers about this call's writes. The rows of an `each` share them, even while one is awaited. */
	consents: Map<string, Promise<boolean>>;
	/** Whether a later call sends something of its reply as a credential. */
	givesCredential: boolean;
	/** How long the job waited in the queue, which counts towards its first request's time. */
	waitedMs: number;
	/** What the job's earlier calls hide. A value such as `{{1}}` can carry any of it into this request. */
	toHide: Secret[];
	/** The stand-ins for secrets that its filters may get from earlier calls. */
	standIns: string[];
	notice?: string | undefined;
	variablesFor(filter: string): Record<string, unknown>;
	/** Says that the request has stored all that later calls need. `failedLogin` is why they would act as the wrong user. */
	leave(failedLogin?: string): void;
}
