// The benchmark's server, in a process of its own. It sends its ports and its CA to its parent.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { brotliCompressSync, constants, deflateSync, gzipSync, zstdCompressSync } from "node:zlib";
import { ca } from "../test/support/certificates.ts";
import { pdfOf } from "../test/support/pdf.ts";
import { docsPage, png, userList, userTable } from "../test/support/samples.ts";
import { startServer } from "../test-server.ts";
import { startDelayingProxy } from "./delaying-proxy.ts";

const BLOCK = randomBytes(4 << 20);
const PAGE_ITEMS = userList(30);
const JSON_TYPE = { "content-type": "application/json" };
const COMPRESS = {
	gzip: gzipSync,
	deflate: deflateSync,
	zstd: zstdCompressSync,
	br: (bytes) => brotliCompressSync(bytes, { params: { [constants.BROTLI_PARAM_QUALITY]: 4 } }),
};

/** Each gives the headers and the body for a size, and is asked once. */
const DOCUMENTS = {
	json: (count, coding) =>
		coding
			? [{ ...JSON_TYPE, "content-encoding": coding }, COMPRESS[coding](userList(count))]
			: [JSON_TYPE, userList(count)],
	html: (sections) => [{ "content-type": "text/html; charset=utf-8" }, docsPage(sections)],
	digest: (count) => [JSON_TYPE, userList(count)],
	indented: (count) => [JSON_TYPE, JSON.stringify(JSON.parse(userList(count)), null, 2)],
	csv: (rows) => [{ "content-type": "text/csv" }, userTable(rows)],
	log: (lines) => [
		{ "content-type": "text/plain" },
		Array.from({ length: lines }, (_, n) => `2027-01-02T10:00:00Z INFO compiled file ${n} without any warning\n`).join(
			"",
		),
	],
	pdf: (count) => [
		{ "content-type": "application/pdf" },
		pdfOf(Array.from({ length: count }, (_, n) => `The text of page ${n}`)),
	],
	png: (side) => [
		{ "content-type": "image/png" },
		png(
			side,
			side,
			randomBytes((side + 1) * side).map((byte, at) => (at % (side + 1) ? byte : 0)),
		),
	],
};
const made = new Map();

async function answer(request, response) {
	const [, kind, digits, variant] = request.url.split("/");
	const size = Number(digits);
	if (kind === "bytes") {
		response.writeHead(200, { "content-length": size });
		for (let left = size; left > 0; left -= BLOCK.length) {
			if (!response.write(BLOCK.subarray(0, left))) await once(response, "drain");
		}
		return response.end();
	}
	if (kind === "events") {
		response.writeHead(200, { "content-type": "text/event-stream" });
		let id = 0;
		const ticker = setInterval(() => response.write(`data: {"id":${id++},"state":"running"}\n\n`), 20);
		return response.on("close", () => clearInterval(ticker));
	}
	if (kind === "pages") {
		const page = Number(variant ?? 1);
		const next = page < size ? `/pages/${size}/${page + 1}` : null;
		const headers = { ...JSON_TYPE, ...(next && { link: `<${next}>; rel="next"` }) };
		return response.writeHead(200, headers).end(`{"next":${JSON.stringify(next)},"items":${PAGE_ITEMS}}`);
	}
	if (kind === "items") {
		await once(request.resume(), "end");
		return response.writeHead(200, JSON_TYPE).end(`{"id":${size},"next":${size + 1}}`);
	}
	if (kind === "ready") {
		// Each variant is a server that is ready so many milliseconds after it is first asked.
		if (!made.has(request.url)) made.set(request.url, performance.now() + size);
		return response.writeHead(performance.now() < made.get(request.url) ? 503 : 200).end();
	}
	if (kind === "login")
		return response
			.writeHead(200, { ...JSON_TYPE, "set-cookie": "sid=1; Path=/" })
			.end(`{"token":"${randomBytes(24).toString("hex")}"}`);
	if (kind === "digest" && !request.headers.authorization) {
		await once(request.resume(), "end");
		return response.writeHead(401, { "www-authenticate": 'Digest realm="r", nonce="n", qop="auth"' }).end();
	}
	if (kind === "redirect")
		return response
			.writeHead(302, { location: size > 1 ? `/redirect/${size - 1}` : "/json/1", "content-length": 0 })
			.end();
	if (request.method !== "GET" && request.method !== "HEAD") await once(request.resume(), "end");
	if (!DOCUMENTS[kind]) return response.writeHead(404, JSON_TYPE).end('{"error":"not found"}');
	if (!made.has(request.url))
		made.set(
			request.url,
			DOCUMENTS[kind](size, variant).map((item, index) => (index ? Buffer.from(item) : item)),
		);
	const [headers, body] = made.get(request.url);
	response.writeHead(200, { ...headers, "content-length": body.length }).end(body);
}

// With its usual curves, Node asks some builds of curl for a second key share, which costs them a round trip more.
const anyCurve = { ecdhCurve: "X25519:P-256:P-384:P-521" };
const servers = await Promise.all([false, true, anyCurve].map((tls) => startServer(answer, { early: true, tls })));
setInterval(() => {
	for (const { requests } of servers) requests.length = 0;
}, 200);
process.on("disconnect", () => process.exit());
const far = await startDelayingProxy(servers[2].port);
process.send({ http: servers[0].url, https: servers[1].url, farHttps: far.url, ca: ca.cert });
