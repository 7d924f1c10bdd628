import type { HttpInput } from "../input/schema.ts";
import { type ApiUse, loadApi } from "../secrets/api-secrets.ts";
import { Fault, messageOf } from "../support/errors.ts";
import type { Issues } from "../support/issues.ts";
import type { Api } from "../support/settings-types.ts";
import { isFileUrl } from "../support/url.ts";
import type { JobContext } from "./context.ts";

/** The API that a call is in, with its secrets. If one has no value, the call can still be checked for its other faults. */
export async function loadApiOf(
	{ url }: HttpInput,
	api: Api | undefined,
	context: JobContext,
	issues: Issues,
): Promise<ApiUse | undefined> {
	if (!api) return undefined;
	return loadApi(api, context).catch((error: unknown) => {
		if (error instanceof Fault) throw error;
		// A saved body needs the secrets only to hide them.
		if (!isFileUrl(url)) issues.add("session", messageOf(error));
		return { api, input: { url }, inFields: [], secrets: [] };
	});
}
