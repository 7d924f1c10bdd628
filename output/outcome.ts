import type {
	CallDetails,
	ErrorDetails,
	HttpResult,
	Image,
	JobDetails,
	RequestLine,
	RequestState,
} from "../request-types.ts";
import type { Host } from "../support/host-types.ts";
import type { Body } from "../views/body.ts";

export type Audience = Pick<Host, "cwd" | "outputBudget" | "isRaw">;

export type SavedResult = Pick<HttpResult, "resultFile" | "saveError">;

/** How a call ended, for each audience. */
export interface Outcome {
	/** For the model: complete JSON within the budget. */
	text: string;
	isError: boolean;
	/** Also true for a result that would stop a chain, such as a 404. */
	hasFailed: boolean;
	/** Whether it was refused before anything was sent. */
	isRefusal?: boolean;
	image?: Image | undefined;
	/** For the screen. The host may store it in its transcript, so it has no second copy of the body. */
	details?: CallDetails | JobDetails | undefined;
	/** For scripts, which can take more than a model. */
	forScript?(): unknown;
	/** For a raw audience: the bytes to print, which `text` then leaves out. */
	rawOutput?: Buffer[];
	/** If it sent writes: how many, and a way to keep its results for a client that will not get them. */
	writes?: { sent: number; saveResults(): Promise<SavedResult> } | undefined;

	// These are for the chain or the `each` that the call is part of.
	/** `text`, with only the size of the body. */
	textBySize?: string | undefined;
	request?: RequestLine;
	requestState?: RequestState | undefined;
	error?: ErrorDetails | undefined;
	isWriteSent?: boolean;
	rawBody?: Body | undefined;
}
