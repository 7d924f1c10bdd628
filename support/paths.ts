// Which URLs are under an API's base. Servers disagree on what a path means, so each question is put to every reading.
import { unescape as percentDecode } from "node:querystring";
import type { RequestUrl } from "./hop.ts";
import type { Api } from "./settings-types.ts";

/** Splits a path into its segments, as one kind of server would. */
export type Reading = (path: string) => string[];

const withoutQuery = (target: string) => target.replace(/[?#].*/s, "");

/** As RFC 3986 has it, except that a last slash does not count. */
const strictly: Reading = (path) =>
	withoutQuery(path)
		.replace(/\/$/, "")
		.split("/")
		.slice(1)
		.map((each) => percentDecode(each));

/** Some servers decode first, even twice, take \ for /, drop ;parameters and empty segments, or ignore case. */
const loosely: Reading = (path) =>
	percentDecode(percentDecode(percentDecode(withoutQuery(path))))
		.split(/[/\\]/)
		.map((segment) => segment.replace(/;.*/s, "").trim().toLowerCase())
		.filter(Boolean);

export const READINGS = [strictly, loosely];

/** Such a path could lead anywhere on its host. */
export const hasDotSegment = (path: string) => loosely(path).some((segment) => /^\.\.?$/.test(segment));

/** The segments of a path that follow the base, if it is under the base. */
export function restOf(path: string, base: string, read: Reading): string[] | undefined {
	const [segments, start] = [read(path), read(base)];
	return start.every((segment, index) => segment === segments[index]) ? segments.slice(start.length) : undefined;
}

export const isUnderBase = ({ base }: Api, { site, path }: RequestUrl) =>
	site.origin === base.site.origin &&
	(base.path === "/" || (!hasDotSegment(path) && READINGS.every((read) => restOf(path, base.path, read))));

/** The URL that a `/path` stands for. One that already starts with the base's path does not get it twice. */
export function urlIn({ base }: Api, path: string): string {
	if (/^\/([?#]|$)/.test(path)) return base.href + path.slice(1);
	return (restOf(path, base.path, strictly) ? base.site.origin : base.href.replace(/\/$/, "")) + path;
}
