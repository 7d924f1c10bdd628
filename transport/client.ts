import { createRequire } from "node:module";
import type { Socket } from "node:net";
import type { Client } from "undici";
import type { Pair } from "../request-types.ts";
import { Fault } from "../support/errors.ts";

export const MAX_HEADER_BYTES = 256 * 1024;

const OLDEST_UNDICI = 8;
const load = createRequire(import.meta.url);
const undici: { version: string } = load("undici/package.json");
// The package's index would install a global dispatcher, which belongs to the host. And an `import` of CommonJS code makes Node
// scan it for its exports first, which costs the first call about 20 ms.
const UndiciClient: typeof Client = load("undici/lib/dispatcher/client.js");

/** An undici client that gets its sockets from `connect`. Its own timers are off: they are coarse, and the call has its own. */
export function createClient(site: URL, connect: () => Promise<Socket>): Client {
	// An override or a broken install can supply an older one. It never calls our handlers, so every call would hang.
	if (Number.parseInt(undici.version, 10) < OLDEST_UNDICI) {
		const message = `pi-http needs undici ${OLDEST_UNDICI}, and found ${undici.version}; reinstall it with its own dependencies`;
		throw new Fault("HTTP_UNSUPPORTED_CAPABILITY", message, { phase: "prepare" });
	}
	const client = new UndiciClient(site, {
		headersTimeout: 0,
		bodyTimeout: 0,
		maxHeaderSize: MAX_HEADER_BYTES,
		connect(_target, callback) {
			connect().then(
				(socket) => callback(null, socket),
				(error: Error) => callback(error, null),
			);
		},
	});
	// An error event that nobody listens to would crash the host's process.
	(client as NodeJS.EventEmitter).on("error", () => {});
	return client;
}

/** The one form in which undici keeps the case, order and repeats of headers. */
export function flatten(headers: Pair[]): string[] {
	const flat: string[] = [];
	for (const { name, value } of headers) flat.push(name, value);
	return flat;
}
