// Makes seeded calls against peers that cut, reset, stall, drip and lie, with aborts at random moments, and checks what
// must hold whatever happens. Arguments: the number of calls, and the seed.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import * as fc from "fast-check";
import { ERROR_CODES } from "../../request-types.ts";
import { ca } from "../support/certificates.ts";
import { removeScratchFolders, scratchFolder } from "../support/scratch.ts";
import { execute } from "../support/tool.ts";
import { FRAMINGS, MISDEED_NAMES, STAGES, startHostile } from "./hostile.ts";

const [total = 20_000, seed = 1] = process.argv.slice(2).map(Number);
const AT_ONCE = 16;
const MAX_WORKERS = 6;
const TIMEOUT_MS = 250;
/** Past this a call has hung. It is generous, so that a busy machine is not a fault. */
const HUNG_MS = 15_000;

const cwd = scratchFolder();
const BODIES = [10, 3000, 400_000].map((size) =>
	Buffer.from(createHash("shake256", { outputLength: size / 2 }).digest("hex")),
);
writeFileSync(join(cwd, "ca.pem"), ca.cert);
writeFileSync(join(cwd, "upload"), BODIES[2]);

const scripts = fc.record({
	tls: fc.boolean(),
	proxy: fc.constantFrom(undefined, undefined, "plain", "with headers"),
	redirect: fc.boolean(),
	stage: fc.constantFrom(undefined, undefined, undefined, undefined, ...STAGES),
	misdeed: fc.constantFrom(...MISDEED_NAMES),
	framing: fc.constantFrom("length", "chunked", ...Object.keys(FRAMINGS)),
	drip: fc.constantFrom(0, 0, 0, 2, 20),
	size: fc.nat(BODIES.length - 1),
	upload: fc.constantFrom(undefined, { type: "text", value: "x" }, { type: "file", path: "upload" }),
	download: fc.boolean(),
	jar: fc.boolean(),
	repeat: fc.constantFrom(undefined, undefined, undefined, "poll", "pages"),
	abortMs: fc.option(fc.nat(40), { freq: 2, nil: undefined }),
});

const countDescriptors = () => readdirSync(existsSync("/proc/self/fd") ? "/proc/self/fd" : "/dev/fd").length;

/** An idle Worker holds those of its event loop, and how many Workers are idle depends on which calls were aborted last. */
const DESCRIPTORS_OF_WORKER = await (async () => {
	const worker = new Worker("setInterval(() => {}, 1000)", { eval: true, execArgv: [] });
	await once(worker, "online");
	const withWorker = countDescriptors();
	await worker.terminate();
	return withWorker - countDescriptors();
})();
const workers = new Set();
process.on("worker", (worker) => workers.add(worker.on("exit", () => workers.delete(worker))));

const faults = [];
const endings = {};
for (const event of ["uncaughtException", "unhandledRejection", "warning"])
	process.on(event, (error) => finish(`${event}: ${error.stack}`));

async function play(given, lane) {
	const script = given.repeat ? { ...given, upload: undefined, download: false } : given;
	const body = BODIES[script.size];
	const tunnel = script.proxy === "with headers" || (script.proxy && script.tls);
	const server = await startHostile({ ...script, body, tunnel });
	const target = join(cwd, `download-${lane}`);
	writeFileSync(target, "old");
	const args = {
		url: `${script.tls ? "https" : "http"}://127.0.0.1:${server.port}/${script.repeat === "pages" ? "page" : script.redirect ? "first" : "last"}`,
		poll: script.repeat === "poll" ? { until: "$status == 200", everyMs: 50 } : undefined,
		pages: script.repeat === "pages" ? { max: 5 } : undefined,
		// What was sent is checked against requestState, which a minimal result lacks.
		response: { details: "compact" },
		body: script.upload,
		timeoutMs: TIMEOUT_MS,
		tls: { caFile: "ca.pem" },
		transfer: { decompress: true },
		cookies: script.jar ? { file: "jar", jarPath: "jar" } : undefined,
		download: script.download ? { path: target, overwrite: true } : undefined,
		connection: script.proxy && {
			proxy: server.url,
			proxyHeaders: script.proxy === "plain" ? [] : [{ name: "X", value: "1" }],
		},
	};
	const signal = script.abortMs === undefined ? undefined : AbortSignal.timeout(script.abortMs);
	let pending = "a call hung";
	const hung = setTimeout(() => finish(`${pending}: ${JSON.stringify(script)}`), HUNG_MS);
	const text = await execute(args, { cwd, signal, onUpdate() {} }).then(
		({ content }) => content[0].text,
		({ message }) => message,
	);
	pending = "a socket stayed open";
	// The tool must close its sockets, and only then has the server heard all that was sent.
	do await sleep(2);
	while (server.sockets.size > 0);
	clearTimeout(hung);
	server.close();

	const { error, ...result } = JSON.parse(text);
	const { outcome, networkTransactions } = (error ?? result).requestState;
	const ending = error?.code ?? "result";
	endings[ending] = (endings[ending] ?? 0) + 1;
	if (error) assert(ERROR_CODES.includes(error.code), "an error has no code");
	assert(outcome !== "not_sent" || server.heard.length === 0, "not_sent, though the server saw bytes");
	assert(server.heard.length <= networkTransactions, "more requests arrived than were reported");
	const { attempts = 1, pages, pagesPath } = error ?? result;
	const timesHeard = Object.values(Object.groupBy(server.heard, String)).map(({ length }) => length);
	assert(Math.max(...timesHeard) <= attempts, "a request was sent again unasked");
	assert(attempts <= 1 + TIMEOUT_MS / 50, "a poll did not pause");
	// The second page is never JSON.
	if (script.repeat === "pages" && !error) assert(pages <= 1 && result.notice, "a list passed for complete");

	const saved = (error?.response ?? result).body?.path;
	const got = script.download
		? readFileSync(target)
		: saved
			? readFileSync(saved)
			: Buffer.from(result.body?.content ?? "");
	for (const path of [saved, pagesPath, (error?.response ?? result).resultFile?.path]) if (path) rmSync(path);
	// Nothing can reveal bytes that are added to, or cleanly cut from, a body that a close ends, or that fill a false length.
	const isUndetectable =
		["close", "tooLong"].includes(script.framing) &&
		["body", "end"].includes(script.stage) &&
		(script.framing === "close" || script.misdeed === "garbage");
	const fillsLength =
		script.size === 0 && script.framing === "length" && script.stage === "body" && script.misdeed === "garbage";
	if (script.download && error) assert.equal(`${got}`, "old", "a failed download changed the file");
	else if (result.body?.fileTruncated)
		assert(
			script.stage || script.drip || script.framing === "tooLong" || result.body.truncationCause.includes("timeoutMs"),
		);
	else if (!error && !isUndetectable && !fillsLength)
		assert(got.equals(body), "a wrong body was taken for a whole one");
}

const hasPartialFile = () => readdirSync(cwd, { recursive: true }).some((name) => name.endsWith(".tmp"));

async function playAll(count, round) {
	const queue = await fc.sample(fc.noBias(scripts), { numRuns: count, seed: seed * 10 + round });
	const lanes = Array.from({ length: AT_ONCE }, async (_, lane) => {
		for (let script = queue.pop(); script; script = queue.pop()) {
			await play(script, lane).catch((error) => faults.push(`${error.message}: ${JSON.stringify(script)}`));
		}
	});
	await Promise.all(lanes);
	// A call that is cut short may return before its file is closed and removed, which on a busy disk takes seconds.
	for (let waitedMs = 0; hasPartialFile() && waitedMs < HUNG_MS; waitedMs += 100) await sleep(100);
	await sleep(300);
	for (let pass = 0; pass < 3; pass++) await sleep(10).then(() => gc());
	const { heapUsed, external } = process.memoryUsage();
	return {
		descriptors: countDescriptors() - workers.size * DESCRIPTORS_OF_WORKER,
		workers: workers.size,
		heapMiB: (heapUsed + external) / 2 ** 20,
	};
}

function finish(lastFault) {
	if (lastFault) faults.push(lastFault);
	removeScratchFolders();
	console.log([`${total} calls, ${faults.length} faults`, ...faults.slice(0, 20)].join("\n"));
	process.exit(faults.length > 0 ? 1 : 0);
}

const warmUp = Math.ceil(total / 4);
const before = await playAll(warmUp, 1);
const after = await playAll(total - warmUp, 2);
console.log(endings);
console.log(
	`descriptors ${before.descriptors} → ${after.descriptors}, Workers ${before.workers} → ${after.workers}, heap ${before.heapMiB.toFixed(1)} → ${after.heapMiB.toFixed(1)} MiB`,
);
if (after.descriptors > before.descriptors) faults.push("descriptors leaked");
if (after.workers > MAX_WORKERS) faults.push("Workers leaked");
if (after.heapMiB > before.heapMiB + 8) faults.push("the heap grew");
finish(hasPartialFile() && "a partial file was left");
