import { spawn } from "node:child_process";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { cwd } from "./harness.ts";
import { ROOT, SHARED_CACHE } from "./pi.ts";
import { needs } from "./system.ts";

/** See call-alone.ts. */
export function startAlone(args, { limit = "", flag = "", env } = {}) {
	const node = [
		process.execPath,
		"--no-warnings",
		"--max-old-space-size=128",
		join(ROOT, "test/support/call-alone.ts"),
		flag,
	];
	if (limit) needs("sh");
	const [program, ...rest] = limit ? ["sh", "-c", `${limit} exec "$@"`, "sh", ...node] : node;
	const child = spawn(program, rest, { cwd, env: env && { ...SHARED_CACHE, ...env } });
	child.stdin.end(typeof args === "string" ? args : JSON.stringify(args));
	return child;
}

export const alone = async (args, options) => JSON.parse(await text(startAlone(args, options).stdout));
