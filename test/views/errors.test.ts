import { describe, expect, test, vi } from "vitest";
import { serve } from "../../test-server.ts";
import { post } from "../support/fields.ts";
import { call, filtered, textOf } from "../support/harness.ts";

describe("errors in a 2xx", () => {
	const errors = [{ message: "No access" }];
	const partial = JSON.stringify({ data: { users: null, errorCount: 1 }, errors });

	test.each([".data.users|length", ".data.errorCount - 1"])("are shown beside the output of %s", async (jq) => {
		expect(await filtered(jq, partial, "application/json")).toEqual({ json: 0, errors: JSON.stringify(errors) });
	});

	test.each([{}, { find: "users" }, { jq: ".data[][]" }, { details: "compact" }])(
		"are shown with %j",
		async (response) => {
			const { body } = await call({ url: await serve(partial, "application/json"), response });
			expect(body.errors).toBe(JSON.stringify(errors));
		},
	);

	test.each([["invalid_auth"], [{ code: 7 }], [true], [7]])("are a member error of %j", async (error) => {
		expect((await filtered(".id", JSON.stringify({ error }), {}, 201)).errors).toBe(JSON.stringify(error));
	});

	test("are found behind an empty member of the other name", async () => {
		expect((await filtered(".id", '{"errors":[],"error":"no"}')).errors).toBe('"no"');
	});

	test.each([
		...["[]", "{}", '""', "null", "false", "0"].map((empty) => `{"errors":${empty},"error":${empty}}`),
		'{"data":{"errors":["nested"]}}',
		'[{"error":"of a row"}]',
		'{"note":"\\"errors\\":[1]"}',
	])("are not in %s", async (text) => {
		expect(await filtered("1", text, "application/json")).toEqual({ json: 1 });
	});

	test.each([".errors[0].message", "{data, errors}", '.["errors"]'])("are left to %s, which names them", async (jq) => {
		expect(Object.keys(await filtered(jq, partial))).toEqual(["json"]);
	});

	test("are not repeated for a status that tells of them", async () => {
		expect((await call({ url: await serve(partial, {}, 400) })).body).toEqual({ json: JSON.parse(partial) });
	});

	test.each([{ jq: ".data" }, {}])("are shown by their start if they are many, with %j", async (response) => {
		const many = Array(5000).fill(errors[0]);
		const { body } = await call({ url: await serve(JSON.stringify({ data: 1, errors: many })), response });
		expect(body.errors).toMatch(/^\[\{"message":"No access"\}.{0,1000}$/);
	});

	test("show no secret, even one that their end cuts", async () => {
		const key = "Zq7-long-secret-value-Xk29";
		vi.stubEnv("PI_HTTP_KEY", key);
		const url = `${await serve(JSON.stringify({ error: Array(200).fill(key).join(" ") }))}/{{k}}`;
		const { body } = await call({ url, secrets: [{ name: "k", env: "PI_HTTP_KEY" }], response: { jq: ".id" } });
		expect(body.errors).toMatch(/^"\{\{k\}\} [{k} …".]*$/);
	});

	test("show no value of a login's reply", async () => {
		const url = await serve('{"token":"a-long-token-value","error":{"retry_with":"another-credential"}}');
		const text = await textOf({ url, ...post, secrets: [{ name: "token", capture: ".token" }] });
		expect([typeof JSON.parse(text).body.errors, text.includes("another-credential")]).toEqual(["string", false]);
	});
});

test.each([
	[".error", '{"errors":["no"]}', '["no"]'],
	[".errors", '{"error":"no"}', '"no"'],
])("%s does not name the other member, in %s", async (jq, text, errors) => {
	expect((await filtered(jq, text, "application/json")).errors).toBe(errors);
});
