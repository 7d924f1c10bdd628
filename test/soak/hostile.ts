import { createServer } from "node:net";
import { createSecureContext, TLSSocket } from "node:tls";
import { gzipSync } from "node:zlib";
import { listen } from "../../test-server.ts";
import { serverIdentity } from "../support/certificates.ts";

const secureContext = createSecureContext({ cert: serverIdentity.cert, key: serverIdentity.key });

/** Each stage at which a peer can misbehave. */
export const STAGES = ["accept", "tunnel", "handshake", "request", "status", "headers", "body", "end"];

const MISDEEDS = {
	cut: ({ socket }) => socket.end(),
	// Node never finishes closing a socket that is reset while it shuts down.
	reset: ({ tcp, socket }) => (socket.writableEnded ? socket.destroy() : tcp.resetAndDestroy()),
	stall: () => {},
	garbage: ({ socket }) => socket.end("\0\xffnot HTTP\r\n\r\n", "latin1"),
};
export const MISDEED_NAMES = Object.keys(MISDEEDS);

const chunked = (bytes) =>
	Buffer.concat([Buffer.from(`${bytes.length.toString(16)}\r\n`), bytes, Buffer.from("\r\n0\r\n\r\n")]);

/** Ways to frame a body, honest or not: the headers, and the bytes. */
export const FRAMINGS = {
	length: (body) => [`Content-Length: ${body.length}`, body],
	chunked: (body) => ["Transfer-Encoding: chunked", chunked(body)],
	gzip: (body) => ["Content-Encoding: gzip\r\nTransfer-Encoding: chunked", chunked(gzipSync(body))],
	close: (body) => ["Connection: close", body],
	tooLong: (body) => [`Content-Length: ${body.length + 9}`, body],
	notGzip: (body) => [`Content-Encoding: gzip\r\nContent-Length: ${body.length}`, body],
	badChunk: (body) => ["Transfer-Encoding: chunked", Buffer.concat([Buffer.from("zz\r\n"), body])],
};

/**
 * A server that plays one script, and is a proxy too: it answers CONNECT and then serves the tunnel itself. It records
 * the start of each request that reaches it.
 */
export async function startHostile(script) {
	const heard = [];
	const server = createServer((tcp) => {
		const peer = { tcp, socket: tcp };
		const misbehavesAt = (stage) => {
			if (script.stage !== stage) return false;
			if (!tcp.destroyed) MISDEEDS[script.misdeed](peer);
			return true;
		};
		const serve = () => {
			if (script.tls && misbehavesAt("handshake")) return tcp.resume();
			if (script.tls) peer.socket = new TLSSocket(tcp, { isServer: true, secureContext }).on("error", () => {});
			let unread = 0;
			peer.socket.on("data", (data) => {
				if (unread === 0) {
					const head = data.toString("latin1", 0, data.indexOf("\r\n\r\n") + 4);
					heard.push(head.split("\r\n")[0]);
					unread = head.length + Number(/content-length: (\d+)/i.exec(head)?.[1] ?? 0);
					if (misbehavesAt("request")) unread = Number.POSITIVE_INFINITY;
				}
				unread -= data.length;
				if (unread === 0) answer(heard.at(-1));
			});
		};
		const answer = async (requestLine) => {
			if (requestLine.includes("/first")) {
				return peer.socket.write(
					"HTTP/1.1 307 Again\r\nConnection: keep-alive\r\nSet-Cookie: a=1\r\nLocation: /last\r\nContent-Length: 0\r\n\r\n",
				);
			}
			if (requestLine.includes("/page")) {
				const head = "HTTP/1.1 200 OK\r\nConnection: keep-alive\r\nLink: </last>; rel=next\r\nContent-Length: 2";
				return peer.socket.write(`${head}\r\n\r\n[]`);
			}
			const [headers, bytes] = FRAMINGS[script.framing](script.body);
			const half = bytes.length >> 1;
			const steps = [
				["HTTP/1.1 2", "status"],
				[`00 OK\r\n${headers}`, "headers"],
				["\r\n\r\n"],
				[bytes.subarray(0, half), "body"],
				[bytes.subarray(half), "end"],
			];
			for (const [piece, stage] of steps) {
				await new Promise((resolve) =>
					peer.socket.write(piece, () => (script.drip ? setTimeout(resolve, script.drip) : resolve())),
				);
				if (stage && misbehavesAt(stage)) return;
			}
			peer.socket.end();
		};

		if (misbehavesAt("accept")) return tcp.resume();
		if (!script.tunnel) return serve();
		tcp.once("data", () => {
			if (misbehavesAt("tunnel")) return;
			tcp.write("HTTP/1.1 200 OK\r\n\r\n");
			serve();
		});
	});
	return Object.assign(await listen(server), { heard });
}
