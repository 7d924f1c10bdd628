// What lets one test run on Linux, macOS and Windows. A test that needs what this system lacks is skipped, with the reason.
import { statSync, symlinkSync } from "node:fs";
import { TestRunner } from "vitest";

const isWindows = process.platform === "win32";
const isWine = process.env.PI_HTTP_WINE !== undefined;

/** Each is the reason why this system lacks it, or false. */
const LACKING = {
	links: isWindows && "Windows lets only some users make symbolic links, and Wine makes none",
	modes: isWindows && "Windows has no file modes",
	signals: isWindows && "on Windows a signal ends a process at once",
	bufferedOutput: isWindows && "on Windows a write to standard output waits for its reader",
	sh: isWindows && "Windows has no POSIX shell",
	unixSockets: isWindows && "on Windows Node has named pipes in place of Unix sockets",
	madeUpShares: isWindows && "Windows would try to reach the machine that a share's path names",
	secretCommands: isWine && "Wine has no PowerShell",
	atomicAppends: isWine && "under Wine, two processes that append to a file at once can overwrite each other",
	curl: isWine && "Wine has no curl",
	namesInBytes: process.platform !== "linux" && "only Linux counts a name's length in bytes",
	windows: !isWindows && "only Windows has this rule",
	otherCases: process.platform === "linux" && "Linux tells the cases of a name apart",
	moreLoopback: process.platform === "darwin" && "macOS has no loopback address but 127.0.0.1",
};

/** Call it inside a test. */
export function needs(...features: (keyof typeof LACKING)[]) {
	for (const feature of features) if (LACKING[feature]) TestRunner.getCurrentTest().context.skip(LACKING[feature]);
}

export function symlink(target, path) {
	needs("links");
	symlinkSync(target, path);
}

export function modeOf(path) {
	needs("modes");
	return statSync(path).mode & 0o777;
}
