import { syncBuiltinESMExports } from "node:module";
import { join } from "node:path";
import nodeTls from "node:tls";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { startProxy, startServer } from "../../test-server.ts";
import { machineRoots } from "../../transport/trust-store.ts";
import { ca, clientIdentity, issueCertificate, toPkcs12 } from "../support/certificates.ts";
import { allClosed, call, cwd, failure, refusal, trustCa, write } from "../support/harness.ts";

/** What one test makes the machine trust must not count in the next, so each has a CA of its own. */
let authorities = 0;
const newCa = (issuer) => issueCertificate(`Company CA ${++authorities}`, { isCa: true, issuer });

function identityFrom(issuer, { names = ["127.0.0.1"], chain = [] } = {}) {
	const { cert, key } = issueCertificate("server", { issuer, names });
	return { cert: [cert, ...chain.map((each) => each.cert)].join(""), key };
}

const serving = (...args) => startServer(undefined, { tls: identityFrom(...args) });
const install = ({ cert }) => vi.stubEnv("SSL_CERT_FILE", join(cwd, write("bundle.pem", cert)));

describe("the machine's roots", () => {
	test.each([
		["SSL_CERT_FILE", "bundle.pem", "bundle.pem"],
		["CURL_CA_BUNDLE", "bundle.pem", "bundle.pem"],
		["SSL_CERT_DIR", "certs", "certs/0123abcd.0"],
	])("include %s, and the request is sent once", async (variable, value, file) => {
		const root = newCa();
		const intermediate = newCa(root);
		write(file, ca.cert.replace(/\n.{64}/, "") + root.cert);
		vi.stubEnv(variable, join(cwd, value));
		const server = await serving(intermediate, { chain: [intermediate] });
		const result = await call({ url: server.url, response: { details: "diagnostic" } });
		expect([result.tls.verified, result.requestState.networkTransactions, server.requests.length]).toEqual([
			true,
			1,
			1,
		]);
		await allClosed(server);
	});

	test("cost a second handshake only at first, and serve parallel calls", async () => {
		const root = newCa();
		install(root);
		const server = await serving(root);
		await Promise.all([call({ url: server.url }), call({ url: server.url })]);
		const before = server.connections;
		await call({ url: server.url });
		expect(server.connections).toBe(before + 1);
	});

	test("cost none when they do not know the issuer", async () => {
		const server = await serving(newCa());
		expect((await failure({ url: server.url })).message).toContain("unknown issuer");
		expect([server.connections, server.requests.length]).toEqual([1, 0]);
	});

	test("do not excuse a wrong name", async () => {
		const root = newCa();
		install(root);
		const server = await serving(root, { names: ["other.test"] });
		expect((await failure({ url: server.url })).message).toContain("wrong name");
		expect(server.requests).toEqual([]);
	});

	test("are replaced by caFile, even once they are in use", async () => {
		const root = newCa();
		install(root);
		const server = await serving(root);
		await call({ url: server.url });
		expect((await failure({ url: server.url, tls: trustCa() })).code).toBe("HTTP_TLS_FAILED");
	});

	test("vouch for an https proxy, beside a caFile for the target", async () => {
		const root = newCa();
		install(root);
		const [server, proxy] = [
			await startServer(undefined, { tls: true }),
			await startProxy({ tls: identityFrom(root) }),
		];
		expect((await call({ url: server.url, tls: trustCa(), connection: { proxy: proxy.url } })).status).toBe(200);
	});
});

describe("the system's store", () => {
	function listInSystem({ cert }) {
		const { getCACertificates } = nodeTls;
		nodeTls.getCACertificates = (kind) => (kind === "system" ? [cert] : getCACertificates(kind));
		syncBuiltinESMExports();
		onTestFinished(() => {
			nodeTls.getCACertificates = getCACertificates;
			syncBuiltinESMExports();
		});
	}

	test.each([
		["a root", () => newCa(), true],
		["an intermediate", () => newCa(newCa()), false],
	])("makes %s that it lists trusted only if it is a root", (_title, issue, isTrusted) => {
		const authority = issue();
		listInSystem(authority);
		expect(machineRoots().includes(authority.cert)).toBe(isTrusted);
	});
});

describe.each([
	["caFile", (cert) => ({ caFile: write("ca.pem", cert) })],
	["SSL_CERT_FILE", (cert) => void install({ cert })],
])("a TRUSTED CERTIFICATE in %s", (_title, trust) => {
	/** As `openssl x509 -addtrust serverAuth` writes it, or `-addreject`. */
	function marked({ raw }, isTrusted) {
		const uses = Buffer.from(`300c${isTrusted ? "30" : "a0"}0a06082b06010505070301`, "hex");
		const lines = Buffer.concat([raw, uses])
			.toString("base64")
			.replace(/.{1,64}/g, "$&\n");
		return `-----BEGIN TRUSTED CERTIFICATE-----\n${lines}-----END TRUSTED CERTIFICATE-----\n`;
	}

	test("vouches for a server", async () => {
		const root = newCa();
		expect((await call({ url: (await serving(root)).url, tls: trust(marked(root, true)) })).status).toBe(200);
	});

	test("does not when it is marked as rejected", async () => {
		const root = newCa();
		const error = await failure({ url: (await serving(root)).url, tls: trust(marked(root, false)) });
		expect(error.code).toBe("HTTP_TLS_FAILED");
	});
});

test("caFile may hold only an intermediate, as with curl", async () => {
	const intermediate = newCa(newCa());
	const tls = { caFile: write("ca.pem", intermediate.cert) };
	expect((await call({ url: (await serving(intermediate)).url, tls })).status).toBe(200);
});

describe("a PKCS #12 file", () => {
	const file = (...args) => write("client.p12", toPkcs12(clientIdentity, ...args));

	test.each(["pass", undefined])("with the passphrase %j identifies the client", async (clientKeyPassphrase) => {
		const server = await startServer(undefined, { tls: { ca: ca.cert, requestCert: true } });
		await call({
			url: server.url,
			tls: { ...trustCa(), clientCert: file(clientKeyPassphrase, [ca]), clientKeyPassphrase },
		});
		expect(server.requests[0].clientName).toBe("test client");
	});

	test.each([true, false])("does not make its CA trusted (caFile: %s)", async (hasCaFile) => {
		const root = newCa();
		const server = await serving(root);
		const tls = { ...(hasCaFile && trustCa()), clientCert: file("", [root]) };
		expect((await failure({ url: server.url, tls })).message).toContain("unknown issuer");
		expect(server.requests).toEqual([]);
	});

	test("does not let its CA pose as one that a trusted root has signed", async () => {
		const root = newCa();
		const genuine = issueCertificate(root.commonName, { isCa: true, issuer: ca });
		const server = await serving(root, { chain: [genuine] });
		const tls = { ...trustCa(), clientCert: file("", [root]) };
		expect((await failure({ url: server.url, tls })).code).toBe("HTTP_TLS_FAILED");
	});

	test("works with the machine's roots", async () => {
		const root = newCa();
		install(root);
		expect((await call({ url: (await serving(root)).url, tls: { clientCert: file() } })).status).toBe(200);
	});

	test.each([
		[() => ({ clientCert: file("pass") }), /no clientKeyPassphrase was given/],
		[() => ({ clientCert: file("pass"), clientKeyPassphrase: "wrong" }), /does not open with clientKeyPassphrase/],
		[() => ({ clientCert: file(), clientKey: file() }), /clientKey: must be left out/],
		[() => ({ clientCert: write("cut.p12", toPkcs12(clientIdentity).subarray(0, 200)) }), /damaged/],
		[() => ({ clientCert: write("text", toPkcs12(clientIdentity).toString("base64")) }), /neither PEM nor PKCS #12/],
		[() => ({ caFile: file() }), /PKCS #12, which only clientCert takes/],
	])("misuse %# is refused with its cause", async (tls, cause) => {
		expect((await refusal({ url: "https://127.0.0.1:1", tls: tls() })).message).toMatch(cause);
	});
});
