import { join } from "node:path";
import * as fc from "fast-check";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { redirecting, reply, startServer, via } from "../../test-server.ts";
import { capturing, usingToken } from "../support/fields.ts";
import {
	call,
	cwd,
	failure,
	files,
	output,
	pairs,
	property,
	read,
	refusal,
	useSettings,
	visible,
	write,
} from "../support/harness.ts";
import { jwt } from "../support/samples.ts";
import { scratchFolder } from "../support/scratch.ts";
import { modeOf } from "../support/system.ts";

const [TOKEN, REFRESH, COOKIE] = ["access-t0ken-1234", "refresh-t0ken-5678", "cookie-t0ken-9012"];

/** Two of these differ only near their end, as one user's tokens do. */
const tokenWithId = (id) =>
	jwt(
		{ iss: "https://login.example.com", sub: "ada", jti: id },
		Buffer.from(`"signature of ${id}"`).toString("base64url"),
	);

/** `/login` gives `site.token`, and any other path records the token that it is sent. */
async function startSite(token = TOKEN) {
	const site = await startServer(({ url, headers }, response) => {
		if (!url.startsWith("/login")) return response.end(`you sent ${headers.authorization}`);
		response.writeHead(200, {
			"set-cookie": `sid=${COOKIE}`,
			"x-token": site.token,
			"content-type": "application/json",
		});
		response.end(JSON.stringify({ token: site.token, refresh: REFRESH, n: 1 }));
	});
	const logIn = (secrets = capturing(), more = {}) => call({ url: `${site.url}/login`, secrets, ...more });
	const sent = async (options) =>
		(await call({ url: site.url, ...usingToken() }, options)) && site.requests.at(-1).headers.authorization;
	return Object.assign(site, { token, logIn, sent });
}

type Site = Awaited<ReturnType<typeof startSite>>;

describe("a call that captures", () => {
	test("shows its names and the body's shape, and no value", async () => {
		const site = await startSite();
		const result = await site.logIn();
		expect(result).toEqual({
			status: 200,
			captured: ["token"],
			body: { path: expect.any(String), shape: "{token:string,refresh:string,n:number}", redactions: 1 },
		});
		for (const details of ["minimal", "diagnostic"])
			expect(
				await visible({ url: `${site.url}/login`, secrets: capturing(), response: { details, headers: ["all"] } }),
			).not.toContain("t0ken");
	});

	test("stores the value privately", async () => {
		await (await startSite()).logIn();
		const [name] = files(".pi-http-results").filter((each) => each.startsWith("http-secret-token"));
		expect(modeOf(join(cwd, ".pi-http-results", name))).toBe(0o600);
	});

	test("shows what it asks for", async () => {
		const site = await startSite();
		expect((await site.logIn(capturing(), { response: { jq: "[.n, .token]" } })).body.json).toEqual([1, "{{token}}"]);
		expect((await site.logIn(capturing(), { response: { mode: "text" } })).body.content).toContain(REFRESH);
		expect((await site.logIn(capturing(), { response: { headers: ["x-token"] } })).headers).toEqual(
			pairs(["x-token", "{{token}}"]),
		);
	});

	test("gives a script the redacted body", async () => {
		const { structuredContent } = await output({ url: `${(await startSite()).url}/login`, secrets: capturing() });
		expect(JSON.parse(structuredContent.body.content)).toEqual({ token: "{{token}}", refresh: REFRESH, n: 1 });
	});

	test("shows no key that may be a token", async () => {
		const { url } = await startServer(reply(JSON.stringify({ token: TOKEN, [REFRESH]: true })));
		expect((await call({ url, secrets: capturing() })).body.shape).toBe('{token:string,"…":boolean}');
	});

	test.each([
		["a cookie", reply("<p>Hello", { "set-cookie": `csrf=${TOKEN}; Path=/app` }), "$cookies.csrf"],
		["a header", reply(undefined, { "X-CSRF-Token": TOKEN }, 204), '$headers["x-csrf-token"]'],
		["a page", reply(`<html><input name="csrf" value="${TOKEN}">`, "text/html"), 'capture("value=\\"(?<v>[^\\"]+)").v'],
		["plain text", reply(`${TOKEN}\n`, "text/plain"), "trim"],
		["a redirect", reply("", { location: `/cb?code=${TOKEN}` }, 302), '$headers.location | split("=")[1]'],
	])("takes a value from %s", async (_title, answer, filter) => {
		const { url, requests } = await startServer(answer);
		const args = { url, redirect: { mode: "manual" } };
		expect(await visible({ ...args, secrets: capturing(filter) })).not.toContain("t0ken");
		await call({ ...args, ...usingToken() });
		expect(requests[1].headers.authorization).toBe(`Bearer ${TOKEN}`);
	});

	test("can use the earlier value to get the next", async () => {
		const site = await startSite();
		await site.logIn();
		site.token = "the-next";
		await site.logIn(capturing(), { auth: usingToken().auth });
		expect([site.requests[1].headers.authorization, await site.sent()]).toEqual([`Bearer ${TOKEN}`, "Bearer the-next"]);
	});

	test("shows nothing of a body that stalls, and all of a refusal", async () => {
		const stalling = await startServer((_request, response) => response.write(`{"token":"${TOKEN}",`));
		expect(await visible({ url: stalling.url, secrets: capturing(), timeoutMs: 300 })).not.toContain("t0ken");
		expect(
			await call({ url: (await startServer(reply("bad password", {}, 401))).url, secrets: capturing() }),
		).toMatchObject({
			captureError: expect.stringContaining("401"),
			body: { content: "bad password" },
		});
	});

	test.each([
		["follow", false],
		["manual", false],
		["follow", true],
	])("shows no token from a redirect (%s, in a loop: %s)", async (mode, loops) => {
		const server = await startServer(({ url }, response) =>
			response.writeHead(url === "/" || loops ? 302 : 200, { location: `/cb?access_token=${TOKEN}` }).end(TOKEN),
		);
		const shown = await visible({
			url: server.url,
			secrets: capturing(),
			redirect: { mode },
			response: { details: "diagnostic" },
		});
		expect([/captureError|LOOP/.test(shown), shown.includes("t0ken")]).toEqual([true, false]);
	});
});

describe("a capture that fails", () => {
	test.each([".wrong", ".n", ".token | tonumber", ".token | halt_error", ".token | error", ".token, .token"])(
		"by %s keeps the earlier value, shows no body, and can be mended without a request",
		async (filter) => {
			const site = await startSite("earlier");
			await site.logIn();
			site.token = TOKEN;
			const failed = await output({ url: `${site.url}/login`, secrets: capturing(filter) });
			const { captureError, body } = JSON.parse(failed.content[0].text);
			expect([captureError, body.shape]).toEqual([
				expect.stringContaining("file://"),
				"{token:string,refresh:string,n:number}",
			]);
			expect([JSON.stringify(failed).includes("t0ken"), await site.sent()]).toEqual([false, "Bearer earlier"]);
			await call({ url: `file://${body.path}`, secrets: capturing() });
			expect([await site.sent(), JSON.parse(read(body.path)).token]).toEqual([`Bearer ${TOKEN}`, "{{token}}"]);
		},
	);

	test("beside one that works can be repeated by itself", async () => {
		const site = await startSite();
		const { body } = await site.logIn([...capturing(), ...capturing(".refrsh", "refresh")]);
		const again = await call({
			url: `file://${body.path}`,
			secrets: capturing(".refresh", "refresh"),
		});
		await call({ url: `${site.url}/{{token}}/{{refresh}}`, secrets: [{ name: "token" }, { name: "refresh" }] });
		expect([again.captured, site.requests.at(-1).url]).toEqual([["refresh"], `/${TOKEN}/${REFRESH}`]);
	});

	test.each([
		[".token[]", "jq: error: Cannot iterate over string"],
		[".token + 1", "jq: error: string cannot be added"],
		["error", "jq: error: the filter failed"],
	])("leaves a body of which the failing filter %s shows only the shape", async (jq, jqError) => {
		const { body } = await (await startSite()).logIn(capturing(".wrong"));
		expect((await call({ url: `file://${body.path}`, response: { jq } })).body).toEqual({ ...body, jqError });
	});

	test("leaves its origin without one, though another origin has it", async () => {
		const [one, other] = [await startSite(), await startServer(reply("no", {}, 401))];
		await one.logIn();
		await call({ url: other.url, secrets: capturing() });
		expect((await refusal({ url: other.url, ...usingToken() })).message).toContain(`"from":"${one.url}"`);
	});
});

describe("a capture", () => {
	test("is kept by origin", async () => {
		const [one, other] = [await startSite("token-of-one"), await startSite("token-of-other")];
		await one.logIn();
		await other.logIn();
		expect([await one.sent(), await other.sent()]).toEqual(["Bearer token-of-one", "Bearer token-of-other"]);
	});

	test("is redacted by calls that do not declare it, and counted", async () => {
		await (await startSite()).logIn();
		const { url } = await startServer(reply(JSON.stringify([TOKEN, "x".repeat(60_000), TOKEN]), { "x-echo": TOKEN }));
		const { body, headers } = await call({ url, response: { headers: ["x-echo"] } });
		expect([headers, body.redactions, read(body.path).includes("t0ken")]).toEqual([
			pairs(["x-echo", "{{token}}"]),
			2,
			false,
		]);
		expect((await call({ url: `file://${body.path}`, response: { jq: "length" } })).body.redactions).toBe(2);
	});

	test("is hidden when a filter takes a long piece of it from a variable", async () => {
		const site = await startSite();
		await site.logIn();
		const { body } = await call({ url: `${site.url}/login`, response: { jq: '$headers["x-token"][1:14]' } });
		expect(body.json).toContain("{{token}}");
	});

	test.each(["3f2b8c1e-9d4a-4b7e-8a61-0c5d2e7f9a13", "ada.lovelace@example.com", "/orders/12"])(
		"of %s can be selected by",
		async (id) => {
			const { url } = await startServer(
				reply(
					JSON.stringify([
						{ id, n: 1 },
						{ id: "/orders/120", n: 2 },
					]),
				),
			);
			await call({ url, secrets: capturing(".[0].id", "order") });
			const { body } = await call({ url, response: { jq: `[(.[] | select(.id == "${id}").n), .[1].id]` } });
			expect(body.json).toEqual([1, "/orders/120"]);
		},
	);

	test("that is a JWT can have its claims read", async () => {
		const site = await startSite(tokenWithId("first"));
		await site.logIn();
		const jq = '.token | split(".")[1] | @base64d | fromjson | .sub';
		expect((await call({ url: `${site.url}/login`, response: { jq } })).body.json).toBe("ada");
	});

	test("that is named after a backslash is sent as text", async () => {
		const site = await startSite();
		await site.logIn();
		await call({ url: site.url, body: { type: "text", text: "Hi \\{{token}}" } });
		expect(`${site.requests[1].body}`).toBe("Hi {{token}}");
	});

	test("is apart from one whose name differs in case, on a disk that ignores case too", async () => {
		await (await startSite()).logIn([...capturing(), ...capturing(".refresh", "Token")]);
		const names = files(".pi-http-results").filter((name) => name.startsWith("http-secret"));
		expect(new Set(names.map((name) => name.toLowerCase())).size).toBe(2);
	});

	test("that is named and not declared is refused, with the remedy", async () => {
		const site = await startSite();
		await site.logIn();
		for (const place of [{ query: pairs(["t", "{{token}}"]) }, { body: { type: "json", value: { a: ["{{token}}"] } } }])
			expect((await refusal({ url: site.url, ...place })).message).toContain('add {"name":"token"}');
	});

	test("whose file is damaged is reported by its path, and no other is sent in its place", async () => {
		const [one, other] = [await startSite(), await startSite()];
		await one.logIn();
		const name = write(`.pi-http-results/${files(".pi-http-results").find((each) => each.includes("secret"))}`, "{");
		await other.logIn();
		expect((await refusal({ url: one.url, ...usingToken() })).message).toContain(join(cwd, name));
	});

	test("in the shared fallback folder stays with its project", async () => {
		vi.stubEnv("TMPDIR", scratchFolder());
		write(".pi-http-results", "in the way");
		const site = await startSite();
		await site.logIn();
		expect([await site.sent(), files()]).toEqual([`Bearer ${TOKEN}`, [".pi-http-results"]]);
		await expect(site.sent({ cwd: scratchFolder() })).rejects.toThrow("no earlier call");
	});
});

describe("what 0.2 wrote", () => {
	test("as a capture serves any origin, and is redacted, but gives way to the origin's own", async () => {
		write(".pi-http-results/http-secret-token", "value-from-0.2", { mode: 0o600 });
		const [one, other] = [await startSite(), await startSite()];
		expect((await call({ url: one.url, ...usingToken() })).body.content).toBe("you sent Bearer {{token}}");
		expect(await other.sent()).toBe("Bearer value-from-0.2");
		await one.logIn();
		expect([await one.sent(), read(".pi-http-results/http-secret-token")]).toEqual([
			`Bearer ${TOKEN}`,
			"value-from-0.2",
		]);
	});

	test("as a body can be filtered and captured from", async () => {
		const path = join(cwd, write(".pi-http-results/http-body-5da2baa75c4e.json", `{"id":7,"token":"${TOKEN}"}`));
		expect((await call({ url: `file://${path}`, response: { jq: ".id" } })).body.json).toBe(7);
		await call({ url: `file://${path}`, secrets: capturing() });
		expect(await (await startSite()).sent()).toBe(`Bearer ${TOKEN}`);
	});

	test("as a jar is sent, and kept", async () => {
		const jar = "# Netscape HTTP Cookie File\n\n#HttpOnly_127.0.0.1\tFALSE\t/\tFALSE\t0\tsid\tabc\n";
		const server = await startServer();
		await call({ url: server.url, cookies: { file: write("jar", jar), jarPath: "jar" } });
		expect([server.requests[0].headers.cookie, read("jar")]).toEqual(["sid=abc", jar]);
	});
});

test("no secret that a reply plants comes out unasked, over any sequence of calls", async () => {
	vi.stubEnv("PI_HTTP_KEY", "QZX-from-env-XZQ");
	const PLANTS = {
		header: (text, answer) => Object.assign(answer.headers, { "x-request-token": text }),
		cookie: (text, answer) => Object.assign(answer.headers, { "set-cookie": `sid=${text}; Path=/` }),
		link: (text, answer) => Object.assign(answer.headers, { link: `</next?t=${encodeURIComponent(text)}>; rel=next` }),
		redirect: (text, answer) => Object.assign(answer, { to: `/cb?t=${encodeURIComponent(text)}` }),
		loop: (text, answer) => Object.assign(answer, { to: `/loop?t=${encodeURIComponent(text)}` }),
		value: (text, answer) => Object.assign(answer.json, { deep: [{ text }] }),
		key: (text, answer) => Object.assign(answer.json, { [text]: 1 }),
		base64: (text, answer) => Object.assign(answer.json, { blob: btoa(`me:${text}`) }),
		large: (text, answer) => Object.assign(answer.json, { padding: `${"x".repeat(60_000)} ${text}` }),
	};
	let answer = {};
	const handler = ({ url, socket }, response) => {
		if (answer.to && !url.startsWith("/cb")) return response.writeHead(302, { location: answer.to }).end();
		const text = answer.isHtml ? `<html><p>${JSON.stringify(answer.json)}` : JSON.stringify(answer.json);
		response.writeHead(answer.status, answer.headers);
		return answer.isCut ? response.write(text.slice(0, -9), () => socket.end()) : response.end(text);
	};
	const sites = [await startServer(handler), await startServer(handler)];
	const failing = [".deep[0].text + 1", ".deep | error", "to_entries | halt_error"];
	const step = fc.record({
		site: fc.nat(1),
		capture: fc.constantFrom(undefined, ".token", ".token", ".wrong"),
		session: fc.boolean(),
		plants: fc.uniqueArray(fc.constantFrom(...Object.keys(PLANTS)), { minLength: 1, maxLength: 4 }),
		status: fc.constantFrom(200, 200, 201, 404, 500),
		isHtml: fc.constantFrom(false, false, false, true),
		isCut: fc.constantFrom(false, false, false, true),
		jq: fc.constantFrom(undefined, undefined, ".n", ...failing),
		details: fc.constantFrom("minimal", "compact", "diagnostic"),
		savedJq: fc.constantFrom(".n", ...failing),
	});
	let serial = 1000;
	const holds = async (steps) => {
		const options = { cwd: scratchFolder() };
		const tokens = [];
		const look = async (args) => {
			const outcome = await output(args, options).catch((error) => error);
			const text = outcome.message ?? outcome.content[0].text;
			expect(text + JSON.stringify(outcome.details ?? "")).not.toMatch(/QZX|XZQ|bWU6UVpY/);
			return JSON.parse(text);
		};
		for (const { site, capture, session, plants, jq, details, savedJq, ...kind } of steps) {
			const token = `QZX-token/${serial++}+XZQ`;
			// A login's reply may hold credentials that nobody knows. Any reply may echo those that are known.
			const isLogin = capture && kind.status < 400;
			const known = [
				"QZX-from-env-XZQ",
				...tokens.filter(Boolean),
				...(isLogin ? [`QZX-unknown-${serial++}-XZQ`] : []),
			];
			answer = { ...kind, headers: {}, json: { n: 1, ...(isLogin && { token }) } };
			for (const [index, place] of plants.entries()) PLANTS[place](known.at(-1 - (index % known.length)), answer);
			const result = await look({
				url: sites[site].url,
				session: session ? `s${site}` : undefined,
				headers: pairs(["X-Key", "{{key}}"]),
				secrets: [{ name: "key", env: "PI_HTTP_KEY" }, ...(capture ? capturing(capture) : [])],
				response: { jq, details },
			});
			if (result.captured) tokens[site] = token;
			const path = (result.error?.response ?? result).body?.path;
			if (path) await look({ url: `file://${path}`, response: { jq: savedJq } });
		}
	};
	await fc.assert(fc.property(fc.array(step, { minLength: 2, maxLength: 6 }), holds), property(150));
});

describe("beside other calls", () => {
	const slowly = (handler, ms) => startServer((request, response) => setTimeout(handler, ms, request, response));

	test("two sessions at one origin each keep their own capture", async () => {
		const site = await startSite();
		for (const session of ["alice", "bob"]) {
			site.token = `token-of-${session}`;
			await site.logIn(capturing(), { session });
		}
		for (const session of ["alice", "bob"]) await call({ url: "/", session, auth: usingToken().auth });
		expect(site.requests.slice(2).map(({ headers }) => headers.authorization)).toEqual([
			"Bearer token-of-alice",
			"Bearer token-of-bob",
		]);
	});

	test("a session whose login failed does not act as another's user", async () => {
		const site = await startSite();
		await site.logIn(capturing(), { session: "alice" });
		const { body } = await site.logIn(capturing(".wrong"), { session: "bob" });
		expect((await refusal({ url: "/", session: "bob", auth: usingToken().auth })).message).toContain(
			"has not succeeded",
		);
		await call({ url: `file://${body.path}`, secrets: capturing(".refresh") });
		await call({ url: "/", session: "bob", auth: usingToken().auth });
		expect(site.requests.at(-1).headers.authorization).toBe(`Bearer ${REFRESH}`);
	});

	test.each([
		[".token", {}, ["Bearer token-of-the-other"]],
		[".wrong", {}, []],
		[".token", { timeoutMs: -1 }, []],
	])(
		"a call waits for an earlier login by %s with %j, and takes no other origin's meanwhile",
		async (filter, more, sent) => {
			await (await startSite()).logIn();
			const other = await slowly(reply('{"token":"token-of-the-other"}'), 100);
			await Promise.allSettled([
				call({ url: other.url, secrets: capturing(filter), ...more }),
				call({ url: other.url, ...usingToken() }),
			]);
			expect(other.requests.flatMap(({ headers }) => headers.authorization ?? [])).toEqual(sent);
		},
	);

	test("a call that waited for a login has its cookies", async () => {
		const site = await startSite();
		await call({ url: site.url, session: "app" });
		await Promise.all([
			site.logIn(capturing(), { session: "app", delayMs: 100 }),
			call({ url: "/", session: "app", ...usingToken() }),
		]);
		expect(site.requests.at(-1).headers.cookie).toBe(`sid=${COOKIE}`);
	});

	test("a call with a token does not wait for a login of another session", async () => {
		const site = await startSite();
		await site.logIn(capturing(), { session: "alice" });
		const controller = new AbortController();
		const login = { url: site.url, session: "bob", secrets: capturing(), delayMs: 60_000 };
		const stuck = failure(login, { signal: controller.signal });
		const { status } = await call({ url: site.url, session: "alice", ...usingToken(), timeoutMs: 2000 });
		controller.abort();
		expect([status, (await stuck).code]).toEqual([200, "HTTP_ABORTED"]);
	});

	test("a reply that comes after a parallel capture has it hidden", async () => {
		const echoing = await slowly(reply(TOKEN), 700);
		const [{ body }] = await Promise.all([call({ url: echoing.url }), (await startSite()).logIn()]);
		expect(body.content).toBe("{{token}}");
	});
});

test.each([
	["an id is shown", "3f2b8c1e-9d4a-4b7e-8a61-0c5d2e7f9a13", "3f2b8c1e-9d4a-4b7e-8a61-0c5d2e7f9a13"],
	["a token is hidden", "Zx81kPq0aLm3Vb7Nc2Rt5Yw9Hd4", "{{order}}"],
])("from the end of a captured URL, %s", async (_title, id, shown) => {
	const { url } = await startServer(reply(id, { location: `http://shop.test/orders/${id}` }, 201));
	await call({ url, secrets: capturing("$headers.location", "order") });
	expect((await call({ url })).body.content).toBe(shown);
});

test("the value before a refresh is still hidden", async () => {
	const site = await startSite();
	await site.logIn();
	site.token = "the-refreshed-token";
	await site.logIn();
	expect((await call({ url: (await startServer(reply(TOKEN))).url })).body.content).toBe("{{token}}");
});

test("a value that held another secret is not captured wrongly from the saved body", async () => {
	const { url } = await startServer(reply(JSON.stringify({ token: TOKEN, jwt: btoa(`{"sid":"${TOKEN}"}`) })));
	const { body } = await call({ url, secrets: capturing() });
	const again = await call({ url: `file://${body.path}`, secrets: capturing(".jwt", "jwt") });
	expect([again.captured, again.captureError]).toEqual([undefined, expect.stringContaining("must be made again")]);
});

test("a capture from a saved body hides the value in the file, in any mode", async () => {
	const { body } = await (await startSite()).logIn(capturing(".wrong"));
	await call({ url: `file://${body.path}`, secrets: capturing(), response: { mode: "discard" } });
	expect(read(body.path)).not.toContain(TOKEN);
});

test.each([`?code=${TOKEN}`, `/home;jsessionid=${TOKEN}`, `/x?a=b c=${TOKEN}`])(
	"a call that captures shows nothing of a redirect to %s",
	async (location) => {
		const server = await startServer(({ url }, response) =>
			response.writeHead(url === "/" ? 302 : 404, url === "/" ? { location } : {}).end(),
		);
		for (const details of ["minimal", "diagnostic"])
			expect(await visible({ url: server.url, secrets: capturing(), response: { details } })).not.toContain("t0ken");
	},
);

describe("a name alone", () => {
	const setting = { secrets: { token: { hosts: ["127.0.0.1"], env: "PI_HTTP_KEY" } } };
	let site: Site;

	beforeEach(async () => {
		vi.stubEnv("PI_HTTP_KEY", "value-of-the-key");
		site = await startSite();
	});

	async function logInAs(token, session) {
		site.token = token;
		await site.logIn(capturing(), { session });
	}

	async function sentIn(session) {
		await call({ url: site.url, session, ...usingToken() });
		return site.requests.at(-1).headers.authorization;
	}

	test.each([["app"], [undefined]])("is the user's secret before a capture of the session %s", async (session) => {
		await logInAs(TOKEN, session);
		useSettings(setting);
		expect(await sentIn(session)).toBe("Bearer value-of-the-key");
	});

	test("is the session's secret before the origin's capture", async () => {
		await call({ url: site.url, session: "app", secrets: [{ name: "token", env: "PI_HTTP_KEY" }] });
		await site.logIn();
		expect(await sentIn("app")).toBe("Bearer value-of-the-key");
	});

	test("is the session's capture before the origin's, though that is newer", async () => {
		await logInAs("of-the-session", "app");
		await logInAs("made-with-none");
		expect(await sentIn("app")).toBe("Bearer of-the-session");
	});

	test("with no session is the origin's capture, though a session's is newer", async () => {
		await logInAs("made-with-none");
		await logInAs("of-the-session", "app");
		expect(await site.sent()).toBe("Bearer made-with-none");
	});

	test("is the origin's capture in a session that has none", async () => {
		await site.logIn();
		expect(await sentIn("app")).toBe(`Bearer ${TOKEN}`);
	});

	test("is what 0.2 captured in a session that has none", async () => {
		write(".pi-http-results/http-secret-token", "value-from-0.2", { mode: 0o600 });
		expect(await sentIn("app")).toBe("Bearer value-from-0.2");
	});

	test.each([
		["the origin's capture", () => site.logIn()],
		["what 0.2 captured", () => write(".pi-http-results/http-secret-token", "value-from-0.2", { mode: 0o600 })],
	])("is not %s in a session that has tried to capture it", async (_title, arrange) => {
		await arrange();
		await site.logIn(capturing(".wrong"), { session: "app" });
		expect((await refusal({ url: "/", session: "app", ...usingToken() })).code).toBe("HTTP_INVALID_AUTH");
	});

	test.each([
		["gets a 401", (url) => call({ url: `${url}/?status=401&to=/`, session: "bob", secrets: capturing() })],
		["is refused unsent", (url) => refusal({ url, session: "bob", secrets: capturing(), timeoutMs: -1 })],
	])("is not another session's capture after a login that %s", async (_title, logIn) => {
		const { url } = await startServer(redirecting);
		await call({ url, session: "alice", secrets: capturing(`"${TOKEN}"`) });
		await logIn(url);
		expect((await refusal({ url, session: "bob", ...usingToken() })).code).toBe("HTTP_INVALID_AUTH");
	});

	test.each([
		["another session", "bob", false],
		["another session at another origin", "bob", true],
		["no session", undefined, false],
		["no session at another origin", undefined, true],
	])("is not a session's capture in %s, and the refusal shows the from", async (_title, session, isElsewhere) => {
		await logInAs(TOKEN, "alice");
		const { url } = isElsewhere ? await startSite() : site;
		expect((await refusal({ url, session, ...usingToken() })).message).toContain('"from":"alice"');
	});

	test.each([["app"], [undefined]])("is not another origin's capture in the session %s", async (session) => {
		await site.logIn();
		expect((await refusal({ url: (await startSite()).url, session, ...usingToken() })).message).toContain(
			`"from":"${site.url}"`,
		);
	});

	describe("with no lower-case letter", () => {
		const NAME = "PI_HTTP_TOKEN_2";
		const using = (name = NAME) => ({ url: site.url, headers: pairs(["A", `{{${name}}}`]), secrets: [{ name }] });
		const sent = async (more) => (await call({ ...using(), ...more })) && site.requests.at(-1).headers.a;
		const inEnvironment = (value, name = NAME) => vi.stubEnv(name, value);
		const inFile = (value, name = NAME) => write(".env", `OTHER=1\n${name}="${value}"\n`);
		const SOURCES = [
			["the environment", inEnvironment],
			[".env", inFile],
		];

		test.each(SOURCES)("is read from %s", async (_title, define) => {
			define(TOKEN);
			expect(await sent()).toBe(TOKEN);
		});

		test.each(SOURCES)("is hidden when it comes from %s", async (_title, define) => {
			define(TOKEN);
			const { url } = await startServer(reply(`got ${TOKEN}`));
			expect((await call({ ...using(), url })).body.content).toBe(`got {{${NAME}}}`);
		});

		test("is read where both agree", async () => {
			inEnvironment(TOKEN);
			inFile(TOKEN);
			expect(await sent()).toBe(TOKEN);
		});

		test("is refused where both differ, without either value", async () => {
			inEnvironment(TOKEN);
			inFile(REFRESH);
			const error = await refusal(using());
			expect([error.message.includes(".env"), JSON.stringify(error).includes("t0ken")]).toEqual([true, false]);
		});

		test.each([
			[{ env: NAME }, TOKEN],
			[{ env: NAME, file: ".env" }, REFRESH],
		])("is read where both differ, if the call says %j", async (source, value) => {
			inEnvironment(TOKEN);
			inFile(REFRESH);
			expect(await sent({ secrets: [{ name: NAME, ...source }] })).toBe(value);
		});

		test("is refused where neither has it", async () => {
			inFile(TOKEN, "ANOTHER");
			expect((await refusal(using())).message).toContain(NAME);
		});

		test("is not read unless it is declared", async () => {
			inEnvironment(TOKEN);
			await Promise.allSettled([call({ ...using(), secrets: undefined })]);
			expect(site.requests.map(({ headers }) => headers.a)).not.toContain(TOKEN);
		});

		test("stays in a session", async () => {
			inEnvironment(TOKEN);
			await sent({ session: "app" });
			await call({ url: "/", session: "app" });
			expect(site.requests[1].headers.a).toBe(TOKEN);
		});

		test("is first the session's own secret", async () => {
			inEnvironment(TOKEN);
			await call({ url: site.url, session: "app", secrets: [{ name: NAME, file: write("key", REFRESH) }] });
			expect(await sent({ session: "app" })).toBe(REFRESH);
		});

		test("is first a capture that was made before it was defined", async () => {
			await site.logIn(capturing(".token", NAME));
			inEnvironment(REFRESH);
			expect(await sent()).toBe(TOKEN);
		});

		test("is not read in a session that has tried to capture it", async () => {
			await site.logIn(capturing(".wrong", NAME), { session: "app" });
			inEnvironment(REFRESH);
			expect((await refusal({ ...using(), session: "app" })).code).toBe("HTTP_INVALID_AUTH");
		});

		test.each(SOURCES)("cannot be captured while %s defines it", async (_title, define) => {
			define(REFRESH);
			for (const session of ["app", undefined])
				expect((await refusal({ url: site.url, session, secrets: capturing(".token", NAME) })).message).toContain(NAME);
		});

		test.each(SOURCES)("is the only kind that is read from %s", async (_title, define) => {
			define(TOKEN, "PI_HTTP_Token");
			expect((await refusal(using("PI_HTTP_Token"))).code).toBe("HTTP_INVALID_AUTH");
		});
	});
});

describe("a name with from", () => {
	const taking = (from) => ({ auth: usingToken().auth, secrets: [{ name: "token", from }] });

	test.each([["bob"], [undefined]])(
		"takes a session's capture, and no cookie, to another origin in the session %s",
		async (session) => {
			const [one, other] = [await startSite(), await startSite()];
			await one.logIn(capturing(), { session: "alice" });
			const result = await call({ url: other.url, session, ...taking("alice") });
			const { authorization, cookie } = other.requests[0].headers;
			expect([authorization, cookie]).toEqual([`Bearer ${TOKEN}`, undefined]);
			expect(result).toEqual({ status: 200, body: expect.objectContaining({ content: "you sent Bearer {{token}}" }) });
		},
	);

	test("takes an origin's capture, though the call's origin has its own", async () => {
		const [one, other] = [await startSite("token-of-one"), await startSite("token-of-other")];
		await one.logIn();
		await other.logIn();
		await call({ url: other.url, ...taking(one.url) });
		expect(other.requests[1].headers.authorization).toBe("Bearer token-of-one");
	});

	test("stays in a session, which then follows a new login", async () => {
		const [one, other] = [await startSite(), await startSite()];
		await one.logIn(capturing(), { session: "alice" });
		await call({ url: other.url, session: "bob", ...taking("alice") });
		one.token = "the-refreshed-token";
		await one.logIn(capturing(), { session: "alice" });
		await call({ url: "/", session: "bob" });
		expect(other.requests[1].headers.authorization).toBe("Bearer the-refreshed-token");
	});

	test("does not open the capture to later calls that lack it", async () => {
		const [one, other] = [await startSite(), await startSite()];
		await one.logIn();
		await call({ url: other.url, ...taking(one.url) });
		expect((await refusal({ url: other.url, ...usingToken() })).code).toBe("HTTP_INVALID_AUTH");
	});

	test.each(["nobody", "bob", "http://127.0.0.1:1"])(
		"is refused if %s has no such capture, though others have",
		async (from) => {
			const site = await startSite();
			await site.logIn();
			await site.logIn(capturing(), { session: "alice" });
			await call({ url: site.url, session: "bob" });
			const { code, message } = await refusal({ url: site.url, ...taking(from) });
			expect([code, message]).toEqual(["HTTP_INVALID_AUTH", expect.stringContaining(from)]);
		},
	);

	test("as an origin does not take the capture of a session there", async () => {
		const site = await startSite();
		await site.logIn(capturing(), { session: "alice" });
		expect((await refusal({ url: site.url, ...taking(site.url) })).message).toContain('"from":"alice"');
	});

	test("is refused beside another source", async () => {
		const site = await startSite();
		await site.logIn(capturing(), { session: "alice" });
		const secrets = [{ name: "token", from: "alice", file: write("key", REFRESH) }];
		expect((await refusal({ url: site.url, auth: usingToken().auth, secrets })).code).toBe("HTTP_INVALID_AUTH");
	});
});

describe("a capture after a redirect to another origin", () => {
	let typed: Awaited<ReturnType<typeof startServer>>;
	let answering: Site;
	let url: string;

	beforeEach(async () => {
		[typed, answering] = [await startServer(redirecting), await startSite()];
		url = via(typed, `${answering.url}/login`);
	});

	test("belongs to the origin that answered", async () => {
		await call({ url, secrets: capturing() });
		expect((await refusal({ url: typed.url, ...usingToken() })).message).toContain(`"from":"${answering.url}"`);
		expect(await answering.sent()).toBe(`Bearer ${TOKEN}`);
	});

	test("belongs to it when it is made from the saved body, too", async () => {
		const { body } = await call({ url, secrets: capturing(".wrong") });
		await call({ url: `file://${body.path}`, secrets: capturing() });
		await refusal({ url: typed.url, ...usingToken() });
		expect(await answering.sent()).toBe(`Bearer ${TOKEN}`);
	});

	test("belongs to the session, if there is one", async () => {
		await call({ url, session: "app", secrets: capturing() });
		await call({ url: "/", session: "app", auth: usingToken().auth });
		expect(typed.requests[1].headers.authorization).toBe(`Bearer ${TOKEN}`);
		await refusal({ url: answering.url, ...usingToken() });
	});
});

test("a capture from a saved body belongs to the session that the body came from, and to no other", async () => {
	const site = await startSite();
	const { body } = await site.logIn(capturing(".wrong"), { session: "alice" });
	await call({ url: `file://${body.path}`, secrets: capturing() });
	expect((await refusal({ url: site.url, ...usingToken() })).message).toContain('"from":"alice"');
});

describe("a login that is repeated in its session without its capture", () => {
	const again = { url: "/login", session: "app", method: "POST" };
	const SHAPE = "{token:string,refresh:string,n:number}";
	let answer = reply("");
	let server: Awaited<ReturnType<typeof startServer>>;

	beforeEach(async () => {
		server = await startServer((request, response) => answer(request, response));
	});

	async function logIn(first = "the-first-value", next = TOKEN, method = "POST") {
		answer = reply(JSON.stringify({ token: first }));
		await call({ ...again, url: `${server.url}/login`, method, secrets: capturing() });
		answer = reply(JSON.stringify({ token: next, refresh: REFRESH, n: 1 }), { "x-token": next });
	}

	async function sent() {
		answer = reply("");
		await call({ url: "/", session: "app", auth: usingToken().auth });
		return server.requests.at(-1).headers.authorization;
	}

	test("gives the body's path and shape, and the advice to capture", async () => {
		await logIn();
		const result = await call(again);
		expect(result).toMatchObject({
			notice: expect.stringContaining("capture"),
			body: { path: expect.any(String), shape: SHAPE },
		});
		expect(result).not.toHaveProperty("captured");
	});

	test.each([
		[{}],
		[{ url: "/login?again=1" }],
		[{ method: undefined, body: { type: "json", value: { user: "ada" } } }],
		[{ response: { details: "diagnostic", headers: ["all"] } }],
	])("shows no value, with %j", async (more) => {
		await logIn();
		const shown = await visible({ ...again, ...more });
		expect([shown.includes(SHAPE), shown.includes("t0ken")]).toEqual([true, false]);
	});

	test("is withheld every time", async () => {
		await logIn();
		await call(again);
		answer = reply(JSON.stringify({ token: "yet-another-t0ken" }));
		expect(await visible(again)).not.toContain("t0ken");
	});

	test("is withheld if the capture was made from the saved body", async () => {
		answer = reply('{"token":"the-first-value"}');
		const { body } = await call({ ...again, url: `${server.url}/login`, secrets: capturing(".wrong") });
		await call({ url: `file://${body.path}`, secrets: capturing() });
		answer = reply(JSON.stringify({ token: TOKEN }));
		expect(await visible(again)).not.toContain("t0ken");
	});

	test("shows what it asks for", async () => {
		await logIn();
		expect((await call({ ...again, response: { jq: ".n" } })).body.json).toBe(1);
	});

	test("leaves the session's token as it was", async () => {
		await logIn();
		await call(again);
		expect(await sent()).toBe("Bearer the-first-value");
	});

	test.each([
		["a token", "the-first-value", TOKEN],
		["a JWT that starts like the old one", tokenWithId("first"), tokenWithId("second")],
	])("lets %s be captured from the saved body", async (_title, first, next) => {
		await logIn(first, next);
		const { body } = await call(again);
		const { captured } = await call({ url: `file://${body.path}`, secrets: capturing() });
		expect([captured, await sent()]).toEqual([["token"], `Bearer ${next}`]);
	});

	test.each([
		["another path", { url: "/other" }],
		["a GET", { method: "GET" }],
	])("is not seen in %s", async (_title, more) => {
		await logIn();
		expect((await call({ ...again, ...more })).body.json.n).toBe(1);
	});

	test("is not seen where the capture was from a GET", async () => {
		await logIn(undefined, undefined, "GET");
		expect((await call(again)).body.json.n).toBe(1);
	});

	test.each([
		["the same value", { token: "the-first-value", n: 1 }, 200],
		["no value", { n: 1 }, 200],
		["a refusal", { n: 1 }, 401],
	])("is shown as usual if the reply is %s", async (_title, json, status) => {
		await logIn();
		answer = reply(JSON.stringify(json), {}, status);
		const { body, notice } = await call(again);
		expect([body.json.n, notice]).toEqual([1, undefined]);
	});
});

describe("a name that the environment defines", () => {
	const NAME = "PI_HTTP_TOKEN_3";

	async function sentTo(site, session) {
		vi.stubEnv(NAME, "of-the-environment");
		await call({ url: site.url, session, headers: pairs(["A", `{{${NAME}}}`]), secrets: [{ name: NAME }] });
		return site.requests.at(-1).headers.a;
	}

	test("is first the user's secret", async () => {
		useSettings({ secrets: { [NAME]: { hosts: ["127.0.0.1"], file: join(cwd, write("key", REFRESH)) } } });
		expect(await sentTo(await startSite())).toBe(REFRESH);
	});

	test("is first the session's capture", async () => {
		const site = await startSite();
		await site.logIn(capturing(".token", NAME), { session: "app" });
		expect(await sentTo(site, "app")).toBe(TOKEN);
	});

	test("is first what 0.2 captured", async () => {
		write(`.pi-http-results/http-secret-${NAME}`, "value-from-0.2", { mode: 0o600 });
		expect(await sentTo(await startSite())).toBe("value-from-0.2");
	});
});

test.each([
	["a session at another origin", "bob", true],
	["no session", undefined, false],
	["no session at another origin", undefined, true],
])("a session's capture does not stand in for a login that got a 401 in %s", async (_title, session, isElsewhere) => {
	const answer = (request, response) =>
		(request.url === "/alice" ? reply(`{"token":"${TOKEN}"}`) : reply("no", {}, 401))(request, response);
	const home = await startServer(answer);
	await call({ url: `${home.url}/alice`, session: "alice", secrets: capturing() });
	const { url } = isElsewhere ? await startServer(answer) : home;
	await call({ url, session, secrets: capturing() });
	expect((await refusal({ url, session, ...usingToken() })).message).toContain('"from":"alice"');
});

test("a call that captures shows nothing of the errors in a 200", async () => {
	const { url } = await startServer(reply(JSON.stringify({ token: TOKEN, errors: [REFRESH] }), "application/json"));
	expect(await visible({ url, secrets: capturing(), response: { jq: "length" } })).not.toContain("t0ken");
});

describe("a capture from a saved body, in a session that the call names,", () => {
	async function capturedIn(session, site) {
		const { body } = await site.logIn(capturing(".wrong"));
		await call({ url: `file://${body.path}`, session, secrets: capturing() });
	}

	test("serves that session", async () => {
		const site = await startSite();
		await capturedIn("app", site);
		await call({ url: site.url, session: "app", ...usingToken() });
		expect(site.requests.at(-1).headers.authorization).toBe(`Bearer ${TOKEN}`);
	});

	test("serves no call without it", async () => {
		const site = await startSite();
		await capturedIn("app", site);
		expect((await refusal({ url: site.url, ...usingToken() })).message).toContain('"from":"app"');
	});

	test("does not go to another origin at which that session is then made", async () => {
		await capturedIn("app", await startSite());
		expect((await refusal({ url: (await startSite()).url, session: "app", ...usingToken() })).code).toBe(
			"HTTP_INVALID_AUTH",
		);
	});
});

test("a call that captures in mode text shows no value when its filter fails", async () => {
	const { logIn } = await startSite();
	const { body } = await logIn(capturing(), { response: { mode: "text", jq: ".[0]" } });
	expect([body.jqError, JSON.stringify(body).includes(REFRESH)]).toEqual([expect.any(String), false]);
});

test("a withheld reply is saved whole, whatever maxBytes says", async () => {
	const { logIn } = await startSite();
	const { body } = await logIn(capturing(".wrong"), { response: { maxBytes: 10 } });
	expect(read(body.path)).toBe(JSON.stringify({ token: TOKEN, refresh: REFRESH, n: 1 }));
});

test("a capture that starts the URL is refused if several origins have one of its name", async () => {
	const target = await startServer();
	for (const path of ["/a", "/b"]) await (await startSite(target.url + path)).logIn(capturing(".token", "next"));
	expect((await refusal({ url: "{{next}}", secrets: [{ name: "next" }] })).message).toContain('"from"');
});
