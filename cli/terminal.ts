// Asks on the terminal itself, since the standard streams may carry the call and its result.
import { closeSync, openSync } from "node:fs";
import { createInterface } from "node:readline";
import { isatty, ReadStream, WriteStream } from "node:tty";
import { answersTo, questionText } from "../output/question-text.ts";
import { orUndefined } from "../support/errors.ts";
import type { Ask } from "../support/host-types.ts";

const [KEYBOARD, SCREEN] =
	process.platform === "win32" ? ["\\\\.\\CONIN$", "\\\\.\\CONOUT$"] : ["/dev/tty", "/dev/tty"];

/** An agent that runs the command has a terminal too, but its own screen is on it. It gives the command only pipes. */
export function terminalAsk(): Ask | undefined {
	const opened = [0, 1, 2].some(isatty) ? orUndefined(() => openSync(KEYBOARD, "r+")) : undefined;
	if (opened === undefined) return undefined;
	closeSync(opened);
	return ask;
}

const ask: Ask = async (question, signal) => {
	const answers = answersTo(question);
	const [input, output] = [new ReadStream(openSync(KEYBOARD, "r+")), new WriteStream(openSync(SCREEN, "r+"))];
	const text = questionText(question, output.columns || undefined);
	output.on("error", () => {}).write(`${text}\n\n${answers.join(" / ")} (Enter is no): `);
	// The terminal edits the line itself, and turns Ctrl-C into the signal that aborts the call.
	const line = await new Promise<string | undefined>((resolve) => {
		createInterface({ input, signal, terminal: false })
			.once("line", resolve)
			.once("close", () => resolve(undefined))
			.on("error", () => resolve(undefined));
	});
	if (line === undefined) output.write("\n");
	input.destroy();
	output.destroySoon();
	const typed = line?.trim().toLowerCase();
	return answers.find((answer) => typed === answer || typed === answer[0]) ?? "no";
};
