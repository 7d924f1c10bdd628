import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, beforeEach, describe, expect, test, vi } from "vitest";
import { closedPortUrl, reply, startProxy, startServer } from "../../test-server.ts";
import { remote } from "../support/fields.ts";
import { allClosed, call, cwd, read, write } from "../support/harness.ts";
import { connectMcp, connectMcpForTest } from "../support/mcp.ts";
import { png, userList } from "../support/samples.ts";
import { scratchFolder } from "../support/scratch.ts";
import { symlink } from "../support/system.ts";
import { tool } from "../support/tool.ts";

const PATIENCE = { timeout: 50_000 };

const YES = { action: "accept", content: { allow: true } };

describe.each([
	["legacy", "legacy"],
	["modern", "auto"],
])("in the %s protocol", (era, mode) => {
	let mcp = {};
	const onQuestion = vi.fn();
	beforeAll(async () => {
		mcp = await connectMcp({ mode, onQuestion });
		expect(mcp.client.getProtocolEra()).toBe(era);
	});
	beforeEach(() => void onQuestion.mockReset());
	afterAll(async () => {
		await mcp.client.close();
		expect(mcp.noise).toEqual([]);
	});

	test("the tool has Pi's schema, and the guidance in its description", async () => {
		const { tools } = await mcp.client.listTools();
		expect(tools.map(({ name, inputSchema, outputSchema }) => [name, inputSchema, outputSchema])).toEqual([
			["http", JSON.parse(JSON.stringify(tool.parameters)), undefined],
		]);
		for (const text of [tool.description, ...tool.promptGuidelines]) expect(tools[0].description).toContain(text);
	});

	test("the tool has a title", async () => {
		expect((await mcp.client.listTools()).tools[0].title).toBe("HTTP request");
	});

	test("the form of a multipart part is on its list, since Codex drops the descriptions of items", async () => {
		const { parts } = (await mcp.client.listTools()).tools[0].inputSchema.properties.body.properties;
		expect([parts.description, parts.items.description]).toEqual([expect.stringContaining("filename"), undefined]);
	});

	test.each([
		["a 404", false, async () => ({ url: (await startServer(reply("{}", {}, 404))).url })],
		["a closed port", true, async () => ({ url: await closedPortUrl() })],
		["a faulty field", true, async () => ({ url: 5, headers: "a" })],
		["no arguments", true, async () => undefined],
	])("the result of %s is text alone, and isError is %s", async (_name, isError, make) => {
		const { _meta, ...result } = await mcp.send(await make());
		expect(result).toEqual({ content: [{ type: "text", text: expect.stringMatching(/^\{/) }], isError });
	});

	test("an image comes after the text", async () => {
		const { content } = await mcp.send({ url: (await startServer(reply(png(20, 20)))).url });
		expect(content.slice(1)).toEqual([{ type: "image", mimeType: "image/png", data: png(20, 20).toString("base64") }]);
	});

	test("wait_for_previous is dropped", async () => {
		expect((await mcp.ask({ url: (await startServer()).url, wait_for_previous: true })).status).toBe(200);
	});

	test("Unicode's line separators in an argument do not end the message", async () => {
		const [server, text] = [await startServer(), "a\u2028b\u2029c"];
		await mcp.ask({ url: server.url, body: { type: "text", text } }, { timeout: 15_000 });
		expect(`${server.requests[0].body}`).toBe(text);
	});

	test("another tool's name is an error", async () => {
		await expect(mcp.client.callTool({ name: "curl", arguments: {} })).rejects.toThrow("only tool is http");
	});

	test("a result keeps to 20,000 bytes, and the rest can be filtered", async () => {
		const { content } = await mcp.send({ url: (await startServer(reply(JSON.stringify(Array(9000).fill(10))))).url });
		expect(Buffer.byteLength(content[0].text)).toBeLessThanOrEqual(20_000);
		const url = `file://${JSON.parse(content[0].text).body.path}`;
		expect((await mcp.ask({ url, response: { jq: "length" } })).body.json).toBe(9000);
	});

	test("progress goes on while the server has sent no headers", async () => {
		const [beats, twoBeats] = [[], Promise.withResolvers()];
		const { url } = await startServer((_request, response) => twoBeats.promise.then(() => response.end()));
		await mcp.ask({ url }, { onprogress: ({ progress }) => beats.push(progress) === 2 && twoBeats.resolve() });
		expect(beats.slice(0, 2)).toEqual([1, 2]);
	});

	test("a cancelled download closes its connection, and leaves no file", async () => {
		const [server, cancel] = [await startServer((_request, response) => response.write("x")), new AbortController()];
		const folder = join(mcp.project, "cancelled");
		mkdirSync(folder);
		const names = () => readdirSync(folder);
		const sent = mcp.send({ url: server.url, download: { path: "cancelled/out" } }, { signal: cancel.signal });
		await vi.waitUntil(() => names().length > 0, PATIENCE);
		cancel.abort();
		await expect(sent).rejects.toThrow();
		await allClosed(server);
		await vi.waitFor(() => expect(names()).toEqual([]), PATIENCE);
	});

	/** Cancels the call while the server holds its request to /hold. */
	async function cancelAtHold(make) {
		const cancel = new AbortController();
		const server = await startServer(({ url }, response) => (url === "/hold" ? cancel.abort() : response.end(url)));
		await expect(mcp.send(make(server.url), { signal: cancel.signal })).rejects.toThrow();
	}
	const rowsTo = (method) => (url) => ({ url: `${url}/{{item}}`, method, each: ["a", "b", "hold", "c"] });
	const nextResult = async (body) => mcp.ask({ url: (await startServer(reply(body))).url });

	test("after a cancelled each, the next result counts its writes and names its results", async () => {
		await cancelAtHold(rowsTo("POST"));
		const { cancelled, status } = await nextResult();
		expect([cancelled, status]).toEqual([[expect.stringContaining("had sent 3 writes")], 200]);
		const url = `file://${/are in (.*)/.exec(cancelled[0])[1]}`;
		expect(await mcp.ask({ url, response: { jq: "[.results[] | .status // .error.code], .notSent" } })).toEqual({
			body: { values: [[200, 200, "HTTP_ABORTED"], 1] },
		});
	});

	test("after a cancelled write of its own, the next result names its result too", async () => {
		await cancelAtHold((url) => ({ url: `${url}/hold`, method: "DELETE" }));
		const [, path] = /had sent 1 write .* are in (.*)/.exec((await nextResult()).cancelled);
		expect(JSON.parse(read(join(mcp.project, path))).error.requestState.outcome).toBe("sent_no_response");
	});

	test("a result that would fill the budget leaves room to tell of cancelled writes", async () => {
		await cancelAtHold(rowsTo("POST"));
		const { content } = await mcp.send({ url: (await startServer(reply("x".repeat(19_940)))).url });
		expect(Buffer.byteLength(content[0].text)).toBeLessThanOrEqual(20_000);
		expect(JSON.parse(content[0].text).cancelled).toHaveLength(1);
	});

	test("cancelled reads are not told of", async () => {
		await cancelAtHold(rowsTo("GET"));
		expect(await nextResult()).not.toHaveProperty("cancelled");
	});

	test("calls run in parallel", async () => {
		const waiting = [];
		const server = await startServer(({ url }, response) => {
			if (waiting.unshift(() => response.end(url)) === 3) for (const answer of waiting) answer();
		});
		const results = await Promise.all(["/1", "/2", "/3"].map((path) => mcp.ask({ url: server.url + path })));
		expect(results.map(({ body }) => body.content)).toEqual(["/1", "/2", "/3"]);
	});

	test("the calls of a session keep their order", async () => {
		const server = await startServer(reply("", { "set-cookie": "sid=1" }));
		const later = [1, 2, 3].map((step) => ({ url: `/${step}`, method: "POST" }));
		await Promise.all([{ url: server.url, delayMs: 100 }, ...later].map((args) => mcp.ask({ ...args, session: "s" })));
		expect(server.requests.slice(1).map(({ url, headers }) => url + headers.cookie)).toEqual([
			"/1sid=1",
			"/2sid=1",
			"/3sid=1",
		]);
	});

	test("insecure asks once for a host, and a yes sends each request once", async () => {
		const server = await startServer(undefined, { tls: true });
		onQuestion.mockResolvedValue(YES);
		const args = { url: (await startServer()).url, chain: [remote(server, "yes.test")] };
		const { results } = await mcp.ask(args);
		await mcp.ask(remote(server, "yes.test"));
		expect([results.map(({ status }) => status), server.requests.length]).toEqual([[200, 200], 2]);
		expect(onQuestion.mock.calls.map(([{ params }]) => params.message)).toEqual([expect.stringContaining("yes.test")]);
	});

	test.each([{ action: "decline" }, { action: "cancel" }, { action: "accept", content: { allow: false } }])(
		"insecure sends nothing after %j",
		async (answer) => {
			const server = await startServer(undefined, { tls: true });
			onQuestion.mockResolvedValue(answer);
			const { error } = await mcp.ask(remote(server, "no.test"));
			expect([error.code, server.connections, onQuestion.mock.calls.length]).toEqual(["HTTP_TLS_FAILED", 0, 1]);
		},
	);

	test("a call that is cancelled during its question does not hold up the next", async () => {
		const [server, cancel] = [await startServer(undefined, { tls: true }), new AbortController()];
		onQuestion.mockResolvedValue(YES).mockImplementationOnce(async () => {
			cancel.abort();
			return { action: "cancel" };
		});
		await expect(mcp.send(remote(server, "again.test"), { signal: cancel.signal })).rejects.toThrow();
		const { status } = await mcp.ask(remote(server, "again.test"), { timeout: 10_000 });
		expect([status, server.requests.length]).toEqual([200, 1]);
	});

	test("insecure is refused for a client that cannot ask, unless the host is in insecureHosts", async () => {
		const [server, proxy] = [await startServer(undefined, { tls: true }), await startProxy()];
		const { ask, useSettings } = await connectMcpForTest({ mode });
		useSettings({ proxy: proxy.url, insecureHosts: ["listed.test"] });
		const at = (host) => ask({ url: `https://${host}:${server.port}`, tls: { insecure: true } });
		expect([(await at("other.test")).error.message, proxy.connections]).toEqual([
			expect.stringContaining("insecureHosts"),
			0,
		]);
		expect((await at("listed.test")).status).toBe(200);
	});
});

describe("files", () => {
	let [mcp, outside, server] = [];
	beforeAll(async () => {
		[mcp, outside] = [await connectMcp(), scratchFolder()];
		for (const folder of [outside, mcp.project]) writeFileSync(join(folder, "file"), "KEY=the-files-content");
		mkdirSync(join(mcp.project, ".git"));
	});
	beforeEach(async () => {
		server = await startServer();
		mcp.useSettings({});
	});
	afterAll(() => mcp.client.close());

	const upload = (path) => ({ body: { type: "file", path } });
	const download = (path) => ({ download: { path, overwrite: true } });
	const secret = (source) => ({ body: { type: "text", text: "{{s}}" }, secrets: [{ name: "s", ...source }] });
	const ask = (args) => mcp.ask({ url: server.url, ...args });
	const expectRefused = async (args, words) =>
		expect([JSON.stringify(await ask(args)), server.connections]).toEqual([expect.stringContaining(words), 0]);

	test.each(
		Object.entries({
			body: upload,
			"a part": (path) => ({ body: { type: "multipart", parts: [{ name: "a", content: { type: "file", path } }] } }),
			download,
			"cookies.file": (file) => ({ cookies: { file } }),
			"cookies.jarPath": (jarPath) => ({ cookies: { jarPath } }),
			"tls.caFile": (caFile) => ({ tls: { caFile } }),
			"tls.clientCert": (clientCert) => ({ tls: { clientCert } }),
			"tls.clientKey": (clientKey) => ({ tls: { clientCert: "file", clientKey } }),
			"a secret": (file) => secret({ file }),
			"a dotenv secret": (file) => secret({ file, env: "KEY" }),
			"a base64 secret": (file) => secret({ file, encoding: "base64" }),
			"a later call": (path) => ({ chain: [{ url: "/", ...upload(path) }] }),
			"an item": (path) => ({ each: [path], ...upload("{{item}}") }),
		}),
	)("%s cannot name one outside the project", (_name, make) =>
		expectRefused(make(join(outside, "file")), "outside the project"),
	);

	test("../file is outside, and is refused", () => expectRefused(upload("../file"), "outside the project"));

	test.each([
		["to-file", "file", upload("to-file")],
		["to-folder", ".", upload("to-folder/file")],
		["dangling", "new", download("dangling")],
		["to-parent", ".", download("to-parent/a/b")],
	])("the link %s leads outside, and is refused", (name, target, args) => {
		symlink(join(outside, target), join(mcp.project, name));
		return expectRefused(args, "outside the project");
	});

	test("a file:// URL reads no other file than a saved body", async () => {
		const { isError, content } = await mcp.send({ url: `file://${outside}/file`, response: { find: "KEY" } });
		expect([isError, content[0].text.includes("the-files-content")]).toEqual([true, false]);
	});

	test.each([download(".git/hooks/x"), download("sub/.GIT/config"), { cookies: { jarPath: ".git/x" } }])(
		"%j would write under .git, and is refused",
		(args) => expectRefused(args, "under .git"),
	);

	test("a link to .git is not written through", () => {
		symlink(".git", join(mcp.project, "git"));
		return expectRefused(download("git/x"), "under .git");
	});

	test("those of the project are read and written", async () => {
		await ask({ ...upload("file"), ...download(".github/..new") });
		expect([`${server.requests[0].body}`, read(join(mcp.project, ".github/..new"))]).toEqual([
			"KEY=the-files-content",
			"ok",
		]);
	});

	test("allowPaths opens a folder, and not one whose name starts the same", async () => {
		mcp.useSettings({ allowPaths: [join(outside, "open")] });
		await expectRefused(download(join(outside, "open-not/x")), "outside the project");
		await ask(download(join(outside, "open/x")));
		expect(read(join(outside, "open/x"))).toBe("ok");
	});

	test("the settings are never written", async () => {
		mcp.useSettings({ allowPaths: ["."] });
		await expectRefused(download(mcp.settings), "never written");
	});

	test("a secret of the settings may be outside", async () => {
		mcp.useSettings({ secrets: { s: { hosts: ["127.0.0.1"], file: join(outside, "file"), env: "KEY" } } });
		await ask(secret({}));
		expect(`${server.requests[0].body}`).toBe("the-files-content");
	});

	test.each(["home", "root"])("none can be named if the project is the %s folder", async (kind) => {
		const { ask } = await connectMcpForTest({ project: kind === "home" ? cwd : "/", env: { HOME: cwd } });
		expect((await ask({ url: server.url, ...download(join(cwd, "out")) })).error.message).toContain("--project");
		expect(existsSync(join(cwd, "out"))).toBe(false);
	});

	test("a chain reads none if the project is the home folder", async () => {
		const { ask } = await connectMcpForTest({ project: cwd, env: { HOME: cwd } });
		const { error } = await ask({ url: `file://${write("notes.txt", "text")}`, chain: [{ url: server.url }] });
		expect(error.message).toContain("--project");
	});

	test("a session is shared with Pi, both ways", async () => {
		const site = await startServer(({ url }, response) =>
			response.writeHead(200, { "set-cookie": `${url.slice(1)}=1` }).end(userList(1)),
		);
		const inPi = (url) => call({ url, session: "both" }, { cwd: mcp.project });
		await inPi(`${site.url}/pi`);
		await mcp.ask({ url: "/mcp", session: "both" });
		await inPi("/last");
		expect(site.requests.map(({ headers }) => headers.cookie)).toEqual([undefined, "pi=1", "pi=1; mcp=1"]);
	});
});

test("the server's tool lists the user's APIs", async () => {
	const settings = join(
		cwd,
		write("own.json", JSON.stringify({ apis: { books: { url: "https://books.test/v1", writes: "deny" } } })),
	);
	const { client } = await connectMcpForTest({ flags: ["--settings", settings] });
	expect((await client.listTools()).tools[0].description).toContain("books https://books.test/v1 (read-only)");
});

test("the server does not write its log for a call, even in a folder that allowPaths opens", async () => {
	const { ask, settings, useSettings } = await connectMcpForTest();
	useSettings({ allowPaths: ["."] });
	const download = { path: join(settings, "../pi-http.log.jsonl"), overwrite: true };
	expect((await ask({ url: (await startServer()).url, download })).error.message).toContain("never written");
});
