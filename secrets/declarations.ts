// Which names are secrets in one call, and which placeholders are mistakes. This needs no value.
import type { Use } from "../input/placeholders.ts";
import type { SecretInput } from "../input/schema.ts";
import { memoized } from "../support/memoized.ts";
import { onlyForApis } from "./bindings.ts";
import type { SecretsContext } from "./load.ts";
import { definitionsOf } from "./sources.ts";

/** A secret that an earlier call of the chain declared or captured. */
export interface PassedOn {
	name: string;
	isCaptured: boolean;
}

/** Whether a placeholder is written so that a secret could fill it. */
export const isForSecret = ({ member, isSpaced, spot }: Use) =>
	!member && !isSpaced && spot !== "file" && spot !== "checksum";

export class Declarations {
	readonly own: SecretInput[];
	/** Those of the call's session. */
	readonly lent: SecretInput[];
	readonly #passedOn: PassedOn[];
	readonly #context: Pick<SecretsContext, "cwd" | "settings" | "captures">;

	constructor(
		{ own = [], lent, passedOn }: { own: SecretInput[] | undefined; lent: SecretInput[]; passedOn: PassedOn[] },
		context: Pick<SecretsContext, "cwd" | "settings" | "captures">,
	) {
		this.own = own;
		this.lent = lent;
		this.#passedOn = passedOn;
		this.#context = context;
	}

	find(name: string): SecretInput | undefined {
		const declared = [...this.own, ...this.lent].find((each) => each.name === name);
		return declared ?? (this.#passedOn.some((each) => each.name === name) ? { name } : undefined);
	}

	/** Whether a secret fills this placeholder, or it is refused. Any other is plain text. */
	isActive(use: Use): boolean {
		return Boolean((isForSecret(use) && this.find(use.name)) || this.mistakeIn(use));
	}

	/**
	 * Says what is wrong if a placeholder looks meant as a secret but would not be filled. It would be sent as it is, and
	 * the server's refusal would not say why.
	 */
	mistakeIn(use: Use): string | undefined {
		return (!use.member && this.find(use.name) ? this.#misuseIn(use) : this.#omissionIn(use)) || undefined;
	}

	#misuseIn(use: Use): string | false {
		const { name, spot, isSpaced, path } = use;
		const isOwn = this.own.some((each) => each.name === name);
		// A template in the body may well hold {{ user }}, whatever a session happens to lend.
		if (isSpaced) return (isOwn || spot !== "body") && `{{ ${name} }} is not filled in; write it with no spaces`;
		if (!isForSecret(use)) return `{{${name}}} is a secret, which ${path} cannot hold`;
		if (spot === "filter" && this.#isUsers(name))
			return `{{${name}}} is one of the user's secrets, which a filter cannot use`;
		const mayGoInBody = isOwn || this.#passedOn.findLast((each) => each.name === name)?.isCaptured === false;
		return spot === "body" && !mayGoInBody && `{{${name}}} would put a secret in the body; ${remedies(name)}`;
	}

	#omissionIn(use: Use): string | false {
		const { name, member, spot, header } = use;
		const isVariable = !member && this.#isVariable(name);
		if (!isForSecret(use) || !/^\w+$/.test(name)) {
			const written = use.isSpaced ? `{{ ${name}${member} }}` : `{{${name}${member}}}`;
			return (
				(header !== undefined || isVariable) && `${written} is not filled in here; write \\${written} for the text`
			);
		}
		if (spot === "filter" && this.#isUsers(name))
			return `{{${name}}} is one of the user's secrets, which a filter cannot use`;
		const users = this.#context.settings.secrets.find((each) => each.name === name);
		if (users && !users.hosts) return `${onlyForApis(users)}; or write \\{{${name}}} for the text`;
		if (isVariable || users || this.#context.captures.some((each) => each.name === name))
			return `{{${name}}} is not declared; ${remedies(name)}`;
		const isNeverText = header !== undefined || spot === "credential" || spot === "host";
		return isNeverText && `{{${name}}} is not declared; ${remedies(name, /[a-z]/.test(name) ? ',"env":"…"' : "")}`;
	}

	#isUsers(name: string): boolean {
		return this.#context.settings.secrets.some((each) => each.name === name);
	}

	readonly #isVariable = memoized((name: string) => {
		try {
			return /^\w+$/.test(name) && definitionsOf(name, this.#context.cwd).length > 0;
		} catch {
			// Its line in .env cannot be read, which the call learns once it declares the name.
			return true;
		}
	});
}

const remedies = (name: string, source = "") =>
	`add {"name":"${name}"${source}} to secrets, or write \\{{${name}}} for the text`;
