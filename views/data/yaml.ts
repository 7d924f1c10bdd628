const MAX_JSON_BYTES = 64 * 1024 * 1024;
const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i;

/** Each document as JSON, one to a line. Throws if the YAML is broken, or if its aliases would make it swell. */
export async function yamlToJson(yaml: string) {
	const { isScalar, parseAllDocuments, visit } = await import("yaml");
	// The library's own test for repeated keys takes quadratic time.
	const documents = parseAllDocuments(yaml.replace(/\r(?!\n)/g, "\n"), {
		merge: true,
		intAsBigInt: true,
		uniqueKeys: false,
		prettyErrors: false,
		logLevel: "error",
	});
	const fail = (why: string, offset?: number): never => {
		// The library's messages can quote the text, which may hold a secret that is cut in two.
		throw new Error(
			`the body is not YAML: ${why}${offset === undefined ? "" : `, at line ${yaml.slice(0, offset).split("\n").length}`}`,
		);
	};
	let size = 0;
	const exactly = (key: string, value: unknown): unknown => {
		size += key.length + (typeof value === "string" ? value.length : 1);
		if (size > MAX_JSON_BYTES) fail("its aliases make it too large");
		if (value instanceof Set || value instanceof Map)
			return value instanceof Set ? [...value] : Object.fromEntries(value);
		return typeof value === "bigint" ? JSON.rawJSON(String(value)) : value;
	};
	const lines = documents.map((document) => {
		for (const { code, pos } of document.errors) fail(code.toLowerCase().replaceAll("_", " "), pos[0]);
		visit(document, {
			Map(_key, { items }) {
				const seen = new Set();
				for (const { key } of items) {
					if (!isScalar(key) || key.source === "<<") continue;
					if (seen.has(key.value)) fail("a key is repeated", key.range?.[0]);
					seen.add(key.value);
				}
			},
			Scalar(role, scalar) {
				const { value, source = "" } = scalar;
				// A postcode or a file mode keeps its leading zero.
				if (typeof value !== "string" && /^-?0\d/.test(source)) scalar.value = source;
				if (typeof scalar.value !== "number") return;
				// A version such as 1.10 must keep its last digit, and JSON has no infinity.
				if (role === "key" || !Number.isFinite(value)) scalar.value = source;
				else if (JSON_NUMBER.test(source)) scalar.value = JSON.rawJSON(source);
			},
		});
		try {
			return JSON.stringify(document.toJS({ maxAliasCount: 10_000 }), exactly);
		} catch (error) {
			if (size > MAX_JSON_BYTES) throw error;
			return fail("an alias is unknown, holds itself, or is used too often");
		}
	});
	return lines.join("\n");
}
