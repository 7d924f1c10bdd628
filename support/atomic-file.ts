import { createHash, randomBytes } from "node:crypto";
import { renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { type FileHandle, link, lstat, mkdir, open, readdir, rename, rm, writeFile } from "node:fs/promises";
import { hostname } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf } from "./errors.ts";
import { blockFor, msSince } from "./time.ts";

const MACHINE = createHash("sha256").update(hostname()).digest("hex").slice(0, 8);
const TEMP_NAME = /^\.pi-http-(?:([\da-f]{8})-(\d+)-)?[\da-f]{16}\.tmp$/;
const ABANDONED_MS = 24 * 60 * 60 * 1000;
/**
 * The waits between tries of a rename. The synchronous rename uses only the short ones, since it blocks the event loop.
 */
const RENAME_WAITS_MS = [10, 20, 50, 100, 200, 400, 800];
const BLOCKING_RENAME_WAITS_MS = RENAME_WAITS_MS.slice(0, 4);

/** The name says whose the file is, so that another process can tell when its writer has gone. */
export const tempPathBeside = (path: string) =>
	join(dirname(path), `.pi-http-${MACHINE}-${process.pid}-${randomBytes(8).toString("hex")}.tmp`);

const unfinished = new Set<string>();

function removeUnfinished(): void {
	for (const path of unfinished) rmSync(path, { force: true });
}

/** A file that appears at its path whole or not at all. Always end with `discard`, which is harmless after `commit`. */
export class AtomicFile {
	readonly #path: string;
	readonly #tempPath: string;
	readonly #handle: FileHandle;

	private constructor(path: string, tempPath: string, handle: FileHandle) {
		this.#path = path;
		this.#tempPath = tempPath;
		this.#handle = handle;
		if (unfinished.size === 0) process.on("exit", removeUnfinished);
		unfinished.add(tempPath);
	}

	/** The umask narrows `mode`. */
	static async create(path: string, mode: number): Promise<AtomicFile> {
		await mkdir(dirname(path), { recursive: true });
		const tempPath = tempPathBeside(path);
		return new AtomicFile(path, tempPath, await open(tempPath, "wx", mode));
	}

	async append(chunks: Buffer[]): Promise<void> {
		const length = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
		const { bytesWritten } = await this.#handle.writev(chunks);
		// A disk that fills up first gives a short write. Writing the rest gives the error.
		if (bytesWritten < length) await this.#handle.writeFile(Buffer.concat(chunks).subarray(bytesWritten));
	}

	setMode(mode: number): Promise<void> {
		return this.#handle.chmod(mode);
	}

	/** Without `overwrite` this fails with EEXIST if the path is taken, however recently. */
	async commit(overwrite: boolean): Promise<void> {
		if (overwrite) await this.#keepOwner();
		await this.#handle.close();
		if (!overwrite) {
			try {
				return await link(this.#tempPath, this.#path);
			} catch (error) {
				if (codeOf(error) === "EEXIST") throw error;
				// FAT and some network file systems have no hard links. There the name is claimed first.
				await writeFile(this.#path, "", { flag: "wx" });
			}
		}
		await renamePatiently(this.#tempPath, this.#path);
	}

	/** Never throws: a failed clean-up must not hide the failure that led to it. */
	async discard(): Promise<void> {
		await this.#handle.close().catch(() => {});
		await rm(this.#tempPath, { force: true }).catch(() => {});
		unfinished.delete(this.#tempPath);
		if (unfinished.size === 0) process.off("exit", removeUnfinished);
	}

	/** Only root may give a file away, while any member of its group may keep the group. */
	async #keepOwner(): Promise<void> {
		const old = statSync(this.#path, { throwIfNoEntry: false });
		if (!old) return;
		await this.#handle
			.chown(old.uid, old.gid)
			.catch(() => this.#handle.chown(-1, old.gid))
			.catch(() => {});
	}
}

export async function writePrivateFile(path: string, data: Buffer): Promise<void> {
	const file = await AtomicFile.create(path, 0o600);
	try {
		await file.append([data]);
		await file.commit(true);
	} finally {
		await file.discard();
	}
}

export function writeSmallPrivateFile(path: string, text: string): void {
	const tempPath = tempPathBeside(path);
	try {
		writeFileSync(tempPath, text, { flag: "wx", mode: 0o600 });
		renamePatientlySync(tempPath, path);
	} finally {
		rmSync(tempPath, { force: true });
	}
}

/** On Windows a virus scanner or an indexer opens each new file for a moment, and it cannot be renamed meanwhile. */
const mayBeHeld = (error: unknown) => /^(EPERM|EACCES|EBUSY)$/.test(codeOf(error) ?? "");

/** Windows gives one bare error for both causes. */
function explained(error: unknown): unknown {
	if (process.platform !== "win32" || !mayBeHeld(error)) return error;
	const reason = new Error(`another program has the file open, or it is read-only (${codeOf(error)})`, {
		cause: error,
	});
	return Object.assign(reason, { code: codeOf(error) });
}

async function renamePatiently(from: string, to: string, [wait, ...later] = RENAME_WAITS_MS): Promise<void> {
	try {
		await rename(from, to);
	} catch (error) {
		if (wait === undefined || !mayBeHeld(error)) throw explained(error);
		await sleep(wait);
		await renamePatiently(from, to, later);
	}
}

function renamePatientlySync(from: string, to: string, [wait, ...later] = BLOCKING_RENAME_WAITS_MS): void {
	try {
		renameSync(from, to);
	} catch (error) {
		if (wait === undefined || !mayBeHeld(error)) throw explained(error);
		blockFor(wait);
		renamePatientlySync(from, to, later);
	}
}

/** A folder with more entries than this is too slow to list for every call, and is listed once in `RELIST_MS`. */
export const CROWDED = 1000;
export const RELIST_MS = 60_000;

const crowdedSweptAt = new Map<string, number>();

/** Removes the temporary files that killed processes left in a folder. Never throws. */
export async function removeAbandoned(folder: string): Promise<void> {
	const sweptAt = crowdedSweptAt.get(folder);
	if (sweptAt !== undefined && msSince(sweptAt) < RELIST_MS) return;
	const names = await readdir(folder).catch(() => []);
	if (names.length > CROWDED) crowdedSweptAt.set(folder, performance.now());
	await removeAbandonedAmong(folder, names);
}

/** The same, for a caller that has just listed the folder. */
export async function removeAbandonedAmong(folder: string, names: string[]): Promise<void> {
	for (const name of names) {
		const [isTemp, machine, pid] = TEMP_NAME.exec(name) ?? [];
		if (!isTemp) continue;
		const path = join(folder, name);
		const isStale = () => lstat(path).then(({ mtimeMs }) => Date.now() - mtimeMs > ABANDONED_MS, Boolean);
		if ((machine === MACHINE && hasEnded(Number(pid))) || (await isStale())) await rm(path).catch(() => {});
	}
}

function hasEnded(pid: number): boolean {
	try {
		return !process.kill(pid, 0);
	} catch (error) {
		return codeOf(error) === "ESRCH";
	}
}
