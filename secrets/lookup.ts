import type { SecretInput } from "../input/schema.ts";
import { isSessionName } from "../support/credentials.ts";
import { withScheme } from "../support/url.ts";
import type { Capture, Owner } from "./store.ts";

/** A capture has one owner, as `from` names it: a session, or else an origin. 0.2 stored none, which reads as "". */
const ownerOf = ({ session, origin }: Capture) => session ?? origin;

/**
 * The capture that `{ name }` or `{ name, from }` stands for in a call, if any. Without `from`, it is never that of
 * another session or another origin.
 */
export function chooseCapture(all: Capture[], { name, from }: SecretInput, caller: Partial<Owner>) {
	const named = all.filter((capture) => capture.name === name);
	const usable = named.filter(({ isDamaged }) => !isDamaged);
	const [nearest, ...others] = from ? [lenderIn(from)] : ownersFor(caller, usable);
	// A session's name may have served another origin before. A failed attempt counts wherever it was made.
	const isOf = (owner: string | undefined) => (capture: Capture) =>
		ownerOf(capture) === owner && (from || !capture.session || !capture.value || capture.origin === caller.origin);
	const own = usable.filter(isOf(nearest));
	const found = own.find(({ value }) => value);
	if (found) return found;

	const damaged = named.find(({ isDamaged }) => isDamaged);
	if (damaged) throw new Error(`${damaged.path} is damaged or from a later version; remove it, and capture again`);
	if (from) throw new Error(`${from} has no capture of ${name}${howToBorrow(named)}`);
	if (own.length > 0)
		throw new Error(`the capture of ${name} here has not succeeded; capture it again${howToBorrow(named)}`);
	return others.flatMap((owner) => usable.filter(isOf(owner))).find(({ value }) => value);
}

const lenderIn = (from: string) => (isSessionName(from) ? from : URL.parse(withScheme(from))?.origin);

/** The owners whose capture of a name a call may use, the nearest first. */
function ownersFor({ session, origin }: Partial<Owner>, named: Capture[]): (string | undefined)[] {
	const origins = named.flatMap((capture) => (!capture.session && capture.origin) || []);
	// A capture that is itself the start of the URL has no origin to go by, so it serves if it is the only one.
	const atOrigin = origin ?? (origins.length === 1 ? origins[0] : undefined);
	// One with no owner serves every call, until a call with no session captures that name again.
	return [...(session ? [session] : []), atOrigin, ...(origins.length === 0 ? [""] : [])];
}

/** A hint to append to a refusal: how to use `from`, if another session or origin has captured this name. */
export function howToBorrow(named: Capture[]): string {
	const owners = new Set(named.filter((capture) => capture.value && ownerOf(capture)).map(ownerOf));
	const entries = [...owners].slice(0, 3).map((from) => JSON.stringify({ name: named[0]?.name, from }));
	return entries.length > 0 ? `. To send another's on purpose, write ${entries.join(" or ")}` : "";
}
