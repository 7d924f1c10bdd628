import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { RELIST_MS } from "../support/atomic-file.ts";
import { orUndefined } from "../support/errors.ts";
import { listProjectFiles, resultFolders, saveProjectFile, withProjectLock } from "../support/results-folder.ts";
import { SessionFile } from "./session-file.ts";

/** A capture belongs to its session. With no session, it belongs to the origin that answered. */
export interface Owner {
	/** Empty when it is not known, as for a file that 0.2 wrote. */
	origin: string;
	session?: string | undefined;
}

export interface Capture extends Owner {
	name: string;
	/** Missing when the owner has tried to capture this name and has not succeeded. */
	value?: string | undefined;
	/** The values before this one. They may still be valid, so they stay hidden. */
	earlier?: string[];
	path: string;
	isDamaged?: true;
}

const MAX_EARLIER = 3;

/** Two changes within this time can get the same timestamp: two seconds on some file systems, a few ms on Linux. */
const isSettled = (changedAt: number) => Date.now() - changedAt > (changedAt % 1000 === 0 ? 2000 : 50);

/** A project's sessions and captures. They live in files, so that every front end and process shares them. */
export class Store {
	readonly #cwd: string;
	#folderStamp = "";
	#captures: Capture[] = [];
	#byFileStamp = new Map<string, Capture | undefined>();

	constructor(cwd: string) {
		this.#cwd = cwd;
	}

	session(name: string): SessionFile {
		return new SessionFile(this.#cwd, name);
	}

	get sessions(): { name: string; origin: string }[] {
		const names = new Set(listProjectFiles(this.#cwd, "session").map((file) => file.name.replace(/\..*/, "")));
		return [...names].map((name) => ({
			name,
			origin: orUndefined(() => this.session(name).read()?.origin) ?? "unreadable",
		}));
	}

	/** Newest first. Every call needs them, so only changed files are read, and an unchanged list is the same array. */
	get captures(): Capture[] {
		const folders = resultFolders(this.#cwd);
		// A crowded folder's index can be renewed, and gain a name, with no change to the folder's own time.
		const stamp = JSON.stringify([folders, Math.floor(Date.now() / RELIST_MS)]);
		if (stamp === this.#folderStamp) return this.#captures;
		const entries = listProjectFiles(this.#cwd, "secret").map(({ name, path, stats }) => {
			const key = isSettled(stats.ctimeMs) ? `${path} ${stats.ino} ${stats.ctimeMs}` : "";
			return [key, (key && this.#byFileStamp.get(key)) || readCapture(name, path)] as const;
		});
		const captures = entries.flatMap(([, capture]) => capture ?? []);
		if (JSON.stringify(captures) !== JSON.stringify(this.#captures)) this.#captures = captures;
		this.#byFileStamp = new Map(entries);
		this.#folderStamp = folders.every(({ changedAt }) => isSettled(changedAt)) ? stamp : "";
		return this.#captures;
	}

	findCapture(name: string, { origin, session }: Owner): Capture | undefined {
		return this.captures.find(
			(each) => each.name === name && each.origin === origin && each.session === session && !each.isDamaged,
		);
	}

	/** With no value, this records that the owner has tried to capture the name. */
	saveCapture(name: string, { origin, session }: Owner, value?: string): void {
		const findOld = () => this.findCapture(name, { origin, session });
		const isSavedIn = (old: Capture | undefined) => old !== undefined && (value === undefined || value === old.value);
		if (isSavedIn(findOld())) return;
		withProjectLock(this.#cwd, () => {
			const old = findOld();
			if (isSavedIn(old)) return;
			const earlier = old?.value === undefined ? undefined : [old.value, ...(old.earlier ?? [])].slice(0, MAX_EARLIER);
			const id = createHash("sha256").update(`${name} ${origin} ${session ?? ""}`);
			const text = JSON.stringify({ version: 1, origin, session, value, earlier });
			saveProjectFile(this.#cwd, "secret", `${name}.${id.digest("hex").slice(0, 16)}.json`, text);
		});
	}
}

function readCapture(fileName: string, path: string): Capture | undefined {
	const [, name, hasOwner] = /^(\w+)(\.[\da-f]{16}\.json)?$/.exec(fileName) ?? [];
	if (!name) return undefined;
	try {
		const text = readFileSync(path, "utf8");
		if (!hasOwner) return { name, origin: "", value: text, path };
		const { version, origin, session, value, earlier = [] } = JSON.parse(text);
		if (version === 1 && [origin, session ?? "", value ?? "", ...earlier].every((each) => typeof each === "string"))
			return { name, origin, session, value, earlier, path };
	} catch {
		// Only a call that needs this capture is refused.
	}
	return { name, origin: "", path, isDamaged: true };
}
