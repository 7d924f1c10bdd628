// What the parts that write one curl command share.
import type { Issues } from "../support/issues.ts";
import type { Settings } from "../support/settings-types.ts";
import type { Checks, Variables } from "./curl-variables.ts";
import type { ShellWords } from "./shell-words.ts";

/** The files in which a request finds the cookies of the one before, and leaves its own. The first has "" to read. */
export interface Jar {
	from: string;
	to: string;
}

export interface Writer {
	cwd: string;
	settings: Settings;
	words: ShellWords;
	variables: Variables;
	checks: Checks;
	notes: Set<string>;
	issues: Issues;
	fieldsWithSecrets: string[];
	/** Whether it has credentials that the settings keep to some hosts, or to an API. */
	hasBoundSecrets: boolean;
	jar: Jar | undefined;
	isOneOfSeveral: boolean;
}

/** A flag and its value. A flag whose value is `undefined` or `false` is left out, and one with `true` stands alone. */
export type Option = [flag: string, value: string | number | boolean | undefined];
