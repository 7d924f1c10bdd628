// A call as curl commands. Nothing is sent, and no secret is read: each is a shell variable. A command that could do
// something else than the call would is given as a comment, and so are all that come after it.
import type { Field } from "../input/fields.ts";
import { originPartOf } from "../input/placeholders.ts";
import { checkInput } from "../input/read.ts";
import { CALL, callsOf, type HttpInput } from "../input/schema.ts";
import { filesIn } from "../input/walk.ts";
import { checkItems } from "../jobs/check.ts";
import { typedItemsOf } from "../jobs/items.ts";
import { isOpenOrigin, outline, type TypedCall } from "../jobs/outline.ts";
import type { Item } from "../jobs/values.ts";
import { Session } from "../secrets/session/session.ts";
import { Store } from "../secrets/store.ts";
import { permissionFor } from "../settings/permission.ts";
import type { Hop } from "../support/hop.ts";
import type { Issues } from "../support/issues.ts";
import { isUnderBase } from "../support/paths.ts";
import type { Settings } from "../support/settings-types.ts";
import { isFileUrl } from "../support/url.ts";
import { isWrite } from "../support/writes.ts";
import { curlLine } from "./curl-line.ts";
import { type FilledRequest, fillRequest } from "./curl-request.ts";
import { Checks, ESCAPE_FUNCTION, Variables } from "./curl-variables.ts";
import type { Jar } from "./curl-writer.ts";
import { ShellWords } from "./shell-words.ts";

/** Throws if the call has faults. What curl cannot do of it is named in comments at the top. */
export function curlCommands(args: unknown, cwd: string, settings: Settings): string {
	const { input, issues } = checkInput(args);
	const store = new Store(cwd);
	const open = (name: string) => Session.open(name, store, settings.apis);
	const calls = outline(issues.list.length > 0 ? [] : callsOf(input), open, { cwd, settings, captures: [] });
	const script = new CurlScript(calls, { cwd, settings, issues }).text();
	const fault = issues.toFault();
	if (fault) throw fault;
	return script;
}

/** The fields of a call that the schema does not mark as ones that curl can do. */
function beyondCurl(value: unknown, { curl, items, properties }: Field = CALL, name = ""): string[] {
	if (curl || !value || value === "auto") return [];
	if (items) return [value].flat().flatMap((item) => beyondCurl(item, items, name));
	const fields = Object.entries(properties ?? {});
	if (!fields.some(([, field]) => field.curl)) return [name];
	return fields.flatMap(([key, field]) =>
		beyondCurl(Reflect.get(Object(value), key), field, name ? `${name}.${key}` : key),
	);
}

/** Whether only the value of a placeholder would tell if the call is in its session, and what its URL then is. */
function isSessionUnsure({ given, session, site }: TypedCall): boolean {
	const origin = session?.state?.origin;
	if (origin === undefined) return false;
	return session?.isGuessed || (isOpenOrigin(origin) ? originPartOf(given.url) !== origin : !site);
}

/** Requests with the same key share their cookies. */
const jarKeyOf = ({ session, input }: TypedCall) =>
	session && !isFileUrl(input.url) ? (input.session ?? "") : undefined;

interface Context {
	cwd: string;
	settings: Settings;
	issues: Issues;
}

interface Request {
	call: TypedCall;
	item: Item | undefined;
}

class CurlScript {
	readonly #calls: TypedCall[];
	readonly #context: Context;
	readonly #requests: Request[];
	readonly #requestsByJar: Map<string | undefined, Request[]>;
	readonly #notes = new Set<string>();
	readonly #words = new ShellWords();
	readonly #variables = new Variables(this.#notes);
	/** The file that has each session's latest cookies. */
	readonly #jars = new Map<string, string>();

	constructor(calls: TypedCall[], context: Context) {
		this.#calls = calls;
		this.#context = context;
		this.#requests = calls.flatMap((call) =>
			(this.#checkedItemsOf(call) ?? [undefined]).map((item) => ({ call, item })),
		);
		this.#requestsByJar = Map.groupBy(this.#requests, ({ call }) => jarKeyOf(call));
	}

	text(): string {
		const [live, commented] = [[] as string[], [] as string[]];
		let reason: string | undefined;
		for (const [index, request] of this.#requests.entries()) {
			const { command, doubt } = this.#commandOf(request) ?? {};
			const next = this.#requests[index + 1];
			reason ??= doubt && `Call ${request.call.position.index + 1} ${doubt}`;
			if (command) (reason ? commented : live).push(command);
			reason ??= next && unknownEndOf(request.call, next.call);
		}
		if (live.length > 1) this.#notes.add("These commands stop at the first failure.");
		if (this.#jars.size > 0) this.#notes.add("Cookies are passed on in the temporary folder $jars.");
		const comment = (text: string) => text.replace(/^/gm, "# ");
		return [
			...[...this.#notes].map(comment),
			this.#variables.usesEscape && ESCAPE_FUNCTION,
			[...(this.#jars.size > 0 ? ["jars=$(mktemp -d)"] : []), ...live].join(" &&\n"),
			commented.length > 0 && comment(`${reason}, so the rest is a comment.\n${commented.join(" &&\n")}`),
		]
			.filter(Boolean)
			.join("\n");
	}

	#checkedItemsOf(call: TypedCall): Item[] | undefined {
		const { issues } = this.#context;
		checkItems(call, issues);
		return issues.attempt("each", () => typedItemsOf(call));
	}

	#commandOf({ call, item }: Request): { command: string; doubt: string | undefined } | undefined {
		const { given, input, site, session, sessionFault } = call;
		const { issues } = this.#context;
		if (isFileUrl(given.url)) return void this.#notes.add("A call that reads a file sends no request.");
		if (sessionFault) return issues.add("session", sessionFault);
		const bound = session?.state?.origin;
		if (given.session && site && bound && !isOpenOrigin(bound) && bound !== site.origin)
			issues.add("session", `${given.session} is bound to ${bound}`);
		for (const field of beyondCurl(input)) this.#notes.add(`curl cannot do ${field}.`);
		// curl takes a --cookie value with an = for a cookie, and not for a file's name.
		if (input.cookies?.file?.includes("=")) this.#notes.add("curl cannot do cookies.file with = in its name.");

		const checks = new Checks(this.#variables, this.#words);
		const shared = { ...this.#context, variables: this.#variables, checks };
		const filled = fillRequest(call, item, { ...shared, calls: this.#calls });
		const jar = this.#jarOf(call, filled.input, checks);
		const line = curlLine(filled.input, {
			...shared,
			words: this.#words,
			notes: this.#notes,
			fieldsWithSecrets: filled.fieldsWithSecrets,
			hasBoundSecrets: session?.api !== undefined || filled.usersSecrets.length > 0,
			jar,
			isOneOfSeveral: this.#requests.length > 1,
		});
		if (!line) return undefined;
		if (session?.api && site && !isUnderBase(session.api, line.hop.url))
			issues.add("url", `must be under ${session.api.base.href}, the base of ${session.api.name}`);
		const doubt = this.#doubtAbout({ call, item }, filled, line.hop, jar);
		return { command: [...checks.steps, line.command].join(" &&\n"), doubt };
	}

	#doubtAbout({ call, item }: Request, filled: FilledRequest, hop: Hop, jar: Jar | undefined): string | undefined {
		const { settings } = this.#context;
		if (call.given.each && !item) return "is made once for each item of an earlier result";
		if (filled.needsEarlierValue) return "needs the value of an earlier call";
		if (isSessionUnsure(call)) return "has a session that depends on the value of a variable";
		// curl would send both, and a server may take the old one, which after a login is the previous user's.
		if (jar?.from && call.session?.state?.cookies.length)
			return "sends the session's cookies, which an earlier reply may have replaced";
		if (call.input.secrets?.some(({ encoding, file }) => encoding && file?.includes("{{")))
			return "encodes another file for each item";
		if (settings.proxy && !filled.input.connection?.proxy && this.#words.hasVariable(hop.url.site.hostname))
			return "has a host in a variable, which decides whether it takes your proxy";
		if (settings.isReadOnly && (isWrite(hop) || filesIn(call.input).some(({ use }) => use === "write")))
			return "is denied by --read-only";
		// Whoever runs the command agrees to it, so only a denial counts.
		const intent = { hop, input: filled.own, route: undefined, api: call.session?.api, secrets: filled.usersSecrets };
		const denial = permissionFor(settings, intent).find(({ verdict }) => verdict === "deny");
		return denial && `may be refused by the setting ${denial.rule}`;
	}

	#jarOf(call: TypedCall, { cookies }: HttpInput, checks: Checks): Jar | undefined {
		const key = jarKeyOf(call);
		if (key === undefined || (this.#requestsByJar.get(key)?.length ?? 0) < 2) return undefined;
		const from = this.#jars.get(key) ?? "";
		const to = cookies?.jarPath ?? `${checks.plain("jars")}/session-${key}`;
		this.#jars.set(key, to);
		return { from, to };
	}
}

/** Why curl cannot tell whether the tool would go on from one request to the next, if it cannot. */
function unknownEndOf({ input, position }: TypedCall, next: TypedCall): string | undefined {
	const isNextRow = next.position.index === position.index;
	const [field] = beyondCurl(input).filter((name) => !isNextRow || /^(expect|poll|delayMs)/.test(name));
	return field && `curl cannot do the ${field} of call ${position.index + 1}`;
}
