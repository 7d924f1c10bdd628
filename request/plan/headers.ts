import type { HttpInput } from "../../input/schema.ts";
import type { Pair } from "../../request-types.ts";
import { checkHeaders, checkHeaderText, headerValue, isNamed, toWire } from "../../support/headers.ts";
import type { BodySource, WireHeader } from "../../support/hop.ts";
import type { Issues } from "../../support/issues.ts";
import { VERSION } from "../../support/version.ts";
import { authorizationOf } from "./auth.ts";
import { savesOutput } from "./response.ts";

const UNSUPPORTED = new Map([
	["expect", "the transport cannot wait for 100 Continue; the body is sent at once"],
	["upgrade", "there is no WebSocket, and no other protocol to switch to"],
	["transfer-encoding", "the transport frames the body itself, with a Content-Length"],
	["keep-alive", "no connection outlives a call"],
]);

export const METHODS_WITH_A_BODY = new Set(["POST", "PUT", "PATCH", "QUERY", "PROPFIND", "PROPPATCH"]);

const asksForRange = ({ transfer, headers = [] }: HttpInput) =>
	transfer?.range !== undefined || headerValue(headers, "range") !== undefined;

/** Checks the headers that go to a server or a proxy as lines of their own. */
export function checkSendable(headers: Pair[], path: string, issues: Issues): void {
	checkHeaders(headers, path, issues);
	headers.forEach(({ name, value }, index) => {
		const reason = UNSUPPORTED.get(name.toLowerCase());
		if (reason) issues.unsupported(`${path}[${index}]`, `${name} cannot be sent: ${reason}`);
		if (
			name.toLowerCase() === "connection" &&
			!/^(close|keep-alive)$/i.test(value) &&
			issues.knows(`${path}[${index}]`)
		) {
			issues.unsupported(`${path}[${index}]`, "the transport writes Connection itself, as close or keep-alive");
		}
	});
}

export function planHeaders(
	input: HttpInput,
	method: string,
	body: BodySource | undefined,
	fieldsWithSecrets: string[],
	issues: Issues,
): WireHeader[] {
	const given = input.headers ?? [];
	checkSendable(given, "headers", issues);
	checkProtocolRules(given, input.connection?.httpVersion === "2", issues);
	checkFraming(given, method, body, issues);

	// Ask for no compression where bytes must be exact. For a HEAD, the caller wants the uncompressed length.
	const wantsExactBytes = (input.download && !savesOutput(input)) || asksForRange(input) || method === "HEAD";
	const defaults = {
		"User-Agent": `pi-http/${VERSION}`,
		Accept: input.response?.mode === "markdown" ? "text/markdown, text/html;q=0.9, */*;q=0.8" : "*/*",
		// zstd is decoded when it comes, but not asked for: Node's support for it is experimental.
		"Accept-Encoding": wantsExactBytes ? "identity" : "gzip, deflate, br",
		Authorization: authorizationOf(input, issues),
		Range: rangeOf(input, issues),
		"Content-Type": body?.contentType,
	};
	const headers: WireHeader[] = [];
	for (const [name, value] of Object.entries(defaults)) {
		if (value !== undefined && headerValue(given, name.toLowerCase()) === undefined) headers.push({ name, value });
	}
	const givenType = given.find((header) => isNamed(header, "content-type"));
	for (const [index, header] of given.entries()) {
		// The transport writes Content-Length itself, and Proxy-Authorization goes only to the proxy.
		if (isNamed(header, "content-length") || isNamed(header, "proxy-authorization")) continue;
		const value = body && header === givenType ? body.contentType : header.value;
		headers.push({ name: header.name, value, holdsSecret: fieldsWithSecrets.includes(`headers[${index}].value`) });
	}
	addCookies(headers, input.cookies?.value, issues);
	for (const header of headers) header.value = toWire(header.value);
	return headers;
}

function checkProtocolRules(headers: Pair[], offersHttp2: boolean, issues: Issues): void {
	const seen = new Set<string>();
	headers.forEach((header, index) => {
		const name = header.name.toLowerCase();
		if (seen.has(name) && ["host", "content-length", "connection"].includes(name)) {
			issues.unsupported(`headers[${index}]`, `the transport writes ${header.name} only once`);
		} else if (seen.has(name) && offersHttp2) {
			issues.unsupported(`headers[${index}]`, `on HTTP/2 the transport would join the repeats of ${header.name}`);
		}
		const isHttp1Only = name === "te" ? header.value !== "trailers" : /^(proxy-connection|http2-settings)$/.test(name);
		if (offersHttp2 && isHttp1Only && issues.knows(`headers[${index}]`))
			issues.unsupported(`headers[${index}]`, `HTTP/2 forbids this ${header.name} header`);
		seen.add(name);
	});
}

function checkFraming(headers: Pair[], method: string, body: BodySource | undefined, issues: Issues): void {
	const length = String(body?.length ?? 0);
	headers.forEach((header, index) => {
		if (!issues.knows(`headers[${index}]`) || !issues.knows("body")) return;
		if (isNamed(header, "content-length") && header.value.trim() !== length) {
			issues.add(`headers[${index}]`, `Content-Length must be the body's ${length} bytes; leave it out and it is set`);
		} else if (isNamed(header, "content-length") && length === "0" && !METHODS_WITH_A_BODY.has(method)) {
			issues.unsupported(`headers[${index}]`, `the transport leaves Content-Length: 0 out of a ${method}`);
		}
		if (isNamed(header, "host") && header.value.trim() === "")
			issues.add(`headers[${index}]`, "Host must not be empty");
	});
}

function rangeOf({ transfer, headers = [] }: HttpInput, issues: Issues): string | undefined {
	if (transfer?.range === undefined) return undefined;
	if (headerValue(headers, "range") !== undefined) issues.add("transfer.range", "cannot be given with a Range header");
	const [, first = "", last = ""] = /^(?:bytes=)?(\d*)-(\d*)$/.exec(transfer.range.trim()) ?? [];
	if (!(first || last) || (first && last && BigInt(first) > BigInt(last))) {
		issues.add("transfer.range", 'must be like "0-99", "100-" or "-50", with the first byte no later than the last');
	}
	return `bytes=${first}-${last}`;
}

/** RFC 6265 allows one Cookie line, so the value joins a Cookie header that the caller also gave. */
function addCookies(headers: WireHeader[], value: string | undefined, issues: Issues): void {
	if (value === undefined) return;
	checkHeaderText(value, "cookies.value", issues);
	if (!/=|\{\{/.test(value)) issues.add("cookies.value", 'must be like "a=1; b=2"; a file goes in cookies.file');
	const existing = headers.find((header) => isNamed(header, "cookie"));
	if (existing) existing.value += `; ${value}`;
	else headers.push({ name: "Cookie", value });
}
