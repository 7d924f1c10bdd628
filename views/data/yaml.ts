import type { Document, Scalar } from "yaml";
import { lazy } from "../../support/lazy.ts";
import { type Conversion, lineAt, MAX_JSON_LENGTH } from "./conversion.ts";

const loadLibrary = lazy(() => import("yaml"));
type Library = Awaited<ReturnType<typeof loadLibrary>>;

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i;

/** Each document as JSON, one to a line. Throws if the YAML is broken, or if its aliases would make it swell. */
export async function yamlToJson(source: string): Promise<Conversion> {
	const library = await loadLibrary();
	const { isScalar, parseAllDocuments, visit } = library;
	const yaml = source.replace(/\r(?!\n)/g, "\n");
	// The library's own test for repeated keys takes quadratic time.
	const documents = parseAllDocuments(yaml, {
		merge: true,
		intAsBigInt: true,
		uniqueKeys: false,
		prettyErrors: false,
		logLevel: "error",
	});
	const fail = (why: string, offset?: number): never => {
		// The library's messages can quote the text, which may hold a secret that is cut in two.
		throw new Error(`the body is not YAML: ${why}${offset === undefined ? "" : `, at line ${lineAt(yaml, offset)}`}`);
	};
	let size = 0;
	const exactly = (key: string, value: unknown): unknown => {
		size += key.length + (typeof value === "string" ? value.length : 1);
		if (size > MAX_JSON_LENGTH) fail("its aliases make it too large");
		if (value instanceof Set || value instanceof Map)
			return value instanceof Set ? [...value] : Object.fromEntries(value);
		return typeof value === "bigint" ? JSON.rawJSON(String(value)) : value;
	};
	const lines = documents.flatMap((document) => {
		for (const { code, pos } of document.errors) fail(code.toLowerCase().replaceAll("_", " "), pos[0]);
		// A stray `---` or `...` makes a document with nothing in it.
		if (isScalar(document.contents) && document.contents.value === null && document.contents.source === "") return [];
		visit(document, {
			Scalar(role, scalar) {
				scalar.value = asWritten(scalar, role === "key");
			},
		});
		const repeated = repeatedKeyIn(document, library);
		if (repeated !== undefined) fail("a key is repeated", repeated);
		try {
			return JSON.stringify(document.toJS({ maxAliasCount: 10_000 }), exactly);
		} catch (error) {
			if (size > MAX_JSON_LENGTH) throw error;
			return fail("an alias is unknown, holds itself, or is used too often");
		}
	});
	const tag = documents
		.flatMap(({ warnings }) => warnings)
		.find(({ code }) => /TAG_RESOLVE|COLLECTION_TYPE/.test(code));
	const notice =
		tag && `jq does not see the YAML's !tags, the first at line ${lineAt(yaml, tag.pos[0])}; mode "text" keeps them`;
	return { json: lines.join("\n"), notice };
}

/** A scalar's value, or its text where JSON would change it. */
function asWritten({ value, source = "" }: Scalar, isKey: boolean): unknown {
	if (value instanceof Uint8Array) return source.replace(/\s/g, "");
	if (value instanceof Date) return source;
	// A postcode or a file mode keeps its leading zero.
	if (typeof value !== "string" && /^-?0\d/.test(source)) return source;
	if (typeof value !== "number") return value;
	// A version such as 1.10 must keep its last digit, and JSON has no infinity.
	if (isKey || !Number.isFinite(value)) return source;
	return JSON_NUMBER.test(source) ? JSON.rawJSON(source) : value;
}

/** Gives the offset of a key that its map has already. In JSON every key is a string, so 1 and '1' are the same. */
function repeatedKeyIn(document: Document, { isAlias, isMap, isNode, isScalar, visit }: Library): number | undefined {
	const anchored = new Map<string, Scalar>();
	const namesByMap = new Map<unknown, Set<string>>();
	let offset: number | undefined;
	visit(document, {
		Scalar(_role, scalar) {
			if (scalar.anchor) anchored.set(scalar.anchor, scalar);
		},
		Pair(_index, { key }, path) {
			const map = path.at(-1);
			if (!isMap(map) || !isNode(key) || (isScalar(key) && key.source === "<<")) return;
			const node = isAlias(key) ? (anchored.get(key.source) ?? key) : key;
			const name = String(isScalar(node) ? (node.value ?? "") : node);
			const names = namesByMap.get(map) ?? new Set();
			if (names.has(name)) offset ??= key.range?.[0];
			namesByMap.set(map, names.add(name));
		},
	});
	return offset;
}
