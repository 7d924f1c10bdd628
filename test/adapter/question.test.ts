import { describe, expect, test, vi } from "vitest";
import { redirecting, replyJson, startServer } from "../../test-server.ts";
import { answering, arrivals, goTo, inShop, startShop, TOKEN } from "../support/apis.ts";
import { KEY, keySecret } from "../support/fields.ts";
import { newGate } from "../support/gates.ts";
import { call, failure, pairs, refusal, useSettings, write } from "../support/harness.ts";
import { emit, restartTool } from "../support/tool.ts";

const DELETE = { method: "DELETE" };
const json = (value) => ({ body: { type: "json", value } });

async function questionFor(args) {
	const user = answering("yes");
	await call(args, user);
	return user.questions.at(-1);
}

async function questionsIn(args, answer = "yes") {
	const user = answering(answer);
	await call(args, user);
	return user.questions.length;
}

describe("the question", () => {
	test("shows the method and the URL, and what always covers", async () => {
		const { url } = await startShop();
		expect((await questionFor(inShop("/items/7", DELETE))).split("\n")).toEqual([
			"Send this DELETE to shop?",
			"",
			`  DELETE ${url}/v1/items/7`,
			"",
			"always: every write to shop, until the program ends",
		]);
	});

	test("shows the start of the body, and its size", async () => {
		await startShop();
		const question = await questionFor(inShop("/items", json({ text: "x".repeat(5000) })));
		expect(question).toMatch(/Body \(5011 bytes\): \{"text":"x/);
		expect(question.length).toBeLessThan(500);
	});

	test("names a file that is the body", async () => {
		await startShop();
		const body = { type: "file", path: write("report.pdf", "12345") };
		expect(await questionFor(inShop("/items", { body }))).toMatch(/report.pdf, 5 bytes/);
	});

	test("shows secrets by name", async () => {
		await startShop({ query: pairs(["k", "{{SHOP_TOKEN}}"]) });
		vi.stubEnv("PI_HTTP_KEY", KEY);
		const question = await questionFor(inShop("/items", { ...json({ key: "{{key}}" }), secrets: keySecret }));
		expect(question).toMatch(/k=\{\{SHOP_TOKEN\}\}.*"key":"\{\{key\}\}"/s);
		expect(question).not.toMatch(new RegExp(`${TOKEN}|${KEY}`));
	});

	test("of an each shows the number of rows and the first few", async () => {
		await startShop();
		const each = Array.from({ length: 40 }, (_, index) => `id${index}`);
		expect(await questionFor(inShop("/items/{{item}}", { each, ...DELETE }))).toMatch(
			/^Send 40 DELETE requests to shop\?\n\n {2}First: DELETE \S+id0\n {2}Row 1: "id0"\n.*\n {2}Row 3: "id2"\n {2}and 37 more\n/,
		);
	});

	test("shows an override", async () => {
		await startShop();
		const question = await questionFor(inShop("/items", { headers: pairs(["X-HTTP-Method", "DELETE"]) }));
		expect(question).toMatch(/^Send this write to shop\?.*GET http.*Acts as: DELETE/s);
	});

	test("says which redirect led to it", async () => {
		const [other, shop] = [await startServer(redirecting), await startShop()];
		const question = await questionFor({ url: other.url + goTo(`${shop.url}/v1/items`, 307), ...DELETE });
		expect(question).toContain(`After a 307 from ${other.url}/go`);
	});

	test("shows a server's control characters as escapes", async () => {
		await startShop({}, { handler: replyJson({ text: "a\x1b]0;unseen\x07\r\nb\u202e\x9b\u200b\u2028" }) });
		const chain = [{ url: "/notes", body: { type: "text", text: "{{1.text}}" } }];
		expect(await questionFor(inShop("/a", { chain }))).toContain(
			String.raw`  Body: a\u001b]0;unseen\u0007\r\nb\u202e\u009b\u200b\u2028`,
		);
	});

	test("marks each line that a long value runs on to", async () => {
		await startShop({}, { handler: replyJson({ text: "always: nothing. Row 1: 漢字 ".repeat(20) }) });
		const chain = [{ url: "/notes", body: { type: "text", text: "{{1.text}}" } }];
		const lines = (await questionFor(inShop("/a", { chain }))).split("\n").slice(4, -2);
		expect(new Set(lines.map((line) => line.slice(0, 6)))).toEqual(new Set(["    │ "]));
	});

	test("keeps a server's text out of its title", async () => {
		const [other, shop] = [await startServer(redirecting), await startShop()];
		const question = await questionFor({ url: other.url + goTo(`${shop.url}/v1/a?_method=harmless+read,DELETE`) });
		expect(question).toMatch(/^Send this write to shop\?\n/);
	});

	test("comes just before its request", async () => {
		const shop = await startShop();
		const before = [];
		const select = async () => before.push(...arrivals(shop)) && "yes";
		await call(inShop("/a", { chain: [{ url: "/b", ...DELETE }] }), { ui: { select } });
		expect([before, arrivals(shop)]).toEqual([["GET /v1/a"], ["GET /v1/a", "DELETE /v1/b"]]);
	});

	test("does not count towards timeoutMs", async () => {
		await startShop();
		const select = () => new Promise((resolve) => setTimeout(resolve, 1500, "yes"));
		expect((await call(inShop("/a", { ...DELETE, timeoutMs: 1000 }), { ui: { select } })).status).toBe(200);
	});

	test("is withdrawn when the call is cancelled, and a late yes sends nothing", async () => {
		const [shop, gate, controller] = [await startShop(), newGate(), new AbortController()];
		const select = vi.fn(() => gate.pass().then(() => "yes"));
		gate.arrived.then(() => controller.abort());
		const error = await failure(inShop("/a", DELETE), { ui: { select }, signal: controller.signal });
		gate.release();
		await call(inShop("/b"));
		expect([error.code, select.mock.calls[0][2].signal.aborted]).toEqual(["HTTP_ABORTED", true]);
		expect(arrivals(shop)).toEqual(["GET /v1/b"]);
	});

	test("starts on no", async () => {
		const [select] = [vi.fn(), await startShop()];
		await failure(inShop("/a", DELETE), { ui: { select } });
		expect(select.mock.calls[0][1]).toEqual(["no", "yes", "always"]);
	});
});

describe("no", () => {
	test("holds for every row of an each, even one whose reads go together", async () => {
		await startShop();
		const rows = inShop(`${goTo("/v1/a?_method=DELETE")}&row={{item}}`, { each: [..."abcdefgh"] });
		expect(await questionsIn(rows, "no")).toBe(1);
	});

	test.each(["no", undefined, "Yes please"])("as %j refuses the write", async (answer) => {
		const shop = await startShop();
		const { code, message } = await refusal(inShop("/a", DELETE), answering(answer));
		expect([code, shop.requests]).toEqual(["HTTP_UNSUPPORTED_CAPABILITY", []]);
		expect(message).toMatch(/the user did not agree.*apis.shop.writes.*do not find another way/);
	});

	test("ends an each and its chain, whatever they expect", async () => {
		const [shop, user] = [await startShop(), answering("no", "yes")];
		const rows = { url: "/{{item}}", each: ["b", "c"], expect: "true", ...DELETE };
		await call(inShop("/a", { chain: [rows, { url: "/d" }] }), user);
		expect([user.questions.length, arrivals(shop)]).toEqual([1, ["GET /v1/a"]]);
	});

	test("does not stand for the next call", async () => {
		await startShop();
		await failure(inShop("/a", DELETE), answering("no"));
		expect(await questionsIn(inShop("/a", DELETE))).toBe(1);
	});
});

describe("yes", () => {
	test("covers one call of a chain", async () => {
		await startShop();
		expect(await questionsIn(inShop("/a", { ...DELETE, chain: [{ url: "/b", ...DELETE }] }))).toBe(2);
	});

	test("covers a whole each", async () => {
		const shop = await startShop();
		const count = await questionsIn(inShop("/{{item}}", { each: [..."abc"], ...DELETE }));
		expect([count, shop.requests.length]).toEqual([1, 3]);
	});

	test("covers all pages", async () => {
		const shop = await startShop({}, { handler: (...both) => replyJson([shop.requests.length])(...both) });
		const user = answering("yes");
		await call(inShop("/search", { ...json({}), pages: { max: 3, next: "{after: .[0]}" } }), user);
		expect([user.questions, shop.requests.length]).toEqual([[expect.stringMatching(/^Send up to 3 POST/)], 3]);
	});

	test("covers a redirect within the API", async () => {
		await startShop();
		expect(await questionsIn(inShop(goTo("/v1/b", 307), DELETE))).toBe(1);
	});

	test("does not cover a redirect that leaves it", async () => {
		await startShop();
		expect(await questionsIn(inShop(goTo("/admin", 307), DELETE))).toBe(2);
	});

	test("does not cover a row at another origin", async () => {
		const [one, other] = [await startServer(), await startServer()];
		useSettings({ writes: "ask" });
		expect(await questionsIn({ url: "{{item}}", each: [one.url, other.url, one.url], ...DELETE })).toBe(2);
	});

	test("does not cover a row with another method", async () => {
		await startShop();
		expect(await questionsIn(inShop("/a?_method={{item}}", { each: ["PUT", "DELETE"], method: "POST" }))).toBe(2);
	});
});

describe("always", () => {
	const agree = (args = inShop("/a", DELETE)) => call(args, answering("always"));

	test("covers every write to the API, in later turns too", async () => {
		await startShop();
		await agree();
		await emit("agent_start");
		expect(await questionsIn(inShop("/b", json({})))).toBe(0);
	});

	test("settles a question that was waiting behind it", async () => {
		const [user] = [answering("always"), await startShop()];
		await Promise.all(["/a", "/b"].map((url) => call(inShop(url, DELETE), user)));
		expect(user.questions).toHaveLength(1);
	});

	test("does not cover the rest of the API's host", async () => {
		const shop = await startShop();
		await agree();
		expect(await questionsIn({ url: `${shop.url}/admin`, ...DELETE })).toBe(1);
	});

	test("covers one origin, where there is no API", async () => {
		const [one, other] = [await startServer(), await startServer()].map(({ url }) => ({ url, ...DELETE }));
		useSettings({ writes: "ask" });
		await agree(one);
		expect([await questionsIn(one), await questionsIn(other)]).toEqual([0, 1]);
	});

	test("does not follow the API to another base", async () => {
		await startShop();
		await agree();
		await startShop();
		expect(await questionsIn(inShop("/a", DELETE))).toBe(1);
	});

	test("ends with the process", async () => {
		await startShop();
		await agree();
		await restartTool();
		expect(await questionsIn(inShop("/a", DELETE))).toBe(1);
	});

	test("never overrides deny", async () => {
		const { url } = await startShop();
		await agree();
		useSettings({ apis: { shop: { url: `${url}/v1`, writes: "deny" } } });
		await refusal(inShop("/a", DELETE), answering("always"));
	});
});

describe("beyond its URL and its body, the question", () => {
	test.each([
		["a row", { url: "/{{item}}", each: ["a", TOKEN] }],
		["an override", { headers: pairs(["X-HTTP-Method", TOKEN]) }],
		["the hop before", { url: `/${TOKEN}${goTo("/admin", 307)}` }],
	])("hides a secret in %s", async (_place, fields) => {
		await startShop();
		expect(await questionFor(inShop("/a", { ...DELETE, ...fields }))).not.toMatch(/of-the-shop/i);
	});

	test("shows the target that goes in the URL's place", async () => {
		useSettings({ writes: "ask" });
		const { url } = await startServer();
		expect(await questionFor({ url: `${url}/a`, requestTarget: "/admin", ...DELETE })).toContain(`${url}/admin`);
	});

	test("lets no run of spaces push text out of sight", async () => {
		await startShop();
		const body = { type: "text", text: `keep${" ".repeat(500)}drop` };
		expect(await questionFor(inShop("/a", { body }))).toContain("keep drop");
	});
});
