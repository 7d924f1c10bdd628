import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { redirecting, startProxy, startRawServer, startServer } from "../../test-server.ts";
import { ca, clientIdentity } from "../support/certificates.ts";
import { call, cwd, failure, pairs, trustCa, write } from "../support/harness.ts";
import { curl } from "../support/pi.ts";

// Each row is sent by the real curl and by the tool, and what arrives on every hop must be the same. In a row, $A and $B
// are two http origins, $S is an https one, $P is a proxy, and #A, #B and #S are their ports.
// A row is: the URL, curl's arguments, the tool's arguments, and any intended difference with its reason.

const header = (...entries) => ({ headers: pairs(...entries) });
const text = (value) => ({ body: { type: "text", value } });
const form = (...entries) => ({ body: { type: "form", entries: pairs(...entries) } });
const parts = (...list) => ({ body: { type: "multipart", parts: list } });
const field = (name, value, more) => ({ name, content: { type: "text", value }, ...more });
const file = (name, path, more) => ({ name, content: { type: "file", path }, ...more });
const basic = { auth: { type: "basic", username: "zoë", password: "a:b" } };
const tls = { caFile: "ca.pem" };
const CA = ["--cacert", "ca.pem"];

/** Gives curl's hops as the tool is meant to send them. */
const differs = (reason, hop, change) => ({
	reason,
	apply: (hops) => hops.with(hop, { ...hops[hop], ...change(hops[hop]) }),
});
const withHeader = (name, value) => (hop) => ({ headers: { ...hop.headers, [name]: value && [value] } });
const typedAs = (type) =>
	differs("curl calls any -d body a form; the tool names what it is", 0, withHeader("content-type", type));

const ROWS = [
	// Targets
	["$A", [], {}],
	["$A/a/b?x=1&x=2#fragment", [], {}],
	["$A/s?sig=a%2Fb%3d+c&q='x'&list=[1]|{2}", [], {}],
	["$A/a/./b/../c", [], {}],
	["$A/a/../../etc", ["--path-as-is"], { pathAsIs: true }],
	["$A/a/%2e%2e/b//c", [], {}],
	["$A/a\\b", [], {}],
	["$A/x?", [], {}],
	["$A/x?a=1", ["-G", "--data-urlencode", "q=a&b%c"], { query: pairs(["q", "a&b%c"]) }],
	[
		"$A/x",
		["-G", "--data-urlencode", "q=a b"],
		{ query: pairs(["q", "a b"]) },
		differs("%20 is a space to every server, and + only to form parsers", 0, () => ({ target: "/x?q=a%20b" })),
	],
	["$A/x", ["--request-target", "/other?a=../b"], { requestTarget: "/other?a=../b" }],
	["$A/x", ["--request-target", "http://api.test/y"], { requestTarget: "http://api.test/y" }],
	// Methods and headers
	["$A", ["-I"], { method: "HEAD" }],
	["$A", ["-X", "DELETE"], { method: "delete" }],
	[
		"$A",
		["-X", "OPTIONS", "-H", "Origin: http://a.test"],
		{ method: "OPTIONS", ...header(["Origin", "http://a.test"]) },
	],
	["$A", ["-X", "PURGE"], { method: "PURGE" }],
	[
		"$A",
		["-X", "POST"],
		{ method: "POST" },
		differs("some servers answer 411 to a POST with no length", 0, withHeader("content-length", "0")),
	],
	["$A", ["-H", "X-A: 1", "-H", "X-B: 2", "-H", "X-A: 3"], header(["X-A", "1"], ["X-B", "2"], ["X-A", "3"])],
	["$A", ["-H", "X-Name: café 文"], header(["X-Name", "café 文"])],
	["$A", ["-H", "X-Empty;"], header(["X-Empty", ""])],
	[
		"$A",
		["-H", "Accept: text/csv", "-A", "mine", "-e", "http://a.test/"],
		header(["Accept", "text/csv"], ["User-Agent", "mine"], ["Referer", "http://a.test/"]),
	],
	["$A", ["-H", "Host: virtual.test"], header(["Host", "virtual.test"])],
	["$A", ["-H", 'If-None-Match: "a"'], header(["If-None-Match", '"a"'])],
	["$A", ["-r", "0-99"], { transfer: { range: "0-99" } }],
	["$A", ["-r", "100-"], { transfer: { range: "100-" } }],
	["$A", ["-r", "-50"], { transfer: { range: "-50" } }],
	// Bodies
	["$A", ["--data-raw", "@a $b\r\né"], text("@a $b\r\né"), typedAs("text/plain; charset=utf-8")],
	[
		"$A",
		["--data-raw", "<a/>", "-H", "Content-Type: text/xml"],
		{ ...text("<a/>"), ...header(["Content-Type", "text/xml"]) },
	],
	[
		"$A",
		["--data-raw", '{"a":[1,null]}', "-H", "Content-Type: application/json"],
		{ body: { type: "json", value: { a: [1, null] } } },
	],
	["$A", ["-d", "a=1", "-d", "a=2"], form(["a", "1"], ["a", "2"])],
	["$A", ["--data-urlencode", "a=x&y=é"], form(["a", "x&y=é"])],
	["$A", ["-d", ""], form()],
	["$A", ["-X", "PATCH", "-d", "a=1"], { method: "PATCH", ...form(["a", "1"]) }],
	["$A", ["-X", "DELETE", "-d", "a=1"], { method: "DELETE", ...form(["a", "1"]) }],
	[
		"$A",
		["--data-binary", "@small.bin"],
		{ body: { type: "base64", value: "AAEC/w==" } },
		typedAs("application/octet-stream"),
	],
	[
		"$A/up",
		["-T", "large.bin"],
		{ method: "PUT", body: { type: "file", path: "large.bin" } },
		differs("every body has a type", 0, withHeader("content-type", "application/octet-stream")),
	],
	["$A", ["-F", "a=1", "-F", "a=é"], parts(field("a", "1"), field("a", "é"))],
	["$A", ["-F", "f=@note.txt", "-F", "g=@large.bin"], parts(file("f", "note.txt"), file("g", "large.bin"))],
	[
		"$A",
		["-F", "f=@note.txt;type=x/y;filename=../文.txt"],
		parts(file("f", "note.txt", { contentType: "x/y", filename: "../文.txt" })),
	],
	["$A", ["-F", 'f=@small.bin;filename="a\\"b.png"'], parts(file("f", "small.bin", { filename: 'a"b.png' }))],
	["$A", ["-F", "a={};type=application/json"], parts(field("a", "{}", { contentType: "application/json" }))],
	["$A", ["-F", 'a=1;headers="X-Part: yes"'], parts(field("a", "1", { headers: pairs(["X-Part", "yes"]) }))],
	// Credentials
	["$A", ["-u", "zoë:a:b"], basic],
	["$A", ["--oauth2-bearer", "abc"], { auth: { type: "bearer", token: "abc" } }],
	["$A", ["-b", "a=1; b=2"], { cookies: { value: "a=1; b=2" } }],
	["$A/deep/x", ["-b", "jar"], { cookies: { file: "jar" } }],
	["$A", ["-b", "jar", "-b", "own=1"], { cookies: { file: "jar", value: "own=1" } }],
	["$A", ["-b", "jar", "-H", "Host: api.test"], { cookies: { file: "jar" }, ...header(["Host", "api.test"]) }],
	[
		"$A/?cookie=s=1&to=/next",
		["-b", "jar"],
		{ cookies: { file: "jar" } },
		differs("RFC 6265 puts the older cookie first", 1, withHeader("cookie", "root=1; s=1")),
	],
	// Redirects
	...[301, 302, 303, 307, 308].map((status) => [`$A/?status=${status}&to=/next`, ["-d", "a=1"], form(["a", "1"])]),
	["$A/?to=/next", ["--post302", "-d", "a=1"], { ...form(["a", "1"]), redirect: { preserveMethodOn: [302] } }],
	["$A/?status=303&to=/next", ["-I"], { method: "HEAD" }],
	["$A/?status=307&to=/next", ["-F", "g=@large.bin"], parts(file("g", "large.bin"))],
	["$A/a/b/c?to=../d%3Fe='f'", [], {}],
	["$A/?to=/next", ["--no-location"], { redirect: { mode: "manual" } }],
	["$A/?to=/next", ["-u", "zoë:a:b", "-r", "0-9"], { ...basic, transfer: { range: "0-9" } }],
	["$A/?to=$B/", ["-u", "zoë:a:b"], basic],
	["$A/?to=$B/", ["--location-trusted", "-u", "zoë:a:b"], { ...basic, redirect: { trusted: true } }],
	[
		"$A/?to=$B/",
		["-H", "X-Api-Key: k"],
		header(["X-Api-Key", "k"]),
		differs("an API key must not leak to another origin", 1, withHeader("x-api-key")),
	],
	[
		"$A/?to=/next",
		["-d", "a=1", "-H", "Content-Language: en"],
		{ ...form(["a", "1"]), ...header(["Content-Language", "en"]) },
		differs("Content-* headers go with their body", 1, withHeader("content-language")),
	],
	["$A/?to=$S/", CA, { tls }],
	// Connections
	["$S", ["-k"], { tls: { insecure: true } }],
	["$S", [...CA, "--cert", "client.pem"], { tls: { ...tls, clientCert: "client.pem", clientKey: "client.pem" } }],
	["$S", [...CA, "--http2", "-d", "a=1"], { tls, ...form(["a", "1"]), connection: { httpVersion: "2" } }],
	[
		"https://api.test:#S",
		[...CA, "--resolve", "api.test:#S:127.0.0.1"],
		{ tls, connection: { resolve: [{ host: "api.test", port: "#S", address: "127.0.0.1" }] } },
	],
	[
		"https://api.test",
		[...CA, "--connect-to", "api.test:443:127.0.0.1:#S"],
		{ tls, connection: { connectTo: [{ host: "api.test", port: 443, toHost: "127.0.0.1", toPort: "#S" }] } },
	],
	[
		"https://localhost:#S",
		[...CA, "-4", "-H", "Host: virtual.test"],
		{ tls, connection: { ipVersion: "4" }, ...header(["Host", "virtual.test"]) },
	],
	["http://localhost/v1?to=/v2", ["--unix-socket", "api.sock"], { connection: { socketPath: "api.sock" } }],
	["$A/x?y", ["-x", "$P", "-d", "a=1"], { ...form(["a", "1"]), connection: { proxy: "$P" } }],
	[
		"$S",
		[...CA, "-x", "$P", "--proxy-header", "X-Proxy: 1"],
		{ tls, connection: { proxy: "$P", proxyHeaders: pairs(["X-Proxy", "1"]) } },
	],
	[
		"$A",
		["-x", "$P", "-U", "me:pw"],
		{ connection: { proxy: "$P" }, ...header(["Proxy-Authorization", "Basic bWU6cHc="]) },
	],
	[
		"$A/?to=http://localhost:#B/",
		["-x", "$P", "--noproxy", "localhost"],
		{ connection: { proxy: "$P", noProxy: ["localhost"] } },
	],
];

/** Each client's own headers, unless the caller gave them. */
const OWN_HEADER = /^(user-agent: (curl|pi-http)\/|accept-encoding:|connection:|proxy-connection:|expect:|:)/;

function arrived({
	server,
	method,
	url,
	httpVersion,
	servername,
	clientName,
	lines = [],
	headers: tunnelHeaders,
	body = "",
}) {
	if (method === "CONNECT") return { server, method, target: url, proxyHeader: tunnelHeaders["x-proxy"] };
	// Each client picks a boundary of its own length.
	const boundary = /boundary=(.*)/.exec(tunnelHeaders["content-type"])?.[1];
	const plain = (bytes) => (boundary ? bytes.replaceAll(boundary, "BOUNDARY") : bytes);
	const headers = {};
	for (const [typed, value] of lines) {
		const name = typed.toLowerCase();
		if (OWN_HEADER.test(`${name}: ${value}`)) continue;
		headers[name] = [
			...(headers[name] ?? []),
			boundary && name === "content-length" ? Number(value) === body.length : plain(value),
		];
	}
	return {
		server,
		method,
		target: url,
		httpVersion,
		servername,
		clientName,
		headers,
		body: plain(body.toString("latin1")),
	};
}

test("the table has at least 60 requests", () => {
	expect(ROWS.length).toBeGreaterThanOrEqual(60);
});

test.each(ROWS.map(([url, flags, args, difference]) => ({ url, flags, args, difference })))(
	"$url $flags",
	async ({ difference, ...row }) => {
		const servers = {
			P: await startProxy(),
			A: await startServer(redirecting),
			B: await startServer(redirecting),
			S: await startServer(redirecting, {
				h2: true,
				tls: { ca: ca.cert, requestCert: true, rejectUnauthorized: false },
			}),
			U: await startServer(redirecting, { socketPath: join(cwd, "api.sock") }),
		};
		trustCa();
		write("client.pem", clientIdentity.cert + clientIdentity.key);
		write("note.txt", "a note\n");
		write("small.bin", Buffer.from([0, 1, 2, 255]));
		write("large.bin", randomBytes(200_000));
		write(
			"jar",
			[
				"127.0.0.1\tFALSE\t/\tFALSE\t0\troot\t1",
				"127.0.0.1\tFALSE\t/deep\tFALSE\t0\tdeep\t2",
				".api.test\tTRUE\t/\tFALSE\t0\tnamed\t3\n",
			].join("\n"),
		);
		const { url, flags, args } = JSON.parse(
			JSON.stringify(row).replace(
				/([$#])([ABSP])/g,
				(_all, kind, name) => servers[name][kind === "$" ? "url" : "port"],
			),
		);
		const hops = () =>
			Object.entries(servers).flatMap(([server, { requests }]) =>
				requests.splice(0).map((seen) => arrived({ server, ...seen })),
			);

		expect(await curl(["-L", "--http1.1", ...flags, url], cwd)).toMatchObject({ exitCode: 0 });
		const theirs = hops();
		await call({ url, ...args });
		expect(theirs.length).toBeGreaterThan(0);
		expect(hops(), difference?.reason).toEqual(difference ? difference.apply(theirs) : theirs);
	},
);

describe("an odd response", () => {
	const OK = "HTTP/1.1 200 OK\r\n";
	const CHUNKS = "2\r\nok\r\n0\r\n\r\n";
	const starting = (line) => `${line}\r\nContent-Length: 2\r\n\r\nok`;
	const having = (lines, body = "ok") => `${OK}${lines}\r\n\r\n${body}`;
	const zipped = gzipSync("ok").toString("latin1");
	const FAILS = "fails";

	// A row is the bytes and what both make of them, or else what the tool makes of them and why curl differs.
	const ALIKE = [
		["HTTP/1.1 200 OK\nContent-Length: 2\n\nok", "200 ok"],
		["HTTP/1.1 200 OK\r\nA: b\nContent-Length: 2\r\n\nok", "200 ok"],
		["HTTP/1.0 404 Not Found\n\nok", "404 ok"],
		[`HTTP/1.1 100 Continue\r\n\r\n${starting("HTTP/1.1 201 Created")}`, "201 ok"],
		[`HTTP/1.1 100 Continue\n\nHTTP/1.1 103 Hints\r\nContent-Length: 5\r\n\r\n${having("A: b")}`, "200 ok"],
		[starting("HTTP/1.1 200"), "200 ok"],
		[starting("HTTP/1.1  200  OK"), "200 ok"],
		[starting("HTTP/1.1 200OK"), "200 ok"],
		[starting("http/1.1 200 OK"), "200 ok"],
		[starting("HTTP/2 200"), "200 ok"],
		[starting("HTTP/1.1 999 Denied"), "999 ok"],
		[starting("HTTP/1.1 200 \x01\x7f\xe9"), "200 ok"],
		[starting("HTTP/1.1 200 OK\r"), "200 ok"],
		[having("A: b\r\n\tc"), "200 ok"],
		[having("A: b\r\n \r\nC: d"), "200 ok"],
		[having("A : b"), "200 ok"],
		[having("A b: c"), "200 ok"],
		[having(": b"), "200 ok"],
		[having("\xe9(a): b"), "200 ok"],
		[having("A: \x01\x7f"), "200 ok"],
		[having("A: b\rc"), "200 ok"],
		[having("Content-Length: 2\r\nContent-Length: 2", "okay"), "200 ok"],
		[having("Content-Length: 2, 2", "okay"), "200 ok"],
		[having("Content-Length: 2   ", "okay"), "200 ok"],
		[having("Content-Length: +02", "okay"), "200 ok"],
		[having("Content-Length: 1\r\nTransfer-Encoding: chunked", CHUNKS), "200 ok"],
		[having("Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked", CHUNKS), "200 ok"],
		[having("Transfer-Encoding: Chunked\t", CHUNKS), "200 ok"],
		[having("Transfer-Encoding: chunked,", CHUNKS), "200 ok"],
		[having("Transfer-Encoding: chunked, identity", CHUNKS), "200 ok"],
		[having("Transfer-Encoding: identity\r\nContent-Length: 2"), "200 ok"],
		[having("Transfer-Encoding: gzip, chunked", `${zipped.length.toString(16)}\r\n${zipped}\r\n0\r\n\r\n`), "200 ok"],
		[having("Transfer-Encoding: gzip", zipped), "200 ok"],
		[starting("HTTP/1.1 204 No Content"), "204 "],
		[having("Transfer-Encoding: rot13, chunked", CHUNKS), FAILS],
		[having("Transfer-Encoding: chunked, gzip", CHUNKS), FAILS],
		[having("A: b\0c"), FAILS],
		[having("Content-Length: -1"), FAILS],
		[having("Content-Length: \x012"), FAILS],
		[having("Transfer-Encoding: \x01chunked", CHUNKS), FAILS],
		[having("Content-Length:"), FAILS],
		[starting("HTTP/1.1 20 OK"), FAILS],
		[starting("HTTP/1.1 2000 OK"), FAILS],
		[starting("ICY 200 OK"), FAILS],
	];
	const IN_DOUBT = "the body's length is in doubt, and curl guesses";
	const HARMLESS = "nothing is in doubt, though some versions of curl refuse it";
	const UNLIKE = [
		[having("Content-Length: 1\r\nContent-Length: 2"), FAILS, IN_DOUBT],
		[having("Content-Length: 2x"), FAILS, IN_DOUBT],
		[having("Content-Length: 99999999999999999999"), FAILS, IN_DOUBT],
		[`${OK}A: b\r\n`, FAILS, "a head that is cut may have lost its body too"],
		[having("Transfer-Encoding: chunked", "2\nok\n0\n\n"), FAILS, "only the head is mended, and not the chunks"],
		[
			having("Transfer-Encoding: chunked", "2 \r\nok\r\n0\r\n\r\n"),
			FAILS,
			"only the head is mended, and not the chunks",
		],
		[having("Transfer-Encoding : chunked", CHUNKS), "200 ok", "RFC 9112 §5.1 drops the space, and curl the header"],
		[having("no colon"), FAILS, "it may be the body's first line, though some versions of curl drop it"],
		[having(" A: b"), "200 ok", HARMLESS],
		[starting("\r\nHTTP/1.1\t200\tOK"), "200 ok", HARMLESS],
	];

	async function expectReading(url, expected, reason) {
		if (expected === FAILS) return expect((await failure({ url })).code, reason).toBe("HTTP_RESPONSE_FAILED");
		const { status, body } = await call({ url });
		expect(`${status} ${body?.content ?? ""}`, reason).toBe(expected);
	}

	test.each(ALIKE)("%j is %j to both", async (bytes, expected) => {
		const { url } = await startRawServer(bytes);
		const { exitCode, stdout, stderr } = await curl(["--tr-encoding", "-w", "%{stderr}%{http_code}", url], cwd);
		expect(exitCode === 0 ? `${stderr} ${stdout}` : FAILS).toBe(expected);
		await expectReading(url, expected);
	});

	test.each(UNLIKE)("%j is %j to the tool: %s", async (bytes, expected, reason) => {
		await expectReading((await startRawServer(bytes)).url, expected, reason);
	});
});
