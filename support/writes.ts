// What counts as a write. Many frameworks let a header or a parameter stand in for the method, so those count too.
import type { Pair } from "../request-types.ts";
import type { Hop } from "./hop.ts";

const OVERRIDE_HEADER = /^x[-_](http[-_]method([-_]override)?|method[-_]override)$/i;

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

export const parametersIn = (target: string): Pair[] =>
	[...new URLSearchParams(/\?([^#]*)/.exec(target)?.[1]?.replaceAll(";", "&"))].map(([name, value]) => ({
		name,
		value,
	}));

export const methodsOf = ({ method, headers, url, requestTarget }: Hop) =>
	methodsNamed(method, headers, parametersIn(requestTarget ?? url.path));

export const isWrite = (hop: Hop) => !methodsOf(hop).every(isReadMethod);

/** The methods of a call that has no hop yet. Its URL may hold placeholders. */
export const methodsOfCall = (method: string, { url, requestTarget, headers = [], query = [] }: CallParts) =>
	methodsNamed(method, headers, [...parametersIn(requestTarget ?? url), ...query]);

export const isReadCall = (method: string, call: CallParts) => methodsOfCall(method, call).every(isReadMethod);

interface CallParts {
	url: string;
	requestTarget?: string | undefined;
	headers?: Pair[] | undefined;
	query?: Pair[] | undefined;
}
