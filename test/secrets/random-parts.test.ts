// Pieces of a secret are hidden only where it is random.
import * as fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { Redactor } from "../../secrets/redactor.ts";
import { serveJson } from "../../test-server.ts";
import { capturing } from "../support/fields.ts";
import { call, pairs, property } from "../support/harness.ts";
import { jwt } from "../support/samples.ts";

const SIGNATURE = "Zq7Lw2Xk9Rb4Tn6Vm1Hc8Jd3Fs5Gp0Ya";

const redact = (value, text, isCaptured = false) => new Redactor([{ name: "s", value, isCaptured }]).redactText(text);

describe("the password payments-production-2027!", () => {
	async function replyOf(json) {
		vi.stubEnv("DB_PASSWORD", "payments-production-2027!");
		const fields = { query: pairs(["password", "{{DB_PASSWORD}}"]), secrets: [{ name: "DB_PASSWORD" }] };
		return (await call({ url: await serveJson(json), ...fields })).body;
	}

	test("is hidden whole, and leaves search-production-eu alone", async () => {
		expect((await replyOf(["payments-production-2027!", "search-production-eu"])).json).toEqual([
			"{{DB_PASSWORD}}",
			"search-production-eu",
		]);
	});

	test("leaves the count of a saved body right", async () => {
		const { path } = await replyOf(Array(3000).fill("search-production-eu"));
		const response = { jq: 'map(select(. == "search-production-eu")) | length' };
		expect((await call({ url: `file://${path}`, response })).body).toEqual({ json: 3000 });
	});
});

test.each([
	["an invoice number", "INV-2027-01-000123", ["INV-2027-01-000120", "INV-2027-01-000121"]],
	["a JWT", jwt({ sub: "ada" }, SIGNATURE), [jwt({ sub: "ada" }, "65a1f0c2e4b7d8093c5e7f12")]],
	["a name with a time", "backup-2027-01-04T16:00:00Z-full", ["report-2027-01-04T16:00:00Z"]],
])("capturing %s leaves others of its kind alone", async (_what, token, others) => {
	await call({ url: await serveJson({ token }), secrets: capturing() });
	expect((await call({ url: await serveJson([token, ...others]) })).body.json).toEqual(["{{token}}", ...others]);
});

test.each([
	["mixes letters and digits", "production-a1b2c3d4-payments", "on-a1b2c3d4-pa"],
	["has a capital after a small letter", "production-kqWzPfXm-payments", "on-kqWzPfXm-pa"],
	["is a JWT's signature", jwt({ sub: "ada" }, SIGNATURE), SIGNATURE.slice(4, 20)],
])("a run is hidden over a part that %s", (_kind, secret, run) => {
	expect(redact(secret, `at ${run} now`)).toBe("at {{s}} now");
});

describe("for any secret", () => {
	const word = fc.constantFrom("payments", "production", "Search", "EU", "INV", "database", "Zürich", "пароль");
	const date = fc
		.date({ min: new Date("2020-01-01"), max: new Date("2030-01-01"), noInvalidDate: true })
		.chain((day) => fc.constantFrom(day.toISOString(), day.toISOString().slice(0, 10)));
	const counter = fc.nat(999_999).map((count) => String(count).padStart(6, "0"));
	const ordinary = fc.array(fc.oneof(word, date, counter), { minLength: 2, maxLength: 5 });
	const separator = fc.constantFrom("-", "_", ".", "/", ":", " ");
	const random = fc.stringMatching(/^[Qq]7[A-Za-z0-9]{10,20}[Jj]9$/);
	const spellings = [String, encodeURIComponent, JSON.stringify, (text) => Buffer.from(text).toString("base64")];

	test("a text that shares only its words, dates and counters is not changed", async () => {
		const holds = (parts, between, randomPart, isCaptured, spell) => {
			const secret = [...parts, randomPart ?? "end"].join(between);
			const text = spell([...parts, "other"].join(between));
			expect(redact(secret, text, isCaptured)).toBe(text);
		};
		const inputs = [ordinary, separator, fc.option(random), fc.boolean(), fc.constantFrom(...spellings)];
		await fc.assert(fc.property(...inputs, holds), property(200));
	});

	test("the whole value does not survive", async () => {
		const ofParts = fc
			.tuple(ordinary, fc.option(random), separator)
			.map(([parts, more, between]) => [...parts, more ?? "end"].join(between));
		const anyText = fc.string({ unit: "grapheme", minLength: 6, maxLength: 30 }).map((text) => `x${text}7`);
		const holds = (secret, isCaptured, spell) => {
			const shown = redact(secret, `at ${spell(secret)} now`, isCaptured);
			expect([shown.includes("{{s}}"), shown.includes(spell(secret))]).toEqual([true, false]);
		};
		await fc.assert(
			fc.property(fc.oneof(ofParts, anyText), fc.boolean(), fc.constantFrom(...spellings), holds),
			property(200),
		);
	});

	test("no run of 12 characters of a random part survives", async () => {
		const holds = (parts, between, randomPart, start) => {
			const run = randomPart.slice(start, start + 12);
			expect(redact([...parts, randomPart].join(between), `(${run})`)).toBe("({{s}})");
		};
		await fc.assert(fc.property(ordinary, separator, random, fc.nat(2), holds), property(200));
	});
});
