// The type of a value and of an item, and how each is written in a body or a URL.
import { join } from "node:path";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { iterates } from "../../jobs/filter-outputs.ts";
import { reply, replyJson } from "../../test-server.ts";
import { keySecret } from "../support/fields.ts";
import { startApi } from "../support/gates.ts";
import { call, cwd, pairs, refusal, resultOrError, write } from "../support/harness.ts";

const JSON_LINES = "application/x-ndjson";
const asJson = (value) => ({ body: { type: "json", value } });
const asText = (text, type) => ({ body: { type: "text", text }, headers: type && pairs(["Content-Type", type]) });
const asRows = { each: "{{1}}", ...asJson("{{item}}") };

let api: Awaited<ReturnType<typeof startApi>>;

beforeEach(async () => {
	api = await startApi();
});

const used = () => api.requests.filter(({ url }) => url !== "/value");
const bodies = () => used().map(({ body }) => `${body}`);
const targets = () => used().map(({ url }) => url);

/** The result of a call that comes after one which got this value as JSON, or this handler's answer. */
async function after(value, second, jq) {
	api.routes["/value"] = typeof value === "function" ? value : replyJson(value);
	const { results } = await call({ url: `${api.url}/value`, response: { jq }, chain: [{ url: "/use", ...second }] });
	return results[1];
}

const bodiesAfter = (...args) => after(...args).then(bodies);

/** Why that second call was not sent. */
async function refusalAfter(...args) {
	const { error } = await after(...args);
	expect(used()).toEqual([]);
	return error.message;
}

describe("several outputs", () => {
	const records = [{ id: 1 }, { id: 2 }];

	test.each([asJson({ ids: "{{1}}" }), asText("{{1}}"), { url: "/{{1.0}}" }])(
		"are no value for %j, and the advice is [ ]",
		async (second) => {
			expect(await refusalAfter(records, second, ".[].id")).toContain("[ ]");
		},
	);

	test("are no $prev", async () => {
		expect((await after(records, { response: { jq: "$prev" } }, ".[].id")).body.jqError).toContain("[ ]");
	});

	test.each([0, 1, 2])("in [ ] are a list, for %i records", async (count) => {
		const ids = [1, 2].slice(0, count);
		expect(await bodiesAfter(records.slice(0, count), asJson("{{1}}"), "[.[].id]")).toEqual([JSON.stringify(ids)]);
	});

	test("of JSON Lines get advice that makes them one list", async () => {
		const lines = reply('{"id":1}\n{"id":2}\n', JSON_LINES);
		const [advice] = /\[\., inputs.*\]/.exec(await refusalAfter(lines, asJson("{{1}}"), ".id"));
		expect(await bodiesAfter(lines, asJson("{{1}}"), advice.replace("…", ".id"))).toEqual(["[1,2]"]);
	});
});

describe("one record that is a list", () => {
	test.each([".rows[]", ".rows", "[.rows[]]"])("is one item by the filter %s", async (jq) => {
		expect(await bodiesAfter({ rows: [["ada", 36]] }, asRows, jq)).toEqual(['["ada",36]']);
	});

	test.each([undefined, "."])("is one item of JSON Lines, with the filter %s", async (jq) => {
		expect(await bodiesAfter(reply('["ada",36]\n', JSON_LINES), asRows, jq)).toEqual(['["ada",36]']);
	});

	test("is one item of an event stream", async () => {
		const events = reply('data: ["ada",36]\n\n', "text/event-stream");
		expect(await bodiesAfter(events, asRows, ".")).toEqual(['["ada",36]']);
	});
});

describe("a filter's text", () => {
	test.each([
		".[]",
		".rows[]?",
		".rows []",
		'.["rows"][]',
		'."a b"[]',
		"(.rows // [])[]",
		".rows | .[] | [.id, .name]",
		".rows[] | select(.ok) | .tags",
		".rows[] | .seen = true | .tags",
		".rows[] as $row | [$row.id]",
		". as {rows: $rows} | $rows[]",
		"to_entries[] | [.key, .value]",
		"{row: .rows[]} | .row",
		"if .rows then .rows[] else empty end",
		"limit(5; .rows[])",
		"range(.count) | [.]",
		"foreach .rows[] as $row (0; . + 1; [., $row])",
		"(reduce .rows[] as $row ([]; . + [$row]))[]",
		"reduce .rows[] as $row ([]; . + [$row]) | .[]",
		".rows[.wanted[]]",
		"(.open, .closed) | select(length > 0)",
		'select(.tags[] == "a") | .ids',
		".. | arrays",
		"recurse | arrays",
		"paths",
		"path(.rows[])",
		"tostream",
		"combinations",
		'scan("(a)(b)")',
		'match("a"; "g") | [.offset]',
		"def rows: .rows[]; rows",
		".reduce[] # reduce",
	])("%s gives an output for each record", (filter) => {
		expect(iterates(filter)).toBe(true);
	});

	test.each([
		".",
		".rows // []",
		".rows[0]",
		".rows[1:]",
		".paths",
		"[.rows[] | .id]",
		"[.a, .b]",
		"map(.tags[])",
		"{a: .a, b: .b} | .a",
		"{paths: .a, range} | .paths",
		"[paths]",
		"first(.rows[])",
		"if .rows then .rows else [] end",
		"if . then[] else .rows end",
		"select(any(.rows[]; .ok)) | .rows",
		".rows | sort_by(.a, .b)",
		".rows | map(select(.id | IN(1, 2)))",
		"del(.rows[] | select(.old)) | .rows",
		".rows[].seen = true | .rows",
		"(.rows[] | select(.ok)).seen |= true | .rows",
		".rows | .[] |= ascii_downcase",
		"reduce .rows[] as $row ([]; . + [$row])",
		"reduce (.rows[] | .tags[]) as [$a, $b] ([]; . + [$a])",
		". as [$first, $second] | $first",
		". as {a: $a, b: $b} | $a + $b",
		'.text | split(",")',
		'.text | split("[]") # .[]',
		'map("\\(.tags | join(", "))")',
	])("%s gives one output", (filter) => {
		expect(iterates(filter)).toBe(false);
	});
});

describe("a reply that is sent on", () => {
	test.each([
		['{"a": 1}\n{"a": 2}\n', JSON_LINES],
		['{"a": 1}\n', JSON_LINES],
		["id\n1\n2\n", "text/csv"],
		["1\n2\n", "text/csv"],
		["1\n2\n", "text/plain"],
	])("in a text body is its text, for %j as %s", async (text, type) => {
		expect(await bodiesAfter(reply(text, type), asText("{{1}}"))).toEqual([text]);
	});

	test.each([
		["1.10", "text/plain", '"1.10"'],
		["true", "text/plain", '"true"'],
		["1.10", "application/json", "1.10"],
		["", JSON_LINES, "[]"],
		['{"a":1}\n', JSON_LINES, '[{"a":1}]'],
		['{"a":1}\n{"a":2}\n', JSON_LINES, '[{"a":1},{"a":2}]'],
	])("in JSON, for %j as %s, is %s", async (text, type, json) => {
		expect(await bodiesAfter(reply(text, type), asJson({ v: "{{1}}" }))).toEqual([`{"v":${json}}`]);
	});

	test("as each is refused if it is a web page", async () => {
		expect(await refusalAfter(reply("<html>Log in</html>", "text/html"), asRows)).toContain("HTML");
	});
});

describe("a typed item", () => {
	const rows = (each, more) => resultOrError({ url: `${api.url}/use`, each, ...more });

	test.each([{ id: 7 }, '{"id":7}'])("gives the fields of %j, with their types", async (item) => {
		await rows([item], asJson({ n: "{{item.id}}" }));
		expect(bodies()).toEqual(['{"n":7}']);
	});

	test("that holds JSON stays a string if no field is taken", async () => {
		await rows(['{"id":7}'], asJson({ n: "{{item}}" }));
		expect(JSON.parse(bodies()[0])).toEqual({ n: '{"id":7}' });
	});

	test("that is no object, where a field is taken, is refused before any row", async () => {
		const { error } = await rows([{ id: 7 }, "8"], asJson({ n: "{{item.id}}" }));
		expect([error.issues[0].path, bodies()]).toEqual(["each[1]", []]);
	});

	test("may be empty", async () => {
		await rows(["", "a"], asJson({ n: "{{item}}" }));
		expect(bodies()).toEqual(['{"n":""}', '{"n":"a"}']);
	});

	test("may have spaces in a field's name", async () => {
		await rows([{ "First Name": "Ada" }], { url: `${api.url}/{{item.First Name}}`, ...asJson("{{item.First Name}}") });
		expect([targets(), bodies()]).toEqual([["/Ada"], ['"Ada"']]);
	});

	test("is the whole body as JSON text, and a string is then that text", async () => {
		await rows([{ id: 7 }, '{"id": 9007199254740993}', "[]"], { body: { type: "json", text: "{{item}}" } });
		expect(bodies()).toEqual(['{"id":7}', '{"id": 9007199254740993}', "[]"]);
	});

	test("that is no JSON is not sent as JSON text", async () => {
		const { results } = await rows(["Ada"], { body: { type: "json", text: "{{item}}" } });
		expect([results[0].error.message, bodies()]).toEqual([expect.stringContaining("is not JSON"), []]);
	});
});

describe("a null", () => {
	test.each([asJson({ note: "{{item.note}}" }), { body: { type: "json", text: '{"note":"{{item.note}}"}' } }])(
		"field stays null in %j",
		async (body) => {
			const notes = [{ note: null }, { note: "a" }];
			expect(await bodiesAfter(notes, { each: "{{1}}", ...body })).toEqual(['{"note":null}', '{"note":"a"}']);
		},
	);

	test.each([
		asJson({ note: "see {{1.note}}" }),
		asJson({ "{{1.note}}": 1 }),
		asText("{{1.note}}"),
		{ query: pairs(["note", "{{1.note}}"]) },
	])("field is refused in %j", async (second) => {
		expect(await refusalAfter({ note: null }, second)).toContain("is null");
	});

	test("output is refused in JSON too", async () => {
		expect(await refusalAfter({}, asJson({ note: "{{1}}" }), ".note")).toContain("is null");
	});

	test("is not made of a field that is missing", async () => {
		expect(await refusalAfter({}, asJson({ note: "{{1.note}}" }))).toContain("is missing");
	});
});

describe("in a URL", () => {
	describe.each([{ url: "/use?ids={{1}}" }, { query: pairs(["ids", "{{1}}"]) }])("the query of %j", (second) => {
		test.each([[[]], [[1]], [[1, 2]], [{ a: 1 }]])("does not take %j", async (value) => {
			expect(await refusalAfter(value, second)).toContain("a list or an object");
		});
	});

	test("a typed item keeps its escapes, and a lone % is escaped", async () => {
		await call({ url: `${api.url}/{{item}}?q={{item}}`, method: "PUT", each: ["fix%2Flogin", "100%"] });
		expect(targets()).toEqual(["/fix%2Flogin?q=fix%2Flogin", "/100%25?q=100%25"]);
	});

	test.each([
		["{{1}}", ".[0] | @uri", undefined],
		["{{1}}", '@uri "\\(.[0])" # as one segment', undefined],
		["{{item}}", ".[] | @uri", "{{1}}"],
		["{{item}}", "map(@uri)", "{{1}}"],
		["{{1.name}}", "{name: .[0], id: 7} | .name |= @uri", undefined],
		["{{item.name}}", ".[] | {name: ., id: 7} | .name |= @uri", "{{1}}"],
		["{{1.name}}", "{name: .[0], id: 7} | .name |= @uri | .id = (.id | @uri)", undefined],
		["{{1.name}}", "{name: .[0], id: 7, n: 1} | (.id, .name) |= @uri", undefined],
		["{{1.name}}", "{name: (.[0] | @uri), id: 7}", undefined],
		["{{1.name}}", "{name: .[0]} | map_values(@uri)", undefined],
		["{{1.Full Name}}", '{"Full Name": .[0] | @uri, id: 7}', undefined],
		["{{1.file-name}}", '{"file-name": .[0], id: 7} | ."file-name" |= @uri', undefined],
		["{{1.repo.name}}", "{repo: {name: .[0]}, id: 7} | .repo.name |= @uri", undefined],
		["{{item.name}}", "map({name: ., id: 7}) | .[].name |= @uri", "{{1}}"],
		["{{item.name}}", "{rows: map({name: ., id: 7})} | .rows |= map(.name |= @uri)", "{{1.rows}}"],
		["{{item.name}}", "{total: 1, rows: [.[] | {name: @uri, id: 7}]}", "{{1.rows}}"],
		["{{1}}", "first(.[] | @uri)", undefined],
		["{{item}}", "[limit(3; .[] | @uri)]", "{{1}}"],
		["{{item[name]}}", ".[0] | @uri", [{ name: "{{1}}" }]],
		["{{item.0}}", ".[0] | @uri", [{ 0: "{{1}}" }]],
		["{{item.repo.name}}", ".[0] | @uri", [{ repo: { name: "{{1}}" } }]],
		["{{1.0.name}}", "[.[] | {name: @uri, id: 7}]", undefined],
		["{{1[0].name}}", "map({name: @uri, id: 7})", undefined],
		["{{item.name}}", "map({name: @uri, id: 7})", "{{1}}"],
		["{{item}}", "{names: map(@uri), id: 7}", "{{1.names}}"],
		["{{item}}", "{name: (.[0] | @uri), id: 7}", ["{{1.name}}"]],
		["{{1}}", '"\\(.[0] | ltrimstr("#)") | @uri)"', undefined],
		["{{1}}", '@uri "\\(.[0] | ltrimstr("\\""))"', undefined],
	])("%s from %s is escaped once", async (placeholder, jq, each) => {
		await after(["fix/login"], { url: `/${placeholder}`, query: pairs(["q", placeholder]), each }, jq);
		expect(targets()).toEqual(["/fix%2Flogin?q=fix%2Flogin"]);
	});

	test("a field that |= @uri escapes for the path leaves the others whole for the body", async () => {
		const second = { url: "/projects/{{1.project}}", ...asJson({ title: "{{1.title}}", id: "{{1.id}}" }) };
		await after({ project: "a/b", title: "Fix login", id: 7 }, second, ".project |= @uri");
		expect([targets(), bodies()]).toEqual([["/projects/a%2Fb"], ['{"title":"Fix login","id":7}']]);
	});

	test.each([
		'split("/") | map(@uri) | join("/")',
		'split("/") | "\\(.[0] | @uri)/\\(.[1] | @uri)"',
		'split("/") | (.[0] | @uri) + "/" + (.[1] | @uri)',
	])("a path that %s builds is escaped once", async (jq) => {
		await after("my notes/a%20b.txt", { url: "/{{1}}" }, jq);
		expect(targets()).toEqual(["/my%20notes/a%2520b.txt"]);
	});

	test("a field that the rows of an each escape is escaped once", async () => {
		api.routes["/value"] = replyJson({ name: "fix/login" });
		const rows = { url: `${api.url}/{{item}}`, each: ["value"], response: { jq: "{name: (.name | @uri), id}" } };
		await call({ ...rows, chain: [{ url: "/{{item.name}}", each: "{{1}}" }] });
		expect(targets()).toEqual(["/fix%2Flogin"]);
	});

	describe("a value from a filter that escapes only some of its output", () => {
		const file = { dir: "my notes", name: "a%20b.txt", id: 7, old: { dir: "a%20b" } };
		const someFields = "{dir: (.dir | @uri), name, id, old}";

		test.each([
			[someFields, { url: "/{{1.name}}" }],
			[someFields, { query: pairs(["name", "{{1.name}}"]) }],
			[someFields, { url: "/{{1.old.dir}}" }],
			[someFields, { url: "/{{item.name}}", each: "{{1}}" }],
			[someFields, { url: "/{{item.dir}}", each: "{{1.old}}" }],
			[someFields, { url: "/{{item}}", each: ["{{1.dir}}/{{1.name}}"] }],
			["[., {dir: .name}] | .[0].dir |= @uri", { url: "/{{1.1.dir}}" }],
			['{dir, "dir.name": .name} | .dir |= @uri', { url: "/{{1.dir.name}}" }],
			["{dir} | map_values(@uri)", { query: pairs(["q", "{{item.file.dir}}"]), each: [{ file: "{{1}}" }] }],
			["[{dir} | map_values(@uri)]", { query: pairs(["q", "{{item.all.0.dir}}"]), each: [{ all: "{{1}}" }] }],
			[".dir |= @uri", { url: "/{{1.name}}" }],
			[".dir |= @uri | .dir = .name | .id |= @uri", { url: "/{{1.dir}}" }],
			['.name + "/" + (.dir | @uri)', { url: "/{{1}}" }],
			['"\\(.name)/\\(.dir | @uri)"', { url: "/{{1}}" }],
			['[.name, (.dir | @uri)] | join("/")', { url: "/{{1}}" }],
			[".name as $name | [.dir, .id] | map(@uri) | join($name)", { url: "/{{1}}" }],
			["if .id then .name else .dir | @uri end", { url: "/{{1}}" }],
			["[.name] | sort_by(@uri)", { url: "/{{1.0}}" }],
		])("%s, is refused in %j", async (jq, second) => {
			expect(JSON.stringify(await after(file, second, jq))).toContain("may be escaped already");
			expect(used()).toEqual([]);
		});

		test("is sent if it has no escape", async () => {
			await after(file, { url: "/{{1.id}}" }, someFields);
			expect(targets()).toEqual(["/7"]);
		});

		test("is escaped once in an item that joins it to a plain value", async () => {
			const second = { url: "/{{item}}", query: pairs(["q", "{{item}}"]), each: ["{{1.dir}}/{{1.id}}"] };
			await after(file, second, someFields);
			expect(targets()).toEqual(["/my%20notes/7?q=my%20notes%2F7"]);
		});

		test.each([
			[someFields, "%{{1.name}}%"],
			[".name | @uri", "%{{1}}%"],
			['"%\\(.name | @uri)%"', "{{1}}"],
		])("%s does not turn a typed %% into an escape in %s", async (jq, item) => {
			const second = { query: pairs(["like", "{{item}}"]), each: [item] };
			expect(JSON.stringify(await after({ ...file, name: "ada" }, second, jq))).toContain("may be escaped");
		});

		test("is refused if a placeholder brought a % into it", async () => {
			api.routes["/value"] = replyJson(file);
			const second = { url: "/value", response: { jq: '"{{1.name}}/\\(.dir | @uri)"' } };
			const result = await call({ url: `${api.url}/value`, chain: [second, { url: "/{{2}}" }] });
			expect(result.results[2].error.message).toContain("may be escaped already");
		});

		test("goes into a body as it is", async () => {
			expect(await bodiesAfter(file, asJson("{{1.dir}}"), someFields)).toEqual(['"my%20notes"']);
		});
	});

	describe.each([
		["$prev.name", undefined],
		["$item.name", "{{1}}"],
		["$item", ["fix%2Flogin"]],
	])("an escaped value that %s passes on", (variable, each) => {
		function passedOn(jq, last = { url: "/{{item.name}}", each: "{{2}}" }) {
			api.routes["/value"] = replyJson({ name: "fix/login" });
			const second = { url: "/value", each, response: { jq: `{name: (${jq})}` } };
			const chain = [second, last];
			return call({ url: `${api.url}/value`, response: { jq: ".name |= @uri" }, chain });
		}

		test("is refused", async () => {
			expect(JSON.stringify(await passedOn(variable))).toContain("may be escaped already");
			expect(used()).toEqual([]);
		});

		test.each([
			{ url: "/{{item.name}}", each: "{{2}}" },
			{ url: "/find?q={{item.name}}", each: "{{2}}" },
			{ url: "/{{item}}", each: [each ? "in/{{2.0.name}}" : "in/{{2.name}}"] },
		])("is refused in %j if @uri escapes it again", async (last) => {
			expect(JSON.stringify(await passedOn(`${variable} | @uri`, last))).toContain("@urid");
			expect(used()).toEqual([]);
		});

		test("is refused if the filter decodes it only elsewhere", async () => {
			expect(JSON.stringify(await passedOn(`(${variable} | @urid) as $label | ${variable}`))).toContain(
				"may be escaped",
			);
			expect(used()).toEqual([]);
		});

		test.each([
			["@urid", "/fix/login"],
			["@urid | @uri", "/fix%2Flogin"],
		])("is sent after %s", async (decoding, target) => {
			await passedOn(`${variable} | ${decoding}`);
			expect(targets()).toEqual([target]);
		});
	});

	test("a link that a filter passes on arrives whole as a parameter, once it is escaped again", async () => {
		const rows = { url: `${api.url}/value`, each: ["https://shop.example/a%20b"], response: { jq: "$item | @uri" } };
		api.routes["/value"] = replyJson({});
		await call({ ...rows, chain: [{ url: "/check?url={{item}}", each: "{{1}}" }] });
		expect(targets()).toEqual(["/check?url=https%3A%2F%2Fshop.example%2Fa%2520b"]);
	});

	test.each([
		['"{{item}}/\\(.name | @uri)"', "/{{item}}"],
		['{dir: "{{item}}", name: (.name | @uri)}', "/{{item.dir}}"],
	])("a %% that a later row brings into %s is not taken for an escape", async (jq, url) => {
		api.routes["/value"] = replyJson({ name: "notes" });
		const rows = { url: `${api.url}/value`, each: ["plain", "a%20b"], response: { jq } };
		expect(JSON.stringify(await call({ ...rows, chain: [{ url, each: "{{1}}" }] }))).toContain("may be escaped");
		expect(targets().join()).not.toContain("a%20b");
	});

	test("a typed field of an item is text beside an escaped one", async () => {
		const second = { url: "/{{item.project}}?label={{item.label}}", each: [{ project: "{{1}}", label: "C++" }] };
		await after("tools/cli", second, "@uri");
		expect(targets()).toEqual(["/tools%2Fcli?label=C%2B%2B"]);
	});

	test.each([
		["/{{item}}", "{{1}}/issues?state=open"],
		["/{{item.to}}", { to: "{{1}}/issues?state=open" }],
		["/{{item.to.path}}", { to: { path: "{{1}}/issues?state=open" } }],
	])("%s refuses the syntax that the item %j adds, though its value needed no escape", async (url, item) => {
		expect(JSON.stringify(await after("ada", { url, each: [item] }, "@uri"))).toContain("syntax of a URL");
		expect(used()).toEqual([]);
	});

	test("a row whose 404 was expected leaves the other rows' escapes alone", async () => {
		api.routes["/a%2Fb"] = replyJson({ name: "fix/login" });
		api.routes["/c%2Fd"] = (_request, response) => response.writeHead(404).end();
		const response = { jq: "{from: $item, name: (.name | @uri)}" };
		const rows = { url: `${api.url}/{{item}}`, each: ["c%2Fd", "a%2Fb"], expect: "true", response };
		await call({ ...rows, chain: [{ url: "/{{item.name}}", each: "{{1}}" }] });
		expect(targets().at(-1)).toBe("/fix%2Flogin");
	});

	test("a link that an item builds around an escaped value is refused as a parameter", async () => {
		const result = await after("a/b", { url: "/login?next={{item}}", each: ["/files/{{1}}"] }, "@uri");
		expect(JSON.stringify(result)).toContain("syntax of a URL");
	});

	test("a filter that reads an escaped value may escape another", async () => {
		api.routes["/value"] = replyJson({ name: "a/b" });
		const rows = { url: `${api.url}/value`, each: ["c%2Fd"], response: { jq: "select(.name != $item).name | @uri" } };
		await call({ ...rows, chain: [{ url: "/{{item}}", each: "{{1}}" }] });
		expect(targets()).toEqual(["/a%2Fb"]);
	});

	test.each([
		{ each: ["fix%2Flogin"], response: { jq: "{from: ($item | @urid), name}" } },
		{ each: ["main"], response: { jq: "{from: $item, name}" } },
		{ each: ["fix%2Flogin"], expect: ".name != $item" },
		{ each: ["fix%2Flogin"], expect: '.name != $item and .name != "{{item}}"', response: { jq: "{name}" } },
	])("a reply's text stays text after %j, which passes on no escape", async (fields) => {
		api.routes["/value"] = replyJson({ name: "a%20b" });
		const rows = { url: `${api.url}/value`, headers: pairs(["X-Branch", "{{item}}"]), ...fields };
		await call({ ...rows, chain: [{ url: "/{{item.name}}", each: "{{1}}" }] });
		expect(targets()).toEqual(["/a%2520b"]);
	});

	describe.each([
		['"/find?q=\\(@uri)"', "/find?q=a%2Fb"],
		['"/find?q=" + @uri', "/find?q=a%2Fb"],
		['"/files/" + @uri', "/files/a%2Fb"],
	])("the link %s", (jq, link) => {
		const asParameter = { url: "/login?next={{1}}" };

		test("may be the whole URL", async () => {
			await after("a/b", { url: "{{1}}" }, jq);
			expect(targets()).toEqual([link]);
		});

		test("is refused as a parameter", async () => {
			expect(await refusalAfter("a/b", asParameter, jq)).toContain("syntax of a URL");
		});

		test("arrives whole as a parameter, once | @uri is added", async () => {
			await after("a/b", asParameter, `${jq} | @uri`);
			expect(new URL(targets()[0], api.url).searchParams.get("next")).toBe(link);
		});
	});

	test.each([
		["/login?next={{1}}", '"https://shop.example/\\(@uri)"'],
		["/v1/{{1}}", '"find?q=\\(@uri)"'],
		["/files/{{1}}", '"\\(@uri)?raw"'],
		["/issues?label={{1}}", '[., "bug"] | map(@uri) | join("&label=")'],
		["/find?q=repo:{{1}}", '"\\(@uri)+is:open"'],
	])("%s refuses the syntax that %s adds", async (url, jq) => {
		expect(await refusalAfter("a b", { url }, jq)).toContain("syntax of a URL");
	});

	test("syntax that a filter adds is refused even if the value needed no escape", async () => {
		expect(await refusalAfter("README.md", { url: "/{{1}}" }, '"\\(@uri)?ref=main"')).toContain("syntax of a URL");
	});

	test("a typed escape stays in an item that also holds a value", async () => {
		await after(7, { url: "/{{item}}", each: ["fix%2Flogin/{{1}}"] });
		expect(targets()).toEqual(["/fix%2Flogin/7"]);
	});

	test("a typed escape is refused in an item whose value has a % of its own", async () => {
		const result = await after("a%20b", { url: "/{{item}}", each: ["fix%2Flogin/{{1}}"] });
		expect(JSON.stringify(result)).toContain("may be escaped already");
	});

	test("a value's own % is text in an item that has no escape", async () => {
		await after("a%20b", { url: "/{{item}}", each: ["in/{{1}}"] });
		expect(targets()).toEqual(["/in/a%2520b"]);
	});

	test("a + that a filter adds to a path is text", async () => {
		await after("a b", { url: "/{{1}}" }, '"\\(@uri)+1"');
		expect(targets()).toEqual(["/a%20b%2B1"]);
	});

	test.each(["/find?{{1}}", "/find?n=1&{{1}}&m=2"])("a name=value pair is refused in %s", async (url) => {
		expect(await refusalAfter("state=open", { url })).toContain("name=value pair");
	});

	test.each([
		["a=b", { url: "/find?q={{1}}" }, "/find?q=a%3Db"],
		["a=b", { url: "/find?{{1}}=1" }, "/find?a%3Db=1"],
		["a=b", { url: "/find", query: pairs(["q", "R&{{1}}"]) }, "/find?q=R%26a%3Db"],
		["YQ==", { url: "/find?{{1}}" }, "/find?YQ%3D%3D"],
	])("the = of %s is text in %j", async (value, second, target) => {
		await after(value, second);
		expect(targets()).toEqual([target]);
	});

	test.each([
		[undefined, "fix%2Flogin"],
		["@urid", "fix%252Flogin"],
		['."@uri"', { "@uri": "fix%2Flogin" }],
		['select(. != "bob@uri.example")', "fix%2Flogin"],
	])("any other value, as from %s, is text, though it looks escaped", async (jq, value) => {
		await after(value, { url: "/{{1}}" }, jq);
		expect(targets()).toEqual(["/fix%252Flogin"]);
	});

	test.each([
		["@uri", "/users/{{1}}"],
		['"/users/\\(@uri)"', "{{1}}"],
	])("%s does not let a value climb in %s", async (jq, url) => {
		expect(await refusalAfter("../admin", { url }, jq)).toContain("..");
	});

	test.each(["%2e%2e%2fprivate.txt", "a%2f..%2f..%2fprivate.txt", "\t../private.txt", "%2eenv"])(
		"of a file, %j cannot lead to another folder or a hidden name",
		async (value) => {
			for (const name of ["in/a/b", "in/.env", "private.txt"]) write(name, "text");
			const url = `file://${join(cwd, "in")}/{{1}}`;
			expect(await refusalAfter(value, { url })).toContain("{{1}}");
		},
	);
});

test("a value may be a whole line of cookies", async () => {
	await after("a=1; b=2", { cookies: { value: "{{1}}; c=3" } });
	expect(used()[0].headers.cookie).toBe("a=1; b=2; c=3");
});

describe("a text body that is labelled", () => {
	const ODD = 'R&D<1x "a"';

	test.each(["text/xml", "application/soap+xml; charset=utf-8"])("%s escapes a value", async (type) => {
		expect(await bodiesAfter(ODD, asText("<a>{{1}}</a>", type))).toEqual(["<a>R&amp;D&lt;1x &quot;a&quot;</a>"]);
	});

	test("XML escapes a secret", async () => {
		vi.stubEnv("PI_HTTP_KEY", "R&D<1x-password");
		await call({ url: api.url, secrets: keySecret, ...asText("<pw>{{key}}</pw>", "text/xml") });
		expect(bodies()).toEqual(["<pw>R&amp;D&lt;1x-password</pw>"]);
	});

	test("XML takes a value that is the whole body as it is", async () => {
		expect(await bodiesAfter("<a>&amp;</a>", asText("{{1}}", "text/xml"))).toEqual(["<a>&amp;</a>"]);
	});

	describe.each([
		["json", '{"a":"{{1}}"}', "application/json"],
		["form", "a={{1}}", "application/x-www-form-urlencoded"],
	])("%s", (ownType, text, type) => {
		test("takes a value that needs no escaping", async () => {
			expect(await bodiesAfter("Ada", asText(text, type))).toEqual([text.replace("{{1}}", "Ada")]);
		});

		test("refuses any other, and names the type of body to use", async () => {
			expect(await refusalAfter(ODD, asText(text, type))).toContain(`type "${ownType}"`);
		});
	});

	test("a form takes the escapes of @uri", async () => {
		const form = asText("a={{1}}", "application/x-www-form-urlencoded");
		expect(await bodiesAfter("a&b", form, "@uri")).toEqual(["a=a%26b"]);
	});

	test("a form refuses a value of which @uri escaped only a part", async () => {
		const form = asText("a={{1}}", "application/x-www-form-urlencoded");
		expect(await refusalAfter(["a&admin=1", "b"], form, ".[0] + (.[1] | @uri)")).toContain('type "form"');
	});
});

test.each(["json", "text"])("a %s body is filled beside a string of 20 MB", async (type) => {
	const text = `{"a":"{{item}}","b":"${"x".repeat(10e6)}${"\\n".repeat(5e6)}"}`;
	await call({ url: api.url, each: ["7"], headers: pairs(["Content-Type", "application/json"]), body: { type, text } });
	expect(bodies()[0] === text.replace("{{item}}", "7")).toBe(true);
});

test.each([{ response: { jq: ". == $prev" } }, { expect: ". == $prev" }])(
	"$prev in a first call, as in %j, is refused with the advice to use a chain",
	async (fields) => {
		expect((await refusal({ url: api.url, ...fields })).message).toContain("both calls in a chain");
	},
);

describe("the value of an each of replies of 1 MiB", () => {
	async function lengthOf(count, jq) {
		api.routes["/value"] = replyJson("x".repeat(2 ** 20 - 2));
		const rows = { url: `${api.url}/value?{{item}}`, each: Array(count).fill("a"), response: { jq } };
		const { last, failed, results } = await call({ ...rows, chain: [{ url: "/use", ...asJson("{{1}}") }] });
		return (last ?? failed?.[0] ?? results[1]).error?.message ?? JSON.parse(api.sentTo("/use").body).length;
	}

	test("is whole up to 32 MiB", async () => {
		expect(await lengthOf(32)).toBe(32);
	});

	test("is refused past that, with the limit and the remedy", async () => {
		expect(await lengthOf(64)).toMatch(/32 MiB.*jq filter/);
	});

	test("counts only what a filter leaves", async () => {
		expect(await lengthOf(40, "length")).toBe(40);
	});
});

describe.each([{ download: { path: "list.json" } }, { response: { mode: "discard" } }])("a call with %j", (more) => {
	async function next(second) {
		api.routes["/value"] = replyJson([1, 2]);
		return (await call({ url: `${api.url}/value`, ...more, chain: [{ url: "/use", ...second }] })).results[1];
	}

	test("is no empty list for an each", async () => {
		expect((await next(asRows)).error.message).toContain("kept no body");
	});

	test("is no empty text for a body", async () => {
		expect((await next(asText("{{1}}"))).error.message).toContain("kept no body");
	});

	test("is no null for $prev", async () => {
		expect((await next({ response: { jq: "$prev | length" } })).body.jqError).toContain("kept no body");
	});
});

test("a body that is shown as base64 is not sent on as its text", async () => {
	const chain = [{ url: `${api.url}/use`, ...asJson({ content: "{{1}}" }) }];
	const { results } = await call({ url: `file://${write("a.md", "hello")}`, response: { mode: "base64" }, chain });
	expect([results[1].error?.message, bodies()]).toEqual([expect.stringContaining('encoding "base64"'), []]);
});

test.each([
	['{"a":1}\n{"a":NaN}\n', JSON_LINES],
	['[{"a":1},{"a":', "application/json"],
	["data: 1\n\ndata: 2\n\n", "text/event-stream"],
])("the records %j, as %s, are not sent as one item of text", async (text, type) => {
	expect(await refusalAfter(reply(text, type), asRows)).toContain("jq filter");
});

test("a value is escaped as a parameter after a URL that brings its own query", async () => {
	await after("/use?id=1", { url: "{{1}}&name={{item}}", each: ["/R&D+1#2"] });
	expect(targets()).toEqual(["/use?id=1&name=%2FR%26D%2B1%232"]);
});

test("a $prev that jq has no room for is refused, with the limit", async () => {
	const { body } = await after("x".repeat(1_100_000), { response: { jq: "$prev | length" } });
	expect(body.jqError).toContain("1 MB");
});

describe("a secret's placeholder in a typed item", () => {
	const setting = (password, more) => ({
		url: `${api.url}/use`,
		each: [{ password: "first" }, { password }],
		...asJson("{{item}}"),
		...more,
	});
	const declaring = { session: "app", secrets: keySecret };

	beforeEach(() => {
		vi.stubEnv("PI_HTTP_KEY", "the-value-of-the-key");
	});

	test.each([
		["{{key}}", declaring],
		["{{PI_HTTP_KEY}}", {}],
	])("such as %s is refused before any row, and not sent as text", async (password, more) => {
		expect((await refusal(setting(password, more))).message).toContain("an item cannot hold");
		expect(bodies()).toEqual([]);
	});

	test.each([
		["\\{{key}}", "{{key}}"],
		["{{name}}", "{{name}}"],
	])("is unlike %s, which is text", async (typed, password) => {
		await call(setting(typed, declaring));
		expect(JSON.parse(bodies()[1])).toEqual({ password });
	});
});

test.each([
	["json", '{"a":"{{key}}"}', "application/json"],
	["form", "a={{key}}", "application/x-www-form-urlencoded"],
])("a secret that would break a text body labelled %s is refused", async (ownType, text, type) => {
	vi.stubEnv("PI_HTTP_KEY", 'R&D "password"');
	expect((await refusal({ url: api.url, secrets: keySecret, ...asText(text, type) })).message).toContain(
		`type "${ownType}"`,
	);
});

test("a file of JSON Lines with one record is a list of one", async () => {
	await call({ url: `file://${write("a.jsonl", '{"a":1}\n')}`, chain: [{ url: api.url, ...asJson("{{1}}") }] });
	expect(bodies()).toEqual(['[{"a":1}]']);
});

test.each([
	[["a"], ".[0]", "[1]"],
	[["a", "b"], ".[]", "[1,2,1,2]"],
	[["a", "b"], ".", "[[1,2],[1,2]]"],
])("the value of the rows %j with the filter %s is %s", async (each, jq, value) => {
	api.routes["/value"] = replyJson([1, 2]);
	await call({ url: `${api.url}/value`, each, response: { jq }, chain: [{ url: "/use", ...asJson("{{1}}") }] });
	expect(bodies()).toEqual([value]);
});
