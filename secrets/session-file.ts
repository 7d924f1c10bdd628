import { readFileSync } from "node:fs";
import type { StoredCookie } from "../cookies/netscape-file.ts";
import { checkInput } from "../input/read.ts";
import type { HttpInput } from "../input/schema.ts";
import { messageOf } from "../support/errors.ts";
import { findProjectFile, listProjectFiles, saveProjectFile } from "../support/results-folder.ts";

const VERSION = 1;

/** The fields of a call that a session keeps, with placeholders and not values. */
export type KeptInput = Pick<HttpInput, "auth" | "secrets" | "headers" | "tls" | "connection" | "cookies">;

export interface SessionState {
	origin: string;
	input: KeptInput;
	cookies: StoredCookie[];
}

/** Gives nothing for a session that does not exist. Throws with the file's path, and never with its text. */
export function readSession(cwd: string, name: string): SessionState | undefined {
	const path = findProjectFile(cwd, "session", `${name}.json`);
	if (!path) return undefined;
	try {
		return parse(readFileSync(path, "utf8"));
	} catch (error) {
		const reason = error instanceof SyntaxError || error instanceof TypeError ? "it is damaged" : messageOf(error);
		throw new Error(`${path} cannot be read: ${reason}. It is left as it is; use another name, or have it removed`);
	}
}

function parse(text: string): SessionState {
	const { version, origin, input, cookies } = JSON.parse(text);
	if (version > VERSION) throw new Error("it is from a later version of the tool");
	const { input: checked, issues } = checkInput({ ...input, url: origin });
	const isValid = version === VERSION && issues.list.length === 0 && new URL(origin).origin === origin;
	if (!isValid || !cookies.every(isCookie)) throw new TypeError();
	const { auth, secrets, headers, tls, connection, cookies: given } = checked;
	return { origin, input: { auth, secrets, headers, tls, connection, cookies: given }, cookies };
}

const isCookie = ({ domain, path, name, value, expires }: StoredCookie) =>
	[domain, path, name, value].every((text) => typeof text === "string") && typeof expires === "number";

export const formatSession = (state: SessionState | undefined) => JSON.stringify({ version: VERSION, ...state });

export function writeSession(cwd: string, name: string, state: SessionState): void {
	saveProjectFile(cwd, "session", `${name}.json`, formatSession(state));
}

export function listSessions(cwd: string): { name: string; origin: string }[] {
	return listProjectFiles(cwd, "session").map((file) => {
		const name = file.name.replace(/\.json$/, "");
		try {
			return { name, origin: readSession(cwd, name)?.origin ?? "" };
		} catch {
			return { name, origin: "unreadable" };
		}
	});
}
