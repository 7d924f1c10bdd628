import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeEach, expect, test, vi } from "vitest";
import { startServer } from "../test-server.ts";
import { ca } from "./support/certificates.ts";
import { call, cwd, httpCommand, outcomes, read, refusal, useSettings, write } from "./support/harness.ts";
import { ROOT, runCommand, SHARED_CACHE } from "./support/pi.ts";
import { scratchFolder } from "./support/scratch.ts";
import { symlink } from "./support/system.ts";

const [PASSWORD, SHOP_TOKEN, BILLING_SECRET] = ["alice-pass-1", "shop-t0ken-1234", "billing-s3cret"];

/** Each guide's code blocks. `kind` is what follows the backticks. */
const blocksIn = (text) => [...text.matchAll(/```(.+)\n([^`]*)```/g)].map(([, kind, block]) => ({ kind, block }));
const sections = readFileSync(join(ROOT, "docs/guides.md"), "utf8").split(/^## /m).slice(1);
const guides = new Map(sections.map((text) => [text.split("\n")[0], blocksIn(text)]));

let api: Awaited<ReturnType<typeof startServer>>;

async function startApi(options) {
	const users = new Map([[`Bearer ${SHOP_TOKEN}`, "shop"]]);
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
			"/login": () =>
				JSON.parse(body).password === PASSWORD
					? send({ token: issue("alice"), refresh: issue("alice") })
					: send({}, 401),
			"/refresh": () => {
				const owner = users.get(`Bearer ${new URLSearchParams(`${body}`).get("refresh_token")}`);
				return headers.authorization || !owner ? send({}, 400) : send({ token: issue(`${owner} again`) });
			},
			"/token": () =>
				headers.authorization === `Basic ${btoa(`reports:${BILLING_SECRET}`)}`
					? send({ access_token: issue("reports") })
					: send({}, 401),
			"/v1/me": () => send({ user }, user ? 200 : 401),
			"/v1/search": () => send([], user ? 200 : 401),
			"/openapi.yaml": () =>
				send("paths:\n  /users:\n    get: {}\n    post:\n      summary: Add a user\n", 200, "text/plain"),
			"/users": () => send({}, JSON.parse(body).email.startsWith("taken") ? 409 : 201),
			"/orders": () => send({ orders: [{ id: 1, total: 9.5 }], next: "b" }),
			"/orders?cursor=b": () => send({ orders: [{ id: 2, total: 20 }], next: null }),
			"/deployments": () => send({ id: "d1" }, 202),
			"/deployments/d1": () => send({ state: ++polls < 3 ? "running" : "live" }),
			"/sitemap.xml": () => {
				const entries = ["/health", "/gone"].map((path) => `<url><loc>${api.url}${path}</loc></url>`);
				return send(`<urlset>${entries.join("")}</urlset>`, 200, "application/xml");
			},
			"/old": () => response.writeHead(301, { location: "/gone" }).end(),
			"/health": () => send({ version: "4.2" }, method === "GET" && ++polls < 2 ? 503 : 200),
		};
		return method === "PUT" || method === "DELETE" ? send("", 201) : (routes[url] ?? (() => send({}, 404)))();
	}, options);
}

beforeEach(async () => {
	write(".env", `ALICE_PASSWORD=${PASSWORD}\n`);
	vi.stubEnv("SHOP_TOKEN", SHOP_TOKEN);
	vi.stubEnv("BILLING_SECRET", BILLING_SECRET);
	await startApi();
});

/** Gives a guide's blocks of one kind, with the test's server in place of the example's. */
const readerOf =
	(blocks) =>
	(kind, index = 0) =>
		blocks
			.filter((each) => each.kind === kind)
			[index].block.replace(/https:\/\/(api\.example\.com|shop\.example)/g, api.url);

const GUIDES = {
	async "Set up an API"({ text, run, shown }) {
		useSettings(text("jsonc"));
		expect(await run()).toEqual(shown());
	},
	async "Give read-only access to production"({ text, run }) {
		useSettings(text("jsonc"));
		expect((await run()).status).toBe(200);
		expect((await refusal(JSON.parse(text("json", 1)))).message).toContain("Ask the user");
	},
	async "OAuth with a private CA"({ text, run, shown }) {
		await startApi({ tls: true });
		writeFileSync(join(useSettings(text("jsonc")), "corp.pem"), ca.cert);
		expect(await run()).toEqual(shown());
	},
	async "Explore an OpenAPI document"({ run, shown }) {
		expect((await run()).results[1].body.json).toEqual({ "/users": ["get", "post"] });
		expect(await run(1)).toEqual(shown());
	},
	async "Import a CSV file"({ text, run }) {
		write("users.csv", text("csv"));
		expect(outcomes((await run()).results[1].results)).toEqual([201, 409, 201]);
		expect(JSON.parse(api.requests[2].body)).toEqual({ email: "cy@example.com", name: "Cy" });
	},
	async "Run a smoke test in CI"({ text }) {
		const home = scratchFolder();
		write("smoke.json", text("json"));
		symlink(join(ROOT, "cli/pi-http.js"), join(home, "pi-http"));
		const env = { PATH: `${home}:${dirname(process.execPath)}:/usr/bin:/bin`, HOME: home, ...SHARED_CACHE };
		const { stdout, exitCode } = await runCommand("sh", ["-c", text("sh")], { cwd, env });
		expect([outcomes(JSON.parse(stdout).results), exitCode]).toEqual([[200, 401], 0]);
	},
	async "Log in with a password"({ run }) {
		const users = [await run(), await run(1)].map(({ results }) => results[1].body.json.user);
		expect(users).toEqual(["alice", "alice again"]);
	},
	async "Save a list as CSV"({ run }) {
		await run();
		expect(read("orders.csv")).toBe('"id","total"\n1,9.5\n2,20\n');
	},
	async "Wait for a deployment"({ run }) {
		expect((await run()).results[1]).toEqual({ status: 200, attempts: 3, body: { json: { state: "live" } } });
	},
	async "Upload a folder"({ run }) {
		for (const name of ["index.html", "css/site.css"]) write(`dist/${name}`, name);
		await run();
		expect(api.requests.map(({ url, body }) => `${url} ${body}`)).toEqual([
			"/files/css/site.css css/site.css",
			"/files/index.html index.html",
		]);
	},
	async "Check links"({ run }) {
		expect((await run()).results[1].results).toMatchObject([
			{ item: `${api.url}/health`, status: 200 },
			{ item: `${api.url}/gone`, status: 404 },
		]);
	},
	async "Debug a failing request"({ run }) {
		expect(await run()).toMatchObject({ status: 404, redirects: [{ status: 301 }], request: { method: "GET" } });
	},
};

test.each([...guides.keys()])("the guide %s works as it is written", (title) => {
	const text = readerOf(guides.get(title));
	const run = (index) => call(JSON.parse(text("json", index)));
	return GUIDES[title]({ text, run, shown: () => JSON.parse(text("json result")) });
});

test("the README's call asks the question that it shows, and is logged", async () => {
	const text = readerOf(blocksIn(readFileSync(join(ROOT, "README.md"), "utf8")));
	useSettings(text("jsonc"));
	const select = vi.fn(async () => "yes");
	await call(JSON.parse(text("json")), { ui: { select } });
	for (const line of text("text")
		.split("\n")
		.filter((each) => /^ *\w/.test(each)))
		expect(select.mock.calls[0][0]).toContain(line);
	expect(await httpCommand("log")).toContain(`pi  shop  DELETE ${api.url}/v1/orders/7  201`);
});
