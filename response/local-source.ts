// A file or a folder of the project, as a file:// call reads it.
import { readdirSync, statSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { basename, extname, join } from "node:path";
import { MIMEType } from "node:util";
import { Fault } from "../support/errors.ts";
import { namesBelow, realNamesBelow } from "../support/file-names.ts";
import { MAX_BODY_BYTES } from "../support/limits.ts";
import type { Body } from "../views/body.ts";
import type { ResponsePlan } from "./plan.ts";
import { decodeBody } from "./text.ts";

const MAX_FILES = 1000;

const TYPE_OF_EXTENSION: Record<string, string> = {
	".json": "application/json",
	".jsonl": "application/jsonl",
	".ndjson": "application/jsonl",
	".xml": "application/xml",
	".html": "text/html",
	".htm": "text/html",
};

/** Hidden files, such as .env, are where credentials are kept, so they are refused. */
export function findLocalSource(path: string, cwd: string): { path: string; size: number } {
	// The project may be reached through a link, and the path may be written with it or without.
	const [typed = [], real] = [namesBelow(cwd, path), realNamesBelow(cwd, path)];
	if (!real || [...typed, ...real].some((name) => name.startsWith(".")))
		throw new Error("file:// takes a saved body, or a file or folder of the project that is not hidden");
	const stats = statSync(path, { throwIfNoEntry: false });
	if (!stats?.isFile() && !stats?.isDirectory()) throw new Error(`${path} is not a file or a folder`);
	if (stats.size > MAX_BODY_BYTES) throw new Error(`${path} is over the limit of 32 MiB`);
	return { path, size: stats.size };
}

export async function openLocalSource(path: string, plan: ResponsePlan): Promise<Body> {
	if (statSync(path).isDirectory()) return listFolder(path);
	const type = new MIMEType(TYPE_OF_EXTENSION[extname(path).toLowerCase()] ?? "text/plain");
	const known = { cut: false, notes: {}, isCompressed: false, path: encodeURIComponent(basename(path)) };
	const body = await decodeBody({ ...known, bytes: await readFile(path), type }, plan);
	// A table that turned out to hold JSON must not give an `each` its lines.
	return body.format === "text" && /\.[ct]sv$/i.test(path) ? { ...body, format: "json" } : body;
}

/** The sorted list of a folder's files, at any depth. Hidden names and links are left out. */
function listFolder(root: string): Body {
	const files: string[] = [];
	let leftOut = 0;
	const visit = (folder: string, prefix: string) => {
		for (const entry of readdirSync(folder, { withFileTypes: true })) {
			if (entry.name.startsWith(".") || !(entry.isDirectory() || entry.isFile())) leftOut++;
			else if (entry.isDirectory()) visit(join(folder, entry.name), `${prefix}${entry.name}/`);
			else files.push(prefix + entry.name);
			if (files.length > MAX_FILES) throw new Fault("HTTP_FILE_ERROR", `the folder has over ${MAX_FILES} files`);
		}
	};
	visit(root, "");
	const notice = `left out: ${leftOut} hidden ${leftOut === 1 ? "name or link" : "names or links"}`;
	return {
		data: Buffer.from(JSON.stringify(files.sort())),
		format: "json",
		cut: false,
		notes: leftOut ? { notice } : {},
	};
}
