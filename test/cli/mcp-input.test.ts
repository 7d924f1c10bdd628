import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { checkedLines } from "../../cli/mcp-input.ts";

test("a last message with no line end is passed on", async () => {
	const message = '{"jsonrpc":"2.0","id":1,"method":"ping"}';
	expect(await text(checkedLines(new PassThrough().end(message), new PassThrough()))).toBe(`${message}\n`);
});
