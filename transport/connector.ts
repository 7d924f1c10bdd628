import { once } from "node:events";
import { connect, isIP, type NetConnectOpts, type Socket } from "node:net";
import { connect as connectTls, type TLSSocket } from "node:tls";
import type { ConnectionFacts, ConnectionTiming, TlsFacts } from "../request-types.ts";
import { codeOf, Fault } from "../support/errors.ts";
import type { HopRecord } from "../support/hop.ts";
import { lazy } from "../support/lazy.ts";
import { msSince } from "../support/time.ts";
import { bareHost, portOf } from "../support/url.ts";
import { describeCertificate, rejectionFault } from "./certificate.ts";
import { type Endpoint, evidentAddresses, isSocks, type ProxyPlan, type Route } from "./route.ts";
import type { Trust } from "./tls-context.ts";

const loadDial = lazy(() => import("./dial.ts"));
const loadTunnel = lazy(() => import("./tunnel.ts"));
const loadUnixSocket = lazy(() => import("./unix-socket.ts"));
const loadSocks = lazy(() => import("./socks.ts"));

const CLOSED = new Error("the connection was closed");
const ROOTS_ADDED = new Error("the machine's own roots vouch for the peer, which needs a new handshake");

export interface WireBytes {
	sent: number;
	received: number;
}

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
	/** How long all of its layers took to open. */
	openMs = 0;
	/** The first error on any layer. undici hides a reset that ends a body. */
	error: Error | undefined;
	/** Whether a write has found the connection closed. */
	refusesWrites = false;
	/** Outermost first. */
	readonly #layers: Socket[] = [];
	/** The hop that the connection is opened for. */
	readonly #record: HopRecord;
	readonly #connectTimeoutMs: number;
	/** Stops the steps of opening that have no socket to close. */
	#opening: AbortController | undefined;
	#mayAddRoots = true;

	constructor(route: Route, record: HopRecord, connectTimeoutMs: number) {
		this.route = route;
		this.#record = record;
		this.#connectTimeoutMs = connectTimeoutMs;
	}

	/** The socket that carries HTTP. */
	get socket(): Socket | undefined {
		return this.#layers[0];
	}

	/** The bytes so far on the innermost socket; a TLS socket counts plain text. */
	get wireBytes(): WireBytes {
		const wire = this.#layers.at(-1);
		return { sent: wire?.bytesWritten ?? 0, received: wire?.bytesRead ?? 0 };
	}

	async open(): Promise<Socket> {
		const [connectTimeoutMs, startedAt] = [this.#connectTimeoutMs, performance.now()];
		const timer = setTimeout(() => {
			const message = `connectTimeoutMs ran out after ${connectTimeoutMs} ms`;
			this.close(new Fault("HTTP_TIMEOUT", message, { phase: this.#record.phase }));
		}, connectTimeoutMs);
		this.#opening = new AbortController();
		const { signal } = this.#opening;
		try {
			const socket = await this.#stackLayers(signal).catch((error: unknown) => {
				if (error !== ROOTS_ADDED) throw error;
				for (const layer of this.#layers.splice(0)) layer.destroy();
				this.error = undefined;
				return this.#stackLayers(signal);
			});
			this.openMs = msSince(startedAt);
			return this.#preferAnswerToWriteError(socket);
		} catch (error) {
			// If we closed the connection, as on a timeout, report our reason. The layer's own error would blame the peer.
			throw signal.aborted ? signal.reason : error;
		} finally {
			clearTimeout(timer);
			this.#opening = undefined;
		}
	}

	/** The reason wakes any step that is waiting. */
	close(reason = CLOSED): void {
		this.#opening?.abort(reason);
		for (const socket of this.#layers) socket.destroy(reason);
	}

	async #stackLayers(signal: AbortSignal): Promise<Socket> {
		const { site, endpoint, proxy, tls, offerHttp2, showsCertificate } = this.route;
		const socket = proxy ? await this.#passThrough(proxy, signal) : await this.#dial(endpoint, signal);
		if (site.protocol !== "https:") return socket;

		this.#record.phase = "tls";
		const startedAt = performance.now();
		const trust = tls.forTarget(showsCertificate);
		const secure = await this.#handshake(socket, site, trust, offerHttp2 ? ["h2", "http/1.1"] : ["http/1.1"]);
		this.timing.tlsMs = msSince(startedAt);
		const rejection = await trust.rejectionOf(secure);
		this.unverified = rejection !== undefined;
		this.tls = describeTls(secure, !this.unverified);
		if (rejection && !tls.insecure)
			await this.#refuse(secure, trust, rejectionFault(rejection, secure, site, "server"));
		return secure;
	}

	/** Gives a socket that leads to the target, or to the proxy itself when that forwards. */
	async #passThrough(proxy: ProxyPlan, signal: AbortSignal): Promise<Socket> {
		this.#record.phase = "proxy";
		if (isSocks(proxy.site)) return this.#passThroughSocks(proxy.site, signal);
		const { site, endpoint, forwarded } = this.route;
		// Code is loaded before dialling, so that no event of the socket is missed.
		const tunnel = forwarded ? undefined : await loadTunnel();
		let socket = await this.#dial(endpoint, signal);
		if (proxy.site.protocol === "https:") {
			const trust = this.route.tls.forProxy();
			const secure = await this.#handshake(socket, proxy.site, trust, ["http/1.1"]);
			const rejection = await trust.rejectionOf(secure);
			if (rejection) await this.#refuse(secure, trust, rejectionFault(rejection, secure, proxy.site, "proxy"));
			socket = secure;
		}
		await tunnel?.openTunnel(socket, site, proxy);
		return socket;
	}

	async #passThroughSocks(proxy: URL, signal: AbortSignal): Promise<Socket> {
		const { site, endpoint } = this.route;
		const { openSocks } = await loadSocks();
		let host = bareHost(site.hostname);
		if (proxy.protocol === "socks5:") {
			const addresses = await this.#addressesOf(host, evidentAddresses(host), signal);
			// The proxy is given one address, and may well have no IPv6.
			host = addresses.find((address) => isIP(address) === 4) ?? addresses[0] ?? host;
		}
		const socket = await this.#dial(endpoint, signal);
		await openSocks(socket, proxy, { host, port: portOf(site) }, this.#connectTimeoutMs);
		return socket;
	}

	async #addressesOf(host: string, known: string[], signal: AbortSignal): Promise<string[]> {
		const { family } = this.route;
		if (known.length === 1 && !family) return known;
		if (known.length === 0) this.#record.phase = "resolve";
		const { inOrderOfTrial, lookUp } = await loadDial();
		if (known.length > 0) return inOrderOfTrial(known, family);
		const startedAt = performance.now();
		const found = await lookUp(host, family, signal);
		if (!this.route.proxy) this.timing.dnsMs = msSince(startedAt);
		return inOrderOfTrial(found, family);
	}

	async #dial(endpoint: Endpoint, signal: AbortSignal): Promise<Socket> {
		const isProxy = this.route.proxy !== undefined;
		const addresses = "host" in endpoint ? await this.#addressesOf(endpoint.host, endpoint.addresses, signal) : [];
		this.#record.phase = isProxy ? "proxy" : "connect";
		const startedAt = performance.now();
		const socket = await this.#connect(endpoint, addresses, signal);
		// Through a proxy these would describe the proxy, and the target's are not known.
		if (!isProxy) this.timing.connectMs = msSince(startedAt);
		this.addresses = describeAddresses(socket, isProxy);
		return socket;
	}

	async #connect(endpoint: Endpoint, addresses: string[], signal: AbortSignal): Promise<Socket> {
		signal.throwIfAborted();
		if ("socketPath" in endpoint)
			return (await loadUnixSocket()).withShortPath(endpoint.socketPath, (path) => this.#connectTo({ path }));
		if (addresses.length > 1)
			return this.#adopt(await (await loadDial()).connectToAny(addresses, endpoint.port, signal));
		return this.#connectTo({ host: addresses[0], port: endpoint.port });
	}

	async #connectTo(to: NetConnectOpts): Promise<Socket> {
		const socket = this.#adopt(connect({ ...to, noDelay: true }));
		await once(socket, "connect");
		return socket;
	}

	/**
	 * Starts TLS, always with the URL's host name. Node is told not to reject a bad certificate, since we could then not
	 * describe it, so the caller must check `trust.rejectionOf`.
	 */
	async #handshake(socket: Socket, site: URL, { secureContext }: Trust, ALPNProtocols: string[]): Promise<TLSSocket> {
		const host = bareHost(site.hostname);
		const servername = isIP(host) ? undefined : host.replace(/\.$/, "");
		const options = { socket, host, servername, secureContext, ALPNProtocols, rejectUnauthorized: false };
		const secure = this.#adopt(connectTls(options));
		await once(secure, "secureConnect");
		return secure;
	}

	/** The machine's roots are slow to read, so they are asked only about a peer that would otherwise be refused. */
	async #refuse(socket: TLSSocket, trust: Trust, fault: Fault): Promise<never> {
		if (!this.#mayAddRoots || !(await trust.addMachineRootsFor(socket))) throw fault;
		this.#mayAddRoots = false;
		throw ROOTS_ADDED;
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
		socket.on("error", (error) => {
			this.error ??= error;
		});
		// A socket that comes after the close would otherwise stay open.
		if (this.#opening?.signal.aborted) socket.destroy(this.#opening.signal.reason);
		return socket;
	}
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

function describeTls(socket: TLSSocket, verified: boolean): TlsFacts {
	return {
		protocol: socket.getProtocol(),
		cipher: socket.getCipher()?.standardName ?? null,
		verified,
		certificate: describeCertificate(socket) ?? null,
	};
}
