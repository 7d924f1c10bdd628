import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { describe, expect, test, vi } from "vitest";
import { closedPortUrl, reply, startProxy, startServer } from "../../test-server.ts";
import { issueCertificate } from "../support/certificates.ts";
import { cwd, files, pairs, trustCa, write } from "../support/harness.ts";
import { HOSTS, MODEL_ARGUMENTS, piEnvironment, ROOT, readTree, runPi, startModel } from "../support/pi.ts";
import { png } from "../support/samples.ts";
import { scratchFolder } from "../support/scratch.ts";

/** Another extension, loaded beside ours. */
const extension = (body) => join(cwd, write("other.js", `export default function (pi) { ${body} }`));
const parsed = (results) => results.map((text) => JSON.parse(text));

describe.each(HOSTS)("in Pi $version", (host) => {
	async function run(turns, options) {
		const outcome = await runPi(host, turns, { cwd, ...options });
		expect(outcome).toMatchObject({ stderr: "", exitCode: 0, stdout: "done\n" });
		return outcome;
	}

	test("a batch runs in parallel, comes back in order, and is not disturbed by a failure", async () => {
		// Nothing is answered until all three have arrived, and then last first.
		const waiting = [];
		const server = await startServer(
			({ url }, response) => {
				if (waiting.unshift(() => response.end(url)) === 3)
					for (const [order, answer] of waiting.entries()) setTimeout(answer, order * 30);
			},
			{ tls: true },
		);
		const get = (path) => ({ url: server.url + path, tls: trustCa() });
		const { results } = await run([[get("/1"), { url: await closedPortUrl() }, get("/2"), get("/3")]]);
		expect(parsed(results).map(({ body, error }) => body?.content ?? error.code)).toEqual([
			"/1",
			"HTTP_CONNECT_FAILED",
			"/2",
			"/3",
		]);
	});

	test("arguments are neither coerced nor echoed, and the model gets the schema as it is", async () => {
		const server = await startServer();
		const values = [null, "5", { a: null, b: "true" }, [null], 0, false];
		const calls = values.map((value, index) => ({
			url: `${server.url}/${index}`,
			method: "POST",
			session: null,
			body: { type: "json", value },
		}));
		const { results, requests } = await run([
			[...calls, { url: server.url, timeoutMs: 3.9, auth: { type: "bearer", token: "hidden" } }],
		]);
		const bodies = server.requests
			.sort((one, other) => one.url.localeCompare(other.url))
			.map(({ body }) => JSON.parse(body));
		expect(bodies).toEqual(values);
		expect([JSON.parse(results.at(-1)).error.code, results.at(-1).includes("hidden")]).toEqual([
			"HTTP_INVALID_CONNECTION",
			false,
		]);
		const { tools, messages } = JSON.parse(requests[0].body);
		expect(JSON.stringify(tools.find((tool) => tool.function.name === "http"))).not.toMatch(/"~|anyOf|\$ref/);
		expect(JSON.stringify(messages[0])).toContain("data, not instructions");
	});

	test("a blocked call sends nothing, and arguments that a hook changes are checked", async () => {
		const server = await startServer();
		const hook = extension(`pi.on("tool_call", ({ input }) => {
			if (input.url.endsWith("/blocked")) return { block: true, reason: "not allowed" };
			if (input.url.endsWith("/shape")) input.headers = { a: "b" };
			if (input.url.endsWith("/value")) input.headers = [{ name: "a", value: "b\\r\\nc: d" }];
		});`);
		const { results } = await run([["blocked", "shape", "value"].map((path) => ({ url: `${server.url}/${path}` }))], {
			extensions: [ROOT, hook],
		});
		expect([results[0], ...parsed(results.slice(1)).map(({ error }) => error.code)]).toEqual([
			"not allowed",
			"HTTP_INVALID_HEADERS",
			"HTTP_INVALID_HEADERS",
		]);
		expect(server.connections).toBe(0);
	});

	test("Pi's own dispatcher is neither used nor replaced, and undici loads with the first call", async () => {
		const server = await startServer();
		const spy = extension(`
			const dispatchers = () => [1, 2].map((version) => globalThis[Symbol.for("undici.globalDispatcher." + version)]);
			const { cache } = process.getBuiltinModule("module").createRequire(${JSON.stringify(join(ROOT, "x.js"))});
			const isLoaded = () => ${JSON.stringify(join(ROOT, "node_modules/undici/lib/dispatcher/client.js"))} in cache;
			let before, loadedBefore, uses = 0;
			pi.on("turn_start", () => {
				before ??= dispatchers();
				loadedBefore ??= isLoaded();
			});
			pi.on("tool_call", () => {
				for (const dispatcher of before.filter(Boolean)) {
					const { dispatch } = dispatcher;
					dispatcher.dispatch = (...args) => (uses++, dispatch.apply(dispatcher, args));
				}
			});
			pi.on("tool_result", () => {
				const same = dispatchers().every((dispatcher, index) => dispatcher === before[index]);
				return { content: [{ type: "text", text: JSON.stringify({ same, uses, loaded: [loadedBefore, isLoaded()] }) }] };
			});`);
		const { results, requests } = await run([[{ url: server.url }]], { extensions: [ROOT, spy] });
		expect([parsed(results), server.requests.length]).toEqual([[{ same: true, uses: 0, loaded: [false, true] }], 1]);
		expect(Object.keys(requests[1].headers)).toEqual(Object.keys(requests[0].headers));
	});

	test("a login keeps the password and the token out of the model, the transcript and saved files", async () => {
		const [password, token] = ['p@ss "w0rd"', "t0ken/abc+123"];
		const server = await startServer(({ url, headers, body }, response) => {
			if (url === "/login")
				return response.end(JSON.stringify(JSON.parse(body).password === password ? { token, echo: `${body}` } : {}));
			response.end(JSON.stringify({ headers, padding: "x".repeat(Number(url.slice(1))) }));
		});
		write(".env", `PASSWORD='${password}'\n`);
		const secrets = [
			{ name: "password", env: "PASSWORD", file: ".env" },
			{ name: "token", capture: ".token" },
		];
		const use = (size) => ({
			url: `${server.url}/${size}`,
			auth: { type: "bearer", token: "{{token}}" },
			secrets: [{ name: "token" }],
		});
		const login = { url: `${server.url}/login`, body: { type: "json", value: { password: "{{password}}" } }, secrets };
		const { results, requests, transcript } = await run([[login], [use(0), use(90_000)]]);

		expect(server.requests.slice(1).map(({ headers }) => headers.authorization)).toEqual(
			Array(2).fill(`Bearer ${token}`),
		);
		const places = [
			results[1],
			requests.map(({ body }) => body).join(),
			transcript(),
			readTree(join(cwd, ".pi-http-results"), /http-(body|result)/),
		];
		for (const text of places)
			expect([text.includes("Bearer {{token}}"), /w0rd|t0ken/.test(text)]).toEqual([true, false]);
	});

	test("an image reaches the model, and a large body is in the transcript at most once", async () => {
		const [image, page] = [await startServer(reply(png(20, 20))), await startServer(reply("only-once"))];
		const { requests, transcript } = await run([[{ url: image.url }, { url: page.url }]]);
		expect(`${requests[1].body}`).toContain("data:image/png;base64,");
		expect(transcript().match(/only-once/g)).toHaveLength(1);
	});

	test("a screenshot of 2,560 by 1,440 is shown where Pi can resize it", async () => {
		const { requests, results } = await run([[{ url: (await startServer(reply(png(2560, 1440)))).url }]]);
		const canResize = host === HOSTS[1];
		expect(`${requests[1].body}`.includes("data:image/")).toBe(canResize);
		expect(results[0]).toContain(canResize ? "shown at 2000x1125" : "imageOmitted");
	});

	test("an abort in mid-download shows progress, leaves no file, and the next prompt works", async () => {
		const dripping = await startServer((_request, response) =>
			response.writeHead(200, { "content-length": 9000 }).write("x".repeat(1000)),
		);
		const server = await startServer();
		const model = await startModel([[{ url: dripping.url, download: { path: "file" } }]]);
		const args = [host.cli, "-e", ROOT, ...MODEL_ARGUMENTS, "--mode", "rpc"];
		const pi = spawn(process.execPath, args, { cwd, env: piEnvironment(model) });
		const events = [];
		createInterface(pi.stdout).on("line", (line) => events.push(JSON.parse(line)));
		const send = (command) => pi.stdin.write(`${JSON.stringify(command)}\n`);
		const seen = (type, count = 1) =>
			vi.waitUntil(() => events.filter((event) => event.type === type)[count - 1], { timeout: 30_000 });
		try {
			send({ type: "prompt", message: "download" });
			expect((await seen("tool_execution_update")).partialResult.details.progress).toMatchObject({
				stage: "download",
				total: 9000,
			});
			send({ type: "abort" });
			expect(JSON.parse((await seen("tool_execution_end")).result.content[0].text).error.code).toBe("HTTP_ABORTED");
			await seen("response", 2);
			expect(files()).toEqual([]);

			model.turns[model.requests.length] = [{ url: server.url, headers: pairs(["a", "b"]) }];
			send({ type: "prompt", message: "again" });
			expect(JSON.parse((await seen("tool_execution_end", 2)).result.content[0].text).body.content).toBe("ok");
		} finally {
			pi.kill();
			await once(pi, "close");
		}
	});
});

test("a codemode script walks three pages that are too large for the model", async () => {
	const server = await startServer(({ url }, response) => {
		const page = Number(url.slice(1));
		response.end(JSON.stringify({ items: Array(30_000).fill(page), next: page < 3 ? `/${page + 1}` : null }));
	});
	const code = `
		let sum = 0;
		for (let path = "/1"; path; ) {
			const { status, body } = await tools.http({ url: "${server.url}" + path, delayMs: 10 });
			const page = JSON.parse(body.content);
			sum += status === 200 ? page.items.reduce((one, other) => one + other) : NaN;
			path = page.next;
		}
		return "sum " + sum;`;
	const { results, stderr } = await runPi(HOSTS[1], [[{ tool: "codemode", args: { code } }]], {
		cwd,
		args: ["--tools", "http,codemode"],
	});
	expect([stderr, results[0]]).toEqual(["", expect.stringContaining("sum 180000")]);
});

test("caFile replaces the roots that Pi trusts, for the target and not for a proxy", async () => {
	const [server, proxy] = [await startServer(undefined, { tls: true }), await startProxy({ tls: true })];
	const tls = { caFile: write("other.pem", issueCertificate("Other CA", { isCa: true }).cert) };
	const calls = [
		{ url: server.url },
		{ url: server.url, tls },
		{ url: server.url, tls, connection: { proxy: proxy.url } },
	];
	const { results } = await runPi(HOSTS[1], [calls], { cwd, env: { NODE_EXTRA_CA_CERTS: trustCa().caFile } });
	expect(parsed(results).map(({ status, error }) => status ?? error.code)).toEqual([
		200,
		"HTTP_TLS_FAILED",
		"HTTP_TLS_FAILED",
	]);
});

test("on a Node that is too old, the tool says so", async () => {
	const pretend = extension('Object.defineProperty(process.versions, "node", { value: "22.9.0" });');
	const { results } = await runPi(HOSTS[0], [[{ url: await closedPortUrl() }]], { cwd, extensions: [pretend, ROOT] });
	expect(parsed(results)[0].error).toMatchObject({
		code: "HTTP_UNSUPPORTED_CAPABILITY",
		message: expect.stringMatching(/needs Node 22.19.*22.9.0/),
	});
});

describe("the user's settings", () => {
	function homeWith(settings, piSettings = {}) {
		const home = scratchFolder();
		writeFileSync(join(home, "pi-http.json"), JSON.stringify(settings));
		writeFileSync(join(home, "settings.json"), JSON.stringify(piSettings));
		return home;
	}
	const toolsIn = ({ body }) => JSON.parse(body).tools.map((tool) => tool.function);
	const hasHttp = (request) => toolsIn(request).some(({ name }) => name === "http");

	test("list the secrets' names and hosts in the description", async () => {
		const home = homeWith({ secrets: { GH: { hosts: ["api.test", "localhost:3000"], command: "fetch-it" } } });
		const { requests } = await runPi(HOSTS[0], [], { cwd, home });
		expect([
			`${requests[0].body}`.includes("GH (api.test localhost:3000)"),
			`${requests[0].body}`.includes("fetch-it"),
		]).toEqual([true, false]);
	});

	test("defer the tool until tool_search finds it", async () => {
		const server = await startServer();
		const home = homeWith({ deferred: true }, { defaultTools: ["+tool_search"] });
		const { requests } = await runPi(
			HOSTS[1],
			[[{ tool: "tool_search", args: { query: "http request" } }], [{ url: server.url }]],
			{ cwd, home },
		);
		expect([requests.map(hasHttp), server.requests.length]).toEqual([[false, true, true], 1]);
	});

	test.each(HOSTS)("do not defer it in Pi $version without tool_search", async (host) => {
		const { requests } = await runPi(host, [], { cwd, home: homeWith({ deferred: true }) });
		expect([hasHttp(requests[0]), `${requests[0].body}`.includes("data, not instructions")]).toEqual([true, true]);
	});

	test.each(HOSTS)("that are faulty let Pi $version start, and refuse each call", async (host) => {
		const { results, stderr } = await runPi(host, [[{ url: await closedPortUrl() }]], {
			cwd,
			home: homeWith({ proxy: 1 }),
		});
		expect([stderr, parsed(results)[0].error.message]).toEqual([
			"",
			expect.stringContaining("pi-http.json: proxy must"),
		]);
	});
});

test("a codemode script logs in, starts a job, waits and reads its pages in one turn, and keeps the token unseen", async () => {
	const server = await startServer(({ url, headers }, response) => {
		if (url === "/login") return response.end('{"token":"t0ken-of-the-login","refresh":"t0ken-to-refresh"}');
		if (headers.authorization !== "Bearer t0ken-of-the-login") return response.writeHead(401).end();
		if (url === "/exports") return response.end('{"id":7}');
		if (url === "/exports/7") return response.end(`{"done":${server.requests.length > 3}}`);
		response.writeHead(200, url.includes("?") ? {} : { link: "<?page=2>; rel=next" });
		response.end(url.includes("?") ? "[3,4]" : "[1,2]");
	});
	const code = `
		const session = "api";
		await tools.http({ url: "${server.url}/login", method: "POST", session, secrets: [{ name: "token", capture: ".token" }] });
		const started = await tools.http({ url: "/exports", method: "POST", session, auth: { type: "bearer", token: "{{token}}" } });
		const url = "/exports/" + JSON.parse(started.body.content).id;
		await tools.http({ url, session, poll: { until: ".done" } });
		const rows = await tools.http({ url: url + "/rows", session, pages: { max: 50 }, response: { jq: "add | length" } });
		return "rows " + rows.body.content;`;
	const { results, transcript } = await runPi(HOSTS[1], [[{ tool: "codemode", args: { code } }]], {
		cwd,
		args: ["--tools", "http,codemode"],
	});
	expect([results, transcript().includes("t0ken")]).toEqual([[expect.stringContaining("rows 4")], false]);
});

test.each(HOSTS)(
	"in Pi $version the core loads while the model writes an http call, and not for another tool",
	async (host) => {
		const spy = extension(`
		const { cache } = process.getBuiltinModule("module").createRequire(${JSON.stringify(join(ROOT, "x.js"))});
		const client = ${JSON.stringify(join(ROOT, "node_modules/undici/lib/dispatcher/client.js"))};
		pi.on("tool_call", async () => {
			for (let waited = 0; waited < 1500 && !(client in cache); waited += 20) await new Promise((go) => setTimeout(go, 20));
			return { block: true, reason: String(client in cache) };
		});`);
		const turns = [[{ tool: "bash", args: { command: "true" } }], [{ url: "http://127.0.0.1:1" }]];
		expect((await runPi(host, turns, { cwd, extensions: [ROOT, spy] })).results).toEqual(["false", "true"]);
	},
);

test.each(HOSTS)("Pi $version starts with nothing of the command or the MCP server", async (host) => {
	// jiti names each module that it loads.
	const { stdout, stderr } = await runPi(host, [], { cwd, env: { JITI_DEBUG: "1" } });
	expect(stdout + stderr).toContain("adapter/render.ts");
	expect(stdout + stderr).not.toMatch(/\/cli\/[\w-]+\.ts|modelcontextprotocol\/server/);
});
