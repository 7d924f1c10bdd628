import { describe, expect, test } from "vitest";
import { reply, startServer } from "../../test-server.ts";
import { call } from "../support/harness.ts";

const filtered = async (jq, text, type) =>
	(await call({ url: (await startServer(reply(text, type))).url, response: { jq } })).body;

describe("XML", () => {
	const xml = (jq, text) => filtered(jq, text, "application/xml");

	test("with text around its elements gives all the text, in order", async () => {
		const { json } = await xml(".r.t", "<r><a>no</a><t>10<sup>6</sup> cells of <i>E. <b>coli</b></i></t></r>");
		expect(json).toEqual({ "#text": "106 cells of E. coli", sup: "6", i: { "#text": "E. coli", b: "coli" } });
	});

	test("that would swell by the text that each level repeats is an error", async () => {
		const text = "<a>x".repeat(90) + "y".repeat(1_000_000) + "</a>".repeat(90);
		expect((await xml("length", text)).jqError).toMatch(/64 MiB/);
	});
});

describe("YAML", () => {
	const yaml = (text) => filtered(".", text, "application/yaml");

	test.each(["!Ref x", "!Join [x]", "!Sub {x: y}", "!!python/name:x y", "!!int x"])(
		"with the tag in %s has a notice",
		async (value) => {
			expect((await yaml(`a: 1\nb: ${value}\n`)).notice).toMatch(/tags.*line 2/);
		},
	);

	test.each([
		["!!binary aGk=", "aGk="],
		["!!binary |\n  aGVs\n  bG8=", "aGVsbG8="],
		["!!timestamp 2024-01-02", "2024-01-02"],
		["!!str 1", "1"],
	])("gives %j as it is written", async (value, text) => {
		expect(await yaml(`a: ${value}\n`)).toEqual({ jqInput: "yaml", json: { a: text } });
	});

	test.each([
		["1", "'1'"],
		["1.0", "'1.0'"],
		["0x10", "16"],
		["true", "'true'"],
		["~", "''"],
		["&k a", "*k "],
		["[a]", "[a]"],
	])("with the keys %s and %s, which are one key in JSON, is an error", async (first, second) => {
		expect((await yaml(`${first}: x\n${second}: y\n`)).jqError).toMatch(/key is repeated, at line 2/);
	});

	test("keeps keys apart that are equal only as numbers", async () => {
		expect((await yaml("1.1: a\n1.10: b\n01: c\n1: d\n")).json).toEqual({ 1.1: "a", "1.10": "b", "01": "c", 1: "d" });
	});

	test.each(["a: 1\n...\n", "a: 1\n...\n...\n", "a: 1\n...\n# end\n", "a: 1\n---\n", "---\n# none\n---\na: 1\n"])(
		"has no value for the empty document in %j",
		async (text) => {
			expect(await yaml(text)).toEqual({ jqInput: "yaml", json: { a: 1 } });
		},
	);

	test("keeps a document that says null", async () => {
		expect((await yaml("a: 1\n---\nnull\n")).values).toEqual([{ a: 1 }, null]);
	});
});
