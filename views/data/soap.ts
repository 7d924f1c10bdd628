import { xmlToJson } from "./xml.ts";

/** The JSON of a SOAP reply's Fault, if it has one. Versions 1.1 and 1.2 put it in the same place. */
export async function run(input: Uint8Array): Promise<{ Fault?: string }> {
	const { json } = await xmlToJson(new TextDecoder().decode(input));
	const fault: unknown = JSON.parse(json).Envelope?.Body?.Fault;
	return fault === undefined ? {} : { Fault: JSON.stringify(fault) };
}
