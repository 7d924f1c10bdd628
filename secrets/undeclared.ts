import type { HttpInput } from "../input/schema.ts";
import { headerValues } from "../support/headers.ts";
import type { Issues } from "../support/issues.ts";
import { namesIn } from "./placeholders.ts";

/** A placeholder that is not filled goes out as it is, and the server's refusal would not say why. */
export function refuseUnfilled(input: HttpInput, declared: string[], known: string[], issues: Issues): void {
	const { secrets, response, poll, pages, ...request } = input;
	const { auth, headers = [] } = input;
	const text = JSON.stringify(request);
	const credentials = namesIn([auth?.token, auth?.password, ...headerValues(headers, "authorization")].join());
	for (const name of new Set(namesIn(text))) {
		const isKnown = known.includes(name);
		if (!declared.includes(name) && (isKnown || credentials.includes(name)))
			issues.add("secrets", `{{${name}}} is not declared; add {"name":"${name}"${isKnown ? "" : ',"env":"…"'}}`);
	}
	const outsideBody = JSON.stringify({ ...request, body: undefined });
	for (const [written, name = ""] of text.matchAll(/\{\{(?= |\w+ ) ?(\w+) ?\}\}/g)) {
		// A template in the body may well hold {{ user }}, whatever a session happens to lend.
		const isMeant = secrets?.some((each) => each.name === name) || outsideBody.includes(written);
		if (declared.includes(name) && isMeant)
			issues.add("secrets", `${written} is not filled in; write it with no spaces`);
	}
	for (const [path, filter] of Object.entries({ "poll.until": poll?.until, "pages.next": pages?.next })) {
		if (namesIn(filter).some((name) => declared.includes(name)))
			issues.add(path, "takes no placeholder; the URL's other parameters are kept from page to page");
	}
}
