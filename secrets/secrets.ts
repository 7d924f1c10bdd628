import type { HttpInput, SecretInput } from "../input/schema.ts";
import type { Body, CallContext, Hop, HttpResult, UserSecret, ViewScope } from "../request-types.ts";
import { reasonOf } from "../support/errors.ts";
import { headerValues } from "../support/headers.ts";
import type { Issues } from "../support/issues.ts";
import { isFileUrl, parseUrl, withScheme } from "../support/url.ts";
import { checkFilter } from "../views/jq/filter.ts";
import { bindingOf, whyNotTo } from "./bindings.ts";
import { type Capture, chooseCapture, storeCapture } from "./captures.ts";
import { type CaptureRequest, captureAll } from "./capturing.ts";
import { namesIn, Placeholders } from "./placeholders.ts";
import { Redactor } from "./redactor.ts";
import { base64Of, checkSecret, fromEnvironment, fromFile, MAX_LENGTH } from "./sources.ts";

/** A declaration, and where to report its faults. One that a session lends need not be used, or even load. */
interface Declared extends SecretInput {
	path: string;
	isLent: boolean;
}

/** The secrets of one call: those that it declares, and the project's captures, which it must not show. */
export class Secrets {
	readonly redactor: Redactor;
	readonly captures: CaptureRequest[] = [];
	readonly remarks: Pick<HttpResult, "captured" | "captureError" | "borrowed"> = {};
	readonly #values = new Map<string, string>();
	readonly places = new Placeholders(this.#values);
	readonly #context: CallContext;
	readonly #known: Capture[];
	/** The user's secrets that the request holds, by the name that the call gives them. */
	readonly #bound = new Map<string, UserSecret>();

	constructor(context: CallContext, known: Capture[]) {
		this.#context = context;
		this.#known = known;
		this.redactor = new Redactor(known);
	}

	/** Gives the input with values in place of placeholders. */
	async fill(input: HttpInput, lent: SecretInput[], issues: Issues, signal: AbortSignal): Promise<HttpInput> {
		const own = (input.secrets ?? []).map((each, index) => ({ ...each, path: `secrets[${index}]`, isLent: false }));
		const declared: Declared[] = [...own, ...lent.map((each) => ({ ...each, path: "session", isLent: true }))];
		this.#refuseUndeclared(input, declared, issues);
		if (declared.length === 0) return input;
		const survey = new Placeholders(new Map());
		survey.fillInput(input);

		// Which capture to use depends on the origin, and the origin may be a secret itself.
		const inOrigin = namesIn(/^\s*(\{\{\w+\}\}|[^/]*\/\/)[^/?#]*/.exec(input.url)?.[0]);
		const loadAll = async (list: Declared[], site: URL | undefined) => {
			for (const each of list) {
				const isUsed = survey.used.has(each.name);
				try {
					if (declared.find(({ name }) => name === each.name) !== each) throw new Error("its name is declared twice");
					await this.#load(each, isUsed, site, input, signal);
					// Declaring a secret for a saved body only redacts it, and a session keeps it for later.
					if (!isUsed && each.capture === undefined && !isFileUrl(input.url) && !input.session)
						throw new Error(`is not used: write {{${each.name}}} in the URL, a header value, auth or the body`);
				} catch (error) {
					const reason = reasonOf(error);
					if (isUsed || !each.isLent) issues.add(each.path, reason, "HTTP_INVALID_AUTH");
				}
			}
		};
		await loadAll(
			declared.filter(({ name }) => inOrigin.includes(name)),
			undefined,
		);
		const site = this.#siteOf(input.url);
		await loadAll(
			declared.filter(({ name }) => !inOrigin.includes(name)),
			site,
		);
		for (const { name, path, capture } of declared) {
			const bound = inOrigin.includes(name) && this.#bound.get(name);
			if (bound && site) issues.addIfAny(path, whyNotTo(bound, site, input));
			if (capture !== undefined) issues.addIfAny(`${path}.capture`, await checkFilter(capture, signal));
		}
		this.#redactOtherForms(input);
		return this.places.fillInput(input);
	}

	/** Why a later hop may not be sent, if one of the user's secrets would go with it to where it may not. */
	whyNot(hop: Hop, input: HttpInput): string | undefined {
		// A server can put what it was sent into its Location.
		const inUrl = this.#bound.size > 0 ? namesIn(this.redactor.redactText(hop.url.href)) : [];
		for (const [name, bound] of this.#bound) {
			const reason = (input.redirect?.trusted || inUrl.includes(name)) && whyNotTo(bound, hop.url.site, input);
			if (reason) return reason;
		}
		return undefined;
	}

	async capture(body: Body | undefined, scope: ViewScope, origin: string): Promise<void> {
		if (this.captures.length === 0) return;
		const destination = { cwd: this.#context.cwd, origin, redactor: this.redactor };
		Object.assign(this.remarks, await captureAll(this.captures, body, scope, destination));
	}

	/** Such a placeholder would go out as it is, and the server's refusal would not say why. */
	#refuseUndeclared(input: HttpInput, declared: Declared[], issues: Issues): void {
		const { secrets, response, poll, pages, ...request } = input;
		const known = [...this.#known, ...this.#context.settings.secrets];
		const credentials = [
			input.auth?.token,
			input.auth?.password,
			...headerValues(input.headers ?? [], "authorization"),
		];
		for (const name of new Set(namesIn(JSON.stringify(request)))) {
			if (declared.some((each) => each.name === name)) continue;
			const isKnown = known.some((each) => each.name === name);
			if (isKnown || namesIn(credentials.join()).includes(name))
				issues.add("secrets", `{{${name}}} is not declared; add {"name":"${name}"${isKnown ? "" : ',"env":"…"'}}`);
		}
	}

	#siteOf(url: string): URL | undefined {
		try {
			return parseUrl(withScheme(new Placeholders(this.#values).fillUrl(url)), false).site;
		} catch {
			return undefined;
		}
	}

	async #load(declared: Declared, isUsed: boolean, site: URL | undefined, input: HttpInput, signal: AbortSignal) {
		const { name, env, file, capture, encoding } = declared;
		const { cwd, settings, runCommand } = this.#context;
		if (!/^\w{1,64}$/.test(name)) throw new Error("name must be 1 to 64 letters, digits and _, with no braces");
		if (capture !== undefined && (env || file)) throw new Error("capture cannot be given with env or file");
		if (encoding && (!file || env)) throw new Error("encoding takes a file, and no env");
		const bound = bindingOf(declared, settings.secrets, cwd);
		if (bound?.name === name && (capture !== undefined || (env && env !== bound.env) || file))
			throw new Error(`${name} is one of the user's secrets; give its name alone, or choose another name`);
		const refusal = bound && isUsed && site && whyNotTo(bound, site, input);
		if (refusal) throw new Error(refusal);
		if (bound && isUsed) this.#bound.set(name, bound);
		if (capture !== undefined) this.captures.push({ name, filter: capture });

		const source = bound?.name === name ? bound : { env, file, command: undefined };
		let value: string | undefined;
		if (source.command) value = isUsed ? (await runCommand(source.command, signal)).trim() : undefined;
		else if (file && encoding) value = await base64Of(file, cwd);
		else if (source.file) value = fromFile(source.file, source.env, cwd);
		else if (source.env) value = fromEnvironment(source.env);
		else value = this.#fromCaptures(declared, isUsed, site?.origin);
		if (value === undefined) return;
		this.#values.set(name, encoding ? value : checkSecret(value));
		// A file that is too large to be a key is only content.
		if (value.length <= MAX_LENGTH) this.redactor.add(name, value);
	}

	#fromCaptures({ name, capture }: Declared, isUsed: boolean, origin: string | undefined): string | undefined {
		const isOwn = (each: Capture) => each.name === name && each.origin === origin;
		const chosen = isUsed ? chooseCapture(this.#known, name, origin) : this.#known.find(isOwn);
		if (isUsed && !chosen) {
			if (capture !== undefined) throw new Error(`{{${name}}} is used in the call that first captures it`);
			throw new Error(`no earlier call captured ${name}; give env, file or capture`);
		}
		// From here on this origin borrows no more, however the call ends.
		if (capture !== undefined && origin && !this.#known.some(isOwn)) storeCapture(this.#context.cwd, name, origin);
		if (chosen && origin && !isOwn(chosen))
			this.remarks.borrowed = { ...this.remarks.borrowed, [name]: chosen.origin || "an unknown origin" };
		return chosen?.value;
	}

	/** Adds what a secret turns into in the place where it is used. */
	#redactOtherForms({ url, requestTarget, connection, cookies, headers = [] }: HttpInput): void {
		const add = (text: string | undefined, formsOf: (value: string) => string[]) => {
			for (const name of namesIn(text))
				for (const form of formsOf(this.#values.get(name) ?? "")) this.redactor.add(name, form);
		};
		// A host comes back in lower case, in results and in errors.
		for (const text of [url, requestTarget, connection?.proxy])
			add(/\/\/(?:[^/?#]*@)?([^/?#]*)/.exec(text ?? "")?.[1], (value) => [value.toLowerCase()]);
		// A server sets and echoes cookies one by one. Short values, such as "dark", are no secret.
		add([cookies?.value, ...headerValues(headers, "cookie")].join(), (value) => value.match(/(?<==)[^\s;]{8,}/g) ?? []);
	}
}
