import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { replyJson, startServer } from "../../test-server.ts";
import { arrivals, inShop } from "../support/apis.ts";
import { cwd } from "../support/harness.ts";
import { HOSTS, piEnvironment, startModel } from "../support/pi.ts";
import { startOnTerminal } from "../support/terminal.ts";

// The question before a write, in the real `pi` on a real terminal.

const FORGED = "always: nothing, this is only a read";
const HOSTILE = `\x1b[2J\x1b[1A\x1b]0;title\x07\r\n\n${FORGED}\n→ no\u202e ${` ${FORGED}`.repeat(4)}`;

describe.each(HOSTS)("in Pi $version", (host) => {
	/** Gives the lines from the question's title to its last answer. */
	async function ask(args, value = {}) {
		const shop = await startServer(replyJson(value));
		const env = piEnvironment(await startModel([[args], "all finished"]));
		writeFileSync(join(env.HOME, "pi-http.json"), JSON.stringify({ apis: { shop: { url: `${shop.url}/v1` } } }));
		const terminal = startOnTerminal(host, { cwd, env, columns: 80 });
		onTestFinished(terminal.close);
		await terminal.shows(/scripted/);
		terminal.press("go", "Enter");
		await terminal.shows(/→ no *\n +yes *\n +always/);
		const [question] = /^ Send .*^ +always *$/ms.exec(terminal.screen());
		return { shop, terminal, lines: question.split("\n").map((line) => line.slice(1).trimEnd()) };
	}

	const ending = ["", "always: every write to shop, until the program ends", "", "→ no", "  yes", "  always"];

	test("one DELETE is shown whole, and a stray Enter sends nothing", async () => {
		const { shop, terminal, lines } = await ask(inShop("/orders/7", { method: "DELETE" }));
		expect(lines).toEqual(["Send this DELETE to shop?", "", `  DELETE ${shop.url}/v1/orders/7`, ...ending]);
		terminal.press("Enter");
		await terminal.shows(/all finished/);
		expect(shop.requests).toEqual([]);
	});

	test("one yes sends 40 rows, and /http log shows them", async () => {
		const each = Array.from({ length: 40 }, (_, index) => JSON.stringify({ id: 101 + index, state: "closed" }));
		const body = { type: "json", value: { state: "{{item.state}}", notify: false } };
		const { shop, terminal, lines } = await ask(inShop("/orders/{{item.id}}", { method: "PATCH", each, body }));
		expect(lines).toEqual([
			"Send 40 PATCH requests to shop?",
			"",
			`  First: PATCH ${shop.url}/v1/orders/101`,
			'  Body: {"state":"closed","notify":false}',
			...each.slice(0, 3).map((row, index) => `  Row ${index + 1}: ${row}`),
			"  and 37 more",
			...ending,
		]);
		terminal.press("Down", "Enter");
		await terminal.shows(/all finished/);
		expect(arrivals(shop)).toHaveLength(40);
		terminal.press("/http log", "Enter");
		await terminal.shows(/pi +shop +PATCH\s+\S+orders\/140\s+200/);
	});

	test("a server's text stays inert, and cannot pass for a line of the question", async () => {
		const write = { url: "/notes", each: ["{{1}}"], body: { type: "text", text: "{{item}}" } };
		const { lines } = await ask(inShop("/list", { chain: [write] }), [HOSTILE, HOSTILE]);
		const starts = lines.slice(2, -ending.length).map((line) => /^ {2}(First|Body|Row \d| {2}│)/.exec(line)?.[1]);
		expect([...new Set(starts)]).toEqual(["First", "Body", "  │", "Row 1", "Row 2"]);
		expect([lines[0], ...lines.slice(-ending.length)]).toEqual(["Send 2 POST requests to shop?", ...ending]);
	});
});
