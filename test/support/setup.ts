// Runs before each test file. The files of a worker share a process, so that Pi's packages, which take two seconds to
// load, load once. The project's own modules are forgotten here, so each file has its own tool, helpers and hooks.
import { vi } from "vitest";
import { SHARED_CACHE } from "./pi.ts";

Object.assign(process.env, SHARED_CACHE);
vi.resetModules();
