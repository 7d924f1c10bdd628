import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { parseEnv } from "node:util";
import { readUserFile } from "../support/local-file.ts";
import { findResultFiles, projectFolder, saveResultFile } from "../support/results-folder.ts";

const MIN_LENGTH = 4;
const MAX_LENGTH = 64 * 1024;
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
	if (key === undefined) return text.replace(/\r?\n$/, "");

	const dotenv = text.replace(/\r\n?/g, "\n");
	const value = parseEnv(dotenv)[key];
	if (typeof value !== "string") throw new Error(`${path} has no line ${key}=…`);
	// Dotenv readers disagree on these two, and a password that is silently cut short can lock an account.
	const written = dotenv.split("\n").findLast((line) => /^\s*(?:export\s+)?([^\s=]+)\s*=/.exec(line)?.[1] === key);
	if (/^[^=]*=\s*([^\s"'`#][^#]*(?<!\s))?(?<!\s)#|^[^=]*=\s*"[^"]*\\".*"/.test(written ?? "")) {
		throw new Error(`${key} in ${path} has a # or a \\" that could end it early; put the value in single quotes`);
	}
	return value;
}

/** The fallback folders serve every project, and one project must not get another's token. */
function fileNameOf(name: string, cwd: string): (folder: string) => string {
	const project = createHash("sha256").update(resolve(cwd)).digest("hex").slice(0, 16);
	return (folder) => `http-secret-${folder === projectFolder(cwd) ? "" : `${project}-`}${name}`;
}

export function fromEarlierCapture(name: string, cwd: string): string | undefined {
	const [path] = findResultFiles(cwd, fileNameOf(name, cwd));
	return path && readFileSync(path, "utf8");
}

export async function storeCapture(name: string, value: string, cwd: string): Promise<void> {
	await saveResultFile(cwd, fileNameOf(name, cwd), Buffer.from(value));
}
