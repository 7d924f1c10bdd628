// A question to the user as an MCP elicitation, and the answer that comes back.
import { type ElicitRequestFormParams, inputResponse, type ServerContext } from "@modelcontextprotocol/server";
import { answersTo } from "../output/question-text.ts";
import { inertLine } from "../output/screen-text.ts";
import type { Answer, Ask, Question } from "../support/host-types.ts";

/** A client need not answer, and the call holds a place in the queue. */
export const ANSWER_LIMIT_MS = 10 * 60_000;

/** Claude Code shows only four lines of the message, so it has no blank ones, and the rows share one. */
export function formOf(question: Question): ElicitRequestFormParams {
	const { title, lines, rows = [], always } = question;
	const description = inertLine(`always: ${always}`);
	const properties: ElicitRequestFormParams["requestedSchema"]["properties"] = always
		? { answer: { type: "string", title: "Send it?", description, enum: answersTo(question), default: "no" } }
		: { allow: { type: "boolean", title: "Allow" } };
	const details = rows.length > 0 ? [...lines, rows.join(" · ")] : lines;
	return {
		mode: "form",
		message: [title, ...details.map((line) => `  ${line}`)].map(inertLine).join("\n"),
		requestedSchema: { type: "object", properties, required: Object.keys(properties) },
	};
}

/** Gives nothing if the client sent no response. Any response but a clear yes or always is a no. */
export function answerIn(responses: Record<string, unknown> | undefined, question: Question): Answer | undefined {
	const response = inputResponse(responses, "question");
	if (response.kind !== "elicit") return undefined;
	const { answer, allow } = (response.action === "accept" && response.content) || {};
	if (!question.always) return allow === true ? "yes" : "no";
	return answersTo(question).find((word) => word === answer) ?? "no";
}

/**
 * Before 2026, a server asks by a request of its own. The SDK could do that for us, but it would not tell us when the
 * client answers with an error, and the call would go on waiting.
 */
export const askByRequest =
	({ send }: ServerContext["mcpReq"]): Ask =>
	(question, signal) =>
		send({ method: "elicitation/create", params: formOf(question) }, { signal, timeout: ANSWER_LIMIT_MS }).then(
			(response) => answerIn({ question: response }, question) ?? "no",
			() => "no",
		);
