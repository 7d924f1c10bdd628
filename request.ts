import { captureRequestsOf, type HttpInput } from "./input/schema.ts";
import { metClosedConnection, Transport } from "./pi-transport.ts";
import type { CallContext, Place } from "./request/context.ts";
import { describeFailure } from "./request/failure.ts";
import { finish } from "./request/finish.ts";
import { gateEvent } from "./request/gate/screen.ts";
import type { Handover } from "./request/job-context.ts";
import { Journal } from "./request/journal.ts";
import { Keeper } from "./request/keeper.ts";
import { type CallPlan, type RequestPlan, timeLimitOf } from "./request/plan/call.ts";
import { type Preparation, prepare } from "./request/prepare.ts";
import type { Report } from "./request/report.ts";
import { scopeOf } from "./request/scope.ts";
import { redactorFor, toHideIn } from "./request/secrecy.ts";
import type { Watcher } from "./request/steps/repeat.ts";
import type { FileLock } from "./request-types.ts";
import type { Reply } from "./response/reply.ts";
import { openSavedBody } from "./response/saved-bodies.ts";
import { ResponseReader } from "./response-body.ts";
import { Deadline } from "./support/deadline.ts";
import { Fault } from "./support/errors.ts";
import { impatient } from "./support/file-lock.ts";
import type { HopRecord, HopResponse, Proposal } from "./support/hop.ts";
import { lazy } from "./support/lazy.ts";
import { msSince, pause, unlessAborted } from "./support/time.ts";

const loadSession = lazy(() => import("./request/session/session.ts"));

const PROGRESS_EVERY_MS = 100;
const QUICK_CALL_MS = 250;

/**
 * Waits for the call's turn, which counts towards its timeout. The clock then stops while the call is prepared, since a
 * secret's command may ask the user for something.
 */
async function waitInQueue({ turn }: Place, deadline: Deadline): Promise<void> {
	deadline.signal.throwIfAborted();
	if (!turn) return;
	deadline.start();
	await unlessAborted(turn, deadline.signal).catch((fault: Fault) => {
		throw fault.code === "HTTP_TIMEOUT"
			? new Fault(fault.code, `${fault.message}, in the wait for an earlier call`)
			: fault;
	});
	deadline.stop();
}

/** For a job, which waits once for all of its calls, within the time of its first. */
export function awaitTurn(first: HttpInput, { place, signal }: CallContext): Promise<void> {
	const deadline = new Deadline(() => "prepare", signal, timeLimitOf(first));
	return waitInQueue(place, deadline).finally(() => deadline.dispose());
}

/** One call, from its place in the queue to its report. Always end with `close`, once the report has been used. */
export class Call {
	readonly #input: HttpInput;
	readonly #call: Preparation;
	readonly #journal = new Journal();
	readonly #withFileLock: FileLock;
	readonly #reader: ResponseReader;
	#transport: Transport | undefined;
	#plan: CallPlan | undefined;
	#progress: NodeJS.Timeout | undefined;
	#hasEnded = false;

	constructor(input: HttpInput, context: CallContext) {
		const deadline = new Deadline(() => this.#journal.phase, context.signal, timeLimitOf(input), context.job?.waitedMs);
		this.#input = input;
		this.#call = { context, deadline };
		this.#withFileLock = impatient(context.withFileLock, deadline.signal);
		this.#reader = new ResponseReader(deadline, this.#withFileLock);
	}

	/** A failure is reported too. This rejects only if a part of the tool cannot be loaded. */
	async run(): Promise<{ report: Report; handover: Handover }> {
		const [input, call, journal] = [this.#input, this.#call, this.#journal];
		const { context, deadline } = call;
		this.#progress = this.#reportProgress();
		const keeper = new Keeper(input, call, this.#withFileLock);
		const end = (reply: Reply) =>
			finish({ ...call, input, plan: this.#plan, reply, journal, diagnostics: this.#transport?.diagnostics }, keeper);
		try {
			const slot = context.job ? context.job.session : input.session && context.store.session(input.session);
			if (slot) call.session = new (await loadSession()).Session(slot, input);
			await waitInQueue(context.place, deadline);
			const plan = await prepare(input, call);
			this.#plan = plan;
			if (plan.delayMs > 0) {
				journal.beginDelay(plan.delayMs);
				await pause(plan.delayMs, deadline.signal);
			}
			deadline.start();
			return await end(await this.#obtain(plan, keeper));
		} catch (failure) {
			return await end(this.#failed(failure));
		} finally {
			this.#hasEnded = true;
			keeper.leave();
		}
	}

	/** Frees the memory slot of a large body, stops the clocks and hangs up. */
	close(): void {
		this.#reader.release();
		// This takes a tenth of a small call's time, so the result is handed over first.
		setImmediate(() => {
			clearInterval(this.#progress);
			this.#call.deadline.dispose();
			this.#transport?.hangUp();
		});
	}

	async #obtain(plan: CallPlan, keeper: Keeper): Promise<Reply> {
		const { context, deadline, session } = this.#call;
		const { signal } = deadline;
		if ("savedBody" in plan) {
			if (session?.state) session.keepInput(session.state.origin, undefined, []);
			if (captureRequestsOf(this.#input).length === 0) keeper.leave();
			await this.#reader.makeRoomFor(plan.savedBody.size);
			return { body: await openSavedBody(plan.savedBody, plan.response) };
		}
		const transport = new Transport(
			context.connections,
			plan.connection,
			deadline,
			plan.response.details === "diagnostic",
		);
		this.#transport = transport;
		setImmediate(() => this.#warmUpRedactor(plan).catch(() => {}));
		const attempt = async (first: Proposal, silenceMs?: number, watch?: Watcher): Promise<Reply> => {
			try {
				const hops = this.#followHops(first, plan, transport, keeper, silenceMs);
				const response = await hops.finally(() => keeper.afterAttempt(plan, this.#journal));
				return await this.#reader.read(response, plan.response, watch?.(response.record));
			} catch (failure) {
				return this.#failed(failure);
			}
		};
		if (!plan.repeat) return keeper.afterBody(await attempt({ reason: "first", hop: plan.firstHop }), signal);

		const reply = await plan.repeat(plan.firstHop, {
			// Release the memory slot between attempts, so that other calls can use it.
			attempt: (...args) => attempt(...args).finally(() => this.#reader.release()),
			remainingMs: () => deadline.remainingMs,
			hangUp: () => transport.hangUp(),
			scopeOf: (record, page) => scopeOf(record, plan, signal, context.job?.values, page),
			describe: (failure) => describeFailure(failure, this.#journal, plan.connection),
			signal,
		});
		await this.#reader.makeRoomFor(reply.body?.data.length ?? 0);
		return keeper.afterBody(reply, signal);
	}

	/** Sends a hop, and each that a step then proposes, and gives the last response with its body unread. */
	async #followHops(
		first: Proposal,
		plan: RequestPlan,
		transport: Transport,
		keeper: Keeper,
		silenceMs?: number,
	): Promise<HopResponse> {
		const hops: HopRecord[] = [];
		for (let proposal = first; ; ) {
			let { hop } = proposal;
			for (const step of plan.steps) if (step.before) hop = await step.before({ ...proposal, hop }, hops);
			const send = (needsNewConnection: boolean) => {
				const record = this.#journal.add(proposal, hop);
				const giveUp = () =>
					transport.hangUp(new Fault("HTTP_TIMEOUT", `no answer in ${silenceMs} ms`, { phase: record.phase }));
				const silence = silenceMs && setTimeout(giveUp, silenceMs);
				return transport.send(record, needsNewConnection).finally(() => clearTimeout(silence));
			};
			const response = await send(false).catch((error) =>
				metClosedConnection(error) ? send(true) : Promise.reject(error),
			);
			const { record } = response;
			hops.push(record);
			plan.cookies.receive(record.hop, response.record.head.headers);
			if (this.#call.session) await keeper.keepCookies(plan);

			let next: Proposal | undefined;
			for (const step of plan.steps) if (step.after) next ??= await step.after(response.record, hops);
			if (!next) return response;
			response.cancel();
			proposal = next;
		}
	}

	#failed(failure: unknown): Reply {
		return { record: this.#journal.lastAnswer, failure };
	}

	/** The first use of a redactor loads its code and builds its tables, which is best done in the wait for the server. */
	async #warmUpRedactor(plan: RequestPlan): Promise<void> {
		(await this.#redactor()).redactFields(plan.firstHop.headers);
	}

	#redactor() {
		return redactorFor(this.#call, toHideIn(this.#call, this.#plan));
	}

	#reportProgress(): NodeJS.Timeout | undefined {
		const { onProgress } = this.#call.context;
		if (!onProgress) return undefined;
		const report = async () => {
			const { progress, startedAt, records } = this.#journal;
			if (!progress || msSince(startedAt) < QUICK_CALL_MS) return;
			// A login's reply is withheld, and so are its events.
			const tail = captureRequestsOf(this.#input).length === 0 && records.at(-1)?.tail;
			const event = tail && gateEvent(tail, await this.#redactor());
			if (!this.#hasEnded) onProgress({ ...progress, ...(event && { event }) });
		};
		return setInterval(() => report().catch(() => {}), PROGRESS_EVERY_MS);
	}
}
