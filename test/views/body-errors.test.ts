import { describe, expect, test } from "vitest";
import { reply, startRawServer, startServer } from "../../test-server.ts";
import { call, failure } from "../support/harness.ts";

const bodyOf = async (text, type, response?) =>
	(await call({ url: (await startServer(reply(text, type))).url, response })).body;

describe("a 200 with JSON", () => {
	test.each([
		['{"processed":100,"errors":2}', undefined],
		['{"processed":100,"errors":"2"}', undefined],
		['{"errors":2,"error":"quota"}', '"quota"'],
		['{"errors":true}', "true"],
		['{"errors":[2]}', "[2]"],
		['{"error":404}', "404"],
	])("%s has the errors %s", async (text, errors) => {
		expect((await bodyOf(text, "application/json", { jq: "length" })).errors).toBe(errors);
	});
});

describe("a 200 that is discarded", () => {
	const FAILED = '{"errors":["no such id"],"data":null}';

	test("shows its errors, and nothing else", async () => {
		expect(await bodyOf(FAILED, "application/json", { mode: "discard" })).toEqual({ errors: '["no such id"]' });
	});

	test("stops the rows of a write at its errors", async () => {
		const { url, requests } = await startServer(reply(FAILED, "application/json"));
		await call({ url: `${url}/{{item}}`, method: "POST", each: ["a", "b"], response: { mode: "discard" } });
		expect(requests).toHaveLength(1);
	});

	test("shows errors that come after much data", async () => {
		const text = JSON.stringify({ data: "x".repeat(500_000), errors: ["late"] });
		expect(await bodyOf(text, "application/json", { mode: "discard" })).toEqual({ errors: '["late"]' });
	});

	test("is still an error if it ends early", async () => {
		const { url } = await startRawServer(`HTTP/1.1 200 OK\r\nContent-Length: 200000\r\n\r\n${"x".repeat(100_000)}`);
		expect((await failure({ url, response: { mode: "discard" } })).code).toBe("HTTP_RESPONSE_FAILED");
	});

	test("shows nothing if it has none", async () => {
		expect(await bodyOf('{"data":1}', "application/json", { mode: "discard" })).toBeUndefined();
	});
});

describe("a 200 with SOAP", () => {
	const envelope = (body) => `<s:Envelope xmlns:s="urn:soap"><s:Header/><s:Body>${body}</s:Body></s:Envelope>`;
	const FAULT = envelope("<s:Fault><faultcode>s:Client</faultcode><faultstring>No &lt;id></faultstring></s:Fault>");
	const counted = { jq: "[.Envelope.Body.Items.Item // empty] | length" };

	test("gives a Fault of version 1.1 as its errors", async () => {
		const { errors } = await bodyOf(FAULT, "text/xml", counted);
		expect(errors).toBe('{"faultcode":"s:Client","faultstring":"No <id>"}');
	});

	test("gives a Fault of version 1.2 as its errors", async () => {
		const text = envelope("<s:Fault><s:Reason><s:Text>No id</s:Text></s:Reason></s:Fault>");
		expect((await bodyOf(text, "application/soap+xml", counted)).errors).toBe('{"Reason":{"Text":"No id"}}');
	});

	test("has no errors if the filter names Fault", async () => {
		const body = await bodyOf(FAULT, "text/xml", { jq: ".Envelope.Body.Fault.faultcode" });
		expect(body).toEqual({ jqInput: "xml", json: "s:Client" });
	});

	test("has no errors for a Fault that is part of its data", async () => {
		const text = envelope("<Items><Item><Fault>San Andreas</Fault></Item></Items>");
		expect(await bodyOf(text, "text/xml", counted)).toEqual({ jqInput: "xml", json: 1 });
	});
});

describe("the preview of a 500", () => {
	const traceback = (frames) => `Traceback:\n${'  File "é.py", line 1\n'.repeat(frames)}KeyError: 'customer'`;
	const previewOf = async (status, text, type, response?) => {
		const server = await startServer((_request, answer) =>
			answer.writeHead(status, { "content-type": type }).end(text),
		);
		return (await call({ url: server.url, response })).body.preview;
	};

	test.each([
		["with a filter", traceback(200), "text/plain", { jq: ".id" }],
		["that is JSON", JSON.stringify({ detail: traceback(200) }), "application/json", { jq: ".id" }],
		["that is too large to show", traceback(5000), "text/plain", undefined],
	])("%s has its start and its end", async (_title, text, type, response) => {
		const preview = await previewOf(500, text, type, response);
		expect(preview).toMatch(/Traceback:[^\ufffd]*…[^\ufffd]*KeyError: 'customer'/);
		expect(Buffer.byteLength(preview)).toBeLessThanOrEqual(1000);
	});
});

test.each([
	["a count of errors", '{"processed":100,"errors":2}', "application/json", undefined],
	["a SOAP Fault", "<Envelope><Body><Fault><faultstring>No</faultstring></Fault></Body></Envelope>", "text/xml", 1],
])("after %s, a chain goes on only if the reply has not failed", async (_title, text, type, notSent) => {
	const { url } = await startServer(reply(text, type));
	expect((await call({ url, response: { jq: "length" }, chain: [{ url }] })).notSent).toBe(notSent);
});
