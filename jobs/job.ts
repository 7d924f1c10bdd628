// A job is all that one tool call does: a chain, an `each`, or a single request. It takes one place in the queue, has
// one set of connections, sessions and secrets, and gives one outcome.
import { captureRequestsOf, type HttpInput } from "../input/schema.ts";
import { filterNaming } from "../input/walk.ts";
import { refusedOutcome, toOutcome } from "../model-output.ts";
import type { Outcome } from "../output/outcome.ts";
import { Connections } from "../pi-transport.ts";
import type { Role } from "../request/context.ts";
import type { Handover } from "../request/finish.ts";
import type { Report } from "../request/report.ts";
import { Call } from "../request.ts";
import { JobSecrets } from "../secrets/job-secrets.ts";
import type { Secret } from "../secrets/needles.ts";
import { Session } from "../secrets/session/session.ts";
import { Deadline } from "../support/deadline.ts";
import { Fault } from "../support/errors.ts";
import { isNamed } from "../support/headers.ts";
import { Issues } from "../support/issues.ts";
import { memoized } from "../support/memoized.ts";
import { Hold, msSince } from "../support/time.ts";
import { RowValues, valueOfReply } from "./call-value.ts";
import { checkJob } from "./check.ts";
import { type ClientContext, type JobContext, secretsContextOf } from "./context.ts";
import { credentialSources } from "./credentials.ts";
import { itemsOf, labelsOf, usesInItems } from "./items.ts";
import { withLateSecretsHidden } from "./late-secrets.ts";
import { Origins } from "./origins.ts";
import { outline, type TypedCall } from "./outline.ts";
import { prepare, type Request, refused } from "./prepare.ts";
import { JobProgress } from "./progress.ts";
import { type CallResult, type Entry, jobOutcome } from "./result.ts";
import { sendRows } from "./rows.ts";
import { Sessions } from "./sessions.ts";
import { awaitTurn } from "./turn.ts";
import { NO_OUTPUT, type Value } from "./value.ts";
import { Values } from "./values.ts";

/** Never rejects. `notice` is something that the model should know of its input. */
export async function runJob(calls: HttpInput[], client: ClientContext, notice?: string): Promise<Outcome> {
	const startedAt = performance.now();
	const connections = new Connections();
	// This clock is never started. It only turns the host's abort into a fault.
	const ended = new Deadline(() => "prepare", client.signal);
	const { signal } = ended;
	let job: Job | undefined;
	try {
		const waitedMs = await awaitTurn(calls, client);
		const { store } = client;
		const context: JobContext = {
			...client,
			signal,
			connections,
			sessions: new Sessions(calls, (name) => Session.open(name, store, client.settings.apis)),
			jobSecrets: new JobSecrets(store.captures),
			origins: new Origins(),
			// A secret's command runs once for the whole job.
			runCommand: memoized((command: string) => client.runCommand(command, signal)),
		};
		job = new Job(calls, context, client, { startedAt, waitedMs, notice });
		return await job.run();
	} catch (cause) {
		// A Fault here is a refusal. Anything else is the tool's own failure, and may have come after a request.
		const mayBeSent = job !== undefined && !(cause instanceof Fault);
		return refusedOutcome(cause, client, { mayBeSent, elapsedMs: Math.round(msSince(startedAt)) });
	} finally {
		connections.close();
		ended.dispose();
		client.sentTokens.add(job?.sentValues ?? []);
		// A login that was never reached has failed too.
		const isLoginUnsent = calls.slice(job?.callsBegun ?? 0).some(isLogin);
		client.place.leave(job?.failedLogin ?? (isLoginUnsent ? "a login was not sent" : undefined));
	}
}

const isLogin = (call: HttpInput) =>
	captureRequestsOf(call).length > 0 ||
	(call.auth && call.auth.type !== "none") ||
	call.headers?.some((header) => isNamed(header, "authorization"));

interface Start {
	startedAt: number;
	waitedMs: number;
	notice: string | undefined;
}

/** A call of a chain, or an `each`, with what the calls after it want of it. */
interface Step {
	call: TypedCall;
	isLast: boolean;
	/** Whether a later call uses its value. Other values are dropped, to save memory. */
	isUsed: boolean;
	givesCredential: boolean;
	consents: Set<string>;
}

class Job {
	callsBegun = 0;
	failedLogin: string | undefined;
	/** The values that have gone out as credentials. */
	readonly sentValues: Secret[] = [];
	readonly #calls: HttpInput[];
	readonly #context: JobContext;
	readonly #client: ClientContext;
	readonly #start: Start;
	/** The value of each call so far. */
	readonly #values: Value[] = [];
	readonly #progress: JobProgress;
	#requestsBegun = 0;

	constructor(calls: HttpInput[], context: JobContext, client: ClientContext, start: Start) {
		this.#calls = calls;
		this.#context = context;
		this.#client = client;
		this.#start = start;
		this.#progress = new JobProgress(start.startedAt, context.onProgress);
	}

	run(): Promise<Outcome> {
		const [first, second] = this.#calls;
		return first && !second && !first.each ? this.#runAlone(first) : this.#progress.during(() => this.#runAll());
	}

	/** One request needs no check beforehand, and gives up its place as soon as it can. */
	async #runAlone(given: HttpInput): Promise<Outcome> {
		const values = new Values([], false);
		const request = await prepare(given, values, this.#context);
		const role = { ...this.#roleWith(values), notice: this.#start.notice, leave: this.#client.place.leave };
		this.callsBegun++;
		return this.#send(request, role, this.#context, ({ report }) => toOutcome(report, this.#client));
	}

	async #runAll(): Promise<Outcome> {
		const { sessions, jobSecrets } = this.#context;
		const calls = outline(this.#calls, sessions.named, secretsContextOf(this.#context));
		jobSecrets.hide((await checkJob(calls, this.#context)).flatMap(({ toHide }) => toHide));
		const results: CallResult[] = [];
		for (const step of stepsOf(calls)) {
			this.callsBegun++;
			const { value, ...result } = await (step.call.given.each ? this.#runEach(step) : this.#runOne(step));
			this.#values.push(value);
			results.push({ ...result, isUsed: step.isUsed });
			if (result.entries.some(({ outcome }) => outcome.hasFailed) || result.entries.length < (result.itemCount ?? 0))
				break;
		}
		const { allHidden } = jobSecrets;
		const shown: CallResult[] = [];
		for (const result of results)
			shown.push({ ...result, entries: await withLateSecretsHidden(result.entries, allHidden) });
		return jobOutcome(shown, { ...this.#start, callCount: calls.length }, this.#client);
	}

	async #runOne(step: Step, refusal?: unknown): Promise<Omit<CallResult, "isUsed"> & { value: Value }> {
		const { entry, value } = await this.#sendEntry(step, new Values(this.#values, true), undefined, refusal);
		return { entries: [entry], notices: [], value };
	}

	async #runEach(step: Step): Promise<Omit<CallResult, "isUsed"> & { value: Value }> {
		const { call } = step;
		const { isChain } = call.position;
		const issues = new Issues();
		const takesFields = call.uses.some(({ name, member }) => name === "item" && member);
		const items = issues.attempt("each", () =>
			itemsOf(call.given.each ?? [], new Values(this.#values, isChain), takesFields),
		);
		if (!items) return this.#runOne(step, issues.toFault());

		const [rateLimit, rowValues] = [new Hold(), new RowValues()];
		const rows = await sendRows({
			call,
			items,
			rateLimit,
			signal: this.#context.signal,
			send: async (item, index) => {
				const row = { item: labelsOf(item), rateLimit, remaining: () => items.slice(index).map(labelsOf) };
				const { entry, value } = await this.#sendEntry(step, new Values(this.#values, isChain, item), row);
				if (step.isUsed) rowValues.add(index, value, entry.bodyBytes);
				return entry;
			},
		});
		return { ...rows, itemCount: items.length, value: rowValues.value };
	}

	async #sendEntry(
		{ call, isLast, isUsed, givesCredential, consents }: Step,
		values: Values,
		row: Role["row"],
		refusal?: unknown,
	) {
		const { each: _, ...given } = call.given;
		const { signal, jobSecrets } = this.#context;
		const request = refusal ? refused(given, refusal) : await prepare(given, values, this.#context);
		const inVariables = [
			filterNaming("prev", given) && this.#values.at(-1),
			filterNaming("item", given) && values.item,
		];
		const role: Role = {
			...this.#roleWith(values),
			row,
			givesCredential,
			consents,
			isBrief: row !== undefined || !isLast,
			standIns: inVariables.flatMap((source) => source?.standIns ?? []),
		};
		const context = { ...this.#context, onProgress: this.#progress.listener };
		return this.#send(request, role, context, async ({ report, handover: { output } }) => {
			const { course, item, body } = report;
			const entry: Entry = {
				course,
				item,
				secretsKnown: jobSecrets.hiddenCount,
				outcome: await toOutcome(report, this.#client, true),
				redactions: body?.notes.redactions ?? 0,
				bodyBytes: output?.data.length ?? 0,
				isViewed: body?.isViewed === true,
			};
			this.#progress.add(report.request);
			return {
				entry,
				value: isUsed ? await valueOfReply(output, request.input, course, givesCredential, signal) : NO_OUTPUT,
			};
		});
	}

	#roleWith(values: Values): Role {
		return {
			isBrief: false,
			givesCredential: false,
			consents: new Set(),
			waitedMs: this.#requestsBegun++ === 0 ? this.#start.waitedMs : 0,
			toHide: this.#context.jobSecrets.latestHidden,
			standIns: [],
			variablesFor: (filter) => values.variablesFor(filter),
			// The job keeps its place in the queue until it ends.
			leave: (failedLogin) => {
				this.failedLogin ??= failedLogin;
			},
		};
	}

	/** Every row may take a new credential from a reply, and the client's tables are slow to build, so those wait. */
	#noteSent({ sent, apiSecrets, loaded }: Request): void {
		for (const secret of [...sent, ...apiSecrets])
			if (loaded.includes(secret)) this.#context.sentTokens.add(secret.toHide);
			else this.sentValues.push(...secret.toHide);
	}

	/** `use` gets the request's end while its body still has its memory slot. */
	async #send<T>(
		request: Request,
		role: Role,
		context: JobContext,
		use: (end: { report: Report; handover: Handover }) => Promise<T>,
	): Promise<T> {
		const { jobSecrets } = context;
		const call = new Call({ ...request, context, role });
		try {
			if (request.plan) this.#noteSent(request);
			const end = await call.run();
			jobSecrets.add([...request.loaded, ...end.handover.captured]);
			jobSecrets.hide(end.handover.toHide);
			for (const { name, origin = "", value } of end.handover.captured)
				jobSecrets.noteCapture(name, { origin, session: request.input.session }, value);
			return await use(end);
		} finally {
			call.close();
		}
	}
}

function stepsOf(calls: TypedCall[]): Step[] {
	const givers = credentialSources(calls);
	const named = calls.flatMap(({ uses, given, position }) => [
		...uses,
		...usesInItems(given.each ?? [], position.isChain),
	]);
	return calls.map((call, index) => {
		const next = calls[index + 1];
		const isUsed = named.some(({ name }) => Number(name) === index + 1) || (next && filterNaming("prev", next.given));
		return { call, isLast: !next, isUsed: Boolean(isUsed), givesCredential: givers.has(index), consents: new Set() };
	});
}
