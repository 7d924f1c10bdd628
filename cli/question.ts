import { inertLine } from "../output/screen-text.ts";
import type { Answer, Question } from "../request-types.ts";

/** The first is the default. */
export const answersTo = ({ always }: Question): Answer[] => (always ? ["no", "yes", "always"] : ["no", "yes"]);

/** The lines are indented, so that one which quotes a request cannot pass for a part of the question itself. */
export const questionText = ({ title, lines, always }: Question) =>
	[title, "", ...lines.map((line) => `  ${line}`), ...(always ? ["", `always: ${always}`] : [])]
		.map(inertLine)
		.join("\n");
