// A CSV or TSV table as the value of a call.
import { beforeEach, describe, expect, test } from "vitest";
import { serve, startServer } from "../../test-server.ts";
import { call, utf16, write } from "../support/harness.ts";

const ROWS = [
	{ id: "007", "First Name": "Zoë" },
	{ id: "8", "First Name": "a, b; c" },
];

let api: Awaited<ReturnType<typeof startServer>>;

beforeEach(async () => {
	api = await startServer();
});

const sendingRows = (url, more) => ({
	url,
	...more,
	chain: [{ url: api.url, each: "{{1}}", body: { type: "json", value: "{{item}}" } }],
});
const itemsOf = (...args) => call(sendingRows(...args)).then(() => api.requests.map(({ body }) => JSON.parse(body)));

describe.each([
	["a.csv", "commas", 'id,First Name\n007,Zoë\n8,"a, b; c"\n'],
	["A.CSV", "a BOM and CRLF", '\ufeffid,First Name\r\n007,Zoë\r\n8,"a, b; c"\r\n'],
	["a.csv", "semicolons and blank rows", '\nid;First Name\n007;Zoë\n;\n\n8;"a, b; c"'],
	["a.csv", "UTF-16 and tabs", utf16("id\tFirst Name\r\n007\tZoë\r\n8\ta, b; c\r\n")],
	["a.tsv", "tabs", "id\tFirst Name\n007\tZoë\n8\ta, b; c\n"],
])("%s with %s", (name, _form, text) => {
	test("is a list of objects to jq", async () => {
		const { body } = await call({ url: `file://${write(name, text)}`, response: { jq: "." } });
		expect(body).toEqual({ json: ROWS, jqInput: "csv" });
	});

	test("gives each its rows", async () => {
		expect(await itemsOf(`file://${write(name, text)}`)).toEqual(ROWS);
	});
});

test("a reply gives each its rows by its Content-Type", async () => {
	expect(await itemsOf(await serve("id\n1\n", "text/csv"))).toEqual([{ id: "1" }]);
});

test("mode text gives each the lines of a file, the first too", async () => {
	expect(await itemsOf(`file://${write("a.csv", "1,2\n3,4\n")}`, { response: { mode: "text" } })).toEqual([
		"1,2",
		"3,4",
	]);
});

test("a file of JSON that is named .csv is read as JSON, and not by its lines", async () => {
	expect(await itemsOf(`file://${write("a.csv", '[\n{"id": 1}\n]\n')}`)).toEqual([{ id: 1 }]);
});

test.each(["", "id,name\n"])("a table of %j has no rows", async (text) => {
	const { results } = await call(sendingRows(`file://${write("a.csv", text)}`));
	expect(results[1]).toEqual({ results: [] });
});

describe("a DELETE for each row", () => {
	const deleting = (text, placeholder) =>
		call({
			url: `file://${write("ids.csv", text)}`,
			chain: [{ url: `${api.url}/users/${placeholder}`, method: "DELETE", each: "{{1}}" }],
		});

	test("is not sent for the header", async () => {
		await deleting("id\n1\n2\n", "{{item.id}}");
		expect(api.paths()).toEqual(["/users/1", "/users/2"]);
	});

	test("is not sent with a whole row in its path", async () => {
		const { results } = await deleting("id\n1\n2\n", "{{item}}");
		expect([results[1].results[0].error.message, api.paths()]).toEqual([expect.stringContaining("a field"), []]);
	});

	test.each([
		["a row with a field too many", "id,name\n1,Ada\n2,Lovelace, Ada\n", /line 3 has 3 fields/],
		["a quote that is left open", 'id,name\n1,Ada\n2,"Bo\n3,Cy\n', /line 3 .*quote/],
		["no header", "1\n2\n", /line 1 .*header/],
		["a web page in its place", "<html>\n<p>Log in</p>\n</html>\n", /HTML/],
	])("is not sent at all if the file has %s", async (_title, text, cause) => {
		const { results } = await deleting(text, "{{item.id}}");
		expect([results[1].error.message, api.paths()]).toEqual([expect.stringMatching(cause), []]);
	});
});
