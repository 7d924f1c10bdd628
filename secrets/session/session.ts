import type { HttpInput } from "../../input/schema.ts";
import { Fault, messageOf } from "../../support/errors.ts";
import { isUnderBase, urlIn } from "../../support/paths.ts";
import type { Api } from "../../support/settings-types.ts";
import { isPathUrl, urlOf } from "../../support/url.ts";
import type { SessionFile, SessionState } from "../session-file.ts";
import type { Store } from "../store.ts";
import { withKeptInput } from "./kept-input.ts";

/** What was stored for an API is not used once the API has moved to another origin, or is gone. */
function usable(stored: SessionState | undefined, api: Api | undefined): SessionState | undefined {
	if (!api) return stored?.isOfApi ? undefined : stored;
	const { origin } = api.base.site;
	return stored?.isOfApi && stored.origin === origin
		? stored
		: { origin, input: {}, cookies: [], logins: [], isOfApi: true };
}

interface Parts {
	name?: string;
	api?: Api;
	state?: SessionState;
	file?: SessionFile;
	/** All of the user's APIs, since a name that is unknown may be meant as one of them. */
	apis?: Api[];
}

/**
 * A session as one job sees it. It is read once, and from then on holds only the job's own changes, so that another
 * process cannot change its user halfway. Each change is also made to the file, if it has one.
 */
export class Session {
	/** A chain's own session has none. */
	readonly name: string | undefined;
	readonly api: Api | undefined;
	#state: SessionState | undefined;
	readonly #file: SessionFile | undefined;
	readonly #apis: Api[];

	constructor({ name, api, state, file, apis = [] }: Parts = {}) {
		this.#apis = apis;
		this.name = name;
		this.api = api;
		this.#state = state;
		this.#file = file;
	}

	/** Reads a session, or the user's API of that name. Throws with the reason if it cannot be used. */
	static open(name: string, store: Store, apis: Api[]): Session {
		const [file, api] = [store.session(name), apis.find((each) => each.name === name)];
		const stored = file.read();
		if (api && stored && !stored.isOfApi)
			throw new Error(
				`${name} is one of the user's APIs, and this project has an older session of that name; ask the user to run /http clean ${name}, or pi-http clean ${name}`,
			);
		return new Session({ name, api, apis, file, state: usable(stored, api) });
	}

	/** A copy whose changes are not stored. */
	inMemory(): Session {
		return new Session({ name: this.name, api: this.api, apis: this.#apis, state: this.#state });
	}

	/** Nothing until its first call has got a response. */
	get state(): SessionState | undefined {
		return this.#state;
	}

	/** Gives the call with all that the session adds. Throws with the reason if the call cannot use it. */
	applyTo(given: HttpInput): HttpInput {
		if (!this.#state && isPathUrl(given.url)) {
			const names = this.#apis.map(({ name }) => name).join(", ");
			throw new Error(
				`${this.#label} does not exist yet; its first call needs a whole URL${names && `. The user's APIs are ${names}`}`,
			);
		}
		return withKeptInput(
			{ ...given, url: this.urlOf(given.url), ...(this.name && { session: this.name }) },
			this.#state,
		);
	}

	/** The whole URL that a `/path` stands for. Any other URL stays as it is. */
	urlOf(url: string): string {
		if (!this.#state || !isPathUrl(url)) return url;
		return this.api ? urlIn(this.api, url) : this.#state.origin + url;
	}

	/** Whether a URL that names no session belongs in this one. */
	covers(url: string): boolean {
		const parsed = urlOf(url);
		if (!parsed) return false;
		return this.api ? isUnderBase(this.api, parsed) : parsed.site.origin === this.#state?.origin;
	}

	/** `change` is applied to this job's state and to the file's, which may differ. */
	update(origin: string, change: (current: SessionState) => Partial<SessionState>): void {
		const changed = (current: SessionState = { origin, input: {}, cookies: [], logins: [] }) => {
			if (current.origin !== origin) throw new Error(`it is now bound to ${current.origin}`);
			return { ...current, ...change(current) };
		};
		try {
			const state = changed(this.#state);
			// An API exists without a file, so most need none.
			if (this.api && JSON.stringify(state) === JSON.stringify(this.#state)) return;
			this.#file?.update((stored) => changed(usable(stored, this.api)));
			this.#state = state;
		} catch (cause) {
			throw new Fault("HTTP_INVALID_AUTH", `session ${this.#label} was not saved: ${messageOf(cause)}`, { cause });
		}
	}

	get #label(): string {
		return this.name ?? "the chain's session";
	}
}
