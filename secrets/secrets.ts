import type { BodyInput, HttpInput } from "../input/schema.ts";
import type { Body, HttpResult, Pair, ViewScope } from "../request-types.ts";
import { Fault, reasonOf } from "../support/errors.ts";
import { headerValues } from "../support/headers.ts";
import type { Issues } from "../support/issues.ts";
import { isFileUrl, percentEncode } from "../support/url.ts";
import { requireSuccess } from "../views/conditions.ts";
import { checkFilter, runFilter } from "../views/jq/filter.ts";
import { Redactor } from "./redactor.ts";
import { checkSecret, fromEarlierCapture, fromEnvironment, fromFile, storeCapture } from "./sources.ts";

type Declaration = NonNullable<HttpInput["secrets"]>[number];

const PLACEHOLDER = /\{\{(\w+)\}\}/g;

/** The secrets that a call declares, and the one place where their values enter a request. */
export class Secrets {
	readonly redactor = new Redactor();
	readonly captures: { name: string; filter: string; path: string }[] = [];
	/** The call's input, with values in place of placeholders. */
	readonly input: HttpInput;
	/** The entries of `input.headers` that hold a secret. */
	readonly inHeaders = new Set<Pair>();
	inBody = false;
	readonly remarks: Pick<HttpResult, "captureError"> = {};

	readonly #cwd: string;
	readonly #values = new Map<string, string>();
	readonly #uses: string[] = [];
	readonly #declared: Set<string>;
	#kept = 0;

	constructor(input: HttpInput, declarations: Declaration[], cwd: string, issues: Issues) {
		this.#cwd = cwd;
		this.#declared = new Set(declarations.map(({ name }) => name));
		const loaded = declarations.map((declaration, index) => {
			const isRepeat = declarations.findIndex(({ name }) => name === declaration.name) < index;
			if (isRepeat) return issues.add(`secrets[${index}].name`, "is declared twice");
			return issues.attempt(`secrets[${index}]`, () => this.#load(declaration, `secrets[${index}].capture`));
		});
		this.input = this.#fillInput(input);

		declarations.forEach(({ name, capture }, index) => {
			if (!loaded[index]) return;
			const isUsed = this.#uses.includes(name);
			// Declaring a secret for a saved body only redacts it.
			if (!isUsed && capture === undefined && !isFileUrl(input.url)) {
				issues.add(`secrets[${index}]`, `is not used: write {{${name}}} in the URL, a header value, auth or the body`);
			} else if (isUsed && !this.#values.has(name)) {
				issues.add(`secrets[${index}]`, `{{${name}}} is used in the call that first captures it`);
			}
		});
	}

	/** Whether the response may hold a value that is not known yet, and so cannot be redacted. */
	get awaitsCapture(): boolean {
		return this.#kept < this.captures.length;
	}

	async checkFilters(issues: Issues, signal: AbortSignal): Promise<void> {
		for (const { filter, path } of this.captures) issues.addIfAny(path, await checkFilter(filter, signal));
	}

	/** Says whether it captured all that it was to. */
	async capture(body: Body | undefined, scope: ViewScope): Promise<boolean> {
		const errors: string[] = [];
		for (const { name, filter } of this.captures) {
			try {
				if (!body) throw new Error("the response has no body");
				requireSuccess(scope);
				const output = await runFilter(filter, body, scope.signal).catch((error: unknown) => {
					// jq's messages quote the data, which is not redacted yet.
					throw error instanceof Fault ? error : new Error("the filter failed, or the body is not JSON");
				});
				const found = output.toString().split("\n");
				const [line = ""] = found;
				if (found.length > 1) throw new Error(`the filter gave ${found.length} values, not one string`);
				if (!line.startsWith('"')) throw new Error("the filter found no string");
				const value: string = JSON.parse(line);
				this.redactor.add(name, checkSecret(value));
				await storeCapture(name, value, this.#cwd);
				this.#kept++;
			} catch (error) {
				errors.push(`${name}: ${reasonOf(error)}`);
			}
		}
		if (errors.length > 0) this.remarks.captureError = errors.join("; ");
		return this.captures.length > 0 && errors.length === 0;
	}

	#load({ name, env, file, capture }: Declaration, capturePath: string): true {
		if (!/^\w{1,64}$/.test(name)) throw new Error("name must be 1 to 64 letters, digits and _, with no braces");
		if (capture !== undefined && (env || file)) throw new Error("capture cannot be given with env or file");
		if (capture !== undefined) this.captures.push({ name, filter: capture, path: capturePath });
		const value = file
			? fromFile(file, env, this.#cwd)
			: env
				? fromEnvironment(env)
				: fromEarlierCapture(name, this.#cwd);
		if (value !== undefined) {
			this.#values.set(name, checkSecret(value));
			this.redactor.add(name, value);
		} else if (capture === undefined) {
			throw new Error(`no earlier call captured ${name}; give env, file or capture`);
		}
		return true;
	}

	/** One pass, so a value that holds a placeholder stays as it is. */
	#fill(text: string, escapeForPlace = (value: string) => value): string {
		return text.replace(PLACEHOLDER, (placeholder, name: string) => {
			if (this.#declared.has(name)) this.#uses.push(name);
			const value = this.#values.get(name);
			return value === undefined ? placeholder : escapeForPlace(value);
		});
	}

	#fillUrl(url: string): string {
		// A host comes back in lower case, in results and in errors.
		this.#alsoRedact(/\/\/(?:[^/?#]*@)?([^/?#]*)/.exec(url)?.[1] ?? "", (value) => [value.toLowerCase()]);
		return this.#fill(url, percentEncode);
	}

	/** Adds what the secrets that `text` names turn into in that place. */
	#alsoRedact(text: string, formsOf: (value: string) => string[]): void {
		for (const [, name = ""] of text.matchAll(PLACEHOLDER)) {
			for (const form of formsOf(this.#values.get(name) ?? "")) this.redactor.add(name, form);
		}
	}

	#fillInput(original: HttpInput): HttpInput {
		const input = structuredClone(original);
		const { auth, cookies, connection, tls } = input;
		input.url = this.#fillUrl(input.url);
		if (input.requestTarget) input.requestTarget = this.#fillUrl(input.requestTarget);
		if (connection?.proxy) connection.proxy = this.#fillUrl(connection.proxy);
		// A server sets and echoes cookies one by one. Short values, such as "dark", are no secret.
		const cookieLists = [cookies?.value, ...headerValues(input.headers ?? [], "cookie")];
		this.#alsoRedact(cookieLists.join(), (value) => value.match(/(?<==)[^\s;]{8,}/g) ?? []);
		for (const header of input.headers ?? []) {
			if (this.#holdsSecret(() => this.#fillFields(header, "value"))) this.inHeaders.add(header);
		}
		for (const pair of [...(input.query ?? []), ...(connection?.proxyHeaders ?? [])]) this.#fillFields(pair, "value");
		this.#fillFields(auth, "username", "password", "token");
		this.#fillFields(cookies, "value");
		this.#fillFields(tls, "clientKeyPassphrase");
		this.inBody = this.#holdsSecret(() => input.body && this.#fillBody(input.body));
		return input;
	}

	#fillBody(body: BodyInput): void {
		if (body.type === "text" || body.type === "json") body.value = this.#fillJson(body.value);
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
		const before = this.#uses.length;
		fill();
		return this.#uses.length > before;
	}
}
