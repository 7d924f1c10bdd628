import { run as surveyJson } from "../json/task.ts";
import { xmlToJson } from "./xml.ts";
import { yamlToJson } from "./yaml.ts";

/** Each of these loads its library only when it is called. */
const CONVERTERS = { xml: xmlToJson, yaml: yamlToJson };

export async function toJson(bytes: Uint8Array, format: "xml" | "yaml") {
	return Buffer.from(await CONVERTERS[format](new TextDecoder().decode(bytes)));
}

/** The shape of XML or YAML, as jq will see it. */
export const run = async (bytes: Uint8Array, { format, maxBytes }: { format: "xml" | "yaml"; maxBytes?: number }) =>
	surveyJson(await toJson(bytes, format), maxBytes).shape;
