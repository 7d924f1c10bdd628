import { captureRequestsOf } from "./input/schema.ts";
import { metClosedConnection, Transport } from "./pi-transport.ts";
import { judge } from "./request/expect.ts";
import { describeFailure } from "./request/failure.ts";
import { finish, type Handover } from "./request/finish.ts";
import { gateEvent } from "./request/gate/screen.ts";
import { Journal } from "./request/journal.ts";
import { Keeper } from "./request/keeper.ts";
import { sendLogged } from "./request/logging.ts";
import { type RequestPlan, type SourcePlan, timeLimitOf } from "./request/plan/call.ts";
import type { Report } from "./request/report.ts";
import { scopeOf } from "./request/scope.ts";
import { redactorOf } from "./request/secrecy.ts";
import { stepsFor } from "./request/steps/choose.ts";
import type { Watcher } from "./request/steps/repeat.ts";
import { readPatiently } from "./request/steps/retry-after.ts";
import type { Step } from "./request/steps/step.ts";
import type { Request } from "./request/transcript.ts";
import type { Reply } from "./response/reply.ts";
import { openSource } from "./response/sources.ts";
import { ResponseReader } from "./response-body.ts";
import { Deadline } from "./support/deadline.ts";
import { Fault, orUndefined } from "./support/errors.ts";
import { impatient } from "./support/file-lock.ts";
import type { AnsweredHop, Hop, HopRecord, HopResponse, Proposal } from "./support/hop.ts";
import { Hold, msSince, pause } from "./support/time.ts";
import { isWrite } from "./support/writes.ts";

const PROGRESS_EVERY_MS = 100;
const QUICK_CALL_MS = 250;

/** What the hops of one request are sent with. */
interface Sender {
	plan: RequestPlan;
	steps: Step[];
	transport: Transport;
}

/** One request, from its plan to its report. Always end with `close`, once the report has been used. */
export class Call {
	readonly #request: Request;
	readonly #journal = new Journal();
	readonly #deadline: Deadline;
	readonly #keeper: Keeper;
	readonly #reader: ResponseReader;
	#transport: Transport | undefined;
	#progress: NodeJS.Timeout | undefined;

	constructor(request: Request) {
		const { input, context, role } = request;
		this.#request = request;
		this.#deadline = new Deadline(() => this.#journal.phase, context.signal, timeLimitOf(input), role.waitedMs);
		const withFileLock = impatient(context.withFileLock, this.#deadline.signal);
		this.#keeper = new Keeper(request, withFileLock);
		this.#reader = new ResponseReader(this.#deadline, withFileLock);
	}

	/** A failure is reported too. This rejects only if a part of the tool cannot be loaded. */
	async run(): Promise<{ report: Report; handover: Handover }> {
		const [journal, { signal }] = [this.#journal, this.#deadline];
		const end = (reply: Reply) =>
			finish({ ...this.#request, reply, journal, signal, diagnostics: this.#transport?.diagnostics }, this.#keeper);
		this.#progress = this.#reportProgress();
		try {
			return await end(await this.#obtain());
		} catch (failure) {
			return await end(this.#failed(failure));
		} finally {
			clearInterval(this.#progress);
			this.#keeper.leave();
		}
	}

	/** Frees the memory slot of a large body, stops the clock, and ends a hop that is still in flight. */
	close(): void {
		this.#reader.release();
		this.#deadline.dispose();
		this.#transport?.hangUp();
	}

	async #obtain(): Promise<Reply> {
		const { plan, refusal } = this.#request;
		if (!plan) throw refusal;
		if (plan.delayMs > 0) {
			this.#journal.beginDelay(plan.delayMs);
			await pause(plan.delayMs, this.#deadline.signal);
		}
		this.#deadline.start();
		if ("source" in plan) return this.#readSource(plan);
		return this.#keeper.afterBody(await this.#send(plan), this.#deadline.signal);
	}

	async #readSource({ source, response }: SourcePlan): Promise<Reply> {
		this.#keeper.beforeSource();
		await this.#reader.makeRoomFor(source.size);
		return { body: await openSource(source, response) };
	}

	async #send(plan: RequestPlan): Promise<Reply> {
		const [{ context, role }, deadline] = [this.#request, this.#deadline];
		const transport = new Transport(
			context.connections,
			plan.connection,
			deadline,
			plan.response.details === "diagnostic",
		);
		this.#transport = transport;
		const sender = { plan, transport, steps: await stepsFor(plan, this.#request, deadline) };
		const repeat = plan.repeat ?? (role.row && !isWrite(plan.firstHop) ? readPatiently : undefined);
		if (!repeat) return this.#attempt(sender, { reason: "first", hop: plan.firstHop });

		const reply = await repeat(plan.firstHop, {
			// Release the memory slot between attempts, so that other calls can use it.
			attempt: (...args) => this.#attempt(sender, ...args).finally(() => this.#reader.release()),
			remainingMs: () => deadline.remainingMs,
			rateLimit: role.row?.rateLimit ?? new Hold(),
			scopeOf: (record, page) => scopeOf(record, plan, deadline.signal, role, page),
			describe: (failure) => describeFailure(failure, this.#journal, plan.connection),
			signal: deadline.signal,
		});
		await this.#reader.makeRoomFor(reply.body?.data.length ?? 0);
		return reply;
	}

	/** A request with its redirects, and the body of the last. It never rejects. */
	async #attempt(sender: Sender, first: Proposal, silenceMs?: number, watch?: Watcher): Promise<Reply> {
		const { plan } = sender;
		try {
			const hops = this.#followHops(sender, first, silenceMs);
			const response = await hops.finally(() => this.#keeper.afterAttempt(plan, this.#journal));
			const mayBeSaved = (record: AnsweredHop) => this.#isExpected(record, plan);
			return await this.#reader.read(response, plan.response, { eventTest: watch?.(response.record), mayBeSaved });
		} catch (failure) {
			return this.#failed(failure);
		}
	}

	async #isExpected(record: AnsweredHop, plan: RequestPlan): Promise<boolean> {
		const { expect } = plan.response;
		const scope = scopeOf(record, plan, this.#deadline.signal, this.#request.role);
		return !expect || (await judge(expect, undefined, scope, false)).holds;
	}

	/** Sends a hop, and each that a step then proposes, and gives the last response with its body unread. */
	async #followHops({ plan, steps, transport }: Sender, first: Proposal, silenceMs?: number): Promise<HopResponse> {
		const hops: HopRecord[] = [];
		for (let proposal = first; ; ) {
			let { hop } = proposal;
			for (const step of steps) if (step.before) hop = await step.before({ ...proposal, hop }, hops);
			const send = (needsNewConnection: boolean) =>
				this.#sendHop(transport, proposal, hop, needsNewConnection, silenceMs);
			const response = await send(false).catch((error) =>
				metClosedConnection(error) ? send(true) : Promise.reject(error),
			);
			const { record } = response;
			hops.push(record);
			plan.cookies.receive(record.hop, record.head.headers);
			await this.#keeper.keepCookies(plan);

			let next: Proposal | undefined;
			for (const step of steps) if (step.after) next ??= await step.after(record, hops);
			if (!next) return response;
			response.cancel();
			proposal = next;
		}
	}

	#sendHop(transport: Transport, proposal: Proposal, hop: Hop, needsNewConnection: boolean, silenceMs?: number) {
		const record = this.#journal.add(proposal, hop);
		const giveUp = () =>
			transport.hangUp(new Fault("HTTP_TIMEOUT", `no answer in ${silenceMs} ms`, { phase: record.phase }));
		const silence = silenceMs && setTimeout(giveUp, silenceMs);
		const { context, input } = this.#request;
		const redactor = () => redactorOf(this.#request);
		const logged = {
			log: context.log,
			session: input.session,
			redactor,
			isWrite: isWrite(hop),
			journal: this.#journal,
		};
		return sendLogged(record, () => transport.send(record, needsNewConnection), logged).finally(() =>
			clearTimeout(silence),
		);
	}

	#failed(failure: unknown): Reply {
		return { record: this.#journal.lastAnswer, failure };
	}

	#reportProgress(): NodeJS.Timeout | undefined {
		const { input, context, role } = this.#request;
		const { onProgress } = context;
		// A login's reply is withheld, and so are its events.
		const showsEvents = captureRequestsOf(input).length === 0 && !role.givesCredential;
		const report = () => {
			const { progress, startedAt, records } = this.#journal;
			if (!progress || msSince(startedAt) < QUICK_CALL_MS) return;
			const tail = showsEvents && records.at(-1)?.tail;
			const event = tail && gateEvent(tail, redactorOf(this.#request));
			onProgress?.({ ...progress, ...(event && { event }) });
		};
		// What a timer throws would end the host's process.
		return onProgress && setInterval(() => orUndefined(report), PROGRESS_EVERY_MS);
	}
}
