// An MCP server runs outside its client's sandbox, so the tool itself keeps calls to the project's files.
import { homedir } from "node:os";
import { dirname, resolve, sep } from "node:path";
import { isNamedAsSavedBody } from "../response/saved-bodies.ts";
import { foldName, isOnOtherShare, isSameFile, isWithin, realTarget } from "../support/file-names.ts";
import type { Host } from "../support/host-types.ts";
import { isResultFile } from "../support/results-folder.ts";
import type { Settings } from "../support/settings-types.ts";

/** A repository may be shared with a system that takes more spellings of the name than this one. */
const isUnderGit = (path: string) => path.split(sep).some((name) => /^\.git[. ]*$/.test(foldName(name, "darwin")));

const outside = (typed: string) =>
	new Error(`${typed} is outside the project, and not among allowPaths in the user's settings`);

/** This comes before any other check, since those look at the file. */
export function checkShare(typed: string, { cwd }: Host, { allowPaths = [] }: Settings): void {
	if (isOnOtherShare(resolve(cwd, typed), [cwd, ...allowPaths])) throw outside(typed);
}

/** Throws with the reason if a call may not use this file. */
export function checkConfinement(
	typed: string,
	access: "read" | "write",
	{ cwd }: Host,
	{ allowPaths = [] }: Settings,
): void {
	const path = resolve(cwd, typed);
	// A write to .git (a hook) could run a program outside the sandbox.
	if (access === "write" && (isUnderGit(path) || isUnderGit(realTarget(path))))
		throw new Error(`${typed} is under .git, where nothing is written`);
	const isSavedBody = access === "read" && isNamedAsSavedBody(path) && isResultFile(cwd, path);
	if (isSavedBody || allowPaths.some((folder) => isWithin(folder, path))) return;
	const project = realTarget(cwd);
	if (isSameFile(project, homedir()) || project === dirname(project))
		throw new Error(
			`the project is the ${project === dirname(project) ? "root" : "home"} folder, so no file can be named; the user must start the server with --project`,
		);
	if (!isWithin(project, path)) throw outside(typed);
}
