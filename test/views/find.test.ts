import * as fc from "fast-check";
import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { describe, expect, test, vi } from "vitest";
import { reply, serve, startServer } from "../../test-server.ts";
import { call, cwd, output, read, refusal, write } from "../support/harness.ts";
import { linkOver, pdfFrom, pdfOf, textAt } from "../support/pdf.ts";
import { runCommand } from "../support/pi.ts";
import { docsPage, userList } from "../support/samples.ts";

const found = async (response, ...answer) => (await call({ url: await serve(...answer), response })).body;
const log = `${Array.from({ length: 40 }, (_, n) => `${[0, 3, 4, 20, 25, 39].includes(n) ? "ERROR" : "info"} ${n}`).join("\n")}\n`;

test.each([0, 1, 2, 5])("gives what grep -n gives with %i lines of context", async (context) => {
	const flags = context > 0 ? [`-C${context}`] : [];
	const { stdout } = await runCommand("grep", ["-ni", ...flags, "error", write("log", log)], { cwd });
	for (const text of [log, log.replaceAll("\n", "\r\n"), log.replaceAll("\n", "\r")])
		expect(await found({ find: "error", context }, text)).toMatchObject({ content: stdout.trimEnd(), matches: 6 });
});

test("says that nothing matches", async () => {
	expect(await found({ find: "fatal" }, log)).toEqual({ matches: 0 });
});

test("counts every match, and shows at most 8 KB", async () => {
	const body = await found({ find: "é" }, "a line with é\n".repeat(100_000));
	expect([body.matches, body.captureTruncated, Buffer.byteLength(body.content) <= 8000]).toEqual([100_000, true, true]);
});

test("cuts a long line around each match", async () => {
	const { content } = await found({ find: "user (70|900)\\b" }, userList(1000));
	expect(content).toMatch(/^1:….{100,200}"user 70".{100,200}….{100,200}"user 900".{100,200}…$/);
});

test.each([
	["that matches", "word"],
	["after the match", "^TERM"],
])("gives a paragraph of Markdown whole %s", async (_title, find) => {
	const paragraph = `${"word ".repeat(160)}end`;
	const { content } = await found({ mode: "markdown", find }, `<p>TERM<p>${paragraph}`, "text/html");
	expect(content).toContain(paragraph);
});

test("gives the rest of a long line to a pattern that asks for it", async () => {
	const rest = `needle ${"word ".repeat(160)}end`;
	expect((await found({ find: "needle.*" }, `${"hay ".repeat(500)}${rest}`)).content).toContain(rest);
});

test("says when a long line has more matches than are shown", async () => {
	const body = await found({ find: "文" }, "文".repeat(100_000));
	expect([body.captureTruncated, body.content.length > 1000]).toEqual([true, true]);
});

test("gives the heading above in Markdown", async () => {
	const { content } = await found(
		{ mode: "markdown", find: "^\\| limit \\| 7 ", context: 0 },
		docsPage(20),
		"text/html",
	);
	expect(content).toMatch(/^\d+-## Part 7\n\d+:\| limit \| 7 \|$/);
});

test("runs on a filter's output", async () => {
	expect((await found({ jq: ".[].email", find: "u7@", context: 0 }, userList(20))).content).toBe('8:"u7@example.test"');
});

test("runs on a saved body", async () => {
	const { path } = await found({}, `${"line\n".repeat(20_000)}the end`);
	expect((await call({ url: `file://${path}`, response: { find: "END$", context: 0 } })).body.content).toBe(
		"20001:the end",
	);
});

test.each([404, 500])("runs on a %i", async (status) => {
	expect(await found({ find: "error 20", context: 0 }, log, {}, status)).toEqual({
		matches: 1,
		content: "21:ERROR 20",
	});
});

test("runs on the Markdown of an error's page", async () => {
	const page = "<h1>Server error</h1><p>Cause: no table users";
	expect((await found({ mode: "markdown", find: "^cause" }, page, "text/html", 500)).matches).toBe(1);
});

test("that fails on a body over 2 KB gives a preview and a path", async () => {
	const text = `${"a".repeat(60)}b\n`.repeat(300);
	const { body, resultFile } = await call({ url: await serve(text), response: { find: "(a+)+$" }, timeoutMs: 1500 });
	expect(body).toMatchObject({ findError: expect.any(String), preview: expect.stringMatching(/^a+b/) });
	expect([body.content, resultFile, read(body.path)]).toEqual([undefined, undefined, text]);
});

test("keeps the source of a POST", async () => {
	const { body } = await call({ url: await serve(log), method: "POST", response: { find: "fatal" } });
	expect(read(body.sourcePath)).toBe(log);
});

test.each([
	["is on bytes", "x", Buffer.from([0, 1]), 200, /binary/],
	["never ends", "(a+)+$", `${"a".repeat(60)}b`, 200, /timeoutMs/],
])("that %s gives the body and the reason", async (_title, find, text, status, reason) => {
	const { body } = await call({ url: await serve(text, {}, status), response: { find }, timeoutMs: 1500 });
	expect([body.findError, Buffer.from(body.content, body.encoding)]).toEqual([
		expect.stringMatching(reason),
		Buffer.from(text),
	]);
});

test.each(["getenv(", "[[:digit:]]+", "\\p{L}"])("%s is refused before sending", async (find) => {
	expect((await refusal({ url: await serve(""), response: { find } })).issues[0].path).toBe("response.find");
});

test("finds a fact in a page of 700 KB for under 200 tokens", async () => {
	const args = {
		url: await serve(docsPage(1200), "text/html"),
		response: { mode: "markdown", find: "limit \\| 777 " },
	};
	const [{ text }] = (await output(args)).content;
	expect([text.includes("## Part 777"), countTokens(JSON.stringify(args) + text) < 200]).toEqual([true, true]);
});

test("does not cut a secret URL apart", async () => {
	const hook = `https://hooks.test/services/${"T0/".repeat(30)}hidden-part-of-the-path`;
	vi.stubEnv("PI_HTTP_KEY", hook);
	const text = JSON.stringify({ start: "x ".repeat(300), hook, note: `${"y ".repeat(40)}needle` });
	const args = {
		url: `${await serve(text)}/{{k}}`,
		secrets: [{ name: "k", env: "PI_HTTP_KEY" }],
		response: { find: "needle" },
	};
	expect((await call(args)).body.content).toMatch(/^1:…\{\{k\}\}","note/);
});

test.each(["Sommergrün7", "open sesame", 'a"b<c>,def'])(
	"does not cut the password %s apart anywhere",
	async (password) => {
		vi.stubEnv("PI_HTTP_KEY", password);
		const sides = [" ", "-"].flatMap((filler) =>
			Array.from({ length: 14 }, (_, shift) => filler.repeat((filler === " " ? 128 : 168) + shift)),
		);
		const far = " .".repeat(200);
		for (const side of sides) {
			const url = `${await serve(`${far} ${password}${side}needle${side}${password} ${far}`)}/{{k}}`;
			const { body } = await call({ url, secrets: [{ name: "k", env: "PI_HTTP_KEY" }], response: { find: "needle" } });
			expect(body.content.replace(/\{\{k\}\}|[ .…-]/g, "")).toBe("1:needle");
		}
	},
);

test("goes on to later matches after one whose context was shortened", async () => {
	const body = await found({ find: "ERROR", context: 100 }, `${`${"x".repeat(55)}\n`.repeat(100)}ERROR one\nERROR two`);
	expect(body.content).toMatch(/101:ERROR one\n102:ERROR two$/);
});

test("shows the match, however much context is asked for", async () => {
	const { content, captureTruncated } = await found(
		{ find: "needle", context: 90 },
		`${`${"x".repeat(300)}\n`.repeat(99)}needle`,
	);
	expect([content.endsWith("\n100:needle"), captureTruncated]).toEqual([true, true]);
});

test("says why a pattern in grep's basic syntax may have found nothing", async () => {
	expect((await found({ find: "foo\\|bar" }, "foo")).notice).toContain("write | for or");
});

test("does not split a secret at a CR", async () => {
	vi.stubEnv("PI_HTTP_KEY", "open\rsesame");
	const url = `${await serve("one\rneedle open\rsesame\rthree")}/{{k}}`;
	const { body } = await call({ url, secrets: [{ name: "k", env: "PI_HTTP_KEY" }], response: { find: "needle" } });
	expect(body.content).toBe("1-one\n2:needle {{k}}\n3-three");
});

describe("counts", () => {
	test.each([
		["eight on one line", "hit", "hit ".repeat(8), 8],
		["each line that ends in CR", "^a$", "a\ra\rb\r", 2],
		["a whole line once", ".*", "a\n\nb\n", 3],
		["an empty match once a line", "x*", "abc\naxbx", 3],
		["empty lines", "^$", "a\r\n\r\nb\r\n", 1],
		["no match of a class across lines", "a[^x]*b", "a\nb", 0],
		["no match after a wide gap", "a +b", `a${" ".repeat(70)}c`, 0],
		["nothing in an empty body", "^", "", 0],
		["only dashes for a dash alone", "—", "a - b — c", 1],
	])("%s", async (_title, find, text, matches) => {
		expect((await found({ find }, text)).matches).toBe(matches);
	});

	test("a match once, when it is both written and visible", async () => {
		const text = "**a** rate limit, [rate limit](/x), rate *limit*, rate\nlimit";
		expect((await found({ find: "rate limit" }, text, "text/markdown")).matches).toBe(4);
	});
});

describe("finds what a reader sees", () => {
	test.each([
		["List<String>", "<p>A List&lt;String&gt; here"],
		["items\\[0\\]", "<p>Take items[0](now)"],
		["rate limit", "<p>The <b>rate</b> limit"],
		["rate limit", '<p>The rate <a href="/a_(b)">limit</a>'],
		["call a\\*b now", "<p>call <code>a*b</code> <del>now</del>"],
		["press gear then", '<p>press <img src="/g.png" alt="gear"> then'],
		["press then", '<p>press <img src="/g.png" alt="gear"> then'],
		["10 kg of sugar", "<p>10&nbsp;kg of su&shy;g&#8203;ar"],
		["one two", "<p>one<br>two"],
		["limit 7", "<table><tr><th>a<th>b<tr><td>limit<td>7</table>"],
		["\\*\\*rate\\*\\*", "<p>The <b>rate</b> limit"],
		["/docs/limits", '<p>The <a href="/docs/limits">limit</a>'],
	])("%s in the Markdown of %s", async (find, page) => {
		const { matches, notice } = await found({ mode: "markdown", find }, page, "text/html");
		expect([matches, notice]).toEqual([1, undefined]);
	});

	test.each([
		["a wrapped line", "> a wrapped\n> line", "text/markdown"],
		["a snake_case name", "a __snake_case__ _name_", "text/markdown"],
		["2 \\* 3 is six", "2 * 3 is **six**", "text/markdown"],
		["the guide says", "the [guide][1] says", "text/markdown"],
		["a b c d", "**a *b* c** d", "text/markdown"],
		["use `x` here", "use `` `x` `` here", "text/markdown"],
		["R&D team", "R&amp;D <kbd>team</kbd>", "text/markdown"],
		["café & bar", "<p>caf&eacute; &amp;\n   <b>bar</b>", "text/html"],
		["AT&T", "<a>AT&amp;T</a>", "application/xml"],
		["office", "oﬃce", "text/plain"],
		['don\'t say "1-2"', "don’t say “1–2”", "text/plain"],
		["don’t wait…", "don't wait...", "text/plain"],
		["café", "cafe\u0301", "text/plain"],
		["cafe\u0301", "café", "text/plain"],
		["error: disk", "\x1b[31merror\x1b[0m: disk", "text/plain"],
		["café/bar", '"caf\\u00e9\\/bar"', "application/json"],
	])("%s in %j", async (find, text, type) => {
		const { matches, notice } = await found({ find }, text, `${type}; charset=utf-8`);
		expect([matches, notice]).toEqual([1, undefined]);
	});

	test("and shows each line of the match as it is written", async () => {
		const { content } = await found(
			{ find: "rate limit", context: 0 },
			"# A\n\nthe **rate**\nlimit\nend",
			"text/markdown",
		);
		expect(content).toBe("1-# A\n3:the **rate**\n4:limit");
	});

	test("and cuts a long paragraph around it", async () => {
		const text = `${"[word](/a/long/target) ".repeat(200)}the **rate** limit ${"word ".repeat(200)}`;
		const { content } = await found({ find: "rate limit" }, text, "text/markdown");
		expect(content).toMatch(/^1:….{100,200}\*\*rate\*\* limit.{100,200}…$/);
	});

	test("across the lines of plain text only if nothing else matches, and says so", async () => {
		expect(await found({ find: "rate limit", context: 0 }, "the rate\n   limit")).toEqual({
			matches: 1,
			content: "1:the rate\n2:   limit",
			notice: expect.stringContaining("No exact match"),
		});
		expect((await found({ find: "rate limit" }, "rate\nlimit\nrate limit")).matches).toBe(1);
	});

	test.each(["[", "](", "[a](", "[a](<", "*a ", "`` ` ", "<a ", " ", " |", "\n", "\n> ", "a\u0301"])(
		"after 200,000 of %j, within the time limit",
		async (piece) => {
			const text = `${piece.repeat(200_000)}\n\nrate **limit**`;
			expect((await found({ find: "rate limit" }, text, "text/markdown; charset=utf-8")).matches).toBe(1);
		},
	);

	test("for any phrase of a generated page", async () => {
		const words = String.raw`rate limit a 7 2*3 * ** _ snake_case __init__ List<String> items[0] [x](y) ! <b> &amp; R&D
			C:\dir \ \* ~ ~~ ${"` `x`"} | # - 1. > (so) end. café 文字 it's`.split(/\s+/);
		const tags = ["", "", "b", "i", "del", "code", "span", "a"];
		const piece = fc.record({
			text: fc.array(fc.constantFrom(...words), { minLength: 1, maxLength: 2 }).map((some) => some.join(" ")),
			wrappers: fc.uniqueArray(fc.constantFrom(...tags), { maxLength: 2 }),
			gap: fc.constantFrom(" ", " ", "\n", "&nbsp;", " &#8203;", "<br>", ""),
		});
		const blocks = ["<p>", "<h2>", "<ul><li>", "<blockquote>", "<table><tr><th>h<th>i<tr><td>c<td>"];
		const htmlOf = ({ text, wrappers, gap }, at) =>
			wrappers
				.filter(Boolean)
				.reduce(
					(inner, tag) => `<${tag}${tag === "a" ? ` href="/to_(${at})"` : ""}>${inner}</${tag}>`,
					text.replaceAll("&", "&amp;").replaceAll("<", "&lt;"),
				) + gap;
		let page = "";
		const { url } = await startServer((request, response) =>
			reply(page, "text/html; charset=utf-8")(request, response),
		);
		const pieces = fc.array(piece, { minLength: 2, maxLength: 6 });
		await fc.assert(
			fc.asyncProperty(fc.constantFrom(...blocks), pieces, fc.nat(), async (block, all, start) => {
				page = block + all.map(htmlOf).join("");
				const visible = all.map(({ text, gap }) => text + (gap && " ")).join("");
				const shown = visible.trim().split(" ");
				const phrase = shown.slice(start % shown.length).slice(0, 4);
				const find = phrase
					.join(" ")
					.replace(/[\\^$.*+?()[\]{}]/g, "\\$&")
					.replaceAll("|", "[|]");
				const { body } = await call({ url, response: { mode: "markdown", find } });
				expect(body.matches, `${find} in ${page}`).toBeGreaterThan(0);
			}),
			{ seed: 7, numRuns: 300 },
		);
	});
});

describe("in a PDF", () => {
	const pdf = pdfOf(["An inter-\nnational and well-\nknown rate\nlimit of *p and q*\n# of items"]);
	const inPdf = (find, bytes = pdf) => found({ mode: "markdown", find, context: 0 }, bytes, "application/pdf");

	test.each([
		["international", "2:An inter-\n3:national and well-"],
		["well-known", "3:national and well-\n4:known rate"],
		["rate limit", "4:known rate\n5:limit of *p and q*"],
		["rate.limit of \\*p", "4:known rate\n5:limit of *p and q*"],
		["q\\* # of", "5:limit of *p and q*\n6:\\# of items"],
	])("finds %s", async (find, lines) => {
		expect(await inPdf(find)).toEqual({ matches: 1, content: `1-# Page 1\n${lines}` });
	});

	test.each(["international and well-known", "known.*limit"])("finds %s loosely, and says so", async (find) => {
		expect(await inPdf(find)).toMatchObject({ matches: 1, notice: expect.stringContaining("No exact match") });
	});

	test("keeps .* to one line when that matches", async () => {
		expect((await inPdf("known.*")).content).toBe("1-# Page 1\n4:known rate");
	});

	test.each(["the guide now", "example.test/g"])("finds %s at a link", async (find) => {
		const entries = `/Annots [${linkOver(115, 700, 30, "https://example.test/g")}]`;
		const linked = pdfFrom([{ content: textAt(72, 700, "See the guide now"), entries }]);
		expect((await inPdf(find, linked)).matches).toBe(1);
	});

	test("finds a split word in the saved text too", async () => {
		const long = pdfOf([...Array(30).fill(`${"word ".repeat(15)}\n`.repeat(40)), "inter-\nnational"]);
		const { path } = await found({ mode: "markdown" }, long, "application/pdf");
		expect((await call({ url: `file://${path}`, response: { find: "international" } })).body.matches).toBe(1);
	});
});

test.each([
	["List<String>", "A List\\<String\\> here"],
	["items\\[0\\]", "Take items\\[0\\] now"],
])("finds %s through the escapes of a server's own Markdown", async (find, text) => {
	const { matches, notice } = await found({ mode: "markdown", find }, text, "text/markdown");
	expect([matches, notice]).toEqual([1, undefined]);
});

test("runs on a redirect that is not followed", async () => {
	const url = await serve("Moved to the archive", { location: "/next" }, 302);
	expect((await call({ url, redirect: { mode: "manual" }, response: { find: "archive" } })).body.matches).toBe(1);
});

test.each([
	["CO2", "<p>Tons of CO<sub>2</sub> a year"],
	["H2O", "<p>Add H<sub>2</sub>O"],
	["1st May", "<p>Due on 1<sup>st</sup> May"],
	["Acme® Pro", "<p>Acme<sup>®</sup> Pro"],
	["TTL value", '<p>Set the <abbr title="Time to live">TTL</abbr> value'],
	["Monday at noon", '<p>By <time datetime="2020-01-06">Monday</time> at noon'],
	["東京都", "<p><ruby>東京<rt>とうきょう</rt></ruby>都"],
])("finds %s through what Markdown adds to %s", async (find, page) => {
	expect((await found({ mode: "markdown", find }, page, "text/html; charset=utf-8")).matches).toBe(1);
});

test("does not silently miss an option that Markdown leaves out of a long list", async () => {
	const page = `<select name=s>${Array.from({ length: 200 }, (_, n) => `<option>Land ${n}`).join("")}</select>`;
	expect(await found({ mode: "markdown", find: "Land 150" }, page, "text/html")).not.toEqual({ matches: 0 });
});
