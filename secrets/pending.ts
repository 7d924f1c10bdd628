import type { HttpInput } from "../input/schema.ts";

/** A call that is to capture, from its start to its end. */
export interface PendingCapture {
	cwd: string;
	names: string[];
	session: string | undefined;
	/** None for a saved body, or for a call that ended before it knew. */
	origin: Promise<string | undefined>;
	ended: Promise<void>;
}

const pending = new Set<PendingCapture>();

export const capturesOf = ({ secrets = [] }: HttpInput) =>
	secrets.flatMap(({ name, capture }) => (capture === undefined ? [] : { name, filter: capture }));

/** A call's place among the calls that capture. Always end with `leave`. */
export class CaptureQueue {
	/** A call waits only for those that began before it, so no two wait for each other. */
	readonly earlier: PendingCapture[];
	readonly own: PendingCapture;
	readonly setOrigin: (origin: string | undefined) => void;
	readonly #end: () => void;

	constructor(cwd: string, input: HttpInput) {
		const [origin, ended] = [Promise.withResolvers<string | undefined>(), Promise.withResolvers<void>()];
		const names = capturesOf(input).map(({ name }) => name);
		this.earlier = [...pending].filter((call) => call.cwd === cwd);
		this.own = { cwd, names, session: input.session, origin: origin.promise, ended: ended.promise };
		this.setOrigin = origin.resolve;
		this.#end = ended.resolve;
		if (names.length > 0) pending.add(this.own);
	}

	/** For the call that makes a session, since the session's other calls wait for it, and later calls may wait for those. */
	leadSession(): void {
		const first = this.earlier.findIndex(({ session }) => session === this.own.session);
		if (first >= 0) this.earlier.length = first;
	}

	leave(): void {
		pending.delete(this.own);
		this.setOrigin(undefined);
		this.#end();
	}
}
