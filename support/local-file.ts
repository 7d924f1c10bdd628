import {
	accessSync,
	constants,
	lstatSync,
	readFileSync,
	readlinkSync,
	realpathSync,
	type Stats,
	statSync,
} from "node:fs";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { getBOMEncoding, legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { codeOf } from "./errors.ts";

// These run before anything is sent and touch little data, where a call through the thread pool costs ten times the
// work itself. Each throws with the reason when the file will not do.

/** Refuses folders, and pipes and devices too: they have no length, and reading one may never end. */
export function statRegularFile(path: string): Stats {
	const stats = statSync(path, { throwIfNoEntry: false });
	if (!stats)
		throw new Error(`${path} does not exist${/[\\/][~@$]/.test(path) ? " (~, @ and $ are not expanded)" : ""}`);
	if (!stats.isFile()) throw new Error(`${path} is ${stats.isDirectory() ? "a folder" : "not a regular file"}`);
	return stats;
}

/** Reads a text file that a person may have saved with a BOM or as UTF-16, and gives it as plain UTF-8. */
export function readUserFile(path: string, limit: number): Buffer {
	if (statRegularFile(path).size > limit) throw new Error(`${path} is over the limit of ${limit} bytes`);
	const bytes = readFileSync(path);
	return getBOMEncoding(bytes) ? Buffer.from(legacyHookDecode(bytes)) : bytes;
}

/** The path with its links followed, so that replacing the file keeps a link to it. It need not exist yet. */
export function realTarget(path: string): string {
	try {
		return realpathSync.native(path);
	} catch (error) {
		if (codeOf(error) !== "ENOENT" || dirname(path) === path) return path;
		const folder = realTarget(dirname(path));
		const isLink = lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink();
		return isLink ? realTarget(resolve(folder, readlinkSync(path))) : join(folder, basename(path));
	}
}

/** Checks that a file can be made or replaced at `path`, missing parents included. */
export function checkWritable(path: string): void {
	if (statSync(path, { throwIfNoEntry: false })) statRegularFile(path);
	let folder = dirname(path);
	while (folder !== dirname(folder) && !statSync(folder, { throwIfNoEntry: false })) folder = dirname(folder);
	if (!statSync(folder).isDirectory()) throw new Error(`${folder} is not a folder`);
	accessSync(folder, constants.W_OK);
	// A name is judged only in a folder that exists, so each new one is tried here. One that is too long throws.
	for (const name of relative(folder, path).split(sep)) lstatSync(join(folder, name), { throwIfNoEntry: false });
}

/** A model that writes `~/f` or `$HOME/f` expects a shell, and would get a folder of that name. */
export function refuseShellPath(typed: string): void {
	if (!/^[~$]/.test(typed)) return;
	throw new Error(`~ and $ are not expanded; give the full path, or start with ./${typed.charAt(0)} to mean that name`);
}
