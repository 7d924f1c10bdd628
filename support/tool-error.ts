import type { ErrorDetails, RequestState } from "../request-types.ts";
import { Fault, messageOf } from "./errors.ts";
import { clip } from "./text.ts";

const NOT_SENT: RequestState = {
	outcome: "not_sent",
	networkTransactions: 0,
	initialRequestStarted: false,
	uploadedBytes: 0,
	responseHeadersReceived: false,
};

const ISSUES_BUDGET = 16_000;

/** The message to throw at Pi, which passes on nothing else. The error's own fields always fit the output budget. */
export function errorText(details: ErrorDetails): string {
	let room = ISSUES_BUDGET;
	const issues = details.issues
		?.map(({ code, path, message }) => ({ code, path: clip(path, 100), message: clip(message, 600) }))
		.filter((issue) => {
			room -= Buffer.byteLength(JSON.stringify(issue));
			return room >= 0;
		});
	const nextUrl = details.nextUrl && clip(details.nextUrl, 8000);
	return JSON.stringify({ error: { ...details, message: clip(details.message, 800), nextUrl, issues } });
}

/** The error for a call that is refused before the core is reached. */
export function refusal(cause: unknown): Error {
	const { code, message, facts } =
		cause instanceof Fault ? cause : new Fault("HTTP_REQUEST_FAILED", `the tool could not load: ${messageOf(cause)}`);
	const { issues } = facts;
	return new Error(errorText({ code, phase: "prepare", message, elapsedMs: 0, requestState: NOT_SENT, issues }));
}
