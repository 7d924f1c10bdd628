import { homedir } from "node:os";
import { join } from "node:path";
import type { FileLock, Host } from "../support/host-types.ts";
import { SYSTEM_SHELL } from "../support/system.ts";

/** The settings file in Pi's folder, so that all front ends share the same settings. */
export function defaultSettingsPath(): string {
	const folder = process.env.PI_CODING_AGENT_DIR?.replace(/^~(?=$|[/\\])/, homedir) || join(homedir(), ".pi", "agent");
	return join(folder, "pi-http.json");
}

export function hostOutsidePi(given: Pick<Host, "via" | "cwd" | "settingsPath" | "outputBudget">): Host {
	const lastWrites = new Map<string, Promise<unknown>>();
	const withFileLock: FileLock = (path, commit) => {
		const write = (lastWrites.get(path) ?? Promise.resolve()).then(commit, commit);
		lastWrites.set(path, write);
		return write.finally(() => lastWrites.get(path) === write && lastWrites.delete(path));
	};
	return { ...given, withFileLock, shell: () => SYSTEM_SHELL };
}

/** A signal aborts the calls in place of ending the process, so that they can remove their temporary files. */
export function onStopSignal(stop: (signal: NodeJS.Signals) => void): void {
	for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.once(signal, stop);
}
