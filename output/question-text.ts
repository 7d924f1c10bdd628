import type { Answer, Question } from "../support/host-types.ts";
import { inertLine } from "./screen-text.ts";

const WIDEST = 100;
/** The front end's own padding, and the mark of a line that runs on. */
const MARGIN = 8;

/** The first is the default, so that a stray Enter sends nothing. */
export const answersTo = ({ always }: Question): Answer[] => (always ? ["no", "yes", "always"] : ["no", "yes"]);

/** A screen would wrap a long value to its left edge, where a server's words could pass for a line of the question. */
function indented(line: string, columns: number): string {
	const pieces = [""];
	let used = 0;
	for (const character of inertLine(line)) {
		// No character below this one is wide. To take a narrow one for wide only wraps the line sooner.
		const width = character < "\u1100" ? 1 : 2;
		if (used + width > Math.min(columns, WIDEST) - MARGIN) {
			pieces.push("");
			used = 0;
		}
		pieces[pieces.length - 1] += character;
		used += width;
	}
	return `  ${pieces.join("\n    │ ")}`;
}

export const questionText = ({ title, lines, rows = [], always }: Question, columns = WIDEST) =>
	[
		inertLine(title),
		"",
		...[...lines, ...rows].map((line) => (always ? indented(line, columns) : inertLine(line))),
		...(always ? ["", inertLine(`always: ${always}`)] : []),
	].join("\n");
