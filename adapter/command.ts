import type { ExtensionCommandContext } from "@mariozechner/pi-coding-agent";
import { curlCommands } from "../cli/curl.ts";
import { keptFiles } from "../client/kept-files.ts";
import { latestRequests } from "../client/log-view.ts";
import { statusOf } from "../client/status.ts";
import { inert } from "../output/screen-text.ts";
import { settingsAt } from "../settings/at.ts";
import { messageOf } from "../support/errors.ts";
import { findProjectFile, saveProjectFile } from "../support/results-folder.ts";

const USAGE =
	"/http lists this project's sessions, captures and saved files, and your APIs. /http log shows its latest requests. /http clean [session] removes what it keeps. /http curl gives the last call for curl.";

export async function runHttpCommand(
	args: string,
	context: ExtensionCommandContext,
	settingsPath: string,
): Promise<void> {
	const { cwd, ui } = context;
	const [action = "", session, extra] = args.trim().split(/\s+/);
	try {
		if (action === "") {
			const { text, isFaulty } = await statusOf(cwd, settingsPath);
			ui.notify(text, isFaulty ? "warning" : "info");
		} else if (action === "log" && !session) {
			ui.notify(latestRequests(cwd, settingsPath), "info");
		} else if (action === "clean" && !extra) {
			const { description, isEmpty, remove } = keptFiles(cwd, session);
			if (isEmpty) return ui.notify("There is nothing to remove.", "info");
			if (!(await ui.confirm("Remove these?", inert(description)))) return;
			remove();
			ui.notify(inert(`Removed:\n${description}`), "info");
		} else if (action === "curl" && !session) {
			const call = lastCallIn(context);
			ui.notify(
				call
					? inert(savedAndShown(curlCommands(call, cwd, await settingsAt(settingsPath)), cwd))
					: "The model has made no http call yet.",
				"info",
			);
		} else {
			ui.notify(USAGE, "warning");
		}
	} catch (error) {
		ui.notify(inert(messageOf(error)), "error");
	}
}

/** Pi pads and wraps the lines on its screen, and a copy of those is no longer the same command. */
function savedAndShown(commands: string, cwd: string): string {
	saveProjectFile(cwd, "result", "curl.sh", `${commands}\n`);
	return `${commands}\n\nCopy or run it from ${findProjectFile(cwd, "result", "curl.sh")}`;
}

/** Reads the model's last http call from the conversation, so that this also works after Pi has restarted. */
function lastCallIn({ sessionManager }: ExtensionCommandContext): unknown {
	const blocks = sessionManager
		.getBranch()
		.flatMap((entry) => (entry.type === "message" && entry.message.role === "assistant" ? entry.message.content : []));
	return blocks
		.flatMap((block) => (block.type === "toolCall" && block.name === "http" ? [block.arguments] : []))
		.at(-1);
}
