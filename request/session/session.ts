import { mergeCookies, type SessionCookies } from "../../cookie-store.ts";
import { keyOf, type StoredCookie } from "../../cookies/netscape-file.ts";
import type { HttpInput, SecretInput } from "../../input/schema.ts";
import type { SessionSlot, SessionState } from "../../secrets/session-file.ts";
import { Fault, messageOf } from "../../support/errors.ts";
import { headerValues } from "../../support/headers.ts";
import { isFileUrl, isPathUrl } from "../../support/url.ts";
import { credentialsIn, hasCookies, overlay, toKeep, withoutAuth, withSources } from "./kept-input.ts";

const MAX_LOGINS = 20;

/** One call's use of a session: what the session adds to the call, and what the call leaves in the session. */
export class Session {
	readonly #file: SessionSlot;
	readonly #given: HttpInput;
	/** As it was when the call's turn came. */
	state: SessionState | undefined;
	/** The cookies that this call has stored. */
	readonly newCookies: StoredCookie[] = [];
	/** Set once the call has given up its place in the queue. From then on, what later calls have stored wins. */
	hasLeftQueue = false;
	#isAuthRejected = false;
	/** The input that the session will store. In a job, values such as `{{1}}` are already filled in. */
	inputToKeep: HttpInput;

	constructor(file: SessionSlot, given: HttpInput) {
		this.#file = file;
		this.#given = given;
		this.inputToKeep = given;
	}

	/** Gives the call's input with what the session adds. Throws with the reason when the session cannot be used. */
	open(): HttpInput {
		const given = this.#given;
		const { url, auth, tls, cookies, secrets } = given;
		this.state = this.#file.read();
		if (!this.state && isPathUrl(url))
			throw new Error(`${this.#file.name} does not exist yet; its first call needs a whole URL`);
		if (!this.state || isFileUrl(url)) return given;
		const { origin, input } = this.state;
		const merged = overlay(auth?.type === "none" ? withoutAuth(input) : input, given);
		return {
			...given,
			...merged,
			url: isPathUrl(url) ? origin + url : url,
			tls: { ...merged.tls, ...tls },
			cookies: { ...merged.cookies, ...cookies },
			secrets: withSources(secrets, input.secrets),
		};
	}

	/** The session's secrets that the call does not declare itself. */
	get lentSecrets(): SecretInput[] {
		const isDeclared = ({ name }: SecretInput) => this.#given.secrets?.some((each) => each.name === name);
		return this.state?.input.secrets?.filter((each) => !isDeclared(each)) ?? [];
	}

	/** `filled` is the input that `open` gave, with the values of its secrets. */
	cookiesFor(filled: HttpInput): SessionCookies {
		const { cookies, headers } = this.#given;
		const ownLines = [
			...(cookies?.value === undefined ? [] : [filled.cookies?.value ?? ""]),
			...(hasCookies({ headers }) ? headerValues(filled.headers ?? [], "cookie") : []),
		];
		return { jar: this.state?.cookies ?? [], ownLines };
	}

	/**
	 * Whether the call gave new credentials that the session did not take. Later writes would then act as the old user.
	 */
	get isNewAuthRefused(): boolean {
		try {
			return this.#isAuthRejected || this.#changesAuth(this.#file.read());
		} catch {
			return true;
		}
	}

	authUses(secretName: string): boolean {
		return credentialsIn(this.state?.input ?? {}).includes(`{{${secretName}}}`);
	}

	keepCookies(origin: string, cookies: StoredCookie[]): void {
		const valuesOf = (list: StoredCookie[]) => new Map(mergeCookies(list).map((each) => [keyOf(each), each.value]));
		const expected = valuesOf([...(this.state?.cookies ?? []), ...this.newCookies]);
		this.#update(origin, (current) => {
			const held = valuesOf(current.cookies);
			const fresh = cookies.filter((each) => !this.hasLeftQueue || held.get(keyOf(each)) === expected.get(keyOf(each)));
			return { cookies: mergeCookies(current.cookies, fresh) };
		});
		this.newCookies.push(...cookies);
	}

	/**
	 * Keeps what the call gave, except that auth which got a 401 or 403 does not replace the session's.
	 * `replaced` are the session's cookies in whose place the call sent its own.
	 */
	keepInput(origin: string, status: number | undefined, replaced: StoredCookie[]): { isOldAuthKept: boolean } {
		let isOldAuthKept = false;
		this.#update(origin, (current) => {
			const given = toKeep(this.inputToKeep, current.input);
			this.#isAuthRejected = (status === 401 || status === 403) && this.#changesAuth(current);
			const hasAuth = credentialsIn(current.input) !== credentialsIn({});
			isOldAuthKept = this.#isAuthRejected && hasAuth;
			if (isOldAuthKept || (this.hasLeftQueue && hasAuth))
				return { input: overlay({ secrets: given.secrets, connection: given.connection }, current.input) };
			const isReplaced = (cookie: StoredCookie) =>
				hasCookies(given) && replaced.some((each) => keyOf(each) === keyOf(cookie) && each.value === cookie.value);
			return { input: overlay(current.input, given), cookies: current.cookies.filter((each) => !isReplaced(each)) };
		});
		return { isOldAuthKept };
	}

	keepLogin(origin: string, login: SessionState["logins"][number]): void {
		const isOther = ({ path, name }: typeof login) => path !== login.path || name !== login.name;
		this.#update(origin, ({ logins }) => ({ logins: [...logins.filter(isOther), login].slice(-MAX_LOGINS) }));
	}

	#changesAuth({ input = {} }: Partial<SessionState> = {}): boolean {
		return credentialsIn(overlay(input, toKeep(this.inputToKeep, input))) !== credentialsIn(input);
	}

	/** Synchronous, so that no parallel call can write between our read and our write. */
	#update(origin: string, change: (current: SessionState) => Partial<SessionState>): void {
		try {
			this.#file.update((current = { origin, input: {}, cookies: [], logins: [] }) => {
				if (current.origin !== origin) throw new Error(`it is now bound to ${current.origin}`);
				return { ...current, ...change(current) };
			});
		} catch (cause) {
			throw new Fault("HTTP_INVALID_AUTH", `session ${this.#file.name} was not saved: ${messageOf(cause)}`, { cause });
		}
	}
}
