import type { HttpInput } from "./input/schema.ts";
import { Transport } from "./pi-transport.ts";
import { gate, isSealed, type Secrecy } from "./request/gate.ts";
import { Journal } from "./request/journal.ts";
import { type CallPlan, planCall, type RequestPlan } from "./request/plan/call.ts";
import { describe, type Transcript } from "./request/transcript.ts";
import type { Body, CallContext, FileLock, FinishedBody, HopRecord, Proposal, Reply, Report } from "./request-types.ts";
import { type Provenance, present, ResponseReader, SavedBodies } from "./response-body.ts";
import type { Secrets } from "./secrets/secrets.ts";
import { Deadline } from "./support/deadline.ts";
import { isAbort, joinNotices } from "./support/errors.ts";
import { impatient } from "./support/file-lock.ts";
import { Issues } from "./support/issues.ts";
import { lazy } from "./support/lazy.ts";
import { msSince, pause } from "./support/time.ts";

const loadSecrets = lazy(() => import("./secrets/secrets.ts"));

const PROGRESS_EVERY_MS = 100;
const QUICK_CALL_MS = 250;

/**
 * Makes a call. It never rejects: a failure is reported too. `needsFile` says whether a report's body will not be
 * shown, so that it is saved while the call still has its time and its place in memory.
 */
export function executeRequest(
	input: HttpInput,
	context: CallContext,
	needsFile: (report: Report) => boolean,
): Promise<Report> {
	return new Call(context, needsFile).run(input);
}

class Call {
	readonly #context: CallContext;
	readonly #needsFile: (report: Report) => boolean;
	readonly #journal = new Journal();
	readonly #deadline: Deadline;
	readonly #withFileLock: FileLock;
	readonly #reader: ResponseReader;
	readonly #savedBodies: SavedBodies;
	#secrets: Secrets | undefined;
	#transport: Transport | undefined;

	constructor(context: CallContext, needsFile: (report: Report) => boolean) {
		this.#context = context;
		this.#needsFile = needsFile;
		this.#deadline = new Deadline(() => this.#journal.phase, context.signal);
		this.#withFileLock = impatient(context.withFileLock, this.#deadline.signal);
		this.#reader = new ResponseReader(this.#deadline, this.#withFileLock);
		this.#savedBodies = new SavedBodies(context.cwd);
	}

	async run(input: HttpInput): Promise<Report> {
		const progress = this.#reportProgress();
		let plan: CallPlan | undefined;
		try {
			plan = await this.#prepare(input);
			if (plan.delayMs > 0) {
				this.#journal.beginDelay(plan.delayMs);
				await pause(plan.delayMs, this.#deadline.signal);
			}
			this.#deadline.start(plan.timeLimit);
			return await this.#conclude(plan, await this.#obtain(plan));
		} catch (failure) {
			return this.#report(plan, { record: this.#journal.lastAnswer, failure }, undefined);
		} finally {
			clearInterval(progress);
			this.#deadline.dispose();
			this.#transport?.close();
			this.#reader.release();
		}
	}

	async #prepare(input: HttpInput): Promise<CallPlan> {
		const { signal } = this.#deadline;
		signal.throwIfAborted();
		const issues = new Issues();
		if (input.secrets)
			this.#secrets = new (await loadSecrets()).Secrets(input, input.secrets, this.#context.cwd, issues);
		const plan = await planCall(this.#secrets?.input ?? input, this.#context, this.#secrets, issues, signal);
		signal.throwIfAborted();
		const fault = issues.toFault();
		if (fault || !plan) throw fault;
		return plan;
	}

	async #obtain(plan: CallPlan): Promise<Reply> {
		if ("savedBody" in plan) {
			await this.#reader.makeRoomFor(plan.savedBody.size);
			return { body: await this.#savedBodies.open(plan.savedBody, plan.response) };
		}
		const transport = new Transport(plan.connection, this.#deadline, plan.response.details === "diagnostic");
		this.#transport = transport;
		const reply = await this.#attempt({ reason: "first", hop: plan.firstHop }, plan, transport).catch(
			(failure: unknown): Reply => ({ record: this.#journal.lastAnswer, failure }),
		);
		try {
			// Cookies from earlier hops are kept whatever became of the last.
			if (this.#journal.records.some(({ head }) => head)) await plan.cookies.writeBack(this.#withFileLock);
			return reply;
		} catch (failure) {
			// When the call ends in the wait for the jar's lock, the write stays in line.
			const isQueued = failure === this.#deadline.signal.reason && (!isAbort(failure) || reply.download?.saved);
			if (isQueued) return { ...reply, notice: joinNotices(reply.notice, "the jar is in use, and is written later") };
			return { ...reply, failure: reply.failure ?? failure };
		}
	}

	/** Sends a hop, and each that a step then proposes, and reads the last response. */
	async #attempt(first: Proposal, { steps, response: plan }: RequestPlan, transport: Transport): Promise<Reply> {
		const chain: HopRecord[] = [];
		for (let proposal = first; ; ) {
			let { hop } = proposal;
			for (const step of steps) hop = (await step.before?.({ ...proposal, hop }, chain)) ?? hop;
			const response = await transport.send(this.#journal.add(proposal, hop));
			chain.push(response.record);

			let next: Proposal | undefined;
			for (const step of steps) next ??= await step.after?.(response.record, chain);
			if (!next) return this.#reader.read(response, plan);
			response.cancel();
			proposal = next;
		}
	}

	/** The body's way from text to its file: capture, then the stages of `present`, then save. */
	async #conclude(plan: CallPlan, reply: Reply): Promise<Report> {
		const { signal, abortSignal } = this.#deadline;
		const status = reply.record?.head.status;
		const scope = { url: reply.record?.sent.url.href ?? "", status, signal };
		const redact = async (body: Body, includeLate: boolean) =>
			(await this.#secrets?.redactor.redactBody(body, includeLate, abortSignal)) ?? body;
		const provenance: Provenance = { origin: "", url: "" };

		const isCaptured = await this.#secrets?.capture(reply.body, scope);
		const sealed = isSealed(status, this.#secrecy);
		if (!reply.body || (plan.response.mode === "discard" && !sealed)) return this.#report(plan, reply, undefined);
		// A body that was saved because a capture failed still holds the value that has now been captured.
		if (isCaptured && "savedBody" in plan)
			await this.#savedBodies.replace(plan.savedBody, await redact(reply.body, true), provenance);

		const views = reply.body.cut && reply.failure !== undefined ? [] : plan.response.views;
		const write = (body: Body) => this.#savedBodies.write(body, provenance);
		const body = await present({ ...reply.body, sealed }, { ...plan.response, views }, scope, { redact, write });
		const report = this.#report(plan, reply, body);
		if (!this.#needsFile(report)) return report;
		const standIn = await this.#savedBodies.standIn(body, provenance, signal);
		return this.#report(plan, reply, { ...body, notes: { ...body.notes, ...standIn } });
	}

	#report(plan: CallPlan | undefined, reply: Reply, body: FinishedBody | undefined): Report {
		const remarks = this.#secrets?.remarks ?? {};
		const { diagnostics } = this.#transport ?? {};
		const transcript: Transcript = { journal: this.#journal, plan, reply, body, diagnostics, remarks };
		return gate(describe(transcript), this.#secrecy);
	}

	get #secrecy(): Secrecy {
		return { redactor: this.#secrets?.redactor, awaitsCapture: this.#secrets?.awaitsCapture ?? false };
	}

	#reportProgress(): NodeJS.Timeout | undefined {
		const { onProgress } = this.#context;
		if (!onProgress) return undefined;
		return setInterval(() => {
			const { progress, startedAt } = this.#journal;
			if (progress && msSince(startedAt) >= QUICK_CALL_MS) onProgress(progress);
		}, PROGRESS_EVERY_MS);
	}
}
