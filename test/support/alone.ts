import { spawn } from "node:child_process";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { cwd } from "./harness.ts";
import { ROOT, SHARED_CACHE } from "./pi.ts";

/** See call-alone.ts. */
export function startAlone(args, { limit = "", flag = "", env } = {}) {
	const script = `${limit} exec "$0" --no-warnings --max-old-space-size=128 "$1" ${flag}`;
	const child = spawn("sh", ["-c", script, process.execPath, join(ROOT, "test/support/call-alone.ts")], {
		cwd,
		env: env && { ...SHARED_CACHE, ...env },
	});
	child.stdin.end(typeof args === "string" ? args : JSON.stringify(args));
	return child;
}

export const alone = async (args, options) => JSON.parse(await text(startAlone(args, options).stdout));
