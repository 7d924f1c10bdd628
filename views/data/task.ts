import type { DataFormat } from "../body.ts";
import { run as surveyJson } from "../json/task.ts";
import type { Conversion } from "./conversion.ts";
import { csvToJson } from "./csv.ts";
import { xmlToJson } from "./xml.ts";
import { yamlToJson } from "./yaml.ts";

/** Each of these loads its library only when it is called. */
const READERS: Record<DataFormat, (text: string) => Conversion | Promise<Conversion>> = {
	xml: xmlToJson,
	yaml: yamlToJson,
	csv: (text) => csvToJson(text, ","),
	tsv: (text) => csvToJson(text, "\t"),
};

export async function toJson(bytes: Uint8Array, format: DataFormat) {
	const { json, notice } = await READERS[format](new TextDecoder().decode(bytes));
	return { input: Buffer.from(json), notice };
}

/** The shape of XML, YAML or CSV, as jq will see it. */
export const run = async (bytes: Uint8Array, { format, maxBytes }: { format: DataFormat; maxBytes?: number }) =>
	surveyJson((await toJson(bytes, format)).input, maxBytes).shape;
