// test/stored holds the files that releases 0.2, 0.3 and 0.4 wrote, in calls to a made-up shop at localhost:3000. Only the
// project's path in them was changed. Never write them again with a later release: add a folder for it.

import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { startProxy, startServer } from "../test-server.ts";
import { ca, clientIdentity } from "./support/certificates.ts";
import { usingToken } from "./support/fields.ts";
import {
	call,
	cwd,
	files,
	httpCommand,
	output,
	pairs,
	RESULTS,
	read,
	refusal,
	textOf,
	useSettings,
	write,
} from "./support/harness.ts";
import { connectMcpForTest } from "./support/mcp.ts";
import { ROOT } from "./support/pi.ts";
import { needs } from "./support/system.ts";

const ORIGIN = "http://localhost:3000";
const KEY = "made-up-key-4Hn8Rt5Vb";
/** The stored cookies expire about 30 days after this. */
const WRITTEN_AT = "2027-01-02T17:00:00Z";

const stored = (...path) => readFileSync(join(ROOT, "test/stored", `${join(...path)}.stored`), "utf8");
const saved = (name) => `file://${RESULTS}/http-body-${name}`;

/** Answers with the query's `say`, and sets its `cookie`. */
let shop: Awaited<ReturnType<typeof startServer>>;
const atShop = (path) => ({
	url: ORIGIN + path,
	connection: { connectTo: [{ host: "localhost", toHost: "127.0.0.1", toPort: shop.port }] },
});
const sent = () => shop.requests.at(-1).headers;
const sentCookies = () => sent().cookie.split("; ").sort();

async function layOut(release) {
	vi.setSystemTime(WRITTEN_AT);
	shop = await startServer(({ url }, response) => {
		const query = new URL(url, ORIGIN).searchParams;
		response.writeHead(200, { "set-cookie": query.getAll("cookie") }).end(query.get("say") ?? "ok");
	});
	mkdirSync(join(cwd, RESULTS), { mode: 0o700 });
	for (const file of readdirSync(join(ROOT, "test/stored", release, "results"))) {
		const name = file.replace(/\.stored$/, "");
		const text = stored(release, "results", name).replace(/"toPort":\d+/, `"toPort":${shop.port}`);
		write(join(RESULTS, name), text, { mode: 0o600 });
	}
	write("cookies.txt", stored(release, "cookies.txt"));
	write(".env", "ADMIN_PASSWORD=made-up-pass!\n");
	vi.stubEnv("SHOP_KEY", KEY);
	vi.stubEnv("SHOP_CONSENT", "consent-yes-1");
}

describe.each([
	{
		release: "0.2",
		bodies: { order: "b6fdadc959d5.json", large: "2713c6cbe439.json", login: "6d2c896e01b9.json" },
		token: "made-up-old-5Gt1Nc8Ws",
		savedFiles: 5,
	},
	{
		release: "0.3",
		bodies: { order: "596877108629.json", large: "414637868428.json", login: "474417275736.json" },
		token: "made-up-nobody-8Cv3Qh",
		savedFiles: 11,
	},
	{
		release: "0.4",
		bodies: { order: "682834616690.json", large: "489955544328.json", login: "420314311435.json" },
		token: "made-up-nobody-8Cv3Qh",
		savedFiles: 13,
	},
])("of release $release", ({ release, bodies, token, savedFiles }) => {
	beforeEach(() => layOut(release));

	test("a jar sends each cookie where it belongs", async () => {
		await call({ ...atShop("/admin"), cookies: { file: "cookies.txt" } });
		expect(sentCookies()).toEqual(["scope=admin", "sid=jar-sid-1", "theme=dark", "wide=1"]);
		await call({ ...atShop("/"), cookies: { file: "cookies.txt" } });
		expect(sentCookies()).toEqual(["sid=jar-sid-1", "theme=dark", "wide=1"]);
	});

	test("a jar that is written again loses no line", async () => {
		await call({ ...atShop("/?cookie=new=1"), cookies: { file: "cookies.txt", jarPath: "cookies.txt" } });
		expect(read("cookies.txt").split("\n")).toEqual(
			expect.arrayContaining([...stored(release, "cookies.txt").split("\n"), "localhost\tFALSE\t/\tFALSE\t0\tnew\t1"]),
		);
	});

	test("a saved body keeps its numbers and its text", async () => {
		const { content } = await output({ url: saved(bodies.order), response: { jq: "[.id, .item]" } });
		expect(content[0].text).toContain('"json":[12345678901234567890,"thé"]');
	});

	test("a large body opens to its last record", async () => {
		const { body } = await call({ url: saved(bodies.large), response: { jq: "flatten | [length, last.name]" } });
		expect(body.json).toEqual([100, "Zoë 100"]);
	});

	test("a body in which nothing was hidden can be uploaded", async () => {
		await call({ ...atShop("/"), body: { type: "file", path: `${RESULTS}/http-body-${bodies.order}` } });
		expect(`${shop.requests[0].body}`).toBe(stored(release, "results", `http-body-${bodies.order}`));
	});

	test("a capture made with no session is sent", async () => {
		await call({ ...atShop("/me"), ...usingToken() });
		expect(sent().authorization).toBe(`Bearer ${token}`);
	});

	test("a capture is hidden in a call that does not declare it", async () => {
		expect((await call(atShop(`/?say=${token}`))).body.content).toBe("{{token}}");
	});

	test("a capture gives way to a new one of its name", async () => {
		await call({ ...atShop('/?say="made-up-new-7Ko2Ei"'), secrets: [{ name: "token", capture: "." }] });
		await call({ ...atShop("/me"), ...usingToken() });
		expect(sent().authorization).toBe("Bearer made-up-new-7Ko2Ei");
	});

	test("a capture that failed can be made from its saved body", async () => {
		await call({ url: saved(bodies.login), secrets: [{ name: "missed", capture: ".access_token" }] });
		await call({ ...atShop("/me"), ...usingToken("missed") });
		expect(sent().authorization).toBe("Bearer made-up-uncaught-9Pz4Kd");
	});

	test("/http counts the saved results and bodies, and names the capture", async () => {
		expect(await httpCommand("")).toMatch(new RegExp(`Captures: token .*Saved: ${savedFiles} files`, "s"));
	});

	test("/http clean removes every file", async () => {
		await httpCommand("clean");
		expect(files(RESULTS)).toEqual([".gitignore"]);
	});
});

describe("of release 0.2, a capture, whose origin is unknown,", () => {
	beforeEach(() => layOut("0.2"));

	test.each([undefined, "new"])("serves any origin, in the session %s", async (session) => {
		await call({ url: shop.url, session, ...usingToken() });
		expect(sent().authorization).toBe("Bearer made-up-old-5Gt1Nc8Ws");
	});
});

describe.each([
	{
		release: "0.3",
		bodies: {
			hidden: "203760744519.json",
			list: "414637868428.json",
			events: "128350154832.txt",
			page: "846516898969.html",
			apiLogin: "327976848477.json",
			adminLogin: "718214699511.json",
		},
	},
	{
		release: "0.4",
		bodies: {
			hidden: "385576230265.json",
			list: "489955544328.json",
			events: "531633237167.txt",
			page: "247208980348.html",
			apiLogin: "931895386392.json",
			adminLogin: "624293842227.json",
		},
	},
])("of release $release", ({ release, bodies }) => {
	beforeEach(() => layOut(release));

	describe("a saved body", () => {
		test("of a list that was cut still says so", async () => {
			const { body } = await call({ url: saved(bodies.list), response: { jq: "length" } });
			expect(body).toMatchObject({ json: 2, notice: expect.stringContaining("not complete") });
		});

		test("of events is read as events", async () => {
			const { body } = await call({ url: saved(bodies.events), response: { jq: ".n" } });
			expect(body).toMatchObject({ jqInput: "events", values: [1, 2] });
		});

		test("of a page resolves its links against the page's URL", async () => {
			const { body } = await call({ url: saved(bodies.page), response: { mode: "markdown" } });
			expect(body.content).toBe("# Café\n\nSee [the menu](/docs/menu).");
		});

		test("in which a secret was hidden says so", async () => {
			const { body } = await call({ url: saved(bodies.hidden), response: { jq: ".id" } });
			expect(body).toMatchObject({ json: 7, redactions: 1, notice: expect.stringContaining("hidden") });
		});

		test("in which a secret was hidden is not uploaded", async () => {
			const body = { type: "file", path: `${RESULTS}/http-body-${bodies.hidden}` };
			expect((await refusal({ ...atShop("/"), body })).message).toContain("hidden");
		});

		test("of a login shows no value when a filter fails on it", async () => {
			const { body } = await call({ url: saved(bodies.apiLogin), response: { jq: ".[0]" } });
			expect(body).toMatchObject({ jqError: expect.any(String), shape: expect.stringContaining("refresh_token") });
			expect(JSON.stringify(body)).not.toContain("made-up-refresh");
		});

		test.each([
			["api", bodies.apiLogin],
			["Admin", bodies.adminLogin],
		])("of the login of session %s gives that session a further capture", async (session, name) => {
			await call({ url: saved(name), secrets: [{ name: "refresh", capture: ".refresh_token" }] });
			await call({ url: "/refresh", session, ...usingToken("refresh") });
			expect(sent().authorization).toBe("Bearer made-up-refresh-0-Xq7Lw2");
		});
	});

	describe("a capture", () => {
		test("has its earlier value hidden too", async () => {
			expect((await call(atShop("/?say=made-up-earlier-2Jm6Yf"))).body.content).toBe("{{token}}");
		});

		test("that was tried and failed gives nothing to send", async () => {
			expect((await refusal({ ...atShop("/me"), ...usingToken("missed") })).code).toBe("HTTP_INVALID_AUTH");
		});

		test("that failed in a session is not replaced by another's", async () => {
			expect((await refusal({ url: "/me", session: "bob", ...usingToken() })).code).toBe("HTTP_INVALID_AUTH");
		});

		test("goes to no other origin", async () => {
			expect((await refusal({ url: shop.url, ...usingToken() })).code).toBe("HTTP_INVALID_AUTH");
		});

		test.each([
			["api", "made-up-ada-6Bs9Ue1Tk"],
			["Admin", "made-up-root-3Dx7Mi0Za"],
			[ORIGIN, "made-up-nobody-8Cv3Qh"],
		])("can be taken from %s", async (from, value) => {
			await call({ url: shop.url, ...usingToken(), secrets: [{ name: "token", from }] });
			expect(sent().authorization).toBe(`Bearer ${value}`);
		});
	});

	describe.each([
		["api", { authorization: "Bearer made-up-ada-6Bs9Ue1Tk", "x-api-key": KEY }, ["sid=ada-sid", "theme=dark"]],
		[
			"Admin",
			{ authorization: `Basic ${btoa("root:made-up-pass!")}` },
			["consent=consent-yes-1", "sid=root-sid", "theme=dark"],
		],
	])("the session %s", (session, headers, cookies) => {
		test("has its origin, route, auth, headers and cookies", async () => {
			await call({ url: "/me", session });
			expect(sent()).toMatchObject({ host: "localhost:3000", ...headers });
			expect(sentCookies()).toEqual(cookies);
		});

		test("loses nothing when it is written again", async () => {
			await call({ url: "/?cookie=visit=2", session });
			await call({ url: "/me", session });
			expect(sent()).toMatchObject(headers);
			expect(sentCookies()).toEqual([...cookies, "visit=2"]);
		});

		test("is listed once after it is written again", async () => {
			await call({ url: "/?cookie=visit=2", session });
			expect((await httpCommand("")).match(new RegExp(`\\b${session} \\(${ORIGIN}\\)`, "gi"))).toHaveLength(1);
		});

		test("is still bound to its origin", async () => {
			expect((await refusal({ url: shop.url, session })).message).toContain(ORIGIN);
		});
	});

	test("a session with an upper-case name has its own capture", async () => {
		await call({ url: "/me", session: "Admin", auth: usingToken().auth });
		expect(sent().authorization).toBe("Bearer made-up-root-3Dx7Mi0Za");
	});

	describe("the settings", () => {
		beforeEach(() => {
			const folder = useSettings(stored(release, "pi-http.json"));
			writeFileSync(join(folder, "token.txt"), "made-up-by-file\n");
			writeFileSync(join(folder, "keys.env"), "KEY=made-up-by-dotenv\n");
			vi.stubEnv("SHOP_KEY_2", "made-up-elsewhere");
		});

		test.each([
			["BY_COMMAND", "made-up-by-command"],
			["BY_ENV", KEY],
			["BY_FILE", "made-up-by-file"],
			["BY_DOTENV", "made-up-by-dotenv"],
		])("give the secret %s", async (name, value) => {
			if (name === "BY_COMMAND") needs("secretCommands");
			await call({ url: shop.url, ...usingToken(name) });
			expect(sent().authorization).toBe(`Bearer ${value}`);
		});

		test("bind a secret to its hosts", async () => {
			expect((await refusal({ url: shop.url, ...usingToken("ELSEWHERE") })).message).toContain("settings");
		});

		test("allow only their hosts", async () => {
			expect((await refusal({ url: `http://localhost:${shop.port}` })).message).toContain("allowHosts");
		});

		test("take the proxy from the environment", async () => {
			const proxy = await startProxy();
			vi.stubEnv("http_proxy", proxy.url);
			for (const name of ["no_proxy", "NO_PROXY"]) vi.stubEnv(name, "");
			await call({ url: `http://www.example.test:${shop.port}` });
			expect([proxy.requests.length, shop.requests.length]).toEqual([1, 1]);
		});

		test("choose the level of detail", async () => {
			expect((await call({ url: shop.url })).requestState.outcome).toBe("response_received");
		});
	});
});

describe("of release 0.4", () => {
	beforeEach(() => layOut("0.4"));

	test("a body that was cut has all of its lines, and says why there are no more", async () => {
		const { body } = await call({ url: saved("590809963343.json"), response: { jq: "[., inputs] | length" } });
		expect(body).toMatchObject({ json: 60, fileTruncated: true, truncationCause: "other side closed" });
	});

	test("a job's results open to the last row, and say that a secret was hidden", async () => {
		const jq = ".results | [length, last.body.json.path, last.body.json.key]";
		const { body } = await call({ url: saved("227594945880.json"), response: { jq } });
		expect(body).toMatchObject({ json: [32, "/items/32", "{{key}}"], redactions: 32 });
	});

	test("a session sends the header that it was told to keep", async () => {
		await call({ url: "/me", session: "api" });
		expect(sent()["x-tenant"]).toBe("acme");
	});

	test.each(["api", "Admin"])("the session %s knows its login, and withholds the reply to it", async (session) => {
		const query = pairs(["say", '{"access_token":"made-up-new-7Ko2Ei"}']);
		const text = await textOf({ url: "/login", method: "POST", query, session });
		expect([text.includes("withheld"), text.includes("made-up-new")]).toEqual([true, false]);
	});

	test("a session has its CA, its client certificate and its HTTP version", async () => {
		const server = await startServer(undefined, { tls: { ca: ca.cert, requestCert: true }, h2: true });
		const file = join(RESULTS, "http-session-secure.json");
		write(file, read(file).replace(`"toPort":${shop.port}`, `"toPort":${server.port}`));
		write("ca.pem", ca.cert);
		write("client.pem", clientIdentity.cert);
		write("client.key", clientIdentity.key);
		await call({ url: "/me", session: "secure" });
		expect(server.requests).toMatchObject([
			{ headers: { host: "localhost:3443" }, clientName: "test client", httpVersion: "1.1" },
		]);
	});

	describe("the settings", () => {
		test("need no question for a host in insecureHosts", async () => {
			const [server, proxy] = [await startServer(undefined, { tls: true }), await startProxy()];
			useSettings(stored("0.4", "pi-http.json"));
			for (const name of ["https_proxy", "HTTPS_PROXY"]) vi.stubEnv(name, proxy.url);
			for (const name of ["no_proxy", "NO_PROXY"]) vi.stubEnv(name, "");
			await call({ url: `https://dev.example.test:${server.port}`, tls: { insecure: true } });
			expect(server.requests).toHaveLength(1);
		});

		test("let the MCP server read a file in allowPaths", async () => {
			const mcp = await connectMcpForTest();
			writeFileSync(mcp.settings, stored("0.4", "pi-http.json"));
			const path = join(dirname(mcp.settings), "shared", "id.txt");
			mkdirSync(dirname(path));
			writeFileSync(path, "seven");
			await mcp.ask({ url: shop.url, body: { type: "file", path } });
			expect(`${shop.requests[0].body}`).toBe("seven");
		});
	});
});
