import { constants, createGzip } from "node:zlib";
import { describe, expect, test } from "vitest";
import { startServer } from "../../test-server.ts";
import { allClosed, call, failure } from "../support/harness.ts";

describe("maxEvents", () => {
	const stream = (pieces, headers) =>
		startServer((_request, response) => {
			response.writeHead(200, { "content-type": "text/event-stream", ...headers });
			const sink = headers ? createGzip({ flush: constants.Z_SYNC_FLUSH }) : response;
			if (headers) sink.pipe(response);
			for (const piece of pieces) sink.write(piece);
		});
	const events = ": ping\n\nevent: a\ndata: é\ndata: 2\n\ndata: 3\n\n";

	test.each([
		["in one chunk", [`${events}data: 4\n\n`], events],
		["a byte at a time", [...Buffer.from(events)].map((byte) => Buffer.from([byte])), events],
		["with CRLF", [events.replaceAll("\n", "\r\n")], events.replaceAll("\n", "\r\n")],
		["with CR", [events.replaceAll("\n", "\r")], events.replaceAll("\n", "\r")],
		["compressed", [events, "data: 4\n\n"], events, { "content-encoding": "gzip" }],
	])("stops after two events sent %s", async (_title, pieces, content, headers = undefined) => {
		const server = await stream(pieces, headers);
		expect((await call({ url: server.url, response: { maxEvents: 2 } })).body).toMatchObject({
			content,
			captureTruncated: true,
		});
		await allClosed(server);
	});

	test.each([
		["in one chunk", ['{"n":1}\n{"n":2}\n{"n":3}\n']],
		["in pieces, with CRLF and an empty line", ['{"n":1}\r', '\n\r\n{"n"', ':2}\r\n{"n']],
	])("stops after two lines of NDJSON sent %s", async (_title, pieces) => {
		const server = await startServer((_request, response) => {
			response.writeHead(200, { "content-type": "application/x-ndjson" });
			for (const piece of pieces) response.write(piece);
		});
		const { body } = await call({ url: server.url, response: { maxEvents: 2, jq: ".n" }, timeoutMs: 3000 });
		expect(body.values).toEqual([1, 2]);
		await allClosed(server);
	});

	test("that is not reached gives what had arrived", async () => {
		const server = await stream([events], { "content-encoding": "gzip" });
		expect(await failure({ url: server.url, response: { maxEvents: 3 }, timeoutMs: 400 })).toMatchObject({
			code: "HTTP_TIMEOUT",
			response: { body: { content: events } },
		});
	});
});
