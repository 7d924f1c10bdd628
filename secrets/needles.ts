// Decides what is hidden of a secret, and where. The table in docs/secrets.md has the same rules.
import { unescape as percentDecode } from "node:querystring";
import { base64FormsOf } from "../support/base64.ts";
import { isCredentialName } from "../support/credentials.ts";
import { orUndefined } from "../support/errors.ts";
import { HIDDEN } from "../support/stand-ins.ts";
import { jsonEscape } from "../support/text.ts";
import { withScheme } from "../support/url.ts";
import { stringsIn } from "./fields.ts";
import { type Range, randomPartsOf } from "./random-parts.ts";

export const SHORTEST_NEEDLE = 4;
const WORD_LENGTH = 12;
const TOKEN_LENGTH = 16;
/** A part of a URL that is this long is more likely a credential than a word. */
const RANDOM_LENGTH = 24;

const TIME_OR_ZONE = /^\d{4}-\d\d-\d\d[T ][\d:.+Z-]+$|^[A-Z][a-z]+(\/[A-Z][A-Za-z_]+)+$/;

export interface Secret {
	name: string;
	value: string;
	isCaptured?: boolean | undefined;
	/** What is shown in its place, if not `{{name}}`. */
	label?: string;
	/** Whether the request has it inside a word, as in /bot{{PIN}}, so that it must be found there. */
	isJoined?: boolean;
	/** For a cookie, which is often a preference and no secret. */
	onlyIfToken?: boolean;
}

/** A credential that has no name by which a call could use it. */
export const asHidden = (value: string): Secret => ({ name: "", value, label: HIDDEN });

/** One text to find, and what to show in its place. */
export interface Needle {
	label: string;
	text: string;
	/** A `plain` value could be ordinary data, so saved files keep it. Of a `token`, parts are hidden too. */
	kind: "plain" | "opaque" | "token";
	/** `characters` may be escaped in any way. `base64` digits may too, but keep their case. `bytes` and a `label` are exact. */
	form: "characters" | "base64" | "bytes" | "label";
	isWholeWord?: boolean;
	/** Where `text` is random. A run of a token is hidden only if it overlaps one of these. */
	random?: Range[];
	/** In base64, the digits on either side may hold some of the secret's bits. */
	sharesFirstDigit?: boolean;
	sharesLastDigit?: boolean;
}

function asUrl(value: string): URL | null {
	// One base64 key in 64 starts with a slash.
	const isBase64 = /^(?=.*[a-z])(?=.*[A-Z])[A-Za-z\d+/=]{24,}$/.test(value);
	if (/^\/[\w.~%/?=&:@,;+-]*$/.test(value) && !isBase64) return URL.parse(`path://${value}`);
	return /^[a-z][a-z\d+.-]*:\/\/\S+$/i.test(withScheme(value)) ? URL.parse(withScheme(value)) : null;
}

function kindOf(value: string, isCaptured = false): Needle["kind"] {
	const isWordOrNumber = value.length < WORD_LENGTH && /^(\p{L}+|\d+)$/u.test(value);
	const isEmail = /^[\w.+%-]+@([a-z\d-]+\.)+[a-z]{2,}$/i.test(value);
	if (isWordOrNumber || isEmail || asUrl(value)) return "plain";
	// Parts of these also stand in innocent text: the keys of a JSON file, or the ids of neighbouring records.
	const isStructured = /^[{[<].*[}\]>]$|\n/s.test(value.trim());
	const isId = isCaptured && /^[\da-f-]{1,36}$/i.test(value);
	return value.length < TOKEN_LENGTH || isStructured || isId ? "opaque" : "token";
}

/** Whether the value is a token, or has one inside it, as a webhook's URL does. */
export const holdsToken = (value: string) => needlesOf({ name: "", value }).some(({ kind }) => kind === "token");

export function needlesOf({
	name,
	value,
	isCaptured = false,
	label = `{{${name}}}`,
	isJoined,
	onlyIfToken,
}: Secret): Needle[] {
	if (onlyIfToken && (kindOf(percentDecode(value)) !== "token" || TIME_OR_ZONE.test(percentDecode(value)))) return [];
	// The captured id usr_1 must not change usr_12.
	const isShortId = isCaptured && value.length < WORD_LENGTH;
	const url = asUrl(value);
	// A server may echo only the token of "Bearer …".
	const bare = value.replace(/^(bearer|basic|token|bot|apikey) +/i, "");
	const kind = kindOf(value, isCaptured);
	const texts: [string, Needle["kind"]][] = url
		? spellingsOfUrl(value, url).map((text) => [text, "plain"])
		: [[value, bare !== value && kind === "token" ? "opaque" : kind]];
	// With no name and no scheme, it is the header that was made of `auth`, whose password is known apart if it is a secret.
	const decoded = label === HIDDEN && bare === value ? [] : credentialsInBase64(bare, isCaptured);
	for (const part of url
		? credentialsInUrl(url, isCaptured)
		: [bare, ...decoded, ...credentialsInText(value, isCaptured)])
		if (part !== value) texts.push([part, kindOf(part)]);
	return [
		// A label matches itself, so that a second redaction leaves it whole, and Markdown's escapes in it are undone.
		{ label, text: label, kind: "opaque", form: "label" },
		...texts.flatMap(([text, kind]) =>
			[...new Set(variantsOf(text))]
				.filter((variant) => variant.length >= SHORTEST_NEEDLE)
				.flatMap((variant) =>
					encodingsOf(variant).map((encoding) => ({
						label,
						kind,
						isWholeWord: !isJoined && (kind === "plain" || isShortId),
						...encoding,
					})),
				),
		),
	];
}

/** A last slash is left in the text, so that it reads as it would be written: {{base}}/users. */
function spellingsOfUrl(value: string, { protocol, host, pathname, search }: URL): string[] {
	const target = pathname + search;
	const others = host ? [`${protocol}//${host}${target}`, target.length >= WORD_LENGTH ? target : ""] : [];
	return [value, ...others].map((text) => text.replace(/\/$/, ""));
}

/** A webhook's secret is in its path, a link's in its query, and a proxy's is its password. */
function credentialsInUrl({ pathname, searchParams, username, password }: URL, isCaptured: boolean): string[] {
	// A URL that a server gave often holds the id of what was made, which later results must still show.
	const segments = pathname.split("/").filter((segment) => !(isCaptured && /^[\da-f-]{24,36}$/.test(segment)));
	const parameters = [...searchParams].filter(([name, text]) => isCredentialName(name) && text.length >= WORD_LENGTH);
	const long = [username, ...segments, ...searchParams.values()].filter((text) => text.length >= RANDOM_LENGTH);
	return [password, ...parameters.map(([, text]) => text), ...long];
}

/** A server may echo the password of a Basic credential decoded. Some APIs take their key as the user name. */
function credentialsInBase64(text: string, isCaptured: boolean): string[] {
	const pair = /^[A-Za-z\d+/]+=*$/.test(text) ? Buffer.from(text, "base64").toString() : "";
	const [, user = "", password = ""] = /^([^\s\p{Cc}\ufffd":]*):(?! )([^\p{Cc}\ufffd]*)$/u.exec(pair) ?? [];
	// GraphQL servers give ids such as Order:1042 and gid://shop/7 in base64.
	const isId = isCaptured && (kindOf(password) === "plain" || /^(\/\/.*|\d+|[\da-f]{8}-[\da-f-]{27})$/i.test(password));
	return [isId ? "" : password, kindOf(user) === "token" ? user : ""].filter(Boolean);
}

/** JSON can come back with other white space, or in part. In JSON from a login, any long string may be a credential. */
function credentialsInText(json: string, isCaptured: boolean): string[] {
	const strings = isCaptured && /^[[{]/.test(json) ? [...stringsIn(orUndefined(() => JSON.parse(json)))] : [];
	const fields = json.startsWith("{") ? json.matchAll(/"([\w-]+)"\s*:\s*("(?:[^"\\\p{Cc}]|\\["\\/n]){8,}")/gu) : [];
	const named = [...fields].flatMap(([, name = "", text = ""]) =>
		isCredentialName(name) && !/ur[il]$/i.test(name) ? JSON.parse(text) : [],
	);
	return [...named, ...strings.filter(({ length }) => length >= WORD_LENGTH)];
}

const variantsOf = (value: string) => [
	value,
	// Servers trim and decode values, and change their line ends.
	value.trim(),
	percentDecode(value),
	value.replace(/\r?\n/g, "\n"),
	value.replace(/\r?\n/g, "\r\n"),
	// This is how it stands in a request's body, which a server may echo in base64.
	jsonEscape(value),
	new URLSearchParams({ "": value }).toString().slice(1),
];

function encodingsOf(text: string): Omit<Needle, "label" | "kind">[] {
	const bytes = Buffer.from(text);
	const utf16 = Buffer.from(text, "utf16le");
	const random = randomPartsOf(text);
	const randomBytes = randomPartsInBytes(text, random);
	return [
		{ text, form: "characters", random },
		{ text: utf16.toString("latin1"), form: "bytes" },
		{ text: utf16.swap16().toString("latin1"), form: "bytes" },
		...base64FormsOf(bytes).map(({ digits, digitAt, ...edges }) => ({
			text: digits,
			form: "base64" as const,
			random: randomBytes.map(([start, end]): Range => [Math.ceil(digitAt(start)), Math.floor(digitAt(end))]),
			...edges,
		})),
	];
}

function randomPartsInBytes(text: string, ranges: Range[]): Range[] {
	let [characters, bytes] = [0, 0];
	const bytesUpTo = (index: number) => {
		bytes += Buffer.byteLength(text.slice(characters, index));
		characters = index;
		return bytes;
	};
	return ranges.map(([start, end]) => [bytesUpTo(start), bytesUpTo(end)]);
}
