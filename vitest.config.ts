import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

const shared = { chaiConfig: { truncateThreshold: 300 }, testTimeout: 60_000, hookTimeout: 120_000 };

const inWorkers = {
	...shared,
	// On two cores the default is one worker, and many tests only wait.
	maxWorkers: Math.max(2, availableParallelism() - 1),
	isolate: false,
	setupFiles: ["test/support/setup.ts"],
};

/** The tests of paths, files, variables and processes, which .ci/wine runs again with the Windows build of Node. */
const SYSTEM_TESTS = [
	"test/{cli,settings,support}/*.test.ts",
	"test/client/{log,spellings}.test.ts",
	"test/cookies/*.test.ts",
	"test/jobs/local-files.test.ts",
	"test/response/{downloads,saved-bodies}.test.ts",
	"test/secrets/{processes,secrets,sessions}.test.ts",
	"test/stored.test.ts",
];

export default defineConfig({
	test: {
		projects: [
			{
				test: {
					...inWorkers,
					name: "default",
					include: ["*.test.ts", "test/**/*.test.ts"],
					exclude: ["test/interop/**"],
				},
			},
			// A curl line is for a POSIX shell, and random calls take long and add nothing here.
			{
				test: {
					...inWorkers,
					name: "system",
					include: SYSTEM_TESTS,
					exclude: ["test/cli/curl-*", "test/settings/any-call.test.ts"],
				},
			},
			{ test: { ...shared, name: "interop", include: ["test/interop/*.test.ts"], sequence: { groupOrder: 1 } } },
		],
	},
});
