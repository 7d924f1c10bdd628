import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import type { StoredCookie } from "../cookies/netscape-file.ts";
import { checkInput } from "../input/read.ts";
import type { HttpInput } from "../input/schema.ts";
import { messageOf } from "../support/errors.ts";
import { findProjectFile, saveProjectFile, withProjectLock } from "../support/results-folder.ts";

const VERSION = 1;

/** The fields of a call that a session keeps. They hold placeholders, not values. */
export type KeptInput = Pick<HttpInput, "auth" | "secrets" | "headers" | "tls" | "connection" | "cookies">;

export interface SessionState {
	origin: string;
	input: KeptInput;
	cookies: StoredCookie[];
	/** The captures that were made from a POST, by which a repeated login is recognised. `path` is a hash. */
	logins: { path: string; name: string; filter: string }[];
	/** The credentials in `input` that came from a reply, and so have no name. */
	hidden?: string[] | undefined;
	/** Set if it holds only the cookies and captures of one of the user's APIs. */
	isOfApi?: true | undefined;
}

export class SessionFile {
	readonly #cwd: string;
	readonly name: string;

	constructor(cwd: string, name: string) {
		this.#cwd = cwd;
		this.name = name;
	}

	/** A name with capitals gets a hash, so that `API` and `api` are two files on a disk that ignores case. */
	get #fileName(): string {
		const hash = /[A-Z]/.test(this.name) && createHash("sha256").update(this.name).digest("hex").slice(0, 16);
		return `${this.name}${hash ? `.${hash}` : ""}.json`;
	}

	/** 0.3 put no hash in the file's name, and no name inside the file. */
	get path(): string | undefined {
		const find = (fileName: string) => findProjectFile(this.#cwd, "session", fileName);
		return find(this.#fileName) ?? find(`${this.name}.json`);
	}

	/** Gives nothing if the session does not exist. An error names the file, and never quotes it. */
	read(): SessionState | undefined {
		const { path } = this;
		if (!path) return undefined;
		try {
			const stored = JSON.parse(readFileSync(path, "utf8"));
			if (stored.version > VERSION) throw new Error("it is from a later version of the tool");
			return (stored.name ?? this.name) === this.name ? checked(stored) : undefined;
		} catch (error) {
			const reason = error instanceof SyntaxError || error instanceof TypeError ? "it is damaged" : messageOf(error);
			throw new Error(`${path} cannot be read: ${reason}. It is left as it is; use another name, or have it removed`);
		}
	}

	/** Stores what `change` makes of the latest state. It must change nothing itself, and runs again if another process got in first. */
	update(change: (current: SessionState | undefined) => SessionState): void {
		// Most calls change nothing. Taking the lock would touch the folder, and make every process look at its captures anew.
		const seen = this.read();
		const proposed = change(seen);
		if (isSame(proposed, seen)) return;
		withProjectLock(this.#cwd, () => {
			const current = this.read();
			const state = isSame(current, seen) ? proposed : change(current);
			const text = JSON.stringify({ version: VERSION, name: this.name, ...state });
			if (!isSame(state, current)) saveProjectFile(this.#cwd, "session", this.#fileName, text);
		});
	}
}

const isSame = (one: SessionState | undefined, other: SessionState | undefined) =>
	JSON.stringify(one) === JSON.stringify(other);

function checked({
	version,
	origin,
	input,
	cookies,
	logins = [],
	hidden,
	isOfApi,
}: SessionState & { version: number }): SessionState {
	const { input: read, issues } = checkInput({ ...input, url: origin });
	const texts = [
		...cookies.flatMap(({ domain, path, name, value }) => [domain, path, name, value]),
		...(hidden ?? []),
		...logins.flatMap(({ path, name, filter }) => [path, name, filter]),
	];
	const isValid = version === VERSION && issues.list.length === 0 && new URL(origin).origin === origin;
	if (!isValid || texts.some((text) => typeof text !== "string") || cookies.some(({ expires }) => !(expires >= 0)))
		throw new TypeError();
	const { auth, secrets, headers, tls, connection } = read;
	return {
		origin,
		input: { auth, secrets, headers, tls, connection, cookies: read.cookies },
		cookies,
		logins,
		hidden,
		isOfApi,
	};
}
