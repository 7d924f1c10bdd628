import { once } from "node:events";
import { mkdirSync, renameSync, statSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { describe, expect, test, vi } from "vitest";
import { redirecting, reply, serve, startRawServer, startServer, via } from "../../test-server.ts";
import { startAlone } from "../support/alone.ts";
import { post } from "../support/fields.ts";
import { call, cwd, failure, files, RESULTS, refusal, write } from "../support/harness.ts";
import { userList } from "../support/samples.ts";
import { symlink } from "../support/system.ts";

describe("file://", () => {
	test.each([{ maxEvents: 1 }, { charset: "gbk" }])("refuses %j, which it could not honour", async (field) => {
		const { path } = (await call({ url: await serve(userList(1000)) })).body;
		expect((await refusal({ url: `file://${path}`, response: { jq: ".", ...field } })).message).toContain(
			"does not apply",
		);
	});

	test("takes a path as it was given, absolute, or escaped as a URL", async () => {
		const options = { cwd: join(cwd, write("a #1 ~é/keep", ""), "..") };
		const { path } = (await call({ url: await serve(userList(1000)) }, options)).body;
		const absolute = join(options.cwd, path);
		for (const url of [`file://${path}`, `file://${absolute}`, pathToFileURL(absolute).href])
			expect((await call({ url, response: { jq: "length" } }, options)).body.json).toBe(1000);
	});

	test("takes only a regular saved body, with jq and no request fields", async () => {
		const { body, resultFile } = await call({ url: await serve(userList(1000)) });
		const link = join(cwd, ".pi-http-results/http-body-link.json");
		symlink(join(cwd, write("http-body-outside.json", "1")), link);
		for (const path of [
			resultFile.path,
			join(cwd, resultFile.path),
			link,
			join(cwd, "http-body-outside.json"),
			join(cwd, ".pi-http-results/../http-body-outside.json"),
		]) {
			expect((await refusal({ url: `file://${path}`, response: { jq: "." } })).code).toBe("HTTP_INVALID_URL");
		}
		expect((await refusal({ url: `file://${body.path}` })).message).toContain("needs response.jq, find");
		expect((await refusal({ url: `file://${body.path}`, response: { jq: "." }, ...post })).code).toBe(
			"HTTP_INVALID_BODY",
		);
		const redirect = via(await startServer(redirecting), `file://${body.path}`);
		expect((await failure({ url: redirect, response: { jq: "." } })).code).toBe("HTTP_REDIRECT_PROTOCOL");
	});
});

test("a saved body that was cut still says so when it is filtered", async () => {
	const lines = '{"note":"a line of some length"}\n'.repeat(2000);
	const server = await startRawServer(`HTTP/1.1 200 OK\r\nContent-Length: ${lines.length * 5}\r\n\r\n${lines}`);
	const { path } = (await call({ url: server.url })).body;
	const { body } = await call({ url: `file://${path}`, response: { jq: "[., inputs] | length" } });
	expect(body).toMatchObject({ json: 2000, fileTruncated: true, truncationCause: expect.any(String) });
});

describe("a temporary file in the results folder", () => {
	/** A save is over too soon to be killed at will, so the file is that of a download that never ends. */
	async function startWriting() {
		const { url } = await startServer((_request, response) => response.write(Buffer.alloc(9_000_000)));
		const child = startAlone({ url, download: { path: "busy/file" } });
		const size = () => statSync(join(cwd, "busy", files("busy")[0])).size;
		await vi.waitFor(() => expect(size()).toBeGreaterThan(0), { timeout: 50_000 });
		const [name] = files("busy");
		mkdirSync(join(cwd, RESULTS), { recursive: true });
		renameSync(join(cwd, "busy", name), join(cwd, RESULTS, name));
		return { name, kill: () => child.kill("SIGKILL") && once(child, "close") };
	}

	const large = async () => ({ url: (await startServer(reply("x".repeat(60_000)))).url });
	const onlyLeft = (names) =>
		vi.waitFor(() => expect(files(RESULTS).filter((name) => name.endsWith(".tmp"))).toEqual(names), { timeout: 3000 });

	test.each([["a body", large]])("of a killed process is removed when %s is next saved there", async (_what, args) => {
		await (await startWriting()).kill();
		await call(await args());
		await onlyLeft([]);
	});

	test("is left alone while its process lives", async ({ onTestFinished }) => {
		const living = await startWriting();
		onTestFinished(living.kill);
		await (await startWriting()).kill();
		await call(await large());
		await onlyLeft([living.name]);
	});
});
