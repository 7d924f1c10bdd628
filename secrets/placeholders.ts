import type { BodyInput, HttpInput } from "../input/schema.ts";
import type { Pair } from "../request-types.ts";
import { percentEncode } from "../support/url.ts";
import { jsonEscape } from "./spellings.ts";

const PLACEHOLDER = /\{\{(\w+)\}\}/g;

export const namesIn = (text = "") => [...text.matchAll(PLACEHOLDER)].map(([, name = ""]) => name);

/** The one place where values enter a request. A name with no value stays as it is. */
export class Placeholders {
	/** Each name that was met in a place where a placeholder works. */
	readonly used = new Set<string>();
	/** The entries of `headers` that hold a secret. */
	readonly inHeaders = new Set<Pair>();
	inBody = false;
	readonly #values: ReadonlyMap<string, string>;
	#filled = 0;

	constructor(values: ReadonlyMap<string, string>) {
		this.#values = values;
	}

	fillInput(original: HttpInput): HttpInput {
		const input = structuredClone(original);
		const { auth, cookies, connection, tls } = input;
		input.url = this.fillUrl(input.url);
		if (input.requestTarget) input.requestTarget = this.#fill(input.requestTarget, percentEncode);
		if (connection?.proxy) connection.proxy = this.#fillProxy(connection.proxy);
		for (const header of input.headers ?? []) {
			if (this.#holdsSecret(() => this.#fillFields(header, "value"))) this.inHeaders.add(header);
		}
		for (const pair of [...(input.query ?? []), ...(connection?.proxyHeaders ?? [])]) this.#fillFields(pair, "value");
		this.#fillFields<string>(auth, ...Object.keys(auth ?? {}));
		this.#fillFields(cookies, "value");
		this.#fillFields(tls, "clientKeyPassphrase");
		this.inBody = this.#holdsSecret(() => input.body && this.#fillBody(input.body));
		return input;
	}

	/** A placeholder at the start is a URL, and any other is a part of one. */
	fillUrl(url: string): string {
		const [, start = "", rest = ""] = /^\s*(\{\{\w+\}\})?(.*)/s.exec(url) ?? [];
		const base = this.#fill(start).trim();
		return (rest.startsWith("/") ? base.replace(/\/$/, "") : base) + this.#fill(rest, percentEncode);
	}

	#fillProxy(proxy: string): string {
		return /^\{\{\w+\}\}$/.test(proxy) ? this.#fill(proxy) : this.#fill(proxy, percentEncode);
	}

	/** One pass, so a value that holds a placeholder stays as it is. */
	#fill(text: string, escapeForPlace = (value: string) => value): string {
		return text.replace(PLACEHOLDER, (placeholder, name: string) => {
			this.used.add(name);
			const value = this.#values.get(name);
			if (value === undefined) return placeholder;
			this.#filled++;
			return escapeForPlace(value);
		});
	}

	#fillBody(body: BodyInput): void {
		if (body.value) body.value = this.#fillJson(body.value) as object;
		// Valid JSON can hold a placeholder only inside a string.
		if (body.text && body.type !== "base64")
			body.text = this.#fill(body.text, body.type === "json" ? jsonEscape : undefined);
		for (const entry of body.entries ?? []) this.#fillFields(entry, "name", "value");
		for (const part of body.parts ?? []) {
			this.#fillFields(part, "name", "filename");
			for (const header of part.headers ?? []) this.#fillFields(header, "value");
			part.rawHeaderLines &&= part.rawHeaderLines.map((line) => this.#fill(line));
			if (part.content.type === "text") this.#fillFields(part.content, "value");
		}
	}

	/** Values go in before the JSON is written, so they cannot leave their string. */
	#fillJson(value: unknown): unknown {
		if (typeof value === "string") return this.#fill(value);
		if (Array.isArray(value)) return value.map((item) => this.#fillJson(item));
		if (typeof value !== "object" || value === null) return value;
		return Object.fromEntries(Object.entries(value).map(([key, item]) => [this.#fill(key), this.#fillJson(item)]));
	}

	#fillFields<Key extends string>(group: Partial<Record<Key, string>> | undefined, ...keys: Key[]): void {
		for (const key of keys) {
			const text = group?.[key];
			if (group && text) group[key] = this.#fill(text);
		}
	}

	#holdsSecret(fill: () => void): boolean {
		const before = this.#filled;
		fill();
		return this.#filled > before;
	}
}
