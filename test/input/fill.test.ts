// A field that the schema marks as filled must be filled, so a new one needs a case here.
import { createPrivateKey } from "node:crypto";
import { beforeEach, describe, expect, test, vi } from "vitest";
import { CALL } from "../../input/schema.ts";
import { replyJson, startProxy, startServer } from "../../test-server.ts";
import { ca, clientIdentity } from "../support/certificates.ts";
import { KEY, keySecret } from "../support/fields.ts";
import { call, pairs, refusal, trustCa, write } from "../support/harness.ts";

const K = "{{key}}";
/** These rules fill in the values of a job, and no secret. */
const FOR_VALUES = ["file", "base64File", "checksum"];

function leavesOf(field, path = "") {
	if (field.items) return leavesOf(field.items, path);
	if (!field.properties) return [{ path, rule: field.fill ?? "literal" }];
	return Object.entries(field.properties).flatMap(([key, child]) => leavesOf(child, path ? `${path}.${key}` : key));
}

const pathsWith = (isWanted) => leavesOf(CALL).flatMap(({ path, rule }) => (isWanted(rule) ? path : []));

const part = (more) => ({
	body: { type: "multipart", parts: [{ name: "a", content: { type: "text", value: "" }, ...more }] },
});
const aws = (more) => ({ auth: { type: "aws", username: "id", password: "pw", region: "r", service: "s", ...more } });

const SENT = {
	url: { url: `/${K}` },
	requestTarget: { requestTarget: `/${K}` },
	"headers.value": { headers: pairs(["X-A", K]) },
	"query.value": { query: pairs(["a", K]) },
	"body.value": { body: { type: "json", value: { a: [K] } } },
	"body.text": { body: { type: "text", text: K } },
	"body.entries.name": { body: { type: "form", entries: pairs([K, "a"]) } },
	"body.entries.value": { body: { type: "form", entries: pairs(["a", K]) } },
	"body.parts.name": part({ name: K }),
	"body.parts.filename": part({ filename: K }),
	"body.parts.headers.value": part({ headers: pairs(["X-A", K]) }),
	"body.parts.rawHeaderLines": part({ name: undefined, rawHeaderLines: [`X-A: ${K}`] }),
	"body.parts.content.value": part({ content: { type: "text", value: K } }),
	"auth.username": { auth: { type: "basic", username: K, password: "pw" } },
	"auth.password": { auth: { type: "basic", username: "ada", password: K } },
	"auth.token": { auth: { type: "bearer", token: K } },
	"auth.region": aws({ region: K }),
	"auth.service": aws({ service: K }),
	"cookies.value": { cookies: { value: `a=${K}` } },
};

/** The server's reply is the secret, so each has this result only if its filter holds the true value. */
const FILTERS = {
	expect: [{ expect: `. != "${K}"` }, { expectFailed: true }],
	"poll.until": [{ poll: { until: `. == "${K}"` }, timeoutMs: 5000 }, { attempts: 1 }],
	"response.jq": [{ response: { jq: `. == "${K}"` } }, { body: { json: true } }],
	"response.find": [{ response: { find: K } }, { body: { matches: 1 } }],
};

const WITH_THEIR_OWN_TEST = ["connection.proxy", "connection.proxyHeaders.value", "tls.clientKeyPassphrase"];

const REFUSED = {
	"body.path": { body: { type: "file", path: K } },
	"body.parts.content.path": part({ content: { type: "file", path: K } }),
	"cookies.file": { cookies: { file: K } },
	"cookies.jarPath": { cookies: { jarPath: K } },
	"tls.caFile": { tls: { caFile: K } },
	"tls.clientCert": { tls: { clientCert: K } },
	"tls.clientKey": { tls: { clientKey: K } },
	"download.path": { download: { path: K } },
	"download.sha256": { download: { path: "a", sha256: K } },
	"secrets.file": { secrets: [...keySecret, { name: "bytes", file: K, encoding: "base64" }] },
};

let api: Awaited<ReturnType<typeof startServer>>;

beforeEach(async () => {
	vi.stubEnv("PI_HTTP_KEY", KEY);
	api = await startServer(replyJson(KEY));
});

const withKey = ({ url = "", ...fields }) => ({ url: api.url + url, secrets: keySecret, ...fields });

test("each field that is filled has a case", () => {
	const forSecrets = [...Object.keys(SENT), ...Object.keys(FILTERS), ...WITH_THEIR_OWN_TEST];
	expect(forSecrets.sort()).toEqual(pathsWith((rule) => ![...FOR_VALUES, "literal"].includes(rule)).sort());
	expect(Object.keys(REFUSED).sort()).toEqual(pathsWith((rule) => FOR_VALUES.includes(rule)).sort());
});

describe("a secret", () => {
	test.each(Object.entries(SENT))("arrives from %s", async (_path, fields) => {
		await call(withKey(fields));
		const [{ url, lines, body }] = api.requests;
		const all = `${url} ${lines} ${body}`.replace(/(?<=Basic )[\w+/=]+/, atob);
		expect([all.includes(KEY), /\{\{|%7B/.test(all)]).toEqual([true, false]);
	});

	test.each(Object.entries(FILTERS))("is filled in %s", async (_path, [fields, result]) => {
		expect(await call(withKey(fields))).toMatchObject(result);
	});

	test("arrives from connection.proxy", async () => {
		const proxy = await startProxy();
		await call(withKey({ connection: { proxy: proxy.url.replace("//", `//ada:${K}@`) } }));
		expect(proxy.requests[0].headers["proxy-authorization"]).toBe(`Basic ${btoa(`ada:${KEY}`)}`);
	});

	test("arrives from connection.proxyHeaders.value", async () => {
		const proxy = await startProxy();
		await call(withKey({ connection: { proxy: proxy.url, proxyHeaders: pairs(["X-A", K]) } }));
		expect(proxy.requests[0].headers["x-a"]).toBe(KEY);
	});

	test("opens the key from tls.clientKeyPassphrase", async () => {
		const server = await startServer(undefined, { tls: { requestCert: true, ca: ca.cert } });
		const sealing = { type: "pkcs8", format: "pem", cipher: "aes-256-cbc", passphrase: KEY };
		const clientKey = write("key.pem", createPrivateKey(clientIdentity.key).export(sealing));
		const tls = { ...trustCa(), clientCert: write("cert.pem", clientIdentity.cert), clientKey, clientKeyPassphrase: K };
		expect(await call({ url: server.url, secrets: keySecret, tls })).toMatchObject({ status: 200 });
	});

	test.each(Object.entries(REFUSED))("is refused in %s, which takes only a job's values", async (_path, fields) => {
		const { issues } = await refusal(withKey(fields));
		expect(issues.map(({ message }) => message)).toContainEqual(expect.stringMatching(/is a secret, which .* cannot/));
	});
});
