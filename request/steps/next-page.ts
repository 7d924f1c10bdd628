import { unescape as percentDecode } from "node:querystring";
import { textOf } from "../../input/placeholders.ts";
import type { RequestUrl } from "../../support/hop.ts";
import { isJsonObject, parseLosslessly } from "../../support/json.ts";
import { parseUrl, withQuery } from "../../support/url.ts";

const PARAMETER = /\s*;\s*([^\s;,=<"]*)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s;,<"]*)))?/gs;
const LINK = new RegExp(`<([^<>]*)>((?:${PARAMETER.source})*)`, "gs");

/** The target of the first `rel="next"` in the Link headers of RFC 8288. */
export function nextLink(values: string[]): string | undefined {
	for (const [, target, parameters = ""] of values.join().matchAll(LINK)) {
		const parameter = (wanted: string) => {
			const [, , quoted, bare] =
				[...parameters.matchAll(PARAMETER)].find(([, name]) => name?.toLowerCase() === wanted) ?? [];
			return quoted ?? bare ?? "";
		};
		// With an anchor, the link is another resource's. Sentry always gives a next link, and says when it leads to nothing.
		if (/(^|\s)next(\s|$)/i.test(parameter("rel")) && !parameter("anchor"))
			return parameter("results") === "false" ? undefined : target?.trim();
	}
	return undefined;
}

/** Query parameters to set, or for a POST, members to merge into its body. */
export type Changes = Record<string, unknown>;

/** Reads what `pages.next` gave: a URL to follow, changes to make, or the end. Throws with the right form. */
export function readNext(output: Buffer, isPost: boolean): string | Changes | undefined {
	const forms = `it must give ${isPost ? "an object to merge into the body" : "a URL, query parameters such as {cursor: .next}"}, or null at the end`;
	if (output.includes("\n")) throw new Error(`it gave several values; ${forms}`);
	const next = output.length > 0 ? parseLosslessly(output.toString()) : null;
	if (!next && next !== 0) return undefined;
	// A bare cursor would pass for a relative path.
	if (!isPost && typeof next === "string" && /^(https?:\/\/|\.{0,2}\/)|\?/i.test(next)) return next;
	if (!isJsonObject(next)) throw new Error(`it gave no ${isPost ? "" : "URL or "}object; ${forms}`);
	if (
		!isPost &&
		Object.values(next)
			.flat()
			.some((value) => isJsonObject(value) || Array.isArray(value))
	)
		throw new Error(`it gave an object in an object; ${forms}`);
	return next;
}

export const isBlank = (value: unknown): boolean =>
	value === null ||
	value === false ||
	value === "" ||
	(Array.isArray(value) ? value.every(isBlank) : isJsonObject(value) && Object.keys(value).length === 0);

const CONSTANT = /(\w+|"[^"\\]*")\s*:\s*(true|false|null|-?[\d.]+|"[^"\\]*"|\[\]|\{\})\s*(?=[,}])/g;

export type LeafTest = (path: string, value: unknown) => boolean;

/** Tells the leaves that a filter spells out, such as `archived: false`, from those that it takes from a page. */
export function constantsOf(filter: string): LeafTest {
	const constants = [...filter.matchAll(CONSTANT)].map(([, key = "", json]) => ({
		key: key.replaceAll('"', ""),
		json,
	}));
	return (path, value) =>
		constants.some(({ key, json }) => `.${path}`.endsWith(`.${key}`) && json === JSON.stringify(value));
}

/** Makes null of each leaf that a page left empty, so that it is left out of the next request. */
export const withEmptyAsNull = (changes: Changes, isConstant: LeafTest): Changes =>
	Object.fromEntries(
		Object.entries(changes).map(([key, value]) => {
			if (!isBlank(value)) return [key, isJsonObject(value) ? withEmptyAsNull(value, isConstant) : value];
			return [key, isConstant(key, value) ? value : null];
		}),
	);

/** Each value that is not an object with members, by its path. */
export const leavesOf = (changes: Changes, prefix = ""): [path: string, value: unknown][] =>
	Object.entries(changes).flatMap(([key, value]) =>
		isJsonObject(value) && !isBlank(value)
			? leavesOf(value, `${prefix}${key}.`)
			: [[prefix + key, value] as [string, unknown]],
	);

/** A null parameter is removed, and those that `changes` does not name stay as they were typed. */
export function withParameters(url: RequestUrl, changes: Changes): RequestUrl {
	const [, path = "", query = ""] = /^([^?]*)\??(.*)$/.exec(url.path) ?? [];
	const isChanged = (pair: string) =>
		Object.hasOwn(changes, percentDecode(pair.replace(/=.*/, "").replaceAll("+", " ")));
	const kept = query.split("&").filter((pair) => pair !== "" && !isChanged(pair));
	const added = Object.entries(changes).flatMap(([name, values]) =>
		[values].flat().flatMap((value) => (value === null ? [] : { name, value: textOf(value) })),
	);
	return withQuery(parseUrl(`${url.site.origin}${path}?${kept.join("&")}`, true), added);
}

/** A null member is removed. */
export function merged(body: unknown, changes: Changes): Changes {
	const members = new Map(isJsonObject(body) ? Object.entries(body) : []);
	for (const [key, value] of Object.entries(changes)) {
		if (value === null) members.delete(key);
		else members.set(key, isJsonObject(value) ? merged(members.get(key), value) : value);
	}
	return Object.fromEntries(members);
}
