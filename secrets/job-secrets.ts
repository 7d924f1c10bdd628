import type { LoadedSecret } from "./load.ts";
import type { Secret } from "./needles.ts";
import type { Capture, Owner } from "./store.ts";

/** What a job knows of secrets: those that it has loaded, and all that it must hide. */
export class JobSecrets {
	/** The project's captures when the job began, and its own since. Those that another process makes do not count. */
	captures: Capture[];
	/** Oldest first. */
	loaded: LoadedSecret[] = [];
	readonly #hidden = new Map<string, Secret>();

	constructor(captures: Capture[]) {
		this.captures = captures;
	}

	/** A chain passes on what a call declared or captured, and not what a session only lent to it. */
	get passedOn(): LoadedSecret[] {
		return this.loaded.filter(({ isLent }) => !isLent);
	}

	add(secrets: LoadedSecret[]): void {
		// A secret that is declared again replaces itself, and a row's base64 file the one of the row before.
		const keyOf = ({ name, isLent, origin, declaration: { encoding, ...source } }: LoadedSecret) =>
			JSON.stringify([name, isLent, origin, encoding ?? source]);
		const fresh = secrets.filter((secret) => !this.loaded.includes(secret));
		const isReplaced = (old: LoadedSecret) =>
			fresh.some((secret) => keyOf(secret) === keyOf(old) && (!secret.isCaptured || secret.value === old.value));
		this.loaded = [...this.loaded.filter((old) => !isReplaced(old)), ...fresh];
		this.hide(fresh.flatMap(({ toHide }) => toHide));
	}

	/** With no value, the owner has only tried to capture the name. */
	noteCapture(name: string, { origin, session }: Owner, value?: string): void {
		const old = this.captures.find((each) => each.name === name && each.origin === origin && each.session === session);
		const capture = { name, origin, session, value: value ?? old?.value, path: old?.path ?? "" };
		this.captures = [capture, ...this.captures.filter((each) => each !== old)];
	}

	hide(secrets: Secret[]): void {
		for (const secret of secrets) this.#hidden.set(JSON.stringify(secret), secret);
	}

	get allHidden(): Secret[] {
		return [...this.#hidden.values()];
	}
}
