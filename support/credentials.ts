export const REDACTED = "[redacted]";

/** Whether a header or a query parameter of this name usually carries a credential. */
export function isCredentialName(name: string): boolean {
	return /authorization|cookie|token|secret|passw|credential|signature|session|api.?key|(^|[-_])(key|sig|auth|pwd|jwt)$/i.test(
		name,
	);
}

/** These name a thing, and their values look as random as a key. */
const NAMES_A_THING = /(^|[-_])(account|project|org\w*|tenant|workspace|zone|ref|sha|commit|version)([-_]?id)?$/i;

/** Whether a field's name says so, or its value has a run of letters and digits too long for a word or a part of a UUID. */
export const holdsCredential = ({ name, value }: { name: string; value: string }) =>
	isCredentialName(name) ||
	(!NAMES_A_THING.test(name) && (value.match(/[a-z\d]{20,}/gi) ?? []).some((run) => /\d/.test(run) && /\D/.test(run)));

export const isSessionName = (name: string) => /^[\w-]{1,64}$/.test(name);

export const isSecretName = (name: string) => /^\w{1,64}$/.test(name);
