import { Client } from "../client/client.ts";
import { refusedOutcome } from "../model-output.ts";
import type { Outcome } from "../output/outcome.ts";
import { inert, progressText } from "../output/screen-text.ts";
import type { Ask, Host, Progress } from "../request-types.ts";
import { settingsAt } from "../settings/at.ts";
import { unicodeEscape } from "../support/text.ts";
import { onStopSignal } from "./host.ts";
import { readCall } from "./read-call.ts";
import { terminalAsk } from "./terminal.ts";

const CLEAR_LINE = "\r\x1b[K";

/** Makes one call, and gives the exit status. */
export async function runCall(argument: string, host: Host): Promise<number> {
	const {
		text,
		rawOutput = [],
		isRefusal,
		hasFailed,
	} = await readCall(argument).then(
		(args) => send(args, host),
		(error: unknown) => refusedOutcome(error, host),
	);
	if (host.isRaw) printRaw(rawOutput);
	(host.isRaw ? console.error : console.log)(harmless(text));
	return isRefusal ? 2 : hasFailed ? 1 : 0;
}

/** Prints the call for curl, and gives the exit status. */
export async function printCurl(argument: string, host: Host): Promise<number> {
	try {
		const { curlCommands } = await import("./curl.ts");
		console.log(curlCommands(await readCall(argument), host.cwd, await settingsAt(host.settingsPath)));
		return 0;
	} catch (error) {
		// Standard output may go straight to a shell, and a refusal can quote the call.
		console.error(harmless(refusedOutcome(error, host).text));
		return 2;
	}
}

async function send(args: object, host: Host): Promise<Outcome> {
	const stopped = new AbortController();
	onStopSignal(() => stopped.abort());
	const { stderr } = process;
	let isAsking = false;
	const drawLine = (text: string) => {
		if (stderr.isTTY && !isAsking) stderr.write(CLEAR_LINE + text.slice(0, (stderr.columns || 80) - 1));
	};
	const withNoProgress =
		(ask: Ask): Ask =>
		(question, signal) => {
			drawLine("");
			isAsking = true;
			return ask(question, signal).finally(() => {
				isAsking = false;
			});
		};
	const ask = terminalAsk();
	const outcome = await new Client().call(args, {
		...host,
		isUsersOwnCall: true,
		signal: stopped.signal,
		ask: ask && withNoProgress(ask),
		onProgress: stderr.isTTY ? (progress: Progress) => drawLine(progressText(progress)) : undefined,
	});
	drawLine("");
	return outcome;
}

/** Escapes the control and text-direction characters that JSON.stringify leaves, since a terminal would obey them. */
const harmless = (json: string) => json.replace(/[\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, unicodeEscape);

function printRaw(pieces: Buffer[]): void {
	const { stdout } = process;
	if (!stdout.isTTY) for (const piece of pieces) stdout.write(piece);
	else if (pieces.some(({ length }) => length > 0)) console.log(inert(pieces.join("")).replace(/\n$/, ""));
}
