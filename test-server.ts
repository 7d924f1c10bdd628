import { once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import https from "node:https";
import net from "node:net";
import { serverIdentity } from "./test/support/certificates.ts";

const running = new Set();

/** Starts a server on loopback, on a port that the OS picks, or on a unix socket. */
export async function listen(server, { scheme = "http", host = "127.0.0.1", socketPath } = {}) {
	const sockets = new Set();
	const handle = {
		server,
		sockets,
		connections: 0,
		close() {
			running.delete(handle);
			for (const socket of sockets) socket.destroy();
			server.close();
		},
	};
	server.on("connection", (socket) => {
		handle.connections++;
		sockets.add(socket);
		socket.on("error", () => {}).on("close", () => sockets.delete(socket));
	});
	await once(server.listen(socketPath ?? { port: 0, host }), "listening");
	running.add(handle);
	const { port } = server.address();
	return Object.assign(handle, { port, url: `${scheme}://${host.includes(":") ? `[${host}]` : host}:${port}` });
}

export function closeServers() {
	for (const handle of running) handle.close();
}

const toPairs = (raw) => raw.flatMap((name, index) => (index % 2 ? [] : [[name, raw[index + 1]]]));

/**
 * An HTTP server that records each request, body and all, and then answers it with `handler`. `tls` makes it HTTPS
 * (true, or options for Node), `h2` adds HTTP/2, and `early` calls the handler without reading the body.
 */
export async function startServer(handler = (_request, response) => response.end("ok"), options = {}) {
	const { tls, h2, early } = options;
	const requests = [];
	const onRequest = (request, response) => {
		const { method, url, headers, httpVersion, socket } = request;
		const seen = { method, url, headers, httpVersion, socket, lines: toPairs(request.rawHeaders), complete: false };
		Object.assign(seen, { servername: socket.servername, clientName: socket.getPeerCertificate?.().subject?.CN });
		requests.push(seen);
		request.on("error", () => {});
		if (early) return handler(request, response, seen);
		const chunks = [];
		request.on("data", (chunk) => chunks.push(chunk));
		request.on("end", () => {
			Object.assign(seen, { body: Buffer.concat(chunks), complete: true });
			handler(seen, response);
		});
	};
	const settings = {
		maxHeaderSize: 1024 * 1024,
		...(tls && { cert: serverIdentity.cert, key: serverIdentity.key, ...tls }),
	};
	const server = h2
		? http2.createSecureServer({ ...settings, allowHTTP1: true }, onRequest)
		: (tls ? https : http).createServer(settings, onRequest);
	const paths = () => requests.map(({ url }) => url);
	return Object.assign(await listen(server, { ...options, scheme: tls ? "https" : "http" }), { requests, paths });
}

/** A handler that always gives the same answer. */
export const reply =
	(body, headers = {}, status = 200) =>
	(_request, response) => {
		response.writeHead(status, typeof headers === "string" ? { "content-type": headers } : headers).end(body);
	};

export const replyJson = (value, headers = {}, status = 200) =>
	reply(JSON.stringify(value), { "content-type": "application/json", ...headers }, status);

/** The URL of a new server that always gives this `reply`. */
export const serve = async (...answer) => (await startServer(reply(...answer))).url;
export const serveJson = async (...answer) => (await startServer(replyJson(...answer))).url;

export const echoingAuth = ({ headers }, response) => response.end(headers.authorization);

/** A server's URL, with a name in place of its address. */
export const named = (server, host = "api.test") => server.url.replace("127.0.0.1", host);

export const hasIpv6 = () => listen(net.createServer(), { host: "::1" }).then(Boolean, () => false);

/** Redirects when the query has `to` (with `status`, and a `cookie` to set), and otherwise answers "ok". */
export function redirecting(request, response) {
	const query = new URLSearchParams(request.url.split("?")[1]);
	if (query.has("cookie")) response.setHeader("set-cookie", query.getAll("cookie"));
	if (query.has("to")) response.writeHead(Number(query.get("status") ?? 302), { location: query.get("to") });
	response.end("ok");
}

export const via = (server, to, status = 302) => `${server.url}/go?status=${status}&to=${encodeURIComponent(to)}`;

/** A TCP server that answers the first bytes of each connection with fixed bytes and a close, or with a function. */
export function startRawServer(answer) {
	return listen(
		net.createServer((socket) => {
			socket.once("data", (data) =>
				typeof answer === "function" ? answer(socket, data) : socket.end(answer, "latin1"),
			);
		}),
	);
}

/** A URL on which nothing listens. It is the near end of an open connection, so no later server can get its port. */
export async function closedPortUrl() {
	const { port } = await listen(net.createServer());
	const socket = net.connect({ port, host: "127.0.0.1", localAddress: "127.0.0.1" }).on("error", () => {});
	await once(socket, "connect");
	return `http://127.0.0.1:${socket.localPort}`;
}

/** A proxy that forwards and tunnels to loopback only. With `authorization` it answers 407 to any other. */
export async function startProxy({ authorization, tls } = {}) {
	const isAllowed = (request) => !authorization || request.headers["proxy-authorization"] === authorization;
	const proxy = await startServer(
		(request, response) => {
			if (!isAllowed(request)) return response.writeHead(407).end();
			const [, port, path] = /^http:\/\/[^/]*:(\d+)(.*)$/.exec(request.url);
			const headers = request.lines.filter(([name]) => !/^proxy-(authorization|connection)$/i.test(name)).flat();
			http
				.request({ host: "127.0.0.1", port, path, method: request.method, headers, agent: false }, (answer) => {
					answer.pipe(response.writeHead(answer.statusCode, answer.rawHeaders));
				})
				.on("error", () => response.writeHead(502).end())
				.end(request.body);
		},
		{ tls },
	);
	proxy.server.on("connect", (request, socket) => {
		proxy.requests.push({ method: "CONNECT", url: request.url, headers: request.headers });
		if (!isAllowed(request)) return socket.end("HTTP/1.1 407 Proxy Authentication Required\r\n\r\n");
		const target = net.connect(Number(request.url.split(":").at(-1)), "127.0.0.1", () => {
			socket.write("HTTP/1.1 200 Connection established\r\n\r\n");
			socket.pipe(target).pipe(socket);
		});
		target.on("error", () => socket.end("HTTP/1.1 502 Bad Gateway\r\n\r\n"));
		socket.on("error", () => {}).on("close", () => target.destroy());
	});
	return proxy;
}

/** A SOCKS5 proxy that joins every destination to loopback, and records what it was asked. */
export async function startSocks({ login } = {}) {
	const requests = [];
	async function serve(socket) {
		const next = async () => (await once(socket, "data"))[0];
		const method = login ? 2 : 0;
		if (!(await next()).subarray(2).includes(method)) return socket.end(Buffer.from([5, 255]));
		socket.write(Buffer.from([5, method]));
		if (login) {
			const given = await next();
			const userEnd = 2 + given[1];
			if (`${given.subarray(2, userEnd)}:${given.subarray(userEnd + 1)}` !== login)
				return socket.end(Buffer.from([1, 1]));
			socket.write(Buffer.from([1, 0]));
		}
		const asked = await next();
		requests.push(asked[3] === 3 ? `${asked.subarray(5, -2)}` : asked.subarray(4, -2).join("."));
		const answer = (code) => Buffer.from([5, code, 0, 1, 0, 0, 0, 0, 0, 0]);
		const target = net.connect(asked.readUInt16BE(asked.length - 2), "127.0.0.1", () => {
			socket.write(answer(0));
			socket.pipe(target).pipe(socket);
		});
		target.on("error", () => socket.end(answer(5)));
		socket.on("close", () => target.destroy());
	}
	const server = net.createServer((socket) => serve(socket).catch(() => {}));
	return Object.assign(await listen(server, { scheme: "socks5h" }), { requests });
}
