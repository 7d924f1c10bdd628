// Every field of a call, with its type, its words for the model and its marks. Providers reject whole conversations over
// one keyword, so there are no ranges or formats here: read.ts and the plan enforce those.
import { type Static, Type } from "typebox";
import { DETAIL_LEVELS } from "../request-types.ts";
import {
	anyObject,
	choice,
	type Field,
	type FillRule,
	file,
	flag,
	group,
	integer,
	limit,
	list,
	type Marks,
	oneOf,
	string,
	text,
	typed,
} from "./fields.ts";

const keepsEmpty = true;

const pairs = (names: FillRule, values: FillRule, marks?: Marks) =>
	list(Type.Object({ name: string(names), value: string(values, { keepsEmpty }) }), marks);

const part = Type.Object(
	{
		name: text("bodyPiece"),
		filename: text("bodyPiece", { keepsEmpty }),
		filenameEncoding: choice(["raw", "rfc5987", "both"]),
		contentType: text("literal"),
		headers: pairs("literal", "bodyPiece"),
		rawHeaderLines: list(string("bodyPiece"), { keepsEmpty }),
		content: typed(
			{ text: ["value"], base64: ["value"], file: ["path"] },
			{ value: text("partContent", { keepsEmpty }), path: file("upload") },
		),
	},
	{ isOpen: true } satisfies Marks,
);

const body = typed(
	{
		text: ["text"],
		base64: ["text"],
		json: ["value", "text"],
		form: ["entries"],
		file: ["path"],
		multipart: ["parts", "boundary", "lineEnding", "closeBoundary"],
	},
	{
		value: Type.Optional(anyObject({ fill: "json", keepsEmpty })),
		text: text("bodyText", { keepsEmpty }),
		entries: pairs("bodyPiece", "formValue", { keepsEmpty }),
		path: file("upload"),
		parts: list(part, { keepsEmpty }),
		boundary: text("literal"),
		lineEnding: choice(["crlf", "lf"]),
		closeBoundary: flag(),
	},
	{
		description: "json: object in value, else JSON or {{item}} in text. form: entries",
		curl: true,
		needsWriting: true,
	},
);

const auth = typed(
	{
		basic: ["username", "password"],
		bearer: ["token"],
		digest: ["username", "password"],
		aws: ["username", "password", "token", "region", "service"],
		none: [],
	},
	{
		username: text("text", { keepsEmpty }),
		password: text("credential", { keepsEmpty }),
		token: text("credential"),
		region: text("text"),
		service: text("text"),
	},
	{ description: "aws: key id as username, secret as password", curl: true },
);

const secret = Type.Object({
	name: string("literal", { curl: true }),
	env: text("literal", { curl: true }),
	file: text("base64File", { description: "May hold {{item}}", curl: true }),
	capture: text("literal", { isJq: true }),
	from: text("literal", { description: "Session that captured it", curl: true }),
	encoding: choice(["base64"], { curl: true }),
});

const inputSchema = Type.Object({
	url: string("url", { curl: true }),
	session: text("literal", { description: "Keeps auth, secret headers, cookies, tls for later calls", curl: true }),
	method: text("literal", { curl: true }),
	headers: list(Type.Object({ name: string("literal"), value: string("header", { keepsEmpty }), keep: flag() }), {
		curl: true,
	}),
	query: pairs("literal", "query", { curl: true }),
	body: Type.Optional(body),
	auth: Type.Optional(auth),
	cookies: group(
		{
			value: text("cookie"),
			file: file("read", { description: "jar to read" }),
			jarPath: file("write", { description: "jar to write", needsWriting: true }),
		},
		{ isOpen: true, curl: true },
	),
	each: list(Type.Unsafe<string | object>(string("literal")), {
		description:
			"Repeats the call for each {{item}} or {{item.id}} (a path escapes its ? and #); a write stops at a failure",
		keepsEmpty,
		curl: true,
	}),
	chain: list(anyObject(), {
		description:
			"Next calls, same fields, in order until one fails; auth carries over at an origin. {{1}} or {{1.id}} is call 1's jq value or else body, typed in JSON; each:[{{1}}] takes its items. url file://path reads JSON, CSV (rows as objects), text (each: its lines) or a folder (file paths)",
		curl: true,
	}),
	expect: text("filter", { description: "jq for success, as $status==404; true never stops", isJq: true }),
	poll: group(
		{ until: string("filter", { description: "jq, as $status == 200", isJq: true }), everyMs: limit() },
		{ description: "Repeats a GET, even if down" },
	),
	pages: group(
		{
			max: Type.Integer(),
			next: text("literal", {
				description: "jq giving a URL, {param: value} (POST: merged into body) or null; default: Link header",
				isJq: true,
			}),
			start: integer(),
		},
		{ description: "response.jq gets the list of pages" },
	),
	delayMs: integer(),
	timeoutMs: limit({ curl: true }),
	redirect: group(
		{
			mode: choice(["follow", "manual", "error"]),
			max: integer(),
			protocols: list(oneOf(["http", "https"])),
			preserveMethodOn: list(Type.Integer()),
			trusted: flag(),
		},
		{ isOpen: true, curl: true },
	),
	connection: group(
		{
			proxy: text("url", { curl: true }),
			proxyHeaders: pairs("literal", "header", { curl: true }),
			noProxy: list(string("literal"), { curl: true }),
			connectTimeoutMs: limit({ curl: true }),
			httpVersion: choice(["auto", "1.1", "2"], { curl: true }),
			ipVersion: choice(["auto", "4", "6"], { curl: true }),
			resolve: list(Type.Object({ host: string("literal"), port: limit(), address: string("literal") }), {
				curl: true,
			}),
			connectTo: list(
				Type.Object({ host: string("literal"), port: limit(), toHost: text("literal"), toPort: limit() }),
				{
					curl: true,
				},
			),
			socketPath: text("literal", { file: "socket", curl: "--unix-socket" }),
		},
		{ isOpen: true },
	),
	tls: group(
		{
			caFile: file("read", { curl: "--cacert" }),
			clientCert: file("read", { curl: true }),
			clientKey: file("read", { curl: "--key" }),
			clientKeyPassphrase: text("text", { curl: "--pass" }),
			insecure: flag({ curl: "--insecure" }),
		},
		{ isOpen: true },
	),
	transfer: group(
		{ decompress: flag(), range: text("literal", { description: "0-99" }) },
		{ isOpen: true, curl: true },
	),
	response: group({
		mode: choice(["auto", "text", "base64", "discard", "markdown"]),
		maxBytes: limit(),
		headers: list(string("literal"), { description: "Names, all or none", keepsEmpty, curl: true }),
		details: choice(DETAIL_LEVELS, { curl: true }),
		jq: text("filter", {
			description: "Any jq has $status $headers $cookies $page $item; $prev is the chain's call before",
			isJq: true,
		}),
		find: text("filter", { description: "Like grep -Ein -C2" }),
		context: integer(),
		charset: text("literal"),
		maxEvents: limit(),
	}),
	download: group(
		{
			path: string("file", { file: "write", curl: true }),
			overwrite: flag({ curl: true }),
			maxBytes: limit({ curl: true }),
			sha256: text("checksum"),
		},
		{ description: "With jq: saves its raw output. bash sees it next turn", needsWriting: true },
	),
	requestTarget: text("target", { curl: "--request-target" }),
	pathAsIs: flag({ curl: true }),
	// Some runtimes let a model write keys only in the schema's order, and it learns what to declare as it writes.
	secrets: list(secret, {
		description:
			"Declare, then write {{name}}, even as base URL. An UPPER_CASE name alone reads the environment or .env. capture: jq on this response, as $cookies.csrf; may renew one in use. Later: name alone",
	}),
});

/** The same schema, for code that walks it. */
export const CALL = inputSchema as unknown as Field;

/** The ways to read a body, in the order in which they run. One that fails says why in `body.<name>Error`. */
export const VIEW_NAMES = ["markdown", "jq", "find"] as const;

export type HttpInput = Static<typeof inputSchema>;
export type BodyInput = Static<typeof body>;
export type AuthInput = Static<typeof auth>;
export type SecretInput = Static<typeof secret>;
export type PartInput = Static<typeof part>;

/** The call itself, and then those of its chain. */
export const callsOf = ({ chain = [], ...first }: HttpInput): [HttpInput, ...HttpInput[]] => [
	first,
	...chain.filter((call): call is HttpInput => "url" in call),
];

export interface CaptureRequest {
	name: string;
	filter: string;
}

export const captureRequestsOf = ({ secrets }: HttpInput): CaptureRequest[] =>
	secrets?.flatMap(({ name, capture }) => (capture === undefined ? [] : { name, filter: capture })) ?? [];

export const methodOf = ({ method, body }: HttpInput) => method?.toUpperCase() ?? (body ? "POST" : "GET");
