import { expect, test } from "vitest";
import { startServer } from "../../test-server.ts";
import { call } from "../support/harness.ts";

const PAGE = "<h2 id=a>A</h2>one<h2 id=b>B</h2>two";

/** Asks for `/0`, which redirects through `locations` to the page. */
async function follow(typedFragment, locations) {
	const server = await startServer((request, response) => {
		const location = locations[request.url.slice(1)];
		response.writeHead(location ? 302 : 200, location ? { location } : { "content-type": "text/html" }).end(PAGE);
	});
	return (await call({ url: `${server.url}/0${typedFragment}`, response: { mode: "markdown" } })).body;
}

test.each([
	["selects a section", "", ["/1#b"]],
	["replaces the one that was typed", "#a", ["/1#b"]],
	["outlasts a later redirect that has none", "", ["/1#b", "/2"]],
])("a redirect's fragment %s, with a notice", async (_title, typed, locations) => {
	expect(await follow(typed, locations)).toMatchObject({
		content: "## B\n\ntwo",
		notice: expect.stringContaining("redirect"),
	});
});

test("a redirect with no fragment keeps the one that was typed", async () => {
	const { content, notice } = await follow("#a", ["/1"]);
	expect([content, notice]).toEqual(["## A\n\none", undefined]);
});
