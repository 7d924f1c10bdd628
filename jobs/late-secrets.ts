// A job can learn of a secret after some of its results have passed the gate, as when a later call captures one.
import type { Secret } from "../secrets/needles.ts";
import { Redactor } from "../secrets/redactor.ts";
import type { Entry } from "./result.ts";

/** Gives the entries with all of the job's secrets hidden. */
export async function withLateSecretsHidden(entries: Entry[], secrets: Secret[]): Promise<Entry[]> {
	if (secrets.length === 0) return entries;
	const redactor = new Redactor(secrets);
	// As in a saved body, plain values stay, since one such as "status" would change the result's own words.
	const hide = async (json: string) =>
		(await redactor.redactBody({ data: Buffer.from(json), format: "json", cut: false, notes: {} })).saved;
	const hideText = async (json: string | undefined) => json && (await hide(json)).data.toString();
	const hidden: Entry[] = [];
	for (const entry of entries) {
		const { text, textBySize, request, rawBody } = entry.outcome;
		const { data, notes } = await hide(text);
		const outcome = {
			text: data.toString(),
			textBySize: await hideText(textBySize),
			request: redactor.redactFields(request),
			rawBody: rawBody && (await redactor.redactBody(rawBody)).shown,
		};
		hidden.push({
			...entry,
			outcome: { ...entry.outcome, ...outcome },
			item: await hideText(entry.item),
			redactions: entry.redactions + (notes.redactions ?? 0),
			standIns: [...entry.standIns, ...redactor.standIns],
		});
	}
	return hidden;
}
