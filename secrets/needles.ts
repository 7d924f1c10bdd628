import { unescape as percentDecode } from "node:querystring";
import { isCredentialName } from "../support/credentials.ts";
import { withScheme } from "../support/url.ts";
import { jsonEscape } from "./spellings.ts";

/** Under this length a value may well be an ordinary word or number. */
export const DISTINCT_LENGTH = 12;
/** A part of a URL that is this long is more likely a token than a word. */
const RANDOM_LENGTH = 24;
export const SHORTEST_NEEDLE = 4;

/** One form in which a secret can be found. */
export interface Needle {
	placeholder: string;
	text: string;
	/** Whether `text` is bytes to find as they are, rather than characters to find in any spelling. */
	isExact?: boolean;
	/** Whether a filter sees it, because hiding it first could change the filter's answer. */
	isLate: boolean;
	isWholeWord?: boolean;
	/** In base64, the digits on either side may hold some of the secret's bits. */
	sharesFirstDigit?: boolean;
	sharesLastDigit?: boolean;
}

export function needlesOf(name: string, value: string, isCaptured: boolean): Needle[] {
	const placeholder = `{{${name}}}`;
	const url = /^(https?|socks5h?):\/\/\S+$/i.test(withScheme(value)) ? URL.parse(withScheme(value)) : null;
	const forms = [
		...new Set((url ? partsOfUrl(value, url, isCaptured) : [value, ...credentialsIn(value)]).flatMap(formsOf)),
	].filter((form) => form.length >= SHORTEST_NEEDLE);
	return [
		// A placeholder stands for itself, so redacting twice changes nothing, and Markdown's escapes in one are undone.
		{ placeholder, text: placeholder, isExact: true, isLate: false },
		...forms.flatMap((form) => {
			const isShort = Math.min(form.length, value.length) < DISTINCT_LENGTH;
			return encodingsOf(form, isShort).map((way) => ({ placeholder, isLate: isShort || url !== null, ...way }));
		}),
	];
}

/** A webhook's secret is its path, a link's is in its query, and a proxy's is its password. Each can come back by itself. */
function partsOfUrl(value: string, url: URL, isCaptured: boolean): string[] {
	const { protocol, host, pathname, search, searchParams, password } = url;
	const target = pathname + search;
	const parts = [value, `${protocol}//${host}${target}`, target.length >= DISTINCT_LENGTH ? target : ""];
	const last = pathname.replace(/.*\//, "");
	// A URL that a server gave often ends in the id of what was made, which later results must still show.
	const isId = isCaptured && /^[\da-f-]{24,36}$/.test(last);
	const tokens = [...searchParams, ["", isId ? "" : last]].filter(
		([name = "", text = ""]) => text.length >= (isCredentialName(name) ? DISTINCT_LENGTH : RANDOM_LENGTH),
	);
	// The slash stays, so that what is shown reads as it would be written: {{base}}/users.
	return [...parts.map((part) => part.replace(/\/$/, "")), password, ...tokens.map(([, text = ""]) => text)];
}

/** A file of credentials comes back with other white space, or in part. */
function credentialsIn(json: string): string[] {
	const fields = json.startsWith("{") ? json.matchAll(/"([\w-]+)"\s*:\s*("(?:[^"\\\p{Cc}]|\\["\\/n]){8,}")/gu) : [];
	return [...fields].flatMap(([, name = "", text = ""]) =>
		isCredentialName(name) && !/ur[il]$/i.test(name) ? JSON.parse(text) : [],
	);
}

function formsOf(value: string): string[] {
	return [
		value,
		// Servers trim and decode values, change their line ends, and echo only the token of "Bearer …".
		value.trim(),
		percentDecode(value),
		value.replace(/\r?\n/g, "\n"),
		value.replace(/\r?\n/g, "\r\n"),
		value.replace(/^(bearer|basic|token|bot|apikey) +/i, ""),
		// These are how it stands in a body, which a server may echo in base64.
		jsonEscape(value),
		new URLSearchParams({ "": value }).toString().slice(1),
	];
}

function encodingsOf(text: string, isWholeWord: boolean): Omit<Needle, "placeholder" | "isLate">[] {
	const bytes = Buffer.from(text);
	const utf16 = Buffer.from(text, "utf16le");
	return [
		{ text, isWholeWord },
		{ text: utf16.toString("latin1"), isExact: true },
		{ text: utf16.swap16().toString("latin1"), isExact: true },
		// What precedes the value decides which of three forms its base64 takes.
		...[0, 1, 2].map((shift) => {
			const digits = Buffer.concat([Buffer.alloc(shift), bytes]).toString("base64");
			const bits = (shift + bytes.length) * 8;
			const own = digits.slice(Math.ceil((shift * 8) / 6), Math.floor(bits / 6));
			return { text: own, sharesFirstDigit: shift > 0, sharesLastDigit: bits % 6 > 0 };
		}),
	];
}
