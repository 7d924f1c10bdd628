import type { AuthInput } from "../../input/schema.ts";
import type { Deadline } from "../../support/deadline.ts";
import { headerValue, isNamed } from "../../support/headers.ts";
import type { Hop } from "../../support/hop.ts";
import { schemeOf } from "../plan/auth.ts";
import type { Step } from "./step.ts";

/** A signer sees only the hops to the first origin, even with `redirect.trusted`. */
export async function authSteps(auth: AuthInput | undefined, firstSite: URL, deadline: Deadline): Promise<Step[]> {
	const scheme = auth && schemeOf(auth);
	if (!auth || !scheme || !("signer" in scheme)) return [];
	const signer = await scheme.signer(auth, deadline);
	const isToSign = ({ url, headers }: Hop) =>
		url.site.origin === firstSite.origin && headerValue(headers, "authorization") === "";
	return [
		{
			before(proposal, hops) {
				const hop = {
					...proposal.hop,
					headers: proposal.hop.headers.filter((header) => !isNamed(header, "authorization")),
				};
				return (isToSign(proposal.hop) && signer.before?.({ ...proposal, hop }, hops)) || hop;
			},
			after: (record, hops) =>
				isToSign(record.hop) && !record.sent.isOutsideApi ? signer.after?.(record, hops) : undefined,
		},
	];
}
