// A call as curl commands. Nothing is sent, and no secret is read: each is a shell variable.
import type { Field } from "../input/fields.ts";
import { fillInput } from "../input/fill.ts";
import type { Filling, Use } from "../input/placeholders.ts";
import { checkInput } from "../input/read.ts";
import { CALL, callsOf, type HttpInput } from "../input/schema.ts";
import { itemsOf, usesInItems } from "../jobs/items.ts";
import { isOpenOrigin, outline, type TypedCall } from "../jobs/outline.ts";
import { type Item, isValueName, Values } from "../jobs/values.ts";
import type { Host } from "../request-types.ts";
import { isForSecret } from "../secrets/declarations.ts";
import { Session } from "../secrets/session/session.ts";
import { Store } from "../secrets/store.ts";
import { NO_SETTINGS } from "../settings/defaults.ts";
import type { Issues } from "../support/issues.ts";
import { isFileUrl } from "../support/url.ts";
import { curlLine } from "./curl-line.ts";
import { ShellWords } from "./shell-words.ts";

/** Throws if the call has faults. What curl cannot do of it is named in comments, which hold no text from the call. */
export function curlCommands(args: unknown, { cwd }: Pick<Host, "cwd">): string {
	const { input, issues } = checkInput(args);
	const store = new Store(cwd);
	const context = { cwd, settings: NO_SETTINGS, captures: [] };
	const calls = outline(
		issues.list.length > 0 ? [] : callsOf(input),
		(name) => Session.open(name, store, context.settings.apis),
		context,
	);
	const writer = new CurlWriter(cwd, calls, issues);
	const lines = writer.lines();
	const fault = issues.toFault();
	if (fault) throw fault;
	return [...[...writer.notes].map((note) => `# ${note}`), ...lines].join("\n");
}

/** The fields of a call that the schema does not mark as ones that curl can do. */
function beyondCurl(value: unknown, { curl, items, properties }: Field, name: string): string[] {
	if (curl || !value || value === "auto") return [];
	if (items) return [value].flat().flatMap((item) => beyondCurl(item, items, name));
	const fields = Object.entries(properties ?? {});
	if (!fields.some(([, field]) => field.curl)) return [name];
	return fields.flatMap(([key, field]) =>
		beyondCurl(Reflect.get(Object(value), key), field, name ? `${name}.${key}` : key),
	);
}

class CurlWriter {
	readonly notes = new Set<string>();
	readonly #cwd: string;
	readonly #calls: TypedCall[];
	readonly #issues: Issues;
	readonly #words = new ShellWords();

	constructor(cwd: string, calls: TypedCall[], issues: Issues) {
		this.#cwd = cwd;
		this.#calls = calls;
		this.#issues = issues;
	}

	lines(): string[] {
		if (this.#calls.length > 1) this.notes.add("These commands do not stop at a failure, and pass on no cookies.");
		return this.#calls.flatMap((call) =>
			(this.#typedItemsOf(call) ?? [undefined]).flatMap((item) => this.#lineOf(call, item) ?? []),
		);
	}

	#typedItemsOf({ given: { each }, position, uses }: TypedCall): Item[] | undefined {
		if (!each) return undefined;
		if (usesInItems(each, position.isChain).length > 0)
			return void this.notes.add(`Call ${position.index + 1} is made once for each item of an earlier result.`);
		const takesFields = uses.some(({ name, member }) => name === "item" && member);
		return this.#issues.attempt("each", () => itemsOf(each, new Values([], false), takesFields));
	}

	#lineOf(call: TypedCall, item: Item | undefined): string | undefined {
		const { given, input, site, session, sessionFault } = call;
		if (isFileUrl(given.url)) return void this.notes.add("A call that reads a file sends no request.");
		if (sessionFault) return this.#issues.add("session", sessionFault);
		const bound = session?.state?.origin;
		if (given.session && site && bound && !isOpenOrigin(bound) && bound !== site.origin)
			this.#issues.add("session", `${given.session} is bound to ${bound}`);

		const isActive = (use: Use) => isValueName(use.name, call.position) || call.declared.isActive(use);
		const { input: filled, met } = fillInput(input, { get: (use) => this.#fillingOf(use, call, item), isActive });
		for (const { path, fault } of met) this.#issues.addOnce(path, fault);
		for (const field of beyondCurl(input, CALL, "")) this.notes.add(`curl cannot do ${field}.`);
		// curl takes a --cookie value with an = for a cookie, and not for a file's name.
		if (input.cookies?.file?.includes("=")) this.notes.add("curl cannot do cookies.file with = in its name.");
		return curlLine(session?.state?.cookies.length ? this.#withSessionCookies(filled) : filled, {
			cwd: this.#cwd,
			words: this.#words,
			fieldsWithSecrets: met.filter(({ filling }) => filling && !filling.isValue).map(({ path }) => path),
			notes: this.notes,
			issues: this.#issues,
		});
	}

	#withSessionCookies(input: HttpInput): HttpInput {
		this.notes.add("Set COOKIES to the cookies of the session.");
		const value = [this.#words.markerOf("COOKIES"), input.cookies?.value].filter(Boolean).join("; ");
		return { ...input, cookies: { ...input.cookies, value } };
	}

	#variableOf(use: Use, { position, declared }: TypedCall): string | undefined {
		const { name, member } = use;
		if (isValueName(name, position))
			return `${name === "item" ? "ITEM" : `CALL_${name}`}${member.replace(/\W+/g, "_")}`;
		if (!isForSecret(use) || !declared.find(name)) return undefined;
		const declarations = this.#calls
			.slice(0, position.index + 1)
			.flatMap(({ declared }) => [...declared.lent, ...declared.own]);
		const { env = "" } = declarations.findLast((secret) => secret.name === name) ?? {};
		return (/^\w+$/.test(env) ? env : name).replace(/^\d/, "_$&");
	}

	#fillingOf(use: Use, call: TypedCall, item: Item | undefined): Filling | undefined {
		if (use.name === "item" && item) return new Values([], false, item).fillingFor(use);
		const variable = use.spot === "filter" ? undefined : this.#variableOf(use, call);
		if (!variable) return undefined;
		const isEscapedByTool = /^(path|query|body|formValue)$/.test(use.spot);
		this.notes.add(
			`Set ${variable} first${isEscapedByTool ? ", escaped as its place in the URL or the body needs" : ""}.`,
		);
		const { url, connection } = call.input;
		const isUrl =
			use.spot === "host" && (use.path === "url" ? url : connection?.proxy)?.trim().startsWith(`{{${use.name}`);
		const isPort = use.spot === "host" && use.path === "url" && use.before.endsWith(":") && use.after === "";
		const value = isPort ? this.#words.portOf(variable) : this.#words.markerOf(variable, isUrl);
		return { value, isValue: isValueName(use.name, call.position) };
	}
}
