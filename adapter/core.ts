// What Pi needs only once the tool or its command is used. Both load from here, so that they share their modules.
import { lazy } from "../support/lazy.ts";

export const loadClient = lazy(() => import("../client/client.ts"));
export const loadCommand = lazy(() => import("./command.ts"));
