import { rmSync } from "node:fs";
import { formatBytes } from "../output/screen-text.ts";
import { findSavedBody } from "../response/saved-bodies.ts";
import { Store } from "../secrets/store.ts";
import { orUndefined } from "../support/errors.ts";
import { listProjectFiles } from "../support/results-folder.ts";

/** What the tool keeps for a project, or for one of its sessions. The description shows no value. */
export function keptFiles(cwd: string, session?: string): { description: string; isEmpty: boolean; remove(): void } {
	const store = new Store(cwd);
	const isChosen = (owner: string | undefined) => session === undefined || owner === session;
	const idOf = (fileName: string) => fileName.replace(/\..*/, "");
	const sessionOfBody = (path: string) => orUndefined(() => findSavedBody(path, cwd).about.session);

	const captures = store.captures.filter((capture) => isChosen(capture.session));
	const bodies = listProjectFiles(cwd, "body").filter(
		({ path }) => session === undefined || isChosen(sessionOfBody(path)),
	);
	const saved = [...bodies, ...(session === undefined ? listProjectFiles(cwd, "result") : [])];
	const bodyIds = new Set(bodies.map(({ name }) => idOf(name)));
	const files = [
		...saved,
		...captures,
		...listProjectFiles(cwd, "session").filter(({ name }) => isChosen(idOf(name))),
		...listProjectFiles(cwd, "about").filter(({ name }) => session === undefined || bodyIds.has(idOf(name))),
	];

	const listed = (entries: string[]) => entries.join(", ") || "none";
	const ownerOf = (capture: (typeof captures)[number]) =>
		capture.session ? `session ${capture.session}` : capture.origin || "unknown origin";
	const description = [
		`Sessions: ${listed(store.sessions.filter(({ name }) => isChosen(name)).map(({ name, origin }) => `${name} (${origin})`))}`,
		`Captures: ${listed(captures.filter(({ value }) => value).map((capture) => `${capture.name} (${ownerOf(capture)})`))}`,
		`Saved: ${saved.length} file${saved.length === 1 ? "" : "s"}, ${formatBytes(saved.reduce((sum, { stats }) => sum + stats.size, 0))}`,
	].join("\n");
	const remove = () => {
		for (const { path } of files) rmSync(path, { force: true });
	};
	return { description, isEmpty: files.length === 0, remove };
}
