import { delimiter, dirname } from "node:path";

const { SystemRoot, PI_HTTP_WINE, NODE_OPTIONS } = process.env;
const SYSTEM_PROGRAMS =
	process.platform === "win32"
		? [`${SystemRoot}\\System32`, `${SystemRoot}\\System32\\WindowsPowerShell\\v1.0`]
		: ["/usr/bin", "/bin"];

/** What a program needs, and nothing of whoever runs the tests. On Windows, Node adds the system's own variables. */
export const cleanEnvironment = (home) => ({
	PATH: [dirname(process.execPath), ...SYSTEM_PROGRAMS].join(delimiter),
	HOME: home,
	USERPROFILE: home,
	// This loads .ci/wine-preload.cjs.
	...(PI_HTTP_WINE && { NODE_OPTIONS }),
});
