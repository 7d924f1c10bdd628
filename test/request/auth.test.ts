import { createHash } from "node:crypto";
import { describe, expect, test, vi } from "vitest";
import { answerChallenge, findChallenge } from "../../request/steps/digest.ts";
import { redirecting, reply, startProxy, startServer, via } from "../../test-server.ts";
import { call, counted, pairs, refusal, sha256, trustCa, write } from "../support/harness.ts";

describe("digest", () => {
	const auth = { type: "digest", username: "zoë", password: "pass:wörd" };
	const parametersOf = (header = "") =>
		Object.fromEntries(
			[...header.matchAll(/(\w+)=(?:"([^"]*)"|([^,]*))/g)].map(([, name, quoted, bare]) => [name, quoted ?? bare]),
		);

	/** Checks each answer for itself, and then calls `handler`. */
	function guarded(challenge = 'algorithm=MD5, qop="auth"', handler = redirecting) {
		return startServer((request, response) => {
			const { algorithm = "MD5", uri, nc, cnonce, qop, response: given } = parametersOf(request.headers.authorization);
			const hash = (...parts) =>
				createHash(algorithm.replace(/-sess/, "").replace("-", "")).update(parts.join(":")).digest("hex");
			const secret = hash(auth.username, "site", auth.password);
			const key = algorithm.endsWith("sess") ? hash(secret, "n", cnonce) : secret;
			const isRight =
				uri === request.url && given === hash(key, "n", ...(qop ? [nc, cnonce, qop] : []), hash(request.method, uri));
			if (isRight) return handler(request, response);
			response
				.writeHead(401, { "www-authenticate": ['Basic realm="site"', `Digest realm="site", nonce="n", ${challenge}`] })
				.end();
		});
	}

	test.each([
		["MD5", "8ca523f5e9506fed4657c9700eebdbec"],
		["SHA-256", "753927fa0e85d155564e2e272a28d1802ca10daf4496794697cf8db5856cb6c1"],
	])("with %s gives the response of RFC 7616, section 3.9.1", (algorithm, response) => {
		const nonce = "7ypf/xlj9XXwfDPEoM4URrv/xwf94BcCAzFZH4GiTo0v";
		const challenge = findChallenge([
			`Digest realm="http-auth@example.org", qop="auth, auth-int", algorithm=${algorithm}, nonce="${nonce}", opaque="o"`,
		]);
		const request = {
			method: "GET",
			uri: "/dir/index.html",
			count: 1,
			cnonce: "f2/wE4q74E6zIJEtWaHKaf5wv/H5QzzpXusqGemxURZJ",
		};
		const answer = answerChallenge(challenge, { username: "Mufasa", password: "Circle of Life" }, request);
		expect(parametersOf(answer)).toMatchObject({ response, nc: "00000001", qop: "auth", opaque: "o" });
	});

	test.each([
		'qop="auth"',
		"algorithm=SHA-256, qop=auth",
		'algorithm=MD5-sess, qop="auth-int,auth"',
		"algorithm=SHA-256-sess, qop=auth",
		"stale=false",
	])("answers a challenge with %s, and sends the body again", async (challenge) => {
		const server = await guarded(challenge);
		const outcome = await counted({ url: `${server.url}/a?b=1`, auth, body: { type: "text", text: "data" } });
		expect(outcome).toMatchObject([{ status: 200 }, 2]);
		expect([server.requests[0].headers.authorization, `${server.requests[1].body}`]).toEqual([undefined, "data"]);
	});

	test("gives a server that does not challenge the whole upload, once", async () => {
		const [server, data] = [await startServer(), Buffer.alloc(3_000_000, "abc")];
		await call({ url: server.url, method: "PUT", auth, body: { type: "file", path: write("data", data) } });
		expect(server.requests.map(({ method, body }) => [method, sha256(body)])).toEqual([["PUT", sha256(data)]]);
	});

	test("answers only once when the password is wrong", async () => {
		const server = await guarded();
		expect([
			(await call({ url: server.url, auth: { ...auth, password: "no" } })).status,
			server.requests.length,
		]).toEqual([401, 2]);
	});

	describe("with a second challenge", () => {
		/** Challenges with a new nonce each time, the later ones with `flags`, and then accepts. */
		async function challenging(...flags) {
			const challenges = ["", ...flags].map((flag, n) => `Digest realm="site", nonce="n${n}", qop="auth"${flag}`);
			const server = await startServer((_request, response) => {
				const challenge = challenges.shift();
				response.writeHead(challenge ? 401 : 200, challenge && { "www-authenticate": challenge }).end();
			});
			return server;
		}

		test.each([", stale=true", ', stale="TRUE"'])("answers one that ends in %j, with its nonce", async (flag) => {
			const server = await challenging(flag);
			const outcome = await counted({ url: server.url, auth, body: { type: "text", text: "data" } });
			expect(outcome).toMatchObject([{ status: 200 }, 3]);
			const { headers, body } = server.requests[2];
			expect([parametersOf(headers.authorization), `${body}`]).toMatchObject([{ nonce: "n1", nc: "00000001" }, "data"]);
		});

		test.each(["", ", stale=false"])("does not answer one that ends in %j", async (flag) => {
			expect(await counted({ url: (await challenging(flag)).url, auth })).toMatchObject([{ status: 401 }, 2]);
		});

		test("does not answer a third, though it is stale too", async () => {
			const { url } = await challenging(", stale=true", ", stale=true");
			expect(await counted({ url, auth })).toMatchObject([{ status: 401 }, 3]);
		});
	});

	test.each([
		'Basic realm="x"',
		'Digest nonce="n", algorithm=SHA-1',
		'Digest nonce="n", qop="auth-int"',
		'Basic realm="Digest nonce=n"',
	])("does not answer %s, and says so", async (challenge) => {
		const server = await startServer(reply("", { "www-authenticate": challenge }, 401));
		expect([(await call({ url: server.url, auth })).notice, server.requests.length]).toEqual([
			expect.stringContaining("no Digest"),
			1,
		]);
	});

	test("signs a redirect within the origin, and counts", async () => {
		const server = await guarded();
		expect((await call({ url: via(server, "/end"), auth })).status).toBe(200);
		expect(server.requests.map(({ headers }) => parametersOf(headers.authorization).nc)).toEqual([
			undefined,
			"00000001",
			"00000002",
		]);
	});

	test.each([false, true])("does not answer another origin (trusted: %s)", async (trusted) => {
		const [server, other] = [await startServer(redirecting), await guarded()];
		expect((await call({ url: via(server, other.url), auth, redirect: { trusted } })).status).toBe(401);
		expect(other.requests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
	});

	test("works with a secret, in a session, through a proxy, while polling", async () => {
		vi.stubEnv("PI_HTTP_PASSWORD", auth.password);
		const [server, proxy] = [await guarded(), await startProxy()];
		const first = {
			auth: { ...auth, password: "{{p}}" },
			secrets: [{ name: "p", env: "PI_HTTP_PASSWORD" }],
			connection: { proxy: proxy.url },
		};
		await call({ url: server.url, session: "s", ...first });
		expect([
			(await call({ url: "/x", session: "s", poll: { until: "$status == 200" } })).attempts,
			proxy.requests.length,
		]).toEqual([1, 4]);
	});
});

describe("aws", () => {
	// The keys of the examples in AWS's documentation.
	const s3 = {
		type: "aws",
		username: "AKIAIOSFODNN7EXAMPLE",
		password: "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
		region: "us-east-1",
		service: "s3",
	};
	const iam = { ...s3, username: "AKIDEXAMPLE", password: "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY", service: "iam" };
	const bucket = pairs(["Host", "examplebucket.s3.amazonaws.com"], ["x-amz-date", "20130524T000000Z"]);
	const form = "application/x-www-form-urlencoded; charset=utf-8";

	test.each([
		[
			"/test.txt",
			{ auth: s3, headers: bucket, transfer: { range: "0-9" } },
			"f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41",
		],
		["/?lifecycle", { auth: s3, headers: bucket }, "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543"],
		[
			"/?max-keys=2&prefix=J",
			{ auth: s3, headers: bucket },
			"34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7",
		],
		[
			"/?Action=ListUsers&Version=2010-05-08",
			{
				auth: iam,
				headers: pairs(["Host", "iam.amazonaws.com"], ["X-Amz-Date", "20150830T123600Z"], ["Content-Type", form]),
			},
			"5d672d79c15b13162d9279b0855cfba6789a8edb4c82c400e06b5924a6f2b5d7",
		],
	])("signs %s as AWS's documentation does", async (target, args, signature) => {
		const server = await startServer();
		await call({ url: server.url + target, ...args });
		expect([server.requests[0].url, server.requests[0].headers.authorization.split("Signature=")[1]]).toEqual([
			target,
			signature,
		]);
	});

	// The signatures are botocore's.
	test.each([
		["s3", true, "3358859d4d774f29d2ff0f50800b537c1d8bd4129942f95d0e187f8af386c4fa"],
		["s3express", true, "725c806009e2eacf3b11270c48906406c30ea262902772989704bd5a1bec2f39"],
		["s3-outposts", true, "a09e13d3b46cd079cb727a8f1e8385e87070929974bb2dcf46bdda0c47f5fff4"],
		["s3-object-lambda", true, "c6214920f6fc3b4442e1ab6b6100e1126eb66857a02bea10c33b79ea9186bed5"],
		["aoss", true, "04f83a13177ee5a2b33d55d69a4ffc54440c97b908ddd02b17b4d8fa834589ec"],
		["glacier", true, "336b74093114e0a042341bfcac75d8e9bb3d2b888cd9e163f1e44a131cf76f9f"],
		["execute-api", false, "fbe3f6568b8b74858fe34e31e65552c3ac9c7d9749c446cb6935e610139923e9"],
	])("signs an escaped path for %s (hash in a header: %s)", async (service, sendsHash, signature) => {
		const server = await startServer();
		await call({ url: `${server.url}/a%20b//c?x=1`, auth: { ...s3, service }, headers: bucket });
		const { headers } = server.requests[0];
		expect([headers["x-amz-content-sha256"], headers.authorization.split("Signature=")[1]]).toEqual([
			sendsHash ? sha256("") : undefined,
			signature,
		]);
	});

	test("hashes a file, except for S3 over TLS", async () => {
		const [plain, secure] = [await startServer(), await startServer(undefined, { tls: true })];
		const data = Buffer.alloc(3_000_000, "abc");
		const args = { method: "PUT", auth: s3, body: { type: "file", path: write("data", data) }, tls: trustCa() };
		for (const { url } of [plain, secure]) await call({ url, ...args });
		expect([plain, secure].map(({ requests }) => requests[0].headers["x-amz-content-sha256"])).toEqual([
			sha256(data),
			"UNSIGNED-PAYLOAD",
		]);
	});

	test("signs each hop to the first origin, and gives another nothing", async () => {
		const [server, other] = [await startServer(redirecting), await startServer()];
		await call({
			url: via(server, via(server, other.url)),
			auth: { ...s3, token: "session-token" },
			redirect: { trusted: true },
		});
		const [first, second] = server.requests.map(({ headers }) => headers);
		expect([first["x-amz-security-token"], second.authorization === first.authorization]).toEqual([
			"session-token",
			false,
		]);
		expect(Object.keys(other.requests[0].headers).filter((name) => /^x-amz|authorization/.test(name))).toEqual([]);
	});

	test("needs a region and a service", async () => {
		const { issues } = await refusal({
			url: "http://127.0.0.1:1",
			auth: { type: "aws", username: "a", password: "b" },
		});
		expect(issues.map(({ path }) => path)).toEqual(["auth.region", "auth.service"]);
	});
});
