import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { scratchFolder } from "../test/support/scratch.ts";
import { http, ms, race, table, tool } from "./rig.ts";

const FILES = 50_000;

async function projectWith(count) {
	const project = { cwd: scratchFolder() };
	await tool({ url: `${http}/login`, session: "api", secrets: [{ name: "token", capture: ".token" }] }, project);
	await tool({ url: "/json/1", session: "api", auth: { type: "bearer", token: "{{token}}" } }, project);
	for (let id = 0; id < count; id++) writeFileSync(join(project.cwd, ".pi-http-results", `http-body-${id}.json`), "1");
	return project;
}

/** Nothing is removed from the results folder by itself, so an old project has many files there. */
export async function crowdedFolder() {
	const row = table("A full results folder", "Job", "No saved files, ms", `${FILES.toLocaleString("en")} files, ms`);
	const projects = [await projectWith(0), await projectWith(FILES)];
	const post = { url: `${http}/items/1`, body: { type: "text", value: "x" } };
	for (const [job, args] of [
		["A POST with jq", { ...post, response: { jq: ".id" } }],
		["The same, when its body is saved", { ...post, response: { jq: ".missing" } }],
		["The same, in a session with a captured token", { ...post, session: "api", response: { jq: ".missing" } }],
		["A login", { url: `${http}/login`, session: "api", secrets: [{ name: "token", capture: ".token" }] }],
	]) {
		const contenders = projects.map((project) => () => tool(args, project));
		row(job, ...(await race(contenders, 41)).map(ms));
	}
}
