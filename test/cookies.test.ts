import { lstatSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { formatCookieFile, readCookieFile } from "../cookies/netscape-file.ts";
import { closedPortUrl, redirecting, reply, startServer } from "../test-server.ts";
import { call, cwd, failure, pairs, property, read, refusal, utf16, write } from "./support/harness.ts";
import { curl } from "./support/pi.ts";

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
		["a=1", "shop.test/100%/x", "shop.test/100%/y", "a=1"],
	])("%j from %s, then %s, sends %j", async (cookie, from, to, expected) => {
		const server = await startServer(reply(Buffer.alloc(0), { "set-cookie": cookie }));
		// Every name leads to this server, and none is looked up.
		const connection = { connectTo: [{ host: "*", toHost: "127.0.0.1", toPort: server.port }] };
		for (const url of [from, to]) await call({ url: `http://${url}`, cookies: jar, connection });
		expect(server.requests[1].headers.cookie).toBe(expected);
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
});

describe("write-back", () => {
	test("is private, keeps a link, and jarPath alone sends nothing", async () => {
		const server = await startServer(redirecting);
		symlinkSync(write("real", line("kept", 1) + line("gone", 1)), join(cwd, "jar"));
		await call({ url: setting(server, "new=2", "gone=; Max-Age=0"), cookies: { jarPath: "jar" } });
		expect(server.requests[0].headers.cookie).toBeUndefined();
		expect(stored("real")).toEqual(["kept=1", "new=2"]);
		expect([lstatSync(join(cwd, "jar")).isSymbolicLink(), statSync(join(cwd, "real")).mode & 0o777]).toEqual([
			true,
			0o600,
		]);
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

	test("that fails after the request still gives the response", async () => {
		const server = await startServer((_request, response) => response.end(write("jar", "my notes")));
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
		[clean.replace("127.0.0.1", "127.0.0.1:80"), /line 2 .*no port/],
	])("%j is refused with its line and cause", async (content, cause) => {
		const { message } = await refusal({ url: "http://127.0.0.1:1", cookies: { file: write("jar", content) } });
		expect(message).toMatch(cause);
		expect(message).not.toContain("hidden");
	});
});

test("jars go both ways with curl", async () => {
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
		name: bytes,
		value: bytes,
	});
	const holds = (cookies) => {
		expect(readCookieFile(join(cwd, write("jar", formatCookieFile(cookies))))).toEqual(cookies);
	};
	await fc.assert(fc.property(fc.array(cookie), holds), property(200));
});
