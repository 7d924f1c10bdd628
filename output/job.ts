// The outcome of a chain or an `each`. The results are joined as text, since parsing them would round their numbers.

import type { RequestLine } from "../request-types.ts";
import { SavedBodies } from "../response/saved-bodies.ts";
import { parseExactly } from "../support/json.ts";
import { msSince } from "../support/time.ts";
import { withNearPaths } from "./minimal.ts";
import type { Audience, Outcome } from "./outcome.ts";

/** A value that a later call uses is shown only up to this size. */
const MOST_OF_A_USED_VALUE = 300;

const MOST_FOR_A_SCRIPT = 8 * 1024 * 1024;
const KEPT_LINES = 25;

/** One request. */
export interface Entry {
	outcome: Outcome;
	/** A row's item, as JSON. */
	item: string | undefined;
	valueBytes: number;
	/** How many values were hidden in its body. */
	redactions: number;
}

/** One call: its request, or its rows. */
export interface CallResult {
	entries: Entry[];
	isUsed: boolean;
	/** Only an `each` has this. */
	itemCount?: number;
}

// Results are lists of pieces until they are known to fit, so that a large job's text is not copied again and again.
const sizeOf = (...pieces: (string | string[])[]) =>
	pieces.flat().reduce((sum, piece) => sum + Buffer.byteLength(piece), 0);

const listOf = (results: string[][], notSent: number) => [
	'"results":[',
	...results.flatMap((pieces, index) => (index > 0 ? [",", ...pieces] : pieces)),
	notSent > 0 ? `],"notSent":${notSent}` : "]",
];

function entryPieces({ outcome, item }: Entry, text = outcome.text): string[] {
	if (item === undefined) return [text];
	const [status = ""] = /(?<=^\{)"status":\d+,?/.exec(text.slice(0, 20)) ?? [];
	const rest = text.slice(1 + status.length);
	const fields = [`"item":${item}`, status.replace(",", ""), `"ms":${outcome.request?.ms ?? 0}`].filter(Boolean);
	return [`{${fields.join()}${rest === "}" ? "" : ","}`, rest];
}

const isShortened = ({ entries, isUsed }: CallResult) =>
	isUsed &&
	!entries.some(({ outcome }) => outcome.hasFailed) &&
	entries.reduce((sum, { valueBytes }) => sum + valueBytes, 0) > MOST_OF_A_USED_VALUE;

function callPieces({ entries, itemCount }: CallResult, bySize: boolean): string[] {
	const results = entries.map((entry) => entryPieces(entry, bySize ? entry.outcome.textBySize : undefined));
	return itemCount === undefined ? results.flat() : ["{", ...listOf(results, itemCount - entries.length), "}"];
}

export async function jobOutcome(
	steps: CallResult[],
	callCount: number,
	startedAt: number,
	audience: Audience,
): Promise<Outcome> {
	const entries = steps.flatMap((step) => step.entries);
	const [first, last] = [entries[0]?.outcome, entries.at(-1)?.outcome];
	if (first?.isRefusal && entries.length === 1 && entries[0]?.item === undefined) return first;
	const hasFailed = entries.some(({ outcome }) => outcome.hasFailed);
	const notSent = callCount > 1 ? callCount - steps.length : (steps[0]?.itemCount ?? 0) - entries.length;
	const fieldsOf = (mayShorten: boolean) =>
		listOf(
			callCount > 1
				? steps.map((step) => callPieces(step, mayShorten && isShortened(step)))
				: entries.map((entry) => entryPieces(entry)),
			notSent,
		);
	const abort = last?.error?.code === "HTTP_ABORTED" && abortOf(entries, last, startedAt);
	const [open, close] = abort ? [`{"error":${JSON.stringify(abort).slice(0, -1)},`, "}}"] : ["{", "}"];

	const whole = ["{", ...fieldsOf(false), "}"];
	let shown = fieldsOf(true);
	// Save the full results if they do not fit, or if the chain failed after a value was shown only by its size. That
	// value may be the reply to a POST, which cannot be fetched again.
	if (sizeOf(open, shown, close) > audience.outputBudget || (hasFailed && steps.some(isShortened))) {
		const file = `,${await save(whole, entries, audience.cwd)}`;
		const room = audience.outputBudget - sizeOf(open, file, close);
		shown = sizeOf(shown) <= room ? [...shown, file] : [summaryOf(steps, callCount, notSent, room), file];
	}
	const text = open + shown.join("") + close;
	return {
		text,
		isError: abort !== false,
		hasFailed,
		isRefusal: entries.length > 0 && entries.every(({ outcome }) => outcome.isRefusal),
		image: last?.image,
		details: { requests: linesToKeep(entries), requestCount: entries.length, notSent, elapsedMs: msSince(startedAt) },
		forScript: () => parseExactly(sizeOf(whole) <= MOST_FOR_A_SCRIPT ? whole.join("") : text),
	};
}

/**
 * The host may store these lines in its transcript, so a long job keeps only its first lines, its last, and some
 * failures.
 */
function linesToKeep(entries: Entry[]): RequestLine[] {
	const lines = entries.flatMap(({ outcome }) => outcome.request ?? []);
	const kept = new Set([
		...lines.slice(0, KEPT_LINES),
		...lines.filter(({ hasFailed }) => hasFailed).slice(0, KEPT_LINES),
		lines.at(-1),
	]);
	return lines.filter((line) => kept.has(line));
}

function abortOf(entries: Entry[], { error }: Outcome, startedAt: number): object {
	const sent = entries
		.flatMap(({ outcome }) => outcome.requestState ?? [])
		.filter((state) => state.networkTransactions > 0);
	const sum = (count: "networkTransactions" | "uploadedBytes") =>
		sent.reduce((total, state) => total + state[count], 0);
	const requestState = {
		...(sent.at(-1) ?? error?.requestState),
		networkTransactions: sum("networkTransactions"),
		uploadedBytes: sum("uploadedBytes"),
	};
	return {
		code: error?.code,
		phase: error?.phase,
		message: error?.message,
		elapsedMs: Math.round(msSince(startedAt)),
		requestState,
	};
}

/** It is saved as a body, so that a file:// call can filter it. */
async function save(pieces: string[], entries: Entry[], cwd: string): Promise<string> {
	const data = Buffer.allocUnsafe(sizeOf(pieces));
	pieces.reduce((offset, piece) => offset + data.write(piece, offset), 0);
	const redactions = entries.reduce((sum, entry) => sum + entry.redactions, 0) || undefined;
	const { path, saveError } = await new SavedBodies(cwd, { origin: "", url: "" }).write(
		{ data, format: "json", cut: false, notes: { redactions } },
		"path",
	);
	return JSON.stringify(path ? { resultFile: withNearPaths({ path, bytes: data.length }, cwd) } : { saveError }).slice(
		1,
		-1,
	);
}

/** A count for each status, and then the failed rows and the last result, as far as they fit. */
function summaryOf(steps: CallResult[], callCount: number, notSent: number, room: number): string {
	const entries = steps.flatMap((step, index) => step.entries.map((entry) => ({ ...entry, call: index + 1 })));
	const byStatus = Map.groupBy(entries, ({ outcome }) => outcome.request?.status ?? "");
	const statuses = Object.fromEntries([...byStatus].map(([status, list]) => [status, list.length]));
	const rowsNotSent = callCount > 1 ? (steps.at(-1)?.itemCount ?? 1) - (steps.at(-1)?.entries.length ?? 0) : 0;
	const counts = JSON.stringify({
		statuses,
		notSent: notSent || undefined,
		rowsNotSent: rowsNotSent || undefined,
	}).slice(1, -1);
	const textOf = (entry: (typeof entries)[number]) =>
		callCount > 1 ? `{"call":${entry.call},${entryPieces(entry).join("").slice(1)}` : entryPieces(entry).join("");

	let left = room - sizeOf(`${counts},"failed":[],"failedOmitted":100000,"last":`);
	const fits = (text: string) => {
		const hasRoom = sizeOf(text) < left;
		if (hasRoom) left -= sizeOf(text) + 1;
		return hasRoom;
	};
	const allFailed = entries.filter(({ outcome }) => outcome.hasFailed);
	const failed = allFailed.map(textOf).filter(fits);
	const last = entries
		.slice(-1)
		.filter(({ outcome }) => !outcome.hasFailed)
		.map(textOf)
		.find(fits);
	const omitted = allFailed.length - failed.length;
	return [
		counts,
		allFailed.length > 0 && `"failed":[${failed.join()}]`,
		omitted > 0 && `"failedOmitted":${omitted}`,
		last && `"last":${last}`,
	]
		.filter(Boolean)
		.join();
}
