import { linkSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { checkPathToWrite, isOnOtherShare, isSameFile, isWithin, takesPlaceOf } from "../../support/file-names.ts";
import { isSameVariable } from "../../support/system.ts";
import { cwd, write } from "./harness.ts";
import { needs, symlink } from "./system.ts";

const at = (name) => join(cwd, name);

describe("two paths name one file", () => {
	test.each([
		["new/a.txt", "NEW/A.TXT", ["win32", "darwin"]],
		["pi-http.json", "pi-http.j\u017fon", ["win32", "darwin"]],
		["caf\u00e9", "cafe\u0301", ["darwin"]],
		["ab", "a\u200cb", ["darwin"]],
		["a/x", "b/x", []],
	])("%s and %s, which do not exist yet, on %j", (one, other, systems) => {
		expect(["linux", "win32", "darwin"].filter((system) => isSameFile(at(one), at(other), system))).toEqual(systems);
	});

	test("by a hard link, but not by a copy", () => {
		linkSync(at(write("a", "text")), at("link"));
		expect([at("link"), at(write("copy", "text"))].map((path) => isSameFile(at("a"), path))).toEqual([true, false]);
	});

	test("by a link to what does not exist yet", () => {
		symlink("later", at("link"));
		expect(isSameFile(at("link/a"), at("later/a"))).toBe(true);
	});
});

test("a path below a file's name takes its place, and a longer name does not", () => {
	const paths = ["log", "log/x", "log.old", "."];
	expect(paths.map((path) => takesPlaceOf(at("log"), at(path)))).toEqual([true, true, false, false]);
});

test("a folder holds itself and what is below it", () => {
	mkdirSync(at("app"));
	const paths = ["app", "app/..x", "app/new/x", "app-2/x", "."];
	expect(paths.filter((path) => isWithin(at("app"), at(path)))).toEqual(["app", "app/..x", "app/new/x"]);
});

test("on Windows, a network share is told from a drive and from a pipe by the path alone", () => {
	const paths = ["\\\\files.test\\team\\a", "\\\\?\\UNC\\files.test\\team\\a", "D:\\a", "\\\\.\\pipe\\docker_engine"];
	expect(paths.map((path) => isOnOtherShare(path, [cwd], "win32"))).toEqual([true, true, false, false]);
});

describe("a path to write", () => {
	test.each([
		["q?.txt", /"\?", which no name/],
		["a\tb", /"\\t", which no name/],
		["out/x:y", /":", which no name/],
		[".git::$INDEX_ALLOCATION\\x", /":", which no name/],
		["x:y", /write x:\//],
		["NUL", /device/],
		["out\\com1.tar.gz", /device/],
		["aux/x", /device/],
		["\\\\.\\C:\\x", /device/],
		["//?/C:/x", /device/],
		["a.", /ends in a dot/],
		["a /b", /ends in a dot or a space/],
		["/c/Users/x", /give C:\/Users\/x$/],
		["/mnt/d/x", /give D:\/x$/],
		["/tmp/x", /no drive/],
		["\\x", /no drive/],
		["//x", /no drive/],
	])("%j is refused on Windows alone", (path, reason) => {
		expect(() => checkPathToWrite(path, "win32")).toThrow(reason);
		expect(() => checkPathToWrite(path, "linux")).not.toThrow();
	});

	test.each(["linux", "darwin"])("with a drive is refused on %s", (system) => {
		expect(() => checkPathToWrite("C:\\x", system)).toThrow(/no drives/);
	});

	test.each([
		"C:\\a b\\x",
		"c:/x",
		"../.x/./y",
		"\\\\files.test\\c$\\x",
		"null.txt",
		"com10",
		"%C3%A9.txt",
		"./%TEMP%",
	])("%j is taken on Windows", (path) => expect(() => checkPathToWrite(path, "win32")).not.toThrow());
});

test("only Windows takes two cases for one variable", () => {
	expect(["linux", "darwin", "win32"].filter((system) => isSameVariable("TOKEN", "token", system))).toEqual(["win32"]);
});

test.each(["con", "PRN.txt", "lpt1", "conin$", "a<b", "a>b", 'a"b', "a|b", "a*b"])(
	"Windows takes no file called %s",
	(name) => {
		expect(() => checkPathToWrite(name, "win32")).toThrow(/Windows/);
	},
);

test("on Windows, the share that holds the project is no other share", () => {
	needs("madeUpShares");
	const paths = ["\\\\FILES.test\\Team\\b", "\\\\files.test\\other\\b"];
	expect(paths.map((path) => isOnOtherShare(path, ["\\\\files.test\\team\\app"], "win32"))).toEqual([false, true]);
});

test.each(["linux", "win32"])("on %s, a name to write has at most 255 characters", (system) => {
	expect(() => checkPathToWrite(`out/${"a".repeat(255)}`, system)).not.toThrow();
	expect(() => checkPathToWrite(`out/${"a".repeat(256)}`, system)).toThrow(/too long/);
});
