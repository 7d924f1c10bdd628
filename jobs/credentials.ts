// A value is a secret if a call sends it as a credential, though nobody has declared it.
import type { Use } from "../input/placeholders.ts";
import { usesInItems } from "./items.ts";
import type { TypedCall } from "./outline.ts";

const KEY_OR_TOKEN =
	/(api|access|subscription|auth|app|application|functions?|master|admin)[-_]?key|token|secret|authorization|^x-auth$/i;
const NO_CREDENTIAL = /idempoten|pag(e|ing|ination)|next|continu|cursor|sync/i;

export const isCredential = ({ spot, header = "" }: Use) =>
	spot === "credential" || spot === "cookie" || (KEY_OR_TOKEN.test(header) && !NO_CREDENTIAL.test(header));

/** The indexes of the calls whose value a later call sends as a credential. */
export function credentialSources(calls: TypedCall[]): Set<number> {
	const uses = calls.flatMap(({ given, uses, position }) =>
		uses
			.filter(isCredential)
			.flatMap((use) => (use.name === "item" ? usesInItems(given.each ?? [], position.isChain) : use)),
	);
	return new Set(uses.map(({ name }) => Number(name) - 1));
}
