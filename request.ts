import { Transport } from "./pi-transport.ts";
import { describeFailure } from "./request/failure.ts";
import { planCall, type RequestPlan, type SavedBodyPlan } from "./request/plan.ts";
import { decideRedirect } from "./request/redirect.ts";
import { type Answer, buildResult, displayFacts } from "./request/result.ts";
import type { Secrets } from "./request/secrets.ts";
import type { CallContext, Hop, HttpResult, Outcome, ResponsePlan } from "./request-types.ts";
import { mayHoldCapture, type Reader, readResponse, readSavedBody, Views } from "./response-body.ts";
import { Deadline } from "./support/deadline.ts";
import { Fault, Issues, messageOf } from "./support/errors.ts";
import { fromWire, headerValue, headerValues } from "./support/headers.ts";
import { lazy } from "./support/lazy.ts";
import { msSince, Trace } from "./support/trace.ts";
import type { HttpInput } from "./tool-schema.ts";

const loadSecrets = lazy(() => import("./request/secrets.ts"));

const PROGRESS_EVERY_MS = 100;
const QUICK_CALL_MS = 250;

/** Makes one request and follows its redirects. It never rejects: a failure is an outcome too. */
export function executeRequest(input: HttpInput, context: CallContext): Promise<Outcome> {
	return new Call(context).run(input);
}

class Call {
	readonly #context: CallContext;
	readonly #trace = new Trace();
	readonly #deadline: Deadline;
	readonly #views: Views;
	#secrets: Secrets | undefined;
	#plan: RequestPlan | undefined;
	#transport: Transport | undefined;
	#answer: Answer | undefined;

	constructor(context: CallContext) {
		this.#context = context;
		this.#deadline = new Deadline(this.#trace, context.signal);
		this.#views = new Views(context.signal);
	}

	async run(input: HttpInput): Promise<Outcome> {
		const progress = this.#reportProgress();
		try {
			const plan = await this.#prepare(input);
			if (plan.delayMs > 0) await this.#deadline.delay(plan.delayMs);
			this.#deadline.start(plan.timeLimit);
			return this.#redact(await ("savedBody" in plan ? this.#filterSavedBody(plan) : this.#request(plan)));
		} catch (cause) {
			return this.#redact(this.#failed(cause, input));
		} finally {
			clearInterval(progress);
			this.#deadline.dispose();
			this.#transport?.close();
			this.#views.close();
		}
	}

	async #prepare(input: HttpInput): Promise<RequestPlan | SavedBodyPlan> {
		this.#deadline.signal.throwIfAborted();
		const issues = new Issues();
		if (input.secrets)
			this.#secrets = new (await loadSecrets()).Secrets(input, input.secrets, this.#context.cwd, issues);
		const plan = planCall(this.#secrets?.input ?? input, this.#context, this.#secrets, issues);

		const jq = input.response?.jq;
		for (const { filter, path } of [
			...(this.#secrets?.captures ?? []),
			...(jq ? [{ filter: jq, path: "response.jq" }] : []),
		]) {
			// With no input, jq compiles the filter and does not run it.
			await this.#views.jq(filter, Buffer.alloc(0)).catch((error: unknown) => issues.add(path, messageOf(error)));
		}
		this.#deadline.signal.throwIfAborted();
		const fault = issues.toFault();
		if (fault || !plan) throw fault;
		if (plan.response.mode === "markdown") this.#views.start();
		return plan;
	}

	async #request(plan: RequestPlan): Promise<Outcome> {
		const observe = plan.response.details === "diagnostic";
		const transport = new Transport(plan.connection, this.#trace, this.#deadline.signal, observe);
		this.#plan = plan;
		this.#transport = transport;
		let answer: Answer;
		try {
			answer = await this.#followRedirects(plan, transport);
			answer.reading = await readResponse(answer.response, answer.hop, this.#reader(plan.response));
			if (answer.reading.failure) throw answer.reading.failure;
		} catch (failure) {
			// Cookies from earlier hops are kept, and a jar that cannot be written must not hide the first failure.
			if (this.#answer) await plan.cookies.writeBack(this.#context.withFileLock).catch(() => {});
			throw failure;
		}
		await plan.cookies.writeBack(this.#context.withFileLock);
		const { whole, image, captureError } = answer.reading;
		const display = displayFacts(this.#trace, captureError ? undefined : answer.response);
		return { result: this.#resultOf(answer, plan), display, whole, image };
	}

	async #followRedirects({ firstHop, redirect: policy, cookies }: RequestPlan, transport: Transport): Promise<Answer> {
		const { redirects, droppedHeaders } = this.#trace;
		const visited = new Set<string>();
		for (let hop = firstHop; ; ) {
			const sent: Hop = { ...hop, headers: await cookies.headersFor(hop) };
			const visit = [hop.method, hop.url.href, hop.requestTarget, ...headerValues(sent.headers, "cookie")].join("\n");
			if (visited.has(visit)) throw new Fault("HTTP_REDIRECT_LOOP", `the redirects lead back to ${hop.url.href}`);
			visited.add(visit);

			const response = await transport.send(sent);
			const answer = { number: redirects.length + 1, hop, response, firstSent: this.#answer?.firstSent ?? sent };
			this.#answer = answer;
			const { status, headers } = response;
			const location = headerValue(headers, "location");
			// Cookies that no later hop and no jar would get are not worth parsing.
			if (location || cookies.jarPath) await cookies.receive(hop, headers);
			const next = decideRedirect(hop, { status, location }, redirects.length, policy);
			if (!next) return answer;

			response.cancel();
			redirects.push({ method: hop.method, url: hop.url.href, status, location: fromWire(location ?? "") });
			for (const name of next.dropped) droppedHeaders.add(name);
			hop = next.hop;
		}
	}

	async #filterSavedBody({ savedBody, response }: SavedBodyPlan): Promise<Outcome> {
		const { body, captureError, whole } = await readSavedBody(savedBody, this.#reader(response));
		const result = { url: `file://${savedBody}`, ...(captureError && { captureError }), ...(body && { body }) };
		return { result, display: displayFacts(this.#trace), whole };
	}

	#failed(cause: unknown, input: HttpInput): Outcome {
		const error = describeFailure(cause, this.#trace, input.connection?.proxy !== undefined);
		const answer = this.#answer;
		// Only the answer to the last hop written belongs with the error's requestState.
		if (!this.#plan || answer?.number !== error.requestState.networkTransactions) return { error };
		return { error: { ...error, response: this.#resultOf(answer, this.#plan) }, whole: answer.reading?.whole };
	}

	#resultOf(answer: Answer, plan: RequestPlan): HttpResult {
		const result = buildResult(answer, plan, this.#trace, this.#transport?.diagnostics);
		const { status, headers } = answer.response;
		if (!this.#secrets?.awaitsCapture || !mayHoldCapture(status)) return result;
		// A token that was not captured cannot be redacted, and may be in a header or a redirect's URL too.
		const { redirects: _redirects, ...rest } = result;
		return { ...rest, url: plan.firstHop.url.href, headers: [], headersOmitted: headers.length };
	}

	#redact(outcome: Outcome): Outcome {
		const redactor = this.#secrets?.redactor;
		if (!redactor) return outcome;
		if ("error" in outcome) return { ...outcome, error: redactor.redactValue(outcome.error) };
		return { ...outcome, result: redactor.redactValue(outcome.result), display: redactor.redactValue(outcome.display) };
	}

	#reader(plan: ResponsePlan): Reader {
		return {
			plan,
			context: this.#context,
			trace: this.#trace,
			deadline: this.#deadline,
			views: this.#views,
			secrets: this.#secrets,
		};
	}

	#reportProgress(): NodeJS.Timeout | undefined {
		const { onProgress } = this.#context;
		if (!onProgress) return undefined;
		return setInterval(() => {
			const { progress, startedAt } = this.#trace;
			if (progress && msSince(startedAt) >= QUICK_CALL_MS) onProgress(progress);
		}, PROGRESS_EVERY_MS);
	}
}
