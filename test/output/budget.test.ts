import { describe, expect, test } from "vitest";
import { startRawServer, startServer } from "../../test-server.ts";
import { alone } from "../support/alone.ts";
import { BUDGET, failure, output } from "../support/harness.ts";

const sizeOf = (value) => Buffer.byteLength(JSON.stringify(value));

describe("a list whose next links name 700 hosts", () => {
	async function walking(lastPage) {
		const server = await startServer(({ url }, response) => {
			const page = Number(url.slice(1));
			if (page === 700) return lastPage(response);
			const link = `<http://node-${page}.${"zone-".repeat(8)}a.test/${page + 1}>; rel="next"`;
			response.writeHead(200, { "content-type": "application/json", link }).end(`[${page}]`);
		});
		const connectTo = [{ host: "*", toHost: "127.0.0.1", toPort: server.port }];
		return { url: `${server.url}/1`, connection: { connectTo }, pages: { max: 1000 }, response: { jq: "length" } };
	}

	test("gives its answer within the budget, and says that the hosts were not used", async () => {
		const { content } = await output(await walking((response) => response.end("[700]")));
		expect(Buffer.byteLength(content[0].text)).toBeLessThanOrEqual(BUDGET);
		expect(JSON.parse(content[0].text)).toMatchObject({ pages: 700, body: { json: 700 } });
		expect(content[0].text).toMatch(/"notice":"[^"]*node-\d+\.zone/);
	});

	test("and whose last page is lost fails within the budget", async () => {
		const error = await failure(await walking((response) => response.destroy()));
		expect(sizeOf({ error })).toBeLessThanOrEqual(BUDGET);
		expect(error).toMatchObject({ code: "HTTP_REQUEST_FAILED", pagesPath: expect.any(String) });
	});
});

describe.each([5000, 9000])("under a budget of %i bytes", (budget) => {
	test.each([
		["shape", (n) => ({ name: `x-${n}`, value: "1", [`extra${n}`]: 1 })],
		["value", (n) => ({ name: `bad name ${n}`, value: "1" })],
		["shape, in letters of three bytes,", (n) => ({ name: `x-${n}`, value: "1", ["文".repeat(40)]: 1 })],
	])("300 faults of %s fit, with the first ones and a count of all", async (_kind, header) => {
		const headers = Array.from({ length: 300 }, (_, n) => header(n));
		const { error } = await alone({ url: (await startServer()).url, headers }, { env: { BUDGET: `${budget}` } });
		expect(error).toMatchObject({ code: "HTTP_INVALID_HEADERS", message: expect.stringContaining("299 more") });
		expect(error.issues[0].path).toContain("headers[0]");
		expect(sizeOf({ error })).toBeLessThanOrEqual(budget);
	});
});

test("the output budget changes only how a cut response is shown", async () => {
	for (const size of [20_000, 80_000]) {
		const { url } = await startRawServer(`HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n${"x".repeat(size)}`);
		const [small, large] = await Promise.all(["9000", "200000"].map((BUDGET) => alone({ url }, { env: { BUDGET } })));
		const code = size < 51_200 ? "HTTP_RESPONSE_FAILED" : undefined;
		expect([small.error?.code, large.error?.code]).toEqual([code, code]);
	}
});
