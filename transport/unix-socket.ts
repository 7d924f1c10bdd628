import { mkdtempSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** A socket's address has room for 104 bytes on macOS and 108 on Linux, and Node cuts a longer one short. */
const MAX_ADDRESS_BYTES = 103;

const fits = (path: string) => Buffer.byteLength(path) <= MAX_ADDRESS_BYTES;

/**
 * Calls `connect` with a path to the socket that fits in an address. A relative path would not do, since the process
 * may run far from the project, so a long one is reached through a link in a private folder.
 */
export async function withShortPath<T>(path: string, connect: (path: string) => Promise<T>): Promise<T> {
	if (process.platform === "win32" || fits(path)) return connect(path);
	const parent = fits(join(tmpdir(), "pi-http-XXXXXX", "socket")) ? tmpdir() : "/tmp";
	const folder = mkdtempSync(join(parent, "pi-http-"));
	const link = join(folder, "socket");
	try {
		symlinkSync(path, link);
		return await connect(link);
	} catch (error) {
		if (error instanceof Error) error.message = error.message.replace(link, () => path);
		throw error;
	} finally {
		rmSync(folder, { recursive: true, force: true });
	}
}
