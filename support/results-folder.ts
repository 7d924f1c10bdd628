import { createHash } from "node:crypto";
import { chmodSync, lstatSync, mkdirSync, mkdtempSync, readdirSync, type Stats, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { removeAbandoned, writePrivateFile, writeSmallPrivateFile } from "./atomic-file.ts";
import { addToIndex, captureNamesIn, hasFreshIndex } from "./capture-index.ts";
import { codeOf } from "./errors.ts";
import { isSameFile } from "./file-names.ts";
import { LockTimeout, lockSync } from "./process-lock.ts";

/** The folder of last resort. Only this process knows its name, so it is kept for later calls to read from. */
let freshFolder: string | undefined;

const projectFolder = (cwd: string) => resolve(cwd, ".pi-http-results");
const sharedFolder = () => join(tmpdir(), "pi-http-results");

function lookAt(path: string): Stats | undefined {
	try {
		return lstatSync(path, { throwIfNoEntry: false });
	} catch {
		return undefined;
	}
}

/** A link, or another user's folder, could hand what is saved to someone else. */
const isOwnFolder = (stats: Stats | undefined): stats is Stats =>
	stats?.isDirectory() === true && stats.uid === (process.getuid?.() ?? stats.uid);

/** The results folders that exist and can be trusted. */
export function resultFolders(cwd: string): { folder: string; changedAt: number }[] {
	return [projectFolder(cwd), sharedFolder(), ...(freshFolder ? [freshFolder] : [])].flatMap((folder) => {
		const stats = lookAt(folder);
		return isOwnFolder(stats) ? { folder, changedAt: stats.mtimeMs } : [];
	});
}

function ignoreExisting(create: () => void): void {
	try {
		create();
	} catch (error) {
		if (codeOf(error) !== "EEXIST") throw error;
	}
}

function prepare(folder: string): string {
	ignoreExisting(() => mkdirSync(folder, { mode: 0o700 }));
	if (!isOwnFolder(lookAt(folder))) throw new Error(`${folder} is a link, or not this user's folder`);
	chmodSync(folder, 0o700);
	ignoreExisting(() => writeFileSync(join(folder, ".gitignore"), "*\n", { flag: "wx", mode: 0o600 }));
	return folder;
}

function lastResort(): string {
	if (!freshFolder || !isOwnFolder(lookAt(freshFolder))) freshFolder = mkdtempSync(`${sharedFolder()}-`);
	return freshFolder;
}

/** Saves a private file in the first results folder that takes it, and gives its path. */
export function saveResultFile(cwd: string, name: string, data: Buffer): Promise<string> {
	const saveIn = async (choose: () => string) => {
		const folder = prepare(choose());
		const path = join(folder, name);
		// A folder that has an index is swept when that is made.
		await Promise.all([writePrivateFile(path, data), hasFreshIndex(folder) || removeAbandoned(folder)]);
		return path;
	};
	return saveIn(() => projectFolder(cwd))
		.catch(() => saveIn(sharedFolder))
		.catch(() => saveIn(lastResort));
}

export const isResultFile = (cwd: string, path: string) =>
	resultFolders(cwd).some(({ folder }) => isSameFile(folder, dirname(path))) && lookAt(path)?.isFile() === true;

/** The fallback folders serve every project, and one project must not get another's token. */
function prefixIn(folder: string, cwd: string, kind: string): string {
	if (folder === projectFolder(cwd)) return `http-${kind}-`;
	return `http-${kind}-${createHash("sha256").update(resolve(cwd)).digest("hex").slice(0, 16)}-`;
}

function inFirstUsableFolder<T>(cwd: string, use: (folder: string) => T): T {
	let failure: unknown;
	for (const choose of [() => projectFolder(cwd), sharedFolder, lastResort]) {
		try {
			return use(prepare(choose()));
		} catch (error) {
			if (error instanceof LockTimeout) throw error;
			failure = error;
		}
	}
	throw failure;
}

/** Saves a small file that later calls in this project find by its name. */
export function saveProjectFile(cwd: string, kind: string, name: string, text: string): void {
	inFirstUsableFolder(cwd, (folder) => {
		const fileName = prefixIn(folder, cwd, kind) + name;
		writeSmallPrivateFile(join(folder, fileName), text);
		addToIndex(folder, fileName);
	});
}

/**
 * Runs a change of the project's small files while no other process does. It is synchronous, so that no parallel call
 * of this process can come between its read and its write either.
 */
export function withProjectLock<T>(cwd: string, change: () => T): T {
	const release = inFirstUsableFolder(cwd, (folder) => lockSync(join(folder, ".lock")));
	try {
		return change();
	} finally {
		release();
	}
}

/** The path of the newest copy, if several folders have one. */
export function findProjectFile(cwd: string, kind: string, name: string): string | undefined {
	return newestFirst(
		resultFolders(cwd).map(({ folder }) => ({ path: join(folder, prefixIn(folder, cwd, kind) + name) })),
	)[0]?.path;
}

/** Newest first. */
export function listProjectFiles(cwd: string, kind: string): { name: string; path: string; stats: Stats }[] {
	const files = resultFolders(cwd).flatMap(({ folder }) => {
		const prefix = prefixIn(folder, cwd, kind);
		const all = kind === "secret" ? captureNamesIn(folder) : readdirSync(folder);
		const names = all.filter((name) => name.startsWith(prefix));
		return names.map((name) => ({ name: name.slice(prefix.length), path: join(folder, name) }));
	});
	return newestFirst(files);
}

/** Leaves out what is not a regular file. */
function newestFirst<File extends { path: string }>(files: File[]): (File & { stats: Stats })[] {
	return files
		.flatMap((file) => {
			const stats = lookAt(file.path);
			return stats?.isFile() ? { ...file, stats } : [];
		})
		.sort((one, other) => other.stats.mtimeMs - one.stats.mtimeMs);
}
