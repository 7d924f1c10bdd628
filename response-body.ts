import { collect, loadEvents } from "./response/collect.ts";
import { codingsOf } from "./response/decompress.ts";
import { isTheFile, saveDownload } from "./response/download.ts";
import type { EventTest } from "./response/events.ts";
import type { ResponsePlan } from "./response/plan.ts";
import { rangeAskedIn } from "./response/range.ts";
import type { Reply } from "./response/reply.ts";
import { LARGE_BODY_BYTES, Spool } from "./response/spool.ts";
import { STREAM_TYPE } from "./response/stream-tail.ts";
import { decodeBody } from "./response/text.ts";
import type { Deadline } from "./support/deadline.ts";
import { headerValue, isSuccess, parseContentType } from "./support/headers.ts";
import type { AnsweredHop, HopResponse } from "./support/hop.ts";
import type { FileLock } from "./support/host-types.ts";
import { Turns } from "./support/turns.ts";

export { isCharset } from "./response/text.ts";

const STATUSES_WITH_NO_BODY = new Set([204, 205, 304]);

/** Decoding, filtering and redacting each copy a body, so over all calls only two large bodies have a memory slot at once. */
const largeBodyTurns = new Turns(2);

/** What the call wants to know before the reading ends. */
interface Tests {
	eventTest: EventTest | undefined;
	/** Whether a response that looks like the file is the one that the call expects. */
	mayBeSaved(record: AnsweredHop): Promise<boolean>;
}

/** Reads a call's responses, each into a download or a decoded body. */
export class ResponseReader {
	readonly #deadline: Deadline;
	readonly #withFileLock: FileLock;
	#endTurn: (() => void) | undefined;

	constructor(deadline: Deadline, withFileLock: FileLock) {
		this.#deadline = deadline;
		this.#withFileLock = withFileLock;
	}

	async read(response: HopResponse, plan: ResponsePlan, { eventTest, mayBeSaved }: Tests): Promise<Reply> {
		const { record } = response;
		const { status, headers } = record.head;
		const { signal } = this.#deadline;
		const notice = status === 200 && rangeAskedIn(record) ? "the server ignored the range, and sent it all" : undefined;
		if (plan.download && !plan.download.savesOutput && isTheFile(record) && (await mayBeSaved(record))) {
			record.phase = "download";
			return { record, notice, download: await saveDownload(response, plan.download, this.#withFileLock, signal) };
		}
		const download = plan.download && { saved: false as const };
		if (record.sent.method === "HEAD" || STATUSES_WITH_NO_BODY.has(status)) return { record, download };

		record.phase = "body";
		const contentType = headerValue(headers, "content-type") ?? "";
		if (eventTest && isSuccess(status) && (plan.maxEvents || STREAM_TYPE.test(contentType))) {
			const { watchEvents } = await loadEvents();
			return { record, ...(await watchEvents(response, contentType, eventTest, signal, plan.maxEvents)) };
		}
		const spool = new Spool(Math.min(Number(headerValue(headers, "content-length")), plan.maxBytes ?? Infinity));
		try {
			const { failure, ...known } = await collect(response, plan, spool, signal);
			await this.makeRoomFor(spool.length);
			const type = parseContentType(contentType);
			const isCompressed = !plan.decompress && codingsOf(record.head, "content-encoding").length > 0;
			const body = await decodeBody(
				{ ...known, bytes: await spool.read(), type, isCompressed, path: record.sent.url.path },
				plan,
			);
			return { record, body, download, notice, failure, isIncomplete: known.notes.fileTruncated === true };
		} finally {
			spool.release();
		}
	}

	/**
	 * Waits for a memory slot if the body is large, and holds it until `release`. After a timeout or an abort it goes on
	 * with no slot, so that what has arrived can still be saved.
	 */
	async makeRoomFor(bytes: number): Promise<void> {
		if (bytes > LARGE_BODY_BYTES)
			this.#endTurn ??= await largeBodyTurns.take(this.#deadline.signal).catch(() => undefined);
	}

	release(): void {
		this.#endTurn?.();
		this.#endTurn = undefined;
	}
}
