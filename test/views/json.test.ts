import * as fc from "fast-check";
import { expect, test } from "vitest";
import { run } from "../../views/json/task.ts";
import { property } from "../support/harness.ts";

const countOf = (text) => run(Buffer.from(text)).count;

test("the scanner takes what JSON.parse takes, and nothing else", async () => {
	const pieces = fc.constantFrom(...'{}[]",:\\ \n\t-+.0123eEu/é\u0001', "true", "null", "fals", '"a"', "\\u00e9", "");
	const damaged = fc
		.tuple(fc.json({ stringUnit: "grapheme" }), fc.nat(), fc.nat(2), pieces)
		.map(
			([text, at, removed, added]) =>
				text.slice(0, at % text.length) + added + text.slice((at % text.length) + removed),
		);
	const isValid = (text) => {
		try {
			JSON.parse(text);
			return true;
		} catch {
			return false;
		}
	};
	const jumbled = fc.array(pieces, { maxLength: 8 }).map((list) => list.join(""));
	const holds = (text) => (countOf(text) === 1) === isValid(text);
	await fc.assert(fc.property(fc.oneof(damaged, jumbled), holds), property(20_000));
});

test.each([
	['{"a":1}\r\n{"a":2}\r\n', 2],
	["{}{} []", 3],
	["1\n2", 2],
	["12 34", 0],
	["2024-01-01", 0],
	["", 0],
])("%j is %i values", (text, count) => {
	expect(countOf(text)).toBe(count);
});
