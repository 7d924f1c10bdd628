import net from "node:net";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Fault } from "../../support/errors.ts";
import { listen, startRawServer } from "../../test-server.ts";
import { HeadReader } from "../../transport/head-reader.ts";
import { mendHead } from "../../transport/mend-head.ts";
import { call, failure, pairs, property } from "../support/harness.ts";

const OK = "HTTP/1.1 200 OK\r\n";

describe("a head", () => {
	test("shows its headers mended", async () => {
		const server = await startRawServer("HTTP/1.1 200\nA : b\n\t c\nno name: x\nD: e\x01f\nContent-Length: 0, 0\n\n");
		expect((await call({ url: server.url, response: { headers: "all" } })).headers).toEqual(
			pairs(["a", "b c"], ["d", "e f"], ["content-length", "0"]),
		);
	});

	test("that comes before the request is mended too", async () => {
		const server = await listen(net.createServer((socket) => socket.resume().end("HTTP/1.0 200 OK\n\nok")));
		expect((await call({ url: server.url })).body.content).toBe("ok");
	});

	test.each([
		["valid", "Content-Length: 0", 1],
		["mended", "Content-Length: 0\r\nContent-Length: 0", 2],
	])("that is %s, with %j, takes a redirect over %i connections", async (_title, lengths, connections) => {
		const answer = (data) =>
			data.includes("GET /end")
				? "HTTP/1.1 200 OK\nContent-Length: 2\n\nok"
				: `HTTP/1.1 302 Found\r\nLocation: /end\r\nConnection: keep-alive\r\n${lengths}\r\n\r\n`;
		const server = await listen(net.createServer((socket) => socket.on("data", (data) => socket.write(answer(data)))));
		expect((await call({ url: server.url })).body.content).toBe("ok");
		expect(server.connections).toBe(connections);
	});

	test.each([
		["a paragraph", "Content-Type: text/plain\r\nFirst paragraph\n\nSecond"],
		["an indented paragraph", "  First paragraph\r\n\r\nSecond"],
	])("that runs into %s of the body fails", async (_title, rest) => {
		expect(await failure({ url: (await startRawServer(OK + rest)).url })).toMatchObject({
			code: "HTTP_RESPONSE_FAILED",
			message: expect.stringContaining("no colon"),
		});
	});

	test("with no body to follow may have a line with no colon", async () => {
		const server = await startRawServer(`${OK}no colon\r\n\r\n`);
		expect((await call({ url: server.url, method: "HEAD" })).status).toBe(200);
	});

	test.each(["\x015", "5\x7f", "\x0b5", "\xa05", "\r5"])("with the Content-Length %j fails", async (length) => {
		const server = await startRawServer(`${OK}Content-Length: ${length}\r\n\r\nhello`);
		expect((await failure({ url: server.url })).message).toContain("not a length");
	});

	test("with no body to follow may have any length", async () => {
		const server = await startRawServer(`${OK}Content-Length: 1, 2\r\nTransfer-Encoding: rot13\r\n\r\n`);
		expect((await call({ url: server.url, method: "HEAD" })).status).toBe(200);
	});

	test("with an unknown transfer coding names it, beside the status", async () => {
		const server = await startRawServer(`${OK}Transfer-Encoding: compress, chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n`);
		expect(await failure({ url: server.url })).toMatchObject({
			code: "HTTP_RESPONSE_FAILED",
			message: expect.stringContaining("Transfer-Encoding, compress,"),
			response: { status: 200 },
		});
	});

	test.each([
		["lines that are dropped", OK + "junk\n".repeat(60_000), /256 KiB/],
		["blank lines", "\r\n".repeat(140_000), /256 KiB/],
		["100 Continue", "HTTP/1.1 100 Continue\n\n".repeat(101), /100 interim/],
		["another protocol", "220 ", /does not start with/],
	])("of %s fails without waiting for more", async (_title, bytes, message) => {
		const server = await startRawServer((socket) => socket.write(bytes));
		expect((await failure({ url: server.url, timeoutMs: 10_000 })).message).toMatch(message);
	});
});

describe("a proxy's answer to CONNECT", () => {
	const through = ({ url }) => ({
		url: "http://api.test",
		connection: { proxy: url, proxyHeaders: pairs(["X", "1"]) },
	});

	test.each([
		"HTTP/1.0 200 Connection established\nProxy-agent : old\n\n",
		`HTTP/1.1 100 Continue\r\n\r\n${OK}Content-Length: 5\r\nContent-Length: 6\r\n\r\n`,
	])("%j opens the tunnel", async (head) => {
		const proxy = await startRawServer((socket) => socket.once("data", () => socket.end(`${OK}\r\nok`)).write(head));
		expect((await call(through(proxy))).body.content).toBe("ok");
	});

	test.each([
		["is not HTTP", "SSH-2.0\r\n", /does not start with/],
		["is too long", OK + "A: b\r\n".repeat(50_000), /256 KiB/],
	])("that %s is a proxy failure", async (_title, bytes, message) => {
		expect(await failure(through(await startRawServer((socket) => socket.write(bytes))))).toMatchObject({
			code: "HTTP_PROXY_FAILED",
			message: expect.stringMatching(message),
			requestState: { outcome: "not_sent" },
		});
	});
});

describe("split at any byte", () => {
	const cuts = fc.array(fc.nat(), { maxLength: 8 });
	const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 20 });

	/** The head and all that follows it, or the fault's message, or nothing when the head never ends. */
	function readInPieces(text, places) {
		const ends = [...places.map((place) => place % (text.length + 1)).sort((one, other) => one - other), text.length];
		const reader = new HeadReader("GET");
		try {
			for (const [index, end] of ends.entries()) {
				const head = reader.take(Buffer.from(text.slice(ends[index - 1] ?? 0, end), "latin1"));
				if (head) return { ...head, isUsual: undefined, rest: head.rest.toString("latin1") + text.slice(end) };
			}
		} catch (error) {
			if (error instanceof Fault) return error.message;
			throw error;
		}
	}

	test("a valid head passes unchanged", async () => {
		const value = textOf(..."ab:, \t\xe9\xa0\xff");
		const field = fc.tuple(fc.stringMatching(/^[\w!#*.~-]{1,9}$/), value).map((parts) => `${parts.join(":")}\r\n`);
		const framing = fc.constantFrom("", "content-length:7\r\n", "Transfer-Encoding: gzip, Chunked\r\n");
		const head = fc
			.tuple(fc.nat(1), fc.integer({ min: 200, max: 999 }), value, fc.array(field), framing)
			.map(
				([minor, status, reason, fields, last]) =>
					`HTTP/1.${minor} ${status} ${reason}\r\n${fields.join("")}${last}\r\n`,
			);
		const holds = (text, rest, places) => {
			expect(readInPieces(text + rest, places)).toMatchObject({ text, rest, isMended: false });
		};
		await fc.assert(fc.property(head, textOf(..."a\r\n\0"), cuts, holds), property(500));
	});

	test("any bytes read as they do whole, and what is mended needs no more mending", async () => {
		const start = fc.constantFrom("", OK, "HTTP/1.1 100\n\nhttp/2  204", "\nHTTP/1.0 200\n");
		const words = ["Content-Length:", "Transfer-Encoding:", "chunked", "gzip", "\r\n", "\n\n", OK];
		const holds = (first, rest, places) => {
			const whole = readInPieces(first + rest, []);
			expect(readInPieces(first + rest, places)).toEqual(whole);
			if (whole?.text) expect(mendHead(whole.text, "GET").text).toBe(whole.text);
		};
		await fc.assert(fc.property(start, textOf(...words, ..."\r\n \t:,12a\0\xff"), cuts, holds), property(2000));
	});
});

describe("a response that comes whole in one chunk", () => {
	const response = { headers: "all", details: "standard" };
	const whole = async (bytes, method = "GET") => call({ url: (await startRawServer(bytes)).url, method, response });

	test("keeps its status text, and the order and repeats of its headers", async () => {
		expect(await whole("HTTP/1.1 201 Made it\r\nB:  a: b \r\nA:\r\nB: c\r\nContent-Length: 2\r\n\r\nok")).toMatchObject(
			{
				statusText: "Made it",
				headers: pairs(["b", "a: b"], ["a", ""], ["b", "c"], ["content-length", "2"]),
				body: { content: "ok" },
			},
		);
	});

	test("keeps the last byte of a header's UTF-8, which is a space in Latin-1", async () => {
		const { headers } = await whole(Buffer.from(`${OK}A: voilà\r\nContent-Length: 2\r\n\r\nok`));
		expect(headers[0].value).toBe("voilà");
	});

	test("ends at its length", async () => {
		expect((await whole(`${OK}Content-Length: 2\r\n\r\nokay`)).body.content).toBe("ok");
	});

	test("has no body to count after a HEAD", async () => {
		expect((await whole(`${OK}Content-Length: 2\r\n\r\nok`, "HEAD")).transfer.receivedBytes).toBe(0);
	});
});
