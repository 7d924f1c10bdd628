import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { onTestFinished } from "vitest";
import { COMMAND, commandEnvironment } from "./command.ts";
import { scratchFolder } from "./scratch.ts";

/** The real server, with a project and settings of its own. `onQuestion` makes the client one that can ask its user. */
export async function connectMcp({ mode = "legacy", onQuestion, project = scratchFolder(), env, flags = [] } = {}) {
	const settings = join(scratchFolder(), "settings.json");
	writeFileSync(settings, "{}");
	const transport = new StdioClientTransport({
		command: process.execPath,
		args: [COMMAND, "mcp", "--project", project, "--settings", settings, ...flags],
		env: commandEnvironment(env),
		stderr: "pipe",
	});
	const client = new Client(
		{ name: "test", version: "1" },
		{ capabilities: onQuestion ? { elicitation: {} } : {}, versionNegotiation: { mode } },
	);
	const noise = [];
	transport.stderr.on("data", (data) => noise.push(`${data}`));
	if (onQuestion) client.setRequestHandler("elicitation/create", onQuestion);
	await client.connect(transport);
	const send = (args, options) => client.callTool({ name: "http", arguments: args }, options);
	return {
		client,
		project,
		settings,
		noise,
		send,
		ask: async (args, options) => JSON.parse((await send(args, options)).content[0].text),
		useSettings: (value) => writeFileSync(settings, JSON.stringify(value)),
	};
}

export async function connectMcpForTest(options) {
	const mcp = await connectMcp(options);
	onTestFinished(() => mcp.client.close());
	return mcp;
}
