// A value is a secret if a call sends it as a credential, though nobody has declared it.
import type { Use } from "../input/placeholders.ts";
import { valuesReadByFilters } from "./filter-inputs.ts";
import { usesInItems } from "./items.ts";
import type { TypedCall } from "./outline.ts";

const KEY_OR_TOKEN =
	/(api|access|subscription|auth|app|application|functions?|master|admin)[-_]?key|token|secret|passw|authorization|^x-auth$/i;
const PAGING_OR_IDEMPOTENCY =
	/(^|[-_])(next|(next)?page|paging|pagination|continu[a-z]*|cursor|sync|idempoten[a-z]*)[-_]?token$/i;

/** In a body, a field called `token` is as often a cursor or an id, so only these count. */
const LOGIN_FIELD = /^(\w*password|passwd|(client|api)[-_]?secret|api[-_]?key|refresh[-_]?token)$/i;

export const isCredential = ({ spot, header = "", key = "" }: Use) =>
	spot === "credential" ||
	spot === "cookie" ||
	LOGIN_FIELD.test(key) ||
	(KEY_OR_TOKEN.test(header) && !PAGING_OR_IDEMPOTENCY.test(header));

/** The indexes of the calls whose value a later call sends as a credential, or filters into one. */
export function credentialSources(calls: TypedCall[]): Set<number> {
	const sources = new Set<number>();
	for (const call of calls.toReversed()) {
		const { given, uses, position } = call;
		const inItems = usesInItems(given.each ?? [], position.isChain).map(({ name }) => name);
		const sent = uses.filter(isCredential).map(({ name }) => name);
		const filtered = sources.has(position.index) ? valuesReadByFilters(call) : [];
		for (const name of [...sent, ...filtered].flatMap((each) => (each === "item" ? inItems : each)))
			sources.add(Number(name) - 1);
	}
	return sources;
}
