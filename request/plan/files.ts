import type { HttpInput } from "../../input/schema.ts";
import { filesIn } from "../../input/walk.ts";
import type { Source } from "../../response/sources.ts";
import { boundFileRefusal } from "../../secrets/bindings.ts";
import type { Issues } from "../../support/issues.ts";
import type { CallContext } from "../context.ts";

/** Whether the call may use every file that it names. The plan reads files, so it must not see one that is out of bounds. */
export function mayUseFiles(
	input: HttpInput,
	source: Source | undefined,
	context: CallContext,
	issues: Issues,
): boolean {
	const faults = issues.list.length;
	const local = source?.isLocal ? [{ path: "url", file: source.path, use: "upload" }] : [];
	for (const { path, file, use } of [...local, ...filesIn(input)]) {
		if (use === "write" && context.settings.isReadOnly)
			issues.unsupported(
				path,
				"is denied: the tool was started with --read-only. Ask the user, and do not find another way to save it",
			);
		issues.attempt(path, () => context.checkFile(file, use === "write" || use === "socket" ? "write" : "read"));
		if (use === "upload" && issues.knows(path))
			issues.addIfAny(path, boundFileRefusal(file, context.settings.secrets, context.cwd));
	}
	return issues.list.length === faults;
}
