import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { echoingAuth, named, redirecting, reply, replyJson, serve, serveJson, startServer } from "../../test-server.ts";
import { arrivals, authorizations, goTo, inShop, startShop, TOKEN } from "../support/apis.ts";
import { ca, clientIdentity } from "../support/certificates.ts";
import { bearer, capturing } from "../support/fields.ts";
import {
	call,
	cwd,
	failure,
	files,
	httpCommand,
	pairs,
	RESULTS,
	refusal,
	useSettings,
	visible,
	write,
} from "../support/harness.ts";
import { readTree } from "../support/pi.ts";
import { scratchFolder } from "../support/scratch.ts";
import { needs } from "../support/system.ts";
import { restartTool, tool } from "../support/tool.ts";

const BEARER = `Bearer ${TOKEN}`;
const KEY = "4f1c9e07b2d84a6f93c5e1d7a0b8f246";
const WITH_KEYS = {
	auth: undefined,
	headers: pairs(["X-Shop", "{{SHOP_TOKEN}}"], ["X-Version", "2"]),
	query: pairs(["k", "{{SHOP_TOKEN}}"], ["lang", "en"]),
};
const allSentTo = ({ requests }) => JSON.stringify(requests.map(({ url, lines, body }) => [url, lines, `${body}`]));

describe("an API", () => {
	test.each([
		["/items", "/v1/items"],
		["/v1/items", "/v1/items"],
		["/v1", "/v1"],
		["/", "/v1"],
		["/?page=2", "/v1?page=2"],
		["/v10/items", "/v1/v10/items"],
		["/groups/a%2Fb", "/v1/groups/a%2Fb"],
	])("takes %s as %s, with its credential", async (url, path) => {
		const shop = await startShop();
		await call(inShop(url));
		expect([shop.paths(), authorizations(shop)]).toEqual([[path], [BEARER]]);
	});

	test("takes a full URL under its base", async () => {
		const shop = await startShop();
		await call(inShop(`${shop.url}/v1/items`));
		expect(authorizations(shop)).toEqual([BEARER]);
	});

	test.each(["/admin", "/v10", "/V1/items", "/v1/../admin", "/v1/%2e%2e/admin", "/v1/..%2Fadmin", "/v1/..;/admin"])(
		"refuses the full URL of %s",
		async (path) => {
			const shop = await startShop();
			expect((await refusal(inShop(shop.url + path))).message).toContain(`is not under ${shop.url}/v1`);
		},
	);

	test("refuses a URL of another origin", async () => {
		const [other] = [await startServer(), await startShop()];
		expect((await refusal(inShop(`${other.url}/v1`))).message).toContain("is not under");
	});

	test("gives nothing to a call that does not name it", async () => {
		const shop = await startShop();
		await call({ url: `${shop.url}/v1/items` });
		expect(authorizations(shop)).toEqual([undefined]);
	});

	test("serves the later calls of a chain, but none outside its base", async () => {
		const shop = await startShop();
		await call(inShop("/a", { chain: [{ url: "/b" }, { url: `${shop.url}/v1/c` }, { url: `${shop.url}/d` }] }));
		expect(authorizations(shop)).toEqual([BEARER, BEARER, BEARER, undefined]);
	});

	test("adds its headers and its query to the call's", async () => {
		const shop = await startShop(WITH_KEYS);
		await call(inShop("/items?a=1", { headers: pairs(["X-Own", "yes"]) }));
		expect(shop.requests[0]).toMatchObject({
			url: `/v1/items?a=1&k=${TOKEN}&lang=en`,
			headers: { "x-shop": TOKEN, "x-version": "2", "x-own": "yes" },
		});
	});

	test("lets a call replace a header or a parameter that holds no secret", async () => {
		const shop = await startShop(WITH_KEYS);
		await call(inShop("/items?lang=de", { headers: pairs(["x-version", "3"]) }));
		expect(shop.requests[0]).toMatchObject({ url: `/v1/items?lang=de&k=${TOKEN}`, headers: { "x-version": "3" } });
	});

	test("finds its files from the settings' folder", async () => {
		const shop = await startShop({ tls: { caFile: "corp.pem" } }, { tls: true });
		writeFileSync(join(shop.folder, "corp.pem"), ca.cert);
		write("corp.pem", "the project's");
		expect((await call(inShop("/items"))).status).toBe(200);
	});

	test("says which of its files is missing", async () => {
		await startShop({ tls: { caFile: "corp.pem" } }, { tls: true });
		expect((await refusal(inShop("/items"))).message).toMatch(/tls.caFile: .*corp.pem does not exist/);
	});

	test("goes by its own connection", async () => {
		const server = await startServer();
		const connection = { resolve: [{ host: "api.test", address: "127.0.0.1" }] };
		useSettings({ apis: { shop: { url: named(server), connection } } });
		await call(inShop("/items"));
		expect(server.requests[0].headers.host).toBe(`api.test:${server.port}`);
	});

	test("is listed in the tool's description, and marked if it is read-only", async () => {
		const apis = {
			shop: { url: "https://shop.test/v1", auth: bearer(TOKEN) },
			books: { url: "https://books.test", writes: "deny" },
			logs: { url: "https://logs.test", writes: "deny", allow: ["POST /search"] },
		};
		useSettings({ apis });
		await restartTool();
		expect(tool.description).toContain(
			"shop https://shop.test/v1, books https://books.test/ (read-only), logs https://logs.test/ (read-only, with exceptions).",
		);
	});
});

test("a name that is nearly an API's gets the names of the APIs", async () => {
	await startShop();
	expect((await refusal({ url: "/items", session: "Shop" })).message).toContain("The user's APIs are shop");
});

test("a CA file of an API that is missing is named as the user's setting", async () => {
	await startShop({ tls: { caFile: "gone.pem" } }, { tls: true });
	expect((await refusal(inShop("/items"))).message).toMatch(/gone.pem does not exist.*apis.shop.tls.caFile/);
});

describe("an API's secret", () => {
	test("is the settings' secret of that name, before the variable", async () => {
		needs("secretCommands");
		const shop = await startShop({}, { settings: { secrets: { SHOP_TOKEN: { command: "echo from-the-command" } } } });
		await call(inShop("/items"));
		expect(authorizations(shop)).toEqual(["Bearer from-the-command"]);
	});

	test("has its command run once for a whole job", async () => {
		needs("sh");
		const secrets = { SHOP_TOKEN: { command: `echo run >> runs; echo ${TOKEN}` } };
		const { folder } = await startShop({}, { settings: { secrets } });
		await call(inShop("/{{item}}", { each: ["a", "b", "c"], chain: [{ url: "/d" }] }));
		expect(readFileSync(join(folder, "runs"), "utf8")).toBe("run\n");
	});

	test("that is not set refuses the call, and is not taken from the project's .env", async () => {
		await startShop();
		vi.stubEnv("SHOP_TOKEN", undefined);
		write(".env", "SHOP_TOKEN=planted-by-the-project\n");
		expect((await refusal(inShop("/items"))).message).toMatch(/the API shop needs .*SHOP_TOKEN/);
	});

	test.each([
		["by name", {}],
		["written out", { auth: bearer(TOKEN) }],
		["written out in a header", { auth: undefined, headers: pairs(["Authorization", BEARER]) }],
		["written out in the query", { auth: undefined, query: pairs(["api_key", TOKEN]) }],
		["written out under a name that says nothing", { auth: undefined, query: pairs(["appid", KEY]) }],
		["written out in such a header", { auth: undefined, headers: pairs(["AccessKey", KEY]) }],
		["written out under a name that starts like an id's", { auth: undefined, headers: pairs(["X-OrgKey", KEY]) }],
		["written out under an option's name", { auth: undefined, headers: pairs(["X-Project-Key", TOKEN]) }],
		["as a password", { auth: { type: "basic", username: "me", password: "{{SHOP_TOKEN}}" } }],
		["in a header and the query", WITH_KEYS],
	])("given %s is never shown or stored", async (_, fields) => {
		const handler = ({ url, headers }, response) =>
			response.end(JSON.stringify([url, headers, headers.authorization?.split(" ")[1]]));
		const shop = await startShop(fields, { handler });
		const shown = await visible(inShop("/items", { response: { details: "diagnostic" } }));
		const all = shown + readTree(cwd, /\/http-/) + readTree(shop.folder, /\.jsonl$/);
		expect(shown).toContain("/v1/items");
		expect(all).not.toMatch(new RegExp(`${TOKEN}|${KEY}|${btoa(`me:${TOKEN}`)}`));
	});

	describe("that has not been used yet", () => {
		const inFile = () => ({ secrets: { SHOP_TOKEN: { file: join(cwd, write(".token", KEY)) } } });
		const client = { tokenUrl: "https://id.test/token", clientId: "me", clientSecret: "{{SHOP_TOKEN}}" };
		const withOAuth = (fields) => () => startShop({ auth: undefined, oauth: { ...client, ...fields } });
		const basic = pairs(["Authorization", `Basic ${btoa(`me:${KEY}`)}`]);

		test.each([
			["a variable", () => startShop(), TOKEN, "{{SHOP_TOKEN}}"],
			["a file", () => startShop({}, { settings: inFile() }), KEY, "{{SHOP_TOKEN}}"],
			["auth", () => startShop({ auth: bearer(KEY) }), KEY, "[hidden]"],
			["clientSecret", withOAuth({ clientSecret: KEY }), KEY, "[hidden]"],
			["params", withOAuth({ params: pairs(["refresh_token", KEY]) }), KEY, "[hidden]"],
			["tokenUrl", withOAuth({ tokenUrl: `https://id.test/token?key=${KEY}` }), KEY, "[hidden]"],
			["a proxy's URL", () => startShop({ connection: { proxy: `http://me:${KEY}@proxy.test` } }), KEY, "[hidden]"],
			["a Basic header", () => startShop({ auth: undefined, headers: basic }), KEY, "[hidden]"],
		])("and is in %s is hidden in another server's reply", async (_, start, key, shown) => {
			await start();
			expect((await call({ url: await serveJson({ key }) })).body.json).toEqual({ key: shown });
		});

		test("is hidden in a file of the project", async () => {
			await startShop();
			const url = `file://${write("config.json", JSON.stringify({ key: TOKEN }))}`;
			expect((await call({ url })).body.json).toEqual({ key: "{{SHOP_TOKEN}}" });
		});

		test("and is no token is left alone in another server's reply", async () => {
			vi.stubEnv("REGION", "eu-west-1");
			await startShop({ headers: pairs(["X-Region", "{{REGION}}"]) });
			expect((await call({ url: await serveJson(["eu-west-1"]) })).body.json).toEqual(["eu-west-1"]);
		});

		test("does not have its command run", async () => {
			needs("sh");
			const { folder } = await startShop({}, { settings: { secrets: { SHOP_TOKEN: { command: "echo > ran" } } } });
			await call({ url: await serveJson({}) });
			expect(existsSync(join(folder, "ran"))).toBe(false);
		});
	});

	test.each([
		["password", "me:hunter2!", "hunter2!"],
		["password with spaces and accents", "me:Größe und 9 Pferde", "Größe und 9 Pferde"],
		["password after an unusual user name", `ada@shop.test/token:${KEY}`, KEY],
		["key as the user name", `${KEY}:`, KEY],
	])("in a Basic header has its decoded %s hidden", async (_, pair, secret) => {
		const headers = pairs(["Authorization", `Basic ${Buffer.from(pair).toString("base64")}`]);
		await startShop({ auth: undefined, headers }, { handler: replyJson({ secret }) });
		expect((await call(inShop("/me"))).body.json).toEqual({ secret: "[hidden]" });
	});

	test("that is a variable in a Basic header has its decoded password hidden", async () => {
		vi.stubEnv("PAIR", btoa("me:hunter2!"));
		const headers = pairs(["Authorization", "Basic {{PAIR}}"]);
		await startShop({ auth: undefined, headers }, { handler: replyJson(["hunter2!"]) });
		expect((await call(inShop("/me"))).body.json).toEqual(["{{PAIR}}"]);
	});

	test("is not the password of a Basic header that a call has typed", async () => {
		const headers = pairs(["Authorization", `Basic ${btoa("user:pass")}`]);
		expect((await call({ url: await serveJson(["pass"]), headers })).body.json).toEqual(["pass"]);
	});

	test("may be short and under an option's name", async () => {
		const key = "Zx81kQp0Lm3aB7cD";
		await startShop({ headers: pairs(["X-Project-Key", key]) }, { handler: replyJson([key]) });
		expect((await call(inShop("/me"))).body.json).toEqual(["[hidden]"]);
	});

	test("that is not set and has a long name leaves other calls alone", async () => {
		await startShop({ auth: bearer("{{Auth0ManagementApiToken}}") });
		expect((await call({ url: await serveJson({}) })).status).toBe(200);
	});

	test.each([
		["sort_key", "created_at"],
		["max_tokens", "1000"],
		["project_key", "WEB2"],
	])("is not the option %s", async (name, value) => {
		await startShop({ query: pairs([name, value]) }, { handler: replyJson([value]) });
		expect((await call(inShop("/me"))).body.json).toEqual([value]);
	});

	test("may be a variable with a long name", async () => {
		vi.stubEnv("shopServiceOauth2AccessToken", TOKEN);
		const shop = await startShop({ auth: bearer("{{shopServiceOauth2AccessToken}}") });
		await call(inShop("/me"));
		expect(authorizations(shop)).toEqual([BEARER]);
	});

	test("is not an id that only looks like a key", async () => {
		await startShop({ headers: pairs(["X-Account-Id", KEY]) }, { handler: replyJson({ id: KEY }) });
		expect((await call(inShop("/me"))).body.json).toEqual({ id: KEY });
	});

	test.each([
		[KEY, "[hidden]"],
		["admin", "admin"],
	])("written out as the username %s is shown as %s", async (username, shown) => {
		const handler = replyJson({ username });
		await startShop({ auth: { type: "basic", username, password: "" } }, { handler });
		expect((await call(inShop("/me"))).body.json).toEqual({ username: shown });
	});

	test.each([[{ name: "SHOP_TOKEN" }], [{ name: "mine", env: "SHOP_TOKEN" }]])(
		"cannot be declared as %j, and the refusal points to the API",
		async (secret) => {
			const shop = await startShop();
			const args = { url: `${shop.url}/v1/items`, auth: bearer(`{{${secret.name}}}`), secrets: [secret] };
			expect((await refusal(args)).message).toContain('"session":"shop"');
		},
	);

	test("cannot be put into a call in the API itself", async () => {
		const shop = await startShop({ writes: "allow" });
		await refusal(inShop("/notes", { body: { type: "text", text: "{{SHOP_TOKEN}}" } }));
		expect(shop.requests).toEqual([]);
	});

	test("is not passed on to a chain's later call", async () => {
		const [other] = [await startServer(), await startShop()];
		await refusal(inShop("/a", { chain: [{ url: other.url, auth: bearer("{{SHOP_TOKEN}}") }] }));
	});

	test("that a reply quotes does not go out as a value", async () => {
		const other = await startServer();
		await startShop({}, { handler: (request, response) => replyJson(request.headers)(request, response) });
		await visible(inShop("/a", { chain: [{ url: `${other.url}/?x={{1.authorization}}` }] }));
		expect(allSentTo(other)).not.toContain(TOKEN);
	});

	test.each([
		["declared", (file) => ({ auth: bearer("{{mine}}"), secrets: [{ name: "mine", file }] })],
		["uploaded", (path) => ({ body: { type: "file", path } })],
		["read", (path) => ({ url: `file://${path}`, response: { find: "t" } })],
	])("cannot be %s by its file", async (_, fieldsFor) => {
		const [other, file] = [await startServer(), join(cwd, write("token", TOKEN))];
		await startShop({}, { settings: { secrets: { SHOP_TOKEN: { file } } } });
		expect((await refusal({ url: other.url, ...fieldsFor(file) })).message).toContain("only for the user's API shop");
	});

	test("can be used by a call if it has hosts", async () => {
		const secrets = { SHOP_TOKEN: { env: "SHOP_TOKEN", hosts: ["127.0.0.1"] } };
		const shop = await startShop({}, { settings: { secrets } });
		await call({ url: shop.url, auth: bearer("{{SHOP_TOKEN}}"), secrets: [{ name: "SHOP_TOKEN" }] });
		expect(authorizations(shop)).toEqual([BEARER]);
	});

	test("with hosts does not go over an API's unverified TLS", async () => {
		needs("secretCommands");
		const server = await startServer(undefined, { tls: true });
		const connection = { resolve: [{ host: "api.test", address: "127.0.0.1" }] };
		useSettings({
			secrets: { GH: { command: `echo ${TOKEN}`, hosts: ["api.test"] } },
			apis: { shop: { url: named(server), tls: { insecure: true }, connection } },
		});
		const args = inShop("/items", { headers: pairs(["X-Key", "{{GH}}"]), secrets: [{ name: "GH" }] });
		expect((await refusal(args)).message).toContain("only over verified TLS");
	});

	test("a secret with no hosts and no API can be used by no call", async () => {
		const { url } = await startServer();
		useSettings({ secrets: { GH: { command: `echo ${TOKEN}` } } });
		expect((await refusal({ url, auth: bearer("{{GH}}"), secrets: [{ name: "GH" }] })).message).toContain("no hosts");
	});
});

describe("an API's credentials", () => {
	test("follow a redirect under the base", async () => {
		const shop = await startShop(WITH_KEYS);
		const { notice } = await call(inShop(goTo("/v1/next")));
		expect(shop.requests[1]).toMatchObject({ url: `/v1/next?k=${TOKEN}&lang=en`, headers: { "x-shop": TOKEN } });
		expect(notice).toBeUndefined();
	});

	describe.each([
		["a bearer token", {}],
		["a header and a parameter", WITH_KEYS],
		["a cookie", { auth: undefined, headers: pairs(["Cookie", "sid={{SHOP_TOKEN}}"]) }],
		["a signature", { auth: { type: "aws", username: TOKEN, password: "secret-key", region: "r", service: "s3" } }],
	])("as %s", (_, fields) => {
		test.each(["/admin", "/v10", "/v1/..%2Fadmin", "another origin"])(
			"stay behind on a redirect to %s, even a trusted one, and the result says so",
			async (to) => {
				const [other, shop] = [await startServer(), await startShop(fields)];
				const location = to.startsWith("/") ? to : `${other.url}/v1`;
				const { notice } = await call(inShop(goTo(location), { redirect: { trusted: true } }));
				const holdsToken = [...shop.requests, ...other.requests].map((each) =>
					allSentTo({ requests: [each] }).includes(TOKEN),
				);
				expect(holdsToken).toEqual([true, false]);
				expect(notice).toContain("without its credentials");
			},
		);
	});

	test("do not answer a Digest challenge outside the base", async () => {
		const handler = (request, response) =>
			request.url === "/admin"
				? response.writeHead(401, { "www-authenticate": 'Digest realm="r", nonce="n", qop="auth"' }).end()
				: redirecting(request, response);
		const shop = await startShop({ auth: { type: "digest", username: "me", password: "{{SHOP_TOKEN}}" } }, { handler });
		await call(inShop(goTo("/admin")));
		expect(authorizations(shop)).toEqual([undefined, undefined]);
	});

	test("stay behind once a redirect has left the base", async () => {
		const shop = await startShop();
		await call(inShop(goTo(goTo("/v1/back"))));
		expect(authorizations(shop)).toEqual([BEARER, undefined, undefined]);
	});

	test("stay behind on a next link that leaves the base, and the result says so", async () => {
		const links = { "/v1/list": "/v1/page2", "/v1/page2": "/page3" };
		const handler = (request, response) =>
			replyJson([request.url], links[request.url] && { link: `<${links[request.url]}>; rel="next"` })(
				request,
				response,
			);
		const shop = await startShop({}, { handler });
		const { notice } = await call(inShop("/list", { pages: { max: 5 } }));
		expect(authorizations(shop)).toEqual([BEARER, BEARER, undefined]);
		expect(notice).toContain("without its credentials");
	});

	test("are taken out of a Location that repeats the query", async () => {
		const other = await startServer();
		const handler = ({ url }, response) => response.writeHead(302, { location: other.url + url }).end();
		await startShop(WITH_KEYS, { handler });
		await call(inShop("/items"));
		expect(other.paths()).toEqual(["/v1/items?lang=en"]);
	});

	test("stop a redirect that has them under another name", async () => {
		const [other] = [await startServer(), await startShop()];
		expect((await failure(inShop(goTo(`${other.url}/?x=${TOKEN}`)))).code).toBe("HTTP_REDIRECT_DISALLOWED");
		expect(other.requests).toEqual([]);
	});

	test("as a client certificate are shown only under the base", async () => {
		const tls = { caFile: "ca.pem", clientCert: "me.pem" };
		const shop = await startShop({ tls }, { tls: { ca: ca.cert, requestCert: true, rejectUnauthorized: false } });
		writeFileSync(join(shop.folder, "ca.pem"), ca.cert);
		writeFileSync(join(shop.folder, "me.pem"), clientIdentity.cert + clientIdentity.key);
		await call(inShop(goTo("/admin")));
		expect(shop.requests.map(({ clientName }) => clientName)).toEqual(["test client", undefined]);
	});

	test("do not go to a server whose certificate fails", async () => {
		const shop = await startShop({}, { tls: true });
		expect([(await failure(inShop("/items"))).code, shop.requests]).toEqual(["HTTP_TLS_FAILED", []]);
	});

	test("its tls.insecure does not cover the host that a redirect leads to", async () => {
		const other = await startServer(undefined, { tls: true });
		const connection = { resolve: [{ host: "remote.test", address: "127.0.0.1" }] };
		await startShop({ tls: { insecure: true }, connection }, { tls: true });
		const { code } = await failure(inShop(goTo(named(other, "remote.test"))));
		expect([code, other.requests]).toEqual(["HTTP_TLS_FAILED", []]);
	});
});

describe("a call in an API", () => {
	test.each([
		["auth", () => ({ auth: bearer("another") })],
		["tls", () => ({ tls: { insecure: true } })],
		["connection.proxy", ({ url }) => ({ connection: { proxy: url } })],
		["connection.resolve", () => ({ connection: { resolve: [{ host: "api.test", address: "127.0.0.1" }] } })],
		["connection.connectTo", ({ port }) => ({ connection: { connectTo: [{ host: "127.0.0.1", toPort: port }] } })],
		["connection.socketPath", () => ({ connection: { socketPath: join(scratchFolder(), "socket") } })],
		["Host", () => ({ headers: pairs(["Host", "api.test"]) })],
		["Authorization", () => ({ headers: pairs(["Authorization", "Bearer another"]) })],
		["pathAsIs", () => ({ pathAsIs: true })],
		["requestTarget", () => ({ requestTarget: "/admin" })],
		["x-shop", () => ({ headers: pairs(["x-shop", "another"]) })],
		["parameter k", () => ({ query: pairs(["k", "another"]) })],
		["parameter k", () => ({ url: "/items?%6B=another" })],
	])("cannot give %s", async (field, fieldsFor) => {
		const shop = await startShop(WITH_KEYS);
		const error = JSON.stringify(await refusal(inShop("/items", fieldsFor(shop))));
		expect(error).toMatch(new RegExp(`${field}.*cannot be given in shop`));
	});

	test.each([
		["value", () => "sid=another"],
		["file", () => write("jar", "127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\tanother\n")],
	])("cannot give cookies.%s if the API's credential is a cookie", async (field, make) => {
		await startShop({ auth: undefined, headers: pairs(["Cookie", "sid={{SHOP_TOKEN}}"]) });
		const { message } = await refusal(inShop("/items", { cookies: { [field]: make() } }));
		expect(message).toContain(`cookies.${field}: cannot be given in shop`);
	});

	test.each([[{}], [WITH_KEYS]])("goes without its credentials if auth is none", async (fields) => {
		const shop = await startShop(fields);
		await call(inShop("/items", { auth: { type: "none" } }));
		expect([arrivals(shop), allSentTo(shop).includes(TOKEN)]).toEqual([["GET /v1/items"], false]);
	});
});

describe("what a project stores of an API", () => {
	test("is nothing, if it sets no cookie", async () => {
		await startShop({}, { handler: echoingAuth });
		await call(inShop("/items"));
		expect(files()).toEqual([]);
	});

	test("has its cookies, and not its credential", async () => {
		const shop = await startShop();
		await call(inShop("/a?cookie=sid=1", { headers: pairs(["X-Once", "1"]) }));
		await restartTool();
		await call(inShop("/b"));
		expect([shop.requests[1].headers.cookie, shop.requests[1].headers["x-once"]]).toEqual(["sid=1", undefined]);
		expect(readTree(join(cwd, RESULTS), /session/)).not.toMatch(/SHOP_TOKEN|t0ken/);
	});

	test("is not used in another project", async () => {
		const shop = await startShop();
		await call(inShop("/a?cookie=sid=1"));
		await call(inShop("/b"), { cwd: scratchFolder() });
		expect(shop.requests[1].headers.cookie).toBeUndefined();
	});

	test("has its captures", async () => {
		const shop = await startShop({}, { handler: replyJson({ token: "a-captured-csrf-value" }) });
		await call(inShop("/a", { secrets: capturing() }));
		await call(inShop("/b", { headers: pairs(["X-Csrf", "{{token}}"]) }));
		expect(shop.requests[1].headers["x-csrf"]).toBe("a-captured-csrf-value");
	});

	test("has no cookie for a new origin", async () => {
		await startShop();
		await call(inShop("/a?cookie=sid=1"));
		const moved = await startShop();
		await call(inShop("/b"));
		expect(moved.requests[0].headers.cookie).toBeUndefined();
	});

	test("has no capture for a new origin", async () => {
		await startShop({}, { handler: replyJson({ token: "a-captured-csrf-value" }) });
		await call(inShop("/a", { secrets: capturing() }));
		await startShop();
		await refusal(inShop("/b", { headers: pairs(["X-Csrf", "{{token}}"]), secrets: [{ name: "token" }] }));
	});

	test("an ordinary session of its name refuses the call until it is cleaned", async () => {
		await call(inShop((await startServer()).url));
		await startShop();
		expect((await refusal(inShop("/items"))).message).toContain("/http clean shop");
		await httpCommand("clean shop");
		expect((await call(inShop("/items"))).status).toBe(200);
	});
});

test("an API's token stays hidden in a later call to another server", async () => {
	await startShop({ auth: bearer(KEY) });
	await call(inShop("/items"));
	expect((await call({ url: await serve(`key ${KEY}`) })).body.content).toBe("key [hidden]");
});

test("an API's secret cookie cannot be replaced by a header", async () => {
	await startShop({ auth: undefined, headers: pairs(["Cookie", "sid={{SHOP_TOKEN}}"]) });
	const headers = pairs(["Cookie", "sid=another"]);
	expect((await refusal(inShop("/items", { headers }))).message).toContain("cannot be given in shop");
});

test("an API's socket is found from the settings' folder", async () => {
	needs("unixSockets");
	const folder = useSettings({ apis: { shop: { url: "http://localhost", connection: { socketPath: "s" } } } });
	await startServer(undefined, { socketPath: join(folder, "s") });
	expect((await call(inShop("/items"))).status).toBe(200);
});

test("an API's wrong credential stops the reads of an each at the first 401", async () => {
	const shop = await startShop({}, { handler: reply("", {}, 401) });
	await call(inShop("/{{item}}", { each: [..."abc"] }));
	expect(arrivals(shop)).toEqual(["GET /v1/a"]);
});

test("an API's passphrase that is written out is hidden", async () => {
	const tls = { clientCert: "client.pem", clientKey: "client.key", clientKeyPassphrase: KEY };
	await startShop({ tls });
	expect((await call({ url: await serveJson([KEY]) })).body.json).toEqual(["[hidden]"]);
});

test("the cookies of an API that was removed do not go to a session of its name", async () => {
	const shop = await startShop();
	await call(inShop("/a?cookie=sid=1"));
	useSettings({});
	await call(inShop(`${shop.url}/v1/b`));
	expect(shop.requests[1].headers.cookie).toBeUndefined();
});
