import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { cleanEnvironment } from "./environment.ts";
import { ROOT, SHARED_CACHE } from "./pi.ts";
import { scratchFolder } from "./scratch.ts";

export const COMMAND = join(ROOT, "cli/pi-http.js");

export const commandEnvironment = (more) => ({
	...cleanEnvironment(more?.HOME ?? scratchFolder()),
	XDG_CACHE_HOME: SHARED_CACHE.XDG_CACHE_HOME,
	...more,
});

/** Starts the real command, with the test's settings. */
export function spawnCommand(args, { cwd, env, nodeArgs = [] }) {
	const child = spawn(process.execPath, [...nodeArgs, COMMAND, ...args], {
		cwd,
		env: commandEnvironment({ PI_CODING_AGENT_DIR: process.env.PI_CODING_AGENT_DIR, ...env }),
	});
	onTestFinished(() => void child.kill("SIGKILL"));
	return child;
}

/** The same, and `ended` gives all that it printed. */
export function startCommand(args, options) {
	const child = spawnCommand(args, options);
	const ended = Promise.all([text(child.stdout), text(child.stderr), once(child, "close")]).then(
		([stdout, stderr, [exitCode]]) => ({ stdout, stderr, exitCode }),
	);
	return { child, ended };
}
