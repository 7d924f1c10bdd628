import type { Settings } from "../support/settings-types.ts";

export const NO_SETTINGS: Settings = { secrets: [], apis: [], writes: "allow", log: true };
