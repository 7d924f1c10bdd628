import { readFileSync } from "node:fs";
import { formatMs, inertLine } from "../output/screen-text.ts";
import { codeOf, orUndefined } from "../support/errors.ts";
import { isSameFile } from "../support/file-names.ts";
import type { LogEntry } from "../support/host-types.ts";
import { memoized } from "../support/memoized.ts";
import { logPaths } from "./log.ts";

const REQUESTS_SHOWN = 30;

type Line = LogEntry & { time: string; via: string; project: string };

/** The project's latest requests, a line each, the newest last. */
export function latestRequests(cwd: string, settingsPath: string): string {
	const { current, older } = logPaths(settingsPath);
	const isOurs = memoized((project: string) => isSameFile(project, cwd));
	const requests = new Map<string, Line>();
	for (const line of newestFirst([current, older])) {
		if (requests.size === REQUESTS_SHOWN) break;
		// A write has two lines, and the later one says how it ended.
		if (isOurs(line.project) && !requests.has(line.id)) requests.set(line.id, line);
	}
	const lines = [...requests.values()].reverse().map(describe);
	return lines.length > 0
		? [...lines, `All are in ${current}`].map(inertLine).join("\n")
		: "The log has no request of this project.";
}

function* newestFirst(paths: string[]): Generator<Line> {
	for (const path of paths)
		for (const text of textOf(path).split("\n").reverse()) {
			// A full disk can leave half a line, and the next is then added to its end.
			const line: Partial<Line> | undefined = orUndefined(() => JSON.parse(text.slice(text.lastIndexOf('{"time":'))));
			if (typeof line?.project === "string") yield line as Line;
		}
}

function textOf(path: string): string {
	try {
		return readFileSync(path, "utf8");
	} catch (error) {
		if (codeOf(error) === "ENOENT") return "";
		throw error;
	}
}

function describe({ time, via, session, method, override, url, status, error, sent, ms }: Line): string {
	const local = new Date(time).toLocaleString("sv-SE");
	const failure = error && `${error}, ${sent ? "may have been done" : "not sent"}`;
	const end = status ?? failure ?? "NO END RECORDED, may have been done";
	const request = `${method}${override ? ` as ${override}` : ""} ${url}`;
	return [local, via, session ?? "-", request, end, ms === undefined ? "" : formatMs(ms)].join("  ").trimEnd();
}
