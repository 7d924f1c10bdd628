import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const made = [];

export function scratchFolder() {
	made.push(realpathSync(mkdtempSync(join(tmpdir(), "pi-http-test-"))));
	return made.at(-1);
}

export function removeScratchFolders() {
	for (const folder of made.splice(0)) rmSync(folder, { recursive: true, force: true });
}
