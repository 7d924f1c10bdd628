import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { named, redirecting, replyJson, startProxy, startServer } from "../../test-server.ts";
import { answering, arrivals, goTo, inShop, startShop } from "../support/apis.ts";
import { bearer } from "../support/fields.ts";
import { call, failure, pairs, refusal, resultOrError, useSettings, write } from "../support/harness.ts";
import { scratchFolder } from "../support/scratch.ts";
import { needs, symlink } from "../support/system.ts";

const DELETE = { method: "DELETE" };
const json = (value) => ({ body: { type: "json", value } });
const override = (method, name = "X-HTTP-Method-Override") => ({ headers: pairs([name, method]) });

/** What the settings make of a call, as its user would see it. */
async function verdictOn(args) {
	const user = answering("no");
	const { error } = await resultOrError(args, user);
	if (!error) return "allow";
	expect(error.message).toMatch(/writes is "(ask|deny)"/);
	return user.questions.length > 0 ? "ask" : "deny";
}

describe("a write", () => {
	test.each([
		...["POST", "PUT", "PATCH", "DELETE", "delete", "PURGE", "TRACE"].map((method) => [{ method }]),
		[json({})],
		...["X-HTTP-Method-Override", "x-http-method", "X-Method-Override"].map((name) => [override("delete", name)]),
		[override("GET, DELETE")],
		[{ method: "POST", ...override("GET") }],
		[{ query: pairs(["_method", "DELETE"]) }],
		[{ url: "/items?a=1&%5Fmethod=%44ELETE" }],
		[{ method: "OPTIONS", body: { type: "form", entries: pairs(["_method", "DELETE"]) } }],
	])("is %j", async (fields) => {
		await startShop({ writes: "deny" });
		expect(await verdictOn(inShop("/items", fields))).toBe("deny");
	});

	test.each([[{}], [{ method: "HEAD" }], [{ method: "OPTIONS" }], [override("GET")], [{ url: "/?pay_method=card" }]])(
		"is not %j",
		async (fields) => {
			await startShop({ writes: "deny" });
			expect(await verdictOn(inShop("/items", fields))).toBe("allow");
		},
	);

	test.each([
		[undefined, "allow"],
		["allow", "allow"],
		["ask", "ask"],
		["deny", "deny"],
	])("to a host with no API, under the top-level %s, gets %s", async (writes, verdict) => {
		const [other] = [await startServer(), await startShop({ writes: "deny" }, { settings: { writes } })];
		expect(await verdictOn({ url: other.url, ...DELETE })).toBe(verdict);
	});

	test.each([
		[undefined, "allow", "ask"],
		["allow", "deny", "allow"],
		["deny", "allow", "deny"],
	])("to an API with %s, under the top-level %s, gets %s", async (writes, topLevel, verdict) => {
		await startShop({ writes }, { settings: { writes: topLevel } });
		expect(await verdictOn(inShop("/items", DELETE))).toBe(verdict);
	});
});

describe("allow", () => {
	test.each([
		["POST /search", "/search", true],
		["post /search", "/search?q=1", true],
		["POST /search", "/search/", true],
		["POST /search", "/search/x", false],
		["POST /search", "/searches", false],
		["POST /search", "/Search", false],
		["PUT /search", "/search", false],
		["POST /", "/", true],
		["POST /", "/x", false],
		["POST /a/*/b", "/a/1/b", true],
		["POST /a/*/b", "/a/1/2/b", false],
		["POST /a/*/b", "/a//b", false],
		["POST /a/*/b", "/a/1%2F2/b", false],
		["POST /a/*/b", "/a/1%252F2/b", false],
		["POST /a/*/b", "/a/;x/b", false],
		["POST /a/*", "/a/", false],
		["POST /a/**", "/a/1/2", true],
		["POST /a/**", "/a", false],
		["POST /a/**", "/a//", false],
		["POST /a/**", "/a/../b", false],
		["POST /**", "/", true],
	])("%j and a POST to %s: %s", async (rule, path, isAllowed) => {
		await startShop({ writes: "deny", allow: [rule] });
		expect(await verdictOn(inShop(path, { method: "POST" }))).toBe(isAllowed ? "allow" : "deny");
	});

	test.each([
		[override("DELETE")],
		[{ query: pairs(["_method", "DELETE"]) }],
		[{ body: { type: "form", entries: pairs(["a", "1"], ["_method", "DELETE"]) } }],
		[json({ _method: "DELETE" })],
		[json({ _method: "DELETE", inner: { _method: "POST" } })],
		[{ body: { type: "multipart", parts: [{ name: "_method", content: { type: "text", value: "DELETE" } }] } }],
	])("does not cover the override in %j", async (fields) => {
		await startShop({ writes: "deny", allow: ["POST /items"] });
		expect(await verdictOn(inShop("/items", { method: "POST", ...fields }))).toBe("deny");
	});

	test.each(["/a/..%2Fb", "/a/x/../../b"])("does not cover %s, which has a dot segment", async (path) => {
		const { url } = await startShop({ writes: "deny", allow: ["POST /a/**"] });
		expect(await verdictOn({ url: `${url}/v1${path}`, method: "POST", pathAsIs: true })).toBe("deny");
	});

	test("covers an override whose method is listed too", async () => {
		await startShop({ writes: "deny", allow: ["POST /items", "PATCH /items"] });
		expect(await verdictOn(inShop("/items", { method: "POST", ...override("PATCH") }))).toBe("allow");
	});
});

describe("a write is judged by where it goes", () => {
	test.each([
		["with no session", ({ url }) => ({ url: `${url}/v1/items` })],
		["with another token and session", ({ url }) => ({ url: `${url}/v1/items`, session: "own", auth: bearer("own") })],
		["outside the base", ({ url }) => ({ url: `${url}/admin` })],
		["as localhost", (shop) => ({ url: `${named(shop, "localhost")}/v1/items` })],
		["as 127.1", (shop) => ({ url: `${named(shop, "127.1")}/v1/items` })],
		["as a mapped address", (shop) => ({ url: `${named(shop, "[::ffff:127.0.0.1]")}/v1/items` })],
		[
			"by resolve",
			(shop) => ({ url: named(shop), connection: { resolve: [{ host: "api.test", address: "127.0.0.1" }] } }),
		],
		[
			"by connectTo",
			({ port }, other) => ({ url: other.url, connection: { connectTo: [{ host: "127.0.0.1", toPort: port }] } }),
		],
		["by its Host header", ({ port }, other) => ({ url: other.url, headers: pairs(["Host", `127.0.0.1:${port}`]) })],
		["by its target", ({ url }, other) => ({ url: other.url, requestTarget: `${url}/v1/items` })],
		["with the API as its proxy", ({ url }, other) => ({ url: other.url, connection: { proxy: url } })],
	])("%s", async (_, argsFor) => {
		const [other, shop] = [await startProxy(), await startShop({ writes: "deny" })];
		expect(await verdictOn({ ...argsFor(shop, other), ...DELETE })).toBe("deny");
		expect([shop.requests, other.requests]).toEqual([[], []]);
	});

	test("by the API's socket", async () => {
		needs("unixSockets");
		const socketPath = join(scratchFolder(), "socket");
		const [other] = [await startServer(), await startServer(undefined, { socketPath })];
		useSettings({ apis: { shop: { url: "http://shop.test", connection: { socketPath }, writes: "deny" } } });
		expect(await verdictOn({ url: other.url, connection: { socketPath }, ...DELETE })).toBe("deny");
	});

	test("by a link to the API's socket, as /var/run is to /run", async () => {
		const [socketPath, link] = [join(scratchFolder(), "socket"), join(scratchFolder(), "run")];
		symlink(dirname(socketPath), link);
		const [other] = [await startServer(), await startServer(undefined, { socketPath })];
		useSettings({ apis: { shop: { url: "http://shop.test", connection: { socketPath }, writes: "deny" } } });
		const connection = { socketPath: join(link, "socket") };
		expect(await verdictOn({ url: other.url, connection, ...DELETE })).toBe("deny");
	});

	test.each([
		["live.localhost", "live", "deny"],
		["live.localhost", undefined, "deny"],
		["live.localhost.", undefined, "deny"],
		["draft.localhost", "draft", "allow"],
	])("at %s in %s gets %s, whatever another name of loopback allows", async (host, session, verdict) => {
		const server = await startServer();
		const live = { url: named(server, "live.localhost"), writes: "deny" };
		useSettings({ apis: { live, draft: { url: `${named(server, "draft.localhost")}/v1`, writes: "allow" } } });
		expect(await verdictOn({ url: `${named(server, host)}/v1/items`, session, ...DELETE })).toBe(verdict);
	});

	describe("among the APIs of one host", () => {
		async function startMany() {
			const { url } = await startServer();
			const apis = {
				shop: { url: `${url}/v1`, writes: "allow" },
				viewer: { url: `${url}/v1`, writes: "ask" },
				admin: { url: `${url}/v1/admin`, writes: "deny", allow: ["DELETE /cache", "DELETE /other"] },
				drafts: { url: `${url}/v1/admin/drafts`, writes: "allow" },
			};
			useSettings({ apis });
			return url;
		}

		test.each([
			["/v1/admin/users", "shop", "deny"],
			["/v1/admin/cache", "shop", "allow"],
			["/v1/admin/drafts/1", "admin", "allow"],
			["/v1/items", "shop", "allow"],
			["/v1/items", "viewer", "ask"],
			["/v1/items", undefined, "ask"],
			["/other", undefined, "deny"],
			["/v1/ADMIN/users", "shop", "deny"],
			["/v1//admin/users", "shop", "deny"],
			["/v1/%61dmin/users", "shop", "deny"],
			["/v1/admin;x/users", "shop", "deny"],
			["/v1/admin/drafts/..%2Fusers", undefined, "deny"],
		])("%s in %s gets %s", async (path, session, verdict) => {
			expect(await verdictOn({ url: (await startMany()) + path, session, ...DELETE })).toBe(verdict);
		});
	});

	test("after a redirect, and the refusal has the true outcome", async () => {
		const [other, shop] = [await startServer(redirecting), await startShop({ writes: "deny" })];
		expect(await failure({ url: other.url + goTo(`${shop.url}/v1/items`, 307), ...DELETE })).toMatchObject({
			code: "HTTP_REDIRECT_DISALLOWED",
			message: expect.stringContaining('apis.shop.writes is "deny"'),
			requestState: { outcome: "response_received", networkTransactions: 1 },
		});
		expect(shop.requests).toEqual([]);
	});

	test("after a redirect from a path that allow lists", async () => {
		const shop = await startShop({ writes: "deny", allow: ["DELETE /go"] });
		await failure(inShop(goTo("/v1/items", 308), DELETE));
		expect(arrivals(shop)).toEqual(["DELETE /v1/go"]);
	});

	test("when a redirect makes one of a read", async () => {
		const shop = await startShop({ writes: "deny" });
		await failure(inShop(goTo("/v1/items?_method=DELETE")));
		expect(arrivals(shop)).toEqual(["GET /v1/go"]);
	});

	test("and is not aimed at the page that a 303 shows afterwards", async () => {
		const shop = await startShop({ writes: "allow" });
		await call(inShop(goTo("/v1/items", 303), { method: "POST", ...override("DELETE") }));
		expect(shop.requests.map(({ headers }) => headers["x-http-method-override"])).toEqual(["DELETE", undefined]);
	});

	test("when a value ends its path", async () => {
		const shop = await startShop(
			{ writes: "deny", allow: ["DELETE /drafts/*"] },
			{ handler: replyJson(["drafts", "users"]) },
		);
		await call(inShop("/list", { chain: [{ url: "/{{item}}/1", each: ["{{1}}"], ...DELETE }] }));
		expect(arrivals(shop)).toEqual(["GET /v1/list", "DELETE /v1/drafts/1"]);
	});
});

describe("a refusal", () => {
	test.each([
		["deny", /DELETE is denied: apis.shop.writes is "deny"/],
		["ask", /apis.shop.writes is "ask".*nobody to ask/],
	])("under %s names the setting, and says to ask the user", async (writes, cause) => {
		await startShop({ writes });
		const { code, message } = await refusal(inShop("/items", DELETE));
		expect(code).toBe("HTTP_UNSUPPORTED_CAPABILITY");
		expect(message).toMatch(cause);
		expect(message).toContain("Ask the user, and do not find another way");
	});

	describe.each(["deny", "ask"])("under %s with nobody to ask sends nothing of a job", (writes) => {
		test.each([
			["a later call", { chain: [{ url: "/items/1", ...DELETE }] }],
			["a later call with a value in its path", { chain: [{ url: "/items/{{1.id}}", ...DELETE }] }],
			["a later each", { chain: [{ url: "/items/{{item}}", each: ["{{1}}"], ...DELETE }] }],
			["a later row", { url: "/{{item}}/1", each: ["drafts", "items"], ...DELETE }],
			["a later override", { chain: [{ url: "/items/1", ...override("DELETE") }] }],
			["a later override in a body", { chain: [{ url: "/search", ...json({ _method: "DELETE" }) }] }],
		])("whose write is %s", async (_, fields) => {
			const shop = await startShop({ writes, allow: ["DELETE /drafts/*", "POST /search"] });
			await refusal(inShop("/list", fields));
			expect(shop.requests).toEqual([]);
		});
	});

	test("sends nothing of a job whose write is a file", async () => {
		await startShop({ writes: "deny" });
		await refusal(inShop("/list", { chain: [{ url: "/items", body: { type: "file", path: write("a", "a") } }] }));
	});
});

test.each(["[::1]", "127.0.0.2", "app.localhost", "LOCALHOST."])(
	"an API on loopback also decides for the name %s",
	async (host) => {
		const shop = await startShop({ writes: "deny" });
		expect(await verdictOn({ url: `${named(shop, host)}/v1/items`, ...DELETE })).toBe("deny");
	},
);
