import type { Certificate, ErrorCode, ErrorDetails, HttpIssue, Phase, RequestState } from "../request-types.ts";

interface FaultFacts {
	phase?: Phase;
	cause?: unknown;
	issues?: HttpIssue[];
	certificate?: Certificate | undefined;
}

/** A failure whose code is known where it happens. */
export class Fault extends Error {
	readonly code: ErrorCode;
	readonly facts: FaultFacts;

	constructor(code: ErrorCode, message: string, facts: FaultFacts = {}) {
		super(message);
		this.code = code;
		this.facts = facts;
	}
}

export const aborted = (facts?: FaultFacts) => new Fault("HTTP_ABORTED", "the call was aborted", facts);

const CODE_OF_FIELD = new Map<string, ErrorCode>([
	["url", "HTTP_INVALID_URL"],
	["method", "HTTP_INVALID_URL"],
	["query", "HTTP_INVALID_URL"],
	["requestTarget", "HTTP_INVALID_URL"],
	["pathAsIs", "HTTP_INVALID_URL"],
	["redirect", "HTTP_INVALID_URL"],
	["headers", "HTTP_INVALID_HEADERS"],
	["body", "HTTP_INVALID_BODY"],
	["auth", "HTTP_INVALID_AUTH"],
	["secrets", "HTTP_INVALID_AUTH"],
	["cookies", "HTTP_INVALID_COOKIES"],
	["connection", "HTTP_INVALID_CONNECTION"],
	["tls", "HTTP_INVALID_CONNECTION"],
	["delayMs", "HTTP_INVALID_CONNECTION"],
	["timeoutMs", "HTTP_INVALID_CONNECTION"],
	["download", "HTTP_INVALID_DOWNLOAD"],
	["response", "HTTP_INVALID_DOWNLOAD"],
	["transfer", "HTTP_INVALID_DOWNLOAD"],
]);

/** Node's timers fire at once when given more. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** Collects the faults of a call, so that the model can mend them all in one turn. */
export class Issues {
	readonly list: HttpIssue[] = [];

	/** Returns nothing, so that a check can end with `return issues.add(…)`. */
	add(path: string, message: string, code?: ErrorCode): undefined {
		const field = path.split(/[.[]/, 1)[0] ?? "";
		this.list.push({ code: code ?? CODE_OF_FIELD.get(field) ?? "HTTP_UNSUPPORTED_CAPABILITY", path, message });
	}

	unsupported(path: string, reason: string): undefined {
		this.add(path, reason, "HTTP_UNSUPPORTED_CAPABILITY");
	}

	checkRange(path: string, value: number | undefined, least: number, most = Number.MAX_SAFE_INTEGER): void {
		if (value !== undefined && value < least) this.add(path, `must be at least ${least}`);
		if (value !== undefined && value > most) this.add(path, `must be at most ${most}`);
	}

	/** Runs a step that reports its fault by throwing. */
	attempt<T>(path: string, step: () => T, code?: ErrorCode): T | undefined {
		try {
			return step();
		} catch (error) {
			return this.add(path, messageOf(error), code);
		}
	}

	toFault(): Fault | undefined {
		const [first] = this.list;
		if (!first) return undefined;
		const others = this.list.length > 1 ? ` (and ${this.list.length - 1} more)` : "";
		return new Fault(first.code, `${first.path}: ${first.message}${others}`, { phase: "prepare", issues: this.list });
	}
}

export function messageOf(error: unknown): string {
	// A connection tried on several addresses fails with one error for each, and no message of its own.
	if (error instanceof AggregateError) return error.errors.map(messageOf).join("; ");
	return error instanceof Error ? error.message : String(error);
}

export function codeOf(error: unknown): string | undefined {
	return error instanceof Error && "code" in error && typeof error.code === "string" ? error.code : undefined;
}

export function clip(text: string, length: number): string {
	return text.length > length ? `${text.slice(0, length).toWellFormed()}…` : text;
}

const NOT_SENT: RequestState = {
	outcome: "not_sent",
	networkTransactions: 0,
	initialRequestStarted: false,
	uploadedBytes: 0,
	responseHeadersReceived: false,
};

const ISSUES_BUDGET = 16_000;

/** The error to throw at Pi, which passes on nothing but the message. Its own fields always fit the output budget. */
export function toolError(details: ErrorDetails): Error {
	let room = ISSUES_BUDGET;
	const issues = details.issues
		?.map(({ code, path, message }) => ({ code, path: clip(path, 100), message: clip(message, 600) }))
		.filter((issue) => {
			room -= Buffer.byteLength(JSON.stringify(issue));
			return room >= 0;
		});
	return new Error(JSON.stringify({ error: { ...details, message: clip(details.message, 800), issues } }));
}

/** The error for a call that is refused before the core is reached. */
export function refusal({ code, message, facts }: Fault): Error {
	return toolError({ code, phase: "prepare", message, elapsedMs: 0, requestState: NOT_SENT, issues: facts.issues });
}
