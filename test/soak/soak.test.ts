import { expect, test } from "vitest";
import { ROOT, runCommand } from "../support/pi.ts";

test("a short soak finds no fault", async () => {
	const soak = await runCommand(process.execPath, ["--no-warnings", "--expose-gc", "test/soak/run.ts", "1000"], {
		cwd: ROOT,
	});
	expect(soak).toMatchObject({ exitCode: 0, stderr: "", stdout: expect.stringContaining("1000 calls, 0 faults") });
});
