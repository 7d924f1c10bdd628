import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { afterAll, afterEach, beforeEach, expect, vi } from "vitest";
import { closeServers, serve } from "../../test-server.ts";
import { ca } from "./certificates.ts";
import { removeScratchFolders, scratchFolder } from "./scratch.ts";
import { execute, extension, restartTool } from "./tool.ts";

/** Each test's own working directory. */
export let cwd: string;

beforeEach(async () => {
	cwd = scratchFolder();
	useSettings({});
	await restartTool();
});

/** Replaces the user's settings, and gives their folder. */
export function useSettings(settings) {
	const folder = process.env.PI_CODING_AGENT_DIR;
	rmSync(folder, { recursive: true, force: true });
	mkdirSync(folder, { recursive: true });
	const isText = typeof settings === "string" || Buffer.isBuffer(settings);
	writeFileSync(join(folder, "pi-http.json"), isText ? settings : JSON.stringify(settings));
	return folder;
}

afterEach(() => {
	closeServers();
	vi.useRealTimers();
	vi.restoreAllMocks();
	vi.unstubAllEnvs();
});
afterAll(removeScratchFolders);

/** All that the tool hands to Pi. */
export const output = (args, options) => execute(args, { cwd, ...options });

/** The result that the model reads. */
export const call = async (args, options) => JSON.parse((await output(args, options)).content[0].text);

/** The same as text, since parsing rounds large numbers. */
export const textOf = async (args) => (await output(args)).content[0].text;

/** The result that the model reads, and the count of requests, which by default only a script gets. */
export async function counted(args) {
	const { content, structuredContent } = await output(args);
	return [JSON.parse(content[0].text), structuredContent.requestState.networkTransactions];
}

/** The error that the model reads. */
export async function failure(args, options) {
	const outcome = await output(args, options).catch((error) => error);
	if (!(outcome instanceof Error)) throw new Error(`The call did not fail: ${outcome.content[0].text}`);
	return JSON.parse(outcome.message).error;
}

/** The error of a call that must be refused before anything is sent. */
export async function refusal(args, options) {
	const error = await failure(args, options);
	expect(error).toMatchObject({ phase: "prepare", requestState: { outcome: "not_sent", networkTransactions: 0 } });
	return error;
}

/** What the model reads, be it a result or `{ error }`. */
export const resultOrError = (args, options) => call(args, options).catch(({ message }) => JSON.parse(message));

/** Starts calls together, as Pi does those of one turn. */
export const together = (...calls) => Promise.all(calls.map((args) => call(args)));

/** The status or the error code of each result. */
export const outcomes = (results) => results.map(({ status, error }) => status ?? error.code);

/** The part of an error that says how far its request got. */
export const stateOf = (outcome) => ({ requestState: { outcome } });

/** The error of a call that is aborted when the promise `moment` resolves. */
export function abortedAt(moment, args) {
	const controller = new AbortController();
	moment.then(() => controller.abort());
	return failure(args, { signal: controller.signal });
}

/** All that the model, the screen and the transcript get. */
export const visible = (args) =>
	output(args).then(
		({ content, details }) => JSON.stringify([content, details]),
		({ message }) => message,
	);

/** The body that a filter makes of this `reply`. */
export const filtered = async (jq, ...answer) => (await call({ url: await serve(...answer), response: { jq } })).body;

/** What Pi's /http command shows. `calls` are the model's earlier tool calls, each a name and its arguments. */
export async function httpCommand(args, { isAgreed = true, calls = [] } = {}) {
	const ui = { notify: vi.fn(), confirm: async () => isAgreed };
	const content = calls.map(([name, input]) => ({ type: "toolCall", name, arguments: input }));
	const getBranch = () => [{ type: "message", message: { role: "assistant", content } }];
	await extension.commands.get("http").handler(args, { cwd, ui, sessionManager: { getBranch } });
	return ui.notify.mock.calls[0]?.[0];
}

export const RESULTS = ".pi-http-results";

/** The most bytes that a result may have in Pi. */
export const BUDGET = 51_200;

export function write(name, content, options) {
	mkdirSync(dirname(join(cwd, name)), { recursive: true });
	writeFileSync(join(cwd, name), content, options);
	return name;
}

export const read = (name, encoding = "utf8") => readFileSync(resolve(cwd, name), encoding);
export const files = (folder = ".") => readdirSync(join(cwd, folder)).sort();
export const sha256 = (data) => createHash("sha256").update(data).digest("hex");
export const pairs = (...entries) => entries.map(([name, value]) => ({ name, value }));
export const trustCa = () => ({ caFile: write("ca.pem", ca.cert) });
export const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");
export const allClosed = (server) => vi.waitFor(() => expect(server.sockets.size).toBe(0), { timeout: 5000 });

/** Seeded, so that a failure repeats. */
export const property = (numRuns) => ({ seed: 20_270_102, numRuns });
