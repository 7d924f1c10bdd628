import { join } from "node:path";
import { expect, test } from "vitest";
import { reply, startServer } from "../../test-server.ts";
import { cwd } from "../support/harness.ts";
import { ROOT, runCommand } from "../support/pi.ts";

test.each([
	[0, "first"],
	[1, "first"],
	[0, "second"],
	[3, "second"],
	[6, "second"],
])("jq works again after it had %i descriptors to spare in Pi's %s call", async (spare, which) => {
	const { url } = await startServer(reply('{"a":7}'));
	const args = [{ url, response: { jq: ".a" } }, spare, which === "second" && { url }].map((each) =>
		JSON.stringify(each),
	);
	const node = [process.execPath, "--no-warnings", join(ROOT, "test/support/call-starved.ts")];
	const { stdout } = await runCommand("sh", ["-c", 'ulimit -n 1000; exec "$@"', "sh", ...node, ...args], { cwd });
	const [starved, later] = JSON.parse(stdout);
	expect([starved.error?.issues, later]).toEqual([undefined, { status: 200, body: { json: 7 } }]);
});
