// Whatever a value holds, it arrives as it is from each place where it works, or its request is not sent.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { Busboy } from "@fastify/busboy";
import * as fc from "fast-check";
import { parseDocument } from "htmlparser2";
import { expect, test } from "vitest";
import { replyJson, startServer } from "../../test-server.ts";
import { call, cwd, pairs, property, read, write } from "../support/harness.ts";

const V = "{{1.v}}";
const PIECES = [
	..."a7 \t\r\n\0\x7f\"'\\/&=+;,:?#%<>[]{}$.*(é€\u2028😀",
	...["]]>", "<![CDATA[", "&amp;", "</a>", "%2F", "%zz", "\\n", "\\u0041", "\\(1)", "{{1}}", "$&", "null", "\r\n--"],
];
const texts = fc.array(fc.constantFrom(...PIECES), { maxLength: 4 }).map((pieces) => pieces.join(""));
const scalars = fc.oneof(texts, fc.integer(), fc.constantFrom(0.5, 1e21, true, false, null));
const values = fc.oneof(
	{ arbitrary: texts, weight: 4 },
	scalars,
	fc.array(scalars, { maxLength: 3 }),
	fc.dictionary(texts, scalars, { maxKeys: 2 }),
);
/** Each piece alone comes first, so that none is left to chance. */
const examples = [...PIECES, "", [], [1], [[1, 2]], [1, 2], {}].map((value) => [value]);

const textOf = (value) => (typeof value === "string" ? value : JSON.stringify(value));
const between = (value) => `a${textOf(value)}z`;

const json = (value) => ({ body: { type: "json", value } });
const jsonText = (text) => ({ body: { type: "json", text } });
const labelled = (type, text) => ({ headers: pairs(["Content-Type", type]), body: { type: "text", text } });
const part = (value, more) => ({
	body: { type: "multipart", parts: [{ name: "a", content: { type: "text", value }, ...more }] },
});

const utf8 = (header) => Buffer.from(header, "latin1").toString();
const jsonIn = ({ body }) => JSON.parse(body);
const queryIn = ({ url }) => [...new URL(url, "http://a.test").searchParams];
const formIn = ({ body }) => [...new URLSearchParams(`${body}`)];

/** The library forgives what a strict parser would refuse, and keeps the white space that one would change. */
function xmlIn({ body }) {
	const xml = `${body}`.replace(/\r\n?/g, "\n");
	expect(xml.replace(/<!\[CDATA\[.*?\]\]>/gs, "")).not.toMatch(/&(?!\w+;|#\d+;)|\]\]>|<(?!\/?a\b)|[^\t\n -\ufffd]/);
	const [{ attribs, children }, ...others] = parseDocument(
		xml.replace(/^<a [^>]*>/, (tag) => tag.replace(/[\t\n]/g, " ")),
		{ xmlMode: true },
	).children;
	expect(others).toEqual([]);
	return { ...attribs, text: children.map((node) => node.data ?? node.children[0]?.data ?? "").join("") };
}

function partsIn({ headers, body }) {
	const parts = [];
	const parser = new Busboy({ headers, preservePath: true, isPartAFile: () => true });
	parser.on("file", (name, stream, filename) =>
		parts.push(stream.toArray().then((chunks) => ({ name, filename, body: `${Buffer.concat(chunks)}` }))),
	);
	return new Promise((resolve) => parser.on("finish", () => resolve(Promise.all(parts))).end(body));
}

/** As browsers write them. */
const inDisposition = (value) => between(value).replace(/["\r\n]/g, encodeURIComponent);

/** For each place: the call's fields, how a server reads the request, and what it should find for a value. */
const PLACES = {
	"a URL's path": [{ url: `/a${V}z` }, ({ url }) => url.split("?").map(decodeURIComponent), (v) => [`/${between(v)}`]],
	"a URL's query": [{ url: `/?q=${V}` }, queryIn, (v) => [["q", textOf(v)]]],
	"a query pair": [{ query: pairs(["q", V]) }, queryIn, (v) => [["q", textOf(v)]]],
	"a header": [{ headers: pairs(["X-A", `a${V}z`]) }, ({ headers }) => utf8(headers["x-a"]), between],
	"a bearer token": [
		{ auth: { type: "bearer", token: `a${V}z` } },
		({ headers }) => utf8(headers.authorization),
		(v) => `Bearer ${between(v)}`,
	],
	"a Basic password": [
		{ auth: { type: "basic", username: "ada", password: V } },
		({ headers }) => utf8(atob(headers.authorization.slice(6))),
		(v) => `ada:${textOf(v)}`,
	],
	"a cookie": [
		{ cookies: { value: `c=a${V}z` } },
		({ headers }) => utf8(headers.cookie).split(";"),
		(v) => [`c=${between(v)}`],
	],
	"a JSON value": [json({ a: [V] }), jsonIn, (v) => ({ a: [v] })],
	"a JSON key": [json({ [`a${V}z`]: 1 }), jsonIn, (v) => ({ [between(v)]: 1 })],
	"a JSON string": [json({ a: `a${V}z` }), jsonIn, (v) => ({ a: between(v) })],
	"a value in JSON text": [jsonText(`["\\"","${V}"]`), jsonIn, (v) => ['"', v]],
	"a key and a string in JSON text": [jsonText(`{"a${V}z" :"a${V}z"}`), jsonIn, (v) => ({ [between(v)]: between(v) })],
	"all of JSON text": [jsonText(V), jsonIn, (v) => JSON.parse(textOf(v))],
	"a form": [{ body: { type: "form", entries: pairs([`a${V}z`, V]) } }, formIn, (v) => [[between(v), textOf(v)]]],
	"plain text": [labelled("text/plain", `a${V}z`), ({ body }) => `${body}`, between],
	"XML's text": [labelled("text/xml", `<a>${V}</a>`), xmlIn, (v) => ({ text: textOf(v) })],
	"XML's attributes": [
		labelled("text/xml", `<a b="${V}" c='${V}'></a>`),
		xmlIn,
		(v) => ({ b: textOf(v), c: textOf(v), text: "" }),
	],
	"XML's CDATA": [
		labelled("text/xml", `<a><![CDATA[]]${V} ${V}]>]]>${V}</a>`),
		xmlIn,
		(v) => ({ text: `]]${textOf(v)} ${textOf(v)}]>${textOf(v)}` }),
	],
	"a string in text labelled JSON": [labelled("application/json", `["a${V}z"]`), jsonIn, (v) => [between(v)]],
	"a value in text labelled JSON": [labelled("application/json", `[${V}]`), jsonIn, (v) => [JSON.parse(textOf(v))]],
	"text labelled a form": [labelled("application/x-www-form-urlencoded", `q=${V}`), formIn, (v) => [["q", textOf(v)]]],
	"a part's text": [part(V), partsIn, (v) => [{ name: "a", body: textOf(v) }]],
	"a part labelled XML": [
		part(`<a>${V}</a>`, { contentType: "text/xml" }),
		async (request) => (await partsIn(request)).map(xmlIn),
		(v) => [{ text: textOf(v) }],
	],
	"a part's name and filename": [
		part("x", { name: `a${V}z`, filename: `a${V}z` }),
		({ body }) => /name="([^"]*)"; filename="([^"]*)"\r\n/.exec(body).slice(1),
		(v) => Array(2).fill(inDisposition(v)),
	],
};

/** Gives a function that runs a chain with a value, and gives its requests, or nothing if one was refused. */
async function startChain() {
	const server = await startServer(replyJson({}));
	return async (value, ...calls) => {
		server.requests.length = 0;
		const chain = calls.map(({ url = "/", ...fields }) => ({ url: server.url + url, ...fields }));
		const { results } = await call({ url: `file://${write("value.json", JSON.stringify({ v: value }))}`, chain });
		const { error } = results.flatMap((result) => result.results ?? result).at(-1);
		if (!error) return server.requests;
		expect(error).toMatchObject({ issues: expect.any(Array), requestState: { outcome: "not_sent" } });
		return undefined;
	};
}

/** `arrives` says whether the value was sent. A place that refused them all would pass otherwise. */
async function forAllValues(arrives, leastArrivals = 20) {
	let arrivals = 0;
	const holds = async (value) => {
		if (await arrives(value)) arrivals++;
	};
	await fc.assert(fc.property(values, holds), { ...property(examples.length + 25), examples });
	expect(arrivals).toBeGreaterThanOrEqual(leastArrivals);
}

test.each(Object.entries(PLACES))("in %s", async (_place, [fields, decode, expected]) => {
	const send = await startChain();
	await forAllValues(async (value) => {
		const [request] = (await send(value, fields)) ?? [];
		if (request) expect(await decode(request)).toEqual(expected(value));
		return request;
	});
});

test("in a filter", async () => {
	const send = await startChain();
	await forAllValues(async (value) => {
		const requests = await send(value, { response: { jq: `["a${V}z", $prev.v]` } }, json("{{2}}"));
		if (requests) expect(jsonIn(requests[1])).toEqual([between(value), value]);
		return requests;
	});
});

test("in a file's path", async () => {
	const send = await startChain();
	await forAllValues(async (value) => {
		rmSync(join(cwd, "in"), { force: true, recursive: true });
		const requests = await send(value, { download: { path: `in/a${V}z` } });
		if (requests) expect(read(`in/${between(value)}`)).toBe("{}");
		return requests;
	});
});

test("as the items of an each", async () => {
	const send = await startChain();
	await forAllValues(async (value) => {
		const requests = await send(value, { each: V, ...json("{{item}}") });
		if (requests) expect(requests.map(jsonIn)).toEqual([value].flat());
		return requests;
	});
});
