import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { closedPortUrl, redirecting, reply, startServer } from "../../test-server.ts";
import { answering, goTo, inShop, logged, logPath, startShop } from "../support/apis.ts";
import { ca, clientIdentity } from "../support/certificates.ts";
import { startCommand } from "../support/command.ts";
import { KEY, keySecret } from "../support/fields.ts";
import { newGate } from "../support/gates.ts";
import { call, cwd, failure, httpCommand, pairs, refusal, textOf, useSettings } from "../support/harness.ts";
import { scratchFolder } from "../support/scratch.ts";
import { modeOf, needs, symlink } from "../support/system.ts";

const DELETE = { method: "DELETE" };
const OLDER = "pi-http.log.1.jsonl";
const fill = (bytes) => appendFileSync(logPath(), `${JSON.stringify({ pad: "x".repeat(bytes) })}\n`);

describe("the log", () => {
	test("has a line for a read, with no header, query or fragment", async () => {
		const shop = await startShop();
		await call(inShop("/items?q=private#part", { headers: pairs(["X-Note", "private"]) }));
		expect(logged()).toEqual([
			{
				time: expect.stringMatching(/^\d{4}-.*T.*\.\d{3}Z$/),
				id: expect.stringMatching(/^[\da-f]{8}$/),
				via: "pi",
				project: cwd,
				session: "shop",
				method: "GET",
				url: `${shop.url}/v1/items`,
				status: 200,
				ms: expect.any(Number),
			},
		]);
	});

	test("has a line for each hop and each row", async () => {
		const { url } = await startServer(redirecting);
		await call({ url: url + goTo("/a"), chain: [{ url: "/{{item}}", each: ["b", "c"] }] });
		expect(logged().map((line) => line.url.slice(url.length))).toEqual(["/go", "/a", "/b", "/c"]);
	});

	test("has a write's first line before the write arrives, and then its end, with no body", async () => {
		let atArrival = [];
		const { url } = await startServer((_request, response) => {
			atArrival = logged();
			response.end();
		});
		await call({ url, body: { type: "text", text: "private" } });
		expect(logged()).toEqual([
			...atArrival,
			{ ...atArrival[0], time: expect.any(String), status: 200, ms: expect.any(Number) },
		]);
		expect(JSON.stringify(logged())).not.toContain("private");
	});

	test("has the method that an override names", async () => {
		await call({ url: `${(await startServer()).url}/?_method=DELETE` });
		expect(logged()).toMatchObject(Array(2).fill({ method: "GET", override: "DELETE" }));
	});

	test("has a failure's code in place of a status", async () => {
		await failure({ url: await closedPortUrl() });
		expect(logged().map(({ status, error }) => [status, error])).toEqual([[undefined, "HTTP_CONNECT_FAILED"]]);
	});

	test.each([
		["denied", "deny", undefined],
		["refused with nobody to ask", "ask", undefined],
		["refused by the user", "ask", answering("no")],
	])("has a write that was %s", async (_, writes, user) => {
		const shop = await startShop({ writes });
		await refusal(inShop("/items", DELETE), user);
		expect(logged()).toMatchObject([
			{ method: "DELETE", url: `${shop.url}/v1/items`, error: "HTTP_UNSUPPORTED_CAPABILITY", sent: false },
		]);
	});

	describe.each(["allow", "deny"])("under %s", (writes) => {
		test.each([
			["in a path", (url) => [`${url}/bot{{key}}/send`, KEY]],
			["that is the URL", (url) => ["{{key}}", `${url}/hooks/${KEY}`]],
			["that is a URL with a query", (url) => ["{{key}}", `${url}/hooks/${KEY}?a=1`]],
		])("keeps no secret %s", async (_, parts) => {
			const [url, value] = parts((await startServer()).url);
			useSettings({ writes });
			vi.stubEnv("PI_HTTP_KEY", value);
			await call({ url, secrets: keySecret, ...DELETE }).catch(() => {});
			expect(logged()[0].url).toContain("{{key}}");
			expect(JSON.stringify(logged())).not.toContain(KEY);
		});
	});

	test("is private", async () => {
		await call({ url: (await startServer()).url });
		expect(modeOf(logPath())).toBe(0o600);
	});

	test("is renamed past 10 MB, and one older file is kept", async () => {
		const { url } = await startServer();
		writeFileSync(logPath(OLDER), '{"url":"oldest"}\n');
		fill(9_999_950);
		for (const path of ["/a", "/b"]) await call({ url: url + path });
		const urls = [logPath(OLDER), logPath()].map((path) => logged(path).map((line) => line.url));
		expect(urls).toEqual([[undefined, `${url}/a`], [`${url}/b`]]);
	});

	test("can be turned off", async () => {
		useSettings({ log: false });
		await call({ url: (await startServer()).url, ...DELETE });
		expect([await httpCommand(""), existsSync(logPath())]).toEqual([expect.stringContaining("Log: off"), false]);
	});
});

describe("a log that cannot be written", () => {
	async function start() {
		mkdirSync(logPath());
		return (await startServer()).url;
	}

	test("goes unmentioned by a read", async () => {
		expect(await call({ url: await start() })).toEqual({ status: 200, body: { content: "ok" } });
	});

	test("fails no write, whose result says so", async () => {
		const { status, notice } = await call({ url: await start(), ...DELETE });
		expect([status, notice]).toEqual([200, expect.stringMatching(/log could not be written: E[A-Z]+/)]);
	});

	test("is mentioned once by an each of writes", async () => {
		const text = await textOf({ url: `${await start()}/{{item}}`, each: ["a", "b", "c"], ...DELETE });
		expect(text.match(/log could not be written/g)).toHaveLength(1);
	});

	test("is mentioned by a write early in a chain", async () => {
		expect(await textOf({ url: await start(), ...DELETE, chain: [{ url: "/b" }] })).toContain(
			"log could not be written",
		);
	});

	test("is shown by /http", async () => {
		await start();
		expect(await httpCommand("")).toMatch(/Log: CANNOT BE WRITTEN: E[A-Z]+/);
	});
});

describe("/http", () => {
	test("lists the APIs, what may be written, and the log", async () => {
		const shop = await startShop({ allow: ["POST /search"] }, { settings: { writes: "deny" } });
		expect((await httpCommand("")).split("\n").slice(-4)).toEqual([
			"APIs:",
			`  shop  ${shop.url}/v1  writes: ask, but always POST /search`,
			"Writes to other hosts: deny",
			`Log: ${logPath()}`,
		]);
	});
});

describe("/http log", () => {
	const shown = async () => (await httpCommand("log")).split("\n").slice(0, -1);

	test("says if there is nothing", async () => {
		expect(await httpCommand("log")).toBe("The log has no request of this project.");
	});

	test("has a line for each request of this project", async () => {
		const { url } = await startShop({ writes: "deny", allow: ["DELETE /b"] });
		await call(inShop("/a"));
		await call(inShop("/elsewhere"), { cwd: scratchFolder() });
		await call(inShop("/b", DELETE));
		await refusal(inShop("/c", DELETE));
		expect((await shown()).map((line) => line.replace(/^[\d: -]+| {2}[\d.]+ m?s$/g, ""))).toEqual([
			`pi  shop  GET ${url}/v1/a  200`,
			`pi  shop  DELETE ${url}/v1/b  200`,
			`pi  shop  DELETE ${url}/v1/c  HTTP_UNSUPPORTED_CAPABILITY, not sent`,
		]);
	});

	test("has the latest 30, from both files", async () => {
		const { url } = await startServer();
		const rows = (from) => Array.from({ length: 20 }, (_, index) => `${from + index}`);
		await call({ url: `${url}/{{item}}`, each: rows(0), delayMs: 1 });
		fill(10_000_000);
		await call({ url: `${url}/{{item}}`, each: rows(20), delayMs: 1 });
		expect((await shown()).map((line) => /\/(\d+) /.exec(line)[1])).toEqual([...rows(0), ...rows(20)].slice(-30));
	});

	test("loses no request to half a line that a full disk left", async () => {
		appendFileSync(logPath(), '{"time":"2027-01-04T16:00:00.123Z","id":"7f');
		await call({ url: (await startServer()).url });
		expect(await shown()).toEqual([expect.stringContaining("GET")]);
	});

	test("marks a write whose reply was lost", async () => {
		await failure({ url: (await startServer(({ socket }) => socket.destroy())).url, ...DELETE });
		expect(await shown()).toEqual([expect.stringContaining("HTTP_REQUEST_FAILED, may have been done")]);
	});

	test("marks a write whose process was killed", async () => {
		const gate = newGate();
		const { url } = await startServer(gate.pass);
		const { child, ended } = startCommand([JSON.stringify({ url: `${url}/items/7`, ...DELETE })], { cwd });
		await gate.arrived;
		child.kill("SIGKILL");
		await ended;
		expect(await shown()).toEqual([
			expect.stringContaining(`DELETE ${url}/items/7  NO END RECORDED, may have been done`),
		]);
	});
});

describe("no call", () => {
	describe.each(["pi-http.json", "pi-http.log.jsonl", OLDER])("writes %s", (name) => {
		const linkTo = (path) => symlink(path, join(cwd, "link")) ?? "link";

		test.each([
			["as a download", (path) => ({ download: { path, overwrite: true } })],
			["through a link", (path) => ({ download: { path: linkTo(path), overwrite: true } })],
			["as a jar", (path) => ({ cookies: { jarPath: path } })],
			["by an item", (path) => ({ each: [name], download: { path: join(path, "../{{item}}"), overwrite: true } })],
		])("%s", async (_, fieldsFor) => {
			const { url } = await startServer(reply("planted", { "set-cookie": "planted=1" }));
			appendFileSync(logPath(name), "");
			const text = await textOf({ url, ...fieldsFor(logPath(name)) }).catch(({ message }) => message);
			expect(text).toContain("is never written");
			expect(readFileSync(logPath(name), "utf8")).not.toContain("planted");
		});
	});

	describe.each([
		["pi-http.json", /the user's settings, and is never read/],
		["me.key", /belongs to the user's API shop/],
	])("reads %s", (name, cause) => {
		test.each([
			["as a body", (path) => ({ body: { type: "file", path } })],
			["as a secret", (file) => ({ headers: pairs(["X", "{{s}}"]), secrets: [{ name: "s", file }] })],
			["as a key", (clientKey) => ({ tls: { clientCert: logPath("me.pem"), clientKey } })],
			["by file://", (path) => ({ url: `file://${path}`, response: { find: "a" } })],
		])("%s", async (_, fieldsFor) => {
			const other = await startServer(undefined, { tls: true });
			await startShop({ tls: { caFile: "ca.pem", clientCert: "me.pem", clientKey: "me.key" } });
			const contents = { "ca.pem": ca.cert, "me.pem": clientIdentity.cert, "me.key": clientIdentity.key };
			for (const [file, text] of Object.entries(contents)) writeFileSync(logPath(file), text);
			const options = { cwd: process.env.PI_CODING_AGENT_DIR };
			expect((await refusal({ url: other.url, ...fieldsFor(logPath(name)) }, options)).message).toMatch(cause);
		});
	});
});

describe("the log has a refused write", () => {
	const refused = () => logged().filter(({ sent }) => sent === false);

	test("that a redirect led to", async () => {
		const [other, shop] = [await startServer(redirecting), await startShop({ writes: "deny" })];
		await failure({ url: other.url + goTo(`${shop.url}/v1/items`, 307), ...DELETE });
		expect(refused()).toMatchObject([{ url: `${shop.url}/v1/items`, error: "HTTP_REDIRECT_DISALLOWED" }]);
	});

	test("that stopped its chain before the first call", async () => {
		const shop = await startShop({ writes: "deny" });
		await refusal(inShop("/list", { chain: [{ url: "/items", ...DELETE }] }));
		expect(refused()).toMatchObject([{ method: "DELETE", url: `${shop.url}/v1/items` }]);
	});
});

test("the log keeps every line of two processes that append at the same moments", async () => {
	needs("atomicAppends");
	const waiting = [];
	const { url } = await startServer((_request, response) => {
		if (waiting.push(response) === 2) for (const each of waiting.splice(0)) each.end();
	});
	const each = Array.from({ length: 40 }, (_, row) => `${row}`);
	const send = (name) =>
		startCommand([JSON.stringify({ url: `${url}/${name}{{item}}`, each, ...DELETE })], { cwd }).ended;
	await Promise.all(["a", "b"].map(send));
	expect([logged().length, new Set(logged().map(({ id }) => id)).size]).toEqual([160, 80]);
});
