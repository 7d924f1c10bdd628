import type { Socket } from "node:net";
import Agent from "undici/lib/dispatcher/agent.js";
import Client from "undici/lib/dispatcher/client.js";
import type { Pair } from "../request-types.ts";

export const MAX_HEADER_BYTES = 256 * 1024;

/** An undici client that gets its sockets from `connect`. Its own timers are off: they are coarse, and the call has its own. */
export function createClient(origin: string, connect: () => Promise<Socket>): Client {
	const client = new Client(origin, {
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
	// An error event that nobody listens to would end Pi.
	(client as NodeJS.EventEmitter).on("error", () => {});
	return client;
}

/**
 * An Agent that takes its clients from `clientFor`. An Agent keeps one client for each `origin` that it is given, and
 * reconnects it at will, so the transport gives each connection a name of its own there.
 */
export const createAgent = (clientFor: () => Client) => new Agent({ factory: clientFor });

/** The one form in which undici keeps the case, order and repeats of headers. */
export const flatten = (headers: Pair[]) => headers.flatMap(({ name, value }) => [name, value]);
