// The package ships TypeScript, which Node does not run under node_modules. Pi loads it with jiti, and the command and the
// Workers do so through this file.
import { mkdirSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";

/** Where compiled code is kept, if there is a place. That code is run, so it must be a folder of the user's own. */
export function cacheFolder() {
	try {
		const folder = join(process.env.XDG_CACHE_HOME || process.env.LOCALAPPDATA || join(homedir(), ".cache"), "pi-http");
		// A relative path would lead into the project, whose files may be anyone's.
		if (!isAbsolute(folder)) return undefined;
		mkdirSync(folder, { recursive: true, mode: 0o700 });
		return !process.getuid || statSync(folder).uid === process.getuid() ? folder : undefined;
	} catch {
		return undefined;
	}
}

/**
 * Gives a function that imports a TypeScript module by its URL. Let one import end before the next starts.
 * @param {string | undefined} cache
 * @returns {<Module>(url: string) => Promise<Module>}
 */
export function typeScriptImporter(cache) {
	// Required and not imported, which is quicker for CommonJS code.
	const { createJiti } = /** @type {typeof import("jiti")} */ (createRequire(import.meta.url)("jiti"));
	// With interopDefault, every import would be read through a Proxy, which is slow.
	const options = { fsCache: false, interopDefault: false, tryNative: false };
	const cached = createJiti(import.meta.url, { ...options, fsCache: cache ? join(cache, "jiti") : false });
	/** @param {import("jiti").TransformOptions} file */
	const transform = (file) => {
		try {
			return { code: cached.transform(file) };
		} catch {
			// jiti throws when it cannot write to its cache, as on a full disk.
			return { code: createJiti(import.meta.url, options).transform(file) };
		}
	};
	return createJiti(import.meta.url, { ...options, transform }).import;
}
