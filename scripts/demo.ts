// The real `pi` loads this package, and a scripted model uses it against a local API. No API key, no outside traffic.
import { createHash, randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { HOSTS, runPi } from "../test/support/pi.ts";
import { removeScratchFolders, scratchFolder } from "../test/support/scratch.ts";
import { closeServers, startServer } from "../test-server.ts";

const password = randomBytes(9).toString("hex");
const token = randomBytes(18).toString("hex");
const archive = randomBytes(300_000);
const orders = Array.from({ length: 20_000 }, (_, id) => ({ id, item: `item ${id % 97}`, total: (id * 37) % 1000 }));

const api = await startServer(({ url, headers, body }, response) => {
	const send = (status, value) =>
		response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
	if (url === "/login") return JSON.parse(body).password === password ? send(200, { token }) : send(403, {});
	if (url === "/archive.bin") return response.end(archive);
	if (url === "/slow") return;
	if (headers.authorization !== `Bearer ${token}`) return send(401, { error: "log in first" });
	return url === "/orders" ? send(200, { orders }) : send(201, { received: body.length, from: headers.authorization });
});

const cwd = scratchFolder();
writeFileSync(join(cwd, ".env"), `API_PASSWORD=${password}\n`);
writeFileSync(join(cwd, "report.txt"), "All orders were shipped.\n");

const loggedIn = { auth: { type: "bearer", token: "{{token}}" }, secrets: [{ name: "token" }] };
const steps = {
	"Log in with a password from .env, and capture the token": {
		url: `${api.url}/login`,
		body: { type: "json", value: { user: "demo", password: "{{password}}" } },
		secrets: [
			{ name: "password", env: "API_PASSWORD", file: ".env" },
			{ name: "token", capture: ".token" },
		],
	},
	"Read one answer out of 20,000 orders": {
		url: `${api.url}/orders`,
		...loggedIn,
		response: { jq: ".orders | {count: length, largest: max_by(.total)}" },
	},
	"Upload a file to a server that echoes the token": {
		url: `${api.url}/reports`,
		...loggedIn,
		body: { type: "multipart", parts: [{ name: "report", content: { type: "file", path: "report.txt" } }] },
	},
	"Download a file and check its hash": {
		url: `${api.url}/archive.bin`,
		download: { path: "archive.bin", sha256: createHash("sha256").update(archive).digest("hex") },
	},
	"Fail: the server never answers": { url: `${api.url}/slow`, timeoutMs: 300 },
};

const host = HOSTS.at(-1);
const turns = Object.values(steps).map((call) => [call]);
const { results = [], stderr, exitCode } = await runPi(host, turns, { cwd });
closeServers();
removeScratchFolders();

console.log(`Pi ${host.version}, with a scripted model\n`);
for (const [index, [title, call]] of Object.entries(steps).entries()) {
	console.log(`${index + 1}. ${title}\n   called:   ${JSON.stringify(call)}\n   received: ${results[index]}\n`);
}
process.stderr.write(stderr);
process.exitCode = exitCode === 0 && results.length === turns.length ? 0 : 1;
