import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { inertLine } from "../output/screen-text.ts";
import type { Answer, Question } from "../request-types.ts";

export async function askInPi(ui: ExtensionContext["ui"], question: Question, signal: AbortSignal): Promise<Answer> {
	const { title, lines, always } = question;
	if (!always) return (await ui.confirm(title, lines.map(inertLine).join("\n"), { signal })) ? "yes" : "no";
	// The cursor starts on the first, so that a stray Enter sends nothing.
	const answers: Answer[] = ["no", "yes", "always"];
	const text = [title, "", ...lines, "", `always: ${always}`].map(inertLine).join("\n");
	const chosen = await ui.select(text, answers, { signal });
	return answers.find((answer) => answer === chosen) ?? "no";
}
