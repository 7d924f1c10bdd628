// How the tool presents itself to an MCP client.
import { annotations, describeTool, promptGuidelines, promptSnippet } from "../agent-guidance.ts";
import { readOnlySchema, shownSchema } from "../input/shown-schema.ts";
import { settingsAtStart } from "../settings/at.ts";
import type { Host } from "../support/host-types.ts";

/** A client that hides tools until the model searches for them shows only this, and some show only its first line. */
export const instructionsFor = ({ isReadOnly }: Host) =>
	`${isReadOnly ? "Read-only HTTP(S) requests" : promptSnippet}; reads pages and PDFs as Markdown. Prefer its http tool to curl.`;

export async function toolFor({ settingsPath, isReadOnly }: Host) {
	const settings = await settingsAtStart(settingsPath);
	return {
		name: "http",
		title: isReadOnly ? "HTTP request (read-only)" : "HTTP request",
		// Not every client gives the model a server's instructions, so the guidance is here.
		description: [describeTool({ ...settings, isReadOnly }), ...promptGuidelines].join("\n"),
		inputSchema: { ...(isReadOnly ? readOnlySchema() : shownSchema), type: "object" as const },
		annotations: isReadOnly
			? { ...annotations, readOnlyHint: true, destructiveHint: false, idempotentHint: true }
			: annotations,
	};
}
