import { describe, expect, test } from "vitest";
import { toMarkdown } from "../../views/markdown/convert.ts";
import { outlineOf } from "../../views/markdown/outline.ts";
import { docsPage } from "../support/samples.ts";

const PAGE = "https://site.test/docs/en/page";
const convert = (html, fragment = undefined) => toMarkdown(html, PAGE, fragment);
const markdownOf = (html, fragment = undefined) => convert(html, fragment).markdown;
/** A test for each `[behaviour, html, markdown]`. */
const converts = (cases) => test.each(cases)("%s", (_title, html, expected) => expect(markdownOf(html)).toBe(expected));
const fenced = (code, language = "") => `\`\`\`${language}\n${code}\n\`\`\``;

describe("text", () => {
	test("keeps headings, links, code and tables, and not scripts or styles", () => {
		expect(convert(docsPage(1))).toEqual({
			markdown: [
				"# Café",
				"## Part 0",
				"The [`item0()`](/docs/api/item0.html) call returns a value, and never blocks its caller.",
				fenced("total = item0(2)"),
				"| Name | Default |\n|-|-|\n| limit | 0 |",
			].join("\n\n"),
			notices: [],
		});
	});

	converts([
		["takes no markup from an attribute", '<div data-t="<a href=x><img src=y>" title="z">hello</div>', "hello"],
		["has no emphasis in a signature", "<dl><dt>f(<em>**kw</em>)<dd>a <em>b</em></dl>", "f(**kw)\n\na *b*"],
		["leaves underscores for a search", "<p>__init__ {{my_token}}", "__init__ {{my_token}}"],
		["keeps text that looks like markup", "<p># a &lt;b&gt; &amp;amp;", "\\# a \\<b> \\&amp;"],
		["keeps blocks in an item apart", "<ul><li><div>1</div><div>2</div>3</ul>", "- 1\n\n  2\n\n  3"],
		["ends an item that has an open paragraph", "<ul><li><p>a<li><p>b</ul>", "- a\n- b"],
		["nests a list that stands between items", "<ul><li>a</li><ul><li>b</ul></ul>", "- a\n  - b"],
		["numbers items as the page does", "<ol start=3><li>a<li>b<li value=9>c</ol>", "3. a\n4. b\n\n9. c"],
		["carries emphasis over blocks", "<b><p>a</p><p>b</p></b>", "**a**\n\n**b**"],
		["keeps deleted text apart", "<s>10</s>8", "~~10~~8"],
		["shows closed details and tabs", "<details><summary>a</summary><p hidden>b</details>", "a\n\nb"],
		["shows a diagram's labels", "<svg><style>a{}</style><path/><text>a</text><text>b</text></svg>", "a b"],
		["shows a title that says more", "<title>Sign-in failed</title><h1>Site</h1>", "Sign-in failed\n\n# Site"],
		["shows a title once", "<title>Site</title><h1>Site</h1>", "# Site"],
		["reads CRLF", "<pre>a\r\nb</pre>", fenced("a\nb")],
	]);

	test("wraps a line over 10,000 characters, and says so", () => {
		expect(convert(`<p>${"word ".repeat(2500)}end`)).toEqual({
			markdown: `${"word ".repeat(2000)}\n${"word ".repeat(500)}end`,
			notices: ["Lines over 10,000 characters are wrapped."],
		});
	});

	test("that is absent is an error", () => {
		expect(() => convert("<html><body> </body></html>")).toThrow("the page has no text");
	});
});

describe("escaping", () => {
	const asText = (text) => markdownOf(text.replaceAll("&", "&amp;").replaceAll("<", "&lt;"));

	test.each([
		"List<String> and Map<K, V>",
		"items[0] and a[i][j]",
		"snake_case and __init__",
		"f(*args, **kwargs)",
		"2 * 3 * 4, or *.txt",
		"C:\\dir and \\d+",
		"~/a and ~/b",
		"a | b, R&D, #1 and `quote'",
		"-1 is negative",
	])("leaves %s as it reads", (text) => expect(asText(text)).toBe(text));

	test.each([
		["2*3*4", "2\\*3\\*4"],
		["a[0](x)", "a[0\\](x)"],
		["`a` ~~b~~", "\\`a\\` \\~\\~b\\~\\~"],
		["a\\.b", "a\\\\.b"],
		["- 5 degrees", "\\- 5 degrees"],
		["> 5", "\\> 5"],
		["```", "\\`\\`\\`"],
		["a<br>b", "a\\<br>b"],
	])("protects %s", (text, expected) => expect(asText(text)).toBe(expected));

	converts([
		["sees across elements", "<span>*</span>a<span>*</span>", "\\*a\\*"],
		["keeps a star out of emphasis", "<b>a</b>*", "**a**\\*"],
		["keeps a link from becoming an image", 'Go!<a href="/a">b]</a>', "Go\\![b\\]](/a)"],
		["covers the line after a break", "a<br>===", "a  \n\\==="],
		["keeps two lines from becoming a table", "a|b<br>|-|-", "a|b  \n\\|-|-"],
		["keeps a number in its paragraph", "1. a<br>2. b", "1. a  \n2\\. b"],
		["takes no bold underscore for a rule", "<b>_</b>", "**_**"],
		["keeps a heading's last sign", "<h1>Press #</h1>", "# Press \\#"],
		["encodes what would end a target", '<a href="/a_(b)">x</a> <a href="/c)">y</a>', "[x](/a_(b)) [y](/c%29)"],
		["outnumbers the backticks in code", "<code>`a</code><pre>```</pre>", "`` `a ``\n\n````\n```\n````"],
		[
			"is not needed for nested blocks",
			"<blockquote><ul><li>a<pre>b\n\nc</pre></ul>",
			"> - a\n>\n>   ```\n>   b\n>\n>   c\n>   ```",
		],
	]);
});

describe("what only a style says", () => {
	const struck = 'style="color:red; text-decoration: line-through"';

	converts([
		["strikes text out", `<span ${struck}>45</span> 30`, "~~45~~ 30"],
		[
			"strikes by a utility class",
			'<b class="line-through">45</b> <b class="hover:line-through">30</b>',
			"~~**45**~~ **30**",
		],
		[
			"strikes only a child for >",
			"<style>p > b { text-decoration: line-through }</style><p><b>45</b> <span><b>30</b></span>",
			"~~**45**~~ **30**",
		],
		[
			"strikes by the page's style sheet",
			"<style>/* { */ .sale .old, #a { text-decoration: line-through }</style><p class=sale><span class=old>45</span><p class=old>30",
			"~~45~~\n\n30",
		],
		[
			"does not strike by a rule that may not apply",
			"<style>@media print { p { text-decoration: line-through } } p:hover { text-decoration: line-through }</style><p>a",
			"a",
		],
		[
			"does not strike where a narrower rule undoes it",
			"<style>.p { text-decoration: line-through } .p.now, b { text-decoration: none }</style><b class=p>45</b> <span class='p now'>30</span>",
			"~~**45**~~ 30",
		],
		[
			"strikes a diff's removed line",
			'<pre><span class="line diff remove">a=1</span>\n<span class="line diff add">a=2</span></pre>',
			fenced("~~a=1~~\na=2"),
		],
		...[".p.b { text-decoration-color: red }", ".p-x { text-decoration: none }"].map((rule) => [
			`still strikes beside ${rule}`,
			`<style>.p { TEXT-DECORATION: line-through } ${rule}</style><span class="p b p-x">45</span>`,
			"~~45~~",
		]),
		["does not strike a page about deletion", '<section class="account deletion">a</section>', "a"],
		["hides by a utility class", '<p class="x d-none">a<p class="hidden">b', "(hidden: a)\n\n(hidden: b)"],
		[
			"does not hide what a wide screen shows",
			'<p class="d-none d-md-block">a<p class="hidden md:flex">b<p class="overflow-hidden">c<p class="hidden lg:!contents">d',
			"a\n\nb\n\nc\n\nd",
		],
		["does not hide a checkbox that its label draws", "<input type=checkbox class=hidden checked>a", "[x] a"],
		["does not hide what a style shows again", '<p hidden style="display:block">a', "a"],
		["strikes a row", `<table><tr><th>a<tr ${struck}><td>1</table>`, "| a |\n|-|\n| ~~1~~ |"],
		["hides a group of rows", "<table><tr><th>a<tbody hidden><tr><td>1</table>", "| a |\n|-|\n| (hidden: 1) |"],
		["does not mark a part that React streams", '<div hidden id="S:0">a</div>', "a"],
		["strikes a part of a span of code", "<code>f(<s>a</s>)</code>", "`f(`~~`a`~~`)`"],
		["strikes in code", "<pre>x = <del>1</del><ins>2</ins></pre>", fenced("x = ~~1~~2")],
		["strikes a link in code", `<pre>x = <a ${struck}>1</a></pre>`, fenced("x = ~~1~~")],
		[
			"strikes a highlighted word by a style sheet that comes after it",
			"<div><pre>a <span class=old>b</span></pre></div><style>div pre .old { text-decoration: line-through }</style>",
			fenced("a ~~b~~"),
		],
		["adds no space to code in a grid", '<pre class="grid"><b>a</b><b>b</b></pre>', fenced("ab")],
		["strikes a block of code", "<del><pre>a</pre></del>", `~~the code below~~\n\n${fenced("a")}`],
		[
			"marks hidden text",
			'<p hidden>Failed</p>7<span style="display: none">007</span>',
			"(hidden: Failed)\n\n7 (hidden: 007)",
		],
		["marks a closed dialog", "<dialog>a</dialog><dialog open>b</dialog>", "(hidden: a)\n\nb"],
		["does not mark a tab or a whole page", "<div role=tabpanel hidden>a</div><main hidden>b</main>", "a\n\nb"],
		["parts words by display", '1<span style="display:block">2</span>3', "1 2 3"],
		["parts the items of a flex box", '<p class="flex"><span>1</span><span>2</span>', "1 2"],
		["raises a power", '10<span style="vertical-align: super">6</span>', "10^6"],
		["letters a list", '<ol style="list-style-type: upper-alpha" start=26><li>a<li>b</ol>', "Z. a\nAA. b"],
	]);
});

describe("what only an attribute says", () => {
	test.each([
		['<i class="fa fa-check" aria-label="Yes"></i>', "Yes"],
		['<span title="No"><svg><path/></svg></span>', "No"],
		['<i aria-hidden="true" title="Yes"></i>', "Yes"],
		['<button aria-label="Edit"><svg></svg></button>', "Edit"],
		['<span role="img" aria-label="3 of 5">★★★★★</span>', "★★★★★ (3 of 5)"],
		['<img alt="" title="Yes" src="/y.png">', "![Yes](/y.png)"],
		['<i class="fa-solid fa-xmark"></i>', "[icon xmark]"],
		["<svg><path/></svg>", "[icon]"],
		['<img alt="" src="/cross.png">', "![image](/cross.png)"],
	])("fills the cell of %s", (icon, text) => {
		expect(markdownOf(`<table><tr><th>a<tr><td>${icon}</table>`)).toBe(`| a |\n|-|\n| ${text} |`);
	});

	converts([
		["is not a button's icon in the text", 'a <button aria-label="Copy"><i title="Copy"></i></button>', "a"],
		[
			"gives the icon that says whether an item is included",
			'<ul><li><i class="fa fa-check"></i> API<li><svg class="lucide lucide-circle-x"></svg> SSO<li><i class="fa fa-user"></i> Seats</ul>',
			"- [icon check] API\n- [icon x] SSO\n- Seats",
		],
		["takes no logo for a cross", 'Follow <i class="fa-brands fa-x-twitter"></i>', "Follow"],
		["does not tick a box by its class", "<input type=checkbox class=icon-check name=a>", '[checkbox a="on"]'],
		["is not the cross that closes a box", 'a <button><i class="fa fa-times"></i></button>', "a"],
		["spells an abbreviation out once", '<abbr title="Time to live">TTL</abbr> '.repeat(2), "TTL (Time to live) TTL"],
		["dates a time", '<time datetime="2020-01-02">Monday</time>', "Monday (2020-01-02)"],
		[
			"gives progress",
			"<progress value=7 max=10></progress> <div role=slider aria-valuenow=5></div>",
			"[progress 7 of 10]\n\n[slider 5 of 100]",
		],
		["ticks a box", "<span role=switch aria-checked=true></span>Sync", "[x] Sync"],
		[
			"gives a control's state",
			"<button disabled>Buy</button><a role=tab aria-selected=true>A</a>",
			"Buy (disabled) A (selected)",
		],
		["disables a set of fields", "<fieldset disabled><input name=a readonly></fieldset>", "[text a readonly disabled]"],
		["counts down in numerals", "<ol reversed type=i start=5><li>a<li>b</ol>", "v. a\niv. b"],
	]);
});

describe("a link", () => {
	converts([
		["within the origin is a path", '<a title="t" href="../a?b=1&amp;utm_x=2#c">x</a>', "[x](/docs/a?b=1&utm_x=2#c)"],
		["to another origin is whole", '<a href="//site.test:8/a">x</a>', "[x](https://site.test:8/a)"],
		["to a host alone is no file's name", '<a href="//b.test">x</a>', "[x](https://b.test/)"],
		["whose path would read as a host is whole", '<a href="/.//a">x</a>', "[x](https://site.test//a)"],
		["follows a base element", '<!-- <base href="/no/"> --><base href="/b/"><a href="x">y</a>', "[y](/b/x)"],
		["follows a base elsewhere", '<base href="https://cdn.test/"><a href="#x">y</a>', "[y](https://cdn.test/#x)"],
		["adds no space to the text that it touches", 'List&lt;<a href="/t">T</a>&gt;', "List<[T](/t)>"],
		["within the page is its text", '<a href="#a">x</a> <a href="page#b">y</a>', "x y"],
		["to a script's route stays", '<a href="#/users">x</a>', "[x](#/users)"],
		["to a script is its text", '<a href="javascript:go()">x</a>', "x"],
		["that spells its URL is given once", '<a href="https://b.test/a_b">https://b.test/a_b</a>', "https://b.test/a_b"],
		["that is a permalink is noise", '<h2>A<a href="#a">¶</a></h2>', "## A"],
		["with no text has its label", '<a href="/a" aria-label="Next"><i></i></a>', "[Next](/a)"],
		["around code follows it", '<a href="/a"><pre>x</pre></a>', `${fenced("x")}\n\n[link](/a)`],
		["has no bar to end a cell", '<a href="/a?b|c">x</a>', "[x](/a?b%7Cc)"],
		["around blocks is given once", '<a href="/a"><h2>T</h2><p>d</p></a>', "## [T](/a)\n\nd"],
		["keeps a redacted secret", '<a href="/k/{{token}}">x</a>', "[x](/k/{{token}})"],
		["on an image stays", '<a href="a.zip"><img alt="" src="/i.png"></a>', "[![image](/i.png)](/docs/en/a.zip)"],
		["stands for a frame", '<iframe src="/inner" title="Map"><p>no</p></iframe>', "[iframe: Map](/inner)"],
		["stands for a video", '<video><source src="/a.mp4"></video>', "[video](/a.mp4)"],
		[
			"is repeated once its text has led elsewhere",
			'<a href="/1">get</a> <a href="/2">get</a> <a href="/1">get</a>',
			"[get](/1) [get](/2) [get](/1)",
		],
		[
			"from a name to its entry is text once the document is linked",
			'<a href="/m#m.f"><code>f()</code></a> <a href="/m#m.g"><code>g()</code></a> <a href="/m#usage"><code>h</code></a>',
			"[`f()`](/m#m.f) `g()` [`h`](/m#usage)",
		],
	]);

	test("that is repeated is given once, with a notice", () => {
		expect(convert('<a href="/a">x</a> <a href="/a">x</a>')).toEqual({
			markdown: "[x](/a) x",
			notices: ["Left out: repeated links."],
		});
	});

	test("is as written when the page's URL is unknown", () => {
		expect(toMarkdown('<a href="../a">x</a> <a href="#b">y</a>', "").markdown).toBe("[x](../a) [y](#b)");
	});
});

describe("an image", () => {
	converts([
		[
			"loses its inline bytes",
			`<img alt="dot" src="data:image/png;base64,${"A".repeat(9_000_000)}">`,
			"![dot](data:image/png;base64,…)",
		],
		["with no alt is shown", '<img src="/chart.png">', "![image](/chart.png)"],
		["marked as decoration is not", 'a<img alt="" src="/a.png"><img width=1 height=1 src="/b.gif">', "a"],
		["that loads late has its real source", '<img alt="a" src="data:," data-src="/a.png">', "![a](/a.png)"],
	]);
});

describe("code", () => {
	converts([
		["has no markup inside", "<code>SET <em><code>name</code></em></code>", "`SET name`"],
		["in adjacent spans is one", "<code>a</code><code>b</code> <code>c</code>", "`ab` `c`"],
		["keeps spaces that do not collapse", "<code>a&nbsp;&nbsp;b</code>", "`a  b`"],
		["with a link is inside it", '<code><a href="/v">Vec</a>&lt;T&gt;</code>', "[`Vec<T>`](/v)"],
		["with links is before them", '<code><a href="/1">A</a>|<a href="/2">B</a></code>', "`A|B` ([A](/1), [B](/2))"],
		["keeps its spaces and empty lines", "<pre>\n  a\n\n\n\tb\n</pre>", fenced("  a\n\n\n\tb")],
		["keeps a button's text", "<pre>a <button>b</button></pre>", fenced("a b")],
		["has its language", '<pre><code class="language-js">a</code></pre>', fenced("a", "js")],
		["has a line for each div or break", "<pre><div>a</div><div>b<br>c</div></pre>", fenced("a\nb\nc")],
		["with breaks is a block", "<code>a<br>\nb</code>", fenced("a\nb")],
		[
			"loses marked line numbers",
			'<pre><span class="linenos">1</span>a\n<span class="ln">2</span>3</pre>',
			fenced("a\n3"),
		],
		["keeps a number in a highlighter's wrapper", '<pre><code class="line-numbers">42</code></pre>', fenced("42")],
		[
			"beside a cell of line numbers is a block",
			"<table><tr><td><pre>1\n2</pre></td><td><pre>if a:\n  b</pre></td></tr></table>",
			fenced("if a:\n  b"),
		],
		[
			"with a row for each line is a block",
			`<table>${["if a:", "\n", "  b"].map((line) => `<tr><td data-line-number=1><td>${line}</td>`).join("")}</table>`,
			fenced("if a:\n\n  b"),
		],
		[
			"that lists a directory keeps its links",
			'<pre><img alt=" " src="/i.gif"><a href="long-name.tgz">long-n..&gt;</a> 2K\n<a href="a%20b/">a b/</a> -</pre>',
			fenced(" [long-n..>](/docs/en/long-name.tgz) 2K\n[a b/](/docs/en/a%20b/) -"),
		],
		[
			"in a block is unchanged by its links",
			'<pre>#include "<a href="/a.h">a.h</a>"</pre>',
			`${fenced('#include "a.h"')}\n\nLinks: [a.h](/a.h)`,
		],
	]);
});

describe("a table", () => {
	converts([
		[
			"keeps columns under a row span",
			"<table><tr><th>a<th>b<tr><td rowspan=2>1<td>2<tr><td>3</table>",
			"| a | b |\n|-|-|\n| 1 | 2 |\n| | 3 |",
		],
		[
			"keeps columns after a column span",
			"<table><tr><th>a<th>b<th>c<tr><td colspan=2>1<td>2</table>",
			"| a | b | c |\n|-|-|-|\n| 1 | | 2 |",
		],
		[
			"ends a span with its group",
			"<table><thead><tr><th rowspan=2>a</thead><tbody><tr><td>1<td>2</table>",
			"| a | |\n|-|-|\n| 1 | 2 |",
		],
		["is as wide as its widest row", "<table><tr><td>t<tr><td>1<td>2</table>", "| t | |\n|-|-|\n| 1 | 2 |"],
		[
			"keeps a cell's paragraphs apart",
			"<table><tr><td><p><code>a</code></p><p><code>b</code></p></table>",
			"| `a`<br>`b` |\n|-|",
		],
		["keeps a cell's list", "<table><tr><td>x<ol><li>a|b<li>c</ol></table>", "| x<br>1. a\\|b<br>2. c |\n|-|"],
		["has its caption first", "<table><caption>c</caption><td>1</table>", "c\n\n| 1 |\n|-|"],
		["is not ended by a stray end tag", "<div><table><tr><td>a</div><td>b</table>", "| a | b |\n|-|-|"],
		["marked as layout is lines", "<table role=presentation><tr><td>a<td>b<tr><td>c</table>", "a | b\n\nc"],
		["around headings is blocks", "<table><tr><td>menu<td><h1>T</h1><p>a</table>", "menu\n\n# T\n\na"],
		["around a table is blocks", "<table><tr><td>a<table><tr><td>1</table></table>", "a\n\n| 1 |\n|-|"],
		[
			"with blocks of code labels its cells",
			"<table><tr><th>Id<th>Use<tr><td>7<td><pre>a\n b</pre></table>",
			`Id | Use\n\nId: 7\n\nUse:\n\n${fenced("a\n b")}`,
		],
	]);
});

describe("a formula", () => {
	const math = (inner) => `<math>${inner}</math>`;
	const [x, one, two] = ["<mi>x</mi>", "<mn>1</mn>", "<mn>2</mn>"];
	const sum = `<mrow>${x}<mo>+</mo>${one}</mrow>`;
	const row = `<mtr><mtd>${one}</mtd><mtd>${two}</mtd></mtr>`;
	const annotated = math(
		`<semantics>${x}<annotation encoding="application/x-tex">\\frac{a_1}{2}</annotation></semantics>`,
	);

	converts([
		["has fractions", math("<mfrac><mn>3</mn><mn>4</mn></mfrac>"), "3/4"],
		["has powers", math("<msup><mn>10</mn><mn>6</mn></msup>"), "10^6"],
		["groups its terms", math(`<mfrac>${sum}<mrow>${two}${x}</mrow></mfrac>`), "(x+1)/(2x)"],
		["keeps a mixed number apart", math(`${two}<mfrac>${one}${two}</mfrac>`), "2 1/2"],
		["keeps a factor out of a power", math(`<msup>${x}${two}</msup>${one}`), "x^2 1"],
		["has subscripts", math(`<msubsup>${x}${sum}${two}</msubsup>`), "x_(x+1)^2"],
		["has roots", math(`<msqrt>${sum}</msqrt><mo>=</mo><mroot>${x}<mn>3</mn></mroot>`), "sqrt(x+1) = x^(1/3)"],
		["has matrices", math(`<mtable>${row}${row}</mtable>`), "[[1, 2], [1, 2]]"],
		["keeps surplus parts", math(`<msup>${x}${two}${one}</msup>`), "x^2 1"],
		["has binomials", math(`<mfrac linethickness="0">${x}${two}</mfrac>`), "x choose 2"],
		["has prescripts", math(`<mmultiscripts>${x}<mprescripts/>${one}${two}</mmultiscripts>`), "_1^2 x"],
		[
			"from KaTeX is its TeX, once",
			`<span class="katex"><span>${annotated}</span><span class="katex-html">2a1</span></span>`,
			"$\\frac{a_1}{2}$",
		],
		[
			"from a wiki is its alttext, once",
			`<span class="mwe-math-element"><math alttext="{\\displaystyle x^{2}}">${x}</math><img alt="x" src="/f"></span>`,
			"$x^{2}$",
		],
		[
			"from MathJax 2 is its script, once",
			'<span class="MathJax_Preview">x2</span><script type="math/tex; mode=display">x^2 % c\n+1</script>',
			"$$x^2 +1$$",
		],
		["from MathJax 3 is its MathML, once", `<mjx-container><mjx-c>x</mjx-c>${math(x)}</mjx-container>`, "x"],
		["keeps the space in its wrapper", `an <mjx-container>${math(x)}\n</mjx-container>axis`, "an x axis"],
		["takes no space from its indentation", `(${math(`\n${x}\n`)})`, "(x)"],
		["on its own line is apart", `a<math display="block">${x}</math>b`, "a x b"],
		["left for a script is not escaped", '<span class="math">\\(a*\\pi\\)</span>', "\\(a*\\pi\\)"],
		["in HTML has powers", "10<sup>6</sup> 2<sup>n+1</sup>", "10^6 2^(n+1)"],
		["in HTML has subscripts", "H<sub>2</sub>O x<sub>i</sub>", "H_(2)O x_i"],
		["in code has powers", "<code>2<sup>31</sup></code>", "`2^31`"],
	]);

	test("that is only drawn comes with a notice", () => {
		expect(convert('<span class="katex">21</span>').notices).toEqual([expect.stringContaining("only drawn")]);
	});
});

describe("a form", () => {
	const field = (html) => markdownOf(`<form>${html}</form>`).replace(/^\[form.*?\] | \[\/form\]$/g, "");

	converts([
		[
			"has its method, action and encoding",
			'<form method=post action="up" enctype="multipart/form-data"><label>File<input type=file name=f></label></form>',
			"[form POST /docs/en/up multipart/form-data] File [file f] [/form]",
		],
		["with no action goes to the page", '<base href="/b/"><form></form>', "[form GET /docs/en/page] [/form]"],
		[
			"is named by a field elsewhere",
			'<form id=f action="/a"></form><input name=q form=f>',
			"[form GET /a id=f] [/form]\n\n[text q form=f]",
		],
		[
			"around rows has their fields",
			'<table><form action="/a"><tr><td>Name<td><input name=n></tr></form></table>',
			"[form GET /a]\n\nName | [text n]\n\n[/form]",
		],
		["is not needed for a task list", "<ul><li><input type=checkbox checked disabled>a</ul>", "- [x] a"],
	]);

	test("cuts a long list to its first options, the chosen one and a count", () => {
		const options = Array.from({ length: 200 }, (_, n) => `<option${n === 99 ? " selected" : ""}>${n}`).join("");
		expect(field(`<select name=s>${options}</select>`)).toBe(
			'[select s options: "0", "1", "2", "3", "4", "99" (selected), and 194 more]',
		);
	});

	test.each([
		['<input type=hidden name="a[b]" value="x_*  &quot;&lt;">', '[hidden a[b]="x_*  \\"<"]'],
		["<input name=user placeholder=Email required>", '[text user "Email" required]'],
		["<input type=checkbox name=keep checked>", '[checkbox keep="on" checked]'],
		[
			"<select name=s><option value=1>One<option selected>Two</select>",
			'[select s options: "1" (One), "Two" (selected)]',
		],
		["<textarea name=t>\na\n<b></textarea>", '[textarea t="a\\n<b>"]'],
		['<button name=do value=rm formaction="/rm">Remove</button>', '[submit do="rm" "Remove" formaction=/rm]'],
	])("shows %j", (html, expected) => {
		expect(field(html)).toBe(expected);
	});
});

describe("what surrounds the content", () => {
	test("is left out, with a notice", () => {
		const html = "<header>a</header><nav>b</nav><div role=search>c</div><p>text</p><footer>d</footer>";
		expect(convert(html)).toEqual({ markdown: "text", notices: ["Left out: banner, navigation, search, footer."] });
	});

	converts([
		["is not an article's own", "<article><header>a</header>b<footer>c</footer></article>", "a\n\nb\n\nc"],
		[
			"is not the text's own contents",
			'<main><nav><a href="#a">a</a></nav><nav><a href="/b">b</a></nav>c</main>',
			"a\n\nc",
		],
		["is not guessed from a class", '<div class="nav">a</div><aside>b</aside>', "a\n\nb"],
		["is DocBook's navigation too", '<table summary="Navigation header"><tr><td>Prev</table><hr>a', "a"],
		["is kept around an h1", "<header><h1>T</h1><nav>a</nav></header>b", "# T\n\nb"],
		["is kept around the main content", "<nav><div role=main>a</div></nav>b", "a\n\nb"],
		["is kept when only headings would remain", "<h1>Index</h1><nav>a</nav>", "# Index\n\na"],
		["is kept when it has no end tag", "a<nav>b<p>c", "a\n\nb\n\nc"],
	]);
});

describe("a fragment", () => {
	const html = `<h1>T</h1><div><h2 id="café">A</h2><span>edit</span></div><p>a</p><h3><a name="in"></a>B</h3><p>b</p>
		<a id="before"></a><div><h2>C</h2></div><p id="user-content-p">c <a id="place"></a>d</p>
		<h2>D</h2><dl><dt id="f">f<dt>g<dd>one<dd>two<dt>h<dd>three</dl><section><h2 id="e">E</h2>e</section>
		<nav id="menu">m</nav><pre>x\n <b id="line">y</b></pre>
		<details><summary><b id="more">S</b></summary>s</details>`;

	test.each([
		["a heading up to the next of its rank", "caf%C3%A9", "## A\n\nedit\n\na\n\n### B\n\nb"],
		["the heading around an anchor", "in", "### B\n\nb"],
		["the heading after an anchor", "before", "## C\n\nc d"],
		["no more than a heading's section element", "e", "## E\n\ne"],
		["a term with its definition", "f", "f\n\ng\n\none\n\ntwo"],
		["an element, behind a code host's prefix", "p", "c d"],
		["the paragraph around an anchor", "place", "c d"],
		["navigation that is asked for", "menu", "m"],
		["the code around a line", "line", fenced("x\n y")],
		["the details of a summary", "more:~:text=s", "**S**\n\ns"],
	])("selects %s", (_title, fragment, markdown) => {
		expect(convert(html, fragment)).toEqual({ markdown, notices: [] });
	});

	test.each(["missing", "100%"])("%j that names nothing gives the page and a notice", (fragment) => {
		expect(convert("a", fragment)).toEqual({
			markdown: "a",
			notices: ["The #fragment names nothing, so this is the whole page."],
		});
	});

	test("that names an empty element gives the page and a notice", () => {
		expect(convert("a<div id=end></div>", "end")).toEqual({
			markdown: "a",
			notices: [expect.stringContaining("empty")],
		});
	});

	test("keeps the links that leave its section", () => {
		expect(markdownOf('<p id=a><a href="#a">in</a> <a href="#b">out</a><p id=b>b', "a")).toBe("in [out](#b)");
	});
});

describe("a page that is not its content", () => {
	converts([
		["shows a refresh's target", '<meta http-equiv="refresh" content="0; url=/v2/guide">', "Redirects to /v2/guide"],
		["shows its delay", `<meta http-equiv=Refresh content="5,URL='b'">a`, "Redirects after 5 s to /docs/en/b\n\na"],
		["shows no target for a reload", '<meta http-equiv="refresh" content="30">a', "a"],
	]);

	test("says that scripts fill it, and shows its noscript", () => {
		expect(
			convert('<title>App</title><div id="app"></div><script src="a.js"></script><noscript>Use /plain</noscript>'),
		).toEqual({
			markdown: "App\n\nUse /plain",
			notices: ["Scripts seem to fill this page, and none were run."],
		});
	});

	test.each([
		["is a form to post", '<form method="post"><input name="user"></form><div id="end"></div><script>a()</script>'],
		["is only short", "<p>Saved.</p><script>track()</script>"],
		["has no script", '<p>Saved.</p><div id="app"></div>'],
		["has text", `<p>${"word ".repeat(100)}</p><div id="modal"></div><script>track()</script>`],
	])("is not one that %s", (_title, html) => {
		expect(convert(html).notices).toEqual([]);
	});
});

describe("hostile HTML", () => {
	const count = (text, word) => text.split(word).length - 1;

	test.each(["<div>", "<b>", "<ul><li>", "<blockquote>", "<table><tr><td>", "<sup>", "<pre>", "<math><mrow>"])(
		"loses no text in 100,000 nested %s",
		(tags) => {
			const { markdown, notices } = convert(`${tags}Z`.repeat(100_000));
			expect([count(markdown, "Z"), notices[0]]).toEqual([100_000, "Very deep nesting is flattened."]);
		},
	);

	test("indents no more than 24 times", () => {
		expect(markdownOf(`${"<blockquote>".repeat(30)}a`)).toBe(`${"> ".repeat(24)}a`);
	});

	test("keeps a table's structure after unclosed tags", () => {
		expect(markdownOf(`${"<font>".repeat(1000)}<table><tr><td>a<td>b</table>`)).toBe("| a | b |\n|-|-|");
	});

	test("keeps the cells of huge spans, with a notice", () => {
		const { markdown, notices } = convert(`<table>${"<tr><td colspan=999999999 rowspan=0>Z<td>Z".repeat(50)}`);
		expect([count(markdown, "Z"), notices]).toEqual([100, [expect.stringContaining("not aligned")]]);
	});

	test("is refused past 32 MiB of Markdown", () => {
		expect(() => convert("é".repeat(17 << 20))).toThrow("32 MiB");
	});

	test("is refused when a long base would fill the memory", () => {
		const links = Array.from({ length: 20_000 }, (_, n) => `<a href="${n}">${n}</a>`).join("");
		expect(() => convert(`<base href="/${"a".repeat(1 << 20)}/">${links}`)).toThrow("32 MiB");
	});
});

describe("an outline", () => {
	const markdown = "# T\n\n## Install\n### From source code\n### From a package\n## Use\n";

	test("has headings with their line numbers", () => {
		expect(outlineOf("# T\ntext #1\n#tag\r\n## [Use](/use)\r\n", 100)).toBe("1:# T\n4:## Use");
	});

	test.each([
		["backticks", "```sh\n# no\n```"],
		["tildes", "~~~\n# no\n~~~"],
		["a shorter fence inside", "````\n```\n# no\n````"],
		["an item's marker", "- ```\n  a\n  ```"],
		["only a span", "```a``` b"],
	])("sees past code with %s", (_title, code) => {
		expect(outlineOf(`${code}\n# Yes`, 100)).toBe(`${code.split("\n").length + 1}:# Yes`);
	});

	test("drops the deepest rank first, and counts it", () => {
		expect(outlineOf(markdown, 60)).toBe("1:# T\n3:## Install\n6:## Use\n(2 more headings left out)");
	});

	test("cuts the last rank short", () => {
		expect(outlineOf(markdown, 50)).toBe("1:# T\n3:## Install\n(3 more headings left out)");
	});

	test("never has more bytes than allowed", () => {
		for (let maxBytes = 0; maxBytes < 150; maxBytes++)
			expect(Buffer.byteLength(outlineOf(`${markdown}## ééééé\n`.repeat(3), maxBytes))).toBeLessThanOrEqual(maxBytes);
	});
});
