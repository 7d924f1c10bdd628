// How a secret or a value is written in each kind of text, so that it arrives as it is and can never become syntax.
import { unescape as percentDecode } from "node:querystring";
import { isJson } from "../support/json.ts";
import { jsonEscape } from "../support/text.ts";
import { percentEncode } from "../support/url.ts";
import type { Encoder } from "./placeholders.ts";

/**
 * A pattern that reads from a quote to the next one that is not escaped, or else to the end. It repeats no choice of
 * alternatives, which would overflow the stack on a string of some megabytes.
 */
export const JSON_STRING = String.raw`".*?(?:(?<!\\)(?:\\\\)*"|$)`;

export const inQuery: Encoder = (text, { escapes }) =>
	escapes ? text.replace(/(%[\da-f]{2})|[^%]+|%/gi, (run, kept) => kept ?? percentEncode(run)) : percentEncode(text);

export const inPath: Encoder = (text, filling) =>
	filling.isValue ? text.replace(/[^/]+/g, (segment) => inQuery(segment, filling)) : percentEncode(text);

/** Right after the host, a value such as "/users?page=2" is the rest of the URL. */
export const inHost: Encoder = (text, { isValue }) =>
	isValue ? (text.startsWith("/") ? text : text.replace(/[^/:[\]]+/g, percentEncode)) : percentEncode(text);

/** The whole pair is escaped later, so a value that is escaped already would be escaped twice. */
export const inQueryPair: Encoder = (text, { escapes }) => (escapes === "escaped" ? percentDecode(text) : text);

export const asJson: Encoder = (text) => {
	if (!isJson(text)) throw new Error('is not JSON; to send it as a string, put it in quotes in a body of type "json"');
	return text;
};

function checkXmlCharacters(text: string): string {
	if (/[^\t\n\r\x20-\ufffd]/.test(text)) throw new Error("has a control character, which XML cannot hold");
	return text;
}

/** White space is escaped too, since a parser changes it in an attribute. */
const XML_ESCAPES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&apos;" };
const inXml: Encoder = (text) =>
	checkXmlCharacters(text).replace(/[&<>"'\t\n\r]/g, (each) => XML_ESCAPES[each] ?? `&#${each.charCodeAt(0)};`);

const inCdata: Encoder = (text) =>
	checkXmlCharacters(text)
		.replace(/(?<=\]\]|^\]?)>|\]$/g, (each) => (each === ">" ? "]]><![CDATA[>" : "]]]><![CDATA["))
		.replaceAll("\r", "]]>&#13;<![CDATA[");

const needsItsOwnType = (type: string) =>
	new Error(`would need escaping; use a body of type "${type}", which does that`);

const inJsonString: Encoder = (text) => {
	if (jsonEscape(text) !== text) throw needsItsOwnType("json");
	return text;
};

const betweenJsonStrings: Encoder = (text) => {
	if (!isJson(text)) throw needsItsOwnType("json");
	return text;
};

const inForm: Encoder = (text, { escapes }) => {
	if (/[&=+\s]/.test(text) || (escapes !== "escaped" && text.includes("%"))) throw needsItsOwnType("form");
	return text;
};

/** A syntax whose `quoted` stretches have rules of their own. */
export interface Syntax {
	quoted?: RegExp;
	inside?: Encoder;
	outside: Encoder;
}

const SYNTAX_OF_TYPE: [RegExp, Syntax][] = [
	[/[/+]xml\s*(;|$)/i, { quoted: /(<!\[CDATA\[.*?(?:\]\]>|$))/s, inside: inCdata, outside: inXml }],
	[
		/[/+-](json|jsonl|ndjson)\s*(;|$)/i,
		{ quoted: new RegExp(`(${JSON_STRING})`, "s"), inside: inJsonString, outside: betweenJsonStrings },
	],
	[/\/x-www-form-urlencoded\s*(;|$)/i, { outside: inForm }],
];

/** The syntax of text that is labelled with this Content-Type, if it is one that a value could break. */
export const syntaxOf = (contentType = "") => SYNTAX_OF_TYPE.find(([types]) => types.test(contentType))?.[1];
