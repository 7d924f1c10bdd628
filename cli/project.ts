// The commands about what the tool keeps for a project. Each gives its exit status.
import { keptFiles } from "../client/kept-files.ts";
import { latestRequests } from "../client/log-view.ts";
import { statusOf } from "../client/status.ts";
import { inert } from "../output/screen-text.ts";
import type { Host } from "../support/host-types.ts";
import { terminalAsk } from "./terminal.ts";

export async function status({ cwd, settingsPath }: Host): Promise<number> {
	const { text, isFaulty } = await statusOf(cwd, settingsPath);
	console.log(text);
	return isFaulty ? 2 : 0;
}

export function log({ cwd, settingsPath }: Host): number {
	console.log(latestRequests(cwd, settingsPath));
	return 0;
}

export async function clean({ cwd }: Host, session?: string): Promise<number> {
	const { description, isEmpty, remove } = keptFiles(cwd, session);
	if (isEmpty) {
		console.log("There is nothing to remove.");
		return 0;
	}
	const question = { title: "Remove these?", lines: description.split("\n") };
	if ((await terminalAsk()?.(question, new AbortController().signal)) === "no") {
		console.log("Nothing was removed.");
		return 1;
	}
	remove();
	console.log(inert(`Removed:\n${description}`));
	return 0;
}
