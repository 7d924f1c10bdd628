import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { reply, serve, startServer } from "../../test-server.ts";
import { call, failure, files, read, refusal, sha256, write } from "../support/harness.ts";
import { pdfOf } from "../support/pdf.ts";
import { docsPage, userList } from "../support/samples.ts";

const download = { path: "out", overwrite: true };
const save = async (response, ...answer) => call({ url: await serve(...answer), response, download });
/** All of the working directory but the results folder. */
const ownFiles = () => files().filter((name) => name !== ".pi-http-results");

/** Three pages of one id each. `second` may answer page 2 otherwise. */
async function serveList(second) {
	const { url } = await startServer((request, response) => {
		const page = Number(request.url.split("=")[1] ?? 1);
		const usual = reply(
			JSON.stringify({ ids: [`id${page}`] }),
			page < 3 ? { link: `<?page=${page + 1}>; rel=next` } : {},
		);
		((page === 2 && second) || usual)(request, response);
	});
	return url;
}

test("the result describes the file, and does not repeat it", async () => {
	const text = "u0@example.test\nu1@example.test\n";
	const url = await serve(userList(2));
	const result = await call({ url, response: { jq: ".[].email" }, download: { path: "a/b.txt" } });
	expect(result.download).toEqual({ saved: true, path: "a/b.txt", bytes: text.length, lines: 2 });
	expect([read("a/b.txt"), JSON.stringify(result).includes("example.test")]).toEqual([text, false]);
});

describe("jq's output", () => {
	test.each([
		[".[]", '["é \\"a\\"", "b\\nc", "", "7"]', 'é "a"\nb\nc\n\n7\n'],
		[".[]", '[{"a": "b"}, ["c"], null, 12345678901234567891]', '{"a":"b"}\n["c"]\nnull\n12345678901234567891\n'],
		[".[] | @csv", '[[1, "a,b"], [2, "c"]]', '1,"a,b"\n2,"c"\n'],
		[".[]", "[]", ""],
	])("of %s on %s is saved as %j", async (jq, json, text) => {
		expect([(await save({ jq }, json)).download.saved, read("out")]).toEqual([true, text]);
	});

	test("is saved whole past the budget of a result", async () => {
		const result = await save({ jq: ".[]" }, userList(5000));
		expect([read("out").split("\n").length, result.resultFile]).toEqual([5001, undefined]);
	});

	test("is that of the decompressed body", async () => {
		await save({ jq: ".a" }, gzipSync('{"a":"b"}'), { "content-encoding": "gzip" });
		expect(read("out")).toBe("b\n");
	});

	test("of a saved body needs no request", async () => {
		const { path } = (await call({ url: await serve(userList(1000)) })).body;
		const result = await call({ url: `file://${path}`, response: { jq: ".[-1].name" }, download });
		expect([result.download.saved, read("out")]).toEqual([true, "user 999\n"]);
	});

	test("is saved if it names the body's errors", async () => {
		await save({ jq: ".errors[]" }, '{"errors":["a","b"]}');
		expect(read("out")).toBe("a\nb\n");
	});
});

test("find's lines are saved whole past 8 KB", async () => {
	await save({ find: "error", context: 0 }, "ERROR here\nfine\n".repeat(5000));
	const lines = read("out").trimEnd().split("\n");
	expect([lines.length, lines[0], lines.at(-1)]).toEqual([5000, "1:ERROR here", "9999:ERROR here"]);
});

test.each([
	["a page", docsPage(3), "text/html"],
	["a PDF", pdfOf(["First page", "Second page"]), "application/pdf"],
])("the Markdown of %s is saved as it would be shown", async (_title, bytes, type) => {
	const args = { url: await serve(bytes, type), response: { mode: "markdown" } };
	await call({ ...args, download });
	expect(read("out").trimEnd()).toBe((await call(args)).body.content);
});

describe("a list of pages", () => {
	test("is saved as JSON", async () => {
		const result = await call({ url: await serveList(), pages: { max: 5 }, download });
		expect(result).toMatchObject({ pages: 3, download: { saved: true } });
		expect(JSON.parse(read("out"))).toEqual([{ ids: ["id1"] }, { ids: ["id2"] }, { ids: ["id3"] }]);
	});

	test("is filtered, and then saved", async () => {
		await call({ url: await serveList(), pages: { max: 5 }, response: { jq: ".[].ids[]" }, download });
		expect(read("out")).toBe("id1\nid2\nid3\n");
	});

	test.each([
		["reaches max", 2, undefined],
		["has a page that fails", 5, reply("oops", {}, 500)],
		["has a page that is not JSON", 5, reply("<html>Log in", "text/html")],
		["has a page twice", 5, reply('{"ids":["id1"]}')],
		["has a page with errors", 5, reply('{"ids":[],"errors":["no"]}')],
	])("that %s is not saved", async (_title, max, second) => {
		write("out", "old");
		const result = await call({ url: await serveList(second), pages: { max }, download });
		expect([result.download, read("out"), ownFiles()]).toEqual([{ saved: false }, "old", ["out"]]);
		expect(JSON.stringify(result)).toContain("not complete");
	});
});

describe("nothing is saved", () => {
	test.each([
		["a filter fails", { jq: ".a.b" }, ['{"a":1}'], "jqError"],
		["a filter fails after some output", { jq: ".[].a" }, ['[{"a":1},2]'], "jqError"],
		["find is given bytes", { find: "a" }, [Buffer.from([0, 1])], "findError"],
		["a PDF has no text", { mode: "markdown" }, [pdfOf([""]), "application/pdf"], "markdownError"],
		["the body has errors", { jq: ".data" }, ['{"data":null,"errors":["no"]}'], "errors"],
	])("when %s, and the result says why", async (_title, response, answer, reason) => {
		write("out", "old");
		const result = await save(response, ...answer);
		expect([result.download, read("out"), ownFiles()]).toEqual([{ saved: false }, "old", ["out"]]);
		expect(result.body[reason]).toEqual(expect.any(String));
	});

	test.each([
		[404, { jq: "[$status, .]" }],
		[404, { find: "pending" }],
		[500, { mode: "markdown" }],
		[202, { jq: ".state" }],
	])("on a %i with %j, and the body is shown", async (status, response) => {
		const result = await save(response, '{"state":"pending"}', {}, status);
		expect([result.status, result.download, ownFiles()]).toEqual([status, { saved: false }, []]);
		expect(JSON.stringify(result.body)).toContain("pending");
	});

	test("of a body that ends early", async () => {
		const { url } = await startServer(({ socket }, response) =>
			response.write("line\n".repeat(20_000), () => socket.end()),
		);
		const outcome = await call({ url, response: { find: "line" }, download }).catch(({ message }) =>
			JSON.parse(message),
		);
		expect([outcome.error?.code === "HTTP_RESPONSE_FAILED" || outcome.download?.saved === false, ownFiles()]).toEqual([
			true,
			[],
		]);
	});

	test.each([
		["HTTP_RESPONSE_TOO_LARGE", { maxBytes: 3 }],
		["HTTP_DOWNLOAD_FAILED", { sha256: sha256("other") }],
	])("with %s for %j", async (code, limit) => {
		const args = { url: await serve('["a long value"]'), response: { jq: ".[]" }, download: { ...download, ...limit } };
		expect([(await failure(args)).code, ownFiles()]).toEqual([code, []]);
	});

	test("over a file without overwrite, and nothing is sent", async () => {
		const args = { url: await serve("1"), response: { jq: "." }, download: { path: write("out", "old") } };
		expect([(await refusal(args)).code, read("out")]).toEqual(["HTTP_DOWNLOAD_FAILED", "old"]);
	});
});

test.each([
	["application/xml", "<r><id>a</id><id>b</id></r>"],
	["application/yaml", "r:\n  id: [a, b]\n"],
])("jq's output on %s is saved with its strings raw", async (type, text) => {
	await save({ jq: ".r.id[]" }, text, type);
	expect(read("out")).toBe("a\nb\n");
});

test("a body over 2 KB whose filter fails is given by its shape and a path", async () => {
	const { body } = await save({ jq: ".users" }, userList(260), "application/json");
	expect([body.shape, body.json, read(body.path)]).toEqual([expect.any(String), undefined, userList(260)]);
});

test("a whole list whose filter fails is not saved", async () => {
	const result = await call({ url: await serveList(), pages: { max: 5 }, response: { jq: ".ids" }, download });
	expect([result.download, typeof result.body.jqError, ownFiles()]).toEqual([{ saved: false }, "string", []]);
});
