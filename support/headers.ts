import { isUtf8 } from "node:buffer";
import { MIMEType } from "node:util";
import type { Pair } from "../request-types.ts";
import { orUndefined } from "./errors.ts";
import type { Issues } from "./issues.ts";

const NON_ASCII = /[^\0-\x7f]/;

export const isToken = (text: string) => /^[\w!#$%&'*+.^`|~-]+$/.test(text);

export const isNamed = ({ name }: Pair, lowerCaseName: string) =>
	name.length === lowerCaseName.length && name.toLowerCase() === lowerCaseName;

export function headerValue(headers: Pair[], lowerCaseName: string): string | undefined {
	for (const header of headers) if (isNamed(header, lowerCaseName)) return header.value;
	return undefined;
}

export function headerValues(headers: Pair[], lowerCaseName: string): string[] {
	return headers.filter((header) => isNamed(header, lowerCaseName)).map((header) => header.value);
}

/** undici writes each character of a header as one byte. */
export const toWire = (text: string) => (NON_ASCII.test(text) ? Buffer.from(text).toString("latin1") : text);

/** Header bytes are UTF-8 by custom and Latin-1 by history. */
export function fromWire(wire: string): string {
	if (!NON_ASCII.test(wire)) return wire;
	const bytes = Buffer.from(wire, "latin1");
	return isUtf8(bytes) ? bytes.toString() : wire;
}

export function checkHeaderText(text: string, path: string, issues: Issues): void {
	if (/[^\t\x20-\x7e\x80-\uffff]/.test(text)) issues.add(path, "holds a CR, an LF or another control character");
}

export function checkHeaders(headers: Pair[], path: string, issues: Issues): void {
	headers.forEach(({ name, value }, index) => {
		if (!isToken(name)) issues.add(`${path}[${index}].name`, "must be a token: no spaces, colons or non-ASCII");
		checkHeaderText(value, `${path}[${index}].value`, issues);
	});
}

export const parseContentType = (value: string) => orUndefined(() => new MIMEType(value));

export const basicCredential = (username: string, password: string) =>
	`Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;

export const isSuccess = (status: number) => status >= 200 && status < 300;
