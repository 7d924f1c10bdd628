import { originPartOf } from "../input/placeholders.ts";
import type { HttpInput } from "../input/schema.ts";
import type { Values } from "../input/values.ts";
import type { CallContext } from "../request/context.ts";
import { Filler } from "../request/fill.ts";
import type { Handover, JobContext } from "../request/job-context.ts";
import type { LoadedSecret } from "../secrets/load.ts";
import type { Secret } from "../secrets/needles.ts";
import type { SessionSlot, SessionState } from "../secrets/session-file.ts";
import { orUndefined } from "../support/errors.ts";
import { Issues } from "../support/issues.ts";
import { isFileUrl, isPathUrl, siteOf } from "../support/url.ts";

export const MAX_ITEMS = 1000;

/** One for each call of a chain. An `each` whose cookie or file changes with every row would otherwise grow without end. */
const MOST_VALUES_OF_A_NAME = 21;

/** A session that is written to no file. */
export function sessionInMemory(name: string, start?: SessionState): SessionSlot {
	let state = start;
	return {
		name,
		read: () => state,
		update(change) {
			state = change(state);
			return state;
		},
	};
}

/** What one request of a job passes on to the next: its session, its secrets and its origin. */
export class JobState {
	secrets: LoadedSecret[] = [];
	readonly #context: CallContext;
	readonly #openSession: (name: string) => SessionSlot;
	/** If a chain's first call names no session, the chain has this one. */
	readonly #ownSession: SessionSlot | undefined;
	/** The sessions that the job has used, with the most recent last. */
	#sessions: SessionSlot[] = [];
	/** The session that a file:// call named. If it is new, the next request starts it. */
	#namedByFile: SessionSlot | undefined;
	#toHide: Secret[] = [];
	readonly #origins = new Map<string, boolean>();

	constructor(
		context: CallContext,
		calls: HttpInput[],
		openSession = (name: string): SessionSlot => context.store.session(name),
	) {
		this.#context = context;
		this.#openSession = openSession;
		this.#ownSession = calls.length > 1 && !calls[0]?.session ? sessionInMemory("the chain's session") : undefined;
	}

	/** Chooses the request's session. Gives the input with that session's name, and the request's context. */
	async enter(given: HttpInput, values: Values): Promise<{ input: HttpInput; job: JobContext }> {
		const shared = {
			values,
			earlierSecrets: this.secrets,
			toHide: this.#toHide,
			origins: this.#origins,
			session: undefined,
			isBrief: false,
			isRow: values.item !== undefined,
		};
		const session = given.session ? this.#openSession(given.session) : await this.#sessionFor(given, shared);
		if (given.session) this.#namedByFile = isFileUrl(given.url) ? session : undefined;
		const input = session && session !== this.#ownSession ? { ...given, session: session.name } : given;
		return { input, job: { ...shared, session } };
	}

	leave({ session }: JobContext, { secrets, toHide }: Omit<Handover, "output">): void {
		if (session) this.#sessions = [...this.#sessions.filter(({ name }) => name !== session.name), session];
		// A secret that is declared again replaces itself, and a row's base64 file the one of the row before.
		const keyOf = ({ name, isLent, origin, declaration: { encoding, ...source } }: LoadedSecret) =>
			JSON.stringify([name, isLent, origin, encoding ?? source]);
		const fresh = secrets.filter((secret) => !this.secrets.includes(secret));
		const replaced = new Set(fresh.filter(({ isCaptured }) => !isCaptured).map(keyOf));
		const isRepeated = (old: LoadedSecret) =>
			fresh.some((secret) => secret.value === old.value && keyOf(secret) === keyOf(old));
		this.secrets = [...this.secrets.filter((old) => !replaced.has(keyOf(old)) && !isRepeated(old)), ...fresh];
		const all = new Map([...this.#toHide, ...toHide].map((secret) => [secret.value, secret]));
		this.#toHide = [...Map.groupBy(all.values(), ({ name, label }) => label ?? name).values()].flatMap((values) =>
			values.slice(-MOST_VALUES_OF_A_NAME),
		);
	}

	/**
	 * The session for a call that names none: the one that the chain last used at the call's origin. For a `/path` URL it
	 * is the one that the chain last used anywhere.
	 */
	async #sessionFor(given: HttpInput, job: JobContext): Promise<SessionSlot | undefined> {
		if (isFileUrl(given.url)) return undefined;
		if (this.#namedByFile && !orUndefined(() => this.#namedByFile?.read())) return this.#namedByFile;
		if (this.#sessions.length === 0) return isPathUrl(given.url) ? undefined : this.#ownSession;
		let url = originPartOf(given.url) || given.url;
		if (url.includes("{{")) {
			// A fault here is met again, and reported, when the request itself is prepared.
			const filler = new Filler(
				{ ...this.#context, job },
				{ url, secrets: given.secrets?.filter(({ name }) => url.includes(name)) },
				[],
			);
			url = await filler.fill({}, new Issues(), this.#context.signal ?? new AbortController().signal).then(
				(filled) => filled.url,
				() => url,
			);
		}
		// A placeholder that is still there can only be one that a session lends.
		if (isPathUrl(url) || url.startsWith("{{")) return this.#sessions.at(-1);
		const origin = siteOf(url)?.origin;
		return this.#sessions.findLast((session) => orUndefined(() => session.read()?.origin) === origin);
	}
}
