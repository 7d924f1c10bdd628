// How a placeholder is written, and how one string is filled. What a name stands for is decided elsewhere.
import { messageOf } from "../support/errors.ts";
import { isFileUrl } from "../support/url.ts";

const PLACEHOLDER = /(\\{0,4})\{\{([^{}\r\n]{1,300})\}\}/g;
const NAME_AND_MEMBER = /^(\w+)([.[].*)?$/;
/** A field's name may hold a / ? or #, so a placeholder is never split. */
const URL_PARTS = /^\s*(\{\{[^{}]+\}\})?((?:[^/]*\/\/)?(?:\{\{[^{}]+\}\}|[^/?#])*)(.*)/s;
const NEARBY = 8;

export const isLonePlaceholder = (text: string) => /^\{\{[^{}]+\}\}$/.test(text);

export const namesIn = (text = "") => [...text.matchAll(/\{\{(\w+)\}\}/g)].map(([, name = ""]) => name);

/** `start` is a placeholder at the very start, which stands for a URL of its own. */
export function partsOfUrl(url: string): { start: string; host: string; target: string } {
	const [, start = "", host = "", target = ""] = URL_PARTS.exec(url) ?? [];
	return { start, host, target };
}

/** The part of a URL that decides its origin. */
export function originPartOf(url: string): string {
	const { start, host } = partsOfUrl(url);
	return isFileUrl(url) ? "" : start + host;
}

/** The kind of text that a placeholder stands in. A `formValue` is the whole value of a form's field. */
export type Spot =
	| "host"
	| "path"
	| "query"
	| "file"
	| "checksum"
	| "credential"
	| "cookie"
	| "header"
	| "body"
	| "formValue"
	| "filter"
	| "other";

/** Where a string stands in a call. */
export interface Place {
	spot: Spot;
	/** As an issue gives it. */
	path: string;
	/** The name of the header whose value it is. */
	header?: string | undefined;
	/** The name of the field of a JSON or form body whose value it is. */
	key?: string | undefined;
	/** Whether it is a text body, or the text of a part. */
	isText?: boolean;
}

export interface Use extends Place {
	/** For text that is no name, as in `{{a | b}}`, this is all of it. */
	name: string;
	/** The `.id` of `{{1.id}}`. Only the values of a chain or an `each` have one. */
	member: string;
	/** The text on either side of it, up to a few characters. In a file's path, `before` is already filled in. */
	before: string;
	after: string;
	/** Written as `{{ name }}`, which is never filled. */
	isSpaced: boolean;
	/** Whether it is a whole JSON value, and so takes the type of what it stands for. */
	isTyped?: boolean;
}

export const asWritten = ({ name, member }: Use) => `{{${name}${member}}}`;

export interface Filling {
	/** A string, or any JSON value of a chain or an `each`. */
	value: unknown;
	/** Whether it is a value of a chain or an `each`, whose slashes stay in a URL's path. */
	isValue?: boolean;
	/** `typed` text may hold escapes such as `%2F`, which stay in a URL. `escaped` text is percent-encoded already. */
	escapes?: "typed" | "escaped" | undefined;
}

export interface Fillings {
	/** Gives nothing if the placeholder stays as it is. Throws with the reason if it cannot be filled here. */
	get(use: Use): Filling | undefined;
	/** Whether the placeholder would be filled or refused. Only then is a backslash before it an escape. */
	isActive(use: Use): boolean;
}

/** A placeholder that was met, and what became of it. */
export interface Met extends Use {
	filling?: Filling | undefined;
	fault?: string;
}

export const textOf = (value: unknown) => (typeof value === "string" ? value : JSON.stringify(value));

/** Makes text safe for its place, or throws with the reason why it cannot stand there. */
export type Encoder = (text: string, filling: Filling) => string;

export const asIs: Encoder = (text) => text;

/** Fills strings, and lists the placeholders that it meets. One that has no filling, or has a fault, stays as it is. */
export class Placeholders {
	readonly met: Met[] = [];
	readonly #fillings: Fillings;

	constructor(fillings: Fillings) {
		this.#fillings = fillings;
	}

	/**
	 * One pass, so a value is never searched for placeholders. `\{{x}}` gives `{{x}}`, and `\\{{x}}` a `\` and the value.
	 * `backslash` is how the text writes one, which inside JSON is two.
	 */
	fill(text: string, place: Place, encode = asIs, backslash = "\\"): string {
		let [filled, done] = ["", 0];
		for (const match of text.matchAll(PLACEHOLDER)) {
			const [written, slashes = ""] = match;
			const use = useOf(match, place);
			filled += text.slice(done, match.index);
			done = match.index + written.length;
			if (place.spot === "file") use.before = (filled + slashes).slice(-NEARBY);
			// In a file's path, a backslash is Windows' separator.
			const isEscaped = place.spot !== "file" && slashes.endsWith(backslash) && this.#fillings.isActive(use);
			const lead = isEscaped ? slashes.slice(backslash.length) : slashes;
			if (isEscaped && !lead.endsWith(backslash)) filled += lead + written.slice(slashes.length);
			else filled += this.#take(use, (filling) => lead + encode(textOf(filling.value), filling)) ?? written;
		}
		return filled + text.slice(done);
	}

	/** A string that is only a placeholder takes the type of its value. */
	fillTyped(text: string, place: Place): unknown {
		const [match] = text.matchAll(PLACEHOLDER);
		if (match?.[0] !== text || match[1]) return this.fill(text, place);
		return (this.#take({ ...useOf(match, place), isTyped: true }, (filling) => filling) ?? { value: text }).value;
	}

	#take<Written>(use: Use, write: (filling: Filling) => Written): Written | undefined {
		try {
			const filling = this.#fillings.get(use);
			const written = filling && write(filling);
			this.met.push({ ...use, filling });
			return written;
		} catch (error) {
			this.met.push({ ...use, fault: `${asWritten(use)} ${messageOf(error)}` });
			return undefined;
		}
	}
}

function useOf(match: RegExpExecArray, place: Place): Use {
	const { 0: written, 1: slashes = "", 2: inside = "", index, input } = match;
	const [, name = inside.trim(), member = ""] = NAME_AND_MEMBER.exec(inside.trim()) ?? [];
	const [start, end] = [index + slashes.length, index + written.length];
	const [before, after] = [input.slice(Math.max(0, start - NEARBY), start), input.slice(end, end + NEARBY)];
	return { ...place, name, member, before, after, isSpaced: inside !== inside.trim() };
}
