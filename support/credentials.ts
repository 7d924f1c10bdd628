export const REDACTED = "[redacted]";

/** Whether a header or a query parameter of this name usually carries a credential. */
export function isCredentialName(name: string): boolean {
	return /authorization|cookie|token|secret|passw|credential|signature|session|api.?key|(^|[-_])(key|sig|auth|pwd|jwt)$/i.test(
		name,
	);
}

/** These name a thing, and their values look as random as a key. */
const NAMES_A_THING =
	/(^|[-_])(account|project|org(ani[sz]ation)?|tenant|workspace|zone|ref|sha|commit|version)([-_]?id)?$/i;

/** These only sound like credentials. Their values are words and numbers that replies hold too. */
const NAMES_AN_OPTION =
	/(^|[-_])((sort|order|group|partition|primary|routing|cache|project|space)[-_]?key|(max|min)[\w-]*tokens|token[-_]?type)$/i;

/** Whether a text has a run of letters and digits that is too long for a word or a part of a UUID. */
export const looksRandom = (text: string) =>
	(text.match(/[a-z\d]{20,}/gi) ?? []).some((run) => /\d/.test(run) && /\D/.test(run));

/** Whether a field's name or its value says so. */
export function holdsCredential({ name, value }: { name: string; value: string }): boolean {
	const isOption = NAMES_AN_OPTION.test(name) && /^(.{1,11}|[a-z_.,-]{1,24})$/i.test(value);
	return (isCredentialName(name) && !isOption) || (!NAMES_A_THING.test(name) && looksRandom(value));
}

export const isSessionName = (name: string) => /^[\w-]{1,64}$/.test(name);

export const isSecretName = (name: string) => /^\w{1,64}$/.test(name);
