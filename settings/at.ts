import { lstatSync } from "node:fs";
import { orUndefined } from "../support/errors.ts";
import { lazy } from "../support/lazy.ts";
import { NO_SETTINGS } from "./defaults.ts";

const loadReader = lazy(() => import("./read.ts"));

/** A link that leads nowhere counts, since the user's limits must not lapse when their file has moved. */
const isThere = (path: string) => orUndefined(() => lstatSync(path, { throwIfNoEntry: false })) !== undefined;

/** Most users have no settings, and so never load their reader. */
export const settingsAt = async (path: string) =>
	isThere(path) ? (await loadReader()).readSettings(path) : NO_SETTINGS;

/** For start-up: a faulty file counts as no settings here, and each call then reports the fault. */
export const settingsAtStart = (path: string) => settingsAt(path).catch(() => NO_SETTINGS);
