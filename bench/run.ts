// Prints the tables of docs/performance.md. Name sections to run only those.
import { execFileSync } from "node:child_process";
import { availableParallelism, cpus } from "node:os";
import { apis } from "./apis.ts";
import { crowdedFolder } from "./crowded-folder.ts";
import { crowds, memory, stalls, startup } from "./footprint.ts";
import { frontEnds } from "./front-ends.ts";
import { csv, jobs } from "./jobs.ts";
import { network } from "./network.ts";
import { pages } from "./pages.ts";
import { pdfs } from "./pdfs.ts";
import { closeRig } from "./rig.ts";
import { features, rendering, small, transfers } from "./speed.ts";
import { tokens } from "./tokens.ts";

const SECTIONS = {
	small,
	transfers,
	memory,
	crowds,
	stalls,
	startup,
	features,
	jobs,
	csv,
	network,
	apis,
	crowdedFolder,
	frontEnds,
	rendering,
	tokens,
	pages,
	pdfs,
};
const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SECTIONS);

try {
	const unknown = names.find((name) => !(name in SECTIONS));
	if (unknown) throw new Error(`No section is called ${unknown}. There are: ${Object.keys(SECTIONS).join(", ")}`);
	const versionOf = (program) => execFileSync(program, ["--version"], { encoding: "utf8" }).match(/\d[\d.]+/)[0];
	console.log(
		`${availableParallelism()} cores of ${cpus()[0].model}, Node ${process.versions.node}, curl ${versionOf("curl")}, jq ${versionOf("jq")}`,
	);
	for (const name of names) await SECTIONS[name]();
} finally {
	closeRig();
}
