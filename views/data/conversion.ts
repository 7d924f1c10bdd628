// What the readers of XML, YAML and CSV share.

export interface Conversion {
	json: string;
	/** What jq will not see. */
	notice?: string | undefined;
}

/** Each of these formats can repeat a long text many times over once it is JSON. */
export const MAX_JSON_LENGTH = 64 * 1024 * 1024;

/** A message gives a line and never quotes it, since the text may hold a secret. */
export const lineAt = (text: string, offset: number) => text.slice(0, offset).split("\n").length;
