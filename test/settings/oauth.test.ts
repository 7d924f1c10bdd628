import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { closedPortUrl, echoingAuth, reply, replyJson, serve, startServer } from "../../test-server.ts";
import { answering, arrivals, authorizations, goTo, inShop, logged, startShop } from "../support/apis.ts";
import { ca, clientIdentity } from "../support/certificates.ts";
import { startCommand } from "../support/command.ts";
import { newGate } from "../support/gates.ts";
import { call, cwd, failure, pairs, refusal, together, visible, write } from "../support/harness.ts";
import { readTree } from "../support/pi.ts";
import { needs } from "../support/system.ts";
import { restartTool } from "../support/tool.ts";

const SECRET = "cl1ent secret:+/Xy7Qz9";
const tokenNumber = (number) => `acc3ss-t0ken-number-${number}`;
const bearers = (...numbers) => numbers.map((number) => `Bearer ${tokenNumber(number)}`);
const skip = (seconds) => vi.setSystemTime(Date.now() + seconds * 1000);

/** `issue` answers in place of a good token endpoint. */
async function start({ oauth, fields, life = 3600, issue, issuerTls, ...options } = {}) {
	const grant = () => ({ access_token: tokenNumber(issuer.requests.length), token_type: "Bearer", expires_in: life });
	const issuer = await startServer(issue ?? ((...both) => replyJson(grant())(...both)), { tls: issuerTls });
	vi.stubEnv("SHOP_SECRET", SECRET);
	const all = { tokenUrl: `${issuer.url}/token`, clientId: "reports", clientSecret: "{{SHOP_SECRET}}", ...oauth };
	return { issuer, shop: await startShop({ auth: undefined, oauth: all, ...fields }, options) };
}

describe("the token request", () => {
	test("is a form with the scope and the params, and the client form-encoded in Basic", async () => {
		const { issuer, shop } = await start({ oauth: { scope: "a b", params: pairs(["audience", "shop"]) } });
		await call(inShop("/items"));
		expect([arrivals(issuer), `${issuer.requests[0].body}`, authorizations(issuer), authorizations(shop)]).toEqual([
			["POST /token"],
			"grant_type=client_credentials&scope=a+b&audience=shop",
			[`Basic ${btoa("reports:cl1ent+secret%3A%2B%2FXy7Qz9")}`],
			bearers(1),
		]);
	});

	test("has the client in its body if clientAuth says so", async () => {
		const { issuer } = await start({ oauth: { clientAuth: "body" } });
		await call(inShop("/items"));
		expect([Object.fromEntries(new URLSearchParams(`${issuer.requests[0].body}`)), authorizations(issuer)]).toEqual([
			{ grant_type: "client_credentials", client_id: "reports", client_secret: SECRET },
			[undefined],
		]);
	});

	test("has none of the API's headers and parameters", async () => {
		const { issuer } = await start({ fields: { headers: pairs(["X-Shop", "1"]), query: pairs(["k", "1"]) } });
		await call(inShop("/items"));
		expect([issuer.paths(), issuer.requests[0].headers["x-shop"]]).toEqual([["/token"], undefined]);
	});

	test("is no write", async () => {
		await start({ fields: { writes: "deny" }, settings: { writes: "deny" } });
		expect((await call(inShop("/items"))).status).toBe(200);
	});

	test("is logged", async () => {
		const { issuer, shop } = await start();
		await call(inShop("/items"));
		expect(logged().map(({ url }) => url)).toEqual([`${issuer.url}/token`, `${shop.url}/v1/items`]);
	});

	test("is not made for a write that the user refuses", async () => {
		const { issuer } = await start();
		await failure(inShop("/items", { method: "DELETE" }), answering("no"));
		expect(issuer.requests).toEqual([]);
	});

	test("is not made if auth is none", async () => {
		const { issuer, shop } = await start();
		await call(inShop("/items", { auth: { type: "none" } }));
		expect([issuer.requests, authorizations(shop)]).toEqual([[], [undefined]]);
	});

	test("trusts the API's caFile", async () => {
		const { shop } = await start({ issuerTls: true, fields: { tls: { caFile: "ca.pem" } } });
		writeFileSync(join(shop.folder, "ca.pem"), ca.cert);
		expect((await call(inShop("/items"))).status).toBe(200);
	});

	test("is verified, even if the API is not", async () => {
		const { issuer } = await start({ issuerTls: true, fields: { tls: { insecure: true } } });
		expect([(await failure(inShop("/items"))).code, issuer.requests]).toEqual(["HTTP_TLS_FAILED", []]);
	});

	test("follows no redirect", async () => {
		const other = await startServer();
		await start({ issue: reply("", { location: other.url }, 307) });
		expect((await failure(inShop("/items"))).message).toMatch(/answered 307, a redirect, which is not followed/);
		expect(other.requests).toEqual([]);
	});
});

describe("a token endpoint that fails", () => {
	const quoting = ({ headers, body }, response) =>
		response.writeHead(400).end(`Bad: ${headers.authorization} ${body} ${SECRET}`);

	test.each([
		[replyJson({ error: "invalid_client", error_description: "No" }, {}, 401), /answered 401: invalid_client, No$/],
		[reply("<h1>Down</h1>", "text/html", 503), /answered 503: <h1>Down/],
		[reply("", {}, 500), /answered 500$/],
		[reply("x".repeat(5000), {}, 500), /answered 500: x{300}…$/],
		[replyJson({ error: "bad_scope" }), /answered 200 with no access_token: bad_scope/],
		[replyJson({ token: "Xy7Qz9-under-another-name" }), /answered 200 with no access_token$/],
		[replyJson({ access_token: "Xy7Qz9\r\nX: y" }), /no access_token/],
		[replyJson({ access_token: "Xy7Qz9", token_type: "DPoP" }), /token_type other than Bearer/],
		[reply("x".repeat(300_000)), /too long/],
		[quoting, /answered 400: Bad: Basic \[hidden\]/],
		[({ socket }) => socket.destroy(), /\/token failed: /],
	])("says what it answered, with no secret, and nothing goes to the API (%#)", async (issue, cause) => {
		const { shop } = await start({ issue });
		const error = await failure(inShop("/items", { method: "POST" }), answering("yes"));
		expect(error.message).toMatch(cause);
		expect(JSON.stringify(error)).not.toMatch(/Xy7Qz9|cmVwb3J0cz/);
		expect([error.requestState.outcome, shop.requests]).toEqual(["not_sent", []]);
	});

	test("cannot show the secret by quoting the form", async () => {
		await start({ issue: quoting, oauth: { clientAuth: "body" } });
		expect((await failure(inShop("/items"))).message).toMatch(/client_secret=(\{\{SHOP_SECRET\}\}|\[hidden\]) /);
	});

	test("cannot show a credential that is written out in params", async () => {
		const issue = ({ body }, response) => response.writeHead(400).end(body);
		await start({ issue, oauth: { params: pairs(["password", "hunter2-x"], ["audience", "billing"]) } });
		expect((await failure(inShop("/items"))).message).toContain("password=[hidden]&audience=billing");
	});

	test("is named without its query, which may hold a key", async () => {
		const { url } = await startServer(reply("", {}, 400));
		await start({ oauth: { tokenUrl: `${url}/token?apikey=private` } });
		expect((await failure(inShop("/items"))).message).toContain(`${url}/token answered 400`);
	});

	test.each(["private-4-me", "my;private-4"])("cannot show the key %s of its own query", async (key) => {
		const { url } = await startServer((request, response) => response.writeHead(404).end(request.url));
		await start({ oauth: { tokenUrl: `${url}/token?apikey=${key}` } });
		expect((await failure(inShop("/items"))).message).toContain("apikey=[hidden]");
	});

	test("is named if it cannot be reached", async () => {
		const tokenUrl = `${await closedPortUrl()}/token`;
		await start({ oauth: { tokenUrl } });
		expect(await failure(inShop("/items"))).toMatchObject({
			code: "HTTP_CONNECT_FAILED",
			message: expect.stringContaining(tokenUrl),
		});
	});

	test("is held to the call's timeout", async () => {
		await start({ issue() {} });
		expect((await failure(inShop("/items", { timeoutMs: 300 }))).code).toBe("HTTP_TIMEOUT");
	});

	test("is asked once for a whole each", async () => {
		const { issuer } = await start({ issue: replyJson({ error: "invalid_client" }, {}, 401) });
		await visible(inShop("/{{item}}", { each: [..."abcdefghij"] }));
		expect(issuer.requests).toHaveLength(1);
	});

	test("is asked again by the next call", async () => {
		const { issuer } = await start({ issue: reply("", {}, 503) });
		for (const path of ["/a", "/b"]) await failure(inShop(path));
		expect(issuer.requests).toHaveLength(2);
	});
});

describe("the token", () => {
	test("is shared by parallel calls and later ones", async () => {
		const { shop } = await start();
		await together(inShop("/a"), inShop("/b"), inShop("/c"));
		await call(inShop("/d"));
		expect(authorizations(shop)).toEqual(bearers(1, 1, 1, 1));
	});

	test("is still fetched for a call that waited on one which was cancelled", async () => {
		const [gate, controller] = [newGate(), new AbortController()];
		const grant = replyJson({ access_token: tokenNumber(2) });
		const { issuer, shop } = await start({ issue: (...both) => (issuer.requests[1] ? grant(...both) : gate.pass()) });
		const first = failure(inShop("/a"), { signal: controller.signal });
		await gate.arrived;
		const second = call(inShop("/b"));
		await call({ url: (await startServer()).url });
		controller.abort();
		await Promise.all([first, second]);
		expect(authorizations(shop)).toEqual(bearers(2));
	});

	test("is not used once the settings take the client from elsewhere", async () => {
		needs("secretCommands");
		const secrets = (id) => ({ ID: { command: `echo ${id}` } });
		const { issuer, shop } = await start({ oauth: { clientId: "{{ID}}" }, settings: { secrets: secrets("live") } });
		await call(inShop("/a"));
		const path = join(shop.folder, "pi-http.json");
		writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, "utf8")), secrets: secrets("sandbox") }));
		await call(inShop("/b"));
		expect([issuer.requests.length, authorizations(shop)]).toEqual([2, bearers(1, 2)]);
	});

	test("is kept in memory only", async () => {
		const { shop } = await start();
		await call(inShop("/a?cookie=a=1"));
		await restartTool();
		await call(inShop("/b"));
		expect(authorizations(shop)).toEqual(bearers(1, 2));
		expect(readTree(cwd, /\/http-/) + readTree(shop.folder, /\.jsonl?$/)).not.toContain("acc3ss");
	});

	test("is hidden, in another server's reply too", async () => {
		await start({ handler: echoingAuth });
		const other = await startServer(reply(tokenNumber(1)));
		const bodies = [(await call(inShop("/a"))).body.content, (await call({ url: other.url })).body.content];
		expect(bodies).toEqual(["Bearer [hidden]", "[hidden]"]);
	});

	test("stays behind outside the base", async () => {
		const { shop } = await start();
		await call(inShop(goTo("/admin")));
		expect(authorizations(shop)).toEqual([...bearers(1), undefined]);
	});

	test.each([
		[100, 80],
		["100", 80],
		[3600, 3540],
	])("that lasts %j s is renewed after %i s", async (life, renewal) => {
		const { shop } = await start({ life });
		vi.useFakeTimers({ toFake: ["Date"] });
		for (const seconds of [0, renewal - 1, 1]) {
			skip(seconds);
			await call(inShop("/items"));
		}
		expect(authorizations(shop)).toEqual(bearers(1, 1, 2));
	});

	test("is renewed in the middle of a job", async () => {
		const { shop } = await start({ life: 100, handler: (_request, response) => response.end(void skip(50)) });
		vi.useFakeTimers({ toFake: ["Date"] });
		await call(inShop("/{{item}}", { each: [..."abcd"], delayMs: 1 }));
		expect(authorizations(shop)).toEqual(bearers(1, 1, 2, 2));
	});

	test("is dropped by a 401, and that request is not sent again", async () => {
		const handler = ({ url }, response) => response.writeHead(Number(url.slice(-3))).end();
		const { shop } = await start({ handler });
		for (const path of ["/403", "/401", "/200"]) await call(inShop(path));
		expect(authorizations(shop)).toEqual(bearers(1, 1, 2));
	});

	test("its client secret cannot be used by a call", async () => {
		const { issuer } = await start();
		const args = { url: `${issuer.url}/token?s={{s}}`, secrets: [{ name: "s", env: "SHOP_SECRET" }] };
		expect((await refusal(args)).message).toContain("only for the user's API shop");
	});
});

test("the token request still trusts the usual roots when the API has a caFile of its own", async () => {
	const { shop } = await start({ issuerTls: true, fields: { tls: { caFile: "other.pem" } } });
	writeFileSync(join(shop.folder, "other.pem"), clientIdentity.cert);
	const env = { SHOP_SECRET: SECRET, NODE_EXTRA_CA_CERTS: join(cwd, write("roots.pem", ca.cert)) };
	await startCommand([JSON.stringify(inShop("/items"))], { cwd, env }).ended;
	expect(authorizations(shop)).toEqual(bearers(1));
});

test("a new scope gets a token of its own", async () => {
	const { shop } = await start({ oauth: { scope: "write" } });
	await call(inShop("/a"));
	const path = join(shop.folder, "pi-http.json");
	writeFileSync(path, readFileSync(path, "utf8").replace('"write"', '"read"'));
	await call(inShop("/b"));
	expect(authorizations(shop)).toEqual(bearers(1, 2));
});

test("a redirect out of the base is stopped if its URL has the token", async () => {
	const [other] = [await startServer(), await start()];
	await failure(inShop(goTo(`${other.url}/?x=${tokenNumber(1)}`)));
	expect(other.requests).toEqual([]);
});

test("a new base gets a token of its own", async () => {
	const { shop } = await start();
	await call(inShop("/a"));
	const path = join(shop.folder, "pi-http.json");
	writeFileSync(path, readFileSync(path, "utf8").replace("/v1", "/v2"));
	await call(inShop("/b"));
	expect(authorizations(shop)).toEqual(bearers(1, 2));
});

describe("after a 401", () => {
	const refusing =
		(gate) =>
		async ({ url }, response) => {
			if (url.endsWith("/slow")) await gate.pass();
			response.writeHead(url.endsWith("/ok") ? 200 : 401).end();
		};

	test("that comes late, the token that has replaced the refused one stays", async () => {
		const gate = newGate();
		const { shop } = await start({ handler: refusing(gate) });
		const slow = call(inShop("/slow"));
		await gate.arrived;
		for (const path of ["/refused", "/ok"]) await call(inShop(path));
		gate.release();
		await slow;
		await call(inShop("/ok"));
		expect(authorizations(shop)).toEqual(bearers(1, 1, 2, 2));
	});

	test("a token stays hidden, however often it has been replaced", async () => {
		const { shop } = await start({ handler: refusing() });
		for (const path of ["/a", "/b", "/c"]) await call(inShop(path));
		expect(authorizations(shop)).toEqual(bearers(1, 2, 3));
		expect((await call({ url: await serve(tokenNumber(1)) })).body.content).toBe("[hidden]");
	});
});
