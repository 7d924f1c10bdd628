import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { reply, startServer } from "../../test-server.ts";
import { call, failure, read } from "../support/harness.ts";
import { userList } from "../support/samples.ts";

test("a view obeys the call's deadline", async () => {
	const { url } = await startServer(reply("1"));
	const { body } = await call({ url, timeoutMs: 500, response: { jq: "until(false; .)" } });
	expect(body.jqError).toBe("timeoutMs ran out after 500 ms");
});

test("no shape is made once time has run out, and a notice says so", async () => {
	const server = await startServer((_request, response) => response.write('{"a":1}\n'.repeat(1_000_000)));
	const { body } = await call({ url: server.url, timeoutMs: 700 });
	expect(body).toMatchObject({ fileTruncated: true, notice: "no shape: timeoutMs ran out after 700 ms" });
	expect(body).not.toHaveProperty("shape");
});

test("a filter that never ends holds up no other", async () => {
	const server = await startServer(reply("1"));
	const controller = new AbortController();
	const endless = { url: server.url, response: { jq: "until(false; .)" } };
	const stuck = [1, 2, 3].map(() => failure(endless, { signal: controller.signal }));
	await vi.waitUntil(() => server.requests.length === 3, { timeout: 10_000 });
	expect((await call({ url: server.url, response: { jq: ". + 1" } })).body.json).toBe(2);
	controller.abort();
	expect((await Promise.all(stuck)).map(({ code }) => code)).toEqual(Array(3).fill("HTTP_ABORTED"));
});

test("a large body does not wait for its turn past its deadline", async () => {
	const server = await startServer(reply(userList(10_000)));
	const controller = new AbortController();
	const stuck = [1, 2].map(() =>
		failure({ url: server.url, response: { jq: "until(false; .)" } }, { signal: controller.signal }),
	);
	await vi.waitUntil(() => server.requests.length === 2, { timeout: 10_000 });
	await sleep(200);
	const { body } = await call({ url: server.url, timeoutMs: 400 });
	controller.abort();
	expect([read(body.path).length, (await Promise.all(stuck)).map(({ code }) => code)]).toEqual([
		body.bytes,
		["HTTP_ABORTED", "HTTP_ABORTED"],
	]);
});
