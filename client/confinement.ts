// An MCP server runs outside its client's sandbox, so the tool itself keeps calls to the project's files.
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, relative, resolve, sep } from "node:path";
import type { Host, Settings } from "../request-types.ts";
import { realTarget } from "../support/local-file.ts";
import { isResultFile } from "../support/results-folder.ts";

function isWithin(folder: string, path: string): boolean {
	const rest = relative(realTarget(folder), path);
	return rest.split(sep)[0] !== ".." && !isAbsolute(rest);
}

/** Windows drops dots and spaces at the end of a name. */
const isUnderGit = (path: string) => /(^|[/\\])\.git[. ]*([/\\]|$)/i.test(path);

/** Throws with the reason if a call may not use this file. */
export function checkConfinement(
	typed: string,
	access: "read" | "write",
	{ cwd }: Host,
	{ allowPaths = [] }: Settings,
): void {
	const path = realTarget(resolve(cwd, typed));
	// A write to .git (a hook) could run a program outside the sandbox.
	if (access === "write" && (isUnderGit(path) || isUnderGit(typed)))
		throw new Error(`${typed} is under .git, where nothing is written`);
	const isSavedBody =
		access === "read" &&
		basename(path).startsWith("http-body-") &&
		isResultFile(cwd, resolve(cwd, typed), basename(path));
	if (isSavedBody || allowPaths.some((folder) => isWithin(folder, path))) return;
	const project = realTarget(cwd);
	if (project === realTarget(homedir()) || project === dirname(project))
		throw new Error(
			`the project is the ${project === dirname(project) ? "root" : "home"} folder, so no file can be named; the user must start the server with --project`,
		);
	if (!isWithin(project, path))
		throw new Error(`${typed} is outside the project, and not among allowPaths in the user's settings`);
}
