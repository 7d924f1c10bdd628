import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { parseEnv } from "node:util";
import { MAX_BODY_BYTES } from "../support/limits.ts";
import { readUserFile, statRegularFile } from "../support/local-file.ts";

const MIN_LENGTH = 4;
export const MAX_LENGTH = 64 * 1024;
const MAX_FILE_BYTES = 1024 * 1024;

// Each function throws with the reason, and no reason holds a value.

export function checkSecret(value: string): string {
	if (value.length < MIN_LENGTH) throw new Error(`the value is under ${MIN_LENGTH} characters, too short to redact`);
	if (value.length > MAX_LENGTH) throw new Error(`the value is over the limit of ${MAX_LENGTH} characters`);
	if (value.includes("\ufffd") || !value.isWellFormed()) throw new Error("the value is not valid UTF-8");
	return value;
}

export function fromEnvironment(variable: string): string {
	const value = process.env[variable];
	if (typeof value !== "string")
		throw new Error(`${variable} is not set in Pi's environment; add file to read a dotenv file`);
	return value;
}

export function fromFile(file: string, key: string | undefined, cwd: string): string {
	const path = resolve(cwd, file);
	const text = readUserFile(path, MAX_FILE_BYTES).toString();
	if (key === undefined) return text.trim();

	// After "KEY= " Node's parser takes the next line for the value, and after "export" it wants a space.
	const lines = text.split(/\r\n|\r|\n/).map((line) => line.replace(/=[ \t]+$/, "=").replace(/^export\s+/, "export "));
	const value = parseEnv(lines.join("\n"))[key];
	if (typeof value !== "string") throw new Error(`${path} has no line ${key}=…`);
	const written = lines
		.map((line) => /^\s*(?:export )?([^\s=]+)\s*=(.*)/.exec(line))
		.findLast((match) => match?.[1] === key);
	if (endsAmbiguously(written?.[2]?.trim() ?? "")) {
		throw new Error(
			`${key} in ${path} has a # or a quote that could end it early; enclose it in quotes of a kind that it does not hold`,
		);
	}
	return value;
}

/** Dotenv readers disagree on where such a value ends, and a password that is silently cut short can lock an account. */
function endsAmbiguously(written: string): boolean {
	if (!/^["'`]/.test(written)) return /^([^#]*[^\s#])?#\S/.test(written);
	const end = written.indexOf(written.charAt(0), 1);
	return end > 0 && !/^(\s+#.*)?$/.test(written.slice(end + 1));
}

export async function base64Of(file: string, cwd: string): Promise<string> {
	const path = resolve(cwd, file);
	if (statRegularFile(path).size > MAX_BODY_BYTES) throw new Error(`${path} is over the limit of 32 MiB`);
	return readFile(path, "base64");
}
