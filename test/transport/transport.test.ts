import { randomBytes, X509Certificate } from "node:crypto";
import { channel } from "node:diagnostics_channel";
import dns from "node:dns";
import { constants as http2 } from "node:http2";
import net from "node:net";
import { join } from "node:path";
import { getDefaultHighWaterMark, setDefaultHighWaterMark } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import {
	closedPortUrl,
	hasIpv6,
	listen,
	named,
	redirecting,
	startProxy,
	startRawServer,
	startServer,
	via,
} from "../../test-server.ts";
import { ca, clientIdentity, issueCertificate, serverIdentity } from "../support/certificates.ts";
import { allClosed, call, cwd, failure, pairs, refusal, sha256, trustCa, utf16, write } from "../support/harness.ts";

const isIpv6 = await hasIpv6();
const diagnostic = { details: "diagnostic" };
const toLoopback = (host) => ({ resolve: [{ host, address: "127.0.0.1" }] });

describe("TLS", () => {
	test.each([
		["self-signed", { names: ["127.0.0.1"] }, "DEPTH_ZERO_SELF_SIGNED_CERT"],
		[
			"unknown issuer",
			{ names: ["127.0.0.1"], issuer: issueCertificate("Other CA", { isCa: true }) },
			"UNABLE_TO_GET_ISSUER_CERT_LOCALLY",
		],
		["expired", { names: ["127.0.0.1"], issuer: ca, days: -1 }, "CERT_HAS_EXPIRED"],
		["wrong name", { names: ["other.test"], issuer: ca }, "ERR_TLS_CERT_ALTNAME_INVALID"],
	])("%s is named, described and never sent to, unless insecure", async (fault, options, causeCode) => {
		const { cert, key } = issueCertificate("bad", options);
		const server = await startServer(undefined, { tls: { cert, key } });
		vi.stubEnv("NODE_TLS_REJECT_UNAUTHORIZED", "0");
		vi.spyOn(process, "emitWarning").mockReturnValue();
		const unverified = await call({ url: server.url, tls: { insecure: true }, response: diagnostic });
		expect(unverified.tls.verified).toBe(false);
		expect(await failure({ url: server.url, tls: trustCa() })).toMatchObject({
			code: "HTTP_TLS_FAILED",
			phase: "tls",
			message: expect.stringContaining(fault),
			causeCode,
			certificate: { subject: "CN=bad", altNames: options.names },
			requestState: { outcome: "not_sent" },
		});
		await allClosed(server);
		expect(server.requests).toHaveLength(1);
	});

	test("trust is the call's own, and follows the file", async () => {
		const server = await startServer(undefined, { tls: true });
		expect((await call({ url: server.url, tls: trustCa() })).status).toBe(200);
		expect((await failure({ url: server.url })).code).toBe("HTTP_TLS_FAILED");
		const tls = { caFile: write("ca.pem", issueCertificate("Other CA", { isCa: true }).cert) };
		expect((await failure({ url: server.url, tls })).code).toBe("HTTP_TLS_FAILED");
	});

	test("a Host header changes neither SNI nor the name that is checked", async () => {
		const server = await startServer(undefined, { tls: true });
		const headers = pairs(["Host", "virtual.test"]);
		await call({ url: named(server, "api.test"), headers, tls: trustCa(), connection: toLoopback("api.test") });
		await call({ url: server.url, headers, tls: trustCa() });
		expect(server.requests.map((seen) => [seen.headers.host, seen.servername])).toEqual([
			["virtual.test", "api.test"],
			["virtual.test", false],
		]);
		const wrong = {
			url: named(server, "wrong.test"),
			headers: pairs(["Host", "api.test"]),
			connection: toLoopback("wrong.test"),
		};
		expect((await failure({ ...wrong, tls: trustCa() })).message).toContain("not valid for wrong.test");
	});

	test.each(["TLSv1", "TLSv1.1"])("a server that speaks only %s is said to", async (version) => {
		const tls = { minVersion: version, maxVersion: version, ciphers: "DEFAULT:@SECLEVEL=0" };
		expect(await failure({ url: (await startServer(undefined, { tls })).url, tls: trustCa() })).toMatchObject({
			code: "HTTP_TLS_FAILED",
			message: expect.stringContaining("TLS 1.0 and 1.1 are not supported"),
		});
	});

	test("a port that speaks plain HTTP is said to", async () => {
		const server = await startServer();
		expect(await failure({ url: server.url.replace("http", "https") })).toMatchObject({
			code: "HTTP_TLS_FAILED",
			message: expect.stringContaining("http://"),
		});
	});
});

describe("a client certificate", () => {
	const asking = (rejectUnauthorized) =>
		startServer(redirecting, { tls: { ca: ca.cert, requestCert: true, rejectUnauthorized } });
	const encrypted = (type) =>
		clientIdentity.privateKey.export({ type, format: "pem", cipher: "aes-256-cbc", passphrase: "pass" });
	const identity = (cert = clientIdentity.cert, key = clientIdentity.key) => ({
		...trustCa(),
		clientCert: write("cert", cert),
		clientKey: write("key", key),
	});

	test.each([
		["clean", (pem) => pem],
		["with a BOM and CRLF", (pem) => `\ufeff${pem.replaceAll("\n", "\r\n")}`],
		["as UTF-16", utf16],
		["with text above", (pem) => `Bag Attributes\n  friendlyName: é\n\ufeff${pem}`],
		["indented, with no last newline", (pem) => pem.replace(/^/gm, "  ").trimEnd()],
	])("%s works, with a passphrase too", async (_title, save) => {
		const server = await asking(true);
		for (const type of ["pkcs8", "sec1"]) {
			const tls = {
				...identity(save(clientIdentity.cert), save(encrypted(type))),
				clientKeyPassphrase: "pass",
				caFile: write("ca", save(ca.cert)),
			};
			await call({ url: server.url, tls });
		}
		expect(server.requests.map(({ clientName }) => clientName)).toEqual(["test client", "test client"]);
	});

	test.each([
		["before", () => clientIdentity.key + clientIdentity.cert, undefined],
		["after", () => clientIdentity.cert + clientIdentity.key, undefined],
		["encrypted after", () => clientIdentity.cert + encrypted("pkcs8"), "pass"],
	])("needs no clientKey when its file has the key %s it", async (_title, pem, clientKeyPassphrase) => {
		const server = await asking(true);
		await call({ url: server.url, tls: { ...trustCa(), clientCert: write("both", pem()), clientKeyPassphrase } });
		expect(server.requests[0].clientName).toBe("test client");
	});

	test.each([
		[() => identity(undefined, encrypted("pkcs8")), /clientKey is encrypted/],
		[() => ({ ...identity(undefined, encrypted("pkcs8")), clientKeyPassphrase: "wrong" }), /does not open/],
		[() => identity(undefined, serverIdentity.key), /not the key of/],
		[() => identity(clientIdentity.key), /holds a PRIVATE KEY, not a CERTIFICATE/],
		[() => ({ clientCert: write("cert", clientIdentity.cert) }), /clientKey: is required/],
		[() => ({ caFile: write("ca", ca.raw) }), /DER/],
		[() => ({ caFile: write("ca", ca.cert.replace(/\n.{64}/, "")) }), /damaged/],
		[() => ({ caFile: ca.cert }), /path of a PEM file/],
	])("bad file %# is refused with its cause", async (tls, cause) => {
		expect(await refusal({ url: "https://127.0.0.1:1", tls: tls() })).toMatchObject({
			code: "HTTP_INVALID_CONNECTION",
			message: expect.stringMatching(cause),
		});
	});

	test("that is missing is a TLS failure", async () => {
		const error = await failure({ url: (await asking(true)).url, tls: trustCa() });
		expect(error).toMatchObject({
			code: "HTTP_TLS_FAILED",
			message: expect.stringContaining("requires a client certificate"),
		});
	});

	test("is shown only to the first host, unless trusted", async () => {
		const server = await asking(false);
		const args = { url: via(server, named(server, "api.test")), tls: identity(), connection: toLoopback("api.test") };
		await call(args);
		await call({ ...args, redirect: { trusted: true } });
		expect(server.requests.map(({ clientName }) => clientName)).toEqual([
			"test client",
			undefined,
			"test client",
			"test client",
		]);
	});
});

describe("a proxy", () => {
	const authorization = `Basic ${btoa("me:p@ss")}`;
	const withPassword = (proxy) => proxy.url.replace("//", "//me:p%40ss@");

	test.each([
		["http", false, false, [], "GET"],
		["http with a custom proxy header", false, false, pairs(["X-Proxy", "1"]), "CONNECT"],
		["https", true, false, pairs(["X-Proxy", "1"]), "CONNECT"],
		["http over an https proxy", false, true, [], "GET"],
		["https over an https proxy", true, true, [], "CONNECT"],
	])("carries %s, and its headers never reach the target", async (_title, tls, proxyTls, proxyHeaders, method) => {
		const [server, proxy] = [await startServer(undefined, { tls }), await startProxy({ authorization, tls: proxyTls })];
		const result = await call({
			url: named(server, "api.test"),
			tls: trustCa(),
			connection: { proxy: withPassword(proxy), proxyHeaders },
			response: diagnostic,
		});
		expect(proxy.requests).toMatchObject([
			{ method, headers: Object.fromEntries(proxyHeaders.map(() => ["x-proxy", "1"])) },
		]);
		expect(Object.keys(server.requests[0].headers).join()).not.toContain("proxy");
		expect(result.connection).toMatchObject({
			proxy: proxy.url.replace("//", "//[redacted]@"),
			remoteAddress: null,
			remotePort: null,
			ipVersion: null,
		});
		expect(result.timing).toMatchObject({ dnsMs: null, connectMs: null });
		expect(result.tls?.verified).toBe(tls || undefined);
		await allClosed(proxy);
	});

	test("gets a top-level Proxy-Authorization, which a direct hop does not", async () => {
		const [first, second, proxy] = [
			await startServer(redirecting),
			await startServer(),
			await startProxy({ authorization }),
		];
		const connection = { proxy: proxy.url, noProxy: [`127.0.0.1:${second.port}`] };
		await call({
			url: via(first, second.url),
			headers: pairs(["Proxy-Authorization", authorization]),
			connection,
			redirect: { trusted: true },
		});
		expect(proxy.requests).toHaveLength(1);
		expect(second.requests[0].headers).not.toHaveProperty("proxy-authorization");
	});

	test.each([
		["*", "127.0.0.1", true],
		["LOCALHOST", "localhost", true],
		["localhost", "a.localhost", true],
		["127.0.0.0/8", "127.0.0.1", true],
		["10.0.0.0/8", "127.0.0.1", false],
		[".localhost", "a.localhost", true],
		[".a.localhost", "ba.localhost", false],
		["localhost:1", "localhost", false],
		["other.test, 127.0.0.1", "127.0.0.1", true],
	])("with noProxy %j is skipped for %s: %s", async (rule, host, isSkipped) => {
		const [server, proxy] = [await startServer(), await startProxy()];
		await call({ url: named(server, host), connection: { proxy: proxy.url, noProxy: [rule] } });
		expect([server.requests.length, proxy.requests.length]).toEqual([1, isSkipped ? 0 : 1]);
	});

	test("from the environment is not used", async () => {
		const [server, proxy] = [await startServer(), await startProxy()];
		for (const name of ["HTTP_PROXY", "http_proxy", "ALL_PROXY"]) vi.stubEnv(name, proxy.url);
		await call({ url: server.url });
		vi.stubEnv("NO_PROXY", "*");
		await call({ url: server.url, connection: { proxy: proxy.url } });
		expect(proxy.requests).toHaveLength(1);
	});

	test.each([
		["refuses a request", "http", async () => (await startProxy({ authorization })).url, /407/],
		["refuses a tunnel", "https", async () => (await startProxy({ authorization })).url, /407/],
		["cannot reach the target", "https", async () => (await startProxy()).url, /502/],
		["closes on CONNECT", "https", async () => (await startRawServer("")).url, /closed/],
		["is not there", "http", closedPortUrl, /ECONNREFUSED/],
		[
			"is not trusted, even with insecure",
			"http",
			async () => (await startProxy({ tls: true })).url,
			/proxy's certificate/,
		],
	])("that %s is a proxy failure", async (_title, scheme, start, message) => {
		const url = (await closedPortUrl()).replace("http", scheme);
		const error = await failure(
			{ url, connection: { proxy: await start() }, tls: { insecure: true } },
			{ ui: { confirm: async () => true } },
		);
		expect(error).toMatchObject({ code: "HTTP_PROXY_FAILED", phase: "proxy", message: expect.stringMatching(message) });
		if (scheme === "https") expect(error.requestState.outcome).toBe("not_sent");
	});
});

describe("routes", () => {
	test("connectTo and resolve apply on every hop, while Host and SNI follow the URL", async () => {
		const [first, second] = [await startServer(redirecting), await startServer(undefined, { tls: true })];
		const connection = {
			connectTo: [
				{ host: "one.test", port: 80, toPort: first.port },
				{ host: "API.test", toHost: "two.test", toPort: second.port },
			],
			resolve: [
				{ host: "one.test", address: "127.0.0.1" },
				{ host: "two.test", port: second.port, address: "127.0.0.1" },
				{ host: "unused.test", address: "::1" },
			],
		};
		await call({ url: "http://one.test/?to=https://api.test/", connection, tls: trustCa() });
		expect([first.requests[0].headers.host, second.requests[0].headers.host, second.requests[0].servername]).toEqual([
			"one.test",
			"api.test",
			"api.test",
		]);
	});

	test.runIf(isIpv6)("ipVersion chooses among addresses", async () => {
		const server = await startServer(undefined, { host: "::1", tls: true });
		const resolve = [
			{ host: "api.test", address: "127.0.0.1" },
			{ host: "api.test", address: "[::1]" },
		];
		const args = (ipVersion) => ({
			url: `https://api.test:${server.port}`,
			tls: trustCa(),
			connection: { resolve, ipVersion },
			response: diagnostic,
		});
		for (const ipVersion of ["6", "auto"])
			expect((await call(args(ipVersion))).connection).toMatchObject({ ipVersion: "6", remoteAddress: "::1" });
		expect((await failure(args("4"))).code).toBe("HTTP_CONNECT_FAILED");
		expect((await call({ url: server.url, tls: trustCa() })).status).toBe(200);
		expect((await failure({ url: server.url, connection: { ipVersion: "4" } })).message).toContain("not IPv4");
	});

	test("a unix socket serves the first origin only", async () => {
		const [local, other] = [await startServer(redirecting, { socketPath: join(cwd, "api.sock") }), await startServer()];
		await call({
			url: via({ url: "http://docker" }, via({ url: "" }, other.url)),
			connection: { socketPath: "api.sock" },
		});
		expect([local.requests.map(({ headers }) => headers.host), other.requests.length]).toEqual([
			["docker", "docker"],
			1,
		]);
	});
});

describe("HTTP/2", () => {
	const overHttp2 = (server, extra) => ({
		url: server.url,
		tls: trustCa(),
		connection: { httpVersion: "2" },
		response: diagnostic,
		...extra,
	});

	test("is a preference, and off by default", async () => {
		const both = await startServer((_request, response) => response.writeHead(200, { link: ["a=1", "b=2"] }).end(), {
			tls: true,
			h2: true,
		});
		const result = await call(overHttp2(both, { headers: pairs(["X-Name", "é文"]) }));
		expect(result).toMatchObject({
			connection: { httpVersion: "2" },
			headers: pairs(["link", "a=1"], ["link", "b=2"]),
		});
		expect(Buffer.from(both.requests[0].headers["x-name"], "latin1").toString()).toBe("é文");
		await call({ url: both.url, tls: trustCa() });
		expect(both.requests.map(({ httpVersion }) => httpVersion)).toEqual(["2.0", "1.1"]);
		expect((await call(overHttp2(await startServer(undefined, { tls: true })))).connection.httpVersion).toBe("1.1");
		await allClosed(both);
	});

	test.each([
		["REFUSED_STREAM", (stream) => stream.on("error", () => {}).close(http2.NGHTTP2_REFUSED_STREAM)],
		["GOAWAY", (stream) => stream.session.goaway(http2.NGHTTP2_ENHANCE_YOUR_CALM, 0)],
	])("does not send again after %s", async (_title, refuse) => {
		const server = await startServer(({ stream }) => refuse(stream), { tls: true, h2: true, early: true });
		const error = await failure(overHttp2(server, { body: { type: "text", value: "once" }, timeoutMs: 5000 }));
		expect(error).toMatchObject({
			code: "HTTP_REQUEST_FAILED",
			requestState: { outcome: "sent_no_response", networkTransactions: 1 },
		});
		expect([server.requests.length, server.connections]).toEqual([1, 1]);
	});

	test("has undici's headers when the diagnostics channel says nothing", async () => {
		const silenced = Object.assign(channel("http2.client.stream.created"), { publish() {} });
		onTestFinished(() => Reflect.deleteProperty(silenced, "publish"));
		const answer = ({ url, headers, body }, response) =>
			url === "/"
				? response.writeHead(307, { location: "/end", "set-cookie": ["a=1", "b=2"] }).end()
				: response
						.writeHead(200, { "content-encoding": "gzip", link: ["c", "d"] })
						.end(gzipSync(`${headers.cookie} ${sha256(body)}`));
		const server = await startServer(answer, { tls: true, h2: true });
		// With so much room undici does not wait for the stream, and a buffer that was used again would show.
		const usual = getDefaultHighWaterMark(false);
		setDefaultHighWaterMark(false, 4 << 20);
		onTestFinished(() => setDefaultHighWaterMark(false, usual));
		const upload = randomBytes(3 << 20);
		const result = await call(overHttp2(server, { body: { type: "file", path: write("upload", upload) } }));
		expect(result.body.content).toBe(`a=1; b=2 ${sha256(upload)}`);
		expect(result.headers).toContainEqual({ name: "link", value: "c, d" });
	});

	test("does not take a cancelled stream for a whole body", async () => {
		const cancel = ({ stream }) => {
			// With trailers pending, closing sends a reset alone, with no end of stream before it.
			stream.respond({}, { waitForTrailers: true });
			stream.removeAllListeners("wantTrailers").on("wantTrailers", () => {});
			stream.write("part", () => setTimeout(() => stream.close(http2.NGHTTP2_CANCEL), 50));
		};
		const server = await startServer(cancel, { tls: true, h2: true, early: true });
		expect(await failure(overHttp2(server))).toMatchObject({
			code: "HTTP_RESPONSE_FAILED",
			message: expect.stringContaining("code 8"),
			response: { body: { content: "part" } },
		});
	});

	test("no second connection is opened for a request that HTTP/2 turned away", async () => {
		const server = await startServer(() => {}, { tls: true, h2: true });
		server.server.removeAllListeners("secureConnection");
		// SETTINGS, and then a GOAWAY which says that no stream was processed.
		const turnAway = Buffer.from(`000000040000000000${"000008070000000000"}${"00".repeat(8)}`, "hex");
		server.server.on("secureConnection", (socket) =>
			socket.on("error", () => {}).once("data", () => setTimeout(() => socket.write(turnAway), 50)),
		);
		const error = await failure({ url: server.url, tls: trustCa(), connection: { httpVersion: "2" } });
		await sleep(100);
		expect([error.code, server.connections]).toEqual(["HTTP_REQUEST_FAILED", 1]);
	});
});

describe("diagnostics", () => {
	test.each([false, true])("are what the server saw (TLS: %s)", async (tls) => {
		let saw = {};
		const server = await startServer(
			({ socket }, response) => {
				saw = { protocol: socket.getProtocol?.(), cipher: socket.getCipher?.().standardName };
				response.end("ok");
			},
			{ tls },
		);
		// A relay counts the bytes on the wire, and holds back the first of them.
		const wire = { wireBytesSent: 0, wireBytesReceived: 0 };
		const relay = await listen(
			net.createServer((client) => {
				const target = net.connect(server.port, "127.0.0.1").on("error", () => {});
				wire.port = client.remotePort;
				setTimeout(() => {
					client.on("data", ({ length }) => (wire.wireBytesSent += length)).pipe(target);
					target.on("data", ({ length }) => (wire.wireBytesReceived += length)).pipe(client);
				}, 80);
			}),
		);
		vi.spyOn(dns, "lookup").mockImplementation((_host, _options, done) =>
			setTimeout(done, 60, null, [{ address: "127.0.0.1", family: 4 }]),
		);

		const result = await call({
			url: `${tls ? "https" : "http"}://api.test:${relay.port}`,
			tls: trustCa(),
			body: { type: "text", value: "abc" },
			response: diagnostic,
		});
		const { port: localPort, ...bytes } = wire;
		expect(result.connection).toEqual({
			proxy: null,
			httpVersion: "1.1",
			ipVersion: "4",
			remoteAddress: "127.0.0.1",
			remotePort: relay.port,
			localAddress: "127.0.0.1",
			localPort,
		});
		expect(result.transfer).toMatchObject(bytes);
		expect(result.timing.dnsMs).toBeGreaterThan(50);
		expect(result.timing.connectMs).toBeGreaterThanOrEqual(0);
		expect(result.timing.firstByteMs).toBeGreaterThan(
			result.timing.dnsMs + result.timing.connectMs + (result.timing.tlsMs ?? 0),
		);
		if (!tls) return expect([result.tls, result.timing.tlsMs]).toEqual([null, null]);

		const { validFromDate, validToDate } = new X509Certificate(serverIdentity.cert);
		expect(result.timing.tlsMs).toBeGreaterThan(60);
		expect(result.tls).toEqual({
			protocol: saw.protocol,
			cipher: saw.cipher,
			verified: true,
			certificate: {
				subject: "CN=localhost",
				issuer: "CN=Test CA",
				altNames: ["localhost", "api.test", "127.0.0.1", "0:0:0:0:0:0:0:1"],
				validFrom: validFromDate.toISOString(),
				validTo: validToDate.toISOString(),
			},
		});
	});

	test("give HTTP/1.0 as it is, and no DNS time for an address", async () => {
		const server = await startRawServer("HTTP/1.0 200 OK\r\n\r\n");
		const result = await call({ url: server.url, response: diagnostic });
		expect(result).toMatchObject({
			connection: { httpVersion: "1.0" },
			timing: { dnsMs: null },
			transfer: { wireBytesReceived: 19 },
		});
	});
});
