import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { startServer } from "../../test-server.ts";
import { cleanEnvironment } from "./environment.ts";
import { scratchFolder } from "./scratch.ts";

export const ROOT = dirname(fileURLToPath(new URL("../../package.json", import.meta.url)));

const CACHE = join(ROOT, "node_modules/.cache/tests");

/** All that the tests start share their compiled code, since compiling takes seconds. It is renewed when a source changes. */
export const SHARED_CACHE = { XDG_CACHE_HOME: CACHE, NODE_COMPILE_CACHE: join(CACHE, "node") };

/** Both hosts own the `pi` command, so each is called by its path. */
export const HOSTS = ["@mariozechner/pi-coding-agent", "@earendil-works/pi-coding-agent"].map((name) => {
	const folder = join(ROOT, "node_modules", name);
	const { version, bin } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
	return { version, cli: join(folder, bin.pi) };
});

export const MODEL_ARGUMENTS = ["--provider", "scripted", "--model", "scripted"];

/**
 * An OpenAI-compatible model that plays `turns` in order. A turn is a list of calls, or a function from the tool
 * results so far to one, or a string to say. A call is the arguments for `http`, or `{ tool, args }`. Each
 * turn ends `writingMs` after it begins.
 */
export async function startModel(turns, writingMs = 0) {
	const model = await startServer((request, response) => {
		const { messages } = JSON.parse(request.body);
		model.results = messages.filter(({ role }) => role === "tool").map(({ content }) => content);
		const number = model.requests.length;
		const turn = turns[number - 1] ?? "done";
		const calls = typeof turn === "function" ? turn(model.results) : turn;
		const toolCall = (call, index) => ({
			index,
			id: `call_${number}_${index}`,
			type: "function",
			function: { name: call.tool ?? "http", arguments: JSON.stringify(call.tool ? call.args : call) },
		});
		const says = typeof calls === "string";
		const choices = [
			{ delta: { role: "assistant", ...(says ? { content: calls } : { tool_calls: calls.map(toolCall) }) } },
			{ delta: {}, finish_reason: says ? "stop" : "tool_calls" },
		];
		const events = choices.map(
			(choice) => `data: ${JSON.stringify({ id: "1", choices: [{ index: 0, ...choice }] })}\n\n`,
		);
		response.writeHead(200, { "content-type": "text/event-stream" }).write(events[0]);
		const finish = () => response.end(`${events[1]}data: [DONE]\n\n`);
		if (writingMs > 0) setTimeout(finish, writingMs);
		else finish();
	});
	return Object.assign(model, { turns });
}

/** A clean environment, in which Pi knows the scripted model and nothing else. */
export function piEnvironment(model, home = scratchFolder()) {
	const scripted = {
		baseUrl: `${model.url}/v1`,
		api: "openai-completions",
		apiKey: "unused",
		models: [{ id: "scripted", input: ["text", "image"], contextWindow: 1_000_000 }],
	};
	writeFileSync(join(home, "models.json"), JSON.stringify({ providers: { scripted } }));
	return {
		...cleanEnvironment(home),
		PI_CODING_AGENT_DIR: home,
		PI_OFFLINE: "1",
		...SHARED_CACHE,
	};
}

/** The real curl, with no configuration file and no proxy variables. */
export const curl = (args, cwd) =>
	runCommand("curl", ["-qsS", "--globoff", ...args], { cwd, env: { PATH: process.env.PATH } });

export async function runCommand(command, args, options) {
	const child = spawn(command, args, { stdio: ["ignore", "pipe", "pipe"], ...options });
	const [stdout, stderr, [exitCode]] = await Promise.all([
		text(child.stdout),
		text(child.stderr),
		once(child, "close"),
	]);
	return { stdout, stderr, exitCode };
}

/** Runs the real `pi` command to the end of a script, and gives what the model was sent. */
export async function runPi(
	host,
	turns,
	{ cwd = scratchFolder(), extensions = [ROOT], args = [], env, home, writingMs } = {},
) {
	const model = await startModel(turns, writingMs);
	const environment = { ...piEnvironment(model, home), ...env };
	const all = [host.cli, ...extensions.flatMap((path) => ["-e", path]), ...MODEL_ARGUMENTS, ...args, "-p", "go"];
	const run = await runCommand(process.execPath, all, { cwd, env: environment });
	model.close();
	return {
		...run,
		results: model.results,
		requests: model.requests,
		transcript: () => readTree(environment.HOME, /\.jsonl$/),
	};
}

/** The text of every file under a folder whose name matches. */
export function readTree(folder, names) {
	return readdirSync(folder, { recursive: true })
		.filter((name) => names.test(name))
		.map((name) => readFileSync(join(folder, name), "utf8"))
		.join("\n");
}
