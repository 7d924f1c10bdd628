import { chmodSync, existsSync, linkSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { runCommand } from "../../client/secret-command.ts";
import { settingsAt } from "../../settings/at.ts";
import { echoingAuth, redirecting, replyJson, startProxy, startServer, via } from "../../test-server.ts";
import { remote, usingToken } from "../support/fields.ts";
import { call, cwd, failure, files, pairs, refusal, trustCa, useSettings, utf16, write } from "../support/harness.ts";
import { needs, symlink } from "../support/system.ts";
import { emit } from "../support/tool.ts";

const VALUE = "the-users-own-token";
const using = usingToken("GH");
const hostOf = (server) => `127.0.0.1:${server.port}`;
const bind = (hosts, source = { env: "PI_HTTP_GH" }) => {
	vi.stubEnv("PI_HTTP_GH", VALUE);
	return useSettings({ secrets: { GH: { hosts, ...source } } });
};
const ECHO = { command: `echo ${VALUE}` };

describe("the file", () => {
	const clean = '{\n  "allowHosts": ["allowed.test"]\n}\n';

	test.each([clean, `\ufeff${clean}`, clean.replaceAll("\n", "\r\n"), utf16(clean)])("%j is read", async (text) => {
		useSettings(text);
		expect((await refusal({ url: "http://127.0.0.1:1" })).message).toContain("allowHosts");
	});

	test("may have comments and trailing commas", async () => {
		useSettings('// mine\n{ /* only */ "allowHosts": ["allowed.test",], "proxy": "http://allowed.test", }');
		expect((await refusal({ url: "http://127.0.0.1:1" })).message).toContain("allowHosts");
	});

	test("may be empty, and an edit applies to the next call", async () => {
		const [{ url }, folder] = [await startServer(), useSettings(" \n")];
		expect((await call({ url })).status).toBe(200);
		writeFileSync(join(folder, "pi-http.json"), clean);
		await refusal({ url });
	});

	test("refuses every call if it is a link that leads nowhere", async () => {
		const [{ url }, path] = [await startServer(), join(useSettings({}), "pi-http.json")];
		rmSync(path);
		symlink(join(cwd, "moved.json"), path);
		expect((await refusal({ url, method: "DELETE" })).message).toContain(`mends ${path}`);
	});

	test("is a fault if its folder is a link that leads nowhere", async () => {
		symlink(join(cwd, "moved"), join(cwd, "agent"));
		await expect(settingsAt(join(cwd, "agent", "pi-http.json"))).rejects.toThrow("mends");
	});

	test("is a fault if its folder may not be entered", async () => {
		needs("modes");
		const path = join(cwd, write("agent/pi-http.json", "{}"));
		await settingsAt(path);
		const user = process.geteuid();
		chmodSync(dirname(path), 0);
		// Root may enter any folder.
		process.seteuid(user || 65_534);
		const outcome = await settingsAt(path).catch(({ message }) => message);
		process.seteuid(user);
		chmodSync(dirname(path), 0o700);
		expect(outcome).toMatch(/mends.*EACCES/);
	});

	test("is never the project's", async () => {
		for (const name of ["pi-http.json", ".pi/pi-http.json"]) write(name, clean);
		expect((await call({ url: (await startServer()).url })).status).toBe(200);
	});

	test.each([
		['{\n"details": "compact"\n"deferred": true}', /line 3 .*comma/],
		["{'details': 'compact'}", /line 1 is not JSON/],
		['{"proxy": "C:\\hidden"}', /escape/],
		['{"details": "compact"', /close brace/],
		['{"allowHosts": ["a.test"] /* open', /comment/],
		[{ insecureHosts: [1] }, /insecureHosts must be a list/],
		[{ allowPaths: [""] }, /allowPaths must be a list/],
		["{}\n{}", /line 2/],
		['{"allowHosts": ["a.test"], "allowHosts": ["*"]}', /"allowHosts" is given twice/],
		["[]", /must be an object/],
		[{ allowhosts: [] }, /unknown key "allowhosts"/],
		[{ allowHosts: ["https://a.test"] }, /allowHosts needs a host name/],
		[{ allowHosts: null }, /allowHosts must be a list/],
		[{ details: "short" }, /details must be one of minimal/],
		[{ deferred: "yes" }, /deferred must be true or false/],
		[{ proxy: "me:hidden@proxy.test" }, /proxy must be "env"/],
		[{ secrets: { A: "hidden" } }, /secrets.A must be an object/],
		[{ secrets: { A: { env: "A", hosts: [] } } }, /secrets.A.hosts must be a list/],
		[{ secrets: { A: { hosts: ["a.test"] } } }, /needs one of command, env and file/],
		[{ secrets: { A: { hosts: ["a.test"], env: "A", command: "hidden" } } }, /needs one of/],
		[{ secrets: { "a-b": { hosts: ["a.test"], env: "A" } } }, /letters/],
	])("%j refuses every call, with the cause", async (settings, cause) => {
		const folder = useSettings(settings);
		const { message } = await refusal({ url: (await startServer()).url });
		expect(message).toMatch(cause);
		expect([message.includes(join(folder, "pi-http.json")), message.includes("hidden")]).toEqual([true, false]);
	});
});

describe("a secret of the user's", () => {
	test.each([
		[{ command: `printf '%s\\n' ${VALUE} | cat` }],
		[{ env: "PI_HTTP_GH" }],
		[{ file: "token" }],
		[{ file: "~/token" }],
	])("from %j is sent to its host, and hidden", async (source) => {
		if (source.command) needs("sh");
		const server = await startServer(echoingAuth);
		const folder = bind([hostOf(server)], source);
		writeFileSync(join(folder, "token"), `${VALUE}\n`);
		vi.stubEnv("HOME", folder).stubEnv("USERPROFILE", folder);
		expect((await call({ url: server.url, ...using })).body.content).toBe("Bearer {{GH}}");
		expect(server.requests[0].headers.authorization).toBe(`Bearer ${VALUE}`);
	});

	test.each([
		["echo hidden; echo hidden >&2; exit 3", "ended with status 3"],
		["no-such-program", "not found"],
		["yes hidden", "over 1 MiB"],
		["true", "under 4"],
	])("whose command is %j refuses the call", async (command, reason) => {
		needs("sh");
		bind(["127.0.0.1"], { command });
		const error = JSON.stringify(await refusal({ url: "http://127.0.0.1:1", ...using }));
		expect([error.includes(reason), error.includes("hidden")]).toEqual([true, false]);
	});

	describe("with Pi's shellPath", () => {
		const ownShell = () => {
			needs("sh");
			const path = join(cwd, write("shell", "#!/bin/sh\necho from-the-own-shell\n", { mode: 0o755 }));
			return JSON.stringify({ shellPath: path });
		};

		test("runs in that shell", async () => {
			const server = await startServer();
			writeFileSync(join(bind([hostOf(server)], ECHO), "settings.json"), ownShell());
			await call({ url: server.url, ...using });
			expect(server.requests[0].headers.authorization).toBe("Bearer from-the-own-shell");
		});

		test("does not run in a shell that the project names", async () => {
			const server = await startServer();
			bind([hostOf(server)], ECHO);
			write(".pi/settings.json", ownShell());
			await call({ url: server.url, ...using });
			expect(server.requests[0].headers.authorization).toBe(`Bearer ${VALUE}`);
		});

		test("runs in PowerShell on a Windows machine that has no bash", async () => {
			needs("windows");
			for (const name of ["ProgramFiles", "ProgramFiles(x86)", "PATH"]) vi.stubEnv(name, cwd);
			bind(["127.0.0.1"], ECHO);
			// With that PATH it is not found either, and the error names it.
			expect((await refusal({ url: "http://127.0.0.1:1", ...using })).message).toContain("powershell.exe");
		});

		test("refuses the call when that shell is missing", async () => {
			writeFileSync(join(bind(["127.0.0.1"], ECHO), "settings.json"), JSON.stringify({ shellPath: join(cwd, "none") }));
			expect((await refusal({ url: "http://127.0.0.1:1", ...using })).message).toContain("shell path not found");
		});
	});

	test.each([
		{ commandTransport: "stdin", args: ["-s"] },
		{ commandTransport: "env", commandVariable: "COMMAND", args: ["-c", 'eval "$COMMAND"'] },
	])("reaches a shell that takes its command by $commandTransport", async (way) => {
		needs("sh");
		const printed = await runCommand("echo one\necho $#", { shell: "sh", ...way }, cwd, new AbortController().signal);
		expect(printed).toBe("one\n0\n");
	});

	test("has its command stopped by an abort", async () => {
		needs("sh");
		const folder = bind(["127.0.0.1"], { command: "(sleep 0.6; touch survived) & wait" });
		expect((await failure({ url: "http://127.0.0.1:1", ...using }, { signal: AbortSignal.timeout(200) })).code).toBe(
			"HTTP_ABORTED",
		);
		await new Promise((resolve) => setTimeout(resolve, 800));
		expect(existsSync(join(folder, "survived"))).toBe(false);
	});

	test("is not even fetched for another host", async () => {
		const folder = bind(["api.test"], { command: "touch ran" });
		expect((await refusal({ url: "http://127.0.0.1:1", ...using })).message).toContain("only to its own hosts");
		expect(existsSync(join(folder, "ran"))).toBe(false);
	});

	test.each([
		[{ url: "http://api.test" }, "verified TLS"],
		[{ tls: { insecure: true } }, "verified TLS"],
		[{ connection: { proxy: "http://127.0.0.1:1" } }, "connection.proxy"],
		[{ connection: { resolve: [{ host: "api.test", address: "127.0.0.1" }] } }, "connection.resolve"],
		[{ connection: { connectTo: [{ host: "api.test", toHost: "127.0.0.1" }] } }, "connection.connectTo"],
		[{ connection: { socketPath: "socket" } }, "connection.socketPath"],
		[{ tls: { caFile: "ca.pem" } }, "tls.caFile"],
		[{ headers: pairs(["Host", "other.test"]) }, "Host header"],
	])("is refused with %j", async (args, reason) => {
		bind(["api.test"]);
		trustCa();
		// The method is at fault too, so nothing is sent even if the rule fails.
		const { issues } = await refusal({ url: "https://api.test", method: "not one", ...using, ...args });
		expect(issues[0].message).toContain(reason);
	});

	test.each([[{ env: "PI_HTTP_GH" }], [{ file: "/dev/null" }]])(
		"keeps its hosts when a call names its source %j",
		async (source) => {
			bind(["api.test"], source);
			const args = { url: "http://127.0.0.1:1/{{mine}}", secrets: [{ name: "mine", ...source }] };
			expect((await refusal(args)).message).toContain("only to its own hosts");
		},
	);

	test("is left behind by a redirect, and stops one that would carry it", async () => {
		const [server, other] = [await startServer(redirecting), await startServer()];
		bind([hostOf(server)]);
		expect((await call({ url: via(server, other.url), ...using })).droppedHeaders).toEqual(["authorization"]);
		for (const args of [
			{ url: via(server, other.url), redirect: { trusted: true } },
			{ url: `${via(server, `${other.url}/?k=`)}{{GH}}` },
		])
			expect((await failure({ ...args, ...using })).code).toBe("HTTP_REDIRECT_DISALLOWED");
		expect(other.requests).toHaveLength(1);
	});

	test.each(["127.0.0.1:{{port}}/x", "http://127.0.0.1:{{port}}/x", "{{base}}/x"])(
		"is not sent to another host by the URL %s",
		async (url) => {
			const other = await startServer();
			bind(["api.test"]);
			vi.stubEnv("PI_HTTP_PART", url.includes("port") ? `${other.port}` : other.url);
			const secrets = [...using.secrets, { name: /\{\{(\w+)/.exec(url)[1], env: "PI_HTTP_PART" }];
			expect((await refusal({ ...using, url, secrets })).message).toContain("only to its own hosts");
		},
	);

	test("that is the URL itself must be one of its hosts", async () => {
		needs("secretCommands");
		bind(["api.test"], { command: `echo ${(await startServer()).url}` });
		expect((await refusal({ url: "{{GH}}", secrets: using.secrets })).message).toContain("only to its own hosts");
	});

	test("from a command is hidden by a call of its session that does not send it", async () => {
		needs("secretCommands");
		const server = await startServer((_request, response) => response.end(VALUE));
		bind([hostOf(server)], ECHO);
		await call({ url: `${server.url}/{{GH}}`, session: "s", secrets: using.secrets });
		expect((await call({ url: "/", session: "s" })).body.content).toBe("{{GH}}");
	});

	test("cannot be given a command by a call", async () => {
		const args = { url: "http://127.0.0.1:1/{{a}}", secrets: [{ name: "a", command: "touch ran" }] };
		expect([(await refusal(args)).message, files()]).toEqual([expect.stringContaining("unknown field"), []]);
	});

	test("stops a later page that would take it to another host", async () => {
		const other = await startServer(replyJson([1], { link: `</2?key=${VALUE}>; rel="next"` }));
		const server = await startServer(redirecting);
		bind([hostOf(server)]);
		const error = await failure({ url: via(server, `${other.url}/1`), ...using, pages: { max: 2 } });
		expect([error.code, other.paths()]).toEqual(["HTTP_REDIRECT_DISALLOWED", ["/1"]]);
	});
});

describe("allowHosts", () => {
	test("lets a listed host through, and no redirect to another", async () => {
		const [server, other] = [await startServer(redirecting), await startServer()];
		useSettings({ allowHosts: [hostOf(server)] });
		expect((await call({ url: via(server, "/end") })).status).toBe(200);
		expect((await refusal({ url: other.url })).code).toBe("HTTP_INVALID_URL");
		expect((await failure({ url: via(server, other.url) })).code).toBe("HTTP_REDIRECT_DISALLOWED");
		expect(other.connections).toBe(0);
	});

	test("covers each address and proxy that a call names", async () => {
		const [server, other] = [await startServer(), await startProxy()];
		useSettings({ allowHosts: [hostOf(server)] });
		for (const connection of [
			{ proxy: other.url },
			{ resolve: [{ host: "*", address: "127.0.0.2" }] },
			{ connectTo: [{ host: "127.0.0.1", toPort: other.port }] },
			{ socketPath: "socket" },
		])
			expect((await refusal({ url: server.url, connection })).code).toBe("HTTP_INVALID_URL");
		const forwarded = { url: server.url, connection: { proxy: server.url }, requestTarget: other.url };
		expect((await refusal(forwarded)).issues[0].path).toBe("requestTarget");
	});

	test("lets no later page go to another host", async () => {
		const other = await startServer();
		const server = await startServer((request, response) =>
			replyJson([request.url], { link: `<${other.url}/2>; rel="next"` })(request, response),
		);
		useSettings({ allowHosts: [hostOf(server)] });
		await call({ url: `${server.url}/1`, pages: { max: 2 } });
		expect([server.paths(), other.connections]).toEqual([["/1", "/2"], 0]);
	});
});

describe("insecure", () => {
	test("asks the user once for each host, and the clock stops meanwhile", async () => {
		const server = await startServer(undefined, { tls: true });
		const ui = { confirm: vi.fn(() => new Promise((resolve) => setTimeout(resolve, 700, true))) };
		await Promise.all([1, 2].map(() => call({ ...remote(server), timeoutMs: 600 }, { ui })));
		await call(remote(server), { ui });
		await call(remote(server, "second.test"), { ui });
		const hosts = ui.confirm.mock.calls.map(([, text]) => /\w+\.test/.exec(text)[0]);
		expect([hosts, server.requests.length]).toEqual([["remote.test", "second.test"], 4]);
	});

	test("that is declined sends nothing, and is asked again only after the user's next prompt", async () => {
		const [server, ui] = [await startServer(undefined, { tls: true }), { confirm: vi.fn(async () => false) }];
		for (const _ of [1, 2]) expect((await failure(remote(server), { ui })).code).toBe("HTTP_TLS_FAILED");
		expect([ui.confirm.mock.calls.length, server.connections]).toEqual([1, 0]);
		emit("agent_start");
		await failure(remote(server), { ui });
		expect(ui.confirm).toHaveBeenCalledTimes(2);
	});

	test("asks about each host that one placeholder stands for", async () => {
		const [server, ui] = [await startServer(undefined, { tls: true }), { confirm: vi.fn(async () => true) }];
		for (const host of ["one.test", "other.test"]) {
			vi.stubEnv("PI_HTTP_HOST", host);
			await call(
				{ ...remote(server, host), url: `https://{{h}}:${server.port}`, secrets: [{ name: "h", env: "PI_HTTP_HOST" }] },
				{ ui },
			);
		}
		expect(ui.confirm).toHaveBeenCalledTimes(2);
	});

	test("is refused where nobody can be asked", async () => {
		const server = await startServer(undefined, { tls: true });
		expect([(await failure(remote(server))).message, server.connections]).toEqual([
			expect.stringContaining("insecureHosts"),
			0,
		]);
	});

	test("needs no question for a host in insecureHosts, unless the call reroutes it", async () => {
		const [server, proxy] = [await startServer(undefined, { tls: true }), await startProxy()];
		useSettings({ insecureHosts: ["remote.test"], proxy: proxy.url });
		expect((await call({ ...remote(server), connection: undefined })).status).toBe(200);
		useSettings({ insecureHosts: ["remote.test"] });
		expect((await failure(remote(server))).code).toBe("HTTP_TLS_FAILED");
	});

	test("does not ask about loopback", async () => {
		const ui = { confirm: vi.fn() };
		await call({ url: (await startServer(undefined, { tls: true })).url, tls: { insecure: true } }, { ui });
		expect(ui.confirm).not.toHaveBeenCalled();
	});
});

test("a secret of the user's is not sent with a target of another host", async () => {
	const [server, other] = [await startServer(), await startServer()];
	bind([hostOf(server)]);
	expect((await refusal({ url: server.url, requestTarget: other.url, ...using })).message).toContain(
		"absolute requestTarget",
	);
});

test("a secret of the user's cannot be given another source under its name", async () => {
	const server = await startServer();
	bind([hostOf(server)]);
	const secrets = [{ name: "GH", file: write("other", "another-token") }];
	expect((await refusal({ url: server.url, ...using, secrets })).message).toContain("choose another name");
});

test("a secret of the user's cannot be read by a filter", async () => {
	const server = await startServer();
	bind([hostOf(server)]);
	const response = { jq: '"{{GH}}" | explode' };
	expect((await refusal({ url: server.url, ...using, response })).message).toContain("a filter cannot use");
});

describe("a secret of the user's in a dotenv file", () => {
	async function naming(source) {
		const server = await startServer();
		bind(["api.test"], { env: "GH_TOKEN", file: join(cwd, write("keys", `GH_TOKEN=${VALUE}\nOTHER=another-value`)) });
		return { server, args: { url: `${server.url}/{{mine}}`, secrets: [{ name: "mine", ...source }] } };
	}

	test.each([
		["its key", { env: "GH_TOKEN", file: "keys" }],
		["the whole file", { file: "keys" }],
	])("keeps its hosts when a call names %s", async (_what, source) => {
		expect((await refusal((await naming(source)).args)).message).toContain("only to its own hosts");
	});

	test("keeps its hosts when a call names a hard link to the file", async () => {
		const { args } = await naming({ env: "GH_TOKEN", file: "link" });
		linkSync(join(cwd, "keys"), join(cwd, "link"));
		expect((await refusal(args)).message).toContain("only to its own hosts");
	});

	test("does not bind the file's other keys", async () => {
		const { server, args } = await naming({ env: "OTHER", file: "keys" });
		await call(args);
		expect(server.paths()).toEqual(["/another-value"]);
	});
});
