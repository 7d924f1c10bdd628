import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { describeTool, promptGuidelines } from "../../agent-guidance.ts";
import { shownSchema } from "../../input/shown-schema.ts";
import { runOffline } from "../support/offline.ts";
import { removeScratchFolders, scratchFolder } from "../support/scratch.ts";

// MCP clients that others wrote: conda-forge's mcp in .cache/python-mcp, Codex in .cache/clients, and Pi's own.

afterAll(removeScratchFolders);

/** A route of the call's own makes a host count as beyond loopback. */
const unverified = (host) => ({
	url: `https://${host}/${host}`,
	tls: { insecure: true },
	connection: { connectTo: [{ host, port: 443, toHost: "127.0.0.1", toPort: "TLS_PORT" }] },
});

const descriptionsIn = ({ description, items, properties = {} }) => ({
	description,
	items: items && descriptionsIn(items),
	properties: Object.fromEntries(Object.entries(properties).map(([name, each]) => [name, descriptionsIn(each)])),
});

describe.each(["python", "pi", "codex"])("the MCP server in %s", (client) => {
	const [cwd, outside] = [scratchFolder(), scratchFolder()];
	const calls = {
		jq: { url: "SITE/users", response: { jq: ".[0].name" } },
		chain: { url: "SITE/users", response: { jq: ".[0].id" }, chain: [{ url: "/users/{{1}}" }] },
		secret: { url: "SITE/me", auth: { type: "bearer", token: "{{API_TOKEN}}" }, secrets: [{ name: "API_TOKEN" }] },
		failure: { url: "SITE/reset" },
		large: { url: "SITE/log" },
		outside: { url: "SITE/users", download: { path: join(outside, "users.json") } },
		unverified: unverified("refused.test"),
	};
	let seen: Awaited<ReturnType<typeof runOffline>>;
	const resultOf = (name) => seen.results[Object.keys(calls).indexOf(name)];

	// A client takes seconds to start, so one run makes all the calls.
	beforeAll(async () => {
		seen = await runOffline(client, Object.values(calls), cwd);
	});

	test("shows the model all the guidance", () => {
		for (const line of [describeTool({ secrets: [], apis: [] }), ...promptGuidelines])
			expect(seen.description).toContain(line);
	});

	// With the models that it knows, Codex shows only this until the model searches.
	if (client === "codex")
		test("tells the model what the server is for", () => {
			expect(seen.summary).toContain("HTTP(S) requests");
		});

	test("shows the model every field, with its description", () => {
		expect(descriptionsIn(seen.schema)).toEqual(descriptionsIn(shownSchema));
	});

	test("gives the model a call's result", () => {
		expect(resultOf("jq")).toEqual({ status: 200, body: { json: "Ada" } });
	});

	test("takes a chain, whose fields the schema leaves open", () => {
		expect(resultOf("chain").results.map(({ body }) => body.json)).toEqual([7, { id: 7, city: "Zürich" }]);
	});

	test("sends a variable of the client's, and keeps it from the model", () => {
		expect(seen.requests.find(({ url }) => url === "/me").headers.authorization).toBe(`Bearer ${seen.token}`);
		expect(resultOf("secret").body.json).toEqual({ seen: "Bearer {{API_TOKEN}}" });
	});

	test("gives the model an error with its code", () => {
		expect(resultOf("failure").error.code).toBe("HTTP_REQUEST_FAILED");
	});

	test("saves a large body in the client's folder", () => {
		expect(readFileSync(join(cwd, resultOf("large").body.path))).toHaveLength(105_000);
	});

	test("writes nothing outside the client's folder", () => {
		expect(resultOf("outside").error.requestState.outcome).toBe("not_sent");
		expect(readdirSync(outside)).toEqual([]);
	});

	test("refuses tls.insecure where no user says yes", () => {
		expect(resultOf("unverified").error.code).toBe("HTTP_TLS_FAILED");
		expect(seen.requests.map(({ url }) => url)).not.toContain("/refused.test");
	});
});

test("the Python SDK's user is asked about tls.insecure once for a host, and a yes lets its calls go", async () => {
	const call = unverified("allowed.test");
	const { questions, results } = await runOffline("python", [call, call], scratchFolder());
	expect(questions).toEqual([expect.stringContaining("allowed.test")]);
	expect(results.map(({ status }) => status)).toEqual([200, 200]);
});
