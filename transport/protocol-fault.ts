import { codeOf, Fault } from "../support/errors.ts";
import { MAX_HEADER_BYTES } from "./agent.ts";

/** Gives the fault when one of undici's errors means that the response is not valid HTTP. */
export function asProtocolFault(cause: Error, hasHead: boolean): Fault | undefined {
	const message = violationOf(cause, hasHead);
	return message ? new Fault("HTTP_RESPONSE_FAILED", message, { cause }) : undefined;
}

function violationOf(cause: Error, hasHead: boolean): string | undefined {
	if (codeOf(cause) === "UND_ERR_HEADERS_OVERFLOW") {
		return `the response's headers are over the limit of ${MAX_HEADER_BYTES / 1024} KiB`;
	}
	if (codeOf(cause) === "UND_ERR_RES_CONTENT_LENGTH_MISMATCH" && !hasHead) {
		return "the response is not valid HTTP: its Content-Length is repeated or wrong, or its headers are cut";
	}
	if (cause.name === "HTTPParserError") return `the response is not valid HTTP: ${cause.message}`;
	if (codeOf(cause) === "ERR_ASSERTION") return "the response is not valid HTTP: its status is out of place";
	// undici gives these two no code of their own.
	if (cause.message === "bad response")
		return "the server sent a response that was not asked for, such as 100 Continue";
	if (cause.message === "bad upgrade") return "the server switched protocols, which was not asked for";
	return undefined;
}
