import { randomBytes } from "node:crypto";
import { type FileHandle, link, mkdir, open, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { codeOf } from "./errors.ts";

/** A file that appears at its path whole or not at all. Always end with `discard`, which is harmless after `commit`. */
export class AtomicFile {
	readonly #path: string;
	readonly #tempPath: string;
	readonly #handle: FileHandle;

	private constructor(path: string, tempPath: string, handle: FileHandle) {
		this.#path = path;
		this.#tempPath = tempPath;
		this.#handle = handle;
	}

	/** The umask narrows `mode`. */
	static async create(path: string, mode: number): Promise<AtomicFile> {
		await mkdir(dirname(path), { recursive: true });
		const tempPath = join(dirname(path), `.pi-http-${randomBytes(8).toString("hex")}.tmp`);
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
		await rename(this.#tempPath, this.#path);
	}

	/** Never throws: a failed clean-up must not hide the failure that led to it. */
	async discard(): Promise<void> {
		await this.#handle.close().catch(() => {});
		await rm(this.#tempPath, { force: true }).catch(() => {});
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
