import { mergeCookies } from "../../cookie-store.ts";
import { keyOf, type StoredCookie } from "../../cookies/netscape-file.ts";
import type { HttpInput } from "../../input/schema.ts";
import { jsonEscape } from "../../support/text.ts";
import { asHidden, type Secret } from "../needles.ts";
import type { SessionState } from "../session-file.ts";
import { credentialsIn, hasCookies, overlay, toKeep } from "./kept-input.ts";
import type { Session } from "./session.ts";

const MAX_LOGINS = 20;

/**
 * What one call leaves in its session. `isLate` says that the call has given up its place in the queue, so that what
 * later calls have stored since then wins.
 */
export class Visit {
	/** The session as it was when the call began. */
	readonly before: SessionState | undefined;
	/** The cookies that this call has stored. */
	readonly newCookies: StoredCookie[] = [];
	readonly #session: Session;
	readonly #given: HttpInput;
	readonly #hidden: string[];
	#isAuthRejected = false;

	/** `given` has its secrets by name, and its job's values filled in. `hidden` are those of the values that are secret. */
	constructor(session: Session, given: HttpInput, hidden: string[] = []) {
		this.before = session.state;
		this.#session = session;
		// An API keeps only the names of its captures.
		this.#given = session.api ? { url: given.url, secrets: given.secrets?.filter(({ capture }) => capture) } : given;
		this.#hidden = hidden;
	}

	/** Whether the call gave new credentials that the session did not take. Later writes would then act as the old user. */
	get isNewAuthRefused(): boolean {
		return this.#isAuthRejected || this.#changesAuth(this.#session.state);
	}

	/** The values of earlier jobs that the session sends as credentials. */
	get keptSecrets(): Secret[] {
		return (this.before?.hidden ?? []).map(asHidden);
	}

	authUses(secretName: string): boolean {
		return credentialsIn(this.before?.input ?? {}).includes(`{{${secretName}}}`);
	}

	keepCookies(origin: string, cookies: StoredCookie[], isLate: boolean): void {
		const valuesOf = (list: StoredCookie[]) => new Map(mergeCookies(list).map((each) => [keyOf(each), each.value]));
		const expected = valuesOf([...(this.before?.cookies ?? []), ...this.newCookies]);
		this.#session.update(origin, (current) => {
			const held = valuesOf(current.cookies);
			const fresh = cookies.filter((each) => !isLate || held.get(keyOf(each)) === expected.get(keyOf(each)));
			return { cookies: mergeCookies(current.cookies, fresh) };
		});
		this.newCookies.push(...cookies);
	}

	/**
	 * Keeps what the call gave, except that auth which got a 401 or 403 does not replace the session's.
	 * `replaced` are the session's cookies in whose place the call sent its own.
	 */
	keepInput(
		origin: string,
		{
			status,
			replaced = [],
			isLate,
		}: { status?: number | undefined; replaced?: StoredCookie[]; isLate?: boolean } = {},
	): { isOldAuthKept: boolean } {
		const hasAuth = (state: SessionState | undefined) => credentialsIn(state?.input ?? {}) !== credentialsIn({});
		this.#isAuthRejected = (status === 401 || status === 403) && this.#changesAuth(this.#session.state);
		const isOldAuthKept = this.#isAuthRejected && hasAuth(this.#session.state);
		this.#session.update(origin, (current) => {
			const given = toKeep(this.#given, current.input);
			if ((this.#isAuthRejected || isLate) && hasAuth(current))
				return { input: overlay({ secrets: given.secrets, connection: given.connection }, current.input) };
			const isReplaced = (cookie: StoredCookie) =>
				hasCookies(given) && replaced.some((each) => keyOf(each) === keyOf(cookie) && each.value === cookie.value);
			const input = overlay(current.input, given);
			const hidden = [...new Set([...(current.hidden ?? []), ...this.#hidden])].filter((value) =>
				JSON.stringify(input).includes(jsonEscape(value)),
			);
			const cookies = current.cookies.filter((each) => !isReplaced(each));
			return { input, cookies, hidden: hidden.length > 0 ? hidden : undefined };
		});
		return { isOldAuthKept };
	}

	keepLogin(origin: string, login: SessionState["logins"][number]): void {
		const isOther = ({ path, name }: typeof login) => path !== login.path || name !== login.name;
		this.#session.update(origin, ({ logins }) => ({ logins: [...logins.filter(isOther), login].slice(-MAX_LOGINS) }));
	}

	#changesAuth({ input = {} }: Partial<SessionState> = {}): boolean {
		return credentialsIn(overlay(input, toKeep(this.#given, input))) !== credentialsIn(input);
	}
}
