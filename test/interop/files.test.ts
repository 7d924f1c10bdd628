import { describe, expect, test } from "vitest";
import { redirecting, startServer } from "../../test-server.ts";
import { ca, clientIdentity } from "../support/certificates.ts";
import { call, cwd, refusal, trustCa, write } from "../support/harness.ts";
import { runCommand } from "../support/pi.ts";

// Files that other programs write, from Debian: openssl, python3 and wget.

async function run(command, ...args) {
	const outcome = await runCommand(command, args, { cwd, env: { PATH: "/usr/bin:/bin" } });
	expect(outcome, outcome.stderr).toMatchObject({ exitCode: 0 });
}

describe("openssl's PKCS #12", () => {
	async function exported(...flags) {
		const pem = write("client.pem", clientIdentity.key + clientIdentity.cert + ca.cert);
		await run("openssl", "pkcs12", "-export", "-in", pem, "-out", "client.p12", "-passout", "pass:sécret", ...flags);
		return { ...trustCa(), clientCert: "client.p12", clientKeyPassphrase: "sécret" };
	}

	test.each([
		["AES", []],
		["3DES", ["-keypbe", "PBE-SHA1-3DES", "-certpbe", "PBE-SHA1-3DES", "-macalg", "sha1"]],
	])("with %s identifies the client", async (_title, flags) => {
		const server = await startServer(undefined, { tls: { ca: ca.cert, requestCert: true } });
		await call({ url: server.url, tls: await exported(...flags) });
		expect(server.requests[0].clientName).toBe("test client");
	});

	test("with RC2 is refused, with the remedy", async () => {
		const { message } = await refusal({ url: "https://127.0.0.1:1", tls: await exported("-legacy") });
		expect(message).toMatch(/legacy encryption.*openssl pkcs12 -legacy/);
	});
});

const PYTHON = `import sys, http.cookiejar as c, urllib.request as r
jar = c.MozillaCookieJar("jar")
r.build_opener(r.HTTPCookieProcessor(jar)).open(sys.argv[1])
jar.save(ignore_discard=True)`;

describe.each(["127.0.0.1", "localhost"])("a jar for %s", (host) => {
	test.each([
		["python3", ["-c", PYTHON]],
		["wget", ["--no-config", "-qO-", "--keep-session-cookies", "--save-cookies", "jar"]],
	])("from %s is read", async (command, args) => {
		const server = await startServer(redirecting);
		const url = server.url.replace("127.0.0.1", host);
		const cookies = ["a=1; HttpOnly", "b=2; Max-Age=3600", "c="].map((cookie) => ["cookie", cookie]);
		await run(command, ...args, `${url}/?${new URLSearchParams(cookies)}`);
		await call({ url, cookies: { file: "jar" } });
		expect(server.requests[1].headers.cookie.split("; ").sort()).toEqual(["a=1", "b=2", "c="]);
	});
});
