// A call as curl commands. Nothing is sent, and no secret is read: each is a shell variable.
import { sessionInMemory } from "../client/job-state.ts";
import { type Filling, originPartOf, Placeholders, type Use } from "../input/placeholders.ts";
import { checkInput } from "../input/read.ts";
import { callsOf, captureRequestsOf, type HttpInput, type SecretInput } from "../input/schema.ts";
import { Session } from "../request/session/session.ts";
import type { Host } from "../request-types.ts";
import type { SessionSlot } from "../secrets/session-file.ts";
import { Store } from "../secrets/store.ts";
import type { Issues } from "../support/issues.ts";
import { isFileUrl, isPathUrl, siteOf } from "../support/url.ts";
import { curlLine } from "./curl-line.ts";
import { ShellWords } from "./shell-words.ts";

/** Throws if the call has faults. What curl cannot do of it is named in comments, which hold no text from the call. */
export function curlCommands(args: unknown, { cwd }: Pick<Host, "cwd">): string {
	const { input, issues } = checkInput(args);
	const writer = new CurlWriter(cwd, issues.list.length > 0 ? [] : callsOf(input), issues);
	const lines = writer.lines();
	const fault = issues.toFault();
	if (fault) throw fault;
	return [...[...writer.notes].map((note) => `# ${note}`), ...lines].join("\n");
}

class CurlWriter {
	readonly notes = new Set<string>();
	readonly #cwd: string;
	readonly #calls: HttpInput[];
	readonly #issues: Issues;
	readonly #words = new ShellWords();
	/** In-memory copies of the sessions, so that nothing is stored. The most recently used is last. */
	#sessions: SessionSlot[] = [];
	readonly #declared: SecretInput[] = [];

	constructor(cwd: string, calls: HttpInput[], issues: Issues) {
		this.#cwd = cwd;
		this.#calls = calls;
		this.#issues = issues;
	}

	lines(): string[] {
		if (this.#calls.length > 1) this.notes.add("These commands do not stop at a failure, and pass on no cookies.");
		return this.#calls.flatMap((call, index) => {
			const isListed = call.each && !(this.#calls.length > 1 && call.each.some((item) => /\{\{\d/.test(item)));
			if (call.each && !isListed) this.notes.add(`Call ${index + 1} is made once for each item of an earlier result.`);
			return ((isListed && call.each) || [undefined]).flatMap((item) => this.#lineOf(call, item) ?? []);
		});
	}

	#lineOf(given: HttpInput, item: string | undefined): string | undefined {
		const slot = this.#sessionOf(given);
		if (isFileUrl(given.url)) return void this.notes.add("A call that reads a file sends no request.");
		const session = slot && new Session(slot, given);
		const input = session ? this.#issues.attempt("session", () => session.open()) : given;
		if (!input) return undefined;
		this.#declared.push(...(session?.lentSecrets ?? []), ...(input.secrets ?? []));
		const get = (use: Use) => this.#fillingOf(use, input, item);
		const placeholders = new Placeholders({ get, isActive: (use) => this.#variableOf(use, input) !== undefined });
		const filled = placeholders.fillInput(input);
		const origin = siteOf(filled.url)?.origin ?? "";
		const bound = session?.state?.origin ?? origin;
		if (given.session && bound !== origin && !originPartOf(input.url).includes("{{"))
			this.#issues.add("session", `${given.session} is bound to ${bound}`);
		session?.keepInput(bound, undefined, []);

		if (session?.state?.cookies.length) {
			filled.cookies = {
				...filled.cookies,
				value: [this.#words.markerOf("COOKIES"), filled.cookies?.value].filter(Boolean).join("; "),
			};
			this.notes.add("Set COOKIES to the cookies of the session.");
		}
		const left = {
			capture: captureRequestsOf(input)[0],
			poll: input.poll,
			pages: input.pages,
			delayMs: input.delayMs,
			// curl takes a --cookie value with an = for a cookie, and not for a file's name.
			"cookies.file with = in its name": input.cookies?.file?.includes("="),
			"download.sha256": input.download?.sha256,
		};
		const { headers: _, details: __, ...shaping } = input.response ?? {};
		const fields = [
			...Object.entries(left),
			...Object.entries(shaping).map(([name, value]) => [`response.${name}`, value]),
		];
		for (const [field, value] of fields) if (value && value !== "auto") this.notes.add(`curl cannot do ${field}.`);
		return curlLine(filled, {
			cwd: this.#cwd,
			words: this.#words,
			secretHeaders: placeholders.inHeaders,
			notes: this.notes,
			issues: this.#issues,
		});
	}

	#sessionOf({ session, url }: HttpInput): SessionSlot | undefined {
		const origin = siteOf(url)?.origin;
		const isMeant = (slot: SessionSlot) =>
			session
				? slot.name === session
				: isPathUrl(url) || originPartOf(url).includes("{{") || (slot.read()?.origin ?? origin) === origin;
		const stored = () =>
			session ? this.#issues.attempt("session", () => new Store(this.#cwd).session(session).read()) : undefined;
		const startsChain = this.#calls.length > 1 && this.#sessions.length === 0;
		const slot =
			this.#sessions.findLast(isMeant) ??
			(session || startsChain ? sessionInMemory(session ?? "", stored()) : undefined);
		if (slot) this.#sessions = [...this.#sessions.filter((each) => each !== slot), slot];
		return slot;
	}

	#variableOf({ name, member, isSpaced }: Use, { each }: HttpInput): string | undefined {
		const isValue = name === "item" ? each : this.#calls.length > 1 && /^\d+$/.test(name);
		if (isValue) return `${name === "item" ? "ITEM" : `CALL_${name}`}${member.replace(/\W+/g, "_")}`;
		const declared = !member && !isSpaced && this.#declared.findLast((secret) => secret.name === name);
		return declared
			? (declared.env && /^\w+$/.test(declared.env) ? declared.env : name).replace(/^\d/, "_$&")
			: undefined;
	}

	#fillingOf(use: Use, input: HttpInput, item: string | undefined): Filling | undefined {
		if (use.name === "item" && item !== undefined) return { value: item, holdsSecret: false, isData: true };
		const variable = use.spot === "filter" ? undefined : this.#variableOf(use, input);
		if (!variable) return undefined;
		const isEscapedByTool = /^(path|query|body|formValue)$/.test(use.spot);
		this.notes.add(
			`Set ${variable} first${isEscapedByTool ? ", escaped as its place in the URL or the body needs" : ""}.`,
		);
		const isUrl =
			use.spot === "host" &&
			(use.field === "url" ? input.url : input.connection?.proxy)?.trim().startsWith(`{{${use.name}`);
		const isPort = use.spot === "host" && use.field === "url" && use.before.endsWith(":") && use.after === "";
		const value = isPort ? this.#words.portOf(variable) : this.#words.markerOf(variable, isUrl);
		return { value, holdsSecret: this.#declared.some(({ name }) => name === use.name) };
	}
}
