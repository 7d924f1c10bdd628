import { isUtf8 } from "node:buffer";
import { dirname } from "node:path";
import { getNodeValue, type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { DETAIL_LEVELS, type ErrorCode } from "../request-types.ts";
import { isSecretName, looksRandom } from "../support/credentials.ts";
import { Fault, messageOf } from "../support/errors.ts";
import { readUserFile } from "../support/local-file.ts";
import { type Api, type Settings, type UserSecret, WRITE_POLICIES } from "../support/settings-types.ts";
import { readVariable } from "../support/system.ts";
import { parseProxyUrl } from "../support/url.ts";
import { NO_SETTINGS } from "./defaults.ts";
import { apiOf } from "./read-api.ts";
import { flagAt, HOSTS_FORM, hostsAt, objectAt, pathAt, pathsAt, textAt, wordAt } from "./values.ts";

const MAX_FILE_BYTES = 1024 * 1024;
const KEYS = [
	"apis",
	"secrets",
	"writes",
	"log",
	"allowHosts",
	"insecureHosts",
	"allowPaths",
	"proxy",
	"details",
	"deferred",
	"$schema",
];

/** A setting that is misread could let a secret or a request out, so a fault of any kind refuses the whole file. */
export function readSettings(path: string): Settings {
	let code: ErrorCode = "HTTP_UNSUPPORTED_CAPABILITY";
	try {
		const folder = dirname(path);
		const file = objectAt("the file", parse(readUserFile(path, MAX_FILE_BYTES)), KEYS);
		const { proxy, allowHosts, insecureHosts, allowPaths } = file;
		if (proxy !== undefined && !isProxy(proxy))
			throw new Error('proxy must be "env", or a URL such as http://host:3128');
		const common = {
			...(allowHosts !== undefined && { allowHosts: hostsAt("allowHosts", allowHosts) }),
			...(insecureHosts !== undefined && { insecureHosts: hostsAt("insecureHosts", insecureHosts) }),
			...(allowPaths !== undefined && { allowPaths: pathsAt("allowPaths", allowPaths, folder) }),
			proxy,
			details: wordAt("details", file.details, DETAIL_LEVELS),
			deferred: flagAt("deferred", file.deferred),
			writes: wordAt("writes", file.writes, WRITE_POLICIES) ?? NO_SETTINGS.writes,
			log: flagAt("log", file.log) ?? NO_SETTINGS.log,
		};
		code = "HTTP_INVALID_AUTH";
		const own = Object.entries(objectAt("secrets", file.secrets ?? {})).map(([name, entry]) =>
			secretOf(name, entry, folder),
		);
		code = "HTTP_UNSUPPORTED_CAPABILITY";
		const entries = Object.entries(file.apis === undefined ? {} : objectAt("apis", file.apis));
		const apis = entries.map(([name, entry]) => apiOf(name, entry, folder, own));
		const secrets = withApis(own, apis);
		secrets.forEach(refusePastedToken);
		return { ...common, apis, secrets };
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

function secretOf(name: string, entry: unknown, folder: string): UserSecret {
	const key = `secrets.${name}`;
	if (!isSecretName(name)) throw new Error(`${key} needs a name of 1 to 64 letters, digits and _`);
	const { hosts: typedHosts, ...source } = objectAt(key, entry, ["hosts", "command", "env", "file"]);
	const hosts = typedHosts === undefined ? undefined : hostsAt(`${key}.hosts`, typedHosts);
	if (hosts?.length === 0) throw new Error(`${key}.hosts must be ${HOSTS_FORM}`);
	const secret: UserSecret = { name, hosts, apis: [] };
	for (const field of ["command", "env", "file"] as const) {
		if (source[field] === undefined) continue;
		const text = textAt(`${key}.${field}`, source[field]);
		secret[field] = field === "file" ? pathAt(`${key}.file`, text, folder) : text;
	}
	if (!secret.command === !(secret.env || secret.file)) throw new Error(`${key} needs one of command, env and file`);
	return secret;
}

/** A name that an API uses and that is no secret of the settings is an environment variable, which no call may use. */
function withApis(own: UserSecret[], apis: Api[]): UserSecret[] {
	const namesOf = ({ secretNames, oauth }: Api) => [...secretNames, ...(oauth?.secretNames ?? [])];
	const variables = [...new Set(apis.flatMap(namesOf))].filter((name) => !own.some((secret) => secret.name === name));
	return [...own, ...variables.map((name) => ({ name, env: name }))].map((secret) => ({
		...secret,
		apis: apis.filter((api) => namesOf(api).includes(secret.name)),
	}));
}

/** A token in place of its variable's name, as in `{{ghp_…}}`, would be quoted to the model as a variable that is not set. */
function refusePastedToken({ name, env, file, apis: [api] }: UserSecret): void {
	// A long name may well have a digit or two, as Auth0ManagementApiToken has.
	const isLikeToken = (text: string) => /[a-z\d]{30}/i.test(text) || (looksRandom(text) && /(\d.*){3}/.test(text));
	if (!env || file || !/[a-z]/.test(env) || !isLikeToken(env) || readVariable(env) !== undefined) return;
	const key = name !== env ? `secrets.${name}.env` : api ? `a placeholder of apis.${api.name}` : "a secret's env";
	throw new Error(`${key} looks like a credential, and must be the name of a variable that is set`);
}
