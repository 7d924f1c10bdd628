// The real `pi` loads this package, and a scripted model uses it against a local API. No API key, no outside traffic.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { HOSTS, MODEL_ARGUMENTS, piEnvironment, ROOT, startModel } from "../test/support/pi.ts";
import { removeScratchFolders, scratchFolder } from "../test/support/scratch.ts";
import { closeServers, startServer } from "../test-server.ts";

const token = randomBytes(18).toString("hex");
const orders = Array.from({ length: 1500 }, (_, id) => ({ id, state: id >= 7 && id <= 9 ? "test" : "paid" }));

const api = await startServer(({ url, method, headers }, response) => {
	const send = (status, value, more) =>
		response.writeHead(status, { "content-type": "application/json", ...more }).end(JSON.stringify(value));
	if (headers.authorization !== `Bearer ${token}`) return send(401, { error: "log in first" });
	if (method === "DELETE") return response.writeHead(204).end();
	if (url === "/v1/me") return send(200, { user: "demo", authorization: headers.authorization });
	const from = Number(new URL(url, api.url).searchParams.get("from"));
	const link = from + 500 < orders.length && { link: `<?from=${from + 500}>; rel="next"` };
	return send(200, orders.slice(from, from + 500), link);
});

const settings = { apis: { shop: { url: `${api.url}/v1`, auth: { type: "bearer", token: "{{SHOP_TOKEN}}" } } } };
const session = "shop";
const steps = [
	{
		title: "The agent reads. The server echoes the key, and the agent still does not see it",
		call: { url: "/me", session },
	},
	{
		title: "It finds the test orders in three pages, and wants to delete them",
		call: {
			url: "/orders",
			session,
			pages: { max: 10 },
			response: { jq: '[.[][] | select(.state == "test") | .id]' },
			chain: [{ url: "/orders/{{item}}", method: "DELETE", each: ["{{1}}"] }],
		},
		answer: "yes",
	},
	{
		title: "It wants to delete a customer too",
		call: { url: "/customers/1", session, method: "DELETE" },
		answer: "no",
	},
];

const host = HOSTS.at(-1);
const model = await startModel(steps.map(({ call }) => [call]));
const home = scratchFolder();
writeFileSync(join(home, "pi-http.json"), JSON.stringify(settings));
// In this mode Pi hands its questions to us, in place of drawing them.
const pi = spawn(process.execPath, [host.cli, "-e", ROOT, ...MODEL_ARGUMENTS, "--mode", "rpc"], {
	cwd: scratchFolder(),
	env: { ...piEnvironment(model, home), SHOP_TOKEN: token },
});
pi.stderr.on("data", (text) => console.error(`${text}`));
const tell = (message) => pi.stdin.write(`${JSON.stringify(message)}\n`);
const indented = (text) => text.replace(/^/gm, "   | ");

console.log(`Pi ${host.version}, with a scripted model. Your settings:\n${indented(JSON.stringify(settings))}\n`);
tell({ type: "prompt", message: "go" });
let [stepsBegun, log] = [0, ""];
for await (const line of createInterface({ input: pi.stdout })) {
	const event = JSON.parse(line);
	if (event.type === "tool_execution_start") {
		const { title, call } = steps[stepsBegun++];
		console.log(`${stepsBegun}. ${title}\n   called:   ${JSON.stringify(call)}`);
	} else if (event.method === "select") {
		const { answer } = steps[stepsBegun - 1];
		console.log(`   You are asked:\n${indented(event.title)}\n   You answer ${answer}.`);
		tell({ type: "extension_ui_response", id: event.id, value: answer });
	} else if (event.type === "tool_execution_end") {
		console.log(`   received: ${event.result.content[0].text}\n`);
	} else if (event.type === "agent_end") {
		tell({ type: "prompt", message: "/http log" });
	} else if (event.method === "notify") {
		log = event.message;
		break;
	}
}
console.log(`${steps.length + 1}. You type /http log\n${indented(log)}`);
pi.kill();
await once(pi, "exit");
closeServers();
removeScratchFolders();

const deleted = api.requests.filter(({ method }) => method === "DELETE").map(({ url }) => url);
const hasSeenKey = model.requests.some(({ body }) => body.includes(token));
const isAsTold =
	deleted.join() === "/v1/orders/7,/v1/orders/8,/v1/orders/9" && log.includes("/v1/orders/9") && !hasSeenKey;
process.exitCode = isAsTold ? 0 : 1;
