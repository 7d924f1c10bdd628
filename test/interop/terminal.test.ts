import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { startServer } from "../../test-server.ts";
import { cwd, files, pairs, write } from "../support/harness.ts";
import { HOSTS, piEnvironment, readTree, startModel } from "../support/pi.ts";
import { startOnTerminal } from "../support/terminal.ts";

// The real `pi`, in tmux. Every credential has this mark, which nothing else has.
const CREDENTIAL = /c0nceal/i;
const PASSWORD = "c0nceal-password";
const json = (response, value, headers) =>
	response.writeHead(200, { "content-type": "application/json", ...headers }).end(JSON.stringify(value));

describe.each(HOSTS)("in Pi $version", (host) => {
	async function start(turns, settings = {}) {
		const model = await startModel([...turns, "all finished"]);
		const env = piEnvironment(model);
		writeFileSync(join(env.HOME, "pi-http.json"), JSON.stringify(settings));
		const terminal = startOnTerminal(host, { cwd, env });
		onTestFinished(terminal.close);
		await terminal.shows(/scripted/);
		terminal.press("go", "Enter");
		return { terminal, model, env };
	}

	/** Plays the turns, checks every place for credentials, and gives the results. */
	async function playUnseen(turns, settings) {
		const { terminal, model, env } = await start(turns, settings);
		await terminal.shows(/all finished/);
		const collapsed = terminal.screen();
		terminal.press("C-o");
		await terminal.shows(/content-type:/);
		const places = [
			model.requests.map(({ body }) => body).join(),
			readTree(env.HOME, /\.jsonl$/),
			collapsed,
			terminal.screen(),
		];
		expect(places.map((text) => [text.includes("Welcome"), CREDENTIAL.exec(text)?.input])).toEqual(
			Array(4).fill([true, undefined]),
		);
		return model.results.map((text) => JSON.parse(text));
	}

	test("an OAuth login with a refresh token, and an API on another origin, show no credential", async () => {
		const issuer = await startServer(({ body }, response) => {
			const form = new URLSearchParams(`${body}`);
			if (form.get("password") !== PASSWORD && form.get("refresh_token") !== "c0nceal-refresh-1")
				return response.writeHead(401).end();
			const n = issuer.requests.length;
			const tokens = {
				access_token: `c0nceal-access-${n}`,
				refresh_token: `c0nceal-refresh-${n}`,
				id_token: "c0nceal-id",
			};
			json(response, tokens, { "set-cookie": "sso=c0nceal-cookie" });
		});
		const api = await startServer(({ headers }, response) =>
			json(response, { text: "Welcome", sent: headers.authorization }, { "set-cookie": "sid=c0nceal-sid" }),
		);
		write(".env", `PASSWORD=${PASSWORD}\n`);
		const captures = ["access", "refresh"].map((name) => ({ name, capture: `.${name}_token` }));
		const form = (...entry) => ({ type: "form", entries: pairs(entry) });
		const results = await playUnseen([
			[
				{
					url: issuer.url,
					body: form("password", "{{pw}}"),
					secrets: [{ name: "pw", env: "PASSWORD", file: ".env" }, ...captures],
				},
			],
			[
				{
					url: api.url,
					session: "api",
					auth: { type: "bearer", token: "{{access}}" },
					secrets: [{ name: "access", from: issuer.url }],
				},
			],
			[{ url: issuer.url, body: form("refresh_token", "{{refresh}}"), secrets: captures }],
			[{ url: "/me", session: "api" }],
		]);
		expect(api.requests.map(({ headers }) => headers.authorization)).toEqual([
			"Bearer c0nceal-access-1",
			"Bearer c0nceal-access-2",
		]);
		expect(results[3].body.json.sent).toBe("Bearer {{access}}");
	});

	test("a form login with a CSRF cookie that changes at login shows no credential", async () => {
		const site = await startServer(({ url, method, headers, body }, response) => {
			const csrf = /csrf=([^;]+)/.exec(headers.cookie ?? "")?.[1] ?? "c0nceal-csrf-before";
			const form = new URLSearchParams(`${body}`);
			const page = (text) =>
				response
					.writeHead(200, { "content-type": "text/html", "set-cookie": `csrf=${csrf}` })
					.end(`<p>${text} ${csrf}`);
			if (method === "GET") return page("Hello");
			if (form.get("csrf") !== csrf) return response.writeHead(403).end();
			if (url !== "/login")
				return headers.cookie.includes("sid=c0nceal") ? page("Welcome") : response.writeHead(401).end();
			const cookies = form.get("password") === PASSWORD ? ["csrf=c0nceal-csrf-after", "sid=c0nceal-sid; HttpOnly"] : [];
			response.writeHead(302, { location: "/home", "set-cookie": cookies }).end();
		});
		const csrf = { name: "csrf", capture: "$cookies.csrf" };
		const form = (...entries) => ({ type: "form", entries: pairs(["csrf", "{{csrf}}"], ...entries) });
		const results = await playUnseen([
			[{ url: `${site.url}/login`, session: "site", secrets: [csrf] }],
			[
				{
					url: "/login",
					session: "site",
					body: form(["password", "{{pw}}"]),
					secrets: [csrf, { name: "pw", file: write("pw", PASSWORD) }],
				},
			],
			[{ url: "/notes", session: "site", body: form() }],
		]);
		expect(results[2].body.content).toBe("<p>Welcome {{csrf}}");
	});

	test("a token from a command shows no credential", async () => {
		const api = await startServer(({ headers }, response) =>
			json(response, { text: "Welcome", sent: headers.authorization }),
		);
		const secrets = { GH: { hosts: ["127.0.0.1"], command: "echo c0nceal-from-command" } };
		await playUnseen([[{ url: api.url, auth: { type: "bearer", token: "{{GH}}" }, secrets: [{ name: "GH" }] }]], {
			secrets,
		});
		expect(api.requests[0].headers.authorization).toBe("Bearer c0nceal-from-command");
	});

	test("insecure asks the user, and the result says unverified", async () => {
		const server = await startServer(undefined, { tls: true });
		const connection = { resolve: [{ host: "remote.test", address: "127.0.0.1" }] };
		const { terminal } = await start([
			[{ url: `https://remote.test:${server.port}`, tls: { insecure: true }, connection }],
		]);
		await terminal.shows(/Skip TLS verification\?.*remote\.test/s);
		expect(server.connections).toBe(0);
		terminal.press("Enter");
		await terminal.shows(/200 OK.*unverified TLS/s);
	});

	test("a chain shows its requests as it goes, and /http gives it for curl and removes its session", async () => {
		const gate = Promise.withResolvers();
		const server = await startServer(async ({ url }, response) =>
			json(response, { id: url === "/items/7" ? await gate.promise : 7 }),
		);
		const first = { url: `${server.url}/items`, session: "app", body: { type: "json", value: { name: "it's" } } };
		const { terminal } = await start([[{ ...first, chain: [{ url: "/items/{{1.id}}" }] }]]);
		await terminal.shows(/200 .* POST http/);
		gate.resolve(8);
		await terminal.shows(/2 requests.*all finished/s);
		terminal.press("C-o");
		await terminal.shows(/> POST http.*> \{"name":"it's"\}/s);
		terminal.press("/http curl", "Enter");
		await terminal.shows(/curl -q -sS --url/);
		terminal.press("/http clean app", "Enter");
		await terminal.shows(/Remove these\?/);
		terminal.press("Enter");
		await terminal.shows(/Removed:/);
		expect(files(".pi-http-results")).toEqual([".gitignore", "http-result-curl.sh"]);
	});

	test("a poll shows its attempt, and /http its session", async () => {
		let status = 503;
		const server = await startServer((_request, response) => response.writeHead(status).end());
		const { terminal } = await start([[{ url: server.url, session: "app", poll: { until: "$status == 200" } }]]);
		await terminal.shows(/attempt \d/);
		status = 200;
		await terminal.shows(/200 OK.* attempts.*all finished/s);
		terminal.press("/http ", "Enter");
		await terminal.shows(/Sessions: app \(http/);
		expect(server.requests.length).toBeGreaterThan(1);
	});
});
