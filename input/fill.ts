// The one place where secrets and values enter a request. The schema says by which of these rules each field is filled.
import { headerValue } from "../support/headers.ts";
import { isJsonObject } from "../support/json.ts";
import { jsonEscape, unicodeEscape } from "../support/text.ts";
import { isFileUrl } from "../support/url.ts";
import { asJson, inHost, inPath, inQuery, inQueryPair, JSON_STRING, syntaxOf } from "./encoders.ts";
import type { FillRule } from "./fields.ts";
import {
	type Encoder,
	type Fillings,
	isLonePlaceholder,
	type Met,
	type Place,
	Placeholders,
	partsOfUrl,
	type Spot,
	type Use,
} from "./placeholders.ts";
import type { HttpInput, PartInput } from "./schema.ts";
import { type Found, mapLeaves } from "./walk.ts";

const STRING_OR_KEY = new RegExp(`(${JSON_STRING})(\\s*:)?`, "gs");

type Rule = (text: string, at: Found, placeholders: Placeholders, bodyType: string | undefined) => string;

const inSpot =
	(spot: Spot, encode?: Encoder): Rule =>
	(text, { path }, placeholders) =>
		placeholders.fill(text, { spot, path }, encode);

const spotInForm = (text: string) => (isLonePlaceholder(text) ? "formValue" : "body");

const RULES: Record<Exclude<FillRule, "literal" | "json">, Rule> = {
	text: inSpot("other"),
	credential: inSpot("credential"),
	cookie: inSpot("cookie"),
	query: inSpot("query", inQueryPair),
	checksum: inSpot("checksum"),
	file: inSpot("file"),
	bodyPiece: inSpot("body"),
	// As \uXXXX, a value is plain text both in a jq string and in a regular expression, and can never be code.
	filter: inSpot("filter", unicodeEscape),
	url: (text, { path }, placeholders) => fillUrl(text, path, placeholders),
	target: (text, { path }, placeholders) => fillTarget(text, path, placeholders),
	formValue: (text, { path, groups: [entry] }, placeholders) =>
		placeholders.fill(text, { spot: spotInForm(text), path, key: String(entry?.name) }),
	base64File: (text, { path, groups: [secret] }, placeholders) =>
		secret?.encoding ? placeholders.fill(text, { spot: "file", path }) : text,
	header(text, { path, groups: [pair] }, placeholders) {
		const header = String(pair?.name);
		const spot = /^authorization$/i.test(header) ? "credential" : /^cookie$/i.test(header) ? "cookie" : "header";
		return placeholders.fill(text, { spot, path, header });
	},
	bodyText(text, { path, groups: [body] }, placeholders, bodyType) {
		if (body?.type === "json") return fillJsonText(text, { spot: "body", path }, placeholders);
		return body?.type === "text" ? fillLabelled(text, bodyType, { spot: "body", path }, placeholders) : text;
	},
	partContent(text, { path, groups: [content, part] }, placeholders) {
		const { name, contentType, headers = [] } = part as PartInput;
		const type = contentType ?? headerValue(headers, "content-type");
		const place: Place = { spot: spotInForm(text), path, key: name };
		return content?.type === "text" ? fillLabelled(text, type, place, placeholders) : text;
	},
};

/** Gives the call with its placeholders filled, and all that were met. `defaultType` labels its body if no header does. */
export function fillInput(
	input: HttpInput,
	fillings: Fillings,
	defaultType?: string,
): { input: HttpInput; met: Met[] } {
	const placeholders = new Placeholders(fillings);
	let bodyType: string | undefined;
	const filled = mapLeaves(input, (at) => {
		const { fill: rule = "literal" } = at.field;
		if (rule === "json") return fillJson(at.value, { spot: "body", path: at.path }, placeholders);
		if (rule === "literal" || typeof at.value !== "string") return at.value;
		const text = at.value.includes("{{") ? RULES[rule](at.value, at, placeholders, bodyType ?? defaultType) : at.value;
		// The headers come before the body in the schema, so its label is filled in by the time that it is needed.
		if (at.path.startsWith("headers") && /^content-type$/i.test(String(at.groups[0]?.name))) bodyType ??= text;
		return text;
	});
	return { input: filled, met: placeholders.met };
}

/** The placeholders of a call, but for those that a backslash makes text. */
export const usesIn = (input: HttpInput, isActive: Fillings["isActive"]): Use[] =>
	fillInput(input, { get: () => undefined, isActive }).met;

/** A placeholder at the start is a URL itself. Any other is a part of one, and is percent-encoded. */
export function fillUrl(url: string, path: string, placeholders: Placeholders): string {
	if (isFileUrl(url))
		return url.replace(/(?<=:(\/\/|\/(?!\/))).*/s, (file) => placeholders.fill(file, { spot: "file", path }));
	const { start, host, target } = partsOfUrl(url);
	const base = placeholders.fill(start, { spot: "host", path }).trim();
	// After a URL that has a query, as in "{{1}}&name={{item}}", all the rest is query too.
	if (base.includes("?") && host.startsWith("&"))
		return base + placeholders.fill(host + target, { spot: "query", path }, inQuery);
	const tail = placeholders.fill(host, { spot: "host", path }, inHost) + fillTarget(target, path, placeholders);
	return (tail.startsWith("/") ? base.replace(/\/$/, "") : base) + tail;
}

function fillTarget(target: string, path: string, placeholders: Placeholders): string {
	const [, start = "", query = ""] = /^((?:\{\{[^{}]+\}\}|[^?#])*)(.*)/s.exec(target) ?? [];
	return (
		placeholders.fill(start, { spot: "path", path }, inPath) +
		placeholders.fill(query, { spot: "query", path }, inQuery)
	);
}

/** Values go in before the JSON is written, so they cannot leave their string. */
export function fillJson(value: unknown, place: Place, placeholders: Placeholders): unknown {
	if (typeof value === "string") return placeholders.fillTyped(value, place);
	if (Array.isArray(value)) return value.map((item) => fillJson(item, place, placeholders));
	if (!isJsonObject(value)) return value;
	return Object.fromEntries(
		Object.entries(value).map(([key, item]) => [
			placeholders.fill(key, place),
			fillJson(item, { ...place, key }, placeholders),
		]),
	);
}

/** The text is a placeholder alone, or else valid JSON, which can hold one only inside a string. */
function fillJsonText(text: string, place: Place, placeholders: Placeholders): string {
	if (isLonePlaceholder(text)) return placeholders.fill(text, place, asJson);
	let key: string | undefined;
	return text.replace(STRING_OR_KEY, (_whole, string: string, colon = "") => {
		const inside = string.slice(1, -1);
		if (colon) key = inside;
		return isLonePlaceholder(inside) && !colon && !inside.includes("\\")
			? JSON.stringify(placeholders.fillTyped(inside, { ...place, key }))
			: `"${placeholders.fill(inside, place, jsonEscape, "\\\\")}"${colon}`;
	});
}

/** Fills text by the syntax that its Content-Type names. A placeholder that is all of the text is a document of its own. */
function fillLabelled(text: string, type: string | undefined, place: Place, placeholders: Placeholders): string {
	const syntax = isLonePlaceholder(text.trim()) ? undefined : syntaxOf(type);
	const stretches = syntax?.quoted ? text.split(syntax.quoted) : [text];
	return stretches
		.map((stretch, index) =>
			placeholders.fill(stretch, { ...place, isText: true }, index % 2 ? syntax?.inside : syntax?.outside),
		)
		.join("");
}
