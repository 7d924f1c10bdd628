// One request as a curl command. Its URL, headers and body come from the code that plans the tool's own request.
import { dirname, relative } from "node:path";
import type { Field } from "../input/fields.ts";
import { type AuthInput, CALL, type HttpInput, methodOf } from "../input/schema.ts";
import { checkRequestLine, planUrl } from "../request/plan/call.ts";
import { METHODS_WITH_A_BODY, planHeaders } from "../request/plan/headers.ts";
import { savesOutput } from "../request/plan/response.ts";
import { buildBody } from "../request-body.ts";
import { fromWire, headerValue, isNamed } from "../support/headers.ts";
import type { BodySource, Hop } from "../support/hop.ts";
import { portOf } from "../support/url.ts";
import { proxyOptions, redirectOptions } from "./curl-route.ts";
import type { Option, Writer } from "./curl-writer.ts";
import type { ShellWords } from "./shell-words.ts";

/** Linux takes no single argument over 128 KiB, while a shell's own printf has no limit. */
const LONGEST_ARGUMENT = 32 * 1024;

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

export function curlLine(input: HttpInput, writer: Writer): { command: string; hop: Hop } | undefined {
	const { cwd, words, checks, jar, fieldsWithSecrets, issues } = writer;
	const { auth, cookies, transfer, headers: given = [] } = input;
	// curl would save the unfiltered response under the name that was meant for a filter's output.
	const download = savesOutput(input) ? undefined : input.download;
	const method = methodOf(input);
	const url = issues.attempt("url", () => planUrl(input));
	checkRequestLine(input, method, issues);
	// The files are looked at when the command runs, which may be on another machine.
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

	const hop = { method, url, headers: planned, body, requestTarget: input.requestTarget };
	for (const segment of body?.segments ?? []) if (!Buffer.isBuffer(segment)) checks.needsFile(segment.path);
	if (download && !download.overwrite) checks.needsNoFile(download.path, "the file to download exists");
	const cookieFile = cookies?.file?.includes("=") ? undefined : cookies?.file;
	// The tool adds to a jar, while curl writes only the cookies that it has read or received.
	if (cookies?.jarPath && cookies.jarPath !== cookieFile && cookies.jarPath !== jar?.from)
		checks.needsNoFile(cookies.jarPath, "the cookie jar exists, and curl would drop its cookies");
	// Given as a header, cookies would go in a second line beside those of a jar.
	const typedCookies = jar?.from || cookies?.file ? planned.find((header) => isNamed(header, "cookie")) : undefined;
	const { pipe, data } = bodyOf(body, method, words);
	const partPath = download && `${dirname(download.path)}/.pi-http-${words.markerOf("$")}.part`;
	const options: Option[] = [
		["--head", method === "HEAD"],
		["--request", method !== "HEAD" && method !== (data ? "POST" : "GET") && method],
		...planned
			.filter((header) => header !== typedCookies)
			.map(({ name, value }): Option => ["--header", value.trim() ? `${name}: ${fromWire(value)}` : `${name};`]),
		["--header", data !== undefined && headerValue(planned, "content-type") === undefined && "Content-Type:"],
		["--header", (pipe !== "" || (body?.length ?? 0) > 1024 || body?.readsFiles) && "Expect:"],
		...(data ? [data] : []),
		...(authOptions ?? []),
		["--cookie", jar && asFile(jar.from)],
		["--cookie", cookieFile && asFile(cookieFile)],
		["--cookie", typedCookies && fromWire(typedCookies.value)],
		["--cookie-jar", asFile(jar?.to ?? cookies?.jarPath)],
		["--compressed", transfer?.decompress ?? headerValue(planned, "accept-encoding") !== "identity"],
		...redirectOptions(input, hop, writer),
		...proxyOptions(input, url.site, writer),
		...connectionOptions(input, url.site),
		...markedOptions(input, CALL),
		["--path-as-is", /\/\.\.?(\/|\?|$)/.test(url.path)],
		["--globoff", /[[\]{}]/.test(url.href) || words.hasVariable(url.site.hostname)],
		["--fail", download !== undefined],
		["--fail-with-body", writer.isOneOfSeveral && !download],
		["--create-dirs", download !== undefined],
		["--max-filesize", download?.maxBytes],
		["--output", partPath],
		["--write-out", download && "%{http_code}:%{exitcode}"],
	];
	const written = options.flatMap(([flag, value]) =>
		value === undefined || value === false ? [] : value === true ? flag : `${flag} ${words.word(String(value))}`,
	);
	// With -q, the user's .curlrc changes nothing.
	const command = [`${pipe}curl -q -sS --url ${words.url(url.href)}`, ...written].join(" \\\n  ");
	if (!download || !partPath) return { hop, command };
	return { hop, command: savingIfWhole(command, hop, words.word(partPath), words.word(download.path)) };
}

/**
 * By itself, curl would put a receipt, a redirect's page or half a body in place of a good file. The bytes are copied and
 * not moved, so that the file keeps its mode.
 */
function savingIfWhole(command: string, { headers }: Hop, part: string, target: string): string {
	const statuses = headerValue(headers, "range") === undefined ? "20[013]" : "20[0136]";
	return `case $(${command}) in
  ${statuses}:0) cat < ${part} > ${target} && rm -- ${part} ;;
  *) rm -f -- ${part}; ! echo 'Not saved: the reply is not the whole file.' >&2 ;;
esac`;
}

/** The fields whose flag is in the schema. */
function markedOptions(value: unknown, { curl, properties = {} }: Field): Option[] {
	if (value === undefined) return [];
	if (typeof curl === "string") return [[curl, typeof value === "boolean" ? value : String(value)]];
	return Object.entries(properties).flatMap(([key, field]) => markedOptions(Reflect.get(Object(value), key), field));
}

/** To curl, "-" is a standard stream. */
const asFile = (path: string | undefined) => (path === "-" ? "./-" : path);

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

function connectionOptions({ connection = {}, tls = {}, headers = [], timeoutMs }: HttpInput, site: URL): Option[] {
	const { proxyHeaders = [], resolve = [], connectTo = [], connectTimeoutMs, httpVersion, ipVersion } = connection;
	// curl's --resolve needs a port, and looks at the one that --connect-to has led to.
	const ports = [...new Set([portOf(site), ...connectTo.flatMap(({ toPort }) => toPort ?? [])])];
	const inBrackets = (host = "") => (/^[^[].*:|^:/.test(host) ? `[${host}]` : host === "*" ? "" : host);
	const forProxy = [...proxyHeaders, ...headers.filter((header) => isNamed(header, "proxy-authorization"))];
	return [
		[httpVersion === "2" ? "--http2" : "--http1.1", site.protocol === "https:"],
		[`--ipv${ipVersion}`, ipVersion === "4" || ipVersion === "6"],
		...forProxy.map(({ name, value }): Option => ["--proxy-header", `${name}: ${value}`]),
		["--proxytunnel", proxyHeaders.some((header) => !isNamed(header, "proxy-authorization"))],
		...resolve.flatMap(({ host, port, address }) =>
			(port ? [port] : ports).map((each): Option => ["--resolve", `${host}:${each}:${inBrackets(address)}`]),
		),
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
