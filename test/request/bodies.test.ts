import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { appendFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { getDefaultHighWaterMark, setDefaultHighWaterMark } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { Busboy } from "@fastify/busboy";
import * as fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { redirecting, startRawServer, startServer, via } from "../../test-server.ts";
import { call, cwd, failure, pairs, property, sha256, trustCa, write } from "../support/harness.ts";

const text = (value) => ({ type: "text", value });

async function sent(body, headers) {
	const server = await startServer();
	const result = await call({ url: server.url, body, headers, response: { details: "compact" } });
	const [request] = server.requests;
	expect([Number(request.headers["content-length"]), result.requestState.uploadedBytes]).toEqual(
		Array(2).fill(request.body.length),
	);
	return { type: request.headers["content-type"], bytes: request.body, text: request.body.toString() };
}

test.each([
	[text("literal $HOME\\n é"), "text/plain; charset=utf-8", "literal $HOME\\n é"],
	[{ type: "base64", value: "AAEC\n/w==" }, "application/octet-stream", [0, 1, 2, 255]],
	[{ type: "json", value: { a: [null, 1e21, 0.5] } }, "application/json", '{"a":[null,1e+21,0.5]}'],
	[{ type: "json", value: null }, "application/json", "null"],
	[{ type: "json", value: "" }, "application/json", '""'],
	[
		{ type: "form", entries: pairs(["r", "a b"], ["r", "&=é"]) },
		"application/x-www-form-urlencoded",
		"r=a+b&r=%26%3D%C3%A9",
	],
	[{ type: "file", path: "@a" }, "application/octet-stream", "from the file"],
	[{ type: "file", path: "empty" }, "application/octet-stream", ""],
])("%j is sent exactly", async (body, type, bytes) => {
	write("@a", "from the file");
	write("empty", "");
	expect(await sent(body)).toMatchObject({ type, bytes: Buffer.from(bytes) });
	expect((await sent(body, pairs(["content-type", "x/y"]))).type).toBe("x/y");
});

describe("a file", () => {
	test.each([
		["HTTP/1.1", {}],
		["TLS", { tls: true }],
		["HTTP/2", { tls: true, h2: true }],
	])("streams over %s, and is opened again for 307 and 308", async (_title, options) => {
		const data = randomBytes(9_000_001);
		const server = await startServer(redirecting, options);
		const url = via(server, via(server, "/end", 308), 307);
		const result = await call({
			url,
			body: { type: "file", path: write("data", data) },
			tls: trustCa(),
			connection: { httpVersion: "2" },
			response: { details: "compact" },
		});
		expect(server.requests.map(({ body }) => sha256(body))).toEqual(Array(3).fill(sha256(data)));
		expect(result.requestState).toMatchObject({ networkTransactions: 3, uploadedBytes: data.length * 3 });
	});

	test.each([
		["grows", (path) => appendFileSync(path, "more")],
		["shrinks", (path) => truncateSync(path, 30 << 20)],
	])("that %s while it is sent never arrives as a whole body", async (_title, change) => {
		const path = write("data", Buffer.alloc(48 << 20));
		const server = await startServer((request) => request.resume() && change(join(cwd, path)), { early: true });
		const error = await failure({ url: server.url, body: { type: "file", path } });
		expect(error).toMatchObject({
			code: "HTTP_UPLOAD_FAILED",
			phase: "upload",
			message: expect.stringContaining("size changed"),
		});
		expect(error.requestState.uploadedBytes).toBeLessThan(48 << 20);
	});

	test.each([{}, { tls: true }, { tls: true, h2: true }])(
		"that is accepted at once is still sent whole (%j)",
		async (options) => {
			const lengths = [];
			const accept = (request, response) => {
				request.toArray().then((chunks) => lengths.push(Buffer.concat(chunks).length));
				response.writeHead(202).end("ok");
			};
			const server = await startServer(accept, { ...options, early: true });
			const data = "x".repeat(12_000_001);
			for (const body of [{ type: "file", path: write("data", data) }, text(data)]) {
				const result = await call({ url: server.url, body, tls: trustCa(), connection: { httpVersion: "2" } });
				expect([result.body.content, result.uploadIncomplete]).toEqual(["ok", undefined]);
			}
			await vi.waitFor(() => expect(lengths).toEqual([data.length, data.length]), { timeout: 5000 });
		},
	);

	test("that is accepted at once and read slowly is still sent whole", async () => {
		let arrived = 0;
		const server = await startRawServer((socket, first) => {
			arrived = first.length - first.indexOf("\r\n\r\n") - 4;
			socket.pause().write("HTTP/1.1 202 Accepted\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok");
			setTimeout(() => socket.on("data", ({ length }) => (arrived += length)).resume(), 1500);
		});
		const result = await call({ url: server.url, body: { type: "file", path: write("data", Buffer.alloc(20 << 20)) } });
		expect([result.body.content, result.uploadIncomplete]).toEqual(["ok", undefined]);
		await vi.waitFor(() => expect(arrived).toBe(20 << 20), { timeout: 5000 });
	});

	test.each([
		["resets", (socket) => setTimeout(() => socket.resetAndDestroy(), 200)],
		["closes", (socket) => socket.destroy()],
		["never reads", () => {}],
	])("that is accepted by a server that then %s is said to be incomplete", async (_title, then) => {
		const server = await startRawServer((socket) =>
			socket.pause().write("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok", () => then(socket)),
		);
		const result = await call({ url: server.url, body: { type: "file", path: write("data", Buffer.alloc(30 << 20)) } });
		expect(result).toMatchObject({ status: 200, uploadIncomplete: true, body: { content: "ok" } });
	});

	test.each([{}, { "content-length": 30 << 20 }])(
		"that is echoed as it goes (%j) comes back whole",
		async (headers) => {
			const echo = await startServer((request, response) => request.pipe(response.writeHead(200, headers)), {
				early: true,
			});
			const result = await call({
				url: echo.url,
				body: { type: "file", path: write("data", Buffer.alloc(30 << 20)) },
				timeoutMs: 9000,
			});
			expect([result.body.bytes, result.uploadIncomplete]).toEqual([30 << 20, undefined]);
		},
	);

	test.each([false, true])(
		"that is read whole by a server that closes at once is not called incomplete (TLS: %s)",
		async (tls) => {
			const server = await startServer(({ socket }) => socket.end("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"), {
				tls,
			});
			const args = {
				url: server.url,
				body: { type: "file", path: write("data", Buffer.alloc(200_000)) },
				tls: trustCa(),
			};
			for (const result of await Promise.all(Array.from({ length: 100 }, () => call(args))))
				expect(result).not.toHaveProperty("uploadIncomplete");
		},
	);

	test.each([false, true])("that is refused in mid-upload gives the server's answer (TLS: %s)", async (tls) => {
		const refuse = (request, response) =>
			response.writeHead(413, { "content-length": 3 }).end("big", () => request.socket.destroy());
		const server = await startServer(refuse, { early: true, tls });
		const args = {
			url: server.url,
			body: { type: "file", path: write("data", Buffer.alloc(32 << 20)) },
			tls: trustCa(),
		};
		for (let round = 0; round < 10; round++)
			expect(await call(args)).toMatchObject({ status: 413, body: { content: "big" } });
	});
});

describe("multipart", () => {
	const multipart = (parts, controls) => ({ type: "multipart", boundary: "B", parts, ...controls });

	test("is built byte by byte", async () => {
		const file = { type: "file", path: write("dir/report.txt", "data") };
		const parts = [
			{ name: "a", content: text("1") },
			{ name: "a", content: file },
			{ name: 'q"\r\n', filename: '../文 "x"\n', filenameEncoding: "both", contentType: "x/y", content: text("") },
			{
				name: "b",
				filename: "é",
				filenameEncoding: "rfc5987",
				headers: pairs(["X", "1"], ["X", "2"]),
				content: { type: "base64", value: "aGk=" },
			},
			{ name: "c", filename: "", content: file },
			{ rawHeaderLines: ["odd :  line"], content: text("raw") },
			{ rawHeaderLines: [], content: text("bare") },
		];
		const lines = [
			["--B", 'Content-Disposition: form-data; name="a"', "", "1"],
			[
				"--B",
				'Content-Disposition: form-data; name="a"; filename="report.txt"',
				"Content-Type: text/plain",
				"",
				"data",
			],
			[
				"--B",
				`Content-Disposition: form-data; name="q%22%0D%0A"; filename="../文 %22x%22%0A"; filename*=UTF-8''..%2F%E6%96%87%20%22x%22%0A`,
				"Content-Type: x/y",
				"",
				"",
			],
			["--B", `Content-Disposition: form-data; name="b"; filename*=UTF-8''%C3%A9`, "X: 1", "X: 2", "", "hi"],
			[
				"--B",
				'Content-Disposition: form-data; name="c"; filename=""',
				"Content-Type: application/octet-stream",
				"",
				"data",
			],
			["--B", "odd :  line", "", "raw"],
			["--B", "", "bare"],
		].flat();
		expect(await sent(multipart(parts))).toMatchObject({
			type: "multipart/form-data; boundary=B",
			text: [...lines, "--B--", ""].join("\r\n"),
		});
		expect((await sent(multipart(parts, { lineEnding: "lf", closeBoundary: false }))).text).toBe(
			[...lines, ""].join("\n"),
		);
	});

	test("agrees with the caller's Content-Type on the boundary", async () => {
		const typed = (value, controls) => sent(multipart([], controls), pairs(["Content-Type", value]));
		expect((await typed("multipart/related; type=x", { boundary: "a b" })).type).toBe(
			'multipart/related; type=x; boundary="a b"',
		);
		expect(await typed("multipart/mixed; boundary=own", { boundary: null })).toMatchObject({
			type: "multipart/mixed; boundary=own",
			text: "--own--\r\n",
		});
	});

	test("is read back by an independent parser", async () => {
		const server = await startServer();
		const name = fc.string({ unit: fc.constantFrom(..."ab ;='é文😀\"\r\n"), minLength: 1, maxLength: 8 });
		const bytes = fc
			.oneof(fc.uint8Array(), fc.constantFrom("\r\n--", "--\r\n\r\n", "x".repeat(70_000)))
			.map((data) => Buffer.from(data));
		const parts = fc.array(fc.record({ name, filename: name, bytes, onDisk: fc.boolean() }), {
			minLength: 1,
			maxLength: 5,
		});
		const holds = async (given) => {
			const toPart = ({ name, filename, bytes, onDisk }, index) => {
				const content = onDisk
					? { type: "file", path: write(`part${index}`, bytes) }
					: { type: "base64", value: bytes.toString("base64") };
				return { name, filename, content };
			};
			await call({ url: server.url, body: { type: "multipart", parts: given.map(toPart) } });
			const { headers, body } = server.requests.at(-1);
			const found = [];
			const parser = new Busboy({ headers, preservePath: true }).on("file", (name, stream, filename) => {
				found.push(
					stream
						.toArray()
						.then((chunks) => [decodeURIComponent(name), decodeURIComponent(filename), sha256(Buffer.concat(chunks))]),
				);
			});
			await new Promise((resolve, reject) => parser.on("finish", resolve).on("error", reject).end(body));
			expect(await Promise.all(found)).toEqual(
				given.map(({ name, filename, bytes }) => [name, filename, sha256(bytes)]),
			);
		};
		await fc.assert(fc.property(parts, holds), property(80));
	});
});

test.each(["1.1", "2"])("an upload over HTTP/%s is right whatever Node's high water mark", async (httpVersion) => {
	const usual = getDefaultHighWaterMark(false);
	onTestFinished(() => setDefaultHighWaterMark(false, usual));
	setDefaultHighWaterMark(false, 4 << 20);
	const data = Buffer.from(new Uint32Array(6 << 20).map((_, index) => index).buffer);
	const secure = httpVersion === "2" && { tls: true, h2: true };
	const server = await startServer(
		async (request, response) => {
			await sleep(300);
			const chunks = [];
			await once(
				request.on("data", (chunk) => chunks.push(chunk)),
				"end",
			);
			response.end(sha256(Buffer.concat(chunks)));
		},
		{ early: true, ...secure },
	);
	const body = { type: "file", path: write("data", data) };
	expect((await call({ url: server.url, body, tls: trustCa(), connection: { httpVersion } })).body.content).toBe(
		sha256(data),
	);
});
