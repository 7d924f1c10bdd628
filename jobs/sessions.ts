import type { HttpInput } from "../input/schema.ts";
import { Session } from "../secrets/session/session.ts";
import { memoized } from "../support/memoized.ts";
import { isFileUrl, isPathUrl } from "../support/url.ts";

/** The sessions of one job, and which of them each call runs in. */
export class Sessions {
	/** Each is opened once. Throws with the reason if its file cannot be read. */
	readonly named: (name: string) => Session;
	/** If a chain's first call names no session, the chain has this one. */
	readonly #own: Session | undefined;
	/** Those that the job has used, with the most recent last. */
	#used: Session[] = [];
	/** The session that a file:// call named. If it is new, the next request starts it. */
	#namedByFile: Session | undefined;

	constructor(calls: HttpInput[], open: (name: string) => Session) {
		this.named = memoized(open);
		this.#own = calls.length > 1 && !calls[0]?.session ? new Session() : undefined;
	}

	/** Whether the choice for this call depends on where it goes. */
	needsOriginOf({ session, url }: HttpInput): boolean {
		return !session && !isFileUrl(url) && !isPathUrl(url) && this.#used.length > 0;
	}

	/**
	 * A call that names no session gets the one that the job last used at its origin. With no `belongsIn`, as for a
	 * `/path`, it gets the one that the job last used anywhere.
	 */
	choose(given: HttpInput, belongsIn?: (session: Session) => boolean): Session | undefined {
		const session = given.session ? this.named(given.session) : this.#latestFor(given, belongsIn);
		if (given.session) this.#namedByFile = isFileUrl(given.url) ? session : undefined;
		if (session) this.#used = [...this.#used.filter((each) => each !== session), session];
		return session;
	}

	#latestFor({ url }: HttpInput, belongsIn?: (session: Session) => boolean): Session | undefined {
		if (isFileUrl(url)) return undefined;
		if (this.#namedByFile && !this.#namedByFile.state) return this.#namedByFile;
		if (this.#used.length === 0) return isPathUrl(url) ? undefined : this.#own;
		return belongsIn ? this.#used.findLast(belongsIn) : this.#used.at(-1);
	}
}
