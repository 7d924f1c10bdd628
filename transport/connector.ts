import { once } from "node:events";
import { connect as connectTcp, isIP, type LookupFunction, type Socket } from "node:net";
import { type ConnectionOptions, connect as connectTls, type TLSSocket } from "node:tls";
import type { ConnectionFacts, ConnectionTiming, HopRecord, TlsFacts } from "../request-types.ts";
import { codeOf, Fault } from "../support/errors.ts";
import { msSince } from "../support/time.ts";
import { bareHost, isLocalhostName, portOf } from "../support/url.ts";
import { createClient, flatten } from "./agent.ts";
import { describeCertificate, explainRejection } from "./certificate.ts";
import type { ConnectionPlan, Endpoint, ProxyPlan, Route } from "./route.ts";

/** Node's 250 ms gives up on an address too early on a slow link. */
const ADDRESS_ATTEMPT_MS = 2000;

const CLOSED = new Error("the connection was closed");

type AddressFacts = Omit<ConnectionFacts, "proxy" | "httpVersion">;

/** One connection to a target, layer by layer: TCP, TLS to a proxy, a tunnel, and TLS to the target. */
export class Connection {
	readonly route: Route;
	readonly timing: ConnectionTiming = { dnsMs: null, connectMs: null, tlsMs: null };
	addresses: AddressFacts = {
		ipVersion: null,
		remoteAddress: null,
		remotePort: null,
		localAddress: null,
		localPort: null,
	};
	tls: TlsFacts | null = null;
	unverified = false;
	/** The first error on any layer. undici hides a reset that ends a body. */
	error: Error | undefined;
	/** Whether a write has found the connection closed. */
	refusesWrites = false;
	/** Outermost first. */
	readonly #layers: Socket[] = [];
	readonly #plan: ConnectionPlan;
	/** The hop that the connection is opened for. */
	readonly #record: HopRecord;
	readonly #observe: boolean;

	constructor(route: Route, plan: ConnectionPlan, record: HopRecord, observe: boolean) {
		this.route = route;
		this.#plan = plan;
		this.#record = record;
		this.#observe = observe;
	}

	/** The socket that carries HTTP. */
	get socket(): Socket | undefined {
		return this.#layers[0];
	}

	/** The socket that counts the bytes on the wire; a TLS socket counts plain text. */
	get wire(): Socket | undefined {
		return this.#layers.at(-1);
	}

	async open(): Promise<Socket> {
		const { site, endpoint, proxy, forwarded } = this.route;
		const { connectTimeoutMs, tls, offerHttp2, trustAllHosts, firstSite } = this.#plan;
		const timer = setTimeout(() => {
			const message = `connectTimeoutMs ran out after ${connectTimeoutMs} ms`;
			this.close(new Fault("HTTP_TIMEOUT", message, { phase: this.#record.phase }));
		}, connectTimeoutMs);
		try {
			let socket = await this.#dial(endpoint, proxy !== undefined);
			if (proxy?.site.protocol === "https:") {
				const options = { secureContext: tls.forProxy(), ALPNProtocols: ["http/1.1"] };
				socket = verify(await this.#handshake(socket, proxy.site, options), proxy.site, "proxy");
			}
			if (proxy && !forwarded) await tunnel(socket, site, proxy);
			if (site.protocol !== "https:") return this.#preferAnswerToWriteError(socket);

			this.#record.phase = "tls";
			const startedAt = performance.now();
			const secure = await this.#handshake(socket, site, {
				secureContext: tls.forTarget(trustAllHosts || site.hostname === firstSite.hostname),
				ALPNProtocols: offerHttp2 ? ["h2", "http/1.1"] : ["http/1.1"],
			});
			this.timing.tlsMs = msSince(startedAt);
			this.unverified = !secure.authorized;
			if (this.#observe) this.tls = describeTls(secure);
			return this.#preferAnswerToWriteError(tls.insecure ? secure : verify(secure, site, "server"));
		} finally {
			clearTimeout(timer);
		}
	}

	/** The reason wakes any step that is waiting on a socket. */
	close(reason = CLOSED): void {
		for (const socket of this.#layers) socket.destroy(reason);
	}

	async #dial(endpoint: Endpoint, isProxy: boolean): Promise<Socket> {
		const connectPhase = isProxy ? "proxy" : "connect";
		const needsDns = "host" in endpoint && endpoint.addresses.length === 0;
		this.#record.phase = needsDns ? "resolve" : connectPhase;
		let startedAt = performance.now();
		const socket = this.#adopt(dial(endpoint, this.#plan.family));
		if (needsDns) {
			socket.once("lookup", (error) => {
				if (error || socket.destroyed) return;
				this.#record.phase = connectPhase;
				if (!isProxy) this.timing.dnsMs = msSince(startedAt);
				startedAt = performance.now();
			});
		}
		await once(socket, "connect");
		// Through a proxy these would describe the proxy, and the target's are not known.
		if (!isProxy) this.timing.connectMs = msSince(startedAt);
		if (this.#observe) this.addresses = describeAddresses(socket, isProxy);
		return socket;
	}

	/**
	 * The name that is sent and checked is always the URL's. The caller must pass the socket through `verify`: a
	 * certificate that Node rejects by itself is gone before it can be described.
	 */
	async #handshake(socket: Socket, site: URL, options: ConnectionOptions): Promise<TLSSocket> {
		const host = bareHost(site.hostname);
		const servername = isIP(host) ? undefined : host.replace(/\.$/, "");
		const secure = this.#adopt(connectTls({ ...options, socket, host, servername, rejectUnauthorized: false }));
		await once(secure, "secureConnect");
		return secure;
	}

	/**
	 * A server may answer 413 and close in mid-upload. The write that then fails would destroy the socket with the answer
	 * unread, so it is left pending: the reading side finds the answer, or else the same closed connection.
	 */
	#preferAnswerToWriteError(socket: Socket): Socket {
		const unlessClosed = (done: (error?: Error | null) => void) => (error?: Error | null) => {
			const code = codeOf(error);
			if (code === "EPIPE" || code === "ECONNRESET") this.refusesWrites = true;
			else done(error);
		};
		const { _write: write, _writev: writeMany } = socket;
		socket._write = (chunk, encoding, done) => write.call(socket, chunk, encoding, unlessClosed(done));
		socket._writev = (chunks, done) => writeMany?.call(socket, chunks, unlessClosed(done));
		return socket;
	}

	#adopt<Layer extends Socket>(socket: Layer): Layer {
		this.#layers.unshift(socket);
		return socket.on("error", (error) => {
			this.error ??= error;
		});
	}
}

function dial(endpoint: Endpoint, family: 0 | 4 | 6): Socket {
	if ("socketPath" in endpoint) return connectTcp({ path: endpoint.socketPath });
	const { host, port, addresses } = endpoint;
	const options = { port, family, noDelay: true, autoSelectFamilyAttemptTimeout: ADDRESS_ATTEMPT_MS };
	if (addresses.length === 0) return connectTcp({ ...options, host: isLocalhostName(host) ? "localhost" : host });

	const usable = addresses
		.map((address) => ({ address, family: isIP(address) }))
		.filter((entry) => !family || entry.family === family);
	const [first] = usable;
	if (!first)
		throw new Fault("HTTP_CONNECT_FAILED", `ipVersion is ${family}, and ${addresses.join(", ")} is not IPv${family}`);
	if (usable.length === 1) return connectTcp({ ...options, host: first.address });
	const lookup: LookupFunction = (_name, { all }, callback) =>
		process.nextTick(callback, null, all ? usable : first.address, first.family);
	return connectTcp({ ...options, host: "overridden.invalid", lookup });
}

function verify(socket: TLSSocket, site: URL, peer: "server" | "proxy"): TLSSocket {
	if (socket.authorized) return socket;
	const code = String(socket.authorizationError);
	const certificate = describeCertificate(socket);
	const message = `the ${peer}'s certificate ${explainRejection(code, bareHost(site.hostname), certificate)}`;
	const cause = Object.assign(new Error(message), { code });
	throw new Fault(peer === "proxy" ? "HTTP_PROXY_FAILED" : "HTTP_TLS_FAILED", message, { cause, certificate });
}

function tunnel(socket: Socket, target: URL, proxy: ProxyPlan): Promise<void> {
	const authority = `${target.hostname}:${portOf(target)}`;
	const sockets = [socket];
	const client = createClient(proxy.site.origin, async () => sockets.pop() ?? Promise.reject(CLOSED));
	return new Promise<void>((resolve, reject) => {
		client.dispatch(
			{ method: "CONNECT", path: authority, headers: ["Host", authority, ...flatten(proxy.headers)], reset: false },
			{
				onRequestStart() {},
				onRequestUpgrade(_controller, status) {
					if (status >= 200 && status < 300) resolve();
					else
						reject(new Fault("HTTP_PROXY_FAILED", `the proxy refused a tunnel to ${authority} with status ${status}`));
				},
				onResponseError: (_controller, error) => reject(error),
			},
		);
	}).finally(() => client.destroy(CLOSED, () => {}));
}

function describeAddresses(socket: Socket, isProxy: boolean): AddressFacts {
	const remoteAddress = (!isProxy && socket.remoteAddress) || null;
	return {
		ipVersion: remoteAddress ? (isIP(remoteAddress) === 6 ? "6" : "4") : null,
		remoteAddress,
		remotePort: (!isProxy && socket.remotePort) || null,
		localAddress: socket.localAddress ?? null,
		localPort: socket.localPort ?? null,
	};
}

function describeTls(socket: TLSSocket): TlsFacts {
	return {
		protocol: socket.getProtocol(),
		cipher: socket.getCipher()?.standardName ?? null,
		verified: socket.authorized,
		certificate: describeCertificate(socket) ?? null,
	};
}
