import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import type { Client } from "undici";
import type { Diagnostics } from "./request-types.ts";
import { REDACTED } from "./support/credentials.ts";
import type { Deadline } from "./support/deadline.ts";
import { Fault } from "./support/errors.ts";
import { headerValue } from "./support/headers.ts";
import type { Hop, HopRecord, HopResponse } from "./support/hop.ts";
import { lazy } from "./support/lazy.ts";
import { hasCredentials } from "./support/url.ts";
import { createClient, flatten } from "./transport/client.ts";
import { Connection } from "./transport/connector.ts";
import { Exchange, notSentAgain } from "./transport/exchange.ts";
import { type ConnectionPlan, chooseRoute, type Route } from "./transport/route.ts";

export type { ConnectionPlan } from "./transport/route.ts";

const loadUserProxy = lazy(() => import("./transport/user-proxy.ts"));
const userProxyFor = async (site: URL, setting: string) =>
	(await loadUserProxy()).userProxyFor(site, setting, process.env);

const CALL_ENDED = new Error("the call has ended");

/** A route, and the undici client that serves it until the transport hangs up. */
interface Line {
	route: Route;
	client: Client;
}

/**
 * The call's own undici dispatcher, which shares nothing with the host's or with any other call. It has one connection
 * at a time, and keeps it only between hops within an origin.
 */
export class Transport {
	readonly #plan: ConnectionPlan;
	readonly #deadline: Deadline;
	readonly #observe: boolean;
	readonly #connections: Connection[] = [];
	#line: Line | undefined;
	#exchange: Exchange | undefined;
	/** The current hop, until it has opened a connection. A hop may open only one. */
	#mayConnect: HopRecord | undefined;

	constructor(plan: ConnectionPlan, deadline: Deadline, observe: boolean) {
		this.#plan = plan;
		this.#deadline = deadline;
		this.#observe = observe;
		deadline.signal.addEventListener("abort", () => this.hangUp(deadline.signal.reason));
	}

	/**
	 * Sends `record.sent`, and writes what happens into the record. Resolves when the response's head has arrived.
	 * `endsAtSuccess` promises that nothing more is sent after a 2xx.
	 */
	async send(record: HopRecord, endsAtSuccess: boolean): Promise<HopResponse> {
		const { origin } = record.sent.url.site;
		this.#deadline.signal.throwIfAborted();
		if (!this.#exchange?.leavesConnectionOpen || this.#line?.route.site.origin !== origin) this.hangUp();
		const route = this.#line?.route ?? (await chooseRoute(record.sent, this.#plan, userProxyFor));
		this.#deadline.signal.throwIfAborted();

		const exchange = new Exchange(record, endsAtSuccess, () => this.#connections.at(-1), this.#deadline.touch);
		this.#exchange = exchange;
		this.#mayConnect = record;
		this.#clientFor(route)
			.then((client) => client.dispatch(requestOf(record.sent, route, exchange), exchange))
			.catch((error: unknown) => exchange.fail(error));
		const response = await exchange.response;
		if (route.forwarded && response.record.head.status === 407) {
			throw new Fault("HTTP_PROXY_FAILED", "the proxy refused the request with status 407", { phase: "proxy" });
		}
		return response;
	}

	/** What was observed of the last hop's connection, and the bytes of all of them. */
	get diagnostics(): Diagnostics | undefined {
		const last = this.#connections.at(-1);
		if (!last || !this.#observe) return undefined;
		const proxy = last.route.proxy?.site;
		const sum = (count: "bytesWritten" | "bytesRead") =>
			this.#connections.reduce((total, connection) => total + (connection.wire?.[count] ?? 0), 0);
		return {
			connection: {
				proxy: proxy ? `${proxy.protocol}//${hasCredentials(proxy) ? `${REDACTED}@` : ""}${proxy.host}` : null,
				httpVersion: this.#exchange?.httpVersion ?? null,
				...last.addresses,
			},
			tls: last.tls,
			timing: last.timing,
			wire: { wireBytesSent: sum("bytesWritten"), wireBytesReceived: sum("bytesRead") },
		};
	}

	/** Closes the connection at once, even one that is still being made. A hop in flight fails with `reason`. */
	hangUp(reason: unknown = CALL_ENDED): void {
		this.#exchange?.fail(reason);
		this.#line?.client.destroy(CALL_ENDED, () => {});
		this.#line = undefined;
		this.#connections.at(-1)?.close();
	}

	/** The connection is made first, so that the server takes it up while undici's client is being built. */
	async #clientFor(route: Route): Promise<Client> {
		if (!this.#line) {
			const unused = [await this.#connect(route)];
			this.#line = { route, client: createClient(route.site, async () => unused.pop() ?? this.#connect(route)) };
		}
		return this.#line.client;
	}

	async #connect(route: Route): Promise<Socket> {
		const [record, exchange] = [this.#mayConnect, this.#exchange];
		// undici reconnects by itself, which would be a hidden retry, and for some errors an endless one.
		if (!record || exchange?.started) throw notSentAgain();
		this.#mayConnect = undefined;
		this.#connections.at(-1)?.close();
		const connection = new Connection(route, this.#plan, record, this.#observe);
		this.#connections.push(connection);
		try {
			return await connection.open();
		} catch (error) {
			exchange?.fail(error);
			throw CALL_ENDED;
		}
	}
}

function requestOf({ method, url, requestTarget, headers, body }: Hop, route: Route, exchange: Exchange) {
	const target = requestTarget ?? url.path;
	const length = body ? [{ name: "Content-Length", value: String(body.length) }] : [];
	return {
		method,
		path: route.forwarded && target.startsWith("/") ? url.site.origin + target : target,
		headers: flatten(headers.concat(route.forwarded ? (route.proxy?.headers ?? []) : [], length)),
		// undici takes any async iterable, though its types name only streams.
		body: (body?.open(exchange.isDrained) ?? null) as Buffer | Readable | null,
		// Left to itself, undici writes "close" for some methods whatever the caller said.
		reset: headerValue(headers, "connection")?.toLowerCase() === "keep-alive" ? false : undefined,
	};
}
