// One request as a curl command. Its URL, headers and body come from the code that plans the tool's own request.
import { relative } from "node:path";
import type { Field } from "../input/fields.ts";
import { type AuthInput, CALL, type HttpInput, methodOf } from "../input/schema.ts";
import { checkRequestLine, DEFAULT_REDIRECTS, planUrl } from "../request/plan/call.ts";
import { METHODS_WITH_A_BODY, planHeaders } from "../request/plan/headers.ts";
import { savesOutput } from "../request/plan/response.ts";
import { buildBody } from "../request-body.ts";
import { fromWire, headerValue, isNamed } from "../support/headers.ts";
import type { BodySource } from "../support/hop.ts";
import type { Issues } from "../support/issues.ts";
import { portOf } from "../support/url.ts";
import type { ShellWords } from "./shell-words.ts";

/** Linux takes no single argument over 128 KiB, while a shell's own printf has no limit. */
const LONGEST_ARGUMENT = 32 * 1024;

interface Writer {
	cwd: string;
	words: ShellWords;
	fieldsWithSecrets: string[];
	notes: Set<string>;
	issues: Issues;
}

/** A flag and its value. A flag whose value is `undefined` or `false` is left out, and one with `true` stands alone. */
type Option = [flag: string, value: string | number | boolean | undefined];

const user = ({ username = "", password = "" }: AuthInput): Option => ["--user", `${username}:${password}`];

/** curl itself must encode or sign these, since the password may be a variable. Any other is a header as the tool writes it. */
const AUTH_OPTIONS: Record<AuthInput["type"], ((auth: AuthInput) => Option[]) | undefined> = {
	basic: (auth) => [user(auth)],
	digest: (auth) => [user(auth), ["--digest", true]],
	aws: (auth) => [
		user(auth),
		["--aws-sigv4", `aws:amz:${auth.region}:${auth.service}`],
		["--header", auth.token && `X-Amz-Security-Token: ${auth.token}`],
	],
	bearer: undefined,
	none: undefined,
};

export function curlLine(input: HttpInput, writer: Writer): string | undefined {
	const { cwd, words, fieldsWithSecrets, issues } = writer;
	const { auth, cookies, transfer, headers: given = [] } = input;
	// curl would save the unfiltered response under the name that was meant for a filter's output.
	const download = savesOutput(input) ? undefined : input.download;
	const method = methodOf(input);
	const url = issues.attempt("url", () => planUrl(input));
	checkRequestLine(input, method, issues);
	// The files are not looked at, since the command may be for another machine.
	const openFile = (path: string) => ({ path: relative(cwd, path).replace(/^-/, "./-"), size: 1 });
	const body = input.body && buildBody(input.body, headerValue(given, "content-type"), { cwd, issues, openFile });
	const authOptions = auth && AUTH_OPTIONS[auth.type]?.(auth);
	// A variable may stand for all of the cookies, which the check of cookies.value would refuse.
	const own = given.find((header) => isNamed(header, "cookie"));
	const cookie = cookies?.value && { name: "Cookie", value: own ? `${own.value}; ${cookies.value}` : cookies.value };
	const headers = [
		...(cookie ? [cookie] : []),
		...given.filter((header) => !isNamed(header, "content-length") && !(cookie && header === own)),
	];
	const withSecrets = given.flatMap((header, index) =>
		fieldsWithSecrets.includes(`headers[${index}].value`) ? `headers[${headers.indexOf(header)}].value` : [],
	);
	const planned = planHeaders(
		{ ...input, headers, auth: authOptions ? undefined : auth, cookies: undefined },
		method,
		body,
		withSecrets,
		issues,
	);
	if (!url) return undefined;

	const { pipe, data } = bodyOf(body, method, words);
	const options: Option[] = [
		["--head", method === "HEAD"],
		["--request", method !== "HEAD" && method !== (data ? "POST" : "GET") && method],
		...planned.map(
			({ name, value }): Option => ["--header", value.trim() ? `${name}: ${fromWire(value)}` : `${name};`],
		),
		["--header", data !== undefined && headerValue(planned, "content-type") === undefined && "Content-Type:"],
		["--header", (pipe !== "" || (body?.length ?? 0) > 1024 || body?.readsFiles) && "Expect:"],
		...(data ? [data] : []),
		...(authOptions ?? []),
		["--cookie", cookies?.file && !cookies.file.includes("=") && asFile(cookies.file)],
		["--cookie-jar", cookies?.jarPath && asFile(cookies.jarPath)],
		["--compressed", transfer?.decompress ?? headerValue(planned, "accept-encoding") !== "identity"],
		...redirectOptions(
			input,
			planned.some(({ name, holdsSecret }) => holdsSecret && !/^(authorization|cookie)$/i.test(name)),
			writer,
		),
		...connectionOptions(input, url.site),
		...markedOptions(input, CALL),
		["--path-as-is", /\/\.\.?(\/|\?|$)/.test(url.path)],
		["--globoff", /[[\]{}]/.test(url.href)],
		["--fail", download !== undefined],
		["--create-dirs", download !== undefined],
		["--no-clobber", download !== undefined && !download.overwrite],
		["--max-filesize", download?.maxBytes],
		["--output", download && asFile(download.path)],
	];
	const written = options.flatMap(([flag, value]) =>
		value === undefined || value === false ? [] : value === true ? flag : `${flag} ${words.word(String(value))}`,
	);
	return [`${pipe}curl -sS --url ${words.url(url.href)}`, ...written].join(" \\\n  ");
}

/** The fields whose flag is in the schema. */
function markedOptions(value: unknown, { curl, properties = {} }: Field): Option[] {
	if (value === undefined) return [];
	if (typeof curl === "string") return [[curl, typeof value === "boolean" ? value : String(value)]];
	return Object.entries(properties).flatMap(([key, field]) => markedOptions(Reflect.get(Object(value), key), field));
}

/** To curl, "-" is a standard stream. */
const asFile = (path: string) => (path === "-" ? "./-" : path);

function bodyOf(body: BodySource | undefined, method: string, words: ShellWords): { pipe: string; data?: Option } {
	// With no body, these methods still say that its length is 0.
	if (!body?.length)
		return {
			pipe: "",
			...(METHODS_WITH_A_BODY.has(method) && { data: ["--data-raw", ""] }),
		};
	const [only = Buffer.alloc(0), second] = body.segments;
	if (!second && !Buffer.isBuffer(only)) return { pipe: "", data: ["--data-binary", `@${only.path}`] };
	if (!second && Buffer.isBuffer(only) && only.length <= LONGEST_ARGUMENT && words.isPlain(only))
		return { pipe: "", data: ["--data-raw", only.toString()] };
	const commands = body.segments.map((segment) =>
		Buffer.isBuffer(segment) ? words.printf(segment) : `cat ${words.word(segment.path)}`,
	);
	return { pipe: `{ ${commands.join("; ")}; } |\n  `, data: ["--data-binary", "@-"] };
}

function redirectOptions({ redirect = {} }: HttpInput, hasSecretHeader: boolean, { notes }: Writer): Option[] {
	const { mode = "follow", max = DEFAULT_REDIRECTS, trusted, protocols, preserveMethodOn = [] } = redirect;
	if (mode === "manual") return [];
	if (hasSecretHeader && !trusted) {
		notes.add("Redirects are not followed, since curl would take a secret header to other origins.");
		return [];
	}
	return [
		[trusted ? "--location-trusted" : "--location", true],
		["--max-redirs", mode === "error" ? 0 : max],
		["--proto-redir", `=${(protocols ?? ["http", "https"]).join()}`],
		...preserveMethodOn.map((status): Option => [`--post${status}`, status >= 301 && status <= 303]),
	];
}

function connectionOptions({ connection = {}, tls = {}, headers = [], timeoutMs }: HttpInput, site: URL): Option[] {
	const { proxyHeaders = [], resolve = [], connectTo = [], connectTimeoutMs, httpVersion, ipVersion } = connection;
	const port = portOf(site);
	const inBrackets = (host = "") => (/^[^[].*:|^:/.test(host) ? `[${host}]` : host === "*" ? "" : host);
	const forProxy = [...proxyHeaders, ...headers.filter((header) => isNamed(header, "proxy-authorization"))];
	return [
		[httpVersion === "2" ? "--http2" : "--http1.1", site.protocol === "https:"],
		[`--ipv${ipVersion}`, ipVersion === "4" || ipVersion === "6"],
		...forProxy.map(({ name, value }): Option => ["--proxy-header", `${name}: ${value}`]),
		["--proxytunnel", proxyHeaders.some((header) => !isNamed(header, "proxy-authorization"))],
		...resolve.map((rule): Option => ["--resolve", `${rule.host}:${rule.port ?? port}:${inBrackets(rule.address)}`]),
		...connectTo.map(
			(rule): Option => [
				"--connect-to",
				`${inBrackets(rule.host)}:${rule.port ?? ""}:${inBrackets(rule.toHost)}:${rule.toPort ?? ""}`,
			],
		),
		["--connect-timeout", connectTimeoutMs && connectTimeoutMs / 1000],
		["--max-time", timeoutMs && timeoutMs / 1000],
		["--cert", tls.clientCert?.replace(/[\\:]/g, "\\$&")],
		["--cert-type", /\.(p12|pfx)$/i.test(tls.clientCert ?? "") && "P12"],
	];
}
