import { isCredentialName } from "../support/credentials.ts";
import { fromWire, headerValue, headerValues, isSuccess } from "../support/headers.ts";
import type { HopRecord } from "../support/hop.ts";
import { isReadMethod, isWrite } from "../support/writes.ts";
import type { Course } from "./report.ts";
import { nextLink } from "./steps/next-page.ts";
import type { Reading, Transcript } from "./transcript.ts";

/** The status of the redirect that turned a write into a GET, if one did. */
export const turnToGetIn = (hops: HopRecord[]) =>
	hops.find(({ sent }, index) => !isReadMethod(sent.method) && hops[index + 1]?.sent.method === "GET")?.head?.status;

/** `hops` are those of the attempt that gave the reply. */
export function courseOf(
	{ input, plan, journal, reply, sent }: Transcript,
	hops: HopRecord[],
	reading: Reading,
): Course {
	const { status, headers = [] } = reply.record?.head ?? {};
	const firstHop = plan && "firstHop" in plan ? plan.firstHop : undefined;
	const path = plan && "source" in plan ? plan.source.path : (reply.record?.sent.url.path.replace(/\?.*/, "") ?? "");
	const links = isSuccess(status ?? 0) && !input.pages ? headerValues(headers, "link").map(fromWire) : [];
	const sentHeaders = hops.flatMap((hop) => hop.sent.headers);
	return {
		status,
		isWrite: firstHop !== undefined && isWrite(firstHop),
		sentCredentials: sent.length > 0 || sentHeaders.some(({ name }) => isCredentialName(name)),
		gotCookie: journal.records.some(({ head }) => head && headerValue(head.headers, "set-cookie") !== undefined),
		isUnlogged: journal.records.some(({ logFailure }) => logFailure),
		hasNextLink: nextLink(links) !== undefined,
		becameGet: turnToGetIn(hops) !== undefined,
		isAcceptedFailure: reading.isFailure === true && reading.verdict?.holds === true,
		isJsonLines:
			!input.pages &&
			!input.poll &&
			(/ndjson|jsonl/i.test(headerValue(headers, "content-type") ?? "") || /\.(ndjson|jsonl)$/i.test(path)),
	};
}
