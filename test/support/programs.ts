import { spawn } from "node:child_process";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { vi } from "vitest";
import { listen } from "../../test-server.ts";

const children = [];

/** A port for each name. All are held before any is let go, or the OS could pick one port twice. */
export async function freePorts(...names) {
	const holders = await Promise.all(names.map(() => listen(createServer())));
	for (const holder of holders) holder.close();
	return Object.fromEntries(names.map((name, index) => [name, holders[index].port]));
}

/** Starts a server that others wrote, and waits until it listens. */
export async function startProgram(cwd, port, command, ...args) {
	const child = spawn(command, args, { cwd, stdio: "ignore", env: { PATH: "/usr/sbin:/usr/bin:/bin" } });
	await once(child, "spawn");
	children.push(child);
	await vi.waitFor(
		async () => {
			const socket = connect(port, "127.0.0.1");
			await once(socket, "connect");
			socket.destroy();
		},
		{ timeout: 30_000 },
	);
}

export function stopPrograms() {
	for (const child of children.splice(0)) child.kill("SIGKILL");
}
