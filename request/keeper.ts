import { captureRequestsOf } from "../input/schema.ts";
import type { Reply } from "../response/reply.ts";
import { isAbort } from "../support/errors.ts";
import type { FileLock } from "../support/host-types.ts";
import { joinNotices } from "../support/text.ts";
import type { Login } from "./capture.ts";
import type { Journal } from "./journal.ts";
import type { RequestPlan } from "./plan/call.ts";
import { postedTo } from "./provenance.ts";
import type { Request } from "./transcript.ts";

/** Stores what a call leaves for later calls as soon as it is known, and then gives up the call's place in the queue. */
export class Keeper {
	readonly withFileLock: FileLock;
	readonly #request: Request;
	#hasKeptInput = false;
	#hasLeft = false;
	#notice: string | undefined;
	#jarWrite: Promise<void> = Promise.resolve();
	/** A failure to store fails the call, but only at its end, so that the response is not lost. */
	#failure: unknown;

	constructor(request: Request, withFileLock: FileLock) {
		this.withFileLock = withFileLock;
		this.#request = request;
	}

	/** For a file:// call, which stores only its declarations and its captures. */
	beforeSource(): void {
		const { visit, input } = this.#request;
		if (visit?.before) visit.keepInput(visit.before.origin);
		if (captureRequestsOf(input).length === 0) this.leave();
	}

	/** Runs as soon as each response's headers have arrived. */
	async keepCookies({ firstHop, cookies }: RequestPlan): Promise<void> {
		const { visit } = this.#request;
		const received = visit ? await cookies.takeForSession(firstHop) : [];
		if (received.length > 0) this.#try(() => visit?.keepCookies(firstHop.url.site.origin, received, this.#hasLeft));
	}

	/**
	 * Runs once an attempt has its final response headers, or has failed, since reading the body may take a long time.
	 */
	afterAttempt(plan: RequestPlan, journal: Journal): void {
		const { firstHop, cookies } = plan;
		const { visit, input } = this.#request;
		if (journal.records.some(({ head }) => head)) {
			const [origin, status] = [firstHop.url.site.origin, journal.lastAnswer?.head.status];
			this.#try(() => {
				const kept = this.#hasKeptInput
					? undefined
					: visit?.keepInput(origin, { status, replaced: cookies.replacedIn(firstHop), isLate: this.#hasLeft });
				if (kept?.isOldAuthKept) this.#notice = `the session keeps its earlier auth, since this call's got a ${status}`;
			});
			this.#hasKeptInput = true;
			if (cookies.jarPath)
				this.#jarWrite = this.#jarWrite.then(() => cookies.writeBack(this.withFileLock)).catch(this.#fail);
		}
		const mayBeLogin =
			captureRequestsOf(input).length > 0 || visit?.before?.logins.some(({ path }) => path === postedTo(plan));
		if (!input.pages && !mayBeLogin) this.leave();
	}

	/** Adds to the reply what went wrong in storing. */
	async afterBody(reply: Reply, signal: AbortSignal): Promise<Reply> {
		await this.#jarWrite;
		const failure = this.#failure;
		// A call that ends while it waits for the jar's lock leaves its write in the lock's queue.
		const isQueued = signal.aborted && failure === signal.reason && (!isAbort(failure) || reply.download?.saved);
		const notice = joinNotices(reply.notice, this.#notice, isQueued && "the jar is in use, and is written later");
		return { ...reply, notice, failure: reply.failure ?? (isQueued ? undefined : failure) };
	}

	/** A call leaves as early as it can, and again at its end in case it has not. Only the first time counts. */
	leave(login?: Login): void {
		if (this.#hasLeft) return;
		this.#hasLeft = true;
		const { input, visit, role } = this.#request;
		const missed =
			captureRequestsOf(input).find(({ name }) => !login?.remarks.captured?.includes(name))?.name ?? login?.uncaptured;
		if (missed) role.leave(`the capture of ${missed} did not succeed`);
		else role.leave(visit?.isNewAuthRefused ? "its new auth was not accepted" : undefined);
	}

	#try(store: () => void): void {
		try {
			store();
		} catch (failure) {
			this.#fail(failure);
		}
	}

	readonly #fail = (failure: unknown) => {
		this.#failure ??= failure;
	};
}
