// The cost of an API and of the log. It also runs by itself: node bench/apis.ts
import { execFile } from "node:child_process";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { ROOT } from "../test/support/pi.ts";
import { bash, closeRig, cwd, http, https, ms, race, table, times, tool } from "./rig.ts";

const TOKEN = "t0ken-of-the-benchmark-9f8e7d";
const [CALLS, ROWS] = [10, 1000];

const folder = process.env.PI_CODING_AGENT_DIR;
const [settings, log, olderLog] = ["json", "log.jsonl", "log.1.jsonl"].map((end) => join(folder, `pi-http.${end}`));

/** The log is renamed past 10 MB. */
function fillLog(megabytes) {
	const line = `${JSON.stringify({ time: new Date().toISOString(), project: "another", pad: "x".repeat(130) })}\n`;
	const lines = (count) => line.repeat((count * 1e6) / line.length);
	writeFileSync(olderLog, lines(10));
	writeFileSync(log, lines(megabytes));
}

async function smallGet() {
	const row = table("Small GET through an API, with a full log", "Scheme", "Tool, ms", "curl, ms", "Speed (target 3x)");
	for (const url of [http, https]) {
		const [tls, flag] = url === https ? [{ caFile: join(cwd, "ca.pem") }, "--cacert ca.pem"] : [undefined, ""];
		const shop = { url, tls, auth: { type: "bearer", token: "{{SHOP_TOKEN}}" } };
		writeFileSync(settings, JSON.stringify({ apis: { shop } }));
		fillLog(9.95);
		const contenders = [
			() => tool({ url: "/json/1", session: "shop" }),
			() => bash(`curl -sS ${flag} -H "Authorization: Bearer $SHOP_TOKEN" ${url}/json/1`),
		];
		const [ours, curl] = await race(contenders, 400, () => sleep(2));
		row(new URL(url).protocol.slice(0, -1), ms(ours), ms(curl), times(curl / ours));
	}
}

/** Throws if a line is lost or torn. */
async function twoWriters() {
	fillLog(8);
	const env = { PATH: process.env.PATH, HOME: folder, PI_CODING_AGENT_DIR: folder, SHOP_TOKEN: TOKEN };
	async function write(name) {
		for (let call = 0; call < CALLS; call++) {
			const each = Array.from({ length: ROWS }, (_, index) => `${name}-${call}-${index}`);
			const args = JSON.stringify({ url: "/items/{{item}}", session: "shop", each, response: { mode: "discard" } });
			await promisify(execFile)(process.execPath, [join(ROOT, "cli/pi-http.js"), args], { cwd, env });
		}
	}
	await Promise.all(["one", "other"].map(write));
	const linesOf = (path) => readFileSync(path, "utf8").trimEnd().split("\n");
	const [before, after] = [olderLog, log].map((path) => linesOf(path).flatMap((line) => JSON.parse(line).url ?? []));
	const [sent, kept] = [2 * CALLS * ROWS, new Set([...before, ...after]).size];
	const row = table("Two processes in one log", "Requests", "Lines before the renaming", "Lines after", "Lost");
	row(sent, before.length, after.length, sent - kept);
	if (kept !== sent || before.length === 0) throw new Error("The log lost lines, or was not renamed");
}

export async function apis() {
	process.env.SHOP_TOKEN = TOKEN;
	try {
		await smallGet();
		await twoWriters();
	} finally {
		for (const path of [settings, log, olderLog]) rmSync(path, { force: true });
	}
}

if (process.argv[1] === import.meta.filename) await apis().finally(closeRig);
