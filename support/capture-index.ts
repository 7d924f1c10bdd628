// Every call needs the names of the captures, and to list a folder of thousands of saved bodies takes longer than the
// call. So such a folder gets an index: a subfolder with an empty file for each capture's name. Names are only ever
// added, so processes need no lock, and a name whose capture has gone does no harm.
import { existsSync, lstatSync, lutimesSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CROWDED, RELIST_MS, removeAbandonedAmong } from "./atomic-file.ts";
import { codeOf, orUndefined } from "./errors.ts";

const INDEX = ".captures";
const CAPTURE_PREFIX = "http-secret-";
/** Written once the index is whole. Its time says when the folder was last listed. */
const LISTED = "listed";

const indexOf = (folder: string) => join(folder, INDEX);
const isCapture = (name: string) => name.startsWith(CAPTURE_PREFIX);

/** A link in its place could lead anywhere. */
const exists = (index: string) => lstatSync(index, { throwIfNoEntry: false })?.isDirectory() === true;

/** An index is soon made anew, to find what was put in the folder by hand or by an older release. */
export function hasFreshIndex(folder: string): boolean {
	const index = indexOf(folder);
	const listed = exists(index) ? lstatSync(join(index, LISTED), { throwIfNoEntry: false }) : undefined;
	return listed !== undefined && Math.abs(Date.now() - listed.mtimeMs) < RELIST_MS;
}

/** The names of the folder's capture files, and perhaps of some that have been removed. */
export function captureNamesIn(folder: string): string[] {
	const indexed = hasFreshIndex(folder) ? orUndefined(() => readdirSync(indexOf(folder))) : undefined;
	if (indexed?.includes(LISTED)) return indexed.filter(isCapture);
	const names = readdirSync(folder);
	// A folder that takes no index is still read rightly.
	orUndefined(() => (names.length > CROWDED ? makeIndex(folder, names) : removeIndex(folder)));
	return names.filter(isCapture);
}

/** To be called after a file has been saved in the folder. */
export function addToIndex(folder: string, name: string): void {
	if (isCapture(name) && exists(indexOf(folder))) touch(join(indexOf(folder), name));
}

function makeIndex(folder: string, listed: string[]): void {
	const index = indexOf(folder);
	if (!listed.includes(INDEX)) mkdirSync(index, { mode: 0o700 });
	if (!exists(index)) return;
	// A capture that was saved after the listing, and before there was an index, is in neither.
	const wasWhole = existsSync(join(index, LISTED));
	for (const name of wasWhole ? listed : readdirSync(folder)) addToIndex(folder, name);
	touch(join(index, LISTED));
	removeAbandonedAmong(folder, listed);
}

function removeIndex(folder: string): void {
	const index = indexOf(folder);
	if (!exists(index)) return;
	rmSync(join(index, LISTED), { force: true });
	rmSync(index, { recursive: true, force: true });
}

/** Creates an empty file or renews its time, and follows no link. */
function touch(path: string): void {
	try {
		writeFileSync(path, "", { flag: "wx", mode: 0o600 });
	} catch (error) {
		if (codeOf(error) !== "EEXIST") throw error;
		lutimesSync(path, new Date(), new Date());
	}
}
