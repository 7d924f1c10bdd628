import type { Pair } from "../request-types.ts";
import { jsonEscape, unicodeEscape } from "../support/text.ts";
import { isFileUrl, percentEncode } from "../support/url.ts";
import type { BodyInput, HttpInput } from "./schema.ts";

const PLACEHOLDER = /(\\{0,4})\{\{( ?)(\w+)([.[][^{}\s"\\]*)?( ?)\}\}/g;
const URL_PARTS = /^\s*(\{\{[^{}]+\}\})?((?:[^/]*\/\/)?[^/?#]*)([^?#]*)(.*)/s;
const NEARBY = 8;
const JSON_STRING = /"((?:[^"\\]|\\.)*)"(\s*:)?/g;

export const isLonePlaceholder = (text: string) => /^\{\{[^{}]+\}\}$/.test(text);

export const namesIn = (text = "") => [...text.matchAll(/\{\{(\w+)\}\}/g)].map(([, name = ""]) => name);

/** The part of a URL that decides its origin. */
export const originPartOf = (url: string) => (isFileUrl(url) ? "" : (URL_PARTS.exec(url)?.slice(1, 3).join("") ?? ""));

/** The kind of text that a placeholder stands in. A `formValue` is the whole value of a form's field. */
type Spot =
	"host" | "path" | "query" | "file" | "checksum" | "credential" | "cookie" | "body" | "formValue" | "filter" | "other";

export interface Use {
	name: string;
	/** The `.id` of `{{1.id}}`. Only the values of a chain or an `each` have one. */
	member: string;
	spot: Spot;
	/** The input's field, for messages. */
	field: string;
	/** The text on either side of it, up to a few characters. In a file's path, `before` is already filled in. */
	before: string;
	after: string;
	/** Written as `{{ name }}`, which is never filled. */
	isSpaced: boolean;
}

export interface Filling {
	/** A string, or any JSON value of a chain or an `each`. */
	value: unknown;
	holdsSecret: boolean;
	/** Whether it is a value of a chain or an `each`, whose slashes stay in a URL's path. */
	isData?: boolean;
}

interface Fillings {
	get(use: Use): Filling | undefined;
	/** Whether the placeholder would be filled or refused. Only then is a backslash before it an escape. */
	isActive(use: Use): boolean;
}

export const textOf = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));

type Encoder = (text: string, filling: Filling) => string;

const asIs: Encoder = (text) => text;
const inPath: Encoder = (text, { isData }) => (isData ? text.replace(/[^/]+/g, percentEncode) : percentEncode(text));
/** Right after the host, a value such as "/users?page=2" is the rest of the URL. */
const inHost: Encoder = (text, { isData }) =>
	isData ? (text.startsWith("/") ? text : text.replace(/[^/:[\]]+/g, percentEncode)) : percentEncode(text);

/** The one place where secrets and values enter a request. A placeholder that has no filling stays as it is. */
export class Placeholders {
	readonly uses: Use[] = [];
	/** The entries of the filled `headers` that hold a secret. */
	readonly inHeaders = new Set<Pair>();
	inBody = false;
	readonly #fillings: Fillings;
	#field = "url";
	#secretsFilled = 0;

	constructor(fillings: Fillings) {
		this.#fillings = fillings;
	}

	fillInput(original: HttpInput): HttpInput {
		const input = structuredClone(original);
		const { auth, cookies, connection, tls, download } = input;
		input.url = this.fillUrl(input.url);
		if (connection?.proxy) connection.proxy = this.fillUrl(connection.proxy, "connection.proxy");
		this.#field = "requestTarget";
		if (input.requestTarget) input.requestTarget = this.#fillTarget(input.requestTarget);
		for (const header of input.headers ?? []) {
			const spot = /^authorization$/i.test(header.name) ? "credential" : /^cookie$/i.test(header.name) && "cookie";
			if (this.#fillsSecret(() => this.#fillFields("headers", header, spot || "other", "value")))
				this.inHeaders.add(header);
		}
		for (const pair of input.query ?? []) this.#fillFields("query", pair, "query", "value");
		for (const pair of connection?.proxyHeaders ?? [])
			this.#fillFields("connection.proxyHeaders", pair, "other", "value");
		this.#fillFields("auth", auth, "credential", "token", "password");
		this.#fillFields("auth", auth, "other", "username", "region", "service");
		this.#fillFields("cookies", cookies, "cookie", "value");
		this.#fillFields("cookies", cookies, "file", "file", "jarPath");
		this.#fillFields("tls", tls, "other", "clientKeyPassphrase");
		this.#fillFields("tls", tls, "file", "caFile", "clientCert", "clientKey");
		for (const secret of input.secrets ?? []) if (secret.encoding) this.#fillFields("secrets", secret, "file", "file");
		this.#fillFields("download.path", download, "file", "path");
		this.#fillFields("download.sha256", download, "checksum", "sha256");
		this.#fillFields("response", input.response, "filter", "jq", "find");
		this.#fillFields("poll.until", input.poll, "filter", "until");
		this.inBody = this.#fillsSecret(() => input.body && this.#fillBody(input.body));
		return input;
	}

	/** A placeholder at the start is a URL itself. Any other is a part of one, and is percent-encoded. */
	fillUrl(url: string, field = "url"): string {
		this.#field = field;
		if (isFileUrl(url)) return url.replace(/(?<=\/\/).*/s, (path) => this.fill(path, "file"));
		const [, start = "", host = "", ...target] = URL_PARTS.exec(url) ?? [];
		const base = this.fill(start, "host").trim();
		const tail = this.fill(host, "host", inHost) + this.#fillTarget(target.join(""));
		return (tail.startsWith("/") ? base.replace(/\/$/, "") : base) + tail;
	}

	/** One pass, so a value is never searched for placeholders. `\{{x}}` gives `{{x}}`, and `\\{{x}}` a `\` and the value. */
	fill(text: string, spot: Spot, encode = asIs): string {
		const backslash = encode === jsonEscape ? "\\\\" : "\\";
		let [filled, done] = ["", 0];
		for (const match of text.matchAll(PLACEHOLDER)) {
			const [written, slashes = ""] = match;
			const use = this.#useOf(match, spot);
			if (spot === "file") use.before = (filled + text.slice(done, match.index) + slashes).slice(-NEARBY);
			// In a file's path, a backslash is Windows' separator.
			const isEscaped = spot !== "file" && slashes.endsWith(backslash) && this.#fillings.isActive(use);
			const lead = isEscaped ? slashes.slice(backslash.length) : slashes;
			const isText = isEscaped && !lead.endsWith(backslash);
			const filling = isText ? undefined : this.#take(use);
			const asText = isText ? lead + written.slice(slashes.length) : written;
			filled += text.slice(done, match.index) + (filling ? lead + encode(textOf(filling.value), filling) : asText);
			done = match.index + written.length;
		}
		return filled + text.slice(done);
	}

	/** A string that is only a placeholder takes the type of its value. */
	fillTyped(text: string, spot: Spot): unknown {
		const [match] = text.includes("{{") ? text.matchAll(PLACEHOLDER) : [];
		if (match?.[0] !== text || match[1]) return this.fill(text, spot);
		return this.#take(this.#useOf(match, spot))?.value ?? text;
	}

	#useOf(match: RegExpExecArray, spot: Spot): Use {
		const { 0: written, 1: slashes = "", 2: space, 3: name = "", 4: member = "", 5: lastSpace, index, input } = match;
		const [start, end] = [index + slashes.length, index + written.length];
		const [before, after] = [input.slice(Math.max(0, start - NEARBY), start), input.slice(end, end + NEARBY)];
		return { name, member, spot, field: this.#field, before, after, isSpaced: Boolean(space || lastSpace) };
	}

	#take(use: Use): Filling | undefined {
		this.uses.push(use);
		const filling = this.#fillings.get(use);
		if (filling?.holdsSecret) this.#secretsFilled++;
		return filling;
	}

	#fillTarget(target: string): string {
		const [, path = "", query = ""] = /^([^?#]*)(.*)/s.exec(target) ?? [];
		return this.fill(path, "path", inPath) + this.fill(query, "query", percentEncode);
	}

	#fillBody(body: BodyInput): void {
		const spotOf = (value = "") => (isLonePlaceholder(value) ? "formValue" : "body");
		this.#fillFields("body.path", body, "file", "path");
		this.#field = "body";
		if (body.value) body.value = this.#fillJson(body.value) as object;
		if (body.text && body.type === "text") body.text = this.fill(body.text, "body");
		// Valid JSON can hold a placeholder only inside a string.
		if (body.text?.includes("{{") && body.type === "json")
			body.text = body.text.replace(JSON_STRING, (_string, inside: string, colon = "") =>
				isLonePlaceholder(inside) && !colon && !inside.includes("\\")
					? JSON.stringify(this.fillTyped(inside, "body"))
					: `"${this.fill(inside, "body", jsonEscape)}"${colon}`,
			);
		for (const entry of body.entries ?? []) {
			this.#fillFields("body", entry, "body", "name");
			this.#fillFields("body", entry, spotOf(entry.value), "value");
		}
		for (const part of body.parts ?? []) {
			this.#fillFields("body", part, "body", "name", "filename");
			for (const header of part.headers ?? []) this.#fillFields("body", header, "body", "value");
			part.rawHeaderLines &&= part.rawHeaderLines.map((line) => this.fill(line, "body"));
			if (part.content.type === "text") this.#fillFields("body", part.content, spotOf(part.content.value), "value");
			this.#fillFields("body", part.content, "file", "path");
		}
	}

	/** Values go in before the JSON is written, so they cannot leave their string. */
	#fillJson(value: unknown): unknown {
		if (typeof value === "string") return this.fillTyped(value, "body");
		if (Array.isArray(value)) return value.map((item) => this.#fillJson(item));
		if (typeof value !== "object" || value === null) return value;
		const entries = Object.entries(value).map(([key, item]) => [this.fill(key, "body"), this.#fillJson(item)]);
		return Object.fromEntries(entries);
	}

	#fillFields<Key extends string>(
		field: string,
		group: Partial<Record<Key, string>> | undefined,
		spot: Spot,
		...keys: Key[]
	): void {
		this.#field = field;
		// As \uXXXX, a value is plain text both in a jq string and in a regular expression, and can never be code.
		const encode = spot === "filter" ? unicodeEscape : asIs;
		for (const key of keys) if (group?.[key]) group[key] = this.fill(group[key], spot, encode);
	}

	#fillsSecret(fill: () => void): boolean {
		const before = this.#secretsFilled;
		fill();
		return this.#secretsFilled > before;
	}
}
