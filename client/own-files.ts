// The files by which the user limits and reviews the tool. No call in any front end may get round them.
import { resolve } from "node:path";
import { isSameFile, takesPlaceOf } from "../support/file-names.ts";
import type { Host } from "../support/host-types.ts";
import type { Settings } from "../support/settings-types.ts";
import { logPaths } from "./log.ts";

/** Throws with the reason if a call may not use this file. */
export function checkOwnFiles(
	typed: string,
	access: "read" | "write",
	{ cwd, settingsPath, usualSettingsPath = settingsPath }: Host,
	{ apis }: Settings,
): void {
	const path = resolve(cwd, typed);
	const reaches = access === "write" ? takesPlaceOf : isSameFile;
	const is = (other: string | undefined) => other !== undefined && reaches(other, path);
	const settingsPaths = [...new Set([settingsPath, usualSettingsPath])];
	// They may hold an API's credentials, and a secret's command could run any program.
	if (settingsPaths.some(is))
		throw new Error(`${typed} holds the user's settings, and is never ${access === "write" ? "written" : "read"}`);
	if (access === "write" && settingsPaths.flatMap((each) => Object.values(logPaths(each))).some(is))
		throw new Error(`${typed} is the user's log, and is never written`);
	const api = apis.find(
		({ input: { tls } }) => is(tls?.clientKey ?? tls?.clientCert) || (access === "write" && is(tls?.caFile)),
	);
	if (api)
		throw new Error(`${typed} belongs to the user's API ${api.name}; make the call with "session":"${api.name}"`);
}
