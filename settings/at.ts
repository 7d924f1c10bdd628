import { existsSync } from "node:fs";
import { lazy } from "../support/lazy.ts";
import { NO_SETTINGS } from "./defaults.ts";

const loadReader = lazy(() => import("./read.ts"));

/** Most users have no settings, and so never load their reader. */
export const settingsAt = async (path: string) =>
	existsSync(path) ? (await loadReader()).readSettings(path) : NO_SETTINGS;

/** For start-up: a faulty file counts as no settings here, and each call then reports the fault. */
export const settingsAtStart = (path: string) => settingsAt(path).catch(() => NO_SETTINGS);
