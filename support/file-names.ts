// What a path means on each system: which file it names, which folder holds it, and whether a file may have that name.
// One file has many paths. There are links and hard links everywhere, other cases on Windows and macOS, and short names
// such as PROGRA~1 on Windows. So paths are compared only through this module, and never as strings.
import { lstatSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve, sep, win32 } from "node:path";
import { codeOf, orUndefined } from "./errors.ts";

type System = NodeJS.Platform;

const MAX_NAME_LENGTH = 255;
const WINDOWS_DEVICE = /^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[1-9¹²³]) *(\.|$)/i;

/** To look at a named pipe of Windows is to connect to it. */
const isNamedPipe = (path: string) => /^\\\\[.?]\\pipe\\/i.test(path);

/** The path with its links followed, so that replacing the file keeps a link to it. It need not exist yet. */
export function realTarget(path: string): string {
	if (isNamedPipe(path)) return path;
	try {
		return realpathSync.native(path);
	} catch (error) {
		if (codeOf(error) !== "ENOENT" || dirname(path) === path) return path;
		const folder = realTarget(dirname(path));
		const isLink = lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink();
		return isLink ? realTarget(resolve(folder, readlinkSync(path))) : join(folder, basename(path));
	}
}

/** The form that all spellings of one name share. */
export function foldName(name: string, system: System = process.platform): string {
	if (system === "win32") return name.toUpperCase().toLowerCase();
	if (system !== "darwin") return name;
	// macOS also takes é and e with a combining accent for one letter, and its older disks skip invisible characters.
	return name
		.normalize("NFD")
		.replace(/\p{Default_Ignorable_Code_Point}/gu, "")
		.toUpperCase()
		.toLowerCase();
}

/** The disk knows a file that exists by its number. One that does not exist yet is known by its folder and its name. */
function identityOf(path: string, system: System): string {
	const stats = isNamedPipe(path) ? undefined : orUndefined(() => statSync(path, { bigint: true }));
	// Some network disks give every file the number 0.
	if (stats?.ino) return `${stats.dev}:${stats.ino}`;
	if (dirname(path) === path || isNamedPipe(path)) return foldName(path, system);
	return `${identityOf(dirname(path), system)}/${foldName(basename(path), system)}`;
}

/** Whether two full paths name one file, or will once it has been written. */
export const isSameFile = (one: string, other: string, system: System = process.platform) =>
	one === other || identityOf(realTarget(one), system) === identityOf(realTarget(other), system);

/** Whether to write at `path` would replace `file`, or would make a folder in its place. */
export function takesPlaceOf(file: string, path: string, system: System = process.platform): boolean {
	return `${identityOf(realTarget(path), system)}/`.startsWith(`${identityOf(realTarget(file), system)}/`);
}

/** The names that lead from a folder down to a path, as they are written. Undefined if the path is outside it. */
export function namesBelow(folder: string, path: string): string[] | undefined {
	const rest = relative(folder, path);
	const names = rest ? rest.split(sep) : [];
	return names[0] === ".." || isAbsolute(rest) ? undefined : names;
}

/** The same with links followed, and with the names as the disk has them. */
export const realNamesBelow = (folder: string, path: string) => namesBelow(realTarget(folder), realTarget(path));

export const isWithin = (folder: string, path: string) => realNamesBelow(folder, path) !== undefined;

/**
 * Whether a full path is on a network share that holds none of these folders. Ask this before any look at such a path,
 * because Windows answers a look by logging in to that machine as the user.
 */
export function isOnOtherShare(path: string, folders: string[], system: System = process.platform): boolean {
	if (system !== "win32" || !path.startsWith("\\\\") || isNamedPipe(path)) return false;
	const shareOf = (each: string) => foldName(win32.parse(win32.join(each, "\\")).root, system);
	return !folders.some((folder) => [folder, realTarget(folder)].map(shareOf).includes(shareOf(path)));
}

/** Whether a shell would expand the path's start, as in `~/f`, `$HOME/f` and `%TEMP%\f`. */
export const startsAsInShell = (typed: string) => /^([~$]|%[\w()]+%([\\/]|$))/.test(typed);

/** Throws with the right form if no file can be made at this path, or if it would not be where the writer expects. */
export function checkPathToWrite(typed: string, system: System = process.platform): void {
	if (startsAsInShell(typed))
		throw new Error(
			`~, $ and % are not expanded; give the full path, or start with ./${typed.charAt(0)} to mean that name`,
		);
	const isWindows = system === "win32";
	if (isWindows) checkWindowsRoot(typed);
	else if (/^[a-z]:[\\/]/i.test(typed))
		throw new Error("is a path of Windows, and this system has no drives; give a relative path, or start with /");
	for (const name of isWindows ? typed.slice(win32.parse(typed).root.length).split(/[\\/]/) : typed.split("/")) {
		if (name.length > MAX_NAME_LENGTH)
			throw new Error(`has a name too long for a file: over ${MAX_NAME_LENGTH} characters`);
		if (isWindows && name !== "." && name !== "..") checkWindowsName(name);
	}
}

function checkWindowsRoot(typed: string): void {
	if (/^[\\/]{2}[.?]([\\/]|$)/.test(typed)) throw new Error("is the path of a device; give one such as C:/folder/file");
	if (/^[a-z]:(?![\\/])/i.test(typed))
		throw new Error(
			`starts with the drive ${typed.slice(0, 2)} and no slash; write ${typed.slice(0, 2)}/, or drop the colon`,
		);
	// Only \\server\share may start with a slash. Git Bash has its own / and /tmp, and calls drive C /c.
	if (!/^[\\/](?![\\/][^\\/]+[\\/]+[^\\/])/.test(typed)) return;
	const [, drive, rest] = /^\/(?:mnt\/)?([a-z])\/(.*)/i.exec(typed) ?? [];
	const form = drive ? `${drive.toUpperCase()}:/${rest}` : "a relative path, or a full one such as C:/folder/file";
	throw new Error(`has no drive, so on Windows it is not where a shell would put it; give ${form}`);
}

/** Node can make some of these files, but most other programs can then neither open nor delete them. */
function checkWindowsName(name: string): void {
	const forbidden = [...name].find((character) => character < " " || '<>:"|?*'.includes(character));
	if (forbidden) throw new Error(`has ${JSON.stringify(forbidden)}, which no name on Windows may have`);
	if (/[. ]$/.test(name)) throw new Error("has a name that ends in a dot or a space, which Windows drops");
	if (WINDOWS_DEVICE.test(name)) throw new Error(`has ${name}, which on Windows is a device; choose another name`);
}
