import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const made = [];

export function scratchFolder() {
	made.push(realpathSync.native(mkdtempSync(join(tmpdir(), "pi-http-test-"))));
	return made.at(-1);
}

export function removeScratchFolders() {
	// Windows holds a folder for a moment after the end of a process that ran in it.
	for (const folder of made.splice(0)) rmSync(folder, { recursive: true, force: true, maxRetries: 10 });
}
