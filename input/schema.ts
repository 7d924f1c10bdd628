import {
	anyObject,
	array,
	choice,
	flag,
	group,
	integer,
	list,
	object,
	oneOf,
	optional,
	type Static,
	string,
	text,
	whole,
} from "./schema-builder.ts";

// The schema holds only types and words. read.ts and the plan enforce the rest.

export const pairs = list(object({ name: string(), value: string() }));

const part = object({
	name: text(),
	filename: text(),
	filenameEncoding: choice("raw", "rfc5987", "both"),
	contentType: text(),
	headers: pairs,
	rawHeaderLines: list(string()),
	content: object({ type: oneOf("text", "base64", "file"), value: text(), path: text() }),
});

const secret = object({
	name: string(),
	env: text(),
	file: text("May hold {{item}}"),
	capture: text(),
	from: text("Session that captured it"),
	encoding: choice("base64"),
});

export const inputSchema = object({
	url: string(),
	session: text("Keeps auth, secret headers, cookies, tls for later calls"),
	method: text(),
	headers: list(object({ name: string(), value: string(), keep: flag() })),
	query: pairs,
	body: group(
		{
			type: oneOf("text", "base64", "json", "form", "file", "multipart"),
			value: optional(anyObject()),
			text: text(),
			entries: pairs,
			path: text(),
			parts: list(part),
			boundary: text(),
			lineEnding: choice("crlf", "lf"),
			closeBoundary: flag(),
		},
		"json: object in value, else JSON in text. form: entries",
	),
	auth: group(
		{
			type: oneOf("basic", "bearer", "digest", "aws", "none"),
			username: text(),
			password: text(),
			token: text(),
			region: text(),
			service: text(),
		},
		"aws: key id as username, secret as password",
	),
	cookies: group({ value: text(), file: text("jar to read"), jarPath: text("jar to write") }),
	each: optional(array(string(), "Repeats the call for each {{item}}; gives status and ms")),
	chain: optional(
		array(
			anyObject(),
			"Next calls, same fields, origin and auth, in order until one fails. {{1}} or {{1.id}} is call 1's jq value, typed in JSON, also as each. Call 1 may read file://path: JSON, text (each: its lines), or a folder (its file paths)",
		),
	),
	poll: group({ until: string("jq, as $status == 200"), everyMs: integer() }, "Repeats a GET, even if down"),
	pages: group(
		{
			max: whole(),
			next: text("jq giving a URL, {param: value} (POST: merged into body) or null; default: Link header"),
			start: integer(),
		},
		"response.jq gets the list of pages",
	),
	delayMs: integer(),
	timeoutMs: integer(),
	redirect: group({
		mode: choice("follow", "manual", "error"),
		max: integer(),
		protocols: list(oneOf("http", "https")),
		preserveMethodOn: list(whole()),
		trusted: flag(),
	}),
	connection: group({
		proxy: text(),
		proxyHeaders: pairs,
		noProxy: list(string()),
		connectTimeoutMs: integer(),
		httpVersion: choice("auto", "1.1", "2"),
		ipVersion: choice("auto", "4", "6"),
		resolve: list(object({ host: string(), port: integer(), address: string() })),
		connectTo: list(object({ host: string(), port: integer(), toHost: text(), toPort: integer() })),
		socketPath: text(),
	}),
	tls: group({ caFile: text(), clientCert: text(), clientKey: text(), clientKeyPassphrase: text(), insecure: flag() }),
	transfer: group({ decompress: flag(), range: text("0-99") }),
	response: group({
		mode: choice("auto", "text", "base64", "discard", "markdown"),
		maxBytes: integer(),
		headers: optional(array(string(), "Names, all or none")),
		details: choice("minimal", "compact", "standard", "diagnostic"),
		jq: text("Any jq has $status $headers $cookies $page $item $prev"),
		find: text("Like grep -Ein"),
		context: integer(),
		charset: text(),
		maxEvents: integer(),
	}),
	download: group(
		{ path: string(), overwrite: flag(), maxBytes: integer(), sha256: text() },
		"With jq: saves its raw output",
	),
	requestTarget: text(),
	pathAsIs: flag(),
	// Some runtimes let a model write keys only in the schema's order, and it learns what to declare as it writes.
	secrets: list(
		secret,
		"Declare, then write {{name}}, even as base URL. An UPPER_CASE name alone reads the environment or .env. capture: jq on this response, as $cookies.csrf; may renew one in use. Later: name alone",
	),
});

export type HttpInput = Static<typeof inputSchema>;
export type BodyInput = NonNullable<HttpInput["body"]>;
export type AuthInput = NonNullable<HttpInput["auth"]>;
export type SecretInput = Static<typeof secret>;
export type PartInput = Static<typeof part>;

/** The call itself, and then those of its chain. */
export const callsOf = ({ chain = [], ...first }: HttpInput): [HttpInput, ...HttpInput[]] => [
	first,
	...(chain as HttpInput[]),
];

export interface CaptureRequest {
	name: string;
	filter: string;
}

export const captureRequestsOf = ({ secrets }: HttpInput): CaptureRequest[] =>
	secrets?.flatMap(({ name, capture }) => (capture === undefined ? [] : { name, filter: capture })) ?? [];

export const methodOf = ({ method, body }: HttpInput) => method?.toUpperCase() ?? (body ? "POST" : "GET");
