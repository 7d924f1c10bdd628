import type { BodyNotes, DisplayFacts, ErrorDetails, HttpResult, RequestLine } from "../request-types.ts";
import type { ResponsePlan } from "../response/plan.ts";
import type { FinishedBody } from "../response/reply.ts";

/** What has passed the gate. The model's text, a script's object and the screen are all made from this. */
export interface Report {
	error?: ErrorDetails;
	/**
	 * Has every header that may be shown. `result.body` has only notes, such as the path and shape of a withheld body.
	 * The content is in `body` below.
	 */
	result?: HttpResult;
	body?: FinishedBody;
	/** Saves `body` when it will not be shown, and gives its path and its shape or outline. */
	saveBody?(): Promise<BodyNotes>;
	/** A withheld body that a script may still read. */
	scriptBody?: FinishedBody;
	asked: Pick<ResponsePlan, "mode" | "headers" | "details" | "isDetailsGiven"> & {
		method: string;
		sentOrigin: boolean;
		gaveHash: boolean;
		isRedirected: boolean;
	};
	display: DisplayFacts;
	request: RequestLine;
	/** Whether it would stop a chain. */
	hasFailed: boolean;
	/** A row's item, as JSON. */
	item?: string | undefined;
	course: Course;
}

/** How a request went, as far as its job acts on that. It holds no text of the server's. */
export interface Course {
	status: number | undefined;
	isWrite: boolean;
	sentCredentials: boolean;
	gotCookie: boolean;
	hasNextLink: boolean;
	/** Whether a redirect turned a write into a GET. */
	becameGet: boolean;
	/** Whether `expect` accepted an error status, or errors in the body. */
	isAcceptedFailure: boolean;
	isJsonLines: boolean;
	/** Whether it is a write that the log does not have. */
	isUnlogged: boolean;
}
