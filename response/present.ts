import type { BodyNotices, Reading } from "../request-types.ts";
import { Fault, messageOf } from "../support/errors.ts";
import { type Content, contentOf, describe, type Source, trySave, viewContent } from "./content.ts";
import { hasCaptures, isSuccess, mayHoldCapture, type Reader } from "./reader.ts";
import { decodeText, isHtml, isHtmlType } from "./text.ts";
import { VIEW_LIMIT_MS } from "./views.ts";

/** Turns a collected body into what the result shows. The order is capture, redact, then filter, cut or encode. */
export async function present(source: Source, reader: Reader): Promise<Reading> {
	const captureError = hasCaptures(reader) ? await captureSecrets(source, reader) : undefined;
	const outcome = {
		...(captureError && { captureError }),
		...(source.failure !== undefined && { failure: source.failure }),
	};
	if (captureError && mayHoldCapture(source.status)) {
		// The value that was not found cannot be redacted, so none of the body is shown.
		const body = await trySave(await contentOf(source, reader, "by bytes"));
		return {
			...outcome,
			captureError: `${captureError}. Capture again from file://<body.path>; reading it would show the value`,
			body,
		};
	}
	if (reader.plan.mode === "discard") return outcome;

	const { content, notices } = await applyView(source, reader);
	const reading = await describe(content, reader);
	const { truncationCause } = source;
	Object.assign(reading.body, notices, truncationCause && { fileTruncated: true, truncationCause });
	return { ...reading, ...outcome };
}

async function applyView(source: Source, reader: Reader): Promise<{ content: Content; notices?: BodyNotices }> {
	const { plan, views } = reader;
	const rule = plan.mode === "base64" ? "never" : plan.mode === "text" ? "always" : "by type and bytes";
	const unviewed = () => contentOf(source, reader, rule, plan.maxBytes);
	const { jq } = plan;
	if ((jq === undefined && plan.mode !== "markdown") || source.failure) return { content: await unviewed() };

	// One stray byte should not cost a whole page, while JSON with one is not JSON.
	const original = await contentOf(source, reader, jq === undefined && isHtmlType(source.type) ? "always" : "by bytes");
	const text = original.encoding === "utf8" ? original.data : undefined;
	if (jq === undefined && !(text && isHtml(text, source.type))) return { content: await unviewed() };

	const notices: BodyNotices = {};
	let content: Content;
	try {
		const output =
			jq === undefined
				? await views.markdown(wholeText(source, text), source.url, timeForView(reader))
				: await runJq(jq, source, text, reader);
		content = await viewContent(output, jq === undefined ? "md" : "json", reader);
	} catch (error) {
		notices[jq === undefined ? "markdownError" : "jqError"] = reasonOf(error);
		content = await unviewed();
		// One file then serves as both the source and the saved body.
		if (content.data.equals(original.data)) content.save = original.save;
	}
	if (plan.keepSource) {
		try {
			notices.sourcePath = await original.write();
		} catch (error) {
			notices.saveError = messageOf(error);
		}
	}
	return { content, notices };
}

async function captureSecrets(source: Source, reader: Reader): Promise<string | undefined> {
	const { secrets } = reader;
	const text = (await decodeText(source.bytes, source.type, source.complete, "by bytes"))?.utf8;
	const errors: string[] = [];
	for (const { name, filter } of secrets?.captures ?? []) {
		try {
			const output = await runJq(filter, source, text, reader).catch((error: unknown) => {
				// jq's messages quote the data, which is not redacted yet.
				throw error instanceof Fault ? error : new Error("the filter failed, or the body is not JSON");
			});
			const found = output.toString().split("\n");
			const [line = ""] = found;
			if (found.length > 1) throw new Error(`the filter gave ${found.length} values, not one string`);
			if (!line.startsWith('"')) throw new Error("the filter found no string");
			await secrets?.keep(name, JSON.parse(line));
		} catch (error) {
			errors.push(`${name}: ${reasonOf(error)}`);
		}
	}
	return errors.join("; ") || undefined;
}

function runJq(filter: string, source: Source, text: Buffer | undefined, reader: Reader): Promise<Buffer> {
	if (!isSuccess(source.status)) throw new Error(`not run: the status is ${source.status}`);
	const input = wholeText(source, text);
	if (input.length === 0) throw new Error("not run: the body is empty");
	return reader.views.jq(filter, input, timeForView(reader));
}

function wholeText({ complete, truncationCause }: Source, text: Buffer | undefined): Buffer {
	if (!complete) throw new Error(`not run: ${truncationCause ?? "the body is incomplete"}`);
	if (!text) throw new Error("not run: the body is binary, compressed, or not in the charset that it names");
	return text;
}

const timeForView = ({ deadline }: Reader) => Math.min(VIEW_LIMIT_MS, deadline.remainingMs);

/** A view that fails is a notice on the result, but an abort ends the call. */
function reasonOf(error: unknown): string {
	if (error instanceof Fault) throw error;
	return messageOf(error);
}
