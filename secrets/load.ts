import type { HttpInput, SecretInput } from "../input/schema.ts";
import type { RequestUrl } from "../request-types.ts";
import { isSecretName } from "../support/credentials.ts";
import type { Settings, UserSecret } from "../support/settings-types.ts";
import { bindingOf, bindingRefusal, onlyForApis } from "./bindings.ts";
import { chooseCapture, howToBorrow } from "./lookup.ts";
import type { Secret } from "./needles.ts";
import { base64Of, checkSecret, definitionsOf, MAX_LENGTH, readSecret, readSource } from "./sources.ts";
import type { Capture, Owner } from "./store.ts";

export interface SecretsContext {
	cwd: string;
	settings: Settings;
	captures: Capture[];
	/** Runs a command of the user's settings, and gives what it printed. */
	runCommand(command: string): Promise<string>;
	/** Throws with the reason if the host does not let a call use this file. */
	checkFile(path: string, access: "read" | "write"): void;
}

export interface LoadedSecret {
	name: string;
	value: string;
	isCaptured: boolean;
	/** What must not be shown on its account. */
	toHide: Secret[];
	/** The secret of the user's settings that this is, under whatever name. It may go only to its hosts. */
	binding?: UserSecret | undefined;
	/** The declaration by which a session can load it again. */
	declaration: SecretInput;
	/** That of the call that first loaded it. */
	origin: string | undefined;
	isLent?: boolean;
}

/** The call that wants a secret. */
export interface Caller extends Partial<Owner> {
	input: HttpInput;
	/** Where it goes, if that is known yet. */
	url?: RequestUrl | undefined;
	/** Fills the values of its job into the path of a base64 file. */
	fillPath(file: string): string;
}

export function capturedSecret(name: string, value: string, { origin, session }: Owner): LoadedSecret {
	const declaration = { name, from: session ?? (origin || undefined) };
	return { name, value, origin, isCaptured: true, toHide: [{ name, value, isCaptured: true }], declaration };
}

/** Throws with what is wrong with a declaration. */
export function checkDeclaration({ name, env, file, from, capture, encoding }: SecretInput, context: SecretsContext) {
	if (!isSecretName(name)) throw new Error("name must be 1 to 64 letters, digits and _, with no braces");
	if ((capture ?? from) && (env || file)) throw new Error("capture and from cannot be given with env or file");
	if (encoding && (!file || env)) throw new Error("encoding takes a file, and no env");
	const users = context.settings.secrets.find((secret) => secret.name === name);
	if (users && !users.hosts) throw new Error(onlyForApis(users));
	if (users && (capture || from || file || (env && env !== users.env)))
		throw new Error(`${name} is one of the user's secrets; give its name alone, or choose another name`);
	if (capture && definitionsOf(name, context.cwd).length > 0)
		throw new Error(`${name} is defined in the environment or .env; capture under another name`);
}

/** Finds a declaration's value. Throws with the reason when there is none. */
export async function loadSecret(
	declared: SecretInput,
	caller: Caller,
	isSent: boolean,
	context: SecretsContext,
): Promise<LoadedSecret> {
	const { cwd, settings, captures, checkFile } = context;
	const { capture: _, ...declaration } = declared;
	const { name, env, encoding } = declared;
	const file = declared.file && encoding ? caller.fillPath(declared.file) : declared.file;
	const users = settings.secrets.find((secret) => secret.name === name);
	const isNameAlone = !users && !env && !file;
	const capture = isNameAlone ? chooseCapture(captures, declared, caller) : undefined;
	if (capture?.value) return capturedSecret(name, checkSecret(capture.value), capture);

	const sources = isNameAlone ? definitionsOf(name, cwd) : [users ?? { env, file }];
	if (sources.length === 0) throw new Error(whyMissing(declared, captures));
	for (const source of users ? [] : sources) if (source.file) checkFile(source.file, "read");
	const binding = users ?? sources.map((source) => bindingOf(source, settings.secrets, cwd)).find(Boolean);
	if (binding && !binding.hosts) throw new Error(onlyForApis(binding));
	// Every hop is checked again. Checking here spares running a command for a call that will be refused.
	const refusal = binding && isSent && caller.url && bindingRefusal(binding, caller.url, caller.input);
	if (refusal) throw new Error(refusal);
	const secret = { name, binding, declaration, origin: caller.origin, isCaptured: false };
	if (file && encoding) {
		const value = await base64Of(file, cwd);
		// A file that a value chose, or that is too large to be a key, is an upload like any other.
		const mayBeKey = (binding || file === declared.file) && value.length <= MAX_LENGTH;
		return { ...secret, value, toHide: mayBeKey && value ? [{ name, value }] : [] };
	}
	const [value = "", other = value] = users
		? [await readUsersSecret(users, context)]
		: sources.map((source) => readSource(source, cwd));
	if (value !== other)
		throw new Error(`${name} differs in the environment and .env; add "env":"${name}", and "file":".env" for that one`);
	return { ...secret, value: checkSecret(value, name), toHide: [{ name, value }] };
}

export const readUsersSecret = async (
	secret: UserSecret,
	{ cwd, runCommand }: Pick<SecretsContext, "cwd" | "runCommand">,
) => (secret.command ? checkSecret((await runCommand(secret.command)).trim(), secret.name) : readSecret(secret, cwd));

function whyMissing({ name, capture }: SecretInput, captures: Capture[]): string {
	const others = howToBorrow(captures.filter((each) => each.name === name));
	if (capture) return `{{${name}}} is used in the call that first captures it${others}`;
	if (/[a-z]/.test(name)) return `no earlier call captured ${name} here; give env, file or capture${others}`;
	return `${name} is not in the tool's environment (an MCP client may not pass it on) or in .env, and was not captured here${others}`;
}
