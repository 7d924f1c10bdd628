import type { HttpInput } from "../../input/schema.ts";
import type { View } from "../../request-types.ts";
import { requireWhole } from "../conditions.ts";
import { asBuffer, runTask, warmUp } from "../pool.ts";

const MARKDOWN = { name: "markdown", module: new URL("./task.js", import.meta.url) };

export function markdownView({ response }: HttpInput): View | undefined {
	if (response?.mode !== "markdown") return undefined;
	return {
		field: "mode",
		name: "markdown",
		takesLossyText: true,
		prepare: async (signal) => void warmUp(MARKDOWN, signal),
		async apply(body, { url, signal }) {
			if (body.format !== "html") return body;
			requireWhole(body);
			const output = await runTask<Uint8Array>(MARKDOWN, body.data, { url }, signal);
			return { data: asBuffer(output), format: "markdown", cut: false, notes: body.notes };
		},
	};
}
