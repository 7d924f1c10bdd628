import type { Readable } from "node:stream";
import type { Diagnostics } from "./request-types.ts";
import { REDACTED } from "./support/credentials.ts";
import type { Deadline } from "./support/deadline.ts";
import { Fault, messageOf } from "./support/errors.ts";
import { headerValue } from "./support/headers.ts";
import type { Hop, HopRecord, HopResponse } from "./support/hop.ts";
import { lazy } from "./support/lazy.ts";
import { hasCredentials } from "./support/url.ts";
import { isWrite } from "./support/writes.ts";
import { checkUndici, flatten } from "./transport/client.ts";
import type { Connections } from "./transport/connections.ts";
import type { Connection } from "./transport/connector.ts";
import { CALL_ENDED, Exchange } from "./transport/exchange.ts";
import { type ConnectionPlan, chooseRoute, type Route } from "./transport/route.ts";

export { Connections } from "./transport/connections.ts";
export type { ConnectionPlan } from "./transport/route.ts";

const loadUserProxy = lazy(() => import("./transport/user-proxy.ts"));
const userProxyFor = async (site: URL, setting: string) =>
	(await loadUserProxy()).userProxyFor(site, setting, process.env);

class ClosedConnection extends Fault {
	constructor(cause: unknown) {
		super("HTTP_REQUEST_FAILED", `a connection that was being reused had closed: ${messageOf(cause)}`, { cause });
	}
}

/** Whether `send` failed because a reused connection had closed, for a read that got no byte of a reply. */
export const metClosedConnection = (error: unknown): boolean => error instanceof ClosedConnection;

/** One request's use of the tool call's connections. It sends one hop at a time. */
export class Transport {
	readonly #connections: Connections;
	readonly #plan: ConnectionPlan;
	readonly #deadline: Deadline;
	readonly #observe: boolean;
	readonly #opened = new WeakSet<Connection>();
	readonly #earlierBytes = { sent: 0, received: 0 };
	#exchange: Exchange | undefined;

	constructor(connections: Connections, plan: ConnectionPlan, deadline: Deadline, observe: boolean) {
		this.#connections = connections;
		this.#plan = plan;
		this.#deadline = deadline;
		this.#observe = observe;
		deadline.signal.addEventListener("abort", () => this.hangUp(deadline.signal.reason));
	}

	/** Sends `record.sent`, and writes what happens into the record. Resolves when the response's head has arrived. */
	async send(record: HopRecord, needsNewConnection = false): Promise<HopResponse> {
		checkUndici();
		const { signal } = this.#deadline;
		signal.throwIfAborted();
		const route = await chooseRoute(record.sent, this.#plan, userProxyFor);
		if (this.#exchange?.connection?.route.site.origin === route.site.origin) await this.#exchange.draining;
		signal.throwIfAborted();

		const exchange = this.#dispatch(record, route, needsNewConnection);
		let response: HopResponse;
		try {
			response = await exchange.response;
		} catch (error) {
			if (!exchange.foundReusedClosed) throw error;
			// Nothing was written, so even a write can still go.
			if (!exchange.started) return this.send(record, true);
			throw isWrite(record.sent) ? error : new ClosedConnection(error);
		}
		if (route.forwarded && response.record.head.status === 407) {
			throw new Fault("HTTP_PROXY_FAILED", "the proxy refused the request with status 407", { phase: "proxy" });
		}
		return response;
	}

	/** What was observed of the last hop's connection, and the bytes of all the hops. */
	get diagnostics(): Diagnostics | undefined {
		const exchange = this.#exchange;
		if (!exchange?.connection || !this.#observe) return undefined;
		const { connection, httpVersion, wireBytes } = exchange;
		const proxy = connection.route.proxy?.site;
		return {
			connection: {
				proxy: proxy ? `${proxy.protocol}//${hasCredentials(proxy) ? `${REDACTED}@` : ""}${proxy.host}` : null,
				httpVersion,
				...connection.addresses,
			},
			tls: connection.tls,
			timing: this.#opened.has(connection) ? connection.timing : { dnsMs: null, connectMs: null, tlsMs: null },
			wire: {
				wireBytesSent: this.#earlierBytes.sent + wireBytes.sent,
				wireBytesReceived: this.#earlierBytes.received + wireBytes.received,
			},
		};
	}

	/** Fails the hop in flight, if there is one, and closes its connection, even one that is still being made. */
	hangUp(reason: unknown = CALL_ENDED): void {
		this.#exchange?.fail(reason);
	}

	#dispatch(record: HopRecord, route: Route, needsNewConnection: boolean): Exchange {
		this.hangUp();
		this.#earlierBytes.sent += this.#exchange?.wireBytes.sent ?? 0;
		this.#earlierBytes.received += this.#exchange?.wireBytes.received ?? 0;
		const exchange = new Exchange(record, this.#deadline.touch);
		this.#exchange = exchange;
		const wanted = { route, needsNewConnection, connectTimeoutMs: this.#plan.connectTimeoutMs };
		this.#connections.dispatch({ ...requestOf(record.sent, route, exchange), wanted }, exchange);
		if (exchange.connection && !exchange.isOnReused) this.#opened.add(exchange.connection);
		return exchange;
	}
}

function requestOf({ method, url, requestTarget, headers, body }: Hop, route: Route, exchange: Exchange) {
	const target = requestTarget ?? url.path;
	const length = body ? [{ name: "Content-Length", value: String(body.length) }] : [];
	const asked = headerValue(headers, "connection")?.toLowerCase();
	return {
		origin: url.site.origin,
		// Otherwise undici takes this from the Host header, and drops the connection when that changes.
		servername: url.site.hostname,
		method,
		path: route.forwarded && target.startsWith("/") ? url.site.origin + target : target,
		headers: flatten(headers.concat(route.forwarded ? (route.proxy?.headers ?? []) : [], length)),
		// undici takes any async iterable, though its types name only streams.
		body: (body?.open(exchange.isDrained) ?? null) as Buffer | Readable | null,
		// Left to itself, undici closes after a HEAD, and after some other methods even if the caller said keep-alive.
		reset: (asked ? asked === "keep-alive" : method === "HEAD" && !body) ? false : undefined,
	};
}
