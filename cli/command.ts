import { writeFileSync } from "node:fs";
import { Socket } from "node:net";
import { Client } from "../client/client.ts";
import { refusedOutcome } from "../model-output.ts";
import type { Outcome } from "../output/outcome.ts";
import { inert, progressText } from "../output/screen-text.ts";
import type { Progress } from "../request-types.ts";
import { settingsAt } from "../settings/at.ts";
import { messageOf } from "../support/errors.ts";
import type { Ask, Host } from "../support/host-types.ts";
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
	const isPrinted = print(host.isRaw ? printable(rawOutput) : [`${harmless(text)}\n`]);
	if (host.isRaw) console.error(harmless(text));
	return isRefusal ? 2 : hasFailed || !isPrinted ? 1 : 0;
}

/** Prints the call for curl, and gives the exit status. */
export async function printCurl(argument: string, host: Host): Promise<number> {
	try {
		const { curlCommands } = await import("./curl.ts");
		const settings = { ...(await settingsAt(host.settingsPath)), isReadOnly: host.isReadOnly };
		const commands = curlCommands(await readCall(argument), host.cwd, settings);
		return print([`${commands}\n`]) ? 0 : 1;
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

function printable(pieces: Buffer[]): (Buffer | string)[] {
	if (!process.stdout.isTTY) return pieces;
	return pieces.some(({ length }) => length > 0) ? [inert(pieces.join("")).replace(/\n?$/, "\n")] : [];
}

/** Says whether it worked. When a disk fills up, Node's own stream for a file drops the rest of a write in silence. */
function print(pieces: (Buffer | string)[]): boolean {
	const { stdout } = process;
	const { fd } = stdout;
	try {
		for (const piece of pieces) {
			if (stdout instanceof Socket) stdout.write(piece);
			else writeFileSync(fd, piece);
		}
		return true;
	} catch (error) {
		console.error(`pi-http: cannot write the output: ${messageOf(error)}`);
		return false;
	}
}
