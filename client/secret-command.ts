import { spawn } from "node:child_process";
import type { Shell } from "../support/host-types.ts";
import { unlessAborted } from "../support/time.ts";

/** A password manager may wait for a fingerprint. */
const LIMIT_MS = 30_000;
const MAX_OUTPUT_BYTES = 1024 * 1024;
const NOT_FOUND = 127;

/**
 * Runs a command of the user's settings in the host's shell. It starts in the settings' folder, where a project cannot plant
 * a program or its configuration. Its error output is dropped, since that may hold the secret too.
 */
export async function runCommand(
	command: string,
	{ shell, args, commandTransport = "argv", commandVariable }: Shell,
	cwd: string,
	signal: AbortSignal,
): Promise<string> {
	// In a group of its own, it cannot read the terminal, and all that it starts can be stopped.
	const detached = process.platform !== "win32";
	const child = spawn(shell, commandTransport === "argv" ? [...args, command] : args, {
		cwd,
		env: commandTransport === "env" && commandVariable ? { ...process.env, [commandVariable]: command } : process.env,
		stdio: [commandTransport === "stdin" ? "pipe" : "ignore", "pipe", "ignore"],
		detached,
		windowsHide: true,
	});
	// If the shell ends before it has read the command, its exit status explains more than the failed write.
	child.stdin?.on("error", () => {}).end(command);
	const { promise, resolve, reject } = Promise.withResolvers<string>();
	const fail = (reason: string) => reject(new Error(`its command in pi-http.json ${reason}`));
	const limit = setTimeout(fail, LIMIT_MS, `did not end within ${LIMIT_MS / 1000} s`);
	let output = Buffer.alloc(0);
	child.on("error", (error) => fail(`could not start: ${error.message}`));
	// A child that could not start for want of descriptors has no stream.
	child.stdout?.on("data", (chunk: Buffer) => {
		output = Buffer.concat([output, chunk]);
		if (output.length > MAX_OUTPUT_BYTES) fail("printed over 1 MiB");
	});
	child.on("close", (status, killer) => {
		if (status === 0) resolve(output.toString());
		else
			fail(status === NOT_FOUND ? "names a program that was not found" : `ended with ${killer ?? `status ${status}`}`);
	});
	try {
		return await unlessAborted(promise, signal);
	} catch (error) {
		child.stdout?.destroy();
		try {
			if (child.pid) process.kill(detached ? -child.pid : child.pid, "SIGKILL");
		} catch {
			// It has ended already.
		}
		throw error;
	} finally {
		clearTimeout(limit);
	}
}
