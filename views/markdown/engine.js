import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { compileFunction } from "node:vm";

/** The text of this element is not escaped. */
export const VERBATIM_TAG = "x-verbatim";
// The parser removes the page's own NULs, so they are free to mark these two.
/** A space that is not collapsed. */
export const HARD_SPACE = "\0s";
/** Takes back the space that mdream puts between text and a link or emphasis that touches it. */
export const JOINER = "\0j";

const OPTIONS = { plugins: { tagOverrides: { [VERBATIM_TAG]: { alias: "code", enter: "", exit: "" } } } };

const { resolve } = createRequire(import.meta.url);
const module = new WebAssembly.Module(readFileSync(resolve("mdream/wasm/mdream_edge_bg.wasm")));

// Imported, mdream's bindings hold one instance for good, with all the memory that it ever grew and whatever a trap
// left in it. As the body of a function, they give a new one each time.
const bindings = readFileSync(resolve("mdream/wasm"), "utf8")
	.replace(/^export (\{.*)?/gm, "")
	.replaceAll("import.meta.url", "undefined");
const newEngine = /** @type {() => Pick<typeof import("mdream/wasm"), "initSync" | "htmlToMarkdown">} */ (
	compileFunction(`"use strict"; ${bindings}\nreturn { initSync, htmlToMarkdown };`)
);

/** @param {string} html */
export function render(html) {
	const engine = newEngine();
	engine.initSync({ module });
	try {
		return engine
			.htmlToMarkdown(html, OPTIONS)
			.replaceAll(`${JOINER} `, "")
			.replaceAll(JOINER, "")
			.replaceAll(HARD_SPACE, " ");
	} catch (cause) {
		throw new Error("the converter failed on this page", { cause });
	}
}
