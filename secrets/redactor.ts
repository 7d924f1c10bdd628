import { setImmediate as breathe } from "node:timers/promises";
import { aborted, reasonOf } from "../support/errors.ts";
import type { Body } from "../views/body.ts";
import { mayBeJson, surveyJson } from "../views/survey.ts";
import { Dictionary, type Match } from "./dictionary.ts";
import { mapText, stringsIn } from "./fields.ts";
import { fitToJson } from "./json-matches.ts";
import { type Needle, needlesOf, type Secret } from "./needles.ts";
import { RunFinder } from "./runs.ts";

const LONGEST_STALL_MS = 10;
const REMEMBERED_LISTS = 16;

/** Each finder finds one kind of match: whole secrets, runs of a token, or plain values. */
type Kind = "whole" | "runs" | "plain";
type Finders = [Kind, Pick<Dictionary, "find">][];

function findersOf(needles: Needle[]): Finders {
	const { plain, opaque = [], token } = Object.groupBy(needles, ({ kind }) => kind);
	const finders: Finders = needles.length > 0 ? [["whole", new Dictionary([...opaque, ...(token ?? [])])]] : [];
	if (token) finders.push(["runs", new RunFinder(token)]);
	if (plain) finders.push(["plain", new Dictionary(plain)]);
	return finders;
}

/** A value that outlives the call that loaded it: a capture, with the values before it, or a token that was sent. */
interface Lasting extends Omit<Secret, "value"> {
	value?: string | undefined;
	earlier?: string[];
}

// Finders are slow to build, and one call after another has the same secrets.
const findersOfLasting = new WeakMap<Lasting[], Finders>();
const findersOfJobs = new WeakMap<Secret[], Finders>();
const findersOfSecrets = new Map<string, Finders>();

/**
 * A plain capture, such as a word or an email address, is hidden only in the calls that load it. In other calls the
 * same text is more likely ordinary data.
 */
const needlesOfLasting = ({ value, earlier = [], ...secret }: Lasting) =>
	[...(value ? [value] : []), ...earlier]
		.flatMap((each) => needlesOf({ isCaptured: true, ...secret, value: each }))
		.filter(({ kind }) => kind !== "plain");

/** Puts a label, such as `{{name}}`, in place of every secret that it knows. */
export class Redactor {
	/** The labels that it has put in so far. */
	readonly standIns = new Set<string>();
	readonly #finders: Finders;
	/** Each body is redacted once, so that it is also written once. */
	readonly #redacted = new Map<Body, { shown: Body; saved: Body }>();

	constructor(secrets: Secret[], ...lasting: Lasting[][]) {
		const key = JSON.stringify(secrets, ["name", "value", "isCaptured", "label", "isJoined"]);
		const own = findersOfSecrets.get(key) ?? findersOf(secrets.flatMap(needlesOf));
		if (findersOfSecrets.size >= REMEMBERED_LISTS) findersOfSecrets.clear();
		findersOfSecrets.set(key, own);
		for (const list of lasting)
			if (!findersOfLasting.has(list)) findersOfLasting.set(list, findersOf(list.flatMap(needlesOfLasting)));
		this.#finders = [...own, ...lasting.flatMap((list) => findersOfLasting.get(list) ?? [])];
	}

	/** Adds what the earlier calls of its job hide. The rows of an `each` give one array, and so share its finders. */
	including(earlier: Secret[]): this {
		const finders = findersOfJobs.get(earlier) ?? findersOf(earlier.flatMap(needlesOf));
		findersOfJobs.set(earlier, finders);
		this.#finders.push(...finders);
		return this;
	}

	get hasSecrets(): boolean {
		return this.#finders.length > 0;
	}

	finds(text: string, keepsPlain = false): boolean {
		return this.redactText(text, keepsPlain) !== text;
	}

	redactText(text: string, keepsPlain = false): string {
		const bytes = Buffer.from(text);
		const matches: Match[] = [];
		for (const [kind, finder] of this.#finders)
			if (!keepsPlain || kind !== "plain") for (const match of finder.find(bytes, true)) if (match) matches.push(match);
		if (matches.length === 0) return text;
		const merged = merge(matches);
		for (const label of newLabelsIn(bytes, merged)) this.use(label);
		return replace(bytes, merged).toString();
	}

	/**
	 * Redacts every string in a result. Plain values stay in fields called `name` or `path`: otherwise the password "cookie"
	 * would turn the header set-cookie into set-{{pw}}.
	 */
	redactFields<Fields>(fields: Fields): Fields {
		// Most results hold no secret, which one search of all their text can tell.
		if (!this.finds([...stringsIn(fields)].join("\n"))) return fields;
		return mapText(fields, (text, field) => this.redactText(text, field === "name" || field === "path")) as Fields;
	}

	/**
	 * Gives the body as it may be shown, and as it may be saved. A saved file keeps plain values, so that later filters
	 * give true answers. A login's saved reply also keeps the runs that it shares with a known token: a new token may start like
	 * the old one, and could not be captured from the file if its start were hidden.
	 */
	async redactBody(body: Body, signal?: AbortSignal): Promise<{ shown: Body; saved: Body }> {
		const known = this.#redacted.get(body);
		if (known) return known;
		const { whole, runs, plain } = await this.#search(body, signal);
		const [inFile, others] = body.isWithheld ? [whole, [...runs, ...plain]] : [[...whole, ...runs], plain];
		const saved = await hide(body, inFile, signal);
		const both = { saved, shown: others.length === 0 ? saved : await hide(body, [...inFile, ...others], signal) };
		this.#redacted.set(body, both);
		for (const label of both.shown.standIns ?? []) this.use(label);
		return both;
	}

	/** The secrets in a body, as the body spells them. */
	async spellingsIn(body: Body, signal?: AbortSignal): Promise<string[]> {
		const matches = merge(Object.values(await this.#search({ ...body, cut: false }, signal)).flat());
		return [...new Set(matches.map(({ start, end }) => body.data.toString("utf8", start, end)))];
	}

	/** Counts a label among its stand-ins, and gives it back. The gate hides some headers by their name alone. */
	use(label: string): string {
		this.standIns.add(label);
		return label;
	}

	async #search({ data, cut }: Body, signal: AbortSignal | undefined): Promise<Record<Kind, Match[]>> {
		const found: Record<Kind, Match[]> = { whole: [], runs: [], plain: [] };
		for (const [kind, finder] of this.#finders) await gather(finder.find(data, !cut), signal, found[kind]);
		return found;
	}
}

/** A label also matches itself. That may be a server's own text, and hides nothing. */
const newLabelsIn = (bytes: Buffer, matches: Match[]) =>
	matches.flatMap(({ start, end, label }) =>
		label === "" || bytes.toString("latin1", start, end).replaceAll("\\", "") === label ? [] : label,
	);

/** Gives the body itself when nothing changes. */
async function hide(body: Body, found: Match[], signal: AbortSignal | undefined): Promise<Body> {
	if (found.length === 0) return body;
	const { data, notes } = body;
	let matches = merge(found);
	const labels = newLabelsIn(data, matches);
	const count = labels.length;
	const survey =
		count > 0 &&
		!body.cut &&
		mayBeJson(body) &&
		(await surveyJson(data, signal ?? new AbortController().signal).catch(reasonOf));
	if (typeof survey === "object" && survey.count > 0) matches = await gather(fitToJson(data, matches), signal);
	const redacted = matches.length > 0 ? replace(data, matches) : data;
	if (redacted === data || redacted.equals(data)) return body;
	const counted = count > 0 && { redactions: (notes.redactions ?? 0) + count };
	const standIns = [...new Set([...(body.standIns ?? []), ...labels])];
	return { ...body, data: redacted, asSent: undefined, standIns, notes: { ...notes, ...counted } };
}

/** Runs a search without blocking the event loop. An abort ends it, and a timeout does not: what arrived is still saved. */
async function gather(search: Iterable<Match | undefined>, signal: AbortSignal | undefined, matches: Match[] = []) {
	let breathedAt = performance.now();
	for (const match of search) {
		if (match) matches.push(match);
		else if (performance.now() - breathedAt >= LONGEST_STALL_MS) {
			await breathe();
			if (signal?.aborted) throw aborted();
			breathedAt = performance.now();
		}
	}
	return matches;
}

/** Matches that overlap become one, with the first one's label. */
function merge(matches: Match[]): Match[] {
	const merged: Match[] = [];
	for (const match of matches.toSorted((one, other) => one.start - other.start || other.end - one.end)) {
		const last = merged.at(-1);
		if (last && match.start < last.end) last.end = Math.max(last.end, match.end);
		else merged.push({ ...match });
	}
	return merged;
}

function replace(bytes: Buffer, matches: Match[]): Buffer {
	const growth = matches.reduce((sum, { start, end, label }) => sum + label.length - (end - start), 0);
	const replaced = Buffer.allocUnsafe(bytes.length + growth);
	let [read, written] = [0, 0];
	for (const { start, end, label } of matches) {
		written += bytes.copy(replaced, written, read, start);
		written += replaced.write(label, written, "latin1");
		read = end;
	}
	bytes.copy(replaced, written, read);
	return replaced;
}
