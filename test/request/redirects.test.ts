import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { decideRedirect } from "../../request/steps/redirect.ts";
import { parseUrl } from "../../support/url.ts";
import { closedPortUrl, redirecting, reply, startRawServer, startServer, via } from "../../test-server.ts";
import { call, counted, failure, pairs, property, trustCa } from "../support/harness.ts";

const body = { type: "text", value: "data" };

test.each([
	[301, "POST", [], "GET"],
	[302, "POST", [], "GET"],
	[302, "PUT", [], "PUT"],
	[303, "PUT", [], "GET"],
	[307, "POST", [], "POST"],
	[308, "DELETE", [], "DELETE"],
	[302, "POST", [302], "POST"],
	[303, "POST", [301, 303], "POST"],
])("%i after %s, preserving %j, continues with %s", async (status, method, preserveMethodOn, next) => {
	const server = await startServer(redirecting);
	const headers = pairs(["Content-Language", "en"]);
	const outcome = await counted({
		url: via(server, "/end", status),
		method,
		body,
		headers,
		redirect: { preserveMethodOn },
	});
	expect(outcome).toMatchObject([{ status: 200, url: `${server.url}/end` }, 2]);
	const second = server.requests[1];
	const contentHeaders = Object.keys(second.headers).filter((name) => name.startsWith("content-"));
	expect([second.method, `${second.body}`, contentHeaders.length]).toEqual(
		next === "GET" ? ["GET", "", 0] : [next, "data", 3],
	);
});

test.each([
	[303, "PUT", []],
	[307, "PUT", ["if-match", "if-unmodified-since"]],
	[303, "GET", ["if-match", "if-unmodified-since"]],
])("%i after %s keeps the conditions %j", async (status, method, kept) => {
	const server = await startServer(redirecting);
	const headers = pairs(["If-Match", '"v1"'], ["If-Unmodified-Since", new Date(0).toUTCString()]);
	await call({ url: via(server, "/end", status), method, headers });
	expect(Object.keys(server.requests[1].headers).filter((name) => name.startsWith("if-"))).toEqual(kept);
});

describe("a loop", () => {
	test.each([
		["GET", 2],
		["HEAD", 2],
		["PUT", 1],
	])("of %s is refused after %i visits", async (method, visits) => {
		const server = await startServer(redirecting);
		const error = await failure({ url: via(server, "#self"), method });
		expect(error).toMatchObject({ code: "HTTP_REDIRECT_LOOP", response: { status: 302 } });
		expect(server.requests).toHaveLength(visits);
	});

	test("is not one redirect to self", async () => {
		const server = await startServer((_request, response) =>
			response.writeHead(server.requests.length === 1 ? 302 : 200, { location: "/" }).end(),
		);
		expect((await call({ url: server.url })).status).toBe(200);
	});

	test("does not count a hop that was repeated for another reason", async () => {
		const server = await startServer(({ headers }, response) => {
			if (headers.authorization) response.writeHead(302, { location: "/" }).end();
			else response.writeHead(401, { "www-authenticate": 'Digest realm="site", nonce="n"' }).end();
		});
		const error = await failure({ url: server.url, auth: { type: "digest", username: "ada", password: "made-up" } });
		// Each of the two visits that a GET may make ends with an answer to the challenge.
		const visits = server.requests.filter(({ headers }) => headers.authorization);
		expect([error.code, visits.length]).toEqual(["HTTP_REDIRECT_LOOP", 2]);
	});
});

test("303 keeps HEAD", async () => {
	const server = await startServer(redirecting);
	await call({ url: via(server, "/end", 303), method: "HEAD" });
	expect(server.requests[1].method).toBe("HEAD");
});

test("manual mode, and a 3xx with no Location, give a result", async () => {
	const server = await startServer(redirecting);
	const result = await call({ url: via(server, "/end"), redirect: { mode: "manual" } });
	expect(result).toMatchObject({ status: 302, headers: pairs(["location", "/end"]) });
	expect(await call({ url: (await startServer(reply("", {}, 302))).url, redirect: { mode: "error" } })).toMatchObject({
		status: 302,
	});
});

test.each([
	["/end", { mode: "error" }, "HTTP_REDIRECT_DISALLOWED"],
	["/end", { max: 0 }, "HTTP_REDIRECT_LIMIT"],
	["/end", { protocols: ["https"] }, "HTTP_REDIRECT_PROTOCOL"],
	["file:///etc/hostname", {}, "HTTP_REDIRECT_PROTOCOL"],
	["http://[", {}, "HTTP_REDIRECT_PROTOCOL"],
	["http://a:b@127.0.0.1:1/", {}, "HTTP_REDIRECT_DISALLOWED"],
])("a redirect to %s under %j is %s, with the response", async (to, redirect, code) => {
	const server = await startServer(redirecting);
	expect(await failure({ url: via(server, to), redirect })).toMatchObject({
		code,
		response: { status: 302, headers: pairs(["location", to]) },
	});
	expect(server.requests).toHaveLength(1);
});

test("twenty redirects are followed by default, over one connection", async () => {
	const server = await startServer(({ url }, response) => {
		const left = Number(url.slice(1));
		response.writeHead(left ? 302 : 200, { location: `/${left - 1}`, "content-length": 0 }).end();
	});
	const result = await call({ url: `${server.url}/20`, response: { details: "diagnostic" } });
	expect(result.redirectCount).toBe(20);
	expect(result.redirects[0]).toEqual({ method: "GET", url: `${server.url}/20`, status: 302, location: "/19" });
	expect(server.connections).toBe(1);
	expect((await failure({ url: `${server.url}/21` })).code).toBe("HTTP_REDIRECT_LIMIT");
});

test("a redirect to self that sets a cookie is followed", async () => {
	const server = await startServer(({ headers }, response) =>
		(headers.cookie ? response : response.writeHead(302, { location: "/", "set-cookie": "seen=1" })).end("in"),
	);
	expect(await counted({ url: server.url })).toMatchObject([{ status: 200 }, 2]);
});

test.each([
	["has a body that never ends", (socket, head) => socket.write(`${head}Content-Length: 99\r\n\r\nx`)],
	["closes without saying so", (socket, head) => socket.end(`${head}Content-Length: 0\r\n\r\n`)],
])("a redirect that %s is followed, with the bytes of its Location", async (_title, answer) => {
	const server = await startRawServer((socket, data) => {
		const target = data.toString().split(" ")[1];
		if (target === "/a/b") answer(socket, "HTTP/1.1 302 Found\r\nLocation: ../café?x='é' y\r\n");
		else socket.end(`HTTP/1.1 200 OK\r\n\r\n${target}`);
	});
	expect((await call({ url: `${server.url}/a/b` })).body.content).toBe("/caf%C3%A9?x='%C3%A9'%20y");
});

test("a later hop that cannot connect reports the hop that was answered", async () => {
	const server = await startServer(redirecting);
	expect(await failure({ url: via(server, await closedPortUrl()), body })).toMatchObject({
		code: "HTTP_CONNECT_FAILED",
		requestState: { outcome: "response_received", networkTransactions: 1 },
		response: { status: 302 },
	});
});

describe("to another origin", () => {
	const credentials = {
		auth: { type: "bearer", token: "t" },
		cookies: { value: "a=1" },
		headers: pairs(["X-Api-Key", "k"], ["Host", "first.test"], ["Accept-Language", "en"], ["If-None-Match", "e"]),
	};

	test("only harmless headers travel, and the others do not come back", async () => {
		const [first, second] = [await startServer(redirecting), await startServer(redirecting)];
		const result = await call({ url: via(first, via(second, first.url)), ...credentials });
		expect(result.droppedHeaders.sort()).toEqual(["authorization", "cookie", "host", "x-api-key"]);
		const expected = [
			"accept",
			"accept-encoding",
			"accept-language",
			"connection",
			"host",
			"if-none-match",
			"user-agent",
		];
		for (const { headers } of [second.requests[0], first.requests[1]])
			expect(Object.keys(headers).sort()).toEqual(expected);
	});

	test("trusted forwards all but Host", async () => {
		const [first, second] = [await startServer(redirecting), await startServer()];
		const result = await call({ url: via(first, second.url), ...credentials, redirect: { trusted: true } });
		expect(result.droppedHeaders).toEqual(["host"]);
		expect(second.requests[0].headers).toMatchObject({
			authorization: "Bearer t",
			cookie: "a=1",
			"x-api-key": "k",
			host: `127.0.0.1:${second.port}`,
		});
	});

	test("a body does not go from https to http, unless trusted", async () => {
		const [first, second] = [await startServer(redirecting, { tls: true }), await startServer()];
		const args = { url: via(first, second.url, 307), body, tls: trustCa() };
		expect((await failure(args)).code).toBe("HTTP_REDIRECT_DISALLOWED");
		expect(second.connections).toBe(0);
		await call({ ...args, redirect: { trusted: true } });
		expect(`${second.requests[0].body}`).toBe("data");
	});
});

test("any decision resolves as URL does, and keeps credentials with their origin", async () => {
	const path = fc
		.array(fc.constantFrom("a", "b.c", ".", "..", "%20"), { maxLength: 4 })
		.map((segments) => segments.join("/"));
	const site = fc.constantFrom(
		"http://a.test/",
		"https://a.test/",
		"https://a.test:8443/",
		"https://A.test:443/",
		"https://b.test/",
	);
	const query = fc.constantFrom("", "?q=/../1");
	const cases = fc.record({
		from: fc.tuple(site, path, query).map((parts) => parts.join("")),
		location: fc
			.tuple(fc.oneof(site, fc.constantFrom("", "/", "//b.test/")), path, query)
			.map((parts) => parts.join("") || "."),
		status: fc.constantFrom(301, 302, 303, 307, 308),
		method: fc.constantFrom("POST", "PUT"),
		trusted: fc.boolean(),
		bodyHoldsSecret: fc.boolean(),
	});
	const holds = ({ from, location, status, method, ...rest }) => {
		const hop = {
			method,
			url: parseUrl(from, false),
			headers: pairs(["Accept", "*"], ["X-Key", "k"]),
			body: { length: 1 },
		};
		const policy = {
			mode: "follow",
			max: 1,
			protocols: ["http", "https"],
			preserveMethodOn: [],
			pathAsIs: false,
			...rest,
		};
		const decide = () => decideRedirect(hop, { status, location }, 0, policy).hop;
		const target = new URL(location, hop.url.href);
		const isGuarded = target.origin !== hop.url.site.origin && !rest.trusted;
		const keepsBody = status > 303 || (status < 303 && method === "PUT");
		const isDowngrade = from.startsWith("https") && target.protocol === "http:";
		if (keepsBody && isGuarded && (isDowngrade || rest.bodyHoldsSecret)) {
			expect(decide).toThrow(/body/);
			return;
		}
		const next = decide();
		expect([next.url.href, next.method, next.headers.length, !!next.body]).toEqual([
			target.href,
			keepsBody ? method : "GET",
			isGuarded ? 1 : 2,
			keepsBody,
		]);
	};
	await fc.assert(fc.property(cases, holds), property(2000));
});

test("an earlier hop's response stays out of an error about a later one", async () => {
	const silent = await startRawServer("");
	const error = await failure({ url: (await startServer(reply("", { location: silent.url }, 302))).url });
	expect([error.requestState.outcome, error.response]).toEqual(["sent_no_response", undefined]);
});
