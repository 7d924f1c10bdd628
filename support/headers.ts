import { isUtf8 } from "node:buffer";
import { MIMEType } from "node:util";
import type { Pair } from "../request-types.ts";
import type { Issues } from "./issues.ts";

const NON_ASCII = /[^\0-\x7f]/;

export const isToken = (text: string) => /^[\w!#$%&'*+.^`|~-]+$/.test(text);

export const isNamed = (header: Pair, lowerCaseName: string) => header.name.toLowerCase() === lowerCaseName;

export function headerValue(headers: Pair[], lowerCaseName: string): string | undefined {
	return headers.find((header) => isNamed(header, lowerCaseName))?.value;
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

export function parseContentType(value: string | undefined): MIMEType | undefined {
	try {
		return value ? new MIMEType(value) : undefined;
	} catch {
		return undefined;
	}
}

export const basicCredential = (username: string, password: string) =>
	`Basic ${Buffer.from(`${username}:${password}`).toString("base64")}`;

export const isSuccess = (status: number) => status >= 200 && status < 300;
