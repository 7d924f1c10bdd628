import type { HttpInput } from "./input/schema.ts";
import { Transport } from "./pi-transport.ts";
import { gate, isSealed, mapText, type Secrecy } from "./request/gate.ts";
import { Journal } from "./request/journal.ts";
import { type CallPlan, planCall, type RequestPlan } from "./request/plan/call.ts";
import { scopeOf } from "./request/scope.ts";
import { describe, type Transcript } from "./request/transcript.ts";
import type {
	Body,
	CallContext,
	FileLock,
	FinishedBody,
	HopRecord,
	Proposal,
	Reply,
	Report,
	ViewScope,
} from "./request-types.ts";
import { type Provenance, present, ResponseReader, SavedBodies } from "./response-body.ts";
import { listCaptures } from "./secrets/captures.ts";
import type { Secrets } from "./secrets/secrets.ts";
import type { Session } from "./secrets/session.ts";
import { Deadline } from "./support/deadline.ts";
import { isAbort, joinNotices, reasonOf } from "./support/errors.ts";
import { impatient } from "./support/file-lock.ts";
import { Issues } from "./support/issues.ts";
import { lazy } from "./support/lazy.ts";
import { msSince, pause } from "./support/time.ts";
import { isFileUrl } from "./support/url.ts";

const loadSecrets = lazy(() => import("./secrets/secrets.ts"));
const loadSession = lazy(() => import("./secrets/session.ts"));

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
	return new Call(input, context, needsFile).run();
}

class Call {
	readonly #input: HttpInput;
	readonly #context: CallContext;
	readonly #needsFile: (report: Report) => boolean;
	readonly #journal = new Journal();
	readonly #deadline: Deadline;
	readonly #withFileLock: FileLock;
	readonly #reader: ResponseReader;
	readonly #savedBodies: SavedBodies;
	#secrets: Secrets | undefined;
	#session: Session | undefined;
	#transport: Transport | undefined;

	constructor(input: HttpInput, context: CallContext, needsFile: (report: Report) => boolean) {
		this.#input = input;
		this.#context = context;
		this.#needsFile = needsFile;
		this.#deadline = new Deadline(() => this.#journal.phase, context.signal);
		this.#withFileLock = impatient(context.withFileLock, this.#deadline.signal);
		this.#reader = new ResponseReader(this.#deadline, this.#withFileLock);
		this.#savedBodies = new SavedBodies(context.cwd);
	}

	async run(): Promise<Report> {
		const progress = this.#reportProgress();
		let plan: CallPlan | undefined;
		try {
			plan = await this.#prepare(this.#input);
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
			this.#session?.close();
		}
	}

	async #prepare(given: HttpInput): Promise<CallPlan> {
		const { cwd } = this.#context;
		const { signal } = this.#deadline;
		signal.throwIfAborted();
		const issues = new Issues();
		let input = given;
		if (given.session !== undefined && !isFileUrl(given.url)) {
			this.#session = new (await loadSession()).Session(cwd, given.session, given);
			input = await this.#session.open(signal).catch((error: unknown) => {
				issues.add("session", reasonOf(error));
				throw issues.toFault();
			});
		}
		const captures = listCaptures(cwd);
		if (input.secrets || captures.length > 0 || JSON.stringify(input).includes("{{")) {
			this.#secrets = new (await loadSecrets()).Secrets(this.#context, captures);
			input = await this.#secrets.fill(input, this.#session?.lentSecrets ?? [], issues, signal);
		}
		const planner = {
			context: this.#context,
			deadline: this.#deadline,
			secrets: this.#secrets,
			session: this.#session,
		};
		const plan = await planCall(input, planner, issues);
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
			if (!this.#journal.records.some(({ head }) => head)) return reply;
			this.#session?.keep(plan.firstHop.url.site.origin, await plan.cookies.additions(plan.firstHop));
			await plan.cookies.writeBack(this.#withFileLock);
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
		const { record } = reply;
		const redactor = this.#secrets?.redactor;
		const redact = async (body: Body, includeLate: boolean) =>
			(await redactor?.redactBody(body, includeLate, abortSignal)) ?? body;
		const provenance = this.#provenanceOf(plan, reply);
		const scope: ViewScope =
			record && "cookies" in plan
				? scopeOf(record, plan, signal)
				: { url: provenance.url, status: undefined, variables: async () => ({}), signal };

		const isWhole = reply.failure === undefined || reply.body?.cut === false;
		if (isWhole) await this.#secrets?.capture(reply.body, scope, provenance.origin);
		const { captured, captureError } = this.#secrets?.remarks ?? {};
		if (!reply.body || (plan.response.mode === "discard" && !captureError)) return this.#report(plan, reply, undefined);
		let source: Body = { ...reply.body, sealed: reply.body.sealed || isSealed(scope.status, this.#secrecy) };
		if (captured && "savedBody" in plan) {
			// The file still holds the value that has now been captured.
			source = await redact(source, false);
			await this.#savedBodies.replace(plan.savedBody, await redact(source, true), provenance);
		}

		const views = isWhole ? plan.response.views : [];
		const variables = async () =>
			mapText(await scope.variables(), (text) => redactor?.redactText(text, false) ?? text, new Set());
		const write = (body: Body) => this.#savedBodies.write(body, provenance);
		const body = await present(
			source,
			{ ...plan.response, views },
			{ ...scope, variables },
			{ redact, write, shrinkImage: this.#context.shrinkImage },
		);
		const report = this.#report(plan, reply, body);
		if (!this.#needsFile(report)) return report;
		const standIn = await this.#savedBodies.standIn(body, provenance, signal);
		return this.#report(plan, reply, { ...body, notes: { ...body.notes, ...standIn } });
	}

	#provenanceOf(plan: CallPlan, { record }: Reply): Provenance {
		if ("savedBody" in plan) return { origin: plan.savedBody.about.origin ?? "", url: plan.savedBody.about.url ?? "" };
		const url = record?.sent.url.href ?? "";
		const shown = this.#secrets?.redactor.redactText(url) ?? url;
		return { origin: plan.firstHop.url.site.origin, url: shown.replace(/\?.*/, "") };
	}

	#report(plan: CallPlan | undefined, reply: Reply, body: FinishedBody | undefined): Report {
		const remarks = this.#secrets?.remarks ?? {};
		const { diagnostics } = this.#transport ?? {};
		const transcript: Transcript = { journal: this.#journal, plan, reply, body, diagnostics, remarks };
		return gate(describe(transcript), this.#secrecy);
	}

	get #secrecy(): Secrecy {
		const { secrets = [], session, cookies } = this.#input;
		return {
			redactor: this.#secrets?.redactor,
			captures: secrets.some(({ capture }) => capture !== undefined),
			hidesCookies: secrets.length > 0 || [session, cookies?.file, cookies?.jarPath].some(Boolean),
		};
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
