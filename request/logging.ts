// What the log is told of each hop.
import { randomBytes } from "node:crypto";
import type { ErrorCode } from "../request-types.ts";
import type { Redactor } from "../secrets/redactor.ts";
import type { Hop, HopRecord, HopResponse } from "../support/hop.ts";
import type { Log, LogEntry } from "../support/host-types.ts";
import { clip } from "../support/text.ts";
import { msSince } from "../support/time.ts";
import { withoutQuery } from "../support/url.ts";
import { methodsOf } from "../support/writes.ts";
import { describeFailure } from "./failure.ts";
import type { Journal } from "./journal.ts";

const MOST_OF_A_URL = 2000;

interface Logged {
	/** There is none if the user has turned it off. */
	log: Log | undefined;
	session: string | undefined;
	redactor(): Redactor;
}

function entryOf(hop: Hop, { session, redactor }: Logged): LogEntry {
	const { url, requestTarget = url.path } = hop;
	const href = requestTarget.startsWith("/") ? url.site.origin + requestTarget : requestTarget;
	const hide = (text: string) => redactor().redactText(text);
	const [method = "", ...overrides] = methodsOf(hop).map((each) => clip(hide(each), 40));
	// A secret URL is found only while it still has its query.
	const shown = clip(withoutQuery(hide(href)), MOST_OF_A_URL);
	return {
		id: randomBytes(4).toString("hex"),
		session,
		method,
		override: overrides.slice(0, 4).join() || undefined,
		url: shown,
	};
}

/** A write gets a line before it goes too, so that even a killed process leaves word of it. */
export async function sendLogged(
	record: HopRecord,
	send: () => Promise<HopResponse>,
	logged: Logged & { isWrite: boolean; journal: Journal },
): Promise<HopResponse> {
	const { log, isWrite, journal } = logged;
	if (!log) return send();
	const entry = entryOf(record.sent, logged);
	const append = (end?: Partial<LogEntry>) => {
		const failure = log({ ...entry, ...end });
		if (isWrite) record.logFailure ??= failure;
	};
	const ms = () => Math.round(msSince(record.startedAt));
	if (isWrite) append();
	try {
		const response = await send();
		append({ status: response.record.head.status, ms: ms() });
		return response;
	} catch (failure) {
		append({ error: describeFailure(failure, journal).code, ms: ms(), sent: record.writtenAt !== undefined });
		throw failure;
	}
}

export function logRefusal(hop: Hop, error: ErrorCode, logged: Logged): void {
	logged.log?.({ ...entryOf(hop, logged), error, sent: false });
}
