// The call that the command's argument stands for. No message quotes it, since it may hold credentials.
import { readFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { getBOMEncoding, TextDecoder } from "@exodus/bytes/encoding-lite.js";
import { getNodeValue, type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { codeOf, Fault } from "../support/errors.ts";
import { withScheme } from "../support/url.ts";
import { USE_A_FILE } from "./help.ts";

const refusal = (message: string) => new Fault("HTTP_INVALID_URL", message);

/** The argument is JSON, a URL, a file's name, or "-" for standard input. */
export async function readCall(argument: string): Promise<object> {
	// Node has put this character in place of any bytes that were not UTF-8.
	if (argument.includes("\ufffd")) throw refusal(`the argument is not valid UTF-8; ${USE_A_FILE}`);
	if (/^\s*\{/.test(argument)) return parse(argument, `; ${USE_A_FILE}`);
	if (/^(\w+:\/\/|file:\/)/i.test(withScheme(argument))) return { url: argument };
	return parse(decode(argument === "-" ? await buffer(process.stdin) : readFile(argument)));
}

function readFile(path: string): Buffer {
	try {
		return readFileSync(path);
	} catch (error) {
		throw refusal(
			`the argument is not JSON, a URL with its https://, or a file that can be read (${codeOf(error)}); ${USE_A_FILE}`,
		);
	}
}

/** Windows PowerShell writes UTF-16, with a BOM. */
function decode(bytes: Buffer): string {
	try {
		return new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true }).decode(bytes);
	} catch {
		throw refusal("the call is not valid UTF-8; save it as UTF-8");
	}
}

/** JSON, with comments and trailing commas, as in the settings. */
function parse(text: string, advice = ""): object {
	const placeOf = (offset: number) => {
		const lines = text.slice(0, offset).split("\n");
		return `at line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}`;
	};
	const errors: ParseError[] = [];
	const tree = parseTree(text, errors, { allowTrailingComma: true });
	const [first] = errors;
	if (first || tree?.type !== "object") {
		const cause = first ? ` (${printParseErrorCode(first.error)} ${placeOf(first.offset)})` : "";
		throw refusal(`the call is not a JSON object${cause}; write it like {"url":"https://example.com"}${advice}`);
	}
	const checkNumbers = ({ type, offset, length, value, children }: Node) => {
		if (type === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(text.slice(offset, offset + length)))
			throw refusal(
				`the integer ${placeOf(offset)} is above 2^53, and would be rounded; write it as a string, or give the exact JSON in body.text`,
			);
		children?.forEach(checkNumbers);
	};
	checkNumbers(tree);
	// The library's objects have no prototype, and their clones do.
	return structuredClone(getNodeValue(tree));
}
