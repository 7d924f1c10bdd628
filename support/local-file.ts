import { accessSync, constants, lstatSync, readFileSync, type Stats, statSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import { getBOMEncoding, legacyHookDecode } from "@exodus/bytes/encoding-lite.js";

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
