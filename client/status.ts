import { inert } from "../output/screen-text.ts";
import type { Api, Settings } from "../request-types.ts";
import { settingsAt } from "../settings/at.ts";
import { messageOf } from "../support/errors.ts";
import { keptFiles } from "./kept-files.ts";
import { logFailure, logPaths } from "./log.ts";

/** What the tool keeps for a project, and what the user has set up. It shows no secret. */
export async function statusOf(cwd: string, settingsPath: string): Promise<{ text: string; isFaulty: boolean }> {
	const kept = keptFiles(cwd).description;
	try {
		const settings = await settingsAt(settingsPath);
		return { text: inert([kept, ...describe(settings, settingsPath)].join("\n")), isFaulty: false };
	} catch (error) {
		return { text: inert(`${kept}\nSettings: ${messageOf(error)}`), isFaulty: true };
	}
}

function describe({ apis, writes, log }: Settings, settingsPath: string): string[] {
	const failure = log && logFailure(settingsPath);
	return [
		`APIs:${apis.length > 0 ? "" : " none"}`,
		...apis.map(describeApi),
		`Writes to ${apis.length > 0 ? "other hosts" : "any host"}: ${writes}`,
		`Log: ${!log ? "off" : failure ? `CANNOT BE WRITTEN: ${failure}` : logPaths(settingsPath).current}`,
	];
}

function describeApi({ name, base, writes, allow }: Api): string {
	const listed = allow.map(({ method, path }) => `${method} ${path}`).join(", ");
	return `  ${name}  ${base.href}  writes: ${writes}${listed && `, but always ${listed}`}`;
}
