// A saved body has stand-ins such as {{API_KEY}} in place of secrets. They must never go out as data.
import { beforeEach, describe, expect, test, vi } from "vitest";
import { serve, serveJson, startServer } from "../../test-server.ts";
import { bearer } from "../support/fields.ts";
import { call, files, pairs, RESULTS, read, refusal, resultOrError, write } from "../support/harness.ts";

const API_KEY = "Zq7Lw2Xk9Rb4Tn6Vm1Hc8Jd3Fs5Gp0Ya";
const ADVICE = /holds \{\{API_KEY\}\}.*fetch the original in the same chain/;
const withKey = { auth: bearer("{{API_KEY}}"), secrets: [{ name: "API_KEY" }] };
const config = { key: API_KEY, greeting: "Dear {{name}}", replicas: 2, notes: "x ".repeat(30_000) };

let store: Awaited<ReturnType<typeof startServer>>;
let configUrl: string;
/** The URL of the saved config. */
let saved: string;

beforeEach(async () => {
	vi.stubEnv("API_KEY", API_KEY);
	store = await startServer();
	configUrl = await serveJson(config);
	saved = `file://${(await call({ url: configUrl, ...withKey })).body.path}`;
});

const put = (value, more) => ({ url: store.url, method: "PUT", body: { type: "json", value }, ...more });
const putText = (text) => ({ url: store.url, method: "PUT", body: { type: "text", text } });
const upload = (path) => ({ url: store.url, method: "PUT", body: { type: "file", path } });
const reading = (jq, ...chain) => ({ url: saved, response: { jq }, ...(chain[0] && { chain }) });
const sendingWhole = (path, value = "{{1}}") => ({ url: `file://${path}`, response: { jq: "." }, chain: [put(value)] });
const stored = () => store.requests.map(({ body }) => JSON.parse(body));

async function expectRefusal(args, advice = ADVICE) {
	expect([JSON.stringify(await resultOrError(args)), store.paths()]).toEqual([expect.stringMatching(advice), []]);
}

describe("a stand-in is refused", () => {
	const live = (jq, more) => ({ url: configUrl, response: { jq }, ...more });

	test.each([
		["in {{1}}, after an edit", () => reading(".replicas = 3", put("{{1}}"))],
		["in a text body", () => reading("tojson", putText("{{1}}"))],
		["in {{1.field}}", () => reading(".", put({ key: "{{1.key}}" }))],
		["in a URL", () => reading(".key", { url: `${store.url}/keys/{{1}}` })],
		["as a token", () => reading(".key", { url: store.url, auth: bearer("{{1}}") })],
		["in the lines of a search", () => ({ ...reading(".", putText("{{1}}")), response: { find: "key" } })],
		["as an item", () => reading("[.key]", put({ key: "{{item}}" }, { each: ["{{1}}"] }))],
		["in an item's field", () => reading("[{key}]", put({ key: "{{item.key}}" }, { each: ["{{1}}"] }))],
		["inside a typed item", () => reading(".key", put("{{item}}", { each: [{ key: "{{1}}" }] }))],
		["in the value of an each", () => ({ ...reading(".key", put("{{1}}")), each: ["a", "b"] })],
		["through $prev", () => reading("{key}", live("{replicas} + $prev"), put("{{2}}"))],
		["through $item", () => reading("[.key]", live("{key: $item}", { each: ["{{1}}"] }), put("{{2}}"))],
		["through a placeholder in a filter", () => reading(".key", live('{key: "{{1}}"}'), put("{{2}}"))],
		["in small letters", () => reading(".key | ascii_downcase", put("{{1}}"))],
		["percent-encoded", () => reading(".key | @uri", { url: `${store.url}/keys/{{1}}` })],
		...["", "a", "ab"].map((start) => [
			`in base64, after ${start.length} other bytes`,
			() => reading(`"${start}" + .key + "rest" | @base64`, put({ content: "{{1}}" })),
		]),
	])("%s", (_where, job) => expectRefusal(job()));

	test("as a capture", () =>
		expectRefusal({ url: saved, secrets: [{ name: "key", capture: ".key" }] }, /has \{\{API_KEY\}\} in the value's/));

	test("as a capture from $prev", () =>
		expectRefusal(
			reading(".key", { url: configUrl, secrets: [{ name: "key", capture: "$prev" }] }),
			/has \{\{API_KEY\}\} in the value's/,
		));

	test("in the request for a next page", async () => {
		const list = await startServer((_request, response) => response.end('{"after":"a"}'));
		const result = await call(reading(".key", { url: list.url, pages: { max: 2, next: "{after, key: $prev}" } }));
		expect([JSON.stringify(result), list.paths()]).toEqual([expect.stringMatching(ADVICE), ["/"]]);
	});

	test("in the download of a view", async () => {
		await expectRefusal({ ...reading(".replicas = 3"), download: { path: "config.json" } });
		expect(files()).toEqual([RESULTS]);
	});

	test("in a view that was saved for its size, as an upload", async () => {
		const { body } = await call(reading(".replicas = 3"));
		expect((await refusal(upload(body.path))).message).toContain("hidden");
	});

	test("in a view that was saved for its size, as a value", async () => {
		const { body } = await call(reading(".replicas = 3"));
		await expectRefusal(sendingWhole(body.path));
	});
});

describe("what is sent is", () => {
	test("the original, if the same chain fetches it", async () => {
		await call({ url: configUrl, ...withKey, response: { jq: ".replicas = 3" }, chain: [put("{{1}}")] });
		expect(stored()).toEqual([{ ...config, replicas: 3 }]);
	});

	test("a part of the saved body that has no stand-in", async () => {
		await call(reading(".", put({ replicas: "{{1.replicas}}" })));
		expect(stored()).toEqual([{ replicas: 2 }]);
	});

	test("the server's own {{name}}, beside a stand-in", async () => {
		await call(reading("{greeting}", put("{{1}}")));
		expect(stored()).toEqual([{ greeting: config.greeting }]);
	});

	test("the server's own {{API_KEY}}, in a body in which nothing was hidden", async () => {
		const template = { ...config, key: "{{API_KEY}}" };
		const { body } = await call({ url: await serveJson(template), ...withKey });
		await call(sendingWhole(body.path));
		expect(stored()).toEqual([template]);
	});

	test("a saved view that has left the stand-in out", async () => {
		await call(upload((await call(reading("del(.key)"))).body.path));
		expect(stored()).toEqual([{ ...config, key: undefined }]);
	});

	test("the download of a view that has left the stand-in out", async () => {
		await call({ ...reading("{greeting}"), download: { path: "greeting.json" }, chain: [upload("greeting.json")] });
		expect(stored()).toEqual([{ greeting: config.greeting }]);
	});
});

test("a stand-in may select in a filter, since the saved body has the same one", async () => {
	const { results } = await call(reading(".key", reading('select(.key == "{{1}}") | .replicas')));
	expect(results[1].body.json).toBe(2);
});

describe("of a job's resultFile", () => {
	const receipt = { greeting: config.greeting, rest: "x ".repeat(200) };
	const rows = { method: "POST", each: ["a", "b"] };
	const sendingOn = ({ resultFile }, jq) => ({
		url: `file://${resultFile.path}`,
		response: { jq },
		chain: [put("{{1}}")],
	});
	const withKeyInBody = async () => call({ url: await serveJson({ ...receipt, key: API_KEY }), ...withKey, ...rows });

	test("a stand-in in a body is refused", async () =>
		expectRefusal(sendingOn(await withKeyInBody(), ".results[0].body.json")));

	test("the server's own {{name}} is sent", async () => {
		await call(sendingOn(await withKeyInBody(), ".results[0].body.json | {greeting}"));
		expect(stored()).toEqual([{ greeting: config.greeting }]);
	});

	test("a stand-in in a header is refused", async () => {
		const url = await serveJson(receipt, { location: `/keys/${API_KEY}` }, 201);
		await expectRefusal(sendingOn(await call({ url, ...withKey, ...rows }), ".results[0].headers"));
	});

	test("a stand-in for a cookie's value is refused", async () => {
		const url = await serveJson(receipt, { "set-cookie": "sid=short" });
		const result = await call({ url, ...withKey, ...rows, response: { headers: ["all"] } });
		await expectRefusal(sendingOn(result, ".results[0].headers"), /holds \[hidden\]/);
	});

	test("a stand-in that came from a saved body is refused", async () => {
		const result = await call(reading("[.key]", { url: await serveJson(receipt), ...rows, each: ["{{1}}"] }));
		await expectRefusal(sendingOn(result, ".results[1].results[0].item"));
	});

	test("the stand-in for a withheld item is refused", async () => {
		const sending = { url: await serveJson(receipt), ...rows, each: ["{{1}}"], auth: bearer("{{item}}") };
		const result = await call({ url: `file://${write("tokens.txt", "first-token\nsecond-token")}`, chain: [sending] });
		await expectRefusal(sendingOn(result, "[.results[1].results[].item]"), /holds \{\{item\}\}/);
	});

	test("the stand-in for a later call's capture is refused", async () => {
		const token = "made-up-Xq7Lw2Rb4Tn6";
		const login = { url: await serveJson({ token }), secrets: [{ name: "token", capture: ".token" }] };
		const result = await call({ url: await serveJson({ ...receipt, token }), ...rows, chain: [login] });
		await expectRefusal(sendingOn(result, ".results[0].results[0].body.json"), /holds \{\{token\}\}/);
	});

	test("the stand-in for a later call's capture from a header is refused", async () => {
		const token = "made-up-Xq7Lw2Rb4Tn6";
		const secrets = [{ name: "token", capture: '$headers["x-token"]' }];
		const login = { url: await serve("ok", { "x-token": token }), secrets };
		const result = await call({ url: await serveJson({ ...receipt, token }), ...rows, chain: [login] });
		await expectRefusal(sendingOn(result, ".results[0].results[0].body.json"), /holds \{\{token\}\}/);
	});
});

describe("of a body that 0.3 or 0.4 saved, with no list of its stand-ins,", () => {
	function savedEarlier(value, notes) {
		write(`${RESULTS}/http-about-1.json`, JSON.stringify({ version: 1, origin: "", url: "", format: "json", notes }));
		return write(`${RESULTS}/http-body-1.json`, JSON.stringify(value));
	}

	test.each(["{{API_KEY}}", "[hidden]", "[cookie:sid]"])("%s is refused if something was hidden", (standIn) =>
		expectRefusal(
			sendingWhole(savedEarlier({ key: standIn }, { redactions: 1 })),
			/fetch the original in the same chain/,
		),
	);

	test("the upload is refused if something was hidden", async () => {
		const path = savedEarlier({ key: "{{API_KEY}}" }, { redactions: 1 });
		expect((await refusal(upload(path))).message).toContain("hidden");
	});

	test("another field is sent", async () => {
		const path = savedEarlier({ key: "{{API_KEY}}", id: 7 }, { redactions: 1 });
		await call(sendingWhole(path, { id: "{{1.id}}" }));
		expect(stored()).toEqual([{ id: 7 }]);
	});

	test("{{name}} is sent if nothing was hidden", async () => {
		const path = savedEarlier({ greeting: config.greeting }, {});
		await call(sendingWhole(path));
		expect(stored()).toEqual([JSON.parse(read(path))]);
	});
});

describe("an undeclared placeholder", () => {
	test.each([
		["a variable in a body", { body: { type: "json", value: { password: "{{API_KEY}}" } } }],
		["a variable in a query", { query: pairs(["key", "{{API_KEY}}"]) }],
		["a variable in a header", { headers: pairs(["X-Api-Key", "{{API_KEY}}"]) }],
		["a key of .env in a body", { body: { type: "text", text: "pw={{DB_PASSWORD}}" } }],
		["any name in a header", { headers: pairs(["X-Tenant", "{{tenant}}"]) }],
		["another tool's generator in a header", { headers: pairs(["Idempotency-Key", "{{$guid}}"]) }],
	])("is refused as %s, with the way to send the text", async (_what, fields) => {
		write(".env", "DB_PASSWORD=made-up-password");
		expect((await refusal({ url: store.url, ...fields })).message).toContain("write \\{{");
	});

	test("stops a chain before its first call", () =>
		expectRefusal({ url: store.url, chain: [put({ password: "{{API_KEY}}" })] }, /is not declared/));

	test.each(["{{name}}", "{{NOT_A_VARIABLE}}", "{{api_key}}"])("%s is text in a body", async (text) => {
		vi.stubEnv("api_key", API_KEY);
		await call(put({ text }));
		expect(stored()).toEqual([{ text }]);
	});

	test("is text after a backslash", async () => {
		await call(put({ key: "\\{{API_KEY}}" }, { headers: pairs(["X-Id", "\\{{$guid}}"]) }));
		expect([stored(), store.requests[0].headers["x-id"]]).toEqual([[{ key: "{{API_KEY}}" }], "{{$guid}}"]);
	});

	test("stays text in a header that a session keeps", async () => {
		await call({ url: store.url, session: "app", headers: [{ name: "X-Id", value: "\\{{API_KEY}}", keep: true }] });
		await call({ url: "/", session: "app" });
		expect(store.requests.map(({ headers }) => headers["x-id"])).toEqual(["{{API_KEY}}", "{{API_KEY}}"]);
	});

	test("is text in a value that a server gave", async () => {
		const sending = { url: store.url, headers: pairs(["X-Id", "{{1}}"]) };
		await call({ url: await serve("{{API_KEY}}"), chain: [sending] });
		expect(store.requests[0].headers["x-id"]).toBe("{{API_KEY}}");
	});
});

test.each(["API_TOKEN", "env:API_TOKEN", "input:token", "API_TOKEN:-"].map((inside) => `\${${inside}}`))(
	"a variable whose value is %s is refused, since the client did not expand it",
	async (value) => {
		vi.stubEnv("API_KEY", value);
		expect((await refusal({ url: store.url, ...withKey })).message).toContain("the client did not expand");
	},
);

test.each([
	["a path", () => ({ url: `${store.url}/{{API_KEY}}` })],
	["a cookie", () => ({ cookies: { value: "sid={{API_KEY}}" } })],
	["a form", () => ({ body: { type: "form", entries: pairs(["key", "{{API_KEY}}"]) } })],
	[
		"a part",
		() => ({ body: { type: "multipart", parts: [{ name: "a", content: { type: "text", value: "{{API_KEY}}" } }] } }),
	],
	["a filter", () => ({ response: { jq: '. == "{{API_KEY}}"' } })],
])("a variable that is not declared is refused in %s", async (_place, fields) => {
	expect((await refusal({ url: store.url, ...fields() })).message).toContain("is not declared");
});

test.each(["{env:API_TOKEN}", "$API_KEY", "%API_KEY%"])("the unexpanded reference %s is not sent", async (value) => {
	vi.stubEnv("API_KEY", value);
	expect((await refusal({ url: store.url, ...withKey })).message).toContain("the client did not expand");
});

test("a saved body with a stand-in is not sent as base64", async () => {
	const secrets = [{ name: "file", file: saved.slice("file://".length), encoding: "base64" }];
	expect((await refusal({ ...putText("{{file}}"), secrets })).message).toContain("hidden");
});

test("a variable's name between spaces is not sent as text", async () => {
	expect((await refusal(putText("{{ API_KEY }}"))).message).toContain("is not filled in");
});

test("an undeclared key of .env is not sent as text when its line cannot be read", async () => {
	write(".env", "DB_PASSWORD=abc#def");
	await expectRefusal(putText("pw={{DB_PASSWORD}}"), /is not declared/);
});
