import { defineConfig } from "vitest/config";

const shared = { chaiConfig: { truncateThreshold: 300 }, testTimeout: 60_000, hookTimeout: 120_000 };

export default defineConfig({
	test: {
		projects: [
			{
				test: { ...shared, name: "default", include: ["*.test.ts", "test/**/*.test.ts"], exclude: ["test/interop/**"] },
			},
			{ test: { ...shared, name: "interop", include: ["test/interop/*.test.ts"] } },
		],
	},
});
