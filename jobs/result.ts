// The outcome of a chain or an `each`. The results are joined as text, since parsing them would round their numbers.

import { withNearPaths } from "../output/minimal.ts";
import type { Audience, Outcome } from "../output/outcome.ts";
import { rawOutputOf } from "../output/raw.ts";
import { MORE_PAGES } from "../request/describe.ts";
import type { Course } from "../request/report.ts";
import type { HttpResult, RequestLine } from "../request-types.ts";
import { SavedBodies } from "../response/saved-bodies.ts";
import { parseExactly } from "../support/json.ts";
import { joinNotices } from "../support/text.ts";
import { msSince } from "../support/time.ts";

/** A call's replies that the model did not ask to see are shown only up to this size, all together. */
const MOST_OF_THE_UNASKED = 300;

/** Past this many, the rows that a filter has emptied are counted and not listed. */
const MOST_EMPTY_ROWS = 10;
/** A result with a header, a notice or a new URL has something to say, and so does not match. */
const EMPTY_RESULT = /^\{"status":\d+,"body":\{("jqInput":"\w+",)?"values":\[\]\}\}$/;

const MOST_FOR_A_SCRIPT = 8 * 1024 * 1024;
const KEPT_LINES = 25;

/** One request. */
export interface Entry {
	outcome: Outcome;
	course: Course;
	/** A row's item, as JSON. */
	item: string | undefined;
	/** The size of its body, or of what its views made of that. */
	bodyBytes: number;
	isViewed: boolean;
	/** How many values were hidden in its body. */
	redactions: number;
	/** What its result may hold in place of secrets. */
	standIns: string[];
}

/** One call: its request, or its rows. */
export interface CallResult {
	entries: Entry[];
	isUsed: boolean;
	notices: string[];
	/** Only an `each` has this. */
	itemCount?: number;
}

interface JobFacts {
	callCount: number;
	startedAt: number;
	notice: string | undefined;
}

// Results are lists of pieces until they are known to fit, so that a large job's text is not copied again and again.
const sizeOf = (...pieces: (string | string[])[]) =>
	pieces.flat().reduce((sum, piece) => sum + Buffer.byteLength(piece), 0);

const listOf = (results: string[][], notSent: number, notice: string) => [
	'"results":[',
	...results.flatMap((pieces, index) => (index > 0 ? [",", ...pieces] : pieces)),
	`]${notSent > 0 ? `,"notSent":${notSent}` : ""}${notice ? `,"notice":${JSON.stringify(notice)}` : ""}`,
];

function entryPieces({ outcome, item }: Entry, text = outcome.text): string[] {
	if (item === undefined) return [text];
	const [status = ""] = /(?<=^\{)"status":\d+,?/.exec(text.slice(0, 20)) ?? [];
	const rest = text.slice(1 + status.length);
	const fields = [`"item":${item}`, status.replace(",", ""), `"ms":${outcome.request?.ms ?? 0}`].filter(Boolean);
	return [`{${fields.join()}${rest === "}" ? "" : ","}`, rest];
}

const ifLarge = (entries: Entry[]) =>
	entries.reduce((sum, { bodyBytes }) => sum + bodyBytes, 0) > MOST_OF_THE_UNASKED
		? entries.filter(({ bodyBytes, outcome }) => bodyBytes > 0 && outcome.textBySize)
		: [];

const hasSucceeded = ({ outcome, course }: Entry) => !outcome.hasFailed && !course.isAcceptedFailure;

/** The replies that are only passed on to a later call. */
const passedOnIn = ({ entries, isUsed }: CallResult) =>
	isUsed && !entries.some(({ outcome }) => outcome.hasFailed) ? ifLarge(entries.filter(hasSucceeded)) : [];

/** The replies to writes that have no filter. That to a chain's last call is its answer. */
const receiptsIn = ({ entries, itemCount }: CallResult, isLast: boolean) =>
	isLast && itemCount === undefined
		? []
		: ifLarge(entries.filter((entry) => hasSucceeded(entry) && entry.course.isWrite && !entry.isViewed));

/** A filter such as `select(.state == "down")` asks to see only some of the rows. */
function emptyRowsIn({ entries }: CallResult): Entry[] {
	const empty = entries.filter(({ outcome }) => !outcome.hasFailed && EMPTY_RESULT.test(outcome.text));
	return empty.length > MOST_EMPTY_ROWS ? empty : [];
}

function countByStatus(entries: Entry[]): Record<string, number> {
	const byStatus = Map.groupBy(entries, ({ outcome }) => outcome.request?.status ?? "");
	return Object.fromEntries([...byStatus].map(([status, list]) => [status, list.length]));
}

function unlistedNotice(rows: Entry[]): string | false {
	const counts = Object.entries(countByStatus(rows)).map(([status, count]) => `${count} with status ${status}`);
	return rows.length > 0 && `rows whose jq gave nothing are not listed: ${counts.join(", ")}`;
}

/** The entries that are shown in less than their whole text. */
interface Shortened {
	bySize: Set<Entry>;
	unlisted: Set<Entry>;
}

function callPieces(
	{ entries, itemCount, notices }: CallResult,
	{ bySize, unlisted }: Shortened,
	notice?: string,
): string[] {
	const results = entries
		.filter((entry) => !unlisted.has(entry))
		.map((entry) => entryPieces(entry, bySize.has(entry) ? entry.outcome.textBySize : undefined));
	if (itemCount === undefined) return results.flat();
	const counted = unlistedNotice(entries.filter((entry) => unlisted.has(entry)));
	return ["{", ...listOf(results, itemCount - entries.length, joinNotices(counted, ...notices, notice)), "}"];
}

export async function jobOutcome(steps: CallResult[], job: JobFacts, audience: Audience): Promise<Outcome> {
	const { callCount, startedAt, notice } = job;
	const entries = steps.flatMap((step) => step.entries);
	const [first, last] = [entries[0]?.outcome, entries.at(-1)?.outcome];
	if (first?.isRefusal && entries.length === 1 && entries[0]?.item === undefined) return first;
	const rowsNotSent = (steps.at(-1)?.itemCount ?? 1) - (steps.at(-1)?.entries.length ?? 0);
	const hasFailed = rowsNotSent > 0 || entries.some(({ outcome }) => outcome.hasFailed);
	const notSent = callCount > 1 ? callCount - steps.length : rowsNotSent;
	const fieldsWith = (bySize: Entry[], unlisted: Entry[] = []) => {
		const shortened = { bySize: new Set(bySize), unlisted: new Set(unlisted) };
		const results = steps.map((step) => callPieces(step, shortened, notice));
		return callCount > 1 ? listOf(results, notSent, "") : results.flat().slice(1, -1);
	};
	const aborted = entries.findLast(({ outcome }) => outcome.error?.code === "HTTP_ABORTED");
	const abort = aborted !== undefined && abortOf(entries, aborted.outcome, startedAt);
	const [open, close] = abort ? [`{"error":${JSON.stringify(abort).slice(0, -1)},`, "}}"] : ["{", "}"];

	const passedOn = steps.flatMap(passedOnIn);
	const receipts = steps.flatMap((step, index) => receiptsIn(step, index === callCount - 1));
	const whole = ["{", ...fieldsWith([]), "}"];
	const lastCall = steps[callCount - 1];
	const printed = lastCall?.entries.filter(({ outcome }) => outcome.rawBody) ?? [];
	const emptyRows = steps.flatMap(emptyRowsIn);
	let shown = fieldsWith([...passedOn, ...receipts, ...printed], emptyRows);
	// What was left out is saved if it cannot be fetched again, or may be needed to see why the job failed.
	const unneeded = hasFailed ? [] : passedOn.filter(({ course }) => !course.isWrite);
	const lacksWrites = receipts.length > 0 || emptyRows.some(({ course }) => course.isWrite);
	if (sizeOf(open, shown, close) > audience.outputBudget || lacksWrites || unneeded.length < passedOn.length) {
		const file = `,${await save(["{", ...fieldsWith(unneeded), "}"], entries, audience.cwd)}`;
		const room = audience.outputBudget - sizeOf(open, file, close);
		const counts = { notSent, rowsNotSent: callCount > 1 ? rowsNotSent : 0 };
		shown = sizeOf(shown) <= room ? [...shown, file] : [summaryOf(steps, job, counts, room), file];
	}
	const text = open + shown.join("") + close;
	const sent = entries.filter(({ outcome }) => outcome.isWriteSent).length;
	const saveResults = async () => JSON.parse(`{${await save(whole, entries, audience.cwd)}}`);
	return {
		text,
		isError: abort !== false,
		hasFailed,
		isRefusal: entries.length > 0 && entries.every(({ outcome }) => outcome.isRefusal),
		image: last?.image,
		rawOutput: printed.flatMap(({ outcome }) => rawOutputOf(outcome.rawBody, lastCall?.itemCount !== undefined)),
		writes: sent > 0 ? { sent, saveResults } : undefined,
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
	const standIns = [...new Set(entries.flatMap((entry) => entry.standIns))];
	const { path, saveError } = await new SavedBodies(cwd, { origin: "", url: "" }).write(
		{ data, format: "json", cut: false, standIns, notes: { redactions } },
		"path",
	);
	return JSON.stringify(path ? { resultFile: withNearPaths({ path, bytes: data.length }, cwd) } : { saveError }).slice(
		1,
		-1,
	);
}

/** A summary leaves out the result of a call that succeeded, but must not hide that it gave only a part of a list. */
function noticesOf({ entries: [entry], itemCount, notices }: CallResult, index: number): string[] {
	if (!entry || itemCount !== undefined || entry.outcome.hasFailed) return notices;
	const { notice, body } = JSON.parse(entry.outcome.text) as HttpResult;
	const own = joinNotices(notice ?? (entry.course.hasNextLink && MORE_PAGES), body?.notice);
	return own ? [`call ${index + 1}: ${own}`] : [];
}

/** A count for each status, and then the failed rows and the last result, as far as they fit. */
function summaryOf(
	steps: CallResult[],
	{ callCount, notice }: JobFacts,
	{ notSent, rowsNotSent }: { notSent: number; rowsNotSent: number },
	room: number,
): string {
	const entries = steps.flatMap((step, index) => step.entries.map((entry) => ({ ...entry, call: index + 1 })));
	const counts = JSON.stringify({
		statuses: countByStatus(entries),
		notSent: notSent || undefined,
		rowsNotSent: rowsNotSent || undefined,
		redirectedToGet: entries.filter(({ course }) => course.becameGet).length || undefined,
		notice: joinNotices(...steps.flatMap(noticesOf), notice) || undefined,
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
