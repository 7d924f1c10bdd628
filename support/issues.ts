import type { ErrorCode, HttpIssue } from "../request-types.ts";
import { Fault, messageOf } from "./errors.ts";

const CODE_OF_FIELD = new Map<string, ErrorCode>([
	["url", "HTTP_INVALID_URL"],
	["method", "HTTP_INVALID_URL"],
	["query", "HTTP_INVALID_URL"],
	["requestTarget", "HTTP_INVALID_URL"],
	["pathAsIs", "HTTP_INVALID_URL"],
	["poll", "HTTP_INVALID_URL"],
	["pages", "HTTP_INVALID_URL"],
	["each", "HTTP_INVALID_URL"],
	["chain", "HTTP_INVALID_URL"],
	["expect", "HTTP_INVALID_URL"],
	["redirect", "HTTP_INVALID_URL"],
	["headers", "HTTP_INVALID_HEADERS"],
	["body", "HTTP_INVALID_BODY"],
	["auth", "HTTP_INVALID_AUTH"],
	["session", "HTTP_INVALID_AUTH"],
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
	readonly #unknown: string[];

	/** `unknown` is for a call that is checked as it was typed. It has the paths of the fields that have no value yet. */
	constructor(unknown: string[] = []) {
		this.#unknown = unknown;
	}

	/** Whether all of this field, or of this group, has its real value. */
	knows(path: string): boolean {
		return !this.#unknown.some((each) => each === path || each.startsWith(`${path}.`) || each.startsWith(`${path}[`));
	}

	/** Returns nothing, so that a check can end with `return issues.add(…)`. */
	add(path: string, message: string, code?: ErrorCode): undefined {
		const field = path.replace(/^chain\[\d+\]\./, "").split(/[.[]/, 1)[0] ?? "";
		this.list.push({ code: code ?? CODE_OF_FIELD.get(field) ?? "HTTP_UNSUPPORTED_CAPABILITY", path, message });
	}

	addIfAny(path: string, message: string | undefined): void {
		if (message !== undefined) this.add(path, message);
	}

	/** For a fault that several fields can share, such as one placeholder that is used in each. */
	addOnce(path: string, message: string | undefined): void {
		if (!this.list.some((issue) => issue.message === message)) this.addIfAny(path, message);
	}

	unsupported(path: string, reason: string): undefined {
		this.add(path, reason, "HTTP_UNSUPPORTED_CAPABILITY");
	}

	checkRange(path: string, value: number | undefined, least: number, most = Number.MAX_SAFE_INTEGER): void {
		if (value !== undefined && value < least) this.add(path, `must be at least ${least}`);
		if (value !== undefined && value > most) this.add(path, `must be at most ${most}`);
	}

	/** Runs a step that reads a field and reports its fault by throwing. It is skipped if the field has no value yet. */
	attempt<T>(path: string, step: () => T, code?: ErrorCode): T | undefined {
		if (!this.knows(path)) return undefined;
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
