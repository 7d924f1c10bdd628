// What a job reads or works out only once.

import { join } from "node:path";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { replyJson } from "../../test-server.ts";
import { bearer, session } from "../support/fields.ts";
import { startApi } from "../support/gates.ts";
import { call, cwd, outcomes, read, useSettings, write } from "../support/harness.ts";
import { restartTool } from "../support/tool.ts";

let api: Awaited<ReturnType<typeof startApi>>;

beforeEach(async () => {
	api = await startApi();
});

const sentIn = (header, pattern) =>
	api.requests.filter(({ url }) => pattern.test(url)).map(({ headers }) => headers[header]);

describe("a job keeps its user while another process logs in to its session", () => {
	const logIn = (user) => {
		api.routes[`/${user}`] = replyJson({}, { "set-cookie": `sid=${user}` });
		return call({ url: `${api.url}/${user}`, method: "POST", session, auth: bearer(`token-of-${user}`) });
	};

	test.each([
		["an each", { url: "/{{item}}", method: "PUT", each: ["row1", "row2", "row3"] }],
		["a chain", { url: "/row1", chain: [{ url: "/row2" }, { url: "/row3", session }] }],
	])("in %s", async (_title, job) => {
		await logIn("ada");
		const gate = api.hold("/row1");
		const running = call({ ...job, session });
		await gate.arrived;
		await restartTool();
		await logIn("bob");
		gate.release();
		await running;
		expect(sentIn("cookie", /row/)).toEqual(Array(3).fill("sid=ada"));
		expect(sentIn("authorization", /row/)).toEqual(Array(3).fill("Bearer token-of-ada"));
	});
});

describe("a secret's command", () => {
	const asUser = {
		auth: { type: "basic", username: "{{USER_NAME}}", password: "pw" },
		secrets: [{ name: "USER_NAME" }],
	};

	beforeEach(() => {
		const command = `echo run >> "${join(cwd, write("runs", ""))}" && echo ada-lovelace`;
		useSettings({ secrets: { USER_NAME: { command, hosts: ["127.0.0.1"] } } });
	});

	test("may give the Basic user name of an each", async () => {
		await call({ url: `${api.url}/{{item}}`, each: ["a", "b"], ...asUser });
		expect(sentIn("authorization", /./)).toEqual(Array(2).fill(`Basic ${btoa("ada-lovelace:pw")}`));
	});

	test("runs once for all the calls and rows of a job", async () => {
		await call({ url: api.url, ...asUser, chain: [{ url: "/{{item}}", each: ["a", "b", "c"], ...asUser }] });
		expect([api.requests.length, read("runs")]).toEqual([4, "run\n"]);
	});
});

describe("two captures serve a later call of their chain", () => {
	const [id, key] = ["AKIAEXAMPLE0001", "the-secret-key-0001"];

	test.each([
		[{ type: "basic" }, `Basic ${btoa(`${id}:${key}`)}`],
		[{ type: "aws", region: "r", service: "s3" }, `Credential=${id}/`],
	])("in the auth %j", async (kind, header) => {
		api.routes["/keys"] = replyJson({ id, key });
		const secrets = ["id", "key"].map((name) => ({ name, capture: `.${name}` }));
		const auth = { ...kind, username: "{{id}}", password: "{{key}}" };
		const { results } = await call({ url: `${api.url}/keys`, secrets, chain: [{ url: "/use", auth }] });
		expect([outcomes(results), sentIn("authorization", /use/)]).toEqual([
			[200, 200],
			[expect.stringContaining(header)],
		]);
	});
});

test("each request of a job is prepared once", async () => {
	// Only the preparing of a request turns its filled body into JSON.
	const stringify = vi.spyOn(JSON, "stringify");
	const rows = { url: "/{{item}}", each: ["a", "b"], body: { type: "json", value: { marked: "row {{item}}" } } };
	await call({ url: api.url, body: { type: "json", value: { marked: "first {{x}}" } }, chain: [rows] });
	const written = stringify.mock.calls.flatMap(([value]) => value?.marked ?? []);
	expect(written.filter((text) => /^row (?!\{\{)/.test(text))).toEqual(["row a", "row b"]);
});
