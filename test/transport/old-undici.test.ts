import { cpSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { discoverAndLoadExtensions } from "@mariozechner/pi-coding-agent";
import { expect, test } from "vitest";
import { startServer } from "../../test-server.ts";
import { cwd, refusal } from "../support/harness.ts";
import { ROOT } from "../support/pi.ts";
import { symlink } from "../support/system.ts";

const UNDICI_7 = join(ROOT, "node_modules/@mariozechner/pi-coding-agent/node_modules/undici");

test("an install that has undici 7 refuses a call, and says why", async () => {
	const copy = join(cwd, "package");
	const { files } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
	mkdirSync(join(copy, "node_modules"), { recursive: true });
	for (const name of readdirSync(ROOT).filter((name) => files.includes(name) || /\.(ts|json)$/.test(name)))
		cpSync(join(ROOT, name), join(copy, name), { recursive: true });
	for (const name of readdirSync(join(ROOT, "node_modules")).filter((name) => !name.startsWith(".")))
		symlink(name === "undici" ? UNDICI_7 : join(ROOT, "node_modules", name), join(copy, "node_modules", name));
	const { extensions } = await discoverAndLoadExtensions([copy], cwd, cwd);
	const { definition } = extensions[0].tools.get("http");

	const error = await refusal({ url: (await startServer()).url, timeoutMs: 2000 }, { definition });
	expect(error).toMatchObject({ code: "HTTP_UNSUPPORTED_CAPABILITY", message: expect.stringContaining("undici 8") });
}, 60_000);
