import { beforeEach, describe, expect, test } from "vitest";
import { replyJson, startServer } from "../../test-server.ts";
import { capturing, session } from "../support/fields.ts";
import { call, cwd, outcomes, resultOrError } from "../support/harness.ts";
import { HOSTS, runPi } from "../support/pi.ts";
import { emit } from "../support/tool.ts";

let api: Awaited<ReturnType<typeof startServer>>;

beforeEach(async () => {
	api = await startServer(replyJson({ token: "access-t0ken-1234" }));
});

const logIn = (more) => ({ url: `${api.url}/login`, method: "POST", session, secrets: capturing(), ...more });
const faultyLogin = () => logIn({ timeoutMs: 3.9 });
const writing = (path) => ({ url: api.url + path, method: "PUT", session });
const REFUSED = expect.stringMatching(/^HTTP_/);

describe("a login that is refused for its form", () => {
	beforeEach(async () => {
		await call(logIn());
		api.requests.length = 0;
	});

	/** The calls of one turn, each awaited before the next, as when another tool makes Pi run them in sequence. */
	async function turn(...calls) {
		const results = [];
		await emit("turn_start");
		for (const args of calls) results.push(await resultOrError(args));
		await emit("turn_end");
		return outcomes(results);
	}

	test("stops the writes behind it in its turn", async () => {
		expect([await turn(faultyLogin(), writing("/a"), writing("/b")), api.paths()]).toEqual([
			Array(3).fill(REFUSED),
			[],
		]);
	});

	test("does not stop a write before it, though the same write is behind it too", async () => {
		const calls = [writing("/a"), faultyLogin(), writing("/a")];
		expect(await turn(...calls)).toEqual([200, REFUSED, REFUSED]);
	});

	test("does not stop a write of the next turn", async () => {
		await turn(faultyLogin());
		expect(await turn(writing("/a"))).toEqual([200]);
	});

	test("does not stop a write in another session", async () => {
		expect(await turn(faultyLogin(), { ...writing("/a"), session: "other" })).toEqual([REFUSED, 200]);
	});

	test("is unlike another faulty call, which stops nothing", async () => {
		expect(await turn({ ...writing("/a"), timeoutMs: 3.9 }, writing("/b"))).toEqual([REFUSED, 200]);
	});

	test("outside a turn stops only the writes that were started with it", async () => {
		const together = await Promise.all([faultyLogin(), writing("/a")].map((args) => resultOrError(args)));
		expect(outcomes([...together, await resultOrError(writing("/b"))])).toEqual([REFUSED, REFUSED, 200]);
	});
});

describe.each(HOSTS)("in Pi $version", (host) => {
	test("a faulty login stops only the writes behind it in its turn", async () => {
		const turns = [[logIn()], [writing("/before"), faultyLogin(), writing("/behind")], [writing("/next")]];
		await runPi(host, turns, { cwd });
		expect(api.paths()).toEqual(["/login", "/before", "/next"]);
	});

	test("items keep their types through Pi's check", async () => {
		const each = [{ id: 7, note: null, tags: ["a"] }, '{"id":8}', "plain"];
		const rows = { url: api.url, each, body: { type: "json", value: { v: "{{item}}" } } };
		await runPi(host, [[{ ...rows, chain: [rows] }]], { cwd });
		expect(api.requests.map(({ body }) => JSON.parse(body).v)).toEqual([...each, ...each]);
	});
});
