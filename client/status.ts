import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { inert } from "../output/screen-text.ts";
import { readSecret } from "../secrets/sources.ts";
import { settingsAt } from "../settings/at.ts";
import { messageOf } from "../support/errors.ts";
import type { Api, Settings, UserSecret } from "../support/settings-types.ts";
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

function describe({ apis, secrets, writes, log }: Settings, settingsPath: string): string[] {
	const failure = log && logFailure(settingsPath);
	return [
		`APIs:${apis.length > 0 ? "" : " none"}${existsSync(settingsPath) ? "" : `, and ${settingsPath} does not exist`}`,
		...apis.map(describeApi),
		`Writes to ${apis.length > 0 ? "other hosts" : "any host"}: ${writes}`,
		...secrets.flatMap((secret) => missingValueOf(secret, dirname(settingsPath))),
		`Log: ${!log ? "off" : failure ? `CANNOT BE WRITTEN: ${failure}` : logPaths(settingsPath).current}`,
	];
}

function describeApi({ name, base, writes, allow }: Api): string {
	const listed = allow.map(({ method, path }) => `${method} ${path}`).join(", ");
	return `  ${name}  ${base.href}  writes: ${writes}${listed && `, but always ${listed}`}`;
}

/** A command is not run to find out, since it may ask for a fingerprint. */
function missingValueOf(secret: UserSecret, folder: string): string[] {
	try {
		if (!secret.command) readSecret(secret, folder);
		return [];
	} catch (error) {
		return [`Secret ${secret.name}: ${messageOf(error)}`];
	}
}
