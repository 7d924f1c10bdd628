import * as fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { curlCommands } from "../../cli/curl.ts";
import { redirecting, reply, startProxy, startServer, via } from "../../test-server.ts";
import { call, cwd, files, output, pairs, property, read, trustCa, write } from "../support/harness.ts";
import { runCommand } from "../support/pi.ts";

const printed = (args) => curlCommands(args, { cwd });

async function runIn(shell, args, env) {
	const { PATH } = process.env;
	const script = write("line.sh", printed(args));
	const run = await runCommand(shell, [script], { cwd, env: { PATH, HOME: cwd, ...env } });
	expect(run).toMatchObject({ stderr: "", exitCode: 0 });
	return run.stdout;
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
			query: pairsOf(filled(text), fc.oneof(text, fc.constant("{{PLAIN}}"))),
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
	// A variable in a URL or in JSON has to be escaped by whoever sets it, so PLAIN is one that needs none.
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

	test.each([
		["POST", 307],
		["PUT", 307],
	])("a %s that a %i redirects", async (method, status) => {
		const server = await startServer(redirecting);
		await expectSameRequests(server, { url: via(server, "/end", status), method, body: { type: "text", text: "a" } });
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

test("a session's capture and cookies are variables", async () => {
	const server = await startServer(reply('"c0nceal-token"', { "set-cookie": "sid=c0nceal-cookie" }));
	await call({ url: server.url, session: "app", secrets: [{ name: "token", capture: "." }] });
	await call({ url: "/", session: "app", auth: { type: "bearer", token: "{{token}}" } });
	const args = { url: "/me", session: "app" };
	expect(printed(args)).not.toContain("c0nceal");
	await runIn("sh", args, { token: "t", COOKIES: "sid=c" });
	expect(server.requests.at(-1)).toMatchObject({ url: "/me", headers: { authorization: "Bearer t", cookie: "sid=c" } });
});

test.each(["KEY", "ITEM_KEY"])("a header that holds %s does not follow a redirect to another origin", async (name) => {
	const [server, other] = [await startServer(redirecting), await startServer()];
	const args = { url: via(server, other.url), headers: pairs(["X-Key", `{{${name}}}`]), secrets: [{ name }] };
	await runIn("sh", args, { [name]: "k" });
	expect([server.requests.length, other.connections]).toEqual([1, 0]);
});

test("a later call of a chain takes an earlier one's value from a variable", async () => {
	const server = await startServer();
	await runIn("sh", { url: server.url, chain: [{ url: "/items/{{1.id}}" }] }, { CALL_1_id: "7" });
	expect(server.requests.map(({ url }) => url)).toEqual(["/", "/items/7"]);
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
