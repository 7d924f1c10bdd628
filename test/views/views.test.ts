import { createReadTool } from "@mariozechner/pi-coding-agent";
import { describe, expect, test } from "vitest";
import { reply, serve, startServer } from "../../test-server.ts";
import { post } from "../support/fields.ts";
import { call, cwd, filtered, read, utf16 } from "../support/harness.ts";
import { pdfOf } from "../support/pdf.ts";
import { docsPage, userList } from "../support/samples.ts";
import { tokensOf } from "../support/tokens.ts";

describe("shape", () => {
	const padding = "x".repeat(60_000);
	const shapeOf = async (text) => (await call({ url: await serve(text) })).body.shape;
	const manyKeys = (count, value) => Object.fromEntries(Array.from({ length: count }, (_, n) => [`key${n}`, value]));

	test.each([
		[JSON.stringify({ "a-b": [{ x: 1 }, { x: null, y: [] }, padding] }), '{"a-b":[3×{x:number|null,y?:[]}|string]}'],
		[`{"a":"${padding}"}\n{"a":[1]}\n`, "2 lines of {a:[1×number]|string}"],
		[
			JSON.stringify({ ...manyKeys(9000, { size: 1 }), total: 1 }),
			"{<9001 keys like key50>:{size:number},total:number}",
		],
		[`[${padding}`, undefined],
	])("of sample %# is %j", async (text, shape) => {
		expect(await shapeOf(text)).toBe(shape);
	});

	test.each([
		["wide", JSON.stringify(manyKeys(40, manyKeys(40, manyKeys(40, 1)))), "key39"],
		["deep", `${'{"a":['.repeat(50_000)}${"]}".repeat(50_000)}`, "{a:[1×{a:"],
	])("stays small for a %s document", async (_title, text, expected) => {
		const shape = await shapeOf(text);
		expect([Buffer.byteLength(shape) < 1100, shape.includes(expected)]).toEqual([true, true]);
	});
});

describe("markdown", () => {
	const markdown = async (bytes, type, path = "/docs/en/page") => {
		const url = await serve(bytes, type);
		const { body } = await call({ url: url + path, response: { mode: "markdown" } });
		return { ...body, content: body.content?.replaceAll(url, "SITE") };
	};

	test("keeps headings, tables, code and links", async () => {
		const { content } = await markdown(docsPage(1), "text/html");
		for (const kept of [
			"# Café",
			"## Part 0",
			"[`item0()`](/docs/api/item0.html)",
			"```\ntotal = item0(2)\n```",
			"| limit | 0 |",
		])
			expect(content).toContain(kept);
		expect(content).not.toMatch(/color|track/);
	});

	test.each([
		["with a BOM", `\ufeff${docsPage(1)}`, "text/html"],
		["as UTF-16", utf16(docsPage(1)), "text/html"],
		["in Latin-1", Buffer.from(docsPage(1), "latin1"), "text/html; charset=latin1"],
		[
			"with a meta charset and a wrong type",
			Buffer.from(docsPage(1).replace("<head>", "<head><meta charset=latin1>"), "latin1"),
			"text/plain",
		],
		["labelled binary", docsPage(1), "application/octet-stream"],
	])("reads HTML %s the same", async (_title, bytes, type) => {
		expect((await markdown(bytes, type)).content).toBe((await markdown(docsPage(1), "text/html")).content);
	});

	test.each(["application/json", "text/html"])("leaves JSON labelled %s alone", async (type) => {
		expect((await markdown('{"a_b":"*"}', type)).json).toEqual({ a_b: "*" });
	});

	test("asks for Markdown first, and takes a section of the server's own", async () => {
		const server = await startServer(reply("# Guide\n\n## Set-up & use\n\nRun it.\n\n## Next\n", "text/markdown"));
		const { body } = await call({ url: `${server.url}/#set-up--use`, response: { mode: "markdown" } });
		expect([server.requests[0].headers.accept.split(",")[0], body.content]).toEqual([
			"text/markdown",
			"## Set-up & use\n\nRun it.",
		]);
	});

	test("takes the section that the fragment names, or says that it names none", async () => {
		expect((await markdown(docsPage(3), "text/html", "/#s1")).content).toMatch(/^## Part 1\n[^#]*\| limit \| 1 \|$/);
		expect((await markdown(docsPage(3), "text/html", "/#s9")).notice).toContain("names nothing");
	});

	test("gives an outline of a page that is saved, whose line numbers are the file's", async () => {
		const { outline, preview, path } = await markdown(docsPage(400), "text/html");
		const [, line, heading] = /^(\d+):(## Part 7)$/m.exec(outline);
		expect([preview, read(path).split("\n")[line - 1]]).toEqual([undefined, heading]);
	});

	test("is made of a saved page too, with its links", async () => {
		const { body } = await call({ url: `${await serve(docsPage(400), "text/html")}/docs/en/page` });
		const { content } = (await call({ url: `file://${body.path}#s7`, response: { mode: "markdown" } })).body;
		expect(content).toMatch(/^## Part 7\n.*\(\/docs\/api\/item7.html\)/s);
	});

	test("reads a PDF, or one page of it", async () => {
		const pdf = pdfOf(["First page", "Second page"]);
		expect((await markdown(pdf, "application/pdf")).content).toMatch(/First page.*Second page/s);
		expect((await markdown(pdf, "text/plain", "/#page=2")).content).toBe("# Page 2\nSecond page");
	});

	test("reads a PDF behind the BOM of the script that served it", async () => {
		const pdf = Buffer.concat([Buffer.from("\ufeff"), pdfOf(["First page"])]);
		expect((await markdown(pdf, "application/pdf")).content).toBe("# Page 1\nFirst page");
	});

	test("says that a PDF has no text", async () => {
		expect((await markdown(pdfOf([""]), "application/pdf")).markdownError).toMatch(/scan/i);
	});

	test("says why a page past 32 MiB is not converted", async () => {
		expect((await markdown(`<html>${"x".repeat(32 << 20)}`, "text/html")).markdownError).toContain("32 MiB");
	});

	test("saves a page of 10 MB so that read can page through it", async () => {
		const { path } = await markdown(docsPage(17_000), "text/html");
		const { content } = await createReadTool(cwd).execute("read", { path, offset: read(path).split("\n").length - 20 });
		expect(content[0].text).toContain("## Part 16999");
	});
});

describe("a view that fails or is not run", () => {
	const list = userList(260);

	test.each([
		["a wrong filter", 200, /Cannot index array/],
		["a filter on an error's body", 500, /status is 500/],
	])("gives, for %s on 37 KB of JSON, the reason, a shape and a path", async (_title, status, reason) => {
		const result = await call({ url: await serve(list, "application/json", status), response: { jq: ".users" } });
		expect(result.body).toMatchObject({
			jqError: expect.stringMatching(reason),
			shape: expect.stringContaining("[260×{id:number"),
		});
		expect([result.body.json, result.body.content, result.resultFile]).toEqual([undefined, undefined, undefined]);
		expect([read(result.body.path), tokensOf(result) < 700]).toEqual([list, true]);
	});

	test("is put right on the saved body, with no second request", async () => {
		const server = await startServer(reply(list, "application/json"));
		const { path } = (await call({ url: server.url, response: { jq: ".users" } })).body;
		const { body } = await call({ url: `file://${path}`, response: { jq: "length" } });
		expect([body.json, server.requests.length]).toEqual([260, 1]);
	});

	test("on a saved body gives its shape, and not its content", async () => {
		const { sourcePath } = (await call({ url: await serve(list), ...post, response: { jq: "empty" } })).body;
		const { body } = await call({ url: `file://${sourcePath}`, response: { jq: ".users" } });
		expect([body.jqError, body.shape, body.json]).toEqual([expect.any(String), expect.any(String), undefined]);
	});

	test("gives a preview of a page that is not JSON", async () => {
		const page = docsPage(20);
		const { body, resultFile } = await call({ url: await serve(page, "text/html"), response: { jq: ".id" } });
		expect(body).toMatchObject({ jqError: expect.any(String), preview: expect.stringMatching(/^<!doctype html>/) });
		expect([body.content, resultFile, read(body.path)]).toEqual([undefined, undefined, page]);
	});

	test.each([
		[1900, false],
		[2100, true],
	])("saves a body of about %i bytes: %s", async (length, isSaved) => {
		const body = await filtered(".a", JSON.stringify(["x".repeat(length)]));
		expect(["path" in body, "json" in body]).toEqual([isSaved, !isSaved]);
	});
});

test("a page over 2 KB that gives no Markdown is saved, with a preview", async () => {
	const page = `<html><head><style>${"p { color: red }\n".repeat(200)}</style></head><body></body></html>`;
	const { body } = await call({ url: await serve(page, "text/html"), response: { mode: "markdown" } });
	expect(body).toMatchObject({ markdownError: expect.any(String), preview: expect.stringMatching(/^<html>/) });
	expect([body.content, read(body.path)]).toEqual([undefined, page]);
});
