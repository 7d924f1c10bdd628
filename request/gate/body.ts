import type { BodyNotes, HttpResult } from "../../request-types.ts";
import { cutAt, measure, type Viewed } from "../../response/present.ts";
import { type Provenance, SavedBodies } from "../../response/saved-bodies.ts";
import type { Redactor } from "../../secrets/redactor.ts";
import { memoized } from "../../support/memoized.js";
import { clipNotices } from "../../support/text.ts";
import type { Body } from "../../views/body.ts";
import { withoutData } from "../../views/jq/messages.js";
import { survey } from "../../views/survey.ts";
import type { CallPlan } from "../plan/call.ts";
import type { Preparation } from "../prepare.ts";
import type { Report } from "../report.ts";
import { redactFields, withoutQuery } from "./fields.ts";

/** After a successful capture the model seldom needs more of the reply, so its shape is kept short. */
const SHAPE_BYTES_AFTER_CAPTURE = 200;

/** For a result of a chain that passed the gate before a later call captured more secrets. */
export async function gateAgain(json: string, redactor: Redactor): Promise<string> {
	const { saved } = await redactor.redactBody({ data: Buffer.from(json), format: "json", cut: false, notes: {} });
	return saved.data.toString();
}

/** Hides the secrets in one call's bodies, both in what is shown and in what is saved. */
export class BodyGate {
	readonly #call: Preparation;
	readonly #plan: CallPlan;
	readonly #redactor: Redactor | undefined;
	readonly #files: SavedBodies;

	constructor(
		call: Preparation,
		plan: CallPlan,
		redactor: Redactor | undefined,
		from: Provenance,
		source: Body | undefined,
	) {
		this.#call = call;
		this.#plan = plan;
		this.#redactor = redactor;
		const url = withoutQuery(redactor?.redactText(from.url, true) ?? from.url);
		this.#files = new SavedBodies(
			call.context.cwd,
			{ ...from, url },
			"savedBody" in plan && !plan.savedBody.isLocal ? { path: plan.savedBody.path, body: source } : undefined,
		);
	}

	async save<Field extends string>(body: Body, field: Field) {
		return this.#files.write((await this.#redact(body)).saved, field);
	}

	/** Adds the body to a report whose fields have passed the gate. */
	async pass(report: Report, viewed: Viewed): Promise<Report> {
		const plan = this.#plan;
		const { mode, maxBytes, needsWholeBody } = plan.response;
		const { source, output, failure, errors } = viewed;
		const { captured, captureError, download } = report.result ?? {};
		const withOnly = (notes: BodyNotes): Report => ({
			...report,
			result: { ...report.result, body: notes } as HttpResult,
		});
		// The file that was read still holds the value that has now been captured from it.
		if (captured && "savedBody" in plan) await this.#files.replace(plan.savedBody, (await this.#redact(source)).saved);
		if (mode === "discard" && !captureError && !errors) return report;
		if (download?.saved) {
			const notes = await this.#notesOf(output, viewed, report);
			return Object.values(notes).some(Boolean) ? withOnly(notes) : report;
		}

		// A view makes a new body, which is not withheld. Modes text and markdown ask to see the body too.
		const isWithheld = output.isWithheld && !(!failure && (mode === "text" || mode === "markdown"));
		const limit = needsWholeBody && !isWithheld ? maxBytes : undefined;
		const { shown, saved } = await this.#redact(output);
		const isViewed = output !== source;
		const isUnwanted = failure !== undefined || (isViewed && download !== undefined);
		const notes = await this.#notesOf(shown, viewed, report);
		const body = await measure(
			{ ...cutAt(shown, limit), notes, isWithheld, isViewed, isUnwanted },
			plan.response,
			this.#call.context.shrinkImage,
		);
		const saveBody = async (shapeBytes?: number): Promise<BodyNotes> => {
			const outline = shapeBytes !== 0 && survey(body, this.#call.deadline.signal, shapeBytes);
			const [file, description] = await Promise.all([this.#files.write(cutAt(saved, limit), "path"), outline]);
			return { ...file, ...description };
		};
		if (!isWithheld) return { ...report, body, saveBody };

		const shapeBytes = this.#isBrief(report) ? 0 : captured && !captureError ? SHAPE_BYTES_AFTER_CAPTURE : undefined;
		const pathAndShape = { ...body.notes, ...(await saveBody(shapeBytes)) };
		// A shape shows the keys of objects, and a key that is long and has digits may be a credential.
		pathAndShape.shape &&= pathAndShape.shape.replace(/[\w.+/=~%-]{16,}/g, (key) => (/\d.*\d/.test(key) ? "…" : key));
		// A script may read a login's reply, unless it still holds what a failed capture missed.
		return { ...withOnly(pathAndShape), ...(!captureError && { scriptBody: { ...body, notes: pathAndShape } }) };
	}

	async #notesOf(body: Body, { source, output, failure, errors }: Viewed, report: Report): Promise<BodyNotes> {
		const notes: BodyNotes = { ...body.notes, ...failure };
		if (errors) notes.errors = source.isWithheld ? "in the withheld reply" : errors;
		if (
			this.#plan.response.keepSource &&
			!this.#isBrief(report) &&
			source.data.length > 0 &&
			(output !== source || failure)
		)
			Object.assign(notes, await this.save(source, "sourcePath"));
		// jq's messages quote the data. Where jq has shortened it with "...", a secret in it could not be found.
		if (notes.jqError && (output.isWithheld || (this.#redactor && notes.jqError.includes("..."))))
			notes.jqError = withoutData(notes.jqError);
		return clipNotices(redactFields(notes, this.#redactor));
	}

	#isBrief({ hasFailed }: Report): boolean {
		return this.#call.context.job?.isBrief === true && !hasFailed;
	}

	/** Each body is redacted once, so that it is also written once. */
	readonly #redact = memoized(
		async (body: Body) =>
			(await this.#redactor?.redactBody(body, this.#call.context.signal)) ?? { shown: body, saved: body },
	);
}
