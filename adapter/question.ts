import type { ExtensionContext } from "@mariozechner/pi-coding-agent";
import { visibleWidth } from "@mariozechner/pi-tui";
import { inertLine } from "../output/screen-text.ts";
import type { Answer, Question } from "../request-types.ts";

const WIDEST = 100;
/** Pi's own padding, and the mark of a line that runs on. */
const MARGIN = 8;

/** Pi would wrap a long value to the left edge, where a server's words could pass for a line of the question. */
function indented(line: string): string {
	const width = Math.min(process.stdout.columns || WIDEST, WIDEST) - MARGIN;
	const pieces = [""];
	for (const character of inertLine(line)) {
		if (visibleWidth(pieces.at(-1) + character) > width) pieces.push("");
		pieces[pieces.length - 1] += character;
	}
	return `  ${pieces.join("\n    │ ")}`;
}

export async function askInPi(ui: ExtensionContext["ui"], question: Question, signal: AbortSignal): Promise<Answer> {
	const { title, lines, always } = question;
	if (!always) return (await ui.confirm(title, lines.map(inertLine).join("\n"), { signal })) ? "yes" : "no";
	// The cursor starts on the first, so that a stray Enter sends nothing.
	const answers: Answer[] = ["no", "yes", "always"];
	const text = [inertLine(title), "", ...lines.map(indented), "", inertLine(`always: ${always}`)].join("\n");
	const chosen = await ui.select(text, answers, { signal });
	return answers.find((answer) => answer === chosen) ?? "no";
}
