import { join } from "node:path";
import * as pi from "@mariozechner/pi-coding-agent";
import { orUndefined } from "../support/errors.ts";
import type { Host, Shell, ShrinkImage } from "../support/host-types.ts";
import { SYSTEM_SHELL } from "../support/system.ts";
import { askInPi } from "./question.ts";

type Resized = { data: string; mimeType: string; width: number; height: number } | null;

/** Pi 1.x has this, and Pi 0.73 does not. */
const { resizeImage } = pi as { resizeImage?: (bytes: Uint8Array, mimeType: string) => Promise<Resized> };

const shrinkImage: ShrinkImage = async ({ data, mimeType }) => {
	const resized = await resizeImage?.(data, mimeType);
	return resized ? { ...resized, data: Buffer.from(resized.data, "base64") } : undefined;
};

/** The settings are in the user's folder alone: a project that could set them could run commands. */
export const settingsPath = join(pi.getAgentDir(), "pi-http.json");

/** Pi's shell, by the user's own `shellPath`. A project's is ignored, since it would see every secret's command. */
function shell(): Shell {
	const userFolder = pi.getAgentDir();
	const chosen = pi.SettingsManager.create(userFolder, userFolder).getShellPath();
	// Pi looks for bash, and throws on a Windows machine that has none.
	const config = chosen ? pi.getShellConfig(chosen) : (orUndefined(pi.getShellConfig) ?? SYSTEM_SHELL);
	// Only Pi 1.x has this name, and only it passes commands by the environment.
	return { ...config, commandVariable: (pi as { SHELL_COMMAND_ENV_VAR?: string }).SHELL_COMMAND_ENV_VAR };
}

const { DEFAULT_MAX_BYTES: outputBudget, withFileMutationQueue: withFileLock } = pi;

/** What the client needs of Pi. */
export const hostOf = ({ cwd, hasUI, ui }: pi.ExtensionContext): Host => ({
	via: "pi",
	cwd,
	settingsPath,
	outputBudget,
	withFileLock,
	shell,
	shrinkImage,
	ask: hasUI ? (question, signal) => askInPi(ui, question, signal) : undefined,
});
