// Decides what each placeholder of one request stands for, and what the request must hide because of it.
import { asWritten, type Filling, type Fillings, type Met, textOf, type Use } from "../input/placeholders.ts";
import { type Declarations, isForSecret } from "../secrets/declarations.ts";
import type { LoadedSecret } from "../secrets/load.ts";
import type { Secret } from "../secrets/needles.ts";
import { Redactor } from "../secrets/redactor.ts";
import { MAX_LENGTH } from "../secrets/sources.ts";
import { isCredential } from "./credentials.ts";
import { mistakeInName, type Values } from "./values.ts";

/** All that a placeholder can stand for. */
export interface Sources {
	values: Values;
	declared: Declarations;
	loaded: LoadedSecret[];
	/** The secrets of the job's earlier calls, which a server can send back inside a value. */
	earlier: LoadedSecret[];
	/** Whether the saved body that the call reads has `{{name}}` in place of this secret. */
	isHiddenInBody?(name: string): boolean;
}

const isSent = ({ spot }: Use) => spot !== "filter" && spot !== "file";

export function fillingsFrom(sources: Sources): Fillings {
	const { values, declared, loaded, isHiddenInBody } = sources;
	const secretFilling = (use: Use): Filling | undefined => {
		const secret = isForSecret(use) ? loaded.find(({ name }) => name === use.name) : undefined;
		// A filter could split a secret so that redaction misses it, so a secret that is bound to hosts stays as {{name}}
		// there. So does one that the saved body holds as {{name}}.
		const staysAsText = !isSent(use) && (secret?.binding || isHiddenInBody?.(use.name));
		return secret && { value: staysAsText ? asWritten(use) : secret.value };
	};
	return {
		isActive: (use) => values.has(use.name) || declared.isActive(use),
		get(use) {
			if (!values.has(use.name)) return secretFilling(use);
			// A mistake in the name has an issue of its own.
			return mistakeInName(use, values.position) ? undefined : values.fillingFor(use);
		},
	};
}

/** The secrets that go out in a placeholder's place. */
export function secretsSentBy(use: Met, { values, loaded, earlier }: Sources): LoadedSecret[] {
	const { name, filling } = use;
	if (!filling || !isSent(use)) return [];
	if (!filling.isValue) return loaded.filter((secret) => secret.name === name);
	const value = textOf(filling.value);
	const inside = earlier.filter(
		({ toHide, binding }) => toHide.length > 0 && new Redactor(toHide).finds(value, !binding),
	);
	if (!isCredential(use) || !values.isFromResponse(name) || inside.some((secret) => secret.value === value))
		return inside;
	const { origin } = values.traitsOf(name);
	return [
		...inside,
		{ name, value, origin, isCaptured: true, toHide: [hiddenValue(use, value)], declaration: { name } },
	];
}

const hiddenValue = ({ name, member }: Use, value: string): Secret => ({
	// A stand-in is written into JSON and headers as it is.
	name: (name + member).replace(/[^\w. [\]-]/g, "_"),
	value,
	isCaptured: true,
});

/** The forms that a secret or a withheld value takes in this place, beside its own. */
export function formsToHide(use: Met, { values, loaded }: Sources): Secret[] {
	const { name, filling, spot, before, after } = use;
	if (!filling) return [];
	if (filling.isValue) {
		const value = textOf(filling.value);
		return values.traitsOf(name).isWithheld && value && value.length <= MAX_LENGTH ? [hiddenValue(use, value)] : [];
	}
	const isJoined = /(\w|\}\})$/.test(before) || /^(\w|\{\{)/.test(after);
	return (loaded.find((secret) => secret.name === name)?.toHide ?? []).flatMap((secret) => {
		const { value } = secret;
		// A host comes back in lower case. Cookies come back one by one, and a short one, as "dark", is no secret.
		const parts = spot === "host" ? [value.toLowerCase()] : spot === "cookie" && value.match(/(?<==)[^\s;]{8,}/g);
		return [...(parts || []), ...(isJoined ? [value] : [])].map((part) => ({ ...secret, value: part, isJoined }));
	});
}
