import { captureRequestsOf, type HttpInput, methodOf } from "../../input/schema.ts";
import { orUndefined } from "../../support/errors.ts";
import { type Issues, MAX_TIMER_MS } from "../../support/issues.ts";
import { isJsonObject, parseLosslessly } from "../../support/json.ts";
import { methodsOfCall } from "../../support/writes.ts";
import { walkPages } from "../steps/pages.ts";
import { pollUntil } from "../steps/poll.ts";
import type { Repeater } from "../steps/repeat.ts";
import { SHORTEST_PAUSE_MS } from "../steps/retry-after.ts";

const MAX_PAGES = 1000;

/** Plans `poll` or `pages`. */
export function planRepeat(input: HttpInput, connectTimeoutMs: number, issues: Issues): Repeater | undefined {
	const { poll, pages, download, body, response = {} } = input;
	const method = methodOf(input);
	if (poll) {
		const other = methodsOfCall(method, input).find((each) => each !== "GET" && each !== "HEAD");
		if (other) issues.add("poll", `repeats only GET and HEAD, since a ${other} could take effect each time`);
		if (download) issues.add("download", "cannot be given with poll; put the download in chain");
		if (pages) issues.add("pages", "cannot be given with poll; make two calls");
		issues.checkRange("poll.everyMs", poll.everyMs, SHORTEST_PAUSE_MS, MAX_TIMER_MS);
		return pollUntil(poll.until, poll.everyMs, connectTimeoutMs);
	}
	if (!pages) return undefined;
	const conflicts = {
		requestTarget: input.requestTarget,
		"transfer.range": input.transfer?.range,
		"response.maxEvents": response.maxEvents,
		'mode "discard"': response.mode === "discard" || undefined,
		"a capture": captureRequestsOf(input)[0],
	};
	for (const [name, value] of Object.entries(conflicts))
		if (value !== undefined) issues.add("pages", `cannot be given with ${name}`);
	issues.checkRange("pages.max", pages.max, 1, MAX_PAGES);
	issues.checkRange("pages.start", pages.start, 0);
	const isJsonPost = method === "POST" && body?.type === "json";
	const json = isJsonPost && orUndefined(() => parseLosslessly(body.text ?? JSON.stringify(body.value)));
	if (method !== "GET" && !isJsonObject(json) && (!isJsonPost || issues.knows("body")))
		issues.add("pages", "repeats only GET, or POST with a JSON object as its body");
	else if (isJsonPost && pages.next === undefined)
		issues.add("pages.next", "is required with POST, to give an object to merge into the body");
	const { max, start = 1, next } = pages;
	return walkPages({ max, start, next, jq: response.jq, body: isJsonObject(json) ? json : undefined });
}
