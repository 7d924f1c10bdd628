import { chownSync, existsSync, lstatSync, mkdirSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import * as fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { CALL } from "./input/schema.ts";
import { ERROR_CODES } from "./request-types.ts";
import {
	BUDGET,
	call,
	cwd,
	failure,
	files,
	output,
	pairs,
	property,
	read,
	sha256,
	write,
} from "./test/support/harness.ts";
import { ROOT } from "./test/support/pi.ts";
import { userList } from "./test/support/samples.ts";
import { scratchFolder } from "./test/support/scratch.ts";
import { modeOf, symlink } from "./test/support/system.ts";
import { tool } from "./test/support/tool.ts";
import { reply, startServer } from "./test-server.ts";

const size = (text) => Buffer.byteLength(text);

describe("what every model turn pays for", () => {
	const shown = JSON.parse(JSON.stringify(tool.parameters));

	test("has a schema of at most 4,900 bytes", () => {
		expect(size(JSON.stringify(shown))).toBeLessThanOrEqual(4900);
	});

	test("is at most 6,200 bytes, even with a reference path of 120", () => {
		const { parameters, description, promptSnippet, promptGuidelines } = tool;
		const installed = description.replace(join(ROOT, "docs/reference.md"), "/".repeat(120));
		expect(size(JSON.stringify([parameters, installed, promptSnippet, promptGuidelines]))).toBeLessThanOrEqual(6200);
	});

	test("shows the groups that are seldom used, and the calls of a chain, as open objects", () => {
		const { connection, redirect, body, chain } = shown.properties;
		const groups = [connection, redirect, body.properties.parts.items, chain?.items];
		expect(groups.map((group) => [group?.type, group?.properties])).toEqual(Array(4).fill(["object", undefined]));
	});

	test("names every field, as a property or in the description of its open group", () => {
		const unnamed = (full, view, path, inherited = "") => {
			const description = `${inherited} ${view.description ?? ""}`;
			if (full.items) return unnamed(full.items, view.items, path, description);
			return Object.entries(full.properties ?? {}).flatMap(([name, child]) => {
				if (view.properties?.[name]) return unnamed(child, view.properties[name], `${path}.${name}`);
				return new RegExp(`\\b${name}\\b`).test(description) ? [] : [`${path}.${name}`];
			});
		};
		// A chain's calls have the fields of the call itself.
		const { chain: _chain, ...properties } = CALL.properties;
		expect(unnamed({ properties }, shown, "")).toEqual([]);
	});

	test.each([
		["each", "{{item}}"],
		["chain", "{{1}}"],
		["secrets", "UPPER_CASE"],
	])("says of %s how to write %s", (name, words) => {
		expect(shown.properties[name]?.description).toContain(words);
	});

	test("gives each property one type, in keywords that every provider takes", () => {
		const check = ({
			type,
			properties = {},
			items,
			enum: _values,
			required: _required,
			description: _text,
			...others
		}) => {
			expect(others).toEqual({});
			expect(["object", "array", "string", "integer", "boolean"]).toContain(type);
			expect(items !== undefined).toBe(type === "array");
			for (const child of [...Object.values(properties), ...(items ? [items] : [])]) check(child);
		};
		check(JSON.parse(JSON.stringify(tool.parameters)));
	});

	test("has secrets last, and an open object, which strict mode cannot express", () => {
		const { properties } = JSON.parse(JSON.stringify(tool.parameters));
		expect([Object.keys(properties).at(-1), properties.body.properties.value]).toEqual(["secrets", { type: "object" }]);
	});

	test("has five guidelines that name the tool, with advice for every code", () => {
		expect(tool.promptGuidelines).toEqual(Array(5).fill(expect.stringMatching(/\bhttp\b/)));
		for (const code of ERROR_CODES)
			expect(tool.promptGuidelines.join()).toContain(
				code.replace("HTTP_", "").replace(/^(INVALID|REDIRECT(?!_LIMIT))_.*/, "$1_*"),
			);
	});

	test("gives the path of the reference", () => {
		expect(existsSync(tool.description.split("Reference: ")[1])).toBe(true);
	});
});

test("Pi is told that the tool can change things outside it", () => {
	expect(tool.annotations).toMatchObject({ readOnlyHint: false, openWorldHint: true });
	expect(JSON.parse(read(join(ROOT, "package.json"))).keywords).toContain("pi-package");
});

test("a typical compact result is under 450 bytes beyond its body", async () => {
	const body = JSON.stringify({ id: 7, name: "Ada" });
	const headers = {
		"content-type": "application/json; charset=utf-8",
		"content-length": body.length,
		vary: "Origin",
		server: "x",
	};
	const server = await startServer(reply(body, headers));
	const { content } = await output({ url: `${server.url}/api/users/7`, response: { details: "compact" } });
	expect(size(content[0].text) - size(JSON.stringify(body))).toBeLessThan(450);
});

describe("a result over the budget", () => {
	const large = "é0123456789\n".repeat(20_000);
	const callLarge = async (extra) => call({ url: (await startServer(reply(large, "text/plain"))).url, ...extra });

	test("is saved whole and privately, with the whole body beside it", async () => {
		const result = await callLarge({ response: { details: "standard" } });
		expect(size(JSON.stringify(result))).toBeLessThanOrEqual(4096);
		expect(result).toMatchObject({ status: 200, body: { bytes: size(large), captureTruncated: true } });
		expect(large.startsWith(result.body.preview) && result.body.preview.length > 100).toBe(true);
		expect(read(result.body.path)).toBe(large);

		const { path, bytes } = result.resultFile;
		expect(path).toMatch(new RegExp(`^${cwd}/.pi-http-results/http-result-\\d+-[\\da-f-]{36}.json$`));
		expect(size(read(path))).toBe(bytes);
		expect(JSON.parse(read(path)).body).toMatchObject({
			outputTruncated: false,
			sha256: sha256(large),
			hashScope: "full",
		});
		expect([modeOf(dirname(path)), modeOf(path), modeOf(result.body.path)]).toEqual([0o700, 0o600, 0o600]);
		expect(read(".pi-http-results/.gitignore").trim()).toBe("*");
		expect(files(".pi-http-results")).toEqual([
			".gitignore",
			expect.stringMatching(/^http-about-/),
			basename(result.body.path),
			basename(path),
		]);
	});

	test("can come from escaping alone, and then says that nothing was cut", async () => {
		const server = await startServer(reply('"'.repeat(30_000), "text/plain"));
		const { body } = await call({ url: server.url, response: { details: "compact" } });
		expect(body.captureTruncated).toBe(false);
		expect(read(body.path)).toHaveLength(30_000);
	});

	test("falls back to the temp folder, where it can be filtered too", async () => {
		const temp = scratchFolder();
		vi.stubEnv("TMPDIR", temp);
		write(".pi-http-results", "in the way");
		const server = await startServer(reply(JSON.stringify([large])));
		const { body } = await call({ url: server.url });
		expect(dirname(body.path)).toBe(join(temp, "pi-http-results"));
		expect((await call({ url: `file://${body.path}`, response: { jq: "length" } })).body.json).toBe(1);
	});

	test("never follows a link to a folder", async () => {
		const [temp, elsewhere] = [scratchFolder(), join(cwd, "elsewhere")];
		vi.stubEnv("TMPDIR", temp);
		mkdirSync(elsewhere);
		symlink(elsewhere, join(cwd, ".pi-http-results"));
		symlink(elsewhere, join(temp, "pi-http-results"));
		const { body } = await callLarge();
		expect(files("elsewhere")).toEqual([]);
		expect(lstatSync(dirname(body.path)).mode & 0o777).toBe(0o700);

		vi.stubEnv("TMPDIR", join(cwd, "missing"));
		rmSync(temp, { recursive: true });
		const unsaved = await callLarge();
		expect(unsaved).toMatchObject({
			status: 200,
			saveError: expect.any(String),
			body: { preview: expect.stringMatching(/^é0/) },
		});
	});

	test("is kept when the stream then stalls", async () => {
		const server = await startServer((_request, response) => response.write(large));
		const { body } = await call({ url: server.url, timeoutMs: 500 });
		expect(body).toMatchObject({ fileTruncated: true, truncationCause: "timeoutMs ran out after 500 ms" });
		expect(read(body.path)).toBe(large);
	});

	test("is saved when it is inside an error", async () => {
		const server = await startServer((_request, response) => response.write('"'.repeat(40_000)));
		const error = await failure({ url: server.url, timeoutMs: 500 });
		expect(size(JSON.stringify(error))).toBeLessThan(5000);
		expect(read(error.response.body.path)).toHaveLength(40_000);
	});

	test("reaches a script whole, up to 1 MiB", async () => {
		for (const [length, isWhole] of [
			[1 << 20, true],
			[(1 << 20) + 1, false],
		]) {
			const server = await startServer(reply("x".repeat(length)));
			const { body } = (await output({ url: server.url })).structuredContent;
			expect([body.content?.length, body.captureTruncated]).toEqual(isWhole ? [length, false] : [undefined, true]);
			expect(read(body.path)).toHaveLength(length);
		}
	});
});

test("any response gives valid JSON within the budget, and loses no text", async () => {
	let answer = reply("");
	const server = await startServer((request, response) => answer(request, response));
	const cases = fc.record({
		unit: fc.constantFrom("a", '"', "\u0001", "é", "😀", "\n"),
		count: fc.integer({ min: 0, max: 70_000 }),
		header: fc.constantFrom(0, 900, 30_000),
		query: fc.constantFrom(0, 5000, 60_000),
		details: fc.constantFrom(undefined, "compact", "standard", "diagnostic"),
	});
	const holds = async ({ unit, count, header, query, details }) => {
		const text = unit.repeat(count);
		answer = reply(text, { "content-type": "text/plain", "x-long": Array(3).fill('"'.repeat(header)) });
		const shown = (await output({ url: server.url, query: pairs(["q", "x".repeat(query)]), response: { details } }))
			.content[0].text;
		const { body, resultFile } = JSON.parse(shown);
		expect(size(shown)).toBeLessThanOrEqual(resultFile ? 4096 : BUDGET);
		const isLeftOut = text === "" && details === undefined && !resultFile;
		expect(resultFile ? read(body.path) : body?.content).toBe(isLeftOut ? undefined : text);
	};
	await fc.assert(fc.property(cases, holds), property(80));
});

test("an error with thousands of issues is within the budget", async () => {
	const error = await failure({ url: "http://127.0.0.1", headers: Array(5000).fill({ ["\u0001".repeat(500)]: 1 }) });
	expect(size(JSON.stringify({ error }))).toBeLessThanOrEqual(BUDGET);
	expect(error.message).toContain("and 14999 more");
});

test.runIf(process.getuid?.() === 0)("another user's results folder is not used", async () => {
	vi.stubEnv("TMPDIR", scratchFolder());
	mkdirSync(join(cwd, ".pi-http-results"));
	chownSync(join(cwd, ".pi-http-results"), 1234, 1234);
	const { body } = await call({ url: (await startServer(reply(userList(1000)))).url });
	expect([files(".pi-http-results"), read(body.path)]).toEqual([[], userList(1000)]);
});
