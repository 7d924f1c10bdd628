import { describe, expect, test } from "vitest";
import { startServer } from "../../test-server.ts";
import { call, files, httpCommand, read, useSettings, write } from "../support/harness.ts";

const VALUE = "the-users-own-token";

describe("/http", () => {
	async function logIn(...sessions) {
		const { url } = await startServer((_request, response) => response.end(`"${VALUE}"`));
		for (const session of sessions) await call({ url, session, secrets: [{ name: "token", capture: "." }] });
		return url;
	}

	const kept = async () => (await httpCommand("")).split("\nAPIs:")[0];

	test("lists what the project keeps, with no value", async () => {
		const url = await logIn("app");
		expect(await kept()).toBe(`Sessions: app (${url})\nCaptures: token (session app)\nSaved: 1 file, 11 B`);
	});

	test("names a fault of the settings", async () => {
		useSettings({ proxy: 1 });
		expect(await httpCommand("")).toContain("proxy must");
	});

	test("clean removes the tool's files, and no others", async () => {
		await logIn("app");
		write(".pi-http-results/notes.txt", "the user's");
		await httpCommand("clean");
		expect(files(".pi-http-results")).toEqual([".gitignore", "notes.txt"]);
	});

	test("clean removes nothing if the user says no", async () => {
		await logIn("app");
		const before = files(".pi-http-results");
		await httpCommand("clean", { isAgreed: false });
		expect(files(".pi-http-results")).toEqual(before);
	});

	test("clean with a session leaves the others", async () => {
		const url = await logIn("app", "app-2");
		await httpCommand("clean app");
		expect(await kept()).toBe(`Sessions: app-2 (${url})\nCaptures: token (session app-2)\nSaved: 1 file, 11 B`);
	});

	test("curl gives the model's last http call", async () => {
		const calls = [
			["http", { url: "http://a.test/1" }],
			["http", { url: "http://a.test/2" }],
			["bash", {}],
		];
		expect(await httpCommand("curl", { calls })).toMatch(/^curl .*a.test\/2/);
	});

	test("curl also saves the command, since the screen changes its lines", async () => {
		const [, shown, path] = /(.*)\nCopy or run it from (.*)/s.exec(
			await httpCommand("curl", { calls: [["http", { url: "http://a.test" }]] }),
		);
		expect(read(path)).toBe(shown);
	});

	test.each([
		["curl", "no http call"],
		["clean other", "nothing to remove"],
		["remove", "/http clean [session]"],
	])("%s says %j", async (args, words) => {
		expect(await httpCommand(args)).toContain(words);
	});
});
