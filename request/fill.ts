import { type Filling, namesIn, originPartOf, Placeholders, textOf, type Use } from "../input/placeholders.ts";
import type { HttpInput, SecretInput } from "../input/schema.ts";
import type { Values } from "../input/values.ts";
import { CallSecrets } from "../secrets/call-secrets.ts";
import type { Secret } from "../secrets/needles.ts";
import { Redactor } from "../secrets/redactor.ts";
import { MAX_LENGTH } from "../secrets/sources.ts";
import type { Owner } from "../secrets/store.ts";
import { Fault, messageOf, orUndefined } from "../support/errors.ts";
import type { Issues } from "../support/issues.ts";
import { isFileUrl, siteOf } from "../support/url.ts";
import type { CallContext } from "./context.ts";

const isForSecret = ({ member, isSpaced, spot }: Use) => !member && !isSpaced && spot !== "file" && spot !== "checksum";

/** Other text in braces, such as the array {{1,2},{3,4}} or the template {{ item | upper }}, is sent as it is. */
const VALUE_AS_WRITTEN = /(?<!\\)\{\{ ?(\d+|item)([.[][^{}]*)? ?\}\}/g;

/** A value that is too large to be a key, such as a file sent as base64, is data and is not redacted. */
const isHideable = ({ value, isData }: Secret & { isData?: boolean }) =>
	!isData && value !== "" && value.length <= MAX_LENGTH;

/** Decides what each placeholder of one call stands for: a secret, a value of its job, plain text, or a mistake. */
export class Filler {
	readonly secrets: CallSecrets;
	readonly placeholders = new Placeholders({
		get: (use) => this.fillingOf(use),
		isActive: (use) => this.#isActive(use),
	});
	/** Whether the saved body that the call reads has `{{name}}` in place of this secret. */
	isHiddenInBody = (_name: string) => false;
	readonly #context: CallContext;
	readonly #input: HttpInput;
	readonly #values: Values | undefined;

	constructor(context: CallContext, input: HttpInput, lent: SecretInput[]) {
		this.#context = context;
		this.#input = input;
		this.#values = context.job?.values;
		// A file to send as base64 may be chosen by a value, as any other upload may.
		const valuesOnly = new Placeholders({ get: (use) => this.#valueFor(use), isActive: () => false });
		const own = input.secrets?.map((each) =>
			each.file && each.encoding ? { ...each, file: valuesOnly.fill(each.file, "file") } : each,
		);
		this.secrets = new CallSecrets(context, own ?? [], lent, context.job?.earlierSecrets ?? []);
	}

	/** Gives the input with its placeholders filled. `caller.origin` is given if it is known without the URL. */
	async fill(caller: Partial<Owner>, issues: Issues, signal: AbortSignal): Promise<HttpInput> {
		const [input, { secrets }] = [this.#input, this];
		const used = this.#checkUses(issues);
		const load = async (declared: SecretInput, origin: string | undefined, site?: URL) => {
			const { name, capture } = declared;
			const index = secrets.own.indexOf(declared);
			try {
				if (index >= 0 && secrets.declarationOf(name) !== declared) throw new Error("its name is declared twice");
				if (index >= 0 && this.#values?.owns(name)) throw new Error(`{{${name}}} is a value here; choose another name`);
				await secrets.load(
					declared,
					{ ...caller, origin: caller.origin ?? origin },
					signal,
					used.has(name) ? { site, input } : undefined,
				);
				const loaded = secrets.loaded.get(name);
				if (loaded && !loaded.binding && index >= 0 && declared.file !== input.secrets?.[index]?.file)
					loaded.isData = true;
				// A session or a chain keeps a secret for later, and a saved body is read with it hidden.
				const isForLater = input.session || this.#values?.isInChain || isFileUrl(input.url);
				if (!used.has(name) && !capture && !isForLater)
					throw new Error(`is not used: write {{${name}}} in the URL, a header value, auth or the body`);
			} catch (error) {
				if (error instanceof Fault) throw error;
				if (index >= 0 || used.has(name)) issues.add(index >= 0 ? `secrets[${index}]` : "session", messageOf(error));
			}
		};
		const others = [...new Set([...secrets.lent.map(({ name }) => name), ...used])].flatMap(
			(name) => secrets.declarationOf(name) ?? [],
		);
		const declared = [...new Set([...secrets.own, ...others])];
		// Which capture a name means depends on the call's origin, so the secrets in the origin are loaded first. If one is
		// the whole origin, as in {{next}}/x, a capture from any origin may serve. If it is only a part, as in
		// https://{{sub}}.example.com, the origin is "unknown", and no origin's capture matches.
		const inOrigin = namesIn(originPartOf(input.url));
		for (const each of declared.filter(({ name }) => inOrigin.includes(name)))
			await load(each, originPartOf(input.url) === `{{${each.name}}}` ? undefined : "unknown");
		const site = siteOf(this.placeholders.fillUrl(input.url));
		for (const each of declared.filter(({ name }) => !inOrigin.includes(name)))
			await load(each, site?.origin ?? "unknown", site);
		const filled = this.placeholders.fillInput(input);
		if (siteOf(filled.url)?.origin !== site?.origin) issues.add("url", "must have its scheme and host at its start");
		return filled;
	}

	fillingOf(use: Use): Filling | undefined {
		const { loaded, earlier, sent } = this.secrets;
		const isSent = use.spot !== "filter" && use.spot !== "file";
		if (this.#values?.owns(use.name)) {
			const { value } = this.#valueFor(use) ?? {};
			if (value === undefined) return undefined;
			// A server can send a secret back inside a value, and it is still a secret there.
			const inside = earlier.filter(
				(each) => isHideable(each) && new Redactor([each]).finds(textOf(value), !each.binding),
			);
			if (isSent) for (const secret of inside) sent.add(secret);
			return { value, holdsSecret: inside.length > 0, isData: true };
		}
		const secret = isForSecret(use) ? loaded.get(use.name) : undefined;
		if (secret && isSent) sent.add(secret);
		// A filter could split a secret so that redaction misses it, so a secret that is bound to hosts stays as {{name}}
		// there. So does one that the saved body holds as {{name}}.
		const staysAsText = !isSent && secret && (secret.binding || this.isHiddenInBody(use.name));
		return secret && { value: staysAsText ? `{{${use.name}}}` : secret.value, holdsSecret: true };
	}

	/** The secrets' values, in each form that they take in this request. */
	get toHide(): Secret[] {
		const { loaded } = this.secrets;
		const forms = this.placeholders.uses.flatMap((use): Secret[] => {
			const { name, member, spot, before, after } = use;
			if (this.#values?.isWithheld(name))
				return [{ name: name + member, value: textOf(this.fillingOf(use)?.value ?? ""), isCaptured: true }];
			const { value = "", isCaptured, isData } = loaded.get(name) ?? {};
			if (isData) return [];
			const isJoined = /(\w|\}\})$/.test(before) || /^(\w|\{\{)/.test(after);
			// A host comes back in lower case. Cookies come back one by one, and a short one, as "dark", is no secret.
			const parts = spot === "host" ? [value.toLowerCase()] : spot === "cookie" && value.match(/(?<==)[^\s;]{8,}/g);
			return [...(parts || []), ...(isJoined ? [value] : [])].map((part) => ({
				name,
				value: part,
				isCaptured,
				isJoined,
			}));
		});
		return [...loaded.values(), ...forms].filter(isHideable);
	}

	#valueFor(use: Use): Filling | undefined {
		const value = this.#values?.owns(use.name) ? orUndefined(() => this.#values?.resolve(use)) : undefined;
		return value === undefined ? undefined : { value, holdsSecret: false, isData: true };
	}

	/** Reports each placeholder that cannot be filled, and gives the names of the secrets that the request uses. */
	#checkUses(issues: Issues): Set<string> {
		const values = this.#values;
		// Whether a value may stand in a path depends on the values before it, so those are filled in.
		const survey = new Placeholders({
			get: (use) => (use.spot === "file" ? this.#valueFor(use) : undefined),
			isActive: (use) => this.#isActive(use),
		});
		survey.fillInput(this.#input);
		const { ofValues = [], ofSecrets = [] } = Object.groupBy(survey.uses, ({ name }) =>
			values?.owns(name) ? "ofValues" : "ofSecrets",
		);
		for (const use of ofValues)
			issues.attempt(use.field, () => values?.resolve(use), undefined, `{{${use.name}${use.member}}} `);
		const written = [...JSON.stringify({ ...this.#input, pages: undefined }).matchAll(VALUE_AS_WRITTEN)];
		if (written.filter(([, name = ""]) => values?.owns(name)).length > ofValues.length)
			issues.add(
				"chain",
				"a value's placeholder is not like {{1.id}}, or is in a field that takes none, such as a name; write \\{{ for the text",
			);
		for (const message of new Set(ofSecrets.map((use) => this.#mistakeIn(use)))) issues.addIfAny("secrets", message);
		if (namesIn(this.#input.pages?.next).some((name) => this.secrets.declarationOf(name) || values?.owns(name)))
			issues.add("pages.next", "takes no placeholder; the URL's other parameters are kept from page to page");
		return new Set(ofSecrets.filter(isForSecret).map(({ name }) => name));
	}

	#isActive(use: Use): boolean {
		return Boolean(
			this.#values?.owns(use.name) ||
				(isForSecret(use) && this.secrets.declarationOf(use.name)) ||
				this.#mistakeIn(use),
		);
	}

	/**
	 * Says what is wrong if a placeholder looks meant as a secret but would not be filled. It would be sent as it is, and
	 * the server's refusal would not say why.
	 */
	#mistakeIn(use: Use): string | undefined {
		const { name, spot, member, isSpaced } = use;
		const { store, settings } = this.#context;
		const isOwn = this.secrets.own.some((each) => each.name === name);
		const isDeclared = this.secrets.declarationOf(name) !== undefined;
		const remedies = (source = "") => `add {"name":"${name}"${source}} to secrets, or write \\{{${name}}} for the text`;
		// A template in the body may well hold {{ user }} or {{user.name}}, whatever a session happens to lend.
		if (member || (isSpaced && !isOwn && (!isDeclared || spot === "body"))) return undefined;
		if (isSpaced) return `{{ ${name} }} is not filled in; write it with no spaces`;
		if (!isForSecret(use)) return isDeclared ? `{{${name}}} is a secret, which ${use.field} cannot hold` : undefined;
		const isUsers = settings.secrets.some((each) => each.name === name);
		if (spot === "filter" && isUsers) return `{{${name}}} is one of the user's secrets, which a filter cannot use`;
		const mayGoInBody = isOwn || this.secrets.passedOn(name).at(-1)?.isCaptured === false;
		if (isDeclared)
			return mayGoInBody || spot !== "body" ? undefined : `{{${name}}} would put a secret in the body; ${remedies()}`;
		if (isUsers || store.captures.some((each) => each.name === name))
			return `{{${name}}} is not declared; ${remedies()}`;
		if (spot !== "credential" && spot !== "host") return undefined;
		return `{{${name}}} is not declared; ${remedies(/[a-z]/.test(name) ? ',"env":"…"' : "")}`;
	}
}
