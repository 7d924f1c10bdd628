import type { CaptureRequest } from "../input/schema.ts";
import type { HttpResult } from "../request-types.ts";
import { reasonOf } from "../support/errors.ts";
import { standInsIn } from "../support/stand-ins.ts";
import type { Body } from "../views/body.ts";
import { runFilter } from "../views/jq/filter.ts";
import { withoutData } from "../views/jq/messages.ts";
import type { ViewScope } from "../views/view.ts";
import { capturedSecret, type LoadedSecret } from "./load.ts";
import { checkSecret } from "./sources.ts";
import type { Owner, Store } from "./store.ts";

export const CAPTURE_FROM_FILE = "from file://<body.path>; reading it would show the value";

export interface Captured {
	secrets: LoadedSecret[];
	remarks: Pick<HttpResult, "captured" | "captureError">;
}

interface Response {
	body: Body | undefined;
	scope: ViewScope;
}

/** Runs each filter on the response, and stores what it finds. */
export async function captureAll(
	requests: CaptureRequest[],
	response: Response,
	owner: Owner,
	store: Store,
): Promise<Captured> {
	const { status } = response.scope;
	const { secrets, remarks }: Captured = { secrets: [], remarks: {} };
	if (status !== undefined && status >= 400)
		return { secrets, remarks: { captureError: `not run: the status is ${status}` } };
	const errors: string[] = [];
	const standIns = [...(response.body?.standIns ?? []), ...(response.scope.standIns ?? [])];
	for (const { name, filter } of requests) {
		try {
			const found = await findString(filter, response);
			const [label] = standInsIn(found, standIns);
			if (label) throw new Error(`the saved body has ${label} in the value's place, so the request must be made again`);
			const value = checkSecret(found);
			secrets.push(capturedSecret(name, value, owner));
			store.saveCapture(name, owner, value);
			remarks.captured = [...(remarks.captured ?? []), name];
		} catch (error) {
			errors.push(`${name}: ${withoutData(reasonOf(error))}`);
		}
	}
	const remedy = status !== undefined && response.body?.data.length ? `. Capture again ${CAPTURE_FROM_FILE}` : "";
	if (errors.length > 0) remarks.captureError = errors.join("; ") + remedy;
	return { secrets, remarks };
}

/** The name of an earlier login's capture whose filter finds a new value in this response. Nothing is stored. */
export async function findUncaptured(logins: CaptureRequest[], response: Response, owner: Owner, store: Store) {
	for (const { name, filter } of logins) {
		const found = await findString(filter, response).catch((error: unknown) => void reasonOf(error));
		if (found && found !== store.findCapture(name, owner)?.value) return name;
	}
	return undefined;
}

async function findString(filter: string, { body, scope }: Response): Promise<string> {
	const lines = (await runFilter(filter, body, scope)).output.toString().split("\n");
	if (lines.length > 1) throw new Error(`the filter gave ${lines.length} values, not one string`);
	if (!lines[0]?.startsWith('"')) throw new Error("the filter found no string");
	return JSON.parse(lines[0]);
}
