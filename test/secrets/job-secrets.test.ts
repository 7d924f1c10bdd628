// What a job hides though nobody has declared it, what stays hidden after it, and what it leaves on disk.
import { hash } from "node:crypto";
import { describe, expect, test, vi } from "vitest";
import { replyJson, serve, serveJson, startServer } from "../../test-server.ts";
import { startCommand } from "../support/command.ts";
import { bearer, capturing, session, usingToken } from "../support/fields.ts";
import { call, cwd, files, output, pairs, RESULTS, read, visible, write } from "../support/harness.ts";
import { restartTool } from "../support/tool.ts";

const TOKEN = "Zq7Lw2Xk9Rb4Tn6Vm1Hc8Jd3Fs5Gp0Ya";
const REFRESH = "made-up-refresh-Hc8Jd3";
const PASSWORD = "open!sesame7";

const basic = (username, password) => ({ type: "basic", username, password });
const startEcho = () => startServer(({ headers }, response) => replyJson(headers)({}, response));
const loginUrl = () => serveJson({ access_token: TOKEN, refresh_token: REFRESH }, { "x-refresh": REFRESH });

const savedTexts = () =>
	(files().includes(RESULTS) ? files(RESULTS) : [])
		.filter((name) => /^http-(body|result)-/.test(name))
		.map((name) => read(`${RESULTS}/${name}`));

function withKey(value = TOKEN) {
	vi.stubEnv("API_KEY", value);
	return { query: pairs(["key", "{{API_KEY}}"]), secrets: [{ name: "API_KEY" }] };
}

async function runCommand(args) {
	const { stdout, stderr } = await startCommand([JSON.stringify(args)], { cwd }).ended;
	return stdout + stderr;
}

describe("a login with no capture", () => {
	const value = "{{1.access_token}}";
	const inHeader = (name, text = value) => [name, { headers: pairs([name, text]) }];
	const KEY_HEADERS = ["X-Api-Key", "apikey", "PRIVATE-TOKEN", "Ocp-Apim-Subscription-Key", "X-Auth-Password"];

	async function sendOn(fields) {
		const api = await startEcho();
		const shown = await visible({ url: await loginUrl(), method: "POST", chain: [{ url: api.url, ...fields }] });
		expect(api.requests).toHaveLength(1);
		return shown;
	}

	test.each([
		["a bearer token", { auth: bearer(value) }],
		["a password", { auth: basic("ada", value) }],
		["cookies.value", { cookies: { value: `sid=${value}` } }],
		["an item", { each: [value], auth: bearer("{{item}}") }],
		inHeader("Authorization", `Bearer ${value}`),
		inHeader("Cookie", `sid=${value}`),
		...KEY_HEADERS.map((name) => inHeader(name)),
		// These only contain the words page, next and sync.
		...["X-PagerDuty-Token", "X-Nextcloud-Token", "X-Async-Api-Key"].map((name) => inHeader(name)),
	])("is withheld if its token is sent as %s", async (_place, fields) => {
		expect(await sendOn(fields)).not.toMatch(new RegExp(`${TOKEN}|${REFRESH}|${btoa(`ada:${TOKEN}`)}`));
	});

	test.each(
		["Idempotency-Key", "X-Page-Token", "X-NextPageToken", "x-ms-continuation-token", "If-Match"].map((name) =>
			inHeader(name),
		),
	)("is an ordinary reply if its value is sent as %s", async (_name, fields) =>
		expect(await sendOn(fields)).toContain(TOKEN),
	);

	test("is withheld if its filter picks the token", async () => {
		const chain = [{ url: (await startEcho()).url, auth: bearer("{{1}}") }];
		expect(await visible({ url: await loginUrl(), response: { jq: ".access_token" }, chain })).not.toContain(TOKEN);
	});

	test.each([
		["$prev", "$prev.access_token"],
		["a placeholder", '"{{1.access_token}}"'],
	])("is withheld if the next call's filter passes its token on, by %s", async (_how, jq) => {
		const { url } = await startEcho();
		const chain = [
			{ url, response: { jq } },
			{ url, auth: bearer("{{2}}") },
		];
		expect(await visible({ url: await loginUrl(), chain })).not.toMatch(new RegExp(`${TOKEN}|${REFRESH}`));
	});

	test("is withheld also when the chain stops before the token is sent", async () => {
		const chain = [{ url: await serve("no", {}, 500) }, { url: await serve("ok"), auth: bearer(value) }];
		expect(await visible({ url: await loginUrl(), chain })).not.toContain(TOKEN);
	});

	test("is saved, so that a wrong field needs no second login", async () => {
		const { results } = await call({ url: await loginUrl(), chain: [{ url: "/", auth: bearer("{{1.token}}") }] });
		expect(results[1].error.message).toContain("has no token");
		expect(JSON.parse(read(results[0].body.path)).access_token).toBe(TOKEN);
	});

	test("keeps its token out of the progress", async () => {
		const updates = [];
		const slow = await startServer((_request, response) => {
			response.writeHead(200, { "content-type": "text/event-stream" }).write(`\ndata: got ${TOKEN}\n\n`);
			vi.waitUntil(() => JSON.stringify(updates).includes("got "), 10_000).finally(() => response.end());
		});
		const chain = [{ url: `${slow.url}/${value}`, auth: bearer(value) }];
		await output({ url: await loginUrl(), chain }, { onUpdate: (update) => updates.push(update) });
		expect(JSON.stringify(updates).match(new RegExp(`got [^"]{6}|${TOKEN}`))[0]).toBe("got {{1.ac");
	});
});

describe("a password from a file", () => {
	test.each([
		["creds.json", JSON.stringify({ user: "ada", password: PASSWORD }), "{{1.password}}"],
		["password.txt", `${PASSWORD}\n`, "{{1}}"],
		["password.md", `# ${PASSWORD}`, "{{1}}"],
		["creds.yaml", `password: ${PASSWORD}`, "{{1}}", { response: { jq: ".password" } }],
		["users.csv", `user,password\nada,${PASSWORD}`, "{{1[0].password}}"],
	])("%s is sent, and neither shown nor copied", async (name, text, password, more) => {
		const api = await startServer(({ headers }, response) => response.end(atob(headers.authorization.slice(6))));
		const chain = [{ url: api.url, auth: basic("ada", password) }];
		const shown = await visible({ url: `file://${write(name, text)}`, ...more, chain });
		expect(atob(api.requests[0].headers.authorization.slice(6))).toContain(PASSWORD);
		expect([shown.includes(PASSWORD), savedTexts()]).toEqual([false, []]);
	});

	test.each([
		["is not valid JSON", "creds.json", `{"password": ${PASSWORD}}`],
		["has rows of two lengths", "creds.csv", `user,password\nada,${PASSWORD},more`],
		["has no such field", "creds.json", `{"pass": "${PASSWORD}"}`],
		["is not valid YAML", "creds.yaml", `password: "${PASSWORD}\n  x: [`, { response: { jq: "." } }],
		["fails the filter", "creds.json", `"${PASSWORD}"`, { response: { jq: "tonumber" } }],
		["has a line break in it", "creds.json", JSON.stringify({ password: `${PASSWORD}\nx` })],
	])("is in no error when the file %s", async (_fault, name, text, more) => {
		const chain = [{ url: await serve("ok"), auth: bearer("{{1.password}}") }];
		const shown = await visible({ url: `file://${write(name, text)}`, ...more, chain });
		expect([/error/i.test(shown), shown.includes("sesame")]).toEqual([true, false]);
	});

	test.each(["a{b}c-12", "back\\slash-12"])("may be %s", async (password) => {
		const api = await startServer();
		const chain = [{ url: api.url, auth: basic("ada", "{{1.password}}") }, { url: "/again" }];
		await call({ url: `file://${write("creds.json", JSON.stringify({ password }))}`, chain });
		expect(api.requests.map(({ headers }) => headers.authorization)).toEqual(
			Array(2).fill(`Basic ${btoa(`ada:${password}`)}`),
		);
	});

	describe("for each of many rows", () => {
		const passwords = Array.from({ length: 40 }, (_, row) => `pw!${hash("md5", `${row}`).slice(0, 9)}`);
		const leaked = (text) => passwords.filter((password) => text.includes(password));

		async function thenList(list, url = "") {
			const rows = {
				url: url || (await serve("ok")),
				each: ["{{1}}"],
				auth: basic("{{item.user}}", "{{item.password}}"),
			};
			const table = ["user,password", ...passwords.map((password, row) => `user${row},${password}`)].join("\n");
			return visible({ url: `file://${write("users.csv", table)}`, chain: [rows, list] });
		}

		test("is hidden in a later call", async () => {
			const shown = await thenList({ url: await serveJson(passwords) });
			expect([shown.match(/\{\{item\.password\}\}/g).length >= 40, leaked(shown)]).toEqual([true, []]);
		});

		test("is hidden in a later each", async () => {
			expect(leaked(await thenList({ url: await serveJson(passwords), each: ["a"] }))).toEqual([]);
		});

		test("is hidden in the other rows", async () => {
			expect(leaked(await thenList({ url: "/" }, await serveJson(passwords)))).toEqual([]);
		});

		test.each([{}, { each: ["a"] }])("is hidden in the saved body of a later call with %j", async (fields) => {
			await thenList({ url: await serveJson([passwords, "x ".repeat(30_000)]), ...fields });
			expect([savedTexts().length > 0, leaked(savedTexts().join())]).toEqual([true, []]);
		});
	});
});

test.each([
	[["{{key}}"], "{{1[0]}}"],
	[["{", "{key}}"], "{{1[0]}}{{1[1]}}"],
	[["\\"], "{{1[0]}}{{key}}"],
])("the values %j in %s cannot make a session read another placeholder", async (values, token) => {
	const api = await startServer();
	const secrets = [{ name: "key", file: write("key", TOKEN) }];
	const { results } = await call({
		url: await serveJson(values),
		chain: [{ url: api.url, session, secrets, auth: bearer(token) }],
	});
	expect([results[1].error.message, api.paths()]).toEqual([expect.stringContaining("a session cannot keep"), []]);
});

describe("a job hides in its first result", () => {
	test.each([TOKEN, "admin"])("the key %s, which its second call declares", async (key) => {
		const { results } = await call({ url: await serveJson({ key }), chain: [{ url: "/", ...withKey(key) }] });
		expect(results[0].body.json).toEqual({ key: "{{API_KEY}}" });
	});

	test("a key that its second call declares, in the saved body too", async () => {
		await call({ url: await serveJson([TOKEN, "x ".repeat(30_000)]), chain: [{ url: "/", ...withKey() }] });
		expect([savedTexts().length > 0, savedTexts().join().includes(TOKEN)]).toEqual([true, false]);
	});

	test("a token that a later call takes from a value", async () => {
		const chain = [{ url: await loginUrl() }, { url: await serve("ok"), auth: bearer("{{2.access_token}}") }];
		expect(await visible({ url: `${await serveJson({ TOKEN })}/${TOKEN}`, chain })).not.toContain(TOKEN);
	});
});

describe("in later calls, a client hides", () => {
	const laterBody = async (text) => (await call({ url: await serve(text) })).body.content;

	test.each([
		["a key", TOKEN],
		["the token of a header's value", `Bearer ${TOKEN}`],
		["the token in a URL", `https://hooks.example.test/services/${TOKEN}`],
		["the token in a JSON file", JSON.stringify({ client_secret: TOKEN })],
	])("%s that it has sent", async (_what, value) => {
		await call({ url: await serve("ok"), ...withKey(value) });
		expect(await laterBody(`key ${TOKEN}`)).toBe("key {{API_KEY}}");
	});

	test("a piece of a hexadecimal key that it has sent", async () => {
		const key = hash("md5", "key");
		await call({ url: await serve("ok"), ...withKey(key) });
		expect(await laterBody(`${key.slice(0, 16)}…`)).toBe("{{API_KEY}}…");
	});

	test("a token that it has sent from a value", async () => {
		await call({ url: await loginUrl(), chain: [{ url: "/", auth: bearer("{{1.access_token}}") }] });
		expect(await laterBody(`key ${TOKEN}`)).toBe("key {{1.access_token}}");
	});

	test("a token that it has sent from a session that kept a value", async () => {
		await call({ url: await loginUrl(), session, chain: [{ url: "/", auth: bearer("{{1.access_token}}") }] });
		await restartTool();
		await call({ url: "/", session });
		expect(await laterBody(`key ${TOKEN}`)).toBe("key [hidden]");
	});

	test("each of many tokens that it has sent", async () => {
		const url = await serve("ok");
		const keys = Array.from({ length: 11 }, (_, index) => hash("sha1", `${index}`));
		for (const key of keys) await call({ url, ...withKey(key) });
		expect(await laterBody(keys.join())).toBe(keys.map(() => "{{API_KEY}}").join());
	});

	test.each(["admin", "https://shop.example.test/api"])("not the plain value %s", async (value) => {
		await call({ url: await serve("ok"), ...withKey(value) });
		expect(await laterBody(`at ${value}`)).toBe(`at ${value}`);
	});

	test("not a file that it has uploaded as base64", async () => {
		const secrets = [{ name: "file", file: write("LICENSE", "Permission is hereby granted"), encoding: "base64" }];
		await call({ url: await serve("ok"), body: { type: "json", value: { content: "{{file}}" } }, secrets });
		const other = `content: ${btoa("Permission is hereby refused")}`;
		expect(await laterBody(other)).toBe(other);
	});
});

describe("between processes", { timeout: 60_000 }, () => {
	test("a session hides the token that it kept from a value", async () => {
		const api = await startServer(({ url, headers }, response) =>
			replyJson(url === "/login" ? { token: TOKEN } : { got: headers.authorization })({}, response),
		);
		await call({ url: `${api.url}/login`, session, chain: [{ url: "/me", auth: bearer("{{1.token}}") }] });
		const printed = await runCommand({ url: "/me", session });
		expect([JSON.parse(printed).body.json, api.requests[2].headers.authorization]).toEqual([
			{ got: "Bearer [hidden]" },
			`Bearer ${TOKEN}`,
		]);
	});

	test.each([
		["cookie", {}, {}, ({ cookie }) => cookie],
		["token", { secrets: capturing() }, usingToken(), ({ authorization }) => authorization],
	])("two jobs that log in to one session each keep their own %s", async (_what, login, rows, credentialIn) => {
		const waiting = [];
		// Each reply waits for the other process's request, so both have logged in before either sends its second row.
		const api = await startServer(({ url }, response) => {
			const [, step, user] = url.split("/");
			if (step === "login") response.setHeader("set-cookie", `sid=of-${user}; Path=/`);
			waiting.push(() => response.end(JSON.stringify({ token: `of-${user}` })));
			if (waiting.length === 2) for (const answer of waiting.splice(0)) answer();
		});
		const each = Array.from({ length: 30 }, (_, row) => `${row}`);
		const logInAndSend = (user) => {
			const chain = [{ url: `/rows/${user}/{{item}}`, method: "POST", each, ...rows }];
			return runCommand({ url: `${api.url}/login/${user}`, method: "POST", session: "api", ...login, chain });
		};
		await Promise.all(["ada", "bob"].map(logInAndSend));
		const sent = api.requests
			.slice(2)
			.map(({ url, headers }) => `${url.split("/")[2]} ${credentialIn(headers).slice(-3)}`);
		expect(sent.sort()).toEqual([...Array(30).fill("ada ada"), ...Array(30).fill("bob bob")]);
	});
});

describe("a filtered body", () => {
	const vault = { data: { password: PASSWORD, note: null, "is null": "null" } };
	const asking = { POST: { method: "POST" }, pages: { pages: { max: 2 } } };

	describe.each(Object.keys(asking))("of %s", (kind) => {
		async function savedAfter(response) {
			const jq = response.jq && `${kind === "pages" ? ".[0] | " : ""}${response.jq}`;
			await call({ url: await serveJson(vault), ...asking[kind], response: { ...response, jq } });
			return savedTexts().some((text) => text.includes(PASSWORD));
		}

		test.each([
			{ jq: ".data | keys" },
			{ jq: '.data["is null"]' },
			{ jq: '"a\\" null"' },
			{ jq: "false" },
			{ find: "note" },
		])("is not saved after %j", async (response) => expect(await savedAfter(response)).toBe(false));

		test.each([{ jq: ".data[0]" }, { jq: "empty" }, { jq: ".wrong" }, { jq: "[{id}]" }, { find: "no such text" }])(
			"is saved after %j, which may be wrong",
			async (response) => expect(await savedAfter(response)).toBe(true),
		);
	});

	test("leaves nothing on disk when two versions are compared as pages", async () => {
		const { url } = await startServer((request, response) =>
			request.url === "/2"
				? replyJson({ data: { ...vault.data, password: "another-one" } })(request, response)
				: replyJson(vault, { link: "</2>; rel=next" })(request, response),
		);
		const jq = ".[0].data as $old | .[1].data | with_entries(select(.value != $old[.key])) | keys";
		const { body } = await call({ url, pages: { max: 2 }, response: { jq } });
		expect([body.json, savedTexts()]).toEqual([["password"], []]);
	});

	test("leaves nothing on disk when two versions are compared in a chain", async () => {
		const [old, next] = [await serveJson(vault), await serveJson({ data: { ...vault.data, password: "another-one" } })];
		const jq = ".data | with_entries(select(.value != $prev.data[.key])) | keys";
		const { results } = await call({ url: old, chain: [{ url: next, response: { jq } }] });
		expect([results[1].body.json, savedTexts()]).toEqual([["password"], []]);
	});
});

test.each([
	["a JSON value", { type: "json", value: { user: "ada", password: "{{1.password}}" } }],
	["JSON text", { type: "json", text: '{"password": "{{1.password}}"}' }],
	["a form", { type: "form", entries: [{ name: "client_secret", value: "{{1.password}}" }] }],
	["a part", { type: "multipart", parts: [{ name: "password", content: { type: "text", value: "{{1.password}}" } }] }],
])("a file is withheld if a later call logs in with its field in %s", async (_title, body) => {
	const server = await startServer();
	write("creds.json", '{"password":"c0rrect-h0rse"}');
	expect(await visible({ url: "file://creds.json", chain: [{ url: server.url, body }] })).not.toContain("h0rse");
	expect(`${server.requests[0].body}`).toContain("c0rrect-h0rse");
});

test.each([
	[".data | keys", false],
	[".data[0]", true],
])("a large reply to a GET with the filter %s is saved: %s", async (jq, isSaved) => {
	await call({ url: await serveJson({ data: { password: PASSWORD, notes: "x ".repeat(30_000) } }), response: { jq } });
	expect(savedTexts().some((text) => text.includes(PASSWORD))).toBe(isSaved);
});

describe("by the name that it is sent under, a value", () => {
	async function isShownAfter(fields) {
		return (await visible({ url: await loginUrl(), chain: [{ url: await serve("ok"), ...fields }] })).includes(TOKEN);
	}

	test.each([
		...["X-Access-Key", "X-Functions-Key", "X-Client-Secret", "X-Auth", "X-Homepage-Token"].map((name) => [
			name,
			false,
		]),
		...["X-Pagination-Token", "X-Sync-Token", "X-Idempotency-Token"].map((name) => [name, true]),
	])("in the header %s is shown: %s", async (name, isShown) => {
		expect(await isShownAfter({ headers: pairs([name, "{{1.access_token}}"]) })).toBe(isShown);
	});

	test.each(["new_password", "passwd", "apiKey", "refresh_token"])("in the field %s is hidden", async (name) => {
		expect(await isShownAfter({ body: { type: "json", value: { [name]: "{{1.access_token}}" } } })).toBe(false);
	});
});

test("a login's reply is withheld in mode text too, if a later call sends its token", async () => {
	const chain = [{ url: await serve("ok"), auth: bearer("{{1}}") }];
	expect(await visible({ url: await serve(PASSWORD), response: { mode: "text" }, chain })).not.toContain(PASSWORD);
});

test("a secret that a later call captures is hidden in an earlier item", async () => {
	const chain = [{ url: await serveJson({ token: TOKEN }), secrets: capturing() }];
	expect(await visible({ url: await serve("ok"), each: [TOKEN], chain })).not.toContain(TOKEN);
});

describe("a secret that a later call captures", () => {
	async function afterReceipt(json, headers) {
		const url = await serveJson({ ...json, rest: "x ".repeat(200) }, headers, 201);
		return call({ url, method: "POST", chain: [{ url: await serveJson({ token: TOKEN }), secrets: capturing() }] });
	}

	test("is hidden in the headers of a reply that is shown by its size", async () => {
		const [{ headers, body }] = (await afterReceipt({}, { location: `/keys/${TOKEN}` })).results;
		expect([headers, Object.keys(body)]).toEqual([pairs(["location", "/keys/{{token}}"]), ["bytes"]]);
	});

	test("is counted among what the resultFile hides", async () => {
		const { resultFile } = await afterReceipt({ key: TOKEN });
		const { body } = await call({ url: `file://${resultFile.path}`, response: { jq: ".results | length" } });
		expect(body).toMatchObject({ redactions: 1, notice: expect.stringContaining("hidden") });
	});
});

test("a plain secret does not rename a field of a job's results", async () => {
	const { results } = await call({ url: await serve("ok"), ...withKey("status"), chain: [{ url: "/" }] });
	expect(results.map(({ status }) => status)).toEqual([200, 200]);
});

test("the raw output of a row hides the plain password of a later row", async () => {
	const passwords = [..."abcdefghijkl"].map((letter) => `sunshine${letter}`);
	const rows = { url: await serve(passwords.at(-1)), each: ["{{1}}"], auth: basic("ada", "{{item}}") };
	const job = { url: `file://${write("passwords.json", JSON.stringify(passwords))}`, chain: [rows] };
	const { stdout } = await startCommand(["--raw", JSON.stringify(job)], { cwd }).ended;
	expect(stdout.trim().split("\n")).toEqual(passwords.map(() => "{{item}}"));
});

test("a secret in an item is hidden before the item is shortened", async () => {
	const each = [`${".".repeat(290)}${PASSWORD}${".".repeat(100)}`];
	const { results } = await call({ url: await serve("ok"), ...withKey(PASSWORD), each });
	expect(results[0].item).toMatch(/^\.{290}\{\{API_/);
});

test("a refused login is shown, though a later call was to send its token", async () => {
	const chain = [{ url: "/me", auth: bearer("{{1.access_token}}") }];
	const { results } = await call({ url: await serveJson({ error: "locked" }, {}, 401), chain });
	expect(results[0].body.json).toEqual({ error: "locked" });
});

test("a credential that a filter picks for a later call is not saved", async () => {
	const chain = [{ url: await serve("ok"), auth: bearer("{{1}}") }];
	const { results } = await call({ url: await loginUrl(), response: { jq: ".access_token" }, chain });
	expect([results[1].status, savedTexts()]).toEqual([200, []]);
});

test.each([{ mode: "text" }, { jq: "." }])(
	"a login's other credentials are withheld under %j, if a later call sends its token",
	async (response) => {
		const api = await startServer();
		const chain = [{ url: api.url, auth: bearer("{{1.access_token}}") }];
		expect(await visible({ url: await loginUrl(), response, chain })).not.toContain(REFRESH);
		expect(api.requests[0].headers.authorization).toBe(`Bearer ${TOKEN}`);
	},
);

test("a file that gives a password is not copied when it also holds a known key", async () => {
	const url = `file://${write("creds.json", JSON.stringify({ key: TOKEN, password: PASSWORD }))}`;
	const chain = [{ url: await serve("ok"), auth: basic("ada", "{{1.password}}"), ...withKey() }];
	const { results } = await call({ url, chain });
	expect([results[1].status, savedTexts()]).toEqual([200, []]);
});

test.each(["hunter2!", "4f1c9e07b2d84a6f93c5e1d7a0b8f246"])(
	"a Basic credential that a chain takes from a file has its password %s hidden",
	async (password) => {
		const { url } = await startServer(replyJson([password]));
		const file = write("login.json", JSON.stringify({ auth: btoa(`me:${password}`) }));
		const chain = [{ url, headers: [{ name: "Authorization", value: "Basic {{1.auth}}" }] }];
		expect((await call({ url: `file://${file}`, chain })).results[1].body.json).toEqual(["{{1.auth}}"]);
	},
);

test.each(["Order:1042", "Order:550e8400-e29b-41d4-a716-446655440000", "gid://shop/Product/7982905098262"])(
	"the id %s, captured in base64, is left alone in its plain form",
	async (id) => {
		const { url } = await startServer(replyJson({ node: btoa(id), id }));
		const result = await call({ url, secrets: [{ name: "order", capture: ".node" }], response: { jq: ".id" } });
		expect(result.body.json).toBe(id);
	},
);
