import { expect, test } from "vitest";
import { reply, startServer } from "../../test-server.ts";
import { call } from "../support/harness.ts";

const found = async (lines, maxBytes?) =>
	(await call({ url: (await startServer(reply("hit\n".repeat(lines)))).url, response: { find: "hit", maxBytes } }))
		.body;

test.each([
	["maxBytes", 100, 50],
	["its own limit", 20_000, undefined],
])("a search whose lines are cut by %s says that its count is for the whole body", async (_title, lines, maxBytes) => {
	expect(await found(lines, maxBytes)).toMatchObject({
		matches: lines,
		captureTruncated: true,
		notice: expect.stringMatching(/matches.*whole body/),
	});
});

test("a search whose lines fit in maxBytes has no notice", async () => {
	expect(await found(1, 50)).toEqual({ matches: 1, content: "1:hit" });
});
