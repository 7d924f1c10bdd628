import type { DetailLevel } from "../request-types.ts";
import type { View } from "../views/view.ts";

type HeaderSelection = "all" | "none" | string[] | undefined;

export interface ResponsePlan {
	mode: "auto" | "text" | "base64" | "discard" | "markdown";
	maxBytes?: number | undefined;
	maxEvents?: number | undefined;
	charset?: string | undefined;
	headers: HeaderSelection;
	details: DetailLevel;
	/** Whether the call chose `details` itself. */
	isDetailsGiven: boolean;
	/** In the order in which they run. */
	views: View[];
	/** The jq filter among them. */
	filter: string | undefined;
	/** `readsBody` is false with a download or `discard`. */
	expect?: { filter: string; readsBody: boolean } | undefined;
	/** Whether a filter reads the body, so that neither `maxBytes` nor `discard` may shorten it. */
	needsWholeBody: boolean;
	decompress: boolean;
	/** Whether to save the body that a view replaces, if the view may have been wrong: asking again could repeat a side effect. */
	keepSource: boolean;
	download?: DownloadPlan | undefined;
}

export interface DownloadPlan {
	path: string;
	overwrite: boolean;
	maxBytes?: number | undefined;
	sha256?: string | undefined;
	decompress: boolean;
	/** Whether the file gets the output of the views or the list of pages, in place of the response's bytes. */
	savesOutput: boolean;
}
