import { EventEmitter } from "node:events";
import { createRequire } from "node:module";
import type { Socket } from "node:net";
import type { Agent, Client, Dispatcher } from "undici";
import type { Pair } from "../request-types.ts";
import { Fault } from "../support/errors.ts";

export const MAX_HEADER_BYTES = 256 * 1024;

/** Routers forget a quiet connection without telling either end, and a request on it would wait in vain. */
const MAX_IDLE_MS = 30_000;
/** How long before the time that a server's Keep-Alive header names its connection is given up. */
const IDLE_MARGIN_MS = 500;

const OLDEST_UNDICI = 8;
const load = createRequire(import.meta.url);
const undici: { version: string } = load("undici/package.json");
// The package's index would install a global dispatcher, which belongs to the host. And an `import` of CommonJS code makes Node
// scan it for its exports first, which costs the first call about 20 ms.
const UndiciClient: typeof Client = load("undici/lib/dispatcher/client.js");
const UndiciAgent: typeof Agent = load("undici/lib/dispatcher/agent.js");

/** An override or a broken install can supply an older undici. It never calls our handlers, so every call would hang. */
export function checkUndici(): void {
	if (Number.parseInt(undici.version, 10) >= OLDEST_UNDICI) return;
	const message = `pi-http needs undici ${OLDEST_UNDICI}, and found ${undici.version}; reinstall it with its own dependencies`;
	throw new Fault("HTTP_UNSUPPORTED_CAPABILITY", message, { phase: "prepare" });
}

/**
 * An Agent whose dispatcher for each origin hands its requests to `carry`. undici's own Pool takes all the connections
 * to an origin to be alike, and ours differ in their route and their TLS settings.
 */
export function createAgent<Request extends Dispatcher.DispatchOptions, Handler extends Dispatcher.DispatchHandler>(
	carry: (request: Request, handler: Handler) => void,
): Agent {
	const methods = {
		dispatch(request: Request, handler: Handler) {
			carry(request, handler);
			return true;
		},
		async destroy() {},
	};
	// An Agent asks no more of a dispatcher than these, and its events.
	return new UndiciAgent({ factory: () => Object.assign(new EventEmitter(), methods) as unknown as Dispatcher });
}

/** An undici client that gets its sockets from `connect`. Its timeouts are off: they are coarse, and the call has its own. */
export function createClient(site: URL, connect: () => Promise<Socket>): Client {
	const client = new UndiciClient(site, {
		headersTimeout: 0,
		bodyTimeout: 0,
		keepAliveTimeout: MAX_IDLE_MS,
		keepAliveMaxTimeout: MAX_IDLE_MS,
		keepAliveTimeoutThreshold: IDLE_MARGIN_MS,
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
