import type { SentRequest } from "../../request-types.ts";
import { isCredentialName } from "../../support/credentials.ts";
import { clip } from "../../support/text.ts";
import type { Secrecy } from "../secrecy.ts";

const MOST_OF_A_REQUEST = 2000;
const MOST_OF_AN_EVENT = 300;

/** Hides what the redactor does not know, such as a typed token or a jar's cookie. A header's true name says what it holds. */
export function gateRequest({ headers: unredacted }: SentRequest, { line, headers, body }: SentRequest): SentRequest {
	const gateValue = (name: string, value: string) => {
		if (/^cookie$/i.test(name)) return value.replace(/=(?!\{\{\w+\}\}(;|$))[^;]+/g, "=[hidden]");
		if (!isCredentialName(name) || /^(\w+ )?\{\{\w+\}\}$/.test(value)) return value;
		return `${/^authorization$/i.test(name) ? (/^[\w-]+ /.exec(value)?.[0] ?? "") : ""}[hidden]`;
	};
	return {
		line: clip(line, MOST_OF_A_REQUEST),
		headers: unredacted.map(({ name }, at) => ({
			name,
			value: clip(gateValue(name, headers[at]?.value ?? ""), MOST_OF_A_REQUEST),
		})),
		body: body && clip(body, MOST_OF_A_REQUEST),
	};
}

/** The last whole line of a stream, for the screen. */
export function gateEvent(tail: Buffer, redactor: Secrecy["redactor"]): string | undefined {
	// The first and the last piece may each hold half of a secret.
	const lines = redactor
		.redactText(tail.toString())
		.split(/[\r\n]/)
		.slice(1, -1);
	const line = lines.findLast((each) => /^(data:|[[{])/.test(each));
	return line && clip(line.replace(/^data: ?/, ""), MOST_OF_AN_EVENT);
}
