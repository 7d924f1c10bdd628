// An API's credentials go only to URLs under its base.

import type { Deadline } from "../../support/deadline.ts";
import { isNamed } from "../../support/headers.ts";
import type { Hop } from "../../support/hop.ts";
import { lazy } from "../../support/lazy.ts";
import { isUnderBase } from "../../support/paths.ts";
import { parametersIn, withQuery } from "../../support/url.ts";
import type { ApiPlan } from "../plan/api.ts";
import type { RequestPlan } from "../plan/call.ts";
import type { Request } from "../transcript.ts";
import { withParameters } from "./next-page.ts";
import type { Step } from "./step.ts";

const loadTokenRequest = lazy(() => import("../token-request.ts"));

/** Once a redirect has left the base, they stay behind: a stranger could otherwise steer them back to any path. */
export const apiStep = (plan: ApiPlan): Step => ({
	before: ({ hop }, hops) =>
		isUnderBase(plan.api, hop.url) && !hops.some(({ sent }) => sent.isOutsideApi)
			? inside(hop, plan)
			: outside(hop, plan),
});

/** The parameters are added to each hop, since a redirect or a next link need not repeat them. */
function inside(hop: Hop, { query }: ApiPlan): Hop {
	const present = parametersIn(hop.url.path);
	const missing = query.filter(({ name }) => !present.some((pair) => pair.name === name));
	return { ...hop, url: { ...hop.url, ...withQuery(hop.url, missing) } };
}

function outside(hop: Hop, { headerNames, query }: ApiPlan): Hop {
	const echoed = parametersIn(hop.url.path).filter(({ name, value }) =>
		query.some((own) => own.isCredential && own.name === name && own.value === value),
	);
	return {
		...hop,
		url:
			echoed.length > 0 ? withParameters(hop.url, Object.fromEntries(echoed.map(({ name }) => [name, null]))) : hop.url,
		headers: hop.headers.filter((header) => !headerNames.some((name) => isNamed(header, name))),
		isOutsideApi: true,
	};
}

/** Adds a token that is still good. It comes after the user's question, which may take longer than a token lasts. */
export function oauthStep({ api }: ApiPlan, plan: RequestPlan, request: Request, deadline: Deadline): Step {
	const { oauthTokens, connections, settings } = request.context;
	let token = "";
	return {
		async before({ hop }) {
			if (hop.isOutsideApi) return hop;
			const fetch = async () =>
				(await loadTokenRequest()).requestToken(api, plan.connection, request.context, deadline);
			token = await oauthTokens.getFor(connections, api, settings, fetch, deadline.signal);
			return { ...hop, headers: [...hop.headers, { name: "Authorization", value: `Bearer ${token}` }] };
		},
		after({ head, sent }) {
			if (head.status === 401 && !sent.isOutsideApi) oauthTokens.drop(token);
			return undefined;
		},
	};
}
