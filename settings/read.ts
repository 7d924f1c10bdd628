import { isUtf8 } from "node:buffer";
import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import { getNodeValue, type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { DETAIL_LEVELS, type ErrorCode, type HostRule, type Settings, type UserSecret } from "../request-types.ts";
import { isSecretName } from "../support/credentials.ts";
import { Fault, messageOf } from "../support/errors.ts";
import { parseHostRules } from "../support/host-rules.ts";
import { readUserFile } from "../support/local-file.ts";
import { parseProxyUrl } from "../support/url.ts";

const MAX_FILE_BYTES = 1024 * 1024;
const HOSTS_FORM = 'a list of hosts, such as ["api.example.com", ".example.org", "localhost:3000"]';

/** A setting that is misread could let a secret or a request out, so a fault of any kind refuses the whole file. */
export function readSettings(path: string): Settings {
	let code: ErrorCode = "HTTP_UNSUPPORTED_CAPABILITY";
	try {
		const keys = ["secrets", "allowHosts", "insecureHosts", "allowPaths", "proxy", "details", "deferred", "$schema"];
		const file = objectAt("the file", parse(readUserFile(path, MAX_FILE_BYTES)), keys);
		const details = DETAIL_LEVELS.find((level) => level === file.details);
		const { proxy, deferred, allowHosts, insecureHosts, allowPaths } = file;
		if (file.details !== details) throw new Error(`details must be one of ${DETAIL_LEVELS.join(", ")}`);
		if (deferred !== undefined && typeof deferred !== "boolean") throw new Error("deferred must be true or false");
		if (proxy !== undefined && !isProxy(proxy))
			throw new Error('proxy must be "env", or a URL such as http://host:3128');
		const common = {
			...(allowHosts !== undefined && { allowHosts: hostsAt("allowHosts", allowHosts) }),
			...(insecureHosts !== undefined && { insecureHosts: hostsAt("insecureHosts", insecureHosts) }),
			...(allowPaths !== undefined && { allowPaths: pathsAt("allowPaths", allowPaths, dirname(path)) }),
			...(proxy && { proxy }),
			...(details && { details }),
			...(deferred && { deferred }),
		};
		code = "HTTP_INVALID_AUTH";
		const secrets = Object.entries(objectAt("secrets", file.secrets ?? {}));
		return { ...common, secrets: secrets.map(([name, entry]) => secretOf(name, entry, dirname(path))) };
	} catch (error) {
		throw new Fault(code, `no call is made until the user mends ${path}: ${messageOf(error)}`);
	}
}

const isProxy = (value: unknown): value is string =>
	value === "env" || (typeof value === "string" && !!parseProxyUrl(value));

/** JSON, with comments and trailing commas. No message quotes the file, which may hold a proxy's password. */
function parse(bytes: Buffer): unknown {
	if (!isUtf8(bytes)) throw new Error("the file is not UTF-8");
	const text = bytes.toString();
	const errors: ParseError[] = [];
	const tree = parseTree(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
	for (const { error, offset } of errors.slice(0, 1)) {
		const cause = printParseErrorCode(error)
			.replace(/\B[A-Z]/g, " $&")
			.toLowerCase();
		throw new Error(`line ${text.slice(0, offset).split(/\r\n|\r|\n/).length} is not JSON: ${cause}`);
	}
	if (tree) refuseRepeatedKeys(tree);
	return tree ? getNodeValue(tree) : {};
}

/** The parser would keep the last of them in silence. */
function refuseRepeatedKeys({ type, children = [] }: Node): void {
	const keys = type === "object" ? children.map((property) => property.children?.[0]?.value) : [];
	const repeated = keys.find((key, index) => keys.indexOf(key) < index);
	if (repeated !== undefined) throw new Error(`"${repeated}" is given twice`);
	children.forEach(refuseRepeatedKeys);
}

/** People write this file, and they expect ~ to work. */
const pathFrom = (folder: string, typed: string) => resolve(folder, typed.replace(/^~(?=$|[/\\])/, homedir));

function pathsAt(key: string, value: unknown, folder: string): string[] {
	const entries = [value].flat();
	if (!entries.every((entry) => typeof entry === "string" && entry.trim() !== ""))
		throw new Error(`${key} must be a list of paths, such as ["~/Downloads"]`);
	return entries.map((entry) => pathFrom(folder, String(entry)));
}

function objectAt(key: string, value: unknown, allowed?: string[]): Record<string, unknown> {
	if (typeof value !== "object" || value === null || Array.isArray(value)) throw new Error(`${key} must be an object`);
	const unknown = allowed && Object.keys(value).find((name) => !allowed.includes(name));
	if (unknown !== undefined)
		throw new Error(`${key} has the unknown key "${unknown}"; it takes ${allowed?.join(", ")}`);
	return { ...value };
}

function hostsAt(key: string, value: unknown): HostRule[] {
	const entries = [value].flat();
	if (!entries.every((entry) => typeof entry === "string")) throw new Error(`${key} must be ${HOSTS_FORM}`);
	try {
		return entries.flatMap(parseHostRules);
	} catch (error) {
		throw new Error(`${key} ${messageOf(error)}`);
	}
}

function secretOf(name: string, entry: unknown, folder: string): UserSecret {
	const key = `secrets.${name}`;
	if (!isSecretName(name)) throw new Error(`${key} needs a name of 1 to 64 letters, digits and _`);
	const { hosts: typedHosts, ...source } = objectAt(key, entry, ["hosts", "command", "env", "file"]);
	const hosts = hostsAt(`${key}.hosts`, typedHosts);
	if (hosts.length === 0) throw new Error(`${key}.hosts must be ${HOSTS_FORM}`);
	const secret: UserSecret = { name, hosts };
	for (const field of ["command", "env", "file"] as const) {
		const text = source[field];
		if (text === undefined) continue;
		if (typeof text !== "string" || text.trim() === "") throw new Error(`${key}.${field} must be a string`);
		secret[field] = field === "file" ? pathFrom(folder, text) : text;
	}
	if (!secret.command === !(secret.env || secret.file)) throw new Error(`${key} needs one of command, env and file`);
	return secret;
}
