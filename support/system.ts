// How the systems differ, apart from their files, which are in file-names.ts.
import type { Shell } from "./host-types.ts";

/** Windows ignores the case of an environment variable's name. */
export const isSameVariable = (one: string, other: string, system: NodeJS.Platform = process.platform) =>
	system === "win32" ? one.toUpperCase() === other.toUpperCase() : one === other;

/**
 * Finds a variable only by a name that `isSameVariable` accepts, so that a rule about one name holds for all. By itself
 * `process.env` takes more spellings: it ignores all that follows a NUL character.
 */
export const readVariable = (name: string) =>
	Object.keys(process.env).some((each) => isSameVariable(each, name)) ? process.env[name] : undefined;

/** The shell that every machine of this system has. */
export const SYSTEM_SHELL: Shell =
	process.platform === "win32"
		? { shell: "powershell.exe", args: ["-NoProfile", "-Command"] }
		: { shell: "/bin/sh", args: ["-c"] };
