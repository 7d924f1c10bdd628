import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { beforeEach, describe, expect, test } from "vitest";
import { reply, startServer } from "../../test-server.ts";
import { call, cwd, files, read, refusal, useSettings, utf16, write } from "../support/harness.ts";
import { scratchFolder } from "../support/scratch.ts";
import { symlink } from "../support/system.ts";

let api: Awaited<ReturnType<typeof startServer>>;
beforeEach(async () => {
	api = await startServer();
});

const forEachOf = (path) => ({ url: `file://${path}`, chain: [{ url: `${api.url}/{{item}}`, each: "{{1}}" }] });

describe("a chain reads", () => {
	test.each([
		["LF", "a\nb\n"],
		["CRLF and blank lines", "\r\n a \r\n\r\nb"],
		["UTF-16", utf16("a\r\nb\r\n")],
	])("the lines of a text file with %s", async (_form, text) => {
		await call(forEachOf(write("list.txt", text)));
		expect(api.paths()).toEqual(["/a", "/b"]);
	});

	test("the lines of a text file whose filter is only a dot", async () => {
		await call({ ...forEachOf(write("list.txt", "a\nb\n")), response: { jq: "." } });
		expect(api.paths()).toEqual(["/a", "/b"]);
	});

	test("the files of a folder, without hidden ones and links", async () => {
		for (const name of ["b", "a/c", ".env", ".git/config"]) write(`site/${name}`, "x");
		symlink("b", join(cwd, "site/link"));
		await call(forEachOf("site"));
		expect(api.paths()).toEqual(["/a/c", "/b"]);
	});

	test("a JSON file into a body, with its numbers exact", async () => {
		const body = { type: "json", value: { data: "{{1}}" } };
		await call({ url: `file://${write("a.json", '{"id": 9007199254740993}')}`, chain: [{ url: api.url, body }] });
		expect(`${api.requests[0].body}`).toBe('{"data":{"id":9007199254740993}}');
	});

	test("a file in its last call", async () => {
		const last = { url: `file://${write("a.json", "[7]")}`, response: { jq: ".[0]" } };
		expect((await call({ url: api.url, chain: [last] })).results[1]).toEqual({ body: { json: 7 } });
	});

	test("each file of a folder as base64", async () => {
		for (const name of ["a", "b c"]) write(`in/${name}`, `text of ${name}`);
		const secrets = [{ name: "bytes", file: "in/{{item}}", encoding: "base64" }];
		const upload = { url: api.url, each: "{{1}}", secrets, body: { type: "text", text: "{{bytes}}" } };
		await call({ url: "file://in", chain: [upload] });
		expect(api.requests.map(({ body }) => atob(`${body}`))).toEqual(["text of a", "text of b c"]);
	});

	test("each file of a folder through a filter", async () => {
		for (const name of ["a", "b"]) write(`in/${name}.yaml`, `port: ${name}`);
		const reading = { url: "file://in/{{item}}", each: "{{1}}", response: { jq: ".port" } };
		await call({ url: "file://in", chain: [reading, { url: `${api.url}/{{item}}`, each: "{{2}}" }] });
		expect(api.paths()).toEqual(["/a", "/b"]);
	});
});

describe("a call by itself reads", () => {
	const bodyOf = async (url, response) => (await call({ url, response })).body;

	test.each([
		["a relative path", () => "file://my data/é 1.json"],
		["a relative path with escapes", () => "file://my%20data/%C3%A9%201.json"],
		["an absolute path", (path) => `file://${path}`],
		["a standard URL", (path) => pathToFileURL(path).href],
		["a URL with localhost", (path) => `file://localhost${pathToFileURL(path).pathname}`],
		["a URL with one slash", (path) => `file:${pathToFileURL(path).pathname}`],
	])("a file by %s", async (_form, urlOf) => {
		expect(await bodyOf(urlOf(join(cwd, write("my data/é 1.json", "[7]"))))).toEqual({ json: [7] });
	});

	test("a name that looks escaped as it is written", async () => {
		write("a b.txt", "with a space");
		expect(await bodyOf(`file://${write("a%20b.txt", "as written")}`)).toEqual({ content: "as written" });
	});

	test("a file of a project that is reached through a link", async () => {
		const link = join(scratchFolder(), "project");
		symlink(cwd, link);
		const url = `file://${join(cwd, write("a.json", "[7]"))}`;
		expect((await call({ url }, { cwd: link })).body).toEqual({ json: [7] });
	});

	test("a folder, and counts what it leaves out", async () => {
		for (const name of ["index.html", ".htaccess", ".well-known/a"]) write(`site/${name}`, "x");
		expect(await bodyOf("file://site")).toEqual({ json: ["index.html"], notice: expect.stringContaining("2 hidden") });
	});

	test("Windows-1252 with response.charset", async () => {
		const url = `file://${write("a.txt", Buffer.from("K\xf6ln \x80", "latin1"))}`;
		expect((await bodyOf(url, { charset: "windows-1252" })).content).toBe("Köln €");
	});

	test("the charset that an XML file declares", async () => {
		const xml = Buffer.from('<?xml version="1.0" encoding="ISO-8859-1"?><a>Köln</a>', "latin1");
		expect((await bodyOf(`file://${write("a.xml", xml)}`, { jq: ".a" })).json).toBe("Köln");
	});

	test("no hidden file by its escapes", async () => {
		write(".env", "KEY=value");
		expect((await refusal({ url: "file://%2Eenv" })).message).toContain("not hidden");
	});
});

test("a folder as each counts the names that it leaves out", async () => {
	for (const name of ["index.html", ".htaccess", ".well-known/a"]) write(`site/${name}`, "x");
	expect((await call(forEachOf("site"))).results[0].body.notice).toContain("2 hidden");
});

test.each(["a.json", "a.jsonl", "a.txt"].flatMap((name) => ["", "\n"].map((text) => [name, text])))(
	"%s with %j gives each no item",
	async (name, text) => {
		const rows = { url: api.url, each: "{{1}}", body: { type: "json", value: "{{item}}" } };
		const { results } = await call({ url: `file://${write(name, text)}`, chain: [rows] });
		expect([results[1], api.paths()]).toEqual([{ results: [] }, []]);
	},
);

const outcomeOf = async (args) => (await call(args)).results.at(-1);
const sendingText = (path) => ({
	url: `file://${path}`,
	chain: [{ url: api.url, body: { type: "text", text: "{{1}}" } }],
});

describe("a file's value", () => {
	test.each(["12345\n67890\n", '"a b"\n"c"\n', "1.10\n"])("is the text %j, though it reads as JSON", async (text) => {
		await call(sendingText(write("a.txt", text)));
		expect(`${api.requests[0].body}`).toBe(text);
	});

	test("is a list if the file is JSON Lines", async () => {
		await call(forEachOf(write("a.jsonl", '"a"\n"b"\n')));
		expect(api.paths()).toEqual(["/a", "/b"]);
	});

	test("keeps the tabs of a line", async () => {
		const row = { url: api.url, each: "{{1}}", body: { type: "text", text: "{{item}}" } };
		await call({ url: `file://${write("a.txt", "\tc\td\n")}`, chain: [row] });
		expect(`${api.requests[0].body}`).toBe("\tc\td");
	});

	test.each([
		["a.json", '["a","b",]', "not valid JSON"],
		["a.yaml", "- a\n- b\n", "jq filter"],
		["a.jsonl", '"a"\n"b\n', "not valid JSON"],
		["a.html", "<p>a</p>\n<p>b</p>\n", "HTML"],
	])("is not taken for one item when %s holds %j", async (name, text, cause) => {
		expect((await outcomeOf(forEachOf(write(name, text)))).error.message).toContain(cause);
		expect(api.paths()).toEqual([]);
	});

	describe.each([
		["a.csv", "city\nKöln\n", { city: "Köln" }],
		["a.json", '["Köln"]', "Köln"],
		["a.txt", "Köln\n", "Köln"],
	])("from %s in Windows-1252", (name, text, item) => {
		const sending = (response) => ({
			url: `file://${write(name, Buffer.from(text, "latin1"))}`,
			response,
			chain: [{ url: api.url, each: "{{1}}", body: { type: "json", value: "{{item}}" } }],
		});

		test.each([{}, { mode: "text" }])("is not sent with its letters lost, with %j", async (response) => {
			const { error } = await outcomeOf(sending(response));
			expect([error.message, api.paths()]).toEqual([expect.stringContaining("response.charset"), []]);
		});

		test("is sent if the charset is given", async () => {
			await call(sending({ charset: "windows-1252" }));
			expect(api.requests.map(({ body }) => JSON.parse(body))).toEqual([item]);
		});
	});

	test("cannot name a hidden file to upload", async () => {
		write(".env", "KEY=value");
		const upload = { url: api.url, each: "{{1}}", body: { type: "file", path: "{{item}}" } };
		await call({ url: `file://${write("a.json", '[".env"]')}`, chain: [upload] });
		expect(api.paths()).toEqual([]);
	});
});

test("a base64 file that an item chose is not redacted", async () => {
	write("in/a", "the text of a file");
	const echo = await startServer(reply("the text of a file"));
	const secrets = [{ name: "bytes", file: "in/{{item}}", encoding: "base64" }];
	const body = { type: "text", text: "{{bytes}}" };
	const { results } = await call({ url: echo.url, each: ["a"], secrets, body });
	expect(results[0].body.content).toBe("the text of a file");
});

test("a new session on a file:// call starts with the chain's first request", async () => {
	const login = { url: `${api.url}/login`, auth: { type: "bearer", token: "typed-token" } };
	await call({ url: `file://${write("a.txt", "a")}`, session: "new", chain: [login, { url: `${api.url}/me` }] });
	expect(api.requests[1].headers.authorization).toBe("Bearer typed-token");
});

test("the file of a secret that is bound to hosts is not uploaded", async () => {
	useSettings({ secrets: { KEY: { file: join(cwd, write("key.txt", "a-bound-key")), hosts: ["a.test"] } } });
	expect((await refusal({ url: api.url, body: { type: "file", path: "key.txt" } })).message).toContain("holds KEY");
});

describe("a chain does not read", () => {
	test("the file of a secret that is bound to hosts", async () => {
		useSettings({ secrets: { KEY: { file: join(cwd, write("key.txt", "a-bound-key")), hosts: ["a.test"] } } });
		expect((await refusal(sendingText("key.txt"))).message).toContain("holds KEY");
	});

	test("a file to download it with no filter", async () => {
		const copying = { ...sendingText(write("a.txt", "a")), download: { path: "copy.txt" } };
		expect((await refusal(copying)).issues[0].path).toBe("download");
	});

	test.each([".env", ".secrets/key", "../other", "link-to-env", "link-out"])("%s", async (path) => {
		for (const name of [".env", ".secrets/key"]) write(name, "KEY=value");
		const outside = join(scratchFolder(), "file");
		writeFileSync(outside, "text");
		if (path.startsWith("link")) symlink(path === "link-out" ? outside : ".env", join(cwd, path));
		expect((await refusal(forEachOf(path))).message).toContain("not hidden");
	});

	test("a file to capture from it, which would rewrite the file", async () => {
		const secrets = [{ name: "token", capture: "." }];
		await refusal({ ...forEachOf(write("a.json", '"a-long-token-value"')), secrets });
		expect(read("a.json")).toBe('"a-long-token-value"');
	});
});

describe("a file that holds a bound secret", () => {
	const KEY = "a-bound-key-1234";
	const bind = (source = {}, hosts = ["a.test"]) =>
		useSettings({ secrets: { KEY: { file: join(cwd, write("in/key", `KEY=${KEY}`)), hosts, ...source } } });
	const asBase64 = {
		each: ["key"],
		secrets: [{ name: "bytes", file: "in/{{item}}", encoding: "base64" }],
		body: { type: "text", text: "{{bytes}}" },
	};

	test("is not uploaded as a part", async () => {
		bind();
		const body = { type: "multipart", parts: [{ name: "f", content: { type: "file", path: "in/key" } }] };
		expect((await refusal({ url: api.url, body })).message).toContain("holds KEY");
	});

	test("is not uploaded through a link", async () => {
		bind();
		symlink("in/key", join(cwd, "link"));
		expect((await refusal({ url: api.url, body: { type: "file", path: "link" } })).message).toContain("holds KEY");
	});

	test("is not uploaded if the secret is only one of its keys", async () => {
		bind({ env: "KEY" });
		expect((await refusal({ url: api.url, body: { type: "file", path: "in/key" } })).message).toContain("holds KEY");
	});

	test("is not uploaded with the rest of its folder", async () => {
		bind();
		const upload = { url: api.url, each: "{{1}}", body: { type: "file", path: "in/{{item}}" } };
		const { results } = await outcomeOf({ url: "file://in", chain: [upload] });
		expect([results[0].error.message, api.paths()]).toEqual([expect.stringContaining("holds KEY"), []]);
	});

	test("is not read with the rest of its folder", async () => {
		bind();
		const { results } = await outcomeOf({
			url: "file://in",
			chain: [{ url: "file://in/{{item}}", each: "{{1}}" }, { url: api.url }],
		});
		expect(results[0].error.message).toContain("holds KEY");
	});

	test("does not go to another host as base64 that an item chose", async () => {
		bind();
		const { results } = await call({ url: api.url, ...asBase64 });
		expect([results[0].error.message, api.paths()]).toEqual([expect.stringContaining("only to its own hosts"), []]);
	});

	test("is not shown when an item chose it as base64, and its own host echoes it", async () => {
		bind({}, ["127.0.0.1"]);
		const echo = await startServer(({ body }, response) => response.end(body));
		expect(JSON.stringify(await call({ url: echo.url, ...asBase64 }))).not.toContain(btoa(`KEY=${KEY}`));
	});
});

describe("a base64 file that is echoed", () => {
	async function echoed(file, more) {
		write("in/a", "the text of a file");
		const echo = await startServer(({ body }, response) => response.end(body));
		const secrets = [{ name: "bytes", file, encoding: "base64" }];
		const body = { type: "text", text: "{{bytes}}", ...more };
		return (await outcomeOf({ url: echo.url, each: ["a"], secrets, body })).body.content;
	}

	test("is shown if an item chose it", async () => {
		expect(await echoed("in/{{item}}")).toBe(btoa("the text of a file"));
	});

	test("is shown inside a word if an item chose it", async () => {
		expect(await echoed("in/{{item}}", { text: "x{{bytes}}" })).toBe(`x${btoa("the text of a file")}`);
	});

	test("is hidden if its path was typed", async () => {
		expect(await echoed("in/a")).toBe("{{bytes}}");
	});
});

describe("a hidden name in a file's path", () => {
	const after = async (value, second) => ({
		url: (await startServer(reply(JSON.stringify(value), "application/json"))).url,
		chain: [{ url: api.url, ...second }],
	});
	const uploading = (path) => ({ body: { type: "file", path } });

	beforeEach(() => {
		for (const name of ["in/.env", "in/.git/config", "in/a.txt"]) write(name, "text");
	});

	test.each([
		["in/{{1}}", ".env"],
		["{{1}}", "in/.env"],
		["in/{{1}}/config", ".git"],
		["in{{1}}", "/.env"],
		["{{1.folder}}{{1.name}}", { folder: "in/", name: ".env" }],
		["{{1}}.env", "in/"],
	])("is refused in %s when a response gives %j", async (path, value) => {
		const { error } = await outcomeOf(await after(value, uploading(path)));
		expect([error?.message, api.paths()]).toEqual([expect.stringContaining("hidden"), []]);
	});

	test.each([
		["a download", { download: { path: "in/{{1}}", overwrite: true } }],
		["a jar", { cookies: { jarPath: "in/{{1}}" } }],
		[
			"a base64 file",
			{ secrets: [{ name: "f", file: "in/{{1}}", encoding: "base64" }], body: { type: "text", text: "{{f}}" } },
		],
	])("is refused for %s when a response gives it", async (_title, second) => {
		const { error } = await outcomeOf(await after(".env", second));
		expect([error.message, api.paths()]).toEqual([expect.stringContaining("hidden"), []]);
	});

	test.each([
		["in/a{{1}}", ".txt"],
		["in/.git/{{1}}", "config"],
	])("is not seen in %s when a response gives %j", async (path, value) => {
		expect((await outcomeOf(await after(value, uploading(path)))).status).toBe(200);
	});

	test("may be a typed item", async () => {
		expect((await outcomeOf({ url: api.url, each: [".env"], ...uploading("in/{{item}}") })).status).toBe(200);
	});
});

describe("the session that a file:// call names", () => {
	const session = "app";
	const auth = { type: "bearer", token: "typed-token" };
	const afterFile = (...chain) => call({ url: `file://${write("a.txt", "a")}`, session, chain });
	const sentTo = (server) => server.requests.at(-1).headers.authorization;

	test("outlives the chain that starts it", async () => {
		await afterFile({ url: api.url, auth });
		await call({ url: "/later", session });
		expect([api.paths(), sentTo(api)]).toEqual([["/", "/later"], "Bearer typed-token"]);
	});

	test("serves a later path, if it exists", async () => {
		await call({ url: api.url, session, auth });
		await afterFile({ url: "/me" });
		expect([api.paths(), sentTo(api)]).toEqual([["/", "/me"], "Bearer typed-token"]);
	});

	test("is none at another origin, once it has started", async () => {
		const other = await startServer();
		await afterFile({ url: api.url, auth }, { url: other.url });
		expect(sentTo(other)).toBeUndefined();
	});

	test("gives way to one that a later call names", async () => {
		await afterFile({ url: api.url, session: "later", auth }, { url: `${api.url}/me` });
		expect(sentTo(api)).toBe("Bearer typed-token");
	});
});

test("a filter that fails on each line of a large file says so once, and makes no copy of the file", async () => {
	write("rows.jsonl", '{"id":1}\n'.repeat(1000));
	const { body } = await call({ url: "file://rows.jsonl", response: { jq: ".[0]" } });
	expect([body.jqError.match(/Cannot index/g).length, body.path, files()]).toEqual([1, "rows.jsonl", ["rows.jsonl"]]);
});

test("a JSON file in mode text is a string in a JSON body", async () => {
	const text = '{\n  "name": "shop"\n}\n';
	const chain = [{ url: api.url, body: { type: "json", value: { content: "{{1}}" } } }];
	await call({ url: `file://${write("package.json", text)}`, response: { mode: "text" }, chain });
	expect(JSON.parse(api.requests[0].body)).toEqual({ content: text });
});

test("JSON in mode text loses its final newline in a URL", async () => {
	const chain = [{ url: `${api.url}/{{1}}` }];
	await call({ url: `file://${write("id.json", "42\n")}`, response: { mode: "text" }, chain });
	expect(api.paths()).toEqual(["/42"]);
});

test("the value of an each in mode text is a list of strings", async () => {
	const chain = [{ url: api.url, body: { type: "json", value: { all: "{{1}}" } } }];
	await call({ url: "file://{{item}}", each: [write("a.json", "[1]")], response: { mode: "text" }, chain });
	expect(JSON.parse(api.requests[0].body)).toEqual({ all: ["[1]"] });
});

test("a text that has become an item loses its final newline in a URL", async () => {
	const chain = [{ url: `${api.url}/{{item}}`, each: ["{{1}}"] }];
	await call({ url: "file://{{item}}", each: [write("id.txt", "42\n")], chain });
	expect(api.paths()).toEqual(["/42"]);
});
