import type { HttpInput } from "../input/schema.ts";

/** A call that is to capture, from its start to its end. */
export interface PendingCapture {
	cwd: string;
	names: string[];
	/** Once it is known. */
	origin?: string | undefined;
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
	readonly #end: () => void;

	constructor(cwd: string, input: HttpInput) {
		const { promise, resolve } = Promise.withResolvers<void>();
		this.earlier = [...pending].filter((call) => call.cwd === cwd);
		this.own = { cwd, names: capturesOf(input).map(({ name }) => name), ended: promise };
		this.#end = resolve;
		if (this.own.names.length > 0) pending.add(this.own);
	}

	leave(): void {
		pending.delete(this.own);
		this.#end();
	}
}
