import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { MODEL_ARGUMENTS, ROOT } from "./pi.ts";
import { scratchFolder } from "./scratch.ts";

/** The real `pi` on a real terminal. Always end with `close`. */
export const startOnTerminal = (host, options) =>
	startInTmux([process.execPath, host.cli, "-e", ROOT, ...MODEL_ARGUMENTS], options);

/** A program and its arguments, in a tmux server of its own. Always end with `close`. */
export function startInTmux(program, { cwd, env, columns = 120 }) {
	const socket = join(scratchFolder(), "tmux");
	const tmux = (...args) =>
		execFileSync("tmux", ["-u", "-f", "/dev/null", "-S", socket, ...args], { cwd, env, encoding: "utf8" });
	tmux("new-session", "-d", "-x", `${columns}`, "-y", "400", ...program);
	const screen = () => tmux("capture-pane", "-p", "-J", "-S", "-");
	return {
		screen,
		press: (...keys) => tmux("send-keys", ...keys),
		async shows(pattern) {
			for (let tries = 0; !pattern.test(screen()); tries++) {
				if (tries === 600) throw new Error(`The screen never showed ${pattern}:\n${screen().trim()}`);
				await sleep(50);
			}
		},
		close: () => tmux("kill-server"),
	};
}
