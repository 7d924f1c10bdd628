// `chain` and `each`: several calls that take one place in the queue, and give one outcome.
import { isLonePlaceholder, Placeholders, textOf } from "../input/placeholders.ts";
import { captureRequestsOf, type HttpInput, methodOf } from "../input/schema.ts";
import { type Item, type Value, Values } from "../input/values.ts";
import { toOutcome } from "../model-output.ts";
import { type CallResult, type Entry, jobOutcome } from "../output/job.ts";
import type { Outcome } from "../output/outcome.ts";
import type { CallContext } from "../request/context.ts";
import { awaitTurn, Call } from "../request.ts";
import type { Host, Progress, RequestLine } from "../request-types.ts";
import type { Secret } from "../secrets/needles.ts";
import { Redactor } from "../secrets/redactor.ts";
import { asBuffer } from "../support/bytes.ts";
import { isNamed } from "../support/headers.ts";
import { Issues } from "../support/issues.ts";
import { parseLosslessly } from "../support/json.ts";
import { once } from "../support/lazy.ts";
import { memoized } from "../support/memoized.ts";
import { clip } from "../support/text.ts";
import { msSince } from "../support/time.ts";
import { isFileUrl } from "../support/url.ts";
import type { Body } from "../views/body.ts";
import { compactValues } from "../views/json/compact.ts";
import { withoutGuard } from "../views/json/scan.ts";
import { JobState, MAX_ITEMS } from "./job-state.ts";
import { rehearse } from "./rehearsal.ts";

const PROGRESS_EVERY_MS = 100;
const LINES_IN_PROGRESS = 8;
const MOST_OF_AN_ITEM = 300;

/** Throws only if nothing was sent. */
export async function runJob(calls: HttpInput[], context: CallContext, host: Host): Promise<Outcome> {
	const job = new Job(calls, context, host);
	const progress = context.onProgress && setInterval(() => job.showProgress(), PROGRESS_EVERY_MS);
	try {
		return await job.run();
	} finally {
		clearInterval(progress);
		context.place.leave(job.failedLogin);
	}
}

class Job {
	readonly #calls: HttpInput[];
	readonly #context: CallContext;
	readonly #host: Host;
	readonly #state: JobState;
	readonly #startedAt = performance.now();
	/** The value of each call so far. */
	readonly #values: Value[] = [];
	readonly #isUsedLater: boolean[] = [];
	readonly #steps: CallResult[] = [];
	readonly #lines: RequestLine[] = [];
	/** How far the request in flight has got. */
	#current: Progress | undefined;
	#waitedMs = 0;
	#failedLogin: string | undefined;

	constructor(calls: HttpInput[], context: CallContext, host: Host) {
		// A secret's command runs once for the whole job.
		const runCommand = memoized((command: string) =>
			context.runCommand(command, context.signal ?? new AbortController().signal),
		);
		this.#calls = calls;
		this.#context = { ...context, runCommand };
		this.#host = host;
		this.#state = new JobState(this.#context, calls);
	}

	/** A login that was never reached has failed too. */
	get failedLogin(): string | undefined {
		const unsent = this.#calls.slice(this.#steps.length);
		const isLogin = (call: HttpInput) =>
			captureRequestsOf(call).length > 0 ||
			call.auth ||
			call.headers?.some((header) => isNamed(header, "authorization"));
		return this.#failedLogin ?? (unsent.some(isLogin) ? "a login in its chain was not sent" : undefined);
	}

	async run(): Promise<Outcome> {
		const calls = this.#calls;
		await awaitTurn(calls[0] as HttpInput, this.#context);
		this.#waitedMs = this.#context.place.turn ? msSince(this.#startedAt) : 0;
		await rehearse(calls, this.#context);
		for (const [index, call] of calls.entries()) {
			const step = call.each ? await this.#runEach(call, call.each, index) : await this.#runOne(call, index);
			this.#steps.push(step);
			if (step.entries.some(({ outcome }) => outcome.hasFailed)) break;
		}
		return jobOutcome(this.#steps, calls.length, this.#startedAt, this.#host);
	}

	async #runOne(call: HttpInput, index: number): Promise<CallResult> {
		const { entry, value } = await this.#send(call, index, undefined);
		this.#values.push(value);
		return { entries: [entry], isUsed: this.#isUsed(index) };
	}

	async #runEach({ each: _, ...call }: HttpInput, typed: string[], index: number): Promise<CallResult> {
		const issues = new Issues();
		const items = issues.attempt("each", () => this.#itemsOf(typed));
		const isUsed = this.#isUsed(index);
		if (!items) return { entries: [(await this.#send(call, index, undefined, issues.toFault())).entry], isUsed };

		const entries: Entry[] = [];
		const values: Value[] = [];
		for (const item of items) {
			const { entry, value } = await this.#send(call, index, item);
			entries.push(entry);
			values.push(value);
			if (entry.outcome.error?.code === "HTTP_ABORTED") break;
			// After a failed write, the next one may do harm.
			if (entry.outcome.hasFailed && !/^(GET|HEAD)$/.test(methodOf(call))) break;
		}
		this.#values.push(once(() => values.map((value) => value()).filter((value) => value !== undefined)));
		return { entries, isUsed, itemCount: items.length };
	}

	/** `"{{1}}"` stands for the members of that list. Any other value is one item, and no output is none. */
	#itemsOf(typed: string[]): Item[] {
		const values = new Values(this.#calls.length > 1 ? this.#values : undefined, undefined);
		const isValue = ({ name }: { name: string }) => values.isFromResponse(name);
		const items = typed.flatMap((text): Item[] => {
			const isAlone = isLonePlaceholder(text);
			const placeholders = new Placeholders({
				isActive: isValue,
				get: (use) =>
					isValue(use)
						? { value: isAlone ? values.membersOf(use) : values.resolve(use), holdsSecret: false }
						: undefined,
			});
			const members = [placeholders.fillTyped(text, "other")].flat();
			if (isAlone && placeholders.uses.some((use) => isValue(use) && values.lookUp(use) === null))
				throw new Error(`${text} is null`);
			const isWithheld = placeholders.uses.some(({ name }) => values.isWithheld(name));
			return members.map((value) => ({ value, isFromResponse: placeholders.uses.some(isValue), isWithheld }));
		});
		if (items.length > MAX_ITEMS) throw new Error(`has ${items.length} items, over the limit of ${MAX_ITEMS}`);
		return items;
	}

	async #send(
		given: HttpInput,
		index: number,
		item: Item | undefined,
		refusal?: unknown,
	): Promise<{ entry: Entry; value: Value }> {
		const values = new Values(this.#calls.length > 1 ? this.#values : undefined, item);
		const { input, job } = await this.#state.enter(given, values);
		const hasLaterCall = index < this.#calls.length - 1;
		const isBrief = item !== undefined || hasLaterCall;
		// The job keeps its real place in the queue until it ends. Each request gets this stand-in, which only passes a
		// refusal in and a failed login out.
		const place = {
			turn: refusal === undefined ? undefined : Promise.reject(refusal),
			leave: (failedLogin?: string) => {
				this.#failedLogin ??= failedLogin;
			},
		};
		place.turn?.catch(() => {});
		const call = new Call(input, {
			...this.#context,
			place,
			onProgress: this.#context.onProgress && this.#noteProgress,
			job: { ...job, isBrief, hasLaterCall, waitedMs: this.#waitedMs },
		});
		this.#waitedMs = 0;
		try {
			const { report, handover } = await call.run();
			this.#state.leave(job, handover);
			if (report.result?.captured) await this.#hideInEarlierResults(handover.toHide);
			const output = this.#isUsed(index) ? handover.output : undefined;
			const entry = {
				outcome: await toOutcome(report, this.#host, true),
				item: item && labelOf(item, report.item ?? ""),
				redactions: report.body?.notes.redactions ?? 0,
				valueBytes: output?.data.length ?? 0,
			};
			this.#lines.push(report.request);
			this.#current = undefined;
			return {
				entry,
				value: Object.assign(
					once(() => output && valueIn(output, isFileUrl(input.url))),
					{ isWithheld: output?.isWithheld, format: output?.format, isFile: isFileUrl(input.url) },
				),
			};
		} finally {
			call.close();
		}
	}

	readonly #noteProgress = (progress: Progress): void => {
		this.#current = progress;
	};

	showProgress(): void {
		const whole = {
			stage: "job" as const,
			done: this.#lines.length,
			total: undefined,
			elapsedMs: msSince(this.#startedAt),
		};
		this.#context.onProgress?.({ ...(this.#current ?? whole), requests: this.#lines.slice(-LINES_IN_PROGRESS) });
	}

	/** The earlier results passed the gate before these secrets were captured. */
	async #hideInEarlierResults(secrets: Secret[]): Promise<void> {
		const redactor = new Redactor(secrets);
		const redacted = async (json: string) =>
			(await redactor.redactBody({ data: Buffer.from(json), format: "json", cut: false, notes: {} })).saved;
		for (const entry of this.#steps.flatMap(({ entries }) => entries)) {
			const { outcome } = entry;
			const { data, notes } = await redacted(outcome.text);
			outcome.text = data.toString();
			entry.redactions += notes.redactions ?? 0;
			outcome.textBySize &&= (await redacted(outcome.textBySize)).data.toString();
			outcome.request &&= redactor.redactFields(outcome.request);
			entry.item &&= (await redacted(entry.item)).data.toString();
		}
	}

	/** Whether a later call uses this call's value, as `{{1}}` or `$prev`. Other values are dropped to save memory. */
	#isUsed(index: number): boolean {
		this.#isUsedLater[index] ??=
			new RegExp(`\\{\\{${index + 1}[.[}]`).test(JSON.stringify(this.#calls.slice(index + 1))) ||
			JSON.stringify(this.#calls[index + 1] ?? "").includes("$prev");
		return this.#isUsedLater[index];
	}
}

/** An item from a response can be a whole record, or hold a secret. Then it is shown as the start of its redacted text. */
function labelOf({ value, isWithheld }: Item, redacted: string): string {
	const shown = isWithheld ? "{{item}}" : clip(redacted, MOST_OF_AN_ITEM);
	return JSON.stringify(shown === textOf(value) ? value : shown);
}

/** A filter's output (a list if there are several), else the body's JSON, else its text. */
function valueIn({ data, format, cut, isWholeEvents }: Body, isFile: boolean): unknown {
	if (format === "binary") throw new Error("is binary; download it, and give the file's path");
	if (cut && !isWholeEvents) throw new Error("is not whole, since its body was cut");
	// Servers often send JSON under another type. A file's name is trusted, so that 1.10 in a text file stays text.
	const mayBeJson = isFile ? format === "json" || format === "values" : format !== "lines" && format !== "markdown";
	const texts = mayBeJson ? compactValues(asBuffer(withoutGuard(data))) : undefined;
	if (isFile && mayBeJson && !texts) throw new Error("is not valid JSON; give that call a jq filter to see where");
	if (!texts || (texts.length === 0 && format !== "values")) return data.toString();
	return texts.length > 1 ? texts.map(parseLosslessly) : texts.map(parseLosslessly)[0];
}
