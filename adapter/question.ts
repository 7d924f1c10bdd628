import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { answersTo, questionText } from "../output/question-text.ts";
import { inertLine } from "../output/screen-text.ts";
import type { Answer, Question } from "../support/host-types.ts";

export async function askInPi(ui: ExtensionContext["ui"], question: Question, signal: AbortSignal): Promise<Answer> {
	const { title, lines, always } = question;
	if (!always) return (await ui.confirm(title, lines.map(inertLine).join("\n"), { signal })) ? "yes" : "no";
	const answers = answersTo(question);
	const chosen = await ui.select(questionText(question, process.stdout.columns || undefined), answers, { signal });
	return answers.find((answer) => answer === chosen) ?? "no";
}
