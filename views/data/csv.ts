import { createRequire } from "node:module";
import type { ParseConfig } from "papaparse";
import { once } from "../../support/lazy.ts";
import { type Conversion, lineAt, MAX_JSON_LENGTH } from "./conversion.ts";

/** Required and not imported, which is quicker for CommonJS code. */
const papa = once((): typeof import("papaparse") => createRequire(import.meta.url)("papaparse"));

/** Of two that fit a table equally well, the first is taken. */
const SEPARATORS = ["\t", ";", ",", "|"];
const SAMPLE_ROWS = 20;
/** Blank rows above the header, and the line with which Excel names the separator. */
const PREAMBLE = /^(?:"?sep=([^"\n])"?[,;\t ]*(?:\n|$))?(?:[\s,;|]*\n)?/i;
/** In a table of one column a title has as many fields as any row. It shows only as: words, a blank row, words, a number. */
const TITLE_OVER_NUMBERS = /^.+\n[\s"]*\n"?\p{L}.*\n"?\d+"?(\n|$)/u;
const IF_TITLE = "if a title stands above the header, remove it";

/** Says what is wrong with a row, and leaves it to the caller to name its line. */
class BadRow extends Error {}

/** A table as a JSON list of objects, with the header's names as keys. Throws rather than guess what a row means. */
export function csvToJson(source: string, usualSeparator: "," | "\t"): Conversion {
	const text = source.replace(/\r\n?/g, "\n");
	const [preamble = "", namedSeparator] = PREAMBLE.exec(text) ?? [];
	const table = text.slice(preamble.length);
	const objects: string[] = [];
	let header: Header | undefined;
	let [rowStart, length] = [preamble.length, 0];
	const readRow = (cells: string[]) => {
		if (!header) {
			if (cells.length === 1 && TITLE_OVER_NUMBERS.test(table.slice(0, 1000)))
				throw new BadRow("seems to be a title above the header; remove it, or the blank row under it");
			header = { keys: keysOf(cells), isSpaced: isSpaced(cells), line: lineAt(text, rowStart) };
			return;
		}
		const object = objectOf(cells, header);
		objects.push(object);
		length += object.length;
		if (length > MAX_JSON_LENGTH) throw new BadRow("brings it over the limit of 64 MiB as JSON");
	};
	try {
		parse(table, {
			delimiter: namedSeparator ?? separatorOf(table, usualSeparator),
			step({ data: cells, errors, meta }) {
				if (errors.length > 0) throw new BadRow("has a quote that is not closed at the end of its value");
				if (cells.some((cell) => cell.trim() !== "")) readRow(cells);
				rowStart = preamble.length + meta.cursor;
			},
		});
	} catch (error) {
		if (!(error instanceof BadRow)) throw error;
		const where = `line ${lineAt(text, rowStart)}`;
		throw new Error(`the table cannot be read: ${where} ${error.message}; mode "text" gives it as one string`);
	}
	return { json: `[${objects.join()}]` };
}

const parse = (table: string, options: ParseConfig<string[]>) =>
	papa().parse<string[]>(table, { newline: "\n", ...options });

/** The library chooses, but only among those that split the header. Left alone, it would split a lone column's values. */
function separatorOf(table: string, usual: string): string {
	const sampleBy = (delimiter: string) =>
		parse(table, { delimiter, preview: SAMPLE_ROWS, skipEmptyLines: "greedy", fastMode: false }).data;
	const isSplit = (cells: string[] = []) => cells.length > 1;
	const inHeader = SEPARATORS.filter((separator) => isSplit(sampleBy(separator)[0]));
	if (inHeader.length > 0) {
		const { meta, errors } = parse(table, { delimitersToGuess: inHeader, preview: 1, skipEmptyLines: "greedy" });
		return errors.some(({ type }) => type === "Delimiter") ? (inHeader[0] ?? usual) : meta.delimiter;
	}
	if (usual === "\t") return usual;
	// A first line of one field is a title if most lines are split. With their separator, the rows are refused.
	const splitsMost = (rows: string[][]) => rows.filter(isSplit).length >= Math.max(2, rows.length / 2);
	return SEPARATORS.find((separator) => splitsMost(sampleBy(separator))) ?? usual;
}

interface Header {
	/** Each column's name as JSON, if it has one. */
	keys: (string | undefined)[];
	/** Whether the spaces after a separator are a part of it, as in `id, name`. */
	isSpaced: boolean;
	line: number;
}

const isSpaced = (cells: string[]) => cells.length > 1 && cells.slice(1).every((cell) => cell.startsWith(" "));

function keysOf(cells: string[]): Header["keys"] {
	const names = cells.map((cell) => cell.trim());
	// Taken as names, they would be lost as a record.
	if (names.every((name) => /^-?[\d.]*$/.test(name)))
		throw new BadRow("has only numbers, but must be a header that names the columns");
	const columnOf = new Map<string, number>();
	return names.map((name, index) => {
		if (name === "") return undefined;
		if (columnOf.has(name)) throw new BadRow(`gives columns ${columnOf.get(name)} and ${index + 1} the same name`);
		columnOf.set(name, index + 1);
		return JSON.stringify(name);
	});
}

function objectOf(cells: string[], { keys, isSpaced, line }: Header): string {
	// The library takes such a quote as text, and splits the value at each separator in it.
	if (isSpaced && cells.some((cell) => /^ +"/.test(cell))) throw new BadRow("has a space before an opening quote");
	if (cells.length !== keys.length) {
		const count = `${cells.length} field${cells.length === 1 ? "" : "s"}`;
		const advice = cells.length > keys.length ? `; put a value that holds the separator in quotes, or ${IF_TITLE}` : "";
		throw new BadRow(`has ${count}, but the header, at line ${line}, has ${keys.length}${advice}`);
	}
	const members: string[] = [];
	for (const [index, cell] of cells.entries()) {
		// Spreadsheets leave empty columns with no name. pandas and R put their rows' labels in a first one.
		if (keys[index] === undefined && cell.trim() === "") continue;
		if (keys[index] === undefined && index > 0)
			throw new BadRow(
				`has a value in column ${index + 1}, which has no name at line ${line}; name it, or ${IF_TITLE}`,
			);
		members.push(`${keys[index] ?? '""'}:${JSON.stringify(isSpaced ? cell.trimStart() : cell)}`);
	}
	return `{${members.join()}}`;
}
