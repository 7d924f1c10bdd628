// What counts as a write. Many frameworks let a header or a parameter stand in for the method, so those count too.
import { unescape as percentDecode } from "node:querystring";
import type { Pair } from "../request-types.ts";
import type { BodySource, Hop } from "./hop.ts";
import { parametersIn } from "./url.ts";

export const OVERRIDE_HEADER = /^x[-_](http[-_]method([-_]override)?|method[-_]override)$/i;

export const isReadMethod = (method: string) => /^(GET|HEAD|OPTIONS)$/.test(method);

/** The request's own method, and then each that it names as an override. `parameters` are those of its query and its body. */
export function methodsNamed(method: string, headers: Pair[], parameters: Pair[]): string[] {
	const overrides = [
		...headers.filter(({ name }) => OVERRIDE_HEADER.test(name)),
		...parameters.filter(({ name }) => name.trim().toLowerCase() === "_method"),
	];
	const named = overrides.flatMap(({ value }) => value.split(",")).map((each) => each.trim().toUpperCase());
	return [...new Set([method, ...named.filter(Boolean)])];
}

/** Some servers also end a parameter at a semicolon, so a guard must do the same. */
export const possibleParametersIn = (target: string) => parametersIn(target.replaceAll(";", "&"));

export const methodsOf = ({ method, headers, url, requestTarget, body }: Hop) =>
	methodsNamed(method, headers, [...possibleParametersIn(requestTarget ?? url.path), ...overridesIn(body)]);

const IN_BODY = [
	/(?:^|&)(?:_|%5f)method=([^&]{0,40})/gi,
	/[{,]\s*"_method"\s*:\s*"([^"]{0,40})"/gi,
	/; *name="?_method"?\r?\n(?:.+\r?\n)*\r?\n(.{0,40})/gi,
];

/** A form, a JSON object or a multipart body can name a method too. A file is not looked into. */
function overridesIn(body: BodySource | undefined): Pair[] {
	const inMemory = body?.segments.filter((segment) => Buffer.isBuffer(segment)) ?? [];
	if (!inMemory.some((segment) => segment.includes("method") || segment.includes("METHOD"))) return [];
	const text = Buffer.concat(inMemory).toString("latin1");
	return IN_BODY.flatMap((form) => [...text.matchAll(form)]).map(([, value = ""]) => ({
		name: "_method",
		value: percentDecode(value),
	}));
}

export const isWrite = (hop: Hop) => !methodsOf(hop).every(isReadMethod);

/** The methods of a call that has no hop yet. Its URL may hold placeholders. */
export const methodsOfCall = (method: string, { url, requestTarget, headers = [], query = [] }: CallParts) =>
	methodsNamed(method, headers, [...possibleParametersIn(requestTarget ?? url), ...query]);

export const isReadCall = (method: string, call: CallParts) => methodsOfCall(method, call).every(isReadMethod);

interface CallParts {
	url: string;
	requestTarget?: string | undefined;
	headers?: Pair[] | undefined;
	query?: Pair[] | undefined;
}
