import { afterAll, beforeAll, beforeEach, describe, expect, test, vi } from "vitest";
import { startServer } from "../../test-server.ts";
import "../support/harness.ts";
import { connectMcp, connectMcpForTest } from "../support/mcp.ts";

const answering = (answer) => ({ action: "accept", content: { answer } });

describe.each([
	["legacy", "legacy"],
	["modern", "auto"],
])("in the %s protocol", (_era, mode) => {
	let [mcp, server] = [];
	const onQuestion = vi.fn();
	const post = (fields) => ({ url: `${server.url}/orders`, body: { type: "text", text: "one" }, ...fields });
	const asked = () => onQuestion.mock.calls.map(([{ params }]) => params);
	beforeAll(async () => {
		mcp = await connectMcp({ mode, onQuestion });
		mcp.useSettings({ writes: "ask" });
	});
	beforeEach(async () => {
		onQuestion.mockReset();
		server = await startServer();
	});
	afterAll(async () => {
		await mcp.client.close();
		expect(mcp.noise).toEqual([]);
	});

	test("a write's question shows the request, and takes one of three words", async () => {
		onQuestion.mockResolvedValue(answering("no"));
		await mcp.ask(post());
		const [{ message, requestedSchema }] = asked();
		expect(message).toMatch(/^Send this POST to .*\?\n {2}POST .*\/orders\n {2}Body: one$/);
		expect(Object.values(requestedSchema.properties)).toMatchObject([
			{ type: "string", enum: ["no", "yes", "always"], default: "no", description: expect.stringMatching(/^always: /) },
		]);
	});

	test("the question holds no character that a terminal obeys, and loses no text", async () => {
		onQuestion.mockResolvedValue(answering("no"));
		await mcp.ask(post({ body: { type: "text", text: "a\x1b]0;drop\x07\u202eb" } }));
		expect(asked()[0].message).toContain("Body: a\\u001b]0;drop\\u0007\\u202eb");
	});

	test.each([
		answering("no"),
		answering("sure"),
		{ action: "accept", content: {} },
		{ action: "decline", content: { answer: "yes" } },
		{ action: "cancel" },
	])("nothing is sent after %j", async (answer) => {
		onQuestion.mockResolvedValue(answer);
		expect([(await mcp.ask(post())).error.code, server.connections]).toEqual(["HTTP_UNSUPPORTED_CAPABILITY", 0]);
	});

	test.each([
		["yes", 2],
		["always", 1],
	])("after %s, two writes have had %i questions", async (answer, count) => {
		onQuestion.mockResolvedValue(answering(answer));
		await mcp.ask(post());
		await mcp.ask(post());
		expect([server.requests.length, asked().length]).toEqual([2, count]);
	});

	test("the question for an each with a body fits in the four lines that Claude Code shows", async () => {
		onQuestion.mockResolvedValue(answering("no"));
		await mcp.ask(post({ url: `${server.url}/{{item}}`, each: [..."abcde"] }));
		expect(asked()[0].message.split("\n").slice(2)).toEqual([
			"  Body: one",
			expect.stringMatching(/Row 1: .* and 2 more$/),
		]);
	});

	test("always does not hold in another session of the client", async () => {
		onQuestion.mockResolvedValue(answering("always"));
		for (const sessionId of ["one", "one", "other"])
			await mcp.client.callTool({ name: "http", arguments: post(), _meta: { sessionId } });
		expect([server.requests.length, asked().length]).toEqual([3, 2]);
	});

	test("each write of a chain is asked about, and is sent once", async () => {
		onQuestion.mockResolvedValueOnce(answering("yes")).mockResolvedValueOnce(answering("no"));
		await mcp.ask(post({ chain: [{ url: "/orders/1", method: "DELETE" }] }));
		expect([server.paths(), asked().length]).toEqual([["/orders"], 2]);
	});

	test("a call that times out behind an open question says why", async () => {
		const answer = Promise.withResolvers();
		onQuestion.mockReturnValue(answer.promise);
		const first = mcp.ask(post({ session: "held" }));
		await vi.waitUntil(() => asked().length > 0, { timeout: 50_000 });
		const { error } = await mcp.ask({ url: server.url, session: "held", timeoutMs: 200 });
		answer.resolve(answering("no"));
		await first;
		expect(error).toMatchObject({ code: "HTTP_TIMEOUT", message: expect.stringMatching(/question|answer/) });
	});

	test("a write is refused for a client that cannot ask", async () => {
		const other = await connectMcpForTest({ mode });
		other.useSettings({ writes: "ask" });
		expect([(await other.ask(post())).error.message, server.connections]).toEqual([
			expect.stringContaining("nobody to ask"),
			0,
		]);
	});

	describe("with --read-only", () => {
		let [readOnly, tool] = [];
		beforeAll(async () => {
			readOnly = await connectMcp({ mode, onQuestion, flags: ["--read-only"] });
			[tool] = (await readOnly.client.listTools()).tools;
		});
		afterAll(() => readOnly.client.close());

		test("the tool is marked so", () => {
			expect(tool.annotations).toMatchObject({ readOnlyHint: true, destructiveHint: false });
		});

		test("the schema lacks only what cannot be used", async () => {
			const { body, download, cookies, ...rest } = (await mcp.client.listTools()).tools[0].inputSchema.properties;
			expect([body, download, cookies.description]).not.toContain(undefined);
			expect(tool.inputSchema.properties).toEqual({
				...rest,
				cookies: { ...cookies, description: cookies.description.replace(/,jarPath.*/, "") },
			});
		});

		test("the model is not told of bodies or uploads", () => {
			expect(tool.description + readOnly.client.getInstructions()).not.toMatch(/implies POST|uploads|downloads/);
		});

		test("a read is sent", async () => {
			expect((await readOnly.ask({ url: server.url })).status).toBe(200);
		});

		test.each([
			{ method: "DELETE" },
			{ chain: [{ url: "/", method: "DELETE" }] },
			{ download: { path: "out" } },
			{ cookies: { jarPath: "jar" } },
		])("%j is refused, with no question", async (fields) => {
			const { error } = await readOnly.ask({ url: server.url, ...fields });
			expect([error.message, server.connections, asked()]).toEqual([expect.stringContaining("--read-only"), 0, []]);
		});
	});
});
