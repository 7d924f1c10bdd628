import type { Readable } from "node:stream";
import type { Client } from "undici";
import type { Diagnostics, Hop, HopResponse } from "./request-types.ts";
import { REDACTED } from "./support/credentials.ts";
import { Fault } from "./support/errors.ts";
import { headerValue } from "./support/headers.ts";
import type { Trace } from "./support/trace.ts";
import { hasCredentials } from "./support/url.ts";
import { createClient, flatten } from "./transport/client.ts";
import { Connection } from "./transport/connector.ts";
import { Exchange, notSentAgain } from "./transport/exchange.ts";
import { type ConnectionPlan, chooseRoute, type Route } from "./transport/route.ts";

export { MAX_HEADER_BYTES } from "./transport/client.ts";
export type { ConnectionPlan, HostRule, ProxyPlan } from "./transport/route.ts";
export { planTls } from "./transport/tls-context.ts";

const CALL_ENDED = new Error("the call has ended");

/**
 * The call's own dispatcher, which shares nothing with Pi's or with any other call. It holds one undici client at a
 * time, and keeps it only across redirects within an origin.
 */
export class Transport {
	readonly #plan: ConnectionPlan;
	readonly #trace: Trace;
	readonly #signal: AbortSignal;
	readonly #observe: boolean;
	readonly #connections: Connection[] = [];
	#current: { route: Route; client: Client } | undefined;
	#exchange: Exchange | undefined;
	#mayConnect = false;

	constructor(plan: ConnectionPlan, trace: Trace, signal: AbortSignal, observe: boolean) {
		this.#plan = plan;
		this.#trace = trace;
		this.#signal = signal;
		this.#observe = observe;
		signal.addEventListener("abort", () => {
			this.#exchange?.fail(signal.reason);
			this.close();
		});
	}

	/** Resolves when the response's headers have arrived. */
	async send({ method, url, requestTarget, headers, body }: Hop): Promise<HopResponse> {
		this.#signal.throwIfAborted();
		this.#trace.connecting();
		if (!this.#exchange?.leavesConnectionOpen || this.#current?.route.site.origin !== url.site.origin) this.close();
		this.#current ??= this.#openClient(url.site);
		const { route, client } = this.#current;

		const target = requestTarget ?? url.path;
		const exchange = new Exchange(this.#trace, body?.length ?? 0, () => this.#connections.at(-1));
		this.#exchange = exchange;
		this.#mayConnect = true;
		client.dispatch(
			{
				method,
				path: route.forwarded && target.startsWith("/") ? url.site.origin + target : target,
				headers: [
					...flatten(headers),
					...(route.forwarded ? flatten(route.proxy?.headers ?? []) : []),
					...(body ? ["Content-Length", String(body.length)] : []),
				],
				// undici takes any async iterable, though its types name only streams.
				body: (body?.open() ?? null) as Buffer | Readable | null,
				// Left to itself, undici writes "close" for some methods whatever the caller said.
				...(headerValue(headers, "connection")?.toLowerCase() === "keep-alive" && { reset: false }),
			},
			exchange,
		);
		const response = await exchange.response;
		if (route.forwarded && response.status === 407) {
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

	/** Closes every socket at once, those still connecting too. */
	close(): void {
		this.#current?.client.destroy(CALL_ENDED, () => {});
		this.#current = undefined;
		this.#connections.at(-1)?.close();
	}

	#openClient(site: URL): { route: Route; client: Client } {
		const route = chooseRoute(site, this.#plan);
		const client = createClient(site.origin, async () => {
			// undici reconnects by itself, which would be a hidden retry, and for some errors an endless one.
			if (!this.#mayConnect || this.#exchange?.started) throw notSentAgain();
			this.#mayConnect = false;
			this.#connections.at(-1)?.close();
			const connection = new Connection(route, this.#plan, this.#trace, this.#observe);
			this.#connections.push(connection);
			const exchange = this.#exchange;
			try {
				return await connection.open();
			} catch (error) {
				exchange?.fail(error);
				throw CALL_ENDED;
			}
		});
		return { route, client };
	}
}
