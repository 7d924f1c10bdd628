import { execFileSync } from "node:child_process";
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { startServer } from "../test-server.ts";
import { cwd, read } from "./support/harness.ts";
import { pdfOf } from "./support/pdf.ts";
import { HOSTS, piEnvironment, ROOT, runCommand, runPi } from "./support/pi.ts";
import { docsPage, userList } from "./support/samples.ts";
import { scratchFolder } from "./support/scratch.ts";

const lock = JSON.parse(readFileSync(join(ROOT, "package-lock.json"), "utf8"));
// Native binaries are optional packages, and none is needed.
const production = Object.keys(lock.packages).filter(
	(path) => path && !lock.packages[path].dev && !lock.packages[path].optional && existsSync(join(ROOT, path)),
);
/** Each install has a new path, so what is compiled from it is of no use to a later run. */
const ownCache = { XDG_CACHE_HOME: scratchFolder(), NODE_COMPILE_CACHE: scratchFolder() };
let tarball = "";
let packed = [];

beforeAll(() => {
	const folder = scratchFolder();
	const [report] = Object.values(
		JSON.parse(execFileSync("npm", ["pack", "--json", "--pack-destination", folder], { cwd: ROOT })),
	);
	tarball = join(folder, report.filename);
	packed = report.files.map(({ path }) => path);
});

const tarballs = new Map();

/** Each package is packed once, and not compressed, since it only crosses loopback. */
function tarballOf(folder) {
	const args = ["-cf", "-", "--exclude=node_modules", "-C", dirname(folder), basename(folder)];
	if (!tarballs.has(folder))
		tarballs.set(folder, gzipSync(execFileSync("tar", args, { maxBuffer: 1 << 26 }), { level: 0 }));
	return tarballs.get(folder);
}

/** A registry on loopback that has the production packages and no others, packed again from node_modules. */
async function registryEnvironment() {
	const registry = await startServer(({ url }, response) => {
		const [name, version] = decodeURIComponent(url.slice(1)).split("/-/");
		const folders = production.filter((path) => path.endsWith(`node_modules/${name}`)).map((path) => join(ROOT, path));
		const manifestOf = (folder) => JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
		if (folders.length === 0) return response.writeHead(404).end("{}");
		if (version) {
			const folder = folders.find((each) => `${manifestOf(each).version}.tgz` === version);
			return response.end(tarballOf(folder));
		}
		const versions = folders
			.map(manifestOf)
			.map((each) => [each.version, { ...each, dist: { tarball: `${registry.url}/${name}/-/${each.version}.tgz` } }]);
		response.end(
			JSON.stringify({ name, "dist-tags": { latest: versions[0][0] }, versions: Object.fromEntries(versions) }),
		);
	});
	const home = scratchFolder();
	const quiet = { npm_config_audit: "false", npm_config_fund: "false", npm_config_update_notifier: "false" };
	return {
		...piEnvironment(registry, home),
		...ownCache,
		PATH: `${dirname(process.execPath)}:${process.env.PATH}`,
		npm_config_registry: registry.url,
		...quiet,
	};
}

/** Serves the package as a git repository, and gives its URL. */
async function serveRepository(env) {
	const [source, served] = [scratchFolder(), scratchFolder()];
	for (const path of packed) cpSync(join(ROOT, path), join(source, path));
	// The registry's tarballs are not the published ones, so their hashes differ.
	writeFileSync(
		join(source, "package-lock.json"),
		JSON.stringify(lock, (key, value) => (key === "integrity" || key === "resolved" ? undefined : value)),
	);
	const git = (...args) =>
		execFileSync("git", ["-c", "user.name=test", "-c", "user.email=test@example.test", ...args], {
			cwd: source,
			env,
			stdio: "pipe",
		});
	git("init");
	git("add", ".");
	git("commit", "-m", "package");
	git("clone", "--bare", ".", join(served, "owner/pi-http.git"));
	git("-C", join(served, "owner/pi-http.git"), "update-server-info");
	const server = await startServer(({ url }, response) => {
		const path = join(served, url.split("?")[0]);
		return existsSync(path) ? response.end(readFileSync(path)) : response.writeHead(404).end();
	});

	return `${server.url}/owner/pi-http.git`;
}

/** Calls at once, which between them load the libraries and every kind of Worker task. */
async function expectItWorks(host, options) {
	const server = await startServer(({ url }, response) => {
		if (url === "/pdf") return response.end(pdfOf(["A needle"]));
		if (url === "/page")
			return response.writeHead(200, { "content-type": "text/html; charset=gbk" }).end(docsPage(1000));
		response.writeHead(200, { "set-cookie": "a=1" }).end(url === "/events" ? "data: 1\n\ndata: 2\n\n" : userList(10));
	});
	const calls = [
		{
			url: server.url,
			response: { jq: ".[1].id" },
			cookies: { jarPath: "jar" },
			secrets: [{ name: "email", capture: ".[0].email" }],
		},
		{ url: `${server.url}/page`, response: { mode: "markdown" } },
		{ url: `${server.url}/events`, response: { maxEvents: 1 } },
		{ url: `${server.url}/pdf`, response: { mode: "markdown", find: "needle" } },
	];
	const { results, stderr, requests } = await runPi(host, [calls], { cwd, env: ownCache, ...options });
	expect(stderr).toBe("");
	expect(results.map((text) => JSON.parse(text).body)).toMatchObject([
		{ json: 1 },
		{ outline: expect.stringContaining("## Part 0") },
		{ content: "data: 1\n\n" },
		{ matches: 1 },
	]);
	const [, reference] = /Reference: ([^"]+)/.exec(requests[0].body);
	expect([existsSync(reference), reference.startsWith(ROOT)]).toEqual([true, false]);
	return dirname(dirname(reference));
}

test("the tarball holds the reference, and no tests or keys", () => {
	expect(packed).toEqual(
		expect.arrayContaining(["index.ts", "docs/reference.md", "README.md", "CHANGELOG.md", "LICENSE"]),
	);
	expect(packed.filter((path) => /test|bench|scripts|\.(pem|key|crt)$/.test(path))).toEqual([]);
	expect(packed.filter((path) => /PRIVATE KEY-----\s+\w{40}/.test(readFileSync(join(ROOT, path), "utf8")))).toEqual([]);
});

describe("the tarball works with production dependencies only", { timeout: 300_000 }, () => {
	const folder = scratchFolder();

	beforeAll(async () => {
		writeFileSync(join(folder, "package.json"), "{}");
		const install = await runCommand("npm", ["install", "--omit=dev", tarball], {
			cwd: folder,
			env: await registryEnvironment(),
		});
		expect(install).toMatchObject({ exitCode: 0 });
	});

	test.each(HOSTS)("in Pi $version", async (host) => {
		await expectItWorks(host, { extensions: [join(folder, "node_modules/@evalexp/pi-http")] });
	});
});

describe.each(HOSTS)("in Pi $version", { timeout: 300_000 }, (host) => {
	test("pi install from a git URL works", async () => {
		const env = await registryEnvironment();
		const install = await runCommand(process.execPath, [host.cli, "install", await serveRepository(env)], {
			cwd,
			env,
		});
		expect(install).toMatchObject({ exitCode: 0 });
		const installed = await expectItWorks(host, { extensions: [], home: env.HOME });
		expect(readdirSync(join(installed, "node_modules"))).not.toContain("vitest");
	});
});

describe.each([
	["a tarball", async () => tarball],
	["a git URL", async (env) => `git+${await serveRepository(env)}`],
])("from %s, with no Pi beside it", { timeout: 300_000 }, (_name, sourceIn) => {
	async function expectCommandAndServer([command, ...args], env) {
		const server = await startServer(({ url }, response) =>
			url === "/page"
				? response.writeHead(200, { "content-type": "text/html" }).end("<h1>Title</h1>")
				: response.end("[1,2]"),
		);
		const job = (path) => ({
			url: server.url,
			response: { jq: "add" },
			chain: [
				{ url: "/page", response: { mode: "markdown" } },
				{ url: "/", download: { path } },
			],
		});
		const run = await runCommand(command, [...args, JSON.stringify(job("by-command"))], { cwd, env });
		expect(run).toMatchObject({ exitCode: 0 });

		const client = new Client({ name: "test", version: "1" });
		onTestFinished(() => client.close());
		const patience = { timeout: 200_000 };
		await client.connect(new StdioClientTransport({ command, args: [...args, "mcp"], cwd, env }), patience);
		const { content } = await client.callTool({ name: "http", arguments: job("by-server") }, patience);

		for (const text of [run.stdout, content[0].text])
			expect(JSON.parse(text).results).toMatchObject([
				{ body: { json: 3 } },
				{ body: { content: expect.stringContaining("# Title") } },
				{},
			]);
		expect([read("by-command"), read("by-server")]).toEqual(["[1,2]", "[1,2]"]);
	}

	test("npm install --global gives the command and the server", async () => {
		const [env, prefix] = [await registryEnvironment(), scratchFolder()];
		const install = await runCommand("npm", ["install", "--global", "--prefix", prefix, await sourceIn(env)], {
			cwd,
			env,
		});
		expect(install).toMatchObject({ exitCode: 0 });
		await expectCommandAndServer([join(prefix, "bin/pi-http")], env);
	});

	test("npx runs the command and the server", async () => {
		const env = await registryEnvironment();
		const source = await sourceIn(env);
		await expectCommandAndServer(["npx", "--yes", source.replace(/^\//, "file:/")], env);
	});
});
