import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

const shared = { chaiConfig: { truncateThreshold: 300 }, testTimeout: 60_000, hookTimeout: 120_000 };

export default defineConfig({
	test: {
		projects: [
			{
				test: {
					...shared,
					name: "default",
					include: ["*.test.ts", "test/**/*.test.ts"],
					exclude: ["test/interop/**"],
					// On two cores the default is one worker, and many tests only wait.
					maxWorkers: Math.max(2, availableParallelism() - 1),
					isolate: false,
					setupFiles: ["test/support/setup.ts"],
				},
			},
			{ test: { ...shared, name: "interop", include: ["test/interop/*.test.ts"], sequence: { groupOrder: 1 } } },
		],
	},
});
