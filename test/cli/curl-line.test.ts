import { join } from "node:path";
import * as fc from "fast-check";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { curlCommands } from "../../cli/curl.ts";
import { readSettings } from "../../settings/read.ts";
import { named, redirecting, reply, replyJson, startProxy, startServer, via } from "../../test-server.ts";
import { call, cwd, files, output, pairs, property, read, trustCa, useSettings, write } from "../support/harness.ts";
import { runCommand } from "../support/pi.ts";
import { needs } from "../support/system.ts";

const printed = (args) => curlCommands(args, cwd, readSettings(join(process.env.PI_CODING_AGENT_DIR, "pi-http.json")));

const attempt = (args, env, shell = "sh") =>
	runCommand(shell, [write("line.sh", printed(args))], { cwd, env: { PATH: process.env.PATH, HOME: cwd, ...env } });

async function runIn(shell, args, env) {
	expect(await attempt(args, env, shell)).toMatchObject({ stderr: "", exitCode: 0 });
}

/** Each client has its own order of headers, and its own way to keep a connection. */
const onTheWire = ({ method, url, lines, body }) => ({
	method,
	url,
	headers: lines
		.map(([name, value]) => [name.toLowerCase(), value])
		.filter(([name]) => name !== "connection")
		.sort(([one], [other]) => one.localeCompare(other)),
	body: body.toString("latin1"),
});

/** Sends the call with the tool, and then with each shell. */
async function expectSameRequests(server, args, env = {}) {
	for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
	await output(args);
	const expected = server.requests.splice(0).map(onTheWire);
	for (const shell of ["sh", "bash"]) {
		await runIn(shell, args, env);
		expect(server.requests.splice(0).map(onTheWire)).toEqual(expected);
	}
}

describe("for generated calls", () => {
	const visible = [
		"'",
		'"',
		"$HOME",
		"$(touch ran)",
		"`touch ran`",
		";touch ran;",
		"\\",
		"\\n",
		"%s",
		"%",
		"!!",
		"-",
		"@",
	];
	visible.push("#", "&", "=", "*", "~", "[1-2]", "{a,b}", " ", "a", "7", "é", "文", "😀", "\u202e", "\u2028", "\ufffd");
	const textOf = (pieces) => fc.string({ unit: fc.constantFrom(...pieces), maxLength: 5 });
	const line = textOf([...visible, "\t"]);
	const text = textOf([...visible, "\t", "\n", "\r\n", "\x1b[2J", "\x7f", "\x01"]);
	const data = fc.oneof(
		text,
		text.map((each) => `${each}\0${each}`),
	);
	const pairsOf = (name, value) => fc.array(fc.record({ name, value }), { maxLength: 3 });
	const typed = (type, fields) => fc.record({ type: fc.constant(type), ...fields });
	const FILES = ["-", "-n", "@a", "a b'$(touch ran)", "é;type=x", "line\n"];
	const path = fc.constantFrom(...FILES);
	const base64 = fc.uint8Array({ minLength: 1 }).map((bytes) => Buffer.from(bytes).toString("base64"));
	const filled = (arbitrary) => arbitrary.map((each) => `x${each}`);
	const content = fc.oneof(typed("text", { value: data }), typed("base64", { value: base64 }), typed("file", { path }));
	const body = fc.oneof(
		typed("text", { text: data }),
		typed("text", { text: data.map((each) => `${each} {{TOKEN}} ${each}`) }),
		typed("base64", { text: base64 }),
		typed("json", { value: fc.record({ a: data, b: fc.constant("{{PLAIN}}") }) }),
		typed("form", { entries: pairsOf(filled(data), fc.oneof(data, fc.constant("{{PLAIN}}"))) }),
		typed("file", { path }),
		typed("multipart", {
			boundary: fc.constant("the'boundary"),
			parts: fc.array(fc.record({ name: filled(text), filename: text, content }), { minLength: 1, maxLength: 3 }),
		}),
	);
	const calls = fc.record(
		{
			url: fc.array(line, { maxLength: 2 }).map((segments) => `/${segments.join("/")}`),
			method: fc.constantFrom("POST", "PUT", "delete", "GET", "HEAD", "OPTIONS", "A$B`'"),
			query: pairsOf(filled(text), fc.oneof(text, fc.constant("{{TOKEN}}"))),
			headers: pairsOf(
				fc.constantFrom("X-A", "x-a", "-o", "$`'", "Accept", "User-Agent", "Cookie"),
				fc.oneof(
					line,
					line.map((each) => `${each} {{TOKEN}}`),
				),
			),
			body,
			auth: fc.oneof(
				typed("basic", { username: filled(line), password: fc.oneof(text, fc.constant("{{TOKEN}}")) }),
				typed("bearer", { token: fc.constant("{{PLAIN}}") }),
			),
			cookies: fc.record({ value: line.map((each) => `a=${each}`) }),
		},
		{ requiredKeys: ["url"] },
	);
	// A form and JSON each have several ways to escape a character, so PLAIN is one that needs none.
	const env = { TOKEN: "c0nceal'\"$(touch ran) `touch ran` \\n %s * é", PLAIN: "c0nceal-plain" };

	test("sh and bash send what the tool sends, run nothing else, and are shown no secret or control", async () => {
		const server = await startServer();
		for (const name of FILES) write(name, `\r\n\0${name}\n`);
		const holds = async (generated) => {
			const secrets = Object.keys(env).flatMap((name) => (JSON.stringify(generated).includes(name) ? { name } : []));
			const args = { ...generated, url: server.url + generated.url, secrets };
			for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
			fc.pre(await output(args).then(Boolean, () => false));
			server.requests.length = 0;
			await expectSameRequests(server, args, env);
			expect(printed(args).replaceAll("\n", "")).not.toMatch(/c0nceal|[\p{C}\u2028]/u);
			expect(files()).not.toContain("ran");
		};
		await fc.assert(fc.asyncProperty(calls, holds), property(60));
	});
});

describe("curl sends the same for", () => {
	test.each([
		["a body too long for one argument", { body: { type: "text", text: "é'".repeat(100_000) } }],
		["a range", { transfer: { range: "0-1" } }],
		["a request target", { requestTarget: "/a/../%zz" }],
		["an each", { each: ["a b", "$(touch ran)"], query: pairs(["q", "{{item}}"]) }],
		["a Host of its own", { headers: pairs(["Host", "other.test"]) }],
		["no decompression", { transfer: { decompress: false } }],
	])("%s", async (_name, args) => {
		const server = await startServer();
		await expectSameRequests(server, { url: server.url, ...args });
	});

	test("a redirect that sets a cookie", async () => {
		const server = await startServer(redirecting);
		await expectSameRequests(server, { url: `${via(server, "/end")}&cookie=sid%3D1` });
	});

	test("a chain whose first call gets a cookie", async () => {
		const server = await startServer(reply("", { "set-cookie": "sid=1" }));
		await expectSameRequests(server, { url: server.url, method: "POST", chain: [{ url: "/a" }, { url: "/b" }] });
	});

	test("a secret in a path and a query", async () => {
		const server = await startServer();
		const args = { url: `${server.url}/{{KEY}}?a={{KEY}}`, secrets: [{ name: "KEY" }] };
		await expectSameRequests(server, args, { KEY: "-a+b&c=1/../é ?#%41\\n" });
	});

	test.each([
		["{{BASE}}", "/hook"],
		["{{BASE}}", "/hook?a[0]=1"],
		["{{BASE}}/a", "/v1/"],
	])("%s with a variable that ends in %s", async (url, end) => {
		const server = await startServer();
		await expectSameRequests(server, { url, secrets: [{ name: "BASE" }] }, { BASE: server.url + end });
	});

	test("a user who has a .curlrc", async () => {
		const server = await startServer();
		write(".curlrc", "request = DELETE");
		await expectSameRequests(server, { url: server.url });
	});

	test("a base URL in a variable", async () => {
		const server = await startServer();
		await expectSameRequests(server, { url: "{{BASE}}/a", secrets: [{ name: "BASE" }] }, { BASE: `${server.url}/v1` });
	});

	test("a port in a variable", async () => {
		const server = await startServer();
		const args = { url: "http://127.0.0.1:{{PORT}}/a:1/", secrets: [{ name: "PORT" }] };
		await expectSameRequests(server, args, { PORT: `${server.port}` });
	});

	test("a private CA, a resolved name and a proxy", async () => {
		const [server, proxy] = [await startServer(undefined, { tls: true }), await startProxy()];
		const args = { url: `https://api.test:${server.port}`, tls: trustCa() };
		await expectSameRequests(server, {
			...args,
			connection: { resolve: [{ host: "api.test", address: "127.0.0.1" }] },
		});
		await expectSameRequests(server, { ...args, connection: { proxy: proxy.url } });
	});
});

test("a download goes to its file", async () => {
	await runIn("sh", { url: (await startServer()).url, download: { path: "-o/it's" } });
	expect(read("-o/it's")).toBe("ok");
});

describe("a download leaves the old file, and stops a chain, after", () => {
	const cut = (_request, response) =>
		response.writeHead(200, { "content-length": 9 }).write("n", () => response.destroy());
	test.each([
		["a 202", reply("queued", {}, 202)],
		["a 204", reply("", {}, 204)],
		["a 206 that nobody asked for", reply("n", {}, 206)],
		["a redirect that is not followed", reply("moved", { location: "/" }, 302)],
		["a body that breaks off", cut],
	])("%s", async (_name, handler) => {
		const server = await startServer(handler);
		const download = { path: write("a.csv", "old"), overwrite: true };
		const chain = [{ url: "/", method: "DELETE" }];
		const { exitCode } = await attempt({ url: server.url, download, redirect: { mode: "manual" }, chain });
		expect([exitCode > 0, read("a.csv"), server.requests.length]).toEqual([true, "old", 1]);
		expect(files().sort()).toEqual(["a.csv", "line.sh"]);
	});
});

test("a secret in an item is refused, as the tool refuses it", () => {
	const args = { url: "http://127.0.0.1:1/{{item}}", each: ["{{KEY}}"], secrets: [{ name: "KEY" }] };
	expect(() => printed(args)).toThrow("an item cannot hold the secret");
});

test("a download of a range replaces the old file", async () => {
	const { url } = await startServer(reply("n", {}, 206));
	await runIn("sh", { url, transfer: { range: "0-0" }, download: { path: write("a.csv", "old"), overwrite: true } });
	expect([read("a.csv"), files().sort()]).toEqual(["n", ["a.csv", "line.sh"]]);
});

test.each([
	["is not read", {}],
	["is read", { file: "jar" }],
])("a jar that %s keeps the cookies of other sites", async (_name, cookies) => {
	write("jar", "other.test\tFALSE\t/\tFALSE\t0\tsid\tkept\n");
	const { url } = await startServer(reply("", { "set-cookie": "a=1" }));
	const { exitCode } = await attempt({ url, cookies: { ...cookies, jarPath: "jar" } });
	expect([read("jar").includes("kept"), exitCode === 0]).toEqual([true, "file" in cookies]);
});

test("after a new login, a session's old cookie is not sent beside the new one", async () => {
	const server = await startServer(redirecting);
	await call({ url: `${server.url}/?cookie=sid%3Dalice`, session: "app" });
	const chain = [{ url: "/me", method: "DELETE" }];
	const args = { url: "/?cookie=sid%3Dbob", method: "POST", session: "app", chain };
	await runIn("sh", args, { COOKIES: "sid=alice" });
	expect(server.requests.map(({ headers }) => headers.cookie)).toEqual([undefined, "sid=alice"]);
	expect(printed(args)).toContain("the rest is a comment");
});

describe("a resolve rule with no port", () => {
	// Without the rule, curl would take this name to 127.0.0.1.
	const host = "api.localhost";
	const resolve = [{ host, address: "127.0.0.2" }];
	beforeEach(() => needs("moreLoopback"));

	test("holds at the port of a connectTo", async () => {
		const server = await startServer(undefined, { host: "127.0.0.2" });
		const other = await startServer();
		const connection = { resolve, connectTo: [{ host, toPort: server.port }] };
		await expectSameRequests(server, { url: named(other, host), connection });
	});

	test("is not left behind by a redirect to another port", async () => {
		const [server, other] = [await startServer(redirecting, { host: "127.0.0.2" }), await startServer()];
		await attempt({ url: via(server, named(other, host)).replace("127.0.0.2", host), connection: { resolve } });
		expect([server.requests.length, other.connections]).toEqual([1, 0]);
	});
});

test("a session's capture and cookies are variables", async () => {
	const server = await startServer(reply('"c0nceal-token"', { "set-cookie": "sid=c0nceal-cookie" }));
	await call({ url: server.url, session: "app", secrets: [{ name: "token", capture: "." }] });
	await call({ url: "/", session: "app", auth: { type: "bearer", token: "{{token}}" } });
	const args = { url: "/me", session: "app" };
	expect(printed(args)).not.toContain("c0nceal");
	await runIn("sh", args, { token: "t", COOKIES: "sid=c" });
	expect(server.requests.at(-1)).toMatchObject({ url: "/me", headers: { authorization: "Bearer t", cookie: "sid=c" } });
});

const SECRET = 'a+b&c=1 "é"\\n\n%41';

test.each([
	[
		"a form",
		{ type: "form", entries: pairs(["a", "{{KEY}}"]) },
		(text) => Object.fromEntries(new URLSearchParams(text)),
	],
	["JSON", { type: "json", value: { a: "{{KEY}}" } }, JSON.parse],
	["JSON text", { type: "json", text: '{"a":"{{KEY}}"}' }, JSON.parse],
])("a secret in %s arrives as it is", async (_name, body, parse) => {
	const server = await startServer();
	await runIn("sh", { url: server.url, body, secrets: [{ name: "KEY" }] }, { KEY: SECRET });
	expect(parse(`${server.requests[0].body}`)).toEqual({ a: SECRET });
});

describe.each(["sh", "bash"])("in %s, nothing is sent", (shell) => {
	const secrets = [{ name: "KEY" }];
	const text = (value) => ({ type: "text", text: value });
	const labelled = (type) => ({ headers: pairs(["Content-Type", type]), body: text("a={{KEY}}"), secrets });
	const filePart = { name: "a", content: { type: "file", path: "missing" } };
	test.each([
		["with a variable that is not set", { query: pairs(["a", "{{KEY}}"]), secrets }, {}, "KEY"],
		["with one that is empty", { auth: { type: "bearer", token: "{{KEY}}" }, secrets }, { KEY: "" }, "KEY"],
		["with one that is not set, in a body that is piped", { body: text("\n{{KEY}}"), secrets }, {}, "KEY"],
		["with one that would break XML", labelled("text/xml"), { KEY: "R&D" }, "escaping"],
		["with one that would break an attribute", labelled("text/xml"), { KEY: 'a"b' }, "escaping"],
		["with one that would break a form", labelled("application/x-www-form-urlencoded"), { KEY: "a+b" }, "escaping"],
		["with one that would add a header", { headers: pairs(["A", "{{KEY}}"]), secrets }, { KEY: "a\nB: c" }, "escaping"],
		["if the body's file is missing", { body: { type: "file", path: "missing" } }, {}, "cannot be read"],
		["if a part's file is missing", { body: { type: "multipart", parts: [filePart] } }, {}, "cannot be read"],
		["if the download exists", { download: { path: "line.sh" } }, {}, "exists"],
	])("%s", async (_name, args, env, words) => {
		const server = await startServer();
		const { exitCode, stderr } = await attempt({ url: server.url, ...args }, env, shell);
		expect([exitCode > 0, stderr, server.connections]).toEqual([true, expect.stringContaining(words), 0]);
	});
});

describe("a redirect is not followed, and a comment says so, for", () => {
	const body = { type: "text", text: "a" };
	test.each([
		["a DELETE", 303, { method: "DELETE" }],
		["a PUT", 303, { method: "PUT", body }],
		["a PUT", 302, { method: "PUT", body }],
		["a POST", 307, { body }],
		["a secret header", 302, { headers: pairs(["Accept", "{{KEY}}"]), secrets: [{ name: "KEY" }] }],
		["a typed key", 302, { headers: pairs(["X-Key", "k"]) }],
		["a typed cookie", 302, { cookies: { value: "a=1" } }],
	])("%s that gets a %i", async (_name, status, fields) => {
		const [server, other] = [await startServer(redirecting), await startServer()];
		const args = { url: via(server, other.url, status), ...fields };
		const { exitCode } = await attempt(args, { KEY: "k" });
		expect([exitCode > 0, server.requests.length, other.connections]).toEqual([true, 1, 0]);
		expect(printed(args)).toContain("# A redirect is an error");
	});
});

describe("the proxy", () => {
	let [server, proxy] = [];
	beforeEach(async () => {
		[server, proxy] = [await startServer(), await startProxy()];
	});

	test("of the environment is not used unless the settings ask", async () => {
		await runIn("sh", { url: server.url }, { http_proxy: proxy.url });
		expect([server.requests.length, proxy.connections]).toEqual([1, 0]);
	});

	test("of the call is used whatever no_proxy says", async () => {
		await runIn("sh", { url: server.url, connection: { proxy: proxy.url } }, { no_proxy: "*" });
		expect(proxy.requests).toHaveLength(1);
	});

	test.each([
		["a URL", () => proxy.url],
		["env", () => "env"],
	])("of the settings is used when it is %s", async (_name, setting) => {
		for (const name of ["http_proxy", "no_proxy", "NO_PROXY"]) vi.stubEnv(name, undefined);
		vi.stubEnv("HTTP_PROXY", proxy.url);
		useSettings({ proxy: setting() });
		await runIn("sh", { url: named(server, "api.localhost") });
		expect([printed({ url: named(server) }), proxy.connections]).toEqual([expect.stringContaining(proxy.url), 0]);
		await runIn("sh", { url: named(server) });
		expect(proxy.requests).toHaveLength(1);
	});

	test("of the settings is a variable if it has a password", async () => {
		const url = proxy.url.replace("//", "//ada:c0nceal@");
		useSettings({ proxy: url });
		expect(printed({ url: named(server) })).not.toContain("c0nceal");
		await runIn("sh", { url: named(server) }, { PROXY: url });
		expect(proxy.requests[0].headers["proxy-authorization"]).toBe(`Basic ${btoa("ada:c0nceal")}`);
	});
});

describe("of several commands", () => {
	const remove = (url) => ({ url, method: "DELETE" });

	test.each([
		["a chain", (url) => ({ url: `${url}/a`, chain: [remove("/b")] })],
		["an each", (url) => ({ ...remove(`${url}/{{item}}`), each: ["a", "b"] })],
	])("%s stops at a failure", async (_name, make) => {
		const server = await startServer(reply("", {}, 500));
		await attempt(make(server.url));
		expect(server.paths()).toEqual(["/a"]);
	});

	const base = { url: "{{BASE}}/a", secrets: [{ name: "BASE" }] };
	test.each([
		["needs an earlier value", () => ({ chain: [remove("/u/{{1.id}}"), remove("/c")] })],
		["has a body of several lines", () => ({ chain: [{ url: "/{{1}}", body: { type: "text", text: "\ncurl\n" } }] })],
		["is made for each earlier item", () => ({ chain: [{ ...remove("/b"), each: ["{{1}}"] }] })],
		["needs a capture", () => ({ secrets: [{ name: "id", capture: ".id" }], chain: [remove("/u/{{id}}")] })],
		["follows an expect", () => ({ expect: ".ok", chain: [remove("/b")] })],
		["follows a poll", () => ({ poll: { until: ".done" }, chain: [remove("/b")] })],
		["is a path after a base in a variable", () => ({ ...base, chain: [remove("/b")] })],
		["may or may not be in the chain's session", (url) => ({ ...base, chain: [remove(`${url}/b`)] })],
	])("one that %s is a comment, with all after it", async (_name, make) => {
		const server = await startServer();
		const args = { url: `${server.url}/a`, ...make(server.url) };
		await runIn("sh", args, { BASE: server.url, CALL_1: "7", CALL_1_id: "7", id: "7" });
		expect([server.paths(), printed(args)]).toEqual([["/a"], expect.stringMatching(/is a comment.*\n# +curl -q/s)]);
	});

	test("two sessions' secrets of one name are two variables", async () => {
		const servers = { a: await startServer(replyJson("c0nceal-1")), b: await startServer(replyJson("c0nceal-2")) };
		for (const [session, { url }] of Object.entries(servers)) {
			await call({ url, session, secrets: [{ name: "token", capture: "." }] });
			await call({ url, session, auth: { type: "bearer", token: "{{token}}" } });
		}
		await runIn("sh", { url: "/", session: "a", chain: [{ url: "/", session: "b" }] }, { token: "a", token_2: "b" });
		expect(Object.values(servers).map(({ requests }) => requests.at(-1).headers.authorization)).toEqual([
			"Bearer a",
			"Bearer b",
		]);
	});
});

test("a credential that a session took from a reply is a variable", async () => {
	const server = await startServer(replyJson({ token: "c0nceal-token" }));
	await call({
		url: server.url,
		session: "app",
		chain: [{ url: "/", auth: { type: "bearer", token: "{{1.token}}" } }],
	});
	expect(printed({ url: "/me", session: "app" })).not.toContain("c0nceal");
	server.requests.length = 0;
	await expectSameRequests(server, { url: "/me", session: "app" }, { CREDENTIAL: "c0nceal-token" });
});

describe("in one of the user's APIs", () => {
	let server = {};
	const useApi = (fields) => useSettings({ apis: { shop: { url: `${server.url}/v1`, writes: "allow", ...fields } } });
	const args = { url: "/items?page=2", session: "shop" };
	beforeEach(async () => {
		server = await startServer(replyJson({ access_token: "c0nceal-token", token_type: "bearer" }));
	});

	test("curl sends the API's auth, headers and query", async () => {
		useApi({
			auth: { type: "basic", username: "ada", password: "{{SHOP_KEY}}" },
			headers: pairs(["X-Team", "a"]),
			query: pairs(["key", "{{SHOP_KEY}}"], ["page", "1"]),
		});
		await expectSameRequests(server, args, { SHOP_KEY: "c0nceal+&" });
	});

	test("a credential that is written out in the settings is a variable", async () => {
		useApi({ auth: { type: "bearer", token: "c0nceal-token" } });
		expect(printed(args)).not.toContain("c0nceal");
		await expectSameRequests(server, args, { SHOP_CREDENTIAL: "c0nceal-token" });
	});

	test("the OAuth token is a variable", async () => {
		useApi({ oauth: { tokenUrl: `${server.url}/token`, clientId: "a", clientSecret: "c0nceal" } });
		expect(printed(args)).not.toContain("c0nceal");
		await runIn("sh", args, { SHOP_TOKEN: "t" });
		expect(server.requests).toMatchObject([{ url: "/v1/items?page=2", headers: { authorization: "Bearer t" } }]);
	});

	test("a URL outside the base is refused", () => {
		useApi({});
		expect(() => printed({ url: `${server.url}/v1/../admin`, session: "shop" })).toThrow("must be under");
	});

	test("a write that is denied is a comment", async () => {
		useApi({ writes: "deny" });
		await runIn("sh", { ...args, method: "DELETE" });
		expect([server.connections, printed({ ...args, method: "DELETE" })]).toEqual([
			0,
			expect.stringContaining("the setting writes"),
		]);
	});
});

test("a call that takes a user's secret to another host is a comment", async () => {
	const server = await startServer();
	useSettings({ secrets: { KEY: { env: "KEY", hosts: ["other.test"] } } });
	await runIn("sh", { url: `${server.url}/{{KEY}}`, secrets: [{ name: "KEY" }] }, { KEY: "k" });
	expect(server.connections).toBe(0);
});

test.each([
	[{ response: { jq: ".a" } }, "response.jq"],
	[{ response: { mode: "markdown" } }, "response.mode"],
	[{ poll: { until: ".a" } }, "poll"],
	[{ pages: { max: 2 } }, "pages"],
	[{ secrets: [{ name: "a", capture: ".a" }] }, "secrets.capture"],
	[{ download: { path: "a", sha256: "a".repeat(64) } }, "download.sha256"],
	[{ cookies: { file: "a=b" } }, "cookies.file"],
])("of %j, a comment says that curl cannot do %s", (args, field) => {
	expect(printed({ url: "http://a.test", ...args })).toContain(`# curl cannot do ${field}`);
});

test("a chain that starts from a file keeps the session that its first call names", async () => {
	const server = await startServer();
	await call({ url: server.url, session: "app", headers: [{ name: "X-Team", value: "a", keep: true }] });
	await runIn("sh", { url: "file://ids.txt", session: "app", chain: [{ url: "/me" }] });
	expect([server.requests[1].url, server.requests[1].headers["x-team"]]).toEqual(["/me", "a"]);
});
