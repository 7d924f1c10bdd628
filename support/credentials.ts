export const REDACTED = "[redacted]";

/** Whether a header or a query parameter of this name usually carries a credential. */
export function isCredentialName(name: string): boolean {
	return /authorization|cookie|token|secret|passw|credential|signature|session|api.?key|(^|[-_])(key|sig|auth|pwd|jwt)$/i.test(
		name,
	);
}

/** Whether a value has a run of letters and digits too long for a word, a version or a part of a UUID. */
export const looksLikeKey = (value: string) =>
	(value.match(/[a-z\d]{20,}/gi) ?? []).some((run) => /\d/.test(run) && /\D/.test(run));

export const isSessionName = (name: string) => /^[\w-]{1,64}$/.test(name);

export const isSecretName = (name: string) => /^\w{1,64}$/.test(name);
