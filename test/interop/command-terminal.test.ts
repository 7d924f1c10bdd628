// The command's questions, on a real terminal.
import { setTimeout as sleep } from "node:timers/promises";
import { beforeEach, expect, onTestFinished, test } from "vitest";
import { startServer } from "../../test-server.ts";
import { COMMAND, commandEnvironment } from "../support/command.ts";
import { call, cwd, files, RESULTS, read, useSettings, write } from "../support/harness.ts";
import { startInTmux } from "../support/terminal.ts";

const PROMPT = /\(Enter is no\):/;

/** Runs a line of shell, in which `pi_http` is the command, and waits for its question. */
async function askedBy(line) {
	// The trap lets the shell outlive a Ctrl-C, and the last read keeps the screen.
	const script = `trap : INT; pi_http() { node "$COMMAND" "$@"; }; ${line}; echo "exit $?"; read _`;
	const env = commandEnvironment({ COMMAND, PI_CODING_AGENT_DIR: process.env.PI_CODING_AGENT_DIR });
	const terminal = startInTmux(["sh", write("run.sh", script)], { cwd, env });
	onTestFinished(terminal.close);
	await terminal.shows(PROMPT);
	return terminal;
}

let server = {};
const writeCall = (fields) =>
	write("call.json", JSON.stringify({ url: `${server.url}/orders`, body: { type: "text", text: "one" }, ...fields }));

beforeEach(async () => {
	server = await startServer();
	useSettings({ writes: "ask" });
	writeCall();
});

test.each([
	["a file", "pi_http call.json"],
	["standard input", "cat call.json | pi_http -"],
	["a file, with standard error dropped", "pi_http call.json 2>/dev/null"],
])("a yes sends a call that came from %s", async (_name, line) => {
	const terminal = await askedBy(line);
	terminal.press("yes", "Enter");
	await terminal.shows(/exit 0/);
	expect(server.paths()).toEqual(["/orders"]);
});

test("the question stays out of --raw's pipe", async () => {
	const terminal = await askedBy("pi_http --raw - < call.json | cat > out");
	terminal.press("y", "Enter");
	await terminal.shows(/exit 0/);
	expect(read("out")).toBe("ok");
});

test.each([[["Enter"]], [["C-c"]], [["C-d"]], [["no", "Enter"]], [["yesterday", "Enter"]]])(
	"%j sends nothing",
	async (keys) => {
		const terminal = await askedBy("pi_http call.json");
		terminal.press(...keys);
		await terminal.shows(/not_sent.*exit [12]/s);
		expect(server.connections).toBe(0);
	},
);

test("always covers the rest of a chain", async () => {
	writeCall({ chain: [{ url: "/orders/1", method: "DELETE" }] });
	const terminal = await askedBy("pi_http call.json");
	terminal.press("always", "Enter");
	await terminal.shows(/exit 0/);
	expect(server.paths()).toEqual(["/orders", "/orders/1"]);
});

test("progress draws over no question of a chain", async () => {
	writeCall({ chain: [{ url: "/orders/1", method: "DELETE", delayMs: 500 }] });
	const terminal = await askedBy("pi_http call.json");
	terminal.press("yes", "Enter");
	await terminal.shows(/DELETE.*Enter is no/s);
	terminal.press("ye");
	// Progress is drawn ten times a second.
	await sleep(500);
	terminal.press("s", "Enter");
	await terminal.shows(/exit 0/);
	expect(terminal.screen().match(/^(Send this \w+|no \/ yes \/ always \(Enter is no\): yes)/gm)).toHaveLength(4);
});

test.each([
	["yes", 0, false],
	["", 1, true],
])("clean asks first, and after %j exits with %i", async (answer, exitCode, isKept) => {
	await call({ url: server.url, session: "app" });
	const terminal = await askedBy("pi_http clean");
	terminal.press(answer, "Enter");
	await terminal.shows(new RegExp(`exit ${exitCode}`));
	expect(files(RESULTS).some((name) => name.includes("session-app"))).toBe(isKept);
});
