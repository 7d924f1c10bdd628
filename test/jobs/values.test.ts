import { readdirSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { reply, startProxy, startServer } from "../../test-server.ts";
import { bearer, KEY, keySecret, session } from "../support/fields.ts";
import {
	call,
	cwd,
	files,
	pairs,
	property,
	read,
	refusal,
	sha256,
	textOf,
	trustCa,
	useSettings,
	write,
} from "../support/harness.ts";
import { scratchFolder } from "../support/scratch.ts";

const loggedIn = { auth: bearer("{{key}}"), secrets: keySecret };
const asText = (text) => ({ body: { type: "text", text } });
const asJson = (value) => ({ body: { type: "json", value } });
const NOT_SENT = { error: { requestState: { outcome: "not_sent" } } };

let api: Awaited<ReturnType<typeof startServer>>;
let other: typeof api;
let answer: ReturnType<typeof reply>;

beforeEach(async () => {
	vi.stubEnv("PI_HTTP_KEY", KEY);
	api = await startServer((request, response) => (request.url === "/value" ? answer : reply("ok"))(request, response));
	other = await startServer();
});

/** A chain whose first call gets this value as JSON, or this handler's answer. */
function given(value, second, first = {}, ...rest) {
	const headers = { "content-type": "application/json", "set-cookie": "sid=1" };
	answer = typeof value === "function" ? value : reply(JSON.stringify(value), headers);
	return { url: `${api.url}/value`, ...first, chain: [{ url: "/use", ...second }, ...rest] };
}

/** The request that the second call made. */
async function sent(...args) {
	const { results } = await call(given(...args));
	expect(results).toMatchObject([{ status: 200 }, { status: 200 }]);
	return api.requests.at(-1);
}

const bodySent = async (...args) => `${(await sent(...args)).body}`;

/** The second call must fail by itself with nothing sent, and stop the chain. Gives its error. */
async function refused(value, second, first = {}) {
	const result = await call(given(value, second, first, { url: `${api.url}/after` }));
	expect(result).toMatchObject({ results: [{ status: 200 }, NOT_SENT], notSent: 1 });
	expect([api.requests.map(({ url }) => url), other.connections]).toEqual([["/value"], 0]);
	return result.results[1].error;
}

describe("a call's value", () => {
	const whole = asJson({ v: "{{1}}" });

	test.each([
		["its filter's output", { jq: ".a[0]" }, 1],
		["the list that its filter gathers", { jq: "[.a[]]" }, [1, 2]],
		["its JSON, with no filter", {}, { a: [1, 2] }],
	])("is %s", async (_title, response, v) => {
		expect(JSON.parse(await bodySent({ a: [1, 2] }, whole, { response }))).toEqual({ v });
	});

	test("is its text, decoded, if it is not JSON", async () => {
		const latin1 = reply(Buffer.from("café\n", "latin1"), "text/plain; charset=iso-8859-1");
		expect(JSON.parse(await bodySent(latin1, whole))).toEqual({ v: "café\n" });
	});

	test("is whole, though its body is over the budget", async () => {
		const v = Array.from({ length: 30_000 }, (_, id) => ({ id }));
		expect(await bodySent(v, whole)).toBe(JSON.stringify({ v }));
	});

	test("is the list of its pages", async () => {
		const list = await startServer(({ url }, response) =>
			response.writeHead(200, url === "/1" ? { link: '</2>; rel="next"' } : {}).end(`[${url.slice(1)}]`),
		);
		await call({ url: `${list.url}/1`, pages: { max: 5 }, chain: [{ url: other.url, ...whole }] });
		expect(`${other.requests[0].body}`).toBe('{"v":[[1],[2]]}');
	});

	test("is the true one, while what is shown is redacted", async () => {
		const { results } = await call(given({ echo: KEY }, asText("{{1.echo}}"), loggedIn));
		expect([`${api.requests[1].body}`, results[0].body.json]).toEqual([KEY, { echo: "{{key}}" }]);
	});

	test("is not shown in the error of a call that it fails", async () => {
		const error = await refused({ echo: `${KEY}/../x` }, { url: "/{{1.echo}}" }, loggedIn);
		expect(JSON.stringify(error)).not.toContain(KEY);
	});

	test("is found by its number, from any later call", async () => {
		await call(given("first", {}, {}, { url: "/c", response: { jq: "3" } }, { url: "/{{3}}/{{2}}/{{1}}" }));
		expect(api.requests.at(-1).url).toBe("/3/ok/first");
	});

	test.each([
		["each row's value", "$item", ["a", "b", "c"]],
		["all the outputs of a row that has several", "$item, 1", ["a", "b", "c"].flatMap((item) => [item, 1])],
		["nothing for a row with no output", '$item | select(. != "b")', ["a", "c"]],
		["no members if no row has output", "empty", []],
	])("with each is a list, with %s", async (_title, jq, v) => {
		await call(given({}, whole, { each: ["a", "b", "c"], response: { jq } }));
		expect(JSON.parse(api.requests.at(-1).body)).toEqual({ v });
	});

	test("with an each of one item is still a list", async () => {
		await call(given(7, whole, { each: ["a"] }));
		expect(`${api.requests.at(-1).body}`).toBe('{"v":[7]}');
	});
});

describe("a field", () => {
	const value = { id: 7, items: [{ id: "a" }, { id: "b" }], no: false, zero: 0, none: null, name: "Ada" };

	test.each([
		["{{1.id}}", "7"],
		["{{1.items.1.id}}", "b"],
		["{{1.items[1].id}}", "b"],
		["{{1.no}}-{{1.zero}}", "false-0"],
	])("is taken by %s", async (placeholder, text) => {
		expect((await sent(value, { url: `/${placeholder}` })).url).toBe(`/${text}`);
	});

	test("is taken from an item", async () => {
		await call(given(value, { url: "/{{1.id}}/{{item.id}}", each: "{{1.items}}" }));
		expect(api.requests.map(({ url }) => url)).toEqual(["/value", "/7/a", "/7/b"]);
	});

	test.each(["none", "nope", "nope.deeper", "items.2", "items.length", "name.length", "constructor", "__proto__"])(
		"that is null or missing, as %s, is refused by name",
		async (field) => {
			expect((await refused(value, asText(`{{1.${field}}}`))).message).toContain(`1.${field}`);
		},
	);
});

describe("a value that is not there", () => {
	test.each([
		["null, even as a whole JSON string", null, {}],
		["a filter's lack of output", {}, { response: { jq: "empty" } }],
	])("is refused: %s", async (_title, value, first) => {
		expect((await refused(value, asJson({ v: "{{1}}" }), first)).message).toContain("{{1}}");
	});

	test.each([
		["a URL", { url: "/users/{{1}}", method: "DELETE" }],
		["a download's path", { download: { path: "out/a{{1}}" } }],
		["an upload's path", { body: { type: "file", path: "a{{1}}" } }],
	])("is refused: an empty one in %s", async (_title, second) => {
		write("a", "x");
		expect((await refused("", second)).message).toContain("empty");
	});

	test("is not an empty one in a body", async () => {
		expect(await bodySent("", asJson({ v: "{{1}}" }))).toBe('{"v":""}');
	});
});

describe("a value is escaped as a secret is", () => {
	const ODD = 'a b&c=d?#%2F"\\$&é';

	test("in a URL's path, where a slash stays", async () => {
		expect((await sent("a b/c?d#e%41", { url: "/x/{{1}}/y" })).url).toBe("/x/a%20b/c%3Fd%23e%2541/y");
	});

	test("in a URL's query, and in query", async () => {
		const { url } = await sent(ODD, { url: "/use?a={{1}}", query: pairs(["b", "{{1}}"]) });
		expect(Object.fromEntries(new URL(url, api.url).searchParams)).toEqual({ a: ODD, b: ODD });
	});

	test("in requestTarget", async () => {
		expect((await sent("a b", { requestTarget: "/t?{{1}}" })).url).toBe("/t?a%20b");
	});

	test("in a header, auth and cookies", async () => {
		const second = { headers: pairs(["If-Match", "{{1}}"]), auth: bearer("{{1}}"), cookies: { value: "c={{1}}" } };
		expect((await sent("a/b+c", second)).headers).toMatchObject({
			"if-match": "a/b+c",
			authorization: "Bearer a/b+c",
			cookie: expect.stringContaining("c=a/b+c"),
		});
	});

	test.each([
		["a header", { headers: pairs(["X-A", "{{1}}"]) }],
		["auth", { auth: bearer("{{1}}") }],
		["cookies", { cookies: { value: "c={{1}}" } }],
	])("so that a line break in %s is refused", async (_title, second) => {
		expect((await refused("a\r\nX-Evil: 1", second)).code).toMatch(/^HTTP_INVALID_/);
	});

	test.each([
		["text", { text: "<{{1}}>" }, (text) => text],
		["json", { value: { a: ["<{{1}}>"] } }, (text) => JSON.parse(text).a[0]],
		["json", { text: '{"<{{1}}>":1}' }, (text) => Object.keys(JSON.parse(text))[0]],
		["form", { entries: pairs(["a", "<{{1}}>"]) }, (text) => new URLSearchParams(text).get("a")],
		[
			"multipart",
			{ parts: [{ name: "a", content: { type: "text", value: "<{{1}}>" } }] },
			(text) => text.split("\r\n")[3],
		],
	])("in a %s body of %j", async (type, fields, parse) => {
		expect(parse(await bodySent(ODD, { body: { type, ...fields } }))).toBe(`<${ODD}>`);
	});

	test("in a filter, where it is never code", async () => {
		const text = '" + ("x") + "\\(1)';
		const { results } = await call(given(text, { response: { jq: '"{{1}}"' } }));
		expect(results[1].body.json).toBe(text);
	});

	test("so that any text arrives as it came", async () => {
		const piece = fc.constantFrom(
			"{{1}}",
			"{{key}}",
			"{{item}}",
			"\\",
			'"',
			"$&",
			"$1",
			"%",
			"&",
			"\n",
			"é",
			"😀",
			"a",
		);
		const second = { query: pairs(["q", "{{1}}"]), ...asJson({ whole: "{{1}}", part: "<{{1}}>" }) };
		await fc.assert(
			fc.asyncProperty(fc.string({ unit: piece, minLength: 1 }), async (text) => {
				const { url, body } = await sent(text, second, loggedIn);
				expect(new URL(url, api.url).searchParams.get("q")).toBe(text);
				expect(JSON.parse(body)).toEqual({ whole: text, part: `<${text}>` });
			}),
			property(30),
		);
	});
});

describe("a JSON string that is only a placeholder", () => {
	test.each([[7], [false], ["7"], ['{"a":1}'], [[1, "a"]], [{ a: { b: null } }]])("takes the type of %j", async (v) => {
		expect(await bodySent({ v }, asJson({ a: ["{{1.v}}"] }))).toBe(JSON.stringify({ a: [v] }));
	});

	test("takes the type in body.text too", async () => {
		const body = { type: "json", text: '{ "a": "{{1}}", "b": "\\"{{1}}" }' };
		expect(await bodySent(7, { body })).toBe('{ "a": 7, "b": "\\"7" }');
	});

	test.each([[{ a: [1] }], [[1, 2]], [7], ["text"]])("may be all of body.value, for %j", async (value) => {
		expect(await bodySent(value, asJson("{{1}}"))).toBe(JSON.stringify(value));
	});

	test("stays a string as a key, or with other text", async () => {
		expect(await bodySent(7, asJson({ "{{1}}": "#{{1}}", b: "{{1}}{{1}}" }))).toBe('{"7":"#7","b":"77"}');
	});

	test.each([
		["with no filter", {}],
		["through a filter", { response: { jq: "." } }],
	])("keeps numbers exact, %s", async (_title, first) => {
		const text = '{"id":9007199254740993,"price":0.1000000000000000055}';
		const second = { url: "/{{1.id}}", ...asJson({ id: "{{1.id}}", all: "{{1}}" }) };
		const { url, body } = await sent(reply(text, "application/json"), second, first);
		expect([url, `${body}`]).toEqual(["/9007199254740993", `{"id":9007199254740993,"all":${text}}`]);
	});
});

describe("a value in a file's path", () => {
	test("names a download, folders and all, with no escaping", async () => {
		await sent("a b/c%20.txt", { download: { path: "out/{{1}}" } });
		expect(read("out/a b/c%20.txt")).toBe("ok");
	});

	test.each([
		["a body", { type: "file", path: "in/{{1}}" }],
		["a part", { type: "multipart", parts: [{ name: "f", content: { type: "file", path: "in/{{1}}" } }] }],
	])("names the file of %s", async (_title, body) => {
		write("in/a..b", "the file");
		expect(await bodySent("a..b", { body })).toContain("the file");
	});

	test("may follow a typed start that is absolute or has dots", async () => {
		await sent("a", { download: { path: `${cwd}/./{{1}}` } });
		expect(read("a")).toBe("ok");
	});

	test("may have dots if it is a typed item", async () => {
		write("in/a", "");
		write("b", "the file");
		await call({ url: api.url, each: ["../b"], body: { type: "file", path: "in/{{item}}" } });
		expect(`${api.requests[0].body}`).toBe("the file");
	});

	test.each([
		["out/{{1}}", "../x"],
		["out/{{1}}", "a/../../x"],
		["out/{{1}}", "./x"],
		["out/{{1}}", "..\\x"],
		["out/{{1}}/x", ".."],
		["out/.{{1}}/x", "."],
		["out/..{{1}}", "/x"],
		["out/{{1.a}}{{1.b}}", { a: "a/.", b: "./x" }],
		["out/{{1}}", "a\0b"],
		["out/{{1}}", ["a"]],
		["out/{{1}}", { a: 1 }],
	])("is refused in %s as %j", async (path, value) => {
		await refused(value, { download: { path } });
		expect(files().filter((name) => name !== ".pi-http-results")).toEqual([]);
	});

	test.each([
		["a body", { body: { type: "file", path: "in/{{1}}" } }],
		["a part", { body: { type: "multipart", parts: [{ name: "f", content: { type: "file", path: "in/{{1}}" } }] } }],
		["a cookie file", { cookies: { file: "in/{{1}}" } }],
		["a jar", { cookies: { jarPath: "in/{{1}}" } }],
	])("cannot climb to the file of %s", async (_title, second) => {
		const content = "# Netscape HTTP Cookie File\n";
		write("in/a", "");
		write("private", content);
		await refused("../private", second);
		expect(read("private")).toBe(content);
	});

	test("cannot make a download's path absolute", async () => {
		const outside = scratchFolder();
		await refused(join(outside, "x"), { download: { path: "{{1}}" } });
		expect(readdirSync(outside)).toEqual([]);
	});

	test("cannot make an upload's path absolute", async () => {
		const error = await refused(join(cwd, write("private", "x")), { body: { type: "file", path: "{{1}}" } });
		expect(error.message).toContain("absolute");
	});

	test.each([
		["a member of a list", "{{1}}", ["../x"]],
		["a part of a typed item", ["a/{{1}}"], "../../x"],
	])("cannot climb as %s", async (_title, each, value) => {
		const text = await textOf(given(value, { each, download: { path: "out/{{item}}" } })).catch(
			({ message }) => message,
		);
		expect([text, files().includes("x")]).toEqual([expect.stringContaining('"results"'), false]);
	});
});

describe("a value as download.sha256", () => {
	const second = { download: { path: "file", sha256: "{{1}}" } };

	test("lets the right file be saved", async () => {
		await sent(sha256("ok"), second);
		expect(read("file")).toBe("ok");
	});

	test("fails another", async () => {
		const { results } = await call(given(sha256("other"), second));
		expect([results[1].error.code, files().includes("file")]).toEqual(["HTTP_DOWNLOAD_FAILED", false]);
	});

	test.each(["", "not a hash"])("is refused as %j, so that the check is never dropped", async (value) => {
		expect((await refused(value, second)).code).toBe("HTTP_INVALID_DOWNLOAD");
	});
});

describe("a value in a URL", () => {
	test.each([
		["/users/{{1}}", ".."],
		["/users/{{1}}/x", "."],
		["/users/{{1}}", "a/../../admin"],
		["/users/.{{1}}", "."],
		["/users/{{1.a}}{{1.b}}", { a: "a/.", b: "./admin" }],
		["{{1}}", "/users/../admin"],
		["{{1}}", "/users/%2e%2E/admin"],
		["/users/{{1}}", [1, 2]],
		["/users/{{1}}", { id: 1 }],
	])("is refused in %s as %j", async (url, value) => {
		expect((await refused(value, { url, method: "DELETE" })).code).toBe("HTTP_INVALID_URL");
	});

	test("is refused with a dot segment under pathAsIs too", async () => {
		expect((await refused("../admin", { url: "/users/{{1}}", pathAsIs: true })).code).toBe("HTTP_INVALID_URL");
	});

	test.each([
		["/users/{{1}}", "a..b/.c/...", "/users/a..b/.c/..."],
		["/users?q={{1}}", "..", "/users?q=.."],
	])("is harmless in %s as %j", async (url, value, target) => {
		expect((await sent(value, { url })).url).toBe(target);
	});

	test.each([
		["a URL", () => `${api.url}/next?a=%2F&b=1`],
		["a path", () => "/next?a=%2F&b=1"],
	])("may at the start be %s, which goes as it is, in the session", async (_title, value) => {
		const { url, headers } = await sent(value(), { url: "{{1}}" }, loggedIn);
		expect([url, headers.authorization, headers.cookie]).toEqual(["/next?a=%2F&b=1", `Bearer ${KEY}`, "sid=1"]);
	});

	test("cannot make it a file URL", async () => {
		answer = reply("{}", "application/json");
		const { body } = await call({ url: `${api.url}/value`, method: "POST", response: { jq: "." } });
		api.requests.length = 0;
		const error = await refused(`file://${body.sourcePath}`, { url: "{{1}}", response: { jq: "." } });
		expect(error.code).toBe("HTTP_INVALID_URL");
	});

	test("is held to allowHosts", async () => {
		useSettings({ allowHosts: [`127.0.0.1:${api.port}`] });
		expect((await refused(other.url, { url: "{{1}}" })).code).toBe("HTTP_INVALID_URL");
	});
});

describe("a new origin that a response supplied", () => {
	const leaked = (server) => server.requests.filter(({ url, lines, body }) => `${url}${lines}${body}`.includes(KEY));

	test.each([[session], [undefined]])("gets the call, and nothing that the session %s keeps", async (name) => {
		const headers = [{ name: "X-Tenant", value: "acme", keep: true }, ...pairs(["X-Key", "{{key}}"])];
		await call(given(other.url, { url: "{{1}}/up", ...asText("data") }, { ...loggedIn, headers, session: name }));
		expect(other.requests.map(({ url, body }) => `${url} ${body}`)).toEqual(["/up data"]);
		expect(`${other.requests[0].lines}`).not.toMatch(/authorization|cookie|x-tenant|x-key/i);
	});

	test.each([
		["in auth", { auth: bearer("{{key}}") }],
		["in a header", { headers: pairs(["X-Key", "{{key}}"]) }],
		["in the query", { query: pairs(["k", "{{key}}"]) }],
		["in the body", asText("{{key}}")],
		["that the call declares itself", loggedIn],
		["in a new session", { ...loggedIn, session: "fresh" }],
	])("gets no secret %s", async (_title, second) => {
		expect((await refused(other.url, { url: "{{1}}", ...second }, loggedIn)).code).toBe("HTTP_INVALID_AUTH");
	});

	test("gets no secret that came back inside a value", async () => {
		const error = await refused({ to: other.url, echo: KEY }, { url: "{{1.to}}", ...asText("{{1.echo}}") }, loggedIn);
		expect(error.code).toBe("HTTP_INVALID_AUTH");
	});

	test("gets no secret if the response gave only its port", async () => {
		const error = await refused(other.port, { url: "http://127.0.0.1:{{1}}/", auth: bearer("{{key}}") }, loggedIn);
		expect(error.code).toMatch(/^HTTP_INVALID_(AUTH|URL)$/);
	});

	test("gets no secret if it was captured", async () => {
		const first = { ...loggedIn, secrets: [...keySecret, { name: "next", capture: "." }] };
		const error = await refused(other.url, { url: "{{next}}", auth: bearer("{{key}}") }, first);
		expect(error.code).toBe("HTTP_INVALID_AUTH");
	});

	test("gets no secret as an item, while the session's origin does", async () => {
		const second = { url: "{{item}}/x", each: "{{1}}", auth: bearer("{{key}}") };
		const { results } = await call(given([other.url, api.url], second, loggedIn));
		expect([results[1].results, other.connections]).toMatchObject([[NOT_SENT, { status: 200 }], 0]);
	});

	test("gets no secret by a path in a session that was made there", async () => {
		const third = { url: "/x", auth: bearer("{{key}}") };
		const { results } = await call(given(other.url, { url: "{{1}}", session: "fresh" }, loggedIn, third));
		expect([results.at(-1), leaked(other)]).toMatchObject([NOT_SENT, []]);
	});

	test("is refused in a session that is bound elsewhere", async () => {
		const error = await refused(other.url, { url: "{{1}}", session }, { session, auth: bearer("abcd") });
		expect(error.code).toBe("HTTP_INVALID_AUTH");
	});

	test("gets no secret as a proxy", async () => {
		const proxy = await startProxy();
		const { results } = await call(given(proxy.url, { connection: { proxy: "{{1}}" } }, loggedIn));
		expect([results[1], leaked(proxy)]).toMatchObject([NOT_SENT, []]);
	});

	test.each([
		["{{1}}", "//HOST/x"],
		["{{1}}", "/\\HOST/x"],
		["/{{1}}", "/HOST/x"],
		["API{{1}}", "@HOST/x"],
		["{{1}}", "API@HOST/x"],
	])("is not reached through %s as %s", async (url, value) => {
		const fill = (text) => text.replace("API", api.url).replace("HOST", `127.0.0.1:${other.port}`);
		const { results } = await call(given(fill(value), { url: fill(url) }, loggedIn));
		expect([results[0].status, other.connections]).toEqual([200, 0]);
	});

	test("is not new if an earlier call typed it", async () => {
		const third = { url: "{{1}}/x", auth: bearer("{{key}}") };
		await call(given(other.url, { url: other.url }, loggedIn, third));
		expect(leaked(other).map(({ url }) => url)).toEqual(["/x"]);
	});
});

describe("a secret of the settings that comes back inside a value", () => {
	const first = { auth: bearer("{{BOUND}}"), secrets: [{ name: "BOUND" }] };
	const value = { echo: `Bearer ${KEY}`, id: 7 };

	beforeEach(() => {
		useSettings({ secrets: { BOUND: { hosts: [`127.0.0.1:${api.port}`], env: "PI_HTTP_KEY" } } });
	});

	test.each([
		["a header", { headers: pairs(["X-A", "{{1.echo}}"]) }],
		["the query", { query: pairs(["a", "{{1.echo}}"]) }],
		["an object", asJson("{{1}}")],
	])("does not go to another host in %s", async (_title, second) => {
		expect((await refused(value, { url: other.url, ...second }, first)).code).toBe("HTTP_INVALID_AUTH");
	});

	test("does not go to another host by way of a later filter", async () => {
		const third = { url: other.url, ...asText("{{2}}") };
		const { results } = await call(given(value, { response: { jq: "$prev.echo" } }, first, third));
		expect([results[2], other.connections]).toMatchObject([NOT_SENT, 0]);
	});

	test("does not follow a redirect to another host, even a trusted one", async () => {
		const echoThenRedirect = (request, response) =>
			(request.method === "GET" ? reply(KEY) : reply("", { location: other.url }, 307))(request, response);
		const second = { url: "/value", ...asText("{{1}}"), redirect: { trusted: true } };
		const { results } = await call(given(echoThenRedirect, second, first));
		expect([results[1].error.code, other.connections]).toEqual(["HTTP_REDIRECT_DISALLOWED", 0]);
	});

	test("goes to its own host", async () => {
		expect(await bodySent(value, asText("{{1.echo}}"), first)).toBe(value.echo);
	});

	test("does not hold back another field", async () => {
		await call(given(value, { url: `${other.url}/{{1.id}}` }, first));
		expect(other.requests.map(({ url }) => url)).toEqual(["/7"]);
	});
});

describe("a value is never searched for placeholders", () => {
	test.each(["{{key}}", "{{PI_HTTP_KEY}}", "{{ key }}", "\\{{key}}", "{{1}}", "{{9}}"])("such as %s", async (text) => {
		const second = { url: "/use?q={{1.text}}", headers: pairs(["X-A", "{{1.text}}"]), ...asJson("{{1}}") };
		const value = { text, [text]: [text] };
		const { url, headers, body } = await sent(value, second, loggedIn);
		expect([decodeURIComponent(url), headers["x-a"], JSON.parse(body)]).toEqual([`/use?q=${text}`, text, value]);
	});

	test("that it makes with the text around it", async () => {
		const value = { open: "{{", name: "key", close: "}}" };
		const second = {
			...asText("{{1.open}}key}} {{key{{1.close}} {{1.open}}{{1.name}}{{1.close}}"),
			secrets: keySecret,
		};
		expect(await bodySent(value, second, loggedIn)).toBe("{{key}} {{key}} {{key}}");
	});

	test("and its last backslash does not escape the next one", async () => {
		expect(await bodySent("a\\", { ...asText("{{1}}{{key}}"), secrets: keySecret })).toBe(`a\\${KEY}`);
	});

	test("at the start of a URL", async () => {
		const { url } = await sent(`${api.url}/x?k={{key}}`, { url: "{{1}}" }, loggedIn);
		expect(decodeURIComponent(url)).toBe("/x?k={{key}}");
	});

	test("as an item", async () => {
		await call(given(["{{key}}"], { each: "{{1}}", ...asText("{{item}}"), secrets: keySecret }, loggedIn));
		expect(`${api.requests[1].body}`).toBe("{{key}}");
	});

	describe.each([
		["auth", { auth: bearer("{{1}}") }, "authorization", "Bearer "],
		["a kept header", { headers: [{ name: "X-A", value: "{{1}}", keep: true }] }, "x-a", ""],
	])("once a session keeps it in %s", (_title, second, header, prefix) => {
		test("as its value", async () => {
			await sent("plain-value", second, { session, secrets: keySecret });
			await call({ url: "/later", session });
			expect(api.requests.at(-1).headers[header]).toBe(`${prefix}plain-value`);
		});

		test.each(["{{key}}", "a\\{{key}}", "{{1}}"])("as %s, which is refused", async (text) => {
			const { results } = await call(given(text, second, { session, secrets: keySecret }));
			expect([results[1].error.message, api.requests.length]).toEqual([expect.stringContaining("cannot keep"), 1]);
		});
	});
});

describe("a filter", () => {
	test("gets the value before as $prev", async () => {
		const third = { url: "/c", response: { jq: "$prev * 2" } };
		const { results } = await call(given({ n: 3 }, { response: { jq: "$prev.n + 1" } }, {}, third));
		expect(results.map(({ body }) => body.json)).toEqual([{ n: 3 }, 4, 8]);
	});

	test("gets $prev with its numbers exact", async () => {
		const args = given(reply("9007199254740993", "application/json"), { response: { jq: "$prev | tostring" } });
		expect((await call(args)).results[1].body.json).toBe("9007199254740993");
	});

	test("gets $item, with its type", async () => {
		const { results } = await call(given([{ id: 1 }, 2], { each: ["{{1}}", "3"], response: { jq: "[$item]" } }));
		expect(results[1].results.map(({ body }) => body.json)).toEqual([[{ id: 1 }], [2], ["3"]]);
	});

	test("gets $prev in poll.until", async () => {
		const { results } = await call(given("ok", { poll: { until: ". == $prev" }, timeoutMs: 5000 }));
		expect(results[1]).toMatchObject({ status: 200, attempts: 1 });
	});
});

describe("a placeholder is plain text", () => {
	const TEXT = "{{1}} {{1.id}} {{item}} {{item.id}}";

	test("outside a chain or an each", async () => {
		await call({ url: api.url, ...asText(TEXT) });
		expect(`${api.requests[0].body}`).toBe(TEXT);
	});

	test("behind a backslash", async () => {
		expect(await bodySent({ id: 7 }, asText(TEXT.replaceAll("{{", "\\{{")))).toBe(TEXT);
	});

	test("in a file that is sent", async () => {
		expect(await bodySent({ id: 7 }, { body: { type: "file", path: write("a", TEXT) } })).toBe(TEXT);
	});
});

describe("a value also works", () => {
	test("in find, as plain text", async () => {
		const { url } = await startServer(reply("a.c abc"));
		const { results } = await call(given("a.c", { url, response: { find: "{{1}}" } }));
		expect(results[1].body.matches).toBe(1);
	});

	test("in a string of poll.until", async () => {
		const { results } = await call(given("ok", { poll: { until: '. == "{{1}}"' }, timeoutMs: 3000 }));
		expect(results[1]).toMatchObject({ status: 200, attempts: 1 });
	});

	test("in a part's name and filename", async () => {
		const parts = [{ name: "{{1}}", filename: "{{1}}.txt", content: { type: "text", value: "x" } }];
		expect(await bodySent("a", { body: { type: "multipart", parts } })).toContain('name="a"; filename="a.txt"');
	});

	test("in a proxy's header", async () => {
		const proxy = await startProxy({ authorization: "Bearer pass" });
		const proxyHeaders = pairs(["Proxy-Authorization", "Bearer {{1}}"]);
		const { results } = await call(given("pass", { url: other.url, connection: { proxy: proxy.url, proxyHeaders } }));
		expect([results[1].status, proxy.requests.length]).toEqual([200, 1]);
	});

	test("in the path of a jar", async () => {
		await sent("a", { url: "/value", cookies: { jarPath: "{{1}}.jar" } });
		expect(read("a.jar")).toContain("sid");
	});

	test("in the path of a CA's file", async () => {
		const { url } = await startServer(undefined, { tls: true });
		const { results } = await call(given(trustCa().caFile, { url, tls: { caFile: "{{1}}" } }));
		expect(results[1]).toMatchObject({ status: 200 });
	});

	test("as $prev in pages.next", async () => {
		const list = await startServer(({ url }, response) => response.end(JSON.stringify({ url })));
		await call(given("a", { url: list.url, pages: { max: 2, next: "{after: $prev}" } }));
		expect(list.requests.map(({ url }) => url)).toEqual(["/", "/?after=a"]);
	});
});

test.each([
	[asText('{{1["k"]}}'), "with no quotes"],
	[{ query: pairs(["{{1.k}}", "v"]) }, "takes no placeholder"],
])("a chain with a value that would go out unfilled, in %j, is refused", async (fields, cause) => {
	expect((await refusal({ url: api.url, chain: [{ url: "/", ...fields }] })).message).toContain(cause);
});

test("a text value loses its line end in a URL", async () => {
	const server = await startServer(reply("abc123\n"));
	await call({ url: server.url, chain: [{ url: "/jobs/{{1}}" }] });
	expect(server.requests[1].url).toBe("/jobs/abc123");
});
