import type { DownloadResult, Image, Repeats } from "../request-types.ts";
import type { AnsweredHop } from "../support/hop.ts";
import type { Body } from "../views/body.ts";

/** What a call's last request, or a saved body, gave. */
export interface Reply {
	record?: AnsweredHop | undefined;
	body?: Body | undefined;
	download?: DownloadResult | undefined;
	notice?: string | undefined;
	/** Why the call fails, whatever had arrived by then. */
	failure?: unknown;
	repeats?: Repeats;
	/** When a page fails, it is the reply, and this is the list of those before it. */
	earlierPages?: Body | undefined;
	/** True if the views must not run, because the body is a failed page and not the list of pages. */
	isUnfiltered?: boolean;
	/** Whether it is a list that lacks pages, or a long body that ended early. */
	isIncomplete?: boolean;
}

/** A body that has been through every stage. */
export interface FinishedBody extends Body {
	/** Whether a view made it. */
	isViewed: boolean;
	/** Whether the model did not ask to see it. */
	isUnwanted: boolean;
	bytes: number;
	sha256?: string;
	image?: Image;
}
