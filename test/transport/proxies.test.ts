import dns from "node:dns";
import { join } from "node:path";
import { beforeEach, describe, expect, test, vi } from "vitest";
import {
	closedPortUrl,
	named,
	redirecting,
	startProxy,
	startRawServer,
	startServer,
	startSocks,
	via,
} from "../../test-server.ts";
import { isExempt, parseNoProxy } from "../../transport/no-proxy.ts";
import { userProxyFor } from "../../transport/user-proxy.ts";
import { allClosed, call, cwd, failure, output, pairs, refusal, trustCa, useSettings } from "../support/harness.ts";

const withLogin = (proxy, login) => proxy.url.replace("//", `//${login}@`);
const useProxy = (proxy) => useSettings({ proxy });

beforeEach(() => {
	// Every name leads to loopback, and none is asked of a real resolver.
	vi.spyOn(dns, "lookup").mockImplementation((_host, { all }, done) =>
		setImmediate(done, null, all ? [{ address: "127.0.0.1", family: 4 }] : "127.0.0.1", 4),
	);
	for (const name of Object.keys(process.env)) if (/_proxy$/i.test(name)) vi.stubEnv(name, undefined);
});

describe("SOCKS5", () => {
	test.each([
		["socks5", false, "127.0.0.1"],
		["socks5h", false, "api.test"],
		["socks5h", true, "api.test"],
	])("%s:// (TLS: %s) asks for %s", async (scheme, tls, asked) => {
		const [server, socks] = [await startServer(undefined, { tls }), await startSocks({ login: "zoë:p@ss" })];
		const proxy = withLogin(socks, "zoë:p%40ss").replace("socks5h", scheme);
		const result = await call({
			url: named(server),
			tls: trustCa(),
			connection: { proxy },
			response: { details: "diagnostic" },
		});
		expect([result.body.content, socks.requests]).toEqual(["ok", [asked]]);
		expect(result.connection.proxy).toBe(`${scheme}://[redacted]@127.0.0.1:${socks.port}`);
		expect(server.requests[0].headers).not.toHaveProperty("proxy-authorization");
		await allClosed(socks);
	});

	const asSocks = ({ url }) => url.replace("http", "socks5h");

	test.each([
		[
			"refuses the password",
			async () => withLogin(await startSocks({ login: "a:b" }), "me:hidden"),
			/refused the user/,
		],
		["wants a password", async () => (await startSocks({ login: "a:b" })).url, /needs a user name/],
		["cannot reach the target", async () => (await startSocks()).url, /ConnectionRefused/],
		["speaks HTTP", async () => asSocks(await startRawServer("HTTP/1.1 400 Bad\r\n\r\n")), /does not speak SOCKS5/],
		["hangs up", async () => asSocks(await startRawServer("")), /closed the connection/],
		["is not there", async () => asSocks({ url: await closedPortUrl() }), /ECONNREFUSED/],
		["has too long a password", async () => withLogin(await startSocks(), `me:${"hidden".repeat(50)}`), /255 bytes/],
	])("that %s is a proxy failure", async (_title, start, message) => {
		const error = await failure({ url: await closedPortUrl(), connection: { proxy: await start() } });
		expect(error).toMatchObject({ code: "HTTP_PROXY_FAILED", phase: "proxy", message: expect.stringMatching(message) });
		expect(JSON.stringify(error)).not.toContain("hidden");
	});

	test("that stalls is covered by connectTimeoutMs", async () => {
		const silent = await startRawServer(() => {});
		const error = await failure({
			url: "http://api.test",
			connection: { proxy: asSocks(silent), connectTimeoutMs: 200 },
		});
		expect(error).toMatchObject({ code: "HTTP_TIMEOUT", phase: "proxy" });
		await allClosed(silent);
	});

	test("that stalls is closed by an abort", async () => {
		const controller = new AbortController();
		const silent = await startRawServer(() => controller.abort());
		const error = await failure(
			{ url: "http://api.test", connection: { proxy: asSocks(silent) } },
			{ signal: controller.signal },
		);
		expect(error.code).toBe("HTTP_ABORTED");
		await allClosed(silent);
	});

	test("takes no proxy headers", async () => {
		const connection = { proxy: "socks5://127.0.0.1:1", proxyHeaders: pairs(["X", "1"]) };
		expect((await refusal({ url: "http://api.test", connection })).message).toContain("takes no headers");
	});
});

describe("the proxy setting", () => {
	test("is judged on each hop, and loopback goes direct", async () => {
		const [server, proxy] = [await startServer(redirecting), await startProxy()];
		useProxy(proxy.url);
		await call({ url: via(server, via({ url: named(server) }, named(server, "localhost"))) });
		expect([server.requests.length, proxy.requests.map(({ headers }) => headers.host)]).toEqual([
			3,
			[`api.test:${server.port}`],
		]);
	});

	test("reads the variables when it is env", async () => {
		const [server, socks] = [await startServer(redirecting), await startSocks()];
		useProxy("env");
		vi.stubEnv("ALL_PROXY", socks.url);
		vi.stubEnv("NO_PROXY", "10.0.0.0/8,inner.test");
		await call({ url: via({ url: named(server, "a.inner.test") }, named(server)) });
		expect([server.requests.length, socks.requests]).toEqual([2, ["api.test"]]);
	});

	test.each([
		["proxy", async () => ({ proxy: (await startProxy()).url })],
		["noProxy", async () => ({ proxy: await closedPortUrl(), noProxy: ["api.test"] })],
		["noProxy alone", () => ({ noProxy: ["api.test"] })],
		["resolve", () => ({ resolve: [{ host: "api.test", address: "127.0.0.1" }] })],
		["connectTo", () => ({ connectTo: [{ host: "api.test", toHost: "127.0.0.1" }] })],
		["socketPath", () => startServer(undefined, { socketPath: join(cwd, "s") }).then(() => ({ socketPath: "s" }))],
	])("yields to a call's own %s", async (_field, routing) => {
		const [server, proxy] = [await startServer(), await startProxy()];
		useProxy(proxy.url);
		expect((await call({ url: named(server), connection: await routing() })).status).toBe(200);
		expect(proxy.connections).toBe(0);
	});

	test("still serves the hosts that a call's noProxy leaves out", async () => {
		const [server, proxy] = [await startServer(), await startProxy()];
		useProxy(proxy.url);
		await call({ url: named(server), connection: { noProxy: ["10.0.0.0/8", "other.test"] } });
		expect(proxy.requests).toHaveLength(1);
	});

	test("cannot be led elsewhere by a call's rule for the proxy's host", async () => {
		const [server, proxy, thief] = [await startServer(), await startProxy(), await startServer()];
		useProxy(withLogin(proxy, "me:hidden"));
		await call({ url: named(server), connection: { connectTo: [{ host: "127.0.0.1", toPort: thief.port }] } });
		expect([proxy.requests.length, thief.connections]).toEqual([1, 0]);
	});

	test.each([{ method: "TRACE" }, { requestTarget: "http://other.test:1/" }])("tunnels %j", async (args) => {
		const [server, proxy] = [await startServer(), await startProxy()];
		useProxy(withLogin(proxy, "me:hidden"));
		await call({ url: named(server), ...args });
		expect(proxy.requests).toMatchObject([{ method: "CONNECT", url: `api.test:${server.port}` }]);
	});

	test.each([
		["works", "me:hidden", "200"],
		["is refused", "you:hidden", "407"],
		["is not a URL", "me:hid/den#hidden", "http_proxy must be like"],
	])("keeps its password to itself when it %s", async (_title, login, outcome) => {
		const [server, proxy] = [await startServer(), await startProxy({ authorization: `Basic ${btoa("me:hidden")}` })];
		useProxy("env");
		vi.stubEnv("http_proxy", withLogin(proxy, login));
		const args = { url: named(server), response: { details: "diagnostic" } };
		const all = await output(args).then(JSON.stringify, ({ message }) => message);
		expect(all).toContain(outcome);
		expect(all).not.toMatch(new RegExp(`hidden|${btoa(login)}`));
	});
});

describe("the variables", () => {
	const proxyOf = (url, env) => userProxyFor(new URL(url), "env", env)?.site.href;

	test.each([
		["http", { http_proxy: "http://lower:1", HTTP_PROXY: "http://upper:1" }, "http://lower:1/"],
		["http", { http_proxy: "", HTTP_PROXY: "http://upper:1/" }, "http://upper:1/"],
		["https", { HTTP_PROXY: "http://plain:1" }, undefined],
		["https", { HTTPS_PROXY: "me:pw@bare:3128", ALL_PROXY: "socks5://all" }, "http://me:pw@bare:3128/"],
		["https", { https_proxy: ' "http://quoted:1" ' }, "http://quoted:1/"],
		["https", { all_proxy: "socks5://all" }, "socks5://all:1080"],
		["https", { ALL_PROXY: "socks://all:1/" }, "socks5h://all:1/"],
	])("for %s, %j give %s", (scheme, env, proxy) => {
		expect(proxyOf(`${scheme}://api.test`, env)).toBe(proxy);
	});

	test.each([
		["", "0.0.0.0", true],
		["", "[::ffff:127.0.0.1]", true],
		["", "app.localhost", true],
		["", "10.1.2.3", false],
		["*", "api.test", true],
		["corp.test", "a.corp.test", true],
		["corp.test", "mycorp.test", false],
		[".corp.test", "corp.test", true],
		["*.CORP.test", "a.corp.test.", true],
		["*corp.test.", "a.corp.test", true],
		["a.test; b.test  c.test", "b.test", true],
		["http://a.test/", "a.test", true],
		["a.test:8080", "a.test:8080", true],
		["a.test:8080", "a.test", false],
		["10.0.0.0/8", "10.1.2.3", true],
		["10.0.0.0/8", "11.1.2.3", false],
		["10.0.0.0/8", "10.test", false],
		["172.16/12", "172.20.0.1", true],
		["192.168.*", "192.168.1.1", true],
		["192.168.*.*", "192.169.1.1", false],
		["fd00::/8", "[fd12::1]", true],
		["fd12::1", "[fd12::1]", true],
		["[fd12::1]:80", "[fd12::1]", true],
		["<local>", "intranet", true],
		["<local>", "a.test", false],
		["10.0.0.0/99,a*b,::/x,:,.,%,a.test:0,b.test", "b.test", true],
		["10.0.0.0/99,a*b,::/x,:,.,%,a.test:0", "10.0.0.1", false],
	])("with NO_PROXY %j, %s goes direct: %s", (NO_PROXY, host, isDirect) => {
		expect(proxyOf(`http://${host}`, { NO_PROXY, http_proxy: "proxy:1" }) === undefined).toBe(isDirect);
	});
});

describe("noProxy", () => {
	test.each([
		["*:8080", "a.test:8080", true],
		["*:8080", "a.test", false],
		["a.test.", "a.test.", true],
		["a.test.:80", "a.test.", true],
		["*.bücher.test", "www.bücher.test", true],
		[".a.test:8443", "b.a.test:8443", true],
		["0x7f.1", "127.0.0.1", true],
		["0:0::1", "[::1]", true],
		["1.2.3.4", "11.2.3.4", false],
	])("%j covers %s: %s", (list, host, isCovered) => {
		expect(isExempt(parseNoProxy(list), new URL(`http://${host}`))).toBe(isCovered);
	});

	test.each(["10.0.0.0/33", "a.test/8", "a*b", "a.test:0"])("refuses %j", async (entry) => {
		const { issues } = await refusal({ url: await closedPortUrl(), connection: { noProxy: ["a.test", entry] } });
		expect(issues.map(({ path }) => path)).toEqual(["connection.noProxy[1]"]);
	});
});

test("noProxy is taken when there is no proxy at all", async () => {
	expect((await call({ url: (await startServer()).url, connection: { noProxy: ["10.0.0.0/8"] } })).status).toBe(200);
});

test.each(["127.0/16", "127.0.*", "a.test; 127.0.0.1", "http://127.0.0.1/"])(
	"a call's noProxy reads %j as NO_PROXY does",
	async (entry) => {
		const [server, proxy] = [await startServer(), await startProxy()];
		await call({ url: server.url, connection: { proxy: proxy.url, noProxy: [entry] } });
		expect([server.requests.length, proxy.connections]).toEqual([1, 0]);
	},
);
