// A job whose typed write cannot go is refused whole, so that it is never left half done for a reason known at its start.
import { fillUrl } from "../input/fill.ts";
import { Placeholders, type Use } from "../input/placeholders.ts";
import { type HttpInput, methodOf } from "../input/schema.ts";
import { logRefusal } from "../request/logging.ts";
import { type CallPlan, planUrl } from "../request/plan/call.ts";
import type { LoadedSecret } from "../secrets/load.ts";
import { Redactor } from "../secrets/redactor.ts";
import { permissionFor } from "../settings/permission.ts";
import { Fault, orUndefined } from "../support/errors.ts";
import type { Hop, RequestUrl } from "../support/hop.ts";
import type { Api } from "../support/settings-types.ts";
import { isPathUrl, parseUrl, siteOf } from "../support/url.ts";
import { isReadCall } from "../support/writes.ts";
import type { JobContext } from "./context.ts";
import { typedItemsOf } from "./items.ts";
import type { TypedCall } from "./outline.ts";
import { Values } from "./values.ts";

/** Throws if the call is a write that is denied, or needs a question that nobody can be asked. `plan` is as far as it is known. */
export function checkTypedWrite(
	call: TypedCall,
	plan: CallPlan | undefined,
	known: LoadedSecret[],
	context: JobContext,
): void {
	const { input, session, position } = call;
	const planned = plan && "firstHop" in plan ? plan : undefined;
	// An override that a value gives may yet turn out to be a read.
	const isTyped = ({ value }: { value: string }) => !value.includes("{{");
	const headers = (planned?.firstHop.headers ?? input.headers ?? []).filter(isTyped);
	if (isReadCall(methodOf(input), { ...input, headers }) || (session?.isGuessed && isPathUrl(call.given.url))) return;
	const { settings, user, log } = context;
	const api = session?.api;
	const refusalOf = (hop: Hop) =>
		permissionFor(settings, { hop, input, api, route: api ? undefined : planned?.connection, secrets: [] }).find(
			(ruling) => ruling.rule === "writes" && (ruling.verdict === "deny" || !user.canDecide(ruling)),
		);
	for (const url of typedUrlsOf(call, known)) {
		const hop = { ...planned?.firstHop, method: methodOf(input), headers, url };
		if (hop.requestTarget?.includes("{{")) return;
		const refusal = refusalOf(hop);
		if (!refusal || !endingsOf(url, settings.apis).every((ending) => refusalOf({ ...hop, url: ending }))) continue;
		const redactor = new Redactor(known.flatMap(({ toHide }) => toHide));
		logRefusal(hop, "HTTP_UNSUPPORTED_CAPABILITY", { log, session: input.session, redactor: () => redactor });
		const place = position.isChain ? `call ${position.index + 1}: ` : "";
		throw new Fault("HTTP_UNSUPPORTED_CAPABILITY", `nothing was sent; ${place}${redactor.redactText(refusal.reason)}`);
	}
}

/** The call's URLs, with its typed items and the secrets that are known filled in. One whose origin is open is left out. */
function typedUrlsOf(call: TypedCall, known: LoadedSecret[]): RequestUrl[] {
	const { given, input } = call;
	return (typedItemsOf(call) ?? [undefined]).flatMap((item) => {
		const get = (use: Use) =>
			use.name === "item"
				? item && new Values([], false, item).fillingFor(use)
				: known.findLast(({ name }) => name === use.name);
		const filled = fillUrl(input.url, "url", new Placeholders({ get, isActive: () => true }));
		const origin = siteOf(filled)?.origin;
		if (!origin || origin.includes("{{")) return [];
		// A session keeps only the origin of a base that a secret gave, and not its path.
		const isAfterBase = isPathUrl(given.url) && input.url.startsWith("{{");
		const url = isAfterBase
			? fillUrl(origin + given.url, "url", new Placeholders({ get, isActive: () => true }))
			: filled;
		const query = input.query?.filter(({ value }) => !value.includes("{{"));
		return (
			orUndefined(() =>
				planUrl({ url: url.replace(/(?<=[?&])[^&]*\{\{[^&]*/g, ""), query, pathAsIs: input.pathAsIs } as HttpInput),
			) ?? []
		);
	});
}

/** If a value will end the path, these are the paths that the settings name and that it could become. */
function endingsOf({ site, path }: RequestUrl, apis: Api[]): RequestUrl[] {
	if (!path.includes("{{")) return [];
	const start = path.slice(0, path.indexOf("{{"));
	const segments = start.split("/").slice(0, -1);
	const named = apis.flatMap(({ base, allow }) =>
		["/**", ...allow.map((rule) => rule.path)].map((rest) => base.path.replace(/\/$/, "") + rest),
	);
	return named.flatMap((pattern) => {
		const wanted = pattern.split("/");
		const ending = [...segments, ...wanted.slice(Math.min(segments.length, wanted.length - 1))].join("/");
		return parseUrl(site.origin + ending, true);
	});
}
