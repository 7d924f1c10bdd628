import { chmodSync, lstatSync, mkdirSync, mkdtempSync, type Stats, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { writePrivateFile } from "./atomic-file.ts";
import { codeOf } from "./errors.ts";

/** The folder of last resort. Only this process knows its name, so it is kept for later calls to read from. */
let freshFolder: string | undefined;

export const projectFolder = (cwd: string) => resolve(cwd, ".pi-http-results");
const sharedFolder = () => join(tmpdir(), "pi-http-results");

function lookAt(path: string): Stats | undefined {
	try {
		return lstatSync(path);
	} catch {
		return undefined;
	}
}

/** A link, or another user's folder, could hand what is saved to someone else. */
function isOwnFolder(path: string): boolean {
	const stats = lookAt(path);
	return stats?.isDirectory() === true && stats.uid === (process.getuid?.() ?? stats.uid);
}

function ignoreExisting(create: () => void): void {
	try {
		create();
	} catch (error) {
		if (codeOf(error) !== "EEXIST") throw error;
	}
}

async function saveIn(folder: string, name: (folder: string) => string, data: Buffer): Promise<string> {
	ignoreExisting(() => mkdirSync(folder, { mode: 0o700 }));
	if (!isOwnFolder(folder)) throw new Error(`${folder} is a link, or not this user's folder`);
	chmodSync(folder, 0o700);
	ignoreExisting(() => writeFileSync(join(folder, ".gitignore"), "*\n", { flag: "wx", mode: 0o600 }));
	const path = join(folder, name(folder));
	await writePrivateFile(path, data);
	return path;
}

/** Saves a private file in the first results folder that takes it, and gives its path. */
export function saveResultFile(cwd: string, name: (folder: string) => string, data: Buffer): Promise<string> {
	return saveIn(projectFolder(cwd), name, data)
		.catch(() => saveIn(sharedFolder(), name, data))
		.catch(() => {
			if (!freshFolder || !isOwnFolder(freshFolder)) freshFolder = mkdtempSync(`${sharedFolder()}-`);
			return saveIn(freshFolder, name, data);
		});
}

/** The paths at which a results folder holds a regular file of that name, newest first. */
export function findResultFiles(cwd: string, name: (folder: string) => string): string[] {
	return [projectFolder(cwd), sharedFolder(), ...(freshFolder ? [freshFolder] : [])]
		.filter(isOwnFolder)
		.map((folder) => join(folder, name(folder)))
		.filter((path) => lookAt(path)?.isFile())
		.sort((one, other) => (lookAt(other)?.mtimeMs ?? 0) - (lookAt(one)?.mtimeMs ?? 0));
}
