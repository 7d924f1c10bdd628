import type { Settings } from "../request-types.ts";

export const NO_SETTINGS: Settings = { secrets: [], apis: [], writes: "allow", log: true };
