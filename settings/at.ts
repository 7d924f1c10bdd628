import { existsSync, lstatSync } from "node:fs";
import { dirname } from "node:path";
import { codeOf } from "../support/errors.ts";
import { lazy } from "../support/lazy.ts";
import { NO_SETTINGS } from "./defaults.ts";

const loadReader = lazy(() => import("./read.ts"));

/** A link that leads nowhere counts, to the file or to a folder above it. The user's limits must not lapse when their files move. */
function isThere(path: string): boolean {
	let nearest = path;
	while (isAbsent(nearest) && dirname(nearest) !== nearest) nearest = dirname(nearest);
	return nearest === path || !existsSync(nearest);
}

/** A file in a folder that this process may not enter is not known to be absent. */
function isAbsent(path: string): boolean {
	try {
		return !lstatSync(path, { throwIfNoEntry: false });
	} catch (error) {
		return codeOf(error) === "ENOTDIR";
	}
}

/** Most users have no settings, and so never load their reader. */
export const settingsAt = async (path: string) =>
	isThere(path) ? (await loadReader()).readSettings(path) : NO_SETTINGS;

/** For start-up: a faulty file counts as no settings here, and each call then reports the fault. */
export const settingsAtStart = (path: string) => settingsAt(path).catch(() => NO_SETTINGS);
