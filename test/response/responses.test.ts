import { randomBytes } from "node:crypto";
import { brotliCompressSync, deflateRawSync, deflateSync, gzipSync, zstdCompressSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { reply, startRawServer, startServer } from "../../test-server.ts";
import { allClosed, call, failure, pairs, read, sha256, useSettings, utf16 } from "../support/harness.ts";

const get = async (body, headers, extra) => call({ url: (await startServer(reply(body, headers))).url, ...extra });
const hex = (digits) => Buffer.from(digits, "hex");

describe("auto", () => {
	test.each([
		["application/json", '{"id": 12345678901234567890, "x": 1.10}'],
		["application/problem+json", "{}"],
		["image/svg+xml", "<svg/>"],
		["application/x-yaml", "a: é"],
		["application/x-ndjson", "1\n2\n"],
		["application/javascript", "f()"],
		["application/octet-stream", "plain é"],
		["nonsense", "plain é"],
		[undefined, "plain é"],
		["text/plain; charset=unknown", "é"],
		["application/json", '"<meta charset=gbk> é"'],
		["text/plain; charset=ISO-8859-1", "€é", hex("80e9")],
		["text/plain; charset=gbk", "中文", hex("d6d0cec4")],
		["text/plain; charset=Shift_JIS", "日本", hex("93fa967b")],
		["text/plain; charset=latin1", "é", "\ufeffé"],
		["application/json", '"é"', utf16('"é"')],
		["text/plain", "é", utf16("é").swap16()],
		["text/html", "<meta charset=koi8-r>я", Buffer.from("<meta charset=koi8-r>\xd1", "latin1")],
		[
			"application/xml",
			'<?xml version="1.0" encoding="latin1"?>é',
			Buffer.from('<?xml version="1.0" encoding="latin1"?>é', "latin1"),
		],
	])("reads %s as the text %j", async (type, content, bytes = content) => {
		const { body } = await get(bytes, type ?? {}, { response: { details: "standard" } });
		expect(body).toMatchObject({ encoding: "utf8", content, bytes: Buffer.byteLength(bytes), sha256: sha256(bytes) });
	});

	test.each([
		["text/plain", "e9e9"],
		["text/plain", "61006200"],
		["text/plain; charset=Shift_JIS", "93ff"],
		["application/octet-stream", "000102"],
		["application/pdf", "25504446"],
	])("gives %s %s as base64", async (type, digits) => {
		expect((await get(hex(digits), type)).body).toMatchObject({
			encoding: "base64",
			content: hex(digits).toString("base64"),
		});
	});

	test("saves a binary body over 4 KiB", async () => {
		const data = randomBytes(4097);
		expect((await get(data.subarray(1), "application/zip")).body.encoding).toBe("base64");
		const { body } = await get(data, "application/zip");
		expect(body).toEqual({ path: expect.any(String), bytes: 4097 });
		expect(read(body.path, null)).toEqual(data);
	});

	test("saves large text as UTF-8", async () => {
		const { body } = await get(hex(`61${"d6d0".repeat(200_000)}`), "text/plain; charset=gbk");
		expect(read(body.path)).toBe(`a${"中".repeat(200_000)}`);
	});
});

test("the other modes do as they say", async () => {
	const inMode = (mode, bytes, type) => get(bytes, type, { response: { mode, details: "standard" } });
	expect((await inMode("text", hex("61ff"), "image/png")).body.content).toBe("a\ufffd");
	expect((await inMode("base64", "x".repeat(6000), "text/plain")).body.content).toBe(btoa("x".repeat(6000)));
	const discarded = await inMode("discard", "x".repeat(100_000), "text/plain");
	expect([discarded.body, discarded.transfer.receivedBytes]).toEqual([undefined, 100_000]);
});

test.each([
	["GET", 204],
	["GET", 205],
	["GET", 304],
	["HEAD", 200],
])("%s with status %i has no body", async (method, status) => {
	const server = await startServer(reply(undefined, { "content-encoding": "gzip" }, status));
	for (const decompress of [true, false]) {
		// Only a compact result tells an empty body from none.
		for (const details of [undefined, "compact"]) {
			const result = await call({ url: server.url, method, transfer: { decompress }, response: { details } });
			expect([result.status, result.body]).toEqual([status, undefined]);
		}
	}
});

test("HEAD of a page that is served compressed gives the page's length", async () => {
	const page = "<p>text</p>".repeat(500);
	const server = await startServer(({ headers }, response) => {
		const isCompressed = headers["accept-encoding"]?.includes("gzip");
		const { length } = isCompressed ? gzipSync(page) : page;
		response.writeHead(200, { "content-length": length, ...(isCompressed && { "content-encoding": "gzip" }) }).end();
	});
	const { headers } = await call({ url: server.url, method: "HEAD" });
	expect(headers).toContainEqual({ name: "content-length", value: `${page.length}` });
});

describe("maxBytes", () => {
	test.each([
		["abcdef", 3, "abc", true],
		["abc", 3, "abc", false],
		["a😀b", 4, "a", true],
		["😀", 1, "", true],
	])("of %j at %i gives %j", async (text, maxBytes, content, captureTruncated) => {
		const { body } = await get(text, "text/plain", { response: { maxBytes, details: "standard" } });
		const hashScope = captureTruncated ? "captured" : "full";
		expect(body).toMatchObject({
			content,
			bytes: content.length,
			captureTruncated,
			sha256: sha256(content),
			hashScope,
		});
	});

	test("splits no character of another charset", async () => {
		expect((await get(hex("d6d0cec4"), "text/plain; charset=gbk", { response: { maxBytes: 3 } })).body.content).toBe(
			"中",
		);
	});

	test.each([4, 5])("of %i stops reading a stream that never ends", async (maxBytes) => {
		const server = await startServer((_request, response) => response.write("12345"));
		const { body } = await call({ url: server.url, response: { maxBytes }, timeoutMs: 600_000 });
		expect(body).toMatchObject({ bytes: maxBytes, captureTruncated: true });
		await allClosed(server);
	});
});

describe("headers", () => {
	const head = Buffer.from(
		"HTTP/1.1 200 OK\r\nDate: x\r\nSet-Cookie: a=1\r\nETag: é \r\nSet-Cookie: b=2\r\nAccess-Control-Allow-Origin: *\r\n\r\n",
	);
	const [date, first, etag, second, cors] = pairs(
		["date", "x"],
		["set-cookie", "a=1"],
		["etag", "é"],
		["set-cookie", "b=2"],
		["access-control-allow-origin", "*"],
	);

	test.each([
		[{}, [first, etag, second], 2],
		[{ headers: pairs(["Origin", "http://a.test"]) }, [first, etag, second, cors], 1],
		[{ method: "HEAD" }, [date, first, etag, second, cors]],
		[{ method: "OPTIONS" }, [date, first, etag, second, cors]],
		[{ response: { headers: "all" } }, [date, first, etag, second, cors]],
		[{ response: { headers: "none" } }, []],
		[{ response: { headers: [] } }, []],
		[{ response: { headers: ["DATE", "Etag"] } }, [date, etag]],
	])("of a compact result are selected for %j", async (extra, headers, omitted = undefined) => {
		useSettings({ details: "compact" });
		const result = await call({ url: (await startRawServer(head)).url, ...extra });
		expect([result.headers, result.headersOmitted]).toEqual([headers, omitted]);
	});
});

test.each([
	["0-99", "bytes=0-99"],
	["bytes=100-", "bytes=100-"],
	["-50", "bytes=-50"],
])("range %s asks for exact bytes", async (range, header) => {
	const server = await startServer(reply("part", {}, 206));
	expect((await call({ url: server.url, transfer: { range } })).status).toBe(206);
	expect(server.requests[0].headers).toMatchObject({ range: header, "accept-encoding": "identity" });
});

describe.each([
	["gzip", gzipSync],
	["deflate", deflateSync],
	["Deflate", deflateRawSync],
	["br", brotliCompressSync],
	["zstd", zstdCompressSync],
	["gzip, br", (text) => brotliCompressSync(gzipSync(text))],
])("content coding %s", (coding, compress) => {
	const text = randomBytes(3000).toString("hex");
	const bytes = compress(text);
	const headers = { "content-encoding": coding, "content-type": "text/plain" };

	test("is decoded, or kept when asked", async () => {
		const result = await get(bytes, headers, { response: { details: "standard" } });
		expect(result).toMatchObject({
			body: { content: text },
			transfer: { receivedBytes: bytes.length, decodedBytes: text.length },
		});
		expect((await get(bytes, headers, { transfer: { decompress: false } })).body.content).toBe(
			bytes.toString("base64"),
		);
		expect(await get("", headers)).toEqual({ status: 200 });
	});

	test("is decoded when it comes a few bytes at a time", async () => {
		const server = await startServer((_request, response) => {
			response.writeHead(200, headers);
			for (let at = 0, step = 1; at < bytes.length; at += step++) response.write(bytes.subarray(at, at + step));
			response.end();
		});
		expect((await call({ url: server.url })).body.content).toBe(text);
	});

	test.each([
		["cut", bytes.subarray(0, -9)],
		["corrupt", Buffer.alloc(50, 0xff)],
	])("fails when %s", async (_title, bad) => {
		const server = await startServer(reply(bad, headers));
		expect(await failure({ url: server.url })).toMatchObject({
			code: "HTTP_RESPONSE_FAILED",
			phase: "body",
			response: { status: 200 },
		});
	});
});

test("a large body that is cut is kept as far as it goes, and one that is corrupt is not", async () => {
	const bytes = gzipSync(randomBytes(100_000).toString("hex"));
	const headers = { "content-encoding": "gzip" };
	expect((await get(bytes.subarray(0, -9), headers)).body.fileTruncated).toBe(true);
	bytes[bytes.length - 8] ^= 1;
	expect((await failure({ url: (await startServer(reply(bytes, headers))).url })).code).toBe("HTTP_RESPONSE_FAILED");
});

test.each([
	["gzip", gzipSync],
	["zstd", zstdCompressSync],
])("%s of several members is read to its end", async (coding, compress) => {
	const bytes = Buffer.concat(["one ", "a".repeat(300_000), " three"].map((text) => compress(text)));
	expect(read((await get(bytes, { "content-encoding": coding })).body.path)).toBe(`one ${"a".repeat(300_000)} three`);
});

describe("text that is not valid in its charset", () => {
	const latin1 = Buffer.from("<p>Jos\xe9</p>", "latin1");

	test.each([
		["text/html", "auto"],
		["text/csv", "auto"],
		["text/html", "markdown"],
		["text/plain", "text"],
		[undefined, "auto"],
	])("as %s in mode %s has a notice, and is right with response.charset", async (type, mode) => {
		expect((await get(latin1, type ?? {}, { response: { mode } })).body.notice).toContain("response.charset");
		const { body } = await get(latin1, type ?? {}, { response: { mode, charset: "latin1" } });
		expect([body.content.includes("José"), body.notice]).toEqual([true, undefined]);
	});

	test("can be read again from its saved body", async () => {
		const { path } = (await get(Buffer.concat(Array(1000).fill(latin1)), "text/plain")).body;
		const { body } = await call({ url: `file://${path}`, response: { charset: "latin1", find: "^<p>josé" } });
		expect([body.matches, body.notice]).toEqual([1, undefined]);
	});

	test("is not read in a charset that nobody knows", async () => {
		expect((await failure({ url: "http://127.0.0.1:1", response: { charset: "klingon" } })).message).toContain(
			"windows-1252",
		);
	});
});

test("response.charset overrides the label", async () => {
	expect((await get(hex("d6d0"), "text/plain; charset=latin1", { response: { charset: "GBK" } })).body.content).toBe(
		"中",
	);
});

test("an empty br body is empty, though its one byte is a printable character", async () => {
	expect(await get(brotliCompressSync(""), { "content-encoding": "br" })).toEqual(await get("", {}));
});

test.each(["gzip", "deflate", "br", "zstd"])("plain text that is labelled %s comes with a notice", async (coding) => {
	const json = { created: "é".repeat(100) };
	for (const [text, shown] of [
		["ok", { content: "ok" }],
		[JSON.stringify(json), { json }],
	]) {
		const { body } = await get(text, { "content-encoding": coding }, { method: "POST" });
		expect(body).toEqual({ ...shown, notice: expect.stringContaining("not compressed") });
	}
});
