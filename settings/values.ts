// The kinds of value that the settings hold. Each reader throws with the key and the right form.
import { homedir } from "node:os";
import { resolve } from "node:path";
import { messageOf } from "../support/errors.ts";
import { parseHostRules } from "../support/host-rules.ts";
import type { HostRule } from "../support/settings-types.ts";

export const HOSTS_FORM = 'a list of hosts, such as ["api.example.com", ".example.org", "localhost:3000"]';

/** People write this file, and they expect ~ to work. */
const pathFrom = (folder: string, typed: string) => resolve(folder, typed.replace(/^~(?=$|[/\\])/, homedir));

/** A later error would quote the path, so a key that was pasted in its place is refused here. */
export function pathAt(key: string, typed: string, folder: string): string {
	if (/-----BEGIN|[\r\n]/.test(typed)) throw new Error(`${key} must be the path of a file, and not its contents`);
	return pathFrom(folder, typed);
}

export function pathsAt(key: string, value: unknown, folder: string): string[] {
	const entries = [value].flat();
	if (!entries.every((entry) => typeof entry === "string" && entry.trim() !== ""))
		throw new Error(`${key} must be a list of paths, such as ["~/Downloads"]`);
	return entries.map((entry) => pathFrom(folder, String(entry)));
}

export function objectAt(key: string, value: unknown, allowed?: string[]): Record<string, unknown> {
	if (typeof value !== "object" || value === null || Array.isArray(value)) throw new Error(`${key} must be an object`);
	const unknown = allowed && Object.keys(value).find((name) => !allowed.includes(name));
	if (unknown !== undefined)
		throw new Error(`${key} has the unknown key "${unknown}"; it takes ${allowed?.join(", ")}`);
	return { ...value };
}

export function hostsAt(key: string, value: unknown): HostRule[] {
	const entries = [value].flat();
	if (!entries.every((entry) => typeof entry === "string")) throw new Error(`${key} must be ${HOSTS_FORM}`);
	try {
		return entries.flatMap(parseHostRules);
	} catch (error) {
		throw new Error(`${key} ${messageOf(error)}`);
	}
}

export function textAt(key: string, value: unknown): string {
	if (typeof value !== "string" || value.trim() === "") throw new Error(`${key} must be a string`);
	return value;
}

export function flagAt(key: string, value: unknown): boolean | undefined {
	if (value !== undefined && typeof value !== "boolean") throw new Error(`${key} must be true or false`);
	return value;
}

export function wordAt<Word extends string>(key: string, value: unknown, words: readonly Word[]): Word | undefined {
	const word = words.find((each) => each === value);
	if (word !== value) throw new Error(`${key} must be one of ${words.join(", ")}`);
	return word;
}
