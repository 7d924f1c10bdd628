import type { HttpInput } from "../../input/schema.ts";
import { Fault, messageOf } from "../../support/errors.ts";
import { isPathUrl } from "../../support/url.ts";
import type { SessionFile, SessionState } from "../session-file.ts";
import { withKeptInput } from "./kept-input.ts";

/**
 * A session as one job sees it. It is read once, and from then on holds only the job's own changes, so that another
 * process cannot change its user halfway. Each change is also made to the file, if it has one.
 */
export class Session {
	/** A chain's own session has none. */
	readonly name: string | undefined;
	#state: SessionState | undefined;
	readonly #file: SessionFile | undefined;

	constructor(name?: string, state?: SessionState, file?: SessionFile) {
		this.name = name;
		this.#state = state;
		this.#file = file;
	}

	/** Nothing until its first call has got a response. */
	get state(): SessionState | undefined {
		return this.#state;
	}

	/** Gives the call with all that the session adds. Throws with the reason if the call cannot use it. */
	applyTo(given: HttpInput): HttpInput {
		if (!this.#state && isPathUrl(given.url))
			throw new Error(`${this.#label} does not exist yet; its first call needs a whole URL`);
		return withKeptInput({ ...given, ...(this.name && { session: this.name }) }, this.#state);
	}

	/** `change` is applied to this job's state and to the file's, which may differ. */
	update(origin: string, change: (current: SessionState) => Partial<SessionState>): void {
		const changed = (current: SessionState = { origin, input: {}, cookies: [], logins: [] }) => {
			if (current.origin !== origin) throw new Error(`it is now bound to ${current.origin}`);
			return { ...current, ...change(current) };
		};
		try {
			this.#file?.update(changed);
			this.#state = changed(this.#state);
		} catch (cause) {
			throw new Fault("HTTP_INVALID_AUTH", `session ${this.#label} was not saved: ${messageOf(cause)}`, { cause });
		}
	}

	get #label(): string {
		return this.name ?? "the chain's session";
	}
}
