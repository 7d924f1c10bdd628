import type { Reply } from "../response/reply.ts";
import { fromWire } from "../support/headers.ts";
import type { AnsweredHop } from "../support/hop.ts";
import type { ViewScope } from "../views/view.ts";
import type { Role } from "./context.ts";
import type { CallPlan, RequestPlan } from "./plan/call.ts";

/** What a filter may know of a response, with nothing hidden. */
export function scopeOf(
	{ hop, head }: AnsweredHop,
	{ cookies, firstHop, response }: RequestPlan,
	signal: AbortSignal,
	role: Role,
	page = 1,
): ViewScope {
	const variables = async (filter: string) => {
		const byName = [...Map.groupBy(head.headers, ({ name }) => name)];
		const headers = byName.map(([name, lines]) => [name, lines.map(({ value }) => fromWire(value)).join(", ")]);
		return {
			status: head.status,
			headers: Object.fromEntries(headers),
			cookies: await cookies.byName([firstHop, hop]),
			page,
			...role.variablesFor(filter),
		};
	};
	return {
		url: hop.url.href,
		redirectFragment: hop.url.fragment,
		status: head.status,
		variables,
		standIns: role.standIns,
		isAsText: response.mode === "text",
		signal,
	};
}

/** Gives nothing if no response came. */
export function scopeOfReply(
	{ record, repeats }: Reply,
	plan: CallPlan,
	signal: AbortSignal,
	role: Role,
): ViewScope | undefined {
	if (!("source" in plan)) return record && scopeOf(record, plan, signal, role, repeats?.pages);
	return {
		url: plan.source.about.url ?? "",
		status: undefined,
		variables: async (filter) => role.variablesFor(filter),
		standIns: role.standIns,
		isAsText: plan.response.mode === "text",
		signal,
	};
}
