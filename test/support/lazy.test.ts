import { expect, test } from "vitest";
import { lazy } from "../../support/lazy.ts";

test("a load that failed is tried again", async () => {
	const outcomes = [Promise.reject(new Error("EMFILE")), Promise.resolve("loaded")];
	const load = lazy(() => outcomes.shift());
	await expect(load()).rejects.toThrow("EMFILE");
	expect([await load(), await load()]).toEqual(["loaded", "loaded"]);
});
