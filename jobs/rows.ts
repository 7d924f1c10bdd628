// When the rows of an `each` are sent, and when they stop.
import { type HttpInput, methodOf } from "../input/schema.ts";
import { filterNaming } from "../input/walk.ts";
import { namesStatus } from "../request/expect.ts";
import type { Hold } from "../support/time.ts";
import { isReadCall } from "../support/writes.ts";
import type { TypedCall } from "./outline.ts";
import type { Entry } from "./result.ts";
import type { Item } from "./values.ts";

/** As many as a browser opens to one host. */
const READS_AT_ONCE = 6;

interface Rows {
	call: TypedCall;
	items: Item[];
	send(item: Item, index: number): Promise<Entry>;
	rateLimit: Hold;
	signal: AbortSignal;
}

/** Gives the rows that were sent, in the order of their items, and what the model should know of them all. */
export async function sendRows({
	call,
	items,
	send,
	rateLimit,
	signal,
}: Rows): Promise<{ entries: Entry[]; notices: string[] }> {
	const isRead = isReadCall(methodOf(call.input), call.input);
	const entries: Entry[] = [];
	let [next, stop] = [0, undefined as Stop | undefined];
	const sendNext = async () => {
		const index = next++;
		const entry = await send(items[index] as Item, index);
		entries[index] = entry;
		stop ??= stopAt(entry, isRead, call.input);
	};
	const sendAll = async () => {
		while (!stop && next < items.length) {
			await rateLimit.wait(signal);
			if (!stop && next < items.length) await sendNext();
		}
	};
	// The first goes alone, so that a wrong password is tried once, and a cookie that it gets goes with the rest.
	if (items.length > 0) await sendNext();
	const isParallel = isRead && mayOverlap(call) && !entries[0]?.course.gotCookie;
	await Promise.all(Array.from({ length: isParallel ? READS_AT_ONCE : 1 }, sendAll));

	const withNextLink = entries.filter(({ course }) => course.hasNextLink).length;
	const notices = [
		...(stop?.notice && next < items.length ? [stop.notice] : []),
		...(entries.some(({ course }) => course.isUnlogged) ? ["the user's log could not be written"] : []),
		...(withNextLink > 0 ? [`${withNextLink} of the replies had a next page; use pages`] : []),
	];
	return { entries, notices };
}

/** A delay asks for a pace, and a call that is only repeated is probably there to time the server or to watch it change. */
const mayOverlap = ({ input, uses }: TypedCall) =>
	!input.delayMs && (uses.some(({ name }) => name === "item") || filterNaming("item", input) !== undefined);

interface Stop {
	notice?: string | undefined;
}

function stopAt({ outcome, course }: Entry, isRead: boolean, { expect }: HttpInput): Stop | undefined {
	const { status = 0, sentCredentials, isAcceptedFailure } = course;
	if (outcome.error?.code === "HTTP_ABORTED") return {};
	// Many more failed logins could lock the account.
	if (status === 401 && sentCredentials && !(isAcceptedFailure && namesStatus(expect)))
		return { notice: "a 401 stops the rows, unless expect names $status and holds" };
	// After a failed write, the next one may do harm.
	if (!outcome.hasFailed || (isRead && !course.isWrite)) return undefined;
	return {
		notice: status >= 400 ? `a ${status} stopped the rows; to go on past it, give expect, such as true` : undefined,
	};
}
