import { readUserFile } from "../support/local-file.ts";

/** Strings are bytes, one to a character, as in a header: a cookie goes back exactly as it came. */
export interface StoredCookie {
	domain: string;
	includeSubdomains: boolean;
	path: string;
	secure: boolean;
	httpOnly: boolean;
	/** In seconds since 1970, or 0 for a session cookie. */
	expires: number;
	name: string;
	value: string;
}

const MAX_FILE_BYTES = 4 * 1024 * 1024;
const HTTP_ONLY = "#HttpOnly_";

/** Throws with the line and the cause, and never with a line's text, which may be a credential. */
export function readCookieFile(path: string): StoredCookie[] {
	const lines = readUserFile(path, MAX_FILE_BYTES)
		.toString("latin1")
		.split(/\r\n|\r|\n/);
	const cookies: StoredCookie[] = [];
	for (const [index, untrimmed] of lines.entries()) {
		const line = untrimmed.replace(/^[ \t]+/, "");
		if (line === "" || (line.startsWith("#") && !line.startsWith(HTTP_ONLY))) continue;
		const cookie = parseLine(line);
		if (typeof cookie === "string")
			throw new Error(`${path} is not a Netscape cookie file: line ${index + 1} ${cookie}`);
		cookies.push(cookie);
	}
	return cookies;
}

/** Gives the cookie, or what is wrong with the line. */
function parseLine(line: string): StoredCookie | string {
	const httpOnly = line.startsWith(HTTP_ONLY);
	const fields = line.slice(httpOnly ? HTTP_ONLY.length : 0).split("\t");
	// Editors strip the tab before an empty value, spreadsheets add one after the last, and curl reads both.
	if (fields.length < 6 || fields.slice(7).some((field) => field.trim() !== ""))
		return whyNotSevenFields(line, fields.length);
	const [domain = "", subdomains = "", path = "", secure = "", expires = "", name = "", value = ""] = fields.map(
		(field) => field.replace(/^ +| +$/g, ""),
	);
	if (!/^(true|false)$/i.test(subdomains)) return "needs TRUE or FALSE in field 2 (subdomains)";
	if (!/^(true|false)$/i.test(secure)) return "needs TRUE or FALSE in field 4 (secure)";
	if (!/^([^\s:/]+|\[?[\da-f.]*:[\da-f.]*:[\da-f:.]*\]?)$/i.test(domain))
		return "needs a host, with no port, in field 1";
	if (!path.startsWith("/")) return "needs a path that starts with / in field 3";
	if (!/^\d+(\.\d+)?$/.test(expires)) return "needs seconds since 1970, or 0, in field 5 (expiry)";
	if (/[^\x20-\x7e\x80-\xff]/.test(path + name + value)) return "holds a control character";
	return {
		domain: domain.replace(/^[.[]|\]$/g, "").toLowerCase(),
		includeSubdomains: subdomains.toUpperCase() === "TRUE",
		path,
		secure: secure.toUpperCase() === "TRUE",
		httpOnly,
		expires: Math.min(Math.floor(Number(expires)), Number.MAX_SAFE_INTEGER),
		name,
		value,
	};
}

function whyNotSevenFields(line: string, count: number): string {
	if (/^(\[\s*($|[{\]])|\{)/.test(line)) return "is JSON; export the cookies in Netscape format";
	if (/^\S+ +(true|false) /i.test(line)) return "has spaces between its fields, where tabs are needed";
	if (count === 1 && /^((set-)?cookie: *)?[^\s=]+=/i.test(line))
		return "is a name=value pair; give those in cookies.value";
	return `has ${count} tab-separated field${count === 1 ? "" : "s"}, not 7`;
}

export function formatCookieFile(cookies: StoredCookie[]): Buffer {
	const flag = (on: boolean) => (on ? "TRUE" : "FALSE");
	const lines = cookies.map(({ domain, includeSubdomains, path, secure, httpOnly, expires, name, value }) => {
		const host = `${httpOnly ? HTTP_ONLY : ""}${includeSubdomains ? "." : ""}${domain}`;
		return `${host}\t${flag(includeSubdomains)}\t${path}\t${flag(secure)}\t${expires}\t${name}\t${value}\n`;
	});
	const file = Buffer.from(`# Netscape HTTP Cookie File\n\n${lines.join("")}`, "latin1");
	if (file.length > MAX_FILE_BYTES) throw new Error(`the jar would be over the limit of ${MAX_FILE_BYTES} bytes`);
	return file;
}
