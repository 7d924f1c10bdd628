// Runs the project's tasks from a fresh clone: finds a Node that is new enough, installs the packages, then runs each
// task named. Arguments after the task names go to the last task. This file itself must run on an old Node.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const OLDEST_NODE = "22.19";
const STRIP_TYPES = "--disable-warning=ExperimentalWarning";
const TASKS = {
	lint: ["node_modules/@biomejs/biome/bin/biome", "check", "--error-on-warnings", "."],
	typecheck: ["node_modules/typescript/bin/tsc"],
	test: ["node_modules/vitest/vitest.mjs", "run", "--project", "default"],
	interop: ["node_modules/vitest/vitest.mjs", "run", "--project", "interop"],
	demo: [STRIP_TYPES, "scripts/demo.ts"],
	soak: [STRIP_TYPES, "--expose-gc", "test/soak/run.ts"],
	bench: [STRIP_TYPES, "bench/run.ts"],
};

const root = dirname(dirname(fileURLToPath(import.meta.url)));
const isWindows = process.platform === "win32";

function fail(message) {
	console.error(message);
	process.exit(1);
}

function run(command, args, options) {
	const { status, error } = spawnSync(command, args, { cwd: root, stdio: "inherit", ...options });
	if (error) fail(`Cannot run ${command}: ${error.message}`);
	if (status !== 0) process.exit(status ?? 1);
}

/** PI_HTTP_NODE, such as 24 or 22.19, asks for that version and no other. */
function findNode(wanted) {
	const current = process.versions.node;
	const isNewEnough = current.localeCompare(OLDEST_NODE, "en", { numeric: true }) >= 0;
	if (wanted ? `${current}.`.startsWith(`${wanted}.`) : isNewEnough) return process.execPath;

	const version = wanted || OLDEST_NODE;
	const prefix = join(root, ".cache", `node-${version}`);
	const node = isWindows ? join(prefix, "node.exe") : join(prefix, "bin", "node");
	if (existsSync(node)) return node;
	if (spawnSync("micromamba", ["--version"]).error) {
		fail(
			`Node ${wanted || `${OLDEST_NODE} or later`} is needed and this is ${current}: install it, or micromamba to fetch it.`,
		);
	}
	console.error(`Fetching Node ${version} from conda-forge into .cache/`);
	run("micromamba", ["create", "--yes", "--quiet", "--prefix", prefix, "-c", "conda-forge", `nodejs=${version}`]);
	return node;
}

function installPackages() {
	const stamp = join(root, "node_modules", ".installed-lockfile");
	const lock = readFileSync(join(root, "package-lock.json"));
	const digest = createHash("sha256").update(lock).digest("hex");
	// An install with --omit=dev leaves the stamp and removes the tools.
	if (existsSync(join(root, TASKS.test[0])) && existsSync(stamp) && readFileSync(stamp, "utf8") === digest) return;
	run("npm", ["ci", "--include=dev", "--no-audit", "--no-fund", "--loglevel=error"], { shell: isWindows });
	writeFileSync(stamp, digest);
}

const args = process.argv.slice(2);
const tasks = [];
while (Object.keys(TASKS).includes(args[0])) tasks.push(args.shift());
if (tasks.length === 0) fail(`Usage: node scripts/run.mjs <${Object.keys(TASKS).join("|")}>... [arguments]`);

const node = findNode(process.env.PI_HTTP_NODE);
// Set in place: on Windows the name is Path, and a copy of the environment would have both.
process.env.PATH = dirname(node) + delimiter + process.env.PATH;
installPackages();
for (const [index, task] of tasks.entries()) {
	run(node, [...TASKS[task], ...(index === tasks.length - 1 ? args : [])]);
}
