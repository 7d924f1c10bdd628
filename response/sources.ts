// What a file:// URL reads: a body that the tool saved, or a file or a folder of the project.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { orUndefined } from "../support/errors.ts";
import { isOnOtherShare } from "../support/file-names.ts";
import type { Body } from "../views/body.ts";
import { findLocalSource, openLocalSource } from "./local-source.ts";
import type { ResponsePlan } from "./plan.ts";
import { findSavedBody, isNamedAsSavedBody, openSavedBody, type SavedBody } from "./saved-bodies.ts";

export interface Source extends SavedBody {
	/** Whether it is a file or a folder of the project, and no body that the tool saved. */
	isLocal?: boolean;
}

/** Throws with the reason if the URL names nothing that may be read. */
export function findSource(url: string, cwd: string): Source {
	const path = pathIn(url.trim(), cwd);
	if (isOnOtherShare(path, [cwd])) throw new Error("file:// reads nothing from another machine");
	return isNamedAsSavedBody(path)
		? findSavedBody(path, cwd)
		: { ...findLocalSource(path, cwd), about: {}, isLocal: true };
}

/** A model may write the path as it is, relative to the project too, or as a standard URL with its escapes. */
function pathIn(url: string, cwd: string): string {
	const typed = url.replace(/^file:(\/\/)?/i, "");
	const withoutFragment = typed.replace(/#[^/#]*$/, "");
	const standard = /^file:(\/\/(localhost)?\/|\/(?!\/))/i.test(url) ? orUndefined(() => fileURLToPath(url)) : undefined;
	const readings = [typed, withoutFragment, standard ?? orUndefined(() => decodeURIComponent(withoutFragment))];
	const paths = readings.flatMap((reading) => (reading === undefined ? [] : resolve(cwd, reading)));
	return paths.find((path) => !isOnOtherShare(path, [cwd]) && existsSync(path)) ?? standard ?? resolve(cwd, typed);
}

export const openSource = (source: Source, plan: ResponsePlan): Promise<Body> =>
	source.isLocal ? openLocalSource(source.path, plan) : openSavedBody(source, plan);
