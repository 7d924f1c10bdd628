import { Fault } from "../support/errors.ts";

export interface MendedHead {
	/** A character for each byte, with the blank line at its end. */
	text: string;
	version: "1.0" | "1.1";
	status: number;
}

const STATUS_LINE = /^HTTP\/(\d(?:\.\d)?)[ \t]+([1-9]\d\d)(?!\d)(.*)$/is;
const FIELD_LINE = /^([\w!#$%&'*+.^`|~-]+)[ \t]*:(.*)$/s;
const CONTROLS = /[^\t\x20-\x7e\x80-\xff]/g;
/** Unlike `trim`, this leaves the byte 0xA0. */
const PADDING = /^[ \t]+|(?<![ \t])[ \t]+$/g;
const LENGTH = /^content-length:/i;
const CODINGS = /^transfer-encoding:/i;

export const notHttp = (why: string, cause?: Error) =>
	new Fault("HTTP_RESPONSE_FAILED", `the response is not valid HTTP: ${why}`, { cause });

export const noStatusLine = () => notHttp('it does not start with a line like "HTTP/1.1 200 OK"');

export const hasBody = (method: string, status: number) =>
	method !== "HEAD" && method !== "CONNECT" && status >= 200 && status !== 204 && status !== 304;

/**
 * Rewrites a whole head, as curl would read it, into the strict form that undici's parser demands. One that is in that
 * form comes back the same. Throws a Fault when it is no head at all, or when the body's length is in doubt.
 */
export function mendHead(head: string, method: string): MendedHead {
	const [statusLine = "", ...lines] = head.split("\n").map((line) => line.replace(/(?<!\r)\r+$/, ""));
	const [, number, code, reason = ""] = STATUS_LINE.exec(statusLine) ?? [];
	if (!code) throw noStatusLine();
	// As in curl: no server writes one on purpose, so the stream is corrupt.
	if (head.includes("\0")) throw notHttp("its headers hold a NUL byte");
	const [version, status] = [number === "1.0" ? number : "1.1", Number(code)] as const;
	const start = `HTTP/${version} ${code}${reason.replace(CONTROLS, " ").replace(/^(?=[^ ])/, " ")}`;
	const [unfolded, bodyFollows] = [unfold(lines), hasBody(method, status)];
	// If the blank line after the headers is missing, the body's first paragraph is among these lines, and would be lost.
	if (bodyFollows && unfolded.some((line) => /[^ \t]/.test(line) && !line.includes(":")))
		throw notHttp("a header line has no colon, so the blank line before the body may be missing");
	const fields = mendFraming(unfolded.flatMap(mendField), bodyFollows);
	return { text: [start, ...fields, "", ""].join("\r\n"), version, status };
}

/** RFC 9112 §5.2. A fold right after the status line continues nothing, and stays a line of its own. */
function unfold(lines: string[]): string[] {
	const whole: string[] = [];
	for (const line of lines) {
		if (whole.length === 0 || !/^[ \t]/.test(line)) whole.push(line);
		else whole[whole.length - 1] += line.replace(/^[ \t]+/, " ");
	}
	return whole;
}

/** A line that names no field is dropped, and a control character becomes a space (RFC 9110 §5.5). */
function mendField(line: string): string[] {
	const [, name, value = ""] = FIELD_LINE.exec(line) ?? [];
	// With a space, the corrupt "Content-Length: \x015" would pass for 5. With a "?", it is refused like any bad length.
	const clean = value.replace(CONTROLS, LENGTH.test(`${name}:`) || CODINGS.test(`${name}:`) ? "?" : " ");
	// Such a cookie must be ignored, and with spaces it would pass for a good one.
	return !name || (clean !== value && /^set-cookie$/i.test(name)) ? [] : [`${name}:${clean}`];
}

/** RFC 9112 §6.3: a transfer coding overrides a length, and lengths that agree count as one. */
function mendFraming(fields: string[], bodyFollows: boolean): string[] {
	const codings = [...new Set(listIn(fields, CODINGS))].filter((coding) => coding !== "" && coding !== "identity");
	const lengths = new Set(listIn(fields, LENGTH).map((text) => (/^\+?\d+$/.test(text) ? Number(text) : Number.NaN)));
	const [length] = lengths;
	const isOneLength = lengths.size === 1 && Number.isSafeInteger(length);
	if (bodyFollows && codings.slice(0, -1).includes("chunked")) throw notHttp("chunked is not its last transfer coding");
	if (bodyFollows && codings.length === 0 && lengths.size > 0 && !isOneLength)
		throw notHttp(lengths.size > 1 ? "it has different Content-Length values" : "its Content-Length is not a length");
	const framed = setField(fields, CODINGS, codings.join(", "));
	return setField(framed, LENGTH, codings.length === 0 && isOneLength ? String(length) : "");
}

const listIn = (fields: string[], name: RegExp) =>
	fields
		.filter((field) => name.test(field))
		.flatMap((field) => field.replace(name, "").split(","))
		.map((item) => item.replace(PADDING, "").toLowerCase());

/** Leaves one field of that name, in the first one's place, or none when the value is empty. */
function setField(fields: string[], name: RegExp, value: string): string[] {
	const first = fields.findIndex((field) => name.test(field));
	return fields.flatMap((field, index) => {
		if (!name.test(field)) return field;
		if (index !== first || value === "") return [];
		const saysSo =
			field
				.replace(name, "")
				.replace(/^[ \t]+/, "")
				.toLowerCase() === value;
		return saysSo ? field : field.replace(/:.*/s, () => `: ${value}`);
	});
}
