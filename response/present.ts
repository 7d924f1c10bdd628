import { webcrypto } from "node:crypto";
import type { BodyNotes } from "../request-types.ts";
import { reasonOf } from "../support/errors.ts";
import { isSuccess } from "../support/headers.ts";
import type { ShrinkImage } from "../support/host-types.ts";
import { startOfText } from "../support/utf8.ts";
import type { Body } from "../views/body.ts";
import { errorsIn } from "../views/survey.ts";
import type { ViewScope } from "../views/view.ts";
import { checkImage } from "./image.ts";
import type { ResponsePlan } from "./plan.ts";
import type { FinishedBody } from "./reply.ts";

const NO_BODY: Body = { data: Buffer.alloc(0), format: "text", cut: false, notes: {} };

/** A body, and what its views made of it. */
export interface Viewed {
	source: Body;
	/** The source itself if no view ran. */
	output: Body;
	/** Why a view did not run, such as `jqError`. */
	failure?: BodyNotes;
	/** What a 2xx says of its own errors. */
	errors?: string | undefined;
	/** Whether the model did not ask to see the output: a view did not run, or made it for a file. */
	isUnwanted: boolean;
	/** Whether a view failed, or may have been wrong. */
	needsSource: boolean;
}

/** What the views of one reply are run with. `hide` gives a body with its secrets hidden. */
export type Viewer = ViewScope & { hide(body: Body): Promise<Body> };

/** `viewer` is left out for a reply on which no view runs. A view with no body runs, to say so. */
export async function applyViews(
	body: Body | undefined,
	{ views, download }: ResponsePlan,
	viewer?: Viewer,
): Promise<Viewed | undefined> {
	if (!body && !(viewer && views.length > 0)) return undefined;
	const source = body ?? NO_BODY;
	if (!viewer) return { source, output: source, isUnwanted: views.length > 0, needsSource: false };
	let [output, needsSource] = [source, false];
	for (const view of views) {
		try {
			const input = view.seesSecrets ? output : await viewer.hide(output);
			const made = await view.apply(input, viewer);
			if (!made) continue;
			const { data, format, cut, notes } = made;
			const standIns = [...(input.standIns ?? []), ...(viewer.standIns ?? [])];
			const isWithheld = !view.seesSecrets && input.isWithheld;
			output = { data, format, cut, notes, isWithheld, ...(standIns.length > 0 && { standIns }) };
			needsSource = made.needsSource;
		} catch (error) {
			return {
				source,
				output,
				failure: { [`${view.name}Error`]: reasonOf(error) },
				isUnwanted: true,
				needsSource: true,
			};
		}
	}
	return { source, output, isUnwanted: output !== source && download !== undefined, needsSource };
}

export const errorsOf = async (body: Body, { filter }: ResponsePlan, { status, signal }: ViewScope) =>
	body.notes.errors ?? (isSuccess(status ?? 0) ? errorsIn(body, filter, signal) : undefined);

export function cutAt(body: Body, limit = body.data.length): Body {
	if (body.data.length <= limit) return body;
	const data = body.format === "binary" ? body.data.subarray(0, limit) : startOfText(body.data, limit);
	return { ...body, data, asSent: undefined, cut: true };
}

/** Adds the size, the hash if it is wanted, and the image if the body is one. */
export async function measure(
	body: Body,
	{ source, output, isUnwanted }: Viewed,
	{ details, mode }: ResponsePlan,
	shrinkImage: ShrinkImage | undefined,
): Promise<FinishedBody> {
	const measured = body.asSent ?? body.data;
	const finished: FinishedBody = { ...body, bytes: measured.length, isViewed: output !== source, isUnwanted };
	if (details === "standard" || details === "diagnostic") {
		// Web Crypto hashes in the thread pool.
		finished.sha256 = Buffer.from(await webcrypto.subtle.digest("SHA-256", measured)).toString("hex");
	}
	if (body.format !== "binary" || mode === "base64" || body.cut || body.isWithheld) return finished;
	const { image, ...notes } = await checkImage(body.data, shrinkImage);
	return { ...finished, image, notes: { ...body.notes, ...notes } };
}
