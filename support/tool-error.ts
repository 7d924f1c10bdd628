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

const MOST_FOR_ISSUES = 16_000;

/** An error as the model reads it. Its own fields take at most half of the budget, which leaves room for `response`. */
export function errorText(details: ErrorDetails, budget = Number.POSITIVE_INFINITY): string {
	const clipTo = (text: string, length: number) => clip(text, Math.min(length, budget / 16));
	let room = Math.min(MOST_FOR_ISSUES, budget / 2);
	const issues = details.issues
		?.map(({ code, path, message }) => ({ code, path: clipTo(path, 100), message: clipTo(message, 600) }))
		.filter((issue) => {
			room -= Buffer.byteLength(JSON.stringify(issue));
			return room >= 0;
		});
	const nextUrl = details.nextUrl && clip(details.nextUrl, Math.min(8000, budget / 6));
	const certificate =
		details.certificate && JSON.stringify(details.certificate).length > budget / 8 ? undefined : details.certificate;
	return JSON.stringify({
		error: {
			...details,
			message: clipTo(details.message, 800),
			nextUrl,
			nextBody: details.nextBody && clip(details.nextBody, budget / 6),
			issues,
			certificate,
		},
	});
}

/** The error for a call that fails outside `Call.run`, as with invalid input or settings. Nothing has been sent. */
export function refusalText(cause: unknown, budget?: number, { mayBeSent = false, elapsedMs = 0 } = {}): string {
	const { code, message, facts } =
		cause instanceof Fault ? cause : new Fault("HTTP_REQUEST_FAILED", `the tool itself failed: ${messageOf(cause)}`);
	const { issues } = facts;
	return errorText(
		{
			code,
			phase: "prepare",
			message,
			elapsedMs,
			requestState: mayBeSent ? { ...NOT_SENT, outcome: "sent_no_response" } : NOT_SENT,
			issues,
		},
		budget,
	);
}
