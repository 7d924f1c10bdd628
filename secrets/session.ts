import { setImmediate as nextTurn } from "node:timers/promises";
import { mergeCookies, type SessionCookies } from "../cookie-store.ts";
import { keyOf, type StoredCookie } from "../cookies/netscape-file.ts";
import type { HttpInput, SecretInput } from "../input/schema.ts";
import type { Pair } from "../request-types.ts";
import { waitForOtherCall } from "../support/deadline.ts";
import { Fault, messageOf } from "../support/errors.ts";
import { headerValues, isNamed } from "../support/headers.ts";
import { isFileUrl } from "../support/url.ts";
import { namesIn } from "./placeholders.ts";
import { formatSession, type KeptInput, readSession, type SessionState, writeSession } from "./session-file.ts";

/** The calls that are making a session, by its project and name. */
const makers = new Map<string, Promise<void>>();

const isPath = (url: string) => /^\/(?!\/)/.test(url);

/** One call's hold on a named session. Always end with `close`. */
export class Session {
	readonly #cwd: string;
	readonly #name: string;
	readonly #given: HttpInput;
	#state: SessionState | undefined;
	#endMaking: (() => void) | undefined;

	constructor(cwd: string, name: string, given: HttpInput) {
		this.#cwd = cwd;
		this.#name = name;
		this.#given = given;
	}

	/** `filled` is the call's input with what the session adds, and with its secrets' values. */
	cookiesFor(filled: HttpInput): SessionCookies {
		const { cookies, headers } = this.#given;
		const ownLines = [
			...(cookies?.value === undefined ? [] : [filled.cookies?.value ?? ""]),
			...(hasCookies({ headers }) ? headerValues(filled.headers ?? [], "cookie") : []),
		];
		return { jar: this.#state?.cookies ?? [], ownLines };
	}

	get origin(): string | undefined {
		return this.#state?.origin;
	}

	/** The session's secrets that the call does not declare itself. */
	get lentSecrets(): SecretInput[] {
		return without(this.#state?.input.secrets, this.#given.secrets);
	}

	/** Gives the call's input with what the session adds. Throws with the reason when the session cannot be used. */
	async open(signal: AbortSignal): Promise<HttpInput> {
		if (!/^[\w-]{1,64}$/.test(this.#name)) throw new Error("must be 1 to 64 letters, digits, _ and -");
		const key = `${this.#cwd}\0${this.#name}`;
		const { url, tls, cookies, secrets, timeoutMs } = this.#given;
		this.#state = readSession(this.#cwd, this.#name);
		// The call that makes it may come later in the same batch.
		if (!this.#state && isPath(url)) await nextTurn();
		for (let maker = makers.get(key); maker; maker = makers.get(key)) {
			await waitForOtherCall(maker, `the call that makes session ${this.#name}`, timeoutMs, signal);
			this.#state = readSession(this.#cwd, this.#name);
		}
		// A saved body is read with the session's secrets hidden, and nothing else of it.
		if (isFileUrl(url)) return this.#given;
		if (!this.#state) {
			if (isPath(url)) throw new Error(`${this.#name} does not exist yet; its first call needs a whole URL`);
			const { promise, resolve } = Promise.withResolvers<void>();
			makers.set(key, promise);
			this.#endMaking = () => makers.delete(key) && resolve();
			return this.#given;
		}
		const kept = overlay(this.#state.input, this.#given);
		return {
			...this.#given,
			...kept,
			url: isPath(url) ? this.#state.origin + url : url,
			tls: { ...kept.tls, ...tls },
			cookies: { ...kept.cookies, ...cookies },
			secrets: withSources(secrets, this.#state.input.secrets),
		};
	}

	readAgain(): void {
		this.#state &&= readSession(this.#cwd, this.#name);
	}

	whyNotTo(origin: string): string | undefined {
		const bound = this.#state?.origin ?? origin;
		return bound === origin ? undefined : `${this.#name} is bound to ${bound}; use a new name for ${origin}`;
	}

	/** Applies what this call gave and got to what the session holds by now, so that parallel calls lose nothing. */
	keep(origin: string, cookies: StoredCookie[], replaced: StoredCookie[] = []): void {
		try {
			const current = readSession(this.#cwd, this.#name);
			if (current && current.origin !== origin) throw new Error(`it is now bound to ${current.origin}`);
			const given = toKeep(this.#given, current?.input.secrets ?? []);
			const isReplaced = (cookie: StoredCookie) =>
				hasCookies(given) && replaced.some((each) => keyOf(each) === keyOf(cookie) && each.value === cookie.value);
			const older = (current?.cookies ?? []).filter((cookie) => !isReplaced(cookie));
			const state = { origin, input: overlay(current?.input ?? {}, given), cookies: mergeCookies(older, cookies) };
			if (formatSession(state) !== formatSession(current)) writeSession(this.#cwd, this.#name, state);
		} catch (cause) {
			throw new Fault("HTTP_INVALID_AUTH", `session ${this.#name} was not saved: ${messageOf(cause)}`, { cause });
		}
	}

	close(): void {
		this.#endMaking?.();
	}
}

const without = <Item extends { name: string }>(
	items: Item[] = [],
	replacements: { name: string }[] = [],
	normal = (name: string) => name,
) => items.filter(({ name }) => !replacements.some((each) => normal(each.name) === normal(name)));

/** Naming one of the session's secrets again does not change where it comes from. */
const withSources = (given: SecretInput[] = [], kept: SecretInput[] = []) =>
	given.map((each) => (Object.keys(each).length === 1 && kept.find(({ name }) => name === each.name)) || each);

const hasCookies = ({ cookies, headers = [] }: KeptInput) =>
	cookies?.value !== undefined || headers.some((header) => isNamed(header, "cookie"));

const isAuthorization = (header: Pair) => isNamed(header, "authorization");

/** Secrets and headers merge by name, and the rest replaces. `auth` and an Authorization header replace each other. */
function overlay(kept: KeptInput, given: KeptInput): KeptInput {
	const { insecure: _thisCallOnly, ...tls } = given.tls ?? {};
	const { connectTimeoutMs: _isNoRoute, ...routing } = given.connection ?? {};
	const keptHeaders = without(kept.headers, given.headers, (name) => name.toLowerCase());
	const headers = [
		...keptHeaders.filter((header) => !given.auth || !isAuthorization(header)),
		...(given.headers ?? []),
	];
	const secrets = [...without(kept.secrets, given.secrets), ...(given.secrets ?? [])];
	return {
		auth: given.auth ?? (given.headers?.some(isAuthorization) ? undefined : kept.auth),
		secrets: secrets.length > 0 ? secrets : undefined,
		headers: headers.length > 0 ? headers : undefined,
		tls: Object.keys(tls).length > 0 ? tls : kept.tls,
		// Asking for more time must not drop a proxy.
		connection:
			Object.keys(routing).length > 0
				? given.connection
				: (kept.connection ?? given.connection) && { ...kept.connection, ...given.connection },
		cookies: given.cookies?.value ? { value: given.cookies.value } : kept.cookies,
	};
}

function toKeep(given: HttpInput, keptSecrets: SecretInput[]): KeptInput {
	const secrets = withSources(given.secrets, keptSecrets)
		.filter(({ encoding }) => !encoding)
		.map(({ capture, ...source }) => source);
	const holdsSecret = (text?: string) =>
		namesIn(text).some((name) => [...secrets, ...keptSecrets].some((each) => each.name === name));
	return {
		...given,
		secrets,
		headers: given.headers?.filter((header) => isAuthorization(header) || holdsSecret(header.value)),
		cookies: holdsSecret(given.cookies?.value) ? given.cookies : undefined,
	};
}
