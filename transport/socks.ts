import type { Socket } from "node:net";
import { SocksClient } from "socks";
import { Fault, messageOf } from "../support/errors.ts";
import { MAX_TIMER_MS } from "../support/issues.ts";
import { bareHost, portOf } from "../support/url.ts";
import { credentialsOf } from "./route.ts";

const MAX_FIELD_BYTES = 255;

/** The library tells its failures apart only by their text. Any other is passed on in its own words. */
const REASONS: [RegExp, string][] = [
	[/authentication failed/i, "it refused the user name and password"],
	[/authentication type/i, "it needs a user name and password in its URL, or a login of another kind"],
	[/socks version/i, "it does not speak SOCKS5"],
	[/socket closed/i, "it closed the connection"],
];

/** Asks a SOCKS5 proxy to join the socket to the destination. */
export async function openSocks(
	socket: Socket,
	proxy: URL,
	destination: { host: string; port: number },
	connectTimeoutMs: number,
): Promise<void> {
	const failure = (why: string) =>
		new Fault(
			"HTTP_PROXY_FAILED",
			`the SOCKS proxy did not connect to ${destination.host}:${destination.port}: ${why}`,
		);
	const [userId, password] = credentialsOf(proxy);
	// The library would throw where nothing can catch it.
	if ([userId, password, destination.host].some((field) => Buffer.byteLength(field) > MAX_FIELD_BYTES))
		throw failure(`a host name, user name or password may have at most ${MAX_FIELD_BYTES} bytes`);
	try {
		await SocksClient.createConnection({
			command: "connect",
			existing_socket: socket,
			proxy: { type: 5, host: bareHost(proxy.hostname), port: portOf(proxy), userId, password },
			destination,
			// Its timer cannot be turned off, and the connection's own must come first.
			timeout: Math.min(connectTimeoutMs + 1000, MAX_TIMER_MS),
		});
	} catch (error) {
		// The error holds the password among its options, so only its message is kept.
		const message = messageOf(error);
		throw failure(REASONS.find(([pattern]) => pattern.test(message))?.[1] ?? message);
	}
}
