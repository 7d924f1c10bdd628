import { readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { startServer } from "../test-server.ts";
import { call, cwd, read, write } from "./support/harness.ts";
import { ROOT, runCommand, SHARED_CACHE } from "./support/pi.ts";
import { scratchFolder } from "./support/scratch.ts";

const PASSWORDS = { alice: "alice-pass-1", bob: "bob-pass-22" };

const sections = readFileSync(join(ROOT, "docs/recipes.md"), "utf8").split(/^## /m).slice(1);
const blocks = new Map(
	sections.map((text) => [text.split("\n")[0], [...text.matchAll(/```\w+\n(.*?)```/gs)].map(([, block]) => block)]),
);

let api: Awaited<ReturnType<typeof startServer>>;
beforeEach(async () => {
	write(".env", `ALICE_PASSWORD=${PASSWORDS.alice}\nBOB_PASSWORD=${PASSWORDS.bob}\n`);
	const users = new Map();
	const issue = (user) => {
		const token = crypto.randomUUID();
		users.set(`Bearer ${token}`, user);
		return token;
	};
	let polls = 0;
	api = await startServer(({ url, method, headers, body }, response) => {
		const send = (value, status = 200, type = "application/json") =>
			response
				.writeHead(status, { "content-type": type })
				.end(typeof value === "string" ? value : JSON.stringify(value));
		const user = users.get(headers.authorization);
		const routes = {
			"/login": () => {
				const given = JSON.parse(body);
				if (PASSWORDS[given.user] !== given.password) return send({}, 401);
				return send({ token: issue(given.user), refresh: issue(given.user) });
			},
			"/refresh": () => {
				const owner = users.get(`Bearer ${new URLSearchParams(`${body}`).get("refresh_token")}`);
				return headers.authorization || !owner ? send({}, 400) : send({ token: issue(`${owner} again`) });
			},
			"/me": () => send({ user }, user ? 200 : 401),
			"/notes": () => send({ id: 7 }, user === "alice" ? 201 : 401),
			"/notes/7": () => send({ user }, user === "alice" ? 200 : 403),
			"/orders": () => send({ orders: [{ id: 1, total: 9.5 }], next: "b" }),
			"/orders?cursor=b": () => send({ orders: [{ id: 2, total: 20 }], next: null }),
			"/deployments": () => send({ id: "d1" }, 202),
			"/deployments/d1": () => send({ state: ++polls < 3 ? "running" : "live" }),
			"/sitemap.xml": () => {
				const entries = ["/manual", "/gone"].map((path) => `<url><loc>${api.url}${path}</loc></url>`);
				return send(`<urlset>${entries.join("")}</urlset>`, 200, "application/xml");
			},
			"/manual": () => send("<h1>Guide</h1><h2>Quotas</h2><p>The <b>rate</b> limit is 60.</p>", 200, "text/html"),
			"/old": () => response.writeHead(301, { location: "/gone" }).end(),
			"/health": () => send({ version: "1.2" }, ++polls < 2 ? 503 : 200),
		};
		return method === "PUT" ? send("", 201) : (routes[url] ?? (() => send({}, 404)))();
	});
});

const blockOf = (title, index = 0) => blocks.get(title)[index].replaceAll("https://api.example.com", api.url);
const run = (title, index) => call(JSON.parse(blockOf(title, index)));

const RECIPES = {
	async "Log in and call"(title) {
		const me = { status: 200, body: { json: { user: "alice" } } };
		expect([(await run(title)).results[1], await run(title, 1)]).toEqual([me, me]);
	},
	async "Refresh a token"(title) {
		await run("Log in and call");
		await run(title);
		expect((await run("Log in and call", 1)).body.json).toEqual({ user: "alice again" });
	},
	async "Two users"(title) {
		expect((await run(title)).results.at(-1)).toMatchObject({ status: 403, body: { json: { user: "bob" } } });
	},
	async "Page to a CSV"(title) {
		await run(title);
		expect(read("orders.csv")).toBe('"id","total"\n1,9.5\n2,20\n');
	},
	async "Wait for a deployment"(title) {
		expect((await run(title)).results[1]).toMatchObject({ attempts: 3, body: { json: { state: "live" } } });
	},
	async "Upload a folder"(title) {
		for (const name of ["index.html", "css/site.css"]) write(`dist/${name}`, name);
		await run(title);
		expect(api.requests.map(({ url, body }) => `${url} ${body}`)).toEqual([
			"/files/css/site.css css/site.css",
			"/files/index.html index.html",
		]);
	},
	async "Check links"(title) {
		expect((await run(title)).results[1].results).toMatchObject([
			{ item: `${api.url}/manual`, status: 200 },
			{ item: `${api.url}/gone`, status: 404 },
		]);
	},
	async "Search a manual"(title) {
		expect((await run(title)).body).toMatchObject({ matches: 1, content: expect.stringMatching(/Quotas.*is 60/s) });
	},
	async "Debug a failing request"(title) {
		expect(await run(title)).toMatchObject({ status: 404, redirects: [{ status: 301 }], request: { method: "GET" } });
	},
	async "From a shell or CI"(title) {
		const home = scratchFolder();
		symlinkSync(join(ROOT, "cli/pi-http.js"), join(home, "pi-http"));
		const env = { PATH: `${home}:${dirname(process.execPath)}:/usr/bin:/bin`, HOME: home, ...SHARED_CACHE };
		const { stdout, exitCode } = await runCommand("sh", ["-c", blockOf(title)], { cwd, env });
		expect([JSON.parse(stdout).body.json, exitCode]).toEqual(["1.2", 0]);
	},
};

test.each([...blocks.keys()])("the recipe %s works as it is written", (title) => RECIPES[title](title));
