import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { listProjectFiles, resultFolders, saveProjectFile } from "../support/results-folder.ts";

export interface Capture {
	name: string;
	/** Empty when it is not known, as of a file that 0.2 wrote. */
	origin: string;
	/** None when the capture was tried at this origin and has not succeeded, or when its file cannot be read. */
	value: string | undefined;
	path: string;
	isDamaged?: true;
}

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
		const { version, origin, value } = JSON.parse(text);
		const isValid = version === 1 && typeof origin === "string" && (value === undefined || typeof value === "string");
		if (isValid) return { name, origin, value, path };
	} catch {
		// It is reported to the call that needs it.
	}
	return { name, origin: "", value: undefined, path, isDamaged: true };
}

/** With no value, this marks the origin as one that has a capture of its own to make, and must borrow none. */
export function storeCapture(cwd: string, name: string, origin: string, value?: string): void {
	const id = createHash("sha256").update(`${name} ${origin}`).digest("hex").slice(0, 16);
	saveProjectFile(cwd, "secret", `${name}.${id}.json`, JSON.stringify({ version: 1, origin, value }));
}

/** The capture that a call to `origin` may use, if there is one. Throws with the reason when none of them will do. */
export function chooseCapture(captures: Capture[], name: string, origin: string | undefined): Capture | undefined {
	const named = captures.filter((capture) => capture.name === name);
	const own = named.find((capture) => capture.origin === origin && !capture.isDamaged);
	if (own?.value !== undefined) return own;
	const damaged = named.find(({ isDamaged }) => isDamaged);
	if (damaged)
		throw new Error(`${damaged.path} is damaged or from a later version; remove it, and capture ${name} again`);

	const filled = named.filter(({ value }) => value !== undefined);
	const origins = [...new Set(filled.map((capture) => capture.origin))].filter(Boolean);
	// One of unknown origin serves until its name is captured again.
	const lender = filled.find((capture) => capture.origin === (origins[0] ?? ""));
	if (!lender || (!own && origins.length <= 1)) return lender;
	const why = own
		? `the capture of ${name} at ${origin} has not succeeded, and another origin's is not sent there`
		: `${name} was captured at ${origins.join(" and at ")}, so it is not clear which to send`;
	throw new Error(`${why}; capture it again, under another name if it is for another origin`);
}
