// Each function here throws with the reason, and no reason holds a value.
import { statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { resolve } from "node:path";
import { refuseRedactedUpload } from "../response/saved-bodies.ts";
import { MAX_BODY_BYTES } from "../support/limits.ts";
import { readUserFile, statRegularFile } from "../support/local-file.ts";
import { readVariable } from "../support/system.ts";

const MIN_LENGTH = 4;
export const MAX_LENGTH = 64 * 1024;
const MAX_FILE_BYTES = 1024 * 1024;

/** A key, its value if that is in quotes (perhaps over several lines), and the rest of the line. */
const DOTENV_ENTRY = /^[ \t]*(?:export[ \t]+)?([^\s=#]+)[ \t]*=[ \t]*("(?:\\[\s\S]|[^"\\])*"|'[^']*'|`[^`]*`|)(.*)/gm;

/** `env` with `file` is a key of a dotenv file. */
export interface Source {
	env?: string | undefined;
	file?: string | undefined;
}

/** These stand beside a password in the same file, and may well be as short as "ada" or "eu". */
const NAMES_NO_CREDENTIAL = /(user(_?name)?|login|account|org|tenant|region|port|env|id)$/i;

/** A value that is too short to be hidden is let through only under a `name` that shows it to be no credential. */
export function checkSecret(value: string, name = ""): string {
	if (value.length < MIN_LENGTH && !(value && NAMES_NO_CREDENTIAL.test(name))) {
		const remedy = value && name && "; if it is no credential, give it a name that ends in user, region or id";
		throw new Error(`the value is under ${MIN_LENGTH} characters, too short to redact${remedy}`);
	}
	if (value.length > MAX_LENGTH) throw new Error(`the value is over the limit of ${MAX_LENGTH} characters`);
	if (value.includes("\ufffd") || !value.isWellFormed()) throw new Error("the value is not valid UTF-8");
	return value;
}

/** An MCP client passes a reference on as it is, if it has another syntax for them or the variable is not set. */
const isUnexpanded = (value: string, name: string) =>
	/^\$\{((env|input):)?[\w-]+(:-.*)?\}$|^\{env:\w+\}$/.test(value) || value === `$${name}` || value === `%${name}%`;

export function readSource({ env = "", file }: Source, cwd: string): string {
	const value = valueIn({ env, file }, cwd);
	if (value !== undefined && env && isUnexpanded(value, env))
		throw new Error(
			`${env} holds a reference to a variable, which ${file ? "is not expanded" : "the client did not expand"}; give it the value itself`,
		);
	if (value !== undefined) return value;
	if (file) throw new Error(`${resolve(cwd, file)} has no line ${env}=…`);
	throw new Error(
		`${env} is not set in the tool's environment (an MCP client may not pass it on); export it, or name a dotenv file in the secret's file field`,
	);
}

export const readSecret = (secret: Source & { name: string }, cwd: string) =>
	checkSecret(readSource(secret, cwd), secret.name);

/** Where a name with no lower-case letter is defined: the environment, the project's .env, or both. */
export function definitionsOf(env: string, cwd: string): Source[] {
	if (/[a-z]/.test(env)) return [];
	// A Python project's .env can be a folder.
	const hasDotenv = statSync(resolve(cwd, ".env"), { throwIfNoEntry: false })?.isFile();
	return [{ env }, ...(hasDotenv ? [{ env, file: ".env" }] : [])].filter((source) => valueIn(source, cwd));
}

function valueIn({ env, file }: Source & { env: string }, cwd: string): string | undefined {
	if (!file) return readVariable(env);
	const path = resolve(cwd, file);
	const text = readUserFile(path, MAX_FILE_BYTES).toString();
	if (!env) return text.trim();
	const entry = [...text.replace(/\r\n?/g, "\n").matchAll(DOTENV_ENTRY)].findLast(([, key]) => key === env);
	if (!entry) return undefined;

	// Dotenv readers disagree on these, and a password that is silently misread can lock an account.
	const [, , quoted = "", rest = ""] = entry;
	const isUnclear = quoted ? !/^(\s+#.*|\s*)$/.test(rest) : /^["'`]|^([^#]*[^\s#])?#\S/.test(rest);
	if (isUnclear || /^".*\\["\\]/s.test(quoted))
		throw new Error(
			`${env} in ${path} has a #, a quote or a backslash that could end it early; enclose it in quotes of a kind that it does not hold, such as '…'`,
		);
	if (!quoted) return rest.replace(/#.*/, "").trim();
	return (quoted.startsWith('"') ? quoted.replaceAll("\\n", "\n").replaceAll("\\r", "\r") : quoted).slice(1, -1);
}

export async function base64Of(file: string, cwd: string): Promise<string> {
	const path = resolve(cwd, file);
	if (statRegularFile(path).size > MAX_BODY_BYTES) throw new Error(`${path} is over the limit of 32 MiB`);
	refuseRedactedUpload(path);
	return readFile(path, "base64");
}
