import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { listProjectFiles, resultFolders, saveProjectFile } from "../support/results-folder.ts";

/** Where a capture was made. Two sessions at one origin are often two users, so each has its own. */
export interface Place {
	/** Empty when it is not known, as of a file that 0.2 wrote. */
	origin: string;
	session?: string | undefined;
}

export interface Capture extends Place {
	name: string;
	/** None when the capture was tried at this place and has not succeeded, or when its file cannot be read. */
	value: string | undefined;
	/** The values before this one, which may well still be valid. */
	earlier?: string[];
	path: string;
	isDamaged?: true;
}

const MAX_EARLIER = 3;

export const isAt = (capture: Capture, name: string, { origin, session }: Place) =>
	capture.name === name && capture.origin === origin && capture.session === session && !capture.isDamaged;

/** Some file systems keep a folder's time to two seconds, and Linux to a few milliseconds. */
const settlingMs = (time: number) => (time % 1000 === 0 ? 2000 : 50);

/** Every call needs all of them, so they are read again only when a results folder has changed. */
let known: { stamp: string; captures: Capture[] } = { stamp: "", captures: [] };

/** Newest first. The same array comes back for as long as nothing in it changes. */
export function listCaptures(cwd: string): Capture[] {
	const folders = resultFolders(cwd);
	const stamp = JSON.stringify([cwd, folders]);
	if (stamp === known.stamp) return known.captures;
	const captures = listProjectFiles(cwd, "secret").flatMap(({ name, path }) => readCapture(name, path) ?? []);
	const isSettled = folders.every(({ changedAt }) => Date.now() - changedAt > settlingMs(changedAt));
	const isSame = JSON.stringify(captures) === JSON.stringify(known.captures);
	known = { stamp: isSettled ? stamp : "", captures: isSame ? known.captures : captures };
	return known.captures;
}

function readCapture(fileName: string, path: string): Capture | undefined {
	const [, name, hasOrigin] = /^(\w+)(\.[\da-f]{16}\.json)?$/.exec(fileName) ?? [];
	if (!name) return undefined;
	try {
		const text = readFileSync(path, "utf8");
		if (!hasOrigin) return { name, origin: "", value: text, path };
		const { version, origin, session, value, earlier = [] } = JSON.parse(text);
		const isValid =
			version === 1 && [origin, session ?? "", value ?? "", ...earlier].every((each) => typeof each === "string");
		if (isValid) return { name, origin, session, value, earlier, path };
	} catch {
		// It is reported to the call that needs it.
	}
	return { name, origin: "", value: undefined, path, isDamaged: true };
}

/** With no value, this marks the place as one that has a capture of its own to make, and must borrow none. */
export function storeCapture(cwd: string, name: string, { origin, session }: Place, value?: string): void {
	const old = listCaptures(cwd).find((capture) => isAt(capture, name, { origin, session }));
	if (old && value === undefined) return;
	// The same value is written again too, which makes it the origin's newest.
	const isReplaced = old?.value !== undefined && old.value !== value;
	const earlier = isReplaced ? [old.value, ...(old.earlier ?? [])].slice(0, MAX_EARLIER) : old?.earlier;
	const id = createHash("sha256")
		.update(`${name} ${origin} ${session ?? ""}`)
		.digest("hex")
		.slice(0, 16);
	saveProjectFile(cwd, "secret", `${name}.${id}.json`, JSON.stringify({ version: 1, origin, session, value, earlier }));
}

/**
 * The capture that a call may use, if there is one: its session's, else its origin's newest, else the only origin's.
 * Throws with the reason when none of them will do.
 */
export function chooseCapture(
	captures: Capture[],
	name: string,
	{ origin, session }: Partial<Place>,
): Capture | undefined {
	const named = captures.filter((capture) => capture.name === name);
	const atOrigin = named.filter((capture) => capture.origin === origin && !capture.isDamaged);
	const inSession = (origin ? atOrigin : named).filter((capture) => session && capture.session === session);
	const tried = inSession.length > 0 ? inSession : atOrigin;
	const own = tried.find(({ value }) => value !== undefined);
	if (own) return own;
	const damaged = named.find(({ isDamaged }) => isDamaged);
	if (damaged)
		throw new Error(`${damaged.path} is damaged or from a later version; remove it, and capture ${name} again`);

	const filled = named.filter(({ value }) => value !== undefined);
	const origins = [...new Set(filled.map((capture) => capture.origin))].filter(Boolean);
	// One of unknown origin serves until its name is captured again.
	const lender = filled.find((capture) => capture.origin === (origins[0] ?? ""));
	if (!lender || (tried.length === 0 && origins.length <= 1)) return lender;
	if (tried.length > 0) throw notSucceeded(name);
	throw new Error(`${name} was captured at ${origins.join(" and at ")}, so it is not clear which to send; ${REMEDY}`);
}

const REMEDY = "capture it again, under another name if it is for another origin";

export const notSucceeded = (name: string) =>
	new Error(`the capture of ${name} here has not succeeded, and another's is not sent in its place; ${REMEDY}`);
