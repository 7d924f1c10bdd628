import type { BodyNotes, HttpResult } from "../../request-types.ts";
import { cutAt, measure, type Viewed } from "../../response/present.ts";
import { SavedBodies } from "../../response/saved-bodies.ts";
import { once } from "../../support/lazy.ts";
import { clipNotices } from "../../support/text.ts";
import type { Body } from "../../views/body.ts";
import { withoutData } from "../../views/jq/messages.ts";
import { survey } from "../../views/survey.ts";
import type { CallPlan } from "../plan/call.ts";
import { provenanceOf } from "../provenance.ts";
import type { Report } from "../report.ts";
import type { Secrecy } from "../secrecy.ts";
import type { Transcript } from "../transcript.ts";

/** After a successful capture the model seldom needs more of the reply, so its shape is kept short. */
const SHAPE_BYTES_AFTER_CAPTURE = 200;

/** Adds the call's bodies to its report, with their secrets hidden both in what is shown and in what is saved. */
export async function gateBodies(
	fields: Report,
	viewed: Viewed | undefined,
	call: Transcript,
	plan: CallPlan,
	secrecy: Secrecy,
) {
	const { context, reply, role } = call;
	const { mode, maxBytes, needsWholeBody, keepSource } = plan.response;
	const { captured, captureError, download } = fields.result ?? {};
	const isBrief = role.isBrief && !fields.hasFailed;
	const isLocal = "source" in plan && plan.source.isLocal;
	const opened = "source" in plan ? { ...plan.source, body: reply.body } : undefined;
	const files = once(
		() => new SavedBodies(context.cwd, provenanceOf(call, plan, secrecy.redactor, secrecy.isLogin), opened),
	);
	const redact = (body: Body) => secrecy.redactor.redactBody(body, context.signal);
	const save = async (body: Body, field: "path" | "sourcePath" | "pagesPath", limit?: number) =>
		files().write(cutAt((await redact(body)).saved, limit), field);
	const report = reply.earlierPages ? withPages(fields, await save(reply.earlierPages, "pagesPath")) : fields;
	const withOnly = (body: BodyNotes): Report => ({ ...report, result: { ...report.result, body } as HttpResult });

	if (!viewed) return report;
	const { source, output, failure, errors } = viewed;
	// The file that was read still holds the value that has now been captured from it.
	if (captured && opened) await files().replace(opened, (await redact(source)).saved);
	if (mode === "discard" && !captureError)
		return errors ? withOnly({ errors: gateNotes(source, viewed, secrecy).errors }) : report;

	const shown = download?.saved ? output : (await redact(output)).shown;
	const notes = gateNotes(shown, viewed, secrecy);
	if (keepSource && !(isBrief && role.row) && source.data.length > 0 && viewed.needsSource)
		Object.assign(notes, await save(source, "sourcePath"));
	if (download?.saved) return Object.values(notes).some(Boolean) ? withOnly(notes) : report;

	// Modes text and markdown ask to see the body, as a view does.
	const isAskedFor = !output.isWithheld || (!failure && (mode === "text" || mode === "markdown"));
	const isWithheld = !isAskedFor || (role.givesCredential && secrecy.withholdsReply);
	const limit = needsWholeBody && !isWithheld ? maxBytes : undefined;
	const body = await measure({ ...cutAt(shown, limit), notes, isWithheld }, viewed, plan.response, context.shrinkImage);
	const saveBody = async (shapeBytes?: number): Promise<BodyNotes> => {
		const outline = survey(body, call.signal, shapeBytes);
		// A credential that is in a file of the project, or that a filter has picked out, needs no copy.
		const needsNoCopy = isWithheld && (isLocal || (output !== source && !failure));
		const [file, description] = await Promise.all([needsNoCopy ? {} : save(output, "path", limit), outline]);
		return { ...file, ...description };
	};
	if (!isWithheld) return { ...report, body, saveBody };

	const shapeBytes = captured && !captureError ? SHAPE_BYTES_AFTER_CAPTURE : undefined;
	const standIn = { ...body.notes, ...(await saveBody(isBrief ? 0 : shapeBytes)) };
	// A shape shows the keys of objects, and a key that is long and has digits may be a credential.
	standIn.shape &&= standIn.shape.replace(/[\w.+/=~%-]{16,}/g, (key) => (/\d.*\d/.test(key) ? "…" : key));
	// A script may read a login's reply, unless it still holds what a failed capture missed.
	return { ...withOnly(standIn), scriptBody: captureError ? undefined : { ...body, notes: standIn } };
}

const withPages = ({ error, result, ...rest }: Report, saved: { pagesPath?: string }): Report =>
	error ? { ...rest, result, error: { ...error, ...saved } } : { ...rest, result: result && { ...result, ...saved } };

/** What is said about a body can quote it. */
function gateNotes(shown: Body, { source, output, failure, errors }: Viewed, { redactor }: Secrecy): BodyNotes {
	const notes: BodyNotes = { ...shown.notes, ...failure };
	if (errors) notes.errors = source.isWithheld ? "in the withheld reply" : errors;
	// Where jq has shortened the data with "...", a secret in it could not be found.
	if (notes.jqError && (output.isWithheld || (redactor.hasSecrets && notes.jqError.includes("..."))))
		notes.jqError = withoutData(notes.jqError);
	return clipNotices(redactor.redactFields(notes));
}
