// The shell variables that stand for secrets and values in curl commands, and what a command must check before it runs.
import { syntaxOf } from "../input/encoders.ts";
import { asWritten, isLonePlaceholder, partsOfUrl, type Use } from "../input/placeholders.ts";
import type { HttpInput } from "../input/schema.ts";
import { headerValue } from "../support/headers.ts";
import type { ShellWords } from "./shell-words.ts";

/** `escape PATTERN FORMAT TEXT` prints the text, with the code of each byte that matches written in that format. */
export const ESCAPE_FUNCTION = `escape() { LC_ALL=C awk 'BEGIN {
  for (i = 1; i < 256; i++) code[sprintf("%c", i)] = i
  for (text = ARGV[3]; match(text, ARGV[1]); text = substr(text, RSTART + 1))
    printf "%s" ARGV[2], substr(text, 1, RSTART - 1), code[substr(text, RSTART, 1)]
  printf "%s", text }' "$@"; }`;

const ESCAPES = {
	url: "'[^A-Za-z0-9._~-]' '%%%02X'",
	json: String.raw`'["\\[:cntrl:]]' '\u%04x'`,
};

/** Patterns for the characters that stop a command, in the places where the shell does not escape them. */
const UNSAFE = {
	inText: String.raw`[\&\<\>\"\'\\[:cntrl:]]`,
	inFormText: String.raw`[\&=+%[:space:]]`,
	inHeader: "[[:cntrl:]]",
	beforeQuery: "[?#]",
};

/** What all the commands of one call share. */
export class Variables {
	usesEscape = false;
	readonly #names = new Map<string, string>();
	readonly #notes: Set<string>;

	constructor(notes: Set<string>) {
		this.#notes = notes;
	}

	/** Two things that want the same name get different ones, as do the `token` of one session and that of another. */
	nameFor(wanted: string, about = "", source = ""): string {
		const [stem, key] = [wanted.replace(/\W+/g, "_").replace(/^\d/, "_$&"), JSON.stringify([wanted, about, source])];
		const taken = new Set(this.#names.values());
		let name = this.#names.get(key) ?? stem;
		for (let count = 2; !this.#names.has(key) && taken.has(name); count++) name = `${stem}_${count}`;
		this.#names.set(key, name);
		this.#notes.add(`Set ${name} first${about && `, ${about}`}.`);
		return name;
	}
}

/** The steps that come before one curl command. Each that fails keeps it from running. */
export class Checks {
	readonly steps = new Set<string>();
	readonly #variables: Variables;
	readonly #words: ShellWords;

	constructor(variables: Variables, words: ShellWords) {
		this.#variables = variables;
		this.#words = words;
	}

	/** Gives a marker for the variable as it is. The check is a step of its own, since one in a pipe would not stop curl. */
	plain(variable: string): string {
		this.steps.add(`: "\${${variable}:?}"`);
		return this.#words.markerOf(variable);
	}

	/** Gives a marker for the variable, written as the tool would write a secret in that place. */
	placed(variable: string, use: Use, input: HttpInput): string {
		const { spot, path, before, after } = use;
		const { url, connection, query, body } = input;
		const marker = this.plain(variable);
		const { start, host, target } = partsOfUrl((path === "url" ? url : connection?.proxy) ?? "");
		if (spot === "host" && start === asWritten(use) && before === "") {
			if (path === "url" && query?.length) this.#refuse(variable, UNSAFE.beforeQuery);
			return this.#words.urlOf((host + target).startsWith("/") ? `{${variable}%/}` : variable);
		}
		if (spot === "host" && path === "url" && before.endsWith(":") && after === "") return this.#words.portOf(variable);
		const isInBody = path.startsWith("body.");
		if (/^(host|path|query)$/.test(spot) || (isInBody && body?.type === "form")) return this.#escaped(variable, "url");
		if (isInBody && body?.type === "json") return this.#escaped(variable, "json");
		const unsafe = isInBody ? unsafeInBody(use, input) : use.header !== undefined && UNSAFE.inHeader;
		if (unsafe) this.#refuse(variable, unsafe);
		return marker;
	}

	/** Without the file, curl would send an empty body, or the rest of it. */
	needsFile(path: string): void {
		const word = this.#words.word(path);
		this.#require(`test -f ${word} && test -r ${word}`, "a file to send cannot be read");
	}

	needsNoFile(path: string, otherwise: string): void {
		this.#require(`test ! -e ${this.#words.word(path)}`, otherwise);
	}

	#require(test: string, otherwise: string): void {
		this.steps.add(`{ ${test} || ! echo 'Not sent: ${otherwise}.' >&2; }`);
	}

	#refuse(variable: string, characters: string): void {
		this.#require(`test "\${${variable}#*${characters}}" = "$${variable}"`, `${variable} would need escaping`);
	}

	#escaped(variable: string, syntax: keyof typeof ESCAPES): string {
		const escaped = `${variable}_in_${syntax}`;
		this.#variables.usesEscape = true;
		this.steps.add(`${escaped}=$(escape ${ESCAPES[syntax]} "$${variable}")`);
		return this.#words.markerOf(escaped);
	}
}

/** Text that has no syntax takes anything, and so does a body or a part that is only the placeholder. */
function unsafeInBody({ spot }: Use, { body, headers = [] }: HttpInput): string | false {
	if (body?.type === "multipart") return spot !== "formValue" && UNSAFE.inText;
	const type = headerValue(headers, "content-type") ?? "";
	if (!syntaxOf(type) || isLonePlaceholder(body?.text?.trim() ?? "")) return false;
	return /urlencoded/i.test(type) ? UNSAFE.inFormText : UNSAFE.inText;
}
