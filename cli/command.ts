import { buffer } from "node:stream/consumers";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { Client } from "../client/client.ts";
import { refusedOutcome } from "../model-output.ts";
import { progressText } from "../output/screen-text.ts";
import type { Host, Progress } from "../request-types.ts";
import { Fault } from "../support/errors.ts";
import { isJsonObject } from "../support/json.ts";
import { unicodeEscape } from "../support/text.ts";
import { onStopSignal } from "./host.ts";

const CLEAR_LINE = "\r\x1b[K";

/** Makes one call, or prints it for curl, and gives the exit status. `given` is the JSON, or "-" for standard input. */
export async function runCall(given: string, host: Host, isCurl: boolean): Promise<number> {
	let args: unknown;
	try {
		args = parseCall(given === "-" ? legacyHookDecode(await buffer(process.stdin)) : given);
		if (isCurl) {
			console.log((await import("./curl.ts")).curlCommands(args, host));
			return 0;
		}
	} catch (error) {
		// What --curl prints may go straight to a shell, and a refusal can quote the call.
		print(refusedOutcome(error, host).text, isCurl ? console.error : console.log);
		return 2;
	}

	const stopped = new AbortController();
	onStopSignal(() => stopped.abort());
	const { stderr } = process;
	const draw = (progress: Progress) =>
		stderr.write(CLEAR_LINE + progressText(progress).slice(0, (stderr.columns || 80) - 1));
	const outcome = await new Client().call(args, {
		...host,
		isUsersOwnCall: true,
		signal: stopped.signal,
		onProgress: stderr.isTTY ? draw : undefined,
	});
	if (stderr.isTTY) stderr.write(CLEAR_LINE);
	print(outcome.text);
	return outcome.isRefusal ? 2 : outcome.hasFailed ? 1 : 0;
}

/** Escapes the control and text-direction characters that JSON.stringify leaves, since a terminal would obey them. */
const print = (json: string, write = console.log) =>
	write(json.replace(/[\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, unicodeEscape));

function parseCall(text: string): object {
	let position = "";
	try {
		const call: unknown = JSON.parse(text);
		if (isJsonObject(call)) return call;
	} catch (error) {
		// The rest of the message can quote the call, with its credentials.
		position = / at position \d+/.exec(String(error))?.[0] ?? "";
	}
	throw new Fault(
		"HTTP_INVALID_URL",
		`the call is not a JSON object${position}; write it like {"url":"https://example.com"}, in single quotes`,
	);
}
