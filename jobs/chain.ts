// A job of several requests: the calls of a chain in order, and the rows of each `each`.
import type { HttpInput } from "../input/schema.ts";
import { filterNaming } from "../input/walk.ts";
import { toOutcome } from "../model-output.ts";
import type { Audience, Outcome } from "../output/outcome.ts";
import type { Role } from "../request/context.ts";
import { Issues } from "../support/issues.ts";
import { Hold } from "../support/time.ts";
import { RowValues, valueOfReply } from "./call-value.ts";
import { checkJob } from "./check.ts";
import { type JobContext, secretsContextOf } from "./context.ts";
import { credentialSources } from "./credentials.ts";
import { valuesPassedOn, valuesReadByFilters } from "./filter-inputs.ts";
import { itemsOf, labelsOf, standInsOf, usesInItems } from "./items.ts";
import { withLateSecretsHidden } from "./late-secrets.ts";
import { outline, type TypedCall } from "./outline.ts";
import { prepare, refused } from "./prepare.ts";
import { JobProgress } from "./progress.ts";
import { type CallResult, type Entry, jobOutcome } from "./result.ts";
import { sendRows } from "./rows.ts";
import type { Sender } from "./sender.ts";
import { NO_OUTPUT, type Value } from "./value.ts";
import { Values } from "./values.ts";

interface Start {
	startedAt: number;
	notice: string | undefined;
}

/** A call of a chain, or an `each`, with what the calls after it want of it. */
interface Link {
	call: TypedCall;
	isLast: boolean;
	/** Whether a later call uses its value. Other values are dropped, to save memory. */
	isUsed: boolean;
	givesCredential: boolean;
	consents: Role["consents"];
}

/** What a call shows, and what it gives to later calls. */
type Done = Omit<CallResult, "isUsed"> & { value: Value };

export class Chain {
	readonly #context: JobContext;
	readonly #sender: Sender;
	readonly #audience: Audience;
	readonly #start: Start;
	readonly #progress: JobProgress;
	/** The value of each call so far. */
	readonly #values: Value[] = [];

	constructor(context: JobContext, sender: Sender, audience: Audience, start: Start) {
		this.#context = context;
		this.#sender = sender;
		this.#audience = audience;
		this.#start = start;
		this.#progress = new JobProgress(start.startedAt, context.onProgress);
	}

	/** Throws if the check refuses the job. */
	run(calls: HttpInput[]): Promise<Outcome> {
		return this.#progress.during(() => this.#runAll(calls));
	}

	async #runAll(typed: HttpInput[]): Promise<Outcome> {
		const { sessions, jobSecrets } = this.#context;
		const calls = outline(typed, sessions.named, secretsContextOf(this.#context));
		jobSecrets.hide((await checkJob(calls, this.#context)).flatMap(({ toHide }) => toHide));
		const results: CallResult[] = [];
		for (const link of linksOf(calls)) {
			const { value, ...result } = await (link.call.given.each ? this.#runEach(link) : this.#runOne(link));
			this.#values.push(value);
			results.push({ ...result, isUsed: link.isUsed });
			if (result.entries.some(({ outcome }) => outcome.hasFailed) || result.entries.length < (result.itemCount ?? 0))
				break;
		}
		const { allHidden } = jobSecrets;
		const shown: CallResult[] = [];
		for (const result of results)
			shown.push({ ...result, entries: await withLateSecretsHidden(result.entries, allHidden) });
		return jobOutcome(shown, { ...this.#start, callCount: calls.length }, this.#audience);
	}

	async #runOne(link: Link, refusal?: unknown): Promise<Done> {
		const { entry, value } = await this.#sendEntry(link, new Values(this.#values, true), undefined, refusal);
		return { entries: [entry], notices: [], value };
	}

	async #runEach(link: Link): Promise<Done> {
		const { call } = link;
		const { isChain } = call.position;
		const issues = new Issues();
		const items = issues.attempt("each", () => itemsOf(call, new Values(this.#values, isChain)));
		if (!items) return this.#runOne(link, issues.toFault());

		const [rateLimit, rowValues] = [new Hold(), new RowValues()];
		const rows = await sendRows({
			call,
			items,
			rateLimit,
			signal: this.#context.signal,
			send: async (item, index) => {
				const row = { item: labelsOf(item), rateLimit, remaining: () => items.slice(index).map(labelsOf) };
				const { entry, value } = await this.#sendEntry(link, new Values(this.#values, isChain, item), row);
				if (link.isUsed) rowValues.add(index, value, entry.bodyBytes);
				return entry;
			},
		});
		return { ...rows, itemCount: items.length, value: rowValues.value };
	}

	async #sendEntry(
		{ call, isLast, isUsed, givesCredential, consents }: Link,
		values: Values,
		row: Role["row"],
		refusal?: unknown,
	) {
		const { each: _, ...given } = call.given;
		const { signal } = this.#context;
		const request = refusal ? refused(given, refusal) : await prepare(given, values, this.#context);
		const role = {
			onProgress: this.#progress.listener,
			row,
			givesCredential,
			consents,
			isBrief: row !== undefined || !isLast,
			standIns: valuesReadByFilters(call).flatMap((name) => values.traitsOf(name).standIns ?? []),
		};
		return this.#sender.send(request, values, role, async ({ report, handover: { output, standIns } }) => {
			const { course, item, body } = report;
			const entry: Entry = {
				course,
				item,
				standIns: [...standIns, ...(values.item ? standInsOf(values.item) : [])],
				outcome: await toOutcome(report, this.#audience, true),
				redactions: body?.notes.redactions ?? 0,
				bodyBytes: output?.data.length ?? 0,
				isViewed: body?.isViewed === true,
			};
			this.#progress.add(report.request);
			if (!isUsed) return { entry, value: NO_OUTPUT };
			const value = await valueOfReply(output, request.input, course, givesCredential, signal);
			// A failure that `expect` accepted runs no filter, and so passes nothing on.
			if (course.isAcceptedFailure || !valuesPassedOn(call).some((name) => values.holdsEscapes(name)))
				return { entry, value };
			return { entry, value: { ...value, escapes: value.escapes ?? "partly", mayPassOnEscapes: true } };
		});
	}
}

function linksOf(calls: TypedCall[]): Link[] {
	const givers = credentialSources(calls);
	const named = calls.flatMap(({ uses, given, position }) => [
		...uses,
		...usesInItems(given.each ?? [], position.isChain),
	]);
	return calls.map((call, index) => {
		const next = calls[index + 1];
		const isUsed = named.some(({ name }) => Number(name) === index + 1) || (next && filterNaming("prev", next.given));
		return { call, isLast: !next, isUsed: Boolean(isUsed), givesCredential: givers.has(index), consents: new Map() };
	});
}
