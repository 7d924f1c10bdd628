// A question to the user as an MCP elicitation, and the answer that comes back.
import { type ElicitRequestFormParams, inputResponse, type ServerContext } from "@modelcontextprotocol/server";
import { answersTo, questionText } from "../output/question-text.ts";
import type { Answer, Ask, Question } from "../request-types.ts";

/** A client need not answer, and the call holds a place in the queue. */
export const ANSWER_LIMIT_MS = 10 * 60_000;

export function formOf(question: Question): ElicitRequestFormParams {
	const properties: ElicitRequestFormParams["requestedSchema"]["properties"] = question.always
		? { answer: { type: "string", title: "Send it?", enum: answersTo(question) } }
		: { allow: { type: "boolean", title: "Allow" } };
	return {
		mode: "form",
		message: questionText(question),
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
