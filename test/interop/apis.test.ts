import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import Provider from "oidc-provider";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { listen, startServer } from "../../test-server.ts";
import { answering, authorizations, logged } from "../support/apis.ts";
import { ca, clientIdentity, serverIdentity } from "../support/certificates.ts";
import { call, failure, pairs, refusal, useSettings } from "../support/harness.ts";
import { freePorts, startMinio, startProgram, stopPrograms } from "../support/programs.ts";
import { scratchFolder } from "../support/scratch.ts";

// Servers that others wrote, as the user's APIs: MinIO, nginx and oidc-provider. No call holds a credential.

const folder = scratchFolder();
const ports = await freePorts("minio", "nginx");
const aws = { type: "aws", username: "test-key-id", password: "test/secret+key", region: "us-east-1", service: "s3" };
const KEY = "the-key-0f-nginx-7Hq2";
/** It counts whole seconds, so a token can end a second early. A fifth of its life must be more than that. */
const LIFE_S = 6;
const text = (content) => ({ body: { type: "text", text: content } });

const NGINX = `daemon off; master_process off; pid nginx.pid; error_log stderr crit; events {}
http {
	access_log off; root site;
	${["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((kind) => `${kind}_temp_path ${kind};`).join(" ")}
	server {
		listen 127.0.0.1:${ports.nginx} ssl; ssl_certificate server.pem; ssl_certificate_key server.pem;
		ssl_client_certificate ca.pem; ssl_verify_client optional; absolute_redirect off;
		location /v1/ {
			if ($ssl_client_verify != SUCCESS) { return 403; }
			if ($http_x_key != "${KEY}") { return 401; }
			dav_methods PUT DELETE; create_full_put_path on;
		}
		location = /v1/moved { return 302 /seen; }
		location = /seen { return 200 "key=$http_x_key certificate=$ssl_client_verify"; }
	}
}`;

beforeAll(async () => {
	const contents = {
		"nginx.conf": NGINX,
		"server.pem": serverIdentity.cert + serverIdentity.key,
		"me.pem": clientIdentity.cert + clientIdentity.key,
		"ca.pem": ca.cert,
	};
	for (const [name, content] of Object.entries(contents)) writeFileSync(join(folder, name), content);
	await Promise.all([
		startProgram(folder, ports.nginx, "nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"),
		startMinio(folder, ports.minio, aws),
	]);
});
afterAll(stopPrograms);

describe("MinIO by aws", () => {
	const session = "s3";

	async function useBucket(name, fields) {
		vi.stubEnv("S3_SECRET", aws.password);
		const [url, auth] = [`http://127.0.0.1:${ports.minio}`, { ...aws, password: "{{S3_SECRET}}" }];
		useSettings({ apis: { s3: { url, auth, writes: "allow" } } });
		await call({ url: "/", session, poll: { until: "$status == 200" }, chain: [{ url: `/${name}`, method: "PUT" }] });
		useSettings({ apis: { s3: { url: `${url}/${name}`, auth, ...fields } } });
	}

	const keys = async () =>
		(await call({ url: "/?list-type=2", session, response: { jq: "[.. | .Key? // empty]" } })).body.json;

	test("takes the objects of an each after one question, and lists them", async () => {
		await useBucket("asked");
		const [user, each] = [answering("yes"), ["a b.txt", "c+d.txt", "é.txt"]];
		await call({ url: "/{{item}}", session, method: "PUT", each, ...text("hello") }, user);
		expect([user.questions.length, await keys()]).toEqual([1, each]);
	});

	test("keeps an object that may be written but not deleted", async () => {
		await useBucket("kept", { writes: "deny", allow: ["PUT /inbox/**"] });
		await call({ url: "/inbox/a.txt", session, method: "PUT", ...text("hello") });
		await refusal({ url: "/inbox/a.txt", session, method: "DELETE" });
		expect(await keys()).toEqual(["inbox/a.txt"]);
	});

	test("signs the API's own query too", async () => {
		await useBucket("queried", { query: pairs(["list-type", "2"]) });
		expect((await call({ url: "/", session })).body.content).toContain("<KeyCount>0</KeyCount>");
	});
});

describe("nginx behind a private CA", () => {
	const [session, origin] = ["files", `https://127.0.0.1:${ports.nginx}`];

	function useFiles(fields) {
		vi.stubEnv("FILES_KEY", KEY);
		const tls = { caFile: join(folder, "ca.pem"), clientCert: join(folder, "me.pem") };
		useSettings({
			apis: { files: { url: `${origin}/v1`, headers: pairs(["X-Key", "{{FILES_KEY}}"]), tls, ...fields } },
		});
	}

	test("gets the key and the client certificate under the base", async () => {
		useFiles();
		await call({ url: "/notes/a.txt", session, method: "PUT", ...text("hello") }, answering("yes"));
		expect((await call({ url: "/notes/a.txt", session })).body.content).toBe("hello");
	});

	test("gets neither outside it", async () => {
		useFiles();
		expect((await call({ url: "/moved", session })).body.content).toBe("key= certificate=NONE");
	});

	test("is not trusted without the CA", async () => {
		useFiles({ tls: undefined });
		expect((await failure({ url: "/a", session })).code).toBe("HTTP_TLS_FAILED");
	});

	test.each(["/drafts/..%2Ffinal.txt", "/drafts/%2e%2e/final.txt", "/drafts/%2F"])(
		"does not get a DELETE of %s, which it would take for another path",
		async (url) => {
			useFiles({ writes: "deny", allow: ["DELETE /drafts/**"] });
			await refusal({ url, session, method: "DELETE" });
			expect(logged().filter(({ status }) => status)).toEqual([]);
		},
	);
});

describe.each([
	["basic", "client_secret_basic"],
	["body", "client_secret_post"],
])("oidc-provider, with clientAuth %s", (clientAuth, method) => {
	const [session, secret] = ["billing", "a secret+with:odd/characters%"];

	/** The API asks it about each token. */
	async function start(clientSecret) {
		const issuer = await listen(createServer());
		const client = { client_id: "reports", client_secret: secret, token_endpoint_auth_method: method, scope: "read" };
		const provider = new Provider(issuer.url, {
			clients: [{ ...client, grant_types: ["client_credentials"], response_types: [], redirect_uris: [] }],
			scopes: ["read"],
			features: { clientCredentials: { enabled: true }, devInteractions: { enabled: false } },
			ttl: { ClientCredentials: LIFE_S },
		});
		issuer.server.on("request", provider.callback());
		const api = await startServer(async ({ headers }, response) => {
			const token = await provider.ClientCredentials.find(headers.authorization.slice("Bearer ".length));
			response.writeHead(token?.scope === "read" && !token.isExpired ? 200 : 401).end();
		});
		vi.stubEnv("BILLING_SECRET", clientSecret);
		const oauth = { tokenUrl: `${issuer.url}/token`, clientId: "reports", clientSecret: "{{BILLING_SECRET}}" };
		useSettings({ apis: { billing: { url: api.url, oauth: { ...oauth, scope: "read", clientAuth } } } });
		return api;
	}

	test("serves a job that outlasts its tokens", async () => {
		const api = await start(secret);
		const each = Array.from({ length: 40 }, (_, index) => `${index}`);
		await call({ url: "/invoices/{{item}}", session, each, delayMs: 200 });
		expect(logged().flatMap(({ method, status }) => (method === "GET" ? status : []))).toEqual(Array(40).fill(200));
		const tokens = new Set(authorizations(api)).size;
		expect([tokens > 1, tokens < 10]).toEqual([true, true]);
	});

	test("says why it refuses a wrong secret", async () => {
		const api = await start("not-the-right-secret");
		expect((await failure({ url: "/invoices", session })).message).toContain("answered 401: invalid_client");
		expect(api.requests).toEqual([]);
	});
});
