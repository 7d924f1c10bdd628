import type { BodyNotes } from "../request-types.ts";

/** The formats that are turned into JSON for jq. */
export type DataFormat = "xml" | "yaml" | "csv" | "tsv";

/**
 * `json` is what the server labelled so, valid or not. `values` is a filter's output: valid JSON, a value a line.
 * `lines` is the output of a search.
 */
export type BodyFormat = "binary" | "text" | "html" | "markdown" | "events" | "json" | DataFormat | "values" | "lines";

/** A body at any stage after decoding. Each stage gives a new one. */
export interface Body {
	/** UTF-8 with no BOM, unless the format is binary. */
	data: Buffer;
	format: BodyFormat;
	/** The server's bytes, for as long as `data` says the same. */
	asSent?: Buffer | undefined;
	/** Whether there was more than `data`. */
	cut: boolean;
	/** Whether it is a login's reply, which may hold credentials that nobody has named, and so cannot be redacted. */
	isWithheld?: boolean | undefined;
	/** Whether it was cut after the last event that was asked for, so that all of it can be filtered. */
	isWholeEvents?: boolean;
	/** Whether bytes that were not valid in its charset have been replaced. */
	isLossy?: boolean;
	/** What the tool may have written into it in place of secrets, such as `{{token}}`. */
	standIns?: string[] | undefined;
	notes: BodyNotes;
}
