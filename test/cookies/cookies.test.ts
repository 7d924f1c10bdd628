import { lstatSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { formatCookieFile, readCookieFile } from "../../cookies/netscape-file.ts";
import { closedPortUrl, redirecting, reply, startRawServer, startServer } from "../../test-server.ts";
import { call, cwd, failure, pairs, property, read, refusal, utf16, write } from "../support/harness.ts";
import { curl } from "../support/pi.ts";
import { modeOf, needs, symlink } from "../support/system.ts";

const jar = { file: "jar", jarPath: "jar" };
const line = (name, value, expires = 0) => `127.0.0.1\tFALSE\t/\tFALSE\t${expires}\t${name}\t${value}\n`;
const stored = (name = "jar") =>
	readCookieFile(join(cwd, name))
		.map((cookie) => `${cookie.name}=${cookie.value}`)
		.sort();
const setting = (server, ...cookies) =>
	`${server.url}/?${new URLSearchParams(cookies.map((cookie) => ["cookie", cookie]))}`;

describe("rules", () => {
	test.each([
		["a=1", "www.shop.test/x/y", "www.shop.test/x/z", "a=1"],
		["a=1", "www.shop.test/x/y", "www.shop.test/xy", undefined],
		["a=1", "shop.test/", "www.shop.test/", undefined],
		["a=1; Domain=.Shop.test", "www.shop.test/", "api.shop.test/", "a=1"],
		["a=1; Domain=shop.test", "shop.test/", "myshop.test/", undefined],
		["a=1; Domain=other.test", "shop.test/", "other.test/", undefined],
		["a=1; Domain=co.uk", "one.co.uk/", "two.co.uk/", undefined],
		["a=1; Secure", "shop.test/", "shop.test/", undefined],
		["a=1; Secure", "localhost/", "localhost/", "a=1"],
		["a=1; Secure", "127.0.0.1/", "127.0.0.1/", "a=1"],
		["a=1", "[::1]/", "[::1]/", "a=1"],
		["a=1; Domain=localhost", "localhost/", "localhost/", "a=1"],
		["a=1; Domain=127.0.0.1", "127.0.0.1/", "127.0.0.1/", "a=1"],
		["a=1", "a+b.test/", "a+b.test/", "a=1"],
		["a=1", "intranet/", "intranet/", "a=1"],
		["__Host-a=1; Secure; Path=/x", "localhost/", "localhost/x", undefined],
		["a=1; Max-Age=0", "shop.test/", "shop.test/", undefined],
		["a=1; Expires=Thu, 01 Jan 1970 00:00:00 GMT", "shop.test/", "shop.test/", undefined],
		["a=1; Max-Age=60; Expires=Thu, 01 Jan 1970 00:00:00 GMT", "shop.test/", "shop.test/", "a=1"],
		["a=; HttpOnly", "shop.test/", "shop.test/", "a="],
		["a=caf\xc3\xa9 \xe9", "shop.test/", "shop.test/", "a=caf\xc3\xa9 \xe9"],
		["a=1; Path=/\tTRUE\t0\tforged", "shop.test/", "shop.test/", undefined],
		["a=1", "shop.test/caf%C3%A9/x", "shop.test/caf%C3%A9/y", "a=1"],
		["a=1; Domain=intranet", "intranet/", "intranet/", "a=1"],
		["a=1; Domain=intranet", "intranet/", "wiki.intranet/", undefined],
		["a=1; Domain=github.io", "github.io/", "github.io/", "a=1"],
		["a=1; Domain=github.io", "github.io/", "me.github.io/", undefined],
		["a=1; Domain=amazonaws.com", "me.s3.amazonaws.com/", "you.s3.amazonaws.com/", undefined],
		["a=1; Domain=localhost", "app.localhost/", "api.localhost/", "a=1"],
		["a=1; Domain=0.0.1", "127.0.0.1/", "127.0.0.1/", undefined],
		["a=1; Domain=", "shop.test/", "shop.test/", "a=1"],
		["a=1; Path=/x; path=/", "shop.test/", "shop.test/", "a=1"],
		["a=1; Max-Age=0; Max-Age=soon", "shop.test/", "shop.test/", undefined],
		["a=1; Expires=never", "shop.test/", "shop.test/", "a=1"],
		["__Host-a=1; Secure; Path=/", "localhost/", "localhost/", "__Host-a=1"],
		["__Host-a=1; Secure", "localhost/", "localhost/", undefined],
		["__HOST-a=1; Secure; Path=/; Domain=localhost", "localhost/", "localhost/", undefined],
		["__secure-a=1", "localhost/", "localhost/", undefined],
		["token", "shop.test/", "shop.test/", undefined],
		["=", "shop.test/", "shop.test/", undefined],
		["=__Host-a", "shop.test/", "shop.test/", undefined],
		["=a=1", "shop.test/", "shop.test/", undefined],
		["a=1", "shop.test/100%/x", "shop.test/100%/y", "a=1"],
	])("%j from %s, then %s, sends %j", async (cookie, from, to, expected) => {
		const server = await startServer(reply(Buffer.alloc(0), { "set-cookie": cookie }));
		// Every name leads to this server, and none is looked up.
		const connection = { connectTo: [{ host: "*", toHost: "127.0.0.1", toPort: server.port }] };
		for (const url of [from, to]) await call({ url: `http://${url}`, cookies: jar, connection });
		expect(server.requests[1].headers.cookie).toBe(expected);
	});

	const toServer = (server) => ({ connectTo: [{ host: "*", toHost: "127.0.0.1", toPort: server.port }] });
	const secureLine = (name) => `.shop.test\tTRUE\t/\tTRUE\t0\t${name}\tsafe\n`;
	const many = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}${index}=1`);
	async function receive(url, cookies) {
		const server = await startServer(reply("", { "set-cookie": cookies }));
		await call({ url, cookies: jar, connection: toServer(server) });
		return readCookieFile(join(cwd, "jar"));
	}

	test("a name and value may have 4,096 bytes together", async () => {
		const kept = await receive("http://shop.test", [`a=${"x".repeat(4095)}`, `b=${"x".repeat(4096)}`]);
		expect(kept.map(({ name }) => name)).toEqual(["a"]);
	});

	test("an attribute of over 1,024 bytes is ignored", async () => {
		expect(await receive("http://shop.test", [`a=1; Path=/${"x".repeat(1024)}`])).toMatchObject([{ path: "/" }]);
	});

	test.each(["Max-Age=99999999999999999999", "Expires=Fri, 31 Dec 9999 23:59:59 GMT"])(
		"%s means 400 days",
		async (life) => {
			const [{ expires }] = await receive("http://shop.test", [`a=1; ${life}`]);
			expect(Math.round((expires - Date.now() / 1000) / 86_400)).toBe(400);
		},
	);

	test.each(["id=evil", "id=evil; Domain=shop.test", "id=evil; Path=/deep", "id=; Domain=shop.test; Max-Age=0"])(
		"%j from plain http leaves a Secure cookie alone",
		async (cookie) => {
			write("jar", secureLine("id"));
			await receive("http://www.shop.test", [cookie, "other=1"]);
			expect(stored()).toEqual(["id=safe", "other=1"]);
		},
	);

	test("a site keeps its newest 180 cookies, and cannot push out a Secure one or another site's", async () => {
		write("jar", secureLine("id") + line("other", 1));
		await receive("http://one.shop.test", many("a", 150));
		await receive("http://two.shop.test", many("b", 150));
		expect(stored()).toEqual(["id=safe", "other=1", ...many("a", 150).slice(-29), ...many("b", 150)].sort());
	});

	test("a jar that is over that limit stays whole", async () => {
		write("jar", Array.from({ length: 300 }, (_, index) => line(`a${index}`, 0)).join(""));
		expect(await receive("http://127.0.0.1", ["a7=1"])).toHaveLength(300);
	});

	test("a cookie with a control character is ignored", async () => {
		const server = await startRawServer("HTTP/1.1 200 OK\r\nSet-Cookie: a=1\x012\r\nSet-Cookie: b=2\r\n\r\n");
		await call({ url: server.url, cookies: jar });
		expect(stored()).toEqual(["b=2"]);
	});

	test("longer paths come first, and the caller's own last, on one line", async () => {
		const server = await startServer();
		write("jar", line("short", 1) + line("long", 2).replace("/", "/a") + line("old", 3, 1));
		await call({
			url: `${server.url}/a`,
			cookies: { file: "jar", value: "own=4" },
			headers: pairs(["Cookie", "header=5"]),
		});
		expect(server.requests[0].lines.filter(([name]) => /cookie/i.test(name))).toEqual([
			["Cookie", "long=2; short=1; header=5; own=4"],
		]);
	});

	test("a Secure cookie stays off plain http", async () => {
		const server = await startServer();
		const jar = write("jar", "api.test\tFALSE\t/\tTRUE\t0\tsecure\t1\napi.test\tFALSE\t/\tFALSE\t0\tplain\t2\n");
		const connection = { resolve: [{ host: "api.test", address: "127.0.0.1" }] };
		await call({ url: `http://api.test:${server.port}`, cookies: { file: jar }, connection });
		expect(server.requests[0].headers.cookie).toBe("plain=2");
	});
});

describe("write-back", () => {
	test("is private, keeps a link, and jarPath alone sends nothing", async () => {
		const server = await startServer(redirecting);
		symlink(write("real", line("kept", 1) + line("gone", 1)), join(cwd, "jar"));
		await call({ url: setting(server, "new=2", "gone=; Max-Age=0"), cookies: { jarPath: "jar" } });
		expect(server.requests[0].headers.cookie).toBeUndefined();
		expect(stored("real")).toEqual(["kept=1", "new=2"]);
		expect([lstatSync(join(cwd, "jar")).isSymbolicLink(), modeOf(join(cwd, "real"))]).toEqual([true, 0o600]);
	});

	test("adds the cookies of a file at another path, which it leaves alone", async () => {
		const server = await startServer(redirecting);
		await call({ url: setting(server, "b=2"), cookies: { file: write("in", line("a", 1)), jarPath: "new/out" } });
		expect([stored("new/out"), read("in")]).toEqual([["a=1", "b=2"], line("a", 1)]);
	});

	test("from another file does not undo what a parallel call has refreshed", async () => {
		const cookies = { file: write("seed", line("id", "old")), jarPath: "jar" };
		const fast = await startServer(redirecting);
		const slow = await startServer((_request, response) =>
			call({ url: setting(fast, "id=new"), cookies }).then(() => response.end()),
		);
		await call({ url: slow.url, cookies });
		expect(stored()).toEqual(["id=new"]);
	});

	test("happens when a later hop fails", async () => {
		const server = await startServer(redirecting);
		await failure({ url: `${setting(server, "a=1")}&to=${await closedPortUrl()}`, cookies: jar });
		expect(stored()).toEqual(["a=1"]);
	});

	test("loses nothing, and revives nothing, among parallel calls", async () => {
		const server = await startServer(redirecting);
		write("jar", line("gone", 1));
		const cookies = Array.from({ length: 20 }, (_, index) => `c${index}=1`);
		await Promise.all(
			["gone=; Max-Age=0", ...cookies].map((cookie) => call({ url: setting(server, cookie), cookies: jar })),
		);
		expect(stored()).toEqual(cookies.sort());
	});

	test("is refused before sending when the path holds something else", async () => {
		const server = await startServer();
		expect((await refusal({ url: server.url, cookies: { jarPath: write("notes", "my notes") } })).code).toBe(
			"HTTP_INVALID_COOKIES",
		);
		expect(read("notes")).toBe("my notes");
	});

	test("is left out if the call read the jar and got no cookie", async () => {
		write("jar", "# my comment\n");
		await call({ url: (await startServer()).url, cookies: jar });
		expect(read("jar")).toBe("# my comment\n");
	});

	test("that fails after the request still gives the response", async () => {
		const server = await startServer((_request, response) =>
			response.setHeader("set-cookie", "a=1").end(write("jar", "my notes")),
		);
		expect(await failure({ url: server.url, cookies: jar })).toMatchObject({
			code: "HTTP_INVALID_COOKIES",
			response: { body: { content: "jar" } },
		});
		expect(read("jar")).toBe("my notes");
	});
});

describe("a file as people save it", () => {
	const clean = `# Netscape HTTP Cookie File\n${line("a", 1, 4_102_444_800)}#HttpOnly_${line("b", "")}`;

	test.each([
		["clean", clean],
		["with a BOM", `\ufeff${clean.split("File\n")[1]}`],
		["as UTF-16", utf16(clean)],
		["with CRLF and blank lines", clean.replaceAll("\n", "\r\n \r\n")],
		["in lower case", clean.replaceAll("FALSE", "false")],
		["with a fractional expiry", clean.replace("4102444800", "4102444800.25")],
		["with trailing space trimmed", clean.trimEnd()],
		["with a tab after each line", clean.replaceAll("\n", "\t\n")],
	])("%s reads the same", async (_title, content) => {
		const server = await startServer();
		await call({ url: server.url, cookies: { file: write("jar", content) } });
		expect(server.requests[0].headers.cookie).toBe("a=1; b=");
	});

	test.each([
		[clean.replaceAll("\t", "  "), /line 2 has spaces/],
		['[\n{"name":"a"}]', /line 1 is JSON/],
		["session=hidden; b=2", /line 1 .*cookies.value/],
		[clean.replace("4102444800", "2100-01-01"), /line 2 .*expiry/],
		[clean.replace("127.0.0.1", "http://127.0.0.1"), /line 2 needs a host/],
		['#LWP-Cookies-2.0\nSet-Cookie3: a=hidden; path="/"', /line 2 is in LWP format/],
	])("%j is refused with its line and cause", async (content, cause) => {
		const { message } = await refusal({ url: "http://127.0.0.1:1", cookies: { file: write("jar", content) } });
		expect(message).toMatch(cause);
		expect(message).not.toContain("hidden");
	});
});

describe("a file as other tools write it", () => {
	const readLine = (text) => readCookieFile(join(cwd, write("jar", text)))[0];

	test.each([
		["", 0],
		["-1", 0],
		["1900000000", 1_900_000_000],
		["1900000000123", 1_900_000_000],
		["1900000000123456", 1_900_000_000],
		["13544473600123456", 1_900_000_000],
		["1.9E+09", 1_900_000_000],
		["253402300799", 253_402_300_799],
		["9223372036854775807", Number.MAX_SAFE_INTEGER],
	])("has the expiry %j for %i", (expiry, seconds) => {
		expect(readLine(line("a", 1, expiry)).expires).toBe(seconds);
	});

	test.each([
		["127.0.0.1:8080", "127.0.0.1"],
		[".Shop.test:8443", "shop.test"],
		["localhost.local", "localhost"],
		["..shop.test", "shop.test"],
		["printer.local", "printer.local"],
		["[::1].local", "::1"],
		["[::1]:8080", "::1"],
	])("has the host %s for %s", (host, domain) => {
		expect(readLine(line("a", 1).replace("127.0.0.1", host)).domain).toBe(domain);
	});
});

test("jars go both ways with curl", async () => {
	needs("curl");
	const server = await startServer(redirecting);
	const url = setting(server, "a=1; HttpOnly", "empty=", "b=x y; Max-Age=3600", "deep=1; Path=/deep");
	await curl(["-c", "theirs", url], cwd);
	await call({ url, cookies: { jarPath: "ours" } });
	await curl(["-b", "ours", server.url], cwd);
	await call({ url: server.url, cookies: { file: "theirs" } });
	for (const { headers } of server.requests.slice(2))
		expect(headers.cookie.split("; ").sort()).toEqual(["a=1", "b=x y", "empty="]);
	const lines = (name) =>
		read(name)
			.match(/.*\t.*/g)
			.map((text) => text.replace(/\d{10}/, "later"))
			.sort();
	expect(lines("ours")).toEqual(lines("theirs"));
});

test("any jar that is written reads back the same", async () => {
	const bytes = fc
		.string({ unit: fc.constantFrom(...'a#="\\ ,\xe9\xa0\x85\xff') })
		.map((text) => text.replace(/^ +| +$/g, ""));
	const cookie = fc.record({
		domain: fc.constantFrom("a.test", "127.0.0.1", "::1", "my_host"),
		includeSubdomains: fc.boolean(),
		path: bytes.map((text) => `/${text}`),
		secure: fc.boolean(),
		httpOnly: fc.boolean(),
		expires: fc.maxSafeNat(),
		name: bytes.filter(Boolean),
		value: bytes,
	});
	const holds = (cookies) => {
		expect(readCookieFile(join(cwd, write("jar", formatCookieFile(cookies))))).toEqual(cookies);
	};
	await fc.assert(fc.property(fc.array(cookie), holds), property(200));
});

test("a cookie with no name stays out of the jar, so that curl sends only the others", async () => {
	needs("curl");
	const server = await startServer(reply("", { "set-cookie": ["HttpOnly", "a=1"] }));
	await call({ url: server.url, cookies: jar });
	await curl(["-b", "jar", server.url], cwd);
	expect(server.requests[1].headers.cookie).toBe("a=1");
});

test("a cookie with no name is still sent within a session", async () => {
	const server = await startServer(reply("", { "set-cookie": "token" }));
	for (const url of [server.url, "/"]) await call({ url, session: "s" });
	expect(server.requests[1].headers.cookie).toBe("token");
});
